"""Which logins failed since a baseline, by ACL LOG and by the counter in INFO. Pure."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._connection import pairs, parse_info
from .connections import parse_client


@dataclass(frozen=True)
class Evidence:
    """The server's count of failed logins, and the entries that its log has had for them, by their id.

    Redis 7.0 has no ids, so there a user's entries count as one. Its count is that of its WRONGPASS replies.
    """

    total: int
    entries: Mapping[int | str, Mapping[str, Any]]

    @classmethod
    def parse(cls, info: str, log: Sequence[list[Any]]) -> Evidence:
        counters, failed = parse_info(info), [entry for entry in map(pairs, log) if entry["reason"] == "auth"]
        if "acl_access_denied_auth" in counters:
            return cls(int(counters["acl_access_denied_auth"]), {entry["entry-id"]: entry for entry in failed})
        by_user: dict[int | str, Mapping[str, Any]] = {}
        for entry in reversed(failed):
            earlier = by_user.get(entry["username"], {}).get("count", 0)
            by_user[entry["username"]] = {**entry, "count": entry["count"] + earlier}
        return cls(int(counters.get("errorstat_WRONGPASS", "0").removeprefix("count=")), by_user)

    def followed_by(self, later: Evidence) -> Evidence:
        """An entry that has been seen still explains its failures after the log has evicted it."""
        return Evidence(later.total, {**self.entries, **later.entries})


def find_failures(baseline: Evidence, latest: Evidence, users: Collection[str]) -> list[dict[str, Any]]:
    """Return the users' new failures, and those that the log cannot attribute, which may be theirs."""
    failures = []
    unexplained = latest.total - baseline.total
    for number, entry in latest.entries.items():
        # A repeat raises the count of an earlier entry, which then describes the latest client.
        before = baseline.entries.get(number, {})
        count = entry["count"] - before.get("count", 0)
        if isinstance(number, str):
            # In a full log, a new entry may have evicted one of the same user. It still shows by its age.
            count = max(count, int(float(entry["age-seconds"]) < float(before.get("age-seconds", 0))))
        unexplained -= count
        if count > 0 and entry["username"] in users:
            peer = parse_client(entry["client-info"])
            failures.append({"user": entry["username"], "address": peer["addr"], "name": peer["name"], "count": count})
    if unexplained > 0:
        failures.append({"user": None, "address": None, "name": None, "count": unexplained})
    return failures
