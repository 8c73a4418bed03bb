"""All that leaves a node. No field holds a value, a whole key name or a whole channel name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Subject = Literal["key", "channel", "pattern"]
"""``pattern`` is the argument of PSUBSCRIBE."""
Transport = Literal["tls", "plaintext", "socket"]


@dataclass(frozen=True)
class Connections:
    """Connections that are alike. ``address`` has no port, and ``peer`` marks a replica or a Sentinel."""

    user: str
    address: str
    library: str
    transport: Transport
    peer: bool
    count: int


@dataclass(frozen=True)
class Denial:
    """Entries of ACL LOG that are alike. ``user`` is None for a name that is no user's, as it may be a password."""

    user: str | None
    address: str
    reason: str
    command: str | None
    rule: str | None
    """None if no rule would help, or if the user's rules allow it by now."""
    admin: bool
    count: int
    age_seconds: int


@dataclass(frozen=True, order=True)
class Grant:
    """An ACL pattern. For a key, ``access`` is R, W or RW."""

    subject: Subject
    pattern: str
    access: str = ""


@dataclass(frozen=True)
class Shortfall:
    """A command that the declared rules would deny, and the rule that it lacks."""

    command: str
    rule: str
    count: int


@dataclass(frozen=True)
class Traffic:
    """What a user sent, or one ``address`` of ``default``. ``user`` is None where it could not be learnt."""

    user: str | None
    address: str | None
    count: int
    commands: Sequence[str]
    grants: Sequence[Grant]
    dangerous: Sequence[str]
    """Those of ``commands`` that are in @dangerous."""
    admin: Sequence[str]
    """Admin commands that it was seen to use. They are not among ``commands``."""
    older_connections: int
    """How many of its connections were open before the sample began."""
    shortfalls: Sequence[Shortfall]
    sources: Sequence[str]
    """The addresses that its commands came from."""


@dataclass(frozen=True)
class Sample:
    seconds: float = 0
    stopped: str | None = None
    """Why it ended early, or never began."""
    skipped: int = 0
    """Commands that were too long, unknown to COMMAND, or from one client too many."""
    traffic: Sequence[Traffic] = ()


@dataclass(frozen=True)
class Observed:
    """One instance."""

    machine: str
    config_file: str
    running: bool = True
    problem: str | None = None
    """Why it could not be read."""
    users: Sequence[str] = ()
    enabled: Sequence[str] = ()
    connections: Sequence[Connections] = ()
    denials: Sequence[Denial] = ()
    sample: Sample | None = None
