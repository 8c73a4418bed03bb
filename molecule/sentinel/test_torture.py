"""A slice of the fault campaign, on the fleet that the other tests leave."""

import pytest

from tests.torture.campaign import Campaign
from tests.torture.plan import APP, KILL, Case, site

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def campaign(fleet):
    fleet.play("site")
    return Campaign(fleet, fleet.directory / "torture")


@pytest.mark.parametrize("case", [Case(APP[0], KILL), Case(APP[1], "module"), Case(site(1), "truncate")], ids=str)
def test_a_fault_does_no_harm_and_the_same_command_finishes(campaign, case):
    line, problems = campaign.run(case)
    assert problems == [], line
