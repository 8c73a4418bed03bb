"""Every public variable and how it is read. Defaults live in the roles, descriptions in their argument specs. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils._errors import closest, did_you_mean
from ...module_utils._node.record import INSTANCE_NAME
from ...module_utils._pki.keys import KEY_TYPES
from ...module_utils._pki.revoking import parse_serial
from ...module_utils._store.sealing import KDFS
from . import values
from .backup import recipients
from .firewall import networks
from .issuer import ISSUERS, VAULT
from .values import Parser, boolean, choice, matching, node_path, number, optional, text

ACCOUNT = matching(r"[A-Za-z_][\w.-]*", "the name of a system account")
SERVICE = matching(r"\w[\w.@:-]*", "the name of a systemd service")
_DAYS = number(1, 36500)

ROLE_VARIABLES: dict[str, Parser] = {
    "valkey_fleet_name": matching(r"[\w.-]{1,40}", "the name of an inventory group, of at most 40 characters"),
    "valkey_fleet_store": text,
    "valkey_fleet_store_host": optional(text),
    "valkey_fleet_store_become": boolean,
    "valkey_fleet_passphrase": values.secret,
    "valkey_fleet_ca_passphrase": values.secret,
    "valkey_fleet_previous_passphrase": values.secret,
    "valkey_fleet_previous_ca_passphrase": values.secret,
    "valkey_fleet_allow_decrypt": boolean,
    "valkey_fleet_store_kdf": optional(choice(*KDFS)),
    "valkey_fleet_absent": values.words,
    "valkey_fleet_partial": boolean,
    "valkey_fleet_timeout": number(1, 86400),
    "valkey_server_install": boolean,
    "valkey_server_version": optional(values.version),
    "valkey_server_instance": optional(matching(INSTANCE_NAME.pattern, "letters, digits, '.', '_' and '-'")),
    "valkey_server_address": text,
    "valkey_server_bind": values.words,
    "valkey_server_settings": values.directives,
    "valkey_server_extra_settings": values.directives,
    "valkey_server_modules": values.mappings,
    "valkey_server_adopt": boolean,
    "valkey_server_login_user": optional(text),
    "valkey_server_login_password": optional(values.password),
    "valkey_server_allow_restart": boolean,
    "valkey_server_allow_data_loss": boolean,
    "valkey_server_bin_dir": node_path,
    "valkey_server_config_file": node_path,
    "valkey_server_acl_file": node_path,
    "valkey_server_data_dir": node_path,
    "valkey_server_log_file": node_path,
    "valkey_server_unix_socket": node_path,
    "valkey_server_service": optional(SERVICE),
    "valkey_server_user": ACCOUNT,
    "valkey_server_group": ACCOUNT,
    "valkey_tls_port": number(1, 65535),
    "valkey_tls_plaintext_port": number(0, 65535),
    "valkey_tls_client_auth": choice("required", "optional", "disabled", true="required", false="disabled"),
    "valkey_tls_protocols": values.words,
    "valkey_tls_sans": values.words,
    "valkey_tls_key_type": choice(*KEY_TYPES),
    "valkey_tls_days": _DAYS,
    "valkey_tls_renew_before_days": number(0, 36500),
    "valkey_tls_client_days": _DAYS,
    "valkey_tls_ca_days": _DAYS,
    "valkey_tls_ca_warn_days": number(0, 36500),
    "valkey_tls_certificate_user": choice("off", "cn", "uri", false="off"),
    "valkey_tls_allow_foreign_users": boolean,
    "valkey_tls_revocable_clients": boolean,
    "valkey_tls_trusted_cas": values.sources,
    "valkey_tls_issuer": choice(*ISSUERS),
    "valkey_tls_issuer_cert": optional(text),
    "valkey_tls_issuer_key": optional(text),
    "valkey_tls_issuer_key_passphrase": optional(values.secret),
    "valkey_tls_issuer_chain": values.sources,
    "valkey_tls_cert": optional(text),
    "valkey_tls_key": optional(text),
    "valkey_tls_key_passphrase": optional(values.secret),
    "valkey_tls_chain": values.sources,
    "valkey_tls_client_cert": optional(text),
    "valkey_tls_client_key": optional(text),
    "valkey_tls_remote_src": boolean,
    "valkey_tls_sign_tasks": optional(text),
    **{f"valkey_tls_vault_{key}": optional(text) for key in VAULT},
    "valkey_acl_users": values.mappings,
    "valkey_acl_default_user": choice("locked", "password", "open", "unmanaged"),
    "valkey_acl_default_passwords": values.passwords,
    "valkey_acl_purge": boolean,
    "valkey_acl_allow_cutover": boolean,
    "valkey_acl_min_password_length": number(1, 1024),
    "valkey_acl_watch_seconds": number(0, 3600),
    "valkey_acl_max_password_days": optional(_DAYS),
    "valkey_acl_replication_passwords": values.passwords,
    "valkey_acl_sentinel_passwords": values.passwords,
    "valkey_topology_mode": choice("standalone", "replication", "sentinel", "cluster"),
    "valkey_topology_primary": optional(text),
    "valkey_topology_shards": optional(number(3, 1000)),
    "valkey_topology_replicas_per_shard": number(0, 100),
    "valkey_topology_zone": optional(text),
    "valkey_topology_upstream": values.mapping,
    "valkey_topology_bus_port": optional(number(1, 65535)),
    "valkey_topology_sentinels": values.words,
    "valkey_topology_sentinel_only": boolean,
    "valkey_topology_sentinel_name": matching(r"[\w.-]+", "letters, digits, '.', '_' and '-'"),
    "valkey_topology_sentinel_port": number(1, 65535),
    "valkey_topology_sentinel_config_file": optional(node_path),
    "valkey_topology_sentinel_service": optional(SERVICE),
    "valkey_topology_sentinel_quorum": optional(number(1, 1000)),
    "valkey_topology_sentinel_settings": values.numbers,
    "valkey_firewall_enabled": boolean,
    "valkey_firewall_clients": optional(networks),
    "valkey_firewall_peers": networks,
    "valkey_firewall_disconnect": boolean,
    "valkey_clients": values.mappings,
    "valkey_client_drain_seconds": number(0, 3600),
}

PLAYBOOK_VARIABLES: dict[str, Parser] = {
    "valkey_target": optional(lambda value: value),
    "valkey_step": optional(choice("status", "add", "switch", "remove", "abort", "all")),
    "valkey_acl_disconnect": optional(boolean),
    "valkey_acl_username": optional(text),
    "valkey_acl_only_due": optional(boolean),
    "valkey_tls_disconnect": optional(boolean),
    "valkey_fleet_new_store": optional(boolean),
    "valkey_client_csr": optional(text),
    "valkey_client_hours": optional(number(1, 87600)),
    "valkey_client_pkcs12_passphrase": optional(values.secret),
    "valkey_client_login": optional(boolean),
    "valkey_client_revocable": optional(boolean),
    "valkey_client_name": optional(matching(r"[^\x00-\x1f\x7f]{1,200}", "a name of at most 200 characters")),
    "valkey_client_serial": optional(lambda value: parse_serial(text(value))),
    "valkey_client_cert": optional(text),
    "valkey_audit_fail_on": optional(choice("error", "warning", "never", false="never")),
    "valkey_audit_warn_days": optional(number(0, 36500)),
    "valkey_audit_metrics_file": optional(text),
    "valkey_access_sample_seconds": optional(number(0, 3600)),
    "valkey_member": optional(values.words),
    "valkey_successor": optional(values.words),
    "valkey_fleet_readmit": optional(values.words),
    "valkey_backup_from": optional(text),
    "valkey_backup_identity": optional(values.secret),
    "valkey_backup_keep": optional(number(0, 100000)),
    "valkey_backup_max_age_hours": optional(number(1, 87600)),
    "valkey_backup_recipients": optional(recipients),
    "valkey_backup_staging_dir": optional(node_path),
    "valkey_output_dir": optional(text),
    "valkey_output_host": optional(text),
    "valkey_output_become": optional(boolean),
    "valkey_output_owner": optional(ACCOUNT),
    "valkey_output_group": optional(ACCOUNT),
}
"""These belong to no role, and have no default there."""

VARIABLES = {**ROLE_VARIABLES, **PLAYBOOK_VARIABLES}

EXCHANGED = ("valkey_tls_request", "valkey_tls_signed", "valkey_delivery", "valkey_result")
"""What the user's task files are given and set, and what a run publishes."""

