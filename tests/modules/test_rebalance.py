"""rebalance on real clusters on loopback, judged by a cluster client and by what the servers say."""

import os
from collections import Counter

import pytest
from valkey.cluster import ValkeyCluster
from valkey.crc import key_slot

from ansible_collections.keyfleet.valkey.plugins.module_utils import _waiting
from ansible_collections.keyfleet.valkey.plugins.module_utils._slots import account
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._operations.shared import slot_moves
from tests.support.advice import REMOVED, advised, says
from tests.support.declare import PLANTED
from tests.support.node import OPERATOR
from tests.support.playbooks_in_process import Fleet, passed, refused
from tests.support.rebalancing import RULES, Data, Writer, moved, owners
from tests.support.redis_fleet import SHARED, RedisFleet
from tests.support.servers import BUILDS, VERSIONS, free_port, wait_until
from tools.builds import server_module

SETTINGS = {"repl-diskless-sync": "no", "repl-ping-replica-period": 1, "cluster-ping-interval": 200}
# 8.0 moves slots as 8.1 does.
EACH_VERSION = [pytest.param(each, marks=[pytest.mark.long] * (each == "8.0")) for each in VERSIONS]
WITH_MIGRATE = max((each for each in VERSIONS if each < "9"), default="8.1")


class Cluster(Fleet):
    def __init__(self, version, **variables):
        # Every node syncs its nodes.conf several times for each slot that MIGRATE moves.
        super().__init__("/dev/shm")
        users = [{"name": "app", "rules": RULES, "passwords": [PLANTED]}]
        self.edit(topology_mode="cluster", acl_users=users, server_settings=SETTINGS, fleet_timeout=60, **variables)
        self.edit(server_bin_dir=str(BUILDS / version / "bin"))
        self.version = version

    def grow(self, **zones):
        """Add hosts to the inventory, each a machine of its own in that zone."""
        for name, zone in zones.items():
            host = self.new([name])[name]
            host.machine, host.server.executable = name, BUILDS / self.version / "bin/valkey-server"
            host.variables["topology_zone"] = zone
        return self

    def connect(self):
        files = self.directory / "client"
        if not files.exists():
            assert self.issue_client(output_dir=str(files)) == ""
        tls = {"ssl_ca_certs": "ca.crt", "ssl_certfile": "client.crt", "ssl_keyfile": "client.key"}
        login = {"username": "app", "password": PLANTED, "lib_name": None, "lib_version": None, "socket_timeout": 30}
        options = {option: str(files / name) for option, name in tls.items()}
        return ValkeyCluster("127.0.0.1", self["a"].variables["tls_port"], ssl=True, **options, **login)

    def after(self, name, first, *command):
        """Send two commands on one connection, and return the second's reply."""
        with self[name].server.client(OPERATOR, self[name].password_file.read_text().strip()) as client:
            return client.pipeline(transaction=False).execute_command(*first).execute_command(*command).execute()[1]

    def id_of(self, name):
        return self[name].call("CLUSTER", "MYID")

    def owners(self):
        """Return each slot's host, about which all that run must agree."""
        running = [host for host in self.hosts.values() if host.server.process and host.server.process.poll() is None]
        first, *others = (owners(host.call("CLUSTER", "NODES")) for host in running)
        assert all(each == first for each in others)
        names = {self.id_of(host.name): host.name for host in running}
        return {slot: names[node_id] for slot, node_id in first.items()}

    def shares(self):
        return sorted(Counter(self.owners().values()).values())

    def zones_of_shards(self):
        """Return for each primary the zones of itself and of the replicas that it feeds."""
        zones = {str(host.variables["tls_port"]): host.variables["topology_zone"] for host in self.hosts.values()}
        roles = {port: host.call("ROLE") for port, host in zip(zones, self.hosts.values())}
        shards = ([port, *(each[1] for each in role[2])] for port, role in roles.items() if role[0] == "master")
        return sorted("".join(sorted(zones[port] for port in shard)) for shard in shards)

    def accounts(self):
        names = (name for host in self.hosts.values() for name in host.call("ACL", "USERS"))
        saved = (file.read_text() for file in self.directory.glob("*/users.acl"))
        return [each for each in (*names, *saved) if "migration" in each]

    def assert_settled(self):
        assert not any("[" in host.call("CLUSTER", "NODES") for host in self.hosts.values())
        assert self.accounts() == []
        assert [passed(self.play(playbook)).changed for playbook in ("rebalance", "site")] == [False, False]

    def key_in(self, slot, count=1):
        tag = next(number for number in range(10**6) if key_slot(b"%d" % number) == slot)
        return [f"app:{{{tag}}}:{number}" for number in range(count)]


