"""When each user got a second password on this node. It is kept for passwords that the store does not rotate."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from .._clock import now, parse_since
from .._errors import KeyfleetError
from .._files import encode_document, read_document, require_writable, write_atomically

_FORMAT = 1
_REMEDY = "Delete it and run again."


def read_overlaps(path: str | None) -> dict[str, str]:
    """Return the times by user name."""
    document = read_document(Path(path), _FORMAT, _REMEDY) if path else None
    times = document.get("since") if document else None
    found = {name: str(time) for name, time in times.items()} if isinstance(times, dict) else {}
    try:
        for time in found.values():
            parse_since(time)
    except KeyfleetError:
        raise KeyfleetError(f"{path} is damaged: the time of an overlap cannot be read. {_REMEDY}") from None
    return found


def require_usable(path: str, check_mode: bool) -> None:
    """Refuse now what would fail between the live change and its save."""
    read_overlaps(path)
    # In check mode this may come before the task that makes the directory.
    if Path(path).parent.exists() or not check_mode:
        require_writable(Path(path))


def open_overlaps(path: str, names: Sequence[str]) -> None:
    """Note that these users' overlaps open now."""
    times = {**read_overlaps(path), **dict.fromkeys(names, now())}
    write_atomically(Path(path), encode_document({"since": times}, _FORMAT))
