"""The call sentinel_view: waiting until a Sentinel has learnt what a switchover depends on."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._connection import CONNECTION_SPEC, Client, Login, pairs
from .._errors import UnreachableError
from .._replication.address import Address
from .._sentinel.observe import observe
from .._waiting import wait_for

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    "name": {"type": "str", "required": True},
    "next_primary": {"type": "dict"},
    "former_primary": {"type": "dict"},
}

_SECONDS = 45
"""A Sentinel asks each replica for its priority every 10 s, and hears from the other Sentinels every 2 s."""


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    login, name = Login.from_params(params), params["name"]

    def obstacle() -> str | None:
        try:
            with Client(login) as client:
                if params["next_primary"]:
                    return _rival(client, name, Address.of(params["next_primary"]))
                former = Address.of(params["former_primary"])
                return f"it still names {former}" if Address.of(observe(client)[name]["primary"]) == former else None
        except UnreachableError:
            return "it does not answer"

    if params["next_primary"]:
        expected, advice = "the successor to be its first choice", "Give the other replicas a replica-priority above 1."
    else:
        expected, advice = "news of the switchover", "Check that it reaches the servers and the other Sentinels."
    where = f"The Sentinel at {login.address}"
    wait_for(obstacle, where=where, expected=expected, seconds=_SECONDS, advice=advice, log=list, resumable=True)
    return {"changed": False}


def _rival(client: Client, name: str, wanted: Address) -> str | None:
    rows = map(pairs, client.call("SENTINEL", "REPLICAS", name))
    ranks = {
        Address(row["ip"], int(row["port"])): int(row["slave-priority"]) for row in rows if row["flags"] == "slave"
    }
    if not ranks.get(wanted):
        return f"it does not count {wanted} among the replicas that it may promote"
    rivals = [str(each) for each, rank in ranks.items() if each != wanted and 0 < rank <= ranks[wanted]]
    return f"it could promote {', '.join(rivals)} as well" if rivals else None
