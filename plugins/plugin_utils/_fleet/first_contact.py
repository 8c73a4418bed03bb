"""What site says about servers in service that it did not set up: how they are, and how to declare that. Pure."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from ...module_utils._node.accounts import EVERYTHING
from ...module_utils._replication.address import Address
from .._declare.instances import is_valid_bind, is_valid_path
from .._wording import by_message
from .as_found import PATHS
from .node import Data, Instance, Node

_DEFAULT_USER = {"open": "needs no password", "password": "has a password", "locked": "is locked"}
_MOST_USERS = 50

SENTINELS_ELSEWHERE = (
    "Sentinels watch this set, and none was found beside these servers. The collection manages a Sentinel only beside "
    "a data server: move them there, or set valkey_topology_sentinel_config_file if they are."
)
LOGIN_ADVICE = "Give the login of a user with all rights in valkey_server_login_user and valkey_server_login_password."


def describe_strangers(nodes: Sequence[Node]) -> list[str]:
    """Return the whole message, line by line."""
    busy = "A server that this collection did not set up is in service here"
    lines = by_message((node.name, f"{busy} (it {', '.join(node.server.in_service)}).") for node in nodes)
    entered = [node for node in nodes if node.server.survey["replication"]]
    lines += ["Nothing was changed.", *by_message((node.name, each) for node in nodes for each in _findings(node))]
    if not entered:
        return lines
    watchers = [node for node in entered if watched_set(node)]
    if "sentinel" in map(mode_of, entered) and not watchers:
        return [*lines, SENTINELS_ELSEWHERE]
    some = {"valkey_topology_sentinels": [node.name for node in watchers]} if len(watchers) < len(entered) else {}
    variables = {node.name: {**_variables_of(node), **_topology(node, watchers, some)} for node in entered}
    first, *others = variables.values()
    shared = {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}
    lines += ["To adopt it as it is, without a restart, declare this and run site again:", ""]
    lines += [f"# group_vars/{entered[0].declared['fleet']['name']}.yml", *_yaml(shared), *_users(entered[0].server)]
    for host, own in variables.items():
        rest = {name: value for name, value in own.items() if name not in shared}
        lines += [f"# host_vars/{host}.yml", *_yaml(rest)] if rest else []
    return lines


def _variables_of(node: Node) -> dict[str, Any]:
    """Return the variables that describe a host. Those that are right already are left out, and so are
    values that no variable takes, which stay as they are found."""
    declared, found = node.declared, node.server.survey["found"]
    bin_dir = str(PurePosixPath(found["executable"] or f"{declared['bin_dir']}/").parent)
    present = {
        "bind": (
            is_valid_bind(found["bind"].split()) and found["bind"].split(),
            node.server.declared["settings"]["bind"].split(),
        ),
        "user": (found["process_user"], declared["user"]),
        "group": (found["process_group"], declared["group"]),
        "address": (known_as(node), declared["address"]),
        "service": (found["unit"], found["unit"] if found["unit"] in node.server.declared["services"] else None),
        **{key: (is_valid_path(found[name]) and found[name], node.server.declared[key]) for name, key in PATHS.items()},
    }
    return {
        "valkey_server_adopt": True,
        **(
            {"valkey_server_install": False, "valkey_server_bin_dir": bin_dir} if bin_dir != declared["bin_dir"] else {}
        ),
        **{f"valkey_server_{key}": value for key, (value, now) in present.items() if value and value != now},
        **_default_user(found),
        **_tls(node, found),
    }


def mode_of(node: Node) -> str:
    """Return the topology that a running server is part of."""
    survey = node.server.survey
    watched = survey["watched"] or watched_set(node)
    linked = survey["replication"]["primary"] or survey["replication"]["replicas"]
    return "cluster" if survey["cluster"] else "sentinel" if watched else "replication" if linked else "standalone"


def known_as(node: Node) -> str | None:
    """Return the address that a server gives its peers, if it gives one."""
    survey = node.server.survey
    myself: Data = next((each for each in (survey["cluster"] or {}).get("nodes", []) if "myself" in each["flags"]), {})
    return myself.get("hostname") or survey["found"]["announced"] or myself.get("address") or None


def watched_set(node: Node) -> tuple[str, Data] | None:
    """A package's Sentinel that nobody has set up watches an example with no peers."""
    sets = node.instances["sentinel"].survey["sentinel"] if "sentinel" in node.instances else None
    return next(((name, view) for name, view in (sets or {}).items() if view["peers"] or view["known_replicas"]), None)


