"""With display_args_to_stdout on and display_skipped_hosts off, a task's header has its evaluated options."""

import hashlib
import json
import socket
import subprocess
import sys

from tests.support.awx import BIN, environment
from tests.support.bare import BareHosts
from tests.support.declare import PLANTED
from tests.support.playbook import BEFORE_2_19
from tools.collection import COLLECTIONS, ROOT
from tools.public_names import INTERNAL_MODULES

HASH = hashlib.sha256(PLANTED.encode()).hexdigest()
MODULES = sorted({path.stem for path in (ROOT / "plugins/modules").glob("valkey_*.py")} - INTERNAL_MODULES)
SECRET = "{{ secret }}"
# No module has all of these, but Ansible only finds that out on the host.
OPTIONS = {
    **dict.fromkeys(("primary_password", "passphrase", "token", "url", "key", "content", "misspelt"), SECRET),
    "settings": {"primaryauth": SECRET},
    "users": [{"name": "app", "password_hashes": ["{{ secret | hash('sha256') }}"]}],
}


def run_tasks(work, tasks, **variables):
    """Return the output of a job under ansible-runner, none of whose events may hold the secret or its hash."""
    host = {"secret": PLANTED, "ansible_python_interpreter": sys.executable, **variables}
    play = {"hosts": "a", "gather_facts": False, "ignore_errors": True, "ignore_unreachable": True, "tasks": tasks}
    for name, content in {"inventory/hosts.json": {"all": {"hosts": {"a": host}}}, "project/play.yml": [play]}.items():
        (work / name).parent.mkdir()
        (work / name).write_text(json.dumps(content, indent=1))
    settings = {"DISPLAY_ARGS_TO_STDOUT": "1", "DISPLAY_SKIPPED_HOSTS": "0", "COLLECTIONS_PATH": str(COLLECTIONS)}
    done = subprocess.run(
        [BIN / "ansible-runner", "run", work, "--playbook", "play.yml", "--cmdline=--diff", "-v"],
        env={**environment(work / "home"), **{f"ANSIBLE_{name}": value for name, value in settings.items()}},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stdout
    events = [path.read_text() for path in work.glob("artifacts/*/job_events/*")]
    assert len(events) > len(tasks)
    assert [text for text in (*events, done.stdout) if PLANTED in text or HASH in text] == []
    return done.stdout


def test_no_module_shows_a_secret_when_its_task_never_reaches_the_host(work):
    tasks = []
    for module in (f"keyfleet.valkey.{name}" for name in MODULES):
        task = {module: {"name": "shown", "login_password": SECRET}, "module_defaults": {module: OPTIONS}}
        tasks.append({**task, "loop": [1]})
        # Older releases give a plugin no turn before such a mistake; docs/security.md says so.
        if not BEFORE_2_19:
            tasks.append({**task, "vars": {"ansible_become_method": "none", "ansible_become": True}})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        output = run_tasks(work, tasks, ansible_host="127.0.0.1", ansible_port=closed.getsockname()[1])
    assert output.count("name=shown") == len(tasks)
    assert output.count("Connection refused") >= len(MODULES)
    assert output.count("Invalid become method") >= len(tasks) - len(MODULES)


def test_modules_get_their_secrets_on_each_attempt_and_diffs_and_errors_stay(work, make_server, version):
    server = make_server(version)
    server.start()
    login = {"group/keyfleet.valkey.valkey": {"login_unix_socket": str(server.socket)}}
    user = {"name": "app", "passwords": [SECRET], "rules": "+ping", "save": False}
    again = {"register": "done", "until": "done is not changed", "retries": 1, "delay": 0}
    tasks = [
        {"keyfleet.valkey.valkey_acl_user": user, "module_defaults": login, **again},
        {"keyfleet.valkey.valkey_acl_user": {**user, "rules": "+get"}, "module_defaults": login, "check_mode": True},
        {"keyfleet.valkey.valkey_acl_user": {**user, "rules": "+@all"}, "module_defaults": login},
        {"keyfleet.valkey.valkey_tls_pki": {"path": str(work / "store"), "create": True, "passphrase": SECRET}},
    ]
    output = run_tasks(work, tasks, ansible_connection="local")
    assert "+++ after" in output
    assert "allow_admin" in output
    assert "ignored=1" in output
    with server.client(username="app", password=PLANTED) as client:
        assert client.execute_command("PING")


def test_the_internal_modules_are_given_no_secret(work):
    variables = f"""
valkey_fleet_passphrase: {PLANTED}
valkey_server_login_password: {PLANTED}
valkey_acl_users: [{{name: app, passwords: [{PLANTED}]}}]
"""
    settings = {"ANSIBLE_DISPLAY_ARGS_TO_STDOUT": "1", "ANSIBLE_DISPLAY_SKIPPED_HOSTS": "0"}
    output = BareHosts(work, None).play("site", "--check", "--diff", "-v", variables=variables, **settings).output
    assert 'action={"type": "actions.Inspect"' in output
    assert PLANTED not in output
    assert HASH not in output
