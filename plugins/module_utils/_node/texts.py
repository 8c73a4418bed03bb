"""The text of the files that valkey_node writes: keyfleet-cli and systemd units. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from shlex import join, quote

from .._config.syntax import join_arguments
from .._connection import Login
from .record import CERTIFICATE_FILE, DEFAULT_INSTANCE, KEY_FILE, OPERATOR, PASSWORD_FILE

MARKER = "# Written by keyfleet.valkey, which undoes edits."


@dataclass(frozen=True)
class Ports:
    """Where an instance may be found, in the order in which keyfleet-cli looks."""

    sockets: Sequence[str]
    host: str
    tls: int
    plain: int


def dispatcher(root: Path) -> str:
    """Return keyfleet-cli, which is shared by a machine's instances."""
    return f"""#!/bin/sh
{MARKER}
# Usage: keyfleet-cli [--instance NAME] [--sentinel] [valkey-cli arguments]
root={quote(str(root))} instance={DEFAULT_INSTANCE} kind=server
while :; do
    case $1 in
    --instance) instance=${{2:?needs a name}}; shift 2 ;;
    --sentinel) kind=sentinel; shift ;;
    *) break ;;
    esac
done
[ -x "$root/$instance/$kind/cli" ] && exec "$root/$instance/$kind/cli" "$@"
if [ -d "$root/$instance/$kind" ]; then
    echo "keyfleet-cli: only root may use the operator account. Run it with sudo." >&2
else
    echo "keyfleet-cli: instance '$instance' has no $kind here. The instances are:" $(ls "$root") >&2
fi
exit 2
"""


def instance_cli(program: Path, login: Login, home: Path, ports: Ports | None) -> str:
    """Return the script that logs in to one instance. The password goes by environment, which ps does not show."""
    target = ["-s", login.unix_socket] if login.unix_socket else ["-h", login.host, "-p", str(login.port)]
    if login.tls:
        files = {"--cacert": login.ca_cert, "--cert": login.client_cert, "--key": login.client_key}
        target += ["--tls", *(word for option, path in files.items() if path for word in (option, path))]
        target += [] if login.validate_certs else ["--insecure"]
    choice = _choose_way(program, home, ports) if ports else f'set -- {join(target)} "$@"'
    return f"""#!/bin/sh
{MARKER}
{choice}
REDISCLI_AUTH=$(cat {quote(str(home / PASSWORD_FILE))}) || exit 2
export REDISCLI_AUTH VALKEYCLI_AUTH="$REDISCLI_AUTH"
exec {quote(str(program))} --user {OPERATOR} -e "$@"
"""


def _choose_way(program: Path, home: Path, ports: Ports) -> str:
    """Only an instance that once had no socket has the certificate, so no other's password goes to a port."""
    certificate = str(home / CERTIFICATE_FILE)
    adopted = f"[ -e {quote(certificate)} ]"
    ways = [(f"[ -S {quote(socket)} ]", ["-s", socket]) for socket in ports.sockets]
    if ports.tls:
        pair = ["--cert", certificate, "--key", str(home / KEY_FILE)]
        secure = ["-h", ports.host, "-p", str(ports.tls), "--tls", "--insecure", *pair]
        ways.append((f"{adopted} && timeout 5 {join([str(program), *secure])} PING </dev/null >/dev/null 2>&1", secure))
    if ports.plain:
        ways.append((adopted, ["-h", ports.host, "-p", str(ports.plain)]))
    branches = "".join(f'if {test}; then\n    set -- {join(words)} "$@"\nel' for test, words in ways)
    return f'{branches}se\n    echo "keyfleet-cli: the instance does not answer. Start it." >&2\n    exit 1\nfi'


def first_configuration(unix_socket: str | None) -> str:
    """Return a configuration file for an instance that has none. It opens no port."""
    socket = f"{join_arguments(['unixsocket', unix_socket])}\n" if unix_socket else ""
    return f"# keyfleet.valkey edits this file by key and keeps all other lines.\nport 0\n{socket}"


def unit(command: Sequence[str], owner: str, group: str) -> str:
    """Return a service for a Valkey that came without one. It is not Type=notify, as many builds cannot notify."""
    return f"""{MARKER}
[Unit]
Description=Valkey (%N)
After=network-online.target
Wants=network-online.target

[Service]
ExecStart={" ".join(command)}
User={owner}
Group={group}
Restart=always
# Saving a large data set must not be cut short.
TimeoutStopSec=infinity
LimitNOFILE=65535
CapabilityBoundingSet=
NoNewPrivileges=true
PrivateDevices=true
PrivateTmp=true
PrivateUsers=true
ProtectHome=true
ProtectSystem=strict
RestrictAddressFamilies=AF_INET AF_INET6 AF_UNIX

[Install]
WantedBy=multi-user.target
"""


def drop_in(writable: Sequence[Path], runtime: Path | None) -> str:
    """Return what any unit needs for these paths to work, and for the files that Valkey rewrites to stay private."""
    lines = [MARKER, "[Service]", "UMask=007", *(f"ReadWritePaths=-{path}" for path in writable)]
    if runtime:
        lines += [f"RuntimeDirectory={runtime}", "RuntimeDirectoryPreserve=yes"]
    return "\n".join(lines) + "\n"
