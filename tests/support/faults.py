"""Faults inside a module: it runs in a fork, in which its n-th effect ends it, fails, or waits for another run.

A sample of the effects is tried, unless KEYFLEET_FAULTS is ``all``.
"""

import contextlib
import errno
import itertools
import json
import os
import resource
import shutil
import tempfile
import traceback
from functools import partial
from pathlib import Path

from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import Client
from tests.support.modules import _run, run
from tests.support.servers import VERSIONS, Server

_ALL = os.environ.get("KEYFLEET_FAULTS") == "all"
_FILE_CALLS = ("open", "replace", "unlink", "symlink", "mkdir", "chown", "chmod")
_CHANGING = (
    *("ACL SETUSER", "ACL DELUSER", "ACL SAVE", "CONFIG SET", "CONFIG REWRITE", "EXEC", "REPLICAOF", "FAILOVER"),
    *("CLIENT KILL", "CLIENT PAUSE", "CLIENT UNPAUSE", "SENTINEL SET", "SENTINEL MONITOR", "SENTINEL REMOVE"),
    *("SENTINEL CONFIG SET", "SENTINEL FLUSHCONFIG"),
)
_ADVICE = {errno.ENOSPC: "Free some space", errno.EROFS: "Mount its file system"}


class Fork:
    """A module in a process of its own. ``prepare`` runs there first."""

    def __init__(self, module, options, prepare=lambda: None):
        _run(module, {"no_such_option": True}, True)  # Imports it once for all forks.
        self._reading, writing = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            try:
                prepare()
                os.write(writing, json.dumps(_run(module, options, False)).encode())
            except BaseException:
                os.write(writing, json.dumps({"failed": True, "msg": traceback.format_exc()}).encode())
            os._exit(0)
        os.close(writing)

    def result(self):
        """Return None if it was killed."""
        with os.fdopen(self._reading) as pipe:
            text = pipe.read()
        os.waitpid(self.pid, 0)
        return json.loads(text) if text else None


def sample(first, stride):
    """Return the numbers of the effects to try."""
    return itertools.count(1) if _ALL else itertools.count(first, stride)


def before_effect(number, action, failing=False):
    """Call action(path) before this process's effect of that number. The path is None for a command.

    For ``failing``, commands do not count and fsync does: it can fail, but changes nothing that a kill would show.
    """
    count, own = itertools.count(1), os.getpid()

    def due():
        return os.getpid() == own and next(count) == number

    def watch(name, real):
        def call(*arguments, **options):
            if (name != "open" or arguments[1] & os.O_CREAT) and due():
                action(arguments[0])
            return real(*arguments, **options)

        setattr(os, name, call)

    def try_many(client, batch, secrets=(), real=Client.try_many):
        batch = list(map(list, batch))
        for index, command in enumerate(batch):
            if " ".join(map(str, command)).startswith(_CHANGING) and due():
                replies = real(client, batch[:index], secrets)
                action(None)
                return replies + real(client, batch[index:], secrets)
        return real(client, batch, secrets)

    for name in (*_FILE_CALLS, "fsync") if failing else _FILE_CALLS:
        watch(name, getattr(os, name))
    if not failing:
        Client.try_many = try_many


def fail_saves(server):
    """Let the server open no file while it carries out this process's changing commands."""

    def try_many(client, batch, secrets=(), real=Client.try_many):
        batch, pid = list(map(list, batch)), server.process.pid
        limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        if any(" ".join(map(str, command)).startswith(_CHANGING) for command in batch):
            resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        try:
            return real(client, batch, secrets)
        finally:
            resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)

    Client.try_many = try_many


class Scene:
    """A fresh directory with its servers. A case sets the rest.

    ``usable`` asserts what must hold at every moment, and ``done`` what must hold once the call has finished.
    """

    def __init__(self):
        self.work = Path(tempfile.mkdtemp(prefix="kf-"))
        self.servers = []
        self.module = self.options = None
        self.usable = self.done = lambda: None

    def server(self, version=VERSIONS[-1], extra="", arguments=()):
        directory = self.work / f"server{len(self.servers)}"
        directory.mkdir()
        self.servers.append(Server(version, directory, extra, arguments))
        return self.servers[-1]

    def restart(self):
        """Start the last server from its files as they are, if it runs."""
        for server in self.servers[-1:]:
            if server.process and server.process.poll() is None:
                server.kill()
                server.start()

    def finish(self):
        run(self.module, **self.options)
        assert not list(self.work.rglob("*.tmp"))
        self.done()
        assert not run(self.module, **self.options)["changed"]
        self.restart()
        self.usable()
        self.done()


@contextlib.contextmanager
def scene_of(case):
    scene = Scene()
    try:
        case(scene)
        yield scene
    finally:
        for server in scene.servers:
            server.kill()
        shutil.rmtree(scene.work)


def kill_everywhere(case):
    """Kill the call before each effect in turn; once with the server going on, once with a restart at that point."""
    for number in sample(2, 3):
        for restarts in (False, True) if _ALL else (number % 2,):
            with scene_of(case) as scene:
                print(f"killed before effect {number}, restart: {restarts}")
                kill = partial(before_effect, number, lambda _: os._exit(9))
                result = Fork(scene.module, scene.options, kill).result()
                if result is not None:
                    assert number > 2
                    assert not result.get("failed"), result["msg"]
                    return
                if restarts:
                    scene.restart()
                scene.usable()
                scene.finish()
                if not any(server.process for server in scene.servers):
                    break


def fail_everywhere(case):
    """Make each file effect fail in turn, as on a full and on a read-only file system alternately."""
    for number, code in zip(sample(2, 9), itertools.cycle(_ADVICE)):
        with scene_of(case) as scene:
            print(f"effect {number} failed")

            def refuse(path, code=code):
                raise OSError(code, os.strerror(code), None if isinstance(path, int) else str(path))

            fork = Fork(scene.module, scene.options, partial(before_effect, number, refuse, failing=True))
            result = fork.result()
            if not result.get("failed"):
                assert number > 2
                return
            assert all(words in result["msg"] for words in (str(scene.work), os.strerror(code), _ADVICE[code])), result
            assert not list(scene.work.rglob("*.tmp"))
            scene.usable()
            scene.finish()
