"""The directives that users declare, kept apart from those that the roles own. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from ...module_utils._config.declared import Settings, parse_settings
from ...module_utils._config.names import canonical
from ...module_utils._errors import KeyfleetError
from ...module_utils._limits import SETTINGS

_OWNERS = {
    "port": "Set valkey_tls_plaintext_port.",
    "tls-port": "Set valkey_tls_port.",
    "tls-auth-clients": "Set valkey_tls_client_auth.",
    "tls-auth-clients-user": "Set valkey_tls_certificate_user.",
    "tls-protocols": "Set valkey_tls_protocols.",
    "tls-ca-cert-*": "To trust another CA, set valkey_tls_trusted_cas.",
    **dict.fromkeys(
        ("tls-cert-file", "tls-key-file*", "tls-client-cert-file", "tls-client-key-file*"),
        "Remove it here: valkey_tls_issuer decides where the certificates come from.",
    ),
    **dict.fromkeys(("tls-replication", "tls-cluster"), "Remove it here: the links between nodes use TLS."),
    "tls-*": "Remove it here, and set it with the module keyfleet.valkey.valkey_config. The roles leave it as it is.",
    "bind": "Set valkey_server_bind.",
    "dir": "Set valkey_server_data_dir.",
    "logfile": "Set valkey_server_log_file.",
    "unixsocket": "Set valkey_server_unix_socket.",
    "unixsocket*": "Remove it here: the socket is for root and the server's own account.",
    "aclfile": "Set valkey_server_acl_file.",
    "loadmodule": "Set valkey_server_modules.",
    "user": "Set valkey_acl_users.",
    "requirepass": "Set valkey_acl_default_user: password, and valkey_acl_default_passwords.",
    "protected-mode": "It follows valkey_acl_default_user.",
    **dict.fromkeys(("daemonize", "supervised", "pidfile"), "The service unit decides that."),
    **dict.fromkeys(
        ("replicaof", "primaryauth", "primaryuser", "replica-announce-ip", "replica-announce-port"),
        "It follows valkey_topology_mode and valkey_acl_replication_passwords.",
    ),
    **dict.fromkeys(
        ("cluster-enabled", "cluster-port", "cluster-config-file", "cluster-announce-*", "cluster-preferred-*"),
        "It follows valkey_topology_mode and valkey_server_address.",
    ),
}


def is_owned(name: str) -> bool:
    """Whether the roles decide a directive, so that valkey_server_settings cannot be the cause of its trouble."""
    return any(fnmatchcase(canonical(name), pattern) for pattern in _OWNERS)


def build_settings(variables: Mapping[str, Any]) -> Settings:
    """Return valkey_server_settings with valkey_server_extra_settings merged over it."""
    settings: Settings = {}
    for variable in ("valkey_server_settings", "valkey_server_extra_settings"):
        for key in variables[variable]:
            for pattern, advice in _OWNERS.items():
                if fnmatchcase(canonical(str(key)), pattern):
                    raise KeyfleetError(f"{variable}: '{key}' belongs to the roles. {advice}")
        try:
            settings.update(parse_settings(variables[variable]))
        except KeyfleetError as error:
            raise KeyfleetError(f"{variable}: {error}") from None
    SETTINGS.check(len(settings), "valkey_server_settings, with valkey_server_extra_settings,")
    return settings
