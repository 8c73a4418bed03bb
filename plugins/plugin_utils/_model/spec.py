"""What the inventory declares for one host: validated, in one spelling, and all that later steps know of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["server", "sentinel"]
Mode = Literal["standalone", "replication", "sentinel", "cluster"]
Step = Literal["status", "add", "switch", "remove", "abort", "all"]
Stage = Literal["plain", "added", "ready", "switched", "removed"]
"""How far an overlap of passwords, CAs or ports has come. Only ports are ever ``plain`` or ``removed``."""

Options = Mapping[str, object]
"""Options of a module, on their way to it."""
Directives = Mapping[str, "str | None"]
"""None stands for no line in the file."""


@dataclass(frozen=True)
class FleetSpec:
    name: str
    absent: Sequence[str]
    timeout: int
    partial: bool


@dataclass(frozen=True)
class StoreSpec:
    host: str
    path: str
    become: bool
    vanishes: bool
    """Whether it is on the controller of an AWX job, which keeps no file."""
    passphrase: str | None = field(repr=False)
    ca_passphrase: str | None = field(repr=False)
    previous_passphrase: str | None = field(repr=False)
    previous_ca_passphrase: str | None = field(repr=False)
    allow_decrypt: bool
    kdf: str | None

    @property
    def place(self) -> str:
        return self.path if self.host == "localhost" else f"{self.path} on {self.host}"


@dataclass(frozen=True)
class IssuerSpec:
    """``store`` is what it adds to the options of valkey_tls_pki; ``pair`` and ``outbound``, to valkey_tls_node's."""

    kind: Literal["fleet", "intermediate", "files", "csr"]
    store: Options = field(repr=False)
    pair: Options = field(default_factory=dict, repr=False)
    outbound: Options = field(default_factory=dict, repr=False)
    sign_tasks: str | None = None
    """A task file on the controller, or ``vault``."""


@dataclass(frozen=True)
class TlsSpec:
    port: int
    plaintext_port: int
    client_auth: Literal["required", "optional", "disabled"]
    certificate_user: Literal["off", "cn", "uri"]
    allow_foreign_users: bool
    protocols: Sequence[str]
    key_type: str
    days: int
    renew_before_days: int
    client_days: int
    ca_days: int
    ca_warn_days: int
    names: Sequence[str]
    dialled_names: Sequence[str]
    """The names without the inventory's own for the host, which an outside CA may refuse."""
    dir: str
    next_dir: str
    """Where the certificate under the new CA waits during a rotation."""
    issuer: IssuerSpec
    vault: Mapping[str, str | None] = field(repr=False)
    trusted_cas: str
    revocable_clients: bool


@dataclass(frozen=True)
class UserSpec:
    """A user of valkey_acl_users, or ``default``. Most fields are options of valkey_acl_user."""

    name: str
    present: bool = True
    enabled: bool = False
    rules: str | Sequence[str] | None = None
    passwords: Sequence[str] = field(default=(), repr=False)
    password_hashes: Sequence[str] = field(default=(), repr=False)
    generated: bool = False
    nopass: bool = False
    certificate_only: bool = False
    allow_admin: bool = False
    allow_cutover: bool = False
    disconnect: bool = False
    can: Sequence[str] = ()
    cannot: Sequence[str] = ()
    client: bool = False
    """Whether its ``rules`` end with what client libraries need."""
    discovery: bool = False
    """Whether it also exists on the Sentinels, to ask them for the primary or for metrics."""
    sentinel_rules: str = ""


@dataclass(frozen=True)
class ClientSpec:
    """An entry of valkey_clients."""

    hosts: str
    """A pattern."""
    user: str
    path: str
    owner: str
    group: str | None
    services: Sequence[str]
    tasks: str | None
    revocable: bool


@dataclass(frozen=True)
class Upstream:
    host: str
    port: int
    user: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class TopologySpec:
    """The fields that start with ``given`` hold only what the inventory sets, which is all that adoption changes."""

    mode: Mode
    primary: str | None
    upstream: Upstream | None
    shards: int | None
    replicas_per_shard: int
    zone: str | None
    bus_port: int
    given_bus_port: int | None
    sentinel_name: str
    sentinel_port: int | None
    """None on a host that runs no Sentinel."""
    sentinel_count: int
    sentinels_absent: int
    quorum: int
    given_quorum: int | None
    sentinel_settings: Mapping[str, str]
    given_sentinel_settings: Mapping[str, str]
    given_sentinels: Sequence[str]
    """Empty if every host runs a Sentinel."""


@dataclass(frozen=True)
class ServerModule:
    """An entry of valkey_server_modules."""

    path: str
    args: Sequence[str] = field(repr=False)


@dataclass(frozen=True)
class Redis:
    """The service and the programs of an instance that runs Redis. They are observed, never declared."""

    service: str
    bin_dir: str


