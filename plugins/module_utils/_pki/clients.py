"""The store's clients.json: the client certificates that it has signed. It holds no secret, and is never sealed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from .._errors import KeyfleetError
from .._files import encode_document, read_document, write_atomically
from .._lock import locked
from .._store.store import Store
from .authorities import Authority, State
from .certificates import format_time
from .keys import key_fingerprint
from .orders import Order, Outcome

CLIENTS = "clients.json"

Entry = dict[str, Any]

_FORMAT = 1
_REMEDY = "Restore it, or delete it to forget which clients have certificates."
_TEXTS = ("name", "place", "serial", "not_after", "authority", "root")


def read_clients(store: Store, now: datetime) -> list[Entry]:
    """Return the entries that have not expired."""
    document = read_document(store.path / CLIENTS, _FORMAT, _REMEDY)
    entries = [] if document is None else document.get("clients")
    if not isinstance(entries, list) or not all(map(_is_entry, entries)):
        raise KeyfleetError(f"{store.path / CLIENTS} is damaged: an entry cannot be read. {_REMEDY}")
    return [entry for entry in entries if entry["not_after"] > format_time(now)]


def entries_for(orders: Iterable[Order], outcomes: Mapping[str, Outcome], state: State) -> list[Entry]:
    """Existing bundles are recorded too, in case an earlier run was killed before it recorded them."""
    return [
        {
            "name": order.profile.name,
            "place": order.place.encode(errors="replace").decode(),
            "login": order.profile.login,
            "serial": outcome["serial"],
            "not_after": outcome["not_after"],
            **_identity(order.authority(state)),
        }
        for order in orders
        if order.place is not None and (outcome := outcomes[order.profile.name])["serial"]
    ]


def record(store: Store, entries: list[Entry], now: datetime) -> None:
    with locked(store.path):
        merged = {(entry["name"], entry["place"]): entry for entry in [*read_clients(store, now), *entries]}
        content = encode_document({"clients": [merged[key] for key in sorted(merged)]}, _FORMAT)
        write_atomically(store.path / CLIENTS, content, mode=0o644)


def describe_clients(entries: Iterable[Entry], state: State) -> list[Entry]:
    roles = state.roles().items()
    signers = {tuple(_identity(authority).values()): role for role, authority in roles if authority.key}
    # Of an authority that was recovered without its key, only the roots are known.
    roots = {root: role for role, authority in roles if not authority.key for root in authority.root_fingerprints}
    return [
        {
            **{name: entry.get(name) for name in ("name", "place", "login", "not_after", "serial")},
            "under": signers.get((entry["authority"], entry["root"])) or roots.get(entry["root"], "retired"),
        }
        for entry in entries
    ]


def _identity(authority: Authority) -> dict[str, str]:
    """The fingerprint is that of the key, which stays when an intermediate is certified again."""
    return {
        "authority": key_fingerprint(authority.certificates[0].public_key()),
        "root": authority.root_fingerprints[0],
    }


def _is_entry(entry: object) -> bool:
    if not isinstance(entry, dict) or not isinstance(entry.get("login"), (str, type(None))):
        return False
    return all(isinstance(entry.get(name), str) for name in _TEXTS)
