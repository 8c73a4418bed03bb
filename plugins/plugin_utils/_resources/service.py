"""An instance's systemd service, and what it needs of its machine: an account, packages and labelled ports."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ...module_utils._node.record import CLI, CLI_LINK, HAND_BACK_FILE
from .._model.actions import Action, Call, ModuleCall
from .._model.fleet import Fleet
from .._model.spec import HostSpec, Kind, Options
from .login import login_and_file


@dataclass(frozen=True)
class Start(Call):
    """Start and enable the service, or ``restart`` it; and wait until it serves."""

    label = "service"
    kind: Kind = "server"
    restart: bool = False

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        instance = spec.instances[self.kind]
        options = {"service": instance.services, "restart": self.restart, "wait_timeout": spec.fleet.timeout}
        return ModuleCall("valkey_service", {**login_and_file(instance), **options})


@dataclass(frozen=True)
class SentinelService(Call):
    """Stop the Sentinel, or start it without waiting for it."""

    label = "service"
    state: Literal["stopped", "started"]
    kind: Kind = "sentinel"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        name = fleet.by_name[spec.name].instances["sentinel"].state.service.name
        options = {"name": name, "state": self.state, "no_block": self.state == "started"}
        return ModuleCall("ansible.builtin.systemd_service", options)


@dataclass(frozen=True)
class HandBackMark(Call):
    """A file that tells a later run to make this server the primary again, should this run stop half way."""

    label = "hand-back file"
    present: bool

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        path = f"{spec.server.node_dir}/{HAND_BACK_FILE}"
        if not self.present:
            return ModuleCall("ansible.builtin.file", {"path": path, "state": "absent"})
        content = {"line": '{"format": 1}', "regexp": "format", "create": True, "mode": "0600"}
        return ModuleCall("ansible.builtin.lineinfile", {"path": path, **content})


@dataclass(frozen=True)
class SystemGroup(Call):
    label = "group"
    name: str

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return ModuleCall("ansible.builtin.group", {"name": self.name, "system": True})


@dataclass(frozen=True)
class SystemUser(Call):
    label = "account"
    name: str
    group: str

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        no_login = {"home": "/nonexistent", "create_home": False, "shell": "/usr/sbin/nologin"}
        return ModuleCall("ansible.builtin.user", {"name": self.name, "group": self.group, "system": True, **no_login})


@dataclass(frozen=True)
class CliLink(Call):
    """On a new machine it is made before its target."""

    label = "keyfleet-cli"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        link = {"path": CLI_LINK, "src": CLI, "state": "link", "force": True, "follow": False}
        return ModuleCall("ansible.builtin.file", link)


@dataclass(frozen=True)
class LabelPorts(Call):
    label = "SELinux"
    ports: Sequence[int]

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return ModuleCall("selinux_ports", {"ports": self.ports})


@dataclass(frozen=True)
class AskForPackages(Call):
    label = "offers"
    manager: str
    required: Sequence[str]
    optional: Sequence[str]

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return ModuleCall("packages", {"manager": self.manager, "required": self.required, "optional": self.optional})


@dataclass(frozen=True)
class ChooseVersion(Call):
    """Ask for valkey_server_version of the ``required`` packages, and of the ``related`` ones that are installed."""

    label = "version"
    manager: str
    required: Sequence[str]
    related: Sequence[str]
    keep_installed: bool = False
    """Whether a version that is installed counts instead, as servers may be running it."""

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        packages = {"manager": self.manager, "required": self.required, "related": self.related}
        return ModuleCall(
            "package_version", {**packages, "version": spec.version, "keep_installed": self.keep_installed}
        )


@dataclass(frozen=True)
class Install(Action):
    """``unused_services`` are those that the packages bring and no instance uses."""

    do = "install"
    hosts: Sequence[str]
    manager: str
    packages: Sequence[str]
    unused_services: Sequence[str]
    title: str = "Install packages"

    def item(self) -> Options:
        return {**vars(self), "do": f"install_{self.manager}"}
