"""The reasons to refuse the Valkey that a host has, or the packages that it would get. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ...module_utils._crypto import OLDEST_RELEASE
from ...module_utils._packages.offers import Offers
from .._model.fleet import Node
from .._model.platforms import Need, Platform, platform_of

_OLDEST = {"server": (8, 0), "sentinel": (8, 0), "cryptography": (OLDEST_RELEASE,)}
_MAPPING_SINCE = {"cn": (9, 0), "uri": (9, 1)}
_OWN_BUILD = "Or install a build of your own, and set valkey_server_install: false and valkey_server_bin_dir."


def refuse_valkey(node: Node, version: str) -> Iterator[str]:
    mapping = node.spec.tls.certificate_user
    if _numbers(version) < _OLDEST["server"]:
        way_out = f" {_source(node)} {_OWN_BUILD}" if node.spec.install else ""
        yield f"The server here has version {version}, and Valkey 8.0 or later is needed. Upgrade it first.{way_out}"
    elif mapping != "off" and _numbers(version) < _MAPPING_SINCE[mapping]:
        yield (
            f"valkey_tls_certificate_user: {mapping} needs Valkey {_text(_MAPPING_SINCE[mapping])}, and "
            f"this is {version}. Upgrade it, or give the users passwords."
        )


def refuse_offers(node: Node, platform: Platform, needs: Collection[Need], offers: Offers) -> Iterator[str]:
    """Yield the first reason only, as one missing repository explains all."""
    for need in needs:
        name, oldest = platform.packages[need], _OLDEST.get(need, ())
        version = offers.installed.get(name) or offers.offered.get(name)
        if version and _numbers(version) >= oldest:
            continue
        found = f"would install {name} {version}" if version else f"offers no {name}"
        found = f"has installed {name} {version}" if name in offers.installed else found
        way_out = f"{_source(node)} {_OWN_BUILD}" if need in node.instances else "Enable a repository that has it."
        if offers.problem:
            way_out = f"Its repositories could not all be asked, so fix that first. {offers.problem} Else: {way_out}"
        yield f"{platform.manager} {found}{f', and {_text(oldest)} or later is needed' if oldest else ''}. {way_out}"
        return
    if "server" in needs and not node.host.version:
        name = platform.packages["server"]
        yield from refuse_valkey(node, offers.installed.get(name) or offers.offered[name])


def _source(node: Node) -> str:
    platform = platform_of(node.host.os)
    return platform.sources.get(f"{node.host.os[0]} {node.host.os_version}", platform.sources[""]) if platform else ""


def _numbers(version: str) -> tuple[int, ...]:
    return (*(int(part) for part in version.split(".") if part.isdecimal()), 0)


def _text(numbers: tuple[int, ...]) -> str:
    return ".".join(map(str, numbers))
