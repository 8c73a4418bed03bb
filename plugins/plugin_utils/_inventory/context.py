"""What Ansible knows beside the collection's variables, and the files that those name."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from ...module_utils._errors import KeyfleetError

_BASE64 = re.compile(r"[A-Za-z0-9+/=\s]{300,}")


@dataclass(frozen=True)
class Context:
    name: str
    inventory_dir: str
    groups: Mapping[str, Collection[str]]
    unset: Collection[str]
    """Variables that the inventory does not set. Only those whose default must not act like a set value are listed."""
    in_awx: bool
    sliced: bool
    """Whether AWX has given this job only a slice of the inventory."""
    read: Callable[[str], bytes | None]
    """Returns a file of the controller, decrypted if it is vaulted; None if it cannot be read."""

    def locate(self, path: str, host: str = "localhost") -> str:
        """A relative path starts at the inventory's directory, or on another host at the home directory."""
        if path.startswith(("/", "~")):
            return str(PurePosixPath(path))
        return os.path.normpath(PurePosixPath(self.inventory_dir, path)) if host == "localhost" else f"~/{path}"

    def content(self, variable: str, value: str) -> bytes:
        """Return what a variable holds as text, or names by a path on the controller."""
        if is_text(value):
            return value.encode(errors="replace")
        content = self.read(self.locate(value))
        if content is None:
            # What is no path may be a mangled key, so only what looks like one is quoted.
            named = self.locate(value) if re.fullmatch(r"[\w~./ -]{1,200}\.\w{1,8}", value) else "the file it names"
            raise KeyfleetError(f"{variable}: cannot read {named} on the controller. Give a path there, or PEM text.")
        return content


def is_text(value: str) -> bool:
    """Whether a value is the material itself, as PEM or base64, rather than a path."""
    return "-----BEGIN" in value or bool(_BASE64.fullmatch(value))
