"""Small file systems in memory, which can fill up or turn read-only, and outlast the reboot of a container."""

import contextlib
import errno
import os
import subprocess

from tests.support.servers import wait_until
from tools.engine import SUDO, run

MEGABYTES = 4


class Disk:
    def __init__(self, path):
        self.path = path
        self._filler = path / "filler"

    def mount(self):
        if not self.path.is_mount():
            self.path.mkdir(parents=True, exist_ok=True)
            run(
                *SUDO, "mount", "-t", "tmpfs", "-o", f"size={MEGABYTES}m,uid={os.getuid()},mode=755", "tmpfs", self.path
            )

    def unmount(self):
        if self.path.is_mount():
            run(*SUDO, "umount", self.path)

    def fill(self):
        assert self.path.is_mount()
        with self._filler.open("wb", buffering=0) as file:
            for _block in range(MEGABYTES * 256 + 1):
                try:
                    file.write(bytes(4096))
                except OSError as error:
                    if error.errno == errno.ENOSPC:
                        return
                    raise
        raise AssertionError(f"{self.path} does not fill up")

    def free(self):
        with contextlib.suppress(FileNotFoundError):
            self._filler.unlink()

    def remount(self, mode):
        """It cannot turn read-only while a server is writing a file, which takes a moment."""
        assert self.path.is_mount()
        command = [*SUDO, "mount", "-o", f"remount,{mode}", self.path]
        wait_until(lambda: not subprocess.run(command, capture_output=True, check=False).returncode, command, 5)
