"""Which of Vault's failures pass by themselves, and how long to wait for that."""

from __future__ import annotations

import random
import time
from email.utils import mktime_tz, parsedate_tz

from .._errors import KeyfleetError

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0
_NO_ACTIVE_NODE = ("active cluster node not found", "no active vault instance found")
_NEEDS_OPERATOR = ("is sealed", "not initialized")
_CHECK_PROXY = "Check Vault's health, and any proxy on the way."


class TransientError(KeyfleetError):
    """A failure that may pass. If ``ambiguous``, Vault may have carried the request out all the same."""

    def __init__(self, message: str, *, ambiguous: bool, retry_after: float = 0) -> None:
        super().__init__(message)
        self.ambiguous = ambiguous
        self.retry_after = retry_after


def transient_advice(status: int, reply: str) -> str | None:
    """Return what to do if such an answer persists, or None if it is final."""
    reply = reply.lower()
    if any(sign in reply for sign in _NEEDS_OPERATOR):
        return None
    if status >= 500 and any(sign in reply for sign in _NO_ACTIVE_NODE):
        return "Vault has no active node: check its cluster."
    return {
        412: "A standby is behind the active node: check Vault's replication, or give the active node as url.",
        429: "Raise the quota in Vault, or run with fewer forks.",
        502: _CHECK_PROXY,
        503: _CHECK_PROXY,
        504: _CHECK_PROXY,
    }.get(status)


def parse_retry_after(header: str) -> float:
    """Return the seconds that the header asks for, as a number or as a date. Anything else asks for none."""
    try:
        date = parsedate_tz(header)
        return max(0.0, mktime_tz(date) - time.time() if date else float(int(header)))
    except (ValueError, OverflowError):
        return 0


class Backoff:
    """The pauses between the attempts at one request."""

    def __init__(self, seconds: int) -> None:
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._pause = _FIRST_PAUSE

    def wait(self, error: TransientError) -> None:
        """Sleep until the next attempt is due, or fail if there is no time for one."""
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise KeyfleetError(f"{error} It did not pass within retry_timeout ({self._seconds} s).") from None
        if error.retry_after > left:
            raise KeyfleetError(
                f"{error} It asks for a wait of {error.retry_after:.0f} s, which would exceed retry_timeout "
                f"({self._seconds} s)."
            ) from None
        # All hosts sign at once, and would otherwise meet the same quota together again.
        time.sleep(min(left, error.retry_after + self._pause * random.uniform(0.5, 1)))
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
