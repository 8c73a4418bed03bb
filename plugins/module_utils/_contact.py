"""First contact: getting into a server that does not know the given login yet."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ._config.stored import read_directives
from ._connection import Client, Login
from ._errors import KeyfleetError, LoginError

CONTACT_SPEC: dict[str, Any] = {
    "first_login_user": {"type": "str"},
    "first_login_password": {"type": "str", "no_log": False},
}
# With no_log, a weak password such as "valkey" would be blanked in every returned path, which would also betray it.
CONTACT_WITHHELD = ("first_login_password",)


def enter(login: Login, params: Mapping[str, Any]) -> tuple[Client, str]:
    """Return a client, and which way got it in: ``login``, ``first_login``, ``requirepass`` or ``anonymous``."""
    require_complete(params)
    # No login at all gets in wherever ``default`` is open, but perhaps with fewer rights than the one that was given.
    if params["first_login_password"] and not (login.password or login.password_file):
        return first_contact(login, params) or (Client(login), "login")
    try:
        return Client(login), "login"
    except LoginError as error:
        refusal = error
    if entered := first_contact(login, params):
        return entered
    raise refusal


def require_complete(params: Mapping[str, Any]) -> None:
    if params["first_login_user"] and not params["first_login_password"]:
        raise KeyfleetError("first_login_user is set without first_login_password. Add it.")


def first_contact(login: Login, params: Mapping[str, Any]) -> tuple[Client, str] | None:
    """Try each other way once, after ``login`` has failed. Return None if the server refuses them all."""
    ways = {
        "first_login": (params["first_login_user"] or "default", params["first_login_password"]),
        "requirepass": ("default", (read_directives(login.config_file) or {}).get("requirepass")),
    }
    tried = [(login.user or "default", login.password)]
    for way, (user, password) in ways.items():
        if password and (user, password) not in tried:
            tried.append((user, password))
            with contextlib.suppress(LoginError):
                return Client(replace(login, user=user, password=password, password_file=None)), way
    with contextlib.suppress(LoginError):
        return Client(replace(login, user=None, password=None, password_file=None)), "anonymous"
    return None
