"""A backup of each topology, restored after FLUSHALL and onto new hosts, and then restarted."""

import contextlib

import pytest
from valkey.exceptions import ResponseError

from tests.support.backups import (
    CONSENT,
    await_content,
    back_up,
    content,
    info,
    leftovers,
    make_fleet,
    manifest_of,
    restore,
)
from tests.support.playbooks_in_process import passed, refused
from tests.support.redis_fleet import RedisFleet
from tests.support.servers import wait_until

DATA = {f"key:{number}": str(number) for number in range(60)}
REPLICATION = {"topology_mode": "replication", "settings": {"appendonly": "yes"}}
SENTINEL = {"topology_mode": "sentinel"}
CLUSTER = {"topology_mode": "cluster", "topology_replicas_per_shard": 1}
SMALL_CLUSTER = {"topology_mode": "cluster", "topology_replicas_per_shard": 0}
LATER = [pytest.param(title, marks=pytest.mark.long) for title in ("Send", "Stop the primaries", "Mark")]


@pytest.fixture
def stack():
    with contextlib.ExitStack() as made:
        yield made


@pytest.fixture(scope="module")
def pair():
    """A primary and its replica with append-only files, and a backup of DATA."""
    with contextlib.ExitStack() as stack:
        fleet = make_fleet(stack, "ab", **REPLICATION)
        fill(fleet)
        yield fleet, back_up(fleet)


def servers(fleet):
    return [host for host in fleet.hosts.values() if not host.variables.get("topology_sentinel_only")]


def primaries(fleet):
    return [host for host in servers(fleet) if info(host)["role"] == "master"]


def on_owner(fleet, *command):
    """Run a command on the primary that does not redirect it."""
    for host in primaries(fleet):
        try:
            return host.call(*command)
        except ResponseError as error:
            if "127.0.0.1" not in str(error):
                raise
    raise AssertionError(f"no primary takes {command}")


def fill(fleet):
    for key, value in DATA.items():
        on_owner(fleet, "SET", key, value)


def flush(fleet):
    for host in primaries(fleet):
        host.call("FLUSHALL")
    await_content(servers(fleet), {})


def assert_restored(fleet, data=DATA):
    """Every key is served, the primaries have no other, and each replica has what its primary has."""
    assert {key: on_owner(fleet, "GET", key) for key in data} == data
    shards = {str(host.variables["tls_port"]): content(host) for host in primaries(fleet)}
    assert sum(map(len, shards.values())) == len(data)
    for host in servers(fleet):
        if port := info(host).get("master_port"):
            await_content([host], shards[port])
    assert leftovers(fleet) == []


def assert_lasts(fleet):
    assert_restored(fleet)
    on_owner(fleet, "SET", "later", "x")
    assert fleet.restart(server_allow_restart=True) == ""
    assert_restored(fleet, {**DATA, "later": "x"})


def test_a_replica_gives_the_snapshot_and_neither_it_nor_the_append_only_file_undoes_a_restore(pair):
    fleet, backup = pair
    assert [(each["host"], each["keys"]) for each in manifest_of(backup)["shards"]] == [("b", len(DATA))]
    flush(fleet)
    assert "needs the whole fleet" in refused(restore(fleet, backup, limit=["a"], **CONSENT))
    assert "needs exactly one" in refused(restore(fleet, backup, fleet_absent=["a"], **CONSENT))
    passed(restore(fleet, backup))
    assert_lasts(fleet)


def test_a_replica_that_lags_gives_no_snapshot_and_one_that_is_down_leaves_it_to_the_primary(pair):
    fleet, _backup = pair
    fleet["b"].call("CLIENT", "PAUSE", 600000, "WRITE")
    fleet["a"].call("SET", "acknowledged", "x")
    assert "bytes behind" in refused(fleet.play("backup", fleet_timeout=1))
    fleet["b"].call("CLIENT", "UNPAUSE")
    assert manifest_of(back_up(fleet))["shards"][0]["keys"] == fleet["a"].call("DBSIZE")
    fleet["b"].server.stop()
    assert manifest_of(back_up(fleet))["shards"][0]["host"] == "a"
    assert fleet.site() == ""


