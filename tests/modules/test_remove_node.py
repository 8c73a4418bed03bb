"""remove_node, on real servers, under a client that believes every OK."""

import json

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._store.removed import read_hosts
from tests.support.advice import advised, says
from tests.support.by_hand import paste
from tests.support.formats import FORMATS
from tests.support.playbooks_in_process import Fleet, passed
from tests.support.servers import free_port, wait_until
from tests.support.shapes import cluster, leaders, replicated, sentinel_set, writing


def findings(fleet):
    files = fleet.play("audit", output_dir=str(fleet.directory / "audit"), audit_fail_on="never").files
    report = next(json.loads(file["content"]) for path, file in files.items() if path.endswith(".json"))
    return {each["id"]: each for each in report["findings"]}


def assert_retired(fleet, name):
    host = fleet[name]
    assert [each.process.poll() for each in (host.server, host.sentinel) if each and each.process] in ([0], [0, 0])
    assert not host.enabled
    files = [path for path in host.server.directory.rglob("*") if path.is_file()]
    for secret in (
        "PRIVATE KEY",
        *map(fleet.password, fleet.spec(name).accounts),
        "user keyfleet-operator",
        "user app ",
    ):
        assert [path for path in files if secret.encode() in path.read_bytes()] == []
    assert not (host.server.directory / "keyfleet/default").exists()


def assert_at_rest(fleet):
    assert not passed(fleet.play("site")).changed
    assert {each["severity"] for each in findings(fleet).values()} <= {"note"}


def leave(fleet, name):
    """Switch a host off, and take it out of the inventory."""
    host = fleet.hosts.pop(name)
    for each in filter(None, (host.server, host.sentinel)):
        each.kill()
    return host


def test_a_primary_leaves_keeps_its_data_and_returns_only_when_asked():
    with replicated("abc") as fleet:
        shown = passed(fleet.play("remove_node", member="a", check=True))
        assert {"  switch over to b or c", "  stop and disable the server"} <= set(shown.said["Show the plan"])
        assert (shown.changed, leaders(fleet), (fleet.store / "removed-hosts.json").exists()) == (True, ["a"], False)
        with writing(fleet):
            done = passed(fleet.play("remove_node", member="a"))
        assert "WARNING" not in str(done.summary)
        assert_retired(fleet, "a")
        assert not passed(fleet.play("remove_node", member="a")).changed
        assert_at_rest(fleet)
        assert fleet.revoke(acl_username="app", check=True) == ""

        back = advised(
            " ".join(passed(fleet.play("site")).summary), "to bring it back, run site with -e VARIABLE=VALUE"
        )
        says(fleet.site(["a"]), "remove_node has removed a")
        assert_retired(fleet, "a")
        for step in ("add", "switch", "remove"):
            assert fleet.rotate_password(step, acl_username="app", acl_watch_seconds=0) == ""
        snapshot = fleet["a"].server.directory / "dump.rdb"
        assert b"app:" in snapshot.read_bytes()
        says(fleet.site(**back), "There is data on a ... remove the data files")
        assert_retired(fleet, "a")
        snapshot.unlink()
        assert fleet.site(**back) == ""
        assert "master_link_status:up" in fleet["a"].call("INFO", "replication")


def test_a_refused_run_readmits_nobody():
    with Fleet() as fleet:
        passed(fleet.new("ab").play("site"))
        passed(fleet.play("remove_node", member="b"))
        record = fleet.store / "removed-hosts.json"
        says(fleet.site(fleet_readmit="b", server_settings={"maxmemory-policy": "none-such"}), "maxmemory-policy")
        shown = passed(fleet.check(fleet_readmit="b"))
        assert read_hosts(record) == ["b"]
        assert "  readmit b" in shown.said["Show the plan"]
        assert fleet.site(fleet_readmit="b") == ""
        assert (read_hosts(record), fleet["b"].call("DBSIZE")) == ([], 0)
        assert not passed(fleet.play("site", fleet_readmit="b")).changed


def test_a_misspelt_name_is_refused_and_a_removed_one_is_not():
    with Fleet() as fleet:
        passed(fleet.new(["node1", "node2"]).play("site"))
        error = fleet.play("remove_node", member=["node2", "nod1"]).error
        says(error, "knows 'nod1'. Did you mean 'node1'? Name one of the fleet's hosts: node1 ... node2")
        assert fleet["node2"].call("DBSIZE") == 0
        passed(fleet.play("remove_node", member="node2"))
        leave(fleet, "node2")
        assert not passed(fleet.play("remove_node", member="node2")).changed


