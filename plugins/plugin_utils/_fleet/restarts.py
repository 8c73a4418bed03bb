"""Which servers restart, in what order, and whether that is safe. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from .node import Node, Run

_DATA_PATHS = ("dbfilename", "appenddirname", "appendfilename")


def pending(node: Node) -> list[str]:
    """Return what waits for a restart of the data server."""
    server = node.server
    if not server.serving:
        return []
    names = [name for label in ("settings", "tls") for name in server.rehearsal(label).get("pending_restart", [])]
    running = PurePosixPath(server.survey["server"]["executable"] or "")
    command = server.survey["service"]["command"][:1]
    moved = command and PurePosixPath(command[0]).name == running.name and PurePosixPath(command[0]) != running
    return [*names, *(["the program's path"] if moved else [])]


def due(nodes: Sequence[Node], run: Run) -> list[Node]:
    """Return the nodes whose data server restarts in this run."""
    if "server" not in run.roles:
        return []
    allowed = [node for node in nodes if node.declared["allow_restart"] or not node.server.in_service]
    return list(nodes) if run.restart else [node for node in allowed if pending(node)]


def refuse_restart(node: Node, as_it_is: bool) -> Iterator[str]:
    """``as_it_is`` says that the declared directives will not be applied first."""
    server = node.server
    if not server.serving:
        yield "No server of this collection runs here, so there is none to restart. Run site."
        return
    if not server.has_data or node.declared["allow_data_loss"]:
        return
    live = server.survey["settings"]
    declared = {} if as_it_is else server.declared["settings"]
    values = [declared.get(name) if declared.get(name) is not None else live[name] for name in ("save", "appendonly")]
    if not any(value.lower() not in ("", "no") for value in values):
        yield (
            "A restart would empty this server, which has keys but no snapshots, append-only file or replica. Turn on "
            "'save' or 'appendonly', or set valkey_server_allow_data_loss: true."
        )


def refuse_new_data_paths(node: Node) -> Iterator[str]:
    """Any later restart, a crash included, would make the server look for its data under the new name."""
    for name in _DATA_PATHS:
        if node.server.has_data and name in pending(node):
            yield (
                f"valkey_server_settings: with another '{name}' the server would start empty. Keep the old value; or "
                "stop the server and rename the files."
            )
