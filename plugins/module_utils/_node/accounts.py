"""The reserved accounts of an instance: its operator, whose password never leaves the node, and those of its peers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._acl import aclfile
from .._acl.declared import DeclaredUser, parse_user
from .._acl.reconcile import reconcile
from .._acl.user import DEFAULT, SYSTEM_PREFIX
from .._connection import Client, Login
from .._errors import KeyfleetError, LoginError, NotListeningError
from .record import OPERATOR

EVERYTHING = "~* &* +@all"
"""Also the rules of a locked ``default``, since the append-only file is replayed with that user's rights."""


def connect(login: Login, password: str | None) -> Client | None:
    """Log in as the operator, or else with the first-contact login. Return None if the server is stopped."""
    try:
        if password:
            try:
                return Client(replace(login, user=OPERATOR, password=password, password_file=None))
            except LoginError:
                pass
        return Client(login)
    except NotListeningError:
        return None


def keep_live(client: Client, password: str, accounts: Sequence[Mapping[str, Any]], check_mode: bool) -> list[str]:
    """Reconcile and save the operator and ``accounts``, and prove the operator's login. Return the changed names."""
    version = _numbers(client.info("server")["valkey_version"])
    users = [_operator(password), *(_peer(account, version) for account in accounts)]
    changed: list[str] = reconcile(client, users, check_mode=check_mode)["changed_users"]
    if OPERATOR in changed and not check_mode:
        Client(replace(client.login, user=OPERATOR, password=password, password_file=None)).close()
    return changed


def keep_stored(path: Path, password: str, owner: tuple[int, int], lock_default: bool, check_mode: bool) -> list[str]:
    """Prepare a stopped server's ACL file. One without ``default`` would open the server, so that is always added."""
    users = [_operator(password)]
    if lock_default or DEFAULT not in aclfile.read_users(path):
        users.append(parse_user({"name": DEFAULT, "enabled": False, "rules": EVERYTHING}))
    return aclfile.edit_file(path, users, owner=owner, check_mode=check_mode)


def _operator(password: str) -> DeclaredUser:
    options = {"name": OPERATOR, "rules": EVERYTHING, "passwords": [password]}
    return parse_user({**options, "allow_admin": True, "allow_cutover": True}, system=True)


def _peer(account: Mapping[str, Any], version: tuple[int, ...]) -> DeclaredUser:
    name = account["name"]
    if not name.startswith(SYSTEM_PREFIX):
        raise KeyfleetError(f"accounts: '{name}' does not start with {SYSTEM_PREFIX}. Use valkey_acl_user for it.")
    later = [rules for since, rules in (account["rules_since"] or {}).items() if version >= _numbers(str(since))]
    options = {key: account[key] for key in ("name", "password_hashes", "allow_cutover")}
    return parse_user({**options, "rules": [account["rules"], *later], "allow_admin": True}, system=True)


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".") if part.isdecimal())
