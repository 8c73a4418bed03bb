"""What in a server's own set-up makes it impossible to manage, each as a sentence that says what to do."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from .._config import process
from .._config.document import Document
from .._config.hazards import knows_directory
from .._config.stored import at_start, on_command_line, path_of
from .._config.values import satisfies
from .._connection import Client
from .._errors import ReplyError
from .._node.footprint import is_out_of_reach
from .._systemd import Service

_NEEDED_COMMANDS = ("acl", "auth", "client", "config", "exec", "info", "multi", "ping")
_NEEDED_BY_LINKS = ("cluster", "failover", "psync", "publish", "replconf", "replicaof", "sentinel", "subscribe")
_ANNOUNCED_PORTS = ("replica-announce-port", "cluster-announce-port", "cluster-announce-tls-port")
_OWNED = re.compile(
    r"(tls-|unixsocket|primary|cluster-(enabled|port|announce)|replica-announce).*"
    r"|port|bind|dir|logfile|aclfile|user|include|requirepass|replicaof|protected-mode"
)
_UNLESS_WRITTEN = {
    **dict.fromkeys(("aclfile", "logfile", "primaryauth", "requirepass", "unixsocket"), ""),
    "bind": "* -::*",
    "cluster-enabled": "no",
    "port": "6379",
    "protected-mode": "yes",
    "tls-port": "0",
}


def of_replies(replies: Mapping[str, object], user: str) -> list[str]:
    """Explain the commands, by name, that were refused."""
    refused = {name: reply.reply for name, reply in replies.items() if isinstance(reply, ReplyError)}
    unknown = [name for name, reply in refused.items() if reply.startswith("unknown command")]
    return _explain(user, refused, unknown)


def of_rights(client: Client, user: str, sentinel: bool) -> list[str]:
    """Ask whether the first-contact user may create the operator and run the check-mode calls. Nothing is executed."""
    saving = ("SENTINEL", "FLUSHCONFIG") if sentinel else ("CONFIG", "SET", "hz", "10")
    commands = [("ACL", "SETUSER", user), ("ACL", "WHOAMI"), ("ACL", "CAT"), ("CLIENT", "LIST"), saving]
    replies = client.try_many(("ACL", "DRYRUN", user, *command) for command in commands)
    if isinstance(replies[0], ReplyError):
        return of_replies({"ACL DRYRUN": replies[0]}, user)
    refused = {" ".join(command[:2]): str(reply) for command, reply in zip(commands, replies) if reply != "OK"}
    unknown = [name for name, reply in refused.items() if reply.endswith("not found")]
    return _explain(user, refused, unknown)


def is_linked(info: Mapping[str, str]) -> bool:
    """Whether a server replicates or is in a cluster. A Sentinel has no role, and counts too."""
    return info.get("role") != "master" or info.get("connected_slaves") != "0" or info.get("cluster_enabled") == "1"


def of_file(document: Document, account: tuple[int, int] | None, linked: bool = False) -> list[str]:
    """``account`` is the uid and gid of the server."""
    # A command's new name is as good as a password, so it is not told.
    renamed = [entry.arguments[0] for entry in document.named("rename-command") if entry.arguments]
    needed = (*_NEEDED_COMMANDS, *(_NEEDED_BY_LINKS if linked else ()))
    found = [_renamed(name.upper()) for name in renamed if name.lower() in needed]
    found += [
        f"{entry.where} names the primary in an included file, so a restart would undo a failover. Move the line to "
        f"{document.path}."
        for entry in document.named("replicaof")
        if entry.path != document.path
    ]
    found += [
        f"{entry.where} defines a {entry.name} in an included file. Valkey copies such a line when it rewrites "
        f"{document.path}, and then does not start. Move the line there."
        for entry in (*document.named("user"), *document.named("role"))
        if entry.path != document.path
    ]
    real, directory = document.path.resolve().parent, document.path.parent
    if not os.access(real, os.W_OK | os.X_OK):
        found.append(f"The directory {real} cannot be written, so {document.path} cannot be edited. Make it writable.")
    elif account and is_out_of_reach(directory, account):
        found.append(
            f"Valkey's account may not write in {directory}, so it cannot save its users or its role there. Grant "
            f"that, or move {document.path.name} to a directory of its own."
        )
    return found


def of_hidden_socket(document: Document) -> list[str]:
    """For a server that could not be reached: its file may not say where its socket is."""
    values = at_start(document.entries)
    if knows_directory(values) or values.get("unixsocket", "/").startswith("/"):
        return []
    return [f"In {document.path}, unixsocket is a relative path and so is dir. Make dir the absolute path in use."]


def of_directives(live: Mapping[str, str], info: Mapping[str, str], account: tuple[int, int] | None) -> Iterator[str]:
    """Yield the directives that adoption would overwrite to the harm of clients, or could not work with."""
    ports = {live.get("port", "0"), live.get("tls-port", "0")}
    for name in (name for name in _ANNOUNCED_PORTS if live.get(name, "0") not in {"0", *ports}):
        yield f"{name} is {live[name]}, not a port of this server. Forwarded ports are not supported: remove it."
    if live.get("cluster-enabled") == "yes" and live.get("cluster-preferred-endpoint-type") == "unknown-endpoint":
        yield "cluster-preferred-endpoint-type is unknown-endpoint, which is not supported. Set it to ip or hostname."
    if ports == {"0"} and is_linked(info):
        yield "It replicates, but has no port at which its peers could reach it. Set port."
    if live.get("tls-port", "0") != "0" and live.get("tls-ca-cert-dir"):
        yield (
            "It trusts the CAs in tls-ca-cert-dir, which rotate_ca could never take away. Put those that its clients "
            "need into one file, name that in tls-ca-cert-file, and remove tls-ca-cert-dir."
        )
    if {"tlsv1", "tlsv1.1"} & set(live.get("tls-protocols", "").lower().split()):
        yield "tls-protocols allows versions before TLSv1.2, which are not supported. Take them out."
    if (acl_file := path_of(live, "aclfile")) and account and is_out_of_reach(Path(acl_file).parent, account):
        yield (
            f"Valkey's account may not write in {Path(acl_file).parent}, so it cannot save {acl_file}. Grant that, or "
            "move the file to a directory of its own."
        )


def of_service(service: Service, document: Document) -> Iterator[str]:
    """Yield what a hand-written unit does that would break a later start."""
    if service.generated:
        yield f"The service {service.name} has no unit file, so it cannot be enabled or amended. Write one for it."
    if any("-cli" in command for command in service.after_start):
        yield (
            f"The service {service.name} runs a client in ExecStartPost, which would fail its start once a certificate "
            "is required. Remove that line, or write it as ExecStartPost=-..."
        )
    for entry in document.entries if Path(service.working_directory) != document.path.parent else ():
        if entry.name == "dir" and "".join(entry.arguments).startswith("/"):
            break
        if entry.name == "include" and not "".join(entry.arguments).startswith("/"):
            yield f"{entry.where} includes a path that depends on where the server is started. Make it absolute."


def of_command_line(arguments: Sequence[str], shown: Iterable[str], path: str) -> list[str]:
    """``arguments`` are those of the server's service, and ``shown`` the directives known to come from there."""
    given = {*on_command_line(arguments), *shown}
    names = ", ".join(f"--{name}" for name in sorted(given) if _OWNED.fullmatch(name))
    if not names:
        return []
    return [
        f"The server's command line ({names}) overrules {path} at every start. Move these settings into the file, "
        "and take them out of the service's unit."
    ]


