"""Specs beside observed states: all that an operation plans from."""

from __future__ import annotations

import hmac
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Protocol, cast

from ...module_utils._errors import KeyfleetError
from ...module_utils._firewall.observed import Observed
from ...module_utils._replication.address import Address
from ...module_utils._servers import Release
from .parsing import parse, to_json
from .results import Results
from .spec import HostSpec, InstanceSpec, Kind, UserSpec
from .state import InstanceState, Label, Machine, Prediction, Root, SentinelView, Setup
from .store import REMOVED_HOSTS, Secrets, Store

_UNKNOWN = Prediction()


@dataclass(frozen=True)
class Instance:
    """A data server or a Sentinel."""

    spec: InstanceSpec
    state: InstanceState

    @property
    def kind(self) -> Kind:
        return self.spec.kind

    @property
    def setup(self) -> Setup:
        return self.state.setup

    @property
    def running(self) -> bool:
        return self.state.running

    @property
    def serving(self) -> bool:
        """Whether it runs, and either the operator account can log in or this run is about to create that account."""
        return self.state.logged_in or self.adopting

    @property
    def adopting(self) -> bool:
        return self.spec.adopting and bool(self.state.contact)

    @property
    def managed(self) -> bool:
        """Whether the collection has set it up, so that its predictions mean something."""
        state = self.state
        installed = state.host.installed and state.host.account and state.file
        return self.serving or bool(installed and not state.running and state.record)

    @property
    def release(self) -> Release | None:
        """Of the process that runs."""
        return self.state.server.release if self.state.server else None

    @property
    def stored(self) -> Mapping[str, str]:
        """Some directives of its file."""
        return self.state.file.settings if self.state.file else {}

    @property
    def has_data(self) -> bool:
        """Whether it holds keys; when stopped, whether it has data files."""
        server, file = self.state.server, self.state.file
        if self.running:
            return not server or server.keys > 0 or server.loading
        return bool(file and (file.snapshot or file.append_only))

    @property
    def primary(self) -> Address | None:
        """The server that it replicates."""
        view = self.state.replication
        return Address.of(view["primary"]) if view and view["primary"] else None

    @property
    def replicas(self) -> list[Address]:
        return [Address.of(each) for each in self.state.replication["replicas"]] if self.state.replication else []

    @property
    def is_linked(self) -> bool:
        """Whether it logs in to a peer."""
        return bool(self.state.sentinel or self.primary)

    @property
    def awaits_modules(self) -> bool:
        """Whether its users or settings name what only a module that is not loaded yet has."""
        return any(each.awaits_modules for each in self.state.predictions.values())

    def predicted(self, label: Label) -> Prediction:
        """Return a call's check-mode result. Where there is none to trust, everything may change."""
        prediction = self.state.predictions.get(label, _UNKNOWN)
        return prediction if self.managed and prediction.refusal is None else _UNKNOWN


@dataclass(frozen=True)
class Node:
    """An inventory host that was inspected."""

    spec: HostSpec
    instances: Mapping[Kind, Instance]
    undeclared: Instance | None = None
    firewall: Observed | None = None
    """Only where it is enabled, and the inspection has asked for it."""

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def has_server(self) -> bool:
        return self.spec.has_server

    @property
    def server(self) -> Instance:
        """Only for a node that ``has_server``, such as those of ``Fleet.servers``."""
        return self.instances["server"]

    @property
    def main(self) -> Instance:
        """The instance that tells of the host and its TLS files: its data server, or a witness's Sentinel."""
        return self.instances[self.spec.main.kind]

    @property
    def sentinel(self) -> Instance | None:
        return self.instances.get("sentinel")

    @property
    def monitored(self) -> Mapping[str, SentinelView]:
        """The sets that its Sentinel monitors, by name."""
        return (self.sentinel and self.sentinel.state.sentinel) or {}

    @property
    def host(self) -> Machine:
        return self.main.state.host

    @property
    def has_firewall(self) -> bool:
        """Whether the collection has set one up, whatever the inventory says now."""
        return any(each.state.firewall for each in self.instances.values())

    @property
    def confined(self) -> bool:
        """Whether SELinux confines its Valkey, or will once the package is installed."""
        host = self.host
        return host.selinux is not None and (host.selinux.confined if host.installed else self.spec.install)

    @cached_property
    def users(self) -> dict[str, UserSpec]:
        return {user.name: user for user in self.spec.users}

    @property
    def link_address(self) -> Address:
        """Where its peers dial the data server, or a witness's Sentinel."""
        return Address(self.spec.address, self.main.spec.link_port)

    @property
    def has_tls(self) -> bool:
        """False for an adopted host until enable_tls has opened its TLS port."""
        return self.main.spec.stage != "plain"

    @property
    def becomes_cluster(self) -> bool:
        """Whether a server that runs in another mode has to start again, in cluster mode."""
        return self.spec.topology.mode == "cluster" and self.server.serving and not self.server.state.cluster

    @property
    def authorities(self) -> Sequence[str]:
        """The fingerprints of the CAs that the collection installed here."""
        return self.main.state.tls_files.authorities

    @property
    def root(self) -> Root | None:
        return self.main.state.tls_files.root


