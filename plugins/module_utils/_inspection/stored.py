"""What an instance's data directory holds, for a server that is stopped or cannot be asked."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from typing import Any

from .._config.hazards import data_times, knows_directory, newest_data
from .._config.names import DATA_NAMES
from .._config.stored import on_command_line
from .._systemd import Service


def as_started_by(service: Service | None, values: Mapping[str, str]) -> dict[str, str]:
    """Return a file's directives, with the data where that service would look for it."""
    if service is None or not service.exists:
        return dict(values)
    given = on_command_line(service.command)
    directory = posixpath.join(service.working_directory, values.get("dir", ""), given.get("dir", ""))
    names = {name: given[name] for name in DATA_NAMES if name in given}
    return {**values, **names, "dir": posixpath.normpath(directory)}


def describe_data(values: Mapping[str, str]) -> dict[str, Any]:
    """Return which data files exist where the directives put them, and which is the newest."""
    times = data_times(values)
    return {
        "data_dir": posixpath.normpath(values["dir"]) if knows_directory(values) else None,
        "snapshot": "snapshot" in times,
        "append_only": "append_only" in times,
        "newest": newest_data(values),
    }
