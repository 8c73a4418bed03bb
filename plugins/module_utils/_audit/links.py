"""Whom a running instance dials, with which login, and under which ids and addresses its peers know it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._acl.user import DEFAULT, hash_password
from .._cluster import observe as cluster
from .._cluster.nodes import ailment, label
from .._config.document import Document
from .._connection import Client, pairs
from .._handshake import handshake, outgoing_files
from .._sentinel.observe import monitored
from .._sentinel.stored import own_values, primaries, watch_values
from .users import digest

_LONGEST_TRIAL = 3.0


@dataclass(frozen=True)
class Dialler:
    """An instance as its peers' client. It never logs in to a peer: a refusal would be left in that peer's log."""

    values: Mapping[str, str] = field(repr=False)
    key: str = field(repr=False)
    timeout: float
    files_in_use: bool
    """Whether a handshake with the files on disk says anything about the running server."""

    @property
    def tls(self) -> bool:
        return self.values.get("tls-replication", "no").lower() == "yes"

    def link(self, kind: str, user: str | None, password: str | None, trial: bool, **end: Any) -> dict[str, Any]:
        problem = None
        if trial and self.tls and self.files_in_use:
            timeout = min(self.timeout, _LONGEST_TRIAL)
            problem = handshake(end["host"], end["port"], timeout=timeout, **outgoing_files(self.values)).problem
        secret = digest(self.key, user or DEFAULT, hash_password(password)) if password else None
        return {**end, "kind": kind, "tls": self.tls, "user": user or None, "password": secret, "problem": problem}


def stored_link_users(document: Document, stored: Mapping[str, str]) -> list[str]:
    """Return the users that the links of an instance that cannot be asked log in as, by its file."""
    watching = {watch_values(document, name).get("auth-user", "") for name in primaries(document)}
    return sorted(filter(None, {*watching, *_replication_users(stored)}))


def _replication_users(values: Mapping[str, str]) -> list[str]:
    user = values.get("primaryuser")
    return [user or DEFAULT] if user or values.get("primaryauth") else []


def describe_server(client: Client, info: Mapping[str, str], dialler: Dialler) -> dict[str, Any]:
    values = dialler.values
    user, password = values.get("primaryuser"), values.get("primaryauth")
    # A chain of replicas shares one replication id, so that id identifies only servers that have replicas.
    history = f"history {info['master_replid']}"
    found: dict[str, Any] = {
        "role": "primary" if info["role"] == "master" else "replica",
        "ids": [info["run_id"], *([history] if info["connected_slaves"] != "0" else [])],
        "announced": list(filter(None, [values.get("replica-announce-ip")])),
        "link_users": _replication_users(values),
    }
    if found["role"] == "replica":
        up = info["master_link_status"] == "up"
        end = {"host": info["master_host"], "port": int(info["master_port"]), "id": history if up else None}
        end["syncing"] = info["master_sync_in_progress"] == "1"
        found["links"] = [dialler.link("replication", user, password, True, up=up, **end)]
    if info.get("cluster_enabled") == "1":
        found.update(_describe_cluster(cluster.observe(client), values))
    return found


def _describe_cluster(view: Mapping[str, Any], values: Mapping[str, str]) -> dict[str, Any]:
    members = [node for node in view["nodes"] if "handshake" not in node["flags"]]
    myself = next(node for node in members if node["id"] == view["id"])
    endpoint = {"ip": myself["address"], "hostname": myself["hostname"]}
    return {
        "announced": list(filter(None, [endpoint.get(values.get("cluster-preferred-endpoint-type", "ip"))])),
        "cluster": {
            "id": min(node["id"] for node in members),
            "bus_port": myself["bus_port"],
            "ailing": sorted(f"{label(node)} is {words}" for node in members if (words := ailment(node))),
        },
    }


def describe_sentinel(client: Client, document: Document, dialler: Dialler) -> dict[str, Any]:
    """A Sentinel shows none of its logins, but writes each to its file at once."""
    own = own_values(document)
    links = list(_sentinel_links(client, document, own, dialler))
    return {
        "role": "sentinel",
        "ids": list(filter(None, [own.get("myid")])),
        "announced": list(filter(None, [own.get("announce-ip")])),
        "link_users": sorted({link["user"] for link in links if link["user"] and link["kind"] == "monitor"}),
        "links": links,
    }


def _sentinel_links(
    client: Client, document: Document, own: Mapping[str, str], dialler: Dialler
) -> Iterator[dict[str, Any]]:
    peering = own.get("sentinel-user"), own.get("sentinel-pass") or dialler.values.get("requirepass")
    for name, primary in monitored(client).items():
        watch = watch_values(document, name)
        watching = watch.get("auth-user"), watch.get("auth-pass")
        replicas, peers = client.call_many([["SENTINEL", "REPLICAS", name], ["SENTINEL", "SENTINELS", name]])
        yield dialler.link("monitor", *watching, True, **_end(primary))
        yield from (dialler.link("monitor", *watching, False, **_end(pairs(row))) for row in replicas)
        yield from (dialler.link("peer", *peering, False, **_end(pairs(row))) for row in peers)


def _end(fields: Mapping[str, str]) -> dict[str, Any]:
    up = {"s_down", "disconnected"}.isdisjoint(fields["flags"].split(","))
    return {
        "host": fields["ip"],
        "port": int(fields["port"]),
        "id": fields["runid"] or None,
        "up": up,
        "syncing": False,
    }
