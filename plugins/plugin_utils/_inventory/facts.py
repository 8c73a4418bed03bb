"""Whose facts a variable needs, read from its templates. Pure.

Evaluating it would not tell: ``ansible_memtotal_mb | default(1024)`` has a value without any facts.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

_CODE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_QUOTED = re.compile(r"""["']([\w.:-]+)["']""")
_WORD = re.compile(r"\w+")
# A name with its constant keys, as in ansible_facts['eth0'].ipv4.
_KEYS = r"""((?:\.\w+|\[["'][\w.-]+["']\])*)"""
_REFERENCE = re.compile(rf"""(?<![\w.'"/])([A-Za-z_]\w*){_KEYS}""")
_FACT = re.compile(rf"""(?<![\w/])(ansible_\w*)(?![\w/])(?:["']\])?{_KEYS}""")
# Facts cannot be listed, since each network interface gives its name to one. Ansible's other variables can.
_NO_FACT = re.compile(
    r"ansible_(host|port|user|pass|password|connection|timeout|pipelining|limit|forks|version|verbosity|managed"
    r"|config_file|search_path|check_mode|diff_mode|inventory_sources|run_tags|skip_tags|network_os|\w+_interpreter"
    r"|(ssh(?!_host_(key|pub))|become|sudo|play|role|parent|dependent|collection|loop|index|delegated|failed|shell"
    r"|private|remote|paramiko|winrm|psrp)(_\w+)?)"
)
_NAMESPACES = ("hostvars", "vars", "groups", "ansible_facts")
_INDIRECT = {"hostvars", "vars"}


@dataclass
class FactUse:
    """What a variable's templates mention, with those of the variables that they use."""

    facts: set[str] = field(default_factory=set)
    """Without ``ansible_``. The empty name stands for one that is computed."""
    words: set[str] = field(default_factory=set)

    def add_facts(self, text: str) -> None:
        """Note the facts that a template or an error names."""
        for name, keys in _FACT.findall(text):
            if name == "ansible_facts":
                self.facts.add(next(iter(_WORD.findall(keys)), ""))
            elif is_fact(name):
                self.facts.add(name.removeprefix("ansible_"))

    def hosts(self, own: str, fleet: str, groups: Mapping[str, Collection[str]]) -> list[str]:
        """Return the hosts whose facts may be meant: its own, and with hostvars those that it names, or the fleet."""
        if not self.facts:
            return []
        if "hostvars" not in self.words:
            return [own]
        named = self.words & {"localhost", *groups["all"]}
        if "groups" in self.words:
            named.update(host for group in self.words & groups.keys() for host in groups[group])
        return sorted({own, *(named or groups.get(fleet, ()))})

    def is_met_by(self, variables: Mapping[str, object]) -> bool:
        """Whether a host has these facts already, from the play, a cache or the inventory."""
        gathered = variables.get("ansible_facts")
        gathered = gathered if isinstance(gathered, Mapping) else {}
        return gathered.get("gather_subset") == ["all"] or all(
            name in gathered or f"ansible_{name}" in variables for name in self.facts
        )


def is_fact(name: str) -> bool:
    return name.startswith("ansible_") and not _NO_FACT.fullmatch(name)


def find_use(value: object, variables: Mapping[str, object]) -> FactUse:
    """Follow the templates in a value through the host's variables, which are not evaluated."""
    use, followed = FactUse(), set[tuple[str, ...]]()
    waiting = [text for text in _texts(value) if "{" in text]
    while waiting:
        text = waiting.pop()
        code = " ".join(_CODE.findall(text))
        if not code:
            use.words.add(text)
            continue
        use.add_facts(code)
        words = {*_WORD.findall(code), *_QUOTED.findall(code)}
        use.words |= words
        paths = {(name, *re.findall(r"[\w-]+", keys)) for name, keys in _REFERENCE.findall(code)}
        paths |= {(word,) for word in words if words & _INDIRECT}
        for path in paths - followed:
            followed.add(path)
            if path[0] in variables and path[0] not in _NAMESPACES:
                waiting += _texts(_descend(variables, path))
    return use


def _descend(value: object, path: tuple[str, ...]) -> object:
    for key in path:
        if not isinstance(value, Mapping) or key not in value:
            break
        value = value[key]
    return value


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list, tuple)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
