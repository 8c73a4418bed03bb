"""What an instance's data directory holds, for a server that is stopped or cannot be asked."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._config.hazards import data_times, newest_data


def describe_data(values: Mapping[str, str]) -> dict[str, Any]:
    """Return which data files exist where the directives put them, and which is the newest."""
    times = data_times(values)
    return {"snapshot": "snapshot" in times, "append_only": "append_only" in times, "newest": newest_data(values)}
