"""What the calls of one action returned on one host."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from .parsing import parse
from .spec import Kind
from .state import InstanceState

T = TypeVar("T")


@dataclass(frozen=True)
class Outcome:
    label: str
    kind: Kind
    result: Mapping[str, Any]
    """As the module returned it. ``Results`` parses the part that a caller needs."""

    @property
    def failure(self) -> str | None:
        return str(self.result["msg"]) if self.result.get("failed") else None


@dataclass(frozen=True)
class Results:
    outcomes: Sequence[Outcome] = ()
    task_failure: str | None = None
    """Why the task as a whole failed, such as an unreachable host."""

    @property
    def failures(self) -> list[str]:
        return list(filter(None, [self.task_failure, *(each.failure for each in self.outcomes)]))

    def by_kind(self, label: str, cls: type[T]) -> dict[Kind, T]:
        """Return the results of the calls with that label which succeeded."""
        return {
            each.kind: parse(cls, each.result) for each in self.outcomes if each.label == label and not each.failure
        }

    def first(self, label: str, cls: type[T]) -> T | None:
        return next(iter(self.by_kind(label, cls).values()), None)

    def states(self) -> dict[Kind, InstanceState]:
        """Return the results of valkey_info."""
        observed = (each for each in self.outcomes if each.label == "state" and not each.failure)
        return {each.kind: InstanceState.of(each.result) for each in observed}
