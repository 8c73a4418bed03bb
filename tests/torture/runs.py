"""A playbook run that a test can hold, and kill, between any two tasks."""

import json
import os
import select
import signal
import socket
import subprocess
import time
from dataclasses import dataclass

from tests.support.fleet import Run

KILLED = -signal.SIGKILL


@dataclass(frozen=True)
class Boundary:
    """The moment after a task has ended on all hosts, and before the next one starts."""

    name: str
    place: str
    file: str
    changed: bool
    point: int
    """How many tasks have changed something so far, or -1 until the nodes are inspected."""


class HeldRun:
    """Iterating gives each boundary, and the run waits there until the next is asked for."""

    def __init__(self, fleet, log, playbook, variables):
        self.log = log
        self._fleet, self._point, self._held = fleet, -1, False
        self._deadline = time.monotonic() + 400
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        command = fleet.command(playbook, **variables)
        command["env"].update(KEYFLEET_BOUNDARIES=str(theirs.fileno()), PYTHONUNBUFFERED="1")
        with theirs, log.open("w") as output:
            self._process = subprocess.Popen(
                **command, stdout=output, pass_fds=[theirs.fileno()], start_new_session=True
            )

    def __iter__(self):
        return self

    def __next__(self):
        if self._held and self._process.poll() is None:
            self._socket.sendall(b".")
        self._held = False
        while self._process.poll() is None:
            if time.monotonic() > self._deadline:
                self.kill()
                raise AssertionError(f"the run does not end; see {self.log}")
            if select.select([self._socket], [], [], 0.1)[0]:
                if message := self._socket.recv(1 << 16):
                    return self._arrive(json.loads(message))
                self._process.wait(30)
        raise StopIteration

    def _arrive(self, task):
        self._held = True
        self._point += task["file"] == "inspect" if self._point < 0 else task["changed"]
        return Boundary(**task, point=self._point)

    def kill(self):
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def finish(self):
        """Let it run to its end, and fail if it has printed a secret."""
        for _boundary in self:
            pass
        self._socket.close()
        result = Run(self._process.returncode, self.log.read_text())
        self._fleet.assert_discreet(result, self.log)
        return result
