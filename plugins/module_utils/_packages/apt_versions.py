"""Choosing, unpacking and installing one version of some packages with apt."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from .._programs import require_success, run_program
from .apt import copy_of_lists, update
from .versions import Choice, fits

_INSTALL = ("install", "--yes", "--no-remove", "--no-install-recommends", "--allow-downgrades")
_KEEP_FILES = ("--force-confdef", "--force-confold")
_SECONDS = 1800


def choose(required: Sequence[str], related: Sequence[str], wanted: str | None, check_mode: bool) -> Choice:
    """Those of the ``related`` packages that are installed move too."""
    with _lists(check_mode) as options:
        problem = update(options)
        policy = run_program("apt-cache", *options, "policy", required[0]).output
        # The table has the newest first. A negative priority forbids a version.
        offered = re.findall(r"^ (?:\*\*\*|   ) (\S+) \d+$", policy, re.MULTILINE)
        fitting = [each for each in offered if fits(each, wanted)] if wanted else _candidate(policy)
        if not fitting:
            return Choice(None, offered, problem=problem)
        version, names = fitting[0], [*required, *_states(related)]
        shown = run_program("apt-cache", *options, "show", *(f"{name}={version}" for name in names)).output
    # Unless it is told, apt takes the newest of a package that must have the same version, and then gives up.
    depends = " ".join(re.findall(r"^(?:Pre-)?Depends:(.*)", shown, re.MULTILINE))
    names = sorted({*names, *re.findall(rf"(\S+) \(= {re.escape(version)}\)", depends)})
    is_installed = _states(names) == dict.fromkeys(names, ("installed", version))
    return Choice(version, offered, [f"{name}={version}" for name in names], is_installed, problem)


def installed_version(names: Sequence[str]) -> str | None:
    return next((version for _state, version in _states(names).values()), None)


def unpack(packages: Sequence[str], directory: Path, check_mode: bool) -> None:
    """Put there the files of the packages, and of all that they would bring along."""
    with _lists(check_mode) as options:
        if check_mode:
            update(options)
        plan = require_success(run_program("apt-get", *options, "--simulate", *_INSTALL, *packages))
        along = re.findall(r"^Inst (\S+) (?:\[\S+\] )?\((\S+)", plan, re.MULTILINE)
        wanted = sorted({*packages, *map("=".join, along)})
        require_success(run_program("apt-get", *options, "download", *wanted, directory=directory, timeout=_SECONDS))
    for archive in sorted(directory.glob("*.deb")):
        require_success(run_program("dpkg-deb", "--extract", str(archive), str(directory)))


def install(packages: Sequence[str], environment: Mapping[str, str]) -> None:
    environment = {**environment, "DEBIAN_FRONTEND": "noninteractive"}
    # apt refuses to work after a dpkg that was killed. If this fails, as on a lock, apt waits or gives the reason.
    run_program("dpkg", *_KEEP_FILES, "--configure", "--pending", environment=environment, timeout=_SECONDS)
    options = ["--option=DPkg::Lock::Timeout=60", *(f"--option=DPkg::Options::={each}" for each in _KEEP_FILES)]
    require_success(run_program("apt-get", *options, *_INSTALL, *packages, environment=environment, timeout=_SECONDS))


def _candidate(policy: str) -> list[str]:
    return re.findall(r"^ +Candidate: (\d\S*)$", policy, re.MULTILINE)


def _states(names: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Return the state and the version of the packages that are installed, if only in part."""
    fields = "--showformat=${Package} ${db:Status-Status} ${Version}\n"
    rows = map(str.split, run_program("dpkg-query", "--show", fields, *names).output.splitlines() if names else ())
    return {row[0]: (row[1], row[2]) for row in rows if row[1] not in ("not-installed", "config-files")}


def _lists(check_mode: bool) -> contextlib.AbstractContextManager[Sequence[str]]:
    return copy_of_lists() if check_mode else contextlib.nullcontext(())
