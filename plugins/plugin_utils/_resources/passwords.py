"""The passwords of a host's users and system accounts, from its spec and from the store. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from urllib.parse import quote

from ...module_utils._acl.revocations import REVOKED_CERTIFICATES
from ...module_utils._acl.user import DEFAULT, EVERYTHING, generate_password, hash_password
from ...module_utils._pki.certificates import format_time
from .._model.spec import HostSpec, Kind, UserSpec
from .._model.store import Secrets
from .._topology.accounts import REPLICATION, SENTINEL

_NOT_YET_GENERATED = generate_password()
"""Stands for a password that the store lacks, so that check mode can predict. It is never shown or stored."""

# Valkey 8.1.1 rewrites its file with these unescaped, and Sentinel also without quotes; the next start then fails.
_UNSAFE = {REPLICATION: re.compile(r'["\\\x00-\x1f\x7f]'), SENTINEL: re.compile(r"""["'\\\x00-\x20\x7f]""")}


def generated_names(hosts: Iterable[HostSpec]) -> list[str]:
    """Return the names whose passwords the store generates."""
    names: set[str] = set()
    for host in hosts:
        names.update(user.name for user in host.users if user.generated)
        names.update(name for name, declared in host.accounts.items() if not declared)
    return sorted(names)


def overdue(hosts: Sequence[HostSpec], secrets: Secrets, now: datetime) -> dict[str, str | None]:
    """Return when each password in use that is past valkey_acl_max_password_days was made, if that is known."""
    if (days := hosts[0].max_password_days) is None:
        return {}
    disabled = {user.name for host in hosts for user in host.users if not user.enabled}
    made = {name: each.created for name, each in secrets.rotations.items() if name not in disabled}
    return {name: time for name, time in made.items() if (time or "") <= format_time(now - timedelta(days=days))}


def users_on(kind: Kind, spec: HostSpec, secrets: Secrets) -> list[UserSpec]:
    """Return the users of an instance, with their generated passwords and without their revoked ones."""
    users = [_with_store(user, secrets) for user in spec.users]
    if kind == "server":
        return users
    locked = [UserSpec(DEFAULT, rules=EVERYTHING)] if spec.instances[kind].lock_default else []
    return [*(_on_sentinel(user) for user in users if user.name != DEFAULT), *locked]


def accounts_on(kind: Kind, spec: HostSpec, secrets: Secrets) -> dict[str, list[str]]:
    """Return the passwords that each of an instance's system accounts accepts."""
    passwords = {name: given or _generated(name, secrets) for name, given in spec.accounts.items()}
    here = {name: each for name, each in passwords.items() if kind == "server" or name == SENTINEL}
    return {name: list(dict.fromkeys([*each, *(_for_link(name, one) for one in each)])) for name, each in here.items()}


def link_password(name: str, spec: HostSpec, secrets: Secrets) -> str:
    """Links use the last of the declared passwords, and a generated new one from the step ``switch`` on."""
    if given := spec.accounts[name]:
        return _for_link(name, given[-1])
    switched = name in secrets.rotations and secrets.rotations[name].stage == "switched"
    return _for_link(name, _generated(name, secrets)[-1 if switched else 0])


def _generated(name: str, secrets: Secrets) -> list[str]:
    entry = secrets.rotations.get(name)
    return [each for each in (entry.current, entry.next) if each] if entry else [_NOT_YET_GENERATED]


def _for_link(name: str, password: str) -> str:
    """A password that Valkey's own files cannot keep is sent percent-encoded. The account accepts both forms."""
    return quote(password, safe="") if _UNSAFE[name].search(password) else password


def _with_store(user: UserSpec, secrets: Secrets) -> UserSpec:
    if user.generated:
        passwords = _generated(user.name, secrets)
        user = replace(user, passwords=passwords, password_hashes=[hash_password(each) for each in passwords])
    if revoked := secrets.revoked.get(user.name):
        passwords = [each for each in user.passwords if hash_password(each) not in revoked]
        user = replace(user, passwords=passwords, enabled=user.enabled and REVOKED_CERTIFICATES not in revoked)
    return user


def _on_sentinel(user: UserSpec) -> UserSpec:
    if not (user.discovery and user.present):
        return UserSpec(user.name, present=False)
    return replace(user, rules=user.sentinel_rules, allow_admin=False, disconnect=False, can=(), cannot=())
