"""The store: a private directory of JSON documents, each plain or sealed as a whole, kept from git while any is plain.

A document is replaced in one step, so readers take no lock and need no right to write. Writers hold ``locked``.
One that is under a previous passphrase is read as it will be under the present one, so no other code knows of a change.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .._errors import KeyfleetError
from .._files import encode_document, read_bytes, read_document, write_atomically
from .._lock import locked
from .passphrases import Passphrases, named
from .sealing import PBKDF2, Header, Seal, is_header, kdf_of

AUTHORITIES = "ca.json"
SECRETS = "secrets.json"

Document = dict[str, Any]

_DOCUMENTS = (AUTHORITIES, SECRETS)
# Where each keeps its secret values. A star stands for every item of a list or mapping.
_SECRET_PLACES = {
    AUTHORITIES: ("authorities * key", "authorities * client_root key", "pending key"),
    SECRETS: ("secrets * current", "secrets * next", "revoked * *"),
}
_FORMAT = 1
# Only a file that needs a later format gets it, so that earlier releases go on reading all others.
_PBKDF2_FORMAT = 2
_CLIENT_ROOT_FORMAT = 3
_NEWEST_FORMAT = {AUTHORITIES: _CLIENT_ROOT_FORMAT, SECRETS: _PBKDF2_FORMAT}
_REMEDY = "Restore it from a backup or from version control; nothing is made in its place."
_IGNORE_RULE = b"\n# keyfleet.valkey: this store holds unencrypted secrets. A passphrase lifts this rule.\n*\n"


class Store:
    def __init__(self, path: str | Path, passphrases: Passphrases) -> None:
        self.path = Path(path)
        self._passphrases = passphrases
        if self.path.exists() and not self.path.is_dir():
            raise KeyfleetError(f"path: {self.path} is not a directory. Name the store's directory.")

    def read(self, name: str) -> Document | None:
        document = self._as_stored(name)
        header = document["encryption"] if document else None
        if document and header and self._passphrases.is_outdated(header, self.path / name):
            return self._reencrypted(name, document)
        return document

    def damaged(self, name: str, how: str) -> KeyfleetError:
        return KeyfleetError(f"{self.path / name} is damaged: {how}. {_REMEDY}")

    def check_passphrases(self) -> None:
        """Fail if a given passphrase does not open every document that is sealed under its option."""
        for name in _DOCUMENTS:
            self.seal_of(name, self.read(name))

    def seal_of(self, name: str, document: Document | None) -> Seal | None:
        """Return a document's seal; None if it is plain, or if its passphrase was not given."""
        header = document["encryption"] if document else None
        return self._passphrases.open(header, self.path / name) if header else None

    def seal_under(self, option: str | None) -> Seal | None:
        """Return the seal to write with; None if that passphrase was not given."""
        return self._passphrases.seal_for(option, list(self._headers().values())) if option else None

    def outdated(self) -> list[str]:
        """Return the documents that ``reencrypt`` would write."""
        headers = self._headers()
        names = [name for name in headers if self._passphrases.is_outdated(headers[name], self.path / name)]
        # valkey_secret cannot know whether the CA's key is to get a passphrase of its own, so it never decrypts it.
        if not self._passphrases.knows_ca_passphrase and "passphrase" not in self._passphrases.present:
            return [name for name in names if name != AUTHORITIES]
        return names

    def reencrypt(self) -> None:
        """Write each outdated document as it is read. If this is cut short, the same passphrases open all of them."""
        with locked(self.path):
            documents = {name: document for name in self.outdated() if (document := self.read(name))}
            for name, document in documents.items():
                self.write(name, document, document["encryption"])
            self.guard()

    def reveal(self, name: str, document: Document, value: str) -> str:
        """Return the plain form of a secret value in a document."""
        option = sealed_under(document)
        if option is None:
            return value
        seal = self.seal_of(name, document)
        if seal is None:
            raise self.needs_passphrase(name, option)
        text = seal.decrypt(value)
        if text is None:
            raise self.damaged(name, "an encrypted entry was altered")
        return text

    def needs_passphrase(self, name: str, option: str) -> KeyfleetError:
        return KeyfleetError(
            f"{self.path / name} is encrypted, and this run needs what it holds. Give {named(option)}."
        )

    def write(self, name: str, document: Document, header: Header | None) -> None:
        """Store a document whose secret values are already encrypted by the seal with this header, if there is one."""
        if header is None:
            self._ignore(True)
        content = encode_document({**document, "encryption": header}, _format_of(document, header))
        write_atomically(self.path / name, content, mode=0o600)
        self.path.chmod(0o700)

    def is_writable(self) -> bool:
        return os.access(self.path, os.W_OK)

    def needs_guarding(self) -> bool:
        """Return whether ``guard`` has anything to do that this account can do."""
        plain = self._plain_documents()
        if not self.is_writable() or not any((self.path / name).exists() for name in _DOCUMENTS):
            return False
        return bool(self._exposed(plain)) or bool(plain) != (_IGNORE_RULE in self._ignore_file())

    def guard(self) -> None:
        """Keep plain secrets from git and from other accounts, and let git have a store that holds none."""
        plain = self._plain_documents()
        for path in self._exposed(plain):
            path.chmod(0o700 if path == self.path else 0o600)
        self._ignore(bool(plain))

    def _as_stored(self, name: str) -> Document | None:
        document = read_document(self.path / name, _NEWEST_FORMAT[name], _REMEDY)
        if document is not None:
            header = document.get("encryption", "missing")
            if header is not None and not is_header(header):
                raise self.damaged(name, "its record of encryption cannot be read")
        return document

    def _headers(self) -> dict[str, Header]:
        stored = {name: self._as_stored(name) for name in _DOCUMENTS}
        return {name: found["encryption"] for name, found in stored.items() if found and found["encryption"]}

    def _reencrypted(self, name: str, document: Document) -> Document:
        seal = self.seal_under(self._option_for(name))

        def convert(token: str) -> str:
            text = self.reveal(name, document, token)
            return seal.encrypt(text) if seal else text

        converted = document
        for place in _SECRET_PLACES[name]:
            converted = _replace_at(converted, place.split(), convert)
        return {**converted, "encryption": seal.header if seal else None}

    def _option_for(self, name: str) -> str | None:
        """Return the option that an outdated document belongs under; None if it is to be plain."""
        present, previous = self._passphrases.present, self._passphrases.previous
        if name == AUTHORITIES and "ca_passphrase" in present:
            return "ca_passphrase"
        if "passphrase" in present:
            return "passphrase"
        if "passphrase" not in previous and SECRETS in self._headers():
            raise KeyfleetError(
                f"The store {self.path} is encrypted, so the CA's key must stay so without ca_passphrase. Give "
                f"{named('passphrase')}."
            )
        return None

    def _plain_documents(self) -> list[Path]:
        return [self.path / name for name in _DOCUMENTS if (found := self.read(name)) and not found["encryption"]]

    def _exposed(self, plain: list[Path]) -> list[Path]:
        # Git does not record modes, so those of a sealed store are left as they were checked out.
        paths = [self.path, *plain] if plain else []
        return [path for path in paths if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)]

    def _ignore_file(self) -> bytes:
        return read_bytes(self.path / ".gitignore") or b""

    def _ignore(self, ignored: bool) -> None:
        before = self._ignore_file()
        if ignored == (_IGNORE_RULE in before):
            return
        after = before + _IGNORE_RULE if ignored else before.replace(_IGNORE_RULE, b"")
        if after:
            write_atomically(self.path / ".gitignore", after)
        else:
            (self.path / ".gitignore").unlink()


