"""The work of valkey_acl_rotation: testing logins, and finding stale connections and failed logins on one node."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from .._acl.logins import prove_login
from .._acl.overlaps import read_overlaps
from .._acl.user import SYSTEM_PREFIX, parse_hashes
from .._clock import parse_since
from .._connection import CONNECTION_SPEC, Client, Login
from .._errors import KeyfleetError
from . import trial
from .connections import close_connections, list_connections

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    "users": {
        "type": "list",
        "elements": "dict",
        "required": True,
        "options": {
            "name": {"type": "str", "required": True},
            # Raw because Ansible makes a list of a string by cutting it at commas.
            "passwords": {"type": "raw", "no_log": True},
            "keep_hashes": {"type": "list", "elements": "str", "no_log": True},
        },
    },
    "everyone": {"type": "bool", "default": False},
    "links_of": {"type": "list", "elements": "str", "default": []},
    "since": {"type": "str"},
    "overlaps_file": {"type": "path"},
    "disconnect": {"type": "str", "choices": ["none", "older", "all"], "default": "none"},
    "drain_seconds": {"type": "float", "default": 0.0},
    "watch_seconds": {"type": "float", "default": 0.0},
}


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Refuse, prove, and then list and close connections: inside the trial, if there is one."""
    _check_options(params)
    since = _openings(params)
    passwords = {user["name"]: _passwords(user) for user in params["users"]}
    kept = {
        user["name"]: parse_hashes(user["keep_hashes"], f"User '{user['name']}': keep_hashes")
        for user in params["users"]
        if user["keep_hashes"] is not None
    }
    with Client(Login.from_params(params)) as client:
        others = trial.find_others(client, kept) if params["watch_seconds"] else {}
        for name, texts in passwords.items():
            prove_login(client.login, name, texts)
        if not check_mode:
            _drain(client, {name: since[name] for name in passwords if name in since}, params["drain_seconds"])
        if check_mode or not params["watch_seconds"]:
            return {**_sweep(client, params, since, check_mode), "failures": []}
        baseline = trial.read_baseline(client)
        result = {"changed": False}
        try:
            with trial.withdrawn(client, others, kept) as signals:
                result = _sweep(client, params, since, check_mode)
                failures = trial.watch(client, baseline, passwords.keys(), params["watch_seconds"], signals)
        except KeyfleetError as error:
            error.result["changed"] = result["changed"]
            raise
        return {**result, "failures": failures}


def _drain(client: Client, since: Mapping[str, float], seconds: float) -> None:
    """Wait for the older connections to end. Those that are left are no failure here: the result lists them."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if all(each.opened > since[each.user] for each in list_connections(client, since)):
            return
        time.sleep(0.25)


def _openings(params: Mapping[str, Any]) -> dict[str, float]:
    """Return when each overlap opened. ``since`` is by another host's clock, so the later of the two times counts."""
    opened = {name: parse_since(time) for name, time in read_overlaps(params["overlaps_file"]).items()}
    if not params["since"]:
        return opened
    given = parse_since(params["since"])
    return {user["name"]: max(given, opened.get(user["name"], given)) for user in params["users"]}


def _check_options(params: Mapping[str, Any]) -> None:
    if params["drain_seconds"] and not (params["since"] or params["overlaps_file"]):
        raise KeyfleetError("drain_seconds is set, but since is not. Give the time at which the overlap opened.")
    if params["disconnect"] == "older" and not (params["since"] or params["overlaps_file"]):
        raise KeyfleetError("disconnect is older, but since is not set. Give the time at which the overlap opened.")
    for option in ("everyone", "links_of"):
        if params[option] and params["disconnect"] != "all":
            raise KeyfleetError(f"{option} is set, but disconnect is not all. Set that, or remove {option}.")
    if params["watch_seconds"] < 0:
        raise KeyfleetError("watch_seconds is negative. Give the length of the trial, or 0 for none.")
    names = [user["name"] for user in params["users"]]
    for name in names:
        if names.count(name) > 1:
            raise KeyfleetError(f"User '{name}' is listed more than once in users. Merge the entries into one.")


def _passwords(user: Mapping[str, Any]) -> list[str]:
    value = [] if user["passwords"] is None else user["passwords"]
    texts = value if isinstance(value, list) else [value]
    if not all(isinstance(text, str) and text for text in texts):
        raise KeyfleetError(f"User '{user['name']}': a password is empty or is not text. Check it, and quote it.")
    return texts


def _sweep(client: Client, params: Mapping[str, Any], since: Mapping[str, float], check_mode: bool) -> dict[str, Any]:
    names = {user["name"] for user in params["users"]}
    if params["everyone"]:
        names |= {name for name in client.call("ACL", "USERS") if not name.startswith(SYSTEM_PREFIX)}
    found = list_connections(client, names) if since or params["disconnect"] == "all" else []
    if params["links_of"]:
        found += [each for each in list_connections(client, params["links_of"]) if each.kind != "client"]
    # Ages are whole seconds, so a connection from the very second of ``since`` may be older.
    older = [connection for connection in found if connection.opened <= since.get(connection.user, -1)]
    chosen = {"none": [], "older": older, "all": found}[params["disconnect"]]
    closed = len(chosen) if check_mode else close_connections(client, chosen)
    return {
        "changed": closed > 0,
        "closed": closed,
        "connections": [connection.describe() for connection in older],
        "diff": {"before": {"connections": len(found)}, "after": {"connections": len(found) - closed}},
    }