@pytest.mark.parametrize("title", ["Stop the replicas", "Set the data aside", *LATER])
def test_an_interrupted_restore_is_finished_by_the_same_command(pair, title):
    fleet, backup = pair
    fleet["a"].call("SET", "newer", "x")
    fleet.start("restore", backup_from=str(backup), **CONSENT).until(title)
    passed(restore(fleet, backup, **CONSENT))
    assert_restored(fleet)


def test_nothing_starts_a_half_restored_fleet_and_an_empty_one_needs_no_consent_to_finish(pair):
    fleet, backup = pair
    flush(fleet)
    run = fleet.start("restore", backup_from=str(backup)).until("Mark")
    run.lose("b")
    run.until("Set the data aside")
    for playbook in ("site", "restart", "backup"):
        assert "b: A restore was interrupted while it replaced the data. Run restore" in refused(fleet.play(playbook))
    assert "or in the before-restore-* of an interrupted run" in " ".join(passed(restore(fleet, backup)).summary)
    assert_restored(fleet)


@pytest.mark.long
def test_the_manuals_way_back_from_an_interrupted_restore_gives_the_earlier_data(pair):
    fleet, backup = pair
    fleet["a"].call("SET", "newer", "x")
    earlier = content(fleet["a"])
    old = set(fleet.directory.glob("*/before-restore-*"))
    fleet.start("restore", backup_from=str(backup), **CONSENT).until("Set the data aside")
    for aside in set(fleet.directory.glob("*/before-restore-*")) - old:
        (aside.parent / "appendonly.aof").unlink()
        for path in aside.iterdir():
            path.rename(aside.parent / path.name)
        (aside.parent / "keyfleet/default/server/restore.json").unlink()
    assert fleet.site() == ""
    assert_restored(fleet, earlier)


def test_finishing_keeps_what_clients_have_written_since_the_servers_started(pair):
    fleet, backup = pair
    fleet.start("restore", backup_from=str(backup), **CONSENT).until("Start the servers")
    fleet["a"].call("SET", "since", "x")
    assert "was not replaced again" in " ".join(passed(restore(fleet, backup, **CONSENT)).summary)
    assert_restored(fleet, {**DATA, "since": "x"})


def test_a_copy_of_an_upstream_is_not_restored(pair):
    fleet, backup = pair
    upstream = {"host": "127.0.0.1", "port": fleet["a"].variables["tls_port"], "user": "u", "password": "p" * 32}
    assert "would undo a restore" in refused(restore(fleet, backup, topology_upstream=upstream))


def move_slots(fleet, slots):
    """Give empty slots to the last primary, and return it."""
    hosts = primaries(fleet)
    taker = next(host for host in hosts if "-16383" in own_line(host))
    for slot in slots:
        for host in sorted(hosts, key=lambda host: host is not taker):
            host.call("CLUSTER", "SETSLOT", slot, "NODE", taker.call("CLUSTER", "MYID"))
    taker.call("CLUSTER", "BUMPEPOCH")
    wait_until(lambda: len({str(host.call("CLUSTER", "SLOTS")) for host in hosts}) == 1, "all to agree")
    return taker


def own_line(host):
    return next(line for line in host.call("CLUSTER", "NODES").splitlines() if "myself" in line)


