"""What each node has to do to take its place in the fleet, from the planner of the fleet's topology. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...module_utils._acl.user import DEFAULT, SYSTEM_PREFIX
from ...module_utils._errors import KeyfleetError
from ...module_utils._replication.address import Address
from .._model.fleet import Fleet, Instance, Node
from .._model.parsing import parse
from .._model.spec import HostSpec, Kind, Options
from .._wording import name_some
from .accounts import LINK_ACCOUNT
from .cluster import plan_cluster
from .health import sentinels_are_broken
from .member import Member
from .peers import Peer, Peers, upstream_peers
from .replication import current_primary, plan_replication, sole_server
from .sentinel import check_sentinels, check_servers
from .upstream import plan_upstream


@dataclass(frozen=True)
class Meeting:
    host: str
    port: int
    bus_port: int


@dataclass(frozen=True)
class Join:
    """The first two fields are options of valkey_replica, and the others of valkey_cluster."""

    primary_host: str | None = None
    primary_port: int = 0
    forget: Sequence[str] = ()
    slots: Sequence[str] = ()
    config_epoch: int | None = None
    meet: Sequence[Meeting] = ()
    replica_of: Address | None = None

    @property
    def primary(self) -> Address | None:
        return Address(self.primary_host, self.primary_port) if self.primary_host else None

    @property
    def targets(self) -> set[str]:
        return {each.host for each in (*self.meet, self.replica_of, self.primary) if each}


@dataclass(frozen=True)
class NodeLinks:
    start_sentinel: bool
    logins: Sequence[Kind]
    """The instances whose login to their peers has to be set."""
    reconnects: Sequence[str]
    """The accounts whose open links still use another password."""
    join: Join
    monitor: Address | None
    down: bool
    """Whether a link that should be up is not."""
    peers: Sequence[Peer]

    def describe(self) -> list[str]:
        join = self.join
        steps = {
            "start the Sentinel": self.start_sentinel,
            **{f"set the {kind}'s login to its peers": True for kind in self.logins},
            f"replicate {join.primary_host}": join.primary_host,
            "forget the earlier id of a rebuilt host": join.forget,
            f"claim the slots {', '.join(join.slots)}": join.slots,
            "meet the cluster": join.meet,
            f"replicate {join.replica_of and join.replica_of.host} in the cluster": join.replica_of,
            "monitor the primary": self.monitor,
            "wait for its links to come up": self.down and join == Join(),
        }
        return [step for step, due in steps.items() if due]


def plan_links(fleet: Fleet, whole: bool) -> dict[str, NodeLinks]:
    """Return each host's part. Only a ``whole`` run forms a topology."""
    topology, members = fleet.spec.topology, [Member.of(node) for node in fleet.nodes]
    joins = {name: parse(Join, options) for name, options in _plan_joins(fleet.spec, members, whole).items()}
    primary = None
    if topology.mode == "sentinel":
        check_sentinels(
            topology.sentinel_count, [each.machine for each in members if each.sentinel_port], topology.quorum
        )
        check_servers(fleet.server_members)
        primary = next((join.primary for join in joins.values()), None) or _primary_to_monitor(fleet, members, whole)
    peers, watched = Peers(members), not sentinels_are_broken(fleet)
    plans = {}
    for node in fleet.nodes:
        join, sentinel = joins.get(node.name, Join()), node.sentinel
        logins = [each for each in node.instances.values() if _login_is_due(node, each, whole)]
        monitor = primary if sentinel and topology.sentinel_name not in node.monitored else None
        down = topology.mode != "standalone" and _has_a_link_down(node, watched)
        chosen = upstream_peers(node.spec) or (
            peers.choose(join.targets) if node.name in joins or monitor or down else []
        )
        plans[node.name] = NodeLinks(
            start_sentinel=bool(sentinel and not (sentinel.serving and sentinel.state.service.enabled)),
            logins=[each.kind for each in logins],
            reconnects=[LINK_ACCOUNT[each.kind] for each in logins if uses_another_password(each)],
            join=join,
            monitor=monitor,
            down=down,
            peers=chosen if node.main.spec.link_port == node.main.spec.tls_port else [],
        )
    return plans


def uses_another_password(instance: Instance) -> bool:
    """Whether it has a link that logs in with another password than the declared one."""
    return instance.is_linked and instance.predicted("link").login_changed


def former_link_users(fleet: Fleet) -> list[str]:
    """Return the users that links still log in as, in place of the system accounts."""
    if fleet.spec.topology.mode == "standalone" or fleet.spec.topology.upstream:
        return []
    names = {each.setup.link_user or DEFAULT for _node, each in fleet.instances() if each.serving and each.is_linked}
    return sorted(name for name in names if not name.startswith(SYSTEM_PREFIX))


def _plan_joins(spec: HostSpec, members: Sequence[Member], whole: bool) -> Mapping[str, Options]:
    topology = spec.topology
    if topology.mode == "cluster":
        return plan_cluster(
            members, replicas_per_shard=topology.replicas_per_shard, whole=whole, shards=topology.shards
        )
    if topology.upstream:
        return plan_upstream(members, Address(topology.upstream.host, topology.upstream.port))
    if topology.mode == "standalone":
        return {}
    return plan_replication(members, first_primary=topology.primary, whole=whole, absent=spec.fleet.absent)


def _primary_to_monitor(fleet: Fleet, members: Sequence[Member], whole: bool) -> Address | None:
    if primary := current_primary(members):
        return Address.of(primary)
    if not fleet.servers and not any(node.main.managed and not node.main.running for node in fleet.nodes):
        raise KeyfleetError(
            f"This run covers only {name_some(list(fleet.by_name))}, and cannot tell which primary to monitor. Include "
            "the hosts with a data server."
        )
    return sole_server(members) if whole else None


def _login_is_due(node: Node, instance: Instance, whole: bool) -> bool:
    """During an overlap, a link that exists moves to the new password only once every node is known to accept it."""
    if "link" not in instance.state.predictions or not instance.predicted("link").changed:
        return False
    overlap = len(node.spec.accounts[LINK_ACCOUNT[instance.kind]]) > 1
    return whole or not (overlap and uses_another_password(instance))


def _has_a_link_down(node: Node, watched: bool) -> bool:
    replication, cluster = node.main.state.replication, node.main.state.cluster
    return bool(
        (replication and replication["primary"] and not replication["link_up"])
        or (cluster and cluster["state"] != "ok")
        or (watched and any(not view["reachable"] for view in node.monitored.values()))
    )
