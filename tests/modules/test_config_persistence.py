"""valkey_config and a server's data: whenever the machine crashes, the next start has every key."""

import contextlib
import os
import resource
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.advice import says
from tests.support.busy import KEYS, fill, loading
from tests.support.modules import fail, run
from tests.support.servers import VERSIONS, wait_until

NEWEST = VERSIONS[-1]
ON, OFF = {"appendonly": True}, {"appendonly": False}
FOR_A_MINUTE = 60_000
"""Microseconds for each key."""


@pytest.fixture
def filled(make_server):
    """Its keys are in the one file that it would load."""
    servers = []

    def make(version=NEWEST, extra=""):
        servers.append(make_server(version, extra).start())
        fill(servers[-1])
        if "appendonly yes" not in extra:
            servers[-1].call("SAVE")
        return servers[-1]

    yield make
    for server in servers:
        kill_writers(server)


def configure(server, settings, outcome=run, **options):
    return outcome("valkey_config", **server.login, path=server.conf, settings=settings, **options)


def refuse(server, settings, **options):
    """Return the message of a failure that leaves the file as it was."""
    before = server.conf.read_text()
    message = configure(server, settings, fail, **options)["msg"]
    assert server.conf.read_text() == before
    return message


def live(server, name):
    return server.call("CONFIG", "GET", name)[1]


def is_rewriting(server):
    return "aof_rewrite_in_progress:1" in server.call("INFO", "persistence")


def writers(server):
    """Return the processes that the server has forked to write a file."""
    pid = server.process.pid
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def kill_writers(server):
    for pid in writers(server) if server.process.poll() is None else ():
        os.kill(int(pid), signal.SIGKILL)


def crash(server):
    """It is frozen first, so that it cannot react to the end of its children."""
    server.process.send_signal(signal.SIGSTOP)
    kill_writers(server)
    server.kill()


def keys_after_crash(server, **start):
    crash(server)
    return server.start(**start).call("DBSIZE")


@contextlib.contextmanager
def full_disk(server):
    """There is room for the log, but not for the keys."""
    before = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_CORE, (0, 0))
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (200_000, before[1]))
    yield
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)


@contextlib.contextmanager
def no_directory(server):
    (server.directory / "appendonlydir").touch()
    yield
    (server.directory / "appendonlydir").unlink()


def test_a_crash_just_after_turning_it_on_loses_nothing(filled, version):
    server = filled(version, "rdb-key-save-delay 200\n")
    server.call("SET", "after the snapshot", "x")
    assert configure(server, ON, check=True)["changed"]
    assert live(server, "appendonly") == "no"
    assert configure(server, ON)["changed_settings"] == ["appendonly"]
    assert keys_after_crash(server) == KEYS + 1
    assert live(server, "appendonly") == "yes"
    assert not configure(server, ON)["changed"]


def test_a_crash_during_the_first_rewrite_loses_nothing(filled, version):
    server = filled(version)
    server.call("CONFIG", "SET", "rdb-key-save-delay", FOR_A_MINUTE)
    with ThreadPoolExecutor() as pool:
        crashed = pool.submit(lambda: wait_until(lambda: is_rewriting(server), "the rewrite") and crash(server))
        refuse(server, ON)
        crashed.result()
    assert server.start().call("DBSIZE") == KEYS


@pytest.mark.parametrize("then", ["crash", "finish"])
def test_a_rewrite_that_outlasts_wait_timeout_is_not_stored_until_a_later_run(filled, then):
    server = filled()
    server.call("CONFIG", "SET", "rdb-key-save-delay", FOR_A_MINUTE)
    for _run in range(2):
        says(refuse(server, ON, wait_timeout=0.1), f"0.1 s ... of {KEYS} keys ... Run again once it has finished")
    if then == "finish":
        # The server begins again, without the delay.
        server.call("CONFIG", "SET", "rdb-key-save-delay", 0)
        kill_writers(server)
        wait_until(lambda: list(server.directory.glob("appendonlydir/*.base.rdb")), "the rewrite")
        assert configure(server, ON)["changed"]
    assert keys_after_crash(server) == KEYS
    assert live(server, "appendonly") == ("yes" if then == "finish" else "no")


@pytest.mark.parametrize("fault", [full_disk, no_directory])
def test_a_rewrite_that_fails_leaves_it_off_until_that_is_mended(filled, version, fault):
    server = filled(version)
    with fault(server):
        says(refuse(server, ON), "could not write its append-only file ... Then run again")
        assert live(server, "appendonly") == "no"
    configure(server, ON)
    assert keys_after_crash(server) == KEYS


