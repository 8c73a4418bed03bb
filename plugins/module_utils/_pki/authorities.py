"""A fleet's authorities: one, or during a rotation the old and the new. No files are touched here."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

from .._crypto import x509
from .certificates import date_fault, fingerprint, not_after, subject_of, unexpired
from .chains import chain_end, roots_of

ISSUERS = ("fleet", "intermediate", "outside")
STAGES = ("added", "ready", "switched")


@dataclass(frozen=True)
class StoredKey:
    text: str = field(repr=False)
    sealed: bool = False


@dataclass(frozen=True)
class Authority:
    kind: str
    certificates: tuple[x509.Certificate, ...]
    """From the signing certificate to its root; of an outside issuer, its roots and then any intermediates."""
    key: StoredKey | None = None
    client_root: Authority | None = None
    """A second root, for revocable client certificates. It comes and goes with this authority."""
    client_root_ready: bool = False
    """Whether every node is known to trust it."""

    @property
    def roots(self) -> list[x509.Certificate]:
        return roots_of(self.certificates) if self.kind == "outside" else [self.certificates[-1]]

    @property
    def root_fingerprints(self) -> list[str]:
        return [fingerprint(root) for root in self.roots]

    @property
    def issuers(self) -> list[x509.Certificate]:
        """A certificate is under this authority if its chain holds one of these."""
        return self.roots if self.kind == "outside" else [self.certificates[0]]

    @property
    def intermediates(self) -> list[x509.Certificate]:
        roots = self.roots
        return [certificate for certificate in self.certificates if certificate not in roots]

    def end(self, now: datetime) -> datetime:
        """An outside issuer's roots stand side by side, so one that has ended does not end the others."""
        if self.kind != "outside":
            return chain_end(self.certificates)
        return chain_end(unexpired(self.roots, now) or [max(self.roots, key=not_after)])

    def date_fault(self, now: datetime) -> str | None:
        faults = [f"'{subject_of(each)}' {fault}" for each in self.certificates if (fault := date_fault(each, now))]
        usable = self.kind == "outside" and not all(date_fault(root, now) for root in self.roots)
        return faults[0] if faults and not usable else None


@dataclass(frozen=True)
class Pending:
    """The key of an intermediate CA whose request is with the customer."""

    key: StoredKey
    csr: str


@dataclass(frozen=True)
class State:
    authorities: tuple[Authority, ...] = ()
    stage: str | None = None
    since: str | None = None
    retired: tuple[str, ...] = ()
    pending: Pending | None = None

    def signing(self, usage: str) -> Authority:
        """Clients move to the new authority once every node trusts it, and nodes after them."""
        moved = self.stage == "switched" or (self.stage == "ready" and usage == "client")
        return self.authorities[-1 if moved else 0]

    def roles(self) -> dict[str, Authority]:
        """Return the authorities by what they are called, the new one first."""
        return dict(zip(("new", "old") if self.stage else ("current",), reversed(self.authorities)))

    def client_roots(self) -> list[x509.Certificate]:
        return [each.client_root.certificates[0] for each in self.authorities if each.client_root]

    def trust(self, now: datetime) -> list[x509.Certificate]:
        roots = list(dict.fromkeys(root for authority in self.authorities for root in authority.roots))
        return unexpired(roots, now) or roots
