"""An inventory of hosts that are all this machine, seen as one on which Valkey was never set up.

For check mode, and for playbooks that fail on such a host. Stand-ins record what reaches each host.
"""

import ast
import json
import os
import re
import sys

from tests.support.declare import PLANTED
from tests.support.fleet import Run
from tests.support.playbook import run_playbook
from tests.support.servers import BUILDS, VERSIONS


class BareHosts:
    """``a`` and ``b`` answer. ``dead`` is at a loopback port that is closed."""

    def __init__(self, work, closed_port):
        self.work, self._closed_port = work, closed_port
        self.members = ["a"]
        self._script("systemctl", "echo LoadState=not-found")
        for host in "ab":
            record = f'echo "$1" >>{work}/{host}.modules; cat "$1" >>{work}/{host}.payloads'
            self._script(f"python-{host}", f'{record}; exec {sys.executable} "$@"')

    def _script(self, name, text):
        self.write(f"bin/{name}", f"#!/bin/sh\n{text}\n").chmod(0o755)

    def write(self, name, text):
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def play(self, playbook, *arguments, variables="", code=0, **environment):
        hosts = {host: self._host(host) for host in self.members}
        shared = {"ansible_become": False, "valkey_server_install": False}
        self.write("hosts.json", json.dumps({"valkey": {"hosts": hosts, "vars": shared}}))
        self.write("group_vars/valkey.yml", variables)
        for record in (*self.work.glob("*.modules"), *self.work.glob("*.payloads")):
            record.unlink()
        name = playbook if playbook.endswith(".yml") else f"keyfleet.valkey.{playbook}"
        environment["PATH"] = f"{self.work}/bin:{os.environ['PATH']}"
        done = run_playbook(self.work, "-i", "hosts.json", name, *arguments, **environment)
        assert done.returncode == code, done.stdout
        assert PLANTED not in done.stdout, done.stdout
        assert "Traceback" not in done.stdout
        return Run(done.returncode, done.stdout)

    def _host(self, host):
        if host == "dead":
            return {"ansible_host": "127.0.0.1", "ansible_port": self._closed_port}
        return {
            "ansible_connection": "local",
            "ansible_python_interpreter": f"{self.work}/bin/python-{host}",
            "valkey_server_bin_dir": str(BUILDS / VERSIONS[-1] / "bin"),
            "valkey_server_instance": f"test-{host}",
            "valkey_tls_port": 7000 + ord(host),
        }

    def executions(self, host):
        """The modules that Ansible executed on a host in the last run."""
        return re.findall(r"AnsiballZ_(\w+)\.py", self._record(f"{host}.modules"))

    def modules(self, host):
        """The same, with the modules that valkey_apply calls in place of itself."""
        calls = (json.loads(options["calls"]) for options in self._options(host) if "calls" in options)
        return [
            module
            for name in self.executions(host)
            for module in ([each["module"] for each in next(calls)] if name.startswith("valkey_apply") else [name])
        ]

    def directives(self, host):
        """The server's settings among the options that the last run sent to a host, however they were nested."""
        return _settings(self._options(host))

    def _options(self, host):
        texts = re.findall(r"""'\{"ANSIBLE_MODULE_ARGS".*\}'""", self._record(f"{host}.payloads"))
        return [json.loads(ast.literal_eval(text))["ANSIBLE_MODULE_ARGS"] for text in texts]

    def _record(self, name):
        return (self.work / name).read_text() if (self.work / name).exists() else ""


def _settings(value):
    if isinstance(value, str) and value.startswith(('{"', '[{"')):
        value = json.loads(value)
    if isinstance(value, dict) and isinstance(value.get("settings"), dict) and "module" not in value["settings"]:
        return value["settings"]
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return {name: setting for item in items for name, setting in _settings(item).items()}
