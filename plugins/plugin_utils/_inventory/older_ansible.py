"""Reading variables on ansible-core 2.16 to 2.18 as 2.19 reads them. Delete this file with the support for those.

There a number or a time does not know where it stood in its file; only its key does. And a template's result is turned
into a text and parsed again, which loses that key's position, and fails for a list that holds a time.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from typing import Any

import yaml
from ansible import template

from .typed import is_parsed, spelt_as

IN_USE = not hasattr(template, "trust_as_template")
_REFERENCE = re.compile(r"\{\{\s*([\w.]+)\s*\}\}")


def copy_templar(templar: Any, variables: Mapping[str, object]) -> Any:
    """Return a templar for which one expression that gives a container, a time, null or a variable's text keeps it.

    Other results are parsed as usual, since inventories for these releases build lists and booleans from text.
    """
    usual = vars(template)["AnsibleEnvironment"]

    def concat(nodes: Iterable[object]) -> object:
        parts = list(nodes)
        if len(parts) == 1 and hasattr(parts[0], "__ENCRYPTED__"):
            return str(parts[0])
        # A variable's text is of a subclass of str, and the template's own text is not.
        if len(parts) == 1 and isinstance(parts[0], (list, dict, date, str, type(None))) and type(parts[0]) is not str:
            return parts[0]
        return usual.concat(part for part in parts if part is not None)

    def finalize(value: object) -> object:
        return None if value is None else templar.environment.finalize(value)

    environment = type("Environment", (usual,), {"concat": staticmethod(concat)})
    return templar.copy_with_new_env(environment_class=environment, available_variables=variables, finalize=finalize)


def unevaluated(value: object) -> str:
    """Return the templates left in a result. hostvars gives one back as it is, if it uses something undefined."""
    if isinstance(value, (list, dict)):
        return "".join(map(unevaluated, value.values() if isinstance(value, dict) else value))
    is_trusted = isinstance(value, str) and not hasattr(value, "__UNSAFE__")
    return "".join(re.findall(r"\{\{.*?\}\}", str(value), re.DOTALL)) if is_trusted else ""


class Spellings:
    """Finds how a value was typed, from the position of its key."""

    def __init__(self, read: Callable[[str], str], variables: Mapping[str, Any]) -> None:
        self._values = functools.cache(lambda path: _values_by_key_position(read(path)))
        self._variables = variables

    def under(self, key: object, value: object) -> object:
        """Return the value with its numbers and times as ``Typed``; or the same object, if all are spelt plainly."""
        if not hasattr(key, "ansible_pos") or not any(map(is_parsed, value if isinstance(value, list) else [value])):
            return value
        path, line, column = key.ansible_pos
        return _as_typed(value, self._values(path or "").get((line - 1, column - 1)))

    def of_variable(self, name: str, value: object) -> object:
        if not any(map(is_parsed, value if isinstance(value, list) else [value])):
            return value
        spellings = (self.under(keys.get(name), value) for keys in self._names)
        return next((each for each in spellings if each is not value), value)

    def referred_to_by(self, text: object) -> object:
        """Return what a template such as ``{{ vault.password }}`` stands for, if evaluating may lose a spelling."""
        found = _REFERENCE.fullmatch(text) if isinstance(text, str) and not hasattr(text, "__UNSAFE__") else None
        name, *keys = found[1].split(".") if found else [""]
        value = self._variables.get(name)
        spelt = self.of_variable(name, value)
        for key in keys:
            if not isinstance(value, dict) or key not in value:
                return None
            value, placed = value[key], next(each for each in value if each == key)
            spelt = self.under(placed, value)
        return spelt if spelt is not value or isinstance(value, (list, dict)) else None

    @functools.cached_property
    def _names(self) -> list[dict[str, str]]:
        """A name keeps the position of its first definition. In hostvars, that is not a role's default."""
        inventory = self._variables["hostvars"].raw_get(self._variables["inventory_hostname"])
        return [{name: name for name in each} for each in (inventory, self._variables)]


def _values_by_key_position(text: str) -> dict[tuple[int, int], yaml.Node]:
    found, seen = {}, set()
    waiting = [yaml.compose(text, Loader=yaml.SafeLoader)]
    while waiting:
        node = waiting.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, yaml.MappingNode):
            found.update({(key.start_mark.line, key.start_mark.column): value for key, value in node.value})
            waiting += [value for _key, value in node.value]
        elif isinstance(node, yaml.SequenceNode):
            waiting += node.value
    return found


def _as_typed(value: object, node: yaml.Node | None) -> object:
    if isinstance(node, yaml.ScalarNode) and is_parsed(value):
        return spelt_as(node.value, value)
    if isinstance(node, yaml.SequenceNode) and isinstance(value, list) and len(value) == len(node.value):
        items = [_as_typed(item, each) for item, each in zip(value, node.value)]
        return value if all(new is old for new, old in zip(items, value)) else items
    return value
