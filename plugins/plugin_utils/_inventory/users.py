"""Who may log in: valkey_acl_users, ``default`` and the system accounts. Pure."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...module_utils._acl.declared import (
    USER_SPEC,
    DeclaredUser,
    parse_name,
    parse_user,
    parse_users,
    refuse_duplicates,
)
from ...module_utils._acl.user import DEFAULT, EVERYTHING
from ...module_utils._errors import KeyfleetError, closest
from ...module_utils._limits import PASSWORD, PASSWORDS, USERS
from ...module_utils._pki.names import LONGEST_SUBJECT_PART
from .._model.spec import UserSpec
from .._topology.accounts import REPLICATION, SENTINEL
from . import values
from .profiles import PROFILES, client_rules, sentinel_rules

_EXTRAS: dict[str, values.Parser] = {
    "profile": values.optional(values.choice(*PROFILES)),
    "client": values.optional(values.boolean),
    "generate_password": values.optional(values.boolean),
    "sentinel_discovery": values.optional(values.boolean),
}
_NOT_IN_ROLES = ("nopass", "revoked_hashes")
_OPEN = f"{EVERYTHING} -acl -flushall -flushdb -keys -@admin"
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:[!-~]+")
_SOME_HASH = "0" * 64


def build_users(variables: Mapping[str, Any]) -> list[UserSpec]:
    """Return the users to reconcile, ``default`` among them unless it is unmanaged."""
    given, default, declared = variables["valkey_acl_users"], _declare_default(variables), []

    def declare(options: Mapping[str, Any]) -> DeclaredUser:
        user, entry = _declare(options, variables)
        declared.append(entry)
        return user

    try:
        USERS.check(len(given) + len(default), "With 'default', the list" if default else "The list")
        refuse_duplicates(parse_users(given, declare))
    except KeyfleetError as error:
        raise KeyfleetError(f"valkey_acl_users: {error}") from None
    return declared + default


def build_accounts(variables: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return the declared passwords of each system account that the topology needs. With none, one is generated."""
    mode = variables["valkey_topology_mode"]
    needed = {REPLICATION: mode != "standalone", SENTINEL: mode == "sentinel"}
    sources = {REPLICATION: "valkey_acl_replication_passwords", SENTINEL: "valkey_acl_sentinel_passwords"}
    return {name: _strong(variables[each], each, variables) for name, each in sources.items() if needed[name]}


def _declare(entry: Mapping[str, Any], variables: Mapping[str, Any]) -> tuple[DeclaredUser, UserSpec]:
    name = parse_name(entry.get("name"))
    if name == DEFAULT:
        raise KeyfleetError("'default' cannot be declared here. Set valkey_acl_default_user.")
    extras = _read_extras(name, entry, variables)
    options = {key: value for key, value in entry.items() if key not in _EXTRAS}
    if options.get("allow_cutover") is None:
        options["allow_cutover"] = variables["valkey_acl_allow_cutover"]
    options["passwords"] = _strong(extras["passwords"], f"User '{name}'", variables)
    if extras["certificate_only"]:
        _check_certificate_user(name, extras, variables["valkey_tls_certificate_user"])
    elif extras["generate_password"]:
        if options["passwords"] or options.get("password_hashes"):
            raise KeyfleetError(f"User '{name}': generate_password and a declared password contradict. Keep one.")
        options["password_hashes"] = [_SOME_HASH]
    elif not (options["passwords"] or options.get("password_hashes")) and _may_log_in(options):
        raise KeyfleetError(
            f"User '{name}' has no password. Set passwords, password_hashes, generate_password or certificate_only, "
            "and check that the variable which holds it is not empty."
        )
    # Only the user's own rules are checked for admin commands, since the replica profile itself has some.
    user = parse_user(options)
    mode, profile, client = variables["valkey_topology_mode"], extras["profile"], bool(extras["client"])
    if user.wanted and (profile or client):
        rules = options.get("rules") or []
        before, after = [PROFILES[profile]] if profile else [], [client_rules(mode)] if client else []
        options["rules"] = [*before, *([rules] if isinstance(rules, str) else rules), *after]
        options["allow_admin"] = user.allow_admin or profile == "replica"
        user = parse_user(options)
    on_sentinels = sentinel_rules(profile, client, extras["sentinel_discovery"]) if mode == "sentinel" else ""
    return user, replace(_spec(user, options, bool(extras["generate_password"]), on_sentinels), client=client)


