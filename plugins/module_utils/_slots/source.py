"""A primary that gives slots away: what both ways of moving them need of it."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .. import _waiting
from .._cluster.nodes import own_slots
from .._connection import Client
from .._waiting import ALREADY_WAITED, StillWaitingError, log_tail, wait_for

RUN_AGAIN = "The slots that have moved stay so, and the same command moves the rest."


@dataclass
class Source:
    """``slots`` are all that go to the target, those that an earlier execution has moved included."""

    client: Client
    slots: Collection[int]
    target_id: str
    target_name: str
    seconds: float
    started: float = field(default_factory=time.monotonic)

    def left(self) -> list[int]:
        """Return the slots that it still owns."""
        return sorted(own_slots(self.client.call("CLUSTER", "NODES")).intersection(self.slots))

    def groups(self, most_slots: int, most_keys: int) -> Iterator[list[int]]:
        """Yield what is left in parts. A slot with more keys than a part may have is a part of its own."""
        left = self.left()
        group: list[int] = []
        keys = 0
        for slot, count in zip(left, count_keys(self.client, left)):
            if group and (len(group) == most_slots or keys + count > most_keys):
                yield group
                self.report_progress()
                group, keys = [], 0
            group.append(slot)
            keys += count
        if group:
            yield group

    def describe_progress(self) -> str:
        return f"{len(self.slots) - len(self.left())} of {len(self.slots)} slots have moved to {self.target_name}"

    def report_progress(self) -> None:
        """End this execution if it is time to print something. The next goes on from what it observes."""
        if ALREADY_WAITED.get() is not None and time.monotonic() - self.started >= _waiting.PROGRESS_SECONDS:
            raise StillWaitingError(f"{self.client.login.address}: {self.describe_progress()}.", waited=0)

    def wait(self, obstacle: Callable[[], str | None], expected: str, advice: str, resumable: bool = False) -> None:
        wait_for(
            obstacle,
            where=self.client.login.address,
            expected=expected,
            seconds=self.seconds,
            advice=advice,
            log=self.log,
            resumable=resumable,
        )

    def log(self) -> list[str]:
        config = self.client.config("dir", "logfile")
        return log_tail(str(Path(config["dir"], config["logfile"]))) if config["logfile"] else []


def count_keys(client: Client, slots: Sequence[int]) -> list[int]:
    return client.call_many(("CLUSTER", "COUNTKEYSINSLOT", slot) for slot in slots)


def databases(client: Client) -> Iterator[int]:
    """Select each database that has keys in turn, and then the first again. Valkey 9 has several in a cluster too."""
    numbers = [int(name.removeprefix("db")) for name in client.info("keyspace")]
    for number in numbers:
        client.call("SELECT", number)
        yield number
    client.call("SELECT", 0)


def sizes_of(client: Client, keys: Sequence[str]) -> list[int]:
    """Return the bytes that each key takes. One that has gone meanwhile takes none."""
    replies = client.try_many(("MEMORY", "USAGE", key) for key in keys)
    return [reply if isinstance(reply, int) else 0 for reply in replies]


def weigh(client: Client, slots: Sequence[int], sample: int = 16) -> int:
    """Estimate the bytes in the slots, from each one's number of keys and the size of a few."""
    total = 0
    for _number in databases(client):
        samples = client.call_many(("CLUSTER", "GETKEYSINSLOT", slot, sample) for slot in slots)
        for count, keys in zip(count_keys(client, slots), samples):
            total += count * sum(sizes_of(client, keys)) // len(keys) if keys else 0
    return total
