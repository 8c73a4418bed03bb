"""The effect of each option of valkey_acl_user, as clients see it."""

import hashlib
import json
import re

import pytest
import valkey

from tests.support.modules import fail, run
from tests.support.servers import VERSIONS

MODULE = "valkey_acl_user"
OLD, NEW, ADMIN = "canary-old-1", "canary-new-2", "canary-admin-3"
APP = {"name": "app", "rules": "+@read +@write -@dangerous +ping ~app:* &app:*", "passwords": [OLD]}
AS_ADMIN = {"login_user": "admin", "login_password": ADMIN}
ADMIN_USER = {"name": "admin", "rules": "~* &* +@all", "passwords": [ADMIN], "allow_admin": True}
LOCKED = {"name": "default", "enabled": False, "rules": "~* &* +@all"}
READS = {"acl|whoami", "acl|list", "acl|cat", "acl|dryrun", "info", "config|get", "command|list", "client|list", "ping"}


@pytest.fixture
def server(make_server, version):
    return make_server(version).start()


@pytest.fixture
def newest(make_server):
    """For behaviour that is the module's own, and so the same on every version."""
    return make_server(VERSIONS[-1]).start()


def converge(server, **options):
    """Make a change that check mode predicts, that shows no secret, and that a second run does not repeat."""
    before = server.conf.read_bytes()
    predicted = run(MODULE, check=True, **server.login, **options)
    assert server.conf.read_bytes() == before
    result = run(MODULE, **server.login, **options)
    assert result["changed"]
    assert result == predicted
    assert not re.search("canary|[0-9a-f]{64}", json.dumps(result))
    assert not run(MODULE, **server.login, **options)["changed"]
    return result


def refusal(server, **options):
    """Return the message of a refusal that check mode makes too, and that leaves the server as it was."""
    before = server.call("ACL", "LIST"), server.conf.read_bytes()
    result = fail(MODULE, **server.login, **options)
    assert fail(MODULE, check=True, **server.login, **options)["msg"] == result["msg"]
    assert (server.call("ACL", "LIST"), server.conf.read_bytes()) == before
    assert not re.search("canary|[0-9a-f]{64}", json.dumps(result), re.IGNORECASE)
    return result["msg"]


def logs_in(server, name, password):
    try:
        return server.call("AUTH", name, password, username=name, password=password) == "OK"
    except valkey.AuthenticationError:
        return False


def connect(server, name=None, password=None):
    """Return a bare connection, which unlike a client does not reconnect."""
    connection = valkey.UnixDomainSocketConnection(str(server.socket), username=name, password=password)
    assert is_open(connection)
    return connection


def is_open(connection):
    try:
        connection.send_command("PING")
        return connection.read_response() == b"PONG"
    except valkey.ConnectionError:
        return False


def test_a_user_can_do_what_its_rules_say_and_nothing_else(server):
    result = converge(server, **APP)
    app = server.restart().client("app", OLD)
    assert app.execute_command("SET", "app:1", "x") == "OK"
    for command in (["GET", "other"], ["FLUSHALL"], ["ACL", "LIST"]):
        with pytest.raises(valkey.exceptions.NoPermissionError):
            app.execute_command(*command)
    assert result["changed_users"] == ["app"]
    assert result["users"]["app"] == {
        "state": "present",
        "enabled": True,
        "rules": "~app:* resetchannels &app:* -@all +@read +@write -@dangerous +ping",
        "password_count": 1,
        "nopass": False,
        "changed": True,
    }
    assert not run(MODULE, **server.login, **APP | {"rules": result["users"]["app"]["rules"]})["changed"]


def test_the_order_of_commands_counts_and_that_of_patterns_does_not(newest):
    converge(newest, **APP | {"rules": "~a ~b +@read -get"})
    assert not run(MODULE, **newest.login, **APP | {"rules": ["~b", "~a +@READ", "-get"]})["changed"]
    converge(newest, **APP | {"rules": "~a ~b -get +@read"})
    assert newest.call("GET", "a", username="app", password=OLD) is None


