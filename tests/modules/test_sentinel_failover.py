"""Failovers of a primary with two replicas and three Sentinels, all with least-privilege accounts."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import pairs
from ansible_collections.keyfleet.valkey.plugins.module_utils._replication import observe as replication
from ansible_collections.keyfleet.valkey.plugins.module_utils._sentinel.observe import observe, obstacle
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology.member import Member
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology.replication import (
    current_primary,
    plan_replication,
)
from tests.support.replication import ENDS, NAME, REPLICATION, WATCHING, Fleet, Writer
from tests.support.servers import wait_until
from tests.support.traffic import Traffic


def form(fleet, down_after):
    nodes = fleet.replicated(3)
    sentinels = [fleet.sentinel() for _ in nodes]
    options = {"down-after-milliseconds": down_after, "failover-timeout": 5000}
    for sentinel in sentinels:
        sentinel.run(quorum=2, options=options, **nodes[0].as_primary, **WATCHING)
    await_health(sentinels)
    return nodes, sentinels


def await_health(sentinels):
    for one in sentinels:
        wait_until(lambda one=one: one.ask(obstacle, NAME, peers=2, replicas=2) is None, "a healthy Sentinel", 40)


def await_successor(nodes, sentinels):
    """Return the node other than the first that all Sentinels come to name."""

    def agreed():
        views = [one.ask(observe)[NAME]["primary"] for one in sentinels]
        return next((node for node in nodes[1:] if views == [node.address] * len(views)), None)

    return wait_until(agreed, "a new primary", 60)


def promotions(sentinels):
    return sum(one.server.log.read_text().count("+promoted-slave") for one in sentinels)


def priorities(sentinel):
    return [pairs(replica)["slave-priority"] for replica in sentinel.call("SENTINEL", "REPLICAS", NAME)]


def denials(nodes):
    return [entry for node in nodes for entry in node.call("ACL", "LOG")]


def survey(nodes, sentinels):
    return [
        Member(
            name=f"n{index}",
            address=node.host,
            port=node.port,
            bus_port=0,
            machine=f"m{index}",
            zone=None,
            running=True,
            has_data=node.call("DBSIZE") > 0,
            replication=node.ask(replication.observe),
            cluster=None,
            sentinel_port=sentinel.port,
            sentinel=sentinel.ask(observe),
            set_up=True,
        )
        for index, (node, sentinel) in enumerate(zip(nodes, sentinels))
    ]


@pytest.mark.parametrize("version", ENDS)
def test_restarting_the_primary_loses_no_write(make_server, work, version):
    fleet = Fleet(make_server, work, version, "localhost")
    nodes, sentinels = form(fleet, down_after=10000)
    former = nodes[0]
    discovery = fleet.discovery(sentinels)
    with Writer([discovery.master_for(NAME)]) as writer:
        assert sentinels[0].run(check=True, fail_over_from=former.address)["changed"]
        former.run(pause_writes=60)
        promoted = sentinels[0].run(fail_over_from=former.address)["primary"]
        assert not sentinels[0].run(fail_over_from=former.address)["changed"]
        former.run(follow=True, primary_host=promoted["host"], primary_port=promoted["port"])
        assert denials([former]) == []
        former.server.restart()
        wait_until(lambda: former.ask(replication.obstacle) is None, "the former primary's link")
        await_health(sentinels)
        writer.make_progress()
    successor = await_successor(nodes, sentinels)
    assert successor.address == promoted
    assert not writer.lost_on(successor)
    assert promotions(sentinels) == 1
    assert len(discovery.discover_slaves(NAME)) == 2
    assert denials(nodes + sentinels) == []
    assert not any(node.run(**REPLICATION)["changed"] for node in nodes)


@pytest.mark.parametrize("version", ENDS)
def test_a_crashed_primary_is_replaced_and_its_return_is_left_to_sentinel(make_server, work, version):
    nodes, sentinels = form(Fleet(make_server, work, version), down_after=1000)
    nodes[0].call("SET", "key", 1)
    nodes[0].call("SAVE")
    nodes[0].server.kill()
    successor = await_successor(nodes, sentinels)
    nodes[0].server.start()
    members = survey(nodes, sentinels)
    assert plan_replication(members, first_primary="n0", whole=True) == {}
    assert current_primary(members) == successor.address
    assert not sentinels[1].run(quorum=2, **nodes[0].as_primary, **WATCHING)["changed"]
    assert denials(nodes + sentinels) == []


def test_a_pause_that_sentinel_takes_for_an_outage_ends_in_one_failover(make_server, work):
    fleet = Fleet(make_server, work, ENDS[-1])
    nodes, sentinels = form(fleet, down_after=1000)
    with Writer([fleet.discovery(sentinels).master_for(NAME)]) as writer:
        nodes[0].run(pause_writes=120)
        successor = await_successor(nodes, sentinels)
        result = sentinels[0].run(fail_over_from=nodes[0].address)
        assert (result["changed"], result["primary"]) == (False, successor.address)
        nodes[0].run(follow=True, **successor.as_primary)
        writer.make_progress()
    assert not writer.lost_on(successor)
    assert promotions(sentinels) == 1


def test_a_pause_that_is_abandoned_after_the_failover_loses_no_write_of_a_patient_client(make_server, work):
    fleet = Fleet(make_server, work, ENDS[-1])
    nodes, sentinels = form(fleet, down_after=30000)
    primary = fleet.discovery(sentinels).master_for(NAME, socket_timeout=60)
    with Traffic(lambda _password, key: primary.set(key, "x"), None) as traffic:
        traffic.await_writes()
        nodes[0].run(pause_writes=6)
        sentinels[0].call("SENTINEL", "FAILOVER", NAME)
        successor = await_successor(nodes, sentinels)
        traffic.await_writes()
    assert None not in successor.call("MGET", *traffic.acknowledged)
    assert traffic.errors


@pytest.mark.long
def test_a_pause_that_fails_for_a_stuck_replica_after_sentinel_has_promoted_the_other_loses_no_write(make_server, work):
    fleet = Fleet(make_server, work, ENDS[-1])
    nodes, sentinels = form(fleet, down_after=30000)
    former, successor, stuck = nodes
    primary = fleet.discovery(sentinels).master_for(NAME, socket_timeout=60)
    stuck.call("CONFIG", "SET", "replica-priority", 0)
    wait_until(lambda: "0" in priorities(sentinels[0]), "Sentinel to rule the replica out", 40)
    with Traffic(lambda _password, key: primary.set(key, "x"), None) as traffic, ThreadPoolExecutor() as pool:
        stuck.server.process.send_signal(signal.SIGSTOP)
        traffic.await_writes()
        pausing = pool.submit(former.fail, pause_writes=120, wait_timeout=8)
        wait_until(lambda: former.ask(replication.observe)["paused"], "the pause", 30)
        sentinels[0].call("SENTINEL", "FAILOVER", NAME)
        assert "stayed behind" in pausing.result()["msg"]
        traffic.await_writes()
    assert None not in successor.call("MGET", *traffic.acknowledged)


def test_the_accounts_suffice_for_a_coordinated_failover(make_server, work):
    nodes, sentinels = form(Fleet(make_server, work, "9.1"), down_after=10000)
    sentinels[0].call("SENTINEL", "FAILOVER", NAME, "COORDINATED")
    successor = await_successor(nodes, sentinels)
    wait_until(lambda: nodes[0].follows(successor), "the former primary to follow")
    assert denials(nodes + sentinels) == []


def test_sentinels_are_healthy_again_once_a_primary_that_died_is_back(make_server, work):
    nodes, sentinels = form(Fleet(make_server, work, ENDS[-1]), down_after=1000)
    nodes[0].server.kill()
    await_successor(nodes, sentinels)
    nodes[0].server.start()
    for one in sentinels:
        wait_until(lambda one=one: one.ask(obstacle, NAME, peers=2, replicas=1) is None, "a healthy Sentinel", 30)
