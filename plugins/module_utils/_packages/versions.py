"""Which version of Valkey's packages a machine is to have. Pure."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Choice:
    """Versions are as the package manager prints them."""

    chosen: str | None
    """None if nothing that is on offer fits."""
    offered: Sequence[str]
    packages: Sequence[str] = ()
    """What to tell the package manager to install, so that all of Valkey has the chosen version."""
    is_installed: bool = False
    problem: str | None = None
    """Why the repositories could not be asked."""


def fits(version: str, wanted: str) -> bool:
    """Whether ``wanted`` is the version or its beginning: 8.1 fits 1:8.1.4-2, and not 8.10.0."""
    given = version if ":" in wanted else version.rpartition(":")[2]
    return re.match(rf"{re.escape(wanted)}($|[-.+~])", given) is not None
