"""What the tests of the certificate and password modules share."""

import json
import os
import stat
import subprocess
import sys
from pathlib import Path

from tests.support.modules import run

COLLECTIONS = Path(__file__).resolve().parents[2] / ".collections"
PASSPHRASE = "the passphrase of the store"
CA_PASSPHRASE = "the passphrase of the CA alone"
NAMES = ["localhost", "127.0.0.1"]


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def snapshot(directory):
    """Differs after any write below a directory, even of the same content."""
    return {path: (path.lstat().st_ino, path.lstat().st_ctime_ns) for path in directory.rglob("*")}


def openssl(*arguments):
    done = subprocess.run(["openssl", *map(str, arguments)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sign(store, csr, **entry):
    order = {"name": "one", "names": NAMES, "csr": csr, **entry}
    return run("valkey_tls_pki", path=store, certificates=[order])["certificates"]["one"]["certificate"]


def run_in_processes(module, count, *, prelude="", **arguments):
    """Return the results of a module in several processes, which are given their arguments at the same moment."""
    name = f"ansible_collections.keyfleet.valkey.plugins.modules.{module}"
    command = [sys.executable, "-c", f"{prelude}\nimport {name} as module\nprint(flush=True)\nmodule.main()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = {**os.environ, "PYTHONPATH": str(COLLECTIONS)}
    processes = [subprocess.Popen(command, env=environment, **pipes) for _ in range(count)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        with process.stdin:
            json.dump({"ANSIBLE_MODULE_ARGS": arguments}, process.stdin, default=str)
    results = []
    for process in processes:
        with process:
            results.append(json.load(process.stdout))
    return results