def _check_certificate_user(name: str, extras: Mapping[str, Any], mapping: str) -> None:
    if extras["generate_password"]:
        problem = "certificate_only and generate_password contradict. Keep one."
    elif mapping == "off":
        problem = "certificate_only needs valkey_tls_certificate_user: cn or uri, and Valkey 9. Set it."
    elif mapping == "uri" and not _URI.fullmatch(name):
        problem = "with valkey_tls_certificate_user: uri, the name is the URI. Write it like spiffe://example.com/app."
    elif mapping == "cn" and len(name) > LONGEST_SUBJECT_PART:
        problem = f"a certificate's CN has at most {LONGEST_SUBJECT_PART} characters. Shorten the name."
    else:
        return
    raise KeyfleetError(f"User '{name}': {problem}")


def _may_log_in(options: Mapping[str, Any]) -> bool:
    wanted = parse_user({**options, "password_hashes": [_SOME_HASH]}).wanted
    return bool(wanted and wanted.enabled)


def _read_extras(name: str, entry: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
    for key in map(str, entry):
        if key in _NOT_IN_ROLES:
            raise KeyfleetError(f"User '{name}': the roles do not take {key}. Give the user a password.")
        if key not in _EXTRAS and key not in USER_SPEC and (match := closest(key, [*_EXTRAS, *USER_SPEC])):
            raise KeyfleetError(f"User '{name}': there is no option '{key}'. Did you mean '{match}'?")
    extras = {}
    for key, parser in {
        **_EXTRAS,
        "passwords": values.passwords,
        "certificate_only": values.optional(values.boolean),
    }.items():
        try:
            extras[key] = parser(entry.get(key))
        except ValueError as error:
            raise KeyfleetError(f"User '{name}': {key} is not valid. Give it {error}.") from None
    if extras["sentinel_discovery"] and variables["valkey_topology_mode"] != "sentinel":
        raise KeyfleetError(f"User '{name}': sentinel_discovery needs valkey_topology_mode: sentinel. Remove it.")
    return extras


def _strong(passwords: list[str], whose: str, variables: Mapping[str, Any]) -> list[str]:
    PASSWORDS.check(len(passwords), whose)
    PASSWORD.check(max((len(each.encode(errors="replace")) for each in passwords), default=0), f"{whose}: a password")
    least = variables["valkey_acl_min_password_length"]
    if any(len(password) < least for password in passwords):
        raise KeyfleetError(
            f"{whose}: a password is shorter than {least} characters, and Valkey keeps only a fast, unsalted hash. "
            "Use a longer one, or lower valkey_acl_min_password_length."
        )
    return passwords


def _declare_default(variables: Mapping[str, Any]) -> list[UserSpec]:
    mode = variables["valkey_acl_default_user"]
    passwords = _strong(variables["valkey_acl_default_passwords"], "valkey_acl_default_passwords", variables)
    if bool(passwords) != (mode == "password"):
        raise KeyfleetError(
            "valkey_acl_default_user: password and valkey_acl_default_passwords go together. Set both, or neither."
        )
    cuts_off = variables["valkey_acl_allow_cutover"] and bool(variables["valkey_acl_disconnect"])
    modes: dict[str, dict[str, Any]] = {
        "locked": {"enabled": False, "rules": EVERYTHING},
        "password": {"passwords": passwords, "rules": EVERYTHING, "allow_admin": True, "disconnect": cuts_off},
        "open": {"nopass": True, "rules": _OPEN},
    }
    if mode not in modes:
        return []
    options = {"name": DEFAULT, "allow_cutover": variables["valkey_acl_allow_cutover"], **modes[mode]}
    return [_spec(parse_user(options), options)]


def _spec(user: DeclaredUser, given: Mapping[str, Any], generated: bool = False, on_sentinels: str = "") -> UserSpec:
    if user.wanted is None:
        return UserSpec(user.name, present=False)
    proofs = {key: [given[key]] if isinstance(given.get(key), str) else given.get(key) for key in ("can", "cannot")}
    return UserSpec(
        name=user.name,
        enabled=user.wanted.enabled,
        rules=given.get("rules"),
        passwords=given.get("passwords", []),
        password_hashes=sorted(user.wanted.hashes),
        generated=generated,
        nopass=user.wanted.nopass,
        certificate_only=user.certificate_only,
        allow_admin=user.allow_admin,
        allow_cutover=user.allow_cutover,
        disconnect=user.disconnect,
        can=proofs["can"] or (),
        cannot=proofs["cannot"] or (),
        discovery=bool(on_sentinels),
        sentinel_rules=on_sentinels,
    )
