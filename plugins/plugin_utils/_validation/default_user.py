"""The order in which ``default`` is locked: links move to their own accounts first, and clients are named. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ...module_utils._rotation.connections import label
from .._model.fleet import Fleet
from .._model.plan import Role
from .._topology.links import former_link_users
from .._wording import name_some


def refuse_locking(fleet: Fleet, roles: Collection[Role]) -> Iterator[tuple[str, str]]:
    """Yield who is logged in as a ``default`` that is about to be locked. Locking it again after drift is repair."""
    links_move = bool(former_link_users(fleet))
    for node, instance in fleet.instances() if "acl" in roles else ():
        record = instance.state.record
        if (record and record.valkey_acl_default_user == "locked") or not (
            instance.serving and instance.spec.lock_default
        ):
            continue
        users = [each for each in instance.state.connections if each["kind"] == "client" or not links_move]
        if links_move and "topology" not in roles:
            yield node.name, "Links still log in as 'default'. Run site, which moves them before it locks that."
        elif users and not node.spec.inputs.disconnect:
            yield (
                node.name,
                f"These still use 'default' on the {instance.kind}: {name_some([label(each) for each in users])}. Move "
                "them to users of their own, or cut them off with -e valkey_acl_disconnect=true.",
            )
