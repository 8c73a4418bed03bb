"""The options of valkey_acl_user, and the run that they ask for."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._connection import CONNECTION_SPEC, Client, Login
from .._errors import KeyfleetError
from .._lock import editing
from .aclfile import parse_users as parse_live_users
from .declared import USER_SPEC, DeclaredUser, parse_users
from .logins import prove_login
from .reconcile import reconcile
from .revocations import Revocations, read_revocations, without_revoked, write_revocations
from .storage import config_directory
from .user import User, hash_password

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    **USER_SPEC,
    "name": {"type": "str"},
    "users": {"type": "list", "elements": "dict", "options": USER_SPEC},
    "purge": {"type": "bool", "default": False},
    "save": {"type": "bool", "default": True},
    "prove_logins": {"type": "bool", "default": False},
    "overlaps_file": {"type": "path"},
    "only_passwords": {"type": "bool", "default": False, "no_log": False},
    "revocations_file": {"type": "path"},
    "revoke": {"type": "bool", "default": False},
    "reinstate": {"type": "bool", "default": False},
}


def run(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    """Reconcile the users that validated ``params`` declare."""
    try:
        entries = _entries(params)
        users = parse_users(entries)
        _check_revocation_options(params, users)
        if params["reinstate"]:
            return _reinstate(params["revocations_file"], users, check_mode)
        with _noting_failed_revocation(params, users, check_mode), Client(Login.from_params(params)) as client:
            directory = None if check_mode else config_directory(client)
            with editing(directory, check_mode):
                allowed, result = (_revoke if params["revoke"] else _reconcile)(client, users, params, check_mode)
        if params["prove_logins"] and not check_mode:
            _prove_logins(client.login, entries, allowed, result["changed"])
        return result
    except KeyfleetError as error:
        # Ansible would echo the options, and a password that strayed into rules is not one that it knows to hide.
        error.result["invocation"] = {}
        raise


def _check_revocation_options(params: dict[str, Any], users: list[DeclaredUser]) -> None:
    if params["revoke"] and params["reinstate"]:
        raise KeyfleetError("revoke and reinstate are both set. Keep one.")
    if (params["revoke"] or params["reinstate"]) and not params["revocations_file"]:
        raise KeyfleetError("revoke and reinstate need revocations_file. Add it.")
    if params["revoke"] and any(user.wanted and user.wanted.enabled for user in users):
        raise KeyfleetError("revoke is set for a user that is enabled. Set enabled: false.")


def _reconcile(
    client: Client, users: list[DeclaredUser], params: dict[str, Any], check_mode: bool
) -> tuple[list[DeclaredUser], dict[str, Any]]:
    """Return the users as the node's revocations leave them, and the result."""
    revoked = {} if params["revoke"] else read_revocations(params["revocations_file"])
    allowed = [without_revoked(user, revoked.get(user.name, frozenset())) for user in users]
    options = {key: params[key] for key in ("purge", "save", "overlaps_file", "only_passwords")}
    result = reconcile(client, allowed, **options, stand_in=params.get("stand_in", False), check_mode=check_mode)
    result["warnings"] += [
        f"The declared login of '{user.name}' was revoked on this node, and stays so. Give the user a new password; "
        "or, if it is certificate_only, run revoke with -e valkey_step=abort."
        for user, declared in zip(allowed, users)
        if user.wanted != declared.wanted
    ]
    return allowed, result


def _revoke(
    client: Client, users: list[DeclaredUser], params: dict[str, Any], check_mode: bool
) -> tuple[list[DeclaredUser], dict[str, Any]]:
    """Switch the users off first, so that a full disk or a damaged file cannot keep a thief logged in."""
    live, path = parse_live_users(client.call("ACL", "LIST")), params["revocations_file"]
    allowed, result = _reconcile(client, users, params, check_mode)
    revoked = {user.name: user.revoked | live.get(user.name, User()).hashes for user in users}
    try:
        return allowed, {**result, "changed": _add_revocations(path, revoked, check_mode) or result["changed"]}
    except KeyfleetError as error:
        error.result["changed"] = result["changed"]
        raise


@contextlib.contextmanager
def _noting_failed_revocation(params: dict[str, Any], users: list[DeclaredUser], check_mode: bool) -> Iterator[None]:
    """If the server is stopped, busy or cannot save, a run in flight must still not give it these passwords."""
    try:
        yield
    except KeyfleetError:
        if params["revoke"]:
            with contextlib.suppress(KeyfleetError, OSError):
                _add_revocations(params["revocations_file"], {user.name: user.revoked for user in users}, check_mode)
        raise


def _add_revocations(path: str, revoked: Revocations, check_mode: bool) -> bool:
    with editing(Path(path).parent, check_mode):
        before = read_revocations(path)
        after = {**before, **{name: before.get(name, frozenset()) | hashes for name, hashes in revoked.items()}}
        return _keep_revocations(path, before, after, check_mode)


def _reinstate(path: str, users: list[DeclaredUser], check_mode: bool) -> dict[str, Any]:
    with editing(Path(path).parent, check_mode):
        before, lifted = read_revocations(path), {user.name: user.revoked for user in users}
        after = {name: hashes - lifted.get(name, frozenset()) for name, hashes in before.items()}
        return {"changed": _keep_revocations(path, before, after, check_mode)}


def _keep_revocations(path: str, before: Revocations, after: Revocations, check_mode: bool) -> bool:
    changed = any(hashes != before.get(name, frozenset()) for name, hashes in after.items())
    if changed and not check_mode:
        write_revocations(path, after)
    return changed


def _prove_logins(login: Login, entries: list[dict[str, Any]], users: list[DeclaredUser], changed: bool) -> None:
    for entry, user in zip(entries, users):
        given = entry.get("passwords") or []
        if user.wanted and user.wanted.enabled:
            passwords = [given] if isinstance(given, str) else given
            try:
                prove_login(login, user.name, [each for each in passwords if hash_password(each) in user.wanted.hashes])
            except KeyfleetError as error:
                error.result["changed"] = changed
                raise


def _entries(params: dict[str, Any]) -> list[dict[str, Any]]:
    single = {key: params[key] for key, spec in USER_SPEC.items() if params.get(key) not in (None, spec.get("default"))}
    if params.get("users") is not None:
        if single:
            raise KeyfleetError(f"{next(iter(single))} is set beside users. Move it into the entries of users.")
        return list(params["users"])
    if "name" not in single:
        raise KeyfleetError("No user is declared. Set name for one user, or users for a list.")
    if params["purge"]:
        raise KeyfleetError("purge is set with name, and would delete every other user. List all users in users.")
    return [single]
