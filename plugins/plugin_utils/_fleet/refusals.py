"""The reasons not to touch a node, found from its survey. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...module_utils._config.catalogue import KNOWN
from ...module_utils._errors import closest
from .._declare.host import EXPOSURE
from .first_contact import LOGIN_ADVICE
from .node import Instance, Node, Run

_MAPPING_SINCE = {"cn": (9, 0), "uri": (9, 1)}
_VARIABLES = {"files": "The TLS files: ", "settings": "valkey_server_settings: ", "users": "valkey_acl_users: "}
_OTHER_FILE = " If it is a Valkey to adopt, set valkey_server_config_file to the file that it runs from."
_CUTOVER = (
    " For a host that missed a rotation, run once with --limit on it and -e valkey_acl_allow_cutover=true. After a "
    "lost store, declare the passwords that are in use."
)


def refuse_node(node: Node, run: Run) -> Iterator[str]:
    """Yield what is wrong with one node. A node that is not ours to touch gets that one reason."""
    for check in (_strangers, _prerequisites, _misspelt, _files, _exposure, _rehearsals):
        if reasons := [reason for instance in node.instances.values() for reason in check(node, instance, run)]:
            yield from reasons
            return


def _strangers(node: Node, instance: Instance, run: Run) -> Iterator[str]:
    record = instance.survey["record"] or {}
    what = "Sentinel" if instance.declared["kind"] == "sentinel" else "server"
    if record.get("host") not in (None, node.name) and record["host"] in run.members:
        yield f"This instance belongs to {record['host']}. Give hosts on one machine each a valkey_server_instance."
    elif instance.managed or not instance.in_service:
        return
    elif node.declared["adopt"] and not instance.survey["contact"] and instance.survey["record"] is None:
        yield f"The {what} does not let the collection in. {' '.join(instance.survey['obstacles']) or LOGIN_ADVICE}"
    elif instance.survey["record"] is None:
        yield (
            f"A {what} that this collection did not set up is in service here, beside a server that it did. Stop it "
            "first, or run beside it as another instance."
        )
    else:
        yield (
            f"The {what} runs, but the operator account cannot get in. {instance.survey['problem']} If its socket or "
            f"account was changed, run 'systemctl stop {instance.survey['service']['name']}' and then this playbook, "
            "which mends both."
        )


def _prerequisites(node: Node, instance: Instance, run: Run) -> Iterator[str]:
    declared, host = node.declared, node.host
    if "server" not in run.roles and not (node.server.serving and (instance.managed or "topology" not in run.roles)):
        yield "No server of this collection runs here. Apply the role valkey_server first, or the playbook site."
    if not declared["install"] and not host["installed"]:
        yield f"There is no {declared['bin_dir']}/valkey-server. Set valkey_server_bin_dir, or valkey_server_install."
    complete = host["installed"] and host["client_library"] and host["cryptography"]
    if not complete and run.platform_of(node) is None:
        yield (
            f"No packages are known for the system '{' '.join(host['os'])}'. Install Valkey and the Python libraries "
            "cryptography and valkey yourself, and set valkey_server_install: false."
        )
    if run.roles == ["topology"] and node.server.serving and node.has_tls and not node.authorities:
        yield "The server has no certificate yet. Apply the role valkey_tls first, or the playbook site."
    mapping, version = declared["tls"]["certificate_user"], host["version"]
    if version and mapping != "off" and tuple(map(int, version.split(".")[:2])) < _MAPPING_SINCE[mapping]:
        yield (
            f"valkey_tls_certificate_user: {mapping} needs Valkey {'.'.join(map(str, _MAPPING_SINCE[mapping]))}, and "
            f"this is {version}. Upgrade it, or give the users passwords."
        )
    own = instance.survey["server"]["ports"] if instance.survey["server"] else []
    for variable, port in instance.declared["ports"].items():
        if port in host["listening"] and port not in own:
            yield f"Another program listens on port {port}. Stop it, or set {variable}." + _OTHER_FILE


def _misspelt(node: Node, instance: Instance, run: Run) -> Iterator[str]:
    """A host that is not set up has no server to ask, so a name that is nearly a known one is taken for a slip."""
    for name in instance.declared["settings"] if not instance.managed else ():
        if name not in KNOWN and (match := closest(name, KNOWN, cutoff=0.8)):
            yield (
                f"valkey_server_settings: '{name}' is not a known directive. Did you mean '{match}'? If a newer "
                "Valkey has it, add it after the host's first run."
            )


def _files(node: Node, instance: Instance, run: Run) -> Iterator[str]:
    declared, stored = instance.declared, instance.stored
    if declared["kind"] != "server" or not instance.survey["file"]:
        return
    if instance.survey["file"]["defines_users"] and not declared["unsettled"]:
        yield f"{declared['config_file']} has 'user' lines. Move those users to valkey_acl_users."
    if not instance.managed and stored.get("aclfile") not in (None, "", declared["acl_file"]):
        yield f"The users in {stored['aclfile']} would be lost. Set valkey_server_acl_file to that path."
    current = instance.survey["settings"].get("dir") or stored.get("dir", "").rstrip("/")
    moves = "dir" in instance.rehearsal("settings").get("pending_restart", []) or (
        not instance.serving and current != declared["data_dir"]
    )
    if instance.has_data and moves:
        yield (
            f"The data is in {current}, so the server would start empty in {declared['data_dir']}. Set "
            "valkey_server_data_dir to the first; or stop the server and move the files."
        )


def _exposure(node: Node, instance: Instance, run: Run) -> Iterator[str]:
    """A default value never cuts off the clients that an earlier, explicit value let in."""
    record = instance.survey["record"]
    if not record or instance is not node.server or (instance.running and not instance.in_service):
        return
    # While enable_tls moves a server, its ports are kept as they are found.
    watched = [name for name in EXPOSURE if not (instance.declared["stage"] and name.endswith("_port"))]
    for variable in filter(node.declared["unset"].__contains__, watched):
        before, now = record.get(variable), node.declared["record"][variable]
        if before not in (None, now):
            yield (
                f"{variable} was {before} and is no longer set; its default, {now}, could cut clients off. Set it to "
                "one of the two."
            )


def _rehearsals(node: Node, instance: Instance, run: Run) -> Iterator[str]:
    if not instance.managed:
        return
    # Nothing else may stand in the way of certificates. What was rehearsed with an earlier store says nothing.
    labels = ("files", "tls") if run.roles == ["tls"] else instance.survey["rehearsal"]
    for label in labels if run.rotating != "stale" else ():
        result = instance.survey["rehearsal"].get(label, {})
        # A stopped server cannot be asked about users, and its directives may wait for what valkey_node will mend.
        premature = not instance.running and label != "node"
        if "refusal" in result and not premature and (label != "files" or node.host["cryptography"]):
            advice = _CUTOVER if "allow_cutover" in result["refusal"] else ""
            yield _VARIABLES.get(label, "") + result["refusal"] + advice


def refuse_collisions(nodes: Sequence[Node]) -> Iterator[tuple[str, str]]:
    """Yield hosts that share a machine and want the same port, path or service."""
    claims: dict[tuple[str, str], list[str]] = defaultdict(list)
    for node in nodes:
        wanted = []
        for each in (instance.declared for instance in node.instances.values()):
            paths = ("node_dir", "config_file", "acl_file", "data_dir", "log_file", "unix_socket")
            wanted += [f"port {port}" for port in each["ports"].values()]
            wanted += [*(each[path] for path in paths if each[path]), f"the service {each['services'][0]}"]
        for thing in wanted:
            claims[node.host["machine"], thing].append(node.name)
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
