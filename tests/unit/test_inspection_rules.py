"""The inspection's parsers, and the rules for which no server is at hand."""

import contextlib
import io
import pwd

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.module_utils._config.document import parse
from ansible_collections.keyfleet.valkey.plugins.module_utils._config.stored import at_start
from ansible_collections.keyfleet.valkey.plugins.module_utils._handshake import local_address
from ansible_collections.keyfleet.valkey.plugins.module_utils._inspection import obstacles
from ansible_collections.keyfleet.valkey.plugins.module_utils._processes import may_read, unit_of
from ansible_collections.keyfleet.valkey.plugins.module_utils._wire import read_reply

REPLIES = st.recursive(
    st.none() | st.integers() | st.text("a\r\n$\u00e9"), lambda inner: st.lists(inner, max_size=4), max_leaves=8
)


def encode(reply):
    if isinstance(reply, list):
        return b"*%d\r\n" % len(reply) + b"".join(map(encode, reply))
    if isinstance(reply, str):
        return b"$%d\r\n%s\r\n" % (len(reply.encode()), reply.encode())
    return b"$-1\r\n" if reply is None else b":%d\r\n" % reply


@given(REPLIES, st.integers(1, 20))
def test_a_reply_is_read_whole_or_not_at_all(reply, cut):
    assert read_reply(io.BytesIO(encode(reply))) == reply
    with pytest.raises((ValueError, ConnectionResetError)):
        read_reply(io.BytesIO(encode(reply)[:-cut]))


@given(st.lists(st.sampled_from([b"+", b"-", b":", b"$", b"*", b"1", b"x", b"\xff", b"\r\n"])).map(b"".join))
def test_other_bytes_end_in_a_known_error(data):
    with contextlib.suppress(ValueError, ConnectionResetError):
        read_reply(io.BytesIO(data))


@pytest.mark.parametrize(
    ("cgroup", "unit"),
    [
        ("0::/system.slice/valkey-server.service\n", "valkey-server"),
        ("1:cpu:/\n0::/system.slice/system-valkey\\x2dserver.slice/valkey-server@a.service\n", "valkey-server@a"),
        ("0::/user.slice/user-1000.slice/user@1000.service/app.slice/valkey.service\n", None),
        ("0::/system.slice/docker-1.scope\n", None),
    ],
)
def test_the_unit_of_a_process(cgroup, unit):
    assert unit_of(cgroup) == unit


def test_who_could_run_a_file(tmp_path):
    path, stranger = tmp_path / "valkey.conf", pwd.getpwnam("nobody").pw_uid
    path.touch(0o640)
    assert (may_read(path.stat().st_uid, path), may_read(stranger, path)) == (True, False)
    path.chmod(0o644)
    assert may_read(stranger, path)


def test_only_arguments_that_the_collection_must_set_are_obstacles():
    command = ["valkey-server", "v.conf", "--supervised", "systemd", "--daemonize", "no", "--maxmemory", "1gb"]
    assert obstacles.of_command_line(command, [], "v.conf") == []
    (text,) = obstacles.of_command_line([*command, "--masterauth", "canary", "--PORT", "1"], [], "v.conf")
    assert "(--port, --primaryauth)" in text


def test_where_a_file_s_server_is_looked_for(tmp_path):
    ports = [at_start(parse(tmp_path / "a", text).entries)["port"] for text in (b"hz 1", b"sentinel myid 1")]
    assert ports == ["6379", "26379"]
    binds = ["", "192.0.2.1 127.0.0.1", "192.0.2.1 -::1", "-::*"]
    assert list(map(local_address, binds)) == ["127.0.0.1", "127.0.0.1", "192.0.2.1", "::1"]
