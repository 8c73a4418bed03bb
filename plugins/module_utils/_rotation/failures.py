"""Which logins failed since a baseline, by ACL LOG and by the counter in INFO. Pure."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._connection import pairs, parse_info
from .connections import parse_client


@dataclass(frozen=True)
class Evidence:
    """The server's count of failed logins, and the entries that its log has had for them, by their id."""

    total: int
    entries: Mapping[int, Mapping[str, Any]]

    @classmethod
    def parse(cls, info: str, log: Sequence[list[Any]]) -> Evidence:
        entries = {entry["entry-id"]: entry for entry in map(pairs, log) if entry["reason"] == "auth"}
        return cls(int(parse_info(info)["acl_access_denied_auth"]), entries)

    def followed_by(self, later: Evidence) -> Evidence:
        """An entry that has been seen still explains its failures after the log has evicted it."""
        return Evidence(later.total, {**self.entries, **later.entries})


def find_failures(baseline: Evidence, latest: Evidence, users: Collection[str]) -> list[dict[str, Any]]:
    """Return the users' new failures, and those that the log cannot attribute, which may be theirs."""
    failures = []
    unexplained = latest.total - baseline.total
    for number, entry in latest.entries.items():
        # A repeat raises the count of an earlier entry, which then describes the latest client.
        count = entry["count"] - baseline.entries.get(number, {}).get("count", 0)
        unexplained -= count
        if count > 0 and entry["username"] in users:
            peer = parse_client(entry["client-info"])
            failures.append({"user": entry["username"], "address": peer["addr"], "name": peer["name"], "count": count})
    if unexplained > 0:
        failures.append({"user": None, "address": None, "name": None, "count": unexplained})
    return failures
