"""The advice of the refusals about links is followed on real servers, and the data is still there."""

import pytest

from tests.support import replication
from tests.support.advice import REMOVED, advised, says
from tests.support.declare import PLANTED
from tests.support.modules import run
from tests.support.playbooks_in_process import Fleet
from tests.support.servers import VERSIONS, free_port, wait_until

APP = {"name": "app", "rules": "+@read ~*", "passwords": [PLANTED]}
QUICK = {"repl-diskless-sync": "no", "repl-ping-replica-period": 1}
CLUSTER = {"topology_mode": "cluster", "topology_replicas_per_shard": 0}


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        fleet.edit(acl_users=[APP], server_settings=QUICK)
        yield fleet


def address(host):
    return "127.0.0.1", host.variables["tls_port"]


def assert_led_by(fleet, primary, **variables):
    """site accepts the fleet, and every host gives a client the old key and one that the primary takes now."""
    assert fleet.site(**variables) == ""
    count = fleet[primary].call("INCR", "count")
    for name in fleet.hosts:
        with fleet.client(name, "app", PLANTED) as client:
            wait_until(
                lambda client=client: client.execute_command("MGET", "key", "count") == ["kept", str(count)], name
            )


def replicated(fleet):
    """Give a, the primary, a key, and wait until all hosts have it."""
    fleet["a"].call("SET", "key", "kept")
    wait_until(lambda: all(host.call("EXISTS", "key") for host in fleet.hosts.values()), "the key")


def test_a_pair_is_linked_put_right_and_taken_apart_as_its_refusals_say(fleet):
    replicated(fleet.running("ab", topology_mode="replication"))
    port = says(fleet.restart(["a"]), "Include one of its replicas in the run: 127.0.0.1:VALUE")
    assert fleet.restart(["a", *(name for name in fleet.hosts if address(fleet[name])[1] == int(port))]) == ""
    for change in ({"server_address": "localhost"}, {"tls_port": free_port()}):
        assert fleet.site(["b"], **advised(fleet.site(["b"], **change), "by VARIABLE: VALUE. Keep that")) == ""

    fleet["a"].call("REPLICAOF", *address(fleet["b"]))
    fleet["a"].call(*says(fleet.site(), "in a circle. Send COMMAND to the one with the newest data").split())
    assert_led_by(fleet, "a")

    fleet.edit(topology_mode="standalone")
    assert fleet.site(["b"], **advised(fleet.site(["b"]), "Set VARIABLE: VALUE, or end its links")) == ""
    fleet["b"].call("REPLICAOF", "NO", "ONE")
    assert fleet.site(["b"]) == ""
    assert fleet["b"].call("GET", "key") == "kept"


def test_a_set_is_formed_grows_and_outlives_its_primary_as_its_refusals_say(fleet):
    fleet.running("a", topology_mode="replication", server_settings={**QUICK, "save": ""}).new("bcd")
    says(fleet.site(["a", "b"]), "to form the set, run on the whole fleet")
    late = fleet.hosts.pop("d")
    assert fleet.site() == ""
    fleet.hosts["d"] = late
    says(fleet.site(["d"]), "Add a host that replicates already to the limit")
    assert fleet.site(["b", "d"]) == ""
    replicated(fleet)

    fleet["c"].call("REPLICAOF", "NO", "ONE")
    fleet["d"].call("REPLICAOF", *address(fleet["c"]))
    command = says(fleet.site(), "different primaries ... send COMMAND with its address to the other nodes")
    for name in "cd":
        fleet[name].call(command, *address(fleet["a"]))
    assert_led_by(fleet, "a")

    fleet["a"].call("SAVE")  # A full sync leaves a snapshot, also on a server that takes none.
    fleet["a"].server.kill()
    says(fleet.site(["a"]), "Run on the whole fleet")
    fleet["b"].call(*says(fleet.site(), "send COMMAND to one replica and point the others at it").split())
    for name in "cd":
        fleet[name].call("REPLICAOF", *address(fleet["b"]))
    message = fleet.site()
    fleet[says(message, "There is data on VALUE")].call(says(message, "empty the others (COMMAND"))
    assert_led_by(fleet, "b")


