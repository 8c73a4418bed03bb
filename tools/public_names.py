"""Lists the names that users' playbooks, inventories, alerts and AWX set-ups can depend on, one a line.

A line is a name, and after a colon what may not change about it. Each choice has a line, so that one can be added.
"""

from __future__ import annotations

import argparse
import ast
import importlib
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import TypedDict

import yaml

from tools.collection import ROOT

RECORD = ROOT / "tests" / "public_names.txt"
INTERNAL_MODULES = frozenset({"valkey_apply", "valkey_apply_any", "valkey_plan", "valkey_spec"})
"""Only the collection's own tasks use these, so they may change in any release."""
_REQUIRED = "required=true"


class Entry(TypedDict, total=False):
    """An option, a variable, a return value or a question of a survey, as Ansible and AWX describe it."""

    type: str
    elements: str
    default: object
    required: bool
    choices: list[object]
    aliases: list[str]
    options: dict[str, Entry]
    suboptions: dict[str, Entry]
    contains: dict[str, Entry]


class _Loader(yaml.SafeLoader):
    """Reads Ansible's ``!unsafe`` as plain text."""


_Loader.add_constructor("!unsafe", lambda _loader, node: node.value)


def list_names(tree: Path) -> list[str]:
    parts = (_collection, _modules, _variables, _from_code, _from_manual, _awx)
    return sorted({line for part in parts for line in part(tree)})


def find_breaks(recorded: Iterable[str], current: Iterable[str]) -> list[str]:
    """Return a sentence for each difference that could break what worked with the recorded names."""
    old, new = (dict(line.partition(": ")[::2] for line in lines) for lines in (recorded, current))
    breaks = [f"{name} is gone" for name in old if name not in new]
    for name, details in new.items():
        if name in old and details != old[name]:
            breaks.append(f"{name} changed from '{old[name]}' to '{details}'")
        elif name not in old and _REQUIRED in details.split() and _owner(name) in old:
            breaks.append(f"{name} is new and required")
    return breaks


def _owner(name: str) -> str:
    """Return the name of what must be given an option: its module or role, or the option above it."""
    return name.rpartition(".")[0] or name.rsplit(" ", 2)[0]


def _entries(prefix: str, entries: Mapping[str, Entry]) -> Iterator[str]:
    for key, entry in entries.items():
        name = prefix + key
        details = [f"{field}={entry.get(field)}" for field in ("type", "elements") if field in entry]
        details += [_REQUIRED] if entry.get("required") else []
        details += [] if entry.get("default") is None else [f"default={json.dumps(entry['default'], sort_keys=True)}"]
        yield f"{name}: {' '.join(details)}" if details else name
        yield from (f"{name} choice {choice}" for choice in entry.get("choices", []))
        yield from (f"{name} alias {alias}" for alias in entry.get("aliases", []))
        yield from _entries(f"{name}.", entry.get("options") or entry.get("suboptions") or entry.get("contains") or {})


def _collection(tree: Path) -> Iterator[str]:
    galaxy, runtime = (yaml.safe_load((tree / name).read_text()) for name in ("galaxy.yml", "meta/runtime.yml"))
    yield f"collection {galaxy['namespace']}.{galaxy['name']}"
    yield from (f"playbook {path.stem}" for path in tree.glob("playbooks/[!_]*.yml"))
    for group, modules in runtime["action_groups"].items():
        yield from (f"action_group {group} module {module}" for module in modules)


def _constant(path: Path, name: str) -> str:
    """Return the text that a plugin's source assigns to a name."""
    assignments = (node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Assign))
    return next((str(ast.literal_eval(each.value)) for each in assignments if ast.unparse(each.targets[0]) == name), "")


def _modules(tree: Path) -> Iterator[str]:
    """Module validation holds the documentation to the argument spec."""
    for path in tree.glob("plugins/modules/[!_]*.py"):
        if path.stem in INTERNAL_MODULES:
            continue
        name, manual = f"module {path.stem}", yaml.safe_load(_constant(path, "DOCUMENTATION"))
        options: dict[str, Entry] = {}
        for fragment in manual.get("extends_documentation_fragment", []):
            file, _, part = fragment.removeprefix("keyfleet.valkey.").partition(".")
            text = _constant(tree / "plugins" / "doc_fragments" / f"{file}.py", part.upper() or "DOCUMENTATION")
            options.update(yaml.safe_load(text).get("options") or {})
        for key, own in manual.get("options", {}).items():
            options.setdefault(key, {}).update(own)
        yield name
        yield from _entries(f"{name} option ", options)
        yield from _entries(f"{name} return ", yaml.safe_load(_constant(path, "RETURN")) or {})


def _variables(tree: Path) -> Iterator[str]:
    for path in tree.glob("roles/*/meta/argument_specs.yml"):
        role = f"role {path.parent.parent.name}"
        yield role
        (entry_point,) = yaml.safe_load(path.read_text())["argument_specs"].values()
        yield from _entries(f"{role} variable ", entry_point["options"])


