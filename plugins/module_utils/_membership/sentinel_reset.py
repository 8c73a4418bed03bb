"""The call sentinel_reset: having a Sentinel forget servers and Sentinels that are gone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._connection import CONNECTION_SPEC, Client, Login
from .._errors import KeyfleetError
from .._replication.address import Address
from .._sentinel.observe import observe

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    "name": {"type": "str", "required": True},
    "gone": {"type": "list", "elements": "dict", "required": True},
}


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """A Sentinel can only forget all, and learn of the others again through the primary."""
    with Client(Login.from_params(params)) as client:
        seen = observe(client)[params["name"]]
        known = map(Address.of, (*seen["known_replicas"], *seen["known_sentinels"]))
        if set(known).isdisjoint(map(Address.of, params["gone"])):
            return {"changed": False}
        if seen["failing_over"] or not seen["reachable"]:
            raise KeyfleetError(
                f"The Sentinel at {client.login.address} does not reach the primary, so it would forget the replicas "
                "that it needs for a failover. It was left as it is. Run again when the set has a primary."
            )
        if not check_mode:
            client.call("SENTINEL", "RESET", params["name"])
    return {"changed": True}
