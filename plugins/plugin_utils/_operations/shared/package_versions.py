"""Which version of Valkey's packages a machine gets: the question to its package manager, and the answer. Pure."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ....module_utils._errors import KeyfleetError
from ....module_utils._packages.offers import upstream_version
from ....module_utils._packages.versions import Choice
from ....module_utils._servers import Release
from ..._model.fleet import Fleet, Node
from ..._model.platforms import Platform
from ..._resources.service import ChooseVersion
from ..._wording import name_some


def names(platform: Platform, kinds: Collection[str] = ("server", "sentinel")) -> list[str]:
    return sorted({name for need, name in platform.packages.items() if need in kinds})


def question(platform: Platform, kinds: Collection[str], keep_installed: bool = False) -> ChooseVersion:
    return ChooseVersion(platform.manager, names(platform, kinds), names(platform), keep_installed)


def answer(fleet: Fleet, sharers: Sequence[Node]) -> Choice | None:
    """Return what the first of the hosts that share a machine was told, if it has asked. Raises if nothing fits."""
    hosts, wanted = name_some([node.name for node in sharers]), sharers[0].spec.version
    choice = fleet.results_of(sharers[0].name).first(ChooseVersion.label, Choice)
    if choice and any(node.spec.install and node.spec.version != wanted for node in sharers):
        raise KeyfleetError(f"{hosts}: These share a machine's packages. Give them the same valkey_server_version.")
    if choice and not choice.chosen:
        found = f"only {name_some(choice.offered)}. Set valkey_server_version to one of those, or add"
        raise KeyfleetError(
            f"{hosts}: No package of Valkey{f' {wanted}' if wanted else ''} is on offer, "
            f"{found if choice.offered else 'so add'} a repository that has it. {choice.problem or ''}".rstrip()
        )
    return choice


def release_of(choice: Choice) -> Release:
    return Release("Valkey", upstream_version(choice.chosen or "") or "0")
