"""What goes into a CA, a request and a certificate. No files are touched here."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from .._errors import KeyfleetError
from .backend import exceptions, hashes, oid, serialization, x509
from .certificates import not_after
from .keys import generate_key, type_of
from .names import as_address

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes

    from .keys import PrivateKey

LONGEST_SUBJECT_PART = 64

# A peer whose clock is a little behind would refuse a certificate that starts now.
_BACKDATE = timedelta(minutes=10)


@dataclass(frozen=True)
class Profile:
    """All that a certificate says, apart from its key. Nothing of it comes from a request."""

    fleet: str
    name: str
    usage: str
    names: Sequence[str]
    days: int


@dataclass(frozen=True)
class Signer:
    certificate: x509.Certificate
    key: PrivateKey = field(repr=False)

    def sign(self, public_key: CertificatePublicKeyTypes, profile: Profile, now: datetime) -> x509.Certificate:
        """Return a certificate with no CN and no URI, since Valkey can log either in as a user with no password."""
        unit = f"{profile.usage} {profile.name}".encode()[:LONGEST_SUBJECT_PART].decode(errors="ignore")
        subject = x509.Name(
            [
                x509.NameAttribute(oid.NameOID.ORGANIZATION_NAME, profile.fleet),
                x509.NameAttribute(oid.NameOID.ORGANIZATIONAL_UNIT_NAME, unit),
            ]
        )
        purposes = [oid.ExtendedKeyUsageOID.SERVER_AUTH] if profile.usage == "node" else []
        end = min(now + timedelta(days=profile.days), not_after(self.certificate))
        builder = (
            _builder(subject, self.certificate.subject, public_key, now, end)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(_key_usage(authority=False), critical=True)
            .add_extension(x509.ExtendedKeyUsage([*purposes, oid.ExtendedKeyUsageOID.CLIENT_AUTH]), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()), critical=False)
        )
        if profile.names:
            builder = builder.add_extension(_alternative_names(profile.names), critical=False)
        return builder.sign(self.key, hashes.SHA256())


def create_authority(fleet: str, key_type: str, days: int, now: datetime) -> Signer:
    """Return a new root that can sign certificates but no further CAs."""
    key = generate_key(key_type)
    # The random part tells two CAs of one fleet apart, in a bundle and in a log.
    subject = x509.Name(
        [
            x509.NameAttribute(oid.NameOID.ORGANIZATION_NAME, fleet),
            x509.NameAttribute(oid.NameOID.COMMON_NAME, f"Valkey fleet CA {os.urandom(4).hex()}"),
        ]
    )
    builder = (
        _builder(subject, subject, key.public_key(), now, now + timedelta(days=days))
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_key_usage(authority=True), critical=True)
    )
    return Signer(builder.sign(key, hashes.SHA256()), key)


def create_request(key: PrivateKey, usage: str, names: Sequence[str]) -> str:
    """Return a PEM signing request. It carries the names for the sake of signers that read them there."""
    subject = x509.Name([x509.NameAttribute(oid.NameOID.ORGANIZATIONAL_UNIT_NAME, usage)])
    builder = x509.CertificateSigningRequestBuilder().subject_name(subject)
    if names:
        builder = builder.add_extension(_alternative_names(names), critical=False)
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


def requested_key(pem: str, *, where: str) -> CertificatePublicKeyTypes:
    """Return the public key in a signing request, if its sender holds that key and it is strong enough."""
    try:
        request = x509.load_pem_x509_csr(pem.encode())
        key, signed = request.public_key(), request.is_signature_valid
    except (ValueError, exceptions.UnsupportedAlgorithm, x509.InvalidVersion):
        raise KeyfleetError(f"{where} is not a signing request. Give its whole PEM text, not a file's name.") from None
    if not signed:
        raise KeyfleetError(f"{where} does not carry a valid signature by its own key. Make the request again.")
    if type_of(key) is None:
        raise KeyfleetError(
            f"{where} is for a weak or unusual key. Use ECDSA (P-256, P-384, P-521), Ed25519, or RSA from 2048 bits."
        )
    return key


def _builder(
    subject: x509.Name, issuer: x509.Name, public_key: CertificatePublicKeyTypes, now: datetime, end: datetime
) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(public_key)
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _BACKDATE)
        .not_valid_after(end)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(public_key), critical=False)
    )


def _key_usage(*, authority: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=not authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=authority,
        crl_sign=authority,
        encipher_only=False,
        decipher_only=False,
    )


def _alternative_names(names: Sequence[str]) -> x509.SubjectAlternativeName:
    return x509.SubjectAlternativeName(
        [x509.DNSName(name) if (address := as_address(name)) is None else x509.IPAddress(address) for name in names]
    )