class Inventory(Protocol):
    """What is known of hosts that do not take part in the play."""

    def match(self, pattern: str, within_limit: bool = False) -> list[str]:
        """Return the hosts that a pattern matches; or only those that --limit allows."""

    def unmatched(self, pattern: str) -> list[str]:
        """Return the terms of a pattern that are neither a group nor match a host."""

    def address_of(self, member: str) -> str | None:
        """Return a member's valkey_server_address, as far as its own variables tell it."""

    def spec_of(self, member: str) -> HostSpec | None:
        """Return a member's declared spec, if this play has read it. That includes a host that was then lost."""

    def has_server(self, member: str) -> bool:
        """Return whether a member is declared with a data server, even one outside the play."""


@dataclass(frozen=True)
class Fleet:
    """The hosts of this run. A task on a single node sees only that host."""

    specs: Sequence[HostSpec]
    nodes: Sequence[Node]
    """Those that were inspected."""
    members: Sequence[str]
    """The fleet's whole inventory group."""
    now: datetime
    lost: Sequence[str] = ()
    """Hosts of this play that have failed or could not be reached."""
    removed: Sequence[str] = ()
    """Hosts of that group that remove_node has taken out. They are no ``members``."""
    uninspected: Mapping[str, str] = field(default_factory=dict)
    """Why an inspection that was allowed to fail did so, by host."""
    inspected_with: Collection[str] = ()
    """The ``store_version`` with which each host's predictions were made."""
    name_of: Callable[[str], str | None] = field(default=lambda _address: None, compare=False)
    """Returns the member with that address, also outside this run."""
    stored: Results = field(default_factory=Results)
    """What the last reading of the store returned."""
    results: Mapping[str, Results] = field(default_factory=dict)
    """What the last action on all nodes returned, by host."""
    answer: Results = field(default_factory=Results)
    """What the last action on a single host returned."""
    clients: Mapping[str, Results] = field(default_factory=dict)
    """What the last action on applications' hosts returned, by host."""
    inventory: Inventory = field(default=cast(Inventory, None), compare=False)
    signed_outside: Mapping[str, str] = field(default_factory=dict)
    """What the task file in valkey_tls_sign_tasks returned, by host."""
    nonce: str = field(default="", repr=False)

    @property
    def spec(self) -> HostSpec:
        """One host's spec, for what is the same on all."""
        return self.specs[0]

    @cached_property
    def member_addresses(self) -> Mapping[str, str]:
        """Each member's valkey_server_address, also outside this run, as far as it can be told."""
        own = {spec.name: spec.address for spec in self.specs}
        return {name: address for name in self.members if (address := own.get(name) or self.inventory.address_of(name))}

    @cached_property
    def store(self) -> Store:
        """Raises the reason if it could not be read. A store that does not exist is no error yet."""
        for each in self.stored.outcomes:
            if each.label == "ca" and "exists" in each.result:
                return parse(Store, each.result)
        raise self._unread()

    @cached_property
    def secrets(self) -> Secrets:
        """Raises the reason if they could not be read, so that no call is ever built without them."""
        if secrets := self.stored.first("secrets", Secrets):
            return secrets
        raise self._unread()

    @property
    def store_failure(self) -> str | None:
        """Why the store, or a part of it, could not be read."""
        removed = next((each.failure for each in self.stored.outcomes if each.label == REMOVED_HOSTS), None)
        try:
            return removed if self.store and self.secrets else ""
        except KeyfleetError as error:
            return str(error)

    @property
    def store_version(self) -> str:
        """Differs whenever the store does, and tells nothing about it."""
        return self.token(self.store_failure or to_json([self.store, self.secrets]))

    def _unread(self) -> KeyfleetError:
        failed = (each.failure for each in self.stored.outcomes if each.label != "ca" or "exists" not in each.result)
        return KeyfleetError(self.stored.task_failure or next(filter(None, failed), "The store was not read."))

    @cached_property
    def by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def servers(self) -> list[Node]:
        """The nodes that have a data server, which are all but the witnesses."""
        return [node for node in self.nodes if node.has_server]

    @cached_property
    def server_members(self) -> list[str]:
        """The members that have a data server, whether or not they are in this run."""
        if self.spec.topology.mode != "sentinel":
            return list(self.members)
        own = {spec.name: spec.has_server for spec in self.specs}
        return [name for name in self.members if (own[name] if name in own else self.inventory.has_server(name))]

    @cached_property
    def machines(self) -> list[list[Node]]:
        """The nodes, with those that share a machine together."""
        shared: dict[str, list[Node]] = {}
        for node in self.nodes:
            shared.setdefault(node.host.machine, []).append(node)
        return list(shared.values())

    def instances(self) -> Iterator[tuple[Node, Instance]]:
        return ((node, instance) for node in self.nodes for instance in node.instances.values())

    def token(self, purpose: str) -> str:
        """Return a text that nobody can guess, and that is the same in every task of this run."""
        return hmac.new(self.nonce.encode(), purpose.encode(), "sha256").hexdigest()

    def results_of(self, host: str) -> Results:
        return self.results.get(host, Results())
