"""What keeps a step of enable_tls from being taken. Pure."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._rotation.connections import label
from ...module_utils._transport.stages import reaches
from .._wording import name_some
from .seen import Fleet, Seen

_PORT_NAMES = {"plain": "plain", "tls": "TLS"}


def unfit(fleet: Fleet) -> list[str]:
    """Return what stands in the way of every step."""
    errors = [f"{one}: {problem}" for one in fleet.instances for problem in _problems(fleet, one)]
    members = max((one.cluster["members"] for one in fleet.servers if one.cluster), default=0)
    if members > len(fleet.servers):
        errors.append(
            f"The cluster has {members} nodes, and only {len(fleet.servers)} take part. All must move together: "
            "include the others, or have the cluster forget those that are gone."
        )
    if not fleet.clustered and all(one.running and one.role == "replica" for one in fleet.servers):
        errors.append("No host is a primary. Include the primary in the fleet: its replicas cannot move without it.")
    for stage in ("added", "switched"):
        behind = [str(one) for one in fleet.instances if not reaches(one.stage, stage)]
        if behind and fleet.beyond(stage):
            errors.append(
                f"Part of the fleet is beyond the stage '{stage}', which {name_some(behind)} has not reached. No step "
                "leads to that. Bring those to the same stage with the module keyfleet.valkey.valkey_transport."
            )
    return errors


def users_of(fleet: Fleet, port: str, *, peers_too: bool) -> list[str]:
    """Return a line for each instance that has connections on its ``plain`` or ``tls`` port."""
    lines = []
    for one in fleet.instances:
        listed = one.connections[port]
        if named := [label(each) for each in listed if peers_too or each["kind"] == "client"]:
            more = f", of {one.connection_counts[port]} in all" if one.connection_counts[port] > len(listed) else ""
            number = one.plain_port if port == "plain" else one.tls_port
            lines.append(f"{one}, {_PORT_NAMES[port]} port {number}: {name_some(named)}{more}.")
    return lines


def still_used(port: str, users: list[str]) -> list[str]:
    other = _PORT_NAMES["tls" if port == "plain" else "plain"]
    advice = f"Move them to the {other} port, or cut them off with -e valkey_tls_disconnect=true."
    return [f"The {_PORT_NAMES[port]} port would be closed, and these still use it. {advice}", *users]


def _problems(fleet: Fleet, one: Seen) -> Iterator[str]:
    if one.kind == "server" and not one.running:
        yield "it is not running. Start it."
    if one.plain_port == one.tls_port or not (one.plain_port or one.stage == "removed"):
        yield "it needs a plain port and another one for TLS. Declare both."
        return
    for name, declared in (("plain", one.plain_port), ("tls", one.tls_port)):
        if one.ports[name] not in (0, declared):
            yield f"its {_PORT_NAMES[name]} port is {one.ports[name]}, but {declared} is declared. Correct that."
    if len(one.monitored) > 1:
        yield f"it monitors {', '.join(one.monitored)}, and can only move all at once. Give each set its own Sentinels."
    if one.primary and not fleet.clustered and fleet.dialled(one) is None:
        yield f"its primary {one.primary} is not a host of this fleet by address and port. Include it."
