"""Where a server's next start will find its users, what is there now, and how to put them there."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Optional

from .._config import document
from .._connection import Client, Login, parse_info
from .._errors import KeyfleetError, ReplyError
from .._files import read_bytes, require_writable, unsaved_by_server
from . import aclfile, lines
from .declared import Command
from .guards import check_bystanders
from .locality import runs_here
from .roles import ROLE, Roles, parse_roles
from .rules import Rights
from .server import Server
from .user import DEFAULT, User, parse_lines, split_line

Changes = Mapping[str, Optional[User]]

_ACL_SAVE = ("ACL", "SAVE")
_NO_ACLFILE = "not configured to use an ACL file"


@dataclass(frozen=True)
class Storage:
    """A place that is left alone. ``users`` is None if it cannot be seen; ``damage`` says why it would not load."""

    location: str | None
    users: dict[str, User] | None = None
    damage: str | None = None
    commands: tuple[Command, ...] = ()
    roles: Roles = field(default_factory=dict)

    def check(self, server: Server, changes: Changes, managed: Collection[str]) -> list[str]:
        """Refuse a save that is known to fail or to do harm, and return warnings."""
        return []

    def save(self, client: Client, changes: Changes) -> list[str]:
        """Save the changes so that they survive a restart, and return warnings."""
        return []

    def _require_roles(self, server: Server, changes: Changes) -> None:
        """A user's line that names a role which its file lacks would stop the next start."""
        for name, user in changes.items():
            held = (self.users or {}).get(name, User()).rights.roles
            for role in user.rights.roles if user else ():
                if role not in held and (role not in self.roles or self.roles[role] != server.roles.get(role)):
                    raise KeyfleetError(
                        f"User '{name}': {self.location} does not have its role '{role}' as the running server does. "
                        "Put that role's line from ACL LIST into the file."
                    )


class _SavedByServer(Storage):
    """The server writes all its users, with the first of ``commands`` that suits its setup."""

    def check(self, server: Server, changes: Changes, managed: Collection[str]) -> list[str]:
        check_bystanders(server, managed, as_directives=self.commands[-1] != _ACL_SAVE)
        lost = sorted(set(self.users or ()) - set(server.users) - set(managed))
        warning = f"Saving drops users from {self.location} that the running server does not have: {', '.join(lost)}."
        return [warning] if lost else []

    def save(self, client: Client, changes: Changes) -> list[str]:
        path = Path(self.location) if self.location and self.users is not None else None
        before = path.stat() if path and path.exists() else None
        for command in self.commands:
            try:
                client.call(*command)
                break
            except ReplyError as error:
                if _NO_ACLFILE not in error.reply or command == self.commands[-1]:
                    raise KeyfleetError(
                        f"{str(error).rstrip('.')}. The users are live but would not survive a restart, as it cannot "
                        f"write {self.location or 'its file'}. {unsaved_by_server(path)} Then run again."
                    ) from None
        return restore_access(path, before) if path else []


class _DirectiveLines(Storage):
    """``user`` lines are edited by name, since CONFIG REWRITE would also save every other live setting."""

    def check(self, server: Server, changes: Changes, managed: Collection[str]) -> list[str]:
        require_writable(Path(str(self.location)))
        self._require_roles(server, changes)
        self._edit(changes, check_mode=True)
        return []

    def save(self, client: Client, changes: Changes) -> list[str]:
        self._edit(changes, check_mode=False)
        return []

    def _edit(self, changes: Changes, *, check_mode: bool) -> None:
        edits = [lines.edit_for(name, user.words() if user else None) for name, user in changes.items()]
        document.replace_entries(document.load(Path(str(self.location))), edits, check_mode=check_mode)


class _EditedAclfile(Storage):
    """Edited by name, since ACL SAVE respells every line and cannot reach one that waits for a restart."""

    def check(self, server: Server, changes: Changes, managed: Collection[str]) -> list[str]:
        require_writable(Path(str(self.location)))
        self._require_roles(server, changes)
        return []

    def save(self, client: Client, changes: Changes) -> list[str]:
        path = Path(str(self.location))
        directory = path.parent.stat()
        adopts = os.geteuid() == 0 and not path.exists()
        aclfile.write_users(path, changes, (directory.st_uid, directory.st_gid) if adopts else None)
        return []


def find_storage(login: Login, server: Server) -> Storage:
    """Find out where the server keeps its users, and read them if this account can see that file."""
    if runs_here(login, server.info):
        with contextlib.suppress(PermissionError):
            return _find_local(server)
    return _find_remote(server)


