"""The instances that were read, and those that were not. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...module_utils._access.observed import Observed
from .._model.fleet import Fleet
from .._model.spec import Kind

LABEL = "access"


@dataclass(frozen=True)
class Instance:
    name: str
    kind: Kind
    seen: Observed


def gather(fleet: Fleet) -> tuple[Sequence[Instance], Mapping[str, str]]:
    """Return those that were read, and by name why each other was not."""
    read: list[Instance] = []
    unread = dict.fromkeys(fleet.members, "It is not part of this run.")
    taken: set[tuple[str, str]] = set()
    for spec in fleet.specs:
        results = fleet.results_of(spec.name)
        unread.pop(spec.name, None)
        if results.failures:
            unread[spec.name] = " ".join(results.failures[0].split())[:400]
        for kind, seen in results.by_kind(LABEL, Observed).items():
            # Packages ship a sentinel.conf, so an undeclared Sentinel counts only if it runs; and only for one host.
            if kind not in spec.instances and (not seen.running or (seen.machine, seen.config_file) in taken):
                continue
            taken.add((seen.machine, seen.config_file))
            name = spec.name if kind == "server" else f"{spec.name} (Sentinel)"
            if seen.problem:
                unread[name] = seen.problem
            else:
                read.append(Instance(name, kind, seen))
    return read, unread
