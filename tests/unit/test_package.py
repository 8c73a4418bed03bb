"""The tarball, built from a checkout that has been worked in."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from tests.support.modules import run
from tools.collection import ROOT

STRAYS = (
    "ca.key",
    "client.crt",
    "examples/tls/node.key",
    "examples/bundle.pem",
    ".venv/lib/site.py",
    ".cache/hosts/id_ed25519",
    "venv/lib/site.py",
    "examples/.venv/lib/site.py",
    "examples/venv/lib/site.py",
    "venv311/lib/site.py",
    "env/lib/site.py",
    "plugins/modules/__pycache__/valkey_info.cpython-311.pyc",
    "keyfleet-valkey-0.0.1.tar.gz",
)
STORES = (".valkey/valkey", "examples/.valkey/valkey", "examples/store")


def files_in(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


def test_the_tarball_holds_the_collection_and_nothing_that_was_left_lying_about(tmp_path):
    checkout = tmp_path / "checkout"
    shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.tar.gz"))
    own = files_in(checkout)
    for stray in STRAYS:
        (checkout / stray).parent.mkdir(parents=True, exist_ok=True)
        (checkout / stray).write_text("stray")
    for store in STORES:
        run("valkey_tls_pki", path=checkout / store, create=True)
        run("valkey_secret", path=checkout / store, names=["app"], generate=True)

    command = [Path(sys.executable).with_name("ansible-galaxy"), "collection", "build", "--output-path", tmp_path]
    environment = {**os.environ, "ANSIBLE_HOME": str(tmp_path / "home")}
    done = subprocess.run(
        command, cwd=checkout, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=120, check=False
    )
    assert done.returncode == 0, done.stderr
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as tarball:
        packed = {member.name for member in tarball if not member.isdir()}

    assert packed - own == {"MANIFEST.json", "FILES.json"}
    assert {name for name in own if name.startswith(("plugins/", "roles/", "playbooks/", "meta/"))} <= packed
    assert not [name for name in packed if name.startswith(("tests/", "tools/", "molecule/"))]
