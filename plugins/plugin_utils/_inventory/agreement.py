"""The variables that must be the same on every host of a fleet. Pure."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .._model.spec import HostSpec
from .._topology.accounts import REPLICATION, SENTINEL
from .._wording import name_some

_FLEET_WIDE: dict[str, Callable[[HostSpec], object]] = {
    "valkey_fleet_store": lambda host: host.store.path,
    "valkey_fleet_store_host": lambda host: host.store.host,
    "valkey_fleet_store_become": lambda host: host.store.become,
    "valkey_fleet_passphrase": lambda host: host.store.passphrase,
    "valkey_fleet_ca_passphrase": lambda host: host.store.ca_passphrase,
    "valkey_fleet_previous_passphrase": lambda host: host.store.previous_passphrase,
    "valkey_fleet_previous_ca_passphrase": lambda host: host.store.previous_ca_passphrase,
    "valkey_fleet_allow_decrypt": lambda host: host.store.allow_decrypt,
    "valkey_fleet_store_kdf": lambda host: host.store.kdf,
    "valkey_fleet_absent": lambda host: sorted(host.fleet.absent),
    "valkey_fleet_partial": lambda host: host.fleet.partial,
    "valkey_tls_ca_days": lambda host: host.tls.ca_days,
    "valkey_tls_issuer, or its CA,": lambda host: (host.tls.issuer.kind, host.tls.issuer.store),
    "valkey_tls_certificate_user": lambda host: host.tls.certificate_user,
    "valkey_tls_revocable_clients": lambda host: host.tls.revocable_clients,
    "valkey_acl_max_password_days": lambda host: host.max_password_days,
    "valkey_backup_recipients": lambda host: host.backup.recipients,
    "valkey_backup_keep": lambda host: host.backup.keep,
    "valkey_clients": lambda host: host.clients,
    "valkey_topology_upstream": lambda host: host.topology.upstream,
    "valkey_topology_mode": lambda host: host.topology.mode,
    "valkey_topology_primary": lambda host: host.topology.primary,
    "valkey_topology_shards": lambda host: host.topology.shards,
    "valkey_topology_replicas_per_shard": lambda host: host.topology.replicas_per_shard,
    "valkey_topology_sentinels": lambda host: host.topology.sentinel_count,
    "valkey_topology_sentinel_name": lambda host: host.topology.sentinel_name,
    "valkey_topology_sentinel_quorum": lambda host: host.topology.quorum,
    "valkey_acl_replication_passwords": lambda host: host.accounts.get(REPLICATION),
    "valkey_acl_sentinel_passwords": lambda host: host.accounts.get(SENTINEL),
    # Valkey does not replicate users, and after a failover clients need theirs on another node.
    "valkey_acl_users": lambda host: (_delivered_logins if host.topology.mode == "standalone" else _logins)(host),
}


def _delivered_logins(host: HostSpec) -> dict[str, Sequence[str]]:
    delivered = {client.user for client in host.clients}
    return {user.name: list(user.password_hashes) for user in host.users if user.name in delivered}


def _logins(host: HostSpec) -> dict[str, Sequence[str]]:
    return {user.name: list(user.password_hashes) for user in host.users}


def find_disagreements(hosts: Sequence[HostSpec]) -> list[str]:
    fleets = sorted({host.fleet.name for host in hosts})
    if len(fleets) > 1:
        return [
            f"This play mixes the fleets {name_some(fleets)}. Run one at a time, with -e valkey_target={fleets[0]}."
        ]
    errors = []
    for variable, read in _FLEET_WIDE.items():
        first = read(hosts[0])
        if other := next((host.name for host in hosts if read(host) != first), None):
            errors.append(f"{variable} differs between {hosts[0].name} and {other}. Set it once, for the whole group.")
    return errors
