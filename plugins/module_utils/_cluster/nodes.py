"""The nodes that a server knows: parsing them from its replies, and checking their health."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping
from typing import Any

from .._connection import pairs
from .slots import expand, parse_range

Node = Mapping[str, Any]

_FLAG_NAMES = {"master": "primary", "slave": "replica"}
_AILMENTS = {"handshake": "still in its handshake", "fail": "failing", "fail?": "not answering", "noaddr": "lost"}


def parse_nodes(listing: str, shards: list[Any]) -> list[dict[str, Any]]:
    """Merge CLUSTER NODES with CLUSTER SHARDS: the first shows TLS ports only to a TLS client, so not on a socket."""
    details = {node["id"]: node for shard in shards for node in map(pairs, pairs(shard)["nodes"])}
    return [_parse_line(line.split(), details) for line in listing.splitlines()]


def _parse_line(fields: list[str], details: Mapping[str, Node]) -> dict[str, Any]:
    endpoint, hostname = [*fields[1].split(","), ""][:2]
    client_address, bus_port = endpoint.rsplit("@", 1)
    address, port = client_address.rsplit(":", 1)
    detail = details.get(fields[0], {"port": int(port)})
    return {
        "id": fields[0],
        "address": address,
        "hostname": hostname or None,
        "port": detail.get("tls-port") or detail.get("port", 0),
        "plaintext_port": detail.get("port", 0),
        "bus_port": int(bus_port),
        "flags": [_FLAG_NAMES.get(flag, flag) for flag in fields[2].split(",")],
        "primary_id": None if fields[3] == "-" else fields[3],
        "link": fields[7],
        # A slot in brackets is on the move, and is also listed with its owner.
        "slots": [parse_range(field) for field in fields[8:] if not field.startswith("[")],
    }


def parse_open_slots(listing: str) -> list[dict[str, Any]]:
    """Return the slots that the node is moving with MIGRATE, from CLUSTER NODES. It lists only its own."""
    return [
        {"slot": int(slot), "state": "migrating" if arrow == ">" else "importing", "peer": peer}
        for slot, arrow, peer in re.findall(r" \[([0-9]{1,5})-([<>])-([0-9a-f]{40})\]", listing)
    ]


def own_slots(listing: str) -> set[int]:
    return expand(each for node in parse_nodes(listing, []) if "myself" in node["flags"] for each in node["slots"])


def address_of(listing: str, node_id: str) -> str:
    return str(next(node["address"] for node in parse_nodes(listing, []) if node["id"] == node_id))


def doubt_primary(listing: str, node_id: str) -> str | None:
    """Return why the node with this id does not count as a primary in good health."""
    node = next((node for node in parse_nodes(listing, []) if node["id"] == node_id), None)
    words = (ailment(node) or (None if "primary" in node["flags"] else "a replica")) if node else "not known"
    return words and f"the node {node_id[:8]} is {words}"


def canonical(host: str) -> str:
    """Return the one spelling of an address or a DNS name by which it is compared."""
    try:
        return str(ipaddress.ip_address(host))
    except ValueError:
        return host.lower().rstrip(".")


def endpoints(node: Node) -> set[tuple[str, int]]:
    """Return each host and port at which clients reach a node."""
    hosts = filter(None, (node["address"], node["hostname"]))
    return {(canonical(host), port) for host in hosts for port in (node["port"], node["plaintext_port"]) if port}


def label(node: Node) -> str:
    """Return a node's name in messages."""
    return f"{node['hostname'] or node['address']}:{node['port']} ({node['id'][:8]})"


def ailment(node: Node) -> str | None:
    """Return what is wrong with a node, as words that follow "is"."""
    flagged = next((words for flag, words in _AILMENTS.items() if flag in node["flags"]), None)
    return flagged or (None if node["link"] == "connected" else "disconnected")


def is_alone(view: Mapping[str, Any]) -> bool:
    """Whether the observed node has joined nobody. A handshake may yet fail, so it does not count."""
    return all("myself" in node["flags"] or "handshake" in node["flags"] for node in view["nodes"])
