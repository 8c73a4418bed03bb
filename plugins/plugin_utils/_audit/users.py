"""Who can log in where, and with what power. Passwords are compared as keyed digests, which go no further. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ...module_utils._acl.commands import spell
from ...module_utils._acl.revocations import REVOKED_CERTIFICATES
from ...module_utils._acl.user import DEFAULT, SYSTEM_PREFIX
from ...module_utils._audit.users import digest
from ...module_utils._node.record import OPERATOR
from .._model.spec import UserSpec
from .._wording import name_some
from .document import UserRow
from .model import Audit, Finding, Subject, blank, cli, few, names_of
from .observed import ObservedUser

DIGEST_KEY = "password digests"

_LINK_COMMANDS = {"server": {"sync", "psync"}, "sentinel": {"replicaof", "slaveof"}}
_ASPECTS = {"enabled": "is switched {}", "passwords": "has other passwords", "rules": "has other rules"}


def find_bad_users(audit: Audit) -> Iterator[Finding]:
    needs: dict[str, set[str]] = defaultdict(set)
    for subject in audit.subjects:
        for name in subject.seen.link_users:
            needs[name] |= _LINK_COMMANDS[subject.kind]
        for name in subject.spec.accounts if subject.managed else ():
            needs[name] = needs[name].union(*_LINK_COMMANDS.values())
    for subject in audit.subjects:
        declared = {user.name: user for user in subject.spec.users}
        for user in (user for user in subject.seen.users if user.enabled):
            yield from _login(subject, user)
            if not _is_meant_to_rule(subject, user.name, declared):
                yield from _power(subject, user, needs[user.name])
        if subject.serving:
            yield from _persistence(subject)
            yield from _undeclared(subject, declared)


def find_revoked(audit: Audit) -> Iterator[Finding]:
    """A stopped server's users are those of its file, which its next start would let in."""
    for name, hashes in audit.secrets.revoked.items():
        digests = {digest(audit.fleet.token(DIGEST_KEY), name, each) for each in hashes}
        for subject in audit.subjects:
            user = subject.users.get(name)
            if not (user and user.enabled):
                continue
            if digests.intersection(user.passwords):
                yield Finding("revoked-login-works", [subject.name], f"'{name}' has a password that was revoked.")
            elif REVOKED_CERTIFICATES in hashes:
                yield Finding("revoked-login-works", [subject.name], f"'{name}' was revoked, and is switched on.")


def _set_user(subject: Subject, name: str, *rules: str) -> str:
    return f"{cli('ACL', 'SETUSER', name, *rules)} && {cli(*subject.seen.save_command)}"


def _login(subject: Subject, user: ObservedUser) -> Iterator[Finding]:
    name, nodes = user.name, [subject.name]
    if user.nopass and name == DEFAULT:
        cause = "Whoever can connect is logged in as default, and any other user becomes it by RESET."
        chosen = any(each.nopass for each in subject.spec.users) and subject.kind == "server"
        # No single command: switching default off would cut off the login that has yet to save the change.
        yield Finding("default-open", nodes, cause, None, ["valkey_acl_default_user=locked"], lesser=chosen)
    elif user.nopass:
        yield Finding(
            "user-nopass", nodes, f"'{name}' has nopass.", _set_user(subject, name, "resetpass", blank("PASSWORD", ">"))
        )
    given = subject.spec.accounts.get(name) or ()
    # An account accepts a password that Valkey's files cannot keep in two spellings.
    if len(user.passwords) > 1 and len(given) != 1:
        listed = given or any(each.name == name and not each.generated for each in subject.spec.users)
        yield Finding(
            "overlap-open",
            nodes,
            f"'{name}' has {len(user.passwords)} passwords.",
            _set_user(subject, name, blank("OLD_PASSWORD", "<")),
            [] if listed else [f"valkey_acl_username={name}", "valkey_step=remove"],
            playbook="site" if listed else None,
        )


def _is_meant_to_rule(subject: Subject, name: str, declared: Mapping[str, UserSpec]) -> bool:
    """The operator, the administrator that the inventory names, and those that it declares with allow_admin."""
    operator = subject.managed and name == OPERATOR
    return operator or name == subject.spec.first_login.user or (name in declared and declared[name].allow_admin)


def _power(subject: Subject, user: ObservedUser, needed: set[str]) -> Iterator[Finding]:
    name, nodes = user.name, [subject.name]
    # Narrowing default would cost data, so that one is locked instead.
    narrowing = ["-@admin", "clearselectors"] if " (" in user.rules else ["-@admin"]
    # No rule of a user takes away what its role grants.
    has_role = " role=" in user.rules
    roles = " That includes its roles, which only ACL SETROLE narrows." if has_role else ""
    fix = None if name == DEFAULT or has_role else _set_user(subject, name, *narrowing)
    if not user.understood:
        yield Finding(
            "user-can-escalate", nodes, f"The rules of '{name}' are not understood, so they may allow it.", fix
        )
    elif granted := [spell(command) for command in user.admin if command not in needed]:
        more = f" and {len(granted) - 3} more such commands" if len(granted) > 3 else ""
        shows = "config|get" in user.admin and subject.seen.link_users and subject.kind == "server"
        leak = " CONFIG GET shows it the replication password." if shows else ""
        yield Finding("user-can-escalate", nodes, f"'{name}' may run {', '.join(granted[:3])}{more}.{leak}{roles}", fix)
    elif user.migrate and subject.seen.cluster and not needed:
        cause = f"'{name}' may run MIGRATE, and a node keeps the connection of a slot migration logged in."
        yield Finding(
            "user-can-migrate", nodes, cause + roles, None if has_role else _set_user(subject, name, "-migrate")
        )


