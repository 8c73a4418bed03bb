"""The data servers that hold the same data, and whether their versions let each of them replicate any other. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...module_utils._servers import Release
from .._model.fleet import Fleet, Node


@dataclass(frozen=True)
class Shard:
    """A primary and its replicas, as far as they run and are in this run."""

    nodes: Sequence[Node]

    @property
    def primary(self) -> Node | None:
        return next((node for node in self.nodes if not node.server.primary), None)

    @property
    def releases(self) -> list[Release]:
        return [node.server.release for node in self.nodes if node.server.release]


def shards_by_host(fleet: Fleet) -> dict[str, Shard]:
    together: dict[str, list[Node]] = {}
    for node in (node for node in fleet.servers if node.server.state.replication):
        view, alone = node.server.state.cluster, fleet.spec.topology.mode == "standalone"
        key = (view["primary_id"] or view["id"]) if view else node.name if alone else ""
        together.setdefault(key, []).append(node)
    return {node.name: Shard(nodes) for nodes in together.values() for node in nodes}


def share_a_format(releases: Iterable[Release]) -> bool:
    """Whether each can load the data of every other, so that any of them may be the primary."""
    distinct = set(releases)
    return all(one.loads_data_of(other) for one in distinct for other in distinct)
