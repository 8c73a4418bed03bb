"""Other systems for the playbooks in this process: an os-release, an apt of its own, and stand-ins for programs."""

import functools
import hashlib
import http.server
import json
import os
import sys
import threading

from ansible_collections.keyfleet.valkey.plugins.module_utils._inspection import host

SYSTEMS = {
    "Debian 12": 'ID=debian\nVERSION_ID="12"\n',
    "Debian 13": 'ID=debian\nVERSION_ID="13"\n',
    "Ubuntu 24.04": 'VERSION_ID="24.04"\nID=ubuntu\nID_LIKE=debian\n',
    "Rocky 9": 'ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.7"\n',
}


def pretend(monkeypatch, directory, system):
    (directory / "os-release").write_text(SYSTEMS[system])
    monkeypatch.setattr(host, "_OS_RELEASE", [str(directory / "os-release")])


class Programs:
    """Stand-ins for programs that this machine lacks. They are first on PATH, and record how they are called."""

    def __init__(self, monkeypatch, directory):
        self.directory, self._log = directory / "programs", directory / "programs.log"
        self.directory.mkdir()
        monkeypatch.setenv("PATH", f"{self.directory}:{os.environ['PATH']}")

    def add(self, name, code):
        """``code`` is Python, and finds the arguments in ``words``."""
        record = f"print(json.dumps([{name!r}, *words]), file=open({str(self._log)!r}, 'a'), flush=True)"
        path = self.directory / name
        path.write_text(f"#!{sys.executable} -IS\nimport json, sys\nwords = sys.argv[1:]\n{record}\n{code}\n")
        path.chmod(0o755)

    def calls(self, *names):
        """Return the calls of these programs since this was last asked."""
        lines = self._log.read_text().splitlines() if self._log.exists() else []
        self._log.unlink(missing_ok=True)
        return [call for call in map(json.loads, lines) if call[0] in names]


class _Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_details):
        self.server.requests += 1


class Apt:
    """The real apt, with all its files in one directory, and a mirror on loopback."""

    def __init__(self, monkeypatch, directory):
        self.root, self._served = directory / "apt", directory / "mirror"
        self.lists = self.root / "var/lib/apt/lists"
        for path in (self.lists, self.root / "var/cache/apt", self._served):
            path.mkdir(parents=True)
        for name in ("apt.conf.d", "preferences.d", "sources.list.d"):
            (self.root / "etc/apt" / name).mkdir(parents=True)
        (self.root / "status").touch()
        (self.root / "apt.conf").write_text(
            f'Dir "{self.root}/";\nDir::State::status "{self.root}/status";\n'
            'Acquire::http::Proxy "DIRECT";\nAcquire::Retries "0";\n'
            f'APT::Update::Post-Invoke {{ "touch {self.root}/hook-ran"; }};\n'
        )
        monkeypatch.setenv("APT_CONFIG", str(self.root / "apt.conf"))
        handler = functools.partial(_Handler, directory=self._served)
        self.mirror = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.mirror.requests = 0
        threading.Thread(target=self.mirror.serve_forever, args=[0.01], daemon=True).start()

    def add_source(self, name, packages, *, backports=False, local=False):
        """A ``local`` one is a directory with only a list of packages, as on the hosts of the Molecule scenarios."""
        (directory := self._served / name).mkdir()
        text = _stanzas(packages, "Filename: ./package.deb\nSize: 1")
        (directory / "Packages").write_text(text)
        if not local:
            manual = "NotAutomatic: yes\nButAutomaticUpgrades: yes\n" * backports
            digest = f"SHA256:\n {hashlib.sha256(text.encode()).hexdigest()} {len(text)} Packages\n"
            (directory / "Release").write_text(f"Suite: {name}\nDate: Sat, 01 Jan 2000 00:00:00 UTC\n{manual}{digest}")
        url = f"file:{directory}" if local else f"http://127.0.0.1:{self.mirror.server_port}/{name}"
        (self.root / f"etc/apt/sources.list.d/{name}.list").write_text(f"deb [trusted=yes] {url} ./\n")

    def has_installed(self, packages):
        (self.root / "status").write_text(_stanzas(packages, "Status: install ok installed"))

    def stop_mirror(self):
        self.mirror.shutdown()
        self.mirror.server_close()


def _stanzas(packages, more):
    return "".join(f"Package: {name}\nVersion: {packages[name]}\nArchitecture: all\n{more}\n\n" for name in packages)
