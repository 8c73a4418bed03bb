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
    serving = [node for node in nodes if node.server.serving]
    undecided = {name for node in serving for name in moving(node.server, "retiring")}
    for node in serving if undecided else ():
        unfinished = {*moving(node.server, "retiring"), *moving(node.server, "adding")}
        undecided -= {*node.users, *node.declared["accounts"]} - unfinished
    return undecided


def refuse_retiring(nodes: Sequence[Node], undecided: set[str], partial: str | None) -> Iterator[str]:
    """Yield the reasons for which a password may not be taken away yet."""
    behind = {
        LINK_ACCOUNT[kind]
        for node in nodes
        for kind, instance in node.instances.items()
        if instance.managed and (not instance.serving or instance.rehearsal("link").get("login_changed"))
    }
    for name in sorted(undecided):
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
