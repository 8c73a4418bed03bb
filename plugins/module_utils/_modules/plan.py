"""The difference between a server's declared modules, those of its file and those that it has loaded. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from .._config.document import Edit, Entry

DIRECTIVE = "loadmodule"
_LOOPBACK = ("127.0.0.1", "::1")


@dataclass(frozen=True)
class Module:
    """Its file's name identifies it, so that a later build in another directory replaces it. ``args`` may be secret."""

    path: str
    args: tuple[str, ...] = field(default=(), repr=False)

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def words(self) -> list[str]:
        return [DIRECTIVE, self.path, *self.args]

    def edit(self) -> Edit:
        """The line stays in its place, since one module may need another."""
        return Edit(lambda entry: any(each.name == self.name for each in stored([entry])), [self.words])


def stored(entries: Iterable[Entry]) -> list[Module]:
    lines = (entry.arguments for entry in entries if entry.name == DIRECTIVE and entry.arguments)
    return [Module(path, tuple(args)) for path, *args in lines]


def may_load(directives: Mapping[str, str], unix_socket: str | None, host: str) -> bool:
    """Whether a connection may send MODULE LOAD."""
    setting = directives.get("enable-module-command")
    return setting == "yes" or (setting == "local" and (bool(unix_socket) or host in _LOOPBACK))


def show(modules: Sequence[Module], declared: Sequence[Module]) -> list[str]:
    """Return the declared ones among the modules, for a diff."""
    wanted = {each.name: each.args for each in declared}
    return [
        each.path + (" <other arguments>" if each.args != wanted[each.name] else " <arguments>" * bool(each.args))
        for each in modules
        if each.name in wanted
    ]
