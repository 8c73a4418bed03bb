"""Configuring a running Sentinel by its own commands, each of which it saves to its file at once."""

from __future__ import annotations

import socket
from collections.abc import Mapping
from pathlib import Path

from .._acl.storage import restore_access
from .._config import process
from .._config.document import Document
from .._connection import Client, is_sentinel, pairs
from .._errors import KeyfleetError, ReplyError
from .._files import unsaved_by_server
from .._replication.address import Address, is_name
from .._servers import Feature, Release
from . import directives, stored, waits
from .declared import Declared
from .observe import monitored, observe
from .plan import Outcome, require_one_set, require_resolvable

Commands = list[list[str]]


def configure(declared: Declared, document: Document, client: Client, seconds: float, check_mode: bool) -> Outcome:
    info = client.info("server")
    _require_own_sentinel(info, document.path, client.login.address)
    if declared.coordinated and not (release := Release.from_info(info)).has(Feature.COORDINATED_FAILOVER):
        raise KeyfleetError(
            f"The Sentinel at {client.login.address} is {release}, and coordinated needs "
            f"{Feature.COORDINATED_FAILOVER.needs}. Remove it, and pause the primary with valkey_replica instead."
        )
    outcome = Outcome(running=True)
    changes = directives.differences(declared.directives, document)
    directives.require_supported(changes, Release.from_info(info), client.login.address)
    outcome.warnings = directives.check_next_start(changes, document, needed_now=False)
    outcome.pending = list(changes)
    if not any(name.startswith("tls-") for name in changes) and directives.has_stale_tls(
        document, process.start_time(info), client.login.timeout
    ):
        outcome.pending.append("tls-cert-file")

    commands = []
    sets = observe(client)
    if stored.has_stock_monitor(document, declared):
        stock = sets.pop(stored.STOCK_NAME, None)
        outcome.note(
            f"monitor {stored.STOCK_NAME}", Address.of(stock["primary"]) if stock else "only in the file", None
        )
        commands.append(["SENTINEL", "REMOVE", stored.STOCK_NAME] if stock else ["SENTINEL", "FLUSHCONFIG"])
    require_one_set(declared.name, sets, f"The Sentinel at {client.login.address}")
    seen = sets.get(declared.name)
    outcome.primary = Address.of(seen["primary"]) if seen else declared.primary
    commands += _plan_own(declared, document, client, Release.from_info(info), outcome)
    if seen:
        commands += _plan_watch(declared, document, client, outcome)
    elif declared.primary:
        commands += _plan_monitor(declared, declared.primary, outcome)
    fails_over = _plan_failover(declared, seen, client.login.address, outcome)
    if check_mode:
        return outcome

    try:
        real = document.path.resolve()
        before = real.stat()
        _send(client, commands, declared, document.path)
        outcome.warnings += restore_access(real, before) if commands else []
        watcher = waits.Watcher(client, declared.name, document, seconds)
        if declared.primary and not seen:
            watcher.await_primary()
        if fails_over:
            outcome.primary = watcher.fail_over(fails_over, declared.coordinated)
    except KeyfleetError as error:
        raise KeyfleetError(str(error), changed=outcome.result()["changed"]) from None
    return outcome


def _send(client: Client, commands: Commands, declared: Declared, path: Path) -> None:
    """In one round trip, so that Sentinel has its login before it first dials the primary."""
    try:
        client.call_many(commands, secrets=[declared.own.get("sentinel-pass", ""), declared.watch.get("auth-pass", "")])
    except ReplyError as error:
        if "Failed to save config" not in error.reply:
            raise
        raise KeyfleetError(
            f"The Sentinel at {client.login.address} has the new settings but would lose them in a restart, as it "
            f"cannot write {path}. {unsaved_by_server(path)} Then run again."
        ) from None


def _require_own_sentinel(info: Mapping[str, str], path: Path, address: str) -> None:
    if not is_sentinel(info):
        raise KeyfleetError(f"The server at {address} is not a Sentinel. Point the login options at the Sentinel.")
    if Path(info["config_file"]).resolve() != path.resolve():
        raise KeyfleetError(
            f"The Sentinel at {address} runs from {info['config_file']}, not from {path}. Correct path, or the login "
            "options."
        )


def _plan_own(declared: Declared, document: Document, client: Client, release: Release, outcome: Outcome) -> Commands:
    live = pairs(client.call("SENTINEL", "CONFIG", "GET", "*"))
    require_resolvable(declared, live, outcome.primary)
    words = _changes(declared.own, live, stored.own_values(document), outcome)
    if not release.has(Feature.SENTINEL_CONFIG_PAIRS):
        return [["SENTINEL", "CONFIG", "SET", *pair] for pair in zip(words[::2], words[1::2])]
    return [["SENTINEL", "CONFIG", "SET", *words]] if words else []


def _plan_watch(declared: Declared, document: Document, client: Client, outcome: Outcome) -> Commands:
    in_file = stored.watch_values(document, declared.name)
    # Sentinel does not report its login to the data nodes, so for that the file stands in.
    words = _changes(declared.watch, {**in_file, **monitored(client)[declared.name]}, in_file, outcome)
    if words:
        return [["SENTINEL", "SET", declared.name, *words]]
    if declared.name in stored.primaries(document):
        return []
    outcome.note(f"monitor {declared.name}", "not in the file", outcome.primary)
    return [["SENTINEL", "FLUSHCONFIG"]]


def _plan_monitor(declared: Declared, primary: Address, outcome: Outcome) -> Commands:
    try:
        if is_name(primary.host):
            socket.getaddrinfo(primary.host, primary.port)
    except (OSError, UnicodeError):
        raise KeyfleetError(
            f"primary_host '{primary.host}' does not resolve on this host. Correct it, or add the name to DNS."
        ) from None
    outcome.note(f"monitor {declared.name}", None, primary)
    return [
        ["SENTINEL", "MONITOR", declared.name, primary.host, str(primary.port), declared.watch["quorum"]],
        ["SENTINEL", "SET", declared.name, *_changes(declared.watch, {}, {}, outcome)],
    ]


def _plan_failover(
    declared: Declared, seen: Mapping[str, object] | None, address: str, outcome: Outcome
) -> Address | None:
    """Return the primary to fail over from, if there is to be a failover."""
    if declared.fail_over_from is None:
        return None
    if seen is None:
        raise KeyfleetError(
            f"The Sentinel at {address} does not monitor '{declared.name}', so it cannot fail it over. Use another "
            "Sentinel, or set this one up in an earlier task."
        )
    if declared.fail_over_from != outcome.primary:
        return None
    if not seen["known_replicas"]:
        raise KeyfleetError(
            f"The Sentinel at {address} knows no replica of {outcome.primary} to promote. Start one, and run again "
            "when Sentinel has found it, which takes up to 10 s."
        )
    outcome.note("primary", outcome.primary, "the replica that Sentinel chooses")
    return outcome.primary


def _changes(
    declared: Mapping[str, str], live: Mapping[str, str], in_file: Mapping[str, str], outcome: Outcome
) -> list[str]:
    """Record what differs live or in the file, and return it as the arguments of a command."""
    words = []
    for name, value in stored.differences(declared, live, in_file).items():
        outcome.note(name, (in_file if live.get(name) == value else live).get(name) or None, value)
        words += [name, value]
    return words
