"""The store's ca.json: a list of authorities, all of them trusted, of which the active one signs."""

from __future__ import annotations

from dataclasses import dataclass

from .._errors import KeyfleetError
from .._files import read_bytes, write_atomically
from .._store.store import AUTHORITIES, Document, Store, sealed_under
from .backend import x509
from .certificates import encode_certificates, parse_certificates
from .issuing import Signer
from .keys import encode_key, parse_key, same_key

PUBLIC_COPY = "ca.crt"


@dataclass(frozen=True)
class Authorities:
    store: Store
    document: Document
    trust: list[x509.Certificate]
    active: int

    @property
    def certificate(self) -> x509.Certificate:
        return self.trust[self.active]

    @property
    def sealed_under(self) -> str | None:
        return sealed_under(self.document)

    def can_open(self) -> bool:
        return self.sealed_under is None or self.store.seal_of(AUTHORITIES, self.document) is not None

    def signer(self) -> Signer:
        """Return the active CA with its key, or fail naming the passphrase that is needed."""
        stored = self.document["authorities"][self.active]["key"]
        key = parse_key(self.store.reveal(AUTHORITIES, self.document, stored).encode(errors="replace"))
        if key is None or not same_key(key.public_key(), self.certificate.public_key()):
            raise self.store.damaged(AUTHORITIES, "the CA's key is unreadable or not the key of its certificate")
        return Signer(self.certificate, key)

    def reseal(self, option: str) -> None:
        """Encrypt every key under the passphrase of another option."""
        entries = [
            {**entry, "key": self.store.reveal(AUTHORITIES, self.document, entry["key"])}
            for entry in self.document["authorities"]
        ]
        _write(self.store, {**self.document, "authorities": entries}, option)

    def copy_is_stale(self) -> bool:
        current = read_bytes(self.store.path / PUBLIC_COPY) == encode_certificates(self.trust)
        return not current and self.store.is_writable()

    def write_copy(self) -> None:
        write_atomically(self.store.path / PUBLIC_COPY, encode_certificates(self.trust), mode=0o644)


def read_authorities(store: Store) -> Authorities | None:
    """Return what the store holds, or None if it has no CA."""
    document = store.read(AUTHORITIES)
    if document is None:
        return None
    entries = document.get("authorities")
    if not isinstance(entries, list) or not all(map(_is_entry, entries)):
        raise store.damaged(AUTHORITIES, "an authority lacks its certificate, key or state")
    parsed = [parse_certificates(entry["certificate"].encode(errors="replace")) for entry in entries]
    if not all(parsed):
        raise store.damaged(AUTHORITIES, "a CA's certificate cannot be read")
    active = [index for index, entry in enumerate(entries) if entry["state"] == "active"]
    if len(active) != 1:
        raise store.damaged(AUTHORITIES, f"{len(active)} authorities are active, and one must be")
    return Authorities(store, document, [certificates[0] for certificates in parsed], active[0])


def refuse_lost_authority(store: Store) -> None:
    """Fail if the store shows that it had a CA. The copy is written second, so it is looked for first."""
    if (store.path / PUBLIC_COPY).exists() and not (store.path / AUTHORITIES).exists():
        raise KeyfleetError(
            f"{store.path} holds {PUBLIC_COPY} but no {AUTHORITIES}, so a CA was lost or this is not a store. Restore "
            f"{AUTHORITIES}, or name another path; to start again with a new CA, delete {PUBLIC_COPY}.",
            exists=False,
        )


def write_first_authority(store: Store, signer: Signer, option: str | None) -> None:
    entry = {
        "state": "active",
        "certificate": encode_certificates([signer.certificate]).decode(),
        "key": encode_key(signer.key).decode(),
    }
    _write(store, {"authorities": [entry]}, option)


def _write(store: Store, plain: Document, option: str | None) -> None:
    seal = store.seal_under(option)
    entries = [{**entry, "key": seal.encrypt(entry["key"])} if seal else entry for entry in plain["authorities"]]
    store.write(AUTHORITIES, {**plain, "authorities": entries}, seal)


def _is_entry(entry: object) -> bool:
    return isinstance(entry, dict) and all(isinstance(entry.get(name), str) for name in ("state", "certificate", "key"))
