"""Changes whose every value is valid, but which would open a server, lose its data or stop its next start."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from .._errors import KeyfleetError
from . import material
from .declared import Settings
from .document import Document

DATA_NAMES = {"dbfilename": "dump.rdb", "appenddirname": "appendonlydir", "appendfilename": "appendonly.aof"}
"""The directives that name a server's data within ``dir``, with their defaults."""

_LISTENERS = ("port", "tls-port", "unixsocket")
# In a snapshot, the first database follows a short header with the opcodes SELECTDB and RESIZEDB.
_FIRST_DATABASE = re.compile(rb"\xfe(?:[\x00-\x3f]|[\x40-\x7f].)\xfb", re.DOTALL)


def require_sound_access(changes: Settings, document: Document, values: Mapping[str, str]) -> None:
    """Refuse changes that make the next start fail, or let other people in than now. ``values`` are the new file's."""
    users = document.named("user")
    if changes.get("aclfile") and users:
        raise KeyfleetError(
            f"{users[0].where} defines a user, and Valkey does not start with both that and 'aclfile'. Move the users "
            "into the ACL file first."
        )
    if "requirepass" not in changes:
        return
    default_is_defined = bool(values.get("aclfile")) or any(user.arguments[:1] == ["default"] for user in users)
    if changes["requirepass"] is not None and default_is_defined:
        raise KeyfleetError(
            f"{document.path} has an 'aclfile' or a 'user default' line, which overrules 'requirepass' at each start. "
            "Set the password of 'default' with keyfleet.valkey.valkey_acl_user."
        )
    if changes["requirepass"] is None and not default_is_defined and document.last("requirepass") != [""]:
        raise KeyfleetError(
            f"Without 'requirepass' in {document.path}, the next start would let everybody in. Define the user "
            "'default' with keyfleet.valkey.valkey_acl_user first."
        )


def require_listener(changes: Settings, values: Mapping[str, str]) -> None:
    """Refuse changes that leave a server without a way in, or with two listeners on one port."""
    if changes.keys().isdisjoint(_LISTENERS):
        return
    plain, secure = values.get("port", "6379"), values.get("tls-port", "0")
    if plain == secure != "0":
        raise KeyfleetError(f"'port' and 'tls-port' would both be {plain}. Set 'port' to 0, or to another number.")
    if plain == secure == "0" and not values.get("unixsocket") and values.get("rdma-port", "0") == "0":
        raise KeyfleetError("The server would listen nowhere. Keep one of 'port', 'tls-port' and 'unixsocket'.")


def require_complete_tls(values: Mapping[str, str]) -> None:
    """Refuse to turn TLS on without the directives that it needs."""
    verifies = values.get("tls-auth-clients", "yes").lower() != "no" or material.tls_is_on({**values, "tls-port": "0"})
    needed = ["tls-cert-file", "tls-key-file"]
    if verifies and not values.get("tls-ca-cert-dir"):
        needed.append("tls-ca-cert-file")
    if missing := [name for name in needed if not values.get(name)]:
        raise KeyfleetError(f"TLS would be on without {' and '.join(missing)}. Declare that in the same task.")


def _data_path(values: Mapping[str, str], directive: str) -> Path:
    return Path(values.get("dir", os.devnull), values.get(directive, DATA_NAMES[directive]))


def data_times(values: Mapping[str, str]) -> dict[str, float]:
    """Return when the ``snapshot`` and the ``append_only`` file were last written, for those that exist."""
    logs = [_data_path(values, "appendfilename"), *_data_path(values, "appenddirname").glob("*")]
    files = {"append_only": logs, "snapshot": [_data_path(values, "dbfilename")]}
    times = {kind: [path.stat().st_mtime for path in paths if path.is_file()] for kind, paths in files.items()}
    return {kind: max(each) for kind, each in times.items() if each}


def newest_data(values: Mapping[str, str]) -> str | None:
    """Turning the append-only file off leaves it on disk, so that it exists does not mean that it is current."""
    times = data_times(values)
    return max(times, key=times.__getitem__, default=None)


def require_data_survives(changes: Settings, values: Mapping[str, str]) -> None:
    """Refuse to turn the append-only file on while the server is stopped: it would then ignore its snapshot."""
    if (changes.get("appendonly") or "").lower() != "yes" or "dir" not in values:
        return
    snapshot = _data_path(values, "dbfilename")
    if newest_data(values) != "snapshot":
        return
    with snapshot.open("rb") as file:
        if _FIRST_DATABASE.search(file.read(65536)):
            raise KeyfleetError(
                f"With 'appendonly' turned on while it is stopped, the server would start empty and ignore the keys "
                f"in {snapshot}. Start it first, then run this task."
            )


def needed_paths(changes: Settings, values: Mapping[str, str]) -> dict[str, Path]:
    """Return, by changed directive, a path that the server does not start without."""
    paths = {name: Path(values.get("dir", ""), value) for name, value in changes.items() if value}
    needed = {name: path for name, path in paths.items() if name in ("dir", "aclfile")}
    # The directory of a socket is not among them: service managers create it at each start.
    return {**needed, "logfile": paths["logfile"].parent} if "logfile" in paths else needed


def data_warnings(pending: Collection[str]) -> list[str]:
    """Return a warning for each pending change after which the server looks for its data somewhere else."""
    return [
        f"After its next restart the server looks for its data under the new '{name}'. Move the files while it is "
        "stopped, or it starts empty."
        for name in ("dir", *DATA_NAMES)
        if name in pending
    ]


def rewrite_warnings(changes: Mapping[str, str], version: str) -> list[str]:
    """Return a warning for each value that CONFIG REWRITE may store unescaped, as Debian's 8.1.1 does."""
    return [
        f"'{name}' holds a double quote or a backslash. On Valkey {version} a CONFIG REWRITE, which every Sentinel "
        "failover runs, may alter it or leave a file that does not start. Choose a value without them."
        for name, value in changes.items()
        if version.startswith("8.") and ('"' in value or "\\" in value)
    ]
