"""Messages are written for a shell. An AWX job has no command line and keeps no file, so they are reworded for it.

Only flags and paths are recognised, never a sentence, and only what is shown is changed: no plan reads it back.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from .._model.spec import Options
from .awx_templates import Template, templates

_MESSAGES = {"msg", "message", "lines", "warnings", "summary", "failure"}
_HOLDS_MESSAGES = {"actions", "result"}

_FLAG = r"-e (valkey_\w+)=(\S*[^\s.,;])"
_FLAGS = re.compile(rf"(?:\b(?P<verb>[Rr]un) (?P<playbook>\w+) with )?(?<!\S)(?P<flags>{_FLAG}(?: {_FLAG})*)")
_ANSWERS = {"true": "yes", "false": "no"}


@dataclass(frozen=True)
class Job:
    template_name: str | None
    inventory_dir: str | None

    def reword_result(self, result: Options) -> Options:
        shown = result.keys() & (_MESSAGES | _HOLDS_MESSAGES)
        return {**result, **{key: self._reword_value(result[key]) for key in shown}}

    def reword(self, message: str) -> str:
        return self._without_paths(_FLAGS.sub(self._without_flags, message).replace("--limit", "the template's limit"))

    def _reword_value(self, value: object) -> object:
        if isinstance(value, str):
            return self.reword(value)
        if isinstance(value, Mapping):
            return self.reword_result(value)
        return [self._reword_value(each) for each in value] if isinstance(value, (list, tuple)) else value

    def _without_flags(self, found: re.Match[str]) -> str:
        variables = dict(re.findall(_FLAG, found["flags"]))
        prefix, _, name = (self.template_name or "").rpartition(": ")
        own = templates().get(name) if prefix else None
        playbook = (
            found["playbook"] if any(each.playbook == found["playbook"] for each in templates().values()) else None
        )
        start = found.string[found.start() : found.start("flags")]
        if own is None:
            return start + " and ".join(f"the extra variable {key}: {value}" for key, value in variables.items())
        template = _choose(own, playbook or own.playbook, variables)
        title = f"the template '{prefix}: {template.name}'"
        inputs = " and ".join(_input(template, *each) for each in variables.items() if not template.sets(*each))
        if playbook:
            return f"{found['verb']} {title}" + (f" with {inputs}" if inputs else "")
        return start + (f"{inputs} for {title}" if inputs else title)

    def _without_paths(self, message: str) -> str:
        """AWX puts the inventory and the project side by side, in a directory such as /runner."""
        inventory = PurePosixPath(self.inventory_dir or "")
        if inventory.name != "inventory":
            return message
        for path, name in (
            (inventory, "<the job's temporary directory>"),
            (inventory.with_name("project"), "<project>"),
        ):
            message = re.sub(rf"(?<![\w./~>-]){re.escape(str(path))}(?![\w-])", name, message)
        return message


def _choose(own: Template, playbook: str, variables: Mapping[str, str]) -> Template:
    """Prefer a template that can be launched with these values as it is, and then the one of this job."""
    candidates = [each for each in (own, *templates().values()) if each.playbook == playbook]
    return next((each for each in candidates if each.takes(variables)), candidates[0])


def _input(template: Template, name: str, value: str) -> str:
    if name in template.questions:
        return f"the answer {_ANSWERS.get(value, value)} to '{template.questions[name]}'"
    return f"{name}: {value} in keyfleet_template_vars"
