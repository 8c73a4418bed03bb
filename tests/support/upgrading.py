"""Fleets on loopback that can be upgraded: a stand-in for systemd that obeys unit files, and builds to move between."""

import contextlib
import json
import re
import shlex
import subprocess
import time
from unittest import mock

from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import parse_info
from ansible_collections.keyfleet.valkey.plugins.module_utils._upgrade import way_back
from tests.support.playbooks_in_process import AS_A_SERVICE, Fleet, passed
from tests.support.servers import BUILDS
from tests.support.shapes import APP

QUICK = {"repl-diskless-sync": "no", "cluster-node-timeout": 5000}
EXITS = 'echo "FATAL: this build is broken" >&2; exit 1'
CANNOT_LINK = 'set -- "$@" --primaryauth wrong --save "3600 1"'


class Systemd:
    """A start does not wait, and a change of a file counts only after daemon-reload."""

    def __init__(self, host, packaged):
        """With ``packaged``, the directory of a build, the host has units for that. Otherwise site writes them."""
        self._units, self._loaded, self._stopped = host.server.directory / "units", {}, set()
        servers = {host.unit: host.enabled and host.server, "valkey-sentinel": host.sentinel}
        self._servers = {name: server for name, server in servers.items() if server}
        self.starts = []
        self._units.mkdir()
        for name, server in self._servers.items() if packaged else ():
            command = shlex.join([f"{packaged}/valkey-server", str(server.conf), *server.arguments])
            (self._units / f"{name}.service").write_text(f"[Service]\nExecStart={command}\n")
        self("daemon-reload")
        as_this_machine = host.as_this_machine

        @contextlib.contextmanager
        def with_its_own_copies():
            with as_this_machine(), mock.patch.object(way_back, "_COPIES", host.server.directory / "copies"):
                yield

        host.systemctl, host.as_this_machine = self, with_its_own_copies

    def __call__(self, verb, *arguments):
        if verb == "daemon-reload":
            self._loaded = {path.stem: self._read(path) for path in self._units.glob("*.service")}
            return ""
        name = arguments[-1].removesuffix(".service")
        if name not in self._loaded:
            return "LoadState=not-found"
        server, (files, command) = self._servers[name], self._loaded[name]
        if verb in ("stop", "restart"):
            server.stop()
            self._stopped.add(name)
        if verb in ("start", "restart") and not _runs(server):
            server.executable, _conf, *server.arguments = command.split()
            server.launch(**AS_A_SERVICE)
            self._stopped.discard(name)
            self.starts.append((time.monotonic(), name))
        state = "active" if _runs(server) else "failed" if server.process and name not in self._stopped else "inactive"
        return (
            f"UnitFileState=enabled\nActiveState={state}\nExecStart={{ argv[]={command} ; }}\n"
            f"FragmentPath={files[0]}\nDropInPaths={' '.join(map(str, files[1:]))}"
        )

    def _read(self, unit):
        files = [unit, *sorted(self._units.glob(f"{unit.name}.d/*.conf"))]
        return files, re.findall(r"^ExecStart=(.*)", "".join(path.read_text() for path in files), re.M)[-1]


def _runs(server):
    return server.process and server.process.poll() is None


def build(fleet, name, version, fault=""):
    """Return a directory with that version, which runs the shell's ``fault`` at every start but a trial's."""
    directory, real = fleet.directory / "builds" / name, BUILDS / version
    directory.mkdir(parents=True, exist_ok=True)
    # The server names itself by its first argument.
    start = f'exec -a "$0" {real}/bin/valkey-server'
    if loader := next((real / "lib").glob("ld-linux*"), None):
        start = f'exec {loader} --argv0 "$0" --library-path {real}/lib {real}/lib/valkey-server'
    scripts = {
        "valkey-server": f'case $1 in *trial.conf|-*) ;; *) {fault} ;; esac\n{start} "$@"',
        "valkey-cli": f'exec {real}/bin/valkey-cli "$@"',
    }
    for program, script in scripts.items():
        (directory / program).write_text(f"#!/bin/bash\n{script}\n")
        (directory / program).chmod(0o755)
    return str(directory)


@contextlib.contextmanager
def running(names, mode, version="8.1", packaged=True, settings=(), **variables):
    """Yield a fleet that site has set up on that version."""
    with Fleet() as fleet:
        old = build(fleet, "old", version)
        variables |= {"acl_users": [APP], "server_bin_dir": old, "server_settings": {**QUICK, **dict(settings)}}
        add = fleet.sentinel_set if mode == "sentinel" else fleet.new
        add(names, **{"topology_mode": mode, "fleet_timeout": 60, **variables})
        for name, host in fleet.hosts.items():
            host.machine = name
            Systemd(host, old if packaged else None)
        passed(fleet.play("site"))
        yield fleet


def info(host):
    return parse_info(host.call("INFO"))


def versions(fleet):
    """Return each data server's version, up to its second number."""
    return {name: info(host)["valkey_version"][:3] for name, host in fleet.hosts.items()}


def findings(fleet, **variables):
    files = fleet.play("audit", audit_fail_on="never", **variables).files
    return json.loads(next(file["content"] for path, file in files.items() if path.endswith("audit.json")))["findings"]


def keys_in(snapshot, version="8.1"):
    """Return how many keys that version reads from a snapshot."""
    options = ["--dir", snapshot.parent, "--dbfilename", snapshot.name, "--port", "0", "--save", ""]
    options += ["--unixsocket", snapshot.with_name("read.sock")]
    command = ["timeout", "60", BUILDS / version / "bin/valkey-server", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            return int(next(found[1] for line in process.stdout if (found := re.search(r"keys loaded: (\d+)", line))))
        finally:
            process.terminate()
