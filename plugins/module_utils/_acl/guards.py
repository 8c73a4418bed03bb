"""The refusals that depend on what the server has. All are made before the first write. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from .._errors import CutoverError, KeyfleetError, UnknownNameError
from .commands import refuse_escalation, refuse_escalation_by_role, spell
from .declared import Command
from .plan import Step
from .roles import ROLE
from .server import Server
from .user import DEFAULT, User, hash_password, is_loadable, split_line

_INSPECTION_COMMANDS = ("acl|whoami", "acl|list", "acl|cat", "info")


def check_user(step: Step, server: Server) -> list[str]:
    """Refuse a change that the server cannot take or that would do harm; return warnings about the rest."""
    if step.wanted is None:
        return []
    _check_vocabulary(step.name, step.wanted, server)
    if step.wanted.enabled and not step.declared.allow_admin:
        refuse_escalation(step.name, step.wanted.rights, server.catalog)
        for role in step.wanted.rights.roles:
            refuse_escalation_by_role(step.name, role, server.roles[role], server.catalog)
    if _is_cutover(step, step.wanted) and not step.declared.allow_cutover:
        raise CutoverError(
            f"User '{step.name}' would lose all its passwords on {server.address} at once, so its clients could not "
            "reconnect. List the old and the new password together until they have moved, or set allow_cutover: true."
        )
    warnings = []
    rights = server.rights_of(step.wanted) or step.wanted.rights
    if step.name == DEFAULT and server.config.get("appendonly") == "yes" and not rights.unrestricted:
        problem = (
            f"The server at {server.address} replays its append-only file with the rights of 'default', so narrow "
            "rules lose data at a restart. Give it the rules '~* &* +@all', and lock it with enabled: false."
        )
        if step.changes_rights:
            raise KeyfleetError(problem)
        warnings.append(problem)
    if step.declared.certificate_only and server.config and "tls-auth-clients-user" not in server.config:
        warnings.append(
            f"User '{step.name}' is certificate_only, but version {server.version} at {server.address} cannot map "
            "certificates to users, so nobody can log in as it. That needs Valkey 9."
        )
    return warnings


def _check_vocabulary(name: str, wanted: User, server: Server) -> None:
    unknown = server.catalog.find_unknown(wanted.rights)
    if unknown:
        kind = "Sentinel" if server.is_sentinel else "server"
        raise UnknownNameError(
            f"User '{name}': the {kind} at {server.address} (version {server.version}) does not know "
            + server.catalog.describe_unknown(unknown),
            unknown[1:],
        )
    if any(selector.databases is not None for selector in wanted.rights.selectors) and not server.dialect.databases:
        raise KeyfleetError(
            f"User '{name}': db= and resetdbs need Valkey 9.1, and the server at {server.address} has version "
            f"{server.version}. Remove the rule, or run the playbook upgrade with a later version."
        )
    if wanted.rights.roles and not server.dialect.roles:
        raise KeyfleetError(
            f"User '{name}': role= needs Valkey 9.2, and the server at {server.address} has version {server.version}. "
            "Give the user the role's rules instead, or run the playbook upgrade with a later version."
        )
    if missing := [role for role in wanted.rights.roles if role not in server.roles]:
        raise KeyfleetError(
            f"User '{name}': the server at {server.address} has no role '{missing[0]}'. Create it there with ACL "
            "SETROLE and save it, or give the user the role's rules instead."
        )


def _is_cutover(step: Step, wanted: User) -> bool:
    if not (step.live and step.live.enabled and step.live.hashes - step.declared.revoked):
        return False
    if not wanted.enabled or wanted.nopass:
        return False
    # Going back to a password that is still in the file repairs drift: a restart would do the same.
    return wanted.hashes.isdisjoint(step.live.hashes | (step.saved.hashes if step.saved else frozenset()))


def check_login(steps: Sequence[Step], server: Server, password: str | None, commands: Iterable[Command]) -> None:
    """Refuse unless the login may send ``commands``, and can come back afterwards to run the same task."""
    name = server.login_name
    current = server.users[name]
    needed = sorted({server.catalog.name_of(command) for command in commands})
    missing = _lacking(current, needed, server)
    if missing:
        raise KeyfleetError(
            f"The login '{name}' may not run {missing} on {server.address}, which this task needs. "
            "Grant that, or log in as another user."
        )
    step = next((step for step in steps if step.name == name and step.changes_live), None)
    harm = _harm(current, step.wanted, server, password, needed) if step else ""
    if harm:
        raise KeyfleetError(
            f"User '{name}' is this task's own login on {server.address}, and would be locked out: {harm}. "
            "Change its options, or create another administrator and log in as that."
        )


def _harm(current: User, wanted: User | None, server: Server, password: str | None, needed: Sequence[str]) -> str:
    if wanted is None:
        return "it would be deleted"
    if not wanted.enabled:
        return "it would be disabled"
    if password is not None and not wanted.nopass and hash_password(password) not in wanted.hashes:
        return "the password that it logged in with is not among those declared"
    if password is None and server.login_name == DEFAULT and current.nopass and not wanted.nopass:
        return "it would need a password and login_password is not set (the new one is accepted already)"
    missing = _lacking(wanted, sorted({*needed, *_INSPECTION_COMMANDS, "acl|setuser"}), server)
    return f"it could no longer run {missing}" if missing else ""


def _lacking(user: User, commands: Sequence[str], server: Server) -> str:
    """Rights that are not understood are left to the server to judge."""
    rights = server.rights_of(user)
    return ", ".join(spell(command) for command in commands if rights and not server.catalog.allows(rights, command))


def check_bystanders(server: Server, managed: Collection[str], *, as_directives: bool) -> None:
    """Refuse to have the server save a user, made by someone else, that it could not load at its next start."""
    for name, words in filter(None, map(split_line, server.lines)):
        if name in managed:
            continue
        garbled = as_directives and (not name or _has_quote([name, *words]))
        if garbled or not (server.users[name].readable or is_loadable(words)):
            raise KeyfleetError(
                f"The server at {server.address} saves all users at once, and its user '{name}' has a name or rules "
                "that it could not load again. Declare that user with sound rules, or delete it with ACL DELUSER."
            )
    for name, words in filter(None, (split_line(line, ROLE) for line in server.lines)):
        if (as_directives and _has_quote(words)) or not is_loadable(words):
            raise KeyfleetError(
                f"The server at {server.address} saves all roles with its users, and its role '{name}' has rules that "
                "it could not load again. Correct them with ACL SETROLE."
            )


def _has_quote(words: Iterable[str]) -> bool:
    return any(quote in word for word in words for quote in "'\"")