def test_the_same_command_finishes_after_a_kill_at_each_step():
    with replicated("abc") as fleet, writing(fleet):
        for title in ("Switch over, one", "Record the removal", "Stop a for good"):
            fleet.start("remove_node", member="a").until(title)
        passed(fleet.play("remove_node", member="a"))
        assert_retired(fleet, "a")
        assert "connected_slaves:1" in fleet[leaders(fleet)[0]].call("INFO", "replication")


def test_what_would_lose_data_is_refused():
    with replicated("abc") as fleet:

        def refusal(limit=None, **variables):
            return fleet.play("remove_node", limit, **variables).error

        fleet["a"].call("SET", "key", "kept")
        named = advised(refusal(), "-e VARIABLE=HOST", "a")
        says(refusal(member="valkey"), "never takes a fleet apart")
        says(refusal(["a"], **named), "without --limit")
        says(refusal(["a", "b"], **named), "without --limit")
        says(refusal(["a", "b"], member="c"), "has not read the variables of c ... Run it without --limit")
        says(refusal(member="b", fleet_absent=["b"]), "still answers ... not in valkey_fleet_absent")
        says(refusal(member=f"127.0.0.1:{fleet['b'].variables['tls_port']}"), "Give its name in the inventory")
        says(refusal(**named, in_awx=True), "would vanish ... run remove_node from a shell")
        fleet["a"].call("CONFIG", "SET", "min-replicas-to-write", 2)
        for name in "ab":
            says(refusal(member=name), "left with 1 replica(s), and refuse writes ... lower that in valkey_server")
        assert fleet.site(server_settings={"min-replicas-to-write": 1}) == refusal(**named, check=True) == ""
        assert fleet.site(server_settings={"min-replicas-to-write": 0}) == ""
        fleet["b"].server.stop()
        says(refusal(**named), "b: The server is to stay ... Run site first")
        assert fleet.site() == ""
        fleet["a"].server.kill()
        says(refusal(**named, fleet_absent=["a"]), "is down ... 'sudo keyfleet-cli replicaof no one' on the replica")
        assert not (fleet.store / "removed-hosts.json").exists()
        fleet["b"].call("REPLICAOF", "NO", "ONE")
        fleet["b"].call("SET", "newer", "kept")
        fleet["c"].call("REPLICAOF", "127.0.0.1", fleet["b"].variables["tls_port"])
        done = passed(fleet.play("remove_node", **named, fleet_absent=["a"]))
        assert fleet["c"].call("MGET", "key", "newer") == ["kept", "kept"]

        advice = " ".join(done.summary)
        says(advice, "a could not be reached. It still holds its TLS key, the passwords of keyfleet-replication")
        held = fleet.password("keyfleet-replication")
        account = advised(advice, "run rotate_password with -e VARIABLE=VALUE -e valkey_step=all")
        assert fleet.rotate_password("all", **account) == ""
        assert fleet.password("keyfleet-replication") != held
        says(advice, "run rotate_ca with -e valkey_step=all")
        assert fleet.rotate_ca("all", tls_disconnect=True) == ""


def test_a_standalone_server_with_keys_leaves_only_with_consent():
    with Fleet() as fleet:
        passed(fleet.new("ab").play("site"))
        fleet["b"].call("SET", "key", "only here")
        consent = advised(fleet.play("remove_node", member="b").error, "set VARIABLE: VALUE")
        passed(fleet.play("remove_node", member="b", **consent))
        assert_retired(fleet, "b")
        says(fleet.play("remove_node", member="a").error, "never takes a fleet apart")
        kept = fleet.play("remove_node", member="b", fleet_store_host="b", check=True)
        says(" ".join(passed(kept).summary), "b is valkey_fleet_store_host, and keeps the CA's key")
        (fleet.store / "removed-hosts.json").write_text('{"format": 1, "hosts": 7}')
        says(fleet.site(), "removed-hosts.json is damaged")
        assert_retired(fleet, "b")


@pytest.mark.long
def test_sentinels_forget_a_live_and_a_dead_host_and_keep_their_quorum():
    with sentinel_set("abcde") as fleet, writing(fleet):
        says(fleet.play("remove_node", member="c,d,e").error, "Only 2 Sentinel(s) would be left")
        leave(fleet, "e")
        stale = wait_until(lambda: findings(fleet).get("member-stale"), "the Sentinels to miss e", 60)
        assert "link-down" not in findings(fleet)
        named = advised(stale["command"], "remove_node ... -e VARIABLE=VALUE")
        says(fleet.play("remove_node", member="e").error, "no member knows e by that name")
        passed(fleet.play("remove_node", **named))
        passed(fleet.play("remove_node", member="a"))
        assert_retired(fleet, "a")
        for name in "bcd":
            assert "slaves=2,sentinels=3" in fleet[name].ask_sentinel("info", "sentinel")
            assert "quorum\n2" in fleet[name].ask_sentinel("sentinel", "master", "valkey")
        assert_at_rest(fleet)