def test_replicas_of_an_upstream_join_it_follow_it_and_leave_it(fleet):
    copy = {"name": "copy", "profile": "replica", "passwords": [PLANTED]}
    fleet.running("ab", acl_users=[APP, copy])["b"].call("SET", "own", "x")
    with Fleet() as other:
        other.running("ab", acl_users=[copy], server_settings=QUICK, fleet_store=str(fleet.store))
        first, second = ({"host": "127.0.0.1", "port": address(other[name])[1]} for name in "ab")
        login = {"user": "copy", "password": PLANTED}
        for name in "ab":
            other[name].call("SET", "key", "kept")

        message = fleet.site(topology_upstream={**first, **login})
        assert fleet.site(**advised(message, "remove VARIABLE", {})) == ""
        fleet[says(message, "There is data on VALUE")].call(says(message, "empty it with COMMAND"))
        assert fleet.site(topology_upstream={**first, **login}) == ""

        fleet.edit(topology_upstream={**second, **login})
        assert fleet.site(**advised(fleet.site(), "otherwise correct VARIABLE", {**first, **login})) == ""
        for _host in fleet.hosts:
            message = fleet.site()
            command = says(message, "send it COMMAND with the new address")
            fleet[says(message, "VALUE replicates")].call(command, *says(message, "the upstream VALUE").split(":"))
        assert fleet.site() == ""

        fleet.edit(topology_upstream=REMOVED, topology_mode="replication")
        message = fleet.site()
        assert fleet.site(**advised(message, "Declare VARIABLE again", {**second, **login})) == ""
        fleet["a"].call(*says(message, "promote one host with COMMAND, point the others at it").split())
        fleet["b"].call("REPLICAOF", *address(fleet["a"]))
    assert_led_by(fleet, "a")


def test_a_cluster_is_formed_as_its_refusals_say(fleet):
    fleet.running("a").new("bc", **CLUSTER)
    with fleet.client("a", "app", PLANTED) as client:
        client.execute_command("GET", "key")
        fleet.edit(advised(fleet.site(), "a restart of this empty server. Set VARIABLE: VALUE"))
        assert fleet.site(roles=["server", "tls", "acl"]) == ""
    says(fleet.site(["a", "b"]), "To form the cluster, run on the whole fleet")

    for name in "ab":
        fleet[name].call("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    fleet["b"].call(*says(fleet.site(), "empty the nodes of one and run COMMAND on them").split())
    message = fleet.site()
    fleet[says(message, "VALUE is alone")].call(*says(message, "Run COMMAND on it").split())
    assert fleet.site() == ""

    fleet.edit(topology_mode="standalone", topology_replicas_per_shard=REMOVED)
    fleet.edit(advised(fleet.site(["a"]), "Set VARIABLE: VALUE"))
    message = fleet.site(["a"], topology_bus_port=free_port())
    assert fleet.site(["a"], **advised(message, "by VARIABLE: VALUE. Keep that")) == ""


def test_slots_without_an_owner_are_assigned_by_the_named_module(fleet):
    assert fleet.new("abc", **CLUSTER).site(roles=["server", "tls", "acl"]) == ""
    fleet["a"].call("CLUSTER", "ADDSLOTSRANGE", 0, 99)
    module = says(fleet.site(), "assign the missing slots with the module VALUE")
    for name, slots in {"b": "100-7999", "c": "8000-16383"}.items():
        run(module, **fleet.login(name), slots=[slots])
    assert fleet.site() == ""
    assert "cluster_state:ok" in fleet["a"].call("CLUSTER", "INFO")


def test_a_sentinels_set_keeps_its_name_or_is_renamed(make_server, work):
    servers = replication.Fleet(make_server, work, VERSIONS[-1])
    primary, sentinel = servers.node(), servers.sentinel()
    monitor = {"quorum": 1, **primary.as_primary, **replication.WATCHING}
    sentinel.run(**monitor)
    message = sentinel.fail(name="renamed", **monitor)["msg"]
    assert not sentinel.run(name=says(message, "Keep the name 'VALUE'"), **monitor)["changed"]
    sentinel.call(*says(message, "send COMMAND").split(), says(message, "SENTINEL REMOVE VALUE to every Sentinel"))
    sentinel.run(name="renamed", **monitor)
    assert sentinel.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "renamed") == [primary.host, str(primary.port)]
