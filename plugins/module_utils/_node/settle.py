"""Moving an adopted instance to an ACL file and a unix socket, both of which it takes only at a start.

The ACL file is complete before the configuration file names it, and that file changes in one write. A CONFIG REWRITE
before the restart undoes that write as a whole. So at every moment the next start has the same users.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .._acl import aclfile, lines
from .._acl.guards import check_bystanders
from .._acl.roles import ROLE, parse_roles, role_lines
from .._acl.server import read_server
from .._acl.user import DEFAULT, split_line
from .._config import process
from .._config.document import Document, Edit, load, replace_entries
from .._config.stored import at_start, edit_for, path_of
from .._connection import Client, Login, is_sentinel
from .._errors import KeyfleetError
from .._files import read_bytes, require_writable, write_atomically
from .._sentinel.stored import own_values
from .footprint import Footprint
from .service import runtime_directory


def move_to_acl_file_and_socket(
    client: Client | None, login: Login, params: Mapping[str, Any], footprint: Footprint
) -> list[str]:
    """Prepare the next start of a running or a stopped instance, and return warnings."""
    if not params["acl_file"] or params["operator_step"]:
        raise KeyfleetError("settle needs acl_file, and cannot go with operator_step. Use a task for each.")
    document, path = load(Path(params["config_file"])), Path(params["acl_file"])
    values = at_start(document.entries)
    edits = _edits(document, values, path, login.unix_socket)
    changes_file = replace_entries(document, edits, check_mode=True)
    stored = lines.at_next_start(document)
    if client is None:
        process.require_stopped(values, document.path, login.address, login.timeout)
        texts = None if _names(values, path) else [*lines.roles_at_next_start(document), *_user_lines(stored)]
    else:
        texts = _live_lines(client, document, path, changes_file)
    if changes_file:
        require_writable(document.path)
    if texts is not None:
        _write_lines(path, texts, footprint)
    if changes_file:
        footprint.note(f"move the instance of {document.path} to an ACL file and a unix socket")
        replace_entries(document, edits, check_mode=footprint.check_mode)
    # Until this start the instance may have had a umask under which it rewrote its file for all to read.
    footprint.server_file(document.path, None)
    lost = ", ".join(sorted(dict(stored).keys() - aclfile.parse_users(texts).keys())) if texts else ""
    return [f"Users that the running server does not have are not kept in {path}: {lost}."] if lost else []


def _names(values: Mapping[str, str], path: Path) -> bool:
    named = path_of(values, "aclfile")
    return bool(named) and Path(named).resolve() == path.resolve()


def _edits(document: Document, values: Mapping[str, str], path: Path, socket: str | None) -> list[Edit]:
    edits = [Edit(lambda entry: entry.name in ("user", ROLE), [])]
    # A Sentinel without sentinel-pass logs in to its peers with requirepass. Beside an ACL file it lets nobody in.
    if "sentinel" not in values or own_values(document).get("sentinel-pass"):
        edits.append(Edit(lambda entry: entry.name == "requirepass" and entry.path == document.path, []))
    if not _names(values, path):
        edits.append(edit_for(document, "aclfile", str(path)))
    if socket and not values.get("unixsocket"):
        if not (runtime_directory(socket) or Path(socket).parent.is_dir()):
            raise KeyfleetError(f"The directory of {socket} is missing. Run this task without settle first.")
        edits += [edit_for(document, "unixsocket", socket), edit_for(document, "unixsocketperm", "700")]
    return edits


def _live_lines(client: Client, document: Document, path: Path, changes_file: bool) -> list[str] | None:
    """Return the roles and users to write; None if the server uses the ACL file already."""
    server = read_server(client)
    if is_sentinel(server.info):
        if changes_file:
            raise KeyfleetError(
                f"The Sentinel at {server.address} runs, and would overwrite {document.path}. Stop it, run this task, "
                "and start it again."
            )
        return None
    process.require_own_file(server.info, document.path, server.address)
    if _names(server.config, path) and path.exists():
        return None
    check_bystanders(server, (), as_directives=False)
    if server.users[DEFAULT].is_open and not lines.next_default(document).is_open:
        raise KeyfleetError(
            f"The server at {server.address} lets everybody in as 'default', which its next start would not. Declare "
            "that user with keyfleet.valkey.valkey_acl_user first."
        )
    return [*role_lines(server.lines), *_user_lines(filter(None, map(split_line, server.lines)))]


def _user_lines(users: Iterable[lines.Definition]) -> list[str]:
    return [" ".join(["user", name, *words]) for name, words in users]


def _write_lines(path: Path, texts: list[str], footprint: Footprint) -> None:
    before = aclfile.split_content(read_bytes(path), path)
    same_users = aclfile.parse_users(before) == aclfile.parse_users(texts)
    if len(before) == len(texts) and same_users and parse_roles(before) == parse_roles(texts):
        return
    footprint.note(f"write {path}")
    if not footprint.check_mode:
        content = "".join(f"{text}\n" for text in texts).encode(errors="surrogateescape")
        write_atomically(path, content, mode=aclfile.NEW_FILE_MODE, owner=footprint.server)
