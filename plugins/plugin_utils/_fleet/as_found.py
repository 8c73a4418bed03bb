"""An adopted host's declaration, fitted to what its survey found. Pure.

Until its next restart such a server may lack a socket and an ACL file, and until enable_tls is through it has ports
that no variable describes. With those written into the declaration, every later step treats it like any other.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from ...module_utils._transport.stages import directives, links_use_tls, stage_of
from .._declare.adopted import as_adopted
from .node import Data, Instance

PATHS = {"dir": "data_dir", "logfile": "log_file", "aclfile": "acl_file", "unixsocket": "unix_socket"}
"""The key of an instance, and the end of its variable's name, by directive."""

_NEED_A_START = ("aclfile", "unixsocket")


def as_found(declared: Data, surveys: Sequence[Data]) -> dict[str, Any]:
    """Return the declaration to work with. One that differs from the inventory's keeps that as ``written``."""
    written = {**declared.get("written", declared), "users": declared["users"]}
    kept = {key: value for key, value in written.items() if key != "users"}
    record = surveys[0]["record"]
    stranger = record is None and bool(Instance(written["instances"]["server"], surveys[0]).in_service)
    if stranger and not written["adopt"]:
        instances = {**written["instances"], "sentinel": written["instances"].get("sentinel", written["any_sentinel"])}
        return {**written, "written": kept, "instances": instances, "only_looks": True}
    if not (stranger or (record or {}).get("adopted")):
        return written
    fitted = as_adopted(written)
    for instance, survey in zip(fitted["instances"].values(), surveys):
        is_foreign = survey["record"] is None and Instance(instance, survey).in_service
        if survey["found"] and (is_foreign or survey["record"]):
            instance["adopting"] = not survey["logged_in"] and written["adopt"] and survey["running"]
            _fit_paths(instance, survey["found"], written["unset"])
            _fit_stage(fitted, instance, survey)
    _fit_bus(fitted, surveys[0]["found"] or {})
    _record_ports(fitted)
    return written if fitted == written else {**fitted, "written": kept}


def at_stage(declared: Data, kind: str, stage: str) -> dict[str, Any]:
    """Return the declaration with one instance at a stage of enable_tls."""
    moved = deepcopy(dict(declared))
    _set_stage(moved, moved["instances"][kind], stage)
    return moved


def _fit_paths(instance: dict[str, Any], found: Data, unset: Sequence[str]) -> None:
    """A mere default moves nothing. What a server takes only at a start waits for valkey_node's ``settle``."""
    settings, is_server = instance["settings"], instance["kind"] == "server"
    if is_server and "valkey_server_bind" in unset:
        settings["bind"] = found["bind"]
    for name, key in PATHS.items():
        if name not in settings:
            continue
        if name in _NEED_A_START and not found[name]:
            del settings[name]
            instance["unsettled"] = True
        elif not is_server or f"valkey_server_{key}" in unset:
            settings[name], instance[key] = found[name] or "", found[name] or None
    instance["login"]["login_unix_socket"] = instance["unix_socket"]


def _fit_stage(declared: dict[str, Any], instance: dict[str, Any], survey: Data) -> None:
    found, record = survey["found"], survey["record"]
    plain_port = found["plain_port"] if record is None else record.get("plain_ports", {}).get(instance["kind"])
    if not plain_port:
        return
    values = {
        "port": str(found["plain_port"]),
        "tls-port": str(found["tls_port"]),
        "tls-replication": "yes" if found["tls_links"] else "no",
        "tls-cluster": "yes" if found["tls_cluster"] else "no",
    }
    instance["plain_port"] = plain_port
    _set_stage(declared, instance, stage_of(values, _is_clustered(declared, instance)))


def _set_stage(declared: dict[str, Any], instance: dict[str, Any], stage: str) -> None:
    kind, clustered = instance["kind"], _is_clustered(declared, instance)
    plain, secure = instance["plain_port"], instance["tls_port"]
    instance["settings"].update(directives(kind, clustered, stage, plain, secure))
    instance.update(stage=stage, link_port=secure if links_use_tls(stage, clustered) else plain)
    instance["ports"].pop("valkey_tls_plaintext_port", None)
    if stage == "plain":
        instance["ports"] = {name: port for name, port in instance["ports"].items() if port != secure}


def _is_clustered(declared: Data, instance: Data) -> bool:
    return bool(instance["kind"] == "server" and declared["topology"]["mode"] == "cluster")


def _fit_bus(declared: dict[str, Any], found: Data) -> None:
    """The bus stays on the port that follows from the plaintext one."""
    topology, server = declared["topology"], declared["instances"]["server"]
    if topology["mode"] == "cluster" and found.get("bus_port") and not topology["given"]["bus_port"]:
        port = topology["bus_port"] = found["bus_port"]
        server["settings"].update(dict.fromkeys(("cluster-port", "cluster-announce-bus-port"), str(port)))
        server["ports"]["valkey_topology_bus_port"] = declared["record"]["valkey_topology_bus_port"] = port


def _record_ports(declared: dict[str, Any]) -> None:
    """The node remembers its plaintext ports until they are closed and the inventory no longer asks for one."""
    moving = {kind: instance for kind, instance in declared["instances"].items() if instance["stage"]}
    if moving and (declared["tls"]["plaintext_port"] or any(each["stage"] != "removed" for each in moving.values())):
        declared["record"]["plain_ports"] = {kind: each["plain_port"] for kind, each in moving.items()}
