"""Which instances restart, in what order, and whether that is safe. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from ...module_utils._config.hazards import DATA_NAMES
from ...module_utils._replication.address import Address
from ...module_utils._replication.observe import online
from .._topology.successors import Successors
from .._wording import name_some
from .node import Data, Node, Run
from .topology import sentinels_are_broken


def pending(node: Node) -> list[str]:
    """Return what waits for a restart of the data server."""
    server = node.server
    if not server.serving:
        return []
    names = [name for label in ("settings", "tls") for name in server.rehearsal(label).get("pending_restart", [])]
    # The directive only pins the port that an adopted node's bus is on already.
    if server.survey["found"]["bus_port"] == node.declared["topology"]["bus_port"]:
        names = [name for name in names if name != "cluster-port"]
    running = PurePosixPath(server.survey["server"]["executable"] or "")
    command = server.survey["service"]["command"][:1]
    moved = command and PurePosixPath(command[0]).name == running.name and PurePosixPath(command[0]) != running
    others = {
        "the program's path": moved,
        "taking the primary's place back": server.survey["hand_back"],
        "a unix socket and an ACL file": server.declared["unsettled"],
    }
    return [*names, *(reason for reason, holds in others.items() if holds)]


def servers_due(nodes: Sequence[Node], run: Run) -> list[Node]:
    """Return the nodes whose data server restarts in this run, replicas first."""
    allowed = [node for node in nodes if node.declared["allow_restart"] or not node.server.in_service]
    needed = [node for node in allowed if "server" in run.roles and pending(node)]
    due = {"all": nodes, "done": [], None: needed}[run.restart]
    return sorted(due, key=lambda node: (node.server.survey["hand_back"], not node.server.is_linked))


def sentinels_due(nodes: Sequence[Node], run: Run) -> list[Node]:
    """A Sentinel reads its certificate and its directives only at start. It holds no data, so it needs no consent."""
    if not {"server", "tls", "topology"} & set(run.roles):
        return []
    serving = [node for node in nodes if "sentinel" in node.instances and node.instances["sentinel"].serving]
    return [node for node in serving if run.restart == "all" or (not run.restart and _sentinel_is_behind(node, run))]


def _sentinel_is_behind(node: Node, run: Run) -> bool:
    sentinel = node.instances["sentinel"]
    if sentinel.declared["unsettled"] and node.declared["allow_restart"]:
        return True
    return node.has_tls and bool(sentinel.rehearsal("tls").get("restart_required", "tls" in run.roles))


def sentinel_left_stopped(declared: Data, surveys: list[Data]) -> bool:
    """A Sentinel's file is edited between a stop and a start, and a run may have ended there. It holds no data."""
    sentinel = Node.pair(declared, surveys).instances.get("sentinel")
    # Between these stages enable_tls stops all Sentinels on purpose, and starts them itself.
    if sentinel is None or sentinel.declared["stage"] in ("added", "switched"):
        return False
    return bool(sentinel.managed and sentinel.survey["service"]["enabled"] and not sentinel.running)


def turns(
    servers: Sequence[Node], sentinels: Sequence[Node], nodes: Sequence[Node], members: Sequence[str]
) -> list[dict[str, Any]]:
    """Return the restarts in order, each with the health that it waits for before and after."""
    declared = nodes[0].declared
    topology, absent = declared["topology"], len(declared["fleet"]["absent"])
    others = len(members) - absent - 1
    peers = _other_sentinels(topology)
    watched = {"healthy": True, "sentinel": {"name": topology["sentinel_name"], "peers": peers, "replicas": others}}
    watchers = [node for node in nodes if "sentinel" in node.instances]
    broken = sentinels_are_broken(nodes)
    replicas = int(topology["mode"] in ("replication", "sentinel") and others > 0)
    gate = {"healthy": True, "members": others + 1, "missing": absent, "replicas": replicas}
    watcher = {"watcher": watchers[0].name, "watcher_gate": watched} if watchers else {}
    return [
        *({"host": node.name, "kind": "sentinel", "gate": {} if broken else watched} for node in sentinels),
        *({"host": node.name, "kind": "server", "gate": gate, **watcher} for node in servers),
    ]


def hand_over(survey: Data, hosts: Sequence[Data]) -> dict[str, Any]:
    """Return how a server gives way before it restarts, from its survey at that moment.

    Without a ``way`` it is no primary, or has no replica. The ``successor`` takes its place, and with ``hand_back``
    returns it, as is also owed after an interrupted restart. ``hosts`` are the declarations of the run.
    """
    mode, seen = hosts[0]["topology"]["mode"], survey["replication"]
    addresses = {host["name"]: Address(host["address"], host["instances"]["server"]["link_port"]) for host in hosts}
    if not _gives_way(mode, seen):
        leader = next((name for name, address in addresses.items() if address.as_dict() == seen["primary"]), None)
        return {"way": None, "successor": leader, "hand_back": bool(survey["hand_back"] and leader)}
    successor = _successor(mode, survey, Successors(addresses))
    return {"way": mode, "successor": successor, "hand_back": mode == "replication"}


