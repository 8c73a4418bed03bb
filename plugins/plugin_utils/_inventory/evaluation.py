"""A host's variables as plain data: templates evaluated, scalars as typed, and whatever is omitted left unset."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path

import yaml
from ansible import template
from ansible.errors import AnsibleError, AnsibleUndefinedVariable
from jinja2 import UndefinedError

from . import older_ansible
from .facts import FactUse, find_use, is_fact
from .typed import Sources, Typed, is_parsed
from .variables import ROLE_VARIABLES, VARIABLES

_ROLES = Path(__file__).parents[3] / "roles"
_TEMPLATE = re.compile(r"\{[{%#]|#jinja2:")
_OMITTED = object()
# Stores, paths and Sentinels' sets exist under these values as YAML reads them, which is also what other templates see.
_STORED_AS_PARSED = {
    *("valkey_fleet_name", "valkey_fleet_store", "valkey_fleet_passphrase", "valkey_fleet_ca_passphrase"),
    *("valkey_fleet_previous_passphrase", "valkey_fleet_previous_ca_passphrase"),
    *("valkey_server_instance", "valkey_topology_sentinel_name"),
}


@dataclass
class Variable:
    name: str
    use: FactUse
    value: object = None
    """Without the parts that are omitted or have an error."""
    unset: bool = False
    """Whether the inventory does not set it. That is known only for the defaults that name ``__valkey_unset``."""
    errors: list[str] = field(default_factory=list)
    """Ansible's own report would print the lines around the template, and those may hold a password."""
    fixable: list[str] = field(default_factory=list)
    """Errors that facts may yet fix."""


@functools.cache
def _role_defaults() -> dict[str, object]:
    files = [*_ROLES.glob("*/defaults/main.yml"), *_ROLES.glob("*/vars/main.yml")]
    return {name: value for path in files for name, value in yaml.safe_load(path.read_text()).items()}


class Evaluator:
    def __init__(self, templar: template.Templar, variables: Mapping[str, object], read: Callable[[str], str]) -> None:
        """``read`` returns the text of a file that variables were loaded from."""
        self._variables = dict(variables)
        self._sources = Sources(read)
        self._older = older_ansible.Spellings(read, self._variables) if older_ansible.IN_USE else None
        if self._older:
            self._templar = older_ansible.copy_templar(templar, self._variables)
        else:
            self._templar = templar.copy_with_new_env(available_variables=self._variables)
        # With DEFAULT_PRIVATE_ROLE_VARS, a role does not see the defaults of those that it imports.
        if any(name not in variables for name in ROLE_VARIABLES if name != "valkey_clients"):
            for name in _role_defaults().keys() - variables.keys():
                self.reset(name)

    def evaluate_all(self) -> list[Variable]:
        """Return the collection's variables. One that is omitted, or has an error as a whole, gets its default."""
        replaced: dict[str, Variable] = {}
        while True:
            found = [self.evaluate(name) for name in VARIABLES if name in self._variables]
            gone = {each.name: each for each in found if each.value is _OMITTED and each.name not in replaced}
            if not gone:
                break
            # A variable that uses an omitted one must see that one's default.
            omitted = {name: each for name, each in gone.items() if not (each.errors or each.fixable)}
            first = [each for name, each in omitted.items() if not each.use.words & (omitted.keys() - {name})]
            for each in first or omitted.values() or gone.values():
                replaced[each.name] = each
                self.reset(each.name)
        for each in found:
            each.value = None if each.value is _OMITTED else each.value
            if each.name in replaced:
                replaced[each.name].value, replaced[each.name].unset = each.value, each.unset
        return [*(each for each in found if each.name not in replaced), *replaced.values()]

    def reset(self, name: str) -> None:
        """Give a variable its role's default, or none."""
        default = _role_defaults().get(name)
        # Before ansible-core 2.19 every text is trusted.
        trust = getattr(template, "trust_as_template", str)
        self._variables[name] = trust(default) if isinstance(default, str) else default
        self._templar.available_variables = self._variables

    def evaluate(self, name: str) -> Variable:
        raw = self._variables[name]
        variable = Variable(name, find_use(raw, self._variables))
        # A role's default and the same value in the inventory look alike, and Ansible does not tell which one it took.
        variable.unset = isinstance(raw, str) and "__valkey_unset" in raw
        variable.value = self._walk(self._older.of_variable(name, raw) if self._older else raw, variable, False)
        return variable

    def _walk(self, value: object, variable: Variable, rendered: bool) -> object:
        if isinstance(value, Typed):
            return self._scalar(value.parsed, variable) if variable.name in _STORED_AS_PARSED else value
        if isinstance(value, str) and (rendered or not _TEMPLATE.search(value)):
            # Before ansible-core 2.19, omit is a text.
            return _OMITTED if value.startswith("__omit_place_holder__") else str.__str__(value)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, Mapping):
            given = ((key, self._older.under(key, value[key]) if self._older else value[key]) for key in value)
            pairs = ((self._walk(key, variable, True), self._walk(item, variable, rendered)) for key, item in given)
            return {str(key): item for key, item in pairs if item is not _OMITTED}
        if isinstance(value, (list, tuple)):
            items = (self._walk(item, variable, rendered) for item in value)
            return [item for item in items if item is not _OMITTED]
        if is_parsed(value) or isinstance(value, (bytes, set)):
            return self._scalar(value, variable)
        return str(value) if rendered else self._render(value, variable)

    def _scalar(self, value: object, variable: Variable) -> object:
        if variable.name in _STORED_AS_PARSED and is_parsed(value):
            return int(value) if isinstance(value, int) else str(value)
        value = self._sources.as_typed(value)
        if isinstance(value, Typed):
            return value
        if isinstance(value, (int, float)):
            return int(value) if isinstance(value, int) else float(value)
        if isinstance(value, date) and not isinstance(value, datetime):
            return value.isoformat()
        variable.errors.append(f"{variable.name}: YAML read a value as a time, a set or binary data. Put it in quotes.")
        return _OMITTED

    def _render(self, value: object, variable: Variable) -> object:
        try:
            # In a list, from which Ansible drops an omitted value. On its own, that would be an error.
            results = self._templar.template([value])
            if self._older and "hostvars" in variable.use.words and (left := older_ansible.unevaluated(results)):
                variable.fixable.append(f"{variable.name}: a value in hostvars uses something undefined. Define it.")
                variable.use.add_facts(left)
                return _OMITTED
            if self._older and (spelt := self._older.referred_to_by(value)) is not None:
                return self._walk(spelt, variable, rendered=False)
            return self._walk(results[0], variable, rendered=True) if results else _OMITTED
        except (AnsibleUndefinedVariable, UndefinedError) as error:
            missing = re.search(r"'(\w+)' is undefined", str(error))
            messages = variable.errors if missing and not is_fact(missing[1]) else variable.fixable
            messages.append(f"{variable.name}: {missing[0] if missing else 'a value is undefined'}. Define it.")
            # A template file, or a peer's own variable, can use a fact too.
            variable.use.add_facts(" ".join(re.findall(r"'\w+' is undefined|no attribute '\w+'", str(error))))
        except AnsibleError:
            variable.fixable.append(
                f"{variable.name} cannot be evaluated. Check its templates, lookups and vault password; mark a text "
                "that holds '{{', '{%' or '{#' with !unsafe."
            )
        return _OMITTED
