"""The packages that machines lack. The package manager is asked first, and only where something is missing. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ....module_utils._packages.offers import Offers
from ..._model.actions import Action, Call, OnNodes
from ..._model.fleet import Fleet, Instance, Node
from ..._model.plan import Change
from ..._model.platforms import Need, Platform, platform_of
from ..._resources.service import AskForPackages, Install
from ..._validation.versions import refuse_offers
from ..._wording import refuse
from . import package_versions


@dataclass(frozen=True)
class _Lack:
    """What one machine lacks. Of the hosts that share it, the first acts for all."""

    nodes: Sequence[Node]
    platform: Platform
    needs: Sequence[Need]

    @property
    def host(self) -> str:
        return self.nodes[0].name

    @property
    def required(self) -> list[str]:
        return sorted({self.platform.packages[need] for need in self.needs})

    @property
    def optional(self) -> list[str]:
        """The built-in client does without the library, so that only comes along with another package."""
        return [] if self.nodes[0].host.client_library else [self.platform.packages["client"]]

    @property
    def questions(self) -> list[Call]:
        pinned = self.nodes[0].spec.version and [need for need in self.needs if need in self.platform.services]
        version = [package_versions.question(self.platform, pinned, keep_installed=True)] if pinned else []
        return [AskForPackages(self.platform.manager, self.required, self.optional), *version]

    def packages(self, offers: Offers | None) -> tuple[str, ...]:
        if offers is None:
            return tuple(self.required)
        missing = set(self.required) - set(offers.installed)
        # An old list may name a library that cannot be fetched, and that must not fail the rest.
        along = set(self.optional) & set(offers.offered) if missing and not offers.problem else set()
        return tuple(sorted(missing | along))

    @property
    def unused_services(self) -> tuple[str, ...]:
        """A package enables its own service, which would come up at the next boot, open to every local user."""
        stock = {name for kind, name in self.platform.services.items() if kind in self.needs}
        brings_server = self.platform.packages["server"] in self.required and not self.nodes[0].host.installed
        stock |= {self.platform.services["server"]} if brings_server else set()
        used = {name for node in self.nodes for each in node.instances.values() for name in each.spec.services}
        return tuple(sorted(stock - used))


def ask_for_packages(fleet: Fleet) -> OnNodes:
    return OnNodes.of("Ask which packages are on offer", {each.host: each.questions for each in _lacks(fleet)})


def plan_packages(fleet: Fleet) -> tuple[list[Action], list[Change]]:
    """Raises if the answers to ``ask_for_packages``, where they are in, do not suffice."""
    installs: dict[tuple[str, tuple[str, ...], tuple[str, ...]], list[str]] = {}
    changes: list[Change] = []
    refusals: list[tuple[str, str]] = []
    for lack in _lacks(fleet):
        offers = fleet.results_of(lack.host).first(AskForPackages.label, Offers)
        choice = package_versions.answer(fleet, lack.nodes)
        valkey = package_versions.names(lack.platform)
        if offers and choice:
            chosen = dict.fromkeys(valkey, package_versions.release_of(choice).version)
            offers = replace(offers, offered={**offers.offered, **chosen})
        if offers:
            refusals += [
                (node.name, reason)
                for node in lack.nodes
                for reason in refuse_offers(node, lack.platform, _needs(node, lack.platform), offers)
            ]
        packages = lack.packages(offers)
        if choice and not choice.is_installed:
            packages = (*(each for each in packages if each not in valkey), *choice.packages)
        if packages or lack.unused_services:
            installs.setdefault((lack.platform.manager, packages, lack.unused_services), []).append(lack.host)
        changes += [Change(lack.host, f"install {', '.join(packages)}")] if packages else []
    refuse(refusals)
    return [Install(hosts, *what) for what, hosts in installs.items()], changes


def _lacks(fleet: Fleet) -> Iterator[_Lack]:
    for nodes in fleet.machines:
        platform = platform_of(nodes[0].host.os)
        if platform and (needs := [need for node in nodes for need in _needs(node, platform)]):
            yield _Lack(nodes, platform, needs)


def _needs(node: Node, platform: Platform) -> list[Need]:
    needs: list[Need] = [kind for kind, each in node.instances.items() if node.spec.install and _is_missing(each)]
    if not node.host.cryptography:
        needs.append("cryptography")
    if node.confined and node.host.selinux and not node.host.selinux.semanage:
        needs.append("semanage")
    return [need for need in needs if need in platform.packages]


def _is_missing(instance: Instance) -> bool:
    return not instance.state.host.installed or not (instance.managed or instance.state.service.exists)
