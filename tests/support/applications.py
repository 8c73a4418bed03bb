"""Runs the programs of examples/clients on this machine, on a valkey.json whose files and hosts it can reach.

Each program increments a key of its own under app:. In a cluster, all those keys are in one slot.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.servers import wait_until
from tools import peers
from tools.collection import ROOT

EXAMPLES = ROOT / "examples" / "clients"
PROGRAMS = {
    "redis-py": (sys.executable, EXAMPLES / "redis_py.py"),
    "glide": (sys.executable, EXAMPLES / "glide_py.py"),
    "ioredis": (peers.NODE, EXAMPLES / "ioredis.js"),
    "node-redis": (peers.NODE, EXAMPLES / "node_redis.js"),
}


def key_of(library):
    return f"app:{{example}}:{library}"


def libraries_for(path):
    """Return the libraries that support the topology of a valkey.json."""
    mode = json.loads(Path(path).read_text())["mode"]
    return [library for library in PROGRAMS if (library, mode) != ("glide", "sentinel")]


class Program(contextlib.AbstractContextManager):
    """A process that can load the tests' Node libraries, and that ends, with its children, when the block does."""

    def __init__(self, *command, environment=(), **options):
        assert Path(command[0]).exists(), f"{command[0]} is missing: run 'make setup'"
        self.command = command
        self._directory = tempfile.TemporaryDirectory(prefix="kf-")
        self._log = Path(self._directory.name) / "output"
        variables = {**os.environ, "NODE_PATH": str(peers.NODE_MODULES), **dict(environment)}
        options = {"cwd": self._directory.name, "stdin": subprocess.DEVNULL, "start_new_session": True, **options}
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(command, env=variables, stdout=log, stderr=log, **options)

    def __exit__(self, *error):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        if error[0]:
            print(*self.command, f"said:\n{self.output[-3000:]}")
        self._directory.cleanup()

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def wait_for(self, condition, what, seconds=60):
        """Return the first true value of condition(), or fail as soon as the program has ended."""

        def reached():
            ended = self.process.poll() is not None
            value = condition()
            assert value or not ended, f"it ended before {what}:\n{self.output[-3000:]}"
            return value

        return wait_until(reached, what, seconds)

    def finish(self, seconds=60):
        """Return its output, once it has succeeded."""
        assert self.process.wait(seconds) == 0, self.output[-3000:]
        return self.output


def _counts(output):
    return [int(line) for line in output.splitlines() if line.isdigit()]


def run_once(path, libraries=None):
    """Have each library write once, and return the value that each left in its key."""
    with contextlib.ExitStack() as stack:
        names = libraries or libraries_for(path)
        programs = {name: stack.enter_context(Program(*PROGRAMS[name], Path(path).absolute())) for name in names}
        return {name: _counts(program.finish())[0] for name, program in programs.items()}


@contextlib.contextmanager
def keep_writing(path, libraries=None):
    """Yield Writers, once each library has written. They write ten times a second until the block ends."""
    with contextlib.ExitStack() as stack:
        names, path = libraries or libraries_for(path), Path(path).absolute()
        programs = {name: stack.enter_context(Program(*PROGRAMS[name], path, "--forever")) for name in names}
        for name, program in programs.items():
            program.wait_for(lambda program=program: _counts(program.output), f"the first write of {name}")
        yield Writers(programs)


class Writers:
    def __init__(self, programs):
        self.programs = programs

    def write_to(self, call, seconds=60):
        """Fail unless each library goes on to write to one server, which is a primary already.

        ``call(*command)`` runs ROLE and GET there. A primary replicates from nobody, so what it gains is from clients.
        """
        assert call("ROLE")[0] in ("master", b"master"), "that server is not a primary"
        before = {name: call("GET", key_of(name)) for name in self.programs}
        for name, program in self.programs.items():
            program.wait_for(lambda name=name: call("GET", key_of(name)) != before[name], f"a write of {name}", seconds)
