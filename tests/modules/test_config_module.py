"""valkey_config against running and stopped servers."""

import json
import socket
import syslog

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._config.process import last_change
from tests.support.modules import fail, run
from tests.support.servers import VERSIONS, wait_until

NEWEST = VERSIONS[-1]


def options(server, **more):
    return {"path": server.conf, **server.login, **more}


def live(server, name, **login):
    return server.call("CONFIG", "GET", name, **login)[1]


def everything(server):
    running = server.process and server.process.poll() is None
    reply = server.call("CONFIG", "GET", "*") if running else []
    return dict(zip(reply[::2], reply[1::2])), server.conf.read_bytes()


def converge(server, **more):
    """Run in check mode, for real and again: the first predicts the second, and the third changes nothing."""
    before = everything(server)
    predicted = run("valkey_config", check=True, **options(server, **more))
    assert everything(server) == before
    result = run("valkey_config", **options(server, **more))
    assert result == predicted
    assert not run("valkey_config", **options(server, **more))["changed"]
    return result


def refuse(server, **more):
    """Return the message with which both check mode and a real run refuse, having changed nothing."""
    before = everything(server)
    predicted, real = (fail("valkey_config", check=check, **options(server, **more))["msg"] for check in (True, False))
    assert predicted == real
    assert everything(server) == before
    return real


def test_settings_go_live_and_survive_a_rewrite_and_a_restart(make_server, version):
    server = make_server(version, "slave-read-only yes\nsave 1 1\nsave 2 2\n").start()
    settings = {"maxmemory": "1gb", "replica_read_only": False, "save": "", "hz": 1000, "masterauth": "a b' é\n"}
    result = converge(server, settings=settings)
    assert result["changed_settings"] == ["hz", "maxmemory", "primaryauth", "replica-read-only", "save"]
    assert (result["running"], result["restart_required"], result["reloaded"]) == (True, False, False)
    assert result["diff"]["before"]["live"]["maxmemory"] == "0"
    assert result["diff"]["after"]["file"]["maxmemory"] == "1gb"
    for step in (server.restart, lambda: server.call("CONFIG", "REWRITE"), server.restart):
        step()
        assert [live(server, name) for name in ("maxmemory", "save")] == ["1073741824", ""]
        assert live(server, "primaryauth") == settings["masterauth"]
        assert not run("valkey_config", **options(server, settings=settings))["changed"]


def test_defaults_that_a_rewrite_deletes_are_no_drift(make_server, version):
    server = make_server(version, "port 0\n").start()
    settings = {"bind": "* -::*", "primaryuser": "", "tls-ciphers": "", "availability-zone": "", "timeout": 0}
    converge(server, settings=settings)
    server.call("CONFIG", "REWRITE")
    assert "bind " not in server.conf.read_text()
    assert not run("valkey_config", **options(server.restart(), settings=settings))["changed"]


def test_a_stale_append_only_file_is_not_turned_on_while_stopped(make_server):
    server = make_server(NEWEST, "appendonly yes\n").start()
    converge(server, settings={"appendonly": False})
    server.call("SET", "newer", "than the append-only file")
    server.stop()
    assert "Start it first" in fail("valkey_config", **options(server, settings={"appendonly": True}))["msg"]


def test_a_value_that_a_rewrite_would_damage_is_stored_intact_with_a_warning(make_server, version):
    server = make_server(version).start()
    result = converge(server, settings={"primaryauth": 'a"b\\n'})
    assert ("CONFIG REWRITE" in str(result.get("warnings"))) == version.startswith("8.")
    assert live(server.restart(), "primaryauth") == 'a"b\\n'


def test_drift_on_either_side_is_repaired_there_alone(make_server):
    server = make_server(NEWEST, "TIMEOUT   '5'\n").start()
    original = server.conf.read_text()
    server.call("CONFIG", "SET", "timeout", 9)
    converge(server, settings={"timeout": 5})
    assert (live(server, "timeout"), server.conf.read_text()) == ("5", original)
    server.conf.write_text(original + "timeout 7\n")
    assert converge(server, settings={"timeout": 5})["diff"]["after"] == {"file": {"timeout": "5"}, "live": {}}


def test_settings_are_merged_over_content_and_null_removes_from_the_file_only(make_server):
    server = make_server(NEWEST, "timeout 5\n").start()
    converge(server, content="hz 20\nmaxclients 99\ntimeout 6\n", settings={"HZ": 30, "timeout": None})
    assert [live(server, name) for name in ("hz", "maxclients", "timeout")] == ["30", "99", "5"]
    assert live(server.restart(), "timeout") == "0"


