"""One host's variables as its declaration: validated, in one spelling, and all that later steps read. Pure."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from ...module_utils._errors import KeyfleetError
from ...module_utils._node.record import DEFAULT_INSTANCE
from ...module_utils._pki.manifest import LINKS
from ...module_utils._pki.names import is_valid_name, normalise_names
from .instances import Platforms, declare_instances, home_of
from .topology import declare_topology
from .users import declare_accounts, declare_users
from .variables import parse_variables

EXPOSURE = ("valkey_tls_port", "valkey_tls_plaintext_port", "valkey_tls_client_auth", "valkey_acl_default_user")
"""Variables whose change can cut clients off. Each node records them, so that a mere default never does."""

_PROTOCOLS = {"tlsv1.2": "TLSv1.2", "tlsv1.3": "TLSv1.3"}


@dataclass(frozen=True)
class Context:
    """What Ansible knows beside the collection's variables."""

    name: str
    inventory_dir: str
    groups: Mapping[str, Collection[str]]
    unset: Collection[str]
    """The variables that are at their role's default, of those whose default tells."""
    platforms: Platforms
    in_awx: bool


def declare_host(given: Mapping[str, Any], context: Context) -> dict[str, Any]:
    """Return the declaration. If its ``errors`` are not empty, it holds nothing else that may be used."""
    variables, errors = parse_variables(given)
    declared: dict[str, Any] = {"name": context.name, "errors": errors}
    if errors:
        return declared
    parts: dict[str, Callable[[], Any]] = {
        "fleet": lambda: _fleet(variables, context),
        "store": lambda: _store(variables, context),
        "address": lambda: _address(variables),
        "tls": lambda: _tls(variables, context),
        "users": lambda: declare_users(variables),
        "accounts": lambda: declare_accounts(variables),
        "topology": lambda: declare_topology(variables, context.name, context.groups, context.unset),
        "instances": lambda: declare_instances(variables, context.platforms, _address(variables), declared["topology"]),
        "output": lambda: _output(variables, context),
    }
    for key, build in parts.items():
        try:
            declared[key] = build() if key != "instances" or "topology" in declared else None
        except KeyfleetError as error:
            errors += [] if str(error) in errors else [str(error)]
    if errors:
        return {"name": context.name, "errors": errors}
    simple = ("install", "allow_restart", "allow_data_loss", "bin_dir", "user", "group")
    return {
        **declared,
        **{key: variables[f"valkey_server_{key}"] for key in simple},
        "instance": variables["valkey_server_instance"] or DEFAULT_INSTANCE,
        **{key: variables[f"valkey_acl_{key}"] for key in ("purge", "allow_cutover", "watch_seconds")},
        "inputs": {
            "step": variables["valkey_step"] or "status",
            "username": variables["valkey_acl_username"],
            "disconnect": bool(variables["valkey_acl_disconnect"]),
        },
        "record": _record(variables, declared),
        "unset": [name for name in EXPOSURE if name in context.unset],
    }


def _record(variables: Mapping[str, Any], declared: Mapping[str, Any]) -> dict[str, Any]:
    """Return what the node keeps of this declaration, for a later run to compare with."""
    topology = declared["topology"]
    return {
        "host": declared["name"],
        **{name: variables[name] for name in ("valkey_fleet_name", "valkey_topology_mode", *EXPOSURE)},
        "valkey_server_address": declared["address"],
        "valkey_topology_bus_port": topology["bus_port"] if topology["mode"] == "cluster" else None,
        "valkey_topology_sentinel_port": topology["sentinel_port"],
    }


def _fleet(variables: Mapping[str, Any], context: Context) -> dict[str, Any]:
    name = variables["valkey_fleet_name"]
    members = context.groups.get(name, ())
    if context.name not in members:
        raise KeyfleetError(
            f"The host is not in the group '{name}'. Add it, or set valkey_fleet_name to the group of its whole fleet."
        )
    for host in variables["valkey_fleet_absent"]:
        if host not in members:
            raise KeyfleetError(f"valkey_fleet_absent: '{host}' is not in the group '{name}'. Correct or remove it.")
    return {"name": name, **{key: variables[f"valkey_fleet_{key}"] for key in ("absent", "partial", "timeout")}}


def _store(variables: Mapping[str, Any], context: Context) -> dict[str, Any]:
    host = _known_host("valkey_fleet_store_host", variables, context)
    return {
        "host": host,
        "path": _locate(variables["valkey_fleet_store"], host, context),
        "vanishes": context.in_awx and host == "localhost",
        "become": variables["valkey_fleet_store_become"],
        **{key: variables[f"valkey_fleet_{key}"] for key in ("passphrase", "ca_passphrase")},
    }


def _output(variables: Mapping[str, Any], context: Context) -> dict[str, Any]:
    host = _known_host("valkey_output_host", variables, context)
    user = variables["valkey_acl_username"]
    name = "".join(letter if letter.isalnum() or letter in "_-" else "_" for letter in user or "client")
    path = variables["valkey_output_dir"] or f".valkey/{variables['valkey_fleet_name']}.clients/{name}"
    become = bool(variables["valkey_output_become"])
    return {
        "host": host,
        "path": _locate(path, host, context),
        "become": become,
        "given": bool(variables["valkey_output_dir"]),
        "name": name[:40],
    }


def _known_host(variable: str, variables: Mapping[str, Any], context: Context) -> str:
    host: str = variables[variable] or "localhost"
    if host != "localhost" and host not in context.groups["all"]:
        raise KeyfleetError(f"{variable}: '{host}' is not in the inventory. Add it, or correct the name.")
    return host


def _locate(path: str, host: str, context: Context) -> str:
    """A relative path starts at the inventory's directory, or on another host at the home directory."""
    if path.startswith(("/", "~")):
        return str(PurePosixPath(path))
    return os.path.normpath(PurePosixPath(context.inventory_dir, path)) if host == "localhost" else f"~/{path}"


def _address(variables: Mapping[str, Any]) -> str:
    address = variables["valkey_server_address"]
    if not is_valid_name(address) or "*" in address:
        raise KeyfleetError(f"valkey_server_address: '{address}' is not a DNS name or an IP address. Set it to one.")
    return normalise_names([address])[0]


def _tls(variables: Mapping[str, Any], context: Context) -> dict[str, Any]:
    tls = {name.removeprefix("valkey_tls_"): value for name, value in variables.items() if "_tls_" in name}
    if tls["port"] == tls["plaintext_port"]:
        raise KeyfleetError("valkey_tls_port and valkey_tls_plaintext_port are the same. Give each its own port.")
    if tls["renew_before_days"] >= tls["days"]:
        raise KeyfleetError(
            "valkey_tls_renew_before_days is not below valkey_tls_days, so every run would renew. Lower it."
        )
    protocols = [_PROTOCOLS.get(word.lower()) for word in tls["protocols"]]
    if not protocols or None in protocols:
        raise KeyfleetError("valkey_tls_protocols is not valid. Give it TLSv1.2, TLSv1.3 or both.")
    try:
        extra = normalise_names(tls.pop("sans"))
    except KeyfleetError as error:
        raise KeyfleetError(f"valkey_tls_sans: {error}") from None
    own = [context.name] if is_valid_name(context.name) else []
    directory = f"{home_of(variables)}/tls"
    return {
        **tls,
        "protocols": protocols,
        "names": normalise_names([_address(variables), *own, *extra]),
        "dir": directory,
        "links": {kind: f"{directory}/{link}" for kind, link in LINKS.items()},
    }
