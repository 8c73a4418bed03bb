"""Where the passwords of each user stand on each node, in words. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ....module_utils._acl.user import hash_password
from ....module_utils._node.record import OPERATOR
from ..._model.fleet import Fleet, Instance, Node
from ..._model.state import Label, Overlap
from ..._model.store import Secrets
from ..._topology.accounts import LINK_ACCOUNT, SENTINEL
from ..._wording import name_some


def holders(node: Node, name: str) -> list[Instance]:
    """Return the instances of a host on which a user or an account exists."""
    user = node.users.get(name)
    if user is None and name != OPERATOR and name not in node.spec.accounts:
        return []
    on_sentinel = name in (OPERATOR, SENTINEL) or bool(user and user.discovery)
    return [each for each in node.instances.values() if each.kind == "server" or on_sentinel]


def is_revoked(name: str, secrets: Secrets) -> bool:
    """Whether the generated password that is in use has been revoked."""
    entry = secrets.rotations.get(name)
    return entry is not None and hash_password(entry.current) in secrets.revoked.get(name, ())


def describe_status(fleet: Fleet, names: Sequence[str]) -> list[str]:
    """Return a line for each name. ``pending`` means that site would change it there."""
    left_out = [host for host in fleet.members if host not in fleet.by_name]
    lines = []
    for name in names:
        states = defaultdict(list)
        for node in fleet.nodes:
            if holders(node, name):
                states[_state(node, name)].append(node.name)
        states["failed (not inspected)"] = left_out
        where = "; ".join(f"{state} on {name_some(hosts)}" for state, hosts in states.items() if hosts)
        lines.append(f"{name}: {_overlap(fleet, name)}; {where}")
    return lines


def _state(node: Node, name: str) -> str:
    label: Label = "node" if name == OPERATOR or name in node.spec.accounts else "users"
    for instance in holders(node, name):
        if not instance.serving:
            return "failed (no login)"
        if label not in instance.state.predictions or instance.state.predictions[label].refusal:
            return "failed (site says why)"
        if name in (instance.predicted(label).changed_users or ()):
            return "pending"
    links = [each for kind, each in node.instances.items() if LINK_ACCOUNT[kind] == name]
    return "pending" if any(each.predicted("link").login_changed for each in links) else "ready"


def _overlap(fleet: Fleet, name: str) -> str:
    entry = fleet.secrets.rotations.get(name)
    overlaps = [Overlap(entry.stage, entry.since)] if entry else []
    if name == OPERATOR:
        overlaps = [each.predicted("node").operator for _node, each in fleet.instances()]
    if overlap := next((each for each in overlaps if each.stage), None):
        since = f"open since {overlap.since}" if overlap.since else "not tested on every node yet"
        return f"overlap {since} ({overlap.stage})"
    user = fleet.nodes[0].users.get(name)
    if len(user.password_hashes if user else fleet.spec.accounts.get(name, ())) > 1:
        return "overlap declared in inventory"
    return "revoked" if is_revoked(name, fleet.secrets) else "no overlap"
