"""What site has to do, phase by phase, as one inspection shows it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ....module_utils._acl.user import DEFAULT
from ....module_utils._errors import KeyfleetError
from ..._model.actions import Action, OnNodes
from ..._model.fleet import Fleet
from ..._model.plan import STORE, Change, Plan, Request, Role
from ..._model.removal import overlooked
from ..._model.state import Label
from ..._resources.certificates import Certificate
from ..._resources.connections import Disconnect, Trial
from ..._resources.store import GenerateSecrets, RecordClientRootReady, RemovedHosts, WriteCa, on_store, read_store
from ..._topology import stale
from ..._topology.links import former_link_users, plan_links
from ..._validation.coverage import why_partial
from ..._validation.default_user import refuse_locking
from ..._validation.fleet import require_manageable, require_sound_specs
from ..._validation.passwords import losing, require_safe_removals
from ..._validation.store import StoreWrites, lacks_client_root, plan_store, require_signer
from ..._wording import by_message, refuse
from . import firewall_work, preview, restart_rules, rolling, summary, trials
from .certificates import sign, write_ca
from .link_work import link_nodes
from .links import wait_for_links
from .machine_work import plan_machines
from .node_work import plan_node

_LABELS: Mapping[Role, Sequence[Label]] = {
    "server": ("node", "modules", "settings"),
    "tls": ("files", "tls"),
    "acl": ("users",),
    "topology": ("link",),
}


class Work:
    """All that the roles have to do, as the last inspection shows it. The constructor raises if the run is refused."""

    def __init__(self, fleet: Fleet, roles: Sequence[Role]) -> None:
        self.with_firewall = "firewall" in roles
        roles = [role for role in roles if role not in ("firewall", "client")]
        self.fleet, self.roles = fleet, roles
        require_manageable(fleet, roles)
        # With a missing or a wrong store, each prediction would only complain about its passwords.
        self.store = plan_store(fleet, roles) if roles else StoreWrites()
        require_sound_specs(fleet, roles)
        refuse(refuse_locking(fleet, roles))

        # Changing a user that links log in as would break them, so that waits until they have moved.
        former = former_link_users(fleet) if "topology" in roles else []
        self.spared = [*former, DEFAULT] if former else []
        new_root = lacks_client_root(fleet)
        self.nodes = {node.name: plan_node(node, roles, self.spared, new_root) for node in fleet.nodes}
        self.due_for_certificate = [host for host, work in self.nodes.items() if work.needs_certificate]
        if self.due_for_certificate:
            require_signer(fleet.spec, fleet.store)
        self.machine_actions, machine_changes = plan_machines(fleet) if "server" in roles else ([], [])
        self.links = plan_links(fleet, whole=why_partial(fleet) is None or "topology" not in roles)
        if {"server", "acl"} & set(roles):
            require_safe_removals(fleet)
        self.restarts = self._plan_restarts()
        forgotten = {each for links in self.links.values() for each in links.join.forget}
        self.stale = [each for each in stale.find(fleet) if each.id not in forgotten]
        stale.require_none_in_cluster(self.stale if self.restarts else [])
        if "topology" in roles:
            firewall_work.require_admitted(fleet, self.links, updating=self.with_firewall)
        self.firewall = firewall_work.plan_firewalls(fleet) if self.with_firewall else Plan()
        self.warnings = [firewall_work.warn_of_closed_ports(fleet)]

        steps = (Change(host, step) for host, work in self.nodes.items() for step in work.steps)
        self.node_changes = [*machine_changes, *steps]
        linking = self.links.items() if "topology" in roles else ()
        self.link_changes = [Change(host, step) for host, links in linking for step in links.describe()]
        self.restart_changes = [Change(each.host, f"restart the {each.kind}") for each in self.restarts]

    def _plan_restarts(self) -> list[rolling.Restart]:
        fleet, roles = self.fleet, self.roles
        allowed = [node for node in fleet.servers if node.spec.allow_restart or not node.server.state.in_service]
        servers = [node for node in allowed if "server" in roles and restart_rules.pending(node)]
        restart_rules.require_restartable(fleet, servers, settings_apply_first=True)
        behind = [node for node in fleet.nodes if restart_rules.sentinel_is_behind(node, "tls" in roles)]
        sentinels = behind if set(roles) - {"acl"} else []
        turns = rolling.server_restarts(fleet, servers)
        turns = [replace(each, rewrites=restart_rules.waiting_calls(fleet.by_name[each.host])) for each in turns]
        return [*rolling.sentinel_restarts(fleet, sentinels), *turns]

    @property
    def store_changes(self) -> list[Change]:
        store = self.fleet.store
        writes = "make the root of revocable certificates" if lacks_client_root(self.fleet) else "write the fleet's CA"
        creates = writes if store.exists else "create the store"
        first = f"change the encryption of {' and '.join(store.reencrypted)}" if store.reencrypted else creates
        generates = self.store.secrets and bool(self.fleet.secrets.missing or not store.reencrypted)
        steps = {first: self.store.ca, "generate or encrypt passwords": generates}
        steps |= {f"readmit {host}": True for host in overlooked(self.fleet)}
        return [Change(STORE, step) for step, due in steps.items() if due]

    @property
    def changes(self) -> list[Change]:
        return [
            *self.store_changes,
            *self.firewall.changes,
            *self.node_changes,
            *self.link_changes,
            *self.restart_changes,
        ]

    def predict(self) -> list[Action]:
        labels = [label for role in self.roles for label in _LABELS[role]]
        rules = firewall_work.plan_firewalls(self.fleet, check_mode=True).actions if self.firewall.changes else []
        return [
            preview.show(self.changes),
            *rules,
            *self._trial(),
            preview.predict(self.changes, labels, self.restarts),
        ]

    def readmit(self) -> list[Action]:
        """Comes before the run's first change, and so before the store is read again."""
        record = RemovedHosts(drop=overlooked(self.fleet), write=True)
        return [on_store("Record the readmission in the store", self.fleet, record)] if record.drop else []

    def write_store(self) -> list[Action]:
        fleet, actions = self.fleet, self.readmit()
        if self.store.ca:
            actions += write_ca("Create or encrypt the fleet's CA", fleet, WriteCa(create=not fleet.store.exists))
        if self.store.secrets:
            actions.append(on_store("Generate or encrypt passwords", fleet, GenerateSecrets()))
        return actions

    def set_up_nodes(self) -> Plan:
        changes = [*self.store_changes, *self.firewall.changes, *self.node_changes]
        if not changes:
            return Plan()
        store = self.write_store()
        actions = [*self._trial(), *store, *([read_store(self.fleet)] if store else []), *self.machine_actions]
        # Before any port opens, and any newcomer dials its peers.
        actions += self.firewall.actions
        nodes = {host: work for host, work in self.nodes.items() if work.steps}
        if signing := sign(self.fleet, self.due_for_certificate):
            requests = {
                host: [*work.before_signing, *([Certificate()] if work.needs_certificate else [])]
                for host, work in nodes.items()
            }
            rest = {host: work.after_signing for host, work in nodes.items()}
            actions += [OnNodes.of("Set up the nodes, and request certificates", requests), *signing]
            actions.append(OnNodes.of("Install the certificates, and finish the set-up", rest))
        else:
            calls = {host: [*work.before_signing, *work.after_signing] for host, work in nodes.items()}
            actions.append(OnNodes.of("Set up the nodes", calls))
        return Plan(actions, changes=changes)

    def _trial(self) -> list[Action]:
        """A password that is no longer declared goes only if no client uses it."""
        closed: Disconnect = "older" if self.fleet.spec.inputs.disconnect else "none"
        calls = {
            node.name: [
                Trial(names, kind, disconnect=closed) for kind, one in node.instances.items() if (names := losing(one))
            ]
            for node in self.fleet.nodes
        }
        if not (any(calls.values()) and self.node_changes and {"server", "acl"} & set(self.roles)):
            return []
        return [*trials.list_older_connections(calls), *trials.try_without(calls)]

    def link(self) -> Plan:
        if not self.link_changes:
            return Plan()
        return Plan(link_nodes(self.fleet, self.links, len(self.stale)), changes=self.link_changes)

    def set_spared_users(self) -> Plan:
        """No link logs in as ``default`` or another user now, so those can be locked or changed."""
        work = {node.name: plan_node(node, ["acl"], self.spared) for node in self.fleet.nodes if "acl" in self.roles}
        calls = {host: each.after_signing for host, each in work.items()}
        action = OnNodes.of("Update the users that replicas and Sentinels no longer log in as", calls)
        changes = [Change(host, step) for host, each in work.items() for step in each.steps]
        return Plan() if action.is_empty else Plan([action], changes=changes)

    def restart(self) -> Plan:
        if not self.restarts:
            return Plan()
        # A Sentinel that has only just heard of a failover has yet to reach the new primary.
        fails_over = self.fleet.spec.topology.mode == "sentinel" and any(
            each.kind == "server" for each in self.restarts
        )
        settled = [wait_for_links(self.fleet)] if fails_over else []
        return Plan([*rolling.roll(self.fleet, self.restarts), *settled], changes=self.restart_changes)

    def spread(self) -> Plan:
        return Plan(rolling.spread_primaries(self.fleet))

    def release_ports(self) -> Plan:
        """The firewall has kept a port that is no longer declared restricted until now, when it is closed."""
        return self.firewall

    def record_client_root(self) -> Plan:
        """A certificate under it would be turned away by a node that does not trust it yet."""
        fleet = self.fleet
        waiting = any(each.client_root and not each.client_root_ready for each in fleet.store.authorities)
        if not (waiting and fleet.spec.tls.revocable_clients and "tls" in self.roles) or why_partial(fleet):
            return Plan()
        record = on_store(
            "Record that every node trusts the root of revocable certificates", fleet, RecordClientRootReady()
        )
        return Plan([record, read_store(fleet)], changes=[Change(STORE, "allow revocable client certificates")])

    def require_finished(self) -> None:
        nodes = self.fleet.nodes
        left = [*self.firewall.changes, *self.node_changes, *self.link_changes, *self.restart_changes]
        problems = [(each.host, f"Still to do: {each.text}.") for each in left]
        if "tls" in self.roles:
            # A new Sentinel is stopped until valkey_topology is applied.
            problems += [
                (node.name, each) for node in nodes for each in summary.failed_handshakes(node, only_running=True)
            ]
        if lines := [*by_message(problems), *summary.distrust(nodes)]:
            raise KeyfleetError("\n".join(lines) + " Check whether something else manages these hosts, and run again.")

    def summary(self, request: Request) -> list[str]:
        notices = firewall_work.notices(self.fleet) if self.with_firewall else []
        return [*summary.summarise(self.fleet, request), *stale.describe(self.stale), *notices]
