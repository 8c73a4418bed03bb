"""A witness runs a Sentinel and no data server. One that it still had would be left out of every change. Pure."""

from __future__ import annotations

from .._model.fleet import Fleet
from .._model.state import InstanceState
from .._wording import refuse


def require_only_sentinels(fleet: Fleet) -> None:
    witnesses = ((node.name, node.undeclared) for node in fleet.nodes if not node.has_server)
    refuse((host, reason) for host, server in witnesses if server and (reason := describe_server(host, server.state)))


def describe_server(host: str, state: InstanceState) -> str | None:
    """Return what is wrong with the data server of a witness, unless there is none or it stays stopped."""
    if not (state.running or state.service.enabled):
        return None
    found = "runs here" if state.running else "would start here at the next boot"
    stop = f"run 'systemctl disable --now {state.service.name}'"
    if state.replication and state.replication["replicas"] and not state.replication["primary"]:
        advice = (
            f"It is a primary. Remove that variable, run switchover with -e valkey_member={host}, and set it again."
        )
    elif state.record or (state.replication and state.replication["primary"]):
        advice = (
            f"Remove that variable; or {stop}, which keeps its data files, and send SENTINEL RESET to each Sentinel, "
            "one at a time."
        )
    else:
        advice = f"If nothing needs it, {stop}. To run beside it, give this host a valkey_server_instance."
    return f"valkey_topology_sentinel_only is set, but a data server {found}. {advice}"
