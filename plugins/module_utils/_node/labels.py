"""The SELinux labels of the directories that a confined server writes in."""

from __future__ import annotations

import stat
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from .._errors import KeyfleetError
from .._selinux import tools
from .._selinux.policy import type_of
from .footprint import Footprint

Needs = Mapping[Path, Sequence[str]]
"""For each directory the types that will do, of which the first is the one to give it."""

_CONF, _LOG, _LIB, _RUN = "redis_conf_t", "redis_log_t", "redis_var_lib_t", "redis_var_run_t"
# All allow files, all but the first directories, and only the last sockets. So a later option outranks an earlier one.
_TYPES = {
    "config_file": (_CONF, _LOG, _LIB, _RUN),
    "acl_file": (_CONF, _LOG, _LIB, _RUN),
    "log_file": (_LOG, _CONF, _LIB, _RUN),
    "data_dir": (_LIB, _LOG, _RUN),
    "login_unix_socket": (_RUN,),
}


def define_labels(params: Mapping[str, Any], writable: Collection[Path], footprint: Footprint) -> Needs:
    """Give directories a default label, before they are made. Return those that have one, for ``apply_labels``."""
    defined = {}
    # Parents come first, as the last rule that matches counts.
    for directory, types in sorted(_needs(params, writable).items()):
        if tools.default_type(directory) not in types:
            # Other programs may use a directory that is open to all, or that somebody else chose for the server.
            if directory.exists() and (params["record"].get("adopted") or directory.stat().st_mode & stat.S_IWOTH):
                continue
            if directory.exists() and not _is_valkeys_own(directory, Path(params["config_file"]), footprint.server[0]):
                raise KeyfleetError(
                    f"SELinux does not let Valkey write in {directory}, and a label for it would also change the files "
                    f"that other programs have there. Give Valkey a directory of its own, such as {directory}/valkey."
                )
            if footprint.does(f"label {directory}"):
                tools.set_default_type(directory, types[0])
        defined[directory] = types
    return defined


def apply_labels(defined: Needs, footprint: Footprint) -> None:
    for directory, types in defined.items():
        if directory.exists() and type_of(directory) not in types and footprint.does(f"label {directory}"):
            tools.restore(directory)


def _is_valkeys_own(directory: Path, config_file: Path, server_uid: int) -> bool:
    return (
        "valkey" in directory.name
        or not any(directory.iterdir())
        or directory.stat().st_uid == server_uid != 0
        or (directory == config_file.resolve().parent and directory.name != "etc")
    )


def _needs(params: Mapping[str, Any], writable: Collection[Path]) -> Needs:
    needs = {}
    for option in filter(params.get, _TYPES):
        directory = Path(params[option]) if option == "data_dir" else Path(params[option]).parent
        # The socket's directory may be left to systemd to make.
        if directory in writable or option == "login_unix_socket":
            needs[directory.resolve()] = _TYPES[option]
    return needs
