"""Moving slots and replicas between shards: the steps of the call ``slots``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from ...module_utils._acl.user import MIGRATION_PREFIX, hash_password
from ...module_utils._replication.address import Address
from .._model.actions import Call, ModuleCall
from .._model.fleet import Fleet
from .._model.spec import HostSpec
from .login import login


@dataclass(frozen=True)
class Target:
    """A primary that gets slots. It is ``named`` if its certificate is known to be valid for ``host``."""

    name: str
    id: str
    host: str
    port: int
    named: bool


@dataclass(frozen=True)
class Weights:
    sizes: Mapping[str, int]


@dataclass(frozen=True)
class Weigh(Call):
    """Estimate the bytes in the slots that go to each host."""

    label = "weights"
    slots: Mapping[str, Sequence[str]]

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return _step("weigh", spec, slots_by_node=self.slots)


@dataclass(frozen=True)
class CreateAccount(Call):
    label = "account for MIGRATE"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        name, password = _account(fleet, spec.name)
        return _step("create_account", spec, account=name, password_hash=hash_password(password))


@dataclass(frozen=True)
class DeleteAccounts(Call):
    label = "account for MIGRATE"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return _step("delete_accounts", spec)


@dataclass(frozen=True)
class CloseSlots(Call):
    label = "open slots"
    slots: Sequence[str]

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return _step("close", spec, slots=self.slots)


@dataclass(frozen=True)
class MoveSlots(Call):
    """Unless it is ``atomic``, it follows ``CreateAccount`` on the target."""

    label = "slots"
    slots: Sequence[str]
    target: Target
    atomic: bool

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        name, password = (None, None) if self.atomic else _account(fleet, self.target.name)
        return _step("move", spec, slots=self.slots, target=asdict(self.target), account=name, password=password)


@dataclass(frozen=True)
class WaitForOwners(Call):
    label = "owners"
    given_up: Mapping[str, Sequence[str]]
    """Slots by the id of their former owner."""

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return _step("wait_for_owners", spec, slots_by_node=self.given_up)


@dataclass(frozen=True)
class Follow(Call):
    label = "shard"
    primary: Address

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return _step("follow", spec, target=self.primary.as_dict())


@dataclass(frozen=True)
class ResetReplica(Call):
    label = "shard"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return _step("reset", spec)


@dataclass(frozen=True)
class WaitUntilLost(Call):
    label = "former ids"
    ids: Sequence[str]

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return _step("wait_until_lost", spec, ids=self.ids)


def _account(fleet: Fleet, host: str) -> tuple[str, str]:
    """Return a name and a password that hold for one host and one run, and are kept nowhere."""
    return MIGRATION_PREFIX + fleet.token(f"account on {host}")[:8], fleet.token(f"password for MIGRATE to {host}")


def _step(step: str, spec: HostSpec, **options: object) -> ModuleCall:
    return ModuleCall("slots", {**login(spec.server), "timeout": spec.fleet.timeout, "step": step, **options})
