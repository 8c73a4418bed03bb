"""The one judgement of a run: refuse, or return a small secret-free plan by host. Pure.

It is made again after each round of changes, and the last one is the proof: it must find nothing left to do.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ...module_utils._errors import KeyfleetError
from .._wording import by_message
from . import passwords, report, restarts, steps
from .adoption import refuse_adoption
from .coverage import why_partial
from .default_user import former_link_users, refuse_locking
from .first_contact import describe_strangers
from .node import Data, Node, Run
from .phases import plan_phases
from .refusals import refuse_collisions, refuse_node
from .store import plan_store, require_signer
from .topology import describe_topology, health_gates, plan_topology
from .topology_refusals import refuse_topology
from .trust import distrust

_NO_PACKAGES: dict[str, Any] = {"names": []}


def judge(nodes: Sequence[Node], run: Run) -> dict[str, Any]:
    """Return the plan. If its ``errors`` are not empty, it holds nothing else."""
    if strangers := [node for node in nodes if node.declared.get("only_looks")]:
        return {"errors": describe_strangers(strangers)}
    try:
        partial = why_partial(nodes, run.members)
        _refuse(refuse_collisions(nodes))
        _refuse(refuse_adoption(nodes, run, partial))
        # With a missing or a wrong store, each rehearsal would only complain about its passwords.
        store = {"ca": False, "secrets": False} if run.restart else plan_store(nodes, run)
        _refuse((node.name, reason) for node in nodes for reason in refuse_node(node, run))
        _refuse(refuse_topology(nodes, whole=partial is None))
        _refuse(refuse_locking(nodes, run))
        return _plan(nodes, run, partial, store)
    except KeyfleetError as error:
        return {"errors": str(error).splitlines()}


def _refuse(findings: Iterator[tuple[str, str]]) -> None:
    if messages := by_message(findings):
        raise KeyfleetError("\n".join(messages))


def _plan(nodes: Sequence[Node], run: Run, partial: str | None, store: Data) -> dict[str, Any]:
    tls = {node.name: steps.plan_tls(node, run) for node in nodes}
    signs = "tls" in run.roles and run.rotating != "stale" and any(each["sign"] for each in tls.values())
    if signs and not run.restart and run.store.get("ca"):
        require_signer(nodes[0].declared, run.store)
    packages = steps.plan_packages(nodes, run)
    topology = plan_topology(nodes, whole=partial is None or bool(run.restart) or "topology" not in run.roles)
    undecided = set() if run.restart or not {"server", "acl"} & set(run.roles) else passwords.find_undecided(nodes)
    hosts = {
        node.name: _plan_host(
            node,
            packages.get(node.name, _NO_PACKAGES),
            {"tls": tls[node.name], "topology": topology[node.name]},
            undecided,
            run,
        )
        for node in nodes
    }
    if undecided and (reasons := list(passwords.refuse_retiring(nodes, undecided, partial))):
        raise KeyfleetError("\n".join(reasons))
    servers, sentinels = restarts.servers_due(nodes, run), restarts.sentinels_due(nodes, run)
    _refuse(restarts.refuse_restarts(nodes, servers, as_it_is=bool(run.restart)))
    turns = restarts.turns(servers, sentinels, nodes, run.members)
    for turn in turns:
        hosts[turn["host"]]["steps"].append(f"restart the {turn['kind']}")
    unproved = [(name, f"Still to do: {step}.") for name, plan in hosts.items() for step in plan["steps"]]
    if "tls" in run.roles:
        unproved += [(node.name, problem) for node in nodes for problem in report.failed_handshakes(node)]
    if run.restart == "done":
        unproved += restarts.unsaved_roles(nodes)
    unproved_trust = distrust({node.name: node.server.survey["peers"] for node in nodes}, {})
    applied = {role for plan in hosts.values() for role, applies in plan["apply"].items() if applies}
    return {
        "errors": [],
        "hosts": hosts,
        "store": store,
        "phases": plan_phases(hosts.values(), store, bool(undecided), run),
        "changes_topology": "topology" in applied,
        "changes_users": "acl" in applied,
        "former_link_users": former_link_users(nodes) if "topology" in run.roles else [],
        "reconnects": sorted({name for plan in topology.values() for name in plan["reconnects"]}),
        "gates": health_gates(nodes, missing=len(run.members) - len(nodes)),
        "restarts": turns,
        "restart_blocker": restarts.blocker(sentinels, run.lost),
        "unproved": [*by_message(unproved), *unproved_trust],
        "summary": [
            *report.summarise(nodes, run),
            *by_message((node.name, notice) for node in nodes for notice in report.notices(node, run)),
        ],
    }


def _plan_host(node: Node, packages: Data, parts: Data, undecided: set[str], run: Run) -> dict[str, Any]:
    tls_follows = {"server", "tls"} <= set(run.roles) and parts["tls"]["needed"]
    plan: dict[str, Any] = {
        "packages": packages,
        "account": not node.host["account"] and not (node.declared["install"] and node.declared["user"] == "valkey"),
        "instances": {
            kind: steps.plan_instance(node, instance, undecided, run) for kind, instance in node.instances.items()
        },
        "settings": steps.plan_settings(node, tls_follows),
        **parts,
    }
    described = {**steps.describe_steps(node, plan), "topology": describe_topology(plan["topology"])}
    acting = [] if run.restart else run.roles
    # Check mode runs no task whose prediction needs an earlier task's effect. The steps stand for those.
    settled = all(each.serving for each in node.instances.values()) and not node.becomes_cluster
    possible = not run.check_mode or (settled and node.host["cryptography"] and run.store.get("ca"))
    return {
        **plan,
        "steps": [step for role in acting for step in described[role]],
        "apply": {role: bool(each and possible and role in acting) for role, each in described.items()},
    }
