"""An instance's systemd unit: the one that came with Valkey if there is one, and otherwise the collection's own."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._errors import KeyfleetError
from .._files import make_directory, read_bytes, write_atomically
from .._processes import installed_release, server_program
from .._selinux.policy import confines
from .._systemd import Service, find_service, loaded_services, reload_units, stop
from . import texts
from .footprint import Footprint

_UNITS = Path("/etc/systemd/system")
_RUN = ("/run", "/var/run")
_PATHS_DROP_IN = "keyfleet.conf"
_PRESET = Path("/run/systemd/system-preset/00-keyfleet.preset")
"""The role valkey_server has this while it installs packages, and a run that was killed then leaves it."""


def runtime_directory(unix_socket: str | None) -> Path | None:
    """Return the socket's directory relative to /run, if it is there: systemd must then make it at each boot."""
    directory = Path(unix_socket or "/").parent
    return next((directory.relative_to(run) for run in _RUN if Path(run) in directory.parents), None)


def keep_service(footprint: Footprint, params: Mapping[str, Any], writable: Sequence[Path]) -> str:
    """Write the unit if need be, and the drop-in. Return the service's name."""
    service = find_service(params["service"])
    path = _UNITS / f"{service.name}.service"
    program = server_program(params)
    changed = service.needs_reload
    if not _is_set_up(service):
        _require_only_service(service, Path(params["config_file"]))
    if not service.exists or _is_ours(service):
        program = _next_program(path, program) if service.is_running else program
        changed |= footprint.own_file(path, _unit(program, params), 0o644)
    else:
        _require_match(service, program, Path(params["config_file"]))
    drop_in = texts.drop_in(writable, runtime_directory(params["login_unix_socket"]))
    changed |= footprint.own_file(_drop_in(service, _PATHS_DROP_IN), drop_in, 0o644)
    footprint.no_file(_PRESET)
    keep_startup(footprint, service, reload=changed)
    return service.name


def write_successor(
    footprint: Footprint, former: Service, name: str, program: Path, params: Mapping[str, Any], writable: Sequence[Path]
) -> None:
    """Write the collection's own unit, to take the place of a service that is set up. It hides a package's unit."""
    footprint.own_file(_UNITS / f"{name}.service", _unit(program, params), 0o644)
    service = replace(former, name=name)
    paths = (read_bytes(_drop_in(former, _PATHS_DROP_IN)) or b"").decode(errors="replace")
    footprint.own_file(_drop_in(service, _PATHS_DROP_IN), paths, 0o644)
    footprint.own_file(_drop_in(service, "keyfleet-redis.conf"), texts.drop_in(writable, None), 0o644)
    keep_startup(footprint, service, reload=True)


def is_free(service: Service) -> bool:
    """Whether a name can be given to a new unit: it has at most an idle one, of a package or of the collection."""
    is_idle = not service.enabled and service.state in ("inactive", "failed")
    return is_idle and (_is_ours(service) or not os.path.lexists(_UNITS / f"{service.name}.service"))


def keep_runtime_directories(footprint: Footprint, names: Sequence[str], sockets: Sequence[str]) -> None:
    """Have systemd make the directories of these sockets, and leave the rest of the drop-in as it is."""
    service = find_service(names)
    path, directories = _drop_in(service, _PATHS_DROP_IN), list(filter(None, map(runtime_directory, sockets)))
    text = (read_bytes(path) or texts.drop_in([], None).encode()).decode(errors="replace")
    changed = footprint.own_file(path, texts.with_runtime_directories(text, directories), 0o644)
    keep_startup(footprint, service, reload=changed or service.needs_reload)


def keep_startup(footprint: Footprint, service: Service, *, reload: bool) -> None:
    """Let a start and a stop take as long as the data needs, and have systemd read what has changed."""
    if footprint.own_file(_drop_in(service, "keyfleet-startup.conf"), texts.STARTUP, 0o644) or reload:
        footprint.changes.append("reload systemd")
        if not footprint.check_mode:
            reload_units()


