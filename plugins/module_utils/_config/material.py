"""The TLS files of a server: whether they are fit to load, and whether what is on disk is what it has loaded."""

from __future__ import annotations

import base64
import hashlib
import math
import re
from collections.abc import Mapping
from pathlib import Path

from .._errors import KeyfleetError
from .._files import encode_document, read_document, write_atomically
from .._handshake import own_handshake
from .._limits import BUNDLE
from .._reading import read_bounded
from .names import TLS_PATHS
from .process import last_change

_MARKER_FORMAT = 1
_PAIRS = (("tls-cert-file", "tls-key-file"), ("tls-client-cert-file", "tls-client-key-file"))
_LEAF = re.compile(rb"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END")
_NEED_NO_LOAD = ("tls-auth-clients", "tls-auth-clients-user", "tls-auto-reload-interval")

Signatures = dict[str, list[int]]


def tls_is_on(values: Mapping[str, str]) -> bool:
    """Whether a server with these values loads its TLS files."""
    links = (values.get(name, "no").lower() for name in ("tls-replication", "tls-cluster"))
    return values.get("tls-port", "0") != "0" or "yes" in links


def causes_load(name: str) -> bool:
    """Whether changing a directive can make the server read its TLS files."""
    return name.startswith("tls-") and name not in _NEED_NO_LOAD


def paths(values: Mapping[str, str]) -> dict[str, Path]:
    """Return the material's paths by directive. Relative ones start at the server's working directory."""
    return {name: Path(values.get("dir", ""), values[name]) for name in TLS_PATHS if values.get(name)}


def require_fit(values: Mapping[str, str]) -> None:
    """Refuse a certificate that is out of date or lacks its key: Valkey would load it, say OK and serve nobody."""
    # Imported late, so that a run with nothing to load does not pay for the cryptography library.
    from .._crypto import HAS_CRYPTOGRAPHY
    from .._pki.checks import check_pair

    files = paths(values)
    for names in _PAIRS:
        pair = [files[name] for name in names if name in files and files[name].exists()]
        if HAS_CRYPTOGRAPHY and len(pair) == 2:
            certificate, key = (read_bounded(path, BUNDLE) for path in pair)
            if b"ENCRYPTED" not in key:
                check_pair(certificate, key, where=f"{names[0]} {pair[0]}")


def signatures(values: Mapping[str, str]) -> Signatures:
    """Return, by path, numbers that change whenever the file does and say nothing about its content."""
    found = {str(path): path.stat() for path in paths(values).values() if path.exists()}
    return {path: [status.st_ino, status.st_size, status.st_ctime_ns] for path, status in found.items()}


def is_loaded(config: Path, live: Mapping[str, str], started: float, timeout: float, until: float = math.inf) -> bool:
    """Whether the server uses the files as they are now.

    It cannot be asked, so a file counts as loaded if it is older than the process, or unchanged since the last
    reload. A handshake that shows another certificate overrules both. A change time after ``until`` is not believed.
    """
    if not all(path.exists() for path in paths(live).values()):
        return False
    recorded = _read_marker(config)
    unrecorded = [Path(path) for path, now in signatures(live).items() if recorded.get(path) != now]
    if any(started <= last_change(path) <= until for path in unrecorded):
        return False
    served = _served(live, timeout)
    return served is None or served == _fingerprint(paths(live)["tls-cert-file"])


def record_load(config: Path, loaded: Signatures) -> None:
    """Remember the signatures, taken before the load so that a file replaced meanwhile is loaded again."""
    status = config.stat()
    content = encode_document({"files": loaded}, _MARKER_FORMAT)
    write_atomically(_marker(config), content, mode=0o640, owner=(status.st_uid, status.st_gid))


def _marker(config: Path) -> Path:
    real = config.resolve()
    return real.with_name(f".{real.name}.tls-loaded")


def _read_marker(config: Path) -> Signatures:
    try:
        files = (read_document(_marker(config), _MARKER_FORMAT, "") or {}).get("files")
    except KeyfleetError:
        # Without a usable marker the files are loaded once more, which is harmless and writes a new one.
        return {}
    return files if isinstance(files, dict) else {}


def _served(live: Mapping[str, str], timeout: float) -> str | None:
    # Showing the server's own certificate keeps a refused handshake out of its log.
    seen = own_handshake(live, timeout, ca_file=None)
    if seen and not seen.served:
        seen = own_handshake(live, timeout, ca_file=None, cert_file=None)
    return seen.served if seen else None


def _fingerprint(certificate: Path) -> str | None:
    leaf = _LEAF.search(read_bounded(certificate, BUNDLE))
    return hashlib.sha256(base64.b64decode(leaf[1] + b"==")).hexdigest() if leaf else None
