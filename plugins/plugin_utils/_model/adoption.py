"""The spec of a host that somebody else set up, fitted to what its inspection observed. Pure.

Until its next restart such a server may lack a socket and an ACL file, and until enable_tls has finished it has ports
that no variable describes. With those written into the spec, every later step treats it like any other.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, cast

from ...module_utils._transport.stages import directives, links_use_tls, stage_of
from .sockets import place_sockets
from .spec import HostSpec, InstanceSpec, Kind, Redis, Stage
from .state import InstanceState, Record, Setup

PATHS = {"dir": "data_dir", "logfile": "log_file", "aclfile": "acl_file", "unixsocket": "unix_socket"}
"""The field of an instance's spec, which is also the end of its variable's name, by directive."""

_READ_ONLY_AT_START = ("aclfile", "unixsocket")
_LEFT_ALONE = {
    # Clients may use the socket. Protected mode would turn peers away for as long as default has no password.
    "server": ("unixsocketperm", "protected-mode"),
    "sentinel": ("unixsocketperm", "bind", "dir", "logfile", "requirepass"),
}


def as_adopted(spec: HostSpec) -> HostSpec:
    """Return the spec without the values that the inventory does not ask for. Applying it twice changes nothing."""
    instances: dict[Kind, InstanceSpec] = {}
    for kind, instance in spec.instances.items():
        dropped = {*_LEFT_ALONE[kind], *(["requirepass"] if spec.default_user == "unmanaged" else [])}
        dropped -= {"protected-mode"} if spec.default_user == "open" else set()
        instances[kind] = replace(instance, settings={k: v for k, v in instance.settings.items() if k not in dropped})
    if sentinel := instances.get("sentinel"):
        # Clients that ask a Sentinel without a login go on doing so until default is locked.
        locked = spec.default_user == "locked"
        instances["sentinel"] = replace(sentinel, data_dir=None, log_file=None, lock_default=locked)
    topology = replace(spec.topology, sentinel_settings=spec.topology.given_sentinel_settings)
    return replace(spec, adopted=True, instances=instances, topology=topology)


def fit(declared: HostSpec, states: Mapping[Kind, InstanceState]) -> HostSpec:
    """Return the spec to work with. A host that the collection set up itself has only its sockets fitted."""
    if (main := states.get(declared.main.kind)) is None:
        return declared
    foreign = main.record is None and bool(main.in_service)
    if foreign and not declared.adopt:
        sentinel = declared.instances.get("sentinel", declared.any_sentinel)
        return replace(declared, instances={**declared.instances, "sentinel": sentinel}, unmanaged=True)
    # A former witness has only its Sentinel's record.
    record = main.record or (states["sentinel"].record if "sentinel" in states else None)
    if not (foreign or (record and record.adopted)):
        return place_sockets(_with_stray_sentinel(declared, main), states)
    spec = as_adopted(declared)
    instances = {kind: _fit_instance(spec, each, states.get(kind)) for kind, each in spec.instances.items()}
    return _fit_bus(replace(spec, instances=instances), main.setup)


def at_stage(spec: HostSpec, kind: Kind, stage: Stage) -> HostSpec:
    """Return the spec with one instance at a stage of enable_tls."""
    return replace(spec, instances={**spec.instances, kind: _at_stage(spec, spec.instances[kind], stage)})


def record_of(spec: HostSpec) -> Record:
    """The node remembers its plaintext ports until they are closed and the inventory no longer asks for one."""
    moving = [each for each in spec.instances.values() if each.stage]
    remembered = spec.tls.plaintext_port or any(each.stage != "removed" for each in moving)
    return Record(
        host=spec.name,
        valkey_fleet_name=spec.fleet.name,
        valkey_tls_port=spec.tls.port,
        valkey_tls_plaintext_port=spec.tls.plaintext_port,
        valkey_tls_client_auth=spec.tls.client_auth,
        valkey_acl_default_user=spec.default_user,
        valkey_tls_certificate_user=spec.tls.certificate_user,
        valkey_topology_mode=spec.topology.mode,
        valkey_server_address=spec.address,
        valkey_topology_bus_port=spec.topology.bus_port if spec.topology.mode == "cluster" else None,
        valkey_topology_sentinel_port=spec.topology.sentinel_port,
        valkey_topology_upstream=bool(spec.topology.upstream),
        adopted=spec.adopted,
        plain_ports={each.kind: each.plain_port or 0 for each in moving if remembered},
    )


def _with_stray_sentinel(spec: HostSpec, main: InstanceState) -> HostSpec:
    """A host that seems bare may be the witness of a set that somebody else made. Its port gives that away."""
    listens = spec.any_sentinel.tls_port in main.host.listening
    suspect = listens and main.record is None and "sentinel" not in spec.instances
    return replace(spec, undeclared=spec.any_sentinel) if suspect else spec


def _fit_instance(spec: HostSpec, instance: InstanceSpec, state: InstanceState | None) -> InstanceSpec:
    if not (state and state.setup.is_known and (state.record or state.in_service)):
        return instance
    setup = state.setup
    instance = replace(
        _fit_redis(_fit_paths(spec, instance, setup), state),
        adopting=spec.adopt and state.running and not state.logged_in,
        open_umask=setup.private_umask is False,
    )
    plain_port = state.record.plain_ports.get(instance.kind) if state.record else setup.plain_port
    if not plain_port:
        return instance
    values = {
        "port": str(setup.plain_port),
        "tls-port": str(setup.tls_port),
        "tls-replication": "yes" if setup.tls_links else "no",
        "tls-cluster": "yes" if setup.tls_cluster else "no",
    }
    stage = cast(Stage, stage_of(values, _is_clustered(spec, instance)))
    return _at_stage(spec, replace(instance, plain_port=plain_port), stage)


def _fit_redis(instance: InstanceSpec, state: InstanceState) -> InstanceSpec:
    """The declared program and service are those of Valkey, so the same inventory fits before and after upgrade."""
    redis, setup = state.record.redis if state.record else None, state.setup
    if state.server and state.server.product != "Redis":
        return instance
    if state.server and setup.unit and setup.executable:
        redis = Redis(setup.unit, str(PurePosixPath(setup.executable).parent))
    if redis is None:
        return instance
    return replace(instance, redis=redis, services=[redis.service], valkey_services=instance.services)


def _fit_paths(spec: HostSpec, instance: InstanceSpec, setup: Setup) -> InstanceSpec:
    """A path that the inventory does not set stays where it is. A missing socket or ACL file waits for a restart."""
    settings, is_server = dict(instance.settings), instance.kind == "server"
    changes: dict[str, Any] = {}
    if is_server and "valkey_server_bind" in spec.unset:
        settings["bind"] = setup.bind
    for name, key in PATHS.items():
        if name not in settings:
            continue
        observed = getattr(setup, name)
        if name in _READ_ONLY_AT_START and not observed:
            del settings[name]
            changes["lacks_socket_or_acl_file"] = True
        elif name == "dir" and setup.may_write_dir is False and "valkey_server_data_dir" in spec.unset:
            # A server that saves nothing may run in any directory, such as /, which is not the collection's to touch.
            del settings[name]
            changes[key] = None
        elif not is_server or f"valkey_server_{key}" in spec.unset:
            settings[name], changes[key] = observed or "", observed or None
    return replace(instance, settings=settings, **changes)


def _at_stage(spec: HostSpec, instance: InstanceSpec, stage: Stage) -> InstanceSpec:
    clustered, plain, secure = _is_clustered(spec, instance), instance.plain_port or 0, instance.tls_port
    closed = secure if stage == "plain" else None
    return replace(
        instance,
        stage=stage,
        settings={**instance.settings, **directives(instance.kind, clustered, stage, plain, secure)},
        link_port=secure if links_use_tls(stage, clustered) else plain,
        ports={name: port for name, port in instance.ports.items() if "plaintext" not in name and port != closed},
    )


def _is_clustered(spec: HostSpec, instance: InstanceSpec) -> bool:
    return instance.kind == "server" and spec.topology.mode == "cluster"


def _fit_bus(spec: HostSpec, setup: Setup) -> HostSpec:
    """The bus stays on the port that follows from the plaintext one."""
    if spec.topology.mode != "cluster" or spec.topology.given_bus_port or not (port := setup.bus_port):
        return spec
    server = replace(
        spec.server,
        settings={**spec.server.settings, "cluster-port": str(port), "cluster-announce-bus-port": str(port)},
        ports={**spec.server.ports, "valkey_topology_bus_port": port},
    )
    return replace(spec, topology=replace(spec.topology, bus_port=port), instances={**spec.instances, "server": server})
