"""The drop-in that has a service start another program than its unit names. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .._node.texts import MARKER

_PROGRAM = re.compile(r"(?<![^\s@:+!-])(?:/\S*/)?(?:valkey|redis)-(?:server|sentinel)(?!\S)")


@dataclass(frozen=True)
class Unit:
    """What a unit and its other drop-ins say about the start."""

    command: str
    notifies: bool
    limits_programs: bool

    @classmethod
    def parse(cls, texts: Iterable[str]) -> Unit:
        """Take the files in the order in which systemd applies them."""
        lines = [line for text in texts for line in text.splitlines() if not line.lstrip().startswith(("#", ";"))]
        joined = "\n".join(lines).replace("\\\n", " ")
        last = dict(re.findall(r"^[ \t]*(\w+)[ \t]*=[ \t]*(.*?)[ \t]*$", joined, re.MULTILINE))
        return cls(last.get("ExecStart", ""), last.get("Type", "").startswith("notify"), bool(last.get("NoExecPaths")))

    @property
    def program(self) -> Path | None:
        """None if a script hides it."""
        found = _PROGRAM.search(self.command)
        return Path(found[0]) if found else None

    def drop_in(self, program: Path, *, sentinel: bool, can_notify: bool) -> str:
        """The arguments stay as they are written, with their quotes and variables."""
        mode = " --sentinel" if sentinel and "--sentinel" not in self.command.split() else ""
        command = _PROGRAM.sub(lambda _found: str(program), self.command, count=1)
        lines = [MARKER, "[Service]", "ExecStart=", f"ExecStart={command}{mode}"]
        if self.notifies and not can_notify:
            lines += ["# This build cannot tell systemd that it is ready.", "Type=simple"]
        if self.limits_programs:
            places = (program.parent, *(program.parent.parent / name for name in ("lib", "lib64")))
            lines.append(f"ExecPaths={' '.join(f'-{place}' for place in places)}")
        return "\n".join(lines) + "\n"
