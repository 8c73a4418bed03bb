"""Whom an instance's firewall admits to which ports, and the same as nftables rules and a systemd unit. Pure."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

_MARKER = "# Written by keyfleet.valkey, which undoes edits."


@dataclass(frozen=True)
class Policy:
    """The default restricts nothing."""

    members: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The addresses of each, by its name in the inventory."""
    peers: Sequence[str] = ()
    """Networks that count as members."""
    clients: Sequence[str] | None = None
    """With None, everybody is a client, and there are no ``client_ports``."""
    bus_ports: Sequence[int] = ()
    client_ports: Sequence[int] = ()

    @property
    def ports(self) -> list[int]:
        return sorted({*self.bus_ports, *self.client_ports})

    def turns_away(self, port: int, addresses: Iterable[str]) -> list[str]:
        """Return those of the addresses that may not connect to a port."""
        if port not in self.ports:
            return []
        admitted = self.sources(with_clients=port not in self.bus_ports)
        single = {each for each in admitted if "/" not in each}
        networks = [ipaddress.ip_network(each) for each in admitted if "/" in each]
        others = (each for each in addresses if each not in single)
        return [each for each in others if not any(ipaddress.ip_address(each) in network for network in networks)]

    def sources(self, with_clients: bool) -> list[str]:
        members = [address for addresses in self.members.values() for address in addresses]
        return [*members, *self.peers, *((with_clients and self.clients) or ())]


def table_of(instance: str) -> str:
    return f"keyfleet-{instance}"


def service_of(instance: str) -> str:
    return f"keyfleet-firewall-{instance}"


def rules(instance: str, policy: Policy) -> str:
    """Return a file that nft loads in one transaction.

    No rule asks for a connection's state. So the kernel need not track connections, and one that was opened while the
    table was missing is cut off too.
    """
    table = f"inet {table_of(instance)}"
    lines = [
        "type filter hook input priority -10; policy accept;",
        'iifname "lo" accept',
        # Without the reset of a client that was cut off, the server would go on buffering replies for it.
        "tcp flags & rst == rst accept",
        *_restrict(policy.bus_ports, policy.sources(with_clients=False)),
        *_restrict(policy.client_ports, policy.sources(with_clients=True)),
    ]
    chain = "".join(f"        {line}\n" for line in lines)
    return (
        f"{_MARKER}\nadd table {table}\nflush table {table}\ntable {table} {{\n    chain input {{\n{chain}    }}\n}}\n"
    )


def _restrict(ports: Sequence[int], sources: Sequence[str]) -> Iterator[str]:
    if not ports:
        return
    match = f"tcp dport {{ {', '.join(map(str, ports))} }}"
    networks = list(map(ipaddress.ip_network, sources))
    # nft refuses a set whose elements overlap.
    families: dict[str, Iterable[ipaddress.IPv4Network | ipaddress.IPv6Network]] = {
        "ip": ipaddress.collapse_addresses(each for each in networks if isinstance(each, ipaddress.IPv4Network)),
        "ip6": ipaddress.collapse_addresses(each for each in networks if isinstance(each, ipaddress.IPv6Network)),
    }
    for family, merged in families.items():
        if elements := [str(each).removesuffix(f"/{each.max_prefixlen}") for each in merged]:
            yield f"{match} {family} saddr {{ {', '.join(elements)} }} accept"
    yield f"{match} reject with tcp reset"


def unit(instance: str, rules_file: PurePath, services: Sequence[str]) -> str:
    """Return the service that loads the rules before the instance's ``services`` start, and whenever they are gone."""
    table, load = table_of(instance), f"nft --file {rules_file}"
    return f"""{_MARKER}
[Unit]
Description=Firewall of the Valkey instance {instance}
After=nftables.service firewalld.service
Before={" ".join(f"{name}.service" for name in services)}
StartLimitIntervalSec=0

[Service]
ExecStartPre={load}
# 'flush ruleset' deletes every table, whoever runs it. After an error, nft may have missed that.
ExecStart=/bin/sh -c 'nft monitor tables | while read -r event; do \\
    case "$$event " in "delete table inet {table} "*|*ERROR*) {load} ;; esac; done'
Restart=always
RestartSec=2
CapabilityBoundingSet=CAP_NET_ADMIN
ProtectSystem=strict

[Install]
WantedBy=multi-user.target
"""
