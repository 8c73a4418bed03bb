"""The issuer that valkey_tls_pki's options declare: reading it, finding it in the store, and bringing it in."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from .._crypto import x509
from .._errors import KeyfleetError
from .authorities import Authority, State, StoredKey
from .certificates import fingerprint, subject_of
from .chains import ChainError, is_authority, pick_leaf, roots_of, signing_fault, trace_chain
from .directory import read_file
from .issuing import requested_key
from .keys import encode_key, same_key
from .limits import purpose_fault
from .material import find_key, read_certificates, read_key

if TYPE_CHECKING:
    from .keys import PrivateKey

_OPTIONS = ("issuer_cert", "issuer_chain", "issuer_key", "issuer_key_file", "issuer_key_passphrase")
_TAKES = {"fleet": (), "intermediate": _OPTIONS, "outside": ("issuer_chain",)}


@dataclass(frozen=True)
class Declared:
    kind: str
    authority: Authority | None = None
    """None where the options name only a kind. Its dates are not checked, so that an ended CA can still be named."""

    def role_in(self, state: State) -> str:
        """Return which stored authority this describes."""
        return next((role for role, stored in state.roles().items() if self._describes(stored)), "other")

    def _describes(self, stored: Authority) -> bool:
        own = self.authority
        if own is None or stored.kind != self.kind:
            return stored.kind == self.kind
        same_signer = self.kind == "outside" or _signs_alike(own, stored)
        return same_signer and set(own.roots) == set(stored.roots)

    def refresh(self, state: State, now: datetime) -> State:
        """Return the state with the declared certificates in place of those of the authority that they describe."""
        stored = state.roles().get(self.role_in(state))
        if self.authority is None or stored is None or stored.certificates == self.authority.certificates:
            return state
        if self.kind != "outside":
            require_in_date(self.authority, now)
        renewed = replace(stored, certificates=self.authority.certificates)
        return replace(state, authorities=tuple(renewed if each is stored else each for each in state.authorities))


def read_declared(params: dict[str, Any], state: State) -> Declared:
    stored = state.authorities[-1].kind if state.authorities else "intermediate" if state.pending else "fleet"
    kind = params["issuer"] or stored
    for option in _OPTIONS:
        if params[option] and option not in _TAKES[kind]:
            raise KeyfleetError(f"{option} is set, but the issuer '{kind}' does not take it. Set issuer, or remove it.")
    if kind == "outside" and params["issuer_chain"]:
        return Declared(kind, outside_authority(params, "issuer_chain"))
    if params["issuer_cert"]:
        return Declared(kind, _intermediate(params))
    if params["issuer_key"] or params["issuer_key_file"]:
        raise KeyfleetError("The issuer's key is given without its certificate. Give issuer_cert too.")
    return Declared(kind)


def outside_authority(params: dict[str, Any], option: str) -> Authority:
    certificates = sorted(filter(is_authority, _certificates(params, option)), key=fingerprint)
    if not (roots := roots_of(certificates)):
        raise KeyfleetError(f"{option} holds no root CA, and Valkey trusts nothing without one. Add the root.")
    return Authority("outside", tuple(dict.fromkeys([*roots, *certificates])))


def require_in_date(authority: Authority, now: datetime) -> None:
    if fault := authority.date_fault(now):
        raise KeyfleetError(
            f"The declared issuer cannot be used: {fault}. Check this host's clock, or give a current CA."
        )


def with_key(authority: Authority, state: State) -> Authority:
    """Return an authority with the key that it needs: its own, that of the waiting request, or a stored one."""
    if authority.key or authority.kind == "outside":
        return authority
    public_key = authority.certificates[0].public_key()
    if state.pending and same_key(requested_key(state.pending.csr, where="The store's request"), public_key):
        return replace(authority, key=state.pending.key)
    for stored in state.authorities:
        if stored.key and _signs_alike(authority, stored):
            return replace(authority, key=stored.key)
    raise KeyfleetError(
        "issuer_cert does not match a key in the store. Give issuer_key or issuer_key_file; or leave issuer_cert out, "
        "and have the request that is returned signed."
    )


def _signs_alike(first: Authority, second: Authority) -> bool:
    return same_key(first.certificates[0].public_key(), second.certificates[0].public_key())


def _certificates(params: dict[str, Any], option: str) -> list[x509.Certificate]:
    data = params[option].encode(errors="replace")
    return read_certificates(data, where=option, passphrase=params["issuer_key_passphrase"])


def _key(params: dict[str, Any]) -> PrivateKey | None:
    text, name, passphrase = params["issuer_key"], params["issuer_key_file"], params["issuer_key_passphrase"]
    if text and name:
        raise KeyfleetError("issuer_key and issuer_key_file are both set. Remove one of them.")
    if name:
        return read_key(
            read_file(name, where="issuer_key_file"), where=f"issuer_key_file ({name})", passphrase=passphrase
        )
    if text:
        return read_key(text.encode(errors="replace"), where="issuer_key", passphrase=passphrase)
    return find_key(params["issuer_cert"].encode(errors="replace"), where="issuer_cert", passphrase=passphrase)


def _intermediate(params: dict[str, Any]) -> Authority:
    given, key = _certificates(params, "issuer_cert"), _key(params)
    pool = [*given, *(_certificates(params, "issuer_chain") if params["issuer_chain"] else ())]
    try:
        signing = pick_leaf(given, key)
    except KeyfleetError as error:
        raise KeyfleetError(f"issuer_cert: {error}") from None
    if fault := signing_fault(signing):
        raise KeyfleetError(f"issuer_cert: '{subject_of(signing)}' {fault}. Have it signed as a subordinate CA.")
    try:
        chain = trace_chain(signing, pool, roots_of(pool))
    except ChainError as error:
        raise KeyfleetError(
            f"issuer_cert: {error.fault}. Give every CA above it, and the root, in issuer_chain."
        ) from None
    if fault := purpose_fault(chain, "serverAuth") or purpose_fault(chain, "clientAuth"):
        raise KeyfleetError(
            f"issuer_cert: {fault}, which would break mutual TLS. Use a chain that allows serverAuth and clientAuth."
        )
    return Authority("intermediate", tuple(chain), StoredKey(encode_key(key).decode()) if key else None)
