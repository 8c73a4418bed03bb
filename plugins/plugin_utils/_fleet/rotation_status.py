"""Each user's state on each node, and the clients that a rotation has seen, in words. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ...module_utils._node.record import OPERATOR
from .._topology.accounts import SENTINEL
from .._wording import first_lines, name_some
from .node import Data, Node
from .passwords import LINK_ACCOUNT


def holders(node: Node, name: str) -> list[str]:
    """Return the kinds of a host's instances on which a user or an account exists."""
    user = node.users.get(name)
    if user is None and name != OPERATOR and name not in node.declared["accounts"]:
        return []
    on_sentinel = name in (OPERATOR, SENTINEL) or bool(user and user["discovery"])
    return [kind for kind in node.instances if kind == "server" or on_sentinel]


def describe_status(nodes: Sequence[Node], members: Sequence[str], stages: Data, names: Sequence[str]) -> list[str]:
    """Return a line for each name. ``pending`` means that site would change it there."""
    surveyed = {node.name for node in nodes}
    unsurveyed = [host for host in members if host not in surveyed]
    lines = []
    for name in names:
        states = defaultdict(list)
        for node in nodes:
            if holders(node, name):
                states[_state(node, name)].append(node.name)
        states["failed (not surveyed)"] = unsurveyed
        where = "; ".join(f"{state} on {name_some(hosts)}" for state, hosts in states.items() if hosts)
        lines.append(f"{name}: {_overlap(nodes, name, stages)}; {where}")
    return lines


def _state(node: Node, name: str) -> str:
    label = "node" if name == OPERATOR or name in node.declared["accounts"] else "users"
    for kind in holders(node, name):
        instance = node.instances[kind]
        result = instance.survey["rehearsal"][label]
        if not instance.serving or "refusal" in result:
            return "failed (site says why)" if instance.serving else "failed (no login)"
        if name in result.get("changed_users", ()) or f"set the user {name}" in result.get("changes", ()):
            return "pending"
    links = [each for kind, each in node.instances.items() if LINK_ACCOUNT[kind] == name]
    return "pending" if any(each.rehearsal("link").get("login_changed") for each in links) else "ready"


def _overlap(nodes: Sequence[Node], name: str, stages: Data) -> str:
    entries = [stages.get(name, {})]
    if name == OPERATOR:
        entries = [each.rehearsal("node").get("operator", {}) for node in nodes for each in node.instances.values()]
    if entry := next((entry for entry in entries if entry.get("stage")), None):
        since = f"open since {entry['since']}" if entry["since"] else "not proved everywhere yet"
        return f"overlap {since} ({entry['stage']})"
    user = nodes[0].users.get(name)
    hashes = user["options"]["password_hashes"] if user else ()
    if len(hashes) > 1 or len(nodes[0].declared["accounts"].get(name, ())) > 1:
        return "overlap declared in inventory"
    return "revoked" if entries[0].get("revoked") else "no overlap"


def witnesses(names: Sequence[str], results: Sequence[Data], what: str) -> list[str]:
    """Return the ``connections`` or the ``failures`` in the hosts' looped results of valkey_acl_rotation."""
    lines = []
    for host, result in zip(names, results):
        for seen in (each for item in result.get("results", []) for each in item.get(what, [])):
            client = f"'{seen['user']}' from {seen['address']} (name: {seen['name'] or 'none'})"
            if what == "connections":
                lines.append(f"{host}: {client} has been connected for {seen['age']} s, since before the overlap.")
            else:
                who = f"of {client}" if seen["user"] else "that ACL LOG no longer explains"
                lines.append(f"{host}: {seen['count']} failed login(s) {who}.")
    return first_lines(lines)
