"""Reads what a message advises, so that a test does what it says and fails if it says something else.

A phrase is a few words of the message. In it, VARIABLE stands for a variable's name, VALUE for one word, COMMAND for
words in capitals, and " ... " for any text.
"""

import re

import yaml

REMOVED = object()
"""The value of a variable that is taken out of the inventory."""

_FROM_MESSAGE = object()
_PLACES = {
    "VARIABLE": r"valkey_(?P<variable>\w+)",
    "VALUE": r"(?P<value>[^\s']+?)(?=[.,;:?)']*(?:\s|$))",
    "COMMAND": r"(?P<value>[A-Z]+(?: [A-Z]+)*)\b",
    " ... ": r".*?",
}


def _find(message, phrase):
    parts = re.split(f"({'|'.join(map(re.escape, _PLACES))})", phrase)
    found = re.search("".join(_PLACES.get(part, re.escape(part)) for part in parts), message, re.DOTALL)
    assert found, f"{phrase!r} is not in {message!r}"
    return found


def says(message, phrase):
    """Fail unless the message has the phrase, and return its VALUE or COMMAND."""
    return _find(message, phrase).groupdict().get("value")


def advised(message, phrase, value=_FROM_MESSAGE):
    """Return the phrase's VARIABLE, without valkey_, with its VALUE as YAML reads it or with the given one."""
    found = _find(message, phrase)
    return {found["variable"]: yaml.safe_load(found["value"]) if value is _FROM_MESSAGE else value}


def mended(options, message, *ways):
    """Return a module's options after ``ways``: each a phrase whose VALUE is an option, and the value to give it."""
    return edited(options, *({says(message, phrase): value} for phrase, value in ways))


def edited(variables, *changes):
    merged = {name: value for each in (variables, *changes) for name, value in each.items()}
    return {name: value for name, value in merged.items() if value is not REMOVED}