@pytest.mark.parametrize("version", EACH_VERSION)
def test_a_cluster_grows_to_four_shards_and_back_and_loses_no_acknowledged_write(version):
    with Cluster(version) as fleet:
        passed(fleet.grow(a="e", b="e", c="e", d="w", e="w", f="w").play("site"))
        with fleet.connect() as client:
            data = Data(client)
        three = fleet.owners()
        assert not passed(fleet.play("rebalance")).changed

        fleet.edit(topology_shards=4)
        says(refused(fleet.play("rebalance")), "takes 8 hosts, but there are 6. Add hosts and run site")
        says(refused(fleet.grow(g="e", h="w").play("rebalance")), "g, h did not take part ... run site first")
        says("\n".join(passed(fleet.play("site")).summary), "valkey_topology_shards is 4 ... Run rebalance")
        assert fleet.zones_of_shards() == ["ew"] * 4
        check = passed(fleet.play("rebalance", check=True))
        assert check.changed
        assert "\n".join(check.said["Show the plan"]).count("slots to") == 3
        assert not passed(fleet.play("site")).changed
        assert fleet.owners() == three

        with Writer(fleet.connect) as writer:
            assert passed(fleet.play("rebalance")).said["Show the plan"] == check.said["Show the plan"]
            four = fleet.owners()
            assert (fleet.shares(), moved(three, four)) == ([4096] * 4, 4096)
            with fleet.connect() as client:
                data.assert_intact(client)
            fleet.edit(topology_shards=3)
            passed(fleet.play("rebalance"))
        assert (fleet.shares(), moved(four, fleet.owners())) == ([5461, 5461, 5462], 4096)
        writer.assert_nothing_lost()
        assert writer.errors == []
        with fleet.connect() as client:
            data.assert_intact(client)
        assert sorted((len(each), set(each)) for each in fleet.zones_of_shards()) == [(n, {*"ew"}) for n in (2, 3, 3)]
        used = "".join(host.call("INFO", "commandstats") for host in fleet.hosts.values())
        assert ("cmdstat_migrate:" in used, "|migrateslots" in used) == (version < "9", version >= "9")
        fleet.assert_settled()


@pytest.mark.long
@pytest.mark.parametrize("version", VERSIONS)
def test_a_new_shard_is_made_of_spare_replicas_also_by_runs_that_are_killed(version):
    with Cluster(version, topology_shards=3) as fleet:
        fleet.edit(server_settings={**SETTINGS, "appendonly": "yes"})
        passed(fleet.grow(a="e", b="e", c="e", d="e", e="w", f="w", g="w", h="w").play("site"))
        assert len(fleet.shares()) == 3
        with fleet.connect() as client:
            data = Data(client)
        fleet.edit(topology_shards=4)
        assert not passed(fleet.play("site")).changed
        with Writer(fleet.connect) as writer:
            for step in ("Take replicas out", "Meet the cluster", "Have "):
                fleet.start("rebalance").until(step)
            # A shard without slots is restarted like any other.
            passed(fleet.play("restart"))
            fleet.start("rebalance").until("Move ")
            passed(fleet.play("rebalance"))
        assert (fleet.shares(), fleet.zones_of_shards()) == ([4096] * 4, ["ew"] * 4)
        writer.assert_nothing_lost()
        with fleet.connect() as client:
            data.assert_intact(client)
        fleet.assert_settled()


@pytest.mark.long
def test_replicas_and_primaries_are_spread_over_zones_that_were_declared_late():
    with Cluster(VERSIONS[-1]) as fleet:
        passed(fleet.grow(**dict.fromkeys("abcdef")).play("site"))
        primaries = sorted(set(fleet.owners().values()))
        ports = [int(fleet[name].call("ROLE")[2][0][1]) for name in primaries]
        first_replica = next(name for name, host in fleet.hosts.items() if host.variables["tls_port"] == ports[0])
        for name, host in fleet.hosts.items():
            host.variables["topology_zone"] = "e" if name in (*primaries[:2], first_replica) else "w"
        assert fleet.zones_of_shards() == ["ee", "ew", "ww"]
        with fleet.connect() as client:
            data = Data(client, each=4)
        passed(fleet.play("rebalance"))
        assert fleet.zones_of_shards() == ["ew"] * 3

        for name, host in fleet.hosts.items():
            host.variables["topology_zone"] = "e" if name in primaries else "w"
        playbook = says("\n".join(passed(fleet.play("site")).summary), "not spread evenly ... Run VALUE, or")
        with Writer(fleet.connect) as writer:
            passed(fleet.play(playbook))
        writer.assert_nothing_lost()
        assert len(set(primaries) & set(wait_until(lambda: agreed(fleet), "gossip").values())) == 2
        with fleet.connect() as client:
            data.assert_intact(client)


