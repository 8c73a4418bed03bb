import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.servers import VERSIONS, Server

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Tests read Ansible's output, so a developer's own settings must not reach it.
for name in [name for name in os.environ if name.startswith("ANSIBLE_") and name != "ANSIBLE_COLLECTIONS_PATH"]:
    del os.environ[name]


@pytest.fixture(params=VERSIONS, scope="session")
def version(request):
    """Runs a test once for each Valkey version."""
    return request.param


@pytest.fixture
def work():
    """A directory whose path is short enough for a unix socket."""
    directory = Path(tempfile.mkdtemp(prefix="kf-"))
    yield directory
    shutil.rmtree(directory)


@pytest.fixture
def make_server(work):
    """make_server(version, extra="") returns a Server that is not started yet, and ends it after the test."""
    servers = []

    def make(version, extra="", arguments=()):
        directory = work / f"server{len(servers)}"
        directory.mkdir()
        servers.append(Server(version, directory, extra, arguments))
        return servers[-1]

    yield make
    for server in servers:
        server.kill()
