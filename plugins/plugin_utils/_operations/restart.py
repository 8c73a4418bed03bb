"""restart: restart every instance, one at a time, and change nothing else."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._errors import KeyfleetError
from .._model.fleet import Fleet, Node
from .._model.plan import Change, Ending, Plan, Request
from .._resources.inspection import inspect
from .._resources.store import read_store
from .._topology import health, stale
from .._topology.links import plan_links
from .._validation.fleet import require_manageable, require_sound_specs
from .._wording import by_message
from .shared import preview, restart_rules, rolling, summary

_UNSAVED_ROLE = "Its file names another primary than the one it has. See that its disk has room; run site."


def plan(fleet: Fleet, request: Request) -> Plan:
    if request.phase is None:
        return Plan([read_store(fleet), inspect()], then=["sentinels"])
    if request.phase == "sentinels":
        start = rolling.start_stopped_sentinels(fleet)
        return Plan([] if start.is_empty else [start, inspect()], then=["restarts"])
    require_manageable(fleet, roles=())
    require_sound_specs(fleet, roles=())
    if request.phase == "restarts":
        return _restart(fleet, request)
    if request.phase == "spread" and (promotions := rolling.spread_primaries(fleet)):
        return Plan([*promotions, read_store(fleet), inspect()], then=["proof"])
    _require_health(fleet)
    return Plan(ending=_ending(fleet, request))


def _restart(fleet: Fleet, request: Request) -> Plan:
    # Only for its refusals: replicas that follow different primaries, for instance, must not be restarted.
    plan_links(fleet, whole=True)
    restart_rules.require_restartable(fleet, fleet.servers, settings_apply_first=False)
    stale.require_none_in_cluster(stale.find(fleet))
    sentinels = [] if _why_only_servers(fleet) else _running_sentinels(fleet)
    turns = rolling.server_restarts(fleet, fleet.servers)
    restarts = [
        *rolling.sentinel_restarts(fleet, sentinels, only_files=True),
        *(replace(each, rewrites=restart_rules.written_calls(fleet.by_name[each.host])) for each in turns),
    ]
    changes = [Change(each.host, f"restart the {each.kind}") for each in restarts]
    if request.check_mode:
        actions = [preview.show(changes), preview.predict(changes, (), restarts)]
        return Plan(actions, ending=_ending(fleet, request))
    actions = [preview.show(changes), *rolling.roll(fleet, restarts), read_store(fleet), inspect()]
    return Plan(actions, then=["spread"], changes=changes)


def _running_sentinels(fleet: Fleet) -> list[Node]:
    return [node for node in fleet.nodes if node.sentinel and node.sentinel.serving]


def _why_only_servers(fleet: Fleet) -> str | None:
    """With just enough Sentinels left for a failover, none of them can be spared, but the data servers can restart."""
    topology, sentinels = fleet.spec.topology, _running_sentinels(fleet)
    can_fail_over = health.other_sentinels(topology) + 1 >= health.sentinels_needed(topology)
    return (
        rolling.why_sentinels_stay(fleet, sentinels[0].name) if sentinels and fleet.servers and can_fail_over else None
    )


def _ending(fleet: Fleet, request: Request) -> Ending:
    reason = _why_only_servers(fleet)
    warning = [f"WARNING: The Sentinels are left as they are. {reason}"] if reason else []
    return Ending([*summary.summarise(fleet, request), *warning])


def _require_health(fleet: Fleet) -> None:
    problems = [(node.name, problem) for node in fleet.nodes for problem in summary.failed_handshakes(node)]
    # Sentinel has each server save its role after a failover, and ignores a failure.
    problems += [(node.name, _UNSAVED_ROLE) for node in fleet.servers if node.server.predicted("link").role_changed]
    if lines := [*by_message(problems), *summary.distrust(fleet.nodes)]:
        raise KeyfleetError("\n".join(lines))
