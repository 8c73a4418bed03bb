"""What an operation is asked, and what it answers."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from .actions import Action
from .parsing import parse
from .spec import Options

T = TypeVar("T")
Role = Literal["server", "tls", "acl", "topology", "firewall", "client"]
ROLES: Sequence[Role] = ("server", "tls", "acl", "topology", "firewall", "client")
STORE = "the store"
"""Stands in place of a host's name, for changes to the store."""


@dataclass(frozen=True)
class Change:
    """Something that is done on a host, in words."""

    host: str
    text: str


@dataclass(frozen=True)
class Miss:
    """Why a host or an application was not served."""

    text: str
    cause: Literal["left out", "unreachable", "failed"] = "failed"


@dataclass(frozen=True)
class Ending:
    """How the run ends."""

    summary: Sequence[str] = ()
    published: Options = field(default_factory=dict)
    """What ``valkey_result`` holds beside the summary."""
    changed: bool = False
    """In check mode, whether a real run would change something that no task has reported."""
    failure: str | None = None
    """The message with which the run fails, after the summary."""
    missed: Mapping[str, Miss] = field(default_factory=dict)
    """What the run has gone on without, by host or by an application's place."""


@dataclass(frozen=True)
class Plan:
    """The actions to apply now. A plan holds no secret: each call's options are built when its task runs."""

    actions: Sequence[Action] = ()
    then: Sequence[str] = ()
    """The phases that the operation wants to plan after the actions. With none, the run ends."""
    ending: Ending = field(default_factory=Ending)
    changes: Sequence[Change] = ()
    """What the actions do, for the summary."""
    memo: object = None
    """A dataclass or a text of the operation's own, which later phases can ``recall``."""


@dataclass(frozen=True)
class Request:
    roles: Sequence[Role] = ROLES
    check_mode: bool = False
    phase: str | None = None
    """None at the start of a run. After that, the first of the last plan's ``then``."""
    later: Sequence[str] = ()
    """The rest of the last plan's ``then``."""
    ending: Ending = field(default_factory=Ending)
    """The ``ending`` of the last plan."""
    done: Sequence[Change] = ()
    """The ``changes`` of all earlier plans."""
    memo: str = ""

    def recall(self, cls: type[T]) -> T:
        """Return the last ``memo`` that a plan has had."""
        return parse(cls, json.loads(self.memo))
