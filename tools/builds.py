"""Puts the Valkey builds that the tests run under .cache/valkey/<version>/bin."""

from __future__ import annotations

import asyncio
import shutil
import subprocess
from pathlib import Path

import rattler

from tools.engine import CACHE, engine, image, limits

BUILDS = CACHE / "valkey"
CONDA = {"9.0": "9.0.3", "9.1": "9.1.0"}
DEBIAN = "8.1"
BACKPORT = "8.0"

# Debian's build needs newer libraries than this machine may have, so it takes them, and their loader, along.
_EXTRACT = """
set -e
(apt-get update && apt-get install -y valkey-server) >/dev/null 2>&1
mkdir /out && cd /out
cp -L /usr/bin/valkey-server /usr/bin/valkey-cli .
ldd valkey-server valkey-cli | grep -o '/[^ ]*' | sort -u | xargs cp -L -t .
tar -c .
"""
_WRAPPER = """#!/bin/sh
lib=$(dirname "$0")/../lib
exec "$lib"/ld-linux* --library-path "$lib" "$lib/{program}" "$@"
"""


def from_conda(version: str, prefix: Path) -> None:
    async def install() -> None:
        virtual = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [f"valkey-server =={version}"], virtual_packages=virtual)
        await rattler.install(records, prefix, show_progress=False)

    asyncio.run(install())


def from_debian(host_image: str, prefix: Path) -> None:
    command = [*engine(), "run", "--rm", "--network=none", *limits(), host_image, "sh", "-c", _EXTRACT]
    archive = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    (prefix / "lib").mkdir(parents=True)
    subprocess.run(["tar", "-x", "-C", prefix / "lib"], input=archive, check=True)
    (prefix / "bin").mkdir()
    for program in ("valkey-server", "valkey-cli"):
        (prefix / "bin" / program).write_text(_WRAPPER.format(program=program))
        (prefix / "bin" / program).chmod(0o755)


def build(version: str) -> Path:
    """Return the prefix of a build, fetching it first if need be."""
    prefix = BUILDS / version
    if not (prefix / ".complete").exists():
        print(f"Fetching Valkey {version}", flush=True)
        shutil.rmtree(prefix, ignore_errors=True)
        if version in (DEBIAN, BACKPORT):
            from_debian(image(debian_12=version == BACKPORT), prefix)
        else:
            from_conda(CONDA[version], prefix)
        (prefix / ".complete").touch()
    return prefix


if __name__ == "__main__":
    for wanted in (DEBIAN, *CONDA, BACKPORT):
        build(wanted)