def agreed(fleet):
    views = [owners(host.call("CLUSTER", "NODES")) for host in fleet.hosts.values()]
    return all(each == views[0] for each in views) and fleet.owners()


@pytest.fixture(scope="module")
def three_shards():
    with Cluster(WITH_MIGRATE, topology_replicas_per_shard=0) as fleet:
        passed(fleet.grow(a=None, b=None, c=None).play("site"))
        yield fleet


@pytest.fixture(scope="module")
def three_atomic_shards():
    with Cluster("9.1", topology_replicas_per_shard=0) as fleet:
        fleet.edit(server_settings={**SETTINGS, "cluster-databases": 2, "enable-module-command": "local"})
        passed(fleet.grow(a=None, b=None, c=None).play("site"))
        yield fleet


def tilt(fleet, count):
    """Give a some of b's slots by hand, and return the slots that it then has too many."""
    owned = fleet.owners()
    empty = (slot for slot in sorted(owned) if owned[slot] == "b")
    empty = (slot for slot in empty if not fleet["b"].call("CLUSTER", "COUNTKEYSINSLOT", slot))
    slots = [next(empty) for _ in range(count + 1)]
    for slot in slots:
        fleet["a"].call("CLUSTER", "SETSLOT", slot, "IMPORTING", fleet.id_of("b"))
        for name in "abc":
            fleet[name].call("CLUSTER", "SETSLOT", slot, "NODE", fleet.id_of("a"))
    return sorted(slot for slot, name in wait_until(lambda: agreed(fleet), "gossip").items() if name == "a")[5462:]


def open_slot(fleet, slot, source, target):
    fleet[target].call("CLUSTER", "SETSLOT", slot, "IMPORTING", fleet.id_of(source))
    fleet[source].call("CLUSTER", "SETSLOT", slot, "MIGRATING", fleet.id_of(target))


@pytest.mark.parametrize("shards", ["three_shards", "three_atomic_shards"])
def test_open_slots_are_finished_with_the_keys_of_both_sides(request, shards):
    fleet = request.getfixturevalue(shards)
    keys = fleet.key_in(7, count=2500)
    with fleet.connect() as client:
        client.mset(dict.fromkeys(keys[1:], "old"))
        open_slot(fleet, 7, "a", "b")
        client.set(keys[0], "new")
    fleet["c"].call("CLUSTER", "SETSLOT", 7, "IMPORTING", fleet.id_of("a"))
    fleet.after("c", ["ASKING"], "SET", keys[0], "stray")
    fleet["a"].call("CLUSTER", "SETSLOT", 8, "MIGRATING", fleet.id_of("c"))
    fleet["c"].call("CLUSTER", "SETSLOT", 9, "IMPORTING", fleet.id_of("a"))
    assert fleet["b"].call("CLUSTER", "COUNTKEYSINSLOT", 7) == 1
    says("\n".join(passed(fleet.play("site")).summary), "open ... Run rebalance")

    message = refused(fleet.play("rebalance"))
    (stray,) = fleet["c"].call(*says(message, "holds keys of slot 7 ... List them with COMMAND").split(), 7, 10)
    fleet.after("c", [says(message, "delete each with COMMAND and then DEL")], "DEL", stray)
    summary = "\n".join(passed(fleet.play("rebalance")).summary)
    says(summary, "finish moving 1 slot to b (7)")
    says(summary, "roll back the open slots 7")
    with fleet.connect() as client:
        assert client.mget(keys) == [b"new", *[b"old"] * 2499]
    assert fleet.shares() == [5461, 5461, 5462]
    fleet.assert_settled()


def test_an_open_slot_is_finished_in_every_database(three_atomic_shards):
    fleet, (key,) = three_atomic_shards, three_atomic_shards.key_in(20)
    fleet.after("a", ["SELECT", 1], "SET", key, "kept")
    open_slot(fleet, 20, "a", "b")
    passed(fleet.play("rebalance"))
    assert fleet.after(fleet.owners()[20], ["SELECT", 1], "GET", key) == "kept"
    assert fleet.owners()[20] != "a"


