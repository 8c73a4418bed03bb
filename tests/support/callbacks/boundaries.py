"""Holds a run before each task until a test lets it go on, if KEYFLEET_BOUNDARIES names an inherited socket."""

import json
import os
import re
import socket
from pathlib import Path

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "boundaries"

    def __init__(self):
        super().__init__()
        self.disabled = "KEYFLEET_BOUNDARIES" not in os.environ
        self._test = None if self.disabled else socket.socket(fileno=int(os.environ["KEYFLEET_BOUNDARIES"]))
        self._ended = None

    def v2_runner_on_ok(self, result):
        changed = result.is_changed() or bool(self._ended and self._ended["changed"])
        self._ended = {**describe(result.task), "changed": changed}

    def v2_playbook_on_task_start(self, task, is_conditional):
        """Under the linear strategy, no task is running on any host at this moment."""
        if self._ended:
            self._test.sendall(json.dumps(self._ended).encode())
            self._test.recv(1)
        self._ended = None


def describe(task):
    """A task's place is the same for every host's turn, and in every round of planning."""
    place = f"{re.sub(r'node[0-9]+', 'a node', task.name)} at {task.get_path()}"
    return {"name": task.name, "place": place, "file": Path(task.get_path().rpartition(":")[0]).stem}