def test_a_new_cluster_takes_over_the_backups_division_of_the_slots(stack, pair):
    old = make_fleet(stack, "abc", **SMALL_CLUSTER)
    slots = sorted(old["a"].call("CLUSTER", "KEYSLOT", key) for key in DATA)
    run = old.start("backup").until("Take the snapshots")
    taker = move_slots(old, slots[:5])
    assert "The cluster changed meanwhile" in refused(run.finish())
    fill(old)

    other = next(host for host in primaries(old) if host is not taker)
    taker.call("CLUSTER", "SETSLOT", 16383, "MIGRATING", other.call("CLUSTER", "MYID"))
    assert "A slot is being moved" in refused(old.play("backup"))
    taker.call("CLUSTER", "SETSLOT", 16383, "STABLE")
    assert "cannot read the primary of" in refused(old.play("backup", ["a", "b"]))
    backup = back_up(old)
    assert "in the mode cluster" in refused(restore(pair[0], backup))
    assert "all of its primaries" in refused(restore(old, backup, fleet_absent=["c"]))

    new = make_fleet(stack, "xyz", **SMALL_CLUSTER)
    passed(restore(new, backup))
    assert_restored(new)
    assert new.site() == ""


@pytest.mark.long
@pytest.mark.parametrize(
    ("old", "new", "declared"),
    [("a", "x", {}), ("ab", "xyz", REPLICATION), ("abw", "xyv", SENTINEL), ("abcdef", "uvwxyz", CLUSTER)],
    ids=["standalone", "replication", "sentinel", "cluster"],
)
def test_each_topology_is_restored_after_flushall_and_onto_new_hosts(stack, version, old, new, declared):
    with contextlib.ExitStack() as lost:
        fleet = make_fleet(lost, old, version, **declared)
        fill(fleet)
        replacement = make_fleet(stack, new, version, **declared)
        backup = back_up(fleet, output_dir=str(replacement.backups))
        sources = {info(fleet[each["host"]])["role"] for each in manifest_of(backup)["shards"]}
        assert sources == {"slave" if declared else "master"}
        flush(fleet)
        passed(restore(fleet, backup))
        assert_lasts(fleet)
    passed(restore(replacement, backup))
    assert_lasts(replacement)


@pytest.mark.long
def test_an_adopted_redis_is_backed_up_and_restored_and_its_backup_loads_on_valkey(stack):
    fleet = stack.enter_context(RedisFleet("redis-7.0").replicated("ab")).adopted()
    backup = back_up(fleet, output_dir=str(fleet.directory / "backups"))
    assert [(each["host"], each["product"]) for each in manifest_of(backup)["shards"]] == [("b", "Redis")]
    flush(fleet)
    for each in (fleet, make_fleet(stack, "x")):
        passed(restore(each, backup))
        await_content(servers(each), {"app:old": "kept"})


@pytest.mark.long
def test_a_dead_primary_that_sentinel_has_replaced_does_not_bring_its_data_back(stack):
    fleet = make_fleet(stack, "abw", topology_sentinel_settings={"down-after-milliseconds": 2000}, **SENTINEL)
    fill(fleet)
    backup = back_up(fleet)
    fleet["a"].call("SET", "newer", "x")
    fleet["a"].call("SAVE")
    fleet["a"].server.kill()
    ask = ("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "valkey")
    successor = str(fleet["b"].variables["tls_port"])
    wait_until(lambda: all(successor in host.ask_sentinel(*ask) for host in fleet.hosts.values()), "a failover", 120)
    passed(restore(fleet, backup, **CONSENT))
    assert primaries(fleet) == [fleet["b"]]
    assert_restored(fleet)


@pytest.mark.long
def test_sentinel_does_not_take_a_backup_over_tcp_for_a_replica(stack):
    """Sentinel asks the primary for its replicas every ten seconds, and never forgets one."""
    fleet = stack.enter_context(RedisFleet("redis-7.2")).replicated("abc")
    server = fleet["a"].server
    server.stop()
    server.without_socket()
    server.start()
    fleet.watched().adopted(output_dir=str(fleet.directory / "backups"), backup_staging_dir=str(fleet.directory))
    fleet["a"].call("CONFIG", "SET", "repl-diskless-sync", "yes", "repl-diskless-sync-delay", "12")
    for name in "bc":
        fleet[name].server.stop()
    back_up(fleet)
    assert len(fleet["a"].sentinel.call("SENTINEL", "REPLICAS", "valkey")) == 2