def test_the_account_of_a_killed_run_goes_with_the_next_run_or_by_itself(three_shards, monkeypatch):
    fleet = three_shards
    (key,) = fleet.key_in(tilt(fleet, 3)[-1])
    fleet["a"].call("SET", key, "kept")
    with monkeypatch.context() as patch:
        patch.setattr(account, "IDLE_SECONDS", 0)
        fleet.start("rebalance").until("Create an account")
    wait_until(lambda: not fleet.accounts(), "the account to expire")

    overtaken = fleet.start("rebalance").until("Create an account")
    fleet["b"].call("ACL", "DELUSER", *fleet.accounts())
    says(
        refused(overtaken.finish()), "has stopped ... no other run is moving slots ... the same command moves the rest"
    )

    fleet.start("rebalance").until("Move ")
    # The source keeps its connection for the next MIGRATE, whoever sends that.
    assert "user=keyfleet-migration-" in fleet["b"].call("CLIENT", "LIST")
    fleet["b"].call("ACL", "SAVE")
    assert len(fleet.accounts()) == 2
    says("\n".join(passed(fleet.play("rebalance")).summary), "delete the account of an earlier move")
    assert "user=keyfleet-migration-" not in fleet["b"].call("CLIENT", "LIST")
    assert fleet["b"].call("GET", key) == "kept"
    fleet.assert_settled()


@pytest.mark.parametrize("shards", ["three_shards", "three_atomic_shards"])
def test_a_large_key_moves_once_the_target_has_the_memory(request, shards, monkeypatch):
    fleet, value = request.getfixturevalue(shards), os.urandom(12 << 20)
    (key,) = fleet.key_in(tilt(fleet, 40)[-1])
    with fleet.connect() as client:
        client.set(key, value)
    before = fleet.owners()
    # The average slot would fit.
    fleet["b"].call("CONFIG", "SET", "maxmemory", "12mb")
    for check in (True, False):
        message = refused(fleet.play("rebalance", check=check))
    assert fleet.owners() == before
    settings = {**fleet.variables["server_settings"], "maxmemory": "200mb"}
    fleet.edit(advised(message, "b: Its new slots hold about ... Raise maxmemory in VARIABLE and run site", settings))
    passed(fleet.play("site"))

    if fleet.version < "9":
        fleet["b"].call("CONFIG", "SET", "proto-max-bulk-len", "1mb")
        settings = {**settings, "proto-max-bulk-len": "600mb", "client-query-buffer-limit": "2gb"}
        with monkeypatch.context() as patch:
            patch.setattr(_waiting, "PROGRESS_SECONDS", 0)
            failed = fleet.play("rebalance")
        says(failed.progress[0], "32 of ... slots have moved to b")
        fleet.edit(advised(refused(failed), "raise both in VARIABLE and run site", settings))
        with fleet.connect() as client:
            assert client.get(key) == value
        passed(fleet.play("site"))
        run = fleet.start("rebalance").until("Create an account")
        fleet["b"].call("CONFIG", "SET", "maxmemory", "1mb")
        full = says(refused(run.finish()), "still served from here. Raise maxmemory on VALUE")
        fleet[full].call("CONFIG", "SET", "maxmemory", "200mb")
    passed(fleet.play("rebalance"))
    assert fleet.shares() == [5461, 5461, 5462]
    with fleet.connect() as client:
        assert client.getdel(key) == value
    fleet.assert_settled()


def test_an_atomic_migration_reports_its_progress_and_its_failure(three_atomic_shards, monkeypatch):
    fleet = three_atomic_shards
    (key,) = fleet.key_in(tilt(fleet, 3)[-1])
    fleet["a"].call("SET", key, "kept")
    monkeypatch.setattr(_waiting, "PROGRESS_SECONDS", 0)
    fleet["b"].call("ACL", "SETUSER", "keyfleet-replication", "-cluster|syncslots")
    playbook = says(refused(fleet.play("rebalance")), "are still here ... refuses a login or a command, run VALUE")
    assert fleet["a"].call("GET", key) == "kept"
    passed(fleet.play(playbook))
    says(passed(fleet.play("rebalance")).progress[0], "slots have moved to b")
    assert fleet["b"].call("GET", key) == "kept"


def test_a_module_that_rules_out_atomic_migration_has_the_keys_sent_with_migrate(three_atomic_shards):
    fleet = three_atomic_shards
    (key,) = fleet.key_in(tilt(fleet, 3)[-1])
    fleet["a"].call("SET", key, "kept")
    fleet["b"].call("MODULE", "LOAD", str(server_module()), "hello")
    try:
        passed(fleet.play("rebalance"))
    finally:
        fleet["b"].call("MODULE", "UNLOAD", "greeting")
    assert fleet["b"].call("GET", key) == "kept"


