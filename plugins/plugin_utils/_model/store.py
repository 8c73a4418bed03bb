"""What the fleet's store holds, from the results of valkey_tls_pki and valkey_secret."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from .spec import Stage

REMOVED_HOSTS = "removed hosts"
"""The label of the call that reads the list of the hosts which remove_node has taken out."""


@dataclass(frozen=True)
class Authority:
    issuer: Literal["fleet", "intermediate", "outside"]
    certificate: str
    chain: str
    fingerprint: str
    not_after: str
    expired: bool
    roots: Sequence[str]
    can_sign: bool
    client_root: str | None = None
    """The root of revocable client certificates, as PEM text."""
    client_root_ready: bool = False


@dataclass(frozen=True)
class CaRotation:
    stage: Stage
    since: str
    old: Authority
    new: Authority


@dataclass(frozen=True)
class IssuedCertificate:
    name: str
    place: str
    login: str | None
    not_after: str
    under: Literal["current", "old", "new", "retired"] | None
    """None for one that this store did not sign."""
    serial: str
    fingerprint: str | None = None
    user: str | None = None
    revocable: bool = False
    revoked: bool = False
    intermediate: str | None = None
    """Its own CA, which the nodes mark. Only the store's ``revoked`` and ``named`` have it."""


@dataclass(frozen=True)
class SigningRequest:
    path: str


@dataclass(frozen=True)
class Store:
    """The CAs. An outside CA is known from the variables, even where no store ``exists``."""

    exists: bool
    changed: bool = False
    """Whether the store needs to be written, for instance to encrypt it."""
    reencrypted: Sequence[str] = ()
    """The files that are not yet encrypted as the variables ask."""
    ca: Authority | None = None
    """The CA that signs nodes' certificates now."""
    client_ca: Authority | None = None
    rotation: CaRotation | None = None
    declared: Literal["current", "old", "new", "other"] = "current"
    """Which of the store's CAs the variables describe."""
    trust: str = ""
    retired: Sequence[str] = ()
    clients: Sequence[IssuedCertificate] = ()
    replaced_clients: Sequence[IssuedCertificate] = ()
    revoked: Sequence[IssuedCertificate] = ()
    named: Sequence[IssuedCertificate] = ()
    """The certificates that a request to revoke has named."""
    request: SigningRequest | None = None
    """For an intermediate CA that waits for its certificate."""

    @property
    def authorities(self) -> list[Authority]:
        return [self.rotation.old, self.rotation.new] if self.rotation else [self.ca] if self.ca else []

    @property
    def client_roots(self) -> str:
        return "".join(each.client_root or "" for each in self.authorities)

    @property
    def marks(self) -> str:
        """The intermediate CAs of the revoked certificates, as PEM text."""
        return "".join(each.intermediate or "" for each in self.revoked)

    @property
    def stage(self) -> Stage | None:
        return self.rotation.stage if self.rotation else None


@dataclass(frozen=True)
class GeneratedPassword:
    current: str = field(repr=False)
    next: str | None = field(repr=False)
    stage: Stage | None
    since: str | None
    opened_by: str | None = None
    created: str | None = None


@dataclass(frozen=True)
class Secrets:
    changed: bool = False
    missing: Sequence[str] = ()
    passwords: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The password that each user's clients should use now."""
    rotations: Mapping[str, GeneratedPassword] = field(default_factory=dict)
    revoked: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False)
    """Password hashes, by user."""
