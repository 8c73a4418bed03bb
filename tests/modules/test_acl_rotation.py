"""valkey_acl_rotation, with clients that have and have not moved."""

import contextlib
import hashlib
import json
import os
import signal
import subprocess
import sys

import pytest
import valkey

from tests.support.modules import fail, run
from tests.support.servers import VERSIONS, wait_until
from tools.collection import COLLECTIONS

MODULE = "valkey_acl_rotation"
OLD, NEW = "canary-old", "canary,new"
OLD_HASH, NEW_HASH = (hashlib.sha256(password.encode()).hexdigest() for password in (OLD, NEW))
USERS = f"user app on >{OLD} >{NEW} +ping +client\nuser other on >other +ping\n"
APP = [{"name": "app"}]
TRIAL = [{"name": "app", "keep_hashes": [NEW_HASH]}]
PAST, FUTURE = "2001-01-01T00:00:00Z", "2101-01-01T00:00:00+02:00"


@pytest.fixture(params=[[], ["--sentinel"]], ids=["server", "sentinel"])
def server(make_server, version, request):
    return make_server(version, USERS, request.param).start()


@pytest.fixture
def newest(make_server):
    return make_server(VERSIONS[-1], USERS).start()


def hashes(server):
    return set(server.call("ACL", "GETUSER", "app")[3])


def connected(server, name="app"):
    return server.call("CLIENT", "LIST").count(f" user={name} ")


def fail_to_log_in(server, name, password):
    with server.client() as client:
        client.execute_command("CLIENT", "SETNAME", "laggard")
        with pytest.raises(valkey.AuthenticationError):
            client.execute_command("AUTH", name, password)


@contextlib.contextmanager
def trial(server, **options):
    """Yield the module's process once the old password is away. Its trial would outlast any test."""
    name = f"ansible_collections.keyfleet.valkey.plugins.modules.{MODULE}"
    arguments = {**server.login, "users": TRIAL, "watch_seconds": 600, **options}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = {**os.environ, "PYTHONPATH": str(COLLECTIONS)}
    with subprocess.Popen([sys.executable, "-m", name], env=environment, **pipes) as process:
        try:
            with process.stdin:
                json.dump({"ANSIBLE_MODULE_ARGS": arguments}, process.stdin)
            wait_until(lambda: hashes(server) == {NEW_HASH}, "the trial to begin")
            yield process
        finally:
            process.kill()
    assert hashes(server) == {OLD_HASH, NEW_HASH}


def outcome(process):
    process.wait(20)
    return json.load(process.stdout)


def test_passwords_are_proved_and_the_proofs_are_not_taken_for_clients(server):
    result = run(MODULE, **server.login, users=[{"name": "app", "passwords": [OLD, NEW]}], since=FUTURE)
    assert (result["changed"], result["connections"], result["failures"]) == (False, [], [])
    run(MODULE, **server.login, users=[{"name": "app", "passwords": NEW}])
    for check in (True, False):
        result = fail(MODULE, check=check, **server.login, users=[{"name": "app", "passwords": [OLD, "canary-x"]}])
        assert f"'app' cannot log in to {server.socket} with password 2 of 2" in result["msg"]
        assert "canary" not in json.dumps(result)


def test_connections_are_listed_and_closed_by_age(server):
    with server.client("app", OLD) as client, server.client("other", "other") as bystander:
        client.execute_command("CLIENT", "SETNAME", "worker")
        bystander.ping()
        options = {**server.login, "users": APP}
        (listed,) = run(MODULE, **options, since=FUTURE)["connections"]
        assert str(server.socket) in listed.pop("address")
        assert listed.pop("age") >= 0
        assert listed == {"user": "app", "name": "worker"}
        younger = run(MODULE, **options, since=PAST, disconnect="older")
        assert (younger["changed"], younger["connections"]) == (False, [])
        assert run(MODULE, check=True, **options, since=FUTURE, disconnect="older")["closed"] == connected(server) == 1
        assert run(MODULE, **options, since=FUTURE, disconnect="older")["changed"]
        assert (connected(server), connected(server, "other")) == (0, 1)


def test_all_connections_are_closed_but_the_task_s_own(newest):
    newest.call("ACL", "SETUSER", "app", "+info")
    options = {**newest.login, "login_user": "app", "login_password": NEW, "users": APP, "disconnect": "all"}
    with newest.client("app", NEW) as client:
        client.ping()
        assert run(MODULE, **options, since=PAST)["closed"] == 1
        assert not connected(newest)


def test_a_trial_names_who_failed_since_it_began_and_saves_nothing(server):
    fail_to_log_in(server, "app", "earlier")
    saved = server.conf.read_bytes()
    with server.client("app", OLD) as client:
        client.ping()
        with trial(server, disconnect="all") as process:
            wait_until(lambda: not connected(server), "the client to be closed")
            fail_to_log_in(server, "other", "wrong")
            fail_to_log_in(server, "app", OLD)
            result = outcome(process)
    assert str(server.socket) in result["failures"][0].pop("address")
    assert result["failures"] == [{"user": "app", "name": "laggard", "count": 1}]
    assert (result["changed"], result.get("failed"), server.conf.read_bytes()) == (True, None, saved)


