"""The entries of valkey_tls_pki's ``certificates``: checking them, and filling each."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._errors import KeyfleetError
from .._store.lock import locked
from .backend import x509
from .certificates import describe, encode_certificates
from .checks import Wanted, check_days
from .directory import Access, Directory
from .issuing import Profile, Signer, requested_key
from .keys import encode_key, generate_key
from .layouts import Bundle, Material
from .names import normalise_names

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes

Outcome = dict[str, Any]


@dataclass(frozen=True)
class SigningOrder:
    """A certificate for a key that is held elsewhere. Nothing records it, so it is signed every time."""

    profile: Profile
    public_key: CertificatePublicKeyTypes

    def predict(self, trust: list[x509.Certificate], now: datetime) -> Outcome:
        return _outcome(None, changed=True, reason="a request was given")

    def fill(self, signer: Signer | None, trust: list[x509.Certificate], now: datetime) -> Outcome:
        leaf = signer.sign(self.public_key, self.profile, now) if signer else None
        return _outcome(leaf, changed=True, reason="a request was given")


@dataclass(frozen=True)
class BundleOrder:
    """A key and its certificate in a directory on this host, replaced only when there is a reason."""

    profile: Profile
    wanted: Wanted
    dest: Path

    def predict(self, trust: list[x509.Certificate], now: datetime) -> Outcome:
        return self._reconcile(self._open(rehearse=True), None, trust, now)

    def fill(self, signer: Signer | None, trust: list[x509.Certificate], now: datetime) -> Outcome:
        bundle = self._open(rehearse=False)
        with locked(self.dest):
            return self._reconcile(bundle, signer, trust, now)

    def _open(self, *, rehearse: bool) -> Bundle:
        bundle = Bundle(Directory(self.dest, Access(), rehearse=rehearse), self.profile.usage)
        bundle.create()
        return bundle

    def _reconcile(
        self, bundle: Bundle, signer: Signer | None, trust: list[x509.Certificate], now: datetime
    ) -> Outcome:
        found = bundle.load()
        material = Material(trust, found.certificate, found.key)
        reason = material.reason_to_replace(self.wanted, now)
        if reason and signer:
            key = generate_key(self.wanted.key_type)
            leaf = signer.sign(key.public_key(), self.profile, now)
            material = Material(trust, encode_certificates([leaf]), encode_key(key))
        elif reason:
            material = Material(trust)
        bundle.save(material)
        changed = bool(reason or bundle.directory.changes)
        return {**_outcome(material.leaf, changed=changed, reason=reason), "files": bundle.paths}


def read_orders(params: dict[str, Any]) -> list[SigningOrder | BundleOrder]:
    """Return the orders, or fail on the first that is wrong, before anything is made."""
    orders = [_read_order(entry, params) for entry in params["certificates"] or []]
    for name, count in Counter(order.profile.name for order in orders).items():
        if count > 1:
            raise KeyfleetError(f"certificates: '{name}' is listed {count} times. Give each entry its own name.")
    places = Counter((order.dest.resolve(), order.profile.usage) for order in orders if isinstance(order, BundleOrder))
    for (dest, usage), count in places.items():
        if count > 1:
            raise KeyfleetError(
                f"certificates: {count} entries would write {dest / usage}.key. Give each its own dest."
            )
        if dest == Path(params["path"]).resolve():
            raise KeyfleetError(f"certificates: dest {dest} is the store, which may be committed. Name another.")
    return orders


def _read_order(entry: dict[str, Any], params: dict[str, Any]) -> SigningOrder | BundleOrder:
    where = f"certificates: '{entry['name']}'"
    if not entry["name"] or not entry["name"].isprintable():
        raise KeyfleetError(f"certificates: {entry['name']!r} cannot name an entry. Give printable text.")
    if bool(entry["csr"]) == bool(entry["dest"]):
        raise KeyfleetError(f"{where} needs either csr (a request to sign) or dest (a directory for a new key).")
    try:
        names = normalise_names(entry["names"] or [])
    except KeyfleetError as error:
        raise KeyfleetError(f"{where}: {error}") from None
    if entry["usage"] == "node" and not names:
        raise KeyfleetError(f"{where} is for a node and has no names. List what clients dial, or set usage to client.")
    days = check_days(entry["days"], where=f"{where}: days")
    profile = Profile(params["name"], entry["name"], entry["usage"], names, days)
    if entry["csr"]:
        for option in ("key_type", "renew_before_days"):
            if entry[option] is not None:
                raise KeyfleetError(f"{where}: {option} applies to dest, and not to csr. Remove it.")
        return SigningOrder(profile, requested_key(entry["csr"], where=f"{where}: csr"))
    window = min(30, days // 3) if entry["renew_before_days"] is None else entry["renew_before_days"]
    check_days(window, where=f"{where}: renew_before_days", least=0)
    wanted = Wanted(entry["usage"], names, entry["key_type"] or params["key_type"], window)
    return BundleOrder(profile, wanted, Path(entry["dest"]).absolute())


def _outcome(leaf: x509.Certificate | None, *, changed: bool, reason: str | None) -> Outcome:
    details = dict.fromkeys(("certificate", "fingerprint", "not_after", "names"))
    if leaf is not None:
        details = {"certificate": encode_certificates([leaf]).decode(), **describe(leaf)}
    return {**details, "changed": changed, "reason": reason}
