"""The reasons not to touch a node, from what its inspection observed. Pure."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from ...module_utils._config.catalogue import IGNORED, KNOWN
from ...module_utils._config.names import DATA_NAMES
from ...module_utils._config.stored import on_command_line
from ...module_utils._config.values import satisfies
from ...module_utils._errors import closest
from .._inventory.settings import is_owned
from .._model.adoption import record_of
from .._model.fleet import Fleet, Instance, Node
from .._model.plan import Role
from .._model.platforms import platform_of
from .first_contact import LOGIN_ADVICE
from .versions import refuse_valkey

# A change of these can cut clients off. Each node records them, so that unsetting one never does.
_EXPOSURE = (
    "valkey_tls_port",
    "valkey_tls_plaintext_port",
    "valkey_tls_client_auth",
    "valkey_acl_default_user",
    "valkey_tls_certificate_user",
)
_DATA_DIRECTIVES = ("appendonly", "save")
_VARIABLES = {
    "files": "The TLS files: ",
    "modules": "valkey_server_modules: ",
    "settings": "valkey_server_settings: ",
    "users": "valkey_acl_users: ",
}
_OTHER_FILE = " If it is a Valkey or a Redis to adopt, set valkey_server_config_file to the file that it runs from."
_CUTOVER = (
    " For a host that missed a rotation, run once with --limit on it and -e valkey_acl_allow_cutover=true. After a "
    "lost store, declare the passwords that are in use."
)


def refuse_nodes(fleet: Fleet, roles: Collection[Role], predictions: bool) -> Iterator[tuple[str, str]]:
    """Yield hosts and reasons. Each host gets those of the first check that fails, as it may cause the others."""
    members = set(fleet.members)
    for node in fleet.nodes:
        by_instance = [
            [*_checks(node, each, members, roles), _predicted_refusals(node, each, roles) if predictions else iter(())]
            for each in node.instances.values()
        ]
        by_check = ([reason for check in checks for reason in check] for checks in zip(*by_instance))
        yield from ((node.name, reason) for reason in next(filter(None, by_check), []))


def _checks(node: Node, instance: Instance, members: set[str], roles: Collection[Role]) -> list[Iterator[str]]:
    return [
        _foreign(node, instance, members),
        _prerequisites(node, instance, roles),
        _misspelt(instance),
        _files(instance),
        _service(node, instance),
        _exposure(node, instance),
    ]


def _foreign(node: Node, instance: Instance, members: set[str]) -> Iterator[str]:
    owner = instance.state.record and instance.state.record.host
    what = "Sentinel" if instance.kind == "sentinel" else "server"
    if owner != node.name and isinstance(owner, str) and owner in members:
        yield f"This instance belongs to {owner}. Give hosts on one machine each a valkey_server_instance."
    elif instance.managed or not instance.state.in_service:
        return
    elif node.spec.adopt and not instance.state.contact and instance.state.record is None:
        yield f"The {what} does not let the collection log in. {' '.join(instance.state.obstacles) or LOGIN_ADVICE}"
    elif instance.state.record is None:
        yield (
            f"A {what} that this collection did not set up is in service here, beside a server that it did. Stop it "
            "first, or run beside it as another instance."
        )
    else:
        yield (
            f"The {what} runs, but the operator account cannot get in. {instance.state.problem} If its socket or "
            f"account was changed, run 'systemctl stop {instance.state.service.name}' and then this playbook, "
            "which fixes both."
        )


def _prerequisites(node: Node, instance: Instance, roles: Collection[Role]) -> Iterator[str]:
    spec, host = node.spec, node.host
    # A witness's Sentinel is started only by valkey_topology.
    ready = node.server.serving if node.has_server else instance.managed
    if roles and "server" not in roles and not (ready and (instance.managed or "topology" not in roles)):
        yield "No server of this collection runs here. Apply the role valkey_server first, or the playbook site."
    if not spec.install and not host.installed:
        yield f"There is no {spec.bin_dir}/valkey-server. Set valkey_server_bin_dir, or valkey_server_install."
    if not (host.installed and host.cryptography) and platform_of(host.os) is None:
        yield (
            f"No packages are known for the system '{' '.join(host.os)}'. Install Valkey and the Python library "
            "cryptography yourself, and set valkey_server_install: false."
        )
    links = "topology" in roles and "tls" not in roles and spec.topology.mode != "standalone"
    if (links or (set(roles) == {"topology"} and ready)) and node.has_tls and not node.authorities:
        yield "The server has no certificate yet. Apply the role valkey_tls first, or the playbook site."
    yield from refuse_valkey(node, host.release) if host.release else ()
    own = instance.state.server.ports if instance.state.server else []
    for variable, port in instance.spec.ports.items():
        if port in host.listening and port not in own:
            yield f"Another program listens on port {port}. Stop it, or set {variable}." + _OTHER_FILE


def _misspelt(instance: Instance) -> Iterator[str]:
    """A host that is not set up has no server to ask, so a name that is nearly a known one is taken for a typo."""
    for name in instance.spec.settings if not instance.managed else ():
        if name not in KNOWN and name not in IGNORED and (match := closest(name, KNOWN, cutoff=0.8)):
            yield (
                f"valkey_server_settings: '{name}' is not a known directive. Did you mean '{match}'? If a newer "
                "Valkey has it, add it after the host's first run."
            )


def _files(instance: Instance) -> Iterator[str]:
    spec, stored = instance.spec, instance.stored
    if spec.kind != "server" or not (file := instance.state.file):
        return
    if file.defines_users and not spec.lacks_socket_or_acl_file:
        yield (
            f"{spec.config_file} has 'user' or 'role' lines. Move those users to valkey_acl_users, and any role to the "
            "ACL file."
        )
    if not instance.managed and stored.get("aclfile") not in (None, "", spec.acl_file):
        yield f"The users in {stored['aclfile']} would be lost. Set valkey_server_acl_file to that path."
    current = instance.state.settings.get("dir") or file.data_dir
    if current is None and not instance.running:
        yield (
            f"{spec.config_file} has no absolute 'dir', and there is no service whose working directory would "
            "say where its data is. Set valkey_server_service to the one that runs it, or write 'dir' in full there."
        )
    moves = "dir" in instance.predicted("settings").pending_restart or (
        not instance.serving and spec.data_dir not in (None, current)
    )
    if instance.has_data and moves:
        yield (
            f"The data is in {current}, so the server would start empty in {spec.data_dir}. Set "
            "valkey_server_data_dir to the first; or stop the server and move the files."
        )


def _service(node: Node, instance: Instance) -> Iterator[str]:
    """The next start must not undo, or be broken by, what this run would change."""
    service, setup = instance.state.service, instance.setup
    accounts = (("user", setup.process_user, node.spec.user), ("group", setup.process_group, node.spec.group))
    for key, account, wanted in accounts if instance.state.logged_in else ():
        if account not in (None, wanted):
            yield (
                f"The {instance.spec.kind} runs as the {key} {account}, and would lose its files to another. "
                f"Set valkey_server_{key}: {account}."
            )
    for name, value in on_command_line(service.command).items():
        declared = instance.spec.settings.get(name)
        if name in _DATA_DIRECTIVES and declared is not None and not satisfies(name, value.strip('"'), declared):
            yield (
                f"The service {service.name} gives --{name} on its command line, which would undo the declared "
                "value at the next start. Move it from the unit to the file, and run 'systemctl daemon-reload'."
            )


def _exposure(node: Node, instance: Instance) -> Iterator[str]:
    """A default value never cuts off the clients that an earlier, explicit value let in."""
    record = instance.state.record
    if not record or instance is not node.main or (instance.running and not instance.state.in_service):
        return
    # While enable_tls moves a server, its ports are kept as they are found.
    watched = [
        name for name in _EXPOSURE if not (name.endswith("_port") and (instance.spec.stage or not node.has_server))
    ]
    for variable in filter(node.spec.unset.__contains__, watched):
        before, now = getattr(record, variable), getattr(record_of(node.spec), variable)
        if before not in (None, now):
            yield (
                f"{variable} was {before} and is no longer set; its default, {now}, could cut clients off. Set it to "
                "one of the two."
            )


def _predicted_refusals(node: Node, instance: Instance, roles: Collection[Role]) -> Iterator[str]:
    for label, prediction in instance.state.predictions.items() if instance.managed else ():
        # Nothing else may stand in the way of certificates.
        unrelated = set(roles) == {"tls"} and label not in ("files", "tls")
        # A stopped server cannot be asked about users, and its directives may wait for what valkey_node will fix.
        premature = not instance.running and label not in ("node", "modules")
        if prediction.refusal and not (unrelated or premature) and (label != "files" or node.host.cryptography):
            subject = re.search(r"'([\w-]+)'", prediction.refusal)
            owned = label == "settings" and subject and is_owned(subject[1])
            source = "" if owned else _VARIABLES.get(label, "")
            yield source + prediction.refusal + (_CUTOVER if prediction.cutover else "")


def refuse_new_data_paths(fleet: Fleet) -> Iterator[tuple[str, str]]:
    """Any later restart, a crash included, would make the server look for its data under the new name."""
    for node in fleet.servers:
        server = node.server
        for name, default in DATA_NAMES.items():
            current = server.state.settings.get(name) or server.stored.get(name, default)
            if server.has_data and server.spec.settings.get(name) not in (None, current):
                yield (
                    node.name,
                    f"valkey_server_settings: with another '{name}' the server would start empty. Keep the old value; "
                    "or stop the server, and rename the files and edit that directive by hand.",
                )


def refuse_half_restored(fleet: Fleet) -> Iterator[tuple[str, str]]:
    """Some servers may have the backup's data and others not, so none may be started."""
    for node, instance in fleet.instances():
        if instance.state.half_restored:
            yield node.name, "A restore was interrupted while it replaced the data. Run restore again to finish it."


def refuse_collisions(fleet: Fleet) -> Iterator[tuple[str, str]]:
    """Yield hosts that share a machine and want the same port, path or service."""
    claims: dict[tuple[str, str], list[str]] = defaultdict(list)
    for node, instance in fleet.instances():
        each = instance.spec
        paths = (each.node_dir, each.config_file, each.acl_file, each.data_dir, each.log_file, each.unix_socket)
        ports = [f"port {port}" for port in each.ports.values()]
        for thing in (*ports, *filter(None, paths), f"the service {each.services[0]}"):
            claims[node.host.machine, thing].append(node.name)
    clashes: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for (_machine, thing), names in claims.items():
        if len(names) > 1:
            clashes[tuple(names)].append(thing)
    for sharers, things in clashes.items():
        for name in sharers:
            yield (
                name,
                (
                    f"On one machine, {' and '.join(things[:3])} would be used twice. Give each instance its own "
                    "valkey_server_instance, ports and paths."
                ),
            )
