import pytest

from tests.support.fleet import Fleet
from tools.collection import ROOT


@pytest.fixture(scope="session")
def fleet(request):
    """The scenario's hosts, after its converge step."""
    return Fleet(request.session.items[0].path.parent.name)


def pytest_runtest_logreport(report):
    """Molecule prints much more after a failure, so make repeats this file last."""
    if report.failed:
        reasons = [line for line in report.longreprtext.splitlines() if line.startswith("E ")][:12]
        where = report.longreprtext.splitlines()[-1]
        (ROOT / ".cache" / "failed.txt").write_text("\n".join([*reasons, where, f"FAILED {report.nodeid}\n"]))
