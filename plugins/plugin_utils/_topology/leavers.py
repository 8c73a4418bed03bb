"""Who the names in valkey_member are, for remove_node. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._errors import KeyfleetError
from ...module_utils._replication.address import Address
from .._model.fleet import Fleet, Node
from .._wording import name_some
from . import stale
from .stale import Listed, Place


@dataclass(frozen=True)
class Leaver:
    name: str
    in_group: bool
    node: Node | None
    """None if the host is dead, or has left the group."""
    listed: Sequence[Listed]
    """Its instances that members still list."""
    places: frozenset[Place]

    @property
    def addresses(self) -> list[Address]:
        return [Address(*place) for place in sorted(self.places)]

    @property
    def is_set_up(self) -> bool:
        """Whether this run reaches it, and it still has a member's files."""
        return self.node is not None and self.node.main.state.record is not None

    @property
    def keeps_secrets(self) -> bool:
        return self.node is None and (self.in_group or bool(self.listed))


def find_leavers(fleet: Fleet, rest: Fleet) -> list[Leaver]:
    """``rest`` is the fleet without them."""
    kept = {place for spec in rest.specs for place in stale.places_of(spec, fleet)}
    everyone = stale.listed_by(rest.nodes)
    others = [each for each in everyone if kept.isdisjoint(each.places)]
    leavers, without_spec = [], set[str]()
    for name in fleet.spec.inputs.members:
        node, in_group = fleet.by_name.get(name), name in fleet.members
        spec = node.spec if node else fleet.inventory.spec_of(name) if in_group else None
        without_spec.update([name] if in_group and not spec else [])
        own = stale.places_of(spec, fleet) - kept if spec else set()
        listed = [each for each in others if own & each.places or (not spec and each.is_called(name))]
        if not (spec or listed) and any(each.is_called(name) for each in everyone):
            raise KeyfleetError(f"valkey_member: '{name}' is a host of the fleet. Give its name in the inventory.")
        leavers.append(Leaver(name, in_group, node, listed, frozenset(own.union(*(each.places for each in listed)))))
    named = {each for leaver in leavers for each in leaver.listed}
    unread = [leaver.name for leaver in leavers if leaver.name in without_spec and not leaver.listed]
    if unread and (unnamed := [each.name for each in others if each not in named]):
        raise KeyfleetError(
            f"This run has not read the variables of {name_some(unread)}, so it cannot tell whether that is "
            f"{name_some(unnamed)}, which the members list. Run it without --limit. If the host is dead and its "
            "variables need its facts, take it out of the inventory, and give that name in valkey_member."
        )
    unknown = [leaver.name for leaver in leavers if not (leaver.in_group or leaver.listed)]
    if unknown and (down := [each for each in others if each.down and each not in named]):
        raise KeyfleetError(
            f"valkey_member: no member knows {name_some(unknown)} by that name. {' '.join(stale.describe(down))}"
        )
    return leavers
