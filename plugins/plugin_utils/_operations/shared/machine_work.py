"""What machines lack, such as packages and accounts. Of the hosts that share a machine, the first acts for all."""

from __future__ import annotations

from ..._model.actions import Action, Call, OnNodes
from ..._model.fleet import Fleet, Node
from ..._model.plan import Change
from ..._model.platforms import platform_of
from ..._resources.service import CliLink, SystemGroup, SystemUser
from .package_work import plan_packages
from .port_labels import plan_port_labels


def plan_machines(fleet: Fleet) -> tuple[list[Action], list[Change]]:
    actions, changes = plan_packages(fleet)
    labels, labelling = plan_port_labels(fleet)
    accounts: dict[str, list[Call]] = {}
    links: dict[str, list[Call]] = {}
    for nodes in fleet.machines:
        host = nodes[0].name
        for user, group in dict.fromkeys((each.spec.user, each.spec.group) for each in nodes if _lacks_account(each)):
            accounts.setdefault(host, []).extend([SystemGroup(group), SystemUser(user, group)])
            changes.append(Change(host, f"create the account {user}"))
        if (platform := platform_of(nodes[0].host.os)) and not (platform.sudo_finds_cli or nodes[0].host.cli_link):
            links[host] = [CliLink()]
            changes.append(Change(host, "put keyfleet-cli where sudo finds it"))
    actions += [OnNodes.of("Create the servers' system accounts", accounts), OnNodes.of("Link keyfleet-cli", links)]
    return [*actions, labels], [*changes, *labelling]


def _lacks_account(node: Node) -> bool:
    """The packages create the account valkey."""
    return not node.host.account and not (node.spec.install and node.spec.user == "valkey")
