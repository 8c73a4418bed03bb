"""What a package manager says about some packages. Pure."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Offers:
    """Versions by package. A package that is not installed, or not on offer, has no entry there."""

    installed: Mapping[str, str]
    offered: Mapping[str, str]
    problem: str | None = None
    """Why the repositories could not be asked. ``offered`` is then what was known before."""


def upstream_version(text: str) -> str | None:
    """Return a package's version without its epoch and the distribution's additions."""
    found = re.match(r"(?:\d+:)?(\d+(?:\.\d+)*)", text)
    return found[1] if found else None
