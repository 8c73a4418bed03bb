"""What is lost, or would go wrong, if a service for Valkey takes the place of Redis's."""

from __future__ import annotations

from collections.abc import Sequence

from .._config.stored import on_command_line
from .._errors import KeyfleetError
from .._node.service import is_free
from .._systemd import Service, dependants, find_service, unit_files

_OF_ANY_UNIT = {"daemonize", "sentinel", "supervised"}


def require_replaceable(redis: Service, names: Sequence[str], kind: str) -> list[str]:
    """``names`` are those that Valkey's service may have. Return warnings."""
    valkey = find_service(names[:1])
    if not is_free(valkey):
        variable = "valkey_server_service" if kind == "server" else "valkey_topology_sentinel_service"
        whose = "is Redis's own" if valkey.name == redis.name else "is enabled, running or written by hand"
        raise KeyfleetError(
            f"The service {valkey.name} {whose}, and Valkey needs a new one. Set {variable} to a name that is free."
        )
    if given := sorted(on_command_line(redis.command).keys() - _OF_ANY_UNIT):
        raise KeyfleetError(
            f"The service {redis.name} gives --{', --'.join(given)} on its command line, which Valkey's would lack. "
            "Move that into the configuration file, and run 'systemctl daemon-reload'."
        )
    if others := dependants(redis.name):
        raise KeyfleetError(
            f"{', '.join(others)} would stop with the service {redis.name}, or start it again beside Valkey. Take that "
            "dependency out, and run 'systemctl daemon-reload'."
        )
    drop_ins = [path for path in unit_files(redis.name)[1:] if f"/{redis.name}.service.d/" in path]
    own = ", ".join(path for path in drop_ins if "/keyfleet" not in path)
    return [f"The service {valkey.name} will not have {own}. Give it what it needs of that."] if own else []