def test_a_crash_after_a_failed_rewrite_loses_nothing(filled):
    server = filled()
    with full_disk(server):
        refuse(server, ON)
    assert keys_after_crash(server) == KEYS


def test_it_is_not_turned_on_while_only_a_part_of_the_keys_is_loaded(make_server, version):
    server = make_server(version).start()
    with loading(server):
        says(refuse(server, ON), "still loading its data. Run again when it has finished")
        assert live(server, "appendonly") == "no"
    configure(server, ON)
    assert keys_after_crash(server) == KEYS


@pytest.mark.parametrize("value", [False, None])
def test_turning_it_off_takes_a_snapshot_first(filled, version, value):
    server = filled(version, "appendonly yes\nrdb-key-save-delay 200\n")
    configure(server, {"appendonly": value})
    assert keys_after_crash(server) == KEYS
    assert live(server, "appendonly") == "no"


def test_it_stays_on_if_the_snapshot_fails(filled):
    server = filled(extra="appendonly yes\n")
    (server.directory / "dump.rdb").mkdir()
    says(refuse(server, OFF), "could not save the snapshot")
    assert live(server, "appendonly") == "yes"
    assert keys_after_crash(server) == KEYS


def test_a_server_that_is_to_save_nothing_takes_no_snapshot(filled):
    server = filled(extra="appendonly yes\n")
    configure(server, {**OFF, "save": ""})
    assert (live(server, "appendonly"), (server.directory / "dump.rdb").exists()) == ("no", False)


@pytest.mark.parametrize("name", ["dir", "dbfilename"])
def test_the_place_of_the_data_is_never_moved_live(filled, work, name):
    server = filled(extra="enable-protected-configs yes\n")
    before = live(server, name)
    result = configure(server, {name: {"dir": work, "dbfilename": "other.rdb"}[name]})
    assert (live(server, name), result["pending_restart"]) == (before, [name])
    assert "Move the files while it is stopped" in str(result["warnings"])


@pytest.mark.parametrize(("extra", "change"), [("", ON), ("appendonly yes\n", OFF)], ids=["on", "off"])
@pytest.mark.parametrize(
    "lines", ["dir {home}\n", "dir ./\n", "", "dir {home.parent}\ndir {home.name}\n"], ids=["full", "./", "none", "two"]
)
def test_a_stopped_server_with_data_is_started_first(filled, lines, extra, change):
    server = filled(extra=extra)
    home = server.directory
    crash(server)
    server.edit(f"dir {home}\n", lines.format(home=home))
    for check in (True, False):
        says(refuse(server, change, check=check), "Start it first")
    configure(server.start(cwd=home), change)
    assert keys_after_crash(server, cwd=home) == KEYS


def test_a_declared_dir_tells_whether_a_stopped_server_has_data(filled):
    server = filled()
    home = server.directory
    crash(server)
    says(refuse(server.edit(f"dir {home}\n", "dir ./\n"), ON), "or declare 'dir' as the absolute path")
    says(refuse(server, {**ON, "dir": home}), f"ignore the keys in {home}/dump.rdb")
    (home / "dump.rdb").unlink()
    configure(server, {**ON, "dir": home})
    assert live(server.start(), "appendonly") == "yes"


def test_it_is_turned_off_while_stopped_once_a_snapshot_has_everything(filled):
    server = filled(extra="appendonly yes\n")
    server.stop()
    # Both files may be from one tick of the clock.
    snapshot = server.directory / "dump.rdb"
    os.utime(snapshot, (snapshot.stat().st_mtime + 1,) * 2)
    configure(server, OFF)
    assert (server.start().call("DBSIZE"), live(server, "appendonly")) == (KEYS, "no")


def test_snapshots_go_on_until_the_append_only_file_that_replaces_them_exists(make_server):
    server, settings = make_server(NEWEST, "save 3600 1\n").start(), {**ON, "save": ""}
    fill(server)
    with no_directory(server):
        refuse(server, settings)
    assert (live(server, "save"), server.restart().call("DBSIZE")) == ("3600 1", KEYS)
    configure(server, settings)
    assert not configure(server, settings)["changed"]
    crash(server)
    assert (server.start().call("DBSIZE"), live(server, "save")) == (KEYS, "")
