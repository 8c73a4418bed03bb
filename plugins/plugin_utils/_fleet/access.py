"""A host's declared users and system accounts, joined with the store's passwords and revocations. Pure."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Sequence
from typing import Any
from urllib.parse import quote

from ...module_utils._acl.user import DEFAULT, generate_password, hash_password
from ...module_utils._node.accounts import EVERYTHING
from .._topology import accounts as system
from .node import Data

_NOT_YET_GENERATED = generate_password()
"""Stands for a password that the store lacks, so that a rehearsal can predict. Nobody knows it, and none keeps it."""

REVOKED_CERTIFICATES = hash_password("certificates")
"""Among a user's revoked hashes, it keeps the user off: a certificate that names it cannot be taken back."""

# Valkey 8.1.1 rewrites its file with these unescaped, and Sentinel also without quotes; the next start then fails.
_UNSAFE = {
    system.REPLICATION: re.compile(r'["\\\x00-\x1f\x7f]'),
    system.SENTINEL: re.compile(r"""["'\\\x00-\x20\x7f]"""),
}


def secret_names(hosts: Iterable[Data]) -> list[str]:
    """Return the names whose passwords the store generates."""
    names = {user["name"] for host in hosts for user in host["users"] if user["generated"]}
    return sorted(names | {name for host in hosts for name, declared in host["accounts"].items() if not declared})


def user_options(declared: Data, secrets: Data, kind: str, in_clear: Container[str] = ()) -> list[dict[str, Any]]:
    """Return an instance's ``users`` for valkey_acl_user: with hashes, and for some the passwords ``in_clear`` too."""
    entries = []
    for user in (_with_store(user, secrets) for user in declared["users"]):
        if kind == "sentinel" and user["name"] == DEFAULT:
            continue
        options = _on_sentinel(user) if kind == "sentinel" else user["options"]
        shown = user["name"] in in_clear and user["passwords"] and options.get("enabled")
        entries.append({**options, "passwords": user["passwords"]} if shown else options)
    if kind == "sentinel" and declared["instances"][kind]["lock_default"]:
        entries.append({"name": DEFAULT, "enabled": False, "rules": EVERYTHING})
    return entries


def account_options(declared: Data, secrets: Data, kind: str) -> list[dict[str, Any]]:
    """Return an instance's ``accounts`` for valkey_node."""
    return [_account(name, each, declared, kind) for name, each in _accepted(declared, secrets, kind).items()]


def revoked_hashes(secrets: Data) -> list[str]:
    return sorted({each for hashes in secrets["revoked"].values() for each in hashes})


def links(declared: Data, secrets: Data) -> dict[str, str]:
    """Return the password that the host's own links log in with, by account."""
    return {name: _for_link(name, _in_use(name, declared, secrets)) for name in declared["accounts"]}


def primary_login(declared: Data, secrets: Data) -> dict[str, str]:
    """Return the options of valkey_replica with which the server logs in to a primary, if it ever has one."""
    if upstream := declared["topology"]["upstream"]:
        return {"primary_user": upstream["user"], "primary_password": upstream["password"]}
    password = links(declared, secrets).get(system.REPLICATION)
    return {"primary_user": system.REPLICATION, "primary_password": password} if password else {}


def evidence(
    declared: Data, secrets: Data, kind: str, names: Iterable[str], trial: bool = False
) -> list[dict[str, Any]]:
    """Return the option ``users`` of valkey_acl_rotation for these names: to prove by logins, or for a ``trial``."""
    chosen, accepted = set(names), _accepted(declared, secrets, kind)
    entries = []
    for each in (*user_options(declared, secrets, kind, chosen), *account_options(declared, secrets, kind)):
        name, hashes = each["name"], each.get("password_hashes")
        if name in chosen and hashes:
            passwords = accepted.get(name, each.get("passwords"))
            entries.append({"name": name, **({"keep_hashes": hashes} if trial else {"passwords": passwords})})
    return entries


def stages(secrets: Data) -> dict[str, dict[str, Any]]:
    """Return where each generated password stands, without the passwords."""
    return {
        name: {
            "stage": entry["stage"],
            "since": entry["since"],
            "revoked": hash_password(entry["current"]) in secrets["revoked"].get(name, ()),
        }
        for name, entry in secrets["rotations"].items()
    }


def _accepted(declared: Data, secrets: Data, kind: str) -> dict[str, list[str]]:
    """Return the passwords that each of an instance's system accounts takes."""
    passwords = {name: given or _generated(name, secrets) for name, given in declared["accounts"].items()}
    here = {name: each for name, each in passwords.items() if kind == "server" or name == system.SENTINEL}
    return {name: list(dict.fromkeys([*each, *(_for_link(name, one) for one in each)])) for name, each in here.items()}


def _generated(name: str, secrets: Data) -> list[str]:
    rotation = secrets["rotations"].get(name)
    return [each for each in (rotation["current"], rotation["next"]) if each] if rotation else [_NOT_YET_GENERATED]


def _in_use(name: str, declared: Data, secrets: Data) -> str:
    """Links use the last of the declared passwords, and a generated new one from the step ``switch`` on."""
    if given := declared["accounts"][name]:
        return str(given[-1])
    switched = secrets["rotations"].get(name, {}).get("stage") == "switched"
    return _generated(name, secrets)[-1 if switched else 0]


def _for_link(name: str, password: str) -> str:
    """A password that Valkey's own files cannot keep is sent percent-encoded. The account accepts both forms."""
    return quote(password, safe="") if _UNSAFE[name].search(password) else password


def _with_store(user: Data, secrets: Data) -> Data:
    if not (user["generated"] or user["name"] in secrets["revoked"]):
        return user
    name, options = user["name"], dict(user["options"])
    passwords = _generated(name, secrets) if user["generated"] else user["passwords"]
    if user["generated"]:
        options["password_hashes"] = [hash_password(password) for password in passwords]
    if (revoked := secrets["revoked"].get(name)) and "password_hashes" in options:
        passwords = [password for password in passwords if hash_password(password) not in revoked]
        options["revoked_hashes"] = list(revoked)
        options["enabled"] = options["enabled"] and REVOKED_CERTIFICATES not in revoked
    return {**user, "options": options, "passwords": passwords}


def _on_sentinel(user: Data) -> dict[str, Any]:
    if not user["discovery"] or "state" in user["options"]:
        return {"name": user["name"], "state": "absent"}
    kept = ("name", "enabled", "certificate_only", "password_hashes", "revoked_hashes", "allow_cutover")
    return {**{key: user["options"][key] for key in kept if key in user["options"]}, "rules": system.DISCOVERY_RULES}


def _account(name: str, passwords: Sequence[str], declared: Data, kind: str) -> dict[str, Any]:
    rules = {
        ("server", system.REPLICATION): system.REPLICATION_RULES,
        ("server", system.SENTINEL): system.SENTINEL_RULES,
        ("sentinel", system.SENTINEL): system.SENTINEL_PEER_RULES,
    }
    return {
        "name": name,
        "rules": rules[kind, name],
        "rules_since": {"9.0": system.SLOT_MIGRATION_RULES} if declared["topology"]["mode"] == "cluster" else {},
        "password_hashes": [hash_password(password) for password in passwords],
        "allow_cutover": declared["allow_cutover"],
    }
