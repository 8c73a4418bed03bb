"""valkey_clients: which applications get which user's files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._acl.user import DEFAULT
from ...module_utils._errors import KeyfleetError, did_you_mean
from .._model.spec import ClientSpec, UserSpec
from . import values
from .context import Context
from .variables import ACCOUNT, SERVICE


def _pattern(value: Any) -> str:
    return ",".join(values.words(value)) if isinstance(value, list) and value else values.text(value)


def _services(value: Any) -> list[str]:
    return list(dict.fromkeys(SERVICE(name).removesuffix(".service") for name in values.words(value)))


def _directory(value: Any) -> str:
    path = values.node_path(value)
    if {".", ".."} & set(path.split("/")):
        raise ValueError("an absolute path without . or ..")
    return path


KEYS: dict[str, values.Parser] = {
    "hosts": _pattern,
    "user": values.text,
    "path": _directory,
    "owner": values.optional(ACCOUNT),
    "group": values.optional(ACCOUNT),
    "services": _services,
    "tasks": values.optional(values.text),
    "revocable": values.optional(values.boolean),
}


def build_clients(variables: Mapping[str, Any], users: Sequence[UserSpec], context: Context) -> list[ClientSpec]:
    clients = []
    for number, entry in enumerate(variables["valkey_clients"], 1):
        try:
            clients.append(_build(entry, variables, context))
            _require_login(clients[-1].user, users, variables)
        except KeyfleetError as error:
            raise KeyfleetError(f"valkey_clients, entry {number}: {error}") from None
    return clients


def is_revocable(asked: bool | None, name: str, variables: Mapping[str, Any]) -> bool:
    """A single client may opt out of valkey_tls_revocable_clients, but not in."""
    if asked and not variables["valkey_tls_revocable_clients"]:
        raise KeyfleetError(f"{name} needs a root that the nodes trust. Set valkey_tls_revocable_clients: true.")
    return bool(variables["valkey_tls_revocable_clients"]) and asked is not False


def _build(entry: Mapping[str, Any], variables: Mapping[str, Any], context: Context) -> ClientSpec:
    if unknown := next((key for key in entry if key not in KEYS), None):
        advice = did_you_mean(unknown, KEYS) or f" The keys are {', '.join(KEYS)}."
        raise KeyfleetError(f"there is no key '{unknown}'.{advice}")
    given = {}
    for key, parser in KEYS.items():
        try:
            given[key] = parser(entry.get(key))
        except ValueError as error:
            raise KeyfleetError(f"{key} is {'not valid' if key in entry else 'missing'}. Give it {error}.") from None
    tasks = given["tasks"] and context.locate(given["tasks"])
    if tasks and context.read(tasks) is None:
        raise KeyfleetError(f"tasks: cannot read {tasks}. Name a task file on the controller.")
    if variables["valkey_tls_issuer"] == "files" and variables["valkey_tls_client_auth"] == "required":
        raise KeyfleetError(
            "with valkey_tls_issuer: files, nothing here can sign a client's certificate. Use another issuer, or set "
            "valkey_tls_client_auth: optional."
        )
    revocable = is_revocable(given["revocable"], "revocable", variables)
    return ClientSpec(**{**given, "owner": given["owner"] or "root", "tasks": tasks, "revocable": revocable})


def _require_login(name: str, users: Sequence[UserSpec], variables: Mapping[str, Any]) -> None:
    enabled = {user.name: user for user in users if user.enabled}
    if (user := enabled.get(name)) is None:
        hint = did_you_mean(name, enabled) or " Declare it, or remove this entry."
        raise KeyfleetError(f"'{name}' is not an enabled user of valkey_acl_users.{hint}")
    if not (user.passwords or user.generated or user.certificate_only or user.nopass):
        raise KeyfleetError(
            f"'{name}' has only password_hashes, so there is no password to deliver. Give it passwords."
        )
    if any("\0" in password for password in user.passwords):
        raise KeyfleetError(f"a password of '{name}' holds a NUL, which no environment can. Choose another.")
    if variables["valkey_topology_mode"] == "sentinel" and not user.discovery:
        advice = "Declare a user with" if name == DEFAULT else "Give that user"
        raise KeyfleetError(f"'{name}' may not ask the Sentinels for the primary. {advice} client: true.")
