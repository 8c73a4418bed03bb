"""manifest.json: the record of which files in a node's directory are current. Needs only the standard library."""

from __future__ import annotations

import hashlib
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from .._errors import KeyfleetError
from .._files import encode_document, read_document

MANIFEST = "manifest.json"
LINKS = {
    "certificate": "node.crt",
    "key": "node.key",
    "trust": "ca.crt",
    "client_certificate": "outbound.crt",
    "client_key": "outbound.key",
}
HASHED_NAME = re.compile(r"(node|outbound)-[0-9a-f]{16}\.(crt|key)|ca-[0-9a-f]{16}\.crt")

REJECTS_CLIENTS = bytes.fromhex("300ca00a06082b06010505070302")
"""The trust settings that follow a certificate's DER in a revocation mark: reject for clientAuth."""

_FORMAT = 1
# Only a manifest with client roots gets this. An earlier release would drop them, and so must refuse it.
_CLIENT_ROOTS_FORMAT = 2
_REMEDY = "Restore it, or delete it to have a new certificate issued."


@dataclass(frozen=True)
class Manifest:
    files: dict[str, str]
    """File names by the kinds in LINKS; a kind that is not installed yet is left out."""
    authorities: list[str]
    """The fingerprints of the trusted CAs."""
    trust: str
    """Their PEM text, so that the trust file can be fixed by a run that is not given it."""
    also_trust: str
    """The PEM text that follows theirs in the trust file."""
    root: dict[str, str] | None
    """The ``fingerprint`` and ``certificate`` of the trusted root above the current certificate."""
    client_roots: str = ""
    """The PEM text of the roots of revocable client certificates, which comes last before any revocation marks."""

    def encode(self) -> bytes:
        if self.client_roots:
            return encode_document(asdict(self), _CLIENT_ROOTS_FORMAT)
        return encode_document({key: value for key, value in asdict(self).items() if key != "client_roots"}, _FORMAT)


def hashed_name(kind: str, content: bytes) -> str:
    """Return a file name that changes with the content, so that a server's settings show what it has loaded."""
    return LINKS[kind].replace(".", f"-{hashlib.sha256(content).hexdigest()[:16]}.")


def read_manifest(directory: Path) -> Manifest | None:
    document = read_document(directory / MANIFEST, _CLIENT_ROOTS_FORMAT, _REMEDY)
    if document is None:
        return None
    files, authorities, trust = (document.get(field) for field in ("files", "authorities", "trust"))
    also_trust, root = document.get("also_trust", ""), document.get("root")
    client_roots = document.get("client_roots", "")
    if not (
        isinstance(files, dict)
        and all(kind in LINKS and HASHED_NAME.fullmatch(str(name)) for kind, name in files.items())
        and isinstance(authorities, list)
        and all(isinstance(each, str) for each in authorities)
        and isinstance(trust, str)
        and isinstance(also_trust, str)
        and isinstance(client_roots, str)
        and files.get("trust") == hashed_name("trust", (trust + also_trust + client_roots).encode(errors="replace"))
        and (root is None or _is_root(root))
    ):
        raise KeyfleetError(f"{directory / MANIFEST} is damaged: its entries do not fit together. {_REMEDY}")
    return Manifest(files, authorities, trust, also_trust, root, client_roots)


def _is_root(root: object) -> bool:
    fields = {name: type(value) for name, value in root.items()} if isinstance(root, dict) else {}
    return fields == {"fingerprint": str, "certificate": str}


def installed(path: str | Path) -> dict[str, Any] | None:
    """Return the CAs' fingerprints and text, the current files (None for one not there) and their root, if any."""
    manifest = read_manifest(Path(path))
    if manifest is None:
        return None
    files = {kind: str(Path(path, manifest.files[kind])) if kind in manifest.files else None for kind in LINKS}
    return {"authorities": manifest.authorities, "trust": manifest.trust, "files": files, "root": manifest.root}
