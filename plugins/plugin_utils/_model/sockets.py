"""The default places of the unix sockets, on a platform that allows them only below one directory. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from .platforms import platform_of
from .spec import HostSpec, InstanceSpec, Kind
from .state import InstanceState


def place_sockets(spec: HostSpec, states: Mapping[Kind, InstanceState]) -> HostSpec:
    platform = platform_of(states[spec.main.kind].host.os)
    if not (platform and platform.socket_root):
        return spec
    placed = {
        kind: _place(instance, states.get(kind), PurePosixPath(platform.socket_root))
        for kind, instance in spec.instances.items()
        if kind != "server" or "valkey_server_unix_socket" in spec.unset
    }
    return replace(spec, instances={**spec.instances, **placed})


def _place(instance: InstanceSpec, state: InstanceState | None, root: PurePosixPath) -> InstanceSpec:
    """Each keeps a directory of its own, as systemd hands that to the account of the service."""
    usual = PurePosixPath(str(instance.unix_socket))
    if usual.parent == root:
        return instance
    socket = str(root / usual.parent.name / usual.name)
    if state and state.record and state.setup.unixsocket == instance.unix_socket:
        return replace(instance, next_socket=socket)
    return replace(instance, unix_socket=socket, settings={**instance.settings, "unixsocket": socket})
