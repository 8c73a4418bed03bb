"""The call ``firewall`` of valkey_apply_any: observe, apply, amend or remove the firewall of one inventory host."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from .._entry import explain
from .._errors import KeyfleetError
from .._files import make_directory
from .._lock import editing
from .._processes import listening_ports
from . import network
from .installation import Installation, has_nft
from .observed import Observed
from .others import closed_ports
from .policy import Policy, rules

_PORTS = {"type": "list", "elements": "int", "default": []}
SPEC: dict[str, Any] = {
    "do": {"type": "str", "choices": ["observe", "apply", "amend", "remove"], "required": True},
    "home": {"type": "path", "required": True},
    "services": {"type": "list", "elements": "str", "default": []},
    # To observe:
    "members": {"type": "dict", "default": {}},
    "ports": _PORTS,
    # To apply:
    "policy": {"type": "dict"},
    # To amend:
    "staying": {"type": "list", "elements": "str"},
    "opening": _PORTS,
    "closed": _PORTS,
}


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    home = Path(params["home"])
    if params["do"] == "observe":
        return {"changed": False, **asdict(_observe(home, params))}
    if params["do"] == "apply" and not check_mode:
        make_directory(home, 0o755)
    with editing(home, check_mode):
        installation = Installation(home)
        before = installation.rules_text
        work = {"apply": _apply, "amend": _amend, "remove": _remove}[params["do"]]
        changed, policy = work(installation, params, check_mode)
    return {"changed": changed, "diff": {"before": before, "after": rules(home.name, policy) if policy else ""}}


def _observe(home: Path, params: Mapping[str, Any]) -> Observed:
    """It never fails, as that would take the host out of runs that leave the firewall alone."""
    seen = Observed(has_nft(), resolved=network.resolve(params["members"]), closed=closed_ports(params["ports"]))
    try:
        installation = Installation(home)
        stored = installation.policy
        return replace(
            seen,
            stored=stored,
            in_force=seen.has_nft and installation.is_in_force(),
            lasting=installation.is_lasting(params["services"]),
            callers=network.callers({*params["ports"], *(stored.ports if stored else ())}),
        )
    except (KeyfleetError, OSError) as error:
        return replace(seen, problem=explain(error))


def _apply(installation: Installation, params: Mapping[str, Any], check_mode: bool) -> tuple[bool, Policy]:
    """It is only called when an observation has shown something to do."""
    policy = Policy(**params["policy"])
    if not check_mode:
        installation.store(policy)
        installation.load()
        installation.keep(params["services"])
    return True, policy


def _amend(installation: Installation, params: Mapping[str, Any], check_mode: bool) -> tuple[bool, Policy]:
    """Change only members or ports. A table that somebody has deleted stays away, as its return may cut clients off."""
    if not (stored := installation.policy):
        raise KeyfleetError(f"The record of the firewall in {params['home']} is missing or damaged. Run site first.")
    opening = () if stored.clients is None else params["opening"]
    closed = set(params["closed"]) - set(listening_ports())
    staying = stored.members if params["staying"] is None else params["staying"]
    policy = replace(
        stored,
        members={name: each for name, each in stored.members.items() if name in staying},
        client_ports=sorted({*stored.client_ports, *opening} - closed),
    )
    changed = policy != stored or installation.is_unfinished()
    if changed and not check_mode:
        installation.store(policy)
        if has_nft() and installation.is_loaded():
            installation.load()
    return changed, policy


def _remove(installation: Installation, _params: Mapping[str, Any], check_mode: bool) -> tuple[bool, None]:
    changed = installation.exists()
    if changed and not check_mode:
        installation.remove()
    return changed, None