def test_a_clean_trial_changes_nothing(newest):
    fail_to_log_in(newest, "app", "earlier")
    result = run(MODULE, **newest.login, users=TRIAL, watch_seconds=0.1)
    assert (result["changed"], result["failures"], hashes(newest)) == (False, [], {OLD_HASH, NEW_HASH})


def test_a_failure_that_the_log_has_lost_still_counts(newest):
    newest.call("CONFIG", "SET", "acllog-max-len", 0)
    with trial(newest) as process:
        fail_to_log_in(newest, "app", OLD)
        assert outcome(process)["failures"] == [{"user": None, "address": None, "name": None, "count": 1}]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_puts_the_password_back(newest, number):
    with trial(newest) as process:
        process.send_signal(number)
        assert number.name in outcome(process)["msg"]


def test_a_lost_connection_puts_the_password_back(newest):
    with trial(newest) as process:
        newest.call("CLIENT", "KILL", "USER", "default")
        assert outcome(process)["failed"]


@pytest.mark.parametrize("options", [{"check": True, "watch_seconds": 600}, {}])
def test_there_is_no_trial_in_check_mode_or_without_a_time(newest, options):
    run(MODULE, **newest.login, users=TRIAL, **options)
    assert "acl|setuser" not in newest.call("INFO", "commandstats")


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"users": [{"name": "app", "keep_hashes": ["0" * 64]}]}, "no password"),
        ({"users": [{"name": "nobody", "keep_hashes": [NEW_HASH]}]}, "no password"),
        ({"users": [{"name": "app", "keep_hashes": [NEW]}]}, "64 hexadecimal"),
        ({"users": [{"name": "app", "passwords": [""]}]}, "empty"),
        ({"users": APP * 2}, "more than once"),
        ({"login_user": "app", "login_password": OLD}, "as another user"),
        ({"disconnect": "older"}, "since is not set"),
        ({"since": "yesterday"}, "not a time"),
        ({"watch_seconds": -1}, "negative"),
    ],
)
def test_refusals(newest, options, advice):
    newest.call("ACL", "SETUSER", "app", "+@all")
    for check in (True, False):
        result = fail(MODULE, check=check, **{**newest.login, "users": TRIAL, "watch_seconds": 1, **options})
        assert advice in result["msg"]
        assert "canary" not in json.dumps(result)
    assert hashes(newest) == {OLD_HASH, NEW_HASH}


def test_a_file_keeps_when_each_users_overlap_opened(newest, work):
    options = {**newest.login, "overlaps_file": work / "overlaps.json"}
    both = [*APP, {"name": "other"}]
    user = {"name": "app", "rules": "+ping", "passwords": [OLD, NEW], **options}
    newest.call("ACL", "SETUSER", "app", f"<{NEW}")
    with newest.client("app", OLD) as early, newest.client("other", "other") as bystander:
        assert early.ping() == bystander.ping() == "PONG"
        assert run("valkey_acl_user", check=True, **user)["changed"]
        assert run(MODULE, users=both, **options)["connections"] == []
        assert run("valkey_acl_user", **user)["changed"]
        assert len(run(MODULE, users=both, since="2020-01-01T00:00:00Z", **options)["connections"]) == 1
        result = run(MODULE, users=both, disconnect="older", **options)
        assert [connection["user"] for connection in result["connections"]] == ["app"]
        assert (connected(newest), connected(newest, "other")) == (0, 1)


def test_an_overlap_that_an_ended_run_left_live_only_is_noted_by_the_next(make_server, work):
    server, path = make_server(VERSIONS[-1]).start(), work / "overlaps.json"
    user = {"name": "app", "rules": "+ping", "overlaps_file": path, **server.login}
    run("valkey_acl_user", passwords=[OLD], **user)
    assert not path.exists()
    server.call("ACL", "SETUSER", "app", f">{NEW}")
    run("valkey_acl_user", passwords=[OLD, NEW], **user)
    assert list(json.loads(path.read_text())["since"]) == ["app"]


def test_an_overlap_that_cannot_be_noted_is_refused_before_any_change(newest, work):
    (work / "cut.json").write_text("{")
    user = {"name": "late", "passwords": [OLD, NEW], **newest.login}
    assert "is damaged" in fail("valkey_acl_user", check=True, overlaps_file=work / "cut.json", **user)["msg"]
    assert "Cannot replace" in fail("valkey_acl_user", overlaps_file=work / "no/such.json", **user)["msg"]
    assert "late" not in newest.call("ACL", "USERS")
