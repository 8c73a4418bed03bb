"""Bringing one running data server to a stage: what differs, what is refused, and the order of the changes."""

from __future__ import annotations

from dataclasses import dataclass

from .._config import hazards, live, material, reload
from .._config.declared import without_missing
from .._config.document import Edit, render, replace_entries
from .._config.names import canonical
from .._config.plan import Plan, file_differences, live_differences, with_values
from .._config.stored import edit_for
from .._connection import Client
from .._errors import KeyfleetError
from .._files import require_writable
from .._replication import steps
from .._replication.address import Address
from .._rotation.connections import describe, kind_of, label
from .._servers import CLUSTER_NOTE
from . import bus, connections
from .instance import Instance
from .request import Request
from .stages import DEFAULTS, STAGES, directives, links_use_tls

# These need no TLS reload, and no handshake check may come between them and the change that they belong to.
_LINK_FLAGS = ("tls-replication", "tls-cluster")
_CLOSED_AT = {"plain": "tls", "removed": "plain"}


@dataclass(frozen=True)
class Change:
    """``primary`` is whom a replica outside a cluster follows afterwards. ``closed`` names a port that is shut then."""

    plan: Plan
    edits: list[Edit]
    primary: Address | None
    closed: str | None


def prepare(client: Client, instance: Instance, request: Request, check_mode: bool) -> Change:
    """Return the change, or refuse it. Touches nothing."""
    _require_neighbour(instance, request, client.login.address)
    if instance.clustered and bus.PING_INTERVAL not in instance.live:
        raise KeyfleetError(f"The server at {client.login.address} {CLUSTER_NOTE}")
    decided = directives("server", instance.clustered, request.stage, request.plain_port, request.tls_port)
    given = without_missing(request.material, request.optional, live.present(client, request.optional))
    if request.stage == "plain":
        given = dict.fromkeys(given)
    wanted = {**given, **bus.pins(instance), **decided}
    values = {**with_values(wanted), **{name: DEFAULTS[name] for name in decided if decided[name] is None}}
    # The one directive that cannot be set live. The running server already behaves as it says.
    values.pop("cluster-port", None)
    if bus.PING_INTERVAL in instance.live:
        values[bus.PING_INTERVAL] = bus.usual_interval(instance)
    plan = Plan(file_differences(wanted, instance.stored), live_differences(values, live.read(client, values), {}))
    live.try_values(client, plan.live)
    _check_material(plan, {**instance.live, **plan.live}, check_mode)

    edits = [edit_for(instance.document, name, value) for name, value in plan.file.items()]
    primary = None
    if not instance.clustered:
        if instance.primary:
            primary = request.primary(instance.primary, secure=links_use_tls(request.stage, clustered=False))
        if primary != instance.stored_primary:
            lines = [["replicaof", primary.host, str(primary.port)]] if primary else []
            edits.append(Edit(lambda entry: canonical(entry.name) == "replicaof", lines))
    if render(instance.document, edits) != instance.document.content:
        require_writable(instance.document.path)
    change = Change(plan, edits, primary, _CLOSED_AT.get(request.stage))
    if change.closed and instance.ports[change.closed] and not request.disconnect:
        _require_unused(client, instance, change)
    return change


def apply(client: Client, instance: Instance, change: Change) -> None:
    """A port is in the file only while it is open, so the file always tells how to reach the server."""
    plan = change.plan
    if change.closed:
        replace_entries(instance.document, change.edits, check_mode=False)
    values = {**instance.live, **plan.live}
    loaded = material.signatures(values) if plan.reload else {}
    if plan.reload:
        # Opening the port alone can revive an old certificate. Setting its path, even unchanged, is the reload.
        reload.apply_proved(client, {"tls-cert-file": values["tls-cert-file"], **plan.live}, instance.live)
        material.record_load(instance.document.path, loaded)
    elif plan.live:
        live.apply(client, plan.live, instance.live)
    if change.primary and change.primary != instance.primary:
        steps.join(client, change.primary)
    if not change.closed:
        replace_entries(instance.document, change.edits, check_mode=False)


def left_behind(client: Client, instance: Instance, change: Change) -> list[connections.Fields]:
    """Return the connections on the port that is shut. A cluster's replicas leave it by themselves."""
    found = connections.by_port(client, instance.ports)[change.closed] if change.closed else []
    return [one for one in found if not (instance.clustered and kind_of(one) == "replica")]


def _require_neighbour(instance: Instance, request: Request, address: str) -> None:
    for name, port in (("plain", request.plain_port), ("tls", request.tls_port)):
        if instance.ports[name] not in (0, port):
            raise KeyfleetError(
                f"The server at {address} listens on {instance.ports[name]}, not on {port}. Correct {name}_port."
            )
    start, end = STAGES.index(instance.stage), STAGES.index(request.stage)
    if abs(end - start) > 1:
        raise KeyfleetError(
            f"The server at {address} is at the stage '{instance.stage}', and moves one stage at a time. Bring the "
            f"whole fleet to '{STAGES[start + (1 if end > start else -1)]}' first."
        )


def _check_material(plan: Plan, values: dict[str, str], check_mode: bool) -> None:
    """In check mode a missing file is only a warning, since the earlier task that makes it did not run either."""
    loading = [name for name in plan.names if material.causes_load(name) and name not in _LINK_FLAGS]
    plan.reload = material.tls_is_on(values) and bool(loading)
    if not plan.reload:
        return
    hazards.require_complete_tls(values)
    for name, path in material.paths(values).items():
        if not path.exists():
            plan.warnings.append(f"'{name}' needs {path}, which does not exist. Install it, or correct content.")
    if plan.warnings and not check_mode:
        raise KeyfleetError(plan.warnings[0])
    material.require_fit(values)


def _require_unused(client: Client, instance: Instance, change: Change) -> None:
    if users := left_behind(client, instance, change):
        named = ", ".join(label(describe(one)) for one in users[:9])
        raise KeyfleetError(
            f"The server at {client.login.address} has {len(users)} connections on the port that would be closed, "
            f"among them {named}. Move them to the other port, or allow them to be disconnected."
        )
