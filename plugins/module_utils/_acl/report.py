"""The task's result and diff, which count passwords and never show them or their hashes. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .plan import Step
from .user import User


def describe_users(steps: Sequence[Step]) -> dict[str, dict[str, Any]]:
    """Return each user as it is after the run."""
    described = {}
    for step in steps:
        user = step.wanted or User()
        described[step.name] = {
            "state": "present" if step.wanted else "absent",
            "enabled": user.enabled,
            "rules": str(user.rights) if step.wanted else "",
            "password_count": len(user.hashes),
            "nopass": user.nopass,
            "changed": step.changed,
        }
    return described


def make_diff(steps: Sequence[Step], location: str | None, damage: str | None) -> dict[str, str]:
    """Return the changed users before and after. Where only the file differs, it is the file that is shown."""
    before = [f"{location}: {damage}\n"] if damage else []
    after = [f"{location}: written anew\n"] if damage else []
    for step in steps:
        if step.changes_live or step.unsaved:
            old = step.live if step.changes_live else step.saved
            title = f"user {step.name}" if step.changes_live else f"user {step.name} in {location}"
            before.append(_describe(title, old, old))
            after.append(_describe(title, step.wanted if step.changes_live else step.to_save, old))
        if step.lingers or step.revokes:
            before.append(f"connections of {step.name}: open\n")
            after.append(f"connections of {step.name}: closed\n")
    return {"before": "".join(before), "after": "".join(after)}


def _describe(title: str, user: User | None, old: User | None) -> str:
    if user is None:
        return ""
    rules = user.rights if user.readable else "(not understood)"
    return f"{title}\n  enabled: {str(user.enabled).lower()}\n  login: {_login(user, old)}\n  rules: {rules}\n"


def _login(user: User, old: User | None) -> str:
    if user.nopass:
        return "any password (nopass)"
    count = len(user.hashes)
    text = f"{count or 'no'} password{'' if count == 1 else 's'}"
    moves = {"added": user.hashes - old.hashes, "removed": old.hashes - user.hashes} if old else {}
    details = ", ".join(f"{len(hashes)} {verb}" for verb, hashes in moves.items() if hashes)
    return f"{text} ({details})" if details else text
