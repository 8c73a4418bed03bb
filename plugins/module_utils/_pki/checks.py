"""Whether a certificate is fit for use. Valkey loads an expired or mismatched one with OK and then serves nobody."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from .._errors import KeyfleetError
from .backend import ec, ed25519, exceptions, oid, padding, require_cryptography, rsa, x509
from .certificates import current_time, extension, format_time, names_of, not_after, not_before, require_certificates
from .keys import parse_key, same_key, type_of

if TYPE_CHECKING:
    from .keys import PrivateKey

USAGES = ("node", "client")
MOST_DAYS = 36500


@dataclass(frozen=True)
class Wanted:
    """What a certificate should be. With ``names`` None, any will do."""

    usage: str
    names: Sequence[str] | None
    key_type: str
    renew_before_days: int


def check_days(days: int, *, where: str, least: int = 1) -> int:
    """Return a number of days that an option gave, if it is a sane one."""
    if not least <= days <= MOST_DAYS:
        raise KeyfleetError(f"{where} is {days}. Give a number of days from {least} to {MOST_DAYS}.")
    return days


def check_pair(certificate_pem: bytes, key_pem: bytes, *, where: str) -> None:
    """Fail unless the first certificate is valid now and belongs to the key.

    A key that cannot be opened here, such as an encrypted one, is left for the server to judge.
    """
    require_cryptography()
    leaf = require_certificates(certificate_pem, where=where)[0]
    key = parse_key(key_pem)
    if b"PRIVATE KEY-----" not in key_pem:
        raise KeyfleetError(f"{where}: the key file holds no PEM private key. Name the certificate's key.")
    if key is not None and not same_key(leaf.public_key(), key.public_key()):
        raise KeyfleetError(f"{where}: the certificate does not match the key. Name a certificate with its own key.")
    if fault := date_fault(leaf, current_time()):
        raise KeyfleetError(f"{where}: the certificate {fault}. Check this host's clock, or get a new certificate.")


def date_fault(certificate: x509.Certificate, now: datetime) -> str | None:
    """Return why a certificate is not valid now, as words that follow its name."""
    if now >= not_after(certificate):
        return f"expired at {format_time(not_after(certificate))}"
    if now < not_before(certificate):
        return f"is not valid until {format_time(not_before(certificate))}"
    return None


def find_fault(
    leaf: x509.Certificate, key: PrivateKey, trust: Sequence[x509.Certificate], wanted: Wanted, now: datetime
) -> str | None:
    """Return why a certificate cannot serve as the wanted one, or None if it can."""
    if not same_key(leaf.public_key(), key.public_key()):
        return "the certificate does not match the key"
    if fault := date_fault(leaf, now):
        return f"the certificate {fault}"
    issuer = find_issuer(leaf, trust)
    if issuer is None:
        return "the certificate was not issued by a trusted CA"
    if fault := date_fault(issuer, now):
        return f"the certificate's CA {fault}"
    if (key_type := type_of(leaf.public_key())) != wanted.key_type:
        return f"the key type is {key_type}, not {wanted.key_type}"
    return _usage_fault(leaf, wanted.usage) or _name_fault(leaf, wanted.names)


def renewal_reason(
    leaf: x509.Certificate, trust: Sequence[x509.Certificate], wanted: Wanted, now: datetime
) -> str | None:
    """Return why a sound certificate is due. One that ends with its CA is not: the next would end no later."""
    end = not_after(leaf)
    issuer = find_issuer(leaf, trust)
    if end - now > timedelta(days=wanted.renew_before_days) or (issuer is not None and end >= not_after(issuer)):
        return None
    return f"the certificate expires at {format_time(end)}, within {wanted.renew_before_days} days"


def find_issuer(leaf: x509.Certificate, trust: Sequence[x509.Certificate]) -> x509.Certificate | None:
    """Return the trusted CA that signed a certificate; the longest-lived, if its key was certified twice."""
    return max((authority for authority in trust if _issued_by(leaf, authority)), key=not_after, default=None)


def _issued_by(leaf: x509.Certificate, authority: x509.Certificate) -> bool:
    constraints = extension(authority, x509.BasicConstraints)
    if leaf.issuer != authority.subject or constraints is None or not constraints.ca:
        return False
    # Certificate.verify_directly_issued_by would do this, but needs cryptography 40.
    key = authority.public_key()
    signed = (leaf.signature, leaf.tbs_certificate_bytes)
    try:
        digest = leaf.signature_hash_algorithm
        if isinstance(key, ec.EllipticCurvePublicKey) and digest:
            key.verify(*signed, ec.ECDSA(digest))
        elif isinstance(key, rsa.RSAPublicKey) and digest:
            key.verify(*signed, padding.PKCS1v15(), digest)
        elif isinstance(key, ed25519.Ed25519PublicKey):
            key.verify(*signed)
        else:
            return False
    except (exceptions.InvalidSignature, exceptions.UnsupportedAlgorithm):
        return False
    return True


def _usage_fault(leaf: x509.Certificate, usage: str) -> str | None:
    purposes = extension(leaf, x509.ExtendedKeyUsage)
    server = purposes is None or oid.ExtendedKeyUsageOID.SERVER_AUTH in purposes
    client = purposes is None or oid.ExtendedKeyUsageOID.CLIENT_AUTH in purposes
    if usage == "node":
        return None if server and client else "the certificate lacks serverAuth or clientAuth, and a node needs both"
    # Replication checks no host name, so a client with serverAuth could pose as a primary.
    return None if client and not server else "the certificate is not for clientAuth alone, as a client's must be"


def _name_fault(leaf: x509.Certificate, names: Sequence[str] | None) -> str | None:
    present = names_of(leaf)
    if names is None or set(present) == set(names):
        return None
    return f"the certificate's names are [{', '.join(present)}], not [{', '.join(names)}]"
