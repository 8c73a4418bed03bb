"""The work of valkey_tls_node: a key that stays on its host, a request for it, and the certificate that comes back."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from .._errors import KeyfleetError
from .._store.lock import locked
from .backend import require_cryptography
from .certificates import current_time, describe, encode_certificates, names_of, require_certificates
from .checks import USAGES, Wanted, check_days, find_fault, renewal_reason
from .directory import Access, Directory
from .issuing import create_request
from .keys import KEY_TYPES, encode_key, generate_key, parse_key, same_key, type_of
from .layouts import Bundle, Generations, Material
from .names import normalise_names

SPEC: dict[str, Any] = {
    "path": {"type": "path", "required": True},
    "usage": {"type": "str", "choices": list(USAGES), "default": "node"},
    "names": {"type": "list", "elements": "str"},
    "trust": {"type": "str"},
    "certificate": {"type": "str"},
    "key_type": {"type": "str", "choices": list(KEY_TYPES), "default": "ecdsa-p256", "no_log": False},
    "renew_before_days": {"type": "int", "default": 30},
    "owner": {"type": "str"},
    "group": {"type": "str"},
    "keep": {"type": "list", "elements": "path", "default": []},
}


def run(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    require_cryptography()
    wanted = Wanted(
        usage=params["usage"],
        names=None if params["names"] is None else normalise_names(params["names"]),
        key_type=params["key_type"],
        renew_before_days=check_days(params["renew_before_days"], where="renew_before_days", least=0),
    )
    if params["keep"] and wanted.usage == "client":
        raise KeyfleetError("keep is set, but a client's files have no older generations. Remove keep.")
    path = Path(params["path"]).absolute()
    access = Access.look_up(params["owner"], params["group"], check_mode)

    def open_layout(*, rehearse: bool) -> Bundle | Generations:
        directory = Directory(path, access, rehearse=rehearse)
        layout = Generations(directory, params["keep"] or []) if wanted.usage == "node" else Bundle(directory, "client")
        layout.create()
        return layout

    # Rehearsing first refuses bad input before even the directory is made, and spares an ordinary run the lock.
    result = _reconcile(open_layout(rehearse=True), wanted, params)
    if check_mode or not (result["changed"] or result["needs_certificate"]):
        return result
    real = open_layout(rehearse=False)
    with locked(path):
        return _reconcile(real, wanted, params)


def _reconcile(layout: Bundle | Generations, wanted: Wanted, params: dict[str, Any]) -> dict[str, Any]:
    directory, now = layout.directory, current_time()
    pending = f"{wanted.usage}.pending.key"
    after = before = layout.load()
    if params["trust"] is not None:
        after = replace(before, trust=require_certificates(params["trust"].encode(), where="trust"))
    reason = None
    warnings: list[str] = []
    if params["certificate"] is None:
        reason = after.reason_to_replace(wanted, now)
    else:
        after, warnings = _accept(params["certificate"], after, directory.read(pending), wanted, directory.path, now)
    saved = layout.save(after)
    csr = None
    if reason:
        csr = _request(directory, pending, after, wanted)
    elif params["certificate"] is None or directory.read(pending) == after.key:
        directory.remove(pending)
    return {
        "changed": bool(directory.changes),
        "needs_certificate": reason is not None,
        "reason": reason,
        **({"csr": csr} if csr else {}),
        "installed_authorities": before.authorities,
        "certificate": _summary(after)["certificate"],
        "files": saved.files,
        "rewritten": saved.rewritten,
        "warnings": warnings,
        "diff": {"before": _summary(before), "after": {**_summary(after), "changes": directory.changes}},
    }


def _accept(
    pem: str, present: Material, pending_key: bytes | None, wanted: Wanted, path: Path, now: datetime
) -> tuple[Material, list[str]]:
    """Return the material with a signed certificate and its key in it, and warnings; or fail naming the fault."""
    leaf, *others = require_certificates(pem.encode(), where="certificate")
    if others:
        raise KeyfleetError("certificate holds several certificates. Give the signed one alone, and its CA in trust.")
    if not present.trust:
        raise KeyfleetError(f"No CA is installed in {path} to check the certificate against. Give trust.")
    for key_pem in (pending_key, present.key):
        key = parse_key(key_pem)
        if key is not None and same_key(key.public_key(), leaf.public_key()):
            break
    else:
        raise KeyfleetError(
            f"The certificate does not match a key in {path}, so nothing was installed. Run without certificate, and "
            "have the request that is returned signed."
        )
    if fault := find_fault(leaf, key, present.trust, wanted, now):
        raise KeyfleetError(
            f"Nothing was installed in {path}: {fault}. Check trust and this host's clock, and have the request "
            "signed with the usage and names that this task is given."
        )
    due = renewal_reason(leaf, present.trust, wanted, now)
    warnings = [f"{path}: {due}, so every run will renew it. Lower renew_before_days."] if due else []
    return Material(present.trust, encode_certificates([leaf]), key_pem), warnings


def _request(directory: Directory, pending: str, present: Material, wanted: Wanted) -> str | None:
    """Return a request for a new key. One that is already waiting is kept, as its request may be with a signer."""
    pem = directory.read(pending)
    key = parse_key(pem)
    if pem is None or key is None or pem == present.key or type_of(key.public_key()) != wanted.key_type:
        if directory.rehearse:
            directory.changes.append(f"write {pending}")
            return None
        key = generate_key(wanted.key_type)
        pem = encode_key(key)
    directory.put(pending, pem, 0o600)
    if directory.rehearse:
        return None
    installed_names = names_of(leaf) if (leaf := present.leaf) else []
    return create_request(key, wanted.usage, installed_names if wanted.names is None else wanted.names)


def _summary(material: Material) -> dict[str, Any]:
    leaf = material.leaf
    return {"authorities": material.authorities, "certificate": describe(leaf) if leaf else None}
