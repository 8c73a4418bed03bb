"""The manual's install commands, followed outside the checkout, and an ansible-core that is too old."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.bare import BareHosts
from tools.collection import COLLECTIONS, ROOT
from tools.matrix import refused_controller

ADDRESS = "https://git.example.com/keyfleet-valkey.git"
SECTION = (ROOT / "docs/first-fleet.md").read_text().split("## Install")[1].split("\n## ")[0]
FROM_TARBALL, FROM_GIT = re.findall(r"```sh\n(.*?)```", SECTION, re.S)
COMMIT = "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm test"


def shell(script, directory, home):
    environment = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HOME": str(home),
        "LC_ALL": "C.UTF-8",
    }
    options = {"cwd": directory, "env": environment, "stdin": subprocess.DEVNULL, "timeout": 120}
    return subprocess.run(["sh", "-ec", script], **options, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@pytest.mark.parametrize("commands", [FROM_TARBALL, FROM_GIT], ids=["tarball", "git"])
def test_an_installed_collection_plans_a_fleet(work, commands):
    clone = shutil.copytree(ROOT, work / "clone", ignore=shutil.ignore_patterns(".*", "__pycache__", "*.tar.gz"))
    done = shell(f"{COMMIT}\n{commands.replace(ADDRESS, clone.as_uri())}", clone, work / "user")
    assert done.returncode == 0, done.stdout
    shutil.rmtree(clone)
    installed = work / "user/.ansible/collections"
    run = BareHosts(work, None).play("site", "--check", "-vv", ANSIBLE_COLLECTIONS_PATH=str(installed))
    assert f"{installed}/ansible_collections/keyfleet/valkey/roles" in run.output
    assert "set up the server" in str(run.steps)
    assert "does not support Ansible version" not in run.text


@pytest.mark.parametrize(
    "playbook", ["keyfleet.valkey.site", ROOT / "awx/project/valkey/site.yml"], ids=["site", "awx"]
)
def test_an_older_ansible_core_is_told_so_before_anything_else(work, playbook):
    (work / "hosts").write_text("[valkey]\na\nb\n[all:vars]\nansible_connection=local\nvalkey_server_install=false\n")
    command = f"{refused_controller()}/ansible-playbook -i hosts --check {playbook}"
    done = shell(f"ANSIBLE_COLLECTIONS_PATH={COLLECTIONS} {command}", work, work)
    assert done.returncode == 2, done.stdout
    (result,) = re.findall(r"^(?:ok|changed|fatal|ERROR).*", done.stdout, re.M)
    assert '"keyfleet.valkey needs ansible-core 2.16 or later, and this is 2.15.13."' in result