def test_channels_do_not_depend_on_the_servers_default(make_server, version):
    server = make_server(version, "acl-pubsub-default allchannels\n").start()
    converge(server, **APP | {"rules": "+publish &a (+publish &b)"})
    server.restart()
    assert [server.call("ACL", "DRYRUN", "app", "PUBLISH", name, "x") == "OK" for name in "abc"] == [True, True, False]


def test_databases_are_restricted_where_the_server_can(server):
    options = APP | {"rules": "+select +ping db=1,0"}
    if server.version in ("8.0", "8.1", "9.0"):
        assert "need Valkey 9.1" in refusal(server, **options)
        return
    converge(server, **options)
    assert server.call("SELECT", 1, username="app", password=OLD) == "OK"
    with pytest.raises(valkey.exceptions.NoPermissionError):
        server.call("SELECT", 2, username="app", password=OLD)


def test_passwords_rotate_through_an_overlap(server):
    converge(server, **APP)
    connection = connect(server, "app", OLD)
    assert "allow_cutover" in refusal(server, **APP | {"passwords": [NEW]})
    overlap = converge(server, **APP, password_hashes=[hashlib.sha256(NEW.encode()).hexdigest()])
    assert "2 passwords (1 added)" in overlap["diff"]["after"]
    assert (logs_in(server, "app", OLD), logs_in(server, "app", NEW)) == (True, True)
    assert "1 password (1 removed)" in converge(server, **APP | {"passwords": [NEW]})["diff"]["after"]
    assert (logs_in(server, "app", OLD), logs_in(server, "app", NEW)) == (False, True)
    assert is_open(connection)
    assert "canary" not in server.conf.read_text()


def test_a_cutover_with_disconnect_revokes_at_once(server):
    converge(server, **APP)
    connection = connect(server, "app", OLD)
    run(MODULE, **server.login, **APP, disconnect=True)
    assert is_open(connection)
    converge(server, **APP | {"passwords": [NEW]}, allow_cutover=True, disconnect=True)
    assert not is_open(connection)
    assert not logs_in(server, "app", OLD)


def test_a_user_changed_live_is_put_back_without_consent(newest):
    converge(newest, **APP)
    newest.call("ACL", "SETUSER", "app", "resetpass", f">{NEW}", "+@all", "(~* +get)")
    converge(newest, **APP)
    assert (logs_in(newest, "app", OLD), logs_in(newest, "app", NEW)) == (True, False)
    assert newest.call("ACL", "DRYRUN", "app", "GET", "other") != "OK"


def test_nopass_takes_any_password_and_certificate_only_none(server):
    result = converge(server, users=[{"name": "any", "nopass": True}, {"name": "mapped", "certificate_only": True}])
    assert logs_in(server, "any", "whatever")
    assert not logs_in(server, "mapped", "whatever")
    assert "on" in server.call("ACL", "GETUSER", "mapped")[1]
    assert ("cannot map certificates" in str(result.get("warnings"))) == server.version.startswith("8")


@pytest.mark.parametrize("change", [{"enabled": False}, {"state": "absent"}])
def test_a_disabled_or_absent_user_is_thrown_out(server, change):
    converge(server, **APP)
    connection = connect(server, "app", OLD)
    converge(server, **APP, **change)
    assert not is_open(connection)
    assert not logs_in(server.restart(), "app", OLD)


def test_connections_of_a_user_that_was_disabled_by_hand_are_closed(newest):
    converge(newest, **APP)
    connection = connect(newest, "app", OLD)
    newest.call("ACL", "SETUSER", "app", "off")
    assert "connections of app: closed" in converge(newest, **APP, enabled=False)["diff"]["after"]
    assert not is_open(connection)


