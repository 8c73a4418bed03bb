"""Calls of valkey_node: an instance's directories, service, operator account and system accounts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from ...module_utils._acl.user import hash_password
from ...module_utils._servers import Feature, dotted
from .._model.actions import Call, ModuleCall
from .._model.adoption import record_of
from .._model.fleet import Fleet
from .._model.spec import HostSpec, Kind, Options
from .._topology import accounts
from .login import first_login, programs
from .passwords import accounts_on

_LATER_RULES = {dotted(Feature.SLOT_MIGRATION.since): accounts.SLOT_MIGRATION_RULES}
_RULES = {
    ("server", accounts.REPLICATION): accounts.REPLICATION_RULES,
    ("server", accounts.SENTINEL): accounts.SENTINEL_RULES,
    ("sentinel", accounts.SENTINEL): accounts.SENTINEL_PEER_RULES,
}


@dataclass(frozen=True)
class SetUp(Call):
    """Set up an instance, with all its system accounts or those with these ``names``."""

    label = "node"
    kind: Kind = "server"
    stop: bool = False
    names: Sequence[str] | None = None
    only_passwords: bool = False
    operator_step: str | None = None

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        passwords = accounts_on(self.kind, spec, fleet.secrets)
        chosen = {name: each for name, each in passwords.items() if self.names is None or name in self.names}
        options = {
            **_options(spec, self.kind),
            "accounts": [_account(name, each, spec, self.kind) for name, each in chosen.items()],
            "revoked_hashes": sorted({each for hashes in fleet.secrets.revoked.values() for each in hashes}),
            "stop": self.stop,
            "only_passwords": self.only_passwords,
            "operator_step": self.operator_step,
        }
        return ModuleCall("valkey_node", options)


@dataclass(frozen=True)
class AddSocketAndAclFile(Call):
    """For an adopted instance, just before a start: a running server would undo it when it rewrites its file."""

    label = "socket and ACL file"
    kind: Kind = "server"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall | None:
        instance = spec.instances[self.kind]
        needed = instance.lacks_socket_or_acl_file or instance.open_umask
        return ModuleCall("valkey_node", {**_options(spec, self.kind), "settle": True}) if needed else None


@dataclass(frozen=True)
class MoveSocket(Call):
    """Made just before a restart, and again when the instance has ``restarted``."""

    label = "socket"
    kind: Kind = "server"
    restarted: bool = False

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall | None:
        instance = spec.instances[self.kind]
        place = {"config_file": instance.config_file, "node_dir": instance.node_dir, "service": instance.services}
        move = {"old": instance.unix_socket, "new": instance.next_socket, "restarted": self.restarted}
        return ModuleCall("socket_move", {**place, **move}) if instance.next_socket else None


def _options(spec: HostSpec, kind: Kind) -> Options:
    instance = spec.instances[kind]
    record = replace(record_of(spec), redis=instance.redis)
    options = {
        "kind": kind,
        "instance": spec.instance,
        "config_file": instance.config_file,
        "acl_file": instance.acl_file,
        "data_dir": instance.data_dir,
        "log_file": instance.log_file,
        "login_unix_socket": instance.unix_socket,
        "lock_default": instance.lock_default,
        "service": instance.services,
        "owner": spec.user,
        "group": spec.group,
        **programs(spec, instance),
        "record": {key: value for key, value in asdict(record).items() if value or key.startswith("valkey_")},
    }
    if not spec.adopted:
        return options
    ports = {"tls": instance.tls_port, "plain": record.plain_ports.get(kind, 0)}
    contact = first_login(spec) if instance.adopting else {}
    return {**options, "login_config_file": instance.config_file, "ports": ports, **contact}


def _account(name: str, passwords: Sequence[str], spec: HostSpec, kind: Kind) -> Options:
    return {
        "name": name,
        "rules": _RULES[kind, name],
        "rules_since": _LATER_RULES if spec.topology.mode == "cluster" else {},
        "password_hashes": [hash_password(password) for password in passwords],
        "allow_cutover": spec.allow_cutover,
    }
