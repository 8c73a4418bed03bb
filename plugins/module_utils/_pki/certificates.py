"""Reading and describing certificates."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import datetime, timezone
from typing import Any, TypeVar

from .._crypto import exceptions, hashes, oid, serialization, x509
from .._errors import KeyfleetError

_BEGIN = b"-----BEGIN CERTIFICATE-----"
_BLOCK = re.compile(_BEGIN + rb"[^-]*-----END CERTIFICATE-----")

Extension = TypeVar("Extension", bound="x509.ExtensionType")


def parse_certificates(pem: bytes | None) -> list[x509.Certificate]:
    """Return the distinct certificates in a PEM text, in order; none at all if any of them is damaged."""
    blocks = _BLOCK.findall(pem or b"")
    if len(blocks) != (pem or b"").count(_BEGIN):
        return []
    try:
        return list(dict.fromkeys(decoded(x509.load_pem_x509_certificate(block)) for block in blocks))
    except unreadable():
        return []


def unreadable() -> tuple[type[Exception], ...]:
    """Return what the library raises for damaged input."""
    return (
        ValueError,
        TypeError,
        KeyError,
        exceptions.InternalError,
        exceptions.UnsupportedAlgorithm,
        x509.DuplicateExtension,
        x509.InvalidVersion,
        x509.UnsupportedGeneralNameType,
    )


def decoded(certificate: x509.Certificate) -> x509.Certificate:
    # The library decodes these parts on first use, so damage in them would otherwise surface far from here.
    for part in ("subject", "issuer", "extensions"):
        getattr(certificate, part)
    certificate.public_key()
    not_before(certificate)
    not_after(certificate)
    return certificate


def require_certificates(pem: bytes, *, where: str) -> list[x509.Certificate]:
    """Return the certificates in a PEM text that must hold some."""
    certificates = parse_certificates(pem)
    if not certificates:
        raise KeyfleetError(
            f"{where} holds no certificate, or a damaged one. Give the whole PEM text, from BEGIN CERTIFICATE to "
            "END CERTIFICATE, and not a file's name."
        )
    return certificates


def encode_certificates(certificates: Iterable[x509.Certificate]) -> bytes:
    """Return certificates as PEM, with nothing around or between them."""
    return b"".join(certificate.public_bytes(serialization.Encoding.PEM) for certificate in certificates)


def fingerprint(certificate: x509.Certificate) -> str:
    return certificate.fingerprint(hashes.SHA256()).hex()


def not_before(certificate: x509.Certificate) -> datetime:
    return _moment(certificate, "not_valid_before")


def not_after(certificate: x509.Certificate) -> datetime:
    return _moment(certificate, "not_valid_after")


def _moment(certificate: x509.Certificate, name: str) -> datetime:
    # cryptography 42 added the *_utc attributes and deprecated the others.
    moment: datetime = getattr(certificate, f"{name}_utc", None) or getattr(certificate, name)
    return moment.replace(tzinfo=timezone.utc)


def current_time() -> datetime:
    """Return the time to the second, which is as fine as a certificate records it."""
    return datetime.now(timezone.utc).replace(microsecond=0)


def format_time(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def date_fault(certificate: x509.Certificate, now: datetime) -> str | None:
    """Return why a certificate is not valid now, as words that follow its name."""
    if now >= not_after(certificate):
        return f"expired at {format_time(not_after(certificate))}"
    if now < not_before(certificate):
        return f"is not valid until {format_time(not_before(certificate))}"
    return None


def unexpired(certificates: Iterable[x509.Certificate], now: datetime) -> list[x509.Certificate]:
    return [certificate for certificate in certificates if now < not_after(certificate)]


def extension(certificate: x509.Certificate, kind: type[Extension]) -> Extension | None:
    try:
        return certificate.extensions.get_extension_for_class(kind).value
    except x509.ExtensionNotFound:
        return None


def names_of(certificate: x509.Certificate) -> list[str]:
    """Return a certificate's DNS names and IP addresses, spelt as normalise_names spells them."""
    entries = extension(certificate, x509.SubjectAlternativeName) or ()
    return [str(entry.value).lower() for entry in entries if isinstance(entry, (x509.DNSName, x509.IPAddress))]


def subject_of(certificate: x509.Certificate) -> str:
    return certificate.subject.rfc4514_string()


def logins_by_kind(certificate: x509.Certificate) -> dict[str, list[str]]:
    """Return the common names and the URIs, either of which Valkey can take for the name of a user."""
    entries = extension(certificate, x509.SubjectAlternativeName) or ()
    return {
        "cn": [str(part.value) for part in certificate.subject.get_attributes_for_oid(oid.NameOID.COMMON_NAME)],
        "uri": [entry.value for entry in entries if isinstance(entry, x509.UniformResourceIdentifier)],
    }


def logins_of(certificate: x509.Certificate) -> list[str]:
    return [login for logins in logins_by_kind(certificate).values() for login in logins]


def describe(certificate: x509.Certificate) -> dict[str, Any]:
    """Return what a task's result says about a certificate."""
    return {
        "fingerprint": fingerprint(certificate),
        "not_after": format_time(not_after(certificate)),
        "names": names_of(certificate),
        "subject": subject_of(certificate),
        "issuer": certificate.issuer.rfc4514_string(),
        "logins": logins_of(certificate),
    }
