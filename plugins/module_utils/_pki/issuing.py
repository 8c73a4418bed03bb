"""What goes into a CA, a request and a certificate. No files are touched here."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from .._crypto import ed25519, exceptions, hashes, oid, serialization, x509
from .._errors import KeyfleetError
from .certificates import extension
from .chains import chain_end
from .keys import SOUND_TYPES, generate_key, type_of
from .material import read_request
from .names import LONGEST_SUBJECT_PART, as_address

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes

    from .keys import PrivateKey

# A peer whose clock is a little behind would refuse a certificate that starts now.
_BACKDATE = timedelta(minutes=10)


@dataclass(frozen=True)
class Profile:
    """All that a certificate says, apart from its key. Nothing of it comes from a request."""

    fleet: str
    name: str
    usage: str
    names: Sequence[str]
    lifetime: timedelta
    login: str | None = None
    login_kind: str | None = None


@dataclass(frozen=True)
class Signer:
    chain: Sequence[x509.Certificate]
    """From the signing certificate to its root."""
    key: PrivateKey = field(repr=False)

    def sign(self, public_key: CertificatePublicKeyTypes, profile: Profile, now: datetime) -> x509.Certificate:
        """Return a certificate whose only CN or URI is the profile's login: Valkey logs either in with no password."""
        unit = f"{profile.usage} {profile.name}".encode()[:LONGEST_SUBJECT_PART].decode(errors="ignore")
        subject = x509.Name(
            [
                x509.NameAttribute(oid.NameOID.ORGANIZATION_NAME, profile.fleet),
                x509.NameAttribute(oid.NameOID.ORGANIZATIONAL_UNIT_NAME, unit),
                *_common_name(profile.login, profile.login_kind),
            ]
        )
        purposes = [oid.ExtendedKeyUsageOID.SERVER_AUTH] if profile.usage == "node" else []
        end = min(now + profile.lifetime, chain_end(self.chain))
        builder = (
            _builder(subject, self.chain[0].subject, public_key, now, end)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(_key_usage(authority=False), critical=True)
            .add_extension(x509.ExtendedKeyUsage([*purposes, oid.ExtendedKeyUsageOID.CLIENT_AUTH]), critical=False)
            .add_extension(self._identifier(), critical=False)
        )
        if names := _alternative_names(profile.names, profile.login, profile.login_kind):
            builder = builder.add_extension(names, critical=False)
        return builder.sign(self.key, _digest(self.key))

    def delegate(self, profile: Profile, now: datetime) -> Signer:
        """Return an intermediate CA for one revocable certificate. Its key is used once, and never stored."""
        key = generate_key("ecdsa-p256")
        # One that ended with its certificate would look like a CA that is running out, under which nothing is renewed.
        end = min(now + profile.lifetime + timedelta(hours=1), chain_end(self.chain))
        subject = _authority_name(profile.fleet, "client CA", random_bytes=16)
        builder = _for_clients(_builder(subject, self.chain[0].subject, key.public_key(), now, end), path_length=0)
        certificate = builder.add_extension(self._identifier(), critical=False).sign(self.key, _digest(self.key))
        return Signer([certificate, *self.chain], key)

    def _identifier(self) -> x509.AuthorityKeyIdentifier:
        # OpenSSL finds the issuer by this, and CAs derive it from their key in different ways.
        if own := extension(self.chain[0], x509.SubjectKeyIdentifier):
            return x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(own)
        return x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())


def create_authority(fleet: str, key_type: str, days: int, now: datetime) -> Signer:
    """Return a new root that can sign certificates but no further CAs."""
    key = generate_key(key_type)
    subject = _authority_name(fleet)
    builder = (
        _builder(subject, subject, key.public_key(), now, now + timedelta(days=days))
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_key_usage(authority=True), critical=True)
    )
    return Signer([builder.sign(key, _digest(key))], key)


