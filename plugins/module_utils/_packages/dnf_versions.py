"""Choosing, unpacking and installing one version of some packages with dnf."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from .._programs import require_success, run_program
from .versions import Choice

_FORMAT = ("--queryformat", "%{version}-%{release}\n")
_EXTRACT = 'rpm2archive - <"$1" | tar --extract --gzip --file=-'
_SECONDS = 1800


def choose(required: Sequence[str], related: Sequence[str], wanted: str | None, check_mode: bool) -> Choice:
    """Those of the ``related`` packages that are installed move too."""
    name = required[0]
    offers = run_program("dnf", "--quiet", "--refresh", "repoquery", *_FORMAT, name)
    patterns = [f"{name}-{wanted}", f"{name}-{wanted}.*"] if wanted else [name]
    newest = run_program("dnf", "--quiet", "repoquery", "--latest-limit=1", *_FORMAT, *patterns).output.split()
    if not newest:
        return Choice(None, offers.output.split(), problem=offers.failure)
    names = sorted({*required, *(each for each in related if installed_version([each]))})
    is_installed = all(installed_version([each]) == newest[0] for each in names)
    packages = [f"{each}-{newest[0]}" for each in names]
    return Choice(newest[0], offers.output.split(), packages, is_installed, offers.failure)


def installed_version(names: Sequence[str]) -> str | None:
    answers = (run_program("rpm", "--query", *_FORMAT, name) for name in names)
    return next((answer.output.strip() for answer in answers if not answer.failure), None)


def unpack(packages: Sequence[str], directory: Path, check_mode: bool) -> None:
    """Put there the files of the packages, and of all that they would bring along."""
    require_success(run_program("dnf", "download", "--resolve", *packages, directory=directory, timeout=_SECONDS))
    for archive in sorted(directory.glob("*.rpm")):
        require_success(run_program("sh", "-c", _EXTRACT, "sh", str(archive), directory=directory))


def install(packages: Sequence[str], environment: Mapping[str, str]) -> None:
    require_success(run_program("dnf", "--assumeyes", "install", *packages, environment=environment, timeout=_SECONDS))
