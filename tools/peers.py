"""Puts the programs and collections that the tests try this one against under .cache/peers."""

from __future__ import annotations

import asyncio
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

import rattler

from tools.engine import CACHE, SUDO, run, succeeds

PEERS = CACHE / "peers"
VAULT = PEERS / "vault" / "bin" / "vault"
PEBBLE = PEERS / "pebble" / "usr" / "bin" / "pebble"
COLLECTIONS = PEERS / "collections"


def collections(prefix: Path) -> None:
    """Take community.crypto and awx.awx out of the ansible package."""
    wanted = ("ansible_collections/community/crypto/", "ansible_collections/awx/awx/")
    with tempfile.TemporaryDirectory() as directory:
        run(sys.executable, "-m", "pip", "download", "--no-deps", "--dest", directory, "ansible==12.3.0")
        with zipfile.ZipFile(next(Path(directory).glob("*.whl"))) as wheel:
            wheel.extractall(prefix, [name for name in wheel.namelist() if name.startswith(wanted)])


def vault(prefix: Path) -> None:
    async def install() -> None:
        records = await rattler.solve(["conda-forge"], ["vault"], virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, show_progress=False)

    asyncio.run(install())


def pebble(prefix: Path) -> None:
    """Unpack the distribution's package, without installing it."""
    if not shutil.which("apt-get"):
        sys.exit(f"Put pebble at {PEBBLE}, create {prefix / '.complete'}, and run again.")
    with tempfile.TemporaryDirectory() as directory:
        download = ("env", "--chdir", directory, "apt-get", "download", "pebble")
        if not succeeds(*download):
            succeeds(*SUDO, "apt-get", "update")
            run(*download)
        run("dpkg-deb", "--extract", next(Path(directory).glob("*.deb")), prefix)


def provide(name: str, fetch: Callable[[Path], None]) -> None:
    prefix = PEERS / name
    if not (prefix / ".complete").exists():
        print(f"Fetching {name}", flush=True)
        shutil.rmtree(prefix, ignore_errors=True)
        prefix.mkdir(parents=True)
        fetch(prefix)
        (prefix / ".complete").touch()


if __name__ == "__main__":
    provide("collections", collections)
    provide("vault", vault)
    provide("pebble", pebble)
