"""The work of valkey_tls_node: a key that stays on its host, a request for it, and the certificate that comes back."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path
from typing import Any

from .._crypto import require_cryptography, x509
from .._errors import KeyfleetError
from .._lock import editing, locked
from .certificates import current_time, names_of, unexpired
from .checks import Wanted
from .choice import Choice
from .directory import Access, Directory, read_file
from .holdings import Material, Pair
from .issuing import create_request, requested_key
from .keys import encode_key, generate_key, parse_key, type_of
from .layouts import Bundle, Generations
from .material import read_certificates, read_request
from .node_options import SPEC, WITHHELD, any_certificates_in, certificates_in, read_wanted

__all__ = ["SPEC", "WITHHELD", "run"]


def run(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    require_cryptography()
    wanted = read_wanted(params)
    path = Path(params["path"]).absolute()
    access = Access.look_up(params["owner"], params["group"], check_mode)

    def open_layout(*, check_mode: bool) -> Bundle | Generations:
        directory = Directory(path, access, check_mode=check_mode)
        layout = (
            Generations(directory, params["keep"] or [])
            if wanted.usage == "node"
            else Bundle(directory, "client", params["pkcs12_passphrase"], params["gitignore"])
        )
        layout.create()
        return layout

    # A first pass in check mode refuses bad input before even the directory is made.
    with editing(path, check_mode):
        result = _reconcile(open_layout(check_mode=True), wanted, params)
    if check_mode or not (result["changed"] or result["needs_certificate"]):
        return result
    real = open_layout(check_mode=False)
    with locked(path):
        return _reconcile(real, wanted, params)


def _reconcile(layout: Bundle | Generations, wanted: Wanted, params: dict[str, Any]) -> dict[str, Any]:
    directory, now = layout.directory, current_time()
    pending = f"{wanted.usage}.pending.key"
    before, request = layout.load(), params["request"]
    trust = before.trust if params["trust"] is None else certificates_in(params, "trust")
    kept = before.client_roots if params["client_roots"] is None or params["keep_client_roots"] else ()
    client_roots = list(dict.fromkeys([*kept, *any_certificates_in(params, "client_roots")]))
    anchors = [*trust, *client_roots] if wanted.usage == "client" else trust
    choice = Choice(params, anchors, now, requested_key(request, where="request") if request else None)
    own, outbound, reason = (
        (Pair(), None, None) if params["trust_only"] else choice.make(before, directory.read(pending), wanted)
    )
    also_trust = before.also_trust if params["also_trust"] is None else _local_trust(params, now, choice.warnings)
    after = Material(unexpired(trust, now) or trust, own, outbound, also_trust, client_roots, wanted.revoked)
    saved = layout.save(after)
    if isinstance(layout, Bundle) and saved.rewritten and not saved.files["pkcs12"] and directory.read(layout.archive):
        choice.warnings.append(
            f"{directory.path / layout.archive} is out of date. Give pkcs12_passphrase, or delete it."
        )
    csr = None
    if reason and request:
        csr = None if directory.check_mode else read_request(request.encode(errors="replace"), where="request")
    elif reason:
        csr = _request(directory, pending, own, wanted, params["key_type"])
    elif not params["trust_only"] and (not choice.answers_request or directory.read(pending) == own.key):
        directory.remove(pending)
    return {
        "changed": bool(directory.changes),
        "needs_certificate": reason is not None,
        "reason": reason,
        **({"csr": csr} if csr else {}),
        "installed_authorities": before.authorities,
        "certificate": after.describe(),
        "files": saved.files,
        "rewritten": saved.rewritten,
        "warnings": choice.warnings,
        "diff": {"before": _summary(before), "after": {**_summary(after), "changes": directory.changes}},
    }


def _local_trust(params: dict[str, Any], now: datetime, warnings: list[str]) -> list[x509.Certificate]:
    """A damaged file is left out, so that it cannot stop the run that would fix it."""
    found = []
    for name in params["also_trust"]:
        try:
            if Path(name).exists():
                found += read_certificates(read_file(name, where="also_trust"), where=f"also_trust ({name})")
        except KeyfleetError as error:
            warnings.append(f"{error} Until then it is not trusted.")
    return unexpired(dict.fromkeys(found), now)


def _request(directory: Directory, pending: str, present: Pair, wanted: Wanted, key_type: str) -> str | None:
    """Return a request for a new key. One that is already waiting is kept, as its request may be with a signer."""
    pem = directory.read(pending)
    key = parse_key(pem)
    if pem is None or key is None or pem == present.key or type_of(key.public_key()) != key_type:
        if directory.check_mode:
            directory.changes.append(f"write {pending}")
            return None
        key = generate_key(key_type)
        pem = encode_key(key)
    directory.put(pending, pem, 0o600)
    if directory.check_mode:
        return None
    names = wanted.names
    if names is None:
        names = [name for leaf in present.certificates[:1] for name in names_of(leaf)]
    return create_request(key, wanted.usage, names, wanted.login, wanted.login_kind)


def _summary(material: Material) -> dict[str, Any]:
    return {"authorities": material.authorities, "certificate": material.describe()}
