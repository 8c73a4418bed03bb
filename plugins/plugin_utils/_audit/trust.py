"""Who trusts whom, and whether each node serves the certificate that it should. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...module_utils._cluster.nodes import canonical
from ...module_utils._pki.certificates import names_of as names_in
from ...module_utils._pki.names import covers
from .._wording import name_some
from .certificates import Certificate, Material
from .document import TrustRow
from .model import Audit, Finding, Subject, few, names_of, reload_tls

MOST_AUTHORITIES = 20
"""A node that trusts more CAs than this probably uses the system's whole bundle."""


@dataclass(frozen=True, eq=False)
class Group:
    """Instances that accept the same peers, and that the same peers accept."""

    subjects: Sequence[Subject]
    material: Material

    def accepts(self, other: Group) -> bool:
        presented = (other.material.server, other.material.client)
        return all(any(need <= self.material.trust for need in each.needs) for each in presented)


def group_by_trust(materials: Mapping[Subject, Material]) -> list[Group]:
    alike: dict[object, list[Subject]] = defaultdict(list)
    for subject, each in materials.items():
        alike[each.server.issuer, each.server.needs, each.client.needs, each.trust].append(subject)
    return [Group(subjects, materials[subjects[0]]) for subjects in sorted(alike.values(), key=len, reverse=True)]


def describe_trust(groups: Sequence[Group]) -> list[TrustRow]:
    return [
        {
            "group": number,
            "nodes": names_of(group.subjects),
            "issuer": group.material.server.issuer,
            "trusts": sorted(authority.label for authority in group.material.trust),
            "accepts": [index for index, other in enumerate(groups, 1) if group.accepts(other)],
        }
        for number, group in enumerate(groups, 1)
    ]


def find_distrust(groups: Sequence[Group]) -> Iterator[Finding]:
    by_root: dict[object, list[Group]] = defaultdict(list)
    for group in groups:
        server = group.material.server
        by_root[server.root.holder if server.root else server.issuer].append(group)
    if len(by_root) > 1:
        for under in by_root.values():
            nodes = [subject.name for group in under for subject in group.subjects]
            cause = f"Under {under[0].material.server.issuer}, one of {len(by_root)} CAs in this fleet."
            yield Finding("ca-differs", nodes, cause)
    for group in groups:
        nodes = names_of(group.subjects)
        spurned = [other for other in groups if other.accepts(group) and not group.accepts(other)]
        if names := [subject.name for other in spurned for subject in other.subjects]:
            cause = f"Accepted by {few(names)}, whose certificates are rejected here."
            yield from (Finding("trust-one-way", [each.name], cause, reload_tls(each)) for each in group.subjects)
        if len(group.material.trust) > MOST_AUTHORITIES:
            cause = (
                f"Any of {len(group.material.trust)} CAs can issue a certificate that passes for a client or a node."
            )
            yield Finding("trust-broad", nodes, cause)


def find_wrong_certificates(
    audit: Audit, materials: Mapping[Subject, Material], handed_out: Mapping[Subject, set[str]]
) -> Iterator[Finding]:
    """``handed_out`` has the addresses under which Sentinels send clients to each instance."""
    for subject in audit.subjects:
        tls = subject.seen.tls
        if not tls:
            continue
        problems = tls.problems or ([] if subject in materials else [f"{tls.file} is damaged."])
        for problem in problems:
            yield Finding("tls-files-broken", [subject.name], problem, reload_tls(subject))
        if tls.served and tls.chain and tls.served != tls.chain[0]:
            cause = f"A new connection gets another certificate than the one in {tls.file}."
            yield Finding("certificate-not-loaded", [subject.name], cause, reload_tls(subject))
        if subject in materials and subject.settings["tls-port"] != "0":
            yield from _missing_names(subject, materials[subject].server.leaf, handed_out.get(subject, set()))


def _missing_names(subject: Subject, leaf: Certificate, handed_out: set[str]) -> Iterator[Finding]:
    # Elsewhere the declared address is only where Ansible connects.
    declared = [subject.spec.address] if subject.managed else []
    addresses = sorted(set(map(canonical, [*subject.seen.announced, *handed_out, *declared])))
    if missing := [each for each in addresses if not any(covers(name, each) for name in names_in(leaf.parsed))]:
        cause = f"Clients are sent to {name_some(missing)}, and those that check names will refuse the certificate."
        yield Finding("address-not-in-certificate", [subject.name], cause, reload_tls(subject))
