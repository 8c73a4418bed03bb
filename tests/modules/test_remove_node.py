"""remove_node, on real servers, under a client that believes every OK."""

import json

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._store.removed import read_hosts
from tests.support.advice import advised, says
from tests.support.formats import FORMATS
from tests.support.playbooks_in_process import Fleet, passed
from tests.support.servers import wait_until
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
    for secret in ("PRIVATE KEY", *map(fleet.password, fleet.spec(name).accounts), "user keyfleet-operator"):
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
        snapshot = fleet["a"].server.directory / "dump.rdb"
        assert b"app:" in snapshot.read_bytes()
        says(fleet.site(**back), "There is data on a ... remove the data files")
        fleet["a"].server.stop()
        snapshot.unlink()
        assert fleet.site() == ""
        assert "master_link_status:up" in fleet["a"].call("INFO", "replication")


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
        says(refusal(member="b", fleet_absent=["b"]), "still answers ... not in valkey_fleet_absent")
        says(refusal(member=f"127.0.0.1:{fleet['b'].variables['tls_port']}"), "Give its name in the inventory")
        says(refusal(**named, in_awx=True), "would vanish ... run remove_node from a shell")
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


def test_the_stored_list_opens():
    assert read_hosts(FORMATS / "1/membership/removed-hosts.json") == ["node3", "node7"]
