"""The files that the patterns of ``include`` lines name."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from .._errors import KeyfleetError
from .._limits import GLOB_NAMES

_WILDCARD = re.compile(r"[*?\[]")


class Patterns:
    """All patterns of one configuration share one limit, as a few wildcards can reach every file of a host."""

    def __init__(self) -> None:
        self._searched = 0

    def expand(self, directory: Path, pattern: str, where: str) -> list[Path]:
        """Match as glob(3) does: a wildcard never matches a leading dot, and ``**`` is just ``*``."""
        if not _WILDCARD.search(pattern):
            return [directory / pattern]
        found = [directory.absolute()]
        for part in Path(pattern).parts:
            found = [path for parent in found for path in self._matches(parent, part, where)]
        return sorted(found, key=os.fsencode)

    def _matches(self, parent: Path, part: str, where: str) -> Iterator[Path]:
        self._count(where)
        if not _WILDCARD.search(part):
            if os.path.lexists(parent / part):
                yield parent / part
            return
        try:
            with os.scandir(parent) as entries:
                for entry in entries:
                    self._count(where)
                    if (part.startswith(".") or not entry.name.startswith(".")) and fnmatchcase(entry.name, part):
                        yield parent / entry.name
        except re.error:
            raise KeyfleetError(f"{where}: the pattern has a range that runs backwards. Write it like [a-z].") from None
        except (OSError, ValueError):
            return

    def _count(self, where: str) -> None:
        self._searched += 1
        GLOB_NAMES.check(self._searched, f"{where}: the pattern")