def config_directory(client: Client) -> Path | None:
    """Return the directory to lock while a server on this host is changed: that of its configuration file."""
    (reply,) = client.try_many([("INFO", "server")])
    info = {} if isinstance(reply, ReplyError) else parse_info(reply)
    return (
        Path(info["config_file"]).resolve().parent
        if info.get("config_file") and runs_here(client.login, info)
        else None
    )


def _find_remote(server: Server) -> Storage:
    if server.config.get("aclfile"):
        return _SavedByServer(str(Path(server.config["dir"], server.config["aclfile"])), commands=(_ACL_SAVE,))
    rewrite = ("SENTINEL", "FLUSHCONFIG") if server.is_sentinel else ("CONFIG", "REWRITE")
    if server.config:
        return _SavedByServer(str(_config_file(server)), commands=(rewrite,))
    return _SavedByServer(None, commands=(_ACL_SAVE, rewrite))


def _find_local(server: Server) -> Storage:
    if server.config.get("aclfile"):
        return _read_aclfile(Path(server.config["dir"], server.config["aclfile"]), server)
    if not server.config and not server.info.get("config_file"):
        return _find_remote(server)
    main = document.load(_config_file(server))
    named = "".join(main.last("aclfile") or ())
    if named:
        path = Path(main.path.parent, server.config.get("dir") or "".join(main.last("dir") or ()), named)
        found = _read_aclfile(path, server)
        return _EditedAclfile(found.location, found.users, roles=found.roles) if server.config else found
    users = parse_lines(lines.definitions(main), server.dialect)
    roles = parse_roles(lines.role_directives(main), server.dialect)
    if not server.is_sentinel:
        return _DirectiveLines(str(main.path), users, roles=roles)
    for entry in (*main.named("user"), *main.named(ROLE)):
        if entry.path != main.path:
            raise KeyfleetError(
                f"{entry.where}: a Sentinel copies this {entry.name} into {main.path} whenever it saves, and then "
                "does not start. Remove the line from the included file."
            )
    return _SavedByServer(str(main.path), users, commands=(("SENTINEL", "FLUSHCONFIG"),), roles=roles)


def _config_file(server: Server) -> Path:
    if not server.info.get("config_file"):
        raise KeyfleetError(
            f"The server at {server.address} has neither an aclfile nor a configuration file, so users cannot be "
            "saved. Start it with one, or set save: false."
        )
    return Path(server.info["config_file"])


def _read_aclfile(path: Path, server: Server) -> Storage:
    content = read_bytes(path)
    texts = aclfile.split_content(content, path)
    users = aclfile.parse_users(texts, server.dialect)
    roles = parse_roles(texts, server.dialect) if server.dialect.roles else {}
    found = _SavedByServer(str(path), users, commands=(_ACL_SAVE,), roles=roles)
    if content is None:
        return replace(found, damage="missing")
    printed = set(server.lines)
    seen = set()
    for number, line in enumerate(texts, 1):
        if not line.strip():
            continue
        defined, rights = _meaning(line, users, roles)
        # What the server prints itself is sound, even where a later release has words that are unknown here.
        sound = line in printed or (rights is not None and not server.catalog.find_unknown(rights))
        if not sound or defined in seen or (rights and not all(role in roles for role in rights.roles)):
            return replace(found, damage=f"line {number} would stop the server's start")
        seen.add(defined)
    if DEFAULT not in users and not server.users[DEFAULT].nopass:
        return replace(found, damage="without a line for 'default', the next start would let anyone in")
    return _EditedAclfile(str(path), users, roles=roles) if os.access(path.resolve().parent, os.W_OK) else found


def _meaning(line: str, users: Mapping[str, User], roles: Roles) -> tuple[str, Rights | None]:
    """Return what a line defines, and its rights if they are understood."""
    if user := split_line(line):
        return f"user {user[0]}", users[user[0]].rights if users[user[0]].readable else None
    if role := split_line(line, ROLE):
        return f"role {role[0]}", roles.get(role[0])
    return line, None


def restore_access(path: Path, before: os.stat_result | None) -> list[str]:
    """The server saves to a new file, which is its own and readable by all unless its umask forbids that."""
    mode = stat.S_IMODE(before.st_mode) if before else aclfile.NEW_FILE_MODE
    try:
        # The server's account can write in this directory, so a symlink found here now is not to be followed.
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)) as file:
            after = os.fstat(file.fileno())
            if stat.S_IMODE(after.st_mode) != mode:
                os.fchmod(file.fileno(), mode)
            if before and (before.st_uid, before.st_gid) != (after.st_uid, after.st_gid):
                os.fchown(file.fileno(), before.st_uid, before.st_gid)
    except OSError as error:
        return [f"The server saved {path}, but its mode and owner could not be kept: {error.strerror}. Use become."]
    return []
