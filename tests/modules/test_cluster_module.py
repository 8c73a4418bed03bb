"""Each option of valkey_cluster, on one to three real nodes."""

import base64
import json
import zlib

import pytest

from tests.support.cluster import Node, converge, plan, wait_healthy
from tests.support.modules import fail, run
from tests.support.pki import write_certificate
from tests.support.servers import VERSIONS, free_port, wait_until

ALL = ["0-16383"]


@pytest.fixture
def make_node(work, make_server):
    ours = write_certificate(work / "ours")
    return lambda version=VERSIONS[-1], authority=ours: Node(make_server, version, authority, "node", "machine")


def own_line(node):
    return next(line.split() for line in node.call("CLUSTER", "NODES").splitlines() if "myself" in line)


def test_slots_and_epoch_are_predicted_then_set_once(make_node, version):
    node = make_node(version)
    options = {"slots": ["0-99", 200, "50-120"], "config_epoch": 7}
    predicted = node.run(check=True, **options)
    assert own_line(node)[6:] == ["0", "connected"]
    done = node.run(**options)
    assert predicted["changed"]
    assert predicted["diff"] == done["diff"]
    assert done["changes"] == ["set the config epoch to 7", "claim slots 0-120, 200"]
    assert not node.run(**{**options, "config_epoch": 9})["changed"]
    assert own_line(node)[6:] == ["7", "connected", "0-120", "200"]
    assert node.obstacle() == "16262 slots have no owner"
    assert node.obstacle(3) == "it knows 1 of 3 nodes"


def test_meeting_by_name_and_leaving_owned_slots_alone(make_node, version):
    first, second = make_node(version), make_node(version)
    first.run(slots=["0-99"])
    meet = [{**first.bus, "host": "localhost"}]
    assert second.run(check=True, meet=meet)["changed"]
    assert len(second.call("CLUSTER", "NODES").splitlines()) == 1
    assert second.run(meet=meet)["changed"]
    assert not second.run(meet=[*meet, second.bus])["changed"]
    wait_until(lambda: "0-99" in second.call("CLUSTER", "NODES"), "gossip")
    second.run(slots=["0-199"])
    assert (own_line(first)[8:], own_line(second)[8:]) == (["0-99"], ["100-199"])
    assert "owns slots" in str(second.run(replica_of=first.peer)["warnings"])
    assert second.primary_port() is None


def test_a_replica_is_attached_once_and_never_repointed(make_node):
    primary, other, replica = make_node(), make_node(), make_node()
    primary.run(slots=["0-99"])
    other.run(meet=[primary.bus])
    options = {"meet": [other.bus], "replica_of": primary.peer}
    assert replica.run(check=True, **options)["changed"]
    assert replica.primary_port() is None
    assert replica.run(**options)["cluster"]["role"] == "replica"
    again = replica.run(**options)
    assert not again["changed"]
    assert not again.get("warnings")
    assert "another primary" in str(replica.run(replica_of=other.peer)["warnings"])
    assert replica.primary_port() == primary.port
    assert "is a replica" in replica.fail(slots=["500"])["msg"]
    wait_until(lambda: "slave" in other.call("CLUSTER", "NODES"), "gossip")
    assert "is a replica" in other.fail(replica_of=replica.peer, wait_timeout=0.3)["msg"]


def test_a_node_with_keys_is_refused_and_keeps_them(make_node, version):
    full, other = make_node(version), make_node(version)
    full.run(slots=ALL)
    wait_until(lambda: full.obstacle() is None, "the node to serve")
    full.call("SET", "kept", "yes")
    for check in (True, False):
        assert "holds keys" in full.fail(check=check, meet=[other.bus], replica_of=other.peer)["msg"]
    assert not full.run(slots=ALL)["changed"]
    assert full.call("GET", "kept") == "yes"
    assert len(full.call("CLUSTER", "NODES").splitlines()) == 1


def test_a_node_under_another_ca_fails_with_the_reason(make_node, work, version):
    ours, foreign = make_node(version), make_node(version, write_certificate(work / "theirs", "theirs"))
    message = foreign.fail(meet=[ours.bus], wait_timeout=0.5)["msg"]
    assert "waited 0.5 s" in message
    assert f"127.0.0.1:{ours.port}" in message
    assert "certificate verify failed" in message
    assert foreign.call("CONFIG", "GET", "loglevel") == ["loglevel", "notice"]


