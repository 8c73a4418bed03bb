"""Proving ``can`` and ``cannot`` with ACL DRYRUN, which executes nothing, before any rule goes live."""

from __future__ import annotations

import secrets
import shlex
from collections.abc import Sequence
from typing import Any

from .._connection import Client
from .._errors import KeyfleetError, ReplyError
from .commands import Catalog
from .declared import Command
from .plan import Step
from .rules import Rights, fold
from .server import Server
from .user import SYSTEM_PREFIX

Claim = tuple[Command, bool]


def needed_commands(steps: Sequence[Step], server: Server) -> list[Command]:
    """Return the kinds of command that a real run's proofs send."""
    claiming = [step for step in steps if _claims(step)]
    commands: list[Command] = [("ACL", "DRYRUN")] if claiming else []
    if any(step.changes_rights for step in claiming):
        commands += [("ACL", "SETUSER"), ("ACL", "DELUSER"), *([] if server.is_sentinel else [("MULTI",), ("EXEC",)])]
    return commands


def prove(client: Client, server: Server, steps: Sequence[Step], *, check_mode: bool) -> None:
    """Fail at the first claim that is false. Check mode may not write, so it tests new rules only in part."""
    claiming = [step for step in steps if _claims(step)]
    _check_commands(client, server, claiming)
    standing = [step for step in claiming if not step.changes_rights]
    replies = iter(client.call_many(command for step in standing for command in _dry_runs(step, step.name)))
    for step in standing:
        _verify_claims(step, [next(replies) for claim in _claims(step)], step.name, server)
    changing = [(step, step.wanted.rights) for step in claiming if step.changes_rights and step.wanted]
    if check_mode:
        for step, _own in changing:
            if rights := step.wanted and server.rights_of(step.wanted):
                verdicts = [_foresee(rights, command, server.catalog) for command, allowed in _claims(step)]
                _verify_claims(step, verdicts, "", server)
    else:
        _prove_on_scratch_user(client, server, changing)


def _claims(step: Step) -> list[Claim]:
    return [(command, True) for command in step.declared.can] + [(command, False) for command in step.declared.cannot]


def _dry_runs(step: Step, name: str) -> list[Command]:
    return [("ACL", "DRYRUN", name, *command) for command, allowed in _claims(step)]


def _check_commands(client: Client, server: Server, steps: Sequence[Step]) -> None:
    """An unknown command or a wrong number of arguments is an error for any user, so the login can stand in."""
    owners = {command: step.name for step in reversed(steps) for command, allowed in _claims(step)}
    replies = client.try_many(("ACL", "DRYRUN", server.login_name, *command) for command in owners)
    for (command, name), reply in zip(owners.items(), replies):
        if isinstance(reply, ReplyError):
            raise KeyfleetError(
                f"User '{name}': the server at {server.address} cannot test '{shlex.join(command)}': {reply.reply}. "
                "In can and cannot, write whole commands with their arguments."
            )


def _prove_on_scratch_user(client: Client, server: Server, changing: Sequence[tuple[Step, Rights]]) -> None:
    """The scratch user is off and has no password, and in a transaction no other client ever sees it."""
    name = f"{SYSTEM_PREFIX}scratch-{secrets.token_hex(4)}"
    batches: list[list[Command]] = []
    for step, rights in changing:
        batch = [("ACL", "SETUSER", name, "reset", *rights.arguments()), *_dry_runs(step, name)]
        batch.append(("ACL", "DELUSER", name))
        batches.append(batch if server.is_sentinel else [("MULTI",), *batch, ("EXEC",)])
    replies = iter(client.call_many(command for batch in batches for command in batch))
    for (step, _rights), batch in zip(changing, batches):
        answers = [next(replies) for command in batch]
        _verify_claims(step, (answers if server.is_sentinel else answers[-1])[1:-1], name, server)


def _foresee(rights: Rights, command: Command, catalog: Catalog) -> str | None:
    """Return DRYRUN's verdict where command rules decide it, and None where patterns would have to be matched."""
    name = catalog.name_of(command)
    arguments = command[1 + name.count("|") :]
    first = fold(arguments[0]) if arguments else ""
    selectors = [selector for selector in rights.selectors if catalog.selector_allows(selector, name, first)]
    if not selectors:
        return f"No rule grants the '{name}' command"
    if any(selector.reaches_all_data or (not arguments and selector.databases is None) for selector in selectors):
        return "OK"
    return None


def _verify_claims(step: Step, verdicts: Sequence[Any], stand_in: str, server: Server) -> None:
    for (command, allowed), verdict in zip(_claims(step), verdicts):
        if verdict is None or (verdict == "OK") == allowed:
            continue
        if allowed:
            reason = verdict.replace(f"User {stand_in} ", "It ", 1)
            problem = f"deny '{shlex.join(command)}', which is listed in can. {reason}"
        else:
            problem = f"allow '{shlex.join(command)}', which is listed in cannot"
        raise KeyfleetError(
            f"User '{step.name}': its rules {problem}. Nothing was changed on {server.address}; correct the rules "
            "or the list."
        )
