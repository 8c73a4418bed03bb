"""The work of valkey_apply_any: that of valkey_apply, and the calls that most runs never make on a host.

Ansible packs and sends all that a module may import, and these calls make that a fifth larger.
"""

from __future__ import annotations

from collections.abc import Mapping
from types import ModuleType
from typing import Any

from ._apply import SPEC, make_calls, node_work_of

__all__ = ["OCCASIONAL", "SPEC", "run"]

OCCASIONAL = frozenset(
    {
        "access",
        "backup_directory",
        "backup_ending",
        "backup_snapshot",
        "client_files",
        "client_restart",
        "departure",
        "firewall",
        "package_version",
        "removed_hosts",
        "replica_priority",
        "retire",
        "restore_node",
        "revoked_certificates",
        "sentinel_reset",
        "sentinel_view",
        "slots",
        "upgrade_step",
        "upgrade_trial",
        "valkey_acl_rotation",
        "valkey_audit_info",
        "valkey_secret",
        "valkey_tls_pki",
        "valkey_tls_vault",
        "valkey_transport",
    }
)


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    return make_calls(_work_of, params, check_mode)


def _work_of(name: str) -> ModuleType:
    work: ModuleType
    if name == "valkey_acl_rotation":
        from ._rotation import task as work
    elif name == "valkey_audit_info":
        from ._audit import task as work
    elif name == "valkey_secret":
        from ._store import secret_task as work
    elif name == "valkey_tls_pki":
        from ._pki import authority_task as work
    elif name == "valkey_tls_vault":
        from ._vault import task as work
    elif name == "valkey_transport":
        from ._transport import task as work
    else:
        return _work_without_a_module(name)
    return work


def _work_without_a_module(name: str) -> ModuleType:
    work: ModuleType
    if name == "access":
        from ._access import task as work
    elif name == "client_files":
        from ._delivery import task as work
    elif name == "client_restart":
        from ._delivery import restart as work
    elif name == "firewall":
        from ._firewall import task as work
    elif name == "revoked_certificates":
        from ._revocation import task as work
    elif name == "slots":
        from ._slots import task as work
    else:
        return _membership_work(name)
    return work


def _membership_work(name: str) -> ModuleType:
    work: ModuleType
    if name == "departure":
        from ._membership import departure as work
    elif name == "removed_hosts":
        from ._store import removed as work
    elif name == "replica_priority":
        from ._membership import priority as work
    elif name == "retire":
        from ._membership import retire as work
    elif name == "sentinel_reset":
        from ._membership import sentinel_reset as work
    elif name == "sentinel_view":
        from ._membership import sentinel_view as work
    else:
        return _work_on_backups(name)
    return work


def _work_on_backups(name: str) -> ModuleType:
    work: ModuleType
    if name == "backup_directory":
        from ._backup import directory as work
    elif name == "backup_ending":
        from ._backup import ending as work
    elif name == "backup_snapshot":
        from ._backup import snapshot as work
    elif name == "restore_node":
        from ._backup import restoring as work
    else:
        return _upgrade_work(name)
    return work


def _upgrade_work(name: str) -> ModuleType:
    work: ModuleType
    if name == "package_version":
        from ._upgrade import packages as work
    elif name == "upgrade_trial":
        from ._upgrade import trial as work
    elif name == "upgrade_step":
        from ._upgrade import task as work
    else:
        return node_work_of(name)
    return work
