"""What revoke does to a user, and what it then has to admit. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...module_utils._acl.user import SYSTEM_PREFIX
from ...module_utils._errors import did_you_mean
from .._topology.accounts import DISCOVERY_RULES
from .access import REVOKED_CERTIFICATES
from .node import Data


def judge_revocation(hosts: Sequence[Data]) -> dict[str, Any]:
    """Return the ``errors``, or the ``hashes`` of the passwords that inventory declares for the user."""
    name = hosts[0]["inputs"]["username"]
    known = [user for host in hosts for user in host["users"] if "state" not in user["options"]]
    users = [user for user in known if user["name"] == name]
    if name is None:
        error = "Name the user whose passwords have leaked, with -e valkey_acl_username=NAME."
    elif name.startswith(SYSTEM_PREFIX):
        error = f"Revoking '{name}' would break the fleet. Replace its password instead: rotate_password, step all."
    elif not users:
        hint = did_you_mean(name, {each["name"] for each in known})
        error = (
            f"valkey_acl_username: '{name}' is not a declared user.{hint}"
            " To be rid of an undeclared one, declare it with state: absent and run site."
        )
    elif any(user["options"]["nopass"] for user in users):
        error = f"'{name}' has no password to revoke. Set valkey_acl_default_user: locked, and run site."
    elif any(user["options"]["certificate_only"] for user in users):
        return {"errors": [], "hashes": [REVOKED_CERTIFICATES]}
    elif hosts[0]["inputs"]["step"] == "abort":
        error = f"A revoked password never comes back. Give '{name}' a new one: declare it, or run rotate_password."
    else:
        declared = (user["options"]["password_hashes"] for user in users if not user["generated"])
        return {"errors": [], "hashes": sorted({each for hashes in declared for each in hashes})}
    return {"errors": [error]}


def switched_off(declared: Data, kind: str) -> list[dict[str, Any]]:
    """Return the option ``users`` of valkey_acl_user. The rules stay, so that site finds nothing to change."""
    return [
        {
            "name": user["name"],
            "enabled": False,
            "rules": user["options"]["rules"] if kind == "server" else DISCOVERY_RULES,
        }
        for user in declared["users"]
        if user["name"] == declared["inputs"]["username"]
        and "state" not in user["options"]
        and (kind == "server" or user["discovery"])
    ]


def revocation_outcome(declared: Data, members: Sequence[str], results: Data, recorded: Data) -> dict[str, Any]:
    """Return whether the revocation is ``complete``, and a ``summary``."""
    name, absent = declared["inputs"]["username"], declared["fleet"]["absent"]
    if declared["inputs"]["step"] == "abort":
        failure = recorded.get("msg", "The store's host did not answer.") if _went_wrong(recorded) else None
        return {"complete": not failure, "summary": [failure or f"'{name}' may come back. Run site to switch it on."]}
    reached = {host for host, result in results.items() if not _went_wrong(result)}
    accounted = {*reached, *absent}
    missed = [host for host in members if host not in accounted]
    summary = [f"'{name}' is switched off and its connections are closed on {len(reached)} of {len(members)} nodes."]
    if missed:
        summary.append(f"Missed, and its passwords still work there: {', '.join(missed)}. Run this again, or site.")
    if absent:
        summary.append(f"Absent: {', '.join(absent)}. Run site as soon as one returns.")
    lost = "The store would vanish with this AWX job." if declared["store"]["vanishes"] else None
    if _went_wrong(recorded):
        lost = str(recorded.get("msg", "The store's host did not answer."))
    if lost:
        summary.append(f"It is not recorded, so site would restore the passwords. {lost} Then run this again.")
    elif any(user["name"] == name and user["options"].get("certificate_only") for user in declared["users"]):
        summary.append(
            "Its certificates stay valid, so it stays off. Give its clients a user of another name; or, once those "
            "certificates have expired, run this with -e valkey_step=abort and then site."
        )
    else:
        summary.append("It comes back with a new password: declare one and run site, or run rotate_password.")
    return {"complete": not missed and not lost, "summary": summary}


def _went_wrong(result: Data) -> bool:
    return any(each.get("failed") or each.get("unreachable") for each in (result, *result.get("results", [])))
