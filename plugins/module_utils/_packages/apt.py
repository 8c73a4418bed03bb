"""Asking apt what it would install."""

from __future__ import annotations

import contextlib
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from .._programs import run_program
from .offers import Offers, upstream_version

_POLICY = re.compile(r"^(\S+):\n +Installed: (\S+)\n +Candidate: (\S+)$", re.MULTILINE)
_LOCK_SECONDS = 60
_ASIDE = """Dir::State::lists "{lists}";
Dir::Cache::pkgcache "";
Dir::Cache::srcpkgcache "";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Update::Post-Invoke-Stats;
"""


def ask(required: Sequence[str], optional: Sequence[str], check_mode: bool) -> Offers:
    """The lists are updated only if a required package is missing. If that fails, the old ones answer."""
    names = [*required, *optional]
    with contextlib.ExitStack() as stack:
        options = stack.enter_context(copy_of_lists()) if check_mode else []
        known = _policy(names, options)
        if set(required) <= set(known.installed):
            return known
        problem = update(options)
        offers = _policy(names, options)
    return replace(offers, problem=problem or offers.problem)


def _policy(names: Sequence[str], options: Sequence[str]) -> Offers:
    answer = run_program("apt-cache", *options, "policy", *names)
    rows = _POLICY.findall(answer.output)
    return Offers(
        installed={name: version for name, text, _candidate in rows if (version := upstream_version(text))},
        offered={name: version for name, _installed, text in rows if (version := upstream_version(text))},
        problem=answer.failure,
    )


def update(options: Sequence[str]) -> str | None:
    """On a machine that has just booted, the daily update may hold the lock."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        failure = run_program("apt-get", *options, "--option=APT::Update::Error-Mode=any", "update").failure
        if "Could not get lock" not in (failure or "") or time.monotonic() > deadline:
            return failure
        time.sleep(1)


@contextlib.contextmanager
def copy_of_lists() -> Iterator[list[str]]:
    """Yield the options with which apt leaves the host as it is. A new machine has no lists to predict from."""
    with tempfile.TemporaryDirectory(prefix="keyfleet-apt-", dir="/var/tmp") as directory:
        # apt downloads as an account of its own.
        Path(directory).chmod(0o755)
        lists, settings = Path(directory, "lists"), Path(directory, "apt.conf")
        lists.mkdir()
        for line in shlex.split(run_program("apt-config", "shell", "LISTS", "Dir::State::lists/d").output):
            for path in Path(line.removeprefix("LISTS=")).glob("*_*"):
                shutil.copy2(path, lists, follow_symlinks=False)
        settings.write_text(_ASIDE.format(lists=lists))
        yield [f"--config-file={settings}"]
