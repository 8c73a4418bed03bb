"""The calls with which remove_node takes a host out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._acl.user import DEFAULT
from ...module_utils._replication.address import Address
from .._model.actions import Call, ModuleCall
from .._model.fleet import Fleet
from .._model.spec import HostSpec, Kind
from .login import login, login_and_file


@dataclass(frozen=True)
class Departure(Call):
    """From a server that stays: fail if one of ``silent`` answers, and wait until it has none of ``replicas``."""

    label = "departure"
    silent: Sequence[Address] = ()
    replicas: Sequence[Address] = ()

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        gone = {name: [each.as_dict() for each in addresses] for name, addresses in vars(self).items()}
        return ModuleCall("departure", {**login(spec.server), **gone, "wait_timeout": spec.fleet.timeout})


@dataclass(frozen=True)
class Retire(Call):
    """The TLS files go with the host's main instance, which is retired last."""

    label = "retirement"
    kind: Kind = "server"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        instance, node = spec.inspected[self.kind], fleet.by_name[spec.name]
        observed = node.instances.get(self.kind, node.undeclared)
        file = observed.state.file if observed else None
        options = {
            **login_and_file(instance),
            "service": instance.services,
            "acl_file": instance.acl_file,
            "users": [user.name for user in spec.users if user.name != DEFAULT],
            "data_dir": file and file.data_dir,
            "node_dir": instance.node_dir,
            "tls_dirs": [spec.tls.dir, spec.tls.next_dir] if self.kind == spec.main.kind else [],
            "wait_timeout": spec.fleet.timeout,
        }
        return ModuleCall("retire", options)


@dataclass(frozen=True)
class ResetSentinel(Call):
    """Only if it still lists one of ``gone``."""

    label = "reset"
    gone: Sequence[Address]
    kind: Kind = "sentinel"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        options = {"name": spec.topology.sentinel_name, "gone": [each.as_dict() for each in self.gone]}
        return ModuleCall("sentinel_reset", {**login(spec.instances["sentinel"]), **options})


@dataclass(frozen=True)
class Quorum(Call):
    label = "quorum"
    quorum: int
    kind: Kind = "sentinel"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        options = {"name": spec.topology.sentinel_name, "quorum": self.quorum}
        return ModuleCall("valkey_sentinel", {**login_and_file(spec.instances["sentinel"]), **options})
