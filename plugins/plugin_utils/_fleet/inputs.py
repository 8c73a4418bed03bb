"""What can be judged from the declarations alone, before any host is contacted. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ...module_utils._errors import did_you_mean
from .node import Data

_FLEET_WIDE: dict[str, Callable[[Data], Any]] = {
    "valkey_fleet_store": lambda host: host["store"]["path"],
    "valkey_fleet_store_host": lambda host: host["store"]["host"],
    "valkey_fleet_store_become": lambda host: host["store"]["become"],
    "valkey_fleet_passphrase": lambda host: host["store"]["passphrase"],
    "valkey_fleet_ca_passphrase": lambda host: host["store"]["ca_passphrase"],
    "valkey_fleet_absent": lambda host: sorted(host["fleet"]["absent"]),
    "valkey_fleet_partial": lambda host: host["fleet"]["partial"],
    "valkey_tls_ca_days": lambda host: host["tls"]["ca_days"],
}


def name_some(names: Sequence[str]) -> str:
    """Return names for a message, cut short for a large fleet."""
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def by_message(findings: Iterable[tuple[str, str]]) -> list[str]:
    """Return each message once, after the hosts that it is about."""
    hosts = defaultdict(list)
    for host, message in findings:
        if host not in hosts[message][-1:]:
            hosts[message].append(host)
    return [f"{name_some(names)}: {message}" for message, names in hosts.items()]


def judge_inputs(hosts: Sequence[Data]) -> list[str]:
    """Return the reasons to refuse."""
    if errors := by_message((host["name"], error) for host in hosts for error in host["errors"]):
        return errors
    fleets = sorted({host["fleet"]["name"] for host in hosts})
    if len(fleets) > 1:
        return [
            f"This play mixes the fleets {name_some(fleets)}. Run one at a time, with -e valkey_target={fleets[0]}."
        ]
    return [
        f"{variable} differs between {hosts[0]['name']} and {other}. Set it once, for the whole fleet's group."
        for variable, read in _FLEET_WIDE.items()
        if (other := next((host["name"] for host in hosts if read(host) != read(hosts[0])), None))
    ]


def judge_client(hosts: Sequence[Data], store: Data) -> list[str]:
    """Return the reasons not to issue a client certificate."""
    if not store["exists"]:
        return [f"There is no CA in {hosts[0]['store']['path']}. Run site first, or correct valkey_fleet_store."]
    user = hosts[0]["output"]["user"]
    names = {each["name"] for host in hosts for each in host["users"] if each.get("enabled")}
    if user is None or user in names:
        return []
    return [f"valkey_acl_username: '{user}' is not an enabled user of valkey_acl_users.{did_you_mean(user, names)}"]