def _findings(node: Node) -> Iterator[str]:
    for kind, instance in node.instances.items():
        survey = instance.survey
        if survey["running"]:
            yield from survey["obstacles"]
        if survey["running"] and not survey["contact"]:
            yield f"The {kind} does not let the collection look. {LOGIN_ADVICE}"
        elif survey["replication"] or survey["sentinel"] is not None:
            found = survey["found"]
            ports = [
                f"{name} on {found[key]}"
                for name, key in (("plaintext", "plain_port"), ("TLS", "tls_port"))
                if found[key]
            ]
            users = ", ".join(name for name in survey["users"] if name != "default") or "none"
            yield (
                f"Valkey {survey['server']['version']}, {_role(instance)}; {' and '.join(ports) or 'no port'}; "
                f"'default' {_DEFAULT_USER[found['default_user']]}; other users: {users[:400]}."
            )


def _role(instance: Instance) -> str:
    survey = instance.survey
    if survey["sentinel"] is not None:
        return f"a Sentinel for {', '.join(survey['sentinel']) or 'nothing'}"
    seen = survey["replication"]
    role = (
        f"a replica of {Address.of(seen['primary'])}"
        if seen["primary"]
        else f"a primary with {len(seen['replicas'])} replica(s)"
    )
    return f"{role} in a cluster of {len(survey['cluster']['nodes'])}" if survey["cluster"] else role


def _default_user(found: Data) -> dict[str, Any]:
    """The choices password and open come with rights of their own, which must not replace others unasked."""
    if found["default_user"] == "password" and has_all_rights(found):
        return {"valkey_acl_default_user": "password", "valkey_acl_default_passwords": ["{{ vault_default_password }}"]}
    return {"valkey_acl_default_user": "locked" if found["default_user"] == "locked" else "unmanaged"}


def has_all_rights(found: Data) -> bool:
    return set(EVERYTHING.split()) <= set(found["default_rules"].split()) and " -" not in found["default_rules"]


def _tls(node: Node, found: Data) -> dict[str, Any]:
    ports = {"valkey_tls_plaintext_port": found["plain_port"], "valkey_tls_port": _tls_port(node, found)}
    if not found["tls_port"]:
        return ports
    mapping = found["certificate_user"]
    names = {"certificate": "cert", "key": "key", "client_certificate": "client_cert", "client_key": "client_key"}
    return {
        **ports,
        "valkey_tls_client_auth": found["client_auth"],
        **({"valkey_tls_protocols": found["protocols"]} if found["protocols"] else {}),
        **(
            {"valkey_tls_certificate_user": mapping, "valkey_tls_allow_foreign_users": True} if mapping != "off" else {}
        ),
        "valkey_tls_issuer": "files",
        "valkey_tls_remote_src": True,
        **{f"valkey_tls_{name}": found["tls_files"][kind] for kind, name in names.items() if found["tls_files"][kind]},
        "valkey_tls_chain": found["foreign_trust"] or "{{ the_roots_as_pem_text }}",
    }


def _tls_port(node: Node, found: Data) -> int:
    """Return the TLS port, or a free one for enable_tls to open."""
    free = (port for port in range(found["plain_port"] + 1, 65536) if port not in node.host["listening"])
    return int(found["tls_port"] or next(free, 0))


def _topology(node: Node, watchers: Sequence[Node], some: Data) -> dict[str, Any]:
    """``some`` has the variable that names the watchers, unless every host is one."""
    mode = mode_of(node)
    variables: dict[str, Any] = {"valkey_topology_mode": mode}
    if mode == "cluster":
        variables["valkey_topology_bus_port"] = node.server.survey["found"]["bus_port"]
    elif mode == "sentinel" and watchers:
        watcher = node if watched_set(node) else watchers[0]
        name, view = watched_set(watcher) or ("", {})
        variables.update(
            valkey_topology_sentinel_name=name,
            valkey_topology_sentinel_quorum=view["quorum"],
            valkey_topology_sentinel_port=_tls_port(watcher, watcher.instances["sentinel"].survey["found"]),
            **some,
        )
    return variables


def _users(server: Instance) -> list[str]:
    """Undeclared users stay as they are. Declaring one takes its password, which the server does not know."""
    users = [(name, user) for name, user in server.survey["users"].items() if name != "default"][:_MOST_USERS]
    entries = [
        f"#   - {json.dumps({'name': name, 'rules': user['rules'], 'passwords': ['...']})}" for name, user in users
    ]
    return (
        ["# These users stay as they are. To manage them, add their passwords:", "# valkey_acl_users:", *entries]
        if users
        else []
    )


def _yaml(variables: Data) -> list[str]:
    return [f"{name}: {json.dumps(value)}" for name, value in variables.items()]
