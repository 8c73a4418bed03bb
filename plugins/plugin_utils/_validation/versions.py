"""The reasons to refuse the Valkey that a host has, or the packages that it would get. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ...module_utils._crypto import OLDEST_RELEASE
from ...module_utils._packages.offers import Offers
from ...module_utils._servers import CERTIFICATE_LOGINS, HOW_TO_UPGRADE, OLDEST_VALKEY, Release, dotted, numbers
from .._model.fleet import Node
from .._model.platforms import Need, Platform, platform_of

_OLDEST = {"server": OLDEST_VALKEY, "sentinel": OLDEST_VALKEY, "cryptography": (OLDEST_RELEASE,)}
_OWN_BUILD = "Or install a build of your own, and set valkey_server_install: false and valkey_server_bin_dir."


def refuse_valkey(node: Node, release: Release) -> Iterator[str]:
    mapping = node.spec.tls.certificate_user
    if release.obstacle:
        way_out = f" {_source(node)} {_OWN_BUILD}" if node.spec.install else ""
        yield f"{release.obstacle}{way_out}"
    elif mapping != "off" and not release.has(CERTIFICATE_LOGINS[mapping]):
        yield (
            f"valkey_tls_certificate_user: {mapping} needs {CERTIFICATE_LOGINS[mapping].needs}, and "
            f"this is {release}. {HOW_TO_UPGRADE} Or give the users passwords."
        )


def refuse_offers(node: Node, platform: Platform, needs: Collection[Need], offers: Offers) -> Iterator[str]:
    """Yield the first reason only, as one missing repository explains all."""
    for need in needs:
        name, oldest = platform.packages[need], _OLDEST.get(need, ())
        version = offers.installed.get(name) or offers.offered.get(name)
        if version and numbers(version) >= oldest:
            continue
        found = f"would install {name} {version}" if version else f"offers no {name}"
        found = f"has installed {name} {version}" if name in offers.installed else found
        way_out = f"{_source(node)} {_OWN_BUILD}" if need in node.instances else "Enable a repository that has it."
        if offers.problem:
            way_out = f"Its repositories could not all be asked, so fix that first. {offers.problem} Else: {way_out}"
        yield f"{platform.manager} {found}{f', and {dotted(oldest)} or later is needed' if oldest else ''}. {way_out}"
        return
    if node.main.kind in needs and not node.host.version:
        name = platform.packages[node.main.kind]
        yield from refuse_valkey(node, Release("Valkey", offers.installed.get(name) or offers.offered[name]))


def _source(node: Node) -> str:
    platform = platform_of(node.host.os)
    return platform.sources.get(f"{node.host.os[0]} {node.host.os_version}", platform.sources[""]) if platform else ""
