"""An instance's users, live and saved, with each password replaced by a digest under the audit's key."""

from __future__ import annotations

import hmac
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._acl.aclfile import parse_users, read_users
from .._acl.commands import Catalog, assumed_catalog
from .._acl.older import in_fixed_order, in_words_of
from .._acl.roles import Roles, all_rights
from .._acl.rules import Rights
from .._acl.server import Server
from .._acl.storage import find_storage
from .._acl.user import DEFAULT, User, hash_password, parse_words
from .._config.document import Document
from .._connection import Login
from .._errors import KeyfleetError
from .._servers import Feature


def digest(key: str, user: str, password_hash: str) -> str:
    """Equal for one user's password on all nodes in one audit. Without the key, no guess can be tried against it."""
    return hmac.new(key.encode(), f"{password_hash} {user}".encode(errors="surrogateescape"), "sha256").hexdigest()[:32]


def describe_users(users: Mapping[str, User], roles: Roles, catalog: Catalog | None, key: str) -> list[dict[str, Any]]:
    """``catalog`` is None for a server that cannot be asked."""
    return [_describe(name, user, all_rights(user, roles), catalog, key) for name, user in sorted(users.items())]


def describe_live_users(server: Server, key: str) -> list[dict[str, Any]]:
    users = server.users
    if not server.release.has(Feature.RULES_AS_WRITTEN):
        users = {name: in_fixed_order(user) for name, user in users.items()}
    return describe_users(users, server.roles, server.catalog, key)


def _describe(name: str, user: User, whole: Rights | None, catalog: Catalog | None, key: str) -> dict[str, Any]:
    rights = whole or user.rights
    catalog = catalog or assumed_catalog(replace(rights, roles=user.rights.roles))
    return {
        "name": name,
        "enabled": user.enabled,
        "nopass": user.nopass,
        "passwords": sorted(digest(key, name, each) for each in user.hashes),
        "understood": whole is not None,
        "rules": str(user.rights) if user.readable else "(not understood)",
        "unrestricted": rights.unrestricted,
        "admin": catalog.admin_commands(rights),
        "migrate": "migrate" in catalog.commands and catalog.allows(rights, "migrate"),
    }


def stored_users(document: Document, stored: Mapping[str, str]) -> dict[str, User]:
    """Return the users that the next start would have."""
    if stored.get("aclfile"):
        users = read_users(Path(stored.get("dir", ""), stored["aclfile"]))
    else:
        users = parse_users([" ".join(["user", *entry.arguments]) for entry in document.named("user")])
    return _with_default(users, stored)


def _with_default(users: Mapping[str, User], stored: Mapping[str, str]) -> dict[str, User]:
    """An ACL file without ``default`` opens the server, whatever requirepass says."""
    password = not stored.get("aclfile") and stored.get("requirepass")
    login = f"#{hash_password(password)}" if password else "nopass"
    return {DEFAULT: parse_words(["on", login, "~*", "&*", "+@all"]), **users}


def accepts(user: User | None, password: str | None) -> bool:
    if user is None or not user.enabled:
        return False
    return user.nopass or (password is not None and hash_password(password) in user.hashes)


def compare_with_saved(login: Login, server: Server, stored: Mapping[str, str]) -> dict[str, Any]:
    """Return the names that a restart would change, or why the saved users would not load at all."""
    try:
        storage = find_storage(login, server)
    except KeyfleetError as error:
        return {"users_damage": str(error)}
    saved = server.users if storage.users is None else _with_default(storage.users, stored)
    if not server.release.has(Feature.RULES_AS_WRITTEN):
        saved = in_words_of(server.users, saved, server.catalog)
    roles = server.roles if storage.users is None else storage.roles
    unsaved = {name for name in {*saved, *server.users} if saved.get(name) != server.users.get(name)}
    unsaved |= {name for name, user in server.users.items() if all_rights(user, roles) != server.rights_of(user)}
    return {
        "unsaved_users": sorted(unsaved),
        "users_damage": storage.damage and f"{storage.location}: {storage.damage}.",
    }
