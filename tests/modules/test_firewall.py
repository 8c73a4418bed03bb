"""The firewall's rules in a real kernel, away from this machine's own network."""

import subprocess
import sys

from tests.support.servers import VERSIONS
from tools.collection import ROOT
from tools.engine import SUDO


def test_the_firewall_in_namespaces_of_its_own():
    pytest = [sys.executable, "-B", "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", "tests/firewall"]
    command = [*SUDO, "env", f"KEYFLEET_VERSIONS={VERSIONS[-1]}", "unshare", "--net", "--mount", *pytest]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, done.stdout + done.stderr
