"""The ways to a server that its own configuration file shows, for one whose unix socket is not there."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from ._config.document import load
from ._config.stored import at_start, path_of
from ._handshake import local_address, outgoing_files
from ._login import Login
from ._node.record import CERTIFICATE_FILE, KEY_FILE
from ._processes import is_server, may_read, port_holders, ports_of, working_directory
from ._reading import read_or_nothing


class Routes:
    """What the file of a login says. Without that file there are no routes."""

    def __init__(self, login: Login) -> None:
        self._login = login
        self._path = Path(str(login.config_file))
        self._values = at_start(load(self._path).entries) if self._path.exists() else {}

    def __iter__(self) -> Iterator[Login]:
        """Yield a login for each way, the best first."""
        values = self._values
        found = replace(self._login, unix_socket=None, config_file=None, by_file=True)
        if (own := path_of(values, "unixsocket")) not in ("", self._login.unix_socket):
            yield replace(found, unix_socket=own)
        found = replace(found, host=local_address(values.get("bind", "")))
        secure, plain = (self._port(name) for name in ("tls-port", "port"))
        if secure:
            yield from self._with_tls(replace(found, port=secure))
        if plain:
            yield replace(found, port=plain)
        # A run that moved a port may have ended before it wrote the file.
        if plain and values.get("tls-cert-file"):
            yield from self._with_tls(replace(found, port=plain))
        for port in self._other_ports(secure, plain):
            yield from self._with_tls(replace(found, port=port))
            yield replace(found, port=port)

    def is_own(self, route: Login, info: Mapping[str, str] | None) -> bool:
        """Whether a server is this file's. One that does not say so is, unless it works in another directory."""
        if info:
            return Path(info.get("config_file", "")).resolve() == self._path.resolve()
        directory = Path(self._values.get("dir", ""))
        if route.unix_socket or not directory.is_absolute():
            return True
        return working_directory(route.port) in (None, directory.resolve())

    def _port(self, name: str) -> int:
        text = self._values.get(name, "0")
        return int(text) if text.isdecimal() and int(text) < 65536 and self._is_safe(int(text)) else 0

    def _is_safe(self, port: int) -> bool:
        """Any account can take a stopped server's port, so no password goes to one that could not run this file."""
        holders = port_holders(port).values()
        return not holders or any(may_read(uid, self._path) for uid in holders)

    def _other_ports(self, *known: int) -> list[int]:
        pid = read_or_nothing(Path(path_of(self._values, "pidfile"))).strip()
        if not (pid.isdecimal() and is_server(pid)):
            return []
        return [port for port in ports_of(pid) if port not in known and self._is_safe(port)]

    def _with_tls(self, route: Login) -> Iterator[Login]:
        """The server's certificate is not verified: it is this node's own, and may have expired."""
        own = outgoing_files(self._values)
        home = self._login.home
        pairs = [(str(Path(home, CERTIFICATE_FILE)), str(Path(home, KEY_FILE)))] if home else []
        if not own["key_password"]:
            pairs.append((own["cert_file"] or "", own["key_file"] or ""))
        secure = replace(route, tls=True, validate_certs=False)
        for certificate, key in pairs:
            if Path(certificate).is_file() and Path(key).is_file():
                yield replace(secure, client_cert=certificate, client_key=key)
        if self._values.get("tls-auth-clients", "yes").lower() != "yes":
            yield secure
