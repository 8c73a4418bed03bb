"""Add everywhere, switch, then remove: the order that site keeps when a list of passwords is edited. Pure."""

from __future__ import annotations

from ...module_utils._errors import KeyfleetError
from .._model.fleet import Fleet, Instance, Node
from .._topology.accounts import LINK_ACCOUNT
from .coverage import why_partial


def gaining(instance: Instance) -> list[str]:
    """Return the users and accounts that get a new password on an instance."""
    return [*instance.predicted("users").adding_users, *instance.predicted("node").adding_users]


def losing(instance: Instance) -> list[str]:
    """Return the users and accounts that lose a password on a running instance, which takes a trial.

    That other nodes lack the password is no sign of an earlier trial: they may never have had it.
    """
    names = [*instance.predicted("users").retiring_users, *instance.predicted("node").retiring_users]
    return names if instance.serving else []


def require_safe_removals(fleet: Fleet) -> None:
    """Refuse to take a password away in a partial run, or while links may still log in with it."""
    names = sorted({name for _node, instance in fleet.instances() for name in losing(instance)})
    behind = {LINK_ACCOUNT[each.kind] for node, each in fleet.instances() if names and _may_use_another(node, each)}
    if partial := why_partial(fleet):
        reasons = [
            f"Only a whole run may take a password away from '{name}', but {partial}. Keep the old password in "
            "its list for now, run on the whole fleet, or list dead hosts in valkey_fleet_absent."
            for name in names
        ]
    else:
        reasons = [
            f"Some links may still log in with the password that '{name}' would lose. Run once with both in its "
            "list, the one to keep last; then remove the other."
            for name in names
            if name in behind
        ]
    if reasons:
        raise KeyfleetError("\n".join(reasons))


def _may_use_another(node: Node, instance: Instance) -> bool:
    """A stopped instance cannot be asked. A generated password leaves the store only after its links have moved."""
    if instance.serving:
        return instance.predicted("link").login_changed
    return instance.managed and bool(node.spec.accounts.get(LINK_ACCOUNT[instance.kind]))