def test_undeclared_users_are_reported_and_only_purge_deletes_them(server):
    server.conf.write_text(server.conf.read_text() + "user on-disk off\n")
    for name in ("live", "keyfleet-operator"):
        server.call("ACL", "SETUSER", name)
    assert converge(server, users=[APP])["undeclared"] == ["live", "on-disk"]
    assert converge(server, users=[APP], purge=True)["changed_users"] == ["live", "on-disk"]
    assert server.call("ACL", "USERS") == ["app", "default", "keyfleet-operator"]
    assert server.restart().call("ACL", "USERS") == ["app", "default"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"users": [APP, {"name": "b", "nopass": True, "rules": "+gett"}]}, "Did you mean 'get'?"),
        ({"users": [APP, {"name": "b", "nopass": True, "rules": "+@raed"}]}, "Did you mean '@read'?"),
        ({"users": [APP, APP]}, "declared 2 times"),
        ({"users": [APP], "enabled": False}, "enabled is set beside users"),
        (APP | {"purge": True}, "purge is set with name"),
        (APP | {"rules": "+@all"}, "allow_admin"),
        (APP | {"rules": ">Canary9"}, "is a password"),
        (APP | {"rules": "+Canary9"}, "does not know one of the commands"),
        (APP | {"can": ["GET"]}, "wrong number of arguments"),
        (APP | {"cannot": ["NOSUCH"]}, "cannot test 'NOSUCH'"),
    ],
)
def test_one_bad_entry_stops_the_whole_list(newest, options, reason):
    assert reason in refusal(newest, **options)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (ADMIN_USER | {"state": "absent"}, "deleted"),
        ({"users": [], "purge": True}, "deleted"),
        (ADMIN_USER | {"enabled": False}, "disabled"),
        (ADMIN_USER | {"passwords": [NEW], "allow_cutover": True}, "not among those declared"),
        (ADMIN_USER | {"rules": "+@all -acl|setuser"}, "no longer run ACL SETUSER"),
    ],
)
def test_the_login_cannot_lock_itself_out(newest, options, reason):
    run(MODULE, **newest.login, **ADMIN_USER)
    assert reason in refusal(newest, **AS_ADMIN, **options)


def test_the_login_can_change_itself(newest):
    run(MODULE, **newest.login, **ADMIN_USER)
    converge(newest, **AS_ADMIN, **ADMIN_USER | {"passwords": [ADMIN, NEW]}, disconnect=True)
    assert logs_in(newest, "admin", NEW)


def test_default_gets_its_first_password_from_a_login_that_knows_it(server):
    options = ADMIN_USER | {"name": "default"}
    assert "login_password is not set" in refusal(server, **options)
    converge(server, login_password=ADMIN, **options)
    assert not logs_in(server, "default", "whatever")


def test_a_login_without_the_needed_rights_is_refused_up_front(newest):
    run(MODULE, **newest.login, users=[APP, ADMIN_USER | {"rules": "+@all -client|kill"}])
    assert "may not run CLIENT KILL" in refusal(newest, **AS_ADMIN, **APP, enabled=False)


def test_locking_default_closes_its_connections_and_loses_no_data(make_server, version):
    server = make_server(version, "appendonly yes\n").start()
    run(MODULE, **server.login, **ADMIN_USER)
    server.client().pipeline().set("a", 1).set("b", 2).execute()
    anonymous = connect(server)
    assert "append-only file" in refusal(server, **AS_ADMIN, name="default", enabled=False)
    converge(server, **AS_ADMIN, **LOCKED)
    assert not is_open(anonymous)
    with pytest.raises(valkey.AuthenticationError):
        server.restart().call("PING")
    assert server.call("MGET", "a", "b", username="admin", password=ADMIN) == ["1", "2"]


