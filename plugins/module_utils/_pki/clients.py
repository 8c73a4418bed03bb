"""The store's clients.json: the client certificates that it has signed. It holds no secret, and is never sealed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import MISSING, asdict, dataclass, fields, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from .._crypto import x509
from .._errors import KeyfleetError
from .._files import encode_document, read_document, write_atomically
from .._lock import locked
from .._store.store import Store
from .authorities import Authority, State
from .certificates import encode_certificates, fingerprint, format_time, not_after, parse_certificates
from .keys import key_fingerprint
from .orders import Order, Outcome

CLIENTS = "clients.json"

_FORMAT = 1
_REMEDY = "Restore it, or delete it to forget which clients have certificates."


@dataclass(frozen=True)
class Entry:
    """An earlier release did not record the fields from ``fingerprint`` on."""

    name: str
    place: str
    serial: str
    not_after: str
    authority: str
    """The fingerprint of the CA's key, which stays when an intermediate is certified again."""
    root: str
    login: str | None = None
    fingerprint: str | None = None
    key: str | None = None
    user: str | None = None
    intermediate: str | None = None
    """The PEM text of a revocable certificate's own CA."""
    replaced: bool = False
    """Whether a later one has its name and place. It is kept, as it can still be stolen."""

    @classmethod
    def of(cls, name: str, place: str, chain: Sequence[x509.Certificate], authority: Authority | None) -> Entry:
        """``chain`` is the certificate, followed by its own CA if it is revocable."""
        return cls(
            name,
            place,
            f"{chain[0].serial_number:x}",
            format_time(not_after(chain[0])),
            *(_identity(authority) if authority else ("", "")),
            fingerprint=fingerprint(chain[0]),
            key=key_fingerprint(chain[0].public_key()),
            intermediate=encode_certificates(chain[1:]).decode() or None,
        )

    def describe(self) -> dict[str, Any]:
        shown = ("name", "place", "login", "user", "not_after", "serial", "fingerprint")
        return {**{name: getattr(self, name) for name in shown}, "revocable": self.intermediate is not None}


def read_entries(path: Path, remedy: str, now: datetime) -> list[Entry]:
    """Return a file's entries that have not expired."""
    document = read_document(path, _FORMAT, remedy)
    entries = [] if document is None else document.get("clients")
    if not isinstance(entries, list) or not all(map(_is_entry, entries)):
        raise KeyfleetError(f"{path} is damaged: an entry cannot be read. {remedy}")
    known = [
        Entry(**{each.name: entry[each.name] for each in fields(Entry) if each.name in entry}) for entry in entries
    ]
    return [entry for entry in known if entry.not_after > format_time(now)]


def write_entries(path: Path, entries: Iterable[Entry]) -> None:
    ordered = sorted(entries, key=lambda entry: (entry.name, entry.place, entry.not_after))
    write_atomically(path, encode_document({"clients": list(map(asdict, ordered))}, _FORMAT), mode=0o644)


def read_clients(store: Store, now: datetime) -> list[Entry]:
    return read_entries(store.path / CLIENTS, _REMEDY, now)


def new_entries(
    orders: Iterable[Order], outcomes: Mapping[str, Outcome], state: State, recorded: Iterable[Entry]
) -> list[Entry]:
    """Existing bundles are recorded too, in case an earlier run was killed before it recorded them."""
    entries = []
    for order in orders:
        name = order.profile.name
        if order.place is not None and (pem := outcomes[name]["certificate"]):
            chain = parse_certificates(pem.encode())[: 2 if order.revocable else 1]
            entry = Entry.of(name, order.place.encode(errors="replace").decode(), chain, order.authority(state))
            entries.append(replace(entry, login=order.profile.login, user=order.user))
    known = {(each.name, each.place, each.serial) for each in recorded if not each.replaced}
    return [each for each in entries if (each.name, each.place, each.serial) not in known]


def record(store: Store, entries: Sequence[Entry], now: datetime) -> None:
    places = {(entry.name, entry.place): entry.serial for entry in entries}
    with locked(store.path):
        earlier = [
            replace(each, replaced=each.replaced or (each.name, each.place) in places)
            for each in read_clients(store, now)
            if places.get((each.name, each.place)) != each.serial
        ]
        write_entries(store.path / CLIENTS, [*earlier, *entries])


def standing(entry: Entry, state: State) -> str:
    """Return what the authority that signed it is called now."""
    roles = state.roles().items()
    signers = {_identity(authority): role for role, authority in roles if authority.key}
    # Of an authority that was recovered without its key, only the roots are known.
    roots = {root: role for role, authority in roles if not authority.key for root in authority.root_fingerprints}
    return signers.get((entry.authority, entry.root)) or roots.get(entry.root, "retired")


def describe_clients(entries: Iterable[Entry], state: State, revoked: Iterable[Entry]) -> list[dict[str, Any]]:
    serials = {each.serial for each in revoked}
    return [
        {**entry.describe(), "under": standing(entry, state), "revoked": entry.serial in serials} for entry in entries
    ]


def _identity(authority: Authority) -> tuple[str, str]:
    return key_fingerprint(authority.certificates[0].public_key()), authority.root_fingerprints[0]


def _is_entry(entry: object) -> bool:
    def fits(name: str, default: object) -> bool:
        value = entry.get(name, default) if isinstance(entry, dict) else MISSING
        return isinstance(value, bool if default is False else str) or (value is None and default is None)

    return all(fits(each.name, each.default) for each in fields(Entry))
