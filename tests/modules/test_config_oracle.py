"""The rules for reading and comparing values, with real servers as the judge."""

import json
from pathlib import Path

import pytest
import valkey
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.module_utils._config import catalogue, document, stored, syntax, values
from ansible_collections.keyfleet.valkey.plugins.module_utils._config.names import canonical
from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from tests.support.modules import fail, run

CASES = json.loads((Path(__file__).parents[1] / "cases" / "config_values.json").read_text())


def joined(words, **sizes):
    return st.lists(words, **sizes).map(" ".join)


SIZES = st.builds(
    "{}{}".format, st.sampled_from(["0", "1", "010", "1000", "1024"]), st.sampled_from(["", "k", "KB", "mb"])
)
CLASSES = st.sampled_from(["normal", "replica", "SLAVE", "pubsub"])
VALUES = {
    "repl-backlog-size": st.sampled_from(["1", "1kb", "16KB", "16384", "17k", "1m", "1mb"]),
    "auto-aof-rewrite-min-size": SIZES,
    "maxmemory-clients": st.sampled_from(["0%", "0", "10%", "10000000", "10m", "10mb"]),
    "hz": st.sampled_from(["0", "1", "10", "500", "501"]),
    "save": joined(st.sampled_from(["900 1", "0900 01", "300 10"]), max_size=2),
    "notify-keyspace-events": st.lists(st.sampled_from([*"AKEmgx", "g$lshzxetd"]), max_size=3).map("".join),
    "shutdown-on-sigint": joined(st.sampled_from(["default", "NOW", "now", "nosave"]), min_size=1, max_size=2),
    "latency-tracking-info-percentiles": joined(st.sampled_from(["50", "50.0", "99.90", "99.9"]), max_size=2),
    "client-output-buffer-limit": joined(st.builds("{} {} 0 60".format, CLASSES, SIZES), min_size=1, max_size=2),
}


def test_equal_by_meaning_exactly_when_setting_would_change_nothing(make_server, version):
    client = make_server(version).start().client()

    @given(st.sampled_from(sorted(VALUES)).flatmap(lambda name: st.tuples(st.just(name), VALUES[name], VALUES[name])))
    def check(case):
        name, first, second = case
        seen = []
        for value in (first, second):
            client.execute_command("CONFIG", "SET", name, value)
            seen.append(client.execute_command("CONFIG", "GET", name)[1])
            assert values.expectation(name, value) is None
            assert values.satisfies_live(name, seen[-1], value)
        assert values.satisfies_live(name, seen[0], second) == (seen[0] == seen[1])

    check()


def test_lines_are_split_as_the_server_splits_them(make_server):
    """An inline command goes through the file's splitter; from 9.1 it has one that is more lenient."""
    server = make_server("9.0").start()

    @given(st.lists(st.sampled_from([*"a \t\"'\\#né", "\\x41", "\\x"]), max_size=8).map("".join))
    def check(line):
        connection = valkey.UnixDomainSocketConnection(path=str(server.socket), decode_responses=True)
        connection.send_packed_command([f"DEL k\r\nRPUSH k first {line}\r\nLRANGE k 1 -1\r\n".encode()])
        try:
            expected = [connection.read_response() for _reply in range(3)][-1]
        except valkey.ResponseError:
            with pytest.raises(KeyfleetError):
                syntax.split_arguments(line)
        else:
            assert syntax.split_arguments(line) == expected
        connection.disconnect()

    check()


def test_repeated_lines_and_includes_add_up_as_in_the_server(make_server, version):
    server = make_server(version)
    base, included = server.conf.read_text(), server.directory / "more.conf"
    lines = st.sampled_from(["save 900 1", "SAVE 300 10", 'save ""', 'save "60 5"', "hz 20", "hz 30"])

    @settings(max_examples=15)
    @given(st.lists(lines, max_size=2), st.lists(lines, max_size=2), st.lists(lines, max_size=2))
    def check(before, inside, after):
        included.write_text("\n".join(inside))
        server.conf.write_text(base + "\n".join([*before, f"include {included}", *after]))
        server.start()
        for name, value in stored.effective(document.load(server.conf).entries).items():
            if name in ("save", "hz"):
                assert server.call("CONFIG", "GET", name)[1] == value
        server.kill()

    check()


def test_the_catalogue_and_the_aliases_cover_the_server(make_server, version):
    reply = make_server(version).start().call("CONFIG", "GET", "*")
    live = dict(zip(reply[::2], reply[1::2]))
    for name, value in live.items():
        assert canonical(name) in catalogue.KNOWN | {"replicaof"}
        assert live[canonical(name)] == value
        assert values.expectation(canonical(name), value) is None, name


def test_each_recorded_case_converges_or_is_refused(make_server, version):
    server = make_server(version).start()
    default_limits = server.call("CONFIG", "GET", "client-output-buffer-limit")
    for case in CASES:
        server.call("CONFIG", "SET", *default_limits)
        name, recorded = case["name"], case["config_get"]["8.0.1" if version == "8.0" else "9.1.0"]
        options = {"path": server.conf, "content": f"{name} {case['written']}", **server.login}
        if case["written"] == "true" or name in ("requirepass", "bind"):
            # The module takes YAML's word for yes, and the other two would cut this test off from its server.
            assert recorded is None or values.satisfies_live(
                name, recorded, " ".join(syntax.split_arguments(case["written"]))
            )
        elif recorded is None and name in ("dynamic-hz", "io-threads-do-reads"):
            # This version still starts with these in its file, and no longer reports them.
            before, result = server.conf.read_bytes(), run("valkey_config", **options)
            assert f"Valkey ignores '{name}'" in str(result["warnings"])
            assert (result["changed"], server.conf.read_bytes()) == (False, before)
        elif recorded is None:
            assert name in fail("valkey_config", **options)["msg"]
        else:
            pending = run("valkey_config", **options)["pending_restart"]
            assert pending or values.satisfies_live(name, server.call("CONFIG", "GET", name)[1], recorded), case
            assert not run("valkey_config", **options)["changed"], case
    server.restart()
