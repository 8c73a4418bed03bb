"""The programs of examples/clients, as a user with client: true, with a certificate under an intermediate CA."""

import pytest

from tests.support.applications import PROGRAMS, Program, keep_writing, key_of, run_once
from tests.support.deployments import Deployment
from tests.support.replication import NAME
from tests.support.servers import wait_until

APP = {"rules": "+incr +incrby ~app:*", "client": True}


def test_each_library_writes_to_a_standalone_server_only_with_the_whole_chain(make_server, work):
    fleet = Deployment(make_server, work, "standalone")
    path, (node,) = fleet.declare(**APP), fleet.nodes
    assert run_once(path) == dict.fromkeys(PROGRAMS, 1)
    assert fleet.denials() == set()

    fleet.certificate.write_text(fleet.leaf.pem)
    for command in PROGRAMS.values():
        refused = node.server.log.read_text().count("certificate verify failed")
        with Program(*command, path) as program:
            program.wait_for(
                lambda refused=refused: node.server.log.read_text().count("certificate verify failed") > refused,
                "a refused handshake",
            )
    assert node.call("MGET", *map(key_of, PROGRAMS)) == ["1"] * len(PROGRAMS)


def test_each_library_writes_to_a_primary_as_a_certificate_user(make_server, work):
    fleet = Deployment(make_server, work, "replication", "9.1", replicas=1, extra="tls-auth-clients-user CN\n")
    path = fleet.declare(**APP, certificate_only=True)
    with keep_writing(path) as writers:
        writers.write_to(fleet.nodes[0].call)
        with pytest.raises(AssertionError, match="not a primary"):
            writers.write_to(fleet.nodes[1].call)
        # Nothing tells the programs of this primary.
        fleet.nodes[1].call("REPLICAOF", "NO", "ONE")
        with pytest.raises(AssertionError, match="still waiting for a write"):
            writers.write_to(fleet.nodes[1].call, seconds=0.5)
    assert set(writers.programs) == set(PROGRAMS)


def test_each_library_but_glide_follows_the_sentinels_when_the_primary_dies(make_server, work):
    fleet = Deployment(make_server, work, "sentinel", host="localhost", replicas=1)
    path, (old, new), (sentinel,) = fleet.declare(**APP), fleet.nodes, fleet.sentinels
    assert run_once(path) == dict.fromkeys(["redis-py", "ioredis", "node-redis"], 1)
    with pytest.raises(AssertionError, match="GLIDE does not support Sentinel"):
        run_once(path, ["glide"])

    with keep_writing(path) as writers:
        writers.write_to(old.call)
        wait_until(lambda: "'ok'" in str(sentinel.call("SENTINEL", "REPLICAS", NAME)), "the Sentinel to know a replica")
        assert fleet.denials() == set()
        fleet.nodes.remove(old)
        old.server.kill()
        wait_until(lambda: new.call("ROLE")[0] == "master", "a failover", 60)
        writers.write_to(new.call)
    assert fleet.denials() == set()


def test_each_library_follows_a_cluster_when_the_primary_dies(make_server, work):
    fleet = Deployment(make_server, work, "cluster", host="localhost", replicas=1)
    path = fleet.declare(**APP)
    assert run_once(path) == dict.fromkeys(PROGRAMS, 1)
    old = next(node for node in fleet.nodes if not node.primary_port() and node.call("DBSIZE"))
    new = next(node for node in fleet.nodes if node.primary_port() == old.port)

    with keep_writing(path) as writers:
        writers.write_to(old.call)
        assert fleet.denials() == set()
        fleet.nodes.remove(old)
        old.server.kill()
        wait_until(
            lambda: new.call("ROLE")[0] == "master" and "state:ok" in new.call("CLUSTER", "INFO"), "a failover", 60
        )
        writers.write_to(new.call)
    assert fleet.denials() == set()
