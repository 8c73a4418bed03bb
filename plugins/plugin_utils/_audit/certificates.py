"""The certificates that nodes sent, parsed once each, and the chains that lead from them to a root. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from ...module_utils._crypto import serialization, x509
from ...module_utils._pki.certificates import date_fault, fingerprint, not_after, parse_certificates
from ...module_utils._pki.chains import signed_by
from .model import Audit, Subject

_LONGEST_CHAIN = 6


@dataclass(frozen=True)
class Certificate:
    fingerprint: str
    parsed: x509.Certificate = field(compare=False)

    @cached_property
    def subject(self) -> str:
        return self.parsed.subject.rfc4514_string()

    @property
    def label(self) -> str:
        """Names alone do not tell CAs apart: scripts give every CA that they make the same one."""
        return f"{self.subject} ({self.fingerprint[:8]})"

    @property
    def end(self) -> datetime:
        return not_after(self.parsed)

    @cached_property
    def is_root(self) -> bool:
        return signed_by(self.parsed, self.parsed)

    @cached_property
    def holder(self) -> tuple[str, bytes]:
        """Equal for a CA and its renewals, any of which vouches for what it signed."""
        spelling = (serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
        return self.subject, self.parsed.public_key().public_bytes(*spelling)


Chain = tuple[Certificate, ...]


@dataclass(frozen=True)
class Presented:
    """A certificate as a peer receives it."""

    leaf: Certificate
    chains: tuple[Chain, ...]
    """Each leads from the leaf's issuer to a root. That of a self-signed leaf is the leaf."""
    sent: frozenset[Certificate]

    @cached_property
    def needs(self) -> frozenset[frozenset[Certificate]]:
        """The sets of CAs, any of which a peer must hold to accept it."""
        return frozenset(frozenset({chain[-1], *(set(chain) - self.sent)}) for chain in self.chains)

    @property
    def root(self) -> Certificate | None:
        return max((chain[-1] for chain in self.chains), key=lambda root: root.end, default=None)

    @property
    def issuer(self) -> str:
        return self.root.label if self.root else f"{self.leaf.parsed.issuer.rfc4514_string()} (held by no node)"

    def fault(self, trust: frozenset[Certificate], now: datetime) -> str | None:
        """Return why a peer with this trust rejects it, as words that follow "the certificate"."""
        usable = [chain for chain in self.chains if chain[-1] in trust and set(chain) - self.sent <= trust]
        if not usable:
            return "is under a CA that the other side does not trust"
        faults = [next(filter(None, (date_fault(each.parsed, now) for each in chain)), None) for chain in usable]
        return date_fault(self.leaf.parsed, now) or (f"is under a CA that {faults[0]}" if all(faults) else None)


@dataclass(frozen=True)
class Material:
    """What an instance presents when it is dialled and when it dials, and whom it accepts."""

    server: Presented
    client: Presented
    trust: frozenset[Certificate]


def read_materials(audit: Audit) -> dict[Subject, Material]:
    """Return the material of each instance that has a certificate. What is served counts, not what is on disk."""
    reader = _Reader()
    holders = {subject: subject.seen.tls for subject in audit.subjects if subject.seen.tls}
    for tls in holders.values():
        reader.learn(reader.parse([*tls.trust, *tls.chain[1:], *tls.client_chain[1:]]))
    reader.learn(stored_authorities(audit))
    materials = {}
    for subject, tls in holders.items():
        trust = reader.parse(tls.trust)
        if chain := reader.parse([tls.served, *tls.chain[1:]] if tls.served else tls.chain):
            server, dialling = reader.present(chain, trust), reader.parse(tls.client_chain)
            client = reader.present(dialling, trust) if dialling else server
            materials[subject] = Material(server, client, frozenset(trust))
    return materials


def stored_authorities(audit: Audit) -> list[Certificate]:
    return _parse(audit.store.trust)


def _parse(pem: str) -> list[Certificate]:
    return [Certificate(fingerprint(each), each) for each in parse_certificates(pem.encode())]


class _Reader:
    def __init__(self) -> None:
        self._parsed: dict[str, list[Certificate]] = {}
        self._by_subject: dict[str, set[Certificate]] = defaultdict(set)
        self._by_holder: dict[tuple[str, bytes], set[Certificate]] = defaultdict(set)

    def parse(self, texts: Sequence[str]) -> list[Certificate]:
        for text in texts:
            if text not in self._parsed:
                self._parsed[text] = _parse(f"-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----")
        return [certificate for text in texts for certificate in self._parsed[text]]

    def learn(self, authorities: Iterable[Certificate]) -> None:
        for authority in authorities:
            self._by_subject[authority.subject].add(authority)
            self._by_holder[authority.holder].add(authority)

    def present(self, chain: Sequence[Certificate], trust: Sequence[Certificate]) -> Presented:
        """OpenSSL completes a bare leaf's chain from the CAs that its own side trusts."""
        leaf, *rest = chain
        chains = ((leaf,),) if leaf.is_root else tuple(self._climb(leaf, [*rest, *trust], ()))
        return Presented(leaf, chains, frozenset(rest or trust))

    def _climb(self, certificate: Certificate, near: Sequence[Certificate], below: Chain) -> Iterator[Chain]:
        # The node's own CAs come first, so that a fleet of CAs with one name costs one signature check a node.
        named = self._by_subject[certificate.parsed.issuer.rfc4514_string()]
        issuer = next(
            (each for pool in (near, named) for each in pool if signed_by(certificate.parsed, each.parsed)), None
        )
        if issuer is None or len(below) >= _LONGEST_CHAIN:
            return
        twins = self._by_holder[issuer.holder] - set(below)
        for each in sorted(twins, key=lambda twin: twin.fingerprint):
            if each.is_root:
                yield (*below, each)
            else:
                yield from self._climb(each, near, (*below, each))
