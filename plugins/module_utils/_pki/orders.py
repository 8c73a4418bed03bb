"""The entries of valkey_tls_pki's ``certificates``: checking them, and filling each."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._crypto import x509
from .._errors import KeyfleetError
from .._lock import locked
from .authorities import Authority, State
from .certificates import describe, encode_certificates
from .chains import below_root
from .checks import Wanted, check_days, check_hours
from .directory import Access, Directory
from .holdings import Material, Pair
from .issuing import Profile, Signer, requested_key
from .keys import encode_key, generate_key
from .layouts import Bundle
from .names import check_login, normalise_names

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes

Outcome = dict[str, Any]

_DETAILS = ("certificate", "serial", "fingerprint", "not_after", "names", "subject", "issuer", "logins")


@dataclass(frozen=True)
class Order(ABC):
    profile: Profile
    under: str | None
    """``new`` or ``old``, to choose one of a rotation's authorities."""
    revocable: bool
    user: str | None
    place: str | None
    """Where the client ledger says that it is kept; None for one that is not recorded."""

    def authority(self, state: State) -> Authority:
        if self.under and state.stage is None:
            raise KeyfleetError(
                f"certificates: '{self.profile.name}' asks for the {self.under} authority, but no rotation is open. "
                "Run the step 'add' first, or remove authority."
            )
        return state.roles()[self.under] if self.under else state.signing(self.profile.usage)

    def issuer(self, state: State) -> Authority:
        """Return the authority, or for a revocable certificate its client root."""
        authority = self.authority(state)
        if not self.revocable:
            return authority
        if not (authority.client_root and authority.client_root_ready):
            raise KeyfleetError(
                f"certificates: '{self.profile.name}' is to be revocable, but the nodes are not known to trust a root "
                "for that. Set client_root: present, give that root to every node, and set client_root: ready."
            )
        return authority.client_root

    @abstractmethod
    def fill(self, signer: Signer | None, state: State, now: datetime, *, check_mode: bool) -> Outcome:
        """Without a signer, nothing is issued, and the outcome's ``reason`` says whether something should be."""

    def _issue(self, signer: Signer, key: CertificatePublicKeyTypes, now: datetime) -> list[x509.Certificate]:
        signer = signer.delegate(self.profile, now) if self.revocable else signer
        return below_root([signer.sign(key, self.profile, now), *signer.chain])


@dataclass(frozen=True)
class SigningOrder(Order):
    """A certificate for a key that is held elsewhere. It is signed every time."""

    public_key: CertificatePublicKeyTypes

    def fill(self, signer: Signer | None, state: State, now: datetime, *, check_mode: bool) -> Outcome:
        issued = self._issue(signer, self.public_key, now) if signer else []
        return _outcome(issued, changed=True, reason="a request was given")


@dataclass(frozen=True)
class BundleOrder(Order):
    """A key and its certificate in a directory on this host, replaced only when there is a reason."""

    wanted: Wanted
    key_type: str
    dest: Path

    def fill(self, signer: Signer | None, state: State, now: datetime, *, check_mode: bool) -> Outcome:
        bundle = Bundle(Directory(self.dest, Access(), check_mode=check_mode), self.profile.usage)
        bundle.create()
        with contextlib.nullcontext() if check_mode else locked(self.dest):
            authority, trust, pair = self.authority(state), state.trust(now), bundle.load().own
            wanted = replace(self.wanted, issuers=authority.issuers, intermediates=authority.intermediates)
            verdict = pair.validate(trust, wanted, now)
            if verdict.reason and signer:
                key = generate_key(self.key_type)
                pair = Pair(encode_certificates(self._issue(signer, key.public_key(), now)), encode_key(key))
            else:
                pair = Pair() if verdict.reason else pair.with_chain(verdict)
            bundle.save(Material(trust, pair))
        changed = bool(verdict.reason or bundle.directory.changes)
        return {**_outcome(pair.certificates, changed=changed, reason=verdict.reason), "files": bundle.paths}


def read_orders(params: dict[str, Any]) -> list[Order]:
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


def _read_order(entry: dict[str, Any], params: dict[str, Any]) -> Order:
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
    profile = _read_profile(entry, params["name"], names, where)
    dest = Path(entry["dest"]).absolute() if entry["dest"] else None
    recorded = profile.usage == "client" and (params["record"] if entry["record"] is None else entry["record"])
    place = (entry["place"] or str(dest or "")) if recorded else None
    common = (profile, entry["authority"], entry["revocable"], entry["user"] or entry["login"], place)
    if entry["revocable"] and (dest or profile.usage != "client"):
        raise KeyfleetError(f"{where}: revocable applies only to a csr with the usage client. Remove it.")
    if dest is None:
        for option in ("key_type", "renew_before_days"):
            if entry[option] is not None:
                raise KeyfleetError(f"{where}: {option} applies to dest, and not to csr. Remove it.")
        return SigningOrder(*common, requested_key(entry["csr"], where=f"{where}: csr"))
    window = min(timedelta(days=30), profile.lifetime / 3)
    if entry["renew_before_days"] is not None:
        window = timedelta(days=check_days(entry["renew_before_days"], where=f"{where}: renew_before_days", least=0))
    key_type = entry["key_type"] or params["key_type"]
    lifetime = profile.lifetime if entry["hours"] else None
    wanted = Wanted(
        profile.usage, names, key_type, window, login=profile.login, login_kind=profile.login_kind, lifetime=lifetime
    )
    return BundleOrder(*common, wanted, key_type, dest)


def _read_profile(entry: dict[str, Any], fleet: str, names: list[str], where: str) -> Profile:
    lifetime = timedelta(days=check_days(entry["days"], where=f"{where}: days"))
    if entry["hours"] is not None:
        lifetime = check_hours(entry["hours"], where=f"{where}: hours")
    for option in ("login", "place", "user"):
        if entry[option] is not None and entry["usage"] != "client":
            raise KeyfleetError(f"{where}: {option} applies only to the usage client. Remove it.")
    if entry["login"] is not None:
        check_login(entry["login"], entry["login_kind"], where=f"{where}: login")
    return Profile(fleet, entry["name"], entry["usage"], names, lifetime, entry["login"], entry["login_kind"])


def _outcome(issued: list[x509.Certificate], *, changed: bool, reason: str | None) -> Outcome:
    details = dict.fromkeys(_DETAILS)
    if issued:
        pem = encode_certificates(issued).decode()
        details = {"certificate": pem, "serial": f"{issued[0].serial_number:x}", **describe(issued[0])}
    return {**details, "changed": changed, "reason": reason}
