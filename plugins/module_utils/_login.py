"""Where a server is and who logs in to it: the options that all modules share."""

from __future__ import annotations

import codecs
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ._errors import KeyfleetError, LoginError
from ._limits import PASSWORD
from ._reading import read_bounded

CONNECTION_SPEC: dict[str, Any] = {
    "login_host": {"type": "str", "default": "localhost"},
    "login_port": {"type": "int", "default": 6379},
    "login_unix_socket": {"type": "path"},
    "login_config_file": {"type": "path"},
    "login_user": {"type": "str"},
    "login_password": {"type": "str", "no_log": True},
    "login_password_file": {"type": "path", "no_log": False},
    "tls": {"type": "bool"},
    "ca_cert": {"type": "path"},
    "client_cert": {"type": "path"},
    "client_key": {"type": "path", "no_log": False},
    "validate_certs": {"type": "bool", "default": True},
    "timeout": {"type": "float", "default": 10.0},
}


@dataclass(frozen=True)
class Login:
    """Where a server is and who logs in to it."""

    host: str = "localhost"
    port: int = 6379
    unix_socket: str | None = None
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    password_file: str | None = None
    tls: bool = False
    ca_cert: str | None = None
    client_cert: str | None = None
    client_key: str | None = None
    validate_certs: bool = True
    timeout: float = 10.0
    config_file: str | None = None
    """The file that says where the server is, if nothing listens at ``unix_socket``."""
    home: str | None = None
    """The directory that may hold the operator's certificate."""
    by_file: bool = False
    """Whether this address was found in the server's own file, and so is on this host."""

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Login:
        """Read the options of CONNECTION_SPEC, refusing combinations in which one would be ignored."""
        options = {name.removeprefix("login_"): params[name] for name in CONNECTION_SPEC}
        files = [name for name in ("ca_cert", "client_cert", "client_key") if params[name]]
        if params["tls"] is None:
            options["tls"] = bool(files)
        if options["password"] is not None and options["password_file"]:
            raise KeyfleetError("login_password and login_password_file are both set. Give one of them.")
        if options["user"] and options["password"] is None and not options["password_file"]:
            raise KeyfleetError("login_user is set without a password. Add login_password or login_password_file.")
        if options["unix_socket"] and options["tls"]:
            raise KeyfleetError("A unix socket has no TLS. Remove login_unix_socket, or tls and the certificates.")
        if options["config_file"] and options["tls"]:
            raise KeyfleetError("login_config_file says how TLS is used. Remove it, or tls and the certificates.")
        if files and not options["tls"]:
            raise KeyfleetError(f"{files[0]} is set although tls is false. Remove one of them.")
        if options["client_key"] and not options["client_cert"]:
            raise KeyfleetError("client_key is set without client_cert. Add the certificate.")
        for name in files:
            if not Path(params[name]).is_file():
                raise KeyfleetError(f"{name}: {params[name]} is not a file on the host that runs this task.")
        return cls(**options, home=str(Path(options["password_file"]).parent) if options["password_file"] else None)

    @property
    def address(self) -> str:
        """The server's name in messages."""
        return self.unix_socket or self.config_file or f"{self.host}:{self.port}"

    def read_password(self) -> str | None:
        """Return the password; a file's line ending and byte order mark are not part of it."""
        if not self.password_file:
            return self.password
        try:
            content = read_bounded(Path(self.password_file), PASSWORD)
        except OSError as error:
            raise LoginError(
                f"Cannot read login_password_file {self.password_file}: {error.strerror}. Check the path and become."
            ) from None
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise LoginError(f"login_password_file {self.password_file} is in UTF-16. Save it as UTF-8.")
        return content.decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
