"""What systemd knows about a service. Needs only the standard library."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from ._errors import KeyfleetError


@dataclass(frozen=True)
class Service:
    name: str
    exists: bool
    state: str
    """systemd's ActiveState: active, activating, inactive, failed..."""
    enabled: bool
    masked: bool
    command: list[str]
    needs_reload: bool

    @property
    def is_running(self) -> bool:
        return self.state in ("active", "reloading")


def find_service(names: Sequence[str]) -> Service:
    """Return the first of these services that exists, or else the first."""
    missing = []
    for name in names:
        service = _show(name)
        if service.exists:
            return service
        missing.append(service)
    return missing[0]


def reload_units() -> None:
    _systemctl("daemon-reload")


def enable(name: str) -> None:
    _systemctl("enable", "--", f"{name}.service")


def start(name: str) -> None:
    """Only ask for it: systemd's own wait need not end."""
    _systemctl("start", "--no-block", "--", f"{name}.service")


def stop(name: str) -> None:
    _systemctl("stop", "--", f"{name}.service")


def journal(name: str) -> list[str]:
    """Return a service's recent output, where a server says why it cannot parse its file."""
    command = ["journalctl", f"--unit={name}.service", "--lines=40", "--output=cat", "--since=-10min", "--no-pager"]
    try:
        output = subprocess.run(command, capture_output=True, timeout=10, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return []
    # Of systemd's own lines, only those about a start that never reached the server say anything.
    lines = output.decode(errors="replace").splitlines()
    return [line for line in lines if f"{name}.service" not in line or re.search(r"Failed at step|status=2\d\d", line)]


def _show(name: str) -> Service:
    properties = "Id,LoadState,ActiveState,UnitFileState,ExecStart,NeedDaemonReload"
    output = _systemctl("show", f"--property={properties}", "--", f"{name}.service")
    values = dict(line.split("=", 1) for line in output.splitlines() if "=" in line)
    command = re.search(r"argv\[\]=(.*?) ;", values.get("ExecStart", ""))
    return Service(
        name=values.get("Id", name).removesuffix(".service"),
        exists=values.get("LoadState") != "not-found",
        state=values.get("ActiveState", "inactive"),
        enabled=values.get("UnitFileState") == "enabled",
        masked=values.get("LoadState") == "masked",
        command=command.group(1).split() if command else [],
        needs_reload=values.get("NeedDaemonReload") == "yes",
    )


def _systemctl(*arguments: str) -> str:
    try:
        done = subprocess.run(["systemctl", *arguments], capture_output=True, text=True, timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired):
        raise KeyfleetError("systemctl is missing or does not answer. A service needs a host with systemd.") from None
    if done.returncode:
        raise KeyfleetError(f"systemctl {arguments[0]} failed: {done.stderr.strip()} Check that systemd runs here.")
    return done.stdout
