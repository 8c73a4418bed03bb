"""What a directory of TLS files holds, or should. No files are touched here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from .._crypto import x509
from .certificates import (
    describe,
    encode_certificates,
    fingerprint,
    format_time,
    parse_certificates,
)
from .chains import ChainError, below_root, chain_end, trace_chain
from .checks import Verdict, Wanted, check_certificate
from .keys import parse_key

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes


@dataclass(frozen=True)
class Pair:
    """A certificate with its intermediates, and its key, as PEM. A file that is missing or was altered is None."""

    certificate: bytes | None = None
    key: bytes | None = field(default=None, repr=False)

    @property
    def certificates(self) -> list[x509.Certificate]:
        return parse_certificates(self.certificate)

    def validate(
        self,
        trust: Sequence[x509.Certificate],
        wanted: Wanted,
        now: datetime,
        held_elsewhere: CertificatePublicKeyTypes | None = None,
    ) -> Verdict:
        if not (certificates := self.certificates):
            return Verdict(fault="the certificate is missing, damaged or altered")
        if held_elsewhere is not None:
            return check_certificate(certificates, held_elsewhere, trust, wanted, now)
        if (key := parse_key(self.key)) is None:
            return Verdict(fault="the key is missing, damaged or altered")
        return check_certificate(certificates, key.public_key(), trust, wanted, now)

    def with_chain(self, verdict: Verdict) -> Pair:
        """Return the pair with the intermediates that were found for it, if it is sound."""
        return self if verdict.fault else replace(self, certificate=encode_certificates(below_root(verdict.chain)))


@dataclass(frozen=True)
class Material:
    """What a directory holds, or should."""

    trust: list[x509.Certificate]
    own: Pair = Pair()
    outbound: Pair | None = None
    also_trust: Sequence[x509.Certificate] = ()
    client_roots: Sequence[x509.Certificate] = ()
    """The roots of revocable client certificates. They are no ``authorities``: they sign no server."""
    revoked: Sequence[x509.Certificate] = ()
    """The intermediate CAs of revoked client certificates."""

    @property
    def authorities(self) -> list[str]:
        return [fingerprint(authority) for authority in self.trust]

    def chain(self) -> list[x509.Certificate]:
        """Return the way from the certificate to a trusted root, in date or not; nothing if there is none."""
        certificates, roots = self.own.certificates, [*self.trust, *self.client_roots]
        try:
            return trace_chain(certificates[0], certificates[1:], roots) if certificates else []
        except ChainError:
            return []

    def describe(self) -> dict[str, Any] | None:
        if not (certificates := self.own.certificates):
            return None
        chain = self.chain()
        return {
            **describe(certificates[0]),
            "root": fingerprint(chain[-1]) if chain else None,
            "chain_not_after": format_time(chain_end(chain or certificates)),
        }

    def contents(self) -> dict[str, bytes]:
        """Return the content of each kind of file that there is."""
        outbound = self.outbound or Pair()
        files = {
            "trust": encode_certificates([*self.trust, *self.also_trust, *self.client_roots]) if self.trust else None,
            "key": self.own.key,
            "certificate": self.own.certificate,
            "client_key": outbound.key,
            "client_certificate": outbound.certificate,
        }
        return {kind: content for kind, content in files.items() if content}
