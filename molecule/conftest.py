import socket

import pytest

from tests.support.fleet import Fleet
from tools.collection import ROOT


@pytest.fixture(scope="session")
def fleet(request):
    """The scenario's hosts, after its converge step. The tests' clients resolve their names as the hosts do."""
    fleet, resolve = Fleet(request.session.items[0].path.parent.name), socket.getaddrinfo
    names = {f"{host}.test": fleet.address(host) for host in fleet.hosts.containers}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", lambda host, *rest, **how: resolve(names.get(host, host), *rest, **how))
        yield fleet


def pytest_runtest_logreport(report):
    """Molecule prints much more after a failure, so make repeats this file last."""
    if report.failed:
        reasons = [line for line in report.longreprtext.splitlines() if line.startswith("E ")][:12]
        where = report.longreprtext.splitlines()[-1]
        (ROOT / ".cache" / "failed.txt").write_text("\n".join([*reasons, where, f"FAILED {report.nodeid}\n"]))