def _import(tree: Path, module: str) -> ModuleType:
    """Import controller code under a package name of the tree's own, so that two trees do not mix."""
    package = ModuleType("_tree_" + re.sub(r"\W", "_", str(tree.resolve())))
    package.__path__ = [str(tree / "plugins")]
    sys.modules.setdefault(package.__name__, package)
    return importlib.import_module(f"{package.__name__}.plugin_utils.{module}")


def _from_code(tree: Path) -> Iterator[str]:
    """The names that only the controller's code holds."""
    variables, accounts = _import(tree, "_inventory.variables"), _import(tree, "_topology.accounts")
    for name, parse in variables.VARIABLES.items():
        role = "_".join(name.split("_")[:2])
        prefix = f"input {name}" if name in variables.PLAYBOOK_VARIABLES else f"role {role} variable {name}"
        try:
            parse("?")
        except ValueError as error:
            yield from (f"{prefix} choice {word}" for word in str(error).partition("one of ")[2].split(", ") if word)
    yield from (f"fact {name}" for name in variables.EXCHANGED)
    for key in _import(tree, "_inventory.topology")._UPSTREAM:
        yield f"role valkey_topology variable valkey_topology_upstream.{key}"
    for profile, rules in _import(tree, "_inventory.users").PROFILES.items():
        yield from (f"profile {profile} grants {rule}" for rule in rules.split())
    yield from (f"account {name}" for name in (accounts.REPLICATION, accounts.SENTINEL))
    for finding, kind in _import(tree, "_audit.catalogue").CATALOGUE.items():
        yield f"audit finding {finding}: severity={kind.severity}"


def _rows(tree: Path, page: str, heading: str) -> list[list[str]]:
    """Return the cells of the rows that start with a name, in one section of the manual."""
    section = (tree / "docs" / page).read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| `")]


def _quoted(text: str) -> list[str]:
    return re.findall(r"`(\w+)`", text)


def _from_manual(tree: Path) -> Iterator[str]:
    """The names for which the manual is the only list."""
    for name, _playbooks, default, *_ in _rows(tree, "variables.md", "Playbook inputs"):
        literal = re.fullmatch(r"`([^`]*)`", default)
        yield f"input {name.strip('`')}" + (f": default={literal[1]}" if literal else "")
    for metric, labels in _rows(tree, "audit.md", "Metrics"):
        name = f"audit metric {metric.strip('`')}"
        yield from (name, *(f"{name} label {label}" for label in _quoted(labels)))
    for keys, *_ in _rows(tree, "audit.md", "audit.json"):
        yield from (f"audit field {key}" for key in _quoted(keys))
    for keys, *_ in _rows(tree, "signers.md", "A signer of your own"):
        yield from (f"fact valkey_tls_request.{key}" for key in _quoted(keys))
    for paragraph in (tree / "docs" / "awx.md").read_text().split("\n\n"):
        if "artifact `valkey_result`" in paragraph:
            yield from (f"fact valkey_result.{key}" for key in _quoted(paragraph) if key != "valkey_result")


def _awx(tree: Path) -> Iterator[str]:
    texts = [path.read_text() for path in (tree / "awx" / "settings.yml", *tree.glob("awx/definitions/*.yml"))]
    defined = {key: value for text in texts for key, value in yaml.load(text, _Loader).items()}
    settings = {key: Entry(default=value) for key, value in defined.items() if not key.startswith("_")}
    yield from _entries("awx setting ", settings)
    for path in tree.glob("awx/project/valkey/*.yml"):
        yield from (f"awx variable {name}" for name in re.findall(r"\bkeyfleet_\w+", path.read_text()))
    yield from (f"awx playbook {path.stem}" for path in tree.glob("awx/project/valkey/[!_]*.yml"))
    yield from (f"awx schedule {each['template']}" for each in defined["__keyfleet_schedules"])

    jobs = {f"awx template {name}": job for name, job in defined["__keyfleet_job_templates"].items()}
    jobs |= {f"awx workflow {job['template']}": job for job in defined["__keyfleet_workflows"]}
    for name, job in jobs.items():
        questions = [defined["__keyfleet_questions"][key] for key in job["questions"]]
        yield name
        yield from _entries(f"{name} question ", {each["variable"]: each for each in questions})
        yield from (f"{name} node {node['id']}" for node in job.get("nodes", []))
    for kind in defined["__keyfleet_credential_types"]:
        name = f"awx credential '{kind['name']}'"
        fields = {each["id"]: Entry(required=each["id"] in kind["required"]) for each in kind["fields"]}
        yield name
        yield from _entries(f"{name} field ", fields)
        yield from (f"{name} sets {variable}" for variable in kind["variables"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", nargs="?", type=Path, default=ROOT, help="a checkout; by default this one")
    tree = parser.parse_args().tree
    if not (tree / "galaxy.yml").is_file():
        parser.error(f"{tree} has no galaxy.yml. Name the root of a checkout of the collection.")
    print("\n".join(list_names(tree)))
