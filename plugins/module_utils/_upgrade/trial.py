"""The call ``upgrade_trial`` of valkey_apply: starting the new program on a scratch copy of each instance's set-up."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from .._config.document import load
from .._config.stored import effective, on_command_line, path_of
from .._config.syntax import encode, join_arguments
from .._connection import Client, Login, reading_only
from .._errors import KeyfleetError, UnreachableError
from .._files import read_bytes
from .._inspection.stored import as_started_by
from .._node.footprint import look_up
from .._node.record import OPERATOR, PASSWORD_FILE
from .._processes import server_program
from .._servers import Release
from .._systemd import Service, find_service
from .._throwaway import throwaway, without_arguments
from .._waiting import log_reason, log_tail, wait_for
from .packages import unpack
from .pointing import read_unit
from .redis_service import require_replaceable
from .scratch import Scratch

SPEC: dict[str, Any] = {
    **{name: {"type": "str", "required": True} for name in ("bin_dir", "owner", "group")},
    "instances": {
        "type": "list",
        "elements": "dict",
        "required": True,
        "options": {
            **{name: {"type": "str", "required": True} for name in ("kind", "path", "node_dir")},
            **{name: {"type": "list", "elements": "str", "required": True} for name in ("service", "valkey_service")},
            "is_redis": {"type": "bool", "default": False},
        },
    },
    "manager": {"type": "str", "choices": ["apt", "dnf"]},
    "packages": {"type": "list", "elements": "str", "default": []},
}
_SECONDS = 60


@dataclass(frozen=True)
class Subject:
    """An instance, as far as a trial needs to know it."""

    kind: str
    config_file: Path
    node_dir: Path
    service: Service
    account: tuple[int, int]

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Subject:
        account = look_up(options["owner"], options["group"])
        if account is None:
            raise KeyfleetError(f"There is no user '{options['owner']}' with a group '{options['group']}'. Run site.")
        service = find_service(options["service"])
        return cls(options["kind"], Path(options["path"]), Path(options["node_dir"]), service, account)

    def program_in(self, bin_dir: Path) -> Path:
        return server_program({"bin_dir": bin_dir, "product": "valkey", "kind": self.kind})

    def directives(self) -> dict[str, str]:
        return as_started_by(self.service, effective(load(self.config_file).entries))


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Nothing is left on the host, so check mode makes the trial too. Packages are only unpacked."""
    subjects = [Subject.of({**params, **each}) for each in params["instances"]]
    warnings = []
    for subject, options in zip(subjects, params["instances"]):
        read_unit(subject.service)
        if options["is_redis"]:
            warnings += require_replaceable(subject.service, options["valkey_service"], subject.kind)
    bin_dir, environment = Path(params["bin_dir"]), {}
    with contextlib.ExitStack() as stack:
        if params["packages"]:
            root = stack.enter_context(_place_for_programs())
            unpack(params["manager"], params["packages"], root, check_mode)
            bin_dir = root / bin_dir.relative_to("/")
            libraries = {str(path.parent) for path in root.glob("**/lib*.so*")}
            environment = {"LD_LIBRARY_PATH": ":".join(sorted(libraries))} if libraries else {}
        try:
            releases = [try_start(subject.program_in(bin_dir), subject, environment) for subject in subjects]
        except KeyfleetError as error:
            raise KeyfleetError(f"{error} Nothing was upgraded. Fix that, or declare another version.") from None
    return {"changed": False, "release": asdict(releases[0]), "packages": params["packages"], "warnings": warnings}


def try_start(program: Path, subject: Subject, environment: Mapping[str, str]) -> Release:
    """Return what the program turned out to be, once the operator account has logged in to it. It gets no data."""
    with tempfile.TemporaryDirectory(prefix="keyfleet-trial-", dir="/var/tmp") as name, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        scratch = Scratch(Path(name), *_free_ports(), closed.getsockname()[1])
        log = scratch.directory / "trial.log"
        login = Login(
            unix_socket=str(scratch.socket), user=OPERATOR, password_file=str(subject.node_dir / PASSWORD_FILE)
        )
        where = f"In a trial with the configuration, users and modules of the {subject.kind}, the new program"
        releases: list[Release] = []

        def said() -> list[str]:
            entries = load(subject.config_file).entries
            of_modules = [each for each in entries if each.name == "loadmodule" or "." in each.name]
            modules = [[each.name, *each.arguments] for each in of_modules]
            return [without_arguments(text, modules) for text in log_tail(str(log))]

        def silent() -> str | None:
            if (status := process.poll()) is not None:
                raise KeyfleetError(f"{where} ended with status {status}.{log_reason(said())}")
            with contextlib.suppress(UnreachableError), reading_only(), Client(login) as client:
                releases.append(Release.from_info(client.info("server")))
                return None
            return "it does not answer"

        with _started(program, subject, scratch, log, environment) as process:
            wait_for(silent, where=where, expected="it to serve", seconds=_SECONDS, advice="", log=said)
    return releases[0]


@contextlib.contextmanager
def _started(
    program: Path, subject: Subject, scratch: Scratch, log: Path, environment: Mapping[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    command = [str(program), str(_write_files(subject, scratch))]
    command += ["--sentinel"] if subject.kind == "sentinel" else []
    with log.open("wb") as output:
        # Last, since the account could plant links in a directory of its own.
        for path in (*scratch.directory.iterdir(), scratch.directory):
            os.chown(path, *subject.account)
        with throwaway(
            command,
            subject.account,
            seconds=2 * _SECONDS,
            directory=scratch.directory,
            stdin=subprocess.DEVNULL,
            output=output,
            environment=environment,
        ) as process:
            yield process


def _write_files(subject: Subject, scratch: Scratch) -> Path:
    """Return the configuration file. What the service gives on the command line is part of it."""
    values, arguments = subject.directives(), [word for word in subject.service.command if not word.startswith("$")]
    original = [[entry.name, *entry.arguments] for entry in load(subject.config_file).entries]
    original += [[name, *(value.split() or [""])] for name, value in on_command_line(arguments).items()]
    if acl_file := path_of(values, "aclfile"):
        scratch.acl_file.write_bytes(read_bytes(Path(acl_file)) or b"")
    path = scratch.directory / "trial.conf"
    path.write_bytes(encode("".join(f"{join_arguments(words)}\n" for words in scratch.lines(original, values["dir"]))))
    return path


def _free_ports() -> tuple[int, int]:
    with socket.socket() as one, socket.socket() as other:
        for each in (one, other):
            each.bind(("127.0.0.1", 0))
        return one.getsockname()[1], other.getsockname()[1]


@contextlib.contextmanager
def _place_for_programs() -> Iterator[Path]:
    """Hardened hosts mount /var/tmp with noexec."""
    parent = next((each for each in ("/var/tmp", "/var/lib") if not os.statvfs(each).f_flag & os.ST_NOEXEC), "/usr/lib")
    with tempfile.TemporaryDirectory(prefix="keyfleet-packages-", dir=parent) as name:
        Path(name).chmod(0o755)
        yield Path(name)
