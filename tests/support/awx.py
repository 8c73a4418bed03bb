"""What awx/apply.yml asks of AWX, and AWX's rules for what a launch may add to that."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from jinja2.sandbox import ImmutableSandboxedEnvironment

from tests.support.awx_api import Api
from tools import peers
from tools.collection import ROOT

AWX = ROOT / "awx"
BIN = Path(sys.executable).parent
MODULES = ("credential_type", "job_template", "workflow_job_template", "workflow_job_template_node", "schedule")
REQUIRED = {"keyfleet_organization": "Platform", "keyfleet_project": "Caches", "keyfleet_inventory": "Production"}

_RECORDER = """
import json, os
from ansible.plugins.action import ActionBase

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        with open(os.path.expanduser("~/calls"), "a") as calls:
            print(json.dumps([self._task.action.split(".")[-1], self._task.args]), file=calls)
        return {}
"""


class RefusedError(Exception):
    """apply.yml has failed before it touched a template."""


def environment(home):
    return {"PATH": f"{BIN}:{os.environ['PATH']}", "LC_ALL": "C.UTF-8", "HOME": str(home)}


def apply(api=None, **settings):
    """Run apply.yml with stand-ins for the modules of awx.awx, which note their options.

    Its lookup is the real one, and asks ``api``.
    """
    api = api or Api(credentials=settings.get("keyfleet_credentials", ()))
    with tempfile.TemporaryDirectory() as directory, api.serving() as login:
        actions = Path(directory, "ansible_collections/awx/awx/plugins/action")
        actions.mkdir(parents=True)
        for kind in ("lookup", "module_utils", "doc_fragments"):
            (actions.parent / kind).symlink_to(peers.COLLECTIONS / "ansible_collections/awx/awx/plugins" / kind)
        for module in MODULES:
            (actions / f"{module}.py").write_text(_RECORDER)
        done = subprocess.run(
            [BIN / "ansible-playbook", AWX / "apply.yml", "-e", json.dumps({**REQUIRED, **settings})],
            env={**environment(directory), **login, "ANSIBLE_COLLECTIONS_PATH": directory},
            cwd=directory,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        defined = Definitions([json.loads(line) for line in Path(directory, "calls").read_text().splitlines()])
        assert login["CONTROLLER_OAUTH_TOKEN"] not in done.stdout + done.stderr
        if done.returncode:
            assert {module for module, _options in defined.calls} == {"credential_type"}, done.stdout + done.stderr
            raise RefusedError(done.stdout + done.stderr)
        assert str(AWX) not in done.stderr, "a warning about the definitions"
        api.keep(defined.named("job_template").values())
        return defined


@dataclass
class Definitions:
    calls: list
    """The module and the options of each call, in order."""

    def named(self, module):
        """Return a module's objects by their names, without the fleet's."""
        return {options["name"].split(": ")[-1]: options for each, options in self.calls if each == module}

    def nodes(self, workflow):
        """Return a workflow's nodes in the order in which they run. It must be one chain."""
        name, nodes = self.named("workflow_job_template")[workflow]["name"], {}
        for module, options in self.calls:
            if module == "workflow_job_template_node" and options["workflow_job_template"] == name:
                nodes.setdefault(options["identifier"], {}).update(options)
        following = set(nodes) - {each for node in nodes.values() for each in node["success_nodes"]}
        chain = []
        while following:
            (identifier,) = following
            chain.append(nodes.pop(identifier))
            following = chain[-1]["success_nodes"]
        assert not nodes
        return chain

    def inject(self, credential_type, inputs):
        """Return the extra variables that a credential gives."""
        definition = self.named("credential_type")[credential_type]
        fields = {field["id"] for field in definition["inputs"]["fields"]}
        assert set(definition["inputs"]["required"]) <= set(inputs) <= fields
        render = ImmutableSandboxedEnvironment().from_string
        return {name: render(text).render(inputs) for name, text in definition["injectors"]["extra_vars"].items()}


def questions(template):
    assert template["survey_enabled"]
    return {question["variable"]: question for question in template["survey_spec"]["spec"]}


def accepts(question, answer):
    if question["type"] == "multiplechoice":
        return answer in question["choices"]
    return question["min"] <= (int(answer) if question["type"] == "integer" else len(answer)) <= question["max"]


def launch_variables(template, answers):
    """Return the extra variables of a launch that AWX would allow, with each answer as a text."""
    asked = questions(template)
    answers = {**{name: each["default"] for name, each in asked.items() if "default" in each}, **answers}
    assert {name for name, each in asked.items() if each["required"]} <= set(answers) <= set(asked)
    assert all(accepts(asked[name], answer) for name, answer in answers.items())
    return {**template["extra_vars"], **{name: str(answer) for name, answer in answers.items()}}
