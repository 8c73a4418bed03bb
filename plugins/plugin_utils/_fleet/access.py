"""A host's declared users and system accounts, joined with the store's passwords and revocations. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import quote

from ...module_utils._acl.user import DEFAULT, SYSTEM_PREFIX, hash_password
from ...module_utils._node.accounts import EVERYTHING
from ...module_utils._store.secret_task import generate_password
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


def resolve(declared: Data, secrets: Data, kind: str) -> dict[str, Any]:
    """Return an instance's ``users`` (for valkey_acl_user), ``accounts`` (for valkey_node), the password that its own
    ``links`` log in with by account, and every known password of each name in ``logins``."""
    users = [_with_store(user, secrets) for user in declared["users"]]
    options = [user["options"] for user in users]
    if kind == "sentinel":
        options = [_on_sentinel(user) for user in users if user["name"] != DEFAULT]
        if declared["instances"][kind]["lock_default"]:
            options.append({"name": DEFAULT, "enabled": False, "rules": EVERYTHING})
    passwords = {name: given or _generated(name, secrets) for name, given in declared["accounts"].items()}
    here = {name: each for name, each in passwords.items() if kind == "server" or name == system.SENTINEL}
    accepted = {
        name: list(dict.fromkeys([*each, *(_for_link(name, one) for one in each)])) for name, each in here.items()
    }
    links = {name: _for_link(name, _in_use(name, declared, secrets)) for name in passwords}
    present = {each["name"] for each in options if each.get("enabled")}
    return {
        "users": options,
        "accounts": [_account(name, each, declared, kind) for name, each in accepted.items()],
        "links": links,
        "primary_login": _primary_login(declared["topology"]["upstream"], links),
        "logins": {**{user["name"]: user["passwords"] for user in users if user["name"] in present}, **accepted},
        "revoked_hashes": sorted({each for hashes in secrets["revoked"].values() for each in hashes}),
    }


def evidence(access: Data, names: Iterable[str], purpose: str = "proof") -> list[dict[str, Any]]:
    """Return the option ``users`` of valkey_acl_rotation for these names.

    The ``purpose`` is a ``proof`` by logins; that and the ``opening`` of the users' overlaps; or a ``trial``. System
    accounts need no such note, as their links are made to reconnect.
    """
    chosen = set(names)
    entries = []
    for each in (*access["users"], *access["accounts"]):
        name, hashes = each["name"], each.get("password_hashes")
        if name not in chosen or not hashes:
            continue
        opens = purpose == "opening" and len(hashes) > 1 and not name.startswith(SYSTEM_PREFIX)
        proof = {"passwords": access["logins"].get(name), "opens_overlap": opens}
        entries.append({"name": name, **({"keep_hashes": hashes} if purpose == "trial" else proof)})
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


def _primary_login(upstream: Data | None, links: Data) -> dict[str, str]:
    if upstream:
        return {"primary_user": upstream["user"], "primary_password": upstream["password"]}
    password = links.get(system.REPLICATION)
    return {"primary_user": system.REPLICATION, "primary_password": password} if password else {}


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


def _with_store(user: Data, secrets: Data) -> dict[str, Any]:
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
