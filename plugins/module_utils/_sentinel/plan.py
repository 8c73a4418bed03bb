"""What one run of valkey_sentinel changes, how that is shown, and the refusals that hold running or stopped. Pure."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._config.names import is_secret
from .._errors import KeyfleetError
from .._replication.address import Address, is_name
from .declared import Declared


@dataclass
class Outcome:
    running: bool
    primary: Address | None = None
    pending: list[str] = field(default_factory=list)
    """The plain directives that wait for a stop, an edit and a start."""
    warnings: list[str] = field(default_factory=list)
    before: dict[str, str] = field(default_factory=dict)
    after: dict[str, str] = field(default_factory=dict)

    def note(self, name: str, before: object, after: object) -> None:
        """Record a change for the diff, without its secrets. None stands for absence."""
        secret = is_secret(name) or name in ("auth-pass", "sentinel-pass")
        for side, value, age in ((self.before, before, "old"), (self.after, after, "new")):
            if value is not None:
                side[name] = f"<{age} secret>" if secret else str(value)

    def result(self) -> dict[str, Any]:
        return {
            "changed": bool(self.before or self.after),
            "running": self.running,
            "login_changed": not self.after.keys().isdisjoint(("auth-pass", "sentinel-pass")),
            "monitoring": self.primary is not None,
            "primary": self.primary.as_dict() if self.primary else None,
            "restart_required": bool(self.pending),
            "pending_restart": sorted(self.pending),
            "diff": {"before": self.before, "after": self.after},
            "warnings": self.warnings,
        }


def require_one_set(name: str, monitored: Collection[str], where: str) -> None:
    """Refuse a new name beside another: two names for the same nodes would fail them over against each other."""
    if monitored and name not in monitored:
        other = min(monitored)
        raise KeyfleetError(
            f"{where} monitors '{other}', not '{name}', and a second set is not added. Keep the name '{other}'; or, to "
            f"rename the set, send SENTINEL REMOVE {other} to every Sentinel, run again, and give clients the new name."
        )


def require_resolvable(declared: Declared, own: Mapping[str, str], primary: Address | None) -> None:
    """Refuse host names while Sentinel takes only IP addresses. ``own`` holds its values before this run."""
    values = {**own, **declared.own}
    for host in (values.get("announce-ip"), primary.host if primary else None):
        if host and is_name(host) and values["resolve-hostnames"].lower() != "yes":
            raise KeyfleetError(
                f"'{host}' is a host name, and Sentinel takes only IP addresses while hostnames is off. Set "
                "'hostnames: true' on every Sentinel, or give an IP address."
            )
