"""Declared directives, from YAML or from valkey.conf text, as the texts that the server takes.

Pure, so that the controller can refuse bad input before any host is touched. A message never quotes a value: one
under a misspelt name may be a secret.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, Optional

from .._errors import KeyfleetError
from .._limits import SETTINGS
from .catalogue import BOOLEAN, CHOICES, KNOWN, SEVERAL_WORDS, TEXT
from .document import parse_lines
from .names import canonical, is_secret
from .stored import effective, takes_several_words
from .syntax import encode
from .values import BUFFER_LIMITS, expectation

Settings = dict[str, Optional[str]]
"""Values by canonical name. None asks for the directive's removal from the file."""

_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]*")
_ELSEWHERE = {
    "user": "Manage users with keyfleet.valkey.valkey_acl_user.",
    "role": "Manage roles with ACL SETROLE.",
    "replicaof": "Enforcing it would undo a failover. Send REPLICAOF once, and leave the line to Valkey.",
    "sentinel": "Sentinel rewrites these lines itself. Use its SENTINEL commands.",
    **dict.fromkeys(
        ("include", "loadmodule", "rename-command"),
        "The server cannot report or change it. Put the line in the file with ansible.builtin.lineinfile.",
    ),
}
_LIST_SEPARATORS = {
    **dict.fromkeys([*SEVERAL_WORDS, "tls-protocols", "ignore-warnings"], " "),
    **dict.fromkeys(("tls-ciphers", "tls-ciphersuites"), ":"),
    **{name: "," for name in TEXT if name.endswith("-cpulist")},
}
_SWITCHES = {"true": "yes", "on": "yes", "false": "no", "off": "no"}


def parse_settings(mapping: Mapping[Any, Any]) -> Settings:
    """Return the directives of a dict as people write it in YAML."""
    SETTINGS.check(len(mapping), "The declared configuration")
    settings: Settings = {}
    for key, given in mapping.items():
        name = _name(str(key))
        value = None if given is None else _checked(name, _text(name, given))
        if settings.setdefault(name, value) != value:
            raise KeyfleetError(f"'{key}' is another spelling of '{name}', which has a different value. Keep one.")
    return settings


def parse_content(text: str) -> Settings:
    """Return the directives of valkey.conf text, in which repeated lines count as they do for the server."""
    entries = list(parse_lines(Path("content"), encode(text.removeprefix("\ufeff"))))
    for entry in entries:
        if not entry.arguments:
            raise KeyfleetError(f'{entry.where}: a directive needs a value. Write "" for an empty one.')
        try:
            name = _name(entry.name)
            if len(entry.arguments) > 1 and not takes_several_words(name, entry.arguments):
                raise KeyfleetError(
                    f"'{name}' takes one argument. Quote a value that has spaces, and give a comment its own line."
                )
            _checked(name, _text(name, " ".join(entry.arguments)))
        except KeyfleetError as error:
            raise KeyfleetError(f"{entry.where}: {error}") from None
    return parse_settings(effective(entries))


def without_missing(settings: Settings, optional: Iterable[str], present: Collection[str]) -> Settings:
    """Return the settings less the optional ones that are not among the ``present`` names."""
    missing = set(map(canonical, optional)).difference(present)
    return {name: value for name, value in settings.items() if name not in missing}


def _name(written: str) -> str:
    name = canonical(written)
    if not _NAME.fullmatch(name):
        raise KeyfleetError(
            "A directive's name is not one word of letters, digits and hyphens. Look for a missing colon or space."
        )
    if name in _ELSEWHERE:
        raise KeyfleetError(f"'{written}' cannot be set here. {_ELSEWHERE[name]}")
    return name


def _checked(name: str, value: str) -> str:
    if expected := expectation(name, value):
        raise KeyfleetError(f"The value of '{name}' is not valid. It takes {expected}.")
    if name == "requirepass" and not value:
        raise KeyfleetError(
            "An empty 'requirepass' would let everybody in. Give a password, or null to remove the line, or manage "
            "the user 'default' with keyfleet.valkey.valkey_acl_user."
        )
    return value


def _text(name: str, given: Any) -> str:
    if isinstance(given, str):
        return _from_string(name, given)
    if isinstance(given, bool):
        return _from_boolean(name, given)
    if isinstance(given, (int, float)):
        return _from_number(name, given)
    if isinstance(given, (list, tuple)) and name in _LIST_SEPARATORS:
        return _LIST_SEPARATORS[name].join(_text(name, item) for item in given)
    shape = "a text or a list" if name in _LIST_SEPARATORS else "a single value"
    example = ", such as ['pubsub 32mb 8mb 60']" if name == BUFFER_LIMITS else ""
    raise KeyfleetError(f"'{name}' takes {shape}{example}. Write it so, in quotes if YAML reads it as something else.")


def _from_string(name: str, given: str) -> str:
    if name in SEVERAL_WORDS or name == "tls-protocols":
        # An empty value is often copied from valkey.conf together with its quotes.
        return "" if given.strip() in ('""', "''") else " ".join(given.split())
    if name in TEXT or name not in KNOWN:
        return given
    word = given.strip()
    if name == "tls-auth-clients-user":
        return "off" if word.lower() in ("no", "false") else word
    if name in BOOLEAN or "no" in CHOICES.get(name, ()):
        return _SWITCHES.get(word.lower(), word)
    return word


def _from_boolean(name: str, given: bool) -> str:
    if name == "save" and not given:
        return ""
    if name in BOOLEAN or name not in KNOWN:
        return "yes" if given else "no"
    words = CHOICES.get(name, frozenset()) & ({"yes"} if given else {"no", "off", "disabled"})
    if not words:
        advice = f"Use one of {', '.join(sorted(CHOICES[name]))}" if name in CHOICES else "Put the value in quotes"
        raise KeyfleetError(f"YAML read the value of '{name}' as a boolean, which it does not take. {advice}.")
    return min(words)


def _from_number(name: str, given: float) -> str:
    if is_secret(name):
        raise KeyfleetError(f"YAML read the value of '{name}' as a number, which may alter it. Put it in quotes.")
    # YAML reads 0770 as 504. A usable socket lets its owner write, so these numbers cannot be meant digit by digit.
    if name == "unixsocketperm" and isinstance(given, int) and 0o600 <= given <= 0o777:
        return f"{given:o}"
    if name == "unixsocketperm" and 0 < given < 600:
        raise KeyfleetError("'unixsocketperm' could be octal or decimal here. Put the mode in quotes, such as '770'.")
    return str(int(given)) if isinstance(given, float) and given.is_integer() else str(given)
