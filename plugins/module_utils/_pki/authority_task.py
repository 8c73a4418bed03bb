"""The work of valkey_tls_pki: keep the fleet's CA in the store, and issue certificates under it."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any

from .._errors import KeyfleetError
from .._store.lock import locked
from .._store.store import AUTHORITIES, Store
from .authorities import Authorities, read_authorities, refuse_lost_authority, write_first_authority
from .backend import require_cryptography
from .certificates import current_time, encode_certificates, fingerprint, format_time, not_after
from .checks import USAGES, check_days, date_fault
from .issuing import LONGEST_SUBJECT_PART, Signer, create_authority
from .keys import KEY_TYPES
from .orders import BundleOrder, Outcome, SigningOrder, read_orders

SPEC: dict[str, Any] = {
    "path": {"type": "path", "required": True},
    "passphrase": {"type": "str", "no_log": True},
    "ca_passphrase": {"type": "str", "no_log": True},
    "create": {"type": "bool", "default": False},
    "name": {"type": "str", "default": "valkey"},
    "key_type": {"type": "str", "choices": list(KEY_TYPES), "default": "ecdsa-p256", "no_log": False},
    "ca_days": {"type": "int", "default": 3650},
    "certificates": {
        "type": "list",
        "elements": "dict",
        "default": [],
        "options": {
            "name": {"type": "str", "required": True},
            "usage": {"type": "str", "choices": list(USAGES), "default": "node"},
            "names": {"type": "list", "elements": "str", "default": []},
            "days": {"type": "int", "default": 90},
            "csr": {"type": "str"},
            "dest": {"type": "path"},
            "key_type": {"type": "str", "choices": list(KEY_TYPES), "no_log": False},
            "renew_before_days": {"type": "int"},
        },
    },
}


def run(params: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    require_cryptography()
    _check_options(params)
    orders = read_orders(params)
    store = Store(params["path"], params["passphrase"], params["ca_passphrase"])
    store.check_passphrases()
    found = _find(store, params)
    option = _sealing_option(found, params)
    now = current_time()

    # Everything is predicted first, so that whatever would be refused is refused before anything is written.
    signer = found.signer() if found and found.can_open() else None
    predicted = {order.profile.name: order.predict(found.trust if found else [], now) for order in orders}
    if found and any(outcome["reason"] for outcome in predicted.values()):
        _require_signing(found, now)
    store_changes = found is None or option != found.sealed_under or found.copy_is_stale() or store.needs_guarding()

    authorities, outcomes = found, predicted
    if not check_mode:
        if found is None or store_changes:
            authorities, store_changes = _update_store(store, params, now)
            signer = authorities.signer() if authorities.can_open() else None
        outcomes = _fill(orders, predicted, signer, authorities, now)
    return {
        "changed": store_changes or any(outcome["changed"] for outcome in outcomes.values()),
        **_describe(authorities),
        "encrypted": option is not None,
        "can_sign": signer is not None,
        "certificates": outcomes,
        "warnings": _warnings(orders, outcomes, authorities, now),
        "diff": _diff(found, authorities, option, outcomes),
    }


def _check_options(params: dict[str, Any]) -> None:
    check_days(params["ca_days"], where="ca_days")
    name = params["name"]
    if not name.isprintable() or not 0 < len(name.encode()) <= LONGEST_SUBJECT_PART:
        raise KeyfleetError(f"name: {name!r} does not fit a subject. Give 1 to {LONGEST_SUBJECT_PART} printable bytes.")


def _find(store: Store, params: dict[str, Any]) -> Authorities | None:
    refuse_lost_authority(store)
    found = read_authorities(store)
    if found is None and not params["create"]:
        raise KeyfleetError(
            f"There is no CA in {store.path}. If the fleet has one, check path and the host that this task runs on, or "
            "restore the store; for a new fleet, set create.",
            exists=False,
        )
    return found


def _sealing_option(found: Authorities | None, params: dict[str, Any]) -> str | None:
    """Return the option that the key belongs under. A run that is given less never weakens the encryption."""
    present = found.sealed_under if found else None
    if params["ca_passphrase"] is None:
        return present or ("passphrase" if params["passphrase"] else None)
    if found and not found.can_open():
        raise KeyfleetError(
            f"The CA's key in {found.store.path} is encrypted under passphrase. Give that too, to move the key under "
            "ca_passphrase."
        )
    return "ca_passphrase"


def _require_signing(found: Authorities, now: datetime) -> None:
    if fault := date_fault(found.certificate, now):
        raise KeyfleetError(
            f"The CA in {found.store.path} {fault}, so it cannot sign. Check this host's clock; a CA that has ended "
            "must be replaced by a new store."
        )
    if found.sealed_under and not found.can_open():
        raise found.store.needs_passphrase(AUTHORITIES, found.sealed_under)


def _update_store(store: Store, params: dict[str, Any], now: datetime) -> tuple[Authorities, bool]:
    """Return the store's authorities and whether this run changed it, looking again once the lock is held."""
    store.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(store.path):
        store.check_passphrases()
        found = _find(store, params)
        option = _sealing_option(found, params)
        changed = found is None or option != found.sealed_under
        if found is None:
            signer = create_authority(params["name"], params["key_type"], params["ca_days"], now)
            write_first_authority(store, signer, option)
        elif option and changed:
            found.reseal(option)
        stored = read_authorities(store)
        if stored is None:
            raise store.damaged(AUTHORITIES, "it vanished during this run")
        if stored.copy_is_stale() or store.needs_guarding():
            changed = True
            stored.write_copy()
            store.guard()
    return stored, changed


