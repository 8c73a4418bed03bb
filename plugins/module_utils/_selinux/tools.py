"""SELinux's own programs."""

from __future__ import annotations

from pathlib import Path

from .._errors import KeyfleetError
from .._programs import Answer, run_program
from .policy import PORT_TYPE, pattern_for, type_in


def default_type(directory: Path) -> str | None:
    """Return the type that a directory gets from systemd, or when the file system is relabelled."""
    return type_in(_checked(run_program("matchpathcon", "-n", str(directory)), directory))


def label_port(port: int) -> None:
    _checked(_define("port", "--type", PORT_TYPE, "--proto", "tcp", str(port)), f"port {port}")


def set_default_type(directory: Path, name: str) -> None:
    _checked(_define("fcontext", "--type", name, pattern_for(directory)), directory)


def restore(directory: Path) -> None:
    _checked(run_program("restorecon", "-R", str(directory)), directory)


def _define(subject: str, *arguments: str) -> Answer:
    """Older releases of semanage do not change by themselves what is defined already."""
    answer = run_program("semanage", subject, "--add", *arguments)
    defined = "already defined" in (answer.failure or "")
    return run_program("semanage", subject, "--modify", *arguments) if defined else answer


def _checked(answer: Answer, subject: Path | str) -> str:
    if answer.failure:
        raise KeyfleetError(
            f"Cannot label {subject} for SELinux. {answer.failure} Fix that, or install policycoreutils-python-utils "
            "if it is missing, and run again."
        )
    return answer.output
