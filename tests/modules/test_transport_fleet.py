"""The planner and valkey_transport take real fleets from plaintext to TLS and back, under a writing client."""

import re
import time

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import pairs
from tests.support.replication import ENDS, NAME
from tests.support.servers import VERSIONS, wait_until
from tests.support.transport import Fleet, Writer


def restart(fleet, *instances):
    for one in instances:
        one.server.restart()
    fleet.health_check()


@pytest.mark.parametrize(("mode", "version"), [("standalone", VERSIONS[-1]), *(("replication", one) for one in ENDS)])
def test_servers_reach_tls_without_a_restart_a_resync_or_an_error(make_server, work, mode, version):
    fleet = Fleet(make_server, work, version, mode)
    history = fleet.history()
    with Writer(fleet) as writer:
        assert "Run that first" in fleet.refusal("switch")[0]
        fleet.take("add", calls=1)
        fleet.take("add")
        fleet.assert_links(secure=False)
        fleet.take("switch", calls=2)
        fleet.take("switch")
        fleet.assert_links(secure=True)
        assert re.search(r"default from 127.0.0.1:\d+ \(writer\)", fleet.refusal("remove")[1])
        writer.move(secure=True)
        assert "(writer)" in fleet.refusal("abort")[1]
        writer.move(secure=False)
        fleet.take("abort", calls=2)
        fleet.take("abort")
        assert fleet.stages() == {"plain"}
        fleet.assert_links(secure=False)
        assert not any("tls" in one.server.conf.read_text() for one in fleet.servers)
        fleet.take("add")
        writer.move(secure=True)
        fleet.take("all")
    assert fleet.stages() == {"removed"}
    assert not fleet.plan("all").actions
    assert fleet.history() == history
    writer.assert_unharmed()


def test_a_restart_at_each_stage_comes_back_at_that_stage(make_server, work):
    fleet = Fleet(make_server, work, VERSIONS[-1], "replication")
    fleet.servers[0].call("SET", "kept", 1)
    for step, stage in (("add", "added"), ("switch", "switched"), ("remove", "removed")):
        fleet.take(step)
        restart(fleet, *fleet.servers)
        assert fleet.stages() == {stage}
        fleet.assert_links(secure=stage != "added")
    assert [one.call("GET", "kept") for one in fleet.servers] == ["1"] * 3


def bus_link_times(fleet):
    return [pairs(link)["create-time"] / 1000 for one in fleet.servers for link in one.call("CLUSTER", "LINKS")]


@pytest.mark.parametrize("version", ENDS)
def test_a_cluster_reaches_tls_without_a_restart_a_resync_or_a_failover(make_server, work, version):
    fleet = Fleet(make_server, work, version, "cluster")
    history = fleet.history()
    with Writer(fleet) as writer:
        fleet.take("add", calls=4)
        fleet.take("add")
        fleet.assert_links(secure=True)
        writer.move(secure=True)
        fleet.take("switch", calls=6)
        assert fleet.stages() == {"added"}
        started = time.monotonic()
        fleet.take("switch")
        # A ping that is on its way during the switch is misread, which misleads clients until the next one.
        fleet.gaps.append((started, time.monotonic()))
        switched = time.time()
        fleet.take("remove", calls=2)
        fleet.take("remove")
    assert not [error for _, error in writer.errors if "MOVED" not in error]
    assert re.fullmatch(r"6 nodes switched tls-cluster within [\d.]+ ms, by their own clocks.", *fleet.switches)
    assert not any("keyfleet-flip" in one.call("CLIENT", "LIST") for one in fleet.servers)
    wait_until(lambda: len(bus_link_times(fleet)) == 60, "all bus links")
    assert min(bus_link_times(fleet)) > switched
    assert fleet.stages() == {"removed"}
    assert fleet.history() == history
    writer.assert_unharmed()
    restart(fleet, fleet.servers[0], fleet.servers[4])
    assert fleet.stages() == {"removed"}


@pytest.mark.parametrize("version", ENDS)
def test_a_cluster_recovers_from_steps_out_of_order_and_goes_back(make_server, work, version):
    fleet = Fleet(make_server, work, version, "cluster")
    first, replica = fleet.servers[0], fleet.servers[3]
    first.run(stage="added", content=fleet.content, **first.ports)
    fleet.take("add")
    restart(fleet, replica)
    fleet.assert_links(secure=True)

    replica.run(stage="switched", **replica.ports)
    assert "half switched" in fleet.refusal("remove")[0]
    fleet.take("switch")
    restart(fleet, replica)
    assert fleet.stages() == {"switched"}

    history = fleet.history()
    # The first node loses its armed process, so it has to be switched directly.
    arm, *rest = fleet.plan("abort").actions
    fleet.carry_out([arm])
    first.call("CLIENT", "KILL", "TYPE", "pubsub")
    fleet.carry_out(rest)
    assert re.fullmatch(r"5 nodes switched .* 1 more had to be switched directly, and later.", *fleet.switches)
    assert fleet.stages() == {"plain"}
    fleet.assert_links(secure=False)
    assert fleet.history() == history


def test_sentinels_switch_in_one_gap_and_leave_no_ghosts(make_server, work):
    fleet = Fleet(make_server, work, VERSIONS[-1], "sentinel")
    history = fleet.history()
    with Writer(fleet) as writer:
        fleet.take("add", calls=4)
        fleet.sentinels[1].server.stop()
        fleet.take("add")
        writer.move(secure=True)
        assert "All Sentinels will be stopped" in fleet.take("switch", calls=5).warnings[0]
        fleet.take("switch")
        fleet.assert_links(secure=True)
        writer.move(secure=True)

        assert "run the step abort again" in fleet.take("abort").summary[0]
        assert fleet.stages() == {"added"}
        fleet.assert_links(secure=False)
        fleet.take("switch")
        writer.move(secure=True)
        fleet.take("remove")
    assert fleet.stages() == {"removed"}
    fleet.assert_links(secure=True)
    assert fleet.history() == history
    writer.assert_unharmed()
    assert not any("+fix-slave-config" in one.server.log.read_text() for one in fleet.sentinels)

    fleet.sentinels[0].call("SENTINEL", "FAILOVER", NAME)
    # The Sentinel closes the connections of a replica as it promotes it, so that is asked only afterwards.
    wait_until(lambda: "+failover-end " in fleet.sentinels[0].server.log.read_text(), "a failover over TLS", 60)
    assert any(one.info()["role"] == "master" for one in fleet.servers[1:])
