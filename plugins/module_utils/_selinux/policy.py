"""What SELinux's targeted policy says about Valkey, and what has been added to it here. It runs no program."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .._files import label_of
from .._processes import read_text

PORT_TYPE = "redis_port_t"
PORTS = (6379, 16379, 26379)
"""The only ones that the policy lets Valkey listen on and dial."""

_ROOT = Path("/")
_PORT_RULE = re.compile(r"^portcon tcp (\d+)(?: ?- ?(\d+))? [^:]*:[^:]*:(\w+)", re.MULTILINE)


@dataclass(frozen=True)
class PortRule:
    low: int
    high: int
    type: str


@dataclass(frozen=True)
class Selinux:
    confined: bool
    """Whether valkey-server runs under the policy's rules. A build in a directory of its own does not."""
    semanage: bool
    ports: Sequence[PortRule]
    """Those that were labelled on this host."""


def describe(program: Path) -> Selinux | None:
    """Return None where the policy is not loaded. Permissive counts as loaded, as it may be enforced any day."""
    if not _is_loaded():
        return None
    # Listing the ports with semanage would load the whole policy, at every inspection.
    stores = (_ROOT / store / "selinux/targeted/active/ports.local" for store in ("var/lib", "etc"))
    rules = _PORT_RULE.findall(next(filter(None, (read_text(str(path)) for path in stores)), ""))
    return Selinux(
        confined=confines(program),
        semanage=bool(shutil.which("semanage", path=f"{os.environ.get('PATH', os.defpath)}:{_ROOT}/usr/sbin")),
        ports=[PortRule(int(low), int(high or low), name) for low, high, name in rules],
    )


def confines(program: Path) -> bool:
    return _is_loaded() and type_of(program) == "redis_exec_t"


def type_of(path: Path) -> str | None:
    return type_in((label_of(path) or b"").rstrip(b"\0").decode(errors="replace"))


def type_in(context: str) -> str | None:
    return next(iter(context.strip().split(":")[2:]), None)


def pattern_for(directory: Path) -> str:
    """semanage refuses a path that the policy takes for another: /run for /var/run, or in later ones the reverse."""
    path = str(directory)
    for name in ("file_contexts.subs", "file_contexts.subs_dist"):
        text = read_text(str(_ROOT / "etc/selinux/targeted/contexts/files" / name))
        # The last line that matches counts.
        for alias, original in reversed(re.findall(r"^(/\S+)[ \t]+(/\S*)", text, re.MULTILINE)):
            if f"{path}/".startswith(f"{alias}/"):
                path = original.rstrip("/") + path.removeprefix(alias)
                break
    return re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", path) + "(/.*)?"


def _is_loaded() -> bool:
    return (_ROOT / "sys/fs/selinux/enforce").exists() and (_ROOT / "etc/selinux/targeted").is_dir()
