"""An application that keeps reconnecting and writing while a playbook runs."""

import threading
import time
import uuid

from valkey.exceptions import AuthenticationError, ValkeyClusterException, ValkeyError


class Traffic:
    """Use as a context manager. ``write(password, key)`` logs in afresh and returns whether the write is acknowledged.

    Set ``password`` to move the application to another one.
    """

    def __init__(self, write, password):
        self.password = password
        self.acknowledged = []
        self.errors = []
        self._write = write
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

    def _run(self):
        deadline = time.monotonic() + 900
        while not self._stop.wait(0.4) and time.monotonic() < deadline:
            key = f"app:{uuid.uuid4().hex}"
            try:
                if self._write(self.password, key):
                    self.acknowledged.append(key)
            except (ValkeyError, ValkeyClusterException) as error:
                self.errors.append(error)
