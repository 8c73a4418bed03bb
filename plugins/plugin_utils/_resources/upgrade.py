"""The calls that move an instance to another program: choosing packages, the trial, and the steps of the move."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from ...module_utils._servers import Release
from ...module_utils._upgrade.task import Step
from .._model.actions import Call, ModuleCall
from .._model.fleet import Fleet
from .._model.spec import HostSpec, Kind, Options
from .._topology.health import Health
from .login import login


@dataclass(frozen=True)
class Target:
    """What a host is to run, and the ``packages`` that have to be installed for that."""

    release: Release
    packages: Sequence[str] = ()


@dataclass(frozen=True)
class TryProgram(Call):
    """Its result is the host's ``Target``, with the release that the program gave as its own."""

    label = "trial"
    kinds: Sequence[Kind]
    manager: str | None
    packages: Sequence[str]

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        instances = [{**_instance(spec, kind), "is_redis": bool(spec.instances[kind].redis)} for kind in self.kinds]
        packages = {"manager": self.manager, "packages": self.packages}
        return ModuleCall("upgrade_trial", {**_program(spec), **packages, "instances": instances})


@dataclass(frozen=True)
class InstallVersion(Call):
    label = "packages"
    manager: str
    packages: Sequence[str]

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return ModuleCall("package_version", {"manager": self.manager, "install": self.packages})


@dataclass(frozen=True)
class UpgradeStep(Call):
    """``release`` is the new one, and ``primary`` that of the server which it replicates by then."""

    label = "upgrade"
    step: Step
    health: Health
    kind: Kind = "server"
    release: Release | None = None
    primary: Release | None = None

    @property
    def reported_as(self) -> str:
        return self.step.replace("_", " ")

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        options = {
            **login(spec.instances[self.kind]),
            **_instance(spec, self.kind),
            **_program(spec),
            "step": self.step,
            "wait": {name: value for name, value in asdict(self.health).items() if value is not None},
            "release": self.release and asdict(self.release),
            "primary": self.primary and asdict(self.primary),
        }
        return ModuleCall("upgrade_step", options)


def _program(spec: HostSpec) -> Options:
    return {"bin_dir": spec.bin_dir, "owner": spec.user, "group": spec.group}


def _instance(spec: HostSpec, kind: Kind) -> Options:
    instance = spec.instances[kind]
    services = {"service": instance.services, "valkey_service": instance.valkey_services or instance.services}
    return {"kind": kind, "path": instance.config_file, "node_dir": instance.node_dir, **services}
