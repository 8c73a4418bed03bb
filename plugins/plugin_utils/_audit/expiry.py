"""When each certificate and CA ends. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from ...module_utils._pki.certificates import date_fault, format_time
from .certificates import Certificate, Material, stored_authorities
from .document import CertificateRow
from .model import Audit, Finding, Subject, reload_tls
from .trust import MOST_AUTHORITIES


@dataclass(frozen=True)
class Term:
    """A ``node`` certificate, a ``ca``, or a ``client`` certificate that the store has issued."""

    kind: str
    subject: str
    fingerprint: str | None
    end: datetime
    nodes: list[str]
    fault: str | None
    needed: bool = True
    """False for a CA that is trusted, but that no node's certificate depends on, and for a login's last hours."""

    def status(self, audit: Audit) -> str:
        due = self.end - audit.now <= timedelta(days=audit.spec.inputs.warn_days)
        return "invalid" if self.fault else "due" if due else "valid"


def list_terms(audit: Audit, materials: Mapping[Subject, Material]) -> list[Term]:
    """Return each certificate once, the first to end first."""
    holders: dict[tuple[str, Certificate], list[str]] = defaultdict(list)
    needed = set()
    for subject, material in materials.items():
        leaves = {material.server.leaf, material.client.leaf}
        chains = [
            max(each.chains, key=lambda chain: (chain[-1] in material.trust, min(one.end for one in chain)), default=())
            for each in (material.server, material.client)
        ]
        above = {authority for chain in chains for authority in chain}
        needed |= leaves | above
        chosen = material.trust if len(material.trust) <= MOST_AUTHORITIES else frozenset()
        for key in (*(("node", leaf) for leaf in leaves), *(("ca", each) for each in above | chosen)):
            holders[key].append(subject.name)
    for authority in stored_authorities(audit):
        holders.setdefault(("ca", authority), [])
    terms = [
        Term(kind, each.subject, each.fingerprint, each.end, nodes, date_fault(each.parsed, audit.now), each in needed)
        for (kind, each), nodes in holders.items()
        if kind == "node" or ("node", each) not in holders
    ]
    return sorted(
        [*terms, *_issued_to_clients(audit)], key=lambda term: (term.end, term.subject, term.fingerprint or "")
    )


def _issued_to_clients(audit: Audit) -> Iterator[Term]:
    for client in (each for each in audit.store.clients if not each.revoked):
        end = datetime.fromisoformat(client.not_after.replace("Z", "+00:00"))
        personal = client.login and end - audit.now <= timedelta(days=1)
        yield Term("client", f"{client.name} ({client.place})", client.fingerprint, end, [], None, not personal)


def describe_terms(audit: Audit, terms: list[Term]) -> list[CertificateRow]:
    return [
        {
            "kind": term.kind,
            "subject": term.subject,
            "fingerprint": term.fingerprint,
            "not_after": format_time(term.end),
            "days_left": (term.end - audit.now).days,
            "status": term.status(audit),
            "nodes": term.nodes,
        }
        for term in terms
    ]


def find_expiry(audit: Audit, terms: list[Term]) -> Iterator[Finding]:
    subjects = {subject.name: subject for subject in audit.subjects}
    for term in (term for term in terms if term.status(audit) != "valid"):
        ends = f"{'expires' if term.end > audit.now else 'expired'} on {term.end:%Y-%m-%d}"
        ends = term.fault if term.fault and term.end > audit.now else ends
        tense = "expired" if term.fault else "expiring"
        if term.kind == "node":
            for name in term.nodes:
                yield Finding(f"certificate-{tense}", [name], f"The certificate {ends}.", reload_tls(subjects[name]))
        elif term.kind == "client":
            yield Finding(
                "client-certificate-expiring", [], f"The certificate of {term.subject} {ends}.", lesser=not term.needed
            )
        else:
            idle = "" if term.needed else " No node's certificate depends on it, though clients' may."
            cause = f"The CA {term.subject} ({term.fingerprint:.8}) {ends}.{idle}"
            yield Finding(f"ca-{tense}", term.nodes, cause, lesser=bool(term.fault and idle))
    if rotation := audit.store.rotation:
        cause = f"The store is at the stage '{rotation.stage}', so two CAs are trusted."
        yield Finding("ca-rotation-open", [], cause)
