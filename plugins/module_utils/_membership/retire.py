"""The call retire: stopping an instance for good, and deleting all that made it a member. Its data stays."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._acl.aclfile import read_users, write_users
from .._acl.user import SYSTEM_PREFIX
from .._cluster import observe as cluster
from .._config.document import Document, Edit, Entry, load, replace_entries
from .._config.names import canonical
from .._config.stored import effective
from .._connection import CONNECTION_SPEC, Client, Login, is_sentinel
from .._errors import KeyfleetError, NotListeningError, UnreachableError
from .._lock import editing_file
from .._node.record import RECORD_FILE
from .._replication import observe as replication
from .._systemd import begin_stop, disable, find_service
from .._waiting import MORE_TIME, log_tail, wait_for

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    "path": {"type": "path", "required": True},
    "service": {"type": "list", "elements": "str", "required": True},
    "acl_file": {"type": "path"},
    "users": {"type": "list", "elements": "str", "default": []},
    "data_dir": {"type": "path"},
    "node_dir": {"type": "path", "required": True},
    "tls_dirs": {"type": "list", "elements": "path", "default": []},
    "wait_timeout": {"type": "float", "required": True},
}

_LINK_DIRECTIVES = ("replicaof", "primaryuser", "primaryauth", "sentinel")


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """The node's record goes last, as it tells the next run that there is still something to do."""
    if not check_mode:
        document = load(Path(params["path"]))
        _stop(params, effective(document.entries).get("logfile"))
        with editing_file(document.path, check_mode):
            _strip_files(load(document.path), params)
        home = Path(params["node_dir"])
        for directory in filter(Path.exists, map(Path, params["tls_dirs"])):
            shutil.rmtree(directory)
        for file in sorted(home.glob("*"), key=lambda each: each.name == RECORD_FILE):
            file.unlink()
        # The instance's directory goes with the last of its two kinds.
        with contextlib.suppress(OSError):
            home.rmdir()
            home.parent.rmdir()
    return {"changed": True}


def _stop(params: Mapping[str, Any], log: str | None) -> None:
    login, service = Login.from_params(params), find_service(params["service"])
    # A run that was killed further on has deleted the login, after the stop.
    has_login = Path(params["login_password_file"]).exists()
    if service.is_running and has_login:
        with contextlib.suppress(NotListeningError), Client(login) as client:
            _require_dispensable(client)
    if service.exists:
        disable(service.name)
        begin_stop(service.name)

    def running() -> str | None:
        if (state := find_service(params["service"]).state) not in ("inactive", "failed"):
            return f"its service is {state}"
        with contextlib.suppress(UnreachableError):
            if has_login:
                Client(login).close()
                return "it runs outside its service"
        return None

    wait_for(
        running,
        where=f"The server at {login.address}",
        expected="it to stop",
        seconds=params["wait_timeout"],
        advice=f"A server that cannot save does not stop. {MORE_TIME}",
        log=lambda: log_tail(log),
        resumable=True,
    )


def _require_dispensable(client: Client) -> None:
    info = client.info("server", "cluster")
    if is_sentinel(info):
        return
    if info.get("cluster_enabled") == "1":
        leads = bool(cluster.observe(client)["slots"])
    else:
        seen = replication.observe(client)
        leads = not seen["primary"] and bool(seen["replicas"])
    if leads:
        raise KeyfleetError(
            f"The server at {client.login.address} has become a primary meanwhile, so it was not stopped. Run again."
        )


def _strip_files(document: Document, params: Mapping[str, Any]) -> None:
    def is_fleets(user: str) -> bool:
        """A declared user would come back with passwords that were rotated or revoked meanwhile."""
        return user.startswith(SYSTEM_PREFIX) or user in params["users"]

    def belongs_to_fleet(entry: Entry) -> bool:
        name = canonical(entry.name)
        account = name == "user" and is_fleets("".join(entry.arguments[:1]))
        return entry.path == document.path and (name in _LINK_DIRECTIVES or name.startswith("tls-") or account)

    values = effective(document.entries)
    if values.get("cluster-enabled", "no").lower() == "yes" and params["data_dir"]:
        Path(params["data_dir"], values.get("cluster-config-file", "nodes.conf")).unlink(missing_ok=True)
    if params["acl_file"]:
        accounts = list(filter(is_fleets, read_users(params["acl_file"])))
        if accounts:
            write_users(Path(params["acl_file"]), dict.fromkeys(accounts))
    replace_entries(document, [Edit(belongs_to_fleet, [])], check_mode=False)
