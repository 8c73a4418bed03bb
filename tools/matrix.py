"""The ends of the supported range, in virtual environments under .cache/matrix.

python -m tools.matrix                        runs the module tests with the newest ansible-core
python -m tools.matrix molecule test -s awx   runs any program of that environment instead
python -m tools.matrix --core 2.16 ...        does the same with another ansible-core
"""

from __future__ import annotations

import argparse
import asyncio
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import rattler

from tools.collection import COLLECTIONS, ROOT, link_collection
from tools.engine import CACHE, run, succeeds

MATRIX = CACHE / "matrix"
# By series of ansible-core: the release to install, and a Python that it runs on.
CORES = {"2.16": ("2.16.20", "3.11"), "2.18": ("2.18.19", "3.11"), "2.22": ("2.22.0", "3.13")}
OLDEST_LIBRARIES = ("cryptography==36.0.0", "redis==3.5.3")


def oldest_target() -> Path:
    """Return an interpreter like that of the oldest supported node."""
    return _environment("target", "3.9", list(OLDEST_LIBRARIES)) / "python"


def refused_controller() -> Path:
    """Return the programs' directory of the newest ansible-core that is too old."""
    return _environment("refused", "3.11", ["--no-compile", "ansible-core==2.15.13"])


def controller(core: str) -> Path:
    """Return the programs' directory of an environment like .venv, but with another ansible-core."""
    release, python = CORES[core]
    pins = (ROOT / "requirements-dev.txt").read_text().splitlines()
    others = [pin for pin in pins if not pin.startswith(("#", "ansible-core==", "resolvelib=="))]
    return _environment(f"controller-{core}", python, [f"ansible-core=={release}", *others])


def _environment(name: str, version: str, requirements: list[str]) -> Path:
    prefix = MATRIX / name
    installed, wanted = prefix / "installed.txt", "\n".join([version, *requirements])
    if not installed.exists() or installed.read_text() != wanted:
        print(f"Installing {prefix} with Python {version}", flush=True)
        run(_find_python(version), "-m", "venv", "--clear", prefix)
        run(prefix / "bin" / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *requirements)
        installed.write_text(wanted)
    return prefix / "bin"


def _find_python(version: str) -> Path:
    # pyenv puts a shim of every version on PATH, and most of them refuse to run.
    return next(python for python in _candidates(version) if succeeds(str(python), "-c", "import ensurepip, ssl, venv"))


def _candidates(version: str) -> Iterator[Path]:
    program = f"python{version}"
    if found := shutil.which(program):
        yield Path(found)
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    yield from sorted(pyenv.glob(f"versions/{version}.*/bin/{program}"))
    asyncio.run(_from_conda(version, MATRIX / program))
    yield MATRIX / program / "bin" / program


async def _from_conda(version: str, prefix: Path) -> None:
    virtual = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [f"python {version}.*"], virtual_packages=virtual)
    await rattler.install(records, prefix, show_progress=False)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--core", choices=CORES, default=max(CORES))
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    link_collection()
    programs = controller(arguments.core)
    environment = {
        "KEYFLEET_VERSIONS": "9.1",
        **os.environ,
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS),
    }
    command = arguments.command or ["pytest", "tests/modules"]
    return subprocess.run(command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
