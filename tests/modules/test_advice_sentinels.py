"""The advice about a set's Sentinels is followed on real ones, and the data is still there."""

import pytest

from tests.support.advice import says
from tests.support.playbooks_in_process import Fleet, passed


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        yield fleet.sentinel_set("abcd")


@pytest.mark.long
def test_sentinels_are_moved_and_restarted_as_the_refusals_say(fleet):
    fleet.edit(topology_sentinels=list("abcd"), topology_sentinel_quorum=2)
    assert fleet.site() == ""
    fleet["a"].call("SET", "key", "kept")

    fleet.edit(topology_sentinels=list("bcd"))
    command = says(
        fleet.site(), "a: A Sentinel runs here ... stop and disable its service, and send COMMAND to the others"
    )
    fleet["a"].sentinel.stop()
    for name in "bcd":
        assert fleet[name].ask_sentinel(*command.split(), "*") == "1"
    assert fleet.site() == ""

    says(fleet.restart(["a"]), "Include a host with a Sentinel in the run")
    passed(fleet.play("restart", ["a", "b"], check=True))

    fleet["d"].sentinel.stop()
    fleet.edit(fleet_absent=["d"])
    message = "\n".join(passed(fleet.play("restart", check=True)).summary)
    sentinel = fleet[says(message, "stop the Sentinel on VALUE and run site")].sentinel
    before = sentinel.process
    sentinel.stop()
    assert fleet.site() == ""
    assert sentinel.process is not before
    assert fleet["b"].call("GET", "key") == "kept"
