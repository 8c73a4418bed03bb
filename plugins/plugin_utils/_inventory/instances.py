"""Where a host's instances live, and the directives that follow from that. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from ...module_utils._errors import KeyfleetError
from ...module_utils._node.record import DEFAULT_INSTANCE, ROOT
from ...module_utils._pki.names import as_address
from .._model.platforms import PLATFORMS
from .._model.spec import Directives, InstanceSpec, Kind, TopologySpec
from .settings import build_settings
from .values import node_path

_PATHS = ("config_file", "acl_file", "data_dir", "log_file", "unix_socket")


def home_of(variables: Mapping[str, Any]) -> str:
    return f"{ROOT}/{variables['valkey_server_instance'] or DEFAULT_INSTANCE}"


def build_instances(variables: Mapping[str, Any], address: str, topology: TopologySpec) -> dict[Kind, InstanceSpec]:
    if variables["valkey_server_instance"] == DEFAULT_INSTANCE:
        raise KeyfleetError(f"valkey_server_instance: '{DEFAULT_INSTANCE}' stands for no name. Choose another.")
    if variables["valkey_server_install"] and variables["valkey_server_bin_dir"] != "/usr/bin":
        raise KeyfleetError("valkey_server_bin_dir is not where packages go. Set valkey_server_install: false.")
    if variables["valkey_server_version"] and not variables["valkey_server_install"]:
        raise KeyfleetError(
            "valkey_server_version chooses a package, and with valkey_server_install: false none is installed. Remove "
            "it: the version is that in valkey_server_bin_dir."
        )
    paths = {name: variables[f"valkey_server_{name}"] for name in _PATHS}
    server = _instance("server", paths, variables, "valkey_tls_port", variables["valkey_server_service"])
    settings = build_settings(variables)
    mode = variables["valkey_acl_default_user"]
    if mode == "open" and (settings.get("appendonly") or "").lower() == "yes":
        raise KeyfleetError(
            "valkey_acl_default_user: open cannot go with appendonly, as the append-only file is replayed with the "
            "narrow rights of 'default' and flushed keys would come back. Choose another mode, or snapshots."
        )
    if mode != "unmanaged":
        # Protected mode turns away every remote client while default has no password, even with mutual TLS.
        settings["protected-mode"] = "no" if mode == "open" else "yes"
    ports = {name: variables[name] for name in ("valkey_tls_port", "valkey_tls_plaintext_port")}
    if topology.mode == "cluster":
        ports["valkey_topology_bus_port"] = topology.bus_port
    server = replace(
        server,
        ports={name: port for name, port in ports.items() if port},
        lock_default=mode == "locked",
        settings={**settings, **server.settings, **_announcements(variables, address, topology)},
    )
    return {"server": server, "sentinel": build_sentinel(variables)} if topology.sentinel_port else {"server": server}


def build_sentinel(variables: Mapping[str, Any]) -> InstanceSpec:
    """Return the Sentinel that the host runs if it is one of valkey_topology_sentinels."""
    server_paths = {name: variables[f"valkey_server_{name}"] for name in _PATHS}
    paths = _sentinel_paths(server_paths, variables["valkey_server_instance"])
    paths["config_file"] = variables["valkey_topology_sentinel_config_file"] or paths["config_file"]
    service = variables["valkey_topology_sentinel_service"]
    return _instance("sentinel", paths, variables, "valkey_topology_sentinel_port", service)


def _sentinel_paths(server: Mapping[str, str], name: str | None) -> dict[str, str]:
    """A Sentinel's files lie beside its data server's, under the names that Debian's units expect."""
    suffix = f"-{name}" if name else ""
    return {
        "config_file": str(PurePosixPath(server["config_file"]).with_name(f"sentinel{suffix}.conf")),
        "acl_file": str(PurePosixPath(server["acl_file"]).with_name(f"sentinel{suffix}.acl")),
        "data_dir": f"{server['data_dir']}/sentinel",
        "log_file": str(PurePosixPath(server["log_file"]).with_name(f"valkey-sentinel{suffix}.log")),
        "unix_socket": f"/run/sentinel{suffix}/sentinel.sock",
    }


def _announcements(variables: Mapping[str, Any], address: str, topology: TopologySpec) -> Directives:
    """Return the directives by which a node is known to its peers as the address that its certificate names."""
    port = str(variables["valkey_tls_port"])
    if topology.mode == "standalone":
        return {}
    if topology.mode != "cluster":
        return {"replica-announce-ip": address, "replica-announce-port": port}
    numeric = as_address(address) is not None
    return {
        "cluster-enabled": "yes",
        "cluster-port": str(topology.bus_port),
        "cluster-announce-bus-port": str(topology.bus_port),
        "cluster-announce-tls-port": port,
        "cluster-announce-ip": address if numeric else None,
        "cluster-announce-hostname": None if numeric else address,
        "cluster-preferred-endpoint-type": "ip" if numeric else "hostname",
    }


def _instance(
    kind: Kind, paths: Mapping[str, str], variables: Mapping[str, Any], port_variable: str, service: str | None
) -> InstanceSpec:
    for path in paths.values():
        if not is_valid_path(path):
            raise KeyfleetError(f"The service is kept out of /home, /root and /tmp, so it cannot use {path}. Move it.")
    name, port = variables["valkey_server_instance"], variables[port_variable]
    usual = list(dict.fromkeys(platform.services[kind] for platform in PLATFORMS))
    return InstanceSpec(
        kind=kind,
        services=[service.removesuffix(".service")] if service else [f"{usual[0]}@{name}"] if name else usual,
        node_dir=f"{home_of(variables)}/{kind}",
        config_file=paths["config_file"],
        acl_file=paths["acl_file"],
        data_dir=paths["data_dir"],
        log_file=paths["log_file"],
        unix_socket=paths["unix_socket"],
        settings={
            "bind": _bind(variables["valkey_server_bind"]),
            "dir": paths["data_dir"],
            "logfile": paths["log_file"],
            "aclfile": paths["acl_file"],
            "unixsocket": paths["unix_socket"],
            "unixsocketperm": "700",
            "requirepass": None,
        },
        ports={port_variable: port},
        tls_port=port,
        link_port=port,
        lock_default=True,
    )


def is_valid_path(path: str | None) -> bool:
    try:
        return PurePosixPath(node_path(path)).parts[1] not in ("home", "root", "tmp")
    except ValueError:
        return False


def is_valid_bind(addresses: list[str]) -> bool:
    return bool(addresses) and all(
        word.lstrip("-") in ("*", "::*") or as_address(word.lstrip("-")) for word in addresses
    )


def _bind(addresses: list[str]) -> str:
    if not is_valid_bind(addresses):
        raise KeyfleetError(
            "valkey_server_bind is not valid. Give it IP addresses, '*' or '::*'; '-' makes one optional."
        )
    return " ".join(addresses)
