"""When each user's overlap opened on this node, for passwords whose rotation no store keeps track of."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from .._files import encode_document, read_document, write_atomically
from .clock import now

_FORMAT = 1


def read_overlaps(path: str | None) -> dict[str, str]:
    """Return the times by user name."""
    document = read_document(Path(path), _FORMAT, "Delete it and run again.") if path else None
    times = document.get("since") if document else None
    return {name: str(time) for name, time in times.items()} if isinstance(times, dict) else {}


def open_overlaps(path: str, names: Sequence[str]) -> None:
    """Note that these users' overlaps open now."""
    times = {**read_overlaps(path), **dict.fromkeys(names, now())}
    write_atomically(Path(path), encode_document({"since": times}, _FORMAT))
