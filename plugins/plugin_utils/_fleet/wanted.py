"""A declaration as the options of modules: for the tasks that apply it, and for the survey to rehearse them. Pure."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from .._topology.accounts import SENTINEL
from .access import account_options, links, primary_login, revoked_hashes, user_options
from .certificates import plan_certificate
from .node import Data
from .tls_directives import tls_directives
from .trust import upstream_peers

_WHERE_SUPPORTED = "tls-auth-clients-user"
_SURVEYED = ["dir", "dbfilename", "append*", "save", "aclfile", "replicaof", "cluster-enabled", "tls-*-file"]


def visit_options(
    declared: Data, kind: str, store: Data | None, secrets: Data, peers: Sequence[Data] | None
) -> dict[str, Any]:
    """Return the options of valkey_info. Without a ``store`` nothing is rehearsed. A CA rotation names ``peers``."""
    instance, only_looks = declared["instances"][kind], declared.get("only_looks")
    options = {
        **instance["login"],
        **{f"first_login_{key}": value for key, value in declared["first_login"].items()},
        "path": instance["config_file"],
        "service": instance["services"],
        "node_dir": instance["node_dir"],
        "tls_dir": declared["tls"]["dir"],
        "tls_name": declared["address"],
        "bin_dir": declared["bin_dir"],
        "owner": declared["user"],
        "group": declared["group"],
        "settings": _SURVEYED,
        "users": ["*"] if only_looks else [],
        "connections": ["default"],
        "compact": True,
        "peers": (upstream_peers(declared) if peers is None else peers) if kind == "server" else [],
        "probe_dir": None if peers is None else declared["tls"]["next_dir"],
        "rehearse": None if store is None or only_looks else json.dumps(_rehearsal(declared, kind, store, secrets)),
    }
    return _given(options)


def _rehearsal(declared: Data, kind: str, store: Data, secrets: Data) -> dict[str, Any]:
    instance = declared["instances"][kind]
    config = {**instance["login"], "path": instance["config_file"]}
    tasks = {
        "node": _task("valkey_node", node_options(declared, secrets, kind)),
        "users": _task("valkey_acl_user", acl_options(declared, secrets, kind)),
    }
    if instance["stage"] != "plain":
        tls = {**config_options(declared, kind), "content": tls_directives(declared, kind, declared["tls"]["links"])}
        tasks["files"] = _task("valkey_tls_node", plan_certificate(declared, store)["options"])
        tasks["tls"] = {
            **_task("valkey_sentinel" if kind == "sentinel" else "valkey_config", tls),
            "files_from": "files",
        }
    if kind == "sentinel":
        return {**tasks, "link": _task("valkey_sentinel", sentinel_options(declared, secrets))}
    executable = f"{declared['bin_dir']}/valkey-server"
    tasks["settings"] = _task("valkey_config", {**config, "settings": instance["settings"], "executable": executable})
    if login := primary_login(declared, secrets):
        tasks["link"] = _task("valkey_replica", {**config, **login})
    return tasks


def acl_options(
    declared: Data,
    secrets: Data,
    kind: str,
    names: Collection[str] | None = None,
    spared: Collection[str] = (),
    proved: Collection[str] = (),
) -> dict[str, Any]:
    """Return the options of valkey_acl_user, for all users or these ``names``. The ``proved`` ones then log in."""
    instance = declared["instances"][kind]
    users = user_options(declared, secrets, kind, set(proved))
    chosen = set((user["name"] for user in users) if names is None else names).difference(spared)
    return {
        **instance["login"],
        "users": [user for user in users if user["name"] in chosen],
        "purge": declared["purge"] and names is None and not spared,
        "prove_logins": True,
        "overlaps_file": instance["overlaps_file"],
    }


def config_options(declared: Data, kind: str) -> dict[str, Any]:
    """Return the options with which the TLS directives are written: of valkey_config, or of valkey_sentinel."""
    instance = declared["instances"][kind]
    options = {
        **instance["login"],
        "path": instance["config_file"],
        "optional": [_WHERE_SUPPORTED] if declared["tls"]["certificate_user"] == "off" else [],
    }
    if kind == "sentinel":
        return {**options, "name": declared["topology"]["sentinel_name"], "settings": instance["settings"]}
    return {**options, "executable": f"{declared['bin_dir']}/valkey-server"}


def node_options(
    declared: Data, secrets: Data | None, kind: str, names: Collection[str] | None = None
) -> dict[str, Any]:
    """Return the options of valkey_node, with all accounts or these ``names``; without ``secrets``, with none."""
    instance = declared["instances"][kind]
    accounts = account_options(declared, secrets, kind) if secrets else []
    return {
        **{key: instance[key] for key in ("kind", "config_file", "acl_file", "data_dir", "log_file", "lock_default")},
        **{key: declared[key] for key in ("instance", "group", "bin_dir", "record")},
        "login_unix_socket": instance["unix_socket"],
        "owner": declared["user"],
        "service": instance["services"],
        "accounts": [each for each in accounts if names is None or each["name"] in names],
        "revoked_hashes": revoked_hashes(secrets) if secrets else [],
        **(_without_socket(declared, instance) if declared["record"].get("adopted") else {}),
    }


def _without_socket(declared: Data, instance: Data) -> dict[str, Any]:
    return {
        "login_config_file": instance["config_file"],
        "ports": {
            "tls": instance["tls_port"],
            "plain": declared["record"].get("plain_ports", {}).get(instance["kind"], 0),
        },
        **{f"first_login_{key}": value for key, value in declared["first_login"].items() if instance["adopting"]},
    }


def sentinel_options(declared: Data, secrets: Data, monitor: Data | None = None) -> dict[str, Any]:
    """Return the options of valkey_sentinel for a running one. ``monitor`` is a primary that it has yet to watch."""
    topology, instance = declared["topology"], declared["instances"]["sentinel"]
    password = links(declared, secrets)[SENTINEL]
    return {
        **instance["login"],
        "path": instance["config_file"],
        "name": topology["sentinel_name"],
        "quorum": topology["given"]["quorum"]
        if declared["record"].get("adopted") and not monitor
        else topology["quorum"],
        **{f"primary_{key}": value for key, value in (monitor or {}).items()},
        "options": topology["sentinel_settings"],
        "auth_user": SENTINEL,
        "auth_password": password,
        "sentinel_user": SENTINEL,
        "sentinel_password": password,
        "announce_host": declared["address"],
        "announce_port": instance["link_port"],
        "hostnames": True,
    }


def _task(module: str, options: Mapping[str, Any]) -> dict[str, Any]:
    return {"module": module, "options": _given(options)}


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
