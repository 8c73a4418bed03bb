"""The differences between declared, stored and live values, and how they are shown."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .catalogue import TEXT
from .declared import Settings
from .names import is_secret
from .values import EVENTS, satisfies, satisfies_live

_NAMED_BY_DEFAULT = {
    "appenddirname",
    "appendfilename",
    "cluster-config-file",
    "dbfilename",
    "dir",
    "proc-title-template",
    "syslog-ident",
}
_UNWRITTEN = {"bind": "* -::*", "tls-auth-clients-user": "off", **dict.fromkeys(TEXT - _NAMED_BY_DEFAULT, "")}
"""Defaults whose lines CONFIG REWRITE deletes, or that stop an older server. Their absence is no drift."""


@dataclass
class Plan:
    """What one run does."""

    file: Settings = field(repr=False)
    """What to store in the file, or to remove from it."""
    live: dict[str, str] = field(default_factory=dict, repr=False)
    """What to set in the running server."""
    pending: list[str] = field(default_factory=list)
    """What only a restart brings into force."""
    reload: bool = False
    """Whether the server reads its TLS files."""
    warnings: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return sorted({*self.file, *self.live})


def file_differences(declared: Settings, stored: Mapping[str, str]) -> Settings:
    """Return the declared values that the file does not give."""
    return {
        name: value
        for name, value in declared.items()
        if (name in stored if value is None else not satisfies(name, stored.get(name, _UNWRITTEN.get(name)), value))
    }


def live_differences(declared: Mapping[str, str], live: Mapping[str, str], in_file: Settings) -> dict[str, str]:
    """Return the declared values that the server lacks. It hides one event class, so there the file decides too."""
    return {
        name: value
        for name, value in declared.items()
        if not satisfies_live(name, live[name], value) or (name == EVENTS and name in in_file)
    }


def with_values(settings: Settings) -> dict[str, str]:
    """Return the settings that are not removals."""
    return {name: value for name, value in settings.items() if value is not None}


def describe(plan: Plan, stored: Mapping[str, str], live: Mapping[str, str] | None) -> dict[str, Any]:
    """Return the module's result. ``live`` is None for a stopped server."""
    before: dict[str, Any] = {"file": _shown({name: stored[name] for name in plan.file if name in stored}, "old")}
    after: dict[str, Any] = {"file": _shown(with_values(plan.file), "new")}
    if live is not None:
        before["live"] = _shown({name: live[name] for name in plan.live}, "old")
        after["live"] = _shown(plan.live, "new")
    if plan.reload:
        before["tls files"], after["tls files"] = "as last loaded", "as on disk"
    return {
        "changed": bool(plan.names) or plan.reload,
        "running": live is not None,
        "changed_settings": plan.names,
        "restart_required": bool(plan.pending),
        "pending_restart": sorted(plan.pending),
        "reloaded": plan.reload,
        "diff": {"before": before, "after": after},
        "warnings": plan.warnings,
    }


def _shown(values: Mapping[str, str], age: str) -> dict[str, str]:
    return {name: f"<{age} secret>" if value and is_secret(name) else value for name, value in sorted(values.items())}
