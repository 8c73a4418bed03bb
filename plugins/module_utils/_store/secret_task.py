"""The work of valkey_secret: generating, rotating and revoking the passwords in the store."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from .._acl.user import generate_password, hash_password, parse_hashes
from .._clock import now
from .._errors import KeyfleetError, did_you_mean
from .._lock import locked
from .ledger import Ledger, Revoked
from .passphrases import PASSPHRASE_SPEC, Passphrases
from .rotation import STEPS, Secret, advance
from .store import SECRETS, Store, with_reencryption

SPEC: dict[str, Any] = {
    "path": {"type": "path", "required": True},
    **PASSPHRASE_SPEC,
    "name": {"type": "str"},
    "names": {"type": "list", "elements": "str"},
    "generate": {"type": "bool", "default": False},
    "required": {"type": "bool", "default": True},
    "step": {"type": "str", "choices": list(STEPS)},
    "opened_by": {"type": "str"},
    "revoke": {"type": "bool", "default": False},
    "reinstate": {"type": "bool", "default": False},
    "password_hashes": {"type": "list", "elements": "str", "no_log": False},
    "revocations_of": {"type": "str"},
}
# With no_log, Ansible would blank these hashes in the result's ``revoked``, and a caller would miss them.
WITHHELD = ("password_hashes",)

_NOT_YET_MADE = ""


def run(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    if params["revocations_of"] is not None:
        return _read_revocations(params)
    names = _requested_names(params)
    _check_action(params)
    store = Store(params["path"], Passphrases(params))
    needs_store = params["revoke"] or (params["required"] and not (check_mode and params["generate"]))
    if needs_store and not store.path.is_dir():
        raise KeyfleetError(
            f"There is no store at {store.path}. Check path and the host that this task runs on; a new store is made "
            "by keyfleet.valkey.valkey_tls_pki with create.",
            exists=False,
        )
    result = _reconcile(store, names, params, write=False)
    if (outdated := store.outdated()) and not check_mode:
        store.reencrypt()
    if result["changed"] and not check_mode:
        if store.path.is_dir():
            with locked(store.path):
                result = _reconcile(store, names, params, write=True)
        else:
            warning = f"No password was generated, because there is no store at {store.path}."
            result.update(changed=False, generated=[], warnings=[warning])
    if params["name"] is not None:
        result["password"] = result["passwords"].get(params["name"])
    return with_reencryption(result, outdated)


def _read_revocations(params: dict[str, Any]) -> dict[str, Any]:
    others = ("name", "names", "generate", "step", "revoke", "reinstate", "password_hashes")
    if given := [option for option in others if params[option]]:
        raise KeyfleetError(f"revocations_of is set beside {given[0]}. Give it a task of its own.")
    name = params["revocations_of"]
    hashes = Ledger(Store(params["path"], Passphrases(params))).revoked_of(name)
    return {"changed": False, "revoked": {name: sorted(hashes)} if hashes else {}}


def _requested_names(params: dict[str, Any]) -> list[str]:
    if (params["name"] is None) == (params["names"] is None):
        raise KeyfleetError("Give either name or names.")
    names = params["names"] if params["name"] is None else [params["name"]]
    for name in names:
        if not name or not name.isprintable() or name != name.strip():
            raise KeyfleetError(f"{name!r} cannot name a secret. Give printable text with no space at either end.")
    return list(dict.fromkeys(names))


def _check_action(params: dict[str, Any]) -> None:
    if (params["step"] or params["revoke"]) and params["name"] is None:
        raise KeyfleetError("step and revoke act on one password. Give name instead of names.")
    if params["revoke"] and (params["step"] or params["generate"]):
        raise KeyfleetError("revoke is set beside step or generate. Revoke first, then run the step 'add'.")
    if params["opened_by"] and params["step"] != "add":
        raise KeyfleetError("opened_by is set, but step is not add. Remove it.")
    if params["reinstate"] and (params["revoke"] or params["step"] or params["generate"]):
        raise KeyfleetError("reinstate is set beside revoke, step or generate. Give it a task of its own.")
    if params["reinstate"] and (params["name"] is None or not params["password_hashes"]):
        raise KeyfleetError("reinstate takes hashes off the revocations of one name. Give name and password_hashes.")
    if params["password_hashes"] and not (params["revoke"] or params["reinstate"]):
        raise KeyfleetError("password_hashes is set without revoke or reinstate. Set revoke: true, or remove it.")


def _reconcile(store: Store, names: list[str], params: dict[str, Any], *, write: bool) -> dict[str, Any]:
    store.check_passphrases()
    ledger = Ledger(store)
    absent = [name for name in names if name not in ledger.entries]
    if absent and params["required"] and not (params["generate"] or params["revoke"] or params["reinstate"]):
        raise KeyfleetError(
            f"{store.path / SECRETS} has no password named '{absent[0]}'.{did_you_mean(absent[0], ledger.entries)} "
            "Check the name, or set generate to make one.",
            missing=absent,
        )
    new = absent if params["generate"] else []
    before = ledger.secrets(names), ledger.revoked()
    after = _apply(params, *before, new, generate_password if write else lambda: _NOT_YET_MADE)
    if after != before and params["passphrase"] is None:
        ledger.require_passphrase()
    seal_now = params["passphrase"] is not None and not ledger.sealed and (ledger.exists or after != before)
    result = {
        "changed": after != before or seal_now or store.needs_guarding(),
        "generated": new,
        "encrypted": ledger.sealed or seal_now,
        "diff": {
            "before": {"names": sorted(ledger.entries), "encrypted": ledger.sealed, **_summary(*before)},
            "after": {
                "names": sorted([*ledger.entries, *new]),
                "encrypted": ledger.sealed or seal_now,
                **_summary(*after),
            },
        },
        **_report(
            names, *after, strict=params["required"] and not any(params[key] for key in ("step", "revoke", "reinstate"))
        ),
    }
    if write:
        if after != before or seal_now:
            ledger.save(*after)
        store.guard()
    return {**result, "exists": (store.path / SECRETS).exists()}


def _apply(
    params: dict[str, Any], held: dict[str, Secret], revoked: Revoked, new: list[str], make: Callable[[], str]
) -> tuple[dict[str, Secret], Revoked]:
    held = {**held, **{name: Secret(make(), created=now()) for name in new}}
    name = params["name"]
    if params["step"] and name in held:
        held[name] = advance(name, held[name], params["step"], fresh=make(), now=now(), opened_by=params["opened_by"])
    if params["revoke"]:
        hashes = parse_hashes(params["password_hashes"] or [], "password_hashes") | revoked.get(name, frozenset())
        if name in held:
            hashes |= {hash_password(text) for text in (held[name].current, held[name].next) if text}
            held[name] = Secret(held[name].current, created=held[name].created)
        revoked = {**revoked, name: hashes}
    if params["reinstate"]:
        lifted = parse_hashes(params["password_hashes"], "password_hashes")
        if lifted & revoked.get(name, frozenset()):
            left = {**revoked, name: revoked[name] - lifted}
            revoked = {each: hashes for each, hashes in left.items() if hashes or each != name}
    return held, revoked


def _summary(held: Mapping[str, Secret], revoked: Revoked) -> dict[str, Any]:
    return {
        "stages": {name: secret.stage for name, secret in held.items() if secret.stage},
        "revoked": {name: len(hashes) for name, hashes in revoked.items()},
    }


def _report(names: list[str], held: Mapping[str, Secret], revoked: Revoked, *, strict: bool) -> dict[str, Any]:
    made = {name: secret for name, secret in held.items() if secret.current != _NOT_YET_MADE}
    passwords = {}
    for name, secret in made.items():
        if hash_password(secret.for_clients or "") not in revoked.get(name, ()):
            passwords[name] = secret.for_clients
        elif strict:
            raise KeyfleetError(
                f"The password of '{name}' is revoked, and no new one is ready. Run the playbook "
                "keyfleet.valkey.rotate_password for it, or this module with the steps 'add' and 'ready'."
            )
    return {
        "passwords": passwords,
        "rotations": {name: {**asdict(secret), "next": secret.next or None} for name, secret in made.items()},
        "revoked": {name: sorted(hashes) for name, hashes in revoked.items()},
        "missing": [name for name in names if name not in made],
    }