def test_an_include_does_not_win_and_other_client_classes_are_kept(make_server, version, work):
    included = work / "more.conf"
    included.write_text("hz 20\nsave 900 1\nclient-output-buffer-limit pubsub 7 7 7\n")
    server = make_server(version, f"hz 30\nclient-output-buffer-limit normal 1 1 1\ninclude {included}").start()
    converge(server, settings={"hz": 30, "save": "60 5", "client-output-buffer-limit": ["replica 2 2 2"]})
    server.restart()
    assert (live(server, "hz"), live(server, "save")) == ("30", "60 5")
    assert live(server, "client-output-buffer-limit") == "normal 1 1 1 slave 2 2 2 pubsub 7 7 7"
    assert str(included) in refuse(server, settings={"hz": None})


def test_the_event_class_that_the_server_hides_is_still_set(make_server):
    server = make_server(NEWEST, "notify-keyspace-events AE\n").start()
    converge(server, settings={"notify-keyspace-events": "AEn"})
    with server.client() as client, client.pubsub() as events:
        events.subscribe("__keyevent@0__:new")
        events.get_message(timeout=10)
        server.call("SET", "fresh", 1)
        assert events.get_message(timeout=10)["data"] == "fresh"


def test_a_pending_restart_is_reported_until_it_happens(make_server, version, work):
    server = make_server(version).start()
    (work / "link").symlink_to(server.directory)
    settings = {"databases": 4, "unixsocketperm": 0o770, "dbfilename": "new.rdb", "dir": f"{work}/link/"}
    result = converge(server, settings=settings)
    assert "starts empty" in str(result["warnings"])
    assert "dir" not in result["changed_settings"]
    again = run("valkey_config", **options(server, settings=settings))
    assert (again["restart_required"], again["pending_restart"]) == (
        True,
        ["databases", "dbfilename", "unixsocketperm"],
    )
    server.restart()
    assert not run("valkey_config", **options(server, settings=settings))["restart_required"]
    assert server.socket.stat().st_mode & 0o777 == 0o770


def test_a_value_that_the_command_line_overrules_does_not_stay_pending(make_server):
    server = make_server(NEWEST, arguments=["--databases", "8"]).start()
    assert converge(server, settings={"databases": 4})["restart_required"]
    result = converge(server.restart(), settings={"databases": 4})
    assert not result["restart_required"]
    assert "No restart will bring 'databases'" in str(result["warnings"])


def test_daemonize_is_never_pending_under_systemd(make_server, monkeypatch, work):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(work / "notify"))
        monkeypatch.setenv("NOTIFY_SOCKET", str(work / "notify"))
        server = make_server("8.1", arguments=["--supervised", "systemd", "--daemonize", "no"]).start()
        result = converge(server, settings={"daemonize": True})
    assert not result["restart_required"]
    assert "service unit" in str(result["warnings"])


def test_a_running_server_judges_values_in_check_mode_too(make_server, version):
    server = make_server(version).start()
    for settings, message in [
        ({"maxmemroy": "1gb"}, "Did you mean 'maxmemory'?"),
        ({"maxmemory-policy": "lru"}, "allkeys-lru"),
        ({"loglevel": "loud"}, "verbose"),
        ({"maxmemory-samples": 0}, "between 1 and"),
        ({"supervised": "runit"}, "systemd"),
        ({"tls-port": server.port}, "would both be"),
        ({"tls-replication": True}, "without tls-cert-file"),
    ]:
        assert message in refuse(server, settings={"hz": 20, **settings})
    assert "would not start" in refuse(server, settings={"tcp-backlog": -1}, executable=server.executable)


def test_a_change_that_fails_when_applied_is_undone_as_a_whole(make_server, version):
    server, neighbour = make_server(version).start(), make_server(version).start()
    before = everything(server)
    result = fail("valkey_config", **options(server, settings={"hz": 20, "port": neighbour.port}))
    assert str(server.log) in result["msg"]
    assert everything(server) == before


def test_a_stopped_server_gets_only_a_file_that_it_starts_with(make_server, version):
    server = make_server(version)
    for more in ({}, {"executable": server.executable}):
        assert "Did you mean 'maxmemory'?" in refuse(server, settings={"maxmemroy": "1gb"}, **more)
        assert "allkeys-lru" in refuse(server, settings={"maxmemory-policy": "lru"}, **more)
    assert "everysec" in refuse(server, settings={"appendfsync": "no always"})
    assert "between" in refuse(server, settings={"maxmemory-samples": 0}, executable=server.executable)
    assert "listen nowhere" in refuse(server, settings={"port": 0, "unixsocket": None})
    result = converge(server, settings={"databases": 4}, executable=server.executable)
    assert (result["running"], result["restart_required"]) == (False, False)
    assert not server.log.exists()
    assert live(server.start(), "databases") == "4"


