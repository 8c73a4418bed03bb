"""The links between nodes, and whether each could be made again: an open one outlives what it needed. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from ...module_utils._acl.user import DEFAULT
from ...module_utils._cluster.nodes import canonical
from ...module_utils._pki.names import as_address
from ...module_utils._replication.address import Address
from .._topology.stale import Listed
from .._wording import name_some
from .certificates import Material
from .model import Audit, Finding, Subject, blank, cli, few, names_of, set_live
from .observed import ObservedLink
from .trust import Group

_NAMES = {"replication": "Replication from", "monitor": "Monitoring of", "peer": "The link to"}


@dataclass(frozen=True)
class Link:
    """``target`` is None where the far end is not among the audited instances."""

    source: Subject
    seen: ObservedLink
    target: Subject | None

    @property
    def label(self) -> str:
        return (
            f"{_NAMES[self.seen.kind]} {self.target.name if self.target else Address(self.seen.host, self.seen.port)}"
        )


def resolve_links(audit: Audit) -> list[Link]:
    """Find each far end by the id that it told its peer, or else by the address that is dialled."""
    known: dict[object, list[Subject]] = defaultdict(list)
    for subject in (subject for subject in audit.subjects if subject.settings):
        hosts = {subject.spec.name, subject.spec.address, "localhost", *subject.seen.announced}
        ports = {int(subject.settings[name]) for name in ("port", "tls-port")}
        for key in {*subject.seen.ids, *(_place(subject, host, port) for host in hosts for port in ports)}:
            known[key].append(subject)
    links = []
    for source in audit.serving:
        for seen in source.seen.links:
            keys = (seen.id, _place(source, seen.host, seen.port))
            matches = ([each for each in known.get(key, ()) if each is not source] for key in keys)
            links.append(Link(source, seen, next((each[0] for each in matches if len(each) == 1), None)))
    return links


def _place(subject: Subject, host: str, port: int) -> tuple[str, int]:
    address = as_address(host)
    local = host == "localhost" or (address is not None and address.is_loopback)
    return (f"machine {subject.seen.machine}" if local else canonical(host)), port


def find_families(audit: Audit, links: Sequence[Link]) -> list[list[Subject]]:
    """Return the sets of running instances between which clients are moved, by a failover or a redirection."""
    neighbours: dict[object, list[object]] = defaultdict(list)
    pairs: list[tuple[object, object]] = [(link.source, link.target) for link in links if link.target]
    pairs += [(subject, subject.seen.cluster.id) for subject in audit.serving if subject.seen.cluster]
    for one, other in pairs:
        neighbours[one].append(other)
        neighbours[other].append(one)
    family_of: dict[object, Subject] = {}
    families: dict[Subject, list[Subject]] = defaultdict(list)
    for subject in audit.serving:
        waiting: list[object] = [subject]
        while waiting:
            if (each := waiting.pop()) not in family_of:
                family_of[each] = subject
                waiting += neighbours[each]
        families[family_of[subject]].append(subject)
    return list(families.values())


def handed_out(links: Sequence[Link]) -> dict[Subject, set[str]]:
    """Return the addresses that Sentinels give to clients, by the instance that answers there."""
    addresses = defaultdict(set)
    for link in links:
        if link.target and link.seen.kind == "monitor":
            addresses[link.target].add(link.seen.host)
    return addresses


def except_to(stale: Sequence[Listed], links: Sequence[Link]) -> list[Link]:
    """A stale member has a finding of its own."""
    places = {place for each in stale for place in each.places}
    return [link for link in links if (canonical(link.seen.host), link.seen.port) not in places]


def find_bad_links(links: Sequence[Link], materials: Mapping[Subject, Material], now: datetime) -> Iterator[Finding]:
    for link in links:
        nodes = [link.source.name]
        transport = _port_fault(link) or _trust_fault(link, materials, now)
        trial = link.seen.problem and f"a new connection fails: {link.seen.problem}"
        faults = "; ".join(filter(None, (transport or trial, _login_fault(link))))
        fix = None if transport or trial or not faults else _new_login(link)
        if link.seen.up and faults:
            yield Finding("link-fragile", nodes, f"{link.label}: {faults}.", fix)
        elif faults or not (link.seen.up or link.seen.syncing):
            yield Finding("link-down", nodes, f"{link.label} is down{f': {faults}' if faults else ''}.", fix)
        if not link.seen.tls:
            yield Finding("link-plaintext", nodes, "tls-replication is off, so its logins and data travel in clear.")


def _new_login(link: Link) -> str:
    user, password = blank("LINK_USER"), blank("PASSWORD")
    if link.seen.kind == "replication":
        return set_live(link.source, "primaryuser", user, "primaryauth", password)
    if link.seen.kind == "monitor":
        return cli("SENTINEL", "SET", blank("SET"), "auth-user", user, "auth-pass", password)
    return cli("SENTINEL", "CONFIG", "SET", "sentinel-user", user, "sentinel-pass", password)


def _port_fault(link: Link) -> str | None:
    flag, other, word = ("on", "port", "plaintext") if link.seen.tls else ("off", "tls-port", "TLS")
    if link.target and link.target.settings[other] == str(link.seen.port):
        return f"tls-replication is {flag}, but port {link.seen.port} speaks {word}"
    return None


def _trust_fault(link: Link, materials: Mapping[Subject, Material], now: datetime) -> str | None:
    if not (link.seen.tls and link.target and link.target in materials and link.source in materials):
        return None
    source, target = materials[link.source], materials[link.target]
    if fault := target.server.fault(source.trust, now):
        return f"the certificate of {link.target.name} {fault}"
    fault = source.client.fault(target.trust, now) if link.target.settings["tls-auth-clients"] != "no" else None
    return f"the certificate of this node {fault}" if fault else None


def _login_fault(link: Link) -> str | None:
    if not (link.target and link.target.serving):
        return None
    users, name, password = link.target.users, link.seen.user or DEFAULT, link.seen.password
    mapped = link.seen.tls and link.target.settings["tls-auth-clients-user"] != "off"
    is_open = users[DEFAULT].enabled and users[DEFAULT].nopass
    replicating = link.seen.kind == "replication"
    # A Sentinel ignores the reply to its login, whereas a replica gives up.
    if not (password and replicating) and (is_open or mapped):
        return None
    if not password:
        return "it has no password, and one is required"
    if name not in users:
        return f"the user '{name}' does not exist there"
    if not users[name].enabled:
        return f"the user '{name}' is switched off there"
    if password not in users[name].passwords and not (users[name].nopass and link.seen.user):
        return f"the user '{name}' does not have this link's password there"
    if replicating and users[name].understood and {"sync", "psync"}.isdisjoint(users[name].admin):
        return f"the user '{name}' may not run PSYNC there"
    return None


def find_bad_buses(
    audit: Audit, groups: Sequence[Group], materials: Mapping[Subject, Material], stale: Sequence[Listed]
) -> Iterator[Finding]:
    """Every member dials every other, so each is checked against the few distinct sets of trusted CAs."""
    clusters: dict[str, list[Subject]] = defaultdict(list)
    for subject, cluster in ((each, each.seen.cluster) for each in audit.serving if each.seen.cluster):
        clusters[cluster.id].append(subject)
        if ailing := [each for each in cluster.ailing if not any(one.label in each for one in stale)]:
            yield Finding("link-down", [subject.name], f"On the cluster bus, {name_some(ailing)}.")
    for members in clusters.values():
        secured = {subject for subject in members if subject.settings["tls-cluster"] == "yes"}
        if plain := names_of(subject for subject in members if subject not in secured):
            yield Finding(
                "link-plaintext", plain, "tls-cluster is off, so the bus is open to whoever reaches its port."
            )
            if secured:
                yield Finding("link-fragile", plain, "Cluster bus: tls-cluster is off here, and on at other members.")
        for group in groups:
            peers = [subject for subject in group.subjects if subject in secured]
            for subject in (subject for subject in members if peers and subject in secured and subject in materials):
                presented = (materials[subject].server, materials[subject].client)
                fault = next(filter(None, (each.fault(group.material.trust, audit.now) for each in presented)), None)
                if fault and peers != [subject]:
                    cause = f"Cluster bus to {few(names_of(peers))}: the certificate of this node {fault}."
                    yield Finding("link-fragile", [subject.name], cause)
