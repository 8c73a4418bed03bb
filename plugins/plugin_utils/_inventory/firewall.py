"""The variables of valkey_firewall. Pure."""

from __future__ import annotations

import ipaddress
from collections.abc import Collection, Mapping
from typing import Any

from ...module_utils._errors import KeyfleetError
from .._model.spec import FirewallSpec
from . import values


def networks(value: Any) -> list[str]:
    """192.0.2.7/24 is refused, since it may stand for one host as well as for its network."""
    try:
        parsed = [ipaddress.ip_network(word) for word in values.words(value)]
        if any("%" in str(each) or getattr(each.network_address, "ipv4_mapped", None) for each in parsed):
            raise ValueError
    except ValueError:
        raise ValueError("a list of IP addresses, and of networks by their first address, as in 192.0.2.0/24") from None
    return sorted({str(each).removesuffix(f"/{each.max_prefixlen}") for each in parsed})


def build_firewall(variables: Mapping[str, Any], unset: Collection[str]) -> FirewallSpec:
    spec = FirewallSpec(
        enabled=variables["valkey_firewall_enabled"],
        clients=variables["valkey_firewall_clients"],
        peers=variables["valkey_firewall_peers"],
        disconnect=variables["valkey_firewall_disconnect"],
    )
    if "valkey_firewall_enabled" in unset and (spec.clients is not None or spec.peers):
        given = "valkey_firewall_peers" if spec.clients is None else "valkey_firewall_clients"
        raise KeyfleetError(f"{given} has no effect without the firewall. Set valkey_firewall_enabled: true.")
    return spec
