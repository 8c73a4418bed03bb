"""What a Sentinel says about the sets that it monitors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._connection import Client, pairs
from .._errors import ReplyError
from .._replication.address import Address


def observe(client: Client) -> dict[str, Any]:
    """Return each monitored set by its name.

    ``replicas`` and ``peers`` count the healthy ones. ``known_replicas`` lists every node that Sentinel will make
    follow the primary, a former primary included. ``reachable`` also needs the primary to have accepted its login.
    """
    return {name: _describe(client, fields) for name, fields in monitored(client).items()}


def obstacle(client: Client, name: str, *, peers: int, replicas: int) -> str | None:
    """Return why this Sentinel could not fail the set over now, or lacks that many healthy peers and replicas."""
    seen = observe(client).get(name)
    if seen is None:
        return f"it does not monitor '{name}'"
    if seen["failing_over"]:
        return f"a failover of '{name}' is under way"
    if not seen["reachable"]:
        return f"it cannot reach or log in to the primary {Address.of(seen['primary'])}"
    if seen["peers"] < peers:
        return f"it sees only {seen['peers']} of {peers} other Sentinels in good health"
    if seen["replicas"] < replicas:
        return f"it sees only {seen['replicas']} of {replicas} replicas in good health"
    try:
        client.call("SENTINEL", "CKQUORUM", name)
    except ReplyError as error:
        return f"it reports {error.reply}"
    return None


def monitored(client: Client) -> dict[str, dict[str, str]]:
    """Return the fields of SENTINEL MASTERS by the set's name."""
    return {fields["name"]: fields for fields in map(pairs, client.call("SENTINEL", "MASTERS"))}


def _describe(client: Client, fields: Mapping[str, str]) -> dict[str, Any]:
    questions = ("GET-MASTER-ADDR-BY-NAME", "REPLICAS", "SENTINELS")
    # During a failover the first of these names the promoted node, while the fields still describe the old primary.
    (host, port), replica_rows, peer_rows = client.call_many([["SENTINEL", one, fields["name"]] for one in questions])
    replicas = [pairs(row) for row in replica_rows]
    peers = [pairs(row) for row in peer_rows]
    flags = fields["flags"].split(",")
    return {
        "primary": {"host": host, "port": int(port)},
        "flags": flags,
        "reachable": bool(fields["runid"]) and {"s_down", "o_down", "disconnected"}.isdisjoint(flags),
        "failing_over": "failover_in_progress" in flags,
        "epoch": int(fields["config-epoch"]),
        "quorum": int(fields["quorum"]),
        "replicas": sum(one["flags"] == "slave" and one["master-link-status"] == "ok" for one in replicas),
        # After a failover, Valkey 9.1 can leave master_down on a peer for good. That says nothing of the peer itself.
        "peers": sum({"s_down", "disconnected"}.isdisjoint(one["flags"].split(",")) for one in peers),
        "known_replicas": list(map(_endpoint, replicas)),
        "known_sentinels": list(map(_endpoint, peers)),
        "down": [_endpoint(one) for one in (*replicas, *peers) if "s_down" in one["flags"].split(",")],
    }


def _endpoint(fields: Mapping[str, str]) -> dict[str, object]:
    return {"host": fields["ip"], "port": int(fields["port"])}
