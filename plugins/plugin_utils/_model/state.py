"""What valkey_info observed of one instance. Its documentation describes each field."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from ...module_utils._cluster.compact import readable
from ...module_utils._cluster.nodes import Node as ClusterNode
from ...module_utils._selinux.policy import Selinux
from ...module_utils._servers import Product, Release
from .parsing import parse
from .spec import Options, Redis, Stage

Label = Literal["node", "modules", "users", "files", "tls", "tls_settings", "settings", "link"]
"""The calls whose results an inspection predicts."""


# The views of replication, the cluster and Sentinel stay dictionaries, as the modules' own functions read them too.
class Endpoint(TypedDict):
    host: str
    port: int


class ReplicationView(TypedDict):
    primary: Endpoint | None
    link_up: bool
    offset: int
    promoted: bool
    replicas: Sequence[Endpoint]


class OpenSlot(TypedDict):
    slot: int
    state: Literal["migrating", "importing"]
    peer: str


class ClusterView(TypedDict):
    id: str
    role: Literal["primary", "replica"]
    primary_id: str | None
    primary_link: str | None
    slots: Sequence[Sequence[int]]
    open_slots: Sequence[OpenSlot]
    unmigratable_modules: Sequence[str]
    config_epoch: int
    state: str
    nodes: Sequence[ClusterNode]


class SentinelView(TypedDict):
    primary: Endpoint
    reachable: bool
    epoch: int
    quorum: int
    peers: int
    known_replicas: Sequence[Endpoint]
    known_sentinels: Sequence[Endpoint]
    down: Sequence[Endpoint]


class Connection(TypedDict):
    user: str
    address: str
    name: str
    age: int
    kind: Literal["client", "replica", "sentinel"]


@dataclass(frozen=True)
class Machine:
    os: Sequence[str]
    machine: str
    client_library: str | None
    cryptography: bool
    installed: bool
    version: str | None
    account: bool
    listening: Sequence[int]
    os_version: str = ""
    selinux: Selinux | None = None
    cli_link: bool = False
    product: Product = "Valkey"

    @property
    def release(self) -> Release | None:
        """Of the running server, or else of the installed program."""
        return Release(self.product, self.version) if self.version else None


@dataclass(frozen=True)
class Service:
    name: str
    exists: bool
    state: str
    enabled: bool
    command: Sequence[str]


@dataclass(frozen=True)
class Memory:
    used: int = 0
    data: int = 0
    maxmemory: int = 0
    machine: int = 0


@dataclass(frozen=True)
class Server:
    version: str
    executable: str | None
    keys: int
    loading: bool
    ports: Sequence[int]
    in_service: Sequence[str]
    memory: Memory = Memory()
    product: Product = "Valkey"

    @property
    def release(self) -> Release:
        return Release(self.product, self.version)


@dataclass(frozen=True)
class Program:
    """The server in valkey_server_bin_dir, beside the one that an instance runs."""

    release: Release | None = None
    running: bool = True
    starts_next: bool = True
    upgrade: Literal["waiting", "switched"] | None = None


@dataclass(frozen=True)
class ConfigFile:
    settings: Mapping[str, str]
    defines_users: bool
    data_dir: str | None
    snapshot: bool
    append_only: bool
    newest: str | None


@dataclass(frozen=True)
class Record:
    """What a node keeps of the spec that it was last set up with, for a later run to compare with."""

    host: str | None = None
    valkey_fleet_name: str | None = None
    valkey_tls_port: int | None = None
    valkey_tls_plaintext_port: int | None = None
    valkey_tls_client_auth: str | None = None
    valkey_acl_default_user: str | None = None
    valkey_tls_certificate_user: str | None = None
    valkey_topology_mode: str | None = None
    valkey_server_address: str | None = None
    valkey_topology_bus_port: int | None = None
    valkey_topology_sentinel_port: int | None = None
    valkey_topology_upstream: bool = False
    adopted: bool = False
    plain_ports: Mapping[str, int] = field(default_factory=dict)
    redis: Redis | None = None


@dataclass(frozen=True)
class Setup:
    """How an instance is set up, in the terms in which it would be declared. The module calls this ``found``."""

    plain_port: int = 0
    tls_port: int = 0
    bus_port: int | None = None
    tls_links: bool = False
    tls_cluster: bool = False
    tls_support: bool | None = None
    client_auth: str | None = None
    certificate_user: str = "off"
    protocols: Sequence[str] = ()
    bind: str = ""
    dir: str | None = None
    logfile: str | None = None
    aclfile: str | None = None
    unixsocket: str | None = None
    default_user: Literal["open", "password", "locked"] | None = None
    default_rules: str = ""
    default_passwords: int = 0
    short_requirepass: bool = False
    included_requirepass: str | None = None
    key_is_encrypted: bool = False
    endpoint_type: str = "ip"
    tls_files: Mapping[str, str | None] = field(default_factory=dict)
    foreign_trust: str = ""
    foreign_certificate: str = ""
    foreign_client_certificate: str = ""
    announced: str | None = None
    link_user: str | None = None
    process_user: str | None = None
    process_group: str | None = None
    may_write_dir: bool | None = None
    private_umask: bool | None = None
    unit: str | None = None
    executable: str | None = None

    @property
    def is_known(self) -> bool:
        """False where there is neither a server that answers nor a configuration file."""
        return bool(self.tls_files)


@dataclass(frozen=True)
class Root:
    fingerprint: str
    certificate: str


@dataclass(frozen=True)
class TlsFiles:
    """What the collection has installed. ``root`` is the CA that the node's certificate is under."""

    authorities: Sequence[str] = ()
    trust: str = ""
    files: Mapping[str, str | None] = field(default_factory=dict)
    root: Root | None = None


