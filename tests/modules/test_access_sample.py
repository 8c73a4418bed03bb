"""A sample on one real server: whose commands it counts, its bounds, and when it ends early."""

import contextlib
import socket
import time
from dataclasses import replace

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._access import feed, health, sample
from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import Login, parse_info
from tests.support.access import during, end_sample, is_watched, read
from tests.support.servers import VERSIONS, raw_client, wait_until

MIB = 2**20


@pytest.fixture
def server(make_server):
    return make_server(VERSIONS[-1], "enable-debug-command yes\n").start()


def tcp(server, user=None):
    login = {"username": user, "password": "pw"} if user else {}
    return raw_client(host="127.0.0.1", port=server.port, single_connection_client=True, **login).execute_command


def watch(server, traffic, seconds=30, **options):
    """Return the sample. The test's own questions go over a connection that runs only admin commands."""
    with server.client() as admin:
        ask = admin.execute_command

        def until_done():
            traffic()
            if is_watched(ask):
                end_sample(ask)

        return during(lambda: read(server, sample_seconds=seconds, **options), ask, until_done)["sample"]


def by_sender(taken):
    return {(each["user"], each["address"]): each for each in taken["traffic"] if each["count"]}


def patterns(traffic):
    return {(each["pattern"], each["access"]) for each in traffic["grants"]}


def test_each_command_is_counted_for_its_own_user(make_server, version):
    server = make_server(version).start()
    for name in ("app", "other"):
        server.call("ACL", "SETUSER", name, "on", ">pw", "~*", "&*", "+@all", "-lpush")
    app, other, shared = tcp(server, "app"), tcp(server, "other"), tcp(server)

    def traffic():
        app("EVAL", "return redis.call('incr', 'count:planted')", 0)
        other("GET", "other:planted")
        for command in ("MULTI", "SET app:planted planted", "EXEC", "CONFIG GET planted"):
            app(*command.split())
        with pytest.raises(Exception, match="no permissions"):
            app("LPUSH", "denied:planted", "planted")
        shared("PUBLISH", "news:planted", "planted")
        with socket.create_connection(("127.0.0.1", server.port)) as brief:
            # The server closes it in the same turn, so no CLIENT LIST can show it.
            brief.sendall(b"AUTH app pw\r\nTTL brief:planted\r\nQUIT\r\n")
            brief.recv(99)
        time.sleep(0.3)
        shared("AUTH", "other", "pw")
        shared("STRLEN", "other:planted")

    taken = watch(server, traffic, declared={"app": "~app:* +@all -@transaction"})

    assert "planted" not in str(taken)
    senders = by_sender(taken)
    assert {sender: each["commands"] for sender, each in senders.items()} == {
        ("app", None): ["eval", "exec", "incr", "multi", "set"],
        ("other", None): ["get", "strlen"],
        ("default", "127.0.0.1"): ["publish"],
        (None, "127.0.0.1"): ["ttl"],
    }
    assert patterns(senders["app", None]) == {("count:*", "RW"), ("app:*", "W")}
    lacking = {each["command"]: each["rule"] for each in senders["app", None]["shortfalls"]}
    assert lacking == {"exec": "+exec", "multi": "+multi", "incr": "~count:*"}


def test_no_piece_of_a_value_passes_for_a_key_where_monitor_leaves_quotes_unescaped(make_server, version):
    server = make_server(version).start()
    client, value = tcp(server), 'x" "planted:1" "planted\\'

    def traffic():
        client("MSET", "first:1", value, "first:2", value)
        client("SETEX", "second:1", 60, value)
        client("EVAL", 'return "a" .. " " .. "planted"', 0)

    taken = watch(server, traffic)
    assert patterns(by_sender(taken)["default", "127.0.0.1"]) == {("first:*", "W"), ("second:*", "W")}


def test_a_sample_ends_on_time_and_leaves_no_connection(server):
    taken = read(server, sample_seconds=0.5)["sample"]
    assert (taken["stopped"], by_sender(taken)) == (None, {})
    assert 0.5 <= taken["seconds"] < 2
    wait_until(lambda: len(server.call("CLIENT", "LIST").splitlines()) == 1, "its connections to close")


def test_without_a_sample_time_nothing_is_watched(server):
    assert read(server)["sample"] is None
    assert "cmdstat_monitor" not in server.call("INFO", "commandstats")


