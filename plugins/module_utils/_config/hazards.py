"""Changes whose every value is valid, but which would open a server, lose its data or stop its next start."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from .._errors import KeyfleetError
from .._servers import Feature, Release
from . import material
from .declared import Settings
from .document import Document
from .names import DATA_NAMES

_LISTENERS = ("port", "tls-port", "unixsocket")
# In a snapshot, the first database follows a short header with the opcodes SELECTDB and RESIZEDB.
_FIRST_DATABASE = re.compile(rb"\xfe(?:[\x00-\x3f]|[\x40-\x7f].)\xfb", re.DOTALL)


def require_sound_access(changes: Settings, document: Document, values: Mapping[str, str]) -> None:
    """Refuse changes that make the next start fail, or let other people in than now. ``values`` are the new file's."""
    users = [*document.named("user"), *document.named("role")]
    if changes.get("aclfile") and users:
        raise KeyfleetError(
            f"{users[0].where} defines a {users[0].name}, and Valkey does not start with both that and 'aclfile'. "
            f"Move the {users[0].name}s into the ACL file first."
        )
    if "requirepass" not in changes:
        return
    default_is_defined = defines_default(document, values)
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


def defines_default(document: Document, values: Mapping[str, str]) -> bool:
    """Whether requirepass counts for nothing at the next start."""
    return bool(values.get("aclfile")) or any(user.arguments[:1] == ["default"] for user in document.named("user"))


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
    return Path(values["dir"], values.get(directive, DATA_NAMES[directive]))


def _append_only_files(values: Mapping[str, str]) -> list[Path]:
    paths = [_data_path(values, "appendfilename"), *_data_path(values, "appenddirname").glob("*")]
    return [path for path in paths if path.is_file()]


def knows_directory(values: Mapping[str, str]) -> bool:
    """A relative ``dir``, and none at all, mean the directory in which the server is started."""
    return values.get("dir", "").startswith("/")


def data_times(values: Mapping[str, str]) -> dict[str, float]:
    """Return when the ``snapshot`` and the ``append_only`` file were last written, for those that exist."""
    if not knows_directory(values):
        return {}
    files = {"append_only": _append_only_files(values), "snapshot": [_data_path(values, "dbfilename")]}
    times = {kind: [path.stat().st_mtime for path in paths if path.is_file()] for kind, paths in files.items()}
    return {kind: max(each) for kind, each in times.items() if each}


def newest_data(values: Mapping[str, str]) -> str | None:
    """Turning the append-only file off leaves it on disk, so that it exists does not mean that it is current."""
    times = data_times(values)
    return max(times, key=times.__getitem__, default=None)


def require_data_survives(changes: Settings, before: Mapping[str, str], values: Mapping[str, str]) -> None:
    """Refuse to switch the append-only file of a stopped server, which would then ignore the file that has its keys."""
    on = (changes.get("appendonly") or "").lower() == "yes"
    if "appendonly" not in changes or not (on or before.get("appendonly", "").lower() == "yes"):
        return
    change = f"With 'appendonly' turned {'on' if on else 'off'} while it is stopped, the server"
    if not knows_directory(values):
        raise KeyfleetError(
            f"{change} would ignore the data that it has, and its file does not say where that is: 'dir' is missing or "
            "relative. Start it first; or declare 'dir' as the absolute path that its service runs it in."
        )
    if on and newest_data(values) == "snapshot" and _holds_keys(snapshot := _data_path(values, "dbfilename")):
        raise KeyfleetError(
            f"{change} would start empty and ignore the keys in {snapshot}. Start it first, then run this task."
        )
    if not on and newest_data(values) == "append_only" and any(map(_holds_keys, _append_only_files(values))):
        raise KeyfleetError(
            f"{change} would ignore the writes in {_data_path(values, 'appenddirname')}, which no snapshot has. Start "
            "it first, then run this task."
        )


def files_hold_keys(values: Mapping[str, str]) -> bool:
    """Whether any data file may, be it the one that the next start loads or not."""
    paths = [_data_path(values, "dbfilename"), *_append_only_files(values)]
    return any(_holds_keys(path) for path in paths if path.is_file())


def _holds_keys(path: Path) -> bool:
    """Whether a snapshot has a database, or an append-only file a command."""
    with path.open("rb") as file:
        start = file.read(65536)
    return start.startswith((b"*", b"#TS")) or bool(_FIRST_DATABASE.search(start))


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


def rewrite_warnings(changes: Mapping[str, str], release: Release) -> list[str]:
    """Return a warning for each value that CONFIG REWRITE may store unescaped, as Debian's 8.1.1 does."""
    return [
        f"'{name}' holds a double quote or a backslash. On {release} a CONFIG REWRITE, which every Sentinel "
        "failover runs, may alter it or leave a file that does not start. Choose a value without them."
        for name, value in changes.items()
        if not release.has(Feature.SAFE_REWRITE) and ('"' in value or "\\" in value)
    ]
