"""Which firewall is seen to restrict a cluster bus."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Literal

from .._errors import KeyfleetError
from .installation import Installation
from .others import names_sources_for


def firewall_of(bus_port: int, node_dir: str | None) -> Literal["own", "other"] | None:
    with contextlib.suppress(KeyfleetError, OSError):
        own = Installation(Path(node_dir).parent) if node_dir else None
        if own and own.policy and bus_port in own.policy.bus_ports and own.is_in_force():
            return "own"
    return "other" if names_sources_for(bus_port) else None
