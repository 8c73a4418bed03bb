"""A generated password's way through a rotation. Pure."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from .._errors import KeyfleetError

STEPS = ("add", "ready", "switch", "unswitch", "remove", "abort")
STAGES = ("added", "ready", "switched")

# A step at a stage at which it comes too early, and the step that must come first.
_TOO_EARLY = {
    ("ready", None): "add",
    ("switch", None): "add",
    ("switch", "added"): "ready",
    ("remove", "added"): "ready",
    ("abort", "switched"): "unswitch",
}


@dataclass(frozen=True)
class Secret:
    """``next`` and ``stage`` are set while a rotation is open, and ``since`` from when clients may move."""

    current: str = field(repr=False)
    next: str | None = field(default=None, repr=False)
    stage: str | None = None
    since: str | None = None
    opened_by: str | None = None
    created: str | None = None
    """When ``current`` was made, or became the only one. An earlier release did not record that."""

    @property
    def for_clients(self) -> str | None:
        return self.next if self.stage in ("ready", "switched") else self.current


def advance(name: str, secret: Secret, step: str, *, fresh: str, now: str, opened_by: str | None = None) -> Secret:
    """Return the secret after a step, which is the same if the step has been passed. ``fresh`` is a new password."""
    first = _TOO_EARLY.get((step, secret.stage))
    if first:
        state = f"its rotation is at the stage '{secret.stage}'" if secret.stage else "no rotation is open"
        raise KeyfleetError(f"The step '{step}' is out of order for '{name}': {state}. Run the step '{first}' first.")
    if step == "abort":
        return Secret(secret.current, created=secret.created)
    if step == "remove":
        return Secret(secret.next, created=now) if secret.next else secret
    moves = {
        ("add", None): replace(secret, next=fresh, stage="added", opened_by=opened_by),
        ("ready", "added"): replace(secret, stage="ready", since=now),
        ("switch", "ready"): replace(secret, stage="switched"),
        ("unswitch", "switched"): replace(secret, stage="ready"),
    }
    return moves.get((step, secret.stage), secret)
