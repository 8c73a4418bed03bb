"""Scalars as typed. Without quotes, YAML reads 0042 as 34, 1:30 as 90, 1.10 as 1.1 and some texts as times."""

from __future__ import annotations

import ast
import contextlib
import functools
import re
from collections.abc import Callable
from datetime import date

import yaml

_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
# After any anchor and tag, and up to a comment or the end of the item.
_YAML_SCALAR = re.compile(r"(?:[&!]\S*\s+)*([-+.0-9][^,\]}#]*)")
_INI_NUMBER = re.compile(r"(?<![\w.])[-+]?\.?[0-9][\w.+-]*")


class Typed(str):
    """The text of a scalar that its parser would print differently."""

    parsed: object
    number: int | float | None
    """What it means where a number is wanted. Leading zeros do not make it octal, and 1:30 is no number."""

    @classmethod
    def of(cls, text: str, parsed: object) -> Typed:
        typed = cls(text)
        typed.parsed = parsed
        typed.number = parsed if isinstance(parsed, (int, float)) and ":" not in text else None
        if re.fullmatch(r"[-+]?0[0-9_]{1,99}", text):
            typed.number = int(text.replace("_", ""))
        return typed


def as_number(value: object) -> object:
    """Return the number that a value was typed as, or else the value."""
    if not isinstance(value, Typed):
        return value
    return str(value) if value.number is None else value.number


class TypedLoader(yaml.SafeLoader):
    """For YAML in a text, as -e and AWX's surveys give it."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> object:
        value: object = super().construct_object(node, deep)
        return _keep(node.value, value) if is_parsed(value) and isinstance(node.value, str) else value


class Sources:
    """Reads scalars again in the files that Ansible loaded them from."""

    def __init__(self, read: Callable[[str], str]) -> None:
        self._lines = functools.cache(lambda path: _LINE_BREAK.split(read(path).removeprefix("\ufeff")))

    def as_typed(self, value: object) -> object:
        """Return a number or a time as ``Typed``, if its file has another spelling of it."""
        path, line, column = _origin(value)
        if not path or not line:
            return value
        source = "".join(self._lines(path)[line - 1 : line])
        # A computed value has the position of its template, so a text counts only if it gives the value again.
        if column:
            found = _YAML_SCALAR.match(source, column - 1)
            texts = [found[1].strip()] if found else []
            texts = [text for text in texts if text == str(value) or _gives(yaml.safe_load, text, value)]
        else:
            texts = [text for text in _INI_NUMBER.findall(source) if _gives(ast.literal_eval, text, value)]
        return _keep(texts[0], value) if len(set(texts)) == 1 else value


def is_parsed(value: object) -> bool:
    """Whether a value is of a type that can be spelt in several ways."""
    return isinstance(value, (int, float, date)) and not isinstance(value, bool)


def spelt_as(text: str, value: object) -> object:
    """Return a value as ``Typed``, if the text is another way to write it in YAML."""
    return _keep(text, value) if _gives(yaml.safe_load, text, value) else value


def _keep(text: str, value: object) -> object:
    return value if text == str(value) and not isinstance(value, date) else Typed.of(text, value)


def _gives(parse: Callable[[str], object], text: str, value: object) -> bool:
    with contextlib.suppress(ValueError, SyntaxError, yaml.YAMLError):
        parsed = parse(text)
        return isinstance(value, type(parsed)) and parsed == value
    return False


def _origin(value: object) -> tuple[str | None, int | None, int | None]:
    """Return a value's file, line and column. No public API has them, and ansible-core before 2.19 keeps none."""
    try:
        from ansible._internal._datatag._tags import Origin
    except ImportError:
        return None, None, None
    origin = Origin.get_tag(value)
    return (origin.path, origin.line_num, origin.col_num) if origin else (None, None, None)
