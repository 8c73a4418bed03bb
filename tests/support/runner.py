"""Runs the templates of awx/ under ansible-runner as AWX does, and searches all that a job leaves for secrets."""

import hashlib
import itertools
import json
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.support.awx import AWX, BIN, environment, launch_variables
from tests.support.pki import snapshot
from tools.collection import COLLECTIONS


class _UnsafeDumper(yaml.SafeDumper):
    """AWX marks extra variables so that Ansible evaluates no template in them."""


_UnsafeDumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("!unsafe", text))


@dataclass
class Job:
    output: str
    events: list
    record: str
    """The text of every file that the runner kept."""

    @property
    def text(self):
        return " ".join(self.output.split())

    @property
    def artifacts(self):
        (stats,) = (event["event_data"] for event in self.events if event["event"] == "playbook_on_stats")
        return stats["artifact_data"]

    @property
    def result(self):
        return self.artifacts["valkey_result"]


class Controller:
    """``hosts`` maps the inventory's hosts to their variables. Those in ``members`` are the group valkey."""

    def __init__(self, definitions, hosts, members, variables):
        self.definitions, self.hosts, self.members, self.variables = definitions, hosts, members, variables
        self.credentials = {}
        """The inputs of a credential, by its type."""
        self.committed = {}
        """Directories that the project holds beside the wrappers, by their paths there."""
        self.jobs = []
        self._secrets = {"canary", "PRIVATE KEY"}
        self._ids = itertools.count(1)

    def launch(self, template, answers=None, *, fails=False, user="alice", forced=None, part=None):
        """Run one job. ``forced`` variables pass by the survey and beat AWX's own; ``part`` is (slice, slices)."""
        definition = self.definitions.named("job_template")[template]
        meta = {"job_id": next(self._ids), "job_launch_type": "manual", "job_template_name": definition["name"]}
        meta |= {"user_name": user} if user else {"job_launch_type": "scheduled"}
        meta |= {"job_launch_type": "workflow", "workflow_job_name": definition["name"]} if part else {}
        variables = launch_variables(definition, answers or {})
        variables |= {f"{prefix}_{name}": value for prefix in ("awx", "tower") for name, value in meta.items()}
        # SSH's control sockets need a short path.
        with tempfile.TemporaryDirectory(prefix="kf-") as directory:
            private = Path(directory)
            self._prepare(private, variables | (forced or {}), part or (1, 1))
            project = snapshot(private / "project")
            code, job = _run(private, definition["playbook"])
            assert snapshot(private / "project") == project, f"{template} wrote into the project"
        self.jobs.append(job)
        self.forbid()
        assert code == (2 if fails else 0), f"{template} ended with {code}:\n{job.output[-4000:]}"
        assert "Traceback" not in job.output
        return job

    def follow(self, workflow, answers=None):
        """Yield each node's identifier once its job has run. Going on from an approval grants it."""
        definition = self.definitions.named("workflow_job_template")[workflow]
        own = launch_variables(definition, answers or {})
        meta = {"awx_job_launch_type": "workflow", "awx_workflow_job_name": definition["name"]}
        artifacts = {}
        for node in self.definitions.nodes(workflow):
            if "unified_job_template" in node:
                template = node["unified_job_template"].split(": ")[-1]
                artifacts |= self.launch(template, node["extra_data"], forced=artifacts | own | meta).artifacts
            yield node["identifier"]

    def forbid(self, *secrets):
        """Fail if any job, earlier or later, shows one of these or its hash."""
        self._secrets |= {*secrets, *(hashlib.sha256(secret.encode()).hexdigest() for secret in secrets)}
        for number, job in enumerate(self.jobs, 1):
            assert not self.secrets_in(job.record), f"secrets in job {number}"

    def secrets_in(self, text):
        return [secret[:12] for secret in self._secrets if secret in text]

    def _prepare(self, private, variables, part):
        for name in ("env", "home", "inventory"):
            (private / name).mkdir()
        shutil.copytree(AWX / "project", private / "project")
        for path, source in self.committed.items():
            shutil.copytree(source, private / "project" / path)
        arguments = ["-vvv", "--diff"]
        for number, credential in enumerate(self.credentials.items()):
            file = private / "env" / f"credential{number}"
            file.write_text(yaml.dump(self.definitions.inject(*credential), Dumper=_UnsafeDumper))
            arguments += ["-e", f"@{file}"]
        (private / "env" / "cmdline").write_text(shlex.join(arguments))
        (private / "env" / "extravars").write_text(yaml.dump(variables, Dumper=_UnsafeDumper))

        hosts = sorted(self.hosts)[part[0] - 1 :: part[1]]
        inventory = {
            "all": {"hosts": hosts},
            "valkey": {"hosts": [host for host in hosts if host in self.members], "vars": self.variables},
            "_meta": {"hostvars": {host: self.hosts[host] for host in hosts}},
        }
        script = private / "inventory" / "hosts"
        script.write_text(f"#!/usr/bin/env python3\nprint({json.dumps(inventory)!r})\n")
        script.chmod(0o700)


def _run(private, playbook):
    own = {
        "AWX_PRIVATE_DATA_DIR": str(private),
        "ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS),
        "ANSIBLE_SSH_CONTROL_PATH_DIR": str(private / "cp"),
        "ANSIBLE_NOCOLOR": "1",
    }
    done = subprocess.run(
        [BIN / "ansible-runner", "run", private, "--playbook", playbook, "--ident", "job"],
        env={**environment(private / "home"), **own},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    kept = {path: path.read_text() for path in (private / "artifacts").rglob("*") if path.is_file()}
    events = [json.loads(text) for path, text in kept.items() if path.parent.name == "job_events"]
    return done.returncode, Job(done.stdout, events, "\n".join([done.stdout, *kept.values()]))
