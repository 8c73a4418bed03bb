"""Asking rpm what is installed, and dnf what it would install."""

from __future__ import annotations

from collections.abc import Sequence

from .._programs import run_program
from .offers import Offers, upstream_version

_FORMAT = "%{name} %{version}\n"


def ask(required: Sequence[str], optional: Sequence[str]) -> Offers:
    """dnf, which contacts the repositories, is asked only if a required package is missing."""
    names = [*required, *optional]
    installed = _versions(run_program("rpm", "--query", "--queryformat", _FORMAT, *names).output)
    if set(required) <= set(installed):
        return Offers(installed, {})
    answer = run_program("dnf", "--quiet", "repoquery", "--latest-limit=1", "--queryformat", _FORMAT, *names)
    return Offers(installed, _versions(answer.output), answer.failure)


def _versions(output: str) -> dict[str, str]:
    """Other lines are left out, such as rpm's about a package that is not installed."""
    rows = (words for words in map(str.split, output.splitlines()) if len(words) == 2)
    return {name: version for name, text in rows if (version := upstream_version(text))}
