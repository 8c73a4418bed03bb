"""The moment at which an overlap opened, as it is stored and passed between tasks."""

from __future__ import annotations

from datetime import datetime, timezone

from ._errors import KeyfleetError


def now() -> str:
    """Return the present second in ISO 8601, UTC."""
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def parse_since(text: str) -> float:
    """Return a time as seconds since the epoch. One without a zone is UTC."""
    try:
        moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        raise KeyfleetError(f"since: '{text}' is not a time. Write it like 2026-01-31T12:00:00Z.") from None
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
