"""The reserved accounts of an instance: its operator, whose password never leaves the node, and those of its peers."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._acl import aclfile, lines
from .._acl.declared import DeclaredUser, parse_user
from .._acl.locality import runs_here
from .._acl.reconcile import reconcile
from .._acl.server import read_server
from .._acl.user import DEFAULT, EVERYTHING, SYSTEM_PREFIX, parse_hashes, parse_words, without_hashes
from .._config.document import Document, load, replace_entries
from .._connection import Client, Login
from .._contact import enter
from .._errors import KeyfleetError, LoginError, NotListeningError
from .._servers import Numbers, Release, numbers
from .footprint import Footprint
from .record import OPERATOR

"""Also the rules of a locked ``default``, since the append-only file is replayed with that user's rights."""


def connect(login: Login, passwords: Sequence[str], params: Mapping[str, Any]) -> Client | None:
    """Log in as the operator, or else with the first-contact login. Return None if the server is stopped."""
    try:
        for password in passwords:
            with contextlib.suppress(LoginError):
                return _as_operator(login, password)
        return enter(login, params)[0]
    except NotListeningError:
        return None


def keep_live(
    client: Client, passwords: Sequence[str], params: Mapping[str, Any], footprint: Footprint
) -> dict[str, Any]:
    """Reconcile and save the operator and ``accounts``, and prove the operator's logins. Return what is reported."""
    info = client.info("server")
    release = Release.from_info(info)
    if release.obstacle:
        raise KeyfleetError(f"{client.login.address}: {release.obstacle}")
    revoked = _revoked(params)
    users = [_operator(passwords), *(_peer(account, release.numbers, revoked) for account in params["accounts"])]
    users += _default_to_save(client, info)
    result = reconcile(client, users, only_passwords=params["only_passwords"], check_mode=footprint.check_mode)
    for name in result["changed_users"]:
        footprint.note("save the user default as it is" if name == DEFAULT else f"set the user {name}")
    if result["changed"] and not result["changed_users"]:
        footprint.note(f"fix {result['saved_to']}")
    if (OPERATOR in result["changed_users"] or params["operator_step"]) and not footprint.check_mode:
        for password in passwords:
            _as_operator(client.login, password).close()
    moving = {key: [name for name in result[key] if name != OPERATOR] for key in ("adding_users", "retiring_users")}
    return {**moving, **{key: result[key] for key in ("changed_users", "changed_rules", "warnings")}}


def keep_stored(passwords: Sequence[str], params: Mapping[str, Any], footprint: Footprint) -> dict[str, Any]:
    """Prepare a stopped server's ACL file. One without ``default`` would open the server, so that is always added."""
    config_file = Path(params["config_file"])
    if config_file.exists() and _keeps_lines(document := load(config_file)):
        return _keep_lines(document, passwords, params, footprint)
    if not params["acl_file"]:
        raise KeyfleetError(f"The server of {config_file} does not answer. Start it, or give acl_file.")
    path = Path(params["acl_file"])
    for name in aclfile.strip_hashes(path, _revoked(params), spared=OPERATOR, check_mode=footprint.check_mode):
        footprint.note(f"take revoked passwords from the user {name}")
    users = [_operator(passwords)]
    if params["lock_default"] or DEFAULT not in aclfile.read_users(path):
        users.append(_locked_default())
    for name in aclfile.edit_file(path, users, owner=footprint.server, check_mode=footprint.check_mode):
        footprint.note(f"set the user {name}")
    return {"adding_users": [], "retiring_users": []}


def _keeps_lines(document: Document) -> bool:
    """Whether the instance was adopted with ``user`` lines, and has not moved to an ACL file yet."""
    return OPERATOR in dict(lines.definitions(document))


def _keep_lines(
    document: Document, passwords: Sequence[str], params: Mapping[str, Any], footprint: Footprint
) -> dict[str, Any]:
    stored = dict(lines.definitions(document))
    wanted = {name: without_hashes(words, _revoked(params)) for name, words in stored.items()}
    for user in (_operator(passwords), *([_locked_default()] if params["lock_default"] else [])):
        wanted[user.name] = user.wanted.words() if user.wanted else []
    names = [name for name in wanted if name not in stored or parse_words(wanted[name]) != parse_words(stored[name])]
    for name in names:
        footprint.note(f"set the user {name}")
    replace_entries(document, [lines.edit_for(name, wanted[name]) for name in names], check_mode=footprint.check_mode)
    return {"adding_users": [], "retiring_users": []}


def _default_to_save(client: Client, info: Mapping[str, str]) -> list[DeclaredUser]:
    """Return ``default`` as it is live, if a server without an ACL file needs a line for it.

    Once the operator and ``default`` have their lines, a live difference is drift and is not saved. Nor is an open
    ``default`` that the next start would protect.
    """
    if not (info.get("config_file") and runs_here(client.login, info)):
        return []
    document = load(Path(info["config_file"]))
    if "".join(document.last("aclfile") or ()) or {OPERATOR, DEFAULT} <= dict(lines.definitions(document)).keys():
        return []
    live = read_server(client).users[DEFAULT]
    if not live.readable or (live.is_open and not lines.next_default(document).is_open):
        return []
    return [DeclaredUser(DEFAULT, live, allow_admin=True)]


def _locked_default() -> DeclaredUser:
    return parse_user({"name": DEFAULT, "enabled": False, "rules": EVERYTHING})


def _as_operator(login: Login, password: str) -> Client:
    return Client(replace(login, user=OPERATOR, password=password, password_file=None))


def _revoked(params: Mapping[str, Any]) -> frozenset[str]:
    return parse_hashes(params["revoked_hashes"] or [], "revoked_hashes")


def _operator(passwords: Sequence[str]) -> DeclaredUser:
    options = {"name": OPERATOR, "rules": EVERYTHING, "passwords": passwords}
    return parse_user({**options, "allow_admin": True, "allow_cutover": True}, system=True)


def _peer(account: Mapping[str, Any], version: Numbers, revoked: frozenset[str]) -> DeclaredUser:
    name = account["name"]
    if not name.startswith(SYSTEM_PREFIX):
        raise KeyfleetError(f"accounts: '{name}' does not start with {SYSTEM_PREFIX}. Use valkey_acl_user for it.")
    by_version = {str(since): rules for since, rules in (account["rules_since"] or {}).items()}
    for since in by_version:
        if not re.fullmatch(r"[0-9]+(\.[0-9]+){0,2}", since):
            raise KeyfleetError(f"accounts: '{since}' in rules_since of '{name}' is not a version. Write it like 9.0.")
    later = [rules for since, rules in by_version.items() if version >= numbers(since)]
    options = {key: account[key] for key in ("name", "password_hashes", "allow_cutover")}
    options["revoked_hashes"] = [*revoked, *(account["revoked_hashes"] or [])]
    return parse_user({**options, "rules": [account["rules"], *later], "allow_admin": True}, system=True)