def test_a_wrong_replication_password_fails_with_the_reason(make_node, version):
    primary, replica = make_node(version), make_node(version)
    primary.run(slots=ALL)
    replica.call("CONFIG", "SET", "primaryauth", "mistaken-secret")
    result = replica.fail(meet=[primary.bus], replica_of=primary.peer, wait_timeout=1.5)
    assert result["changed"]
    assert "WRONGPASS" in result["msg"]
    assert "mistaken-secret" not in str(result)
    assert "link to its primary is down" in replica.fail(promote=True, wait_timeout=0.2)["msg"]
    wait_until(lambda: replica.obstacle() == "the link to its primary is down", "the health gate to say so")


def test_only_a_failed_node_without_slots_is_forgotten(make_node):
    node, owner, idle = make_node(), make_node(), make_node()
    owner.run(slots=ALL)
    node.run(meet=[owner.bus, idle.bus])
    owner_id, idle_id = (each.call("CLUSTER", "MYID") for each in (owner, idle))
    wait_until(lambda: node.obstacle(3) is None, "the nodes to meet")
    assert "is in good health" in node.fail(forget=[idle_id])["msg"]
    for each in (owner, idle):
        each.server.kill()
    wait_until(lambda: node.call("CLUSTER", "NODES").count("disconnected") == 2, "the links to break")
    assert "owns slots" in node.fail(forget=[idle_id, owner_id])["msg"]
    assert node.run(check=True, forget=[idle_id])["changed"]
    assert idle_id in node.call("CLUSTER", "NODES")
    assert node.run(forget=[idle_id, "0" * 40])["changes"] == [f"forget {idle_id}"]
    assert [each in node.call("CLUSTER", "NODES") for each in (owner_id, idle_id)] == [True, False]
    assert not node.run(forget=[idle_id])["changed"]


def test_a_rebuilt_replica_joins_again_and_its_old_id_is_gone(make_server, work):
    authority = write_certificate(work / "ours")
    nodes = [Node(make_server, VERSIONS[-1], authority, name, name) for name in "abcd"]
    for present in (nodes[:3], nodes):
        converge(present, replicas=0)
    wait_healthy(nodes)
    replica = nodes[-1]
    old_id = replica.call("CLUSTER", "MYID")
    replica.server.kill()
    for name in ("nodes.conf", "dump.rdb"):
        (replica.server.directory / name).unlink(missing_ok=True)
    replica.server.start()
    wait_until(lambda: all("noaddr" in node.call("CLUSTER", "NODES") for node in nodes[:3]), "the other id to show")
    converge(nodes, replicas=0)
    assert not any(old_id in node.call("CLUSTER", "NODES") for node in nodes)
    wait_healthy(nodes)
    assert replica.primary_port()
    assert plan(nodes, replicas=0) == {}


def test_bad_input_changes_nothing(make_node):
    node = make_node()
    before = node.call("CLUSTER", "NODES")
    for options, words in [
        ({"slots": ["5-1"]}, "rising range"),
        ({"slots": ["16384"]}, "within 0-16383"),
        ({"config_epoch": 0}, "above 0"),
        ({"wait_timeout": -1}, "above 0"),
        ({"slots": ALL, "meet": [node.bus]}, "one task for each"),
        ({"slots": ALL, "replica_of": node.peer}, "owns no slots"),
        ({"promote": True, "replica_of": node.peer}, "opposite roles"),
        ({"meet": [{"host": "127.0.0.1", "port": 60000}]}, "bus_port of 127.0.0.1 comes to 70000"),
        ({"meet": [{"host": "two..dots"}]}, "cannot resolve"),
        ({"replica_of": node.peer}, "itself"),
        ({"replica_of": {"host": "127.0.0.1", "port": free_port()}, "wait_timeout": 0.2}, "knows no node"),
    ]:
        result = node.fail(**options)
        assert words in result["msg"]
        assert not result.get("changed")
    assert node.call("CLUSTER", "NODES") == before


def test_a_server_without_cluster_mode_is_refused(make_server):
    server = make_server(VERSIONS[-1]).start()
    assert "cluster-enabled yes" in fail("valkey_cluster", **server.login, slots=ALL)["msg"]


def test_a_compact_survey_holds_the_same_nodes_as_text(make_node):
    login = make_node().login
    whole, short = (run("valkey_info", compact=compact, **login)["cluster"] for compact in (False, True))
    lines = zlib.decompress(base64.b64decode(short["nodes"]["text"])).splitlines()
    assert (short["nodes"]["count"], [json.loads(line) for line in lines]) == (1, whole["nodes"])
