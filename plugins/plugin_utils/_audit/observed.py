"""What valkey_audit_info observed of one instance. Its documentation describes each field."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ...module_utils._backup.marks import LastBackup
from .._model.state import Condition


@dataclass(frozen=True)
class ObservedUser:
    name: str
    enabled: bool
    nopass: bool
    passwords: Sequence[str]
    """Digests under the audit's key."""
    understood: bool
    rules: str
    unrestricted: bool
    admin: Sequence[str]
    migrate: bool


@dataclass(frozen=True)
class ObservedLink:
    kind: Literal["replication", "monitor", "peer"]
    host: str
    port: int
    id: str | None
    up: bool
    syncing: bool
    tls: bool
    user: str | None
    password: str | None
    problem: str | None


@dataclass(frozen=True)
class ObservedTls:
    file: str
    served: str | None
    chain: Sequence[str]
    client_chain: Sequence[str]
    trust: Sequence[str]
    problems: Sequence[str]


@dataclass(frozen=True)
class ObservedCluster:
    id: str
    ailing: Sequence[str]
    bus_port: int = 0
    bus_firewall: Literal["own", "other"] | None = None


@dataclass(frozen=True)
class ExposedFile:
    path: str
    holds: Literal["key", "passwords"]
    mode: str
    shielded: bool


@dataclass(frozen=True)
class AuditState:
    state: Literal["serving", "stopped", "refused", "busy", "unconfigured"]
    config_file: str
    machine: str
    managed: bool
    version: str | None
    role: str | None
    settings: Mapping[str, str]
    loopback_only: bool
    conditions: Sequence[Condition]
    tls: ObservedTls | None
    authorities: Sequence[str]
    cluster: ObservedCluster | None
    users: Sequence[ObservedUser]
    users_damage: str | None
    unsaved_users: Sequence[str]
    unsaved_settings: Sequence[str]
    pending_restart: Sequence[str]
    exposed: Sequence[ExposedFile]
    save_command: Sequence[str]
    ids: Sequence[str]
    announced: Sequence[str]
    links: Sequence[ObservedLink]
    link_users: Sequence[str]
    problem: str = ""
    last_backup: LastBackup | None = None
