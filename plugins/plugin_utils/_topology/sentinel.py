"""Whether a layout of Sentinels can do its job."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ...module_utils._errors import KeyfleetError


def check_sentinels(declared_hosts: int, machines: Sequence[str], quorum: int) -> None:
    """Refuse a layout that cannot fail over while one Sentinel restarts, or after the loss of one machine.

    ``declared_hosts`` counts the Sentinels of the whole fleet. ``machines`` has the machine of each one that was
    inspected, so it is shorter in a partial run. A failover takes the quorum, and a majority of all Sentinels too.
    """
    if declared_hosts < 3:
        raise KeyfleetError(
            f"The fleet has {declared_hosts} Sentinel(s), so no majority is left for a failover when one is down. Name "
            "at least three hosts in valkey_topology_sentinels, or set valkey_topology_mode to replication."
        )
    majority = declared_hosts // 2 + 1
    if not 0 < quorum < declared_hosts:
        raise KeyfleetError(
            f"valkey_topology_sentinel_quorum is {quorum}, but must be from 1 to {declared_hosts - 1} for "
            f"{declared_hosts} Sentinels to fail over while one of them is down. Set it to {majority}."
        )
    needed = max(quorum, majority)
    for machine, count in Counter(machines).items():
        if declared_hosts - count < needed:
            raise KeyfleetError(
                f"{count} of the {declared_hosts} Sentinels are on the machine {machine}, and a failover takes "
                f"{needed}, so none would follow its loss. Spread valkey_topology_sentinels over more machines."
            )


def check_servers(declared: Sequence[str]) -> None:
    if len(declared) < 2:
        raise KeyfleetError(
            f"The fleet has {len(declared)} data server(s), so the Sentinels would have no replica to promote. Remove "
            "valkey_topology_sentinel_only from a host, or add one without it."
        )
