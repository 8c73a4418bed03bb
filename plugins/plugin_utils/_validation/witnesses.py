"""A witness runs a Sentinel and no data server. One that it still had would be left out of every change. Pure."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from .._model.fleet import Fleet, Node
from .._model.state import InstanceState
from .._wording import refuse
from .foreign import watched_set


def require_only_sentinels(fleet: Fleet) -> None:
    refuse((node.name, reason) for node in fleet.nodes for reason in refuse_server(node))


def require_declared_witnesses(fleet: Fleet) -> None:
    """Adoption would otherwise take such a host for a new one."""
    advice = "A Sentinel runs here, and no data server. Set valkey_topology_sentinel_only: true for this host."
    adopting = any(node.main.adopting for node in fleet.nodes)
    refuse((node.name, advice) for node in fleet.nodes if adopting and as_witness(node))


def refuse_server(node: Node) -> Iterator[str]:
    """A witness may keep the files of a data server that stays stopped."""
    state = node.undeclared.state if node.undeclared and not node.has_server else None
    if state and (state.running or state.service.enabled):
        found = "runs here" if state.running else "would start here at the next boot"
        yield f"A data server {found}, and valkey_topology_sentinel_only allows none. {_way_out(node.name, state)}"


def servers_left_out(fleet: Fleet) -> dict[str, str]:
    """After ``look_for_server``: return the witnesses on which a data server runs, each with what to do."""
    advice = "A data server runs here, and was left out. Run this again without valkey_topology_sentinel_only."
    seen = {host: results.states().get("server") for host, results in fleet.results.items()}
    return {host: advice for host, state in seen.items() if state and state.running}


def as_witness(node: Node) -> Node | None:
    """Return a host as a witness, if it is declared with a data server but runs only somebody's Sentinel."""
    server, sentinel = node.main, node.sentinel or node.undeclared
    if not (node.has_server and sentinel) or server.state.record or sentinel.state.record:
        return None
    if server.state.in_service or server.has_data or "replicaof" in server.stored:
        return None
    spec = replace(node.spec, instances={"sentinel": sentinel.spec}, undeclared=server.spec)
    witness = Node(spec, {"sentinel": sentinel}, server)
    return witness if watched_set(witness) else None


def _way_out(host: str, state: InstanceState) -> str:
    view, stop = state.replication, f"run 'systemctl disable --now {state.service.name}'"
    if view and view["replicas"] and not view["primary"]:
        return f"It is a primary. Remove that variable, run switchover with -e valkey_member={host}, and set it again."
    if state.record or (view and view["primary"]):
        return (
            f"Remove that variable; or {stop}, which keeps its data files, and send SENTINEL RESET to each Sentinel, "
            "one at a time."
        )
    return f"If nothing needs it, {stop}. To run beside it, give this host a valkey_server_instance."
