"""A host's firewall: the policy that it should have, and the calls that observe and change it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import PurePosixPath

from ...module_utils._firewall.observed import Observed
from ...module_utils._firewall.policy import Policy
from .._model.actions import Call, Inspect, ModuleCall
from .._model.fleet import Fleet, Node
from .._model.spec import HostSpec, Kind

_BUS = "valkey_topology_bus_port"


def with_firewall(inspection: Inspect, fleet: Fleet) -> Inspect:
    """Return an inspection that fills ``Node.firewall`` where the firewall is enabled, in the same execution."""
    if not any(spec.firewall.enabled for spec in fleet.specs):
        return inspection
    known = fleet.member_addresses
    kinds = {spec.main.kind for spec in fleet.specs}
    return replace(inspection, calls=[*inspection.calls, *(ObserveFirewall(known, kind) for kind in sorted(kinds))])


def bus_ports(spec: HostSpec) -> set[int]:
    return {each.ports[_BUS] for each in spec.instances.values() if _BUS in each.ports}


def client_ports(spec: HostSpec) -> set[int]:
    """Return the declared ones, with a plaintext port that enable_tls has yet to close."""
    instances = spec.instances.values()
    plain = {each.plain_port for each in instances if each.plain_port and each.stage != "removed"}
    return {port for each in instances for port in each.ports.values()} - bus_ports(spec) | plain


def restricts(spec: HostSpec) -> bool:
    return spec.firewall.enabled and (spec.firewall.clients is not None or bool(bus_ports(spec)))


def policy_for(node: Node, members: Sequence[str], away: Collection[str]) -> Policy:
    """A member keeps its addresses while its name has none, and while it is ``away`` from the run: its variables may
    then lack what only the play or its facts give. A port stays restricted until the instance has let go of it.
    """
    spec, seen = node.spec, node.firewall or Observed()
    stored = seen.stored or Policy()
    addresses = {
        **stored.members,
        **seen.resolved,
        **{name: stored.members[name] for name in stored.members.keys() & away},
    }
    setups = [each.setup for each in node.instances.values() if each.running]
    held = {port for each in setups for port in (each.plain_port, each.tls_port, each.bus_port)}
    bus = bus_ports(spec) | {port for port in stored.bus_ports if port in held}
    others = client_ports(spec) | {port for port in stored.client_ports if port in held}
    return Policy(
        members={name: addresses[name] for name in members if name in addresses},
        peers=spec.firewall.peers,
        clients=spec.firewall.clients,
        bus_ports=sorted(bus),
        client_ports=[] if spec.firewall.clients is None else sorted(others - bus),
    )


def _call(spec: HostSpec, do: str, **options: object) -> ModuleCall:
    home = str(PurePosixPath(spec.main.node_dir).parent)
    services = [name for each in spec.instances.values() for name in each.services]
    return ModuleCall("firewall", {"do": do, "home": home, "services": services, **options})


@dataclass(frozen=True)
class ObserveFirewall(Call):
    """An inspection has calls for each ``kind`` of instance. This one is made with a host's main one."""

    label = "firewall state"
    addresses: Mapping[str, str]
    kind: Kind = "server"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall | None:
        if not spec.firewall.enabled or spec.unmanaged or self.kind != spec.main.kind:
            return None
        moving = {each.tls_port for each in spec.instances.values() if each.stage}
        ports = sorted(bus_ports(spec) | client_ports(spec) | moving)
        return _call(spec, "observe", members=self.addresses if restricts(spec) else {}, ports=ports)


@dataclass(frozen=True)
class ApplyFirewall(Call):
    label = "firewall"
    members: Sequence[str]
    away: Sequence[str]

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return _call(spec, "apply", policy=asdict(policy_for(fleet.by_name[spec.name], self.members, self.away)))


@dataclass(frozen=True)
class AmendFirewall(Call):
    """Change these members and client ports in the firewall that a host has, whatever else the inventory says."""

    label = "firewall"
    staying: Sequence[str] | None = None
    """The members that it goes on admitting; by default all."""
    opening: Sequence[int] = ()
    closed: Sequence[int] = ()

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return _call(spec, "amend", **asdict(self))


@dataclass(frozen=True)
class RemoveFirewall(Call):
    label = "firewall"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return _call(spec, "remove")
