"""One server or Sentinel as it is now, live and in its file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._cluster.observe import observe as observe_cluster
from .._config import live as config
from .._config.document import Document
from .._config.stored import effective
from .._connection import Client, is_sentinel
from .._replication.address import Address
from .._replication.observe import observe, upstream
from .._sentinel import directives as sentinel_directives
from .._sentinel.stored import primaries
from .._servers import open_ports
from .stages import DEFAULTS, stage_of


@dataclass(frozen=True)
class Instance:
    """``live`` repeats the file for a stopped instance. ``primary`` is the one that it follows or monitors."""

    kind: str
    document: Document
    stored: dict[str, str] = field(repr=False)
    live: dict[str, str] = field(repr=False)
    primary: Address | None
    view: dict[str, Any] | None = None
    """What a running cluster node knows."""

    @property
    def clustered(self) -> bool:
        return self.live.get("cluster-enabled", "no").lower() == "yes"

    @property
    def stage(self) -> str:
        return stage_of(self.live, self.clustered)

    @property
    def ports(self) -> dict[str, int]:
        """The ports that are open, with 0 for a closed one."""
        return {"plain": int(self.live["port"]), "tls": int(self.live["tls-port"])}

    @property
    def stored_primary(self) -> Address | None:
        return _address(self.document.last("replicaof"))


def read_stopped(document: Document) -> Instance:
    if document.named("sentinel"):
        return _sentinel(document, {})
    stored = effective(document.entries)
    return Instance("server", document, stored, {**DEFAULTS, **stored}, _address(document.last("replicaof")))


def read_running(client: Client, document: Document, info: Mapping[str, str]) -> Instance:
    if is_sentinel(info):
        # It has no CONFIG command, so only its listeners can be seen.
        return _sentinel(document, open_ports(info, sentinel_directives.values(document)))
    live = {**DEFAULTS, **config.read(client, config.present(client, ["cluster-ping-interval"]))}
    view = observe_cluster(client) if live["cluster-enabled"] == "yes" else None
    return Instance("server", document, effective(document.entries), live, upstream(observe(client)), view)


def _sentinel(document: Document, listeners: Mapping[str, str]) -> Instance:
    stored = sentinel_directives.values(document)
    primary = next(iter(primaries(document).values()), None)
    return Instance("sentinel", document, stored, {**DEFAULTS, **stored, **listeners}, primary)


def _address(words: list[str] | None) -> Address | None:
    return Address(words[0], int(words[1])) if words and len(words) == 2 and words[1].isdecimal() else None
