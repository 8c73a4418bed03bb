"""The revocations that a node has been told of.

A run reads the store when it starts, so one that is under way knows nothing of a later revocation. The node does, and
checks its own list under the lock that every change of its users holds.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from .._errors import KeyfleetError
from .._files import encode_document, read_document, write_atomically
from .declared import DeclaredUser
from .user import HASH, hash_password

REVOKED_CERTIFICATES = hash_password("certificates")
"""Among a user's revoked hashes, it keeps the user off: a certificate that names it cannot be taken back."""

Revocations = Mapping[str, frozenset[str]]

_FORMAT = 1
_REMEDY = "Delete it, and run revoke again for each user that is revoked."


def read_revocations(path: str | None) -> Revocations:
    """Return the revoked hashes by user name."""
    document = read_document(Path(path), _FORMAT, _REMEDY) if path else None
    revoked = document.get("revoked") if document else {}
    if not isinstance(revoked, dict) or not all(map(_are_hashes, revoked.values())):
        raise KeyfleetError(f"{path} is damaged: its revocations cannot be read. {_REMEDY}")
    return {name: frozenset(hashes) for name, hashes in revoked.items()}


def write_revocations(path: str, revocations: Revocations) -> None:
    listed = {name: sorted(hashes) for name, hashes in revocations.items() if hashes}
    write_atomically(Path(path), encode_document({"revoked": listed}, _FORMAT), mode=0o600)


def without_revoked(user: DeclaredUser, revoked: frozenset[str]) -> DeclaredUser:
    """Return the user less these passwords, and switched off if that leaves it no way in."""
    if user.wanted is None or not revoked:
        return user
    hashes = user.wanted.hashes - revoked
    has_way_in = (bool(hashes) or user.certificate_only or user.wanted.nopass) and REVOKED_CERTIFICATES not in revoked
    wanted = replace(user.wanted, hashes=hashes, enabled=user.wanted.enabled and has_way_in)
    return replace(user, wanted=wanted, revoked=user.revoked | revoked)


def _are_hashes(values: object) -> bool:
    return isinstance(values, list) and all(isinstance(each, str) and HASH.fullmatch(each) for each in values)
