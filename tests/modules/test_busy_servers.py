"""A server that runs but does not serve is called what it is, and the way out that is named works."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.advice import says
from tests.support.busy import KEYS, fill, loading, long_script, no_free_slot, refusal
from tests.support.declare import PLANTED
from tests.support.modules import fail, run
from tests.support.node import OPERATOR, Node
from tests.support.playbooks_in_process import Fleet, passed
from tests.support.servers import VERSIONS, wait_until

NEWEST = VERSIONS[-1]
APP = {"name": "app", "rules": "+ping", "passwords": [PLANTED]}


def survey(server, **options):
    return run("valkey_info", **server.login, **options)


def conditions(server, **options):
    return {each["id"]: each["text"] for each in survey(server, **options)["conditions"]}


def ways_in(server):
    return {"socket": server.login, "port": {"login_host": "127.0.0.1", "login_port": server.port}}


@pytest.fixture
def node(make_server, work):
    node = Node(make_server(NEWEST, "maxclients 5\n").start(), work)
    node.run()
    return node


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        yield fleet.running("a", acl_users=[APP])


def as_operator(host):
    return {"username": OPERATOR, "password": host.password_file.read_text().strip()}


def test_a_long_script_is_not_taken_for_missing_rights(make_server, version):
    server = make_server(version).start()
    with long_script(server):
        seen = survey(server, path=server.conf)
        assert (seen["running"], seen["busy"], seen["obstacles"]) == (True, True, [])
        for message in (
            seen["problem"],
            fail("valkey_acl_user", **server.login, **APP)["msg"],
            fail("valkey_config", **server.login, path=server.conf, settings={"hz": 20})["msg"],
        ):
            command = says(message, "is busy with a script ... end it with COMMAND")
        server.call(*command.split())
        wait_until(lambda: not survey(server)["busy"], "the script to end")


def test_site_goes_on_once_a_script_is_ended_by_the_named_command(fleet):
    host = fleet["a"]
    with long_script(host.server, **as_operator(host)):
        message = fleet.site()
        says(message, "a: ... busy with a script ... 'sudo keyfleet-cli script kill'")
        assert "systemctl stop" not in message
        subprocess.run([host.server.directory / "keyfleet/default/server/cli", "script", "kill"], check=True)
        wait_until(lambda: fleet.site() == "", "site to go on")


@pytest.mark.parametrize("way", ["socket", "port"])
def test_at_maxclients_the_message_names_the_limit(make_server, version, way):
    server = make_server(version, "maxclients 3\n").start()
    login = {**ways_in(server)[way], "timeout": 0.2}
    with no_free_slot(server):
        seen = run("valkey_info", **login)
        assert (seen["running"], seen["busy"]) == (True, True)
        for message in (seen["problem"], fail("valkey_acl_user", **login, **APP)["msg"]):
            says(message, "has reached maxclients ... Stop an application that is connected")


@pytest.mark.parametrize("way", ["socket", "port"])
def test_at_maxclients_a_user_is_switched_off_through_the_first_slot_that_is_freed(make_server, way):
    server = make_server(NEWEST, f"maxclients 3\nuser app on >{PLANTED} +ping\nuser admin on >admin +@all\n").start()
    with no_free_slot(server) as (watcher, leaver, _other), ThreadPoolExecutor() as pool:

        def leave():
            wait_until(lambda: "rejected_connections:0" not in watcher.execute_command("INFO"), "a refusal")
            leaver.close()

        left = pool.submit(leave)
        login = {**ways_in(server)[way], "login_user": "admin", "login_password": "admin"}
        run("valkey_acl_user", **login, **APP, enabled=False)
        left.result()
    assert "disabled" in refusal(server, "PING", username="app", password=PLANTED)


def test_keyfleet_cli_takes_the_first_slot_that_is_freed(node):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with no_free_slot(node.server) as clients, subprocess.Popen([node.options["cli"], "INCR", "runs"], **pipes) as cli:
        assert "is at maxclients. Waiting" in cli.stderr.readline()
        for client in clients[:2]:
            client.close()
        assert (cli.stdout.read(), cli.wait()) == ("1\n", 0)


def test_keyfleet_cli_gives_up_and_says_how_to_free_a_slot(node, work, monkeypatch):
    (work / "sleep").symlink_to(shutil.which("true"))
    monkeypatch.setenv("PATH", f"{work}:{os.environ['PATH']}")
    with no_free_slot(node.server):
        done = subprocess.run([node.options["cli"], "PING"], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (1, "")
    says(done.stderr, "none left. Cut one off with")


def test_the_limit_is_named_as_it_nears(make_server):
    server = make_server(NEWEST, "maxclients 20\n").start()
    with no_free_slot(server) as clients:
        for client in clients[:2]:
            client.close()
        says(conditions(server)["clients-near-limit"], "of the 20 connections ... Raise maxclients")
        clients[-1].execute_command("CONFIG", "SET", "maxclients", 30)
        assert conditions(server) == {}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("", None),
        ("maxmemory 1gb", None),
        ("maxmemory 1", "OOM"),
        ("maxmemory 1 maxmemory-policy volatile-lru", "OOM"),
        ("maxmemory 1 maxmemory-policy allkeys-lru", "OOM"),
        ("min-replicas-to-write 1", "NOREPLICAS"),
        ("min-replicas-to-write 1 min-replicas-max-lag 0", None),
    ],
)
def test_refused_writes_are_reported_exactly_when_a_client_meets_them(make_server, version, settings, cause):
    server = make_server(version).start()
    server.call("SET", "key", "x")
    server.call("CONFIG", "SET", "hz", 10, *settings.split())
    assert bool(refusal(server, "SET", "key", "y")) == bool(cause)
    seen = conditions(server)
    assert list(seen) == (["writes-refused"] if cause else [])
    assert not cause or f"refuses writes with {cause}" in seen["writes-refused"]


def test_a_full_cache_that_evicts_is_in_order(make_server):
    server = make_server(NEWEST, "maxmemory-policy allkeys-lru\n").start()
    fill(server)
    used = int(server.call("INFO", "memory").partition("used_memory:")[2].split()[0])
    server.call("CONFIG", "SET", "maxmemory", used - 100_000)
    assert (refusal(server, "SET", "key", "x"), conditions(server)) == ("", {})


def test_a_failed_snapshot_is_reported_while_it_stops_writes(make_server, version):
    server = make_server(version).start()
    (server.directory / "dump.rdb").mkdir()
    server.call("BGSAVE")
    wait_until(lambda: "MISCONF" in refusal(server, "SET", "key", "x"), "the snapshot to fail")
    says(conditions(server)["writes-refused"], f"MISCONF, because its last snapshot failed ... in {server.directory}")
    server.call("CONFIG", "SET", "stop-writes-on-bgsave-error", "no")
    assert (refusal(server, "SET", "key", "x"), conditions(server)) == ("", {})


def test_site_warns_of_a_server_that_refuses_writes(fleet):
    fleet["a"].call("CONFIG", "SET", "maxmemory", 1)
    says("\n".join(passed(fleet.check()).summary), "a: WARNING, server: It is out of memory")


def test_a_locked_server_that_loads_is_neither_ready_nor_empty(make_server, version):
    server = make_server(version, f"requirepass {PLANTED}\n").start()
    login = {"login_password": PLANTED}
    with loading(server, password=PLANTED):
        assert "uthentication" in refusal(server, "PING")
        says(fail("valkey_info", **server.login, **login, wait={"seconds": 0.2})["msg"], "still loading its data")
        seen = survey(server, **login)
        assert (seen["server"]["loading"], seen["obstacles"]) == (True, [])
        assert "holds keys" in seen["server"]["in_service"]
        assert list(conditions(server, **login)) == ["server-loading"]
    seen = survey(server, **login, wait={"seconds": 20})
    assert (seen["server"]["keys"], seen["server"]["loading"], seen["conditions"]) == (KEYS, False, [])


def test_site_says_that_a_server_is_loading(fleet):
    with loading(fleet["a"].server, **as_operator(fleet["a"])):
        checked = fleet.check()
        message = checked.error or "\n".join(checked.summary)
        says(message, "a: ... still loading its data")
        assert "valkey_" not in message.partition("still loading")[0].rpartition("\n")[2]
    assert fleet.site() == ""