@pytest.mark.long
def test_an_atomic_migration_that_outlives_its_run_is_waited_for():
    with Cluster("9.1", topology_replicas_per_shard=0) as fleet:
        fleet.edit(server_settings={**SETTINGS, "enable-debug-command": "local"})
        passed(fleet.grow(a=None, b=None, c=None).play("site"))
        fleet.edit(topology_shards=4)
        passed(fleet.grow(d=None).play("site"))
        with fleet.connect() as client:
            data = Data(client)
        fleet["a"].call("DEBUG", "SLOTMIGRATION", "PREVENT-PAUSE", 1)
        run = fleet.start("rebalance", fleet_timeout=5)
        fleet.edit(advised(refused(run.finish()), "a slot migration to end ... the playbooks wait for VARIABLE", 60))
        wait_until(lambda: "waiting-to-pause" in str(fleet["a"].call("CLUSTER", "GETSLOTMIGRATIONS")), "the keys")
        assert not passed(fleet.play("site")).changed
        run = fleet.start("rebalance").until("Wait until the links are up")
        fleet["a"].call("DEBUG", "SLOTMIGRATION", "PREVENT-PAUSE", 0)
        passed(run.finish())
        assert fleet.shares() == [4096] * 4
        with fleet.connect() as client:
            data.assert_intact(client)


def test_what_cannot_be_rebalanced_is_refused(three_shards):
    fleet = three_shards
    says(refused(fleet.play("rebalance", ["a", "b"])), "c did not take part ... without --limit")
    says(refused(fleet.play("rebalance", ["a", "b"], fleet_absent=["c"])), "owns some and is not in this run")
    with Fleet() as other:
        says(refused(other.new("a").play("rebalance")), "is for a cluster, and valkey_topology_mode is standalone")


@pytest.mark.long
def test_a_primary_is_drained_beside_a_dead_node_that_a_slot_was_open_to():
    with Cluster(WITH_MIGRATE, topology_replicas_per_shard=0, topology_shards=3) as fleet:
        fleet.edit(server_settings={**SETTINGS, "cluster-node-timeout": 3000})
        passed(fleet.grow(a=None, b=None, c=None).play("site"))
        passed(fleet.grow(d=None).play("site", topology_shards=4))
        fleet.edit(topology_shards=REMOVED)
        with fleet.connect() as client:
            data = Data(client, each=4)
        open_slot(fleet, 7, "a", "d")
        fleet.hosts.pop("d").server.kill()
        wait_until(
            lambda: all("master,fail " in host.call("CLUSTER", "NODES") for host in fleet.hosts.values()), "d", 60
        )
        run = fleet.start("rebalance").until("Inspect the nodes")
        for action in slot_moves.drain(run.fleet, ["c"]).actions:
            run.apply(action)
        assert Counter(fleet.owners().values()) == {"a": 8192, "b": 8192}
        assert "[" not in fleet["a"].call("CLUSTER", "NODES")
        with fleet.connect() as client:
            data.assert_intact(client)


@pytest.mark.long
def test_an_adopted_cluster_of_redis_7_0_is_rebalanced_in_plaintext():
    with RedisFleet("redis-7.0") as fleet:
        nodes = [fleet.add(name, f"{SHARED}cluster-enabled yes\ncluster-port {free_port()}\n").server for name in "abc"]
        for node, slots in zip(nodes, ((0, 5299), (5300, 10799), (10800, 16383)), strict=True):
            node.call("CLUSTER", "ADDSLOTSRANGE", *slots, password=PLANTED)
            bus = node.call("CONFIG", "GET", "cluster-port", password=PLANTED)[1]
            nodes[0].call("CLUSTER", "MEET", "127.0.0.1", node.port, bus, password=PLANTED)
        wait_until(lambda: all("state:ok" in each.call("CLUSTER", "INFO", password=PLANTED) for each in nodes), "it")
        fleet.adopted(topology_replicas_per_shard=0)
        with ValkeyCluster("127.0.0.1", nodes[0].port, password=PLANTED) as client:
            data = Data(client)
        passed(fleet.play("rebalance"))
        for host in fleet.hosts.values():
            listing = host.call("CLUSTER", "NODES")
            assert (sorted(Counter(owners(listing).values()).values()), "[" in listing) == ([5461, 5461, 5462], False)
        with ValkeyCluster("127.0.0.1", nodes[0].port, password=PLANTED) as client:
            data.assert_intact(client)
