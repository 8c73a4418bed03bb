"""A view's list of nodes as one short text. Each survey of a cluster lists every node, and few lists are read. Pure."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterator, Mapping
from typing import Any


def compact(view: Mapping[str, Any]) -> dict[str, Any]:
    lines = "\n".join(map(json.dumps, view["nodes"]))
    text = base64.b64encode(zlib.compress(lines.encode(), 1)).decode()
    return {**view, "nodes": {"count": len(view["nodes"]), "text": text}}


def readable(view: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a view, compact or not, whose nodes can be counted and gone through."""
    return {**view, "nodes": _Nodes(**view["nodes"])} if isinstance(view["nodes"], Mapping) else view


def replicas_in(view: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the nodes that follow the one whose view this is, compact or not."""
    nodes = readable(view)["nodes"]
    candidates = nodes.mentioning(view["id"]) if isinstance(nodes, _Nodes) else nodes
    return [node for node in candidates if node["primary_id"] == view["id"]]


class _Nodes:
    def __init__(self, count: int, text: str) -> None:
        self._count, self._text = count, text

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self.mentioning("")

    def mentioning(self, text: str) -> Iterator[dict[str, Any]]:
        lines = zlib.decompress(base64.b64decode(self._text)).decode().splitlines()
        return (json.loads(line) for line in lines if text in line)
