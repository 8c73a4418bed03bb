"""What systemd knows about a service. Needs only the standard library."""

from __future__ import annotations

import contextlib
import pwd
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass

from ._errors import KeyfleetError

_PROPERTIES = "Id,LoadState,ActiveState,UnitFileState,ExecStart,ExecStartPost,NeedDaemonReload,WorkingDirectory,User"
_JUST_SEEN: ContextVar[Service | None] = ContextVar("just_seen", default=None)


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
    working_directory: str
    generated: bool
    """Whether it has no unit file, as under systemd-run or for an init script, so that it cannot be enabled."""
    after_start: list[str]
    """The programs of ExecStartPost, whose failure fails the start."""

    @property
    def is_running(self) -> bool:
        return self.state in ("active", "reloading")


@contextlib.contextmanager
def remembering(service: Service | None) -> Iterator[None]:
    """For work that changes nothing: do not ask systemd again about a service that was just looked at."""
    token = _JUST_SEEN.set(service)
    try:
        yield
    finally:
        _JUST_SEEN.reset(token)


def find_service(names: Sequence[str]) -> Service:
    """Return the first of these services that exists, or else the first."""
    missing = []
    for name in names:
        service = _show(name)
        if service.exists:
            return service
        missing.append(service)
    return missing[0]


def loaded_services() -> list[Service]:
    """Return the services that systemd has in memory, among which are all that are active or enabled."""
    return list(map(_parse, _systemctl("show", f"--property={_PROPERTIES}", "--", "*.service").split("\n\n")))


def executable_places(name: str) -> list[str] | None:
    """Return the only paths below which a hardened service may execute files; None if it may do so anywhere."""
    output = _systemctl("show", "--property=NoExecPaths,ExecPaths", "--", f"{name}.service")
    paths = {key: re.findall(r"/[^\s\"]*", text) for key, _, text in (x.partition("=") for x in output.splitlines())}
    return paths.get("ExecPaths", []) if "/" in paths.get("NoExecPaths", ()) else None


def reload_units() -> None:
    _systemctl("daemon-reload")


def enable(name: str) -> None:
    _systemctl("enable", "--", f"{name}.service")


def enable_now(name: str) -> None:
    """For a service that starts at once."""
    _systemctl("enable", "--now", "--", f"{name}.service")


def disable(name: str) -> None:
    _systemctl("disable", "--", f"{name}.service")


def begin_stop(name: str) -> None:
    """Only ask for it: saving may take long."""
    _systemctl("stop", "--no-block", "--", f"{name}.service")


def start(name: str) -> None:
    """Only ask for it: systemd's own wait need not end."""
    _systemctl("start", "--no-block", "--", f"{name}.service")


def restart(name: str) -> None:
    _systemctl("restart", "--no-block", "--", f"{name}.service")


def reset_failed(name: str) -> None:
    """A service that has failed too often is not started again otherwise."""
    if _show(name).state == "failed":
        _systemctl("reset-failed", "--", f"{name}.service")


def invocation(name: str) -> str:
    """Return a text that is another after each start."""
    return _systemctl("show", "--value", "--property=InvocationID", "--", f"{name}.service").strip()


def waits_to_restart(name: str) -> bool:
    """Whether it is 'activating' only because it has ended, and is to be started again."""
    return _systemctl("show", "--value", "--property=SubState", "--", f"{name}.service").startswith("auto-restart")


def terminate_again(name: str) -> None:
    """systemd sends SIGTERM once, and Valkey goes on serving if it cannot save at that moment."""
    _systemctl("kill", "--kill-who=main", "--signal=SIGTERM", "--", f"{name}.service")


def stop(name: str) -> None:
    _systemctl("stop", "--", f"{name}.service")


def forget_failures(name: str) -> None:
    """Starts that have failed count against the next one, even before systemd has given up."""
    with contextlib.suppress(KeyfleetError):
        _systemctl("reset-failed", "--", f"{name}.service")


def unit_files(name: str) -> list[str]:
    """Return the unit's file, and then its drop-ins in the order in which they apply."""
    output = _systemctl("show", "--property=FragmentPath,DropInPaths", "--", f"{name}.service")
    values = dict(line.split("=", 1) for line in output.splitlines() if "=" in line)
    return f"{values.get('FragmentPath', '')} {values.get('DropInPaths', '')}".split()


def dependants(name: str) -> list[str]:
    """Return the units that need or want a service, other than the targets that start it at boot."""
    output = _systemctl("show", "--property=RequiredBy,BoundBy,WantedBy,UpheldBy,ConsistsOf", "--", f"{name}.service")
    found = re.findall(r"^(?:\w+By|ConsistsOf)=(.*)", output, re.MULTILINE)
    return sorted({unit for line in found for unit in line.split() if not unit.endswith(".target")})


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
    if (seen := _JUST_SEEN.get()) and seen.name == name:
        return seen
    return _parse(_systemctl("show", f"--property={_PROPERTIES}", "--", f"{name}.service"), name)


def _parse(output: str, name: str = "") -> Service:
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
        working_directory=_working_directory(values.get("WorkingDirectory", ""), values.get("User", "")),
        generated=values.get("UnitFileState") in ("generated", "transient"),
        after_start=re.findall(r"^ExecStartPost=.*?argv\[\]=(.*?) ; ignore_errors=no", output, re.MULTILINE),
    )


def _working_directory(setting: str, user: str) -> str:
    """systemctl shows a directory that may be missing with a leading "!", and the user's home as "~"."""
    directory = setting.lstrip("!-")
    if directory == "~":
        with contextlib.suppress(KeyError):
            return pwd.getpwnam(user or "root").pw_dir
    return directory if directory.startswith("/") else "/"


def _systemctl(*arguments: str) -> str:
    try:
        done = subprocess.run(["systemctl", *arguments], capture_output=True, text=True, timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired):
        raise KeyfleetError("systemctl is missing or does not answer. A service needs a host with systemd.") from None
    if done.returncode:
        raise KeyfleetError(f"systemctl {arguments[0]} failed: {done.stderr.strip()} Check that systemd runs here.")
    return done.stdout
