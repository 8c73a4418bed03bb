"""The two ways in which a key, its certificate and the trusted CAs lie in a directory."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .._crypto import pkcs12, serialization
from .._errors import KeyfleetError
from .certificates import (
    current_time,
    encode_certificates,
    fingerprint,
    parse_certificates,
    unreadable,
)
from .directory import Directory
from .holdings import Material, Pair
from .keys import parse_key, same_key
from .manifest import HASHED_NAME, LINKS, MANIFEST, Manifest, hashed_name, read_manifest
from .marks import add_marks, due_marks, with_marks

_IGNORE_ALL = b"# keyfleet.valkey: this directory holds a private key.\n*\n"
_OUTBOUND = ("client_certificate", "client_key")


@dataclass(frozen=True)
class Saved:
    files: dict[str, str | None]
    """The path of each kind of file, or None where there is none."""
    rewritten: bool
    """Whether a path that was in use has another content now."""


class Bundle:
    """Plain files under fixed names, which can be copied to an application."""

    def __init__(
        self, directory: Directory, usage: str, archive_passphrase: str | None = None, gitignore: bool = True
    ) -> None:
        if (directory.path / MANIFEST).exists() and (directory.path / LINKS["trust"]).is_symlink():
            raise KeyfleetError(f"{directory.path} holds a server's certificate. Give this one its own directory.")
        self.directory = directory
        self.archive = f"{usage}.p12"
        self._passphrase = archive_passphrase
        self._gitignore = gitignore
        self._names = {"certificate": f"{usage}.crt", "key": f"{usage}.key", "trust": "ca.crt"}
        self.paths = {kind: str(directory.path / name) for kind, name in self._names.items()}

    def create(self) -> None:
        """A directory that was there is the user's, so its mode and its standing with git are left alone."""
        directory = self.directory
        directory.create({".gitignore": _IGNORE_ALL} if self._gitignore else {})
        if not self._gitignore and directory.read(".gitignore") == _IGNORE_ALL:
            # An earlier run made this one, perhaps for another owner.
            if directory.access.owner:
                directory.protect()
            directory.remove(".gitignore")

    def load(self) -> Material:
        found = {kind: self.directory.read(name) for kind, name in self._names.items()}
        return Material(parse_certificates(found["trust"]), Pair(found["certificate"], found["key"]))

    def save(self, material: Material) -> Saved:
        files: dict[str, str | None] = dict.fromkeys([*LINKS, "pkcs12"])
        names, contents = {**self._names, "pkcs12": self.archive}, replace(material, client_roots=()).contents()
        if self._passphrase and (archive := self._pack(material, self._passphrase.encode(errors="surrogateescape"))):
            contents["pkcs12"] = archive
        rewritten = False
        with self.directory.together():
            for kind, content in contents.items():
                path = self.directory.path / names[kind]
                existed, mode = path.exists(), 0o600 if kind in ("key", "pkcs12") else 0o644
                rewritten |= self.directory.put(path.name, content, mode) and existed
                files[kind] = str(path)
        return Saved(files, rewritten)

    def _pack(self, material: Material, password: bytes) -> bytes | None:
        """Return the PKCS#12 form. No two encryptions are alike, so one that holds the same is kept."""
        certificates, key = material.own.certificates, parse_key(material.own.key)
        if not certificates or key is None or not same_key(key.public_key(), certificates[0].public_key()):
            return None
        leaf, *others = dict.fromkeys([*certificates, *material.trust])
        present = self.directory.read(self.archive) or b""
        with contextlib.suppress(*unreadable()):
            held_key, held_leaf, held_others = pkcs12.load_key_and_certificates(present, password)
            if held_key and held_leaf == leaf and set(held_others) == set(others):
                return present
        encryption = serialization.BestAvailableEncryption(password)
        return pkcs12.serialize_key_and_certificates(b"valkey", key, leaf, others, encryption)


class Generations:
    """Files named by their content, of which the manifest names the current ones.

    New files lie beside the old ones until the manifest is replaced, so a run that stops leaves a whole set. Only
    revocation marks are added in place, and do not count for a file's name.
    """

    def __init__(self, directory: Directory, keep: Sequence[str]) -> None:
        self.directory = directory
        # Resolved now, while a link among them still leads to the file that the server loaded through it.
        self._keep = {Path(path).resolve() for path in keep if path}

    def create(self) -> None:
        self.directory.create({})

    def load(self) -> Material:
        manifest = read_manifest(self.directory.path)
        if manifest is None:
            return Material([])
        own = Pair(self._intact(manifest, "certificate"), self._intact(manifest, "key"))
        outbound = Pair(*(self._intact(manifest, kind) for kind in _OUTBOUND))
        return Material(
            parse_certificates(manifest.trust.encode()),
            own,
            outbound if "client_certificate" in manifest.files else None,
            parse_certificates(manifest.also_trust.encode()),
            parse_certificates(manifest.client_roots.encode()),
        )

    def save(self, material: Material) -> Saved:
        self.directory.protect()
        manifest = read_manifest(self.directory.path)
        before = manifest.files if manifest else {}
        contents = material.contents()
        names = {kind: hashed_name(kind, content) for kind, content in contents.items()}
        marks = due_marks(self.directory, material.revoked, current_time())
        add_marks(self.directory, marks, but=names.get("trust"))
        if "trust" in names:
            contents["trust"] = with_marks(contents["trust"], self.directory.read(names["trust"]), marks)
        key_mode = 0o640 if self.directory.access.shared else 0o600
        rewritten = False
        for kind, name in names.items():
            written = self.directory.put(name, contents[kind], key_mode if kind.endswith("key") else 0o644)
            rewritten |= written and name == before.get(kind)
        after = {**{kind: name for kind, name in before.items() if kind not in _OUTBOUND}, **names}
        if any(after.get(kind) != before.get(kind) for kind in ("certificate", "client_certificate")):
            # Another run may just have pointed the server at the files that are replaced now.
            self._prune({*before.values(), *after.values()})
        if material.trust:
            self.directory.put(MANIFEST, _manifest(after, material).encode(), 0o644)
        for kind, link in LINKS.items():
            if kind in names:
                self.directory.link(link, names[kind])
            elif kind in _OUTBOUND:
                self.directory.remove(link)
        return Saved(
            {kind: str(self.directory.path / names[kind]) if kind in names else None for kind in LINKS}, rewritten
        )

    def _intact(self, manifest: Manifest, kind: str) -> bytes | None:
        name = manifest.files.get(kind)
        content = self.directory.read(name) if name else None
        return content if content and hashed_name(kind, content) == name else None

    def _prune(self, current: set[str]) -> None:
        kept = self._keep | {(self.directory.path / link).resolve() for link in LINKS.values()}
        for path in sorted(self.directory.path.glob("*")):
            if HASHED_NAME.fullmatch(path.name) and path.name not in current and path.resolve() not in kept:
                self.directory.remove(path.name)


def _manifest(files: dict[str, str], material: Material) -> Manifest:
    top = material.chain()[-1:]
    root = {"fingerprint": fingerprint(top[0]), "certificate": encode_certificates(top).decode()} if top else None
    trust, also_trust = (encode_certificates(each).decode() for each in (material.trust, material.also_trust))
    return Manifest(
        files, material.authorities, trust, also_trust, root, encode_certificates(material.client_roots).decode()
    )
