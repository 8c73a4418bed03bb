"""The options of valkey_acl_user, and the run that they ask for."""

from __future__ import annotations

from typing import Any

from .._connection import CONNECTION_SPEC, Client, Login
from .._errors import KeyfleetError
from .declared import USER_SPEC, DeclaredUser, parse_user
from .reconcile import reconcile

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    **USER_SPEC,
    "name": {"type": "str"},
    "users": {"type": "list", "elements": "dict", "options": USER_SPEC},
    "purge": {"type": "bool", "default": False},
    "save": {"type": "bool", "default": True},
}


def run(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    """Reconcile the users that validated ``params`` declare."""
    try:
        users = _declared_users(params)
        with Client(Login.from_params(params)) as client:
            options = {"purge": params["purge"], "save": params["save"], "stand_in": params.get("stand_in", False)}
            return reconcile(client, users, **options, check_mode=check_mode)
    except KeyfleetError as error:
        # Ansible would echo the options, and a password that strayed into rules is not one that it knows to hide.
        error.result["invocation"] = {}
        raise


def _declared_users(params: dict[str, Any]) -> list[DeclaredUser]:
    single = {key: params[key] for key, spec in USER_SPEC.items() if params.get(key) not in (None, spec.get("default"))}
    if params.get("users") is not None:
        if single:
            raise KeyfleetError(f"{next(iter(single))} is set beside users. Move it into the entries of users.")
        return [parse_user(options) for options in params["users"]]
    if "name" not in single:
        raise KeyfleetError("No user is declared. Set name for one user, or users for a list.")
    if params["purge"]:
        raise KeyfleetError("purge is set with name, and would delete every other user. List all users in users.")
    return [parse_user(single)]