def _gives_way(mode: str, seen: Data) -> bool:
    return mode != "standalone" and not seen["primary"] and bool(online(seen))


def _successor(mode: str, survey: Data, successors: Successors) -> str | None:
    if mode == "cluster":
        return successors.in_cluster(survey["cluster"])
    return successors.in_replication(survey["replication"])


def refuse_restarts(nodes: Sequence[Node], due: Sequence[Node], as_it_is: bool) -> Iterator[tuple[str, str]]:
    """Yield hosts and reasons. ``as_it_is`` says that the declared directives will not be applied first."""
    for node in nodes:
        yield from ((node.name, reason) for reason in _refuse_new_data_paths(node))
    if not due:
        return
    clustered = nodes[0].declared["topology"]["mode"] == "cluster"
    successors = Successors({node.name: node.link_address for node in nodes if clustered or node.server.serving})
    watched = any("sentinel" in node.instances for node in nodes)
    for node in due:
        yield from ((node.name, reason) for reason in _refuse_restart(node, successors, watched, as_it_is))


def _refuse_restart(node: Node, successors: Successors, watched: bool, as_it_is: bool) -> Iterator[str]:
    server = node.server
    mode, seen = node.declared["topology"]["mode"], server.survey["replication"]
    if not server.serving:
        yield "No server of this collection runs here, so there is none to restart. Run site."
    elif _gives_way(mode, seen):
        if mode == "sentinel" and not watched:
            yield "This primary restarts only after a failover. Include a host with a Sentinel in the run."
        elif mode != "sentinel" and _successor(mode, server.survey, successors) is None:
            replicas = name_some([str(replica) for replica in online(seen)])
            yield f"This primary restarts only after a failover. Include one of its replicas in the run: {replicas}."
    elif server.has_data and not (seen["primary"] or node.declared["allow_data_loss"] or _persists(node, as_it_is)):
        yield (
            "A restart would empty this server, which has keys but no snapshots, append-only file or replica. Turn on "
            "'save' or 'appendonly', or set valkey_server_allow_data_loss: true."
        )


def _persists(node: Node, as_it_is: bool) -> bool:
    live, declared = node.server.survey["settings"], {} if as_it_is else node.server.declared["settings"]
    values = [live[name] if declared.get(name) is None else declared[name] for name in ("save", "appendonly")]
    return any(value.lower() not in ("", "no") for value in values)


def unsaved_roles(nodes: Sequence[Node]) -> Iterator[tuple[str, str]]:
    """Yield hosts and reasons. Sentinel has each server save its role after a failover, and ignores a failure."""
    for node in nodes:
        if node.server.rehearsal("link").get("role_changed"):
            yield node.name, "Its file names another primary than the one it has. See that its disk has room; run site."


def blocker(sentinels: Sequence[Node], lost: Sequence[str]) -> str | None:
    """Return why nothing may restart now. Unlike a refusal, this lets the rest of the run go ahead."""
    if lost:
        return (
            f"Nothing is restarted, because {name_some(lost)} failed or could not be reached. Mend that, or list "
            "hosts that are dead in valkey_fleet_absent; then run again."
        )
    if not sentinels:
        return None
    topology = sentinels[0].declared["topology"]
    left = _other_sentinels(topology)
    needed = max(topology["quorum"], topology["sentinel_count"] // 2 + 1)
    if left >= needed:
        return None
    return (
        f"Restarting a Sentinel would leave {left} where a failover takes {needed}. Bring the absent ones "
        f"back; or accept a moment without failover, stop the Sentinel on {sentinels[0].name} and run site."
    )


def _other_sentinels(topology: Data) -> int:
    """Return how many Sentinels are left while one restarts."""
    return int(topology["sentinel_count"] - topology["sentinels_absent"] - 1)


def _refuse_new_data_paths(node: Node) -> Iterator[str]:
    """Any later restart, a crash included, would make the server look for its data under the new name."""
    server = node.server
    for name, default in DATA_NAMES.items():
        current = server.survey["settings"].get(name) or server.stored.get(name, default)
        if server.has_data and server.declared["settings"].get(name) not in (None, current):
            yield (
                f"valkey_server_settings: with another '{name}' the server would start empty. Keep the old value; or "
                "stop the server, and rename the files and edit that directive by hand."
            )
