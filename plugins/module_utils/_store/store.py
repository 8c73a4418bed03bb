"""The store: a private directory of JSON documents, each plain or sealed as a whole, kept from git while any is plain.

A document is replaced in one step, so readers take no lock and need no right to write. Writers hold ``locked``.
"""

from __future__ import annotations

import os
import stat
from pathlib import Path
from typing import Any

from .._errors import KeyfleetError
from .._files import encode_document, read_bytes, read_document, write_atomically
from .sealing import Seal, check_passphrase, is_header, new_seal, open_seal

AUTHORITIES = "ca.json"
SECRETS = "secrets.json"

Document = dict[str, Any]

_DOCUMENTS = (AUTHORITIES, SECRETS)
_FORMAT = 1
_REMEDY = "Restore it from a backup or from version control; nothing is made in its place."
_IGNORE_RULE = b"\n# keyfleet.valkey: this store holds unencrypted secrets. A passphrase lifts this rule.\n*\n"


class Store:
    def __init__(self, path: str | Path, passphrase: str | None, ca_passphrase: str | None = None) -> None:
        self.path = Path(path)
        self._passphrases = {"passphrase": passphrase, "ca_passphrase": ca_passphrase}
        for option, value in self._passphrases.items():
            check_passphrase(value, option)
        if self.path.exists() and not self.path.is_dir():
            raise KeyfleetError(f"path: {self.path} is not a directory. Name the store's directory.")

    def read(self, name: str) -> Document | None:
        document = read_document(self.path / name, _FORMAT, _REMEDY)
        if document is not None:
            header = document.get("encryption", "missing")
            if header is not None and not is_header(header):
                raise self.damaged(name, "its record of encryption cannot be read")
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
        passphrase = self._passphrases[header["under"]] if header else None
        return open_seal(header, passphrase, where=str(self.path / name)) if header and passphrase else None

    def seal_under(self, option: str | None) -> Seal | None:
        """Return the seal to write with. Documents under one option share it, so a run derives its key once."""
        passphrase = self._passphrases[option] if option else None
        if option is None or passphrase is None:
            return None
        for name in _DOCUMENTS:
            document = self.read(name)
            if sealed_under(document) == option:
                return self.seal_of(name, document)
        return new_seal(passphrase, option)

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
        return KeyfleetError(f"{self.path / name} is encrypted, and this run needs what it holds. Give {option}.")

    def write(self, name: str, document: Document, header: dict[str, str] | None) -> None:
        """Store a document whose secret values are already encrypted by the seal with this header, if there is one."""
        if header is None:
            self._ignore(True)
        content = encode_document({**document, "encryption": header}, _FORMAT)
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


def sealed_under(document: Document | None) -> str | None:
    """Return the option whose passphrase a document is sealed under, or None if it is plain or absent."""
    return str(document["encryption"]["under"]) if document and document["encryption"] else None
