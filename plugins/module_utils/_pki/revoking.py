"""The store's revoked-clients.json, and finding the certificates that valkey_tls_pki is to revoke."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from .._crypto import x509
from .._errors import KeyfleetError, did_you_mean
from .._limits import REVOCATIONS
from .._lock import locked
from .._store.store import Store
from .authorities import State
from .certificates import format_time, logins_of, not_after, parse_certificates, subject_of
from .chains import pick_leaf, signed_by
from .clients import Entry, read_entries, standing, write_entries
from .keys import key_fingerprint
from .material import read_certificates
from .orders import Order, SigningOrder

REVOKED = "revoked-clients.json"

_REMEDY = "Restore it from a backup or from version control. Without it, a new node would let these certificates in."


def parse_serial(text: str) -> str:
    """Take a serial as OpenSSL prints it, with or without colons. Raises ValueError."""
    digits = re.sub(r"[\s:]", "", text.lower()).removeprefix("serial=").removeprefix("0x")
    if not re.fullmatch(r"[0-9a-f]{1,64}", digits):
        raise ValueError("a hexadecimal number, as 'openssl x509 -noout -serial' prints it")
    return f"{int(digits, 16):x}"


def read_revoked(store: Store, now: datetime) -> list[Entry]:
    entries = read_entries(store.path / REVOKED, _REMEDY, now)
    if not all(parse_certificates((each.intermediate or "").encode(errors="replace")) for each in entries):
        raise KeyfleetError(f"{store.path / REVOKED} is damaged: a certificate cannot be read. {_REMEDY}")
    return entries


def record_revoked(store: Store, entries: Sequence[Entry], state: State, now: datetime) -> None:
    with locked(store.path):
        merged = {each.serial: each for each in [*read_revoked(store, now), *entries]}.values()
        in_force = [each for each in merged if standing(each, state) != "retired"]
        REVOCATIONS.check(len(in_force), f"With these, {store.path / REVOKED}")
        write_entries(store.path / REVOKED, in_force)


def refuse_revoked_keys(orders: Iterable[Order], revoked: Iterable[Entry]) -> None:
    keys = {each.key for each in revoked}
    for order in orders:
        if isinstance(order, SigningOrder) and key_fingerprint(order.public_key) in keys:
            raise KeyfleetError(
                f"certificates: '{order.profile.name}': the request is for the key of a revoked certificate. Make a "
                "new key, and a request for that."
            )


def find_named(wanted: Mapping[str, Any], clients: Sequence[Entry], state: State, now: datetime) -> list[Entry]:
    """Return the certificates that the option ``revoke`` names, and all others for the same keys."""
    given = [name for name, value in wanted.items() if value is not None]
    if len(given) != 1:
        raise KeyfleetError("revoke takes one of serial, name and certificate. Give just one.")
    if given == ["certificate"]:
        named = [_from_file(wanted["certificate"], clients, state, now)]
    elif given == ["serial"]:
        named = _with_serial(wanted["serial"], clients)
    else:
        named = [each for each in clients if each.name == wanted["name"]]
    if not named:
        hint = did_you_mean(wanted["name"], {each.name for each in clients}) if wanted["name"] else ""
        raise KeyfleetError(
            f"The store has no record of an unexpired certificate with the {given[0]} '{wanted[given[0]]}'.{hint} The "
            "audit lists those that it has; revoke any other by its file (the variable valkey_client_cert)."
        )
    keys = {each.key for each in named if each.key}
    return list(dict.fromkeys([*named, *(each for each in clients if each.key in keys)]))


def _with_serial(text: str, clients: Sequence[Entry]) -> list[Entry]:
    try:
        serial = parse_serial(text)
    except ValueError as error:
        raise KeyfleetError(f"revoke: serial is not valid. Give it {error}.") from None
    return [each for each in clients if each.serial == serial]


def _from_file(text: str, clients: Sequence[Entry], state: State, now: datetime) -> Entry:
    """A certificate that the store has no record of, as from an AWX job, brings its own CA along."""
    certificates = read_certificates(text.encode(errors="replace"), where="revoke: certificate")
    leaf = pick_leaf(certificates)
    if not_after(leaf) <= now:
        raise KeyfleetError(f"The certificate expired at {format_time(not_after(leaf))}, so nothing accepts it.")
    if recorded := _with_serial(f"{leaf.serial_number:x}", clients):
        return recorded[0]
    entry = Entry.of(subject_of(leaf), "a file", [leaf], None)
    for authority in state.authorities:
        if root := authority.client_root and authority.client_root.certificates[0]:
            own = [each for each in certificates if signed_by(leaf, each) and signed_by(each, root) and each != root]
            entry = Entry.of(entry.name, entry.place, [leaf, own[0]], authority) if own else entry
    if not entry.intermediate and _lacks_its_own_ca(leaf, certificates):
        raise KeyfleetError("The file lacks the CA that was issued with this certificate. Give the whole client.crt.")
    return replace(entry, user=next(iter(logins_of(leaf)), None))


def _lacks_its_own_ca(leaf: x509.Certificate, others: Sequence[x509.Certificate]) -> bool:
    return "CN=Valkey client CA " in leaf.issuer.rfc4514_string() and not any(signed_by(leaf, one) for one in others)


def describe_revoked(entries: Iterable[Entry], state: State) -> list[dict[str, Any]]:
    """``under`` is None for a certificate that this store did not sign."""
    return [
        {**each.describe(), "intermediate": each.intermediate, "under": standing(each, state) if each.root else None}
        for each in entries
    ]
