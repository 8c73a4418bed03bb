"""The text of the files that valkey_node writes: keyfleet-cli and systemd units. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from shlex import quote

from .._config.syntax import join_arguments
from .._connection import Login
from .record import DEFAULT_INSTANCE, OPERATOR

MARKER = "# Written by keyfleet.valkey, which undoes edits."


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


def instance_cli(program: Path, login: Login, password_file: Path) -> str:
    """Return the script that logs in to one instance. The password goes by environment, which ps does not show."""
    target = ["-s", login.unix_socket] if login.unix_socket else ["-h", login.host, "-p", str(login.port)]
    if login.tls:
        files = {"--cacert": login.ca_cert, "--cert": login.client_cert, "--key": login.client_key}
        target += ["--tls", *(word for option, path in files.items() if path for word in (option, path))]
        target += [] if login.validate_certs else ["--insecure"]
    return f"""#!/bin/sh
{MARKER}
REDISCLI_AUTH=$(cat {quote(str(password_file))}) || exit 2
export REDISCLI_AUTH VALKEYCLI_AUTH="$REDISCLI_AUTH"
exec {" ".join(map(quote, [str(program), *target]))} --user {OPERATOR} -e "$@"
"""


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
