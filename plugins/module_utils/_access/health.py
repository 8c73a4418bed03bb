"""Whether the server can afford to be watched."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .._connection import Client, parse_info
from .._errors import KeyfleetError
from .._rotation.connections import parse_client
from .feed import MARK

_MIB = 2**20
_INTERVAL = 0.25
_MOST_BACKLOG = 8 * _MIB
_SLOW_SECONDS = 0.25
_BUSIEST = 0.9
_WINDOW = 5
"""The readings that are kept, which span a second or more."""


@dataclass(frozen=True)
class Reading:
    time: float
    answered_in: float
    busy_seconds: float | None
    """How long the server's main thread has worked since its start, if that is known."""
    backlog: int
    """The bytes that the server holds for the monitor."""
    headroom: int | None
    """The bytes left until the server refuses writes, if it ever would."""


def find_trouble(readings: Sequence[Reading]) -> str | None:
    first, last = readings[0], readings[-1]
    if last.backlog > _MOST_BACKLOG:
        return (
            f"The traffic came faster than it could be read, and over {_MOST_BACKLOG // _MIB} MiB waited in the "
            "server. Sample at a quieter time."
        )
    if last.headroom is not None and last.headroom < _MOST_BACKLOG:
        return (
            f"The server is within {_MOST_BACKLOG // _MIB} MiB of maxmemory, where it refuses writes. Raise "
            "maxmemory, or free some."
        )
    if sum(each.answered_in > _SLOW_SECONDS for each in readings) > 1:
        return f"The server twice took over {_SLOW_SECONDS:g} s to answer. Sample at a quieter time."
    if len(readings) < _WINDOW or first.busy_seconds is None or last.busy_seconds is None:
        return None
    if last.busy_seconds - first.busy_seconds > _BUSIEST * (last.time - first.time):
        return f"The server was over {_BUSIEST:.0%} busy for a second. Sample at a quieter time."
    return None


def require_limit(client: Client) -> None:
    """Fail unless the server would close a subscriber that does not read."""
    words = client.config("client-output-buffer-limit")["client-output-buffer-limit"].split()
    if words[words.index("pubsub") + 1] == "0":
        raise KeyfleetError(
            "client-output-buffer-limit has no hard limit for pubsub, so nothing would bound the memory that a sample "
            "takes in the server. Set one, such as 'pubsub 32mb 8mb 60'."
        )


class Health:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._readings: list[Reading] = []

    def check(self, monitor: int | None) -> None:
        """Fail if the server suffers. It may be called often, as it asks only a few times a second."""
        start = time.monotonic()
        if self._readings and start < self._readings[-1].time + _INTERVAL:
            return
        info = parse_info(self._client.call("INFO", "server", "cpu", "memory", MARK))
        now = time.monotonic()
        listed = parse_client(self._client.call("CLIENT", "LIST", "ID", monitor)) if monitor else {}
        reading = Reading(now, now - start, _busy_seconds(info), int(listed.get("omem", 0)), _headroom(info))
        self._readings = [*self._readings, reading][-_WINDOW:]
        if trouble := find_trouble(self._readings):
            raise KeyfleetError(trouble)


def _busy_seconds(info: Mapping[str, str]) -> float | None:
    """With I/O threads the main thread spins while it waits, and only newer servers leave that time out."""
    if "used_active_time_main_thread" in info:
        return float(info["used_active_time_main_thread"])
    if info.get("io_threads_active") == "1":
        return None
    return sum(float(info.get(f"used_cpu_{part}_main_thread", 0)) for part in ("sys", "user"))


def _headroom(info: Mapping[str, str]) -> int | None:
    if info["maxmemory"] == "0" or info["maxmemory_policy"] != "noeviction":
        return None
    return int(info["maxmemory"]) - int(info["used_memory"]) + int(info["mem_not_counted_for_evict"])
