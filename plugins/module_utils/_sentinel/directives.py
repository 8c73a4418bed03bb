"""The plain directives of sentinel.conf, such as ports and TLS files, which Sentinel reads only at start."""

from __future__ import annotations

import time
from collections.abc import Mapping
from pathlib import Path

from .._config import hazards, material, scratch
from .._config.declared import Settings
from .._config.document import Document, Edit, parse, render
from .._config.plan import file_differences, with_values
from .._config.stored import edit_for, effective
from .._errors import KeyfleetError
from .._files import require_writable
from .._servers import CERTIFICATE_LOGINS, DIRECTIVE_NOTES, Feature, Release
from .stored import is_open_default

_DEFAULTS = {"port": "26379", "bind": ""}


def values(document: Document) -> dict[str, str]:
    """Return the directives that a Sentinel starts with from this file."""
    return {**_DEFAULTS, **effective(document.entries)}


def differences(declared: Settings, document: Document) -> Settings:
    """Return the declared directives that the file lacks."""
    stored = effective(document.entries)
    # Sentinel rewrites its directory with links resolved.
    if (directory := declared.get("dir")) and "dir" in stored:
        stored["dir"] = directory if Path(directory).resolve() == Path(stored["dir"]).resolve() else stored["dir"]
    return file_differences(declared, stored)


def drops_open_default(changes: Settings, document: Document) -> bool:
    """Whether Sentinel's own ``user default`` line has to go, as it does not start with that beside an ACL file."""
    return bool({**values(document), **changes}.get("aclfile")) and any(map(is_open_default, document.entries))


def edits(changes: Settings, document: Document) -> list[Edit]:
    dropped = [Edit(is_open_default, [])] if drops_open_default(changes, document) else []
    return [*dropped, *(edit_for(document, name, value) for name, value in changes.items())]


def check_next_start(changes: Settings, document: Document, *, needed_now: bool) -> list[str]:
    """Refuse changes with which Sentinel would not start. A missing path is only a warning unless it is needed now."""
    if not changes:
        return []
    edited = parse(document.path, render(document, edits(changes, document)))
    after = values(edited)
    scratch.require_known(with_values(changes))
    require_writable(document.path)
    hazards.require_sound_access(changes, edited, after)
    hazards.require_listener(changes, after)
    needed = hazards.needed_paths(changes, after)
    if material.tls_is_on(after) and any(name.startswith("tls-") for name in changes):
        hazards.require_complete_tls(after)
        material.require_fit(after)
        needed.update(material.paths(after))
    missing = _missing(needed)
    if missing and needed_now:
        raise KeyfleetError(missing[0])
    return missing


def require_supported(changes: Settings, release: Release, address: str) -> None:
    """Refuse a way of logging in by certificate with which this release would not start again."""
    name = "tls-auth-clients-user"
    value = (changes.get(name) or "").lower()
    if value and not release.has(CERTIFICATE_LOGINS.get(value, Feature.CERTIFICATE_CN)):
        raise KeyfleetError(
            f"The Sentinel at {address} has version {release.version}, and would not start with this '{name}'."
            f"{DIRECTIVE_NOTES[name]} Correct or remove it."
        )


def has_stale_tls(document: Document, started: float, timeout: float) -> bool:
    """Whether a running Sentinel serves another certificate than its file names, or a TLS file is newer than it."""
    stored = {"tls-port": "0", **values(document)}
    # A file from when the clock was ahead would be newer than every restart.
    if not material.tls_is_on(stored) or material.is_loaded(document.path, stored, started, timeout, time.time()):
        return False
    material.require_fit(stored)
    return True


def _missing(paths: Mapping[str, Path]) -> list[str]:
    return [
        f"'{name}' needs {path}, which does not exist. Create it before this task, or correct the value."
        for name, path in paths.items()
        if not path.exists()
    ]
