"""switchover, on real servers, under a client that believes every OK."""

import json

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._membership.priority import read_priority
from tests.support.advice import advised, says
from tests.support.formats import FORMATS
from tests.support.modules import fail, run
from tests.support.playbooks_in_process import Fleet, passed
from tests.support.shapes import VERSIONS, cluster, leaders, replicated, sentinel_set, writing


def test_replication_hands_over_and_every_replica_follows():
    with replicated("abc") as fleet:
        shown = passed(fleet.play("switchover", member="a", successor="c", check=True))
        assert (shown.said["Show the plan"], shown.changed, leaders(fleet)) == (
            ["a:", "  switch over to c"],
            True,
            ["a"],
        )
        assert not passed(fleet.play("switchover", member="b")).changed
        with writing(fleet):
            done = passed(fleet.play("switchover", member="a", successor="c"))
        assert done.result["primaries"] == leaders(fleet) == ["c"]
        assert "connected_slaves:2" in fleet["c"].call("INFO", "replication")
        assert not passed(fleet.play("switchover", member="a", successor="c")).changed
        assert not passed(fleet.play("site")).changed

        # Killed before the other replica was told.
        fleet.start("switchover", member="c", successor="a").until("Switch over, one")
        assert "connected_slaves:1" in fleet["a"].call("INFO", "replication")
        assert passed(fleet.play("switchover", member="c", successor="a")).changed
        assert "connected_slaves:2" in fleet["a"].call("INFO", "replication")
        fleet["b"].server.restart()
        assert f"master_port:{fleet['a'].variables['tls_port']}" in fleet["b"].call("INFO", "replication")

        place = {"path": fleet["a"].server.conf, "primary_host": "127.0.0.1", "repoint": True}
        place["primary_port"] = fleet["b"].variables["tls_port"]
        assert "is a primary" in fail("valkey_replica", **fleet.login("a"), **place)["msg"]
        assert "neither step_down" in fail("valkey_replica", **fleet.login("a"), **place, step_down=True)["msg"]


def test_each_refusal_changes_nothing_and_its_advice_works():
    with replicated("ab") as fleet:

        def refusal(limit=None, **variables):
            return fleet.play("switchover", limit, **variables).error

        named = advised(refusal(), "-e VARIABLE=HOST", "a")
        says(refusal(member="aa"), "'aa' is not in the fleet")
        says(refusal(member="a,b"), "No replica can take over ... name fewer hosts")
        says(refusal(**named, successor="a"), "a cannot take over ... or name none")
        says(refusal(["a"], **named), "without --limit")
        says(refusal(member="b", fleet_absent=["b"]), "b is absent ... run remove_node")
        fleet["b"].server.stop()
        says(refusal(**named), "b: The server is not running ... Run site")
        assert leaders(fleet) == ["a"]
        assert fleet.site() == refusal(**named) == ""
        assert leaders(fleet) == ["b"]
    with Fleet() as fleet:
        says(fleet.new("a").play("switchover", member="a").error, "A standalone server has no replica")


@pytest.mark.parametrize("version", VERSIONS)
def test_sentinel_promotes_the_successor_and_its_priority_comes_back(version):
    with sentinel_set("abc", version) as fleet:
        fleet["b"].call("CONFIG", "SET", "replica-priority", 0)
        says(fleet.play("switchover", member="a", successor="b").error, "has a replica-priority above 0")
        # Left to itself, Sentinel would take b.
        fleet["b"].call("CONFIG", "SET", "replica-priority", 10)
        fleet["c"].call("CONFIG", "SET", "replica-priority", 70)
        with writing(fleet):
            passed(fleet.play("switchover", member="a", successor="c"))
        assert leaders(fleet) == ["c"]
        named = {host.ask_sentinel("sentinel", "get-master-addr-by-name", "valkey") for host in fleet.hosts.values()}
        assert named == {f"127.0.0.1\n{fleet['c'].variables['tls_port']}"}
        assert ("cmdstat_failover:" in fleet["a"].call("INFO", "commandstats")) == (version >= "9")
        assert fleet["c"].call("CONFIG", "GET", "replica-priority")[1] == "70"
        assert "\nreplica-priority 70\n" in fleet["c"].server.conf.read_text()

        # As a run leaves it that was killed before the failover.
        kept = fleet["b"].password_file.with_name("priority.json")
        kept.write_text(json.dumps({"format": 1, "priority": 10}))
        fleet["b"].call("CONFIG", "SET", "replica-priority", 1)
        passed(fleet.play("switchover", member="a"))
        assert (fleet["b"].call("CONFIG", "GET", "replica-priority")[1], kept.exists()) == ("10", False)

        login = {**fleet.sentinel_login("a"), "name": "valkey", "coordinated": True}
        assert "Name the primary" in fail("valkey_sentinel", **login)["msg"]
        login["fail_over_from"] = {"host": "127.0.0.1", "port": 1}
        if version < "9":
            assert "needs Valkey 9.0" in fail("valkey_sentinel", **login)["msg"]
        else:
            assert not run("valkey_sentinel", **login)["changed"]


def test_a_cluster_moves_every_named_primary_and_leaves_a_replica_alone():
    with cluster("abcdef") as fleet:
        first, second, third = leaders(fleet)
        spare = next(name for name in fleet.hosts if name not in leaders(fleet))
        assert not passed(fleet.play("switchover", member=spare)).changed
        with writing(fleet):
            passed(fleet.play("switchover", member=[first, second]))
        assert len(leaders(fleet)) == 3
        assert {first, second, third} & set(leaders(fleet)) == {third}
        assert not passed(fleet.play("switchover", member=[first, second])).changed


def test_the_stored_priority_opens():
    assert read_priority(FORMATS / "1/membership/priority.json") == 70
