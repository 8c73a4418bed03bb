"""Pointing a service at a program. That restarts nothing."""

from __future__ import annotations

import os
from pathlib import Path

from .._errors import KeyfleetError
from .._node.footprint import Footprint
from .._node.service import own_unit, program_drop_in
from .._systemd import Service, reload_units, unit_files
from .unit_text import Unit


def read_unit(service: Service) -> Unit:
    """Return the unit as it is without the drop-in. Refuse one whose program cannot be replaced."""
    own = program_drop_in(service)
    files = [path for path in map(Path, unit_files(service.name)) if path != own and path.exists()]
    texts = {path: path.read_text(errors="replace") for path in files}
    for path in files[1:]:
        if path.name > own.name and Unit.parse([texts[path]]).command:
            raise KeyfleetError(
                f"{path} would overrule {own.name}, which names the new program. Give it a name that sorts before "
                "that one, and run 'systemctl daemon-reload'."
            )
    unit = Unit.parse(texts.values())
    if unit.program is None:
        raise KeyfleetError(
            f"The service {service.name} does not name the server's program in ExecStart, so it cannot be given "
            "another. Name it there, and run 'systemctl daemon-reload'."
        )
    return unit


def point(service: Service, program: Path, *, sentinel: bool, hold: bool = False) -> None:
    """A drop-in is written if the unit has another program; or to ``hold`` this one, even if the unit is changed."""
    unit, footprint = read_unit(service), _footprint()
    # A Sentinel's program has two names. A link to a directory is not followed, as it may lead elsewhere later.
    if unit.program and unit.program.parent == program.parent and not hold:
        footprint.no_file(program_drop_in(service))
    else:
        text = unit.drop_in(program, sentinel=sentinel, can_notify=b"sd_notify" in program.read_bytes())
        footprint.own_file(program_drop_in(service), text, 0o644)
    if footprint.changes or service.needs_reload:
        reload_units()


def point_for_good(service: Service, program: Path, cli: Path, *, sentinel: bool) -> None:
    """Leave the collection's own unit and the instance's ``cli`` as site writes them for this program."""
    footprint, former = _footprint(), read_unit(service).program
    if path := own_unit(service):
        footprint.own_file(path, path.read_text().replace(f"ExecStart={former} ", f"ExecStart={program} "), 0o644)
        reload_units()
    point(service, program, sentinel=sentinel)
    text = cli.read_text() if cli.exists() else ""
    if client := next((word for word in text.split() if word.startswith("/") and word.endswith("-cli")), None):
        footprint.own_file(cli, text.replace(f" {client} ", f" {program.with_name('valkey-cli')} "), 0o700)


def _footprint() -> Footprint:
    return Footprint((os.geteuid(), os.getegid()), check_mode=False)
