"""Proving that passwords work, by new connections."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._connection import Client, Login
from .._errors import KeyfleetError, LoginError


def prove_login(login: Login, name: str, passwords: Sequence[str]) -> None:
    """Log in with each password, by the way that ``login`` takes."""
    for position, password in enumerate(passwords, 1):
        try:
            Client(replace(login, user=name, password=password, password_file=None)).close()
        except LoginError:
            raise KeyfleetError(
                f"User '{name}' cannot log in to {login.address} with password {position} of {len(passwords)}: the "
                "server lacks that password, or the user is off or missing. Set it there, then run again."
            ) from None
