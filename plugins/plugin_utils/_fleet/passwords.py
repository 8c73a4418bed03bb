"""Add everywhere, switch, then remove: the order that site keeps when a list of passwords is edited. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._topology.accounts import REPLICATION, SENTINEL
from .node import Instance, Node

LINK_ACCOUNT = {"server": REPLICATION, "sentinel": SENTINEL}
"""The account that each kind of instance logs in to its peers with."""


def moving(instance: Instance, direction: str) -> list[str]:
    """Return the users and accounts that are ``adding`` or ``retiring`` a password on an instance."""
    return [name for label in ("users", "node") for name in instance.rehearsal(label).get(f"{direction}_users", [])]


def find_undecided(nodes: Sequence[Node]) -> set[str]:
    """Return the names that would lose a password which no server has lost yet. Finishing a removal is only repair."""
    retiring, finished = set(), set()
    for node in (node for node in nodes if node.server.serving):
        here = set(moving(node.server, "retiring"))
        declared = {user["name"] for user in node.declared["users"]} | set(node.declared["accounts"])
        retiring |= here
        finished |= declared - here - set(moving(node.server, "adding"))
    return retiring - finished


def refuse_retiring(nodes: Sequence[Node], partial: str | None) -> Iterator[str]:
    """Yield the reasons for which a password may not be taken away yet."""
    behind = {
        LINK_ACCOUNT[kind]
        for node in nodes
        for kind, instance in node.instances.items()
        if instance.managed and (not instance.serving or instance.rehearsal("link").get("login_changed"))
    }
    for name in sorted(find_undecided(nodes)):
        if partial:
            yield (
                f"Only a whole run may take a password away from '{name}', but {partial}. Keep the old password in "
                "its list for now, run on the whole fleet, or list dead hosts in valkey_fleet_absent."
            )
        elif name in behind:
            yield (
                f"Some links may still log in with the password that '{name}' would lose. Run once with both in its "
                "list, the one to keep last; then remove the other."
            )
