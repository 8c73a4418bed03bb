"""Turns a user's options into the wanted user, and refuses what is invalid without asking a server. Pure."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from .._errors import KeyfleetError, closest
from .._limits import PASSWORD, PASSWORDS, RULES, SELECTORS, USER_LINES, USER_NAME, USERS
from .commands import assumed_catalog, refuse_escalation
from .rules import Rights, RuleError, parse_rights
from .user import DEFAULT, HASH, LOGIN_WORDS, SECRET_SIGNS, SYSTEM_PREFIX, User, hash_password

__all__ = ["USER_SPEC", "DeclaredUser", "hash_password", "parse_name", "parse_user", "parse_users", "refuse_duplicates"]

USER_SPEC: dict[str, Any] = {
    "name": {"type": "str", "required": True},
    "state": {"type": "str", "default": "present", "choices": ["present", "absent"]},
    "enabled": {"type": "bool", "default": True},
    # These two are raw because Ansible makes a list of a string by cutting it at commas.
    "rules": {"type": "raw"},
    "passwords": {"type": "raw", "no_log": True},
    "password_hashes": {"type": "list", "elements": "str", "no_log": True},
    "revoked_hashes": {"type": "list", "elements": "str", "no_log": True},
    "certificate_only": {"type": "bool", "default": False},
    "nopass": {"type": "bool", "default": False, "no_log": False},
    "allow_admin": {"type": "bool", "default": False},
    "allow_cutover": {"type": "bool", "default": False},
    "disconnect": {"type": "bool", "default": False},
    "can": {"type": "list", "elements": "str"},
    "cannot": {"type": "list", "elements": "str"},
}

_DEFAULTS = {key: spec.get("default") for key, spec in USER_SPEC.items()}
_BOOLEANS = {key for key, spec in USER_SPEC.items() if spec["type"] == "bool"}
_UNRESTRICTED_COMMANDS = ("auth", "hello", "quit", "reset")

Command = tuple[str, ...]


@dataclass(frozen=True)
class DeclaredUser:
    """``wanted`` is None for a user that must not exist."""

    name: str
    wanted: User | None
    certificate_only: bool = False
    allow_admin: bool = False
    allow_cutover: bool = False
    disconnect: bool = False
    can: tuple[Command, ...] = ()
    cannot: tuple[Command, ...] = ()
    revoked: frozenset[str] = field(default=frozenset(), repr=False)


class _OptionError(ValueError):
    """A fault in one user's options, to be reported under its name."""


def parse_user(options: Mapping[str, Any], *, system: bool = False) -> DeclaredUser:
    """Read the options of USER_SPEC; omitted and null ones take their defaults. ``system`` admits keyfleet-* names."""
    if not isinstance(options, Mapping):
        raise KeyfleetError("A user must be a mapping of options, such as {name: app, rules: ..., passwords: [...]}.")
    name = parse_name(options.get("name"), system)
    try:
        user = _parse(name, _complete(options))
    except (_OptionError, KeyfleetError) as error:
        raise KeyfleetError(f"User '{name}': {error}") from None
    if user.wanted and user.wanted.enabled and not user.allow_admin:
        refuse_escalation(name, user.wanted.rights, assumed_catalog(user.wanted.rights))
    return user


def parse_users(
    entries: Sequence[Mapping[str, Any]], parse: Callable[[Mapping[str, Any]], DeclaredUser] = parse_user
) -> list[DeclaredUser]:
    """Read a list of users, stopping as soon as it is past a limit."""
    USERS.check(len(entries), "The list")
    users, size = [], 0
    for entry in entries:
        users.append(user := parse(entry))
        size += _size(" ".join(["user", user.name, *user.wanted.arguments()])) + 1 if user.wanted else 0
        USER_LINES.check(size, "As lines of an ACL file, the list of users")
    return users


def refuse_duplicates(users: Sequence[DeclaredUser]) -> None:
    """Fail if a name is declared more than once."""
    for name, count in Counter(user.name for user in users).items():
        if count > 1:
            raise KeyfleetError(f"User '{name}' is declared {count} times. Merge the entries into one.")


def parse_name(name: object, system: bool = False) -> str:
    if not isinstance(name, (str, int)) or isinstance(name, bool) or name == "":
        raise KeyfleetError("A user has no name, or one that is not text. Set name, in quotes.")
    text = str(name)
    USER_NAME.check(_size(text), f"The user name that starts with '{_harmless_start(text)[:20]}'")
    if not _is_safe(text):
        raise KeyfleetError(
            f"The user name that starts with '{_harmless_start(text)}' holds a space, a quote or a control character, "
            "which the server's files cannot keep. Choose another name."
        )
    if text.startswith(SYSTEM_PREFIX) and not system:
        raise KeyfleetError(f"User '{text}': names that start with {SYSTEM_PREFIX} are reserved. Choose another name.")
    return text


def _harmless_start(name: str) -> str:
    return re.split(r"[^\w.@:/-]", name, maxsplit=1)[0]


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _is_safe(word: str) -> bool:
    return word.isprintable() and " " not in word and '"' not in word and "'" not in word


