"""A declaration as the options of the tasks that will apply it, so that the survey can rehearse them. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from .._topology.accounts import REPLICATION, SENTINEL
from .node import Data


def rehearsal(declared: Data, access: Data, kind: str, trust: str | None, tls_directives: str) -> dict[str, Any]:
    """Return the option ``rehearse`` of valkey_info."""
    instance, tls = declared["instances"][kind], declared["tls"]
    config = {**instance["login"], "path": instance["config_file"]}
    files = {key: tls[key] for key in ("names", "key_type", "renew_before_days")}
    tasks = {
        "node": _task("valkey_node", _node(declared, access, kind)),
        "files": _task("valkey_tls_node", {**files, "path": tls["dir"], "group": declared["group"], "trust": trust}),
        "users": _task("valkey_acl_user", {**instance["login"], "users": access["users"], "purge": declared["purge"]}),
    }
    if kind == "sentinel":
        own = {**config, "name": declared["topology"]["sentinel_name"]}
        directives = {**own, "settings": instance["settings"], "content": tls_directives}
        return {
            **tasks,
            "tls": {**_task("valkey_sentinel", directives), "files_from": "files"},
            "link": _task("valkey_sentinel", {**own, **_sentinel(declared, access["links"][SENTINEL])}),
        }
    executable = f"{declared['bin_dir']}/valkey-server"
    tasks["settings"] = _task("valkey_config", {**config, "settings": instance["settings"], "executable": executable})
    tasks["tls"] = {**_task("valkey_config", {**config, "content": tls_directives}), "files_from": "files"}
    if password := access["links"].get(REPLICATION):
        tasks["link"] = _task("valkey_replica", {**config, "primary_user": REPLICATION, "primary_password": password})
    return tasks


def signing_orders(hosts: Iterable[Data], requests: Iterable[Data], plans: Data) -> list[dict[str, Any]]:
    """Return the option ``certificates`` of valkey_tls_pki. The names come from inventory, never from a request."""
    return [
        {"name": host["name"], "names": host["tls"]["names"], "days": host["tls"]["days"], "csr": request["csr"]}
        for host, request in zip(hosts, requests)
        if plans[host["name"]]["apply"]["tls"] and "csr" in request
    ]


def _node(declared: Data, access: Data, kind: str) -> dict[str, Any]:
    instance = declared["instances"][kind]
    return {
        **{key: instance[key] for key in ("kind", "config_file", "acl_file", "data_dir", "log_file", "lock_default")},
        **{key: declared[key] for key in ("instance", "group", "bin_dir", "record")},
        "login_unix_socket": instance["unix_socket"],
        "owner": declared["user"],
        "service": instance["services"],
        "accounts": access["accounts"],
        "revoked_hashes": access["revoked_hashes"],
    }


def _sentinel(declared: Data, password: str) -> dict[str, Any]:
    topology = declared["topology"]
    return {
        "quorum": topology["quorum"],
        "options": topology["sentinel_settings"],
        "auth_user": SENTINEL,
        "auth_password": password,
        "sentinel_user": SENTINEL,
        "sentinel_password": password,
        "announce_host": declared["address"],
        "announce_port": topology["sentinel_port"],
        "hostnames": True,
    }


def _task(module: str, options: Mapping[str, Any]) -> dict[str, Any]:
    return {"module": module, "options": {name: value for name, value in options.items() if value is not None}}
