"""The store's ca.json, and the public copies beside it."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from typing import Any

from .._errors import KeyfleetError
from .._files import read_bytes, write_atomically
from .._store.store import AUTHORITIES, SECRETS, Store, sealed_under
from .authorities import ISSUERS, STAGES, Authority, Pending, State, StoredKey
from .certificates import encode_certificates, parse_certificates
from .chains import roots_of
from .issuing import Signer
from .keys import parse_key, same_key

PUBLIC_COPY = "ca.crt"
REQUEST = "intermediate.csr"


class AuthorityFile:
    """The file as it was when this was made. Only keys are sealed, so all else can be changed without a passphrase."""

    def __init__(self, store: Store) -> None:
        self.store = store
        # The copy is written second, so it is looked for first.
        had_authority = (store.path / PUBLIC_COPY).exists()
        self._document = store.read(AUTHORITIES) or {}
        self.sealed_under = sealed_under(self._document)
        self.state = self._parse() if self._document else State()
        self.lost = had_authority and not self.state.authorities

    def can_open(self) -> bool:
        return self.sealed_under is None or self.store.seal_of(AUTHORITIES, self._document) is not None

    def signer(self, authority: Authority) -> Signer | None:
        """Return an authority with its key; None if it has none, or its passphrase was not given."""
        if authority.key is None or (authority.key.sealed and not self.can_open()):
            return None
        key = parse_key(self._reveal(authority.key).encode(errors="replace"))
        if key is None or not same_key(key.public_key(), authority.certificates[0].public_key()):
            raise self.store.damaged(AUTHORITIES, "the CA's key is unreadable or not the key of its certificate")
        return Signer(authority.certificates, key)

    def sealing_option(self, state: State, params: dict[str, Any]) -> str | None:
        """Return the option that the keys belong under. A run that lacks a passphrase never weakens the encryption."""
        if params["ca_passphrase"] is not None:
            if not self.can_open():
                raise KeyfleetError(
                    f"The CA's key in {self.store.path} is encrypted under passphrase. Give that too (the variable "
                    "valkey_fleet_passphrase), to move the key under ca_passphrase."
                )
            return "ca_passphrase"
        option = self.sealed_under or ("passphrase" if params["passphrase"] else None)
        if any(not key.sealed and key not in _keys(self.state) for key in _keys(state)):
            option = option or sealed_under(self.store.read(SECRETS))
            if option and params[option] is None:
                raise KeyfleetError(
                    f"The store {self.store.path} is encrypted, so a key that is added must be too. Give {option} "
                    f"(the variable valkey_fleet_{option})."
                )
        return option

    def write(self, state: State, option: str | None) -> None:
        seal = self.store.seal_under(option)

        def conceal(key: StoredKey) -> str:
            if key.sealed and option == self.sealed_under:
                return key.text
            return seal.encrypt(self._reveal(key)) if seal else key.text

        def entry(authority: Authority) -> dict[str, Any]:
            root = authority.client_root
            return {
                "issuer": authority.kind,
                "certificates": encode_certificates(authority.certificates).decode(),
                "key": authority.key and conceal(authority.key),
                **({"client_root": {**entry(root), "ready": authority.client_root_ready}} if root else {}),
            }

        document = {
            "authorities": list(map(entry, state.authorities)),
            "stage": state.stage,
            "since": state.since,
            "retired": state.retired,
            "pending": state.pending and {"key": conceal(state.pending.key), "csr": state.pending.csr},
        }
        self.store.write(AUTHORITIES, document, seal.header if seal else self._document.get("encryption"))

    def stale_copies(self, now: datetime) -> dict[str, bytes | None]:
        """Return what each copy that differs should hold, if this account can fix it."""
        copies = {REQUEST: self.state.pending.csr.encode() if self.state.pending else None}
        if self.state.authorities:
            copies[PUBLIC_COPY] = encode_certificates(self.state.trust(now))
        if not self._document or not self.store.is_writable():
            return {}
        return {name: content for name, content in copies.items() if read_bytes(self.store.path / name) != content}

    def write_copies(self, now: datetime) -> None:
        for name, content in self.stale_copies(now).items():
            if content is None:
                (self.store.path / name).unlink()
            else:
                write_atomically(self.store.path / name, content, mode=0o644)

    def _reveal(self, key: StoredKey) -> str:
        return self.store.reveal(AUTHORITIES, self._document, key.text) if key.sealed else key.text

    def _parse(self) -> State:
        entries, stage, since, pending = map(self._document.get, ("authorities", "stage", "since", "pending"))
        retired = self._document.get("retired", [])
        if not isinstance(entries, list) or not isinstance(retired, list) or not _are_texts(*retired):
            raise self.store.damaged(AUTHORITIES, "its lists of authorities cannot be read")
        if pending is not None and not (
            isinstance(pending, dict) and _are_texts(pending.get("key"), pending.get("csr"))
        ):
            raise self.store.damaged(AUTHORITIES, "its request for an intermediate CA cannot be read")
        counts = (2,) if stage else (0, 1) if pending else (1,)
        if stage not in (None, *STAGES) or len(entries) not in counts:
            raise self.store.damaged(AUTHORITIES, "its authorities do not fit the stage of its rotation")
        if since is not None and not _are_texts(since):
            raise self.store.damaged(AUTHORITIES, "the time at which its rotation began cannot be read")
        waiting = Pending(self._key(pending["key"]), pending["csr"]) if pending else None
        return State(tuple(map(self._authority, entries)), stage, since, tuple(retired), waiting)

    def _authority(self, entry: Any) -> Authority:
        kind, pem, key = map((entry if isinstance(entry, dict) else {}).get, ("issuer", "certificates", "key"))
        if kind not in ISSUERS or not _are_texts(pem) or not (key is None if kind == "outside" else _are_texts(key)):
            raise self.store.damaged(AUTHORITIES, "an authority lacks its kind, certificates or key")
        certificates = parse_certificates(str(pem).encode(errors="replace"))
        if not roots_of(certificates):
            raise self.store.damaged(AUTHORITIES, "a CA's certificate cannot be read")
        authority = Authority(str(kind), tuple(certificates), self._key(key) if key else None)
        if (root := entry.get("client_root")) is None:
            return authority
        return replace(authority, client_root=self._authority(root), client_root_ready=root.get("ready") is True)

    def _key(self, text: str) -> StoredKey:
        return StoredKey(text, sealed=self.sealed_under is not None)


def _keys(state: State) -> list[StoredKey]:
    keys = [one.key for each in state.authorities for one in (each, each.client_root) if one and one.key]
    return [*keys, state.pending.key] if state.pending else keys


def _are_texts(*values: object) -> bool:
    return all(isinstance(value, str) and value for value in values)