def stop_service(params: Mapping[str, Any], check_mode: bool) -> bool:
    """Return whether it was running."""
    if not params["service"]:
        raise KeyfleetError("stop is set without service. Name the service.")
    service = find_service(params["service"])
    if service.state in ("inactive", "failed"):
        return False
    if not _is_ours(service):
        _require_match(service, server_program(params), Path(params["config_file"]))
    if not check_mode:
        stop(service.name)
    return True


def own_unit(service: Service) -> Path | None:
    """Return the unit's file, if the collection wrote it."""
    return _UNITS / f"{service.name}.service" if _is_ours(service) else None


def program_drop_in(service: Service) -> Path:
    """Return where upgrade names another program. Drop-ins apply in the order of their names, and this must be last."""
    return _drop_in(service, "zz-keyfleet-program.conf")


@contextlib.contextmanager
def stock_services_disabled() -> Iterator[None]:
    """A package that is new on the machine would enable its service, which has no password."""
    make_directory(_PRESET.parent, 0o755)
    write_atomically(_PRESET, b"disable valkey*\n", mode=0o644)
    try:
        yield
    finally:
        _PRESET.unlink(missing_ok=True)


def _next_program(unit: Path, declared: Path) -> Path:
    """Only upgrade takes a running server to another data format, as any crash would otherwise do out of turn."""
    found = re.search(r"^ExecStart=(\S+)", (read_bytes(unit) or b"").decode(errors="replace"), re.MULTILINE)
    present = Path(found[1]) if found else declared
    if present == declared:
        return declared
    old, new = installed_release(present), installed_release(declared)
    return present if old and new and not (old.loads_data_of(new) and new.loads_data_of(old)) else declared


def _unit(program: Path, params: Mapping[str, Any]) -> str:
    mode = ["--sentinel"] if params["kind"] == "sentinel" else []
    command = [str(program), params["config_file"], *mode, "--daemonize", "no"]
    return texts.unit(command, params["owner"], params["group"], confined=confines(program))


def _is_ours(service: Service) -> bool:
    return (read_bytes(_UNITS / f"{service.name}.service") or b"").startswith(texts.MARKER.encode())


def _is_set_up(service: Service) -> bool:
    return _drop_in(service, _PATHS_DROP_IN).exists()


def _drop_in(service: Service, name: str) -> Path:
    return _UNITS / f"{service.name}.service.d" / name


def _require_match(service: Service, program: Path, config_file: Path) -> None:
    """Refuse somebody else's unit if it runs another program or file, since the declared one would be ignored.

    Once the service is set up, another program is one that upgrade has yet to replace.
    """
    if service.masked:
        raise KeyfleetError(f"The service {service.name} is masked. Run 'systemctl unmask {service.name}'.")
    for word in map(Path, service.command):
        other_program = word.name == program.name and word.parent.resolve() != program.parent.resolve()
        if (other_program and not _is_set_up(service)) or (
            word.suffix == ".conf" and word.resolve() != config_file.resolve()
        ):
            raise KeyfleetError(
                f"The service {service.name} runs '{' '.join(service.command[:2])}', not '{program} {config_file}'. "
                f"Declare the paths that it uses.{_way_around(service)}"
            )


def _require_only_service(service: Service, config_file: Path) -> None:
    """A second service would start the same server again, fail for ever, and take the first one's socket with it."""
    for other in loaded_services():
        runs_it = str(config_file) in other.command or str(config_file.resolve()) in other.command
        is_server = runs_it and Path(other.command[0]).name.startswith(("valkey", "redis"))
        if is_server and other.name != service.name and (other.enabled or other.state not in ("inactive", "failed")):
            raise KeyfleetError(
                f"The service {other.name} runs '{' '.join(other.command[:2])}' already, and {service.name} would be a "
                f"second one for that file. Declare {other.name}, and the paths that it uses.{_way_around(other)}"
            )


def _way_around(service: Service) -> str:
    if _is_set_up(service):
        return " The collection cannot move a server that it has set up to another file or service."
    return (
        f" Or, if it is not needed, run 'systemctl disable --now {service.name}', and name a service that does not "
        "exist yet to have one written."
    )
