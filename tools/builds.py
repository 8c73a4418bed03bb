"""Puts the builds that the tests run under .cache/valkey: Valkey in <version>/bin, Redis in redis-<version>/bin."""

from __future__ import annotations

import asyncio
import os
import shutil
import subprocess
from pathlib import Path

import rattler

from tools.collection import ROOT
from tools.engine import CACHE, engine, image, install, limits, run

BUILDS = CACHE / "valkey"
CONDA = {"9.0": "9.0.3", "9.1": "9.1.0", "redis-6.2": "6.2.6", "redis-7.2": "7.2.11", "redis-7.4": "7.4.7"}
DEBIAN = "8.1"
BACKPORT = "8.0"
DEBIAN_12_REDIS = "redis-7.0"

# Debian's build needs newer libraries than this machine may have, so it takes them, and their loader, along.
_EXTRACT = """
set -e
(apt-get update && apt-get install -y {product}-server) >/dev/null 2>&1
mkdir /out && cd /out
cp -L /usr/bin/{product}-server /usr/bin/{product}-cli .
ldd {product}-server {product}-cli | grep -o '/[^ ]*' | sort -u | xargs cp -L -t .
tar -c .
"""
_WRAPPER = """#!/bin/sh
lib=$(dirname "$0")/../lib
exec "$lib"/ld-linux* --library-path "$lib" {options}"$lib/{program}" "$@"
"""
_CHECKER = """#!/bin/sh
lib=$(dirname "$0")/../lib
exec "$lib"/ld-linux* --library-path "$lib" --argv0 "$0" "$lib/{program}" "$@"
"""


def from_conda(product: str, version: str, prefix: Path) -> None:
    async def install() -> None:
        virtual = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [f"{product}-server =={version}"], virtual_packages=virtual)
        await rattler.install(records, prefix, show_progress=False)

    asyncio.run(install())


def from_debian(product: str, host_image: str, prefix: Path) -> None:
    script = _EXTRACT.format(product=product)
    command = [*engine(), "run", "--rm", "--network=none", *limits(), host_image, "sh", "-c", script]
    archive = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    (prefix / "lib").mkdir(parents=True)
    subprocess.run(["tar", "-x", "-C", prefix / "lib"], input=archive, check=True)
    (prefix / "bin").mkdir()
    # The collection asks a Redis where its program is, so that must name the wrapper.
    options = '--argv0 "$0" ' if product == "redis" else ""
    for program in (f"{product}-server", f"{product}-cli"):
        (prefix / "bin" / program).write_text(_WRAPPER.format(program=program, options=options))
        (prefix / "bin" / program).chmod(0o755)


def add_checker(prefix: Path) -> None:
    """Under another name, the server's program checks snapshots. A wrapper has to pass that name on."""
    for server in prefix.glob("lib/*-server"):
        checker = prefix / "bin" / server.name.replace("server", "check-rdb")
        if not checker.exists():
            checker.write_text(_CHECKER.format(program=server.name))
            checker.chmod(0o755)


def build(version: str) -> Path:
    """Return the prefix of a build, fetching it first if need be."""
    prefix = BUILDS / version
    if not (prefix / ".complete").exists():
        product = "redis" if version.startswith("redis-") else "valkey"
        print(f"Fetching {product.title()} {version.removeprefix('redis-')}", flush=True)
        shutil.rmtree(prefix, ignore_errors=True)
        if version in (DEBIAN, BACKPORT, DEBIAN_12_REDIS):
            from_debian(product, image(debian_12=version != DEBIAN), prefix)
        else:
            from_conda(product, CONDA[version], prefix)
        (prefix / ".complete").touch()
    add_checker(prefix)
    return prefix


def server_module() -> Path:
    """Return the tests' own server module, compiling it first if need be."""
    source, library = ROOT / "tests" / "support" / "greeting.c", BUILDS / "greeting.so"
    if not library.exists() or library.stat().st_mtime < source.stat().st_mtime:
        if not (shutil.which("gcc") and Path("/usr/include/stdlib.h").exists()):
            install("gcc", "libc6-dev")
        unfinished = library.with_suffix(f".{os.getpid()}")
        run("gcc", "-shared", "-fPIC", "-Wall", "-Werror", "-o", unfinished, source)
        unfinished.replace(library)
    return library


if __name__ == "__main__":
    for wanted in (DEBIAN, *CONDA, BACKPORT, DEBIAN_12_REDIS):
        build(wanted)
    server_module()
