"""An application that keeps reconnecting and writing while a playbook runs."""

import threading
import time
import uuid

from valkey.exceptions import AuthenticationError, ValkeyClusterException, ValkeyError

from tests.support.servers import wait_until


class Traffic:
    """Use as a context manager. ``write(password, key)`` logs in afresh and returns whether the write is acknowledged.

    Set ``password`` to move the application to another one. One that a trial must notice needs a short ``pause``.
    """

    def __init__(self, write, password, pause=0.4):
        self.password = password
        self.acknowledged = []
        self.errors = []
        self._write, self._pause = write, pause
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *details):
        self._stop.set()
        self._thread.join()

    @property
    def failed_logins(self):
        return [error for error in self.errors if isinstance(error, AuthenticationError)]

    def await_writes(self):
        """Call it before and after a playbook: how many writes fit into the run itself depends on the machine."""
        goal = len(self.acknowledged) + 3
        wait_until(lambda: len(self.acknowledged) >= goal, "more acknowledged writes", 60)

    def _run(self):
        deadline = time.monotonic() + 3600
        while not self._stop.wait(self._pause) and time.monotonic() < deadline:
            key = f"app:{uuid.uuid4().hex}"
            try:
                if self._write(self.password, key):
                    self.acknowledged.append(key)
            except (ValkeyError, ValkeyClusterException) as error:
                self.errors.append(error)