def _format_of(document: Document, header: Header | None) -> int:
    if any("client_root" in authority for authority in document.get("authorities", ())):
        return _CLIENT_ROOT_FORMAT
    return _PBKDF2_FORMAT if header and kdf_of(header) == PBKDF2 else _FORMAT


def with_reencryption(result: Document, names: Sequence[str]) -> Document:
    """Add to a module's result that these documents were outdated."""
    diff = {
        side: {**result["diff"][side], **dict.fromkeys(names, text)}
        for side, text in (("before", "encrypted as it was before"), ("after", "as the options ask"))
    }
    return {**result, "changed": result["changed"] or bool(names), "reencrypted": list(names), "diff": diff}


def _replace_at(value: Any, place: Sequence[str], convert: Callable[[str], str]) -> Any:
    """Return a JSON value with the texts at that place converted."""
    if not place:
        return convert(value) if isinstance(value, str) else value
    step, rest = place[0], place[1:]
    if isinstance(value, dict):
        return {key: _replace_at(item, rest, convert) if step in ("*", key) else item for key, item in value.items()}
    return [_replace_at(item, rest, convert) for item in value] if isinstance(value, list) and step == "*" else value


def sealed_under(document: Document | None) -> str | None:
    """Return the option whose passphrase a document is sealed under, or None if it is plain or absent."""
    return str(document["encryption"]["under"]) if document and document["encryption"] else None
