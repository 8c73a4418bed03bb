"""The controller's code. Importing it lets Python keep the bytecode of the collection's private packages.

Ansible's loader of collections compiles every file at every run, which for these takes a quarter of a second.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import SOURCE_SUFFIXES, FileFinder, ModuleSpec, SourceFileLoader

_PLUGINS = __name__.rpartition(".")[0]


class _OrdinaryFinder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, _target: object = None) -> ModuleSpec | None:
        if not (path and name.startswith((f"{_PLUGINS}.plugin_utils._", f"{_PLUGINS}.module_utils._"))):
            return None
        return FileFinder(path[0], (SourceFileLoader, SOURCE_SUFFIXES)).find_spec(name)


sys.meta_path.insert(0, _OrdinaryFinder)
