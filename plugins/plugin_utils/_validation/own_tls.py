"""The certificates of a server that somebody else gave TLS: whether they can stay, and how to declare them. Pure."""

from __future__ import annotations

import contextlib
import hashlib
from dataclasses import dataclass

from ...module_utils._crypto import x509
from ...module_utils._pki.certificates import current_time, encode_certificates, names_of, parse_certificates
from ...module_utils._pki.chains import ChainError, roots_of, trace_chain
from ...module_utils._pki.checks import Wanted, check_certificate
from ...module_utils._pki.names import covers
from .._model.state import Setup

_MOST_AS_TEXT = 3


@dataclass(frozen=True)
class OwnTls:
    """``served`` and ``outbound`` are certificates with their intermediates; ``trusted`` is tls-ca-cert-file."""

    served: list[x509.Certificate]
    outbound: list[x509.Certificate]
    trusted: list[x509.Certificate]

    @classmethod
    def of(cls, setup: Setup) -> OwnTls:
        texts = (setup.foreign_certificate, setup.foreign_client_certificate, setup.foreign_trust)
        return cls(*(parse_certificates(text.encode()) for text in texts))

    def name_instead_of(self, address: str) -> str | None:
        """Return a name that the certificate has, if it does not cover this address."""
        names = names_of(self.served[0]) if self.served else []
        if any(covers(name, address) for name in names):
            return None
        usable = (name for name in names if "*" not in name)
        return min(usable, key=lambda name: name in ("localhost", "127.0.0.1", "::1"), default=None)

    def fault(self, address: str) -> str | None:
        """Return why the issuer ``files`` would refuse the certificate. Without its root, only names are checked."""
        if not self.served:
            return None
        if not any(covers(name, address) for name in names_of(self.served[0])):
            return f"it has no subject alternative name for {address}"
        wanted = Wanted("server" if self.outbound else "node", exact=False)
        key = self.served[0].public_key()
        return (
            check_certificate(self.served, key, self.trusted, wanted, current_time()).fault if self._above() else None
        )

    def variables(self) -> dict[str, object]:
        """The CAs above its own certificate are its issuer. Any others are trusted for the sake of its clients."""
        chain, others = self._split()
        declared: dict[str, object] = {"valkey_tls_chain": _pem(chain) if chain else "{{ the_roots_as_pem_text }}"}
        if others:
            declared["valkey_tls_trusted_cas"] = [self.bundle_file() or _pem(others)]
        return declared

    def bundle_file(self) -> str | None:
        """Return where a copy of tls-ca-cert-file belongs, if it holds too many CAs to print."""
        digest = hashlib.sha256(encode_certificates(self.trusted)).hexdigest()[:8]
        return f"pki/trusted-{digest}.crt" if len(self._split()[1]) > _MOST_AS_TEXT else None

    def _split(self) -> tuple[list[x509.Certificate], list[x509.Certificate]]:
        above = self._above()
        others = [each for each in self.trusted if each not in above]
        return (above, others) if roots_of(others) else ([*above, *others], [])

    def _above(self) -> list[x509.Certificate]:
        found: list[x509.Certificate] = []
        for leaf, *intermediates in filter(None, (self.served, self.outbound)):
            with contextlib.suppress(ChainError):
                found += [each for each in trace_chain(leaf, intermediates, self.trusted) if each in self.trusted]
        return list(dict.fromkeys(found))


def _pem(certificates: list[x509.Certificate]) -> str:
    return encode_certificates(certificates).decode()
