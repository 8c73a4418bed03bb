"""The operator's passwords on a node, and their way through a rotation.

The overlap is written before the server knows its new password, and deleted before the server forgets one. The
password file moves only between two passwords that the server has. So a run may end anywhere.
"""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from .._acl.user import generate_password
from .._errors import KeyfleetError
from .._files import encode_document, read_bytes, read_document
from .footprint import Footprint
from .record import OVERLAP_FILE, PASSWORD_FILE

STEPS = ("add", "switch", "remove", "abort")

_FORMAT = 1
_REMEDY = f"Delete it, which keeps only the password in {PASSWORD_FILE}, and run again."
# A step at a stage at which it comes too early, and the step that must come first.
_TOO_EARLY = {
    ("switch", None): "add",
    ("switch", "added"): "add",
    ("remove", "added"): "add",
    ("remove", "ready"): "switch",
}


@dataclass(frozen=True)
class Overlap:
    """``since`` is when both passwords were first proved."""

    old: str = field(repr=False)
    new: str = field(repr=False)
    since: str | None = None


@dataclass(frozen=True)
class Operator:
    """``password`` is the one that everything logs in with."""

    password: str = field(repr=False)
    overlap: Overlap | None = None

    @property
    def passwords(self) -> list[str]:
        both = [self.overlap.old, self.overlap.new] if self.overlap else []
        return list(dict.fromkeys([self.password, *both]))

    @property
    def stage(self) -> str | None:
        if self.overlap is None:
            return None
        if self.password == self.overlap.new:
            return "switched"
        return "ready" if self.overlap.since else "added"

    def proved(self, now: str) -> Operator:
        return replace(self, overlap=self.overlap and replace(self.overlap, since=self.overlap.since or now))

    def describe(self) -> dict[str, str | None]:
        return {"stage": self.stage, "since": self.overlap.since if self.overlap else None}


def advance(operator: Operator, step: str | None, where: str) -> Operator:
    """Return the operator as a step leaves it, before any proof."""
    first = _TOO_EARLY.get((step or "", operator.stage))
    if first:
        state = f"the rotation is at the stage '{operator.stage}'" if operator.stage else "no rotation is open"
        raise KeyfleetError(
            f"operator_step '{step}' is out of order on {where}: {state}. Run '{first}' first, with the server running."
        )
    if operator.overlap is None:
        overlap = Overlap(operator.password, generate_password()) if step == "add" else None
        return Operator(operator.password, overlap)
    outcomes = {
        "switch": Operator(operator.overlap.new, operator.overlap),
        "remove": Operator(operator.overlap.new),
        "abort": Operator(operator.overlap.old),
    }
    return outcomes.get(step or "", operator)


def load(home: Path) -> Operator | None:
    """Return what is stored in an instance's directory, or None before the first run."""
    password = (read_bytes(home / PASSWORD_FILE) or b"").decode("utf-8-sig", "replace").strip()
    document = read_document(home / OVERLAP_FILE, _FORMAT, _REMEDY)
    if document is None:
        return Operator(password) if password else None
    if not all(isinstance(document.get(key), str) and document[key] for key in ("old", "new")):
        raise KeyfleetError(f"{home / OVERLAP_FILE} is damaged: it lacks a password. {_REMEDY}")
    return Operator(password or document["old"], Overlap(document["old"], document["new"], document.get("since")))


def is_cut_short(home: Path) -> bool:
    """Whether the password file is only the start of what was written, and so too weak to give to a server."""
    content = read_bytes(home / PASSWORD_FILE) or b""
    return not content.endswith(b"\n") and 0 < len(content) < len(generate_password())


def save(footprint: Footprint, home: Path, operator: Operator) -> None:
    footprint.own_file(home / PASSWORD_FILE, f"{operator.password}\n", 0o600)
    if operator.overlap:
        footprint.own_file(home / OVERLAP_FILE, encode_document(asdict(operator.overlap), _FORMAT).decode(), 0o600)
    else:
        footprint.no_file(home / OVERLAP_FILE)
