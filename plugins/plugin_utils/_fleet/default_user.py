"""The order in which ``default`` is closed: links move to their own accounts first, and clients are named. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils._acl.user import DEFAULT, SYSTEM_PREFIX
from ...module_utils._rotation.connections import label
from .._wording import name_some
from .node import Node, Run


def former_link_users(nodes: Sequence[Node]) -> list[str]:
    """Return the users that links still log in as, in place of the system accounts."""
    topology = nodes[0].declared["topology"]
    if topology["mode"] == "standalone" or topology["upstream"]:
        return []
    linked = [each for node in nodes for each in node.instances.values() if each.serving and each.is_linked]
    names = {each.survey["found"]["link_user"] or DEFAULT for each in linked}
    return sorted(name for name in names if not name.startswith(SYSTEM_PREFIX))


def refuse_locking(nodes: Sequence[Node], run: Run) -> Iterator[tuple[str, str]]:
    """Yield who is logged in as a ``default`` that is about to be locked. Locking it again after drift is repair."""
    if "acl" not in run.roles or run.restart:
        return
    links_move = bool(former_link_users(nodes))
    for node in nodes:
        for kind, instance in node.instances.items():
            was_locked = (instance.survey["record"] or {}).get("valkey_acl_default_user") == "locked"
            if was_locked or not (instance.serving and instance.declared["lock_default"]):
                continue
            users = [each for each in instance.survey["connections"] if each["kind"] == "client" or not links_move]
            if links_move and "topology" not in run.roles:
                yield node.name, "Links still log in as 'default'. Run site, which moves them before it locks that."
            elif users and not node.declared["inputs"]["disconnect"]:
                yield (
                    node.name,
                    f"These still use 'default' on the {kind}: {name_some([label(each) for each in users])}. Move them "
                    "to users of their own, or cut them off with -e valkey_acl_disconnect=true.",
                )
