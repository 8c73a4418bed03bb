"""The store's secrets.json: generated passwords with their rotations, and the hashes of revoked passwords."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from .._errors import KeyfleetError
from .rotation import STAGES, Secret
from .store import AUTHORITIES, SECRETS, Store, sealed_under

Revoked = Mapping[str, frozenset[str]]


class Ledger:
    """The file as it was when this was made. Names, stages and times are plain even where the rest is sealed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._document = store.read(SECRETS) or {"secrets": {}, "encryption": None}
        self.exists = "format" in self._document
        self.sealed = sealed_under(self._document) is not None
        entries, revoked = self._document.get("secrets"), self._document.get("revoked", {})
        if not isinstance(entries, dict) or not all(map(_is_entry, entries.values())):
            raise store.damaged(SECRETS, "an entry has no password, or half a rotation")
        if not isinstance(revoked, dict) or not all(map(_is_texts, revoked.values())):
            raise store.damaged(SECRETS, "its revocations cannot be read")
        self.entries: dict[str, dict[str, Any]] = entries
        self._revoked: dict[str, list[str]] = revoked

    def secrets(self, names: Iterable[str]) -> dict[str, Secret]:
        """Return those of the names that have a generated password."""
        found = {name: self.entries[name] for name in names if name in self.entries}
        return {
            name: Secret(
                self._reveal(entry["current"]),
                self._reveal(entry["next"]) if "next" in entry else None,
                entry.get("stage"),
                entry.get("since"),
                entry.get("opened_by"),
                entry.get("created"),
            )
            for name, entry in found.items()
        }

    def revoked(self) -> Revoked:
        return {name: frozenset(map(self._reveal, values)) for name, values in self._revoked.items()}

    def revoked_of(self, name: str) -> frozenset[str]:
        """This needs no passphrase unless that name has revocations."""
        return frozenset(map(self._reveal, self._revoked.get(name, ())))

    def require_passphrase(self) -> None:
        """Fail if the store is encrypted, for a run that would write to it without the passphrase."""
        if self.sealed:
            raise self._store.needs_passphrase(SECRETS, "passphrase")
        if sealed_under(self._store.read(AUTHORITIES)) == "passphrase":
            raise KeyfleetError(
                f"The store {self._store.path} is encrypted, so what is added to it must be too. Give passphrase "
                "(the variable valkey_fleet_passphrase)."
            )

    def save(self, secrets: Mapping[str, Secret], revoked: Revoked) -> None:
        """Replace these secrets and all revocations. Sealed values keep their text, so a commit shows only the news."""
        # The text that is kept opens only with this file's own seal, and ca.json may have another.
        seal = self._store.seal_of(SECRETS, self._document) or self._store.seal_under("passphrase")
        stored = [entry[key] for entry in self.entries.values() for key in ("current", "next") if key in entry]
        stored += [value for values in self._revoked.values() for value in values]
        tokens = {self._reveal(value): value for value in stored} if self.sealed else {}

        def conceal(text: str) -> str:
            return tokens.get(text) or (seal.encrypt(text) if seal else text)

        entries = {}
        for name, secret in {**self.secrets(self.entries), **secrets}.items():
            concealed = {"current": conceal(secret.current), "next": secret.next and conceal(secret.next)}
            entries[name] = {key: one for key, one in {**asdict(secret), **concealed}.items() if one}
        hashes = {name: sorted(map(conceal, values)) for name, values in revoked.items()}
        document = {**self._document, "secrets": entries, "revoked": hashes}
        self._store.write(SECRETS, document, seal.header if seal else None)

    def _reveal(self, value: str) -> str:
        return self._store.reveal(SECRETS, self._document, value)


def _is_texts(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, str) and value for value in values)


def _is_entry(entry: Any) -> bool:
    if not isinstance(entry, dict) or not _is_texts([entry.get("current"), *entry.values()]):
        return False
    return entry.get("stage") in (STAGES if "next" in entry else (None,))
