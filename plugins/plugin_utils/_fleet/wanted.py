"""A declaration as the options of modules: for the tasks that apply it, and for the survey to rehearse them. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._topology.accounts import SENTINEL
from .certificates import plan_certificate
from .node import Data

_WHERE_SUPPORTED = "tls-auth-clients-user"


def rehearsal(declared: Data, access: Data, kind: str, store: Data, tls_directives: str) -> dict[str, Any]:
    """Return the option ``rehearse`` of valkey_info."""
    if declared.get("only_looks"):
        return {}
    instance = declared["instances"][kind]
    config = {**instance["login"], "path": instance["config_file"]}
    tasks = {
        "node": _task("valkey_node", node_options(declared, access, kind)),
        "users": _task("valkey_acl_user", {**instance["login"], "users": access["users"], "purge": declared["purge"]}),
    }
    if instance["stage"] != "plain":
        tls = {**config_options(declared, kind), "content": tls_directives}
        tasks["files"] = _task("valkey_tls_node", plan_certificate(declared, store)["options"])
        tasks["tls"] = {
            **_task("valkey_sentinel" if kind == "sentinel" else "valkey_config", tls),
            "files_from": "files",
        }
    if kind == "sentinel":
        return {**tasks, "link": _task("valkey_sentinel", sentinel_options(declared, access))}
    executable = f"{declared['bin_dir']}/valkey-server"
    tasks["settings"] = _task("valkey_config", {**config, "settings": instance["settings"], "executable": executable})
    if access["primary_login"]:
        tasks["link"] = _task("valkey_replica", {**config, **access["primary_login"]})
    return tasks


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


def node_options(declared: Data, access: Data, kind: str) -> dict[str, Any]:
    instance = declared["instances"][kind]
    return {
        **{key: instance[key] for key in ("kind", "config_file", "acl_file", "data_dir", "log_file", "lock_default")},
        **{key: declared[key] for key in ("instance", "group", "bin_dir", "record")},
        "login_unix_socket": instance["unix_socket"],
        "owner": declared["user"],
        "service": instance["services"],
        "accounts": access["accounts"],
        "revoked_hashes": access["revoked_hashes"],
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


def sentinel_options(declared: Data, access: Data, monitor: Data | None = None) -> dict[str, Any]:
    """Return the options of valkey_sentinel for a running one. ``monitor`` is a primary that it has yet to watch."""
    topology, instance, password = declared["topology"], declared["instances"]["sentinel"], access["links"][SENTINEL]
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
    return {"module": module, "options": {name: value for name, value in options.items() if value is not None}}
