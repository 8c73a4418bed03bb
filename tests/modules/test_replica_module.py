"""valkey_replica against TLS-only servers whose default user is locked."""

import re
import signal
import time

import pytest
import valkey

from ansible_collections.keyfleet.valkey.plugins.module_utils._replication.observe import observe, obstacle
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology import accounts
from tests.support.replication import ENDS, REPLICATION, Fleet, Writer
from tests.support.servers import VERSIONS, free_port, wait_until


@pytest.fixture
def fleet(make_server, work, version):
    return Fleet(make_server, work, version)


@pytest.fixture
def newest(make_server, work):
    return Fleet(make_server, work, VERSIONS[-1])


@pytest.mark.parametrize("dual_channel", ["no", "yes"])
def test_joins_with_least_privilege_and_survives_a_restart(fleet, dual_channel):
    primary, replica = (fleet.node(f"dual-channel-replication-enabled {dual_channel}\n") for _ in range(2))
    primary.call("SET", "key", "value")
    result = replica.converge(**REPLICATION, **primary.as_primary)
    assert (result["changed"], result["role"], result["primary"]) == (True, "replica", primary.address)
    assert result["diff"]["after"]["live"]["replicaof"] == f"127.0.0.1 {primary.port}"
    assert replica.call("GET", "key") == "value"
    assert ("streamed replication data" in replica.server.log.read_text()) == (dual_channel == "yes")
    replica.server.restart()
    wait_until(lambda: replica.follows(primary), "the link")
    wait_until(lambda: primary.ask(obstacle, 1) is None, "the replica to be online")
    assert primary.ask(obstacle, 2) == "only 1 of 2 replicas are online"
    assert replica.ask(observe)["primary"] == primary.address
    assert primary.call("ACL", "LOG") == []


def test_any_password_reaches_a_stopped_servers_file(fleet):
    primary, replica = fleet.node(), fleet.node()
    password = "a \"b' \\c#\né"
    primary.call("ACL", "SETUSER", "repl", "resetpass", f">{password}")
    replica.server.stop()
    result = replica.converge(primary_user="repl", primary_password=password)
    assert (result["changed"], result["running"]) == (True, False)
    assert result["diff"]["after"]["file"]["primaryauth"] == "<new secret>"
    assert "Start it" in replica.refuse(**primary.as_primary)
    replica.server.start()
    replica.run(**primary.as_primary)
    assert replica.follows(primary)


def test_a_node_with_keys_or_replicas_is_refused_untouched(newest):
    primary, replica = newest.replicated(2)
    other = newest.node()
    other.call("SET", "mine", 1)
    before = other.server.conf.read_bytes()
    assert "holds data" in other.refuse(**REPLICATION, **primary.as_primary)
    assert (other.call("GET", "mine"), other.server.conf.read_bytes()) == ("1", before)
    assert "replicas of its own" in primary.refuse(**other.as_primary)
    assert "itself" in primary.refuse(**primary.as_primary)
    assert not replica.converge(**other.as_primary)["changed"]
    assert replica.follows(primary)


def test_a_failed_join_says_why_and_the_next_run_finishes_it(newest):
    primary, replica = newest.node(), newest.node()
    result = replica.fail(primary_user="repl", primary_password="not-this", wait_timeout=1, **primary.as_primary)
    assert result["changed"]
    assert "WRONGPASS" in result["msg"]
    assert replica.ask(obstacle) == f"its link to 127.0.0.1:{primary.port} is down"
    replica.run(**REPLICATION, **primary.as_primary)
    assert replica.follows(primary)


def test_the_file_follows_a_promotion(fleet):
    primary, replica = fleet.replicated(2)
    replica.call("REPLICAOF", "NO", "ONE")
    assert (primary.ask(observe)["promoted"], replica.ask(observe)["promoted"]) == (False, True)
    result = replica.converge()
    assert (result["diff"]["after"]["file"], result["role_changed"]) == ({"replicaof": "no one"}, True)
    replica.server.restart()
    assert replica.info()["role"] == "master"


def test_a_role_in_an_included_file_is_refused_before_joining(newest, work):
    (work / "role.conf").write_text("replicaof no one\n")
    primary, replica = newest.node(), newest.node(f"include {work}/role.conf\n")
    assert "included file" in replica.refuse(**REPLICATION, **primary.as_primary)
    assert replica.info()["role"] == "master"


