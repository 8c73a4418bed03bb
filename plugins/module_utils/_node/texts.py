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
# These set or may imply NoNewPrivileges, with which older policies keep a service from entering Valkey's domain.
_NOT_UNDER_SELINUX = ("NoNewPrivileges=", "PrivateDevices=", "PrivateUsers=", "RestrictAddressFamilies=")
STARTUP = f"""{MARKER}
[Service]
# Loading or saving a large data set must not be cut short.
TimeoutStartSec=infinity
TimeoutStopSec=infinity

[Install]
# For a unit that lacks this section, and so could not be enabled.
WantedBy=multi-user.target
"""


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
    choice = _choose_way(program, home, ports) if ports else _connect(program, target)
    return f"""#!/bin/sh
{MARKER}
{choice}
REDISCLI_AUTH=$(cat {quote(str(home / PASSWORD_FILE))}) || exit 2
export REDISCLI_AUTH VALKEYCLI_AUTH="$REDISCLI_AUTH"
# At maxclients the server hangs up on a new connection, which may end the client with SIGPIPE (141).
tries=0
until reply=$(connect PING </dev/null 2>&1); do
    case "$? $reply" in 141*|*"max number of clients"*) ;; *) break ;; esac
    [ $tries -gt 0 ] || echo "keyfleet-cli: the server is at maxclients. Waiting 30 s for a client to leave." >&2
    if [ $((tries += 1)) -gt 300 ]; then
        echo "keyfleet-cli: none left. Cut one off with 'ss -K dst CLIENT_ADDRESS sport = :PORT'." >&2
        exit 1
    fi
    sleep 0.1
done
connect "$@"
"""


def _connect(program: Path, target: Sequence[str]) -> str:
    return f'connect() {{ exec {join([str(program), "--user", OPERATOR, "-e", *target])} "$@"; }}'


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
    branches = "".join(f"if {test}; then\n    {_connect(program, words)}\nel" for test, words in ways)
    message = "keyfleet-cli: the instance does not answer. It is stopped, or at maxclients."
    return f'{branches}se\n    echo "{message}" >&2\n    exit 1\nfi'


def first_configuration(unix_socket: str | None, data_dir: str | None) -> str:
    """Return a configuration file for an instance that has none. It opens no port."""
    paths = {"unixsocket": unix_socket, "dir": data_dir}
    lines = "".join(f"{join_arguments([name, path])}\n" for name, path in paths.items() if path)
    return f"# keyfleet.valkey edits this file by key and keeps all other lines.\nport 0\n{lines}"


def unit(command: Sequence[str], owner: str, group: str, *, confined: bool) -> str:
    """Return a service for a Valkey that came without one. It is not Type=notify, as many builds cannot notify."""
    text = f"""{MARKER}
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
    return "".join(line for line in text.splitlines(True) if not (confined and line.startswith(_NOT_UNDER_SELINUX)))


def drop_in(writable: Sequence[Path], runtime: Path | None) -> str:
    """Return what any unit needs for these paths to work, and for the files that Valkey rewrites to stay private."""
    lines = [MARKER, "[Service]", "UMask=007", *(f"ReadWritePaths=-{path}" for path in writable)]
    return with_runtime_directories("\n".join(lines), [runtime] if runtime else [])


def with_runtime_directories(text: str, directories: Sequence[Path]) -> str:
    """Return a drop-in with these directories in place of those that it has."""
    lines = [line for line in text.splitlines() if not line.startswith("RuntimeDirectory")]
    if directories:
        lines += [*(f"RuntimeDirectory={each}" for each in directories), "RuntimeDirectoryPreserve=yes"]
    return "\n".join(lines) + "\n"
