"""What an instance's configuration file and data directory say, for a server that is stopped or cannot be asked."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._config.document import Document, load
from .._config.hazards import data_times, newest_data
from .._config.stored import effective


def read_document(path: str | None) -> Document | None:
    return load(Path(path)) if path and Path(path).exists() else None


def read_file(path: str | None) -> dict[str, str] | None:
    """Return the directives in force at the next start, secrets included; None if there is no file."""
    document = read_document(path)
    return effective(document.entries) if document else None


def describe_data(values: Mapping[str, str]) -> dict[str, Any]:
    """Return which data files exist where the directives put them, and which is the newest."""
    times = data_times(values)
    return {"snapshot": "snapshot" in times, "append_only": "append_only" in times, "newest": newest_data(values)}
