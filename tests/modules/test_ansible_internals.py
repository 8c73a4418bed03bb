"""Savings that rest on how Ansible works inside. If it changes, runs only get slower, so nothing else would tell."""

import json
import sys
from collections import Counter

import pytest

from tests.support.declare import PLANTED
from tests.support.modules import run
from tests.support.playbook import run_playbook

SITE = "ansible_collections.keyfleet.valkey.plugins.plugin_utils._operations.site"
CALLBACK = f"""
import sys
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0

    def v2_runner_on_start(self, host, task):
        print("IMPORTED", task.action, {SITE!r} in sys.modules)
"""
COUNT_COMPILATIONS = """
import os, sys

def record(event, arguments):
    if event == "compile" and "_payload.zip" in str(arguments[1]):
        with open(os.environ["COMPILED"], "a") as file:
            print(arguments[1], file=file)

sys.addaudithook(record)
"""


def play(work, tasks, **keywords):
    variables = {"ansible_python_interpreter": sys.executable, "valkey_fleet_passphrase": PLANTED}
    hosts = {"all": {"hosts": {"a": {}, "localhost": {"ansible_connection": "local"}}, "vars": variables}}
    (work / "hosts.json").write_text(json.dumps({**hosts, "valkey": {"hosts": {"a": {}}}}))
    (work / "play.json").write_text(json.dumps([{"gather_facts": False, "tasks": tasks, **keywords}]))
    done = run_playbook(work, "-vvv", "-i", "hosts.json", "play.json")
    assert done.returncode == 0, done.stdout[-3000:]
    assert PLANTED not in done.stdout
    return done.stdout


def issue_client(work, **keywords):
    run("valkey_tls_pki", path=work / ".valkey/valkey", name="valkey", create=True, passphrase=PLANTED)
    tasks = [{"import_role": {"name": "keyfleet.valkey.valkey_fleet", "tasks_from": "run"}}]
    output = play(work, tasks, hosts="valkey", vars={"__valkey_operation": "issue_client"}, **keywords)
    assert list(work.glob(".valkey/valkey.clients/*/client.crt"))
    return output


@pytest.mark.parametrize(("environment", "executed"), [({}, False), ({"TZ": "UTC"}, True)])
def test_a_local_store_is_used_in_process_unless_the_task_has_an_environment(work, environment, executed):
    assert ("AnsiballZ_valkey_apply" in issue_client(work, environment=environment)) is executed


def test_the_main_process_imports_the_controller_before_it_forks_a_worker(work):
    (work / "callback_plugins").mkdir()
    (work / "callback_plugins/imported.py").write_text(CALLBACK)
    seen = {
        line for line in issue_client(work).splitlines() if line.startswith("IMPORTED keyfleet.valkey.valkey_apply")
    }
    assert seen == {"IMPORTED keyfleet.valkey.valkey_apply True"}


def test_python_keeps_the_bytecode_of_the_controller(work, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    issue_client(work)
    assert list(work.glob("home/keyfleet-bytecode/**/plugin_utils/_operations/site.*.pyc"))
    assert list(work.glob("home/keyfleet-bytecode/**/module_utils/_acl/rules.*.pyc"))


def test_a_host_compiles_each_file_of_a_package_once(work):
    (work / "sitecustomize.py").write_text(COUNT_COMPILATIONS)
    environment = {"PYTHONPATH": str(work), "COMPILED": str(work / "compiled")}
    task = {"keyfleet.valkey.valkey_tls_pki": {"path": str(work / "store"), "create": True}, "environment": environment}
    play(work, [task], hosts="localhost")
    counts = Counter((work / "compiled").read_text().splitlines())
    assert {count for path, count in counts.items() if "/_pki/" in path and "__init__" not in path} == {1}
    # It is imported before the hook is in place. Once this is 1, zipimport no longer needs the hook.
    assert [count for path, count in counts.items() if path.endswith("/_entry.py")] == [2]


def test_with_pipelining_ansibles_own_files_are_compiled_once_too(work):
    (work / "sitecustomize.py").write_text(COUNT_COMPILATIONS)
    (work / "group_vars").mkdir()
    (work / "group_vars/all.yml").write_text("ansible_pipelining: true")
    issue_client(work, environment={"PYTHONPATH": str(work), "COMPILED": str(work / "compiled")})
    counts = Counter((work / "compiled").read_text().splitlines())
    assert {count for path, count in counts.items() if "valkey_apply" in path and path.endswith("/basic.py")} == {1}