@pytest.mark.parametrize("version", ENDS)
def test_restarting_a_primary_by_stepping_down_loses_no_write(make_server, work, version):
    fleet = Fleet(make_server, work, version, "localhost")
    first, second, third = nodes = fleet.replicated(3)
    with Writer([fleet.client(node) for node in nodes]) as writer:
        assert first.converge(step_down=True, **second.as_primary)["primary"] == second.address
        assert second.converge()["role"] == "primary"
        writer.make_progress()
        first.server.restart()
        wait_until(lambda: first.ask(obstacle) is None and second.ask(obstacle, 1) is None, "health")
        assert first.follows(second)
        second.converge(step_down=True, **first.as_primary)
        first.converge()
        writer.make_progress()
    assert not writer.lost_on(first)
    wait_until(lambda: second.follows(first) and third.follows(first), "the first layout")
    assert [node.call("ACL", "LOG") for node in nodes] == [[], [], []]


def test_a_stuck_replica_leaves_the_primary_taking_writes(fleet):
    primary, replica = fleet.replicated(2)
    assert "not among its online replicas" in primary.refuse(step_down=True, primary_host="localhost", primary_port=1)
    replica.server.process.send_signal(signal.SIGSTOP)
    primary.call("SET", "key", 1)
    assert "stayed behind" in primary.fail(pause_writes=600, wait_timeout=0.2)["msg"]
    assert primary.call("SET", "key", 2) == "OK"
    assert "was cancelled" in primary.fail(step_down=True, wait_timeout=0.2, **replica.as_primary)["msg"]
    assert primary.call("SET", "key", 3) == "OK"


def test_a_successor_that_refuses_the_login_leaves_the_primary_in_place(newest):
    primary, replica = newest.replicated(2)
    replica.call("ACL", "SETUSER", "repl", "off")
    assert "WRONGPASS" in primary.fail(step_down=True, wait_timeout=2, **replica.as_primary)["msg"]
    assert primary.call("SET", "key", 1) == "OK"
    assert "replicaof" not in primary.server.conf.read_text()


def test_the_wait_for_the_link_can_be_left_out(newest):
    node, nowhere = newest.node(), {"primary_host": "127.0.0.1", "primary_port": free_port(), "wait_timeout": 0.2}
    assert node.run(**nowhere, wait_for_link=False)["role"] == "replica"
    assert "for replication" in node.fail(**nowhere)["msg"]


def test_pause_and_follow(fleet):
    primary, replica = fleet.replicated(2)
    assert "takes writes" in primary.refuse(follow=True, **replica.as_primary)
    assert "is a replica" in replica.refuse(pause_writes=600)
    assert primary.run(check=True, pause_writes=600)["changed"]
    primary.call("SET", "key", 1)
    primary.run(pause_writes=600)
    assert replica.call("GET", "key") == "1"
    login = {"unix_socket_path": str(primary.server.socket), "username": "admin", "password": primary.password}
    with valkey.Valkey(**login, socket_timeout=0.2) as writer, pytest.raises(valkey.TimeoutError):
        writer.delete("other")
    assert primary.converge(pause_writes=0)["changed"]
    primary.call("SET", "key", 2)

    primary.run(pause_writes=600)
    replica.call("REPLICAOF", "NO", "ONE")
    with fleet.client(primary) as application:
        application.ping()
        primary.converge(follow=True, **replica.as_primary)
        assert "user=app" not in primary.call("CLIENT", "LIST")
    assert primary.follows(replica)
    with pytest.raises(valkey.ReadOnlyError):
        primary.call("SET", "key", 3)
    assert f"replicaof 127.0.0.1 {replica.port}\n" in primary.server.conf.read_text()


def guards(node):
    return re.findall(r"^id=(\d+) .* name=keyfleet-pause", node.call("CLIENT", "LIST"), re.MULTILINE)


def test_only_the_latest_pause_that_no_task_ends_drops_the_waiting_clients(fleet):
    ended, prolonged, abandoned = (fleet.replicated(2)[0] for _ in range(3))
    # Valkey 8.0 then cannot tell the guard that the pause is over.
    ended.call("ACL", "SETUSER", "admin", "-pfcount")
    with fleet.client(ended) as first, fleet.client(prolonged) as second, fleet.client(abandoned) as application:
        connections = [client.execute_command("CLIENT", "ID") for client in (first, second)]
        for node, seconds in ((ended, 6), (ended, 0), (prolonged, 6), (prolonged, 600), (abandoned, 6)):
            node.run(pause_writes=seconds)
        with pytest.raises(valkey.ConnectionError):
            application.set("waiting", 1)
        assert abandoned.call("DEL", "waiting") == 0
        assert [client.execute_command("CLIENT", "ID") for client in (first, second)] == connections
    assert prolonged.run(pause_writes=0)["changed"]
    assert not guards(prolonged)


