"""Calls that steer Sentinel's choice of a replica. Neither has a module of its own."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._replication.address import Address
from .._model.actions import Call, ModuleCall
from .._model.fleet import Fleet
from .._model.spec import HostSpec, Kind
from .login import login, login_and_file


@dataclass(frozen=True)
class Prefer(Call):
    """Give a replica the best replica-priority, or give it back the one that it had."""

    label = "priority"
    preferred: bool

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        options = {**login_and_file(spec.server), "node_dir": spec.server.node_dir, "preferred": self.preferred}
        return ModuleCall("replica_priority", options)


@dataclass(frozen=True)
class AwaitSentinel(Call):
    """Wait until a Sentinel would promote ``next_primary``, or no longer names ``former_primary``."""

    label = "view"
    next_primary: Address | None = None
    former_primary: Address | None = None
    kind: Kind = "sentinel"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        asked = {"next_primary": self.next_primary, "former_primary": self.former_primary}
        options = {name: address.as_dict() for name, address in asked.items() if address}
        own = {**login(spec.instances["sentinel"]), "name": spec.topology.sentinel_name}
        return ModuleCall("sentinel_view", {**own, **options})
