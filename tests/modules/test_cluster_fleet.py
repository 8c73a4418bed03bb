"""Six TLS-only nodes on three machines, formed and kept by the planner and the module together."""

import itertools
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from valkey.cluster import ValkeyCluster

from tests.support.cluster import Node, converge, plan, successors, tasks, wait_healthy
from tests.support.pki import write_certificate
from tests.support.servers import VERSIONS, wait_until


@pytest.fixture
def authority(work):
    return write_certificate(work / "ours")


@pytest.fixture
def make_nodes(make_server, authority):
    def make(version, numbers=range(6)):
        addresses = ("127.0.0.1", "localhost")
        return [Node(make_server, version, authority, f"n{n}", f"m{n // 2}", addresses[n // 3 % 2]) for n in numbers]

    return make


def application(node, authority):
    certificate = str(authority / "tls.crt")
    tls = {"ssl_ca_certs": certificate, "ssl_certfile": certificate, "ssl_keyfile": str(authority / "tls.key")}
    login = {"username": "app", "password": "app-secret"}
    return ValkeyCluster("127.0.0.1", node.port, ssl=True, socket_timeout=10, **tls, **login)


def assert_formed(nodes):
    wait_healthy(nodes)
    machines = {node.port: node.machine for node in nodes}
    pairs = [(node.machine, machines[port]) for node in nodes if (port := node.primary_port())]
    assert sorted(primary for replica, primary in pairs) == ["m0", "m1", "m2"]
    assert all(replica != primary for replica, primary in pairs)
    assert sorted(last - first + 1 for first, last, *owners in nodes[0].call("CLUSTER", "SLOTS")) == [5461, 5461, 5462]
    assert plan(nodes) == {}


def successor_of(primary, nodes):
    name = successors([node.inspect() for node in nodes]).in_cluster(primary.inspect().cluster)
    return next(node for node in nodes if node.name == name)


def test_a_cluster_forms_hands_over_under_writes_and_grows(make_nodes, authority, version):
    nodes = make_nodes(version)
    calls = tasks(nodes, plan(nodes))
    converge(nodes)
    assert_formed(nodes)
    assert not any(node.run(**options)["changed"] for node, options in calls)

    primary, heir = nodes[0], successor_of(nodes[0], nodes)
    assert not primary.run(promote=True)["changed"]
    assert heir.run(check=True, promote=True)["changed"]
    assert heir.primary_port() == primary.port
    acknowledged, stop = [], threading.Event()

    def write(client):
        for number in itertools.takewhile(lambda number: not stop.is_set(), itertools.count()):
            client.set(f"key{number}", number)
            acknowledged.append(number)

    with application(nodes[2], authority) as client, ThreadPoolExecutor() as pool:
        writer = pool.submit(write, client)
        try:
            wait_until(lambda: len(acknowledged) > 100 or writer.done(), "writes before the failover")
            assert heir.run(promote=True)["changed"]
            assert (heir.primary_port(), primary.primary_port()) == (None, heir.port)
            enough = len(acknowledged) + 100
            wait_until(lambda: len(acknowledged) > enough or writer.done(), "writes after the failover")
        finally:
            stop.set()
        writer.result()
        assert [int(client.get(f"key{number}")) for number in acknowledged] == acknowledged
    wait_healthy(nodes)
    assert plan(nodes) == {}

    late = make_nodes(version, [6])[0]
    converge([heir, late], whole=False)
    wait_healthy([*nodes, late])
    assert late.primary_port() == heir.port
    assert late.call("DBSIZE") == heir.call("DBSIZE") > 0


def test_a_formation_stopped_after_every_call_is_finished_and_a_failover_stands(make_nodes, version):
    nodes = make_nodes(version)
    for expected in range(len(tasks(nodes, plan(nodes))), 0, -1):
        calls = tasks(nodes, plan(nodes))
        assert len(calls) == expected
        node, options = calls[0]
        node.run(**options)
    assert_formed(nodes)

    primary, heir = nodes[0], successor_of(nodes[0], nodes)
    wait_until(lambda: heir.call("ROLE")[4] > 0, "the replica to have something to take over with")
    # Older servers do not start from a file in which a replica still has a shard id of its own: valkey-io/valkey#2171.
    stored = primary.server.directory / "nodes.conf"
    wait_until(lambda: len(set(re.findall(r"shard-id=(\w+)", stored.read_text()))) == 3, "the shard ids to agree")
    primary.server.kill()
    wait_until(lambda: heir.primary_port() is None, "the failover", 40)
    assert f":{primary.port} " in heir.obstacle()
    assert plan(nodes[1:]) == {}
    primary.server.start()
    assert plan(nodes) == {}
    wait_healthy(nodes)
    assert plan(nodes) == {}
    assert primary.primary_port() == heir.port


def test_a_primary_that_missed_its_claim_catches_up(make_nodes):
    nodes = make_nodes(VERSIONS[-1])
    for node, options in tasks(nodes, plan(nodes)):
        if node is not nodes[4] and options.get("replica_of") != nodes[4].peer:
            node.run(**options)
    converge(nodes)
    assert_formed(nodes)
