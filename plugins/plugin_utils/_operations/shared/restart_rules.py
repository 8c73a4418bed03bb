"""Which instances need a restart, and whether they may have it. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from ....module_utils._replication.observe import online
from ..._model.actions import Call
from ..._model.fleet import Fleet, Node
from ..._model.state import Label
from ..._resources.config import Modules, Settings, SomeSettings
from ..._topology.successors import Successors
from ..._validation.running_versions import refuse_restarts
from ..._wording import name_some, refuse
from .switchovers import choose_successor, needs_switchover


def pending(node: Node) -> list[str]:
    """Return what waits for a restart of the data server."""
    server = node.main
    if not (node.has_server and server.serving and server.state.server):
        return []
    labels: tuple[Label, ...] = ("modules", "settings", "tls")
    names = [name for label in labels for name in server.predicted(label).pending_restart]
    # The directive only pins the port that an adopted node's bus is on already.
    if server.setup.bus_port == node.spec.topology.bus_port:
        names = [name for name in names if name != "cluster-port"]
    running, command = PurePosixPath(server.state.server.executable or ""), server.state.service.command[:1]
    moved = command and PurePosixPath(command[0]).name == running.name and PurePosixPath(command[0]) != running
    others = {
        "the program's path": moved and server.state.program.starts_next,
        "becoming the primary again": server.state.hand_back,
        "a unix socket and an ACL file": server.spec.lacks_socket_or_acl_file,
        "a umask that keeps its rewritten files private": server.spec.open_umask,
    }
    return [*names, *(reason for reason, holds in others.items() if holds)]


def waiting_calls(node: Node) -> list[Call]:
    """Return the calls that have written what waits for a restart of the data server."""
    calls: dict[Label, Call] = {"modules": Modules(), "settings": Settings()}
    return [call for label, call in calls.items() if node.server.predicted(label).pending_restart]


def written_calls(node: Node) -> list[Call]:
    """Like ``waiting_calls``, but these apply no variable: they write only what the file has already."""
    modules, settings = node.server.predicted("modules"), node.server.predicted("settings")
    calls: list[Call] = [Modules()] if modules.pending_restart and not modules.changed else []
    names = [name for name in settings.pending_restart if name not in settings.changed_settings]
    return [*calls, SomeSettings(names)] if names else calls


def sentinel_is_behind(node: Node, tls_changes: bool) -> bool:
    """A Sentinel reads its certificate and its directives only at start. It holds no data, so it needs no consent.

    ``tls_changes`` is the answer while its TLS files are still to be changed, so that it cannot be predicted.
    """
    if not (node.sentinel and node.sentinel.serving):
        return False
    # A Sentinel rewrites its file at any time, and under an open umask that makes its passwords readable.
    if node.sentinel.spec.open_umask or (node.sentinel.spec.lacks_socket_or_acl_file and node.spec.allow_restart):
        return True
    required = node.sentinel.predicted("tls").restart_required
    return node.has_tls and (tls_changes if required is None else required)


def require_restartable(fleet: Fleet, due: Sequence[Node], settings_apply_first: bool, upgrades: bool = False) -> None:
    """Refuse restarts of data servers that would lose data, or leave a primary without a successor."""
    refuse(() if upgrades else refuse_restarts(fleet, due))
    clustered = fleet.spec.topology.mode == "cluster"
    successors = Successors.among([node for node in fleet.servers if clustered or node.server.serving])
    watched = any(node.sentinel for node in fleet.nodes)
    refuse(
        (node.name, reason)
        for node in due
        for reason in _refuse(node, successors, watched, node.server.spec.settings if settings_apply_first else {})
    )


def _refuse(node: Node, successors: Successors, watched: bool, declared: Mapping[str, str | None]) -> Iterator[str]:
    server, mode = node.server, node.spec.topology.mode
    if not (server.serving and server.state.replication):
        yield "No server of this collection runs here, so there is none to restart. Run site."
    elif needs_switchover(mode, server.state):
        if mode == "sentinel" and not watched:
            yield "This primary restarts only after a failover. Include a host with a Sentinel in the run."
        elif mode != "sentinel" and choose_successor(mode, server.state, successors) is None:
            replicas = name_some([str(replica) for replica in online(server.state.replication)])
            yield f"This primary restarts only after a failover. Include one of its replicas in the run: {replicas}."
    elif server.has_data and not (server.primary or node.spec.allow_data_loss or _persists(node, declared)):
        yield (
            "A restart would empty this server, which has keys but no snapshots, append-only file or replica. Turn on "
            "'save' or 'appendonly' in valkey_server_settings and run site, or set valkey_server_allow_data_loss: true."
        )


def _persists(node: Node, declared: Mapping[str, str | None]) -> bool:
    values = {**node.server.state.settings, **{name: value for name, value in declared.items() if value is not None}}
    return any(values[name].lower() not in ("", "no") for name in ("save", "appendonly"))
