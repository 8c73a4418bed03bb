"""Giving an application on this host its files. It has no module of its own.

Where a certificate is due, the result has a ``csr``, and the call is made again with the answer. Nothing that the
application reads changes until a login with the new files has worked.
"""

from __future__ import annotations

import os
import pwd
import subprocess
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._calls import call
from .._crypto import HAS_CRYPTOGRAPHY
from .._errors import KeyfleetError
from .._files import make_directory, read_bytes
from .._inspection.host import os_names
from .._lock import editing
from .._pki import node_task
from .._pki.directory import Access
from .._replication.address import Address
from .._systemd import find_service
from .connection import Connection
from .files import Place
from .proof import prove

_ENDPOINTS = {"type": "list", "elements": "dict", "default": []}
SPEC: dict[str, Any] = {
    "path": {"type": "path", "required": True},
    "owner": {"type": "str", "required": True},
    "group": {"type": "str"},
    "services": {"type": "list", "elements": "str", "default": []},
    "restarts": {"type": "bool", "default": False},
    "may_install": {"type": "bool", "default": False},
    "tls": {"type": "dict", "required": True},
    "mode": {"type": "str", "required": True},
    "nodes": _ENDPOINTS,
    "sentinels": _ENDPOINTS,
    "skipped": _ENDPOINTS,
    "primary": {"type": "dict"},
    "sentinel_name": {"type": "str"},
    "username": {"type": "str"},
    "password": {"type": "str", "no_log": True},
}
_TLS_FILES = {"ca_cert": "ca.crt", "client_cert": "client.crt", "client_key": "client.key"}


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    place, access = Place(Path(params["path"])), _access(params["owner"], params["group"])
    place.require_own()
    _require_reachable(place.path, params["owner"], access)
    for name in params["services"]:
        if not (service := find_service([name])).exists or service.masked:
            raise KeyfleetError(f"services: {name} is missing or masked here. Install its unit, or correct the name.")
    if params["may_install"] and not HAS_CRYPTOGRAPHY:
        return {"changed": check_mode, "install_for": os_names() or ["unknown"]}
    if not check_mode:
        make_directory(place.home, 0o755)
    with editing(place.home, check_mode):
        options = {**params["tls"], "path": str(place.workshop), "usage": "client", "gitignore": False}
        tls = call(node_task, options, check_mode)
        result = {key: tls.get(key) for key in ("changed", "csr", "reason", "warnings")}
        if tls["needs_certificate"] or (check_mode and tls["changed"]):
            files = ["client.crt", "client.key"] if tls["needs_certificate"] else ["ca.crt"]
            return {**result, "changed": True, "files": files, "restart": params["restarts"]}
        changes = _deliver(params, place, access, check_mode)
    return {**result, **changes, "changed": tls["changed"] or bool(changes["files"])}


def _deliver(params: Mapping[str, Any], place: Place, access: Access, check_mode: bool) -> dict[str, Any]:
    names = {"ca_cert": "ca.crt"} if params["tls"].get("trust_only") else _TLS_FILES
    connection = _connection(params, {option: str(place.path / name) for option, name in names.items()})
    texts = {"password": connection.password, "valkey.env": connection.as_environment()}
    texts["valkey.json"] = connection.as_json()
    files = {name: read_bytes(place.workshop / name) or b"" for name in names.values()}
    files.update({name: text.encode(errors="surrogateescape") for name, text in texts.items() if text})
    private = 0o640 if params["group"] else 0o600
    differing, silent = place.differences(files, access, private), []
    # In check mode the servers have not yet been given what a change may depend on.
    if not (check_mode and differing):
        staged = _connection(params, {option: str(place.workshop / name) for option, name in names.items()})
        silent = prove(staged, list(map(Address.of, params["skipped"])))
    if differing and not check_mode:
        place.publish(files, access, private, params["restarts"])
    if not check_mode:
        place.prune()
    return {
        "files": differing,
        "silent": silent,
        "restart": params["restarts"] and (bool(differing) or place.restart_mark.exists()),
        "diff": {"before": {"files_to_change": []}, "after": {"files_to_change": differing}},
    }


def _connection(params: Mapping[str, Any], paths: Mapping[str, str]) -> Connection:
    return Connection(
        mode=params["mode"],
        nodes=list(map(Address.of, params["nodes"])),
        primary=params["primary"] and Address.of(params["primary"]),
        sentinels=list(map(Address.of, params["sentinels"])),
        sentinel_name=params["sentinel_name"],
        username=params["username"],
        password=params["password"],
        ca_cert=paths["ca_cert"],
        client_cert=paths.get("client_cert"),
        client_key=paths.get("client_key"),
    )


def _require_reachable(path: Path, owner: str, access: Access) -> None:
    """The test login is made as root, so it would not notice."""
    if os.geteuid() or owner.isdecimal():
        return
    existing = next(each for each in (path, *path.parents) if each.exists())
    groups = os.getgrouplist(owner, pwd.getpwnam(owner).pw_gid)
    command = ["test", "-x", str(existing)]
    if subprocess.run(command, user=access.uid, group=access.gid, extra_groups=groups, check=False).returncode:
        raise KeyfleetError(
            f"'{owner}' may not enter {existing}, so it could not read its files. Let it, as with chmod o+x on that "
            "directory and those above it; or choose another path."
        )


def _access(owner: str, group: str | None) -> Access:
    """Without a group, the files get the owner's own, which may not read them."""
    access = Access.look_up(owner, group, check_mode=False)
    if group is None and not owner.isdecimal():
        return replace(access, gid=pwd.getpwnam(owner).pw_gid)
    return access
