"""The one judgement of a run: refuse, or return a small secret-free plan by host. Pure.

It is made again after each round of changes, and the last one is the proof: it must find nothing left to do.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ...module_utils._errors import KeyfleetError
from . import report, restarts, steps
from .inputs import by_message, name_some
from .node import Node, Run
from .refusals import refuse_collisions, refuse_node
from .store import must_write

_NO_PACKAGES: dict[str, Any] = {"names": []}


def judge(nodes: Sequence[Node], run: Run) -> dict[str, Any]:
    """Return the plan. If its ``errors`` are not empty, it holds nothing else."""
    errors = by_message(refuse_collisions(nodes)) or by_message(
        (node.name, reason) for node in nodes for reason in refuse_node(node, run)
    )
    try:
        return {"errors": errors} if errors else _plan(nodes, run)
    except KeyfleetError as error:
        return {"errors": [str(error)]}


def _plan(nodes: Sequence[Node], run: Run) -> dict[str, Any]:
    packages = steps.plan_packages(nodes, run)
    hosts = {node.name: _plan_host(node, packages.get(node.name, _NO_PACKAGES), run) for node in nodes}
    signs = "tls" in run.roles and any(plan["tls"]["sign"] for plan in hosts.values())
    write_store = not run.restart and must_write(nodes, run, signs)
    restarting = restarts.due(nodes, run)
    if errors := by_message(_refuse_restarts(nodes, restarting, run)):
        return {"errors": errors}
    for node in restarting:
        hosts[node.name]["steps"].append("restart the server")
    unproved = [(name, f"Still to do: {step}.") for name, plan in hosts.items() for step in plan["steps"]]
    if "tls" in run.roles:
        unproved += [(node.name, problem) for node in nodes for problem in report.failed_handshakes(node)]
    return {
        "errors": [],
        "hosts": hosts,
        "write_store": write_store,
        "applies": any(any(plan["apply"].values()) for plan in hosts.values()),
        "restarts": [{"host": node.name, "kind": "server"} for node in restarting],
        "restart_blocker": _restart_blocker(run),
        "unproved": by_message(unproved),
        "summary": [
            *report.summarise(nodes, run),
            *by_message((node.name, notice) for node in nodes for notice in report.notices(node, run)),
        ],
    }


def _plan_host(node: Node, packages: dict[str, Any], run: Run) -> dict[str, Any]:
    plan: dict[str, Any] = {
        "packages": packages,
        "account": not node.host["account"] and not (node.declared["install"] and node.declared["user"] == "valkey"),
        "instances": {kind: steps.plan_instance(node, instance) for kind, instance in node.instances.items()},
        "settings": steps.plan_settings(node),
        "tls": steps.plan_tls(node),
        "users": node.server.drifts("users"),
    }
    described = {role: [] if run.restart else each for role, each in steps.describe_steps(node, plan).items()}
    # Check mode runs no task whose prediction needs an earlier task's effect. The steps stand for those.
    possible = not run.check_mode or (node.server.serving and node.host["cryptography"] and run.store["exists"])
    return {
        **plan,
        "steps": [step for role in run.roles for step in described.get(role, [])],
        "apply": {role: bool(each and possible and role in run.roles) for role, each in described.items()},
    }


def _refuse_restarts(nodes: Sequence[Node], restarting: Sequence[Node], run: Run) -> Iterator[tuple[str, str]]:
    for node in nodes:
        yield from ((node.name, reason) for reason in restarts.refuse_new_data_paths(node))
    for node in restarting:
        yield from ((node.name, reason) for reason in restarts.refuse_restart(node, as_it_is=run.restart))


def _restart_blocker(run: Run) -> str | None:
    if not run.lost:
        return None
    return (
        f"No server is restarted, because {name_some(run.lost)} failed or could not be reached. Mend that, or list "
        "hosts that are dead in valkey_fleet_absent; then run again."
    )
