"""What site says about servers in service that it did not set up: how they are, and how to declare that. Pure."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from ...module_utils._acl.user import EVERYTHING
from .._inventory.instances import is_valid_bind, is_valid_path
from .._model.adoption import PATHS
from .._model.fleet import Instance, Node
from .._model.state import Setup
from .._wording import by_message
from .foreign import addresses_of, between_nodes, included_password, lasting_obstacles, mode_of, watched_set
from .own_tls import OwnTls
from .witnesses import as_witness, refuse_server

_DEFAULT_USER = {"open": "needs no password", "password": "has a password", "locked": "is locked"}
_MOST_USERS = 50

SENTINELS_ELSEWHERE = (
    "Sentinels watch this set, and none was found beside these servers. Add their hosts to the fleet, with "
    "valkey_topology_sentinel_only: true and valkey_topology_mode: sentinel; or, if they run here, set "
    "valkey_topology_sentinel_config_file."
)
_ONLY_WITNESSES = "A Sentinel is adopted only with its data servers. Include those; or, if nothing needs it, stop it."
_MEAN_NOTHING_TO_A_WITNESS = {
    *(f"valkey_server_{key}" for key in ("bind", "service", *PATHS.values())),
    *("valkey_tls_port", "valkey_tls_plaintext_port"),
}
LOGIN_ADVICE = (
    "Give the login of a user with all rights in valkey_server_login_user and valkey_server_login_password. If a data "
    "server runs from another file than the declared one, set valkey_server_config_file."
)


def describe_unmanaged(inspected: Sequence[Node]) -> list[str]:
    """Return the whole message, line by line."""
    nodes = [node for node in inspected if node.spec.unmanaged]
    if "sentinel" in map(mode_of, nodes):
        nodes += filter(None, map(as_witness, inspected))
    busy = "A server that this collection did not set up is in service here"
    lines = by_message((node.name, f"{busy} (it {', '.join(node.main.state.in_service)}).") for node in nodes)
    entered = [node for node in nodes if _is_entered(node)]
    servers = [node for node in entered if node.has_server]
    lines += ["Nothing was changed.", *by_message((node.name, each) for node in nodes for each in _findings(node))]
    watchers = [node for node in entered if watched_set(node)]
    unwatched = "sentinel" in map(mode_of, entered) and not watchers
    addresses = addresses_of(entered)
    found = [(node.name, each) for node in nodes for each in _obstacles(node, addresses)]
    obstacles = [*by_message([*found, *between_nodes(entered)]), *([SENTINELS_ELSEWHERE] if unwatched else [])]
    lines += ["These stand in the way of adopting it:", *obstacles] if obstacles else []
    if not servers or unwatched:
        return lines if any(node.has_server for node in nodes) else [*lines, _ONLY_WITNESSES]
    some = {"valkey_topology_sentinels": [node.name for node in watchers]} if len(watchers) < len(entered) else {}
    variables = {node.name: {**_variables_of(node, addresses), **_topology(node, watchers, some)} for node in entered}
    witnesses = {node.name for node in entered if not node.has_server}
    for host in witnesses:
        variables[host] = _for_witness(variables[host], servers[0])
    shared = {
        name: value
        for name, value in variables[servers[0].name].items()
        if all(
            own.get(name) == value or (host in witnesses and name in _MEAN_NOTHING_TO_A_WITNESS)
            for host, own in variables.items()
        )
    }
    start = "Once they are out of the way," if obstacles else "To adopt it as it is, without restarting a data server,"
    lines += [*_bundles_to_fetch(entered), f"{start} declare this and run site again:", ""]
    lines += [f"# group_vars/{entered[0].spec.fleet.name}.yml", *_yaml(shared), *_users(servers[0].server)]
    for host, own in variables.items():
        rest = {name: value for name, value in own.items() if name not in shared}
        lines += [f"# host_vars/{host}.yml", *_yaml(rest)] if rest else []
    return lines


def _is_entered(node: Node) -> bool:
    return bool(node.server.state.replication if node.has_server else watched_set(node))


def _for_witness(found: Mapping[str, object], beside: Node) -> dict[str, object]:
    """Users are declared for the whole fleet, so ``default`` is as on a data server."""
    own = {
        name: value
        for name, value in found.items()
        if name not in _MEAN_NOTHING_TO_A_WITNESS and not name.startswith("valkey_acl_")
    }
    return {"valkey_topology_sentinel_only": True, **own, **_default_user(beside.server.setup)}


def _obstacles(node: Node, addresses: Mapping[str, str]) -> Iterator[str]:
    for kind, instance in node.instances.items():
        state = instance.state
        if state.running:
            yield from state.obstacles
        if state.running and not state.contact:
            yield f"The {kind} does not let the collection log in. {LOGIN_ADVICE}"
        elif state.replication or (kind == "sentinel" and watched_set(node)):
            yield from lasting_obstacles(node, instance)
    yield from refuse_server(node)
    setup = node.main.setup
    if node.main.state.replication and _default_user(setup)["valkey_acl_default_user"] != "unmanaged":
        yield from included_password(node.server)
    if _is_entered(node) and setup.tls_port:
        fault = OwnTls.of(setup).fault(addresses[node.name])
        yield from [f"Its certificate cannot be kept: {fault}. Give it a new one from the same CA."] if fault else []


def _bundles_to_fetch(nodes: Sequence[Node]) -> list[str]:
    """Return how to get each CA file that is too long to print."""
    commands: dict[str, str] = {}
    for node in nodes:
        setup = node.main.setup
        if setup.tls_port and (file := OwnTls.of(setup).bundle_file()):
            options = f"src={setup.tls_files['trust']} dest={node.spec.inventory_dir}/{file} flat=true"
            words = ["ansible", node.name, "-i", "inventory", "-b", "-m", "fetch", "-a", options]
            commands.setdefault(file, shlex.join(words))
    advice = (
        "It trusts a whole bundle of CAs, any of which can issue a client's certificate. Fetch that to keep it for "
        "now, and once adopted, leave in valkey_tls_trusted_cas only those that your clients need:"
    )
    return [advice, *commands.values()] if commands else []


def _variables_of(node: Node, addresses: Mapping[str, str]) -> dict[str, object]:
    """Return the variables that describe a host. Those that are right already are left out, and so are
    values that no variable takes, which stay as they are found."""
    spec, setup = node.spec, node.main.setup
    bin_dir = str(PurePosixPath(setup.executable or f"{spec.bin_dir}/").parent)
    present: dict[str, tuple[object, object]] = {
        "bind": (
            is_valid_bind(setup.bind.split()) and setup.bind.split(),
            (node.main.spec.settings.get("bind") or "").split(),
        ),
        "user": (setup.process_user, spec.user),
        "group": (setup.process_group, spec.group),
        "address": (addresses[node.name], spec.address),
        "service": (setup.unit, setup.unit if setup.unit in node.main.spec.services else None),
    }
    for name, key in PATHS.items():
        path = getattr(setup, name)
        present[key] = (is_valid_path(path) and path, getattr(node.main.spec, key))
    if setup.may_write_dir is False:
        del present["data_dir"]
    if _is_redis(node.main):
        # These variables name the Valkey that it is to become. Its own program and service are observed.
        bin_dir = spec.bin_dir
        del present["service"]
        present.update({key: (path, None) for key, path in paths_beside_redis(node).items()} if node.has_server else {})
    return {
        "valkey_server_adopt": True,
        **({"valkey_server_install": False, "valkey_server_bin_dir": bin_dir} if bin_dir != spec.bin_dir else {}),
        **{f"valkey_server_{key}": value for key, (value, now) in present.items() if value and value != now},
        **_default_user(setup),
        **_tls(node, setup),
    }


def _is_redis(instance: Instance) -> bool:
    return instance.state.server is not None and instance.state.server.product == "Redis"


def paths_beside_redis(node: Node) -> dict[str, str]:
    """Return places for what a Redis lacks, by the end of the variable's name.

    The default ones are in directories that Valkey's package takes for its own account when it is installed.
    """
    spec, setup = node.server.spec, node.server.setup
    acl_file, socket = PurePosixPath(str(spec.acl_file)), str(spec.unix_socket)
    places = {
        "acl_file": not setup.aclfile and str(PurePosixPath(spec.config_file).with_name(acl_file.name)),
        "unix_socket": not setup.unixsocket and socket.replace("valkey", "redis"),
    }
    return {
        key: path
        for key, path in places.items()
        if path and path != getattr(spec, key) and f"valkey_server_{key}" in node.spec.unset
    }


def _findings(node: Node) -> Iterator[str]:
    for instance in node.instances.values():
        state = instance.state
        yield from (each.text for each in state.conditions)
        if state.server and (state.replication or state.sentinel is not None):
            setup = state.setup
            open_ports = (("plaintext", setup.plain_port), ("TLS", setup.tls_port))
            ports = [f"{name} on {port}" for name, port in open_ports if port]
            users = ", ".join(name for name in state.users if name != "default") or "none"
            yield (
                f"{state.server.release}, {_role(instance)}; {' and '.join(ports) or 'no port'}; "
                f"'default' {_DEFAULT_USER[setup.default_user or 'locked']}; other users: {users[:400]}."
            )
            if not ports:
                yield "It has only a unix socket, which stays. Adopting it opens valkey_tls_port, for mutual TLS."


def _role(instance: Instance) -> str:
    sets, cluster, primary = instance.state.sentinel, instance.state.cluster, instance.primary
    if sets is not None:
        return f"a Sentinel for {', '.join(sets) or 'nothing'}"
    role = f"a replica of {primary}" if primary else f"a primary with {len(instance.replicas)} replica(s)"
    return f"{role} in a cluster of {len(cluster['nodes'])}" if cluster else role


def _default_user(setup: Setup) -> dict[str, object]:
    """The choices password and open come with rights of their own, which must not replace others unasked."""
    if setup.default_user == "password" and has_all_rights(setup):
        names = [
            "vault_default_password",
            *(f"vault_default_password_{n + 1}" for n in range(1, setup.default_passwords)),
        ]
        return {
            "valkey_acl_default_user": "password",
            "valkey_acl_default_passwords": [f"{{{{ {name} }}}}" for name in names],
            **({"valkey_acl_min_password_length": 1} if setup.short_requirepass else {}),
        }
    return {"valkey_acl_default_user": "locked" if setup.default_user == "locked" else "unmanaged"}


def has_all_rights(setup: Setup) -> bool:
    return set(EVERYTHING.split()) <= set(setup.default_rules.split()) and " -" not in setup.default_rules


def _tls(node: Node, setup: Setup) -> dict[str, object]:
    ports: dict[str, object] = {
        "valkey_tls_plaintext_port": setup.plain_port,
        "valkey_tls_port": _tls_port(node, setup),
    }
    if not setup.tls_port:
        return ports
    mapping = setup.certificate_user
    names = {"certificate": "cert", "key": "key", "client_certificate": "client_cert", "client_key": "client_key"}
    return {
        **ports,
        "valkey_tls_client_auth": setup.client_auth,
        **({"valkey_tls_protocols": setup.protocols} if setup.protocols else {}),
        **(
            {"valkey_tls_certificate_user": mapping, "valkey_tls_allow_foreign_users": True} if mapping != "off" else {}
        ),
        "valkey_tls_issuer": "files",
        "valkey_tls_remote_src": True,
        **{f"valkey_tls_{name}": setup.tls_files[kind] for kind, name in names.items() if setup.tls_files[kind]},
        **({"valkey_tls_key_passphrase": "{{ vault_tls_key_passphrase }}"} if setup.key_is_encrypted else {}),
        **OwnTls.of(setup).variables(),
    }


def _tls_port(node: Node, setup: Setup) -> int:
    """Return the TLS port, or a free one to open."""
    first = setup.plain_port + 1 if setup.plain_port else 6379
    free = (port for port in range(first, 65536) if port not in node.host.listening)
    return setup.tls_port or next(free, 0)


def _topology(node: Node, watchers: Sequence[Node], some: Mapping[str, object]) -> dict[str, object]:
    """``some`` has the variable that names the watchers, unless every host is one."""
    mode = mode_of(node)
    variables: dict[str, object] = {"valkey_topology_mode": mode}
    if mode == "cluster":
        variables["valkey_topology_bus_port"] = node.server.setup.bus_port
    elif mode == "sentinel" and watchers:
        watcher = node if watched_set(node) else watchers[0]
        name, view = next(filter(None, [watched_set(watcher)]))
        variables.update(
            valkey_topology_sentinel_name=name,
            valkey_topology_sentinel_quorum=view["quorum"],
            valkey_topology_sentinel_port=_tls_port(watcher, watcher.instances["sentinel"].setup),
            **some,
        )
        sentinel = node.instances["sentinel"]
        if watcher is node and not _is_redis(sentinel) and sentinel.setup.unit not in (None, *sentinel.spec.services):
            variables["valkey_topology_sentinel_service"] = sentinel.setup.unit
    return variables


def _users(server: Instance) -> list[str]:
    """Undeclared users stay as they are. Declaring one takes its password, which the server does not know."""
    users = [(name, user) for name, user in server.state.users.items() if name != "default"][:_MOST_USERS]
    entries = [f"#   - {json.dumps({'name': name, 'rules': user.rules, 'passwords': ['...']})}" for name, user in users]
    return (
        ["# These users stay as they are. To manage them, add their passwords:", "# valkey_acl_users:", *entries]
        if users
        else []
    )


def _yaml(variables: Mapping[str, object]) -> list[str]:
    return [f"{name}: {json.dumps(value)}" for name, value in variables.items()]
