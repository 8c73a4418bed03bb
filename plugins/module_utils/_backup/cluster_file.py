"""nodes.conf, in which a stopped cluster node keeps its role and every primary's slots. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .._cluster.slots import parse_range, spell
from .._errors import KeyfleetError

_SLOTS_FROM = 8


@dataclass(frozen=True)
class Membership:
    id: str
    primary_id: str | None
    slots: Sequence[Sequence[int]]
    owners: Sequence[str]
    """The ids of all nodes that have slots."""


def membership(text: str) -> Membership | None:
    """Return None if the text does not describe a node."""
    rows = [fields for line in text.splitlines() if len(fields := line.split()) >= _SLOTS_FROM]
    own = next((fields for fields in rows if "myself" in fields[2].split(",")), None)
    try:
        owners = [fields[0] for fields in rows if _slots(fields)]
        return Membership(own[0], None if own[3] == "-" else own[3], _slots(own), owners) if own else None
    except KeyfleetError:
        return None


def with_slots(text: str, slots_by_id: Mapping[str, Sequence[Sequence[int]]]) -> str:
    """Give each node that has slots those of its shard instead. A move that was under way is dropped."""

    def edited(line: str) -> str:
        fields = line.split()
        if len(fields) <= _SLOTS_FROM:
            return line
        return " ".join([*fields[:_SLOTS_FROM], *spell(slots_by_id.get(fields[0], ()) if _slots(fields) else ())])

    return "".join(f"{edited(line)}\n" for line in text.splitlines())


def _slots(fields: Sequence[str]) -> list[list[int]]:
    return [parse_range(field) for field in fields[_SLOTS_FROM:] if not field.startswith("[")]
