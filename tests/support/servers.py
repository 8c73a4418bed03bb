"""Real Valkey processes on loopback, and a client to judge them from outside."""

import contextlib
import os
import re
import socket
import subprocess
import time
from pathlib import Path

import valkey

from tools.collection import ROOT

BUILDS = ROOT / ".cache" / "valkey"
VERSIONS = os.environ.get("KEYFLEET_VERSIONS", "8.0 8.1 9.1").split()

# Each pytest-xdist worker draws from its own range, below the ports that the kernel hands to outgoing connections.
# The last range is for a process that is no worker, such as a scenario that runs beside them.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw7")[2:])
_ports = (12000 + _WORKER % 8 * 1000 + (os.getpid() * 37 + step) % 1000 for step in range(10**9))


def free_port():
    for port in _ports:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port
    raise AssertionError("no free port")


@contextlib.contextmanager
def closed_port(address="127.0.0.1", port=0):
    """Yield a port that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as held:
        held.bind((address, port))
        yield held.getsockname()[1]


class CommandError(AssertionError):
    """A command on a test host did not succeed."""


def wait_until(condition, what, seconds=20):
    """Return the first true value of condition(), or fail.

    A connection that the server closes means "not yet": Sentinel closes those of each server whose role it changes.
    So does a command that fails on a host, since that is how keyfleet-cli reports the same thing.
    """
    deadline = time.monotonic() + seconds
    while True:
        try:
            if value := condition():
                return value
            last = ""
        except valkey.AuthenticationError:
            raise
        except (valkey.ConnectionError, CommandError) as error:
            last = f": {error}"
        assert time.monotonic() < deadline, f"still waiting for {what} after {seconds} s{last}"
        time.sleep(0.02)


def raw_client(**options):
    """A client whose execute_command returns replies as the server gave them."""
    client = valkey.Valkey(decode_responses=True, socket_timeout=10, lib_name=None, lib_version=None, **options)
    client.response_callbacks.clear()
    return client


class Server:
    """One server with its own directory. ``extra`` is added to a file that opens a plain port and a unix socket."""

    def __init__(self, version, directory, extra="", arguments=()):
        self.version = version
        self.executable = BUILDS / version / "bin" / ("redis-server" if "redis" in version else "valkey-server")
        assert self.executable.exists(), f"The build {version} is missing: run 'make setup'"
        self.directory = Path(directory)
        self.port = free_port()
        self.socket = self.directory / "s.sock"
        self.log = self.directory / "server.log"
        self.conf = self.directory / "valkey.conf"
        self.arguments = list(arguments)
        self.process, self._logged = None, 0
        self._local, self._socketless = True, False
        self.conf.write_text(
            f"# A test server\nbind 127.0.0.1\nport {self.port}\nunixsocket {self.socket}\n"
            f"dir {self.directory}\nlogfile {self.log}\n{extra}"
        )

    @property
    def login(self):
        """Module options that reach this server."""
        return {"login_unix_socket": str(self.socket)}

    def without_socket(self):
        """Until its file names one again, it is reached at its port."""
        self._socketless = True
        self.conf.write_text(self.conf.read_text().replace(f"unixsocket {self.socket}\n", ""))
        return self

    def start(self, **process_options):
        self.launch(**process_options)
        wait_until(self._answers, "the server to start")
        return self

    def launch(self, **process_options):
        """Start it without waiting."""
        self._local = not self._socketless or b"\nunixsocket " in self.conf.read_bytes()
        self._logged = len(self._current_log())
        with self.log.open("ab") as log:
            command = [self.executable, self.conf, *self.arguments]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **process_options)

    def _current_log(self):
        """The collection may have named another file. With none, the server writes to its standard output."""
        text = self.conf.read_bytes() if isinstance(self.conf, Path) else b""
        named = re.findall(rb'^logfile "?([^"\r\n]*)', text, re.MULTILINE)
        path = self.directory / os.fsdecode(named[-1]) if named and named[-1] else self.log
        return path.read_bytes() if path.is_file() else b""

    def _answers(self):
        assert self.process.poll() is None, f"the server exited:\n{self.log.read_text()[-2000:]}"
        with socket.socket(socket.AF_UNIX if self._local else socket.AF_INET) as probe:
            probe.settimeout(10)
            try:
                probe.connect(str(self.socket) if self._local else ("127.0.0.1", self.port))
                probe.sendall(b"PING\r\n")
                reply = probe.recv(64)
            except OSError:
                return False
        # A server that wants a login says so even while it loads its data. A Sentinel has none.
        if reply.startswith(b"-NOAUTH") and "--sentinel" not in self.arguments:
            return b"Ready to accept connections" in self._current_log()[self._logged :]
        return reply[:8] not in (b"", b"-LOADING")

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.terminate()
            self.process.wait(30)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait(30)

    def restart(self, **process_options):
        self.stop()
        return self.start(**process_options)

    def edit(self, old, new=""):
        """Change its file by hand."""
        assert old in self.conf.read_text()
        self.conf.write_text(self.conf.read_text().replace(old, new))
        return self

    def client(self, username=None, password=None):
        place = {"unix_socket_path": str(self.socket)} if self._local else {"host": "127.0.0.1", "port": self.port}
        return raw_client(**place, username=username, password=password)

    def call(self, *command, username=None, password=None):
        """Run one command on a new connection."""
        with self.client(username, password) as client:
            return client.execute_command(*command)
