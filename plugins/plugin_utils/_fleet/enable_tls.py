"""One step of enable_tls for a fleet as it is declared: the planner's actions, and what the roles add. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ...module_utils._errors import KeyfleetError
from ...module_utils._replication.address import Address
from .._transport.plan import plan_step
from .._transport.seen import Seen
from .._wording import by_message, name_some
from . import restarts
from .coverage import unsurveyed
from .node import Data, Node
from .store import require_declared_ca
from .topology import health_gates
from .trust import fleet_peers


def judge_enable_tls(
    nodes: Sequence[Node],
    listings: Sequence[Sequence[Data]],
    members: Sequence[str],
    store: Data,
    token: str,
    check_mode: bool,
) -> dict[str, Any]:
    """``listings`` has each node's results of valkey_transport, in the order of its instances."""
    declared = nodes[0].declared
    step = declared["inputs"]["step"]
    try:
        _require_adopted(nodes, members, step)
        moving = [(node, each) for node, each in zip(nodes, listings) if node.server.declared["stage"]]
        if not moving:
            return _nothing_to_move(nodes, step)
        if step in ("add", "all"):
            _require_ready(nodes, store)
    except KeyfleetError as error:
        return {"errors": str(error).splitlines()}
    seen = [
        Seen.of(
            node.name, kind, node.declared["address"], each.declared["plain_port"], each.declared["tls_port"], listing
        )
        for node, results in moving
        for (kind, each), listing in zip(node.instances.items(), results)
    ]
    plan = plan_step(step, declared["topology"]["mode"], seen, declared["inputs"]["tls_disconnect"], token)
    if plan["errors"]:
        return plan
    actions = [_complete(action, nodes, members, step) for action in plan["actions"]]
    if any(action["opens"] for action in actions):
        actions.insert(0, {"do": "certificates"})
    blocked = [action["blocker"] for action in actions if action.get("blocker")]
    done = (
        ["Remove valkey_tls_plaintext_port from the inventory."]
        if step in ("remove", "all") and declared["tls"]["plaintext_port"]
        else []
    )
    if step != "abort" and actions:
        done.insert(0, f"TLS is on {name_some([str(Address(one.address, one.tls_port)) for one in seen])}.")
    return {
        "errors": blocked[:1],
        "actions": actions,
        "warnings": plan["warnings"],
        "summary": [f"The step {step} can be taken."] if check_mode and actions else [*plan["summary"], *done],
        "gates": health_gates(nodes, missing=len(members) - len(nodes)),
        "peers": fleet_peers([node.declared for node in nodes]),
    }


def _require_adopted(nodes: Sequence[Node], members: Sequence[str], step: str) -> None:
    fleet = nodes[0].declared["fleet"]
    if strangers := [node.name for node in nodes if node.server.survey["record"] is None]:
        raise KeyfleetError(f"{name_some(strangers)}: The collection does not manage this server yet. Run site first.")
    missing = sorted(unsurveyed(nodes, members))
    if step != "status" and nodes[0].declared["topology"]["mode"] != "standalone" and (missing or fleet["partial"]):
        raise KeyfleetError(
            f"Linked servers move together, and {name_some(missing) or 'the rest of the fleet'} did not take part. Run "
            "the step when all answer, without --limit or serial; or list dead hosts in valkey_fleet_absent."
        )


def _nothing_to_move(nodes: Sequence[Node], step: str) -> dict[str, Any]:
    open_ports = [node.name for node in nodes if (node.server.survey["found"] or {}).get("plain_port")]
    if step == "abort" or (open_ports and step in ("remove", "all")):
        raise KeyfleetError(
            "These servers are not on their way to TLS, so valkey_tls_plaintext_port decides. Set it, and run site."
        )
    summary = (
        f"The fleet speaks TLS; {name_some(open_ports)} also plaintext." if open_ports else "The fleet speaks only TLS."
    )
    return {"errors": [], "actions": [], "warnings": [], "summary": [summary]}


def _require_ready(nodes: Sequence[Node], store: Data) -> None:
    if reasons := by_message((node.name, reason) for node in nodes for reason in _obstacles(node)):
        raise KeyfleetError("\n".join(reasons))
    require_declared_ca(nodes[0].declared, store)


def _obstacles(node: Node) -> Iterator[str]:
    for kind, instance in node.instances.items():
        if instance.declared["stage"] != "plain":
            continue
        port, variable = instance.declared["tls_port"], instance.port_variable
        if instance.survey["found"]["tls_support"] is False:
            yield f"The {kind} was built without TLS, or has it as a module. Upgrade it to a build that has TLS first."
        elif port in node.host["listening"]:
            yield f"Port {port} is in use, and TLS needs its own beside the plain one. Set {variable} to a free one."


def _complete(action: Data, nodes: Sequence[Node], members: Sequence[str], step: str) -> dict[str, Any]:
    """``opens`` says that the action opens TLS ports, for which it needs the certificates."""
    stages = {options.get("stage") for options in action["hosts"].values()}
    complete = {**action, "opens": step != "abort" and stages == {"added"}}
    if action["do"] != "roll_sentinels":
        return complete
    due = [node for node in nodes if node.name in action["hosts"]]
    return {**complete, "turns": restarts.turns([], due, nodes, members), "blocker": restarts.blocker(due, [])}
