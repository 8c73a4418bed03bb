"""These tests load nftables rules, so tests/modules/test_firewall.py runs them as root in namespaces of their own."""

import os
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.networks import Network


@pytest.fixture(scope="session")
def own_names(tmp_path_factory):
    alone = [name for _index, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    private = Path("/proc/self/ns/mnt").readlink() != Path(f"/proc/{os.getppid()}/ns/mnt").readlink()
    assert alone, "start pytest under 'unshare --net --mount'"
    assert private, "start pytest under 'unshare --net --mount'"
    for name, text in {"hosts": "", "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n"}.items():
        copy = tmp_path_factory.mktemp("etc") / name
        copy.write_text(text)
        subprocess.run(["mount", "--bind", copy, f"/etc/{name}"], check=True)


@pytest.fixture
def fleet(own_names):
    with Network() as made:
        yield made
