"""The modules under Python 3.9, with the oldest supported cryptography and an old redis library."""

import grp
import json
import os
import pwd
import re
import subprocess
from pathlib import Path

import ansible
import pytest

from tests.support.awx import BIN, environment
from tests.support.modules import run
from tests.support.servers import VERSIONS, free_port, raw_client
from tests.support.signers import Vault
from tools.collection import COLLECTIONS, ROOT
from tools.matrix import oldest_target

PLAYBOOK = Path(__file__).with_name("oldest_target.yml")
IMPORT_ALL = """
import importlib, sys, cryptography, redis
for name in sys.argv[1:]:
    importlib.import_module(name)
print(*sys.version_info[:2], cryptography.__version__, redis.__version__)
"""


@pytest.fixture(scope="module")
def python():
    return oldest_target()


@pytest.fixture
def vault(work):
    with Vault(work / "vault") as running:
        yield running


def test_every_file_for_a_node_can_be_imported(python, work):
    (work / "ansible").symlink_to(ansible.__path__[0])
    files = [path.relative_to(ROOT) for path in ROOT.glob("plugins/module*/**/*.py")]
    names = [".".join(path.with_suffix("").parts) for path in files]
    done = subprocess.run(
        [python, "-B", "-c", IMPORT_ALL, *names],
        cwd=ROOT,
        env={"PYTHONPATH": str(work)},
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["3", "9", "36.0.0", "3.5.3"], done.stderr


def test_every_module_does_its_work(python, work, make_server, vault):
    version, tls_port = VERSIONS[-1], free_port()
    servers = {
        "server": make_server(version, "repl-diskless-sync-delay 0\n"),
        "replica": make_server(version),
        "sentinel": make_server(version, arguments=["--sentinel"]),
        "shard": make_server(version, f"cluster-enabled yes\ncluster-port {free_port()}\n"),
    }
    variables = {
        **{name: vars(server.start()) for name, server in servers.items()},
        "ansible_python_interpreter": python,
        "ansible_pipelining": True,
        "vault": {"url": vault.url, "token": vault.token, "ca_cert": vault.ca_cert},
        "work": work,
        "tls_port": tls_port,
        "replica_tls_port": free_port(),
        "owner": pwd.getpwuid(os.geteuid()).pw_name,
        "group": grp.getgrgid(os.getegid()).gr_name,
    }

    done = subprocess.run(
        [BIN / "ansible-playbook", "-vvv", PLAYBOOK, "-e", json.dumps(variables, default=str)],
        env={**environment(work), "ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS), "ANSIBLE_REMOTE_TMP": str(work)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=180,
    )

    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    started = set(re.findall(r"^Using module file .*/(\w+)\.py", done.stdout, re.M))
    on_the_controller = {"valkey_plan", "valkey_spec"}
    assert started == {path.stem for path in ROOT.glob("plugins/modules/valkey_*.py")} - on_the_controller
    assert list(work.glob("issued/**/client.crt"))
    assert set(re.findall(r"EXEC .*?(/[^\s']*python[\d.]*)['\s]", done.stdout)) == {str(python)}
    assert not re.search("second passphrase|is long enough", done.stdout + done.stderr)
    assert "pbkdf2" in (work / "store/secrets.json").read_text()
    password = run("valkey_secret", path=work / "store", passphrase="the second passphrase", name="app")
    files = {"ssl_ca_certs": "ca.crt", "ssl_certfile": "client.crt", "ssl_keyfile": "client.key"}
    tls = {"ssl": True, **{option: str(work / "client" / name) for option, name in files.items()}}
    with raw_client(host="127.0.0.1", port=tls_port, username="app", password=password["password"], **tls) as client:
        assert client.execute_command("SET", "app:1", "x") == "OK"
    assert "keyfleet-operator" in servers["server"].call("ACL", "USERS")
    assert servers["replica"].call("ROLE")[:3] == ["slave", "127.0.0.1", servers["server"].port]
    assert servers["replica"].call("CONFIG", "GET", "tls-port")[1] == str(variables["replica_tls_port"])
    assert servers["sentinel"].call("ROLE") == ["sentinel", ["cache"]]
    assert servers["shard"].call("CLUSTER", "SLOTS")[0][:2] == [0, 16383]
