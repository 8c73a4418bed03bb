"""What in a server's own set-up makes it impossible to manage, each as a sentence that says what to do."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence

from .._config import process
from .._config.document import Document
from .._config.names import canonical
from .._config.stored import at_start
from .._config.values import satisfies
from .._connection import Client
from .._errors import ReplyError
from .._node.footprint import is_out_of_reach

_NEEDED_COMMANDS = ("acl", "client", "config", "exec", "info", "multi")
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
    denied = [name for name in refused if name not in unknown]
    return [*(_renamed(name.split()[0]) for name in unknown), *([_lacking(user, denied)] if denied else [])]


def of_rights(client: Client, user: str, sentinel: bool) -> list[str]:
    """Ask whether the first-contact user may create the operator and rehearse the rest. Nothing is executed."""
    saving = ("SENTINEL", "FLUSHCONFIG") if sentinel else ("CONFIG", "SET", "hz", "10")
    commands = [("ACL", "SETUSER", user), ("ACL", "WHOAMI"), ("ACL", "CAT"), ("CLIENT", "LIST"), saving]
    replies = client.try_many(("ACL", "DRYRUN", user, *command) for command in commands)
    if isinstance(replies[0], ReplyError):
        return of_replies({"ACL DRYRUN": replies[0]}, user)
    denied = [" ".join(command[:2]) for command, reply in zip(commands, replies) if reply != "OK"]
    return [_lacking(user, denied)] if denied else []


def of_file(document: Document, account: tuple[int, int] | None) -> list[str]:
    """``account`` is the uid and gid of the server."""
    # A command's new name is as good as a password, so it is not told.
    renamed = [entry.arguments[0] for entry in document.named("rename-command") if entry.arguments]
    found = [_renamed(name.upper()) for name in renamed if name.lower() in _NEEDED_COMMANDS]
    found += [
        f"{entry.where} defines a user in an included file. Valkey copies such a line when it rewrites "
        f"{document.path}, and then does not start. Move the line there."
        for entry in document.named("user")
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


def of_command_line(arguments: Sequence[str], shown: Iterable[str], path: str) -> list[str]:
    """``arguments`` are those of the server's service, and ``shown`` the directives known to come from there."""
    given = {*(canonical(word[2:]) for word in arguments if re.fullmatch(r"--[\w-]+", word)), *shown}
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
