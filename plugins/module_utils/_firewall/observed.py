"""What the call ``firewall`` observes for one inventory host. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .policy import Policy


@dataclass(frozen=True)
class Callers:
    """The other machines that are connected to a port."""

    port: int
    addresses: Sequence[str]


@dataclass(frozen=True)
class ClosedPort:
    port: int
    firewall: str
    command: str
    """Opens it."""


@dataclass(frozen=True)
class Observed:
    has_nft: bool = False
    stored: Policy | None = None
    in_force: bool = False
    """Whether the kernel has the rules of the ``stored`` policy, and no others in their table."""
    lasting: bool = False
    """Whether the files and the service would bring those rules back."""
    resolved: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The addresses that each member's name has here. One that has none is left out."""
    callers: Sequence[Callers] = ()
    closed: Sequence[ClosedPort] = ()
    """The ports that the host's own firewall closes."""
    problem: str | None = None
    """Why the rest could not be observed."""
