"""The kinds of action that a plan is made of. Each is applied by the task file roles/valkey_fleet/tasks/do/<do>.yml."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, TypeVar

from .fleet import Fleet
from .parsing import Tagged, to_json
from .spec import HostSpec, Kind, Options, OutputSpec

_OnNodes = TypeVar("_OnNodes", bound="OnNodes")

FETCH, PUT = "ansible.connection.fetch", "ansible.connection.put"
"""In place of a module's name: the task's connection copies a file between ``remote`` and ``local``."""


@dataclass(frozen=True)
class ModuleCall:
    """A module of this collection by its short name, or one of ansible.builtin by its full name."""

    module: str
    options: Options = field(repr=False)
    only_reads: bool = False
    """Whether it runs in check mode even in a real run."""
    takes_tls_files: bool = False
    """Whether its ``content`` names links to TLS files, which stand for those of the valkey_tls_node before it."""

    @property
    def given(self) -> dict[str, object]:
        return {name: value for name, value in self.options.items() if value is not None}


class Call(Tagged):
    """Builds one module call, which serves both the prediction and the change. Its fields hold no secret."""

    label: ClassVar[str]
    """The name under which its result is reported and found."""
    kind: Kind = "server"

    @property
    def reported_as(self) -> str:
        return self.label

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall | None:
        """Return the call for a host, or None if it turns out that there is nothing to do."""
        raise NotImplementedError


class Action(Tagged):
    do: ClassVar[str]
    title: str
    """The name of its task."""

    def task_variables(self) -> Options:
        """Return what its task file reads of it."""
        return {}

    def item(self) -> Options:
        """Return it as the task files see it, in ``__valkey_action``."""
        return {"do": self.do, "title": self.title, "data": to_json(self), **self.task_variables()}

    def evaluate(self, fleet: Fleet) -> Options:
        """Return what its task file gets from valkey_plan, if that needs the results of earlier actions."""
        raise NotImplementedError

    @property
    def is_empty(self) -> bool:
        return False


@dataclass(frozen=True)
class Group:
    hosts: Sequence[str]
    calls: Sequence[Call]


@dataclass(frozen=True)
class OnNodes(Action):
    """Calls on many nodes side by side. A node that fails drops out of the run, and the others go on."""

    do: ClassVar[str] = "on_nodes"
    title: str
    groups: Sequence[Group]
    keep_going: bool = False
    """Whether a node that fails stays in the run, so that the operation can report the failure."""

    @classmethod
    def of(cls: type[_OnNodes], title: str, calls: Mapping[str, Sequence[Call]], keep_going: bool = False) -> _OnNodes:
        """Every host is sent the whole action, so hosts with the same calls share an entry."""
        alike: dict[str, list[str]] = {}
        for host in filter(calls.__getitem__, calls):
            alike.setdefault(repr(calls[host]), []).append(host)
        return cls(title, [Group(hosts, calls[hosts[0]]) for hosts in alike.values()], keep_going)

    def calls_for(self, spec: HostSpec) -> Sequence[Call]:
        return next((group.calls for group in self.groups if spec.name in group.hosts), ())

    def task_variables(self) -> Options:
        return {"keep_going": self.keep_going}

    @property
    def is_empty(self) -> bool:
        return not self.groups


@dataclass(frozen=True)
class OnAllNodes(OnNodes):
    """The same, but the run ends for all as soon as one node fails."""

    do: ClassVar[str] = "on_all_nodes"


@dataclass(frozen=True)
class Inspect(Action):
    """Observe each instance of the ``hosts``, or of all. The ``calls`` are those for each kind of instance.

    A host can make the calls of another action ``first``, which spares it a module execution.
    """

    do: ClassVar[str] = "inspect"
    title: str
    calls: Sequence[Call]
    hosts: Sequence[str] | None = None
    keep_going: bool = False
    first: OnNodes | None = None

    def calls_for(self, spec: HostSpec) -> Sequence[Call]:
        chosen = self.hosts is None or spec.name in self.hosts
        return [call for call in self.calls if chosen and call.kind in spec.inspected]

    def task_variables(self) -> Options:
        return {"keep_going": self.keep_going}


@dataclass(frozen=True)
class OnNode(Action):
    """Calls on one node while the others wait. The run ends for all if it fails."""

    do: ClassVar[str] = "on_node"
    title: str
    host: str
    calls: Sequence[Call]

    def task_variables(self) -> Options:
        return {"host": self.host}


@dataclass(frozen=True)
class OnHost(Action):
    """Calls on a host that is no node: the store's, or the one that gets the output."""

    do: ClassVar[str] = "on_host"
    title: str
    host: str
    become: bool
    calls: Sequence[Call]
    keep_going: bool = False
    """Whether a call that fails is left for a later action to report."""

    def task_variables(self) -> Options:
        return {"host": self.host, "become": self.become}

    @property
    def is_empty(self) -> bool:
        return not self.calls


