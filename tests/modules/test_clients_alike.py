"""The two client libraries and the built-in client behave alike, on real servers."""

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils import _connection
from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import Client, Login
from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import (
    BusyError,
    FullError,
    LoginError,
    NotListeningError,
    ReplyError,
    UnreachableError,
)
from ansible_collections.keyfleet.valkey.plugins.module_utils._inspection import host
from ansible_collections.keyfleet.valkey.plugins.module_utils._wire import PlainWire
from tests.support.pki import write_certificate
from tests.support.playbooks_in_process import NEWEST, Fleet, passed
from tests.support.servers import free_port


@pytest.fixture(params=["valkey", "redis", None])
def connect(request, monkeypatch):
    monkeypatch.setattr(_connection, "client_library", lambda: request.param)
    return lambda server, **options: Client(Login(**{"unix_socket": str(server.socket), **options}))


def test_replies_and_refusals(make_server, connect):
    value = "caf\udce9 \u00e9\r\n" * 100_000
    with connect(make_server(NEWEST).start()) as client:
        commands = [("SET", "a", value), ("GET", "a"), ("GET", "b"), ("INCRBY", "n", 2), ("MGET", "b", "n")]
        assert client.call_many(commands) == ["OK", value, None, 2, [None, "2"]]
        *_queued, failed, last = client.try_many([["MULTI"], ["INCR", "a"], ["EXEC"], ["PING"]])
        assert (failed.reply, last) == ("value is not an integer or out of range", "PONG")
        with pytest.raises(ReplyError, match="modifier '<secret>'"):
            client.call("ACL", "SETUSER", "app", "canary", secrets=["canary"])


def test_logins(make_server, connect):
    server = make_server(NEWEST, "requirepass canary\nuser app on >own +ping\n").start()
    for login in ({}, {"password": "wrong"}, {"user": "app", "password": "canary"}):
        with pytest.raises(LoginError):
            connect(server, **login)
    with connect(server, user="app", password="own") as client:
        assert client.try_many([["TIME"]])[0].reply.startswith("User app has no permissions")


def test_mutual_tls(make_server, connect, work):
    write_certificate(work)
    certificate, key, port = str(work / "tls.crt"), str(work / "tls.key"), free_port()
    files = f"tls-cert-file {certificate}\ntls-key-file {key}\ntls-ca-cert-file {certificate}\n"
    server = make_server(NEWEST, f"tls-port {port}\n{files}").start()
    tls = {"unix_socket": None, "port": port, "tls": True, "ca_cert": certificate}
    pair = {"client_cert": certificate, "client_key": key}
    with connect(server, **tls, **pair) as client:
        assert client.call("PING") == "PONG"
    for login in (tls, {**tls, **pair, "ca_cert": None}):
        with pytest.raises(UnreachableError, match="Check that the port speaks TLS"):
            connect(server, **login)


def test_a_stopped_and_a_full_server(make_server, connect):
    server = make_server(NEWEST)
    with pytest.raises(NotListeningError):
        connect(server)
    with connect(server.start()) as client:
        client.call("CONFIG", "SET", "maxclients", 1)
        with pytest.raises(FullError):
            connect(server, timeout=0.2)


def test_a_late_reply_is_never_taken_for_that_of_the_next_command(make_server, connect):
    server = make_server(NEWEST).start()
    with connect(server, timeout=0.3) as client:
        with pytest.raises(BusyError, match="does not answer in time"):
            client.call("BLPOP", "queue", 0)
        server.call("RPUSH", "queue", "late")
        try:
            reply = client.call("PING")
        except UnreachableError:
            reply = None
    assert reply in ("PONG", None)


def test_the_built_in_client_stays_in_step_after_a_refused_login(make_server, monkeypatch):
    monkeypatch.setattr(_connection, "client_library", lambda: None)
    server = make_server(NEWEST, "requirepass canary\n").start()
    with Client(Login(unix_socket=str(server.socket), password="canary")) as client:
        with pytest.raises(LoginError):
            client.call_many([("AUTH", "wrong"), ("ECHO", "first")])
        assert client.call("ECHO", "second") == "second"


def test_the_built_in_client_keeps_messages_that_arrive_together(make_server):
    server = make_server(NEWEST).start()
    wire = PlainWire(Login(unix_socket=str(server.socket), timeout=2))
    wire.exchange([("SUBSCRIBE", "news")])
    for text in ("one", "two"):
        server.call("PUBLISH", "news", text)
    assert [wire.exchange([()])[0][2] for _ in range(2)] == ["one", "two"]
    wire.close()


def test_a_fleet_without_a_library_is_set_up_and_restarted_and_installs_nothing(monkeypatch):
    for module in (_connection, host):
        monkeypatch.setattr(module, "client_library", lambda: None)
    users = [{"name": "app", "rules": "+@read +@write ~*", "passwords": ["the-password-of-app"]}]
    with Fleet() as fleet:
        fleet.running("ab", topology_mode="replication", acl_users=users, server_settings={"repl-diskless-sync": "no"})
        with fleet.client("a", "app", "the-password-of-app") as client:
            client.execute_command("SET", "key", "kept")
        assert fleet.restart() == ""
        assert [fleet[name].call("GET", "key") for name in "ab"] == ["kept", "kept"]
        assert not passed(fleet.play("site")).changed
