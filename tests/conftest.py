import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from ansible_collections.keyfleet.valkey.plugins.module_utils import _connection
from tests.support.servers import VERSIONS, Server

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Tests read Ansible's output, so a developer's own settings must not reach it.
for name in [name for name in os.environ if name.startswith("ANSIBLE_") and name != "ANSIBLE_COLLECTIONS_PATH"]:
    del os.environ[name]


@pytest.fixture(autouse=True, scope="session")
def _chosen_client():
    """With KEYFLEET_CLIENT=builtin, the modules that run in this process find no client library."""
    with pytest.MonkeyPatch.context() as patch:
        if os.environ.get("KEYFLEET_CLIENT") == "builtin":
            patch.setattr(_connection, "client_library", lambda: None)
        yield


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
