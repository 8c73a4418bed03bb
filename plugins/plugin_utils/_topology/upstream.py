"""Hosts that each replicate one primary outside the fleet."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...module_utils._errors import KeyfleetError
from ...module_utils._replication.address import Address
from ...module_utils._replication.observe import upstream as followed_by
from .member import Member


def plan_upstream(members: Sequence[Member], upstream: Address) -> dict[str, dict[str, Any]]:
    """Return the options of valkey_replica for each host that must join. A stopped one has its role in its file."""
    joins = {}
    for member in members:
        follows = followed_by(member.replication) if member.replication else None
        if follows not in (None, upstream):
            raise KeyfleetError(
                f"{member.name} replicates {follows}, not the upstream {upstream}. If that is where the data is now, "
                "send it REPLICAOF with the new address; otherwise correct valkey_topology_upstream."
            )
        if follows or (member.set_up and not member.running):
            continue
        if member.has_data:
            raise KeyfleetError(
                f"There is data on {member.name}, which would be lost by joining the upstream {upstream}. If it was "
                "promoted, remove valkey_topology_upstream; otherwise empty it with FLUSHALL, and run again."
            )
        joins[member.name] = {"primary_host": upstream.host, "primary_port": upstream.port}
    return joins
