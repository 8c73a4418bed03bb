"""A cluster lists a node without its DNS name for a moment after that node has restarted or has been met."""

import pytest

from tests.support.playbooks_in_process import passed
from tests.support.servers import wait_until
from tests.support.shapes import cluster, leaders


@pytest.fixture
def fleet():
    with cluster("abcdef", server_address="localhost") as fleet:
        yield fleet


def lose_the_replicas_names(fleet):
    """Unlike a restart, this has the effect for longer than until the next ping."""
    primaries = leaders(fleet)
    for name in set(fleet.hosts) - set(primaries):
        fleet[name].call("CONFIG", "SET", "cluster-announce-hostname", "")
    views = [fleet[name] for name in primaries]
    wait_until(lambda: all(each.call("CLUSTER", "NODES").count(",localhost") == 3 for each in views), "the names to go")


def test_a_replica_takes_over_while_its_primary_does_not_know_its_dns_name(fleet):
    before = leaders(fleet)
    lose_the_replicas_names(fleet)
    assert passed(fleet.play("restart", check=True)).changed
    passed(fleet.play("switchover", member=before[0]))
    assert set(before) - set(leaders(fleet)) == {before[0]}
    assert len(leaders(fleet)) == 3


def test_a_host_joins_while_members_are_listed_by_an_address_that_their_certificates_lack(fleet):
    primaries = leaders(fleet)
    lose_the_replicas_names(fleet)
    fleet.new("g")["g"].machine = "g"
    passed(fleet.play("site", [*primaries, "g"]))
    assert "master_link_status:up" in fleet["g"].call("INFO", "replication")


@pytest.mark.long
def test_a_member_that_died_without_its_name_is_refused_until_it_is_started_by_hand(fleet):
    primaries = leaders(fleet)
    lose_the_replicas_names(fleet)
    dead = fleet[min(set(fleet.hosts) - set(primaries))]
    dead.server.stop()
    assert "start it and run again" in fleet.site([*primaries, dead.name])
    dead.start_service()
    passed(fleet.play("site"))
    assert "master_link_status:up" in dead.call("INFO", "replication")
