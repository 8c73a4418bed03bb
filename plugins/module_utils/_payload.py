"""Starting and ending a module quickly, when it runs from the zip file in which Ansible sends it.

zipimport compiles each file twice, the first time only to learn its name, and that is a third of an inspection's time.
Another tenth goes into searching what was just imported for garbage, above all when Python exits.
"""

from __future__ import annotations

import atexit
import gc
import sys
import zipimport
from pathlib import Path

_FIRST_FUNCTION = b"\ndef _ansiballz_main("


class _Importer(zipimport.zipimporter):
    """Takes over only Ansible's own zip file, which holds nothing but source."""

    def __init__(self, path: str) -> None:
        if "_payload.zip" not in path:
            raise ImportError(path)
        super().__init__(path)

    def get_filename(self, fullname: str) -> str:
        stem = Path(self.archive, self.prefix, fullname.rpartition(".")[2])
        return str(stem / "__init__.py") if self.is_package(fullname) else f"{stem}.py"


def speed_up() -> None:
    sys.path_hooks.insert(0, _Importer)
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def speed_up_if_packed() -> None:
    """This comes too late for Ansible's own files, which are imported before any module's."""
    if isinstance(__spec__.loader, zipimport.zipimporter):
        speed_up()


def with_early_speed_up(script: bytes) -> bytes:
    """On the controller: make the script that unpacks a module call ``speed_up`` first. Any other is left as it is."""
    source = Path(__file__).read_text() + "speed_up()"
    return script.replace(_FIRST_FUNCTION, f"\nexec({source!r}, {{}})".encode() + _FIRST_FUNCTION, 1)