@pytest.mark.parametrize("claim", [{"can": ["GET other:1"]}, {"cannot": ["SET 'app:a b' x"]}])
def test_a_false_claim_keeps_new_rules_from_going_live(server, claim):
    before = server.call("ACL", "LIST")
    message = fail(MODULE, **server.login, users=[{"name": "first", "nopass": True}, APP | claim])["msg"]
    assert f"listed in {next(iter(claim))}" in message
    assert "scratch" not in message
    assert server.call("ACL", "LIST") == before
    converge(server, **APP, can=["SET app:1 x"], cannot=["GET other:1", "FLUSHALL"])
    assert f"listed in {next(iter(claim))}" in refusal(server, **APP, **claim)
    assert server.call("DBSIZE") == 0


@pytest.mark.parametrize("claim", [{"can": ["FLUSHALL"]}, {"cannot": ["PING"]}])
def test_check_mode_judges_new_rules_by_their_commands(newest, claim):
    assert "listed in" in fail(MODULE, check=True, **newest.login, **APP, **claim)["msg"]


def test_check_mode_only_reads_and_in_few_round_trips(newest):
    users = [APP | {"name": f"app{number}", "can": ["GET app:1"]} for number in range(200)]
    run(MODULE, **newest.login, users=users[:100])
    newest.call("CONFIG", "RESETSTAT")
    assert len(run(MODULE, check=True, **newest.login, users=users)["changed_users"]) == 100
    statistics = newest.call("INFO", "commandstats", "stats")
    assert set(re.findall(r"cmdstat_([^:]+)", statistics)) <= READS | {"config|resetstat"}
    assert int(re.search(r"total_reads_processed:(\d+)", statistics)[1]) < 25


def test_a_read_only_replica_and_a_cluster_node_take_users(make_server, server):
    for extra in (
        f"replicaof 127.0.0.1 {server.port}\n",
        f"cluster-enabled yes\ncluster-port {make_server(server.version).port}\n",
    ):
        node = make_server(server.version, extra).start()
        converge(node, **APP, can=["SET app:1 x"], cannot=["MGET app:1 other"])
        node.kill()
        assert logs_in(node.start(), "app", OLD)


@pytest.mark.parametrize("extra", ["", "aclfile users.acl\n"])
def test_a_sentinel_takes_users_and_locks_default(make_server, version, extra):
    sentinel = make_server(version, extra, ["--sentinel"])
    (sentinel.directory / "users.acl").touch()
    sentinel.start()
    assert "Sentinel" in refusal(sentinel, **APP | {"rules": "+get"})
    watcher = APP | {"rules": "+ping +sentinel|masters", "can": ["SENTINEL MASTERS"], "cannot": ["SENTINEL RESET x"]}
    result = converge(sentinel, users=[ADMIN_USER, watcher])
    assert result["saved_to"] == str(sentinel.directory / ("users.acl" if extra else "valkey.conf"))
    anonymous = connect(sentinel)
    converge(sentinel, **AS_ADMIN, **LOCKED)
    assert not is_open(anonymous)
    assert sentinel.restart().call("ACL", "USERS", username="admin", password=ADMIN) == ["admin", "app", "default"]
    assert not logs_in(sentinel, "default", "whatever")


def test_prove_logins_logs_in_with_each_password_that_should_work(make_server, version):
    server = make_server(version).start()
    users = [
        {"name": "app", "rules": "+ping", "passwords": ["first-password", "second-password"]},
        {"name": "off", "enabled": False, "passwords": ["third-password"]},
    ]
    run("valkey_acl_user", users=users, **server.login)

    def logins(**options):
        server.call("CONFIG", "RESETSTAT")
        run("valkey_acl_user", users=users, **options, **server.login)
        counted = re.search(r"cmdstat_auth:calls=(\d+).*failed_calls=0", server.call("INFO", "commandstats"))
        return int(counted[1]) if counted else 0

    assert logins(prove_logins=True) - logins() == 2
    assert logins(prove_logins=True, check=True) == logins()