def test_a_cluster_forgets_a_dead_host_a_primary_and_a_whole_shard():
    with cluster("abcdefgh") as fleet, writing(fleet):
        first, second, third, fourth = leaders(fleet)
        behind = {fleet[name].call("CLUSTER", "MYID"): name for name in leaders(fleet)}
        replica = {
            behind[next(row.split()[3] for row in host.call("CLUSTER", "NODES").splitlines() if "myself" in row)]: name
            for name, host in fleet.hosts.items()
            if name not in behind.values()
        }
        shards = [second, replica[second], third, replica[third]]
        says(fleet.play("remove_node", member=shards).error, "the cluster would have 2 shard(s)")

        leave(fleet, replica[first])
        message = wait_until(lambda: fleet.restart(check=True), "the cluster to miss the host", 60)
        found = findings(fleet)
        assert [each["id"] == "member-stale" for each in found.values() if each["severity"] != "note"] == [True]
        dead = says(message, "run remove_node with -e valkey_member=VALUE")
        passed(fleet.play("remove_node", member=[dead, first, fourth]))
        assert leaders(fleet) == sorted([second, third, replica[fourth]])
        for name in (first, fourth):
            assert_retired(fleet, name)
        assert {len(fleet[name].call("CLUSTER", "NODES").splitlines()) for name in [*shards, replica[fourth]]} == {5}
        assert_at_rest(fleet)


@pytest.mark.long
@pytest.mark.parametrize("fate", ["alive", "dead", "rebuilt"])
def test_the_replica_of_a_primary_that_waits_for_slots_joins_another_shard(fate):
    with cluster("abcdef") as fleet:
        fleet.new("gh", topology_shards=4)
        fleet["g"].machine, fleet["h"].machine = "g", "h"
        assert fleet.site() == ""
        assert "g" in leaders(fleet)
        if fate == "rebuilt":
            fleet["g"].server.kill()
            (fleet["g"].server.directory / "nodes.conf").unlink()
            assert fleet.site() == ""
        else:
            member = f"127.0.0.1:{leave(fleet, 'g').variables['tls_port']}" if fate == "dead" else "g"
            passed(fleet.play("remove_node", member=member))
            assert len(fleet["h"].call("CLUSTER", "NODES").splitlines()) == 7
            assert not passed(fleet.play("remove_node", member=member)).changed
        assert "master_link_status:up" in fleet["h"].call("INFO", "replication")
        assert not passed(fleet.play("site")).changed


def test_an_absent_host_of_an_adopted_fleet_is_known_by_its_plaintext_port():
    with Fleet() as fleet:
        first = fleet.add("a").server
        fleet.add("b", f"replicaof 127.0.0.1 {first.port}\n")
        wait_until(lambda: "online" in first.call("INFO", "replication"), "the replica")
        paste(fleet)
        for host in fleet.hosts.values():
            host.variables["tls_port"] = free_port()
        assert fleet.site() == ""
        says(fleet.play("remove_node", member="b", fleet_absent=["b"]).error, "still answers")


@pytest.mark.long
def test_a_witness_leaves_with_the_passwords_of_the_server_that_it_once_ran():
    with sentinel_set("abcd") as fleet:
        fleet["d"].systemctl("disable", "--now", "valkey-d")
        fleet["d"].variables["topology_sentinel_only"] = True
        wait_until(lambda: "connected_slaves:2" in fleet["a"].call("INFO", "replication"), "d to leave")
        for host in fleet.hosts.values():
            host.ask_sentinel("sentinel", "reset", "*")
        for host in fleet.hosts.values():
            wait_until(lambda host=host: "slaves=2,sentinels=4" in host.ask_sentinel("info"), "the Sentinels", 60)
        passed(fleet.play("remove_node", member="d"))
        assert_retired(fleet, "d")
        assert fleet.site(fleet_readmit="d") == ""
        assert "slaves=2,sentinels=4" in fleet["a"].ask_sentinel("info")


def test_the_stored_list_opens():
    assert read_hosts(FORMATS / "1/membership/removed-hosts.json") == ["node3", "node7"]
