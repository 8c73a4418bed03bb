"""The two ways in which a key, its certificate and the trusted CAs lie in a directory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from .._errors import KeyfleetError
from .backend import x509
from .certificates import encode_certificates, fingerprint, parse_certificates
from .checks import Wanted, find_fault, renewal_reason
from .directory import Directory
from .keys import parse_key
from .manifest import HASHED_NAME, LINKS, MANIFEST, Manifest, hashed_name, read_manifest


@dataclass(frozen=True)
class Material:
    """What a directory holds, or should. A file that is missing or was altered is None."""

    trust: list[x509.Certificate]
    certificate: bytes | None = None
    key: bytes | None = field(default=None, repr=False)

    @property
    def leaf(self) -> x509.Certificate | None:
        return next(iter(parse_certificates(self.certificate)), None)

    @property
    def authorities(self) -> list[str]:
        return [fingerprint(authority) for authority in self.trust]

    def contents(self) -> dict[str, bytes]:
        """Return the content of each kind of file that there is."""
        files = {"trust": encode_certificates(self.trust), "key": self.key, "certificate": self.certificate}
        return {kind: content for kind, content in files.items() if content}

    def reason_to_replace(self, wanted: Wanted, now: datetime) -> str | None:
        """Return why a new certificate is needed, or None if this one will do."""
        leaf, key = self.leaf, parse_key(self.key)
        if leaf is None:
            return "the certificate is missing, damaged or altered"
        if key is None:
            return "the key is missing, damaged or altered"
        return find_fault(leaf, key, self.trust, wanted, now) or renewal_reason(leaf, self.trust, wanted, now)


@dataclass(frozen=True)
class Saved:
    files: dict[str, str | None]
    """The path of each kind of file, or None where there is none."""
    rewritten: bool
    """Whether a path that was in use has another content now."""


class Bundle:
    """Plain files under fixed names, which can be copied to an application."""

    def __init__(self, directory: Directory, usage: str) -> None:
        if (directory.path / MANIFEST).exists() and (directory.path / LINKS["trust"]).is_symlink():
            raise KeyfleetError(f"{directory.path} holds a server's certificate. Give this one its own directory.")
        self.directory = directory
        self._names = {"certificate": f"{usage}.crt", "key": f"{usage}.key", "trust": "ca.crt"}
        self.paths = {kind: str(directory.path / name) for kind, name in self._names.items()}

    def create(self) -> None:
        """A directory that was there is the user's, so its mode and its standing with git are left alone."""
        if self.directory.create():
            self.directory.put(".gitignore", b"# keyfleet.valkey: this directory holds a private key.\n*\n", 0o644)

    def load(self) -> Material:
        found = {kind: self.directory.read(name) for kind, name in self._names.items()}
        return Material(parse_certificates(found["trust"]), found["certificate"], found["key"])

    def save(self, material: Material) -> Saved:
        files: dict[str, str | None] = dict.fromkeys(self._names)
        rewritten = False
        for kind, content in material.contents().items():
            path = self.directory.path / self._names[kind]
            existed = path.exists()
            rewritten |= self.directory.put(path.name, content, 0o600 if kind == "key" else 0o644) and existed
            files[kind] = str(path)
        return Saved(files, rewritten)


class Generations:
    """Files named by their content, of which the manifest names the current ones.

    New files lie beside the old ones until the manifest is replaced, so a run that stops leaves a whole set.
    """

    def __init__(self, directory: Directory, keep: Sequence[str]) -> None:
        self.directory = directory
        # Resolved now, while a link among them still leads to the file that the server loaded through it.
        self._keep = {Path(path).resolve() for path in keep if path}

    def create(self) -> None:
        self.directory.create()

    def load(self) -> Material:
        manifest = read_manifest(self.directory.path)
        if manifest is None:
            return Material([])
        trust = parse_certificates(manifest.trust.encode())
        return Material(trust, self._intact(manifest, "certificate"), self._intact(manifest, "key"))

    def save(self, material: Material) -> Saved:
        self.directory.protect()
        manifest = read_manifest(self.directory.path)
        before = manifest.files if manifest else {}
        contents = material.contents()
        names = {kind: hashed_name(kind, content) for kind, content in contents.items()}
        key_mode = 0o640 if self.directory.access.shared else 0o600
        rewritten = False
        for kind, name in names.items():
            written = self.directory.put(name, contents[kind], key_mode if kind == "key" else 0o644)
            rewritten |= written and name == before.get(kind)
        if material.trust:
            after = Manifest({**before, **names}, material.authorities, contents["trust"].decode())
            self.directory.put(MANIFEST, after.encode(), 0o644)
        for kind, name in names.items():
            self.directory.link(LINKS[kind], name)
        if "certificate" in names and names["certificate"] != before.get("certificate"):
            self._prune(set(names.values()))
        return Saved(
            {kind: str(self.directory.path / names[kind]) if kind in names else None for kind in LINKS}, rewritten
        )

    def _intact(self, manifest: Manifest, kind: str) -> bytes | None:
        name = manifest.files.get(kind)
        content = self.directory.read(name) if name else None
        return content if content and hashed_name(kind, content) == name else None

    def _prune(self, current: set[str]) -> None:
        for path in sorted(self.directory.path.glob("*")):
            if HASHED_NAME.fullmatch(path.name) and path.name not in current and path.resolve() not in self._keep:
                self.directory.remove(path.name)
