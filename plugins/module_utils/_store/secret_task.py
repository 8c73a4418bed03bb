"""The work of valkey_secret: generated passwords, kept in the store's secrets.json."""

from __future__ import annotations

import secrets
from typing import Any

from .._errors import KeyfleetError, did_you_mean
from .lock import locked
from .store import AUTHORITIES, SECRETS, Document, Store, sealed_under

SPEC: dict[str, Any] = {
    "path": {"type": "path", "required": True},
    "passphrase": {"type": "str", "no_log": True},
    "name": {"type": "str"},
    "names": {"type": "list", "elements": "str"},
    "generate": {"type": "bool", "default": False},
    "required": {"type": "bool", "default": True},
}


def run(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    names = _requested_names(params)
    store = Store(params["path"], params["passphrase"])
    if not store.path.is_dir() and params["required"] and not (check_mode and params["generate"]):
        raise KeyfleetError(
            f"There is no store at {store.path}. Check path and the host that this task runs on; a new store is made "
            "by keyfleet.valkey.valkey_tls_pki with create.",
            exists=False,
        )
    result = _reconcile(store, names, params, write=False)
    if result["changed"] and not check_mode:
        if store.path.is_dir():
            with locked(store.path):
                result = _reconcile(store, names, params, write=True)
        else:
            warning = f"No password was generated, because there is no store at {store.path}."
            result.update(changed=False, generated=[], warnings=[warning])
    if params["name"] is not None:
        result["password"] = result["passwords"].get(params["name"])
    return result


def generate_password() -> str:
    """Return 256 random bits as URL-safe text that no command line takes for an option."""
    while (password := secrets.token_urlsafe(32)).startswith("-"):
        continue
    return password


def _requested_names(params: dict[str, Any]) -> list[str]:
    if (params["name"] is None) == (params["names"] is None):
        raise KeyfleetError("Give either name or names.")
    names = params["names"] if params["name"] is None else [params["name"]]
    for name in names:
        if not name or not name.isprintable() or name != name.strip():
            raise KeyfleetError(f"{name!r} cannot name a secret. Give printable text with no space at either end.")
    return list(dict.fromkeys(names))


def _reconcile(store: Store, names: list[str], params: dict[str, Any], *, write: bool) -> dict[str, Any]:
    store.check_passphrases()
    document = store.read(SECRETS)
    entries = _entries(store, document)
    absent = [name for name in names if name not in entries]
    if absent and params["required"] and not params["generate"]:
        raise KeyfleetError(
            f"{store.path / SECRETS} has no password named '{absent[0]}'.{did_you_mean(absent[0], entries)} "
            "Check the name, or set generate to make one.",
            missing=absent,
        )
    new = absent if params["generate"] else []
    was_sealed = sealed_under(document) is not None
    if new and was_sealed and params["passphrase"] is None:
        raise store.needs_passphrase(SECRETS, "passphrase")
    if new and params["passphrase"] is None and sealed_under(store.read(AUTHORITIES)) == "passphrase":
        raise KeyfleetError(f"The store {store.path} is encrypted, so a new password must be too. Give passphrase.")
    seal_now = params["passphrase"] is not None and not was_sealed and bool(document or new)
    result = {
        "changed": bool(new) or seal_now or store.needs_guarding(),
        "generated": new,
        "encrypted": was_sealed or seal_now,
        "diff": {
            "before": {"names": sorted(entries), "encrypted": was_sealed},
            "after": {"names": sorted([*entries, *new]), "encrypted": was_sealed or seal_now},
        },
    }
    passwords = _reveal(store, document, names)
    if write:
        if new or seal_now:
            passwords.update({name: generate_password() for name in new})
            _save(store, document, {name: passwords[name] for name in new})
        store.guard()
    return {
        **result,
        "passwords": passwords,
        "missing": [name for name in names if name not in passwords],
        "exists": (store.path / SECRETS).exists(),
    }


def _entries(store: Store, document: Document | None) -> dict[str, dict[str, Any]]:
    entries = document.get("secrets") if document else {}
    if not isinstance(entries, dict) or not all(
        isinstance(entry, dict) and isinstance(entry.get("current"), str) and entry["current"]
        for entry in entries.values()
    ):
        raise store.damaged(SECRETS, "an entry has no password")
    return entries


def _reveal(store: Store, document: Document | None, names: list[str]) -> dict[str, str]:
    if document is None:
        return {}
    entries = document["secrets"]
    return {name: store.reveal(SECRETS, document, entries[name]["current"]) for name in names if name in entries}


def _save(store: Store, document: Document | None, new: dict[str, str]) -> None:
    """Add passwords and seal the plain ones. Sealed entries keep their text, so that a commit shows only the news."""
    entries = dict(_entries(store, document))
    plain = new if sealed_under(document) else {**_reveal(store, document, list(entries)), **new}
    seal = store.seal_under("passphrase")
    for name, password in plain.items():
        entries[name] = {**entries.get(name, {}), "current": seal.encrypt(password) if seal else password}
    store.write(SECRETS, {**(document or {}), "secrets": entries}, seal)
