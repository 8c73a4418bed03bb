"""Making one instance refuse revoked client certificates, and proving that. It has no module of its own.

A data server loads the marks at once. A Sentinel does so only at its start, which is left to the caller.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .._acl.user import DEFAULT
from .._config import material
from .._config.document import load
from .._config.stored import effective
from .._connection import CONNECTION_SPEC, Client, Login, is_sentinel, pairs
from .._crypto import require_cryptography, x509
from .._errors import NotListeningError
from .._handshake import local_address
from .._lock import editing, editing_file
from .._pki.certificates import current_time, parse_certificates, unexpired
from .._pki.directory import Access, Directory
from .._pki.manifest import read_manifest
from .._pki.marks import add_marks, due_marks
from .._rotation.connections import kind_of, other_clients
from .probe import accepts

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    "path": {"type": "path", "required": True},
    "tls_dir": {"type": "path", "required": True},
    "revoked": {"type": "str", "required": True},
    "users": {"type": "list", "elements": "str"},
}


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """``revoked`` is the PEM text of the intermediate CAs. The connections of ``users`` are closed."""
    directory, config = Directory(Path(params["tls_dir"]), Access(), check_mode=check_mode), Path(params["path"])
    if read_manifest(directory.path) is None:
        return {"changed": False}
    require_cryptography()
    now = current_time()
    revoked = unexpired(parse_certificates(params["revoked"].encode()), now)
    with editing(directory.path, check_mode):
        add_marks(directory, due_marks(directory, revoked, now))
    try:
        client = Client(Login.from_params(params))
    except NotListeningError:
        return {"changed": bool(directory.changes)}
    with client:
        sentinel = is_sentinel(client.info("server"))
        values = effective(load(config).entries) if sentinel else client.config("*")
        ports = _ports_that_ask(client, values)
        accepting = _accepting(ports, values, revoked, client.login.timeout)
        reloads = not sentinel and bool(values["tls-ca-cert-file"]) and bool(directory.changes or accepting)
        if reloads and not check_mode:
            _reload(client, config)
            accepting = _accepting(ports, values, revoked, client.login.timeout)
        closed = 0 if params["users"] is None else _close(client, params["users"], check_mode)
    return {
        "changed": bool(directory.changes or reloads or closed),
        "accepting": accepting,
        "refusing": [port for port in ports if port not in accepting],
        "needs_no_certificate": _open_ports(values),
        "closed": closed,
    }


def _close(client: Client, users: Sequence[str], check_mode: bool) -> int:
    """One that has made its handshake and not yet logged in is listed as default's, and could log in later."""
    locked = "off" in pairs(client.call("ACL", "GETUSER", DEFAULT))["flags"]
    numbers = [
        each["id"]
        for each in other_clients(client, [*users, DEFAULT])[1]
        if each["user"] in users or ((locked or each.get("tot-cmds") == "0") and kind_of(each) == "client")
    ]
    return len(numbers) if check_mode else sum(client.call_many(("CLIENT", "KILL", "ID", each) for each in numbers))


def _reload(client: Client, config: Path) -> None:
    """Setting the same path has the file read again. The lock keeps another run from changing that path meanwhile."""
    with editing_file(config, check_mode=False):
        live = client.config("tls-*", "dir")
        loaded = material.signatures(live)
        client.call("CONFIG", "SET", "tls-ca-cert-file", live["tls-ca-cert-file"])
        material.record_load(config, loaded)


def _ports_that_ask(client: Client, values: Mapping[str, str]) -> list[int]:
    """The cluster bus asks for a certificate whatever tls-auth-clients says."""
    ports = [int(values.get("tls-port", "0"))] if values.get("tls-auth-clients") != "no" else []
    if values.get("cluster-enabled") == "yes" and values.get("tls-cluster") == "yes":
        own = next(line for line in client.call("CLUSTER", "NODES").splitlines() if "myself" in line.split()[2])
        ports.append(int(own.split()[1].partition(",")[0].rpartition("@")[2]))
    return list(filter(None, ports))


def _open_ports(values: Mapping[str, str]) -> list[int]:
    names = ["port", *(["tls-port"] if values.get("tls-auth-clients", "yes") != "yes" else [])]
    return [int(values[name]) for name in names if values.get(name, "0") != "0"]


def _accepting(
    ports: Sequence[int], values: Mapping[str, str], revoked: Sequence[x509.Certificate], timeout: float
) -> list[int]:
    host = local_address(values.get("bind", ""))
    return [port for port in ports if any(accepts(host, port, each, timeout) for each in revoked)]
