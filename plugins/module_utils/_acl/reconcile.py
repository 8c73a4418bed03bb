"""Bringing a server's users, live and saved, to what is declared: observe, refuse, prove, write, verify, save."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._connection import Client
from .._errors import KeyfleetError
from .._servers import Feature
from . import guards, proofs
from .aclfile import parse_users
from .declared import Command, DeclaredUser, refuse_duplicates
from .overlaps import open_overlaps, require_usable
from .plan import Step, find_idle, find_other_rules, find_undeclared, make_steps
from .report import describe_users, make_diff
from .server import Server, read_connected, read_server, refuse_during_trial
from .storage import Storage, find_storage
from .user import User


def reconcile(
    client: Client,
    users: Sequence[DeclaredUser],
    *,
    purge: bool = False,
    save: bool = True,
    overlaps_file: str | None = None,
    only_passwords: bool = False,
    stand_in: bool = False,
    check_mode: bool,
) -> dict[str, Any]:
    """Return the result of valkey_acl_user. In check mode, only commands that read are sent.

    With ``stand_in`` another login will do the real work, so what becomes of this one does not matter.
    """
    refuse_duplicates(users)
    server = read_server(client)
    storage = find_storage(client.login, server) if save else Storage(location=None)
    if not server.release.has(Feature.PRIMARY_NAMES):
        # Imported late, so that later servers pay nothing for it.
        from .older import without_later_commands

        users = [without_later_commands(user, server.catalog) for user in users]
        server = replace(server, users=_comparable(server.users, users, server))
        storage = replace(storage, users=storage.users and _comparable(storage.users, users, server))
    undeclared = find_undeclared(users, server.users, storage.users or ())
    purged = [DeclaredUser(name, None) for name in undeclared if purge]
    idle = find_idle(users, server.users)
    lingering = idle & read_connected(client) if idle else set()
    steps = make_steps([*users, *purged], server.users, storage.users, lingering, only_passwords)
    if any(step.may_be_on_trial for step in steps):
        refuse_during_trial(client)
    writes = [command for step in steps for command in step.commands(transactions=not server.is_sentinel)]
    unsaved = {step.name: step.to_save for step in steps if step.unsaved}
    # A file that cannot be seen is saved every time, or a run that ended before its save would never be finished.
    saving = save and (storage.users is None or bool(storage.damage or unsaved))

    warnings = [warning for step in steps for warning in guards.check_user(step, server)]
    needed = [*writes, *proofs.needed_commands(steps, server), *(storage.commands[:1] if saving else [])]
    if not stand_in:
        guards.check_login(steps, server, client.login.read_password(), needed)
    if saving:
        warnings += storage.check(server, unsaved, {step.name for step in steps})
    opening = [step.name for step in steps if step.opens_overlap]
    if overlaps_file and opening:
        require_usable(overlaps_file, check_mode)
    proofs.prove(client, server, steps, check_mode=check_mode)

    changed_users = [step.name for step in steps if step.changed]
    if not check_mode:
        try:
            _write(client, server, steps, writes)
            # Before the save, so that if the run is interrupted in between, the next run does both.
            if overlaps_file and opening:
                open_overlaps(overlaps_file, opening)
            if saving:
                warnings += storage.save(client, unsaved)
        except KeyfleetError as error:
            error.result["changed"] = bool(writes)
            raise
    return {
        "changed": bool(changed_users or storage.damage),
        "diff": make_diff(steps, storage.location, storage.damage),
        "users": describe_users(steps),
        "changed_users": changed_users,
        "changed_rules": find_other_rules(users, server.users),
        "adding_users": [step.name for step in steps if step.adds_password],
        "retiring_users": [step.name for step in steps if step.retires_password],
        "undeclared": undeclared,
        "saved_to": storage.location,
        "warnings": warnings,
    }


def _comparable(found: dict[str, User], users: Sequence[DeclaredUser], server: Server) -> dict[str, User]:
    if server.release.has(Feature.RULES_AS_WRITTEN):
        return found
    from .older import in_words_of

    return in_words_of({user.name: user.wanted for user in users}, found, server.catalog)


def _write(client: Client, server: Server, steps: Sequence[Step], writes: Sequence[Command]) -> None:
    if not writes:
        return
    printed = parse_users(client.call_many([*writes, ("ACL", "LIST")])[-1])
    live = _comparable(printed, [step.declared for step in steps], server)
    for step in steps:
        if live.get(step.name) != step.wanted:
            raise KeyfleetError(
                f"User '{step.name}' was written to {server.address} but reads back differently, so nothing was "
                "saved. Check whether something else manages it, and compare its rules with ACL GETUSER."
            )