def _fill(
    orders: list[SigningOrder | BundleOrder],
    predicted: dict[str, Outcome],
    signer: Signer | None,
    authorities: Authorities | None,
    now: datetime,
) -> dict[str, Outcome]:
    due = [order for order in orders if predicted[order.profile.name]["changed"]]
    if authorities is None or not due:
        return predicted
    # The CA may be another run's, made and sealed while this one waited for the lock.
    if any(outcome["reason"] for outcome in predicted.values()):
        _require_signing(authorities, now)
    return {**predicted, **{order.profile.name: order.fill(signer, authorities.trust, now) for order in due}}


def _describe(authorities: Authorities | None) -> dict[str, Any]:
    if authorities is None:
        return {"exists": False, "ca": None, "trust": None}
    certificate = authorities.certificate
    return {
        "exists": True,
        "ca": {
            "certificate": encode_certificates([certificate]).decode(),
            "fingerprint": fingerprint(certificate),
            "not_after": format_time(not_after(certificate)),
        },
        "trust": encode_certificates(authorities.trust).decode(),
    }


def _warnings(
    orders: list[SigningOrder | BundleOrder],
    outcomes: dict[str, Outcome],
    authorities: Authorities | None,
    now: datetime,
) -> list[str]:
    warnings = [
        f"certificates: '{order.profile.name}' is renewed by every run. Set renew_before_days below days."
        for order in orders
        if isinstance(order, BundleOrder) and order.wanted.renew_before_days >= order.profile.days
    ]
    longest = max((order.profile.days for order in orders if outcomes[order.profile.name]["reason"]), default=0)
    if authorities and longest and now + timedelta(days=longest) > (end := not_after(authorities.certificate)):
        warnings.append(f"The CA ends at {format_time(end)}, which cuts new certificates short. Plan its replacement.")
    return warnings


def _diff(
    before: Authorities | None, after: Authorities | None, option: str | None, outcomes: dict[str, Outcome]
) -> dict[str, Any]:
    changes = {name: each["reason"] or "its files need mending" for name, each in outcomes.items() if each["changed"]}
    return {
        "before": {"ca": fingerprint(before.certificate), "encrypted_under": before.sealed_under} if before else {},
        "after": {
            "ca": fingerprint(after.certificate) if after else "(new)",
            "encrypted_under": option,
            **({"certificates": changes} if changes else {}),
        },
    }
