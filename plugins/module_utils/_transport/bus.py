"""The cluster bus: keeping its port, spreading a node's new ports over it, and waiting until they have spread."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

from .._cluster.nodes import label
from .._cluster.observe import observe, obstacle
from .._connection import Client, pairs, parse_info
from .._replication import observe as replication
from .._waiting import log_tail, wait_for
from .instance import Instance
from .peers import moved
from .request import Request
from .stages import links_use_tls

PING_INTERVAL = "cluster-ping-interval"
# In milliseconds: less than a tick, and odd enough to be recognised after a run that was killed.
HURRIED = "7"
_BUS_OFFSET = 10000


def pins(instance: Instance) -> dict[str, str]:
    """Return the directives that keep the bus where it is. Without them it is derived from the port in use."""
    if instance.view is None:
        return {}
    announced = next(node["bus_port"] for node in instance.view["nodes"] if "myself" in node["flags"])
    derived = announced if instance.live["tls-cluster"] == "yes" else instance.ports["plain"] + _BUS_OFFSET
    listening = int(instance.live["cluster-port"]) or int(instance.stored.get("cluster-port", "0")) or derived
    return {"cluster-port": str(listening), "cluster-announce-bus-port": str(announced)}


def usual_interval(instance: Instance) -> str:
    live = instance.live[PING_INTERVAL]
    return instance.stored.get(PING_INTERVAL, "0") if live == HURRIED else live


def announce(client: Client, instance: Instance, rounds: int = 1) -> None:
    """Ping every peer now. Only a ping tells it this node's ports, and the next could be many seconds away."""

    def progress() -> tuple[int, int]:
        info = parse_info(client.call("CLUSTER", "INFO"))
        return int(info.get("cluster_stats_messages_ping_sent", 0)), int(info["cluster_known_nodes"]) - 1

    sent, peers = progress()
    deadline = time.monotonic() + rounds
    client.call("CONFIG", "SET", PING_INTERVAL, HURRIED)
    try:
        while progress()[0] < sent + rounds * peers and time.monotonic() < deadline:
            time.sleep(0.02)
    finally:
        client.call("CONFIG", "SET", PING_INTERVAL, usual_interval(instance))


def reannounce(client: Client, instance: Instance, request: Request) -> None:
    """Make the replicas dial this primary anew. Only a change of its ports does that, so one is faked."""
    name = "cluster-announce-tls-port"
    proper = client.config(name)[name]
    for port in (request.plain_port, proper):
        client.call("CONFIG", "SET", name, port)
        announce(client, instance, rounds=3)


def now(client: Client) -> int:
    """Return the server's time in milliseconds, as CLUSTER LINKS counts it."""
    seconds, microseconds = client.call("TIME")
    return int(seconds) * 1000 + int(microseconds) // 1000


def await_new_links(client: Client, instance: Instance, request: Request, since: int) -> None:
    """Wait until every peer has replaced its link to this node: one from before the switch is still plaintext."""

    def old() -> str | None:
        links = [pairs(link) for link in client.call("CLUSTER", "LINKS")]
        count = sum(link["direction"] == "from" and link["create-time"] < since for link in links)
        return f"{count} are still the old ones" if count else None

    _wait(client, instance, request, old, "its peers to replace their bus links")


def await_agreement(client: Client, instance: Instance, request: Request) -> None:
    """Wait until this node sees every node in good health, with the ports of the stage, and replicates by them."""
    shown = {
        (
            0 if request.stage == "removed" else one.plain_port,
            one.plain_port if request.stage == "plain" else one.tls_port,
        )
        for one in request.peers
    }

    def disagreement() -> str | None:
        for node in observe(client)["nodes"]:
            # Valkey 8 goes on showing its own plain port after closing it, though its peers are told the truth.
            if "myself" not in node["flags"] and (node["plaintext_port"], node["port"]) not in shown:
                return f"{label(node)} is not known by the ports of that stage"
        primary = replication.upstream(replication.observe(client))
        if primary and primary != moved(primary, request.peers, secure=links_use_tls(request.stage, clustered=True)):
            return f"it still replicates from {primary}"
        return obstacle(client)

    _wait(client, instance, request, disagreement, f"the whole cluster to be at the stage '{request.stage}'")


def _wait(client: Client, instance: Instance, request: Request, seen: Callable[[], str | None], expected: str) -> None:
    wait_for(
        seen,
        where=f"The server at {client.login.address}",
        expected=expected,
        seconds=request.seconds,
        advice="Check that every node took the step, and reaches the others' bus and TLS ports. Then run again.",
        log=lambda: log_tail(str(Path(instance.live["dir"], instance.live["logfile"]))),
    )
