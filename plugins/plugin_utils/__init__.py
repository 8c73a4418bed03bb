"""The controller's code. Importing it lets Python keep the bytecode of the collection's private packages.

Ansible's loader of collections compiles every file at every run, which for these takes a fifth of a second.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import SOURCE_SUFFIXES, FileFinder, ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType

from ansible import constants

_PLUGINS = __name__.rpartition(".")[0]
# Not beside the source, where `ansible-galaxy collection verify` would report it as a modification.
_BYTECODE = str(Path(vars(constants)["ANSIBLE_HOME"], "keyfleet-bytecode"))


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType | None:
        before, sys.pycache_prefix = sys.pycache_prefix, _BYTECODE
        try:
            return super().get_code(fullname)
        finally:
            sys.pycache_prefix = before


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, _target: object = None) -> ModuleSpec | None:
        if not (path and name.startswith((f"{_PLUGINS}.plugin_utils._", f"{_PLUGINS}.module_utils._"))):
            return None
        return FileFinder(path[0], (_Loader, SOURCE_SUFFIXES)).find_spec(name)


sys.meta_path.insert(0, _Finder)
