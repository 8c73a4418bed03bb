"""Runs the validate-modules check of ansible-test, which as a whole would need the network."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from tools.collection import ROOT

_COLLECTION = "ansible_collections/keyfleet/valkey"
# Internal to ansible-core, which is why requirements-dev.txt pins that.
_VALIDATOR = Path(sysconfig.get_path("purelib"), "ansible_test/_util/controller/sanity/validate-modules/validate.py")


def validate() -> int:
    """Return the check's exit status. It insists on a real path that ends in the collection's name, so gets a copy."""
    with tempfile.TemporaryDirectory() as directory:
        copy = Path(directory, _COLLECTION)
        for part in ("meta", "plugins"):
            shutil.copytree(ROOT / part, copy / part, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "galaxy.yml", copy)
        modules = sorted(str(path.relative_to(copy)) for path in copy.glob("plugins/modules/*.py"))
        command = [sys.executable, str(_VALIDATOR), "--arg-spec", "--collection", _COLLECTION, *modules]
        environment = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": directory}
        return subprocess.run(command, cwd=copy, env=environment, stdin=subprocess.DEVNULL, check=False).returncode


if __name__ == "__main__":
    sys.exit(validate())
