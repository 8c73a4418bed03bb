"""Where applications find the fleet. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._errors import KeyfleetError
from ...module_utils._replication.address import Address
from .._model.fleet import Fleet
from .._model.spec import HostSpec, Kind
from .._wording import name_some
from .member import Member
from .replication import current_primary


@dataclass(frozen=True)
class Endpoints:
    nodes: Sequence[Address]
    sentinels: Sequence[Address]
    primary: Address | None
    down: Sequence[Address]
    """Those of members that are absent or were lost. They stay listed, so that no application restarts for that."""


def find_endpoints(fleet: Fleet) -> Endpoints:
    """Raises if this run cannot know them all."""
    own = {spec.name: spec for spec in fleet.specs}
    specs = {name: own.get(name) or fleet.inventory.spec_of(name) for name in fleet.members}
    unread = [name for name, spec in specs.items() if spec is None and name not in fleet.spec.fleet.absent]
    if unread or fleet.spec.fleet.partial:
        cause = f"it has not read the variables of {name_some(unread)}" if unread else "it is a partial one"
        raise KeyfleetError(
            f"Applications need the addresses of the whole fleet, and this run does not have them: {cause}. Run "
            "clients on the whole fleet, and list dead hosts in valkey_fleet_absent."
        )
    _require_tls(fleet)
    known = [spec for spec in specs.values() if spec]
    gone = [spec for spec in known if spec.name in (*fleet.lost, *fleet.spec.fleet.absent)]
    nodes, down = _addresses(known, "server"), [*_addresses(gone, "server"), *_addresses(gone, "sentinel")]
    return Endpoints(nodes, _addresses(known, "sentinel"), _primary(fleet, known), down)


def _require_tls(fleet: Fleet) -> None:
    """Until the switch, Sentinels and cluster nodes send clients on to the plaintext ports."""
    redirects = fleet.spec.topology.mode in ("sentinel", "cluster")
    early = ("plain", "added", "ready") if redirects else ("plain",)
    if behind := [node.name for node in fleet.nodes if node.main.spec.stage in early]:
        raise KeyfleetError(
            f"Applications cannot use TLS with {name_some(behind)} yet. Run enable_tls as far as the step "
            f"{'switch' if redirects else 'add'}, and then clients."
        )


def _addresses(specs: Sequence[HostSpec], kind: Kind) -> list[Address]:
    return [Address(spec.address, spec.instances[kind].tls_port) for spec in specs if kind in spec.instances]


def _primary(fleet: Fleet, specs: Sequence[HostSpec]) -> Address | None:
    topology = fleet.spec.topology
    if topology.mode in ("sentinel", "cluster") or topology.upstream:
        return None
    if len(specs) == 1 or topology.mode == "standalone":
        return _addresses(specs, "server")[0] if len(specs) == 1 else None
    found = current_primary([Member.of(node) for node in fleet.nodes])
    primary = [spec for spec in specs if found and Address(spec.address, spec.server.link_port) == Address.of(found)]
    if not primary:
        raise KeyfleetError("No member is known to be the primary, so applications cannot be sent to it. Run site.")
    return _addresses(primary, "server")[0]
