"""Runs ansible-playbook on this host, with a directory of the test's as its home."""

import os
import subprocess
import sys
from pathlib import Path

from ansible import release

from tools.collection import COLLECTIONS

BEFORE_2_19 = tuple(map(int, release.__version__.split(".")[:2])) < (2, 19)


def run_playbook(directory, *arguments, **environment):
    """Return the finished process, whose ``stdout`` has both streams."""
    places = {"COLLECTIONS_PATH": COLLECTIONS, "HOME": directory / "home", "REMOTE_TMP": directory / "home/remote"}
    return subprocess.run(
        [Path(sys.executable).with_name("ansible-playbook"), *arguments],
        cwd=directory,
        env={**os.environ, **{f"ANSIBLE_{name}": str(path) for name, path in places.items()}, **environment},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=240,
    )
