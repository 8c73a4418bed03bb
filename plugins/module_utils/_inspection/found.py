"""An instance's observed set-up, in the terms of the variables that would declare it. Holds no secret."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._acl.user import User
from .._config.document import Document
from .._config.stored import path_of
from .._limits import BUNDLE
from .._node.footprint import may_write
from .._processes import account_of, image_of, ports_of, read_text, umask_of, unit_of
from .._reading import read_or_nothing

_CLIENT_AUTH = {"yes": "required", "optional": "optional", "no": "disabled"}
_TLS_FILES = {
    "certificate": "tls-cert-file",
    "key": "tls-key-file",
    "trust": "tls-ca-cert-file",
    "client_certificate": "tls-client-cert-file",
    "client_key": "tls-client-key-file",
}
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")
# The default of valkey_acl_min_password_length.
_USUAL_LEAST_LENGTH = 12
_ONLY_WITH_TLS = b"Invalid tls-protocols specified"


def describe_directives(values: Mapping[str, str], default: User | None, tls_dir: str | None) -> dict[str, Any]:
    """Return what follows from the directives, live or stored, and from the user ``default`` if that is known."""
    files = {kind: path_of(values, name) or None for kind, name in _TLS_FILES.items()}
    return {
        "plain_port": _number(values, "port"),
        "tls_port": _number(values, "tls-port"),
        "tls_links": _is_on(values, "tls-replication"),
        "tls_cluster": _is_on(values, "tls-cluster"),
        "client_auth": _CLIENT_AUTH.get(values.get("tls-auth-clients", "yes").lower()),
        "certificate_user": values.get("tls-auth-clients-user", "off").lower(),
        "protocols": values.get("tls-protocols", "").split(),
        "bind": values.get("bind", "* -::*"),
        "dir": values.get("dir"),
        **{name: path_of(values, name) for name in ("logfile", "aclfile", "unixsocket")},
        "default_user": default and _protection(default),
        "default_rules": default and str(default.rights),
        "default_passwords": len(default.hashes) if default else None,
        "short_requirepass": 0 < len(values.get("requirepass", "")) < _USUAL_LEAST_LENGTH,
        "key_is_encrypted": bool(values.get("tls-key-file-pass") or values.get("tls-client-key-file-pass")),
        "endpoint_type": values.get("cluster-preferred-endpoint-type", "ip").lower(),
        "tls_files": files,
        "foreign_trust": _foreign_certificates(files["trust"], tls_dir),
        "foreign_certificate": _foreign_certificates(files["certificate"], tls_dir),
        "foreign_client_certificate": _foreign_certificates(files["client_certificate"], tls_dir),
    }


def describe_links(values: Mapping[str, str], document: Document | None) -> dict[str, Any]:
    """Return how the instance is known to its peers and logs in to them."""
    if document and "sentinel" in values:
        from .._sentinel import stored as sentinel

        watch = sentinel.watch_values(document, next(iter(sentinel.primaries(document)), ""))
        announced = sentinel.own_values(document).get("announce-ip")
        user, password = watch.get("auth-user"), watch.get("auth-pass")
    else:
        clustered = _is_on(values, "cluster-enabled")
        announced = values.get("cluster-announce-ip" if clustered else "replica-announce-ip")
        user, password = values.get("primaryuser"), values.get("primaryauth")
    included = (
        [entry.where for entry in document.named("requirepass") if entry.path != document.path] if document else []
    )
    return {
        "announced": announced or None,
        "link_user": user or ("default" if password else None),
        "included_requirepass": next(iter(included), None),
    }


def describe_process(
    values: Mapping[str, str], pid: str | None, program: str | None, account: tuple[int, int] | None
) -> dict[str, Any]:
    """``pid``, ``program`` and the uid and gid of its ``account`` are None where they are not this host's."""
    directory = Path(values.get("dir", ""))
    user, group = account_of(pid) if pid else (None, None)
    return {
        "bus_port": _bus_port(values, pid),
        "tls_support": bool(_number(values, "tls-port")) or _has_tls(pid, program),
        "process_user": user,
        "process_group": group,
        "image": image_of(pid) if pid else None,
        "may_write_dir": may_write(directory, account) if account and directory.is_dir() else None,
        "private_umask": bool(umask & 0o004) if pid and (umask := umask_of(pid)) is not None else None,
        "unit": unit_of(read_text("/proc", pid, "cgroup")) if pid else None,
    }


def _number(values: Mapping[str, str], name: str) -> int:
    return int(values[name]) if values.get(name, "").isdecimal() else 0


def _is_on(values: Mapping[str, str], name: str) -> bool:
    return values.get(name, "").lower() == "yes"


def _protection(user: User) -> str:
    return "open" if user.is_open else "password" if user.enabled and user.hashes else "locked"


def _bus_port(values: Mapping[str, str], pid: str | None) -> int | None:
    """Without cluster-port it stays where it was at the start, whatever has become of the client port."""
    if not _is_on(values, "cluster-enabled"):
        return None
    plain, secure = _number(values, "port"), _number(values, "tls-port")
    if declared := _number(values, "cluster-port"):
        return declared
    derived = (secure if _is_on(values, "tls-cluster") else plain) + 10000
    others = [port for port in (ports_of(pid) if pid else []) if port not in (plain, secure)]
    if not others:
        return _number(values, "cluster-announce-bus-port") or derived
    return derived if derived in others else others[0]


def _has_tls(pid: str | None, program: str | None) -> bool | None:
    """Every build has the directives, so only the process or its program can tell. None if neither can be read."""
    if pid and "/libssl" in read_text("/proc", pid, "maps"):
        return True
    with contextlib.suppress(OSError):
        content = Path(program).read_bytes() if program else b""
        if content.startswith(b"\x7fELF"):
            return _ONLY_WITH_TLS in content
    return None


def _foreign_certificates(path: str | None, tls_dir: str | None) -> str | None:
    if not path or (tls_dir and Path(path).resolve().parent == Path(tls_dir).resolve()):
        return None
    # The same file may hold a private key.
    return "".join(f"{block}\n" for block in _CERTIFICATE.findall(read_or_nothing(Path(path), BUNDLE))) or None