def test_too_many_prefixes_long_commands_and_too_many_clients_are_not_kept(server, monkeypatch):
    monkeypatch.setattr(sample, "MOST_SENDERS", 3)
    server.call("ACL", "SETUSER", "late", "on", ">pw", "+ping")
    server.call("ACL", "SETUSER", "app", "on", ">pw", "~*", "+@all")
    app, shared = tcp(server, "app"), tcp(server)

    def traffic():
        app("MGET", *(f"planted{letter}:cart" for letter in "abcdefghijklmnopqrstu"))
        shared("SET", "large:1", "x" * (feed.LONGEST_LINE + MIB))
        shared("GET", "small:1")
        tcp(server, "late")("PING")

    taken = watch(server, traffic, declared={"app": "+mget"})
    assert "planted" not in str(taken)
    assert {user: patterns(each) for (user, _address), each in by_sender(taken).items()} == {
        "app": {("*", "R")},
        "default": {("small:*", "R")},
    }
    assert taken["skipped"] == 2


def test_the_server_itself_closes_a_monitor_that_does_not_read(make_server, version):
    server = make_server(version).start()
    with contextlib.closing(feed.Feed(Login(unix_socket=str(server.socket)))):
        assert is_watched(server.call)
        for _each in range(48):
            server.call("EXISTS", "x" * MIB)
        assert not is_watched(server.call)
    assert parse_info(server.call("INFO"))["client_output_buffer_limit_disconnections"] == "1"


def test_it_ends_when_the_traffic_outruns_it(server):
    server.call("CONFIG", "SET", "client-output-buffer-limit", "pubsub 256mb 0 0")

    def flood():
        tcp(server)("EVAL", "for i = 1, 400000 do redis.call('exists', 'some:key') end", 0)
        wait_until(lambda: not is_watched(server.call), "the sample to end")

    assert "faster than it could be read" in watch(server, flood)["stopped"]


def test_it_ends_when_the_server_answers_slowly_and_keeps_what_it_saw(server):
    client = tcp(server)

    def stall():
        client("GET", "app:1")
        wait_until(lambda: client("DEBUG", "SLEEP", 0.6) and not is_watched(client), "the sample to end")

    taken = watch(server, stall)
    # A stalled server is both slow and busy, and which of them shows first depends on the moments of the readings.
    assert "twice took over 0.25 s" in taken["stopped"] or "over 90% busy" in taken["stopped"]
    assert by_sender(taken)["default", "127.0.0.1"]["commands"] == ["get"]


def test_a_server_counts_as_slow_only_at_the_second_slow_answer():
    slow = [health.Reading(step, 0.3, None, 0, None) for step in range(2)]
    assert "twice took over 0.25 s" in health.find_trouble(slow)
    assert health.find_trouble([slow[0], replace(slow[1], answered_in=0.2)]) is None


def test_a_server_counts_as_too_busy_only_after_a_whole_second():
    busy = [health.Reading(step / 4, 0.001, step / 4 * 0.95, 0, None) for step in range(5)]
    assert "over 90% busy" in health.find_trouble(busy)
    assert health.find_trouble(busy[:4]) is None
    assert health.find_trouble([replace(each, busy_seconds=each.time * 0.8) for each in busy]) is None


def test_a_message_on_its_channel_cannot_pass_for_traffic(server):
    forged = '+1.0 [0 127.0.0.1:1] "FLUSHALL"\r\n'
    taken = watch(server, lambda: (tcp(server)("PUBLISH", feed.MARK, forged), time.sleep(0.5)))
    assert "A client published" in taken["stopped"]
    assert "flushall" not in str(taken)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (["CONFIG", "SET", "client-output-buffer-limit", "pubsub 0 0 0"], "no hard limit for pubsub"),
        (["CONFIG", "SET", "maxmemory", "6mb"], "within 8 MiB of maxmemory"),
        (["ACL", "SETUSER", "default", "resetchannels"], "refused SUBSCRIBE or PING"),
        (["ACL", "SETUSER", "default", "-monitor"], "refused MONITOR"),
        (["ACL", "SETUSER", "default", "-command|getkeysandflags"], "a login that may run all commands"),
    ],
)
def test_no_sample_is_taken_where_it_would_be_unsafe_or_wrong(server, command, reason):
    server.call(*command)
    seen = read(server, sample_seconds=30)
    assert (seen["problem"], seen["sample"]["seconds"]) == (None, 0)
    assert reason in seen["sample"]["stopped"]
    assert " flags=O" not in server.call("CLIENT", "LIST")
