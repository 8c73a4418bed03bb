"""All that differs between the nodes' operating systems."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from .spec import Kind

Need = Literal["server", "sentinel", "cryptography", "client", "semanage"]
"""What a package is installed for."""


@dataclass(frozen=True)
class Platform:
    os: Sequence[str]
    """Matched against ID and ID_LIKE in /etc/os-release."""
    manager: str
    packages: Mapping[Need, str]
    services: Mapping[Kind, str]
    sources: Mapping[str, str]
    """How to get a Valkey that is new enough, by ID and VERSION_ID. The entry without a name is for all others."""
    socket_root: str | None = None
    """The only directory below which its SELinux policy lets Valkey make a socket."""
    sudo_finds_cli: bool = True
    """Whether sudo's secure_path has /usr/local/bin."""


_LIBRARIES: Mapping[Need, str] = {"client": "python3-redis", "cryptography": "python3-cryptography"}

PLATFORMS = (
    Platform(
        os=("debian", "ubuntu"),
        manager="apt",
        packages={"server": "valkey-server", "sentinel": "valkey-sentinel", **_LIBRARIES},
        services={"server": "valkey-server", "sentinel": "valkey-sentinel"},
        sources={
            "debian 12": "Add bookworm-backports, which has Valkey 8.0, to apt's sources.",
            "": "Add a repository that has it. Debian 13 does, and so does universe on Ubuntu 24.04 and later.",
        },
    ),
    Platform(
        os=("rhel", "fedora", "centos"),
        manager="dnf",
        packages={"server": "valkey", "sentinel": "valkey", "semanage": "policycoreutils-python-utils", **_LIBRARIES},
        services={"server": "valkey", "sentinel": "valkey-sentinel"},
        sources={"": "Enable a repository that has it, such as AppStream of the latest release of version 9 or 10."},
        socket_root="/run/valkey",
        sudo_finds_cli=False,
    ),
)


def platform_of(os: Sequence[str]) -> Platform | None:
    return next((each for each in PLATFORMS if set(each.os) & set(os)), None)
