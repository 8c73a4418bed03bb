"""One host's variables as its spec."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ...module_utils._errors import KeyfleetError
from ...module_utils._node.record import DEFAULT_INSTANCE
from ...module_utils._pki.names import is_valid_name, normalise_names
from .._model.adoption import as_adopted
from .._model.spec import FirstLogin, FleetSpec, HostSpec, StoreSpec, TopologySpec
from .backup import build_backup
from .clients import build_clients
from .context import Context
from .firewall import build_firewall
from .inputs import build_inputs, build_output
from .instances import build_instances, build_sentinel
from .modules import build_modules
from .tls import build_tls
from .topology import build_topology
from .users import build_accounts, build_users
from .variables import parse_variables


class VariablesError(Exception):
    """Everything that is wrong with a host's variables."""

    def __init__(self, messages: list[str]) -> None:
        super().__init__(" ".join(messages))
        self.messages = messages


def build_host(given: Mapping[str, Any], context: Context) -> HostSpec:
    variables, errors = parse_variables(given)
    if errors:
        raise VariablesError(errors)
    if variables["valkey_topology_upstream"] and variables["valkey_topology_mode"] == "standalone":
        variables["valkey_topology_mode"] = "replication"
    spec = HostSpec(
        name=context.name,
        inventory_dir=context.inventory_dir,
        unset=list(context.unset),
        instance=variables["valkey_server_instance"] or DEFAULT_INSTANCE,
        default_user=variables["valkey_acl_default_user"],
        install=variables["valkey_server_install"],
        version=variables["valkey_server_version"],
        bin_dir=variables["valkey_server_bin_dir"],
        user=variables["valkey_server_user"],
        group=variables["valkey_server_group"],
        adopt=variables["valkey_server_adopt"],
        allow_restart=variables["valkey_server_allow_restart"],
        allow_data_loss=variables["valkey_server_allow_data_loss"],
        allow_cutover=variables["valkey_acl_allow_cutover"],
        purge=variables["valkey_acl_purge"],
        watch_seconds=variables["valkey_acl_watch_seconds"],
        max_password_days=variables["valkey_acl_max_password_days"],
        drain_seconds=variables["valkey_client_drain_seconds"],
        **_build_parts(variables, context),
    )
    if variables["valkey_topology_sentinel_only"]:
        spec = replace(spec, instances={"sentinel": spec.instances["sentinel"]}, undeclared=spec.server)
    return as_adopted(spec) if spec.adopt else spec


def _build_parts(variables: Mapping[str, Any], context: Context) -> dict[str, Any]:
    """Every part is tried, so that one run names all mistakes."""

    def topology() -> TopologySpec:
        return build_topology(variables, context.name, context.groups, context.unset)

    def output_host() -> str:
        return _known_host("valkey_output_host", variables, context)

    users = functools.cache(lambda: build_users(variables))
    builders: dict[str, Callable[[], object]] = {
        "fleet": lambda: _fleet(variables, context),
        "store": lambda: _store(variables, context),
        "address": lambda: _address(variables),
        "tls": lambda: build_tls(variables, _address(variables), context),
        "users": users,
        "clients": lambda: build_clients(variables, users(), context),
        "accounts": lambda: build_accounts(variables),
        "topology": topology,
        "instances": lambda: build_instances(variables, _address(variables), topology()),
        "modules": lambda: build_modules(variables),
        "any_sentinel": lambda: build_sentinel(variables),
        "first_login": lambda: _first_login(variables),
        "firewall": lambda: build_firewall(variables, context.unset),
        "output": lambda: build_output(variables, output_host(), context),
        "backup": lambda: build_backup(variables, output_host(), context),
        "inputs": lambda: build_inputs(variables, output_host(), context),
    }
    parts, errors = {}, []
    for name, build in builders.items():
        try:
            parts[name] = build()
        except KeyfleetError as error:
            errors.append(str(error))
    if errors:
        raise VariablesError(list(dict.fromkeys(errors)))
    return parts


def _first_login(variables: Mapping[str, Any]) -> FirstLogin:
    login = FirstLogin(variables["valkey_server_login_user"], variables["valkey_server_login_password"])
    if login.user and not login.password:
        raise KeyfleetError("valkey_server_login_user is set without valkey_server_login_password. Add it.")
    return login


def _fleet(variables: Mapping[str, Any], context: Context) -> FleetSpec:
    name, absent = variables["valkey_fleet_name"], variables["valkey_fleet_absent"]
    members = context.groups.get(name, ())
    if context.name not in members:
        raise KeyfleetError(
            f"The host is not in the group '{name}'. Add it, or set valkey_fleet_name to the group of its whole fleet."
        )
    for host in absent:
        if host not in members:
            raise KeyfleetError(f"valkey_fleet_absent: '{host}' is not in the group '{name}'. Correct or remove it.")
    partial = variables["valkey_fleet_partial"] or context.sliced
    return FleetSpec(name, absent, variables["valkey_fleet_timeout"], partial)


def _store(variables: Mapping[str, Any], context: Context) -> StoreSpec:
    host = _known_host("valkey_fleet_store_host", variables, context)
    return StoreSpec(
        host=host,
        path=context.locate(variables["valkey_fleet_store"], host),
        become=variables["valkey_fleet_store_become"],
        vanishes=context.in_awx and host == "localhost",
        passphrase=variables["valkey_fleet_passphrase"],
        ca_passphrase=variables["valkey_fleet_ca_passphrase"],
        previous_passphrase=variables["valkey_fleet_previous_passphrase"],
        previous_ca_passphrase=variables["valkey_fleet_previous_ca_passphrase"],
        allow_decrypt=variables["valkey_fleet_allow_decrypt"],
        kdf=variables["valkey_fleet_store_kdf"],
    )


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
