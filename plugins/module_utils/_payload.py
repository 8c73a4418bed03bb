"""Starting and ending a module quickly, when it runs from the zip file in which Ansible sends it.

zipimport compiles each file twice, the first time only to learn its name, and that is a fifth of an inspection's time.
Another tenth goes into searching what was just imported for garbage, above all when Python exits.
"""

from __future__ import annotations

import atexit
import gc
import sys
import zipimport
from pathlib import Path

_HOME = Path(__file__).parent


class _Importer(zipimport.zipimporter):
    def __init__(self, path: str) -> None:
        if _HOME not in Path(path).parents:
            raise ImportError(path)
        super().__init__(path)

    def get_filename(self, fullname: str) -> str:
        stem = Path(self.archive, self.prefix, fullname.rpartition(".")[2])
        return str(stem / "__init__.py") if self.is_package(fullname) else f"{stem}.py"


def speed_up() -> None:
    """Take over the collection's own packages, if they come from a zip file. They hold only source."""
    if isinstance(__spec__.loader, zipimport.zipimporter):
        sys.path_hooks.insert(0, _Importer)
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
