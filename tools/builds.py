"""Puts the Valkey builds that the tests run under .cache/valkey/<version>/bin."""

from __future__ import annotations

import asyncio
import shutil
import subprocess
import tempfile
from pathlib import Path

import rattler

from tools.engine import CACHE, engine, image, install, limits, run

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
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_SUITES = ("bookworm", "bookworm-backports")
# An apt with sources, lists and a package state of its own, so that this machine's are left alone.
_APT = """
#clear APT::Update;
Dir::Etc::SourceList "{work}/sources.list";
Dir::Etc::SourceParts "{work}/empty";
Dir::Etc::PreferencesParts "{work}/empty";
Dir::State::Lists "{work}/lists";
Dir::State::Status "/dev/null";
Dir::Cache "{work}";
Dir::Cache::Archives "{work}/archives";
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


def from_debian(prefix: Path) -> None:
    command = [*engine(), "run", "--rm", "--network=none", *limits(), image(), "sh", "-c", _EXTRACT]
    archive = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    (prefix / "lib").mkdir(parents=True)
    subprocess.run(["tar", "-x", "-C", prefix / "lib"], input=archive, check=True)
    _wrap(prefix)


def from_backports(prefix: Path, work: Path) -> None:
    if not _KEYRING.exists():
        install("debian-archive-keyring")
    for name in ("empty", "lists/partial", "archives/partial"):
        (work / name).mkdir(parents=True)
    sources = (f"deb [signed-by={_KEYRING}] http://deb.debian.org/debian {suite} main\n" for suite in _SUITES)
    (work / "sources.list").write_text("".join(sources))
    (work / "apt.conf").write_text(_APT.format(work=work))
    apt = ["apt-get", "--config-file", str(work / "apt.conf")]
    run(*apt, "update")
    run(*apt, "install", "--yes", "--download-only", "--no-install-recommends", "valkey-tools")
    root = work / "root"
    for package in (work / "archives").glob("*.deb"):
        run("dpkg-deb", "--extract", package, root)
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
