"""One instance as valkey_transport lists it, and the fleet that they make up. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypedDict

from ...module_utils._replication.address import Address
from ...module_utils._transport.peers import Peer, moved
from ...module_utils._transport.stages import links_use_tls, reaches
from .._model.spec import Stage
from .._model.state import Connection


class Membership(TypedDict):
    id: str
    primary_id: str | None
    members: int


@dataclass(frozen=True)
class Seen:
    """The first five fields are declared. The others are what valkey_transport lists, under the same names."""

    host: str
    kind: str
    address: str
    plain_port: int
    tls_port: int
    running: bool
    path: str
    role: str
    stage: Stage
    agree: bool
    ports: Mapping[str, int]
    primary: Address | None
    monitored: Sequence[str]
    cluster: Membership | None
    connections: Mapping[str, Sequence[Connection]]
    connection_counts: Mapping[str, int]

    @classmethod
    def of(cls, host: str, kind: str, address: str, plain_port: int, tls_port: int, result: Mapping[str, Any]) -> Seen:
        names = ("running", "path", "role", "stage", "agree", "ports", "monitored", "cluster", "connections")
        listed = {name: result[name] for name in (*names, "connection_counts")}
        primary = Address.of(result["primary"]) if result["primary"] else None
        return cls(host, kind, address, int(plain_port), int(tls_port), primary=primary, **listed)

    def __str__(self) -> str:
        return f"the Sentinel on {self.host}" if self.kind == "sentinel" else self.host


@dataclass(frozen=True)
class Fleet:
    mode: str
    instances: Sequence[Seen]
    _dialled: dict[tuple[Address, bool], Address | None] = field(default_factory=dict, init=False, compare=False)
    """Many replicas share a primary, and finding its other port reads every peer."""

    @property
    def clustered(self) -> bool:
        return self.mode == "cluster"

    @property
    def servers(self) -> list[Seen]:
        return [one for one in self.instances if one.kind == "server"]

    @property
    def sentinels(self) -> list[Seen]:
        return [one for one in self.instances if one.kind == "sentinel"]

    @cached_property
    def peers(self) -> list[Peer]:
        """Hosts are named only if a port number alone is ambiguous, as every host is sent this list."""
        pairs = sorted({(one.plain_port, one.tls_port) for one in self.instances})
        if len({port for pair in pairs for port in pair}) == 2 * len(pairs):
            return [Peer(*pair) for pair in pairs]
        return [Peer(one.plain_port, one.tls_port, one.address) for one in self.instances]

    def dialled(self, one: Seen) -> Address | None:
        """Return where an instance ought to reach its primary at its stage."""
        if one.primary is None:
            return None
        link = (one.primary, links_use_tls(one.stage, self.clustered))
        if link not in self._dialled:
            self._dialled[link] = moved(one.primary, self.peers, secure=link[1])
        return self._dialled[link]

    def is_at(self, one: Seen, stage: str) -> bool:
        """Whether nothing of the stage is missing, live or in the file."""
        return one.stage == stage and one.agree and one.primary == self.dialled(one)

    def short_of(self, stage: str) -> list[Seen]:
        """Return the instances that have neither completed a stage nor gone beyond it."""
        return [one for one in self.instances if reaches(stage, one.stage) and not self.is_at(one, stage)]

    def beyond(self, stage: str) -> list[Seen]:
        return [one for one in self.instances if not reaches(stage, one.stage)]

    @property
    def half_switched(self) -> bool:
        return 0 < len(self.beyond("added")) < len(self.instances)
