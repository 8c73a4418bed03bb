"""The options of valkey_acl_user, and the run that they ask for."""

from __future__ import annotations

from typing import Any

from .._connection import CONNECTION_SPEC, Client, Login
from .._errors import KeyfleetError
from .._lock import editing
from .declared import USER_SPEC, DeclaredUser, parse_users
from .logins import prove_login
from .reconcile import reconcile
from .storage import config_directory
from .user import hash_password

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    **USER_SPEC,
    "name": {"type": "str"},
    "users": {"type": "list", "elements": "dict", "options": USER_SPEC},
    "purge": {"type": "bool", "default": False},
    "save": {"type": "bool", "default": True},
    "prove_logins": {"type": "bool", "default": False},
    "overlaps_file": {"type": "path"},
}


def run(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    """Reconcile the users that validated ``params`` declare."""
    try:
        entries = _entries(params)
        users = parse_users(entries)
        options = {key: params[key] for key in ("purge", "save", "overlaps_file")}
        options["stand_in"] = params.get("stand_in", False)
        with Client(Login.from_params(params)) as client:
            directory = None if check_mode else config_directory(client)
            with editing(directory, check_mode):
                result = reconcile(client, users, **options, check_mode=check_mode)
        if params["prove_logins"] and not check_mode:
            _prove_logins(client.login, entries, users, result["changed"])
        return result
    except KeyfleetError as error:
        # Ansible would echo the options, and a password that strayed into rules is not one that it knows to hide.
        error.result["invocation"] = {}
        raise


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
