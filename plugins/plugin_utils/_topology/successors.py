"""Which host takes a primary's place before that restarts. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._cluster.compact import replicas_in
from ...module_utils._cluster.nodes import ailment, canonical, endpoints
from ...module_utils._replication.address import Address
from ...module_utils._replication.observe import online
from .._model.fleet import Node


class Successors:
    """Takes the candidates' addresses and cluster node ids by name. Each answer is a name, by the primary's own view.

    A cluster lists a node that has just restarted without its DNS name, so there the id counts as well as the address.
    A node that was stopped when it was inspected has only its address.
    """

    def __init__(self, candidates: Mapping[str, Address], ids: Mapping[str, str]) -> None:
        self._by_address = {address: name for name, address in candidates.items()}
        self._by_id_or_endpoint = {
            key: (rank, name)
            for rank, (name, address) in enumerate(candidates.items())
            for key in (ids.get(name), (canonical(address.host), address.port))
            if key
        }

    @classmethod
    def among(cls, nodes: Sequence[Node]) -> Successors:
        ids = {node.name: view["id"] for node in nodes if (view := node.server.state.cluster)}
        return cls({node.name: node.link_address for node in nodes}, ids)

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
        keys = [key for node in replicas for key in (node["id"], *endpoints(node))]
        known = [self._by_id_or_endpoint[key] for key in keys if key in self._by_id_or_endpoint]
        return min(known)[1] if known else None