@dataclass(frozen=True)
class OnClients(Action):
    """Calls on applications' hosts, one after another. A failure is only a result, and so is an unreachable host."""

    do: ClassVar[str] = "on_clients"
    title: str
    calls: Mapping[str, Sequence[Call]]

    def item(self) -> Options:
        parts = [OnHost(self.title, host, True, calls, keep_going=True).item() for host, calls in self.calls.items()]
        return {"do": self.do, "title": self.title, "parts": parts}

    @property
    def is_empty(self) -> bool:
        return not self.calls


@dataclass(frozen=True)
class ReadStore(OnHost):
    """The only action whose results may hold secrets. It never fails: ``Fleet.store`` raises the reason later."""

    do: ClassVar[str] = "read_store"


class Check(Action):
    """A barrier: the run ends for all unless ``verify`` accepts the results of the action before."""

    do: ClassVar[str] = "check"

    def verify(self, fleet: Fleet) -> Sequence[str] | None:
        """Raise KeyfleetError to end the run."""
        raise NotImplementedError

    def evaluate(self, fleet: Fleet) -> Options:
        return {"lines": self.verify(fleet) or []}


class Report(Check):
    """A check that also prints the lines which ``verify`` returns."""

    do: ClassVar[str] = "report"


class Turn(Action):
    """One node's part in a rolling sequence. What to do is decided only when ``first`` has run."""

    do: ClassVar[str] = "turn"

    @property
    def first(self) -> OnNode:
        raise NotImplementedError

    def decide(self, fleet: Fleet) -> Sequence[OnNode]:
        raise NotImplementedError

    def task_variables(self) -> Options:
        return {"first": self.first.item()}

    def evaluate(self, fleet: Fleet) -> Options:
        return {"actions": [action.item() for action in self.decide(fleet)]}


@dataclass(frozen=True)
class Rolling(Action):
    """One node after another. The run ends for all at the first failure."""

    do: ClassVar[str] = "rolling"
    title: str
    turns: Sequence[Turn]

    def item(self) -> Options:
        return {"do": self.do, "title": self.title, "turns": [turn.item() for turn in self.turns]}

    @property
    def is_empty(self) -> bool:
        return not self.turns


@dataclass(frozen=True)
class File:
    content: str = field(repr=False)
    mode: str


@dataclass(frozen=True)
class WriteFiles(Action):
    """Files on valkey_output_host."""

    do: ClassVar[str] = "write_files"
    output: OutputSpec
    secret: ClassVar[bool]
    """Files that are not secret are reports. They never count as changed, and check mode writes them too."""

    def files(self, fleet: Fleet) -> tuple[str, Mapping[str, File]]:
        """Return the directory to create, and the files by path."""
        raise NotImplementedError

    def task_variables(self) -> Options:
        return {"secret": self.secret, "host": self.output.host, "become": self.output.become}

    def evaluate(self, fleet: Fleet) -> Options:
        directory, files = self.files(fleet)
        return {"directory": directory, "files": {path: vars(file) for path, file in files.items()}}


@dataclass(frozen=True)
class Say(Action):
    do: ClassVar[str] = "say"
    title: str
    lines: Sequence[str]

    def task_variables(self) -> Options:
        return {"lines": list(self.lines)}

    @property
    def is_empty(self) -> bool:
        return not self.lines


@dataclass(frozen=True)
class Refuse(Action):
    """End the run for all hosts. An operation raises KeyfleetError instead, unless other actions must come first."""

    do: ClassVar[str] = "refuse"
    message: str
    title: str = "Stop the run"

    def item(self) -> Options:
        return {"do": self.do, "title": self.title, "message": self.message}
