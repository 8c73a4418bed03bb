"""An instance's systemd unit: the one that came with Valkey if there is one, and otherwise the collection's own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .._errors import KeyfleetError
from .._files import read_bytes
from .._systemd import Service, find_service, reload_units, stop
from . import texts
from .footprint import Footprint

_UNITS = Path("/etc/systemd/system")


def runtime_directory(unix_socket: str | None) -> Path | None:
    """Return the socket's directory relative to /run, if it is there: systemd must then make it at each boot."""
    directory = Path(unix_socket or "/").parent
    return next((directory.relative_to(run) for run in ("/run", "/var/run") if Path(run) in directory.parents), None)


def keep_service(footprint: Footprint, params: Mapping[str, Any], writable: Sequence[Path]) -> str:
    """Write the unit if need be, and the drop-in. Return the service's name."""
    service = find_service(params["service"])
    path = _UNITS / f"{service.name}.service"
    program = Path(params["bin_dir"], "valkey-server")
    changed = service.needs_reload
    if not service.exists or _is_ours(service):
        mode = ["--sentinel"] if params["kind"] == "sentinel" else []
        command = [str(program), params["config_file"], *mode, "--daemonize", "no"]
        changed |= footprint.own_file(path, texts.unit(command, params["owner"], params["group"]), 0o644)
    else:
        _require_match(service, program, Path(params["config_file"]))
    drop_in = texts.drop_in(writable, runtime_directory(params["login_unix_socket"]))
    changed |= footprint.own_file(_UNITS / f"{path.name}.d" / "keyfleet.conf", drop_in, 0o644)
    if changed:
        footprint.changes.append("reload systemd")
        if not footprint.check_mode:
            reload_units()
    return service.name


def stop_service(params: Mapping[str, Any], check_mode: bool) -> bool:
    """Return whether it was running."""
    if not params["service"]:
        raise KeyfleetError("stop is set without service. Name the service.")
    service = find_service(params["service"])
    if service.state in ("inactive", "failed"):
        return False
    if not _is_ours(service):
        _require_match(service, Path(params["bin_dir"], "valkey-server"), Path(params["config_file"]))
    if not check_mode:
        stop(service.name)
    return True


def _is_ours(service: Service) -> bool:
    return (read_bytes(_UNITS / f"{service.name}.service") or b"").startswith(texts.MARKER.encode())


def _require_match(service: Service, program: Path, config_file: Path) -> None:
    """Refuse somebody else's unit if it runs another program or file, since the declared one would be ignored."""
    if service.masked:
        raise KeyfleetError(f"The service {service.name} is masked. Run 'systemctl unmask {service.name}'.")
    for word in map(Path, service.command):
        other_program = word.name == program.name and word.parent.resolve() != program.parent.resolve()
        if other_program or (word.suffix == ".conf" and word.resolve() != config_file.resolve()):
            raise KeyfleetError(
                f"The service {service.name} runs '{' '.join(service.command[:2])}', not '{program} {config_file}'. "
                "Declare the paths that it uses, or name a service that does not exist yet, to have one written."
            )
