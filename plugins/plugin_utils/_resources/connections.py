"""Calls of valkey_acl_rotation: trying logins, closing connections, and watching for failed logins."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ...module_utils._acl.user import hash_password
from .._model.actions import Call, ModuleCall
from .._model.fleet import Fleet
from .._model.spec import HostSpec, Kind, Options
from .login import login
from .passwords import accounts_on, users_on
from .users import overlaps_file

Disconnect = Literal["none", "older", "all"]
LABEL = "logins"


@dataclass(frozen=True)
class OlderConnection:
    user: str
    address: str
    name: str
    age: int


@dataclass(frozen=True)
class FailedLogins:
    """``user`` is None for those that ACL LOG has already dropped."""

    user: str | None
    address: str | None
    name: str | None
    count: int


@dataclass(frozen=True)
class LoginsResult:
    connections: Sequence[OlderConnection] = ()
    failures: Sequence[FailedLogins] = ()


@dataclass(frozen=True)
class ProveLogins(Call):
    """Log in with each password of these users or accounts."""

    label = LABEL
    names: Sequence[str]
    kind: Kind = "server"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return _call(spec, self.kind, users=_with_passwords(self.names, spec, self.kind, fleet))


@dataclass(frozen=True)
class Reconnect(Call):
    """An open link goes on working with a wrong password, so close those of these accounts and watch them return.

    With ``since``, only those from before that time are closed.
    """

    label = LABEL
    names: Sequence[str]
    kind: Kind = "server"
    since: str | None = None

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        users, closed = _with_passwords(self.names, spec, self.kind, fleet), "older" if self.since else "all"
        return _call(spec, self.kind, users=users, since=self.since, disconnect=closed, watch_seconds=2)


@dataclass(frozen=True)
class Disconnection(Call):
    """Close the connections of these ``names``, or of ``everyone``; or only the links that use ``links_of``."""

    label = LABEL
    kind: Kind = "server"
    names: Sequence[str] = ()
    everyone: bool = False
    links_of: Sequence[str] = ()

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        users = [{"name": name} for name in self.names]
        return _call(spec, self.kind, users=users, everyone=self.everyone, links_of=self.links_of, disconnect="all")


@dataclass(frozen=True)
class Trial(Call):
    """Take passwords away for valkey_acl_watch_seconds and count failed logins; or only list the older connections.

    The passwords that stay are those of the spec, or those of the store's entry that ``keep`` names.
    """

    label = LABEL
    names: Sequence[str]
    kind: Kind = "server"
    keep: Sequence[Literal["current", "next"]] | None = None
    disconnect: Disconnect = "none"
    only_lists: bool = False
    drains: bool = False
    """Whether the listing first waits for those connections to end."""

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        kept, since = _hashes(spec, self.kind, fleet), None
        if self.keep is not None:
            entry = fleet.secrets.rotations[self.names[0]]
            passwords = filter(None, (entry.next if which == "next" else entry.current for which in self.keep))
            kept, since = {self.names[0]: [hash_password(each) for each in passwords]}, entry.since
        return _call(
            spec,
            self.kind,
            users=[{"name": name, "keep_hashes": kept[name]} for name in self.names if kept.get(name)],
            since=since,
            overlaps_file=overlaps_file(spec.instances[self.kind]),
            drain_seconds=spec.drain_seconds if self.only_lists and self.drains else None,
            **({} if self.only_lists else {"disconnect": self.disconnect, "watch_seconds": spec.watch_seconds}),
        )


@dataclass(frozen=True)
class ListOlderThanRotation(Call):
    """Wait for the users' connections from before every node trusted the new CA to end, and list those that stay."""

    label = LABEL
    names: Sequence[str]
    kind: Kind = "server"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        users, since = [{"name": name} for name in self.names], fleet.store.rotation and fleet.store.rotation.since
        return _call(spec, self.kind, users=users, since=since, drain_seconds=spec.drain_seconds)


def _hashes(spec: HostSpec, kind: Kind, fleet: Fleet) -> dict[str, Sequence[str]]:
    accounts = accounts_on(kind, spec, fleet.secrets)
    users = {user.name: user.password_hashes for user in users_on(kind, spec, fleet.secrets)}
    return {**users, **{name: [hash_password(each) for each in passwords] for name, passwords in accounts.items()}}


def _with_passwords(names: Sequence[str], spec: HostSpec, kind: Kind, fleet: Fleet) -> list[Options]:
    users = {user.name: user.passwords for user in users_on(kind, spec, fleet.secrets) if user.enabled}
    passwords = {**users, **accounts_on(kind, spec, fleet.secrets)}
    return [{"name": name, "passwords": list(passwords[name])} for name in names if name in passwords]


def _call(spec: HostSpec, kind: Kind, **options: object) -> ModuleCall:
    return ModuleCall("valkey_acl_rotation", {**login(spec.instances[kind]), **options})
