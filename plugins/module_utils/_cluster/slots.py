"""Ranges of hash slots: pairs of a first and a last slot, written ``0-5460``."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from .._errors import KeyfleetError

SLOTS = 16384


def parse_range(text: str) -> list[int]:
    """Read ``0-5460``, or a single slot."""
    if match := re.fullmatch(r"([0-9]{1,5})(?:-([0-9]{1,5}))?", text.strip()):
        first, last = int(match[1]), int(match[2] or match[1])
        if first <= last < SLOTS:
            return [first, last]
    raise KeyfleetError(f"slots: '{text}' is not a slot or a rising range within 0-{SLOTS - 1}. Write it like 0-5460.")


def spell(ranges: Iterable[Sequence[int]]) -> list[str]:
    """Return ranges as users write them."""
    return [f"{first}-{last}" if first != last else str(first) for first, last in ranges]


def expand(ranges: Iterable[Sequence[int]]) -> set[int]:
    """Return every slot in the ranges."""
    return {slot for first, last in ranges for slot in range(first, last + 1)}


def compress(slots: Iterable[int]) -> list[list[int]]:
    """Return the fewest ranges that hold the slots."""
    ranges: list[list[int]] = []
    for slot in sorted(slots):
        if ranges and ranges[-1][1] == slot - 1:
            ranges[-1][1] = slot
        else:
            ranges.append([slot, slot])
    return ranges


def split(shards: int) -> list[list[int]]:
    """Return one range a shard; their sizes differ by one at most."""
    return [[SLOTS * index // shards, SLOTS * (index + 1) // shards - 1] for index in range(shards)]