@dataclass(frozen=True)
class InstanceSpec:
    """A data server or a Sentinel. A path is None where an adopted instance has none, or keeps its own."""

    kind: Kind
    services: Sequence[str]
    """The names that its systemd service may have."""
    node_dir: str
    config_file: str
    acl_file: str | None
    data_dir: str | None
    log_file: str | None
    unix_socket: str | None
    settings: Directives = field(repr=False)
    ports: Mapping[str, int]
    """The ports that it listens on, by the variable that sets each."""
    tls_port: int
    link_port: int
    """The port that its peers dial."""
    lock_default: bool
    adopting: bool = False
    """Whether this run may create the operator account, with the login of a first contact."""
    lacks_socket_or_acl_file: bool = False
    open_umask: bool = False
    stage: Stage | None = None
    """How far enable_tls has come, for an instance that was adopted with the ``plain_port`` open."""
    plain_port: int | None = None
    next_socket: str | None = None
    """Where its socket goes at its next restart, if an earlier release put it outside the platform's directory."""
    redis: Redis | None = None
    """Set until upgrade has taken an adopted Redis to Valkey."""
    valkey_services: Sequence[str] = ()
    """With ``redis``, the ``services`` that it has after that."""

    @property
    def port_variable(self) -> str:
        """The variable that sets its TLS port."""
        return "valkey_tls_port" if self.kind == "server" else "valkey_topology_sentinel_port"


@dataclass(frozen=True)
class FirewallSpec:
    enabled: bool
    clients: Sequence[str] | None
    """None admits everybody to the client ports."""
    peers: Sequence[str]
    disconnect: bool


@dataclass(frozen=True)
class FirstLogin:
    user: str | None
    password: str | None = field(repr=False)


@dataclass(frozen=True)
class OutputSpec:
    """Where a playbook writes its files."""

    host: str
    become: bool
    given: bool
    """Whether valkey_output_dir is set."""
    vanishes: bool
    """Whether it is in the directory of an AWX job, which is deleted with the job."""
    path: str
    audit_path: str
    name: str
    """valkey_acl_username, made fit for a file name."""
    owner: str | None
    group: str | None


@dataclass(frozen=True)
class BackupSpec:
    """``path`` holds the backups and ``source`` is the one to restore. Both are on valkey_output_host."""

    path: str
    source: str | None
    recipients: Sequence[str]
    keep: int
    staging_dir: str
    max_age_hours: int | None
    identity: str | None = field(repr=False)


@dataclass(frozen=True)
class ClientRequest:
    csr: str | None
    hours: int | None
    pkcs12_passphrase: str | None = field(repr=False)
    login: bool | None


@dataclass(frozen=True)
class CertificateChoice:
    """Which client certificates to revoke. For issue_client, ``name`` is that of the new one."""

    serial: str | None
    name: str | None
    certificate: str | None = None
    unreadable: str | None = None
    """Why valkey_client_cert cannot be read. Only revoke minds: an inventory may use that name for its own ends."""

    @property
    def given(self) -> Mapping[str, str]:
        return {name: value for name, value in vars(self).items() if value}


@dataclass(frozen=True)
class Inputs:
    """What a playbook is asked to do."""

    step: Step
    username: str | None
    disconnect: bool
    tls_disconnect: bool
    new_store: bool
    client: ClientRequest
    revocable: bool
    chosen: CertificateChoice
    only_due: bool
    fail_on: Literal["error", "warning", "never"]
    metrics_file: str | None
    warn_days: int
    sample_seconds: int
    members: Sequence[str]
    """valkey_member, with each group replaced by its hosts."""
    successors: Sequence[str]
    readmitted: Sequence[str]


@dataclass(frozen=True)
class HostSpec:
    name: str
    address: str
    inventory_dir: str
    unset: Sequence[str]
    """Variables that the inventory does not set. Only those whose default must not act like a set value are listed."""
    fleet: FleetSpec
    store: StoreSpec
    tls: TlsSpec
    topology: TopologySpec
    instance: str
    instances: Mapping[Kind, InstanceSpec]
    any_sentinel: InstanceSpec
    """The Sentinel that the host would have, for inspecting a host whose topology is not declared yet."""
    accounts: Mapping[str, Sequence[str]] = field(repr=False)
    """The declared passwords of each system account that the topology needs. With none, one is generated."""
    default_user: Literal["locked", "password", "open", "unmanaged"]
    first_login: FirstLogin
    firewall: FirewallSpec
    output: OutputSpec
    backup: BackupSpec
    inputs: Inputs
    install: bool
    bin_dir: str
    user: str
    group: str
    adopt: bool
    allow_restart: bool
    allow_data_loss: bool
    allow_cutover: bool
    purge: bool
    watch_seconds: int
    max_password_days: int | None
    clients: Sequence[ClientSpec]
    drain_seconds: int
    version: str | None = None
    """That of the packages, or its beginning."""
    users: Sequence[UserSpec] = ()
    modules: Sequence[ServerModule] = ()
    adopted: bool = False
    """Whether somebody else set the server up, now or before an earlier run."""
    unmanaged: bool = False
    """Whether a server is in service here that may only be read, as valkey_server_adopt is not set."""
    undeclared: InstanceSpec | None = None
    """An instance that the host is not to have, such as a witness's data server. It is only looked for."""

    @property
    def has_server(self) -> bool:
        """False for a witness: a host with valkey_topology_sentinel_only."""
        return "server" in self.instances

    @property
    def server(self) -> InstanceSpec:
        """Only for a host that ``has_server``."""
        return self.instances["server"]

    @property
    def main(self) -> InstanceSpec:
        """The instance that stands for the host: its data server, or a witness's Sentinel."""
        return self.instances["server" if self.has_server else "sentinel"]

    @property
    def inspected(self) -> Mapping[Kind, InstanceSpec]:
        return {**self.instances, self.undeclared.kind: self.undeclared} if self.undeclared else self.instances
