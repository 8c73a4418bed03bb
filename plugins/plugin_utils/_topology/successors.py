"""Which host takes a primary's place before that restarts. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._cluster.compact import replicas_in
from ...module_utils._cluster.nodes import ailment, canonical, endpoints
from ...module_utils._replication.address import Address
from ...module_utils._replication.observe import online


class Successors:
    """Takes the candidates' addresses by name. Each answer is a name, by the primary's own view."""

    def __init__(self, candidates: Mapping[str, Address]) -> None:
        self._by_address = {address: name for name, address in candidates.items()}
        self._by_endpoint = {
            (canonical(address.host), address.port): (rank, name)
            for rank, (name, address) in enumerate(candidates.items())
        }

    def in_replication(self, seen: Mapping[str, Any] | None) -> str | None:
        """Return the most advanced replica that is online."""
        return next(
            (self._by_address[each] for each in (online(seen) if seen else ()) if each in self._by_address), None
        )

    def in_cluster(self, view: Mapping[str, Any] | None) -> str | None:
        """Return the first candidate that is a healthy replica."""
        if not view or not view["slots"]:
            return None
        replicas = [node for node in replicas_in(view) if not ailment(node)]
        known = [self._by_endpoint[each] for node in replicas for each in endpoints(node) if each in self._by_endpoint]
        return min(known)[1] if known else None