def _persistence(subject: Subject) -> Iterator[Finding]:
    nodes, save = [subject.name], cli(*subject.seen.save_command)
    default = subject.users[DEFAULT]
    if subject.settings["appendonly"] == "yes" and default.understood and not default.unrestricted:
        cause = "The append-only file is replayed with the narrow rights of default, and transactions vanish silently."
        widen = None if default.enabled else _set_user(subject, DEFAULT, "~*", "&*", "+@all")
        yield Finding("default-narrowed-aof", nodes, cause, widen)
    if damage := subject.seen.users_damage:
        yield Finding("users-file-broken", nodes, damage, save)
    elif names := subject.seen.unsaved_users:
        yield Finding("user-unsaved", nodes, f"The running server and its file disagree on {_quoted(names)}.", save)


def _undeclared(subject: Subject, declared: Mapping[str, UserSpec]) -> Iterator[Finding]:
    """With no user declared for a node that the collection never touched, there is nothing to compare with."""
    if not subject.managed and set(declared) <= {DEFAULT}:
        return
    present = {name for name, user in declared.items() if user.present}
    own = {OPERATOR, *subject.spec.accounts} if subject.managed else {subject.spec.first_login.user}
    for name in sorted(set(subject.users) - present - own - {DEFAULT}):
        fix = f"{cli('ACL', 'DELUSER', name)} && {cli(*subject.seen.save_command)}"
        cause = f"'{name}' exists, and the inventory does not ask for it."
        yield Finding("user-undeclared", [subject.name], cause, fix, ["valkey_acl_purge=true"])


def _quoted(names: Sequence[str]) -> str:
    return name_some([f"'{name}'" for name in names])


def _variants(subjects: Sequence[Subject]) -> dict[str, list[tuple[ObservedUser, list[Subject]]]]:
    """Return each user's distinct definitions with the instances that have them, the commonest first."""
    found: dict[str, dict[object, tuple[ObservedUser, list[Subject]]]] = defaultdict(dict)
    for subject in subjects:
        for user in subject.seen.users:
            found[user.name].setdefault(tuple(_aspects(user).values()), (user, []))[1].append(subject)
    return {name: sorted(found[name].values(), key=lambda variant: -len(variant[1])) for name in sorted(found)}


def _aspects(user: ObservedUser) -> dict[str, object]:
    """Each instance's operator has a password of its own."""
    passwords = len(user.passwords) if user.name == OPERATOR else tuple(user.passwords)
    return {"enabled": user.enabled, "passwords": (user.nopass, passwords), "rules": user.rules}


def find_differing_users(families: Sequence[Sequence[Subject]]) -> Iterator[Finding]:
    for family in families:
        for kind in _LINK_COMMANDS:
            subjects = [subject for subject in family if subject.kind == kind]
            for name, variants in _variants(subjects).items():
                if name != OPERATOR:
                    yield from _differences(name, variants, subjects)


def _differences(
    name: str, variants: Sequence[tuple[ObservedUser, list[Subject]]], subjects: Sequence[Subject]
) -> Iterator[Finding]:
    (usual, holders), *others = variants
    where = few(names_of(holders))
    login = [blank("PASSWORD", ">")] if usual.nopass or usual.passwords else []
    same = ["reset", "on" if usual.enabled else "off", *login, *usual.rules.split(" ")]
    fix = _set_user(holders[0], name, *same) if usual.understood else None
    having = {subject for _user, each in variants for subject in each}
    if lacking := names_of(subject for subject in subjects if subject not in having):
        yield Finding("users-differ", lacking, f"'{name}' is missing here, but exists on {where}.", fix)
    for user, each in others:
        # A system account's rules follow the server's version.
        compared = [key for key in _ASPECTS if key != "rules" or not name.startswith(SYSTEM_PREFIX)]
        if words := [_ASPECTS[key] for key in compared if _aspects(user)[key] != _aspects(usual)[key]]:
            how = " and ".join(words).format("on" if user.enabled else "off")
            yield Finding("users-differ", names_of(each), f"'{name}' {how} here, compared with {where}.", fix)


def describe_users(audit: Audit) -> list[UserRow]:
    """Return a row for each definition of each user. Rows of one user with equal ``password_set`` share passwords."""
    rows: list[UserRow] = []
    for kind in _LINK_COMMANDS:
        for name, variants in _variants([subject for subject in audit.serving if subject.kind == kind]).items():
            sets: dict[object, int] = {}
            rows += [
                {
                    "name": name,
                    "kind": kind,
                    "nodes": names_of(subjects),
                    "enabled": user.enabled,
                    "nopass": user.nopass,
                    "rules": user.rules,
                    "password_count": len(user.passwords),
                    "password_set": sets.setdefault(_aspects(user)["passwords"], len(sets) + 1),
                    "admin_commands": list(user.admin),
                }
                for user, subjects in variants
            ]
    return rows
