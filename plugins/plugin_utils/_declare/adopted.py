"""What the roles leave alone on a host that somebody else set up. Pure."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

_NOT_OURS = {
    # Clients may use the socket. Protected mode would turn peers away for as long as default has no password.
    "server": ("unixsocketperm", "protected-mode"),
    "sentinel": ("unixsocketperm", "bind", "dir", "logfile", "requirepass"),
}


def as_adopted(declared: dict[str, Any]) -> dict[str, Any]:
    """Return a copy that has no opinion where the inventory states none. Applying it twice changes nothing."""
    adopted = deepcopy(declared)
    adopted["record"]["adopted"] = True
    mode = adopted["record"]["valkey_acl_default_user"]
    for kind, instance in adopted["instances"].items():
        kept = ["protected-mode"] if mode == "open" else []
        dropped = [*_NOT_OURS[kind], *(["requirepass"] if mode == "unmanaged" else [])]
        instance["settings"] = {
            name: value for name, value in instance["settings"].items() if name in kept or name not in dropped
        }
    if sentinel := adopted["instances"].get("sentinel"):
        # Clients that ask a Sentinel without a login go on doing so until default is locked.
        sentinel.update(data_dir=None, log_file=None, lock_default=mode == "locked")
    topology = adopted["topology"]
    topology["sentinel_settings"] = topology["given"]["sentinel_settings"]
    return adopted