def test_executable_checks_the_whole_file_of_a_stopped_server(make_server):
    server = make_server(NEWEST, "no-such-thing 1\n")
    assert f"{server.conf}, line 7" in refuse(server, settings={}, executable=server.executable)
    assert "Cannot run executable" in refuse(server, settings={}, executable=server.directory / "absent")
    converge(server, settings={"no-such-thing": None}, executable=server.executable)
    server.start()


def test_a_missing_path_is_an_error_but_only_a_warning_in_check_mode(make_server, work):
    arguments = options(make_server(NEWEST), settings={"aclfile": work / "users.acl"})
    assert "does not exist" in str(run("valkey_config", check=True, **arguments)["warnings"])
    assert "does not exist" in fail("valkey_config", **arguments)["msg"]


def test_appendonly_is_not_turned_on_over_a_stopped_servers_keys(make_server, version):
    full, empty = make_server(version).start(), make_server(version).start()
    full.call("SET", "key", 1)
    for server in (full, empty):
        server.call("SAVE")
        server.kill()
    assert "would start empty" in refuse(full, settings={"appendonly": True})
    assert converge(empty, settings={"appendonly": True})["changed"]


def test_the_server_must_be_the_files_own(make_server):
    server, other = make_server(NEWEST).start(), make_server(NEWEST)
    assert "runs from" in refuse(other, settings={"hz": 20}, **server.login)
    assert "seems to be running" in refuse(server, settings={"hz": 20}, **other.login)
    assert "no configuration file" in refuse(server, settings={"hz": 20}, path=other.directory / "absent")


def test_a_sentinel_is_edited_only_while_stopped(make_server):
    sentinel = make_server(NEWEST, "sentinel announce-port 1\n", ["--sentinel"])
    converge(sentinel, settings={"loglevel": "verbose"}, executable=sentinel.executable)
    sentinel.start()
    assert sentinel.call("SENTINEL", "CONFIG", "GET", "loglevel")[1] == "verbose"
    assert "running Sentinel" in fail("valkey_config", **options(sentinel, settings={"hz": 20}))["msg"]


@pytest.mark.parametrize(
    ("extra", "settings", "message"),
    [
        ("requirepass old\n", {"requirepass": None}, "let everybody in"),
        ("user default on >old +@all\n", {"requirepass": "new"}, "overrules"),
        ("user app on\n", {"aclfile": "users.acl"}, "does not start with both"),
    ],
)
def test_changes_that_would_surprise_at_the_next_start_are_refused(make_server, extra, settings, message):
    assert message in refuse(make_server(NEWEST, extra), settings=settings)


def test_a_login_without_config_set_is_told_so(make_server):
    server = make_server(NEWEST, "user reader on >reader-password +info +config|get\n").start()
    login = {"login_user": "reader", "login_password": "reader-password"}
    assert "may run CONFIG SET" in refuse(server, settings={"hz": 20}, **login)


def test_secrets_reach_neither_results_nor_the_system_log(make_server, monkeypatch):
    logged = []
    monkeypatch.setattr(syslog, "syslog", lambda _priority, text: logged.append(text))
    server = make_server(NEWEST, "masterauth canary-old\n").start()
    secrets = {"content": "masterauth canary-1", "settings": {"requirepass": "canary-2", "hz": 20}}
    results = [
        fail("valkey_config", **options(server, settings={"requirepas": "canary-3"})),
        fail("valkey_config", **options(server, **secrets, no_such_option=1)),
        fail("valkey_config", **options(server, settings=["requirepass canary-4"])),
        run("valkey_config", **options(server, **secrets)),
    ]
    assert results[-1]["diff"]["after"]["live"] == {
        "hz": "20",
        "primaryauth": "<new secret>",
        "requirepass": "<new secret>",
    }
    assert "canary" not in json.dumps([results, logged])
    assert "Invoked with path=" in str(logged)
    assert live(server, "primaryauth", password="canary-2") == "canary-1"


def test_a_link_that_is_pointed_at_an_older_file_counts_as_a_change(work):
    (work / "old").mkdir()
    (work / "old" / "file").touch()
    (work / "name").symlink_to("current/file")

    def relink():
        (work / "current").unlink(missing_ok=True)
        (work / "current").symlink_to("old")
        return (work / "current").lstat().st_ctime > (work / "name").lstat().st_ctime

    wait_until(relink, "the file system's clock to tick")
    assert last_change(work / "name") == (work / "current").lstat().st_ctime
