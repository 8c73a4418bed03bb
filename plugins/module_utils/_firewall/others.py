"""What the host's own firewall does with a port, as far as its listing tells. Nothing here changes it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from .._programs import run_program
from .observed import ClosedPort

_UFW_RULE = re.compile(r"(?P<to>.+?) +(?P<action>ALLOW|LIMIT|DENY|REJECT) IN +(?P<source>.+?) *(?:#.*)?")
_PORTS = re.compile(r"(\d{1,5}(?:[:,-]\d{1,5})*)(?:/tcp)?")
_SOURCE = re.compile(r"\bsaddr\b|\biif(?:name)?\b| -s | -i |--src-range|--match-set")


def closed_ports(ports: Sequence[int]) -> list[ClosedPort]:
    """A firewall that is not installed or not running prints no rule, and so closes nothing."""

    def firewalld(*arguments: str) -> str:
        return run_program("firewall-cmd", *arguments, timeout=30).output

    return [
        *closed_by_ufw(run_program("ufw", "status", "verbose", timeout=30).output, ports),
        *closed_by_firewalld(firewalld, ports),
    ]


def closed_by_ufw(status: str, ports: Sequence[int]) -> Iterator[ClosedPort]:
    """The first rule decides that opens the port to anybody, or closes it to all."""
    rules = list(filter(None, map(_UFW_RULE.fullmatch, status.splitlines())))
    deciding = [each for each in rules if each["action"] in ("ALLOW", "LIMIT") or each["source"].startswith("Anywhere")]
    for port in ports:
        first = next((each for each in deciding if _ufw_covers(each["to"], port)), None)
        if first and first["action"] in ("DENY", "REJECT"):
            # ufw replaces a rule for just that port, and would put the new one behind any other.
            alone = first["to"] == f"{port}/tcp"
            yield ClosedPort(port, "ufw", f"ufw {'' if alone else 'prepend '}allow {port}/tcp")
        elif not first and re.search(r"^Default: (deny|reject) \(incoming\)", status, re.MULTILINE):
            yield ClosedPort(port, "ufw", f"ufw allow {port}/tcp")


def _ufw_covers(destination: str, port: int) -> bool:
    """A destination is an address, ports or both, and may end in an interface and a name in brackets."""
    words = re.sub(r" on \S+| \(.*\)", "", destination).split()
    if not words or words[-1].endswith("/udp"):
        return False
    return _has_port(words[-1:], port) if _PORTS.fullmatch(words[-1]) else True


def closed_by_firewalld(ask: Callable[..., str], ports: Sequence[int]) -> Iterator[ClosedPort]:
    """``ask`` runs firewall-cmd. A port counts as open if any zone that may apply opens it to anybody."""
    zones = _parse_zones(ask("--list-all-zones"))
    if not zones:
        return
    bound = [name for name, zone in zones.items() if zone.get("interfaces") and name not in ("docker", "libvirt")]
    default = ask("--get-default-zone").strip()
    main = default if default in bound or not bound else bound[0]
    applying = [zone for name, zone in zones.items() if name == main or name in bound or zone.get("sources")]
    if any(zone.get("target") == ["ACCEPT"] for zone in applying):
        return
    opened = [word for zone in applying for word in zone.get("ports", ())]
    # Each question takes a quarter of a second, so services are looked up only for as long as it matters.
    for service in sorted({name for zone in applying for name in zone.get("services", ())} - {"ssh", "dhcpv6-client"}):
        if not all(_has_port(opened, port) for port in ports):
            opened += _parse_zones(ask(f"--info-service={service}")).get(service, {}).get("ports", ())
    for port in ports:
        if not _has_port(opened, port):
            add = f"--zone={main} --add-port={port}/tcp"
            yield ClosedPort(port, "firewalld", f"firewall-cmd {add} && firewall-cmd --permanent {add}")


def _parse_zones(listing: str) -> Mapping[str, Mapping[str, Sequence[str]]]:
    """Return each zone's fields. What a rich rule accepts joins its ports and services."""
    zones: dict[str, dict[str, list[str]]] = {}
    zone: dict[str, list[str]] = {}
    for line in filter(str.strip, listing.splitlines()):
        if not line[0].isspace():
            zone = zones.setdefault(line.split()[0], {})
        elif line.split()[0] != "rule":
            name, _colon, words = line.strip().partition(":")
            zone.setdefault(name, []).extend(words.split())
        elif " accept" in line:
            ports = re.findall(r' port port="([\d-]+)" protocol="(\w+)"', line)
            services = re.findall(r' service name="([^"]+)"', line)
            everything = not (ports or services or re.search(r" (protocol value|icmp-type|source-port)", line))
            zone.setdefault("ports", []).extend(["1-65535/tcp"] if everything else map("/".join, ports))
            zone.setdefault("services", []).extend(services)
    return zones


def names_sources_for(port: int) -> bool:
    listings = (("nft", "--numeric", "--terse", "list", "ruleset"), ("iptables-save",), ("ip6tables-save",))
    return any(has_rule_with_source(run_program(*command, timeout=30).output, port) for command in listings)


def has_rule_with_source(listing: str, port: int) -> bool:
    """Whether a rule of nft or iptables is about the port and about who connects. Its effect is not worked out."""
    for line in filter(_SOURCE.search, listing.splitlines()):
        found = re.search(r"dports? (\{[^}]*\}|\S+)", line)
        if found and "udp" not in line.split() and _has_port(re.split(r"[{}, ]+", found[1]), port):
            return True
    return False


def _has_port(words: Sequence[str], port: int) -> bool:
    """A word is a port, a range or a list of those, with or without /tcp."""
    parts = (part for found in filter(None, map(_PORTS.fullmatch, words)) for part in found[1].split(","))
    ranges = (re.split("[:-]", part) for part in parts)
    return any(int(ends[0]) <= port <= int(ends[-1]) for ends in ranges)
