"""The work of valkey_tls_pki: keep the fleet's authorities in the store, and issue certificates under them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from .._crypto import require_cryptography
from .._errors import KeyfleetError
from .._files import make_directory
from .._lock import locked
from .._store.passphrases import PASSPHRASE_SPEC, Passphrases
from .._store.store import AUTHORITIES, Store, with_reencryption
from .authorities import ISSUERS, Authority, State
from .authority_file import PUBLIC_COPY, REQUEST, AuthorityFile
from .certificates import current_time, encode_certificates, fingerprint, format_time
from .checks import USAGES, check_days
from .clients import Entry, describe_clients, new_entries, read_clients, record, standing
from .issuers import read_declared
from .keys import KEY_TYPES
from .names import LOGIN_KINDS, LONGEST_SUBJECT_PART
from .orders import Outcome, read_orders
from .revoking import describe_revoked, find_named, read_revoked, record_revoked, refuse_revoked_keys
from .signing import Signing
from .steps import STEPS, advance

SPEC: dict[str, Any] = {
    "path": {"type": "path", "required": True},
    **PASSPHRASE_SPEC,
    "ca_passphrase": {"type": "str", "no_log": True},
    "previous_ca_passphrase": {"type": "str", "no_log": True},
    "create": {"type": "bool", "default": False},
    "name": {"type": "str", "default": "valkey"},
    "key_type": {"type": "str", "choices": list(KEY_TYPES), "default": "ecdsa-p256", "no_log": False},
    "ca_days": {"type": "int", "default": 3650},
    "issuer": {"type": "str", "choices": list(ISSUERS)},
    "issuer_cert": {"type": "str"},
    "issuer_chain": {"type": "str"},
    "issuer_key": {"type": "str", "no_log": True},
    "issuer_key_file": {"type": "path", "no_log": False},
    "issuer_key_passphrase": {"type": "str", "no_log": False},
    "step": {"type": "str", "choices": list(STEPS)},
    "previous": {"type": "str"},
    "record": {"type": "bool", "default": True},
    "client_root": {"type": "str", "choices": ["present", "ready"]},
    "revoke": {"type": "dict", "options": {name: {"type": "str"} for name in ("serial", "name", "certificate")}},
    "certificates": {
        "type": "list",
        "elements": "dict",
        "default": [],
        "options": {
            "name": {"type": "str", "required": True},
            "usage": {"type": "str", "choices": list(USAGES), "default": "node"},
            "names": {"type": "list", "elements": "str", "default": []},
            "days": {"type": "int", "default": 90},
            "hours": {"type": "int"},
            "authority": {"type": "str", "choices": ["new", "old"]},
            "revocable": {"type": "bool", "default": False},
            "user": {"type": "str"},
            "login": {"type": "str"},
            "login_kind": {"type": "str", "choices": list(LOGIN_KINDS), "default": "cn"},
            "place": {"type": "str"},
            "record": {"type": "bool"},
            "csr": {"type": "str"},
            "dest": {"type": "path"},
            "key_type": {"type": "str", "choices": list(KEY_TYPES), "no_log": False},
            "renew_before_days": {"type": "int"},
        },
    },
}
# With no_log, a short passphrase would be blanked wherever it occurs in a returned certificate.
WITHHELD = ("issuer_cert", "issuer_chain", "issuer_key_passphrase")


@dataclass(frozen=True)
class _Plan:
    signing: Signing
    option: str | None
    """The option that the keys belong under."""
    rewrite: bool
    tidy: bool


def run(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    require_cryptography()
    _check_options(params)
    orders = read_orders(params)
    store = Store(params["path"], Passphrases(params))
    now = current_time()

    # Everything is predicted first, so that whatever would be refused is refused before anything is written.
    plan = _plan(store, params, now)
    before, clients = plan.signing.file, read_clients(store, now)
    revoked = read_revoked(store, now)
    named = find_named(params["revoke"], clients, plan.signing.state, now) if params["revoke"] else []
    refuse_revoked_keys(orders, [*revoked, *named])
    outcomes = plan.signing.predict(orders)
    if (outdated := store.outdated()) and not check_mode:
        store.reencrypt()
    if not check_mode and (plan.rewrite or plan.tidy):
        plan = _update_store(store, params, now)
    signing = plan.signing
    if not check_mode:
        outcomes = signing.fill(orders)
    news = new_entries(orders, outcomes, signing.state, clients)
    recording = bool(news) and store.is_writable()
    if recording and not check_mode:
        record(store, news, now)
        clients = read_clients(store, now)
    serials = {each.serial for each in revoked}
    revoking = [each for each in named if _is_revocable(each, signing.state) and each.serial not in serials]
    if revoking and not check_mode:
        record_revoked(store, revoking, signing.state, now)
    revoked = [each for each in (*revoked, *revoking) if _is_revocable(each, signing.state)]
    described = _describe(signing)
    issued = any(outcome["changed"] for outcome in outcomes.values())
    result = {
        "changed": plan.rewrite or plan.tidy or recording or bool(revoking) or issued,
        **described,
        "encrypted": plan.option is not None,
        "certificates": outcomes,
        "clients": describe_clients((each for each in clients if not each.replaced), signing.state, revoked),
        "replaced_clients": describe_clients((each for each in clients if each.replaced), signing.state, revoked),
        "revoked": describe_revoked(revoked, signing.state),
        "named": describe_revoked(named, signing.state),
        "warnings": signing.warnings(orders, outcomes),
        "diff": _diff(before, plan, outcomes, known=described["ca"] is not None),
    }
    return with_reencryption(result, outdated)


def _is_revocable(entry: Entry, state: State) -> bool:
    """One under a CA that the fleet has left needs no revocation."""
    return entry.intermediate is not None and standing(entry, state) != "retired"


def _check_options(params: dict[str, Any]) -> None:
    check_days(params["ca_days"], where="ca_days")
    name = params["name"]
    if not name.isprintable() or not 0 < len(name.encode()) <= LONGEST_SUBJECT_PART:
        raise KeyfleetError(f"name: {name!r} does not fit a subject. Give 1 to {LONGEST_SUBJECT_PART} printable bytes.")
    if params["previous"] is not None and not (params["step"] == "add" and params["create"]):
        raise KeyfleetError("previous starts a new store in a rotation. Set create and the step 'add', or remove it.")


def _plan(store: Store, params: dict[str, Any], now: datetime) -> _Plan:
    store.check_passphrases()
    file = AuthorityFile(store)
    if file.lost and params["previous"] is None:
        raise KeyfleetError(
            f"{store.path} holds {PUBLIC_COPY} but no CA in {AUTHORITIES}, so a CA was lost or this is not a store. "
            f"Restore {AUTHORITIES}, name another path, or move the fleet to a new CA with keyfleet.valkey.rotate_ca; "
            f"to start again with a new fleet, delete {PUBLIC_COPY}.",
            exists=False,
            request=_request(file, file.state),
        )
    declared = read_declared(params, file.state)
    if not (file.state.authorities or params["create"]):
        if declared.kind == "outside" and declared.authority and params["step"] != "add":
            unstored = advance(State((declared.authority,)), declared, params, now)
            return _Plan(Signing(file, unstored, "current", now), None, rewrite=False, tidy=False)
        if params["step"] or not file.state.pending:
            raise KeyfleetError(
                f"There is no CA in {store.path}. If the fleet has one, check path and the host that this task runs "
                "on, or restore the store; for a new fleet, set create.",
                exists=False,
            )
    state = advance(file.state, declared, params, now)
    option = file.sealing_option(state, params)
    role = declared.role_in(state) if state.authorities else "current"
    rewrite = state != file.state or option != file.sealed_under
    return _Plan(
        Signing(file, state, role, now), option, rewrite, bool(file.stale_copies(now)) or store.needs_guarding()
    )


def _update_store(store: Store, params: dict[str, Any], now: datetime) -> _Plan:
    """Return what was done and what the store then holds, reading it again once the lock is held."""
    make_directory(store.path, 0o700)
    with locked(store.path):
        plan = _plan(store, params, now)
        if plan.rewrite:
            plan.signing.file.write(plan.signing.state, plan.option)
        stored = AuthorityFile(store)
        stored.write_copies(now)
        store.guard()
    return replace(plan, signing=replace(plan.signing, file=stored, state=stored.state))


def _describe(signing: Signing) -> dict[str, Any]:
    file, state, now = signing.file, signing.state, signing.now
    exists = bool(file.state.authorities)
    result = {
        **dict.fromkeys(("ca", "client_ca", "trust", "rotation")),
        "exists": exists,
        "can_sign": False,
        "declared": signing.role,
        "retired": list(state.retired),
        "request": _request(file, state),
    }
    # A root that check mode generated and did not store is not shown as the fleet's CA.
    if not state.authorities or (not exists and state.authorities[0].kind == "fleet"):
        return result
    shown = {authority: _describe_authority(authority, file, now) for authority in state.authorities}
    roles = {role: shown[authority] for role, authority in state.roles().items()}
    return {
        **result,
        "ca": shown[state.signing("node")],
        "client_ca": shown[state.signing("client")],
        "can_sign": shown[state.signing("node")]["can_sign"],
        "trust": encode_certificates(state.trust(now)).decode(),
        "rotation": {"stage": state.stage, "since": state.since, **roles} if state.stage else None,
    }


def _describe_authority(authority: Authority, file: AuthorityFile, now: datetime) -> dict[str, Any]:
    # Nor is a client root that check mode generated.
    roots = [
        each for each in file.state.client_roots() if authority.client_root and each in authority.client_root.roots
    ]
    return {
        "client_root": encode_certificates(roots).decode() or None,
        "client_root_ready": bool(roots) and authority.client_root_ready,
        "issuer": authority.kind,
        "certificate": encode_certificates(authority.issuers).decode(),
        "chain": encode_certificates(authority.intermediates).decode(),
        "fingerprint": fingerprint(authority.certificates[0]),
        "not_after": format_time(authority.end(now)),
        "expired": now >= authority.end(now),
        "roots": authority.root_fingerprints,
        "can_sign": file.signer(authority) is not None and authority.date_fault(now) is None,
    }


def _request(file: AuthorityFile, state: State) -> dict[str, str | None] | None:
    """Check mode shows no request for a key that it has not stored."""
    stored = file.state.pending
    return {"csr": stored.csr if stored else None, "path": str(file.store.path / REQUEST)} if state.pending else None


def _diff(before: AuthorityFile, plan: _Plan, outcomes: dict[str, Outcome], *, known: bool) -> dict[str, Any]:
    def summary(state: State, option: str | None) -> dict[str, Any]:
        authorities = {role: fingerprint(authority.certificates[0]) for role, authority in state.roles().items()}
        shown = {"ca": authorities, "stage": state.stage, "request": bool(state.pending), "encrypted_under": option}
        roots = ["ready" if each.client_root_ready else "present" for each in state.authorities if each.client_root]
        return {**shown, **({"client_roots": roots} if roots else {})}

    changes = {name: each["reason"] or "its files need fixing" for name, each in outcomes.items() if each["changed"]}
    return {
        "before": summary(before.state, before.sealed_under),
        "after": {
            **summary(plan.signing.state, plan.option),
            **({} if known else {"ca": "(new)"}),
            **({"certificates": changes} if changes else {}),
        },
    }
