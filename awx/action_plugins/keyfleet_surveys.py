"""Makes each survey, so that no value of keyfleet_template_vars is accepted and then ignored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.module_utils.parsing.convert_bool import BOOLEANS, boolean
from ansible.plugins.action import ActionBase

Values = Mapping[str, object]


@dataclass(frozen=True)
class Question:
    variable: str
    question_name: str
    type: str
    required: bool
    question_description: str | None = None
    choices: Sequence[str] | None = None
    min: int | None = None
    max: int | None = None
    default: str | int | None = None

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> Question:
        """Before ansible-core 2.19, a number from a template is a text, which AWX refuses as a limit."""
        return cls(**{**entry, **{key: int(entry[key]) for key in ("min", "max") if key in entry}})

    def answer_for(self, value: object) -> str | int | None:
        """Return the answer that means this value, if AWX would take one."""
        text = str(value)
        if self.choices:
            choice = text.lower()
            if "yes" in self.choices and choice in BOOLEANS:
                choice = "yes" if boolean(choice) else "no"
            return choice if choice in self.choices else None
        allowed = range(self.min or 0, (self.max or 0) + 1)
        if self.type == "integer":
            return int(text) if text.isdecimal() and int(text) in allowed else None
        return text if isinstance(value, str) and len(text) in allowed else None

    def starting_at(self, given: Values, template: str) -> Question:
        """AWX puts a question's default over the template's variable, so the variable has to become the default."""
        if given.get(self.variable) is None:
            return self
        answer = self.answer_for(given[self.variable])
        if answer is None and (self.default is not None or self.required):
            limits = f"{self.min} to {self.max}{'' if self.type == 'integer' else ' characters'}"
            raise AnsibleActionFail(
                f"keyfleet_template_vars.{template}.{self.variable} is no answer that the survey takes, so AWX would "
                f"ignore it. Give it one of: {', '.join(self.choices or [limits])}."
            )
        return replace(self, default=answer)


def survey(questions: Sequence[Question], given: Values, template: str) -> Values:
    fitted = [asdict(each.starting_at(given, template)) for each in questions]
    spec = [{key: value for key, value in each.items() if value is not None} for each in fitted]
    return {"name": "", "description": "", "spec": spec}


def refuse_overridden(given: Values, fixed: Values, template: str) -> None:
    for name in sorted(given.keys() & fixed.keys()):
        if str(given[name]) != str(fixed[name]):
            raise AnsibleActionFail(
                f"keyfleet_template_vars.{template}.{name} would be ignored, as that template sets it itself. "
                "Remove it; awx/settings.yml lists what can be set."
            )


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: Any = None, task_vars: Any = None) -> dict[str, Any]:
        try:
            return self._run()
        except AnsibleActionFail as refusal:
            # If it is raised, ansible-core 2.16 also reports an exception.
            return {"failed": True, "msg": refusal.message}

    def _run(self) -> dict[str, Any]:
        options = self._task.args
        questions = {name: Question.of(each) for name, each in options["questions"].items()}
        given = {name: options["template_vars"].get(name, {}) for name in options["templates"]}
        for name, template in options["templates"].items():
            if not isinstance(given[name], Mapping):
                raise AnsibleActionFail(f"keyfleet_template_vars.{name} is not valid. Give it a mapping of variables.")
            refuse_overridden(given[name], {**template.get("variables", {}), "valkey_target": options["fleet"]}, name)

        def surveys(asked: Mapping[str, Sequence[str]]) -> Values:
            return {name: survey([questions[key] for key in keys], given[name], name) for name, keys in asked.items()}

        return {
            "changed": False,
            "templates": surveys({name: each["questions"] for name, each in options["templates"].items()}),
            "workflows": surveys({each["template"]: each["questions"] for each in options["workflows"]}),
        }
