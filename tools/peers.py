"""Puts the programs and collections that the tests try this one against under .cache/peers."""

from __future__ import annotations

import asyncio
import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import rattler

from tools.collection import ROOT
from tools.engine import CACHE, SUDO, install, run, succeeds

PEERS = CACHE / "peers"
VAULT = PEERS / "vault" / "bin" / "vault"
PEBBLE = PEERS / "pebble" / "usr" / "bin" / "pebble"
EXPORTER = PEERS / "exporter" / "usr" / "bin" / "prometheus-redis-exporter"
PROMTOOL = PEERS / "promtool" / "usr" / "bin" / "promtool"
NFT = PEERS / "nftables" / "nft"
AGE = PEERS / "age" / "usr" / "bin" / "age"
NODE = PEERS / "nodejs" / "bin" / "node"
NODE_MODULES = PEERS / "npm" / "node_modules"
COLLECTIONS = PEERS / "collections"
NPM_PINS = ROOT / "tools" / "npm"


def collections(prefix: Path) -> None:
    """Take community.crypto and awx.awx out of the ansible package."""
    wanted = ("ansible_collections/community/crypto/", "ansible_collections/awx/awx/")
    with tempfile.TemporaryDirectory() as directory:
        run(sys.executable, "-m", "pip", "download", "--no-deps", "--dest", directory, "ansible==12.3.0")
        with zipfile.ZipFile(next(Path(directory).glob("*.whl"))) as wheel:
            wheel.extractall(prefix, [name for name in wheel.namelist() if name.startswith(wanted)])


def conda(package: str, prefix: Path) -> None:
    async def install() -> None:
        records = await rattler.solve(["conda-forge"], [package], virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, show_progress=False)

    asyncio.run(install())


def debian(package: str, prefix: Path) -> None:
    """Unpack the distribution's package, without installing it."""
    if not shutil.which("apt-get"):
        sys.exit(
            f"Put the programs of {package} in {prefix / 'usr/bin'}, create {prefix / '.complete'}, and run again."
        )
    with tempfile.TemporaryDirectory() as directory:
        download = ("env", "--chdir", directory, "apt-get", "download", package)
        if not succeeds(*download):
            succeeds(*SUDO, "apt-get", "update")
            run(*download)
        run("dpkg-deb", "--extract", next(Path(directory).glob("*.deb")), prefix)


def promtool(prefix: Path) -> None:
    """conda-forge's prometheus lacks it. Debian 13 has a package for it, and Debian 12 has it with the server."""
    debian("promtool" if succeeds("apt-cache", "show", "promtool") else "prometheus", prefix)


def nftables(prefix: Path) -> None:
    """Unpacked with its libraries, since installing it could change how this machine's container engine filters."""
    for package in ("nftables", "libnftables1", "libnftnl11", "libmnl0", "libxtables12", "libjansson4", "libedit2"):
        debian(package, prefix)
    libraries = ":".join(sorted({str(path.parent) for path in prefix.rglob("lib*.so.*")}))
    (prefix / "nft").write_text(f'#!/bin/sh\nLD_LIBRARY_PATH="{libraries}" exec "{prefix}/usr/sbin/nft" "$@"\n')
    (prefix / "nft").chmod(0o755)
    if not shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin"):
        install("iproute2")


def npm(prefix: Path) -> None:
    for name in ("package.json", "package-lock.json"):
        shutil.copy(NPM_PINS / name, prefix)
    path = f"PATH={NODE.parent}{os.pathsep}{os.environ['PATH']}"
    run("env", path, "npm", "ci", "--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund")


def provide(name: str, fetch: Callable[[Path], None], pins: str = "") -> None:
    """Fetch what is missing, or was fetched with other pins."""
    prefix = PEERS / name
    complete = prefix / ".complete"
    if not complete.exists() or complete.read_text() != pins:
        print(f"Fetching {name}", flush=True)
        shutil.rmtree(prefix, ignore_errors=True)
        prefix.mkdir(parents=True)
        fetch(prefix)
        complete.write_text(pins)


if __name__ == "__main__":
    provide("collections", collections)
    provide("vault", partial(conda, "vault"))
    provide("nodejs", partial(conda, "nodejs >=22"))
    provide("npm", npm, (NPM_PINS / "package-lock.json").read_text())
    provide("pebble", partial(debian, "pebble"))
    provide("age", partial(debian, "age"))
    provide("exporter", partial(debian, "prometheus-redis-exporter"))
    provide("promtool", promtool)
    provide("nftables", nftables)
