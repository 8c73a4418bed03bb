"""A cluster lists a node without its DNS name for a moment after that node has restarted or has been met."""

import re
from dataclasses import replace
from functools import partial

import pytest

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.state import PeerHandshake
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology.peers import lacks_only_an_undeclared_address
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
    views = fleet.hosts.values()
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


@pytest.mark.parametrize(
    "difference",
    [{"host": "192.0.2.1"}, {"name": "b"}, {"trusts_peer": False}, {"trusted_by_peer": None}, {"name_matches": True}],
)
def test_any_other_failed_handshake_still_counts(difference):
    trust = {"trusts_peer": True, "trusted_by_peer": True, "name_matches": False}
    peer = PeerHandshake("192.0.2.2", 6379, None, "rejected", **trust, peer_issuer=None, own_issuer=None, probe=None)
    assert lacks_only_an_undeclared_address(peer, {"192.0.2.1"})
    assert not lacks_only_an_undeclared_address(replace(peer, **difference), {"192.0.2.1"})


@pytest.fixture
def dead(fleet):
    """A replica that has stopped while the others did not know its name."""
    lose_the_replicas_names(fleet)
    replica = fleet[min(set(fleet.hosts) - set(leaders(fleet)))]
    replica.server.stop()
    return replica


@pytest.mark.long
def test_a_member_that_died_without_its_name_is_refused_until_it_is_started_by_hand(fleet, dead):
    assert "start it and run again" in fleet.site()
    dead.start_service()
    passed(fleet.play("site"))
    assert "master_link_status:up" in dead.call("INFO", "replication")


@pytest.mark.long
def test_a_member_that_died_without_its_name_is_removed_by_its_name_and_id(fleet, dead):
    others = [name for name in fleet.hosts if name != dead.name]
    listing = partial(fleet[others[0]].call, "CLUSTER", "NODES")
    failed = wait_until(lambda: re.search(r"^(\w+) .*,fail ", listing(), re.M), "the failure", 30)[1]
    run = fleet.start("remove_node", member=[dead.name, failed])
    run.lose(dead.name)
    passed(run.finish())
    assert not any(failed in fleet[name].call("CLUSTER", "NODES") for name in others)