def overruled(client: Client, info: Mapping[str, str], live: Mapping[str, str], document: Document) -> list[str]:
    """Return the directives that only the command line can have set. The server overwrites that with its title."""
    files = {document.path, *(entry.path for entry in document.entries)}
    if max(map(process.last_change, files)) >= process.start_time(info):
        return []
    statistics = client.info("commandstats")
    counts = dict(re.findall(r"(\w+)=(\d+)", statistics.get("cmdstat_config|set", "")))
    if counts.get("calls") != counts.get("failed_calls") or "cmdstat_config|resetstat" in statistics:
        return []
    stored = {**_UNLESS_WRITTEN, **at_start(document.entries)}
    return [name for name in _UNLESS_WRITTEN if name in live and not satisfies(name, stored[name], live[name])]


def _explain(user: str, refused: Iterable[str], unknown: Sequence[str]) -> list[str]:
    denied = [name for name in refused if name not in unknown]
    return [*(_renamed(name.split()[0]) for name in unknown), *([_lacking(user, denied)] if denied else [])]


def _renamed(command: str) -> str:
    return (
        f"The command {command} is renamed or removed, and is needed under its own name. Delete its rename-command "
        "line and restart the server; ACL rules can keep clients from it instead."
    )


def _lacking(user: str, commands: Sequence[str]) -> str:
    return (
        f"The user '{user}' may not run {', '.join(commands)}. For first contact, give the login of a user that may "
        "run all commands."
    )
