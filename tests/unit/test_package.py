"""What is shipped: the tarball, the changelog and the execution environment."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import yaml

from tests.support.modules import run
from tools.collection import COLLECTIONS, ROOT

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


def call(program, *arguments, cwd):
    done = subprocess.run(
        [Path(sys.executable).with_name(program), *arguments],
        cwd=cwd,
        env={**os.environ, "ANSIBLE_HOME": str(cwd / ".home")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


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

    call("ansible-galaxy", "collection", "build", "--output-path", tmp_path, cwd=checkout)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as tarball:
        packed = {member.name for member in tarball if not member.isdir()}

    assert packed - own == {"MANIFEST.json", "FILES.json"}
    shipped = ("plugins/", "roles/", "playbooks/", "meta/", "awx/", "changelogs/", "CHANGELOG")
    assert {name for name in own if name.startswith(shipped)} <= packed
    assert not [name for name in packed if name.startswith(("tests/", "tools/", "molecule/"))]


def test_the_changelog_is_valid_and_its_page_is_current(tmp_path):
    shutil.copytree(ROOT / "changelogs", tmp_path / "changelogs")
    shutil.copy(ROOT / "galaxy.yml", tmp_path)
    for arguments in (["lint"], ["lint-changelog-yaml", "--strict", "changelogs/changelog.yaml"], ["generate"]):
        call("antsibull-changelog", *arguments, cwd=tmp_path)
    page = (ROOT / "CHANGELOG.rst").read_text()
    assert page == (tmp_path / "CHANGELOG.rst").read_text(), "run 'antsibull-changelog generate'"
    assert f"\nv{yaml.safe_load((ROOT / 'galaxy.yml').read_text())['version']}\n" in page


def test_ansible_builder_finds_the_collections_libraries(tmp_path):
    found = yaml.safe_load(call("ansible-builder", "introspect", COLLECTIONS, cwd=tmp_path))
    assert [line.split(">=")[0] for line in found["python"]] == ["cryptography", "valkey"]


def test_ansible_builder_makes_a_build_context_of_the_definition(tmp_path):
    call("ansible-builder", "create", "--file", ROOT / "awx/execution-environment.yml", cwd=tmp_path)
    (collection,) = yaml.safe_load((tmp_path / "context/_build/requirements.yml").read_text())["collections"]
    assert collection["name"] == yaml.safe_load((ROOT / "galaxy.yml").read_text())["repository"] + ".git"
    (containerfile,) = tmp_path.glob("context/*file")
    assert "ansible-core~=2.19" in containerfile.read_text()
