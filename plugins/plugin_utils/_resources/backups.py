"""The calls of backup and restore: on the nodes, on valkey_output_host, and the transfers between them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, TypeVar

from ...module_utils._backup.disk import staging_path
from ...module_utils._backup.manifest import Shard
from ...module_utils._backup.marks import LastBackup
from ...module_utils._backup.programs import Programs
from ...module_utils._errors import KeyfleetError
from ...module_utils._servers import program
from .._model.actions import FETCH, PUT, Call, ModuleCall, OnHost
from .._model.fleet import Fleet
from .._model.spec import HostSpec, Kind, Options
from .._wording import by_message
from .login import login, login_and_file, programs

T = TypeVar("T")

RELAY = "keyfleet-relay"
"""The controller's copy of a file that is on its way between two other places."""


def run_id(fleet: Fleet) -> str:
    return fleet.token("backup")[:6]


def is_direct(spec: HostSpec) -> bool:
    """Whether Ansible's own process can read and write the backups."""
    return spec.output.host == "localhost" and not spec.output.become


def batches(spec: HostSpec, shards: Sequence[T]) -> list[Sequence[T]]:
    """Return the shards that are transferred together. The controller relays only one at a time."""
    return [shards] if is_direct(spec) else [[each] for each in shards]


def node_staging(spec: HostSpec, fleet: Fleet, kind: Kind = "server") -> Path:
    return staging_path(spec.backup.staging_dir, spec.instances[kind].node_dir, run_id(fleet))


def place_of(spec: HostSpec, path: str) -> str:
    return path if spec.output.host == "localhost" else f"{path} on {spec.output.host}"


def on_output(title: str, fleet: Fleet, calls: Sequence[Call], keep_going: bool = False) -> OnHost:
    return OnHost(title, fleet.spec.output.host, fleet.spec.output.become, calls, keep_going)


def node_failures(fleet: Fleet) -> list[str]:
    """Return each node's first failure in the last action, which is the cause of its others."""
    return by_message((host, each.failures[0]) for host, each in fleet.results.items() if each.failures)


def output_failures(fleet: Fleet) -> list[str]:
    return [f"{fleet.spec.output.host}: {failure}" for failure in fleet.answer.failures[:1]]


def answer(fleet: Fleet, label: str, cls: type[T]) -> T:
    if (result := fleet.answer.first(label, cls)) is None:
        raise KeyfleetError(" ".join(output_failures(fleet)))
    return result


@dataclass(frozen=True)
class Transfer(Call):
    """Copy a file between the controller and the host, over Ansible's connection."""

    direction: Literal["fetch", "put"]
    remote: str
    local: str
    size: int
    label = "transfer"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        options = {"remote": self.remote, "local": self.local, "size": self.size}
        return ModuleCall(FETCH if self.direction == "fetch" else PUT, options)


@dataclass(frozen=True)
class DirectoryStep(Call):
    """A step on the backup at ``path``, on valkey_output_host."""

    step: Literal["open", "expect", "collect", "commit", "verify", "offer", "clear"]
    path: str
    shard: Shard | None = None
    options: Options = field(default_factory=dict)

    @property
    def reported_as(self) -> str:
        return self.step

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        output, shard = spec.output, self.shard
        staging = staging_path(spec.backup.staging_dir, f"{spec.backup.path} {spec.fleet.name}", run_id(fleet))
        options = {
            "step": self.step,
            "path": self.path,
            "fleet": spec.fleet.name,
            "staging": str(staging) if output.become else None,
            "owner": output.owner,
            "group": output.group,
            # Only the controller's directory may be in a repository.
            "gitignore": output.host == "localhost",
            **({"file": shard.file, "size": shard.size, "sha256": shard.sha256} if shard else {}),
        }
        return ModuleCall("backup_directory", {**options, **self.options})


@dataclass(frozen=True)
class TakeSnapshot(Call):
    label = "snapshot"
    file: str
    offset: int

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        options = {
            "target": str(node_staging(spec, fleet) / self.file),
            "offset": self.offset,
            "recipients": spec.backup.recipients,
            "programs": _programs(spec),
        }
        return ModuleCall("backup_snapshot", {**login(spec.server), **options})


@dataclass(frozen=True)
class EndBackup(Call):
    label = "ending"
    made: LastBackup | None = None

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        places = {"staging": str(node_staging(spec, fleet)), "node_dir": spec.server.node_dir}
        return ModuleCall("backup_ending", {**places, "made": self.made and asdict(self.made)})


@dataclass(frozen=True)
class RestoreStep(Call):
    """A step on one instance. The identity is sent only where a snapshot is decrypted."""

    step: Literal["survey", "expect", "stage", "clear", "stop", "mark", "replace", "finish"]
    options: Options = field(default_factory=dict)
    kind: Kind = "server"

    @property
    def reported_as(self) -> str:
        return self.step

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        instance = spec.instances[self.kind]
        decrypts = self.step == "stage" and self.options["encrypted"]
        options = {
            "step": self.step,
            "service": instance.services,
            "node_dir": instance.node_dir,
            "run": run_id(fleet),
            "incoming": incoming(spec, fleet, self.kind),
            "programs": _programs(spec, self.kind),
            "identity": spec.backup.identity if decrypts else None,
        }
        return ModuleCall("restore_node", {**login_and_file(instance), **options, **self.options})


def incoming(spec: HostSpec, fleet: Fleet, kind: Kind = "server") -> str:
    return str(node_staging(spec, fleet, kind) / "incoming")


def _programs(spec: HostSpec, kind: Kind = "server") -> Mapping[str, object]:
    own = programs(spec, spec.instances[kind])
    checker = f"{own['bin_dir']}/{program(own['product'], 'check-rdb')}"
    return asdict(Programs(checker, spec.user, spec.group, spec.fleet.timeout))
