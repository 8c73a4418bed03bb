"""The container engine and the image that test hosts boot from.

KEYFLEET_ENGINE chooses podman or docker. KEYFLEET_BASE_IMAGE names a Debian or Ubuntu image to build on; without it
Debian 13 is bootstrapped from the package archive, which needs no image registry. Debian 12 always is.
"""

from __future__ import annotations

import functools
import hashlib
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.collection import ROOT

CACHE = ROOT / ".cache"
SETUP = ROOT / "tools" / "host-image.sh"
# The backports lie in the same archive as the suite that mmdebstrap has just chosen one for.
_ADD_BACKPORTS = """cd "$1/etc/apt" && sed -n 's/ bookworm main/ bookworm-backports main/p' sources.list >backports
cat backports >>sources.list && rm backports"""
SUDO = [] if os.geteuid() == 0 else ["sudo"]


def run(*command: str | Path) -> str:
    """Return a command's output, or end the program with it."""
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout.strip()


def succeeds(*command: str) -> bool:
    return bool(shutil.which(command[0])) and not subprocess.run(command, capture_output=True, check=False).returncode


def install(*packages: str) -> None:
    """Install system packages, saying so first."""
    if not shutil.which("apt-get"):
        sys.exit(f"Install these with your package manager, then run again: {' '.join(packages)}")
    print(f"Installing system packages: {' '.join(packages)}", flush=True)
    # One unreachable third-party source fails the update although the rest is usable.
    succeeds(*SUDO, "apt-get", "update")
    apt = [*SUDO, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
    run(*apt, "install", "-y", "--no-install-recommends", *packages)


@functools.cache
def engine() -> tuple[str, ...]:
    """Return the engine's command. Podman runs as root, since the controller cannot reach rootless containers."""
    name = os.environ.get("KEYFLEET_ENGINE")
    if name == "docker" or (not name and not shutil.which("podman") and succeeds("docker", "info")):
        return ("docker",)
    if not shutil.which("podman"):
        install("podman", "runc", "netavark", "aardvark-dns", "iptables")
    # crun refuses hosts with hybrid cgroups.
    return (*SUDO, "podman", *(["--runtime", "runc"] if shutil.which("runc") else []))


def limits() -> list[str]:
    """Return options that keep a container within this machine's hard limits, which podman's defaults may exceed."""
    options = []
    for name, kind in (("nofile", resource.RLIMIT_NOFILE), ("nproc", resource.RLIMIT_NPROC)):
        hard = resource.getrlimit(kind)[1]
        value = 16384 if hard == resource.RLIM_INFINITY else min(hard, 16384)
        options += ["--ulimit", f"{name}={value}:{value}"]
    return options


def image(debian_12: bool = False) -> str:
    """Return the test hosts' image, building it if its recipe is new. Debian 12 has its Valkey from the backports."""
    base = os.environ.get("KEYFLEET_BASE_IMAGE", "" if shutil.which("apt-get") else "debian:trixie")
    base = "" if debian_12 else base
    digest = hashlib.sha256(SETUP.read_bytes() + base.encode()).hexdigest()[:12]
    tag = f"localhost/keyfleet-host{'-debian-12' if debian_12 else ''}:{digest}"
    if succeeds(*engine(), "image", "inspect", tag):
        return tag
    print(f"Building {tag} from {base or 'the Debian archive'}", flush=True)
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        if base:
            shutil.copy(SETUP, work)
            (work / "Dockerfile").write_text(f"FROM {base}\nCOPY {SETUP.name} /\nRUN sh /{SETUP.name}\n")
            run(*engine(), "build", *limits(), "--tag", tag, work)
        else:
            hooks = [f"--customize-hook=upload {SETUP} /setup.sh", '--customize-hook=chroot "$1" sh /setup.sh']
            suite = [f"--setup-hook={_ADD_BACKPORTS}", "bookworm"] if debian_12 else ["trixie"]
            if not shutil.which("mmdebstrap"):
                install("mmdebstrap", "debian-archive-keyring")
            run(*SUDO, "mmdebstrap", "--variant=minbase", "--skip=cleanup/apt", *hooks, *suite, work / "root.tar")
            run(*engine(), "import", work / "root.tar", tag)
    return tag