@dataclass(frozen=True)
class Handshake:
    served: str | None = None
    problem: str | None = None
    expired: bool = False


@dataclass(frozen=True)
class PeerHandshake:
    host: str
    port: int
    name: str | None
    problem: str | None
    trusts_peer: bool | None
    trusted_by_peer: bool | None
    name_matches: bool | None
    peer_issuer: str | None
    own_issuer: str | None
    probe: Handshake | None


@dataclass(frozen=True)
class Condition:
    id: str
    text: str


@dataclass(frozen=True)
class LiveUser:
    rules: str


@dataclass(frozen=True)
class Certificate:
    fingerprint: str
    not_after: str
    root: str | None


@dataclass(frozen=True)
class Overlap:
    stage: Stage | None = None
    since: str | None = None


@dataclass(frozen=True)
class Prediction:
    """A module's check-mode result. The defaults stand for one that could not be made: everything may change."""

    changed: bool = True
    refusal: str | None = None
    cutover: bool = False
    """Whether the refusal is that a user would lose all its passwords."""
    awaits_modules: bool = False
    """Whether it could not be made, because the call names what a module has yet to bring."""
    warnings: Sequence[str] = ()
    diff: Options | None = None
    changes: Sequence[str] = ()
    changed_users: Sequence[str] | None = None
    changed_rules: Sequence[str] = ()
    adding_users: Sequence[str] = ()
    retiring_users: Sequence[str] = ()
    undeclared: Sequence[str] = ()
    operator: Overlap = Overlap()
    changed_settings: Sequence[str] = ()
    pending_restart: Sequence[str] = ()
    restart_required: bool | None = None
    needs_certificate: bool | None = None
    reason: str | None = None
    certificate: Certificate | None = None
    login_changed: bool = False
    role_changed: bool = False


@dataclass(frozen=True)
class InstanceState:
    running: bool
    logged_in: bool
    busy: bool
    problem: str | None
    contact: str | None
    host: Machine
    service: Service
    record: Record | None
    file: ConfigFile | None
    server: Server | None
    handshake: Handshake | None
    probe: Handshake | None
    replication: ReplicationView | None
    cluster: ClusterView | None
    sentinel: Mapping[str, SentinelView] | None
    setup: Setup = Setup()
    tls_files: TlsFiles = TlsFiles()
    program: Program = Program()
    hand_back: bool = False
    firewall: bool = False
    half_restored: bool = False
    watched: bool = False
    link_source: str | None = None
    obstacles: Sequence[str] = ()
    conditions: Sequence[Condition] = ()
    connections: Sequence[Connection] = ()
    peers: Sequence[PeerHandshake] = ()
    settings: Mapping[str, str] = field(default_factory=dict)
    users: Mapping[str, LiveUser] = field(default_factory=dict)
    predictions: Mapping[Label, Prediction] = field(default_factory=dict)

    @classmethod
    def of(cls, result: Mapping[str, Any]) -> InstanceState:
        """Parse a result of valkey_info."""
        cluster = result["cluster"] and readable(result["cluster"])
        return parse(cls, {**result, "cluster": cluster, "setup": result["found"], "predictions": result["rehearsal"]})

    @property
    def in_service(self) -> Sequence[str]:
        """The reasons for which it must not be disturbed. One that cannot be asked may well be in use."""
        if not self.running:
            return ()
        return self.server.in_service if self.server else ["cannot be asked"]
