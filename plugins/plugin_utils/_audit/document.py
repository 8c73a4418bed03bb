"""The document of audit.json, which docs/audit.md describes."""

from __future__ import annotations

from typing import TypedDict


class FindingRow(TypedDict):
    id: str
    severity: str
    title: str
    nodes: list[str]
    cause: str
    advice: str
    command: str


class NodeRow(TypedDict):
    name: str
    host: str
    kind: str
    state: str
    managed: bool | None
    version: str | None
    role: str | None
    port: int | None
    tls_port: int | None
    client_auth: str | None


class CertificateRow(TypedDict):
    kind: str
    subject: str
    fingerprint: str | None
    not_after: str
    days_left: int
    status: str
    nodes: list[str]


class ClientRow(TypedDict):
    name: str
    place: str
    user: str | None
    serial: str
    fingerprint: str | None
    not_after: str
    revocable: bool
    revoked: bool
    replaced: bool


class TrustRow(TypedDict):
    group: int
    nodes: list[str]
    issuer: str
    trusts: list[str]
    accepts: list[int]


class UserRow(TypedDict):
    name: str
    kind: str
    nodes: list[str]
    enabled: bool
    nopass: bool
    rules: str
    password_count: int
    password_set: int
    admin_commands: list[str]


class BackupRow(TypedDict):
    time: str
    place: str
    age_hours: int


class Report(TypedDict):
    format: int
    fleet: str
    time: str
    fail_on: str
    warn_days: int
    failed: bool
    counts: dict[str, int]
    findings: list[FindingRow]
    nodes: list[NodeRow]
    certificates: list[CertificateRow]
    clients: list[ClientRow]
    trust: list[TrustRow]
    users: list[UserRow]
    last_backup: BackupRow | None
