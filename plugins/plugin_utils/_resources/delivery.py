"""An application's files on its host, and its restart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._acl.revocations import REVOKED_CERTIFICATES
from ...module_utils._acl.user import hash_password
from ...module_utils._errors import KeyfleetError
from .._model.actions import Action, Call, ModuleCall
from .._model.fleet import Fleet
from .._model.platforms import platform_of
from .._model.spec import ClientSpec, HostSpec, Options, UserSpec
from .._topology.endpoints import find_endpoints
from .client_certificates import Holder, file_options, signed_for


@dataclass(frozen=True)
class Application:
    """An entry of valkey_clients on one of its hosts."""

    host: str
    client: ClientSpec

    @property
    def place(self) -> str:
        return f"{self.client.path} on {self.host}"

    def user(self, fleet: Fleet) -> UserSpec:
        return next(user for user in fleet.spec.users if user.name == self.client.user)

    def holder(self, fleet: Fleet, under_old: bool) -> Holder:
        name, login = self.client.user, self.client.user if self.user(fleet).certificate_only else None
        return Holder(f"{name}@{self.host}", self.place, name, login, self.client.revocable, under_old=under_old)


def password_for(user: UserSpec, fleet: Fleet, old: bool) -> str | None:
    """Of declared passwords, clients get the last, as links do."""
    revoked = fleet.secrets.revoked.get(user.name, ())
    passwords: Sequence[str | None] = user.passwords
    if user.generated:
        entry = fleet.secrets.rotations[user.name]
        passwords = [entry.current if old else fleet.secrets.passwords.get(user.name)]
    usable = [each for each in passwords if each and hash_password(each) not in revoked]
    if REVOKED_CERTIFICATES in revoked or (passwords and not usable):
        raise KeyfleetError(f"'{user.name}' is revoked. Give it a new password, or the application another user.")
    return usable[-1] if usable else None


@dataclass(frozen=True)
class Delivered:
    """The result of ``Deliver``."""

    install_for: Sequence[str] = ()
    """The host's distribution, if it lacks the library cryptography."""
    csr: str | None = None
    reason: str | None = None
    files: Sequence[str] = ()
    silent: Sequence[str] = ()
    restart: bool = False


@dataclass(frozen=True)
class Deliver(Call):
    client: ClientSpec
    holder: Holder
    old_password: bool = False
    signed: bool = False
    """Whether its request has just been signed."""
    may_install: bool = False

    @property
    def reported_as(self) -> str:
        return self.client.path

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        client, endpoints = self.client, find_endpoints(fleet)
        user = next(user for user in spec.users if user.name == client.user)
        password = password_for(user, fleet, self.old_password)
        tls = {
            **file_options(self.holder, fleet),
            "certificate": signed_for(self.holder, fleet) if self.signed else None,
        }
        lists = {"nodes": endpoints.nodes, "sentinels": endpoints.sentinels, "skipped": endpoints.down}
        options = {
            "path": client.path,
            "owner": client.owner,
            "group": client.group,
            "services": client.services,
            **{name: [each.as_dict() for each in addresses] for name, addresses in lists.items()},
            "restarts": bool(client.services or client.tasks),
            "may_install": self.may_install,
            "tls": {name: value for name, value in tls.items() if value is not None},
            "mode": spec.topology.mode,
            "primary": endpoints.primary and endpoints.primary.as_dict(),
            "sentinel_name": spec.topology.sentinel_name if endpoints.sentinels else None,
            "username": user.name if password else None,
            "password": password,
        }
        return ModuleCall("client_files", options)


@dataclass(frozen=True)
class InstallCryptography(Call):
    """On another distribution there is nothing to try, and the next call says what is missing."""

    label = "cryptography"
    os: Sequence[str]

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall | None:
        if (platform := platform_of(self.os)) is None:
            return None
        lists = {"update_cache": True, "install_recommends": False} if platform.manager == "apt" else {}
        return ModuleCall(f"ansible.builtin.{platform.manager}", {"name": platform.packages["cryptography"], **lists})


@dataclass(frozen=True)
class RestartApplication(Call):
    """Restart its services, and note on the host that no restart is due any more."""

    label = "restart"
    client: ClientSpec

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        options = {"path": self.client.path, "services": self.client.services, "wait_timeout": spec.fleet.timeout}
        return ModuleCall("client_restart", options)


@dataclass(frozen=True)
class RunClientTasks(Action):
    do = "client_tasks"
    title: str
    host: str
    client: ClientSpec

    def task_variables(self) -> Options:
        delivery = {"host": self.host, "user": self.client.user, "path": self.client.path}
        return {"tasks": self.client.tasks, "delivery": delivery}
