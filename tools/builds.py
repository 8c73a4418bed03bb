"""Puts the Valkey builds that the tests run under .cache/valkey/<version>/bin."""

from __future__ import annotations

import asyncio
import shutil
import subprocess
import tempfile
from pathlib import Path

import rattler

from tools.engine import CACHE, bootstrap, engine, image, limits, run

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
# The backports lie in the same archive as the suite that mmdebstrap has just chosen one for.
_ADD_BACKPORTS = """cd "$1/etc/apt" && sed -n 's/ bookworm main/ bookworm-backports main/p' sources.list >backports
cat backports >>sources.list"""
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


def from_debian(prefix: Path) -> None:
    command = [*engine(), "run", "--rm", "--network=none", *limits(), image(), "sh", "-c", _EXTRACT]
    archive = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    (prefix / "lib").mkdir(parents=True)
    subprocess.run(["tar", "-x", "-C", prefix / "lib"], input=archive, check=True)
    _wrap(prefix)


def from_backports(prefix: Path, work: Path) -> None:
    bootstrap(
        "--variant=extract", "--include=valkey-tools", f"--setup-hook={_ADD_BACKPORTS}", "bookworm", work / "root.tar"
    )
    root = work / "root"
    root.mkdir()
    run("tar", "-x", "-f", work / "root.tar", "-C", root, "--exclude=./dev")
    (prefix / "lib").mkdir(parents=True)
    for library in root.glob("**/lib/*-linux-*/*.so*"):
        shutil.copy(library, prefix / "lib", follow_symlinks=False)
    # The server is one program under several names, and this package has it under another.
    for source, program in (("valkey-check-rdb", "valkey-server"), ("valkey-cli", "valkey-cli")):
        shutil.copy(root / "usr" / "bin" / source, prefix / "lib" / program)
    _wrap(prefix)


def _wrap(prefix: Path) -> None:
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
        if version == DEBIAN:
            from_debian(prefix)
        elif version == BACKPORT:
            BUILDS.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=BUILDS) as directory:
                work = Path(directory).resolve()
                from_backports(work / version, work)
                (work / version).rename(prefix)
        else:
            from_conda(CONDA[version], prefix)
        (prefix / ".complete").touch()
    return prefix


if __name__ == "__main__":
    for wanted in (DEBIAN, *CONDA, BACKPORT):
        build(wanted)
