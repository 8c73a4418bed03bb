"""The job templates that awx/apply.yml defines, read from the definitions that the collection ships."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

_DEFINITIONS = Path(__file__).resolve().parents[3] / "awx" / "definitions"


@dataclass(frozen=True)
class Template:
    name: str
    """Without the prefix."""
    playbook: str
    questions: Mapping[str, str]
    """The survey's questions, by their variables."""
    fixed: Mapping[str, str]
    """The variables that it sets itself."""

    def sets(self, name: str, value: str) -> bool:
        return self.fixed.get(name) == value

    def takes(self, variables: Mapping[str, str]) -> bool:
        return all(name in self.questions or self.sets(name, value) for name, value in variables.items())


@functools.cache
def templates() -> Mapping[str, Template]:
    """A copy of the collection without awx/ has none."""
    try:
        questions, defined = (
            yaml.load((_DEFINITIONS / f"{name}.yml").read_text(), yaml.BaseLoader)[f"__keyfleet_{name}"]
            for name in ("questions", "job_templates")
        )
    except OSError:
        return {}
    return {
        name: Template(
            name,
            each.get("playbook", name),
            {questions[key]["variable"]: questions[key]["question_name"] for key in each["questions"]},
            each.get("variables", {}),
        )
        for name, each in defined.items()
    }
