"""A view's list of nodes as one short text. Every node lists all others, and few of the lists are read. Pure."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

# Base64 can be cut at any multiple of four.
_PART = 2048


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
        return (json.loads(line) for line in self._lines() if line and text.encode() in line)

    def _lines(self) -> Iterator[bytes]:
        """Unpack a part at a time, as most questions are answered by the first nodes."""
        stream, rest = zlib.decompressobj(), b""
        for start in range(0, len(self._text), _PART):
            *lines, rest = (rest + stream.decompress(base64.b64decode(self._text[start : start + _PART]))).split(b"\n")
            yield from lines
        yield rest
