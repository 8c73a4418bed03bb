"""Single values as people type them in YAML, on the command line and in surveys. Pure.

Each parser returns the value or raises ValueError with what it takes. None quotes what it got, which may be a secret.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

import yaml
from ansible.module_utils.parsing.convert_bool import boolean as ansible_boolean

from ...module_utils._config.catalogue import KNOWN, TEXT
from ...module_utils._config.names import canonical, is_secret
from ...module_utils._limits import VARIABLE_TEXT
from .typed import Typed, TypedLoader, as_number

Parser = Callable[[Any], Any]


def text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, (str, int)) or not str(value).strip():
        raise ValueError("a text that is not empty, in quotes if YAML reads it as something else")
    return str(value).strip()


def matching(pattern: str, description: str) -> Parser:
    def parse(value: Any) -> str:
        if isinstance(value, bool):
            raise ValueError(f"{description}, in quotes if YAML reads it as a boolean")
        if value is None or not re.fullmatch(pattern, str(value).strip()):
            raise ValueError(description)
        return str(value).strip()

    return parse


def version(value: Any) -> str:
    if isinstance(value, float):
        raise ValueError("a version in quotes, since without them 8.10 is read as the number 8.1")
    checked: str = matching(r"[0-9][A-Za-z0-9.+~:_-]{0,79}", "a version, such as 8.1 or 8.1.4")(value)
    return checked


def node_path(value: Any) -> str:
    """These paths also go into systemd units, where spaces, quotes, % and $ have meanings of their own."""
    path: str = matching(r"(/[\w.@+=,:-]+)+/?", "an absolute path without spaces, quotes, % or $")(value)
    return path.rstrip("/")


def boolean(value: Any) -> bool:
    try:
        return bool(ansible_boolean(as_number(value)))
    except TypeError:
        raise ValueError("true or false") from None


def number(least: int, most: int) -> Parser:
    def parse(value: Any) -> int:
        value = as_number(value)
        if not re.fullmatch(r"[0-9]{1,9}", str(value).strip()) or not least <= int(value) <= most:
            raise ValueError(f"a whole number from {least} to {most}")
        return int(value)

    return parse


def choice(*words: str, true: str | None = None, false: str | None = None) -> Parser:
    """``true`` and ``false`` are the choices that a boolean stands for, since YAML reads ``off`` as one."""

    def parse(value: Any) -> str:
        word = str(value).strip().lower()
        if word in ("true", "yes", "on", "false", "no", "off") and word not in words:
            word = (true if boolean(word) else false) or word
        if word not in words:
            raise ValueError(f"one of {', '.join(words)}")
        return word

    return parse


def optional(parser: Parser) -> Parser:
    """An unanswered survey question arrives as an empty text."""
    return lambda value: None if value is None or value == "" else parser(value)


def words(value: Any) -> list[str]:
    """A list, or a text that holds one in brackets or separated by commas and white space."""
    if isinstance(value, str):
        value = [word for word in re.split(r"""[\s,"']+""", value.strip().removeprefix("[").removesuffix("]")) if word]
    try:
        return [text(item) for item in _as_list([value] if isinstance(value, int) else value)]
    except ValueError:
        raise ValueError("a list of texts, each in quotes if YAML reads it as something else") from None


def sources(value: Any) -> list[str]:
    """A list of paths and PEM texts. A text is one of them, unless it holds a list in brackets or with commas."""
    if isinstance(value, str) and "-----BEGIN" in value:
        value = _from_text(value) if value.startswith("[") else [value]
    elif isinstance(value, str):
        value = [part.strip(" \"'") for part in value.strip().removeprefix("[").removesuffix("]").split(",") if part]
    try:
        return [text(item) for item in _as_list(value)]
    except ValueError:
        raise ValueError("a path or PEM text, or a list of them") from None


def mapping(value: Any) -> dict[Any, Any]:
    value = _from_text(value)
    if not isinstance(value, Mapping) and value is not None:
        raise ValueError("a mapping")
    return dict(value or {})


def directives(value: Any) -> dict[str, object]:
    """A mapping in which 0300 is a number or a text, whichever its directive takes."""

    def read(name: str, item: object) -> object:
        if isinstance(item, list):
            return [read(name, each) for each in item]
        if not isinstance(item, Typed):
            return item
        # A server module's directive may take either, but Valkey reads no number that has an underscore.
        takes_text = name in TEXT or is_secret(name) or (name not in KNOWN and "_" not in item)
        return str(item) if takes_text else as_number(item)

    return {str(key): read(canonical(str(key)), item) for key, item in mapping(value).items()}


def numbers(value: Any) -> dict[str, object]:
    return {str(key): as_number(item) for key, item in mapping(value).items()}


def mappings(value: Any) -> list[dict[Any, Any]]:
    value = _from_text(value)
    if not isinstance(value, (list, type(None))) or not all(isinstance(item, Mapping) for item in value or []):
        raise ValueError("a list of mappings, each starting with '- '")
    return [dict(item) for item in value or []]


def secret(value: Any) -> str | None:
    if value is not None and (not isinstance(value, str) or not value):
        raise ValueError("a text that is not empty, in quotes")
    return None if value is None else str(value)


def passwords(value: Any) -> list[str]:
    """A text is one password, whatever it holds, unless it is a JSON list. A file's line ending is not part of one."""
    if isinstance(value, str):
        try:
            value = json.loads(value) if value.startswith("[") else [value]
        except (ValueError, RecursionError):
            value = [value]
    items = [] if value is None else value
    if not isinstance(items, list) or not all(
        isinstance(item, str) and item.lstrip("\ufeff").strip() for item in items
    ):
        raise ValueError("a list of passwords, each in quotes and not empty")
    return list(dict.fromkeys(item.removeprefix("\ufeff").rstrip("\r\n") for item in items))


def password(value: Any) -> str:
    if not isinstance(value, str) or not value.lstrip("\ufeff").strip():
        raise ValueError("a password, in quotes and not empty")
    return passwords([value])[0]


def _as_list(value: Any) -> list[Any]:
    if not isinstance(value, (list, type(None))):
        raise ValueError
    return value or []


def _from_text(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    fits = len(value.encode(errors="replace")) <= VARIABLE_TEXT.most
    try:
        if fits and not ("&" in value and _expands_too_far(value)):
            return yaml.load(value, TypedLoader)
    except Exception:  # For a bad tagged value PyYAML raises KeyError, AttributeError and more, quoting the text.
        raise ValueError("valid YAML or JSON") from None
    raise ValueError(f"at most {VARIABLE_TEXT} as text, with its aliases written out. {VARIABLE_TEXT.advice[:-1]}")


def _expands_too_far(source: str) -> bool:
    """A few lines of aliases can stand for billions of values, or for themselves."""
    waiting, size = [yaml.compose(source, yaml.SafeLoader)], 0
    while waiting and size <= VARIABLE_TEXT.most:
        node = waiting.pop()
        if isinstance(node, yaml.Node):
            size += len(node.value) or 1
            waiting += () if isinstance(node, yaml.ScalarNode) else node.value
        else:
            waiting += node or ()
    return size > VARIABLE_TEXT.most