def test_a_pause_lasts_longer_once_a_replica_has_left(newest):
    (replaced, promoted), (later, _replica) = newest.replicated(2), newest.replicated(2)
    replaced.run(pause_writes=6)
    later.run(pause_writes=6)
    promoted.call("REPLICAOF", "NO", "ONE")
    with newest.client(later) as application, pytest.raises(valkey.ConnectionError):
        application.set("waiting", 1)
    assert replaced.ask(observe)["paused"]


@pytest.mark.parametrize("command", ["setname", "kill"])
def test_no_pause_begins_that_nothing_could_end(newest, command):
    primary, _replica = newest.replicated(2)
    primary.call("ACL", "SETUSER", "admin", f"-client|{command}")
    assert command.upper() in primary.fail(pause_writes=600)["msg"]
    assert primary.call("SET", "key", 1) == "OK"


def test_a_pause_that_was_ended_by_hand_drops_nobody_later(fleet):
    primary, _replica = fleet.replicated(2)
    with fleet.client(primary) as application:
        connection = application.execute_command("CLIENT", "ID")
        primary.run(pause_writes=6)
        assert guards(primary)
        primary.call("CLIENT", "UNPAUSE")
        wait_until(lambda: not guards(primary), "the guard's end", 30)
        assert application.execute_command("CLIENT", "ID") == connection


def test_a_guard_outlasts_a_closed_connection_and_a_stalled_server(fleet):
    primary, _replica = fleet.replicated(2)
    primary.run(pause_writes=600, timeout=2)
    (first,) = guards(primary)
    primary.call("CLIENT", "KILL", "ID", first)
    (second,) = wait_until(lambda: guards(primary), "the guard's return", 30)
    primary.server.process.send_signal(signal.SIGSTOP)
    time.sleep(3)
    primary.server.process.send_signal(signal.SIGCONT)
    wait_until(lambda: set(guards(primary)) - {second}, "the guard's return", 30)
    primary.run(pause_writes=0)
    assert not guards(primary)


def test_a_task_that_ends_a_pause_drops_the_clients_once_a_replica_has_left(newest):
    primary, promoted, _other = newest.replicated(3)
    primary.run(pause_writes=600)
    promoted.call("REPLICAOF", "NO", "ONE")
    primary.run(pause_writes=600)
    with newest.client(primary) as application:
        application.ping()
        assert primary.run(pause_writes=0)["changed"]
        assert "user=app" not in primary.call("CLIENT", "LIST")
    assert primary.call("SET", "key", 1) == "OK"


def test_contradictory_options_are_refused(newest):
    node = newest.node()
    elsewhere = {"primary_host": "127.0.0.1", "primary_port": free_port()}
    for options, words in [
        ({"primary_user": "repl"}, "Give both"),
        ({"primary_host": "127.0.0.1"}, "Give both"),
        ({**elsewhere, "primary_host": "localhost:6379"}, "without a port"),
        ({**elsewhere, "primary_port": 0}, "not a port"),
        ({"step_down": True}, "need the new primary"),
        ({**elsewhere, "step_down": True, "follow": True}, "both set"),
        ({**elsewhere, "pause_writes": 1}, "both set"),
        ({"pause_writes": -1}, "negative"),
        ({"pause_writes": 60}, "no online replica"),
    ]:
        assert words in node.refuse(**options)


def test_cluster_nodes_take_credentials_that_can_migrate_slots(make_server, work):
    fleet = Fleet(make_server, work, "9.1")
    buses = free_port(), free_port()
    extra = "cluster-enabled yes\ntls-cluster yes\ncluster-port {}\n"
    source, target = nodes = [fleet.node(extra.format(bus), accounts.SLOT_MIGRATION_RULES) for bus in buses]
    assert all(node.converge(**REPLICATION)["changed"] for node in nodes)
    assert "cluster mode" in target.refuse(**source.as_primary)
    source.call("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    source.call("CLUSTER", "MEET", "127.0.0.1", target.port, buses[1])
    wait_until(lambda: all("state:ok" in node.call("CLUSTER", "INFO") for node in nodes), "the cluster")
    source.call("SET", "{a}text", 1, "EX", 600)
    source.call("HSET", "{a}hash", "field", 1)
    source.call("XADD", "{a}stream", "*", "field", 1)
    slot = source.call("CLUSTER", "KEYSLOT", "a")
    source.call("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", slot, slot, "NODE", target.call("CLUSTER", "MYID"))
    wait_until(lambda: (source.call("DBSIZE"), target.call("DBSIZE")) == (0, 3), "the migration")
    assert [node.call("ACL", "LOG") for node in nodes] == [[], []]
