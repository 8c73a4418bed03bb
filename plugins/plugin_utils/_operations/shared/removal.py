"""The work of remove_node, as the last inspection shows it. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ....module_utils._errors import KeyfleetError
from ..._model.actions import Action, OnAllNodes, OnNode
from ..._model.fleet import Fleet, Node
from ..._model.plan import STORE, Change, Plan
from ..._model.removal import without
from ..._model.spec import Kind
from ..._resources.inspection import Wait
from ..._resources.links import ClusterStep
from ..._resources.removal import Departure, Quorum, ResetSentinel, Retire
from ..._resources.store import RemovedHosts, on_store
from ..._topology import health, stale
from ..._topology.health import Health
from ..._topology.leavers import Leaver, find_leavers
from ..._validation import removal
from ..._wording import name_some, refuse
from . import vacating
from .firewall_work import plan_leaving
from .slot_moves import SlotMoves, drain

_NO_SUCCESSOR = (
    "This primary has the only current copy of its data: no replica that stays is in sync and may be promoted. Add or "
    "repair one with site, and run again."
)


class Removal:
    """The constructor raises if the run is refused. ``rest`` is the fleet as it will be."""

    def __init__(self, fleet: Fleet) -> None:
        self.fleet, self.hosts, self.mode = fleet, fleet.spec.inputs.members, fleet.spec.topology.mode
        self.rest = without(fleet, self.hosts)
        removal.require_healthy_rest(self.rest)
        self.leavers = find_leavers(fleet, self.rest)
        refuse(removal.refuse_leavers(self.leavers, fleet))
        self._require_primary()
        lasting = [node for node in vacating.primaries(fleet) if not self._would_vanish(node)]
        refuse(removal.refuse_too_few_replicas(lasting, self.leavers))
        if self.mode == "sentinel":
            removal.require_enough_sentinels(self.rest, self._quorum)

    def _require_primary(self) -> None:
        if (primary := vacating.primary_address(self.fleet)) and not vacating.primaries(self.fleet):
            by_hand = (
                "run 'sudo keyfleet-cli replicaof no one' on the replica with the newest data, and 'sudo keyfleet-cli "
                "replicaof ADDRESS PORT' with its address on the others"
            )
            raise KeyfleetError(
                f"The primary {primary} is down, and no replica has taken over. Bring it back, or "
                f"{'wait for the failover' if self.mode == 'sentinel' else by_hand}. Then run again."
            )

    @property
    def _quorum(self) -> int:
        """An adopted set keeps the one that it has, unless the inventory sets one."""
        spec, topology = self.rest.spec, self.rest.spec.topology
        views = (node.monitored.get(topology.sentinel_name) for node in self.rest.nodes)
        seen = next((view["quorum"] for view in views if view), None)
        return (seen if spec.adopted and not topology.given_quorum else None) or topology.quorum

    @property
    def _checks(self) -> Mapping[Kind, Health]:
        """Only the hosts that stay have to be healthy."""
        checks = health.fit_to_restart(self.rest)
        down = {each.id for leaver in self.leavers for each in leaver.listed} | {
            each.id for each in stale.find(self.rest)
        }
        return {**checks, "server": replace(checks["server"], missing=len(down))}

    def wait(self) -> Action:
        """Without Sentinel or a cluster, a replica may follow a dead host until this run points it at the primary."""
        orphans = self._orphans
        nodes = [node for node in self.rest.nodes if self.mode != "replication" and node.name not in orphans]
        return vacating.wait_until_healthy(nodes, self._checks)

    @property
    def _orphans(self) -> set[str]:
        """The replicas of a leaver that waits for a new shard. They join another shard as they forget it."""
        idle = {each.id for leaver in self.leavers for each in leaver.listed if not each.owns_slots}
        views = ((node, node.main.state.cluster) for node in self.rest.nodes)
        return {node.name for node, view in views if view and view["primary_id"] in idle and not node.server.has_data}

    def check_the_dead(self) -> list[OnNode]:
        """A host that Ansible cannot reach may yet be serving."""
        silent = [address for leaver in self.leavers if leaver.node is None for address in leaver.addresses]
        title = "Check that the hosts which this run cannot reach are down"
        return [OnNode(title, self.rest.servers[0].name, [Departure(silent=silent)])] if silent else []

    def drain(self) -> SlotMoves:
        """Return the moves that finish open slots, and empty each shard that would have no host left."""
        if self.mode != "cluster":
            return SlotMoves((), (), ())
        leading = vacating.primaries(self.fleet)
        vanishing = [node.name for node in leading if self._would_vanish(node)]
        if vanishing:
            removal.require_enough_shards(self.rest, len(leading) - len(vanishing), vanishing)
        return drain(self.fleet, vanishing)

    def switchovers(self) -> Plan:
        moves = [move for move in vacating.plan_moves(self.fleet, self.hosts) if not self._would_vanish(move.primary)]
        refuse((move.primary.name, _NO_SUCCESSOR) for move in moves if not move.candidates)
        return Plan(vacating.switch_over(self.fleet, moves, self._checks), changes=[move.change for move in moves])

    def _would_vanish(self, primary: Node) -> bool:
        own, views = primary.server.state.cluster, (node.server.state.cluster for node in self.rest.servers)
        leaves = primary.name in self.hosts
        return leaves and own is not None and not any(view and view["primary_id"] == own["id"] for view in views)

    def departure(self) -> Plan:
        """Return all that follows the handover."""
        vacated = [address for leaver in self.leavers for address in leaver.addresses]
        finishing, changes = vacating.finish(self.fleet, vacated, self.rest.servers)
        parts = [Plan([finishing], changes=changes), self._record(), self._lower_quorum()]
        dead, alive = ([each for each in self.leavers if each.is_set_up == wanted] for wanted in (False, True))
        # Sentinels count the stopped ones until they forget them, so stopping all at once could cost the majority.
        for leavers in [dead, *([each] for each in alive)] if self.mode == "sentinel" else [self.leavers]:
            parts += [*(self._retire(each.node) for each in leavers if each.node and each.is_set_up)]
            parts.append(self._forget(leavers))
        changes, firewalls = [each for part in parts for each in part.changes], plan_leaving(self.fleet, self.hosts)
        actions = [action for part in (*parts, firewalls) for action in part.actions]
        last = vacating.wait_until_healthy(self.rest.nodes, self._checks)
        # The firewalls were not inspected, so only a run with other work can tell that they change.
        return Plan([*actions, last], changes=[*changes, *(firewalls.changes if changes else ())])

    def _record(self) -> Plan:
        """A name that only members know is recorded too, so that the same command still works once they forget it."""
        hosts = [leaver.name for leaver in self.leavers if leaver.in_group or leaver.listed]
        if not hosts or self.fleet.spec.store.vanishes:
            return Plan()
        record = on_store("Record the removal in the store", self.fleet, RemovedHosts(add=hosts, write=True))
        new = [leaver.name for leaver in self.leavers if leaver.is_set_up or leaver.listed]
        return Plan([record], changes=[Change(STORE, f"record that {name_some(new)} is removed")] if new else [])

    def _lower_quorum(self) -> Plan:
        name = self.fleet.spec.topology.sentinel_name
        views = {node.name: node.monitored.get(name) for node in self.rest.nodes}
        hosts = [host for host, view in views.items() if view and view["quorum"] != self._quorum]
        action = OnAllNodes.of("Set the Sentinels' quorum", {host: [Quorum(self._quorum)] for host in hosts})
        return Plan([action], changes=[Change(host, f"set the quorum to {self._quorum}") for host in hosts])

    def _retire(self, node: Node) -> Plan:
        # A witness may still have the passwords of the data server that it once ran.
        others = (each for each in (node.undeclared, *node.instances.values()) if each and each is not node.main)
        calls = [Retire(each.kind) for each in (*others, node.main) if each.state.record is not None]
        steps = [*(f"stop and disable the {call.kind}" for call in calls), "delete its keys and system passwords"]
        action = OnNode(f"Stop {node.name} for good, and delete its secrets", node.name, calls)
        return Plan([action], changes=[Change(node.name, step) for step in steps])

    def _forget(self, leavers: Sequence[Leaver]) -> Plan:
        known = [leaver for leaver in leavers if leaver.listed]
        if not known or self.mode not in ("sentinel", "cluster"):
            return Plan()
        names = name_some([leaver.name for leaver in known])
        members = [node for node in self.rest.nodes if node.sentinel or self.mode == "cluster"]
        changes = [Change(node.name, f"forget {names}") for node in members]
        if self.mode == "cluster":
            changes += [Change(host, "replicate another primary") for host in sorted(self._orphans)]
            # All in one task: a node that has forgotten an id ignores the gossip about it for only a minute.
            forget = ClusterStep({"forget": [each.id for leaver in known for each in leaver.listed]})
            return Plan([OnAllNodes.of(f"Forget {names}", {node.name: [forget] for node in members})], changes=changes)
        gone = [address for leaver in known for address in leaver.addresses]
        # A Sentinel would learn of a replica again from the primary.
        unlinked = {node.name: [Departure(replicas=gone)] for node in self.rest.servers}
        healthy = Wait(self._checks["sentinel"], "sentinel")
        resets = [
            OnNode(
                f"Have the Sentinel on {node.name} forget {names}", node.name, [healthy, ResetSentinel(gone), healthy]
            )
            for node in members
        ]
        return Plan([OnAllNodes.of(f"Wait until the primary has lost {names}", unlinked), *resets], changes=changes)

    def require_finished(self) -> None:
        again = "Check that it is down, and run remove_node again."
        refuse((leaver.name, f"Members still list it. {again}") for leaver in self.leavers if leaver.listed)
        refuse((leaver.name, f"It still has its secrets. {again}") for leaver in self.leavers if leaver.is_set_up)
