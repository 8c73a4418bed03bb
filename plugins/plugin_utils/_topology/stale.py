"""Servers and Sentinels that the members still list, but that are no host of the fleet. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ...module_utils._cluster.nodes import Node as ClusterNode
from ...module_utils._cluster.nodes import canonical, endpoints, label
from ...module_utils._errors import KeyfleetError
from ...module_utils._replication.address import Address
from .._model.fleet import Fleet, Node
from .._model.spec import HostSpec, Kind

Place = tuple[str, int]
_SHORT_ID = 8


@dataclass(frozen=True)
class Listed:
    """An instance as a member lists it."""

    kind: Kind
    places: frozenset[Place]
    label: str
    name: str
    """What valkey_member takes for it."""
    down: bool
    id: str | None = None
    """In a cluster."""
    owns_slots: bool = False

    def is_called(self, word: str) -> bool:
        """By an address with or without its port, the first label of its DNS name, or the start of its id."""
        names = {each for host, port in self.places for each in (host, str(Address(host, port)))}
        names |= {host.split(".")[0] for host, _port in self.places if not host[0].isdigit()}
        return canonical(word) in names or (len(word) >= _SHORT_ID and (self.id or "").startswith(word))


def places_of(spec: HostSpec, fleet: Fleet) -> set[Place]:
    """Only an inspection shows an adopted Sentinel's plaintext port. Without one, it is taken to be that of a peer."""
    ports = {port for each in spec.instances.values() for port in (each.link_port, each.tls_port)}
    ports.update(filter(None, [spec.tls.plaintext_port]))
    if spec.name not in fleet.by_name and "sentinel" in spec.instances:
        peers = (node.sentinel.spec for node in fleet.nodes if node.sentinel)
        ports.update(each.link_port for each in peers if each.link_port != each.tls_port)
    return {(canonical(spec.address), port) for port in ports}


def listed_by(nodes: Iterable[Node]) -> list[Listed]:
    """Return each instance once. It is down if any of the nodes says so."""
    found: dict[object, Listed] = {}
    for each in (each for node in nodes for each in (*_in_cluster(node), *_replicas(node), *_by_sentinel(node))):
        key = each.id or each.places
        if key not in found or each.down:
            found[key] = each
    return list(found.values())


def _in_cluster(node: Node) -> Iterator[Listed]:
    view = node.main.state.cluster
    return (_of_cluster(each) for each in (view["nodes"] if view else ()) if "handshake" not in each["flags"])


def _of_cluster(node: ClusterNode) -> Listed:
    down, places = bool({"fail", "noaddr"} & set(node["flags"])), frozenset(endpoints(node))
    return Listed("server", places, label(node), node["id"][:_SHORT_ID], down, node["id"], bool(node["slots"]))


def _replicas(node: Node) -> Iterator[Listed]:
    return (_at("server", each, down=False) for each in node.main.replicas if not node.main.state.cluster)


def _at(kind: Kind, address: Address, down: bool) -> Listed:
    return Listed(kind, frozenset({(canonical(address.host), address.port)}), str(address), str(address), down)


def _by_sentinel(node: Node) -> Iterator[Listed]:
    if not (view := node.monitored.get(node.spec.topology.sentinel_name)):
        return
    down = set(map(Address.of, view["down"]))
    known: dict[Kind, Iterable[Address]] = {
        "server": map(Address.of, view["known_replicas"]),
        "sentinel": map(Address.of, view["known_sentinels"]),
    }
    for kind, addresses in known.items():
        yield from (_at(kind, each, each in down) for each in addresses)


def member_places(fleet: Fleet) -> set[Place] | None:
    """Return None if this run does not know the address of every member."""
    own = {spec.name: spec for spec in fleet.specs}
    specs = [own.get(name) or fleet.inventory.spec_of(name) for name in fleet.members]
    if fleet.spec.fleet.partial or None in specs:
        return None
    return {place for spec in specs if spec for place in places_of(spec, fleet)}


def find(fleet: Fleet) -> list[Listed]:
    """Return those that are down. One that answers may be a replica which somebody keeps outside the fleet."""
    if fleet.spec.topology.mode not in ("sentinel", "cluster") or (own := member_places(fleet)) is None:
        return []
    # Every member lists all others, so reading each view would be quadratic.
    watching = [node for node in fleet.nodes if any(view["down"] for view in node.monitored.values())]
    largest = sorted(fleet.servers, key=lambda node: len(view["nodes"]) if (view := node.server.state.cluster) else 0)
    nodes = largest[-1:] if fleet.spec.topology.mode == "cluster" else watching
    return [each for each in listed_by(nodes) if each.down and not each.owns_slots and own.isdisjoint(each.places)]


def require_none_in_cluster(stale: Sequence[Listed]) -> None:
    """A failed node fails each health check of a cluster, whereas Sentinels only have to keep their quorum."""
    if any(each.id for each in stale):
        raise KeyfleetError(f"{describe(stale)[0]} Nothing restarts or switches over until then.")


def describe(stale: Sequence[Listed]) -> list[str]:
    if not stale:
        return []
    labels = ", ".join(f"the {'Sentinel' if each.kind == 'sentinel' else 'node'} {each.label}" for each in stale)
    return [
        f"The members still list what is down and is no host of the fleet: {labels}. If it is gone for good, run "
        f"remove_node with -e valkey_member={','.join(each.name for each in stale)}."
    ]
