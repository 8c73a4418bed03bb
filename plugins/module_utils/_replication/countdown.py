"""When the guard process must end a write pause that no task has ended. Pure; times are seconds on one clock."""

from __future__ import annotations

from collections.abc import Set as AbstractSet

AGREEMENT = 10
"""Seconds for all Sentinels to learn of a promotion, of which they tell each other every two."""
_SLACK = 5


class Countdown:
    """``span`` is the pause to ask of the server, which then runs out by itself at ``expiry``."""

    def __init__(self, start: float, duration: int, replicas: AbstractSet[str]) -> None:
        self.span = duration + AGREEMENT + _SLACK
        self.expiry = start + self.span
        self._deadline = start + duration
        self._staying = replicas

    def due(self, now: float, replicas: AbstractSet[str]) -> bool:
        """A replica that leaves may have been promoted. Until the Sentinels agree, dropped clients would come back."""
        if not self._staying <= replicas:
            self._staying = self._staying & replicas
            self._deadline = max(self._deadline, min(now + AGREEMENT, self.expiry - _SLACK))
        return now >= self._deadline
