"""What is audited, and what is found. Pure."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from ...module_utils._errors import KeyfleetError
from .._model.fleet import Fleet
from .._model.spec import HostSpec, Kind
from .._model.store import Secrets, Store
from .catalogue import CATALOGUE, SEVERITIES
from .observed import AuditState, ObservedUser


@dataclass(frozen=True, eq=False)
class Subject:
    """A data server or a Sentinel: its host's spec, and the result of valkey_audit_info."""

    spec: HostSpec
    seen: AuditState
    kind: Kind

    @property
    def name(self) -> str:
        return f"{self.spec.name}{'/sentinel' if self.kind == 'sentinel' else ''}"

    @property
    def serving(self) -> bool:
        return self.seen.state == "serving"

    @property
    def managed(self) -> bool:
        return self.seen.managed

    @property
    def settings(self) -> Mapping[str, str]:
        return self.seen.settings

    @cached_property
    def users(self) -> dict[str, ObservedUser]:
        return {user.name: user for user in self.seen.users}


@dataclass(frozen=True)
class Audit:
    """All that one audit knows. The nodes of the ``fleet`` are the managed hosts, which were inspected as by site."""

    fleet: Fleet
    subjects: Sequence[Subject]
    unreached: Mapping[str, str]
    """Why a host could not be audited, by host."""

    @property
    def spec(self) -> HostSpec:
        return self.fleet.spec

    @property
    def now(self) -> datetime:
        return self.fleet.now

    @cached_property
    def store(self) -> Store:
        """Empty if it could not be read, which is a finding of its own."""
        try:
            return self.fleet.store
        except KeyfleetError:
            return Store(exists=False)

    @cached_property
    def secrets(self) -> Secrets:
        return self.fleet.stored.first("secrets", Secrets) or Secrets()

    @property
    def serving(self) -> list[Subject]:
        return [subject for subject in self.subjects if subject.serving]


@dataclass(frozen=True)
class Finding:
    """``by_hand`` fixes it on a node that the collection does not manage, and ``inputs`` go to the kind's playbook.

    A finding is ``lesser`` by one severity where the inventory asks for that state, or something else shields it.
    """

    id: str
    nodes: Sequence[str]
    cause: str
    by_hand: str | None = None
    inputs: Sequence[str] = ()
    playbook: str | None = None
    lesser: bool = False

    @property
    def severity(self) -> str:
        return SEVERITIES[SEVERITIES.index(CATALOGUE[self.id].severity) + self.lesser]


def names_of(subjects: Iterable[Subject]) -> list[str]:
    return [subject.name for subject in subjects]


def few(names: Sequence[str]) -> str:
    """Return other nodes for a sentence. The report's tables have them all."""
    return ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more"


class Blank(str):
    """A shell word that the user fills in. Pasted as it is, it stops the command instead of becoming a password."""


def blank(name: str, prefix: str = "") -> Blank:
    return Blank(f'"{prefix}${{{name}:?}}"')


def cli(*words: str) -> str:
    """Return a valkey-cli command that is safe to paste, whatever a server calls its users."""
    return " ".join(["valkey-cli", *(word if isinstance(word, Blank) else shlex.quote(word) for word in words)])


def set_live(subject: Subject, *words: str) -> str:
    """Return the command that changes directives for good. A Sentinel takes them only from its file."""
    if subject.kind == "sentinel":
        edit = shlex.join(["sudoedit", subject.seen.config_file])
        return f"systemctl stop valkey-sentinel && {edit} && systemctl start valkey-sentinel"
    return f"{cli('CONFIG', 'SET', *words)} && {cli('CONFIG', 'REWRITE')}"


def reload_tls(subject: Subject) -> str:
    if subject.kind == "sentinel":
        return "systemctl restart valkey-sentinel"
    return cli("CONFIG", "SET", "tls-cert-file", subject.seen.tls.file if subject.seen.tls else "")
