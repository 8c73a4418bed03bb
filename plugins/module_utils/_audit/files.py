"""An instance's certificates, and which of its secret files are open. Needs only the standard library.

Certificates travel as base64 and are parsed on the controller. Nothing else is taken from a file, as it may hold a key.
"""

from __future__ import annotations

import base64
import contextlib
import re
import ssl
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .._acl.user import SECRET_SIGNS
from .._config.document import Document, Entry
from .._config.material import paths, tls_is_on
from .._config.names import canonical, is_secret
from .._handshake import own_handshake
from .._limits import BUNDLE
from .._pki.manifest import REJECTS_CLIENTS
from .._reading import read_bounded

_CERTIFICATE = re.compile(rb"-----BEGIN (?:TRUSTED )?CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END")
_HASHED_NAME = re.compile(r"[0-9a-f]{8}\.[0-9]+")


def describe_tls(values: Mapping[str, str], running: bool, timeout: float) -> dict[str, Any] | None:
    if not tls_is_on(values):
        return None
    files = paths(values)
    directory = files.get("tls-ca-cert-dir")
    hashed = sorted(path for path in directory.glob("*") if _HASHED_NAME.fullmatch(path.name)) if directory else []
    trust = [each for path in (files.get("tls-ca-cert-file"), *hashed) for each in _read(path)]
    problems = list(_load_problems(values, files))
    if not trust and (directory or "tls-ca-cert-file" in files):
        problems.append(f"No CA can be read from {files.get('tls-ca-cert-file', directory)}.")
    # Showing the server's own certificate keeps a refused handshake out of its log.
    anonymous = {"cert_file": None} if problems else {}
    connection = own_handshake(values, timeout, ca_file=None, **anonymous) if running else None
    return {
        "file": values.get("tls-cert-file", ""),
        "served": base64.b64encode(connection.certificate).decode() if connection and connection.certificate else None,
        "chain": _read(files.get("tls-cert-file")),
        "client_chain": _read(files.get("tls-client-cert-file")),
        "trust": trust,
        "problems": problems,
    }


def _read(path: Path | None) -> list[str]:
    with contextlib.suppress(OSError, ValueError):
        blocks = map(base64.b64decode, _CERTIFICATE.findall(read_bounded(path, BUNDLE)) if path else [])
        return [base64.b64encode(_first_value(der)).decode() for der in blocks if not der.endswith(REJECTS_CLIENTS)]
    return []


def _first_value(der: bytes) -> bytes:
    """OpenSSL's TRUSTED form appends its settings to the certificate."""
    return der[: 4 + int.from_bytes(der[2:4], "big")] if der.startswith(b"\x30\x82") else der


def _load_problems(values: Mapping[str, str], files: Mapping[str, Path]) -> Iterator[str]:
    for prefix in ("tls", "tls-client"):
        if certificate := files.get(f"{prefix}-cert-file"):
            key, password = files.get(f"{prefix}-key-file"), values.get(f"{prefix}-key-file-pass", "")
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password)
            except OSError as error:
                reason = (error.reason or "not PEM") if isinstance(error, ssl.SSLError) else error.strerror
                yield f"{certificate} and its key cannot be loaded ({reason})."


def find_exposed(document: Document, values: Mapping[str, str], password_file: str | None) -> list[dict[str, Any]]:
    """Return the files with keys, passwords or hashes that any account may read or write."""
    secret = {entry.path: "passwords" for entry in document.entries if _holds_password(entry)}
    if values.get("aclfile"):
        secret[Path(values.get("dir", ""), values["aclfile"])] = "passwords"
    if password_file:
        secret[Path(password_file)] = "passwords"
    secret.update({path: "key" for name, path in paths(values).items() if name.endswith("key-file")})
    modes = {path: stat.S_IMODE(path.stat().st_mode) for path in secret if path.exists()}
    return [
        {
            "path": str(path),
            "holds": secret[path],
            "mode": f"{mode:04o}",
            "shielded": not all(parent.stat().st_mode & stat.S_IXOTH for parent in path.resolve().parents),
        }
        for path, mode in modes.items()
        if mode & (stat.S_IROTH | stat.S_IWOTH)
    ]


def _holds_password(entry: Entry) -> bool:
    if entry.name == "user":
        return any(word.startswith(SECRET_SIGNS) for word in entry.arguments[1:])
    if entry.name == "sentinel":
        return "".join(entry.arguments[:1]).lower().endswith("-pass")
    return is_secret(canonical(entry.name)) and any(entry.arguments)
