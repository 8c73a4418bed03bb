"""valkey_acl_users and ``default`` as options of valkey_acl_user, with hashes in place of passwords. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._acl.declared import DeclaredUser, parse_user, refuse_duplicates
from ...module_utils._acl.user import DEFAULT
from ...module_utils._errors import KeyfleetError
from ...module_utils._node.accounts import EVERYTHING
from . import values

_OPEN = f"{EVERYTHING} -acl -flushall -flushdb -keys -@admin"


def declare_users(variables: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the users to reconcile, ``default`` among them unless it is unmanaged."""
    try:
        pairs = [_declare(entry, variables) for entry in variables["valkey_acl_users"]]
        refuse_duplicates([user for user, _options in pairs])
    except KeyfleetError as error:
        raise KeyfleetError(f"valkey_acl_users: {error}") from None
    default = _declare_default(variables)
    return [options for _user, options in pairs] + ([_options(parse_user(default), default)] if default else [])


def _declare(entry: Mapping[str, Any], variables: Mapping[str, Any]) -> tuple[DeclaredUser, dict[str, Any]]:
    options = {"allow_cutover": variables["valkey_acl_allow_cutover"], **entry}
    if "passwords" in options:
        try:
            options["passwords"] = values.passwords(options["passwords"])
        except ValueError as error:
            raise KeyfleetError(f"User '{entry.get('name')}': passwords is not valid. Give it {error}.") from None
    user = parse_user(options)
    if user.name == DEFAULT:
        raise KeyfleetError("'default' cannot be declared here. Set valkey_acl_default_user.")
    if user.certificate_only:
        raise KeyfleetError(f"User '{user.name}': the roles do not map certificates to users. Give it a password.")
    if user.wanted and user.wanted.nopass:
        raise KeyfleetError(f"User '{user.name}': nopass would let any client log in as it. Give it a password.")
    return user, _options(user, options)


def _declare_default(variables: Mapping[str, Any]) -> dict[str, Any] | None:
    mode, passwords = variables["valkey_acl_default_user"], variables["valkey_acl_default_passwords"]
    if bool(passwords) != (mode == "password"):
        raise KeyfleetError(
            "valkey_acl_default_user: password and valkey_acl_default_passwords go together. Set both, or neither."
        )
    modes: dict[str, dict[str, Any]] = {
        "locked": {"enabled": False, "rules": EVERYTHING},
        "password": {"passwords": passwords, "rules": EVERYTHING, "allow_admin": True},
        "open": {"nopass": True, "rules": _OPEN},
    }
    if mode not in modes:
        return None
    return {"name": DEFAULT, "allow_cutover": variables["valkey_acl_allow_cutover"], **modes[mode]}


def _options(user: DeclaredUser, given: Mapping[str, Any]) -> dict[str, Any]:
    if user.wanted is None:
        return {"name": user.name, "state": "absent"}
    claims = {
        key: [given[key]] if isinstance(given[key], str) else given[key] for key in ("can", "cannot") if key in given
    }
    return {
        "name": user.name,
        "enabled": user.wanted.enabled,
        "rules": given.get("rules"),
        "password_hashes": sorted(user.wanted.hashes),
        "nopass": user.wanted.nopass,
        "allow_admin": user.allow_admin,
        "allow_cutover": user.allow_cutover,
        "disconnect": user.disconnect,
        **claims,
    }
