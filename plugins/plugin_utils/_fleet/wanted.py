"""A declaration as the options of the tasks that will apply it, so that the survey can rehearse them. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from .node import Data


def node_options(declared: Data, kind: str) -> dict[str, Any]:
    """Return the options of valkey_node."""
    instance = declared["instances"][kind]
    return {
        **{key: instance[key] for key in ("kind", "config_file", "acl_file", "data_dir", "log_file")},
        **{key: declared[key] for key in ("instance", "group", "bin_dir", "record")},
        "login_unix_socket": instance["unix_socket"],
        "owner": declared["user"],
        "service": instance["services"],
        "lock_default": declared["default_user"] == "locked",
    }


def rehearsal(declared: Data, kind: str, trust: str | None, tls_directives: str) -> dict[str, Any]:
    """Return the option ``rehearse`` of valkey_info."""
    instance, tls = declared["instances"][kind], declared["tls"]
    config = {**instance["login"], "path": instance["config_file"]}
    files = {key: tls[key] for key in ("names", "key_type", "renew_before_days")}
    return {
        "node": _task("valkey_node", node_options(declared, kind)),
        "settings": _task(
            "valkey_config",
            {**config, "settings": instance["settings"], "executable": f"{declared['bin_dir']}/valkey-server"},
        ),
        "files": _task("valkey_tls_node", {**files, "path": tls["dir"], "group": declared["group"], "trust": trust}),
        "tls": {**_task("valkey_config", {**config, "content": tls_directives}), "files_from": "files"},
        "users": _task(
            "valkey_acl_user", {**instance["login"], "users": declared["users"], "purge": declared["purge"]}
        ),
    }


def signing_orders(hosts: Iterable[Data], requests: Iterable[Data], plans: Data) -> list[dict[str, Any]]:
    """Return the option ``certificates`` of valkey_tls_pki. The names come from inventory, never from a request."""
    return [
        {"name": host["name"], "names": host["tls"]["names"], "days": host["tls"]["days"], "csr": request["csr"]}
        for host, request in zip(hosts, requests)
        if plans[host["name"]]["apply"]["tls"] and "csr" in request
    ]


def _task(module: str, options: Mapping[str, Any]) -> dict[str, Any]:
    return {"module": module, "options": {name: value for name, value in options.items() if value is not None}}
