"""One host's variables as its declaration: validated, in one spelling, and all that later steps read."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ...module_utils._errors import KeyfleetError
from ...module_utils._node.record import DEFAULT_INSTANCE
from ...module_utils._pki.names import is_valid_name, normalise_names
from .adopted import as_adopted
from .context import Context
from .inputs import declare_inputs, declare_output
from .instances import declare_instances, declare_sentinel
from .tls import declare_tls
from .topology import declare_topology
from .users import declare_accounts, declare_users
from .variables import parse_variables

EXPOSURE = (
    "valkey_tls_port",
    "valkey_tls_plaintext_port",
    "valkey_tls_client_auth",
    "valkey_acl_default_user",
    "valkey_tls_certificate_user",
)
"""Variables whose change can cut clients off. Each node records them, so that a mere default never does."""


def declare_host(given: Mapping[str, Any], context: Context) -> dict[str, Any]:
    """Return the declaration. If its ``errors`` are not empty, it holds nothing else that may be used."""
    variables, errors = parse_variables(given)
    declared: dict[str, Any] = {"name": context.name, "errors": errors}
    if errors:
        return declared
    if variables["valkey_topology_upstream"] and variables["valkey_topology_mode"] == "standalone":
        variables["valkey_topology_mode"] = "replication"
    parts: dict[str, Callable[[], Any]] = {
        "fleet": lambda: _fleet(variables, context),
        "store": lambda: _store(variables, context),
        "address": lambda: _address(variables),
        "tls": lambda: declare_tls(variables, _address(variables), context),
        "users": lambda: declare_users(variables),
        "accounts": lambda: declare_accounts(variables),
        "topology": lambda: declare_topology(variables, context.name, context.groups, context.unset),
        "instances": lambda: declare_instances(variables, context.platforms, _address(variables), declared["topology"]),
        "any_sentinel": lambda: declare_sentinel(variables, context.platforms),
        "first_login": lambda: _first_login(variables),
        "output": lambda: declare_output(variables, _known_host("valkey_output_host", variables, context), context),
        "inputs": lambda: declare_inputs(variables, _known_host("valkey_output_host", variables, context), context),
    }
    for key, build in parts.items():
        try:
            declared[key] = build() if key != "instances" or "topology" in declared else None
        except KeyfleetError as error:
            errors += [] if str(error) in errors else [str(error)]
    if errors:
        return {"name": context.name, "errors": errors}
    simple = ("install", "adopt", "allow_restart", "allow_data_loss", "bin_dir", "user", "group")
    store = {key: declared["store"][key] for key in ("path", "passphrase", "ca_passphrase")}
    new_ca = {"name": declared["fleet"]["name"], **{key: declared["tls"][key] for key in ("key_type", "ca_days")}}
    declared["store"]["options"] = {
        "secret": {key: store[key] for key in ("path", "passphrase")},
        "pki": {**store, **new_ca, **declared["tls"]["issuer"]["store"]},
    }
    declared = {
        **declared,
        **{key: variables[f"valkey_server_{key}"] for key in simple},
        "instance": variables["valkey_server_instance"] or DEFAULT_INSTANCE,
        **{key: variables[f"valkey_acl_{key}"] for key in ("purge", "allow_cutover", "watch_seconds")},
        "record": _record(variables, declared),
        "unset": list(context.unset),
    }
    return as_adopted(declared) if declared["adopt"] else declared


def _first_login(variables: Mapping[str, Any]) -> dict[str, Any]:
    login = {key: variables[f"valkey_server_login_{key}"] for key in ("user", "password")}
    if login["user"] and not login["password"]:
        raise KeyfleetError("valkey_server_login_user is set without valkey_server_login_password. Add it.")
    return login


def _record(variables: Mapping[str, Any], declared: Mapping[str, Any]) -> dict[str, Any]:
    """Return what the node keeps of this declaration, for a later run to compare with."""
    topology = declared["topology"]
    return {
        "host": declared["name"],
        **{name: variables[name] for name in ("valkey_fleet_name", *EXPOSURE)},
        "valkey_topology_mode": topology["mode"],
        "valkey_server_address": declared["address"],
        "valkey_topology_bus_port": topology["bus_port"] if topology["mode"] == "cluster" else None,
        "valkey_topology_sentinel_port": topology["sentinel_port"],
        "valkey_topology_upstream": bool(topology["upstream"]),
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
    fleet = {key: variables[f"valkey_fleet_{key}"] for key in ("absent", "timeout")}
    return {"name": name, **fleet, "partial": variables["valkey_fleet_partial"] or context.sliced}


def _store(variables: Mapping[str, Any], context: Context) -> dict[str, Any]:
    host = _known_host("valkey_fleet_store_host", variables, context)
    return {
        "host": host,
        "path": context.locate(variables["valkey_fleet_store"], host),
        "vanishes": context.in_awx and host == "localhost",
        "become": variables["valkey_fleet_store_become"],
        **{key: variables[f"valkey_fleet_{key}"] for key in ("passphrase", "ca_passphrase")},
    }


def _known_host(variable: str, variables: Mapping[str, Any], context: Context) -> str:
    host: str = variables[variable] or "localhost"
    if host != "localhost" and host not in context.groups["all"]:
        raise KeyfleetError(f"{variable}: '{host}' is not in the inventory. Add it, or correct the name.")
    return host


def _address(variables: Mapping[str, Any]) -> str:
    address = variables["valkey_server_address"]
    if not is_valid_name(address) or "*" in address:
        raise KeyfleetError(f"valkey_server_address: '{address}' is not a DNS name or an IP address. Set it to one.")
    return normalise_names([address])[0]