def _complete(options: Mapping[str, Any]) -> dict[str, Any]:
    for key in options:
        if key not in USER_SPEC:
            # A key like no option is not shown: a missing bracket in YAML turns a password into a key.
            match = closest(str(key), USER_SPEC)
            if match:
                raise _OptionError(f"there is no option '{key}'. Did you mean '{match}'?")
            raise _OptionError(f"one of its keys is not an option. Use only {', '.join(USER_SPEC)}.")
    values = dict(_DEFAULTS)
    for key, value in options.items():
        try:
            if value is not None:
                values[key] = boolean(value) if key in _BOOLEANS and not isinstance(value, bool) else value
        except TypeError:
            raise _OptionError(f"{key} is not a boolean. Write true or false.") from None
    return values


def _parse(name: str, options: dict[str, Any]) -> DeclaredUser:
    state = str(options["state"]).lower()
    if state not in USER_SPEC["state"]["choices"]:
        raise _OptionError("state is neither present nor absent. Choose one of them.")
    if state == "absent":
        if name == DEFAULT:
            raise _OptionError("it cannot be deleted. Lock it with enabled: false and rules: '~* &* +@all'.")
        return DeclaredUser(name, None)
    rights = _parse_rules(_texts(options, "rules"))
    hashes = _parse_passwords(options)
    revoked = _parse_hashes(options, "revoked_hashes")
    ways_in = {"passwords": bool(hashes), "certificate_only": options["certificate_only"], "nopass": options["nopass"]}
    chosen = [way for way, given in ways_in.items() if given]
    if len(chosen) > 1:
        raise _OptionError(f"{chosen[0]} and {chosen[1]} contradict each other. Keep one of them.")
    if options["enabled"] and not chosen and not revoked:
        raise _OptionError(
            "it has no way to log in. Set passwords, password_hashes, certificate_only or nopass; or enabled: false."
        )
    has_way_in = bool(hashes - revoked) or options["certificate_only"] or options["nopass"]
    return DeclaredUser(
        name,
        User(options["enabled"] and has_way_in, options["nopass"], hashes - revoked, rights),
        certificate_only=options["certificate_only"],
        allow_admin=options["allow_admin"],
        allow_cutover=options["allow_cutover"],
        disconnect=options["disconnect"],
        can=_parse_commands(options, "can"),
        cannot=_parse_commands(options, "cannot"),
        revoked=revoked,
    )


def _texts(options: dict[str, Any], key: str) -> list[str]:
    value = options[key]
    if value is None:
        return []
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, Sequence) or not all(isinstance(item, str) for item in items):
        raise _OptionError(f"{key} is neither text nor a list of texts. Put each value in quotes.")
    return [str(item) for item in items]


def _parse_rules(texts: list[str]) -> Rights:
    RULES.check(_size(" ".join(texts)), "the text of rules")
    words = re.findall(r"[^ \t\r\n]+", " ".join(texts))
    for position, word in enumerate(words, 1):
        bare = word.strip("()")
        if bare.startswith(SECRET_SIGNS):
            raise _OptionError(f"word {position} of rules is a password or hash. Use passwords or password_hashes.")
        if bare.lower() in LOGIN_WORDS:
            raise _OptionError(
                f"rules hold '{bare.lower()}', but they only say what the user may do, and always start from nothing. "
                "Remove it; enabled, passwords and nopass say who gets in."
            )
        if not _is_safe(word):
            raise _OptionError(
                f"word {position} of rules holds a quote or a control character, which can crash the server or stop "
                "its next start. Remove it; in a pattern, '?' matches any character."
            )
    try:
        rights = parse_rights(words)
    except RuleError as error:
        raise _OptionError(f"in rules, {error}.") from None
    SELECTORS.check(len(rights.selectors) - 1, "the text of rules")
    return rights


def _parse_hashes(options: dict[str, Any], key: str) -> frozenset[str]:
    hashes = frozenset(text.lower() for text in _texts(options, key))
    if not all(map(HASH.fullmatch, hashes)):
        raise _OptionError(f"an entry of {key} is not a SHA-256 hash. Give 64 hexadecimal digits, without '#'.")
    return hashes


def _parse_passwords(options: dict[str, Any]) -> frozenset[str]:
    passwords = _texts(options, "passwords")
    PASSWORD.check(max(map(_size, passwords), default=0), "a password")
    hashes = _parse_hashes(options, "password_hashes").union(map(hash_password, passwords))
    PASSWORDS.check(len(hashes), "it")
    if hash_password("") in hashes:
        raise _OptionError("a password is empty. Check that the variable which holds it is set.")
    return hashes


def _parse_commands(options: dict[str, Any], key: str) -> tuple[Command, ...]:
    texts, commands = _texts(options, key), []
    RULES.check(_size(" ".join(texts)), f"the text of {key}")
    for position, text in enumerate(texts, 1):
        try:
            command = tuple(shlex.split(text))
        except ValueError:
            command = ()
        if not command:
            raise _OptionError(f"entry {position} of {key} is empty or has an open quote. Write it like 'GET app:1'.")
        if command[0].lower() in _UNRESTRICTED_COMMANDS:
            raise _OptionError(
                f"entry {position} of {key} is {command[0].upper()}, which no rule restricts. Remove it."
            )
        commands.append(command)
    return tuple(commands)