_RESERVED = ("valkey_fleet_", "valkey_server_", "valkey_tls_", "valkey_acl_", "valkey_topology_")
# These came after the first release, outside those prefixes. An inventory may have had a similar name of its own.
_NEVER_SUGGESTED = {
    *(name for name in ROLE_VARIABLES if name.startswith("valkey_firewall_")),
    *("valkey_clients", "valkey_client_name", "valkey_client_serial", "valkey_client_cert", "valkey_client_revocable"),
    *("valkey_output_owner", "valkey_output_group"),
    *("valkey_member", "valkey_successor"),
    *("valkey_backup_from", "valkey_backup_keep", "valkey_backup_max_age_hours", "valkey_backup_staging_dir"),
}
# The common prefix would make all names look alike. People also leave the role's word out, as in valkey_users.
_TAILS = {
    **{name.removeprefix("valkey_"): name for name in VARIABLES if name not in _NEVER_SUGGESTED},
    "users": "valkey_acl_users",
    "mode": "valkey_topology_mode",
    "topology": "valkey_topology_mode",
    "default_user": "valkey_acl_default_user",
    "settings": "valkey_server_settings",
    "allow_restart": "valkey_server_allow_restart",
    "client_auth": "valkey_tls_client_auth",
}


def parse_variables(given: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Return the parsed values, and a message for each that cannot be used."""
    parsed, errors = {}, []
    for name, parser in VARIABLES.items():
        try:
            parsed[name] = parser(given.get(name))
        except ValueError as error:
            errors.append(f"{name} is not valid. Give it {error}.")
    return parsed, errors


def find_misspelt(names: Iterable[str]) -> list[str]:
    """Return a message for each unknown name that was meant for the collection. Others may use ``valkey_`` too."""
    errors = []
    for name in names:
        if name in VARIABLES or name in EXCHANGED or not name.lower().startswith("valkey_"):
            continue
        match = closest(name[len("valkey_") :], _TAILS, cutoff=0.85)
        if match:
            errors.append(f"There is no variable {name}. Did you mean '{_TAILS[match]}'?")
        elif name.startswith(_RESERVED):
            advice = did_you_mean(name, VARIABLES) or " Remove it, or give it a name outside the roles' prefixes."
            errors.append(f"There is no variable {name}.{advice}")
    return errors
