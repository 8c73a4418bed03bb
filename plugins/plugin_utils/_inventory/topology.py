"""The valkey_topology_* variables of one host. Pure."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ...module_utils._errors import KeyfleetError, did_you_mean
from ...module_utils._replication.address import require_host
from ...module_utils._sentinel.declared import parse_tuning
from .._model.spec import TopologySpec, Upstream
from . import values

_SENTINEL = ("sentinel",)
_MODES_OF = {
    "valkey_topology_primary": ("replication", "sentinel"),
    "valkey_topology_upstream": ("replication",),
    "valkey_topology_shards": ("cluster",),
    "valkey_topology_replicas_per_shard": ("cluster",),
    "valkey_topology_zone": ("cluster",),
    "valkey_topology_bus_port": ("cluster",),
    "valkey_topology_sentinels": _SENTINEL,
    "valkey_topology_sentinel_name": _SENTINEL,
    "valkey_topology_sentinel_port": _SENTINEL,
    "valkey_topology_sentinel_quorum": _SENTINEL,
    "valkey_topology_sentinel_settings": _SENTINEL,
    "valkey_acl_sentinel_passwords": _SENTINEL,
    "valkey_acl_replication_passwords": ("replication", "sentinel", "cluster"),
}
_UPSTREAM = {"host": values.text, "port": values.number(1, 65535), "user": values.text, "password": values.password}
_TUNING = {"down-after-milliseconds": "10000", "failover-timeout": "60000", "parallel-syncs": "1"}


def build_topology(
    variables: Mapping[str, Any], name: str, groups: Mapping[str, Collection[str]], unset: Collection[str]
) -> TopologySpec:
    mode = variables["valkey_topology_mode"]
    for variable, modes in _MODES_OF.items():
        if mode not in modes and variable not in unset and variables[variable] not in (None, [], {}):
            raise KeyfleetError(
                f"{variable} has no effect while valkey_topology_mode is {mode}. Remove it, or set the mode to "
                f"{' or '.join(modes)}."
            )
    members = groups.get(variables["valkey_fleet_name"], ())
    primary = variables["valkey_topology_primary"]
    if primary and primary not in members:
        raise KeyfleetError(
            f"valkey_topology_primary: '{primary}' is not in the fleet.{did_you_mean(primary, members)}"
        )
    bus_port = variables["valkey_topology_bus_port"] or variables["valkey_tls_port"] + 10000
    if mode == "cluster" and bus_port > 65535:
        raise KeyfleetError("valkey_tls_port plus 10000 is no port for the cluster bus. Set valkey_topology_bus_port.")
    sentinels = _sentinel_hosts(variables["valkey_topology_sentinels"], members, groups) if mode == "sentinel" else []
    if variables["valkey_topology_sentinel_only"]:
        _check_witness(name, mode, sentinels, primary)
    tuning = _tuning(variables["valkey_topology_sentinel_settings"])
    return TopologySpec(
        mode=mode,
        primary=primary,
        upstream=_upstream(variables),
        shards=variables["valkey_topology_shards"],
        replicas_per_shard=variables["valkey_topology_replicas_per_shard"],
        zone=variables["valkey_topology_zone"],
        bus_port=bus_port,
        sentinel_name=variables["valkey_topology_sentinel_name"],
        sentinel_port=variables["valkey_topology_sentinel_port"] if name in sentinels else None,
        sentinel_count=len(sentinels),
        sentinels_absent=len(set(sentinels) & set(variables["valkey_fleet_absent"])),
        quorum=variables["valkey_topology_sentinel_quorum"] or len(sentinels) // 2 + 1,
        sentinel_settings={**_TUNING, **tuning},
        given_bus_port=variables["valkey_topology_bus_port"],
        given_quorum=variables["valkey_topology_sentinel_quorum"],
        given_sentinel_settings=tuning,
        given_sentinels=sentinels if variables["valkey_topology_sentinels"] else [],
    )


def _check_witness(name: str, mode: str, sentinels: Collection[str], primary: str | None) -> None:
    if mode != "sentinel":
        problem = f"valkey_topology_mode is {mode}. Remove it, or set the mode to sentinel."
    elif name not in sentinels:
        problem = "this host would run nothing. Add it to valkey_topology_sentinels."
    elif name == primary:
        problem = "this host is valkey_topology_primary. Name one with a data server there."
    else:
        return
    raise KeyfleetError(f"valkey_topology_sentinel_only is set, but {problem}")


def _upstream(variables: Mapping[str, Any]) -> Upstream | None:
    given = variables["valkey_topology_upstream"]
    if not given:
        return None
    if variables["valkey_topology_primary"]:
        raise KeyfleetError("valkey_topology_primary and valkey_topology_upstream both name the primary. Keep one.")
    if not given.keys() <= _UPSTREAM.keys():
        raise KeyfleetError(f"valkey_topology_upstream has an unknown key. Use only {', '.join(_UPSTREAM)}.")
    upstream = {}
    for key, parser in _UPSTREAM.items():
        try:
            upstream[key] = parser({"port": 6379, **given}.get(key))
        except ValueError as error:
            raise KeyfleetError(f"valkey_topology_upstream: {key} is not valid. Give it {error}.") from None
    require_host("valkey_topology_upstream: host", upstream["host"])
    return Upstream(**upstream)


def _sentinel_hosts(given: list[str], members: Collection[str], groups: Mapping[str, Collection[str]]) -> list[str]:
    hosts = list(dict.fromkeys(host for word in given for host in groups.get(word, [word])))
    for host in hosts:
        if host not in members:
            raise KeyfleetError(
                f"valkey_topology_sentinels: '{host}' is not in the fleet.{did_you_mean(host, members)} A host that is "
                "to run only a Sentinel belongs in the fleet's group too, with valkey_topology_sentinel_only: true."
            )
    return hosts if given else list(members)


def _tuning(given: Mapping[Any, Any]) -> dict[str, str]:
    try:
        return parse_tuning(given)
    except KeyfleetError as error:
        raise KeyfleetError(str(error).replace("options", "valkey_topology_sentinel_settings", 1)) from None
