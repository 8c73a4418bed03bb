"""Restarting an application's services after its files have changed. It has no module of its own."""

from __future__ import annotations

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import _systemd
from .._errors import KeyfleetError
from .._lock import locked
from .._waiting import wait_for
from .files import Place

SPEC: dict[str, Any] = {
    "path": {"type": "path", "required": True},
    "services": {"type": "list", "elements": "str", "default": []},
    "wait_timeout": {"type": "float", "default": 60.0},
}
STAY_UP_SECONDS = 2.0


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    place = Place(Path(params["path"]))
    # Under the lock, so that the mark of a later change is not taken away.
    with locked(place.home):
        due = place.restart_mark.exists()
        if due and not check_mode:
            for name in params["services"]:
                _restart(name, params["wait_timeout"])
            place.restart_mark.unlink()
    return {"changed": due}


def _restart(name: str, seconds: float) -> None:
    """An application's log may hold its password, so it is named and never quoted."""
    advice = f"See 'journalctl -u {name}' there. No later host was restarted; the same command goes on from here."
    earlier = _systemd.invocation(name)
    _systemd.reset_failed(name)
    _systemd.restart(name)

    def obstacle() -> str | None:
        started, service = _systemd.invocation(name), _systemd.find_service([name])
        if started in ("", earlier) and service.state != "failed":
            return f"it is still {service.state} from before"
        if service.state == "activating" and not _systemd.waits_to_restart(name):
            return "it is still starting"
        time.sleep(STAY_UP_SECONDS if service.is_running else 0)
        if not (_systemd.find_service([name]).is_running and _systemd.invocation(name) == started):
            raise KeyfleetError(f"The service {name} did not stay up with its new Valkey files. {advice}", changed=True)
        return None

    wait_for(obstacle, where=f"The service {name}", expected="its restart", seconds=seconds, advice=advice, log=list)
