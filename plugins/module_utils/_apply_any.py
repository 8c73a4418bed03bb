"""The work of valkey_apply_any: that of valkey_apply, and the calls that most runs never make on a host.

Ansible packs and sends all that a module may import, and these calls make that a fifth larger. It finds that by the
import statements, and a host compiles whatever it imports. So each call has a function of its name that imports it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from ._apply import SPEC, make_calls, node_work_of

__all__ = ["OCCASIONAL", "SPEC", "run"]

OCCASIONAL: dict[str, Callable[[], ModuleType]] = {}


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    return make_calls(lambda name: OCCASIONAL[name]() if name in OCCASIONAL else node_work_of(name), params, check_mode)


def _occasional(load: Callable[[], ModuleType]) -> Callable[[], ModuleType]:
    return OCCASIONAL.setdefault(load.__name__, load)


@_occasional
def access() -> ModuleType:
    from ._access import task

    return task


@_occasional
def backup_directory() -> ModuleType:
    from ._backup import directory

    return directory


@_occasional
def backup_ending() -> ModuleType:
    from ._backup import ending

    return ending


@_occasional
def backup_snapshot() -> ModuleType:
    from ._backup import snapshot

    return snapshot


@_occasional
def client_files() -> ModuleType:
    from ._delivery import task

    return task


@_occasional
def client_restart() -> ModuleType:
    from ._delivery import restart

    return restart


@_occasional
def departure() -> ModuleType:
    from ._membership import departure

    return departure


@_occasional
def firewall() -> ModuleType:
    from ._firewall import task

    return task


@_occasional
def package_version() -> ModuleType:
    from ._upgrade import packages

    return packages


@_occasional
def removed_hosts() -> ModuleType:
    from ._store import removed

    return removed


@_occasional
def replica_priority() -> ModuleType:
    from ._membership import priority

    return priority


@_occasional
def restore_node() -> ModuleType:
    from ._backup import restoring

    return restoring


@_occasional
def retire() -> ModuleType:
    from ._membership import retire

    return retire


@_occasional
def revoked_certificates() -> ModuleType:
    from ._revocation import task

    return task


@_occasional
def sentinel_reset() -> ModuleType:
    from ._membership import sentinel_reset

    return sentinel_reset


@_occasional
def sentinel_view() -> ModuleType:
    from ._membership import sentinel_view

    return sentinel_view


@_occasional
def slots() -> ModuleType:
    from ._slots import task

    return task


@_occasional
def upgrade_step() -> ModuleType:
    from ._upgrade import task

    return task


@_occasional
def upgrade_trial() -> ModuleType:
    from ._upgrade import trial

    return trial


@_occasional
def valkey_acl_rotation() -> ModuleType:
    from ._rotation import task

    return task


@_occasional
def valkey_audit_info() -> ModuleType:
    from ._audit import task

    return task


@_occasional
def valkey_secret() -> ModuleType:
    from ._store import secret_task

    return secret_task


@_occasional
def valkey_tls_pki() -> ModuleType:
    from ._pki import authority_task

    return authority_task


@_occasional
def valkey_tls_vault() -> ModuleType:
    from ._vault import task

    return task


@_occasional
def valkey_transport() -> ModuleType:
    from ._transport import task

    return task
