"""Copying a file of any size between the controller and a host.

Under become, Ansible's ``fetch`` reads a whole file into memory, and ``copy`` needs room for it in a home directory. So
the file is given to the account that Ansible logs in as, and the connection streams it from or to its place.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError

from ...module_utils._entry import explain
from ...module_utils._backup.disk import require_room
from ...module_utils._errors import KeyfleetError
from .._model.actions import FETCH
from .._model.spec import Options

_METHOD = "ssh_transfer_method"


@dataclass(frozen=True)
class Connection:
    fetch: Callable[[str, str], object]
    put: Callable[[str, str], object]
    hand_over: Callable[[str], None]
    """Makes the account that Ansible logs in as the owner of a file on the host."""
    scratch: Path
    """A private directory of the controller, which ends with the run. A relative local path starts there."""


def transfer(direction: str, options: Options, connection: Connection) -> dict[str, Any]:
    remote, local = str(options["remote"]), connection.scratch / str(options["local"])
    try:
        if direction == FETCH:
            local.unlink(missing_ok=True)
            require_room(local.parent, int(str(options["size"])))
        connection.hand_over(remote)
        if direction == FETCH:
            connection.fetch(remote, str(local))
        else:
            connection.put(str(local), remote)
    except (KeyfleetError, OSError) as error:
        return {"failed": True, "msg": f"On the controller: {explain(error)}"}
    except AnsibleError as error:
        advice = (
            "See that both disks have room, that the host offers SFTP or SCP, and that the account which Ansible logs "
            "in as may enter valkey_backup_staging_dir."
        )
        return {"failed": True, "msg": f"Cannot transfer {remote}: {' '.join(str(error).split())[-400:]} {advice}"}
    return {"changed": True}


def streaming(plugin: Any, copy: Callable[[str, str], object]) -> Callable[[str, str], object]:
    """Keep SSH from its method ``piped``, on which it also falls back. That holds a file in memory, and prints it."""

    def without_pipe(source: str, target: str) -> object:
        if not plugin.has_option(_METHOD) or (method := plugin.get_option(_METHOD)) in ("sftp", "scp"):
            return copy(source, target)
        try:
            with contextlib.suppress(AnsibleError):
                plugin.set_option(_METHOD, "sftp")
                return copy(source, target)
            plugin.set_option(_METHOD, "scp")
            return copy(source, target)
        finally:
            plugin.set_option(_METHOD, method)

    return without_pipe