def create_client_root(fleet: str, key_type: str, end: datetime, now: datetime) -> Signer:
    """Return a new root for the intermediate CAs of revocable client certificates."""
    key, subject = generate_key(key_type), _authority_name(fleet, "client root")
    builder = _for_clients(_builder(subject, subject, key.public_key(), now, end), path_length=1)
    return Signer([builder.sign(key, _digest(key))], key)


def _for_clients(builder: x509.CertificateBuilder, path_length: int) -> x509.CertificateBuilder:
    return (
        builder.add_extension(x509.BasicConstraints(ca=True, path_length=path_length), critical=True)
        .add_extension(_key_usage(authority=True), critical=True)
        .add_extension(x509.ExtendedKeyUsage([oid.ExtendedKeyUsageOID.CLIENT_AUTH]), critical=False)
    )


def create_authority_request(fleet: str, key: PrivateKey) -> str:
    """Return a PEM request for an intermediate CA that can sign certificates but no further CAs."""
    builder = (
        x509.CertificateSigningRequestBuilder()
        .subject_name(_authority_name(fleet))
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_key_usage(authority=True), critical=True)
    )
    return builder.sign(key, _digest(key)).public_bytes(serialization.Encoding.PEM).decode()


def create_request(key: PrivateKey, usage: str, names: Sequence[str], login: str | None, login_kind: str | None) -> str:
    """Return a PEM signing request. It carries the names and the login for the sake of signers that read them there."""
    unit = x509.NameAttribute(oid.NameOID.ORGANIZATIONAL_UNIT_NAME, usage)
    builder = x509.CertificateSigningRequestBuilder().subject_name(x509.Name([unit, *_common_name(login, login_kind)]))
    if alternatives := _alternative_names(names, login, login_kind):
        builder = builder.add_extension(alternatives, critical=False)
    return builder.sign(key, _digest(key)).public_bytes(serialization.Encoding.PEM).decode()


def requested_key(text: str, *, where: str) -> CertificatePublicKeyTypes:
    """Return the public key in a signing request, if its sender holds that key and it is strong enough."""
    try:
        request = x509.load_pem_x509_csr(read_request(text.encode(errors="replace"), where=where).encode())
        key, signed = request.public_key(), request.is_signature_valid
    except (ValueError, exceptions.UnsupportedAlgorithm, x509.InvalidVersion):
        raise KeyfleetError(f"{where} is damaged, or for an unusual key. Make the request again.") from None
    if not signed:
        raise KeyfleetError(f"{where} does not carry a valid signature by its own key. Make the request again.")
    if type_of(key) is None:
        raise KeyfleetError(f"{where} is for a weak or unusual key. Use {SOUND_TYPES}.")
    return key


def _digest(key: PrivateKey) -> hashes.SHA256 | None:
    return None if isinstance(key, ed25519.Ed25519PrivateKey) else hashes.SHA256()


def _authority_name(fleet: str, what: str = "fleet CA", random_bytes: int = 4) -> x509.Name:
    # The random part tells two CAs of one fleet apart, in a bundle and in a log.
    return x509.Name(
        [
            x509.NameAttribute(oid.NameOID.ORGANIZATION_NAME, fleet),
            x509.NameAttribute(oid.NameOID.COMMON_NAME, f"Valkey {what} {os.urandom(random_bytes).hex()}"),
        ]
    )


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


def _common_name(login: str | None, kind: str | None) -> list[x509.NameAttribute[str]]:
    return [x509.NameAttribute(oid.NameOID.COMMON_NAME, login)] if login and kind == "cn" else []


def _alternative_names(names: Sequence[str], login: str | None, kind: str | None) -> x509.SubjectAlternativeName | None:
    hosts = [x509.DNSName(name) if (address := as_address(name)) is None else x509.IPAddress(address) for name in names]
    uris = [x509.UniformResourceIdentifier(login)] if login and kind == "uri" else []
    return x509.SubjectAlternativeName([*hosts, *uris]) if hosts or uris else None
