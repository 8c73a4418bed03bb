import os
import shutil
import time

import pytest

from tests.torture.campaign import Campaign
from tests.torture.plan import SEED
from tests.torture.rig import Rig
from tools.engine import CACHE

RESULTS = CACHE / "torture"


@pytest.fixture(scope="session")
def say(request):
    """Prints a line at once, and adds it to the report."""
    shutil.rmtree(RESULTS, ignore_errors=True)
    RESULTS.mkdir(parents=True)
    plugins = request.config.pluginmanager

    def write(line):
        with (RESULTS / "report.txt").open("a") as report:
            report.write(f"{line}\n")
        with plugins.getplugin("capturemanager").global_and_fixture_disabled():
            plugins.getplugin("terminalreporter").write(f"\n{line} ", flush=True)

    return write


@pytest.fixture(scope="session")
def campaign(say):
    began, rig, keep = time.monotonic(), Rig(), os.environ.get("KEYFLEET_KEEP")
    if not keep:
        rig.down()
    try:
        rig.up()
        say(f"Seed {SEED}. The report, and the logs of failed cases: {RESULTS}")
        campaign = Campaign(rig.fleet, RESULTS, rig)
        yield campaign
        totals = ", ".join(f"{count} {name}" for name, count in campaign.totals.items())
        say(f"Seed {SEED}: {totals}, in {(time.monotonic() - began) / 60:.1f} minutes")
    finally:
        if not keep:
            rig.down()
