"""One host of a fleet, as the planners see it: what was declared for it and what its survey found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Member:
    """The observations ``replication``, ``cluster`` and ``sentinel`` are None on a bare or stopped host."""

    name: str
    address: str
    port: int
    bus_port: int
    machine: str
    zone: str | None
    running: bool
    has_data: bool
    """Whether it holds keys, when running; whether it has data files, when stopped."""
    replication: Mapping[str, Any] | None
    cluster: Mapping[str, Any] | None
    sentinel_port: int | None
    """None where no Sentinel is declared."""
    sentinel: Mapping[str, Any] | None
    set_up: bool
    """False for a bare host."""
