"""Specs and observed states for a fleet of any size, stamped from one spec and from recorded inspections.

The recording holds results of valkey_info on real servers. The addresses are only text: nothing dials them.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from plugins.module_utils._cluster.compact import compact
from plugins.module_utils._cluster.slots import split
from plugins.plugin_utils._inventory.reading import Reading
from plugins.plugin_utils._model.adoption import record_of
from plugins.plugin_utils._model.parsing import parse, to_json
from plugins.plugin_utils._model.spec import HostSpec, Kind

Data = dict[str, Any]
States = dict[Kind, Data]
"""The results of valkey_info on one host."""

RECORDING = Path(__file__).with_name("inspections.json")
MODES = ("standalone", "replication", "sentinel", "cluster")
SENTINELS = ["a", "b", "c"]
USERS = [
    {"name": f"app{number}", "rules": f"+@read +@write -@dangerous ~app{number}:*", "passwords": [f"{number:032}"]}
    for number in range(20)
]

_ADDRESS = "first.invalid"


def variables(mode: str) -> Data:
    """Return the variables of the host 'a', without valkey_. The others differ from it in name and address."""
    watchers = {"topology_sentinels": SENTINELS} if mode == "sentinel" else {}
    # The recorded hosts have a build of their own, so no package manager is asked.
    server = {"server_address": _ADDRESS, "server_install": False}
    return {**server, "acl_users": USERS, "topology_mode": mode, **watchers}


def names(hosts: int) -> list[str]:
    return [*SENTINELS, *(f"host{number}" for number in range(len(SENTINELS), hosts))]


def specs(first: HostSpec, hosts: int) -> list[HostSpec]:
    text, stamped = to_json(replace(first, users=())), []
    for name in names(hosts):
        spec = json.loads(text.replace(_ADDRESS, f"{name}.invalid"))
        if name not in SENTINELS:
            spec["instances"].pop("sentinel", None)
            spec["topology"]["sentinel_port"] = None
        stamped.append(replace(parse(HostSpec, spec), name=name, users=first.users))
    return stamped


def registered_spec(spec: HostSpec) -> Data:
    """Return what valkey_spec registers."""
    return asdict(Reading.of(spec))


def registered(run: str, label: str, results: Mapping[Kind, Data]) -> Data:
    """Return what valkey_apply registers for one call on each instance."""
    outcomes = [{"label": label, "kind": kind, "result": result} for kind, result in results.items()]
    return {"run": run, "outcomes": json.dumps(outcomes)}


def bare(fleet: Sequence[HostSpec]) -> list[States]:
    """Return each host's states before the first run."""
    recorded = json.loads(RECORDING.read_text())
    return [{kind: _state(recorded["bare"], host, kind) for kind in host.instances} for host in fleet]


def settled(fleet: Sequence[HostSpec], store: Mapping[str, Any]) -> list[States]:
    """Return each host's states when site has nothing left to do. As in a run, no two hosts share an object."""
    recorded, mode = json.loads(RECORDING.read_text()), fleet[0].topology.mode
    root = {key: store["ca"][key] for key in ("fingerprint", "certificate")}
    recorded["settled"]["tls_files"].update(authorities=store["ca"]["roots"], trust=store["trust"], root=root)
    recorded["settled"]["rehearsal"]["files"]["certificate"]["root"] = root["fingerprint"]
    shards = {"standalone": len(fleet), "cluster": len(fleet) // 2}.get(mode, 1)
    listing = json.dumps(_cluster_nodes(recorded["cluster"]["nodes"][0], fleet, shards) if mode == "cluster" else [])
    states = []
    for index, host in enumerate(fleet):
        own = {kind: _state(recorded["settled"], host, kind) for kind in host.instances}
        for state in own.values():
            state["record"] = asdict(record_of(host))
        own["server"]["replication"] = _replication(recorded, fleet, index, shards)
        if mode == "cluster":
            own["server"]["cluster"] = compact(_cluster_view(recorded["cluster"], json.loads(listing), index))
        if "sentinel" in own:
            links = {"primary": _place(fleet[0]), "known_replicas": [_place(each) for each in fleet[1:]]}
            view = {**recorded["sentinel"], **links, "replicas": len(fleet) - 1, "peers": len(SENTINELS) - 1}
            own["sentinel"].update(replication=None, sentinel={host.topology.sentinel_name: view})
        states.append(own)
    return states


def _state(recorded: Data, host: HostSpec, kind: Kind) -> Data:
    state: Data = json.loads(json.dumps(recorded))
    state["host"]["machine"] = f"machine of {host.name}"
    state["service"]["name"] = host.instances[kind].services[0]
    if host.topology.mode == "standalone":
        del state["rehearsal"]["link"]
    return state


def _place(host: HostSpec) -> Data:
    return {"host": host.address, "port": host.tls.port}


def _replication(recorded: Data, fleet: Sequence[HostSpec], index: int, shards: int) -> Data:
    """The first hosts are the primaries, and the others follow them in turn."""
    if index >= shards:
        return {**recorded["replica"], "primary": _place(fleet[index % shards])}
    replicas = [{**recorded["primary"]["replicas"][0], **_place(each)} for each in fleet[index + shards :: shards]]
    return {**recorded["primary"], "replicas": replicas}


def _cluster_nodes(recorded: Data, fleet: Sequence[HostSpec], shards: int) -> list[Data]:
    ranges = split(shards)
    return [
        {
            **recorded,
            "id": _node_id(index),
            "address": f"2001:db8::{index + 1:x}",
            "hostname": host.address,
            "port": host.tls.port,
            "plaintext_port": 0,
            "bus_port": host.topology.bus_port,
            "flags": ["primary" if index < shards else "replica"],
            "primary_id": None if index < shards else _node_id(index % shards),
            "slots": ranges[index : index + 1],
        }
        for index, host in enumerate(fleet)
    ]


def _node_id(index: int) -> str:
    """As hard to compress as a real one."""
    return hashlib.sha256(str(index).encode()).hexdigest()[:40]


def _cluster_view(recorded: Data, nodes: list[Data], index: int) -> Data:
    myself = nodes[index]
    myself["flags"].insert(0, "myself")
    return {
        **recorded,
        **{key: myself[key] for key in ("id", "primary_id", "slots")},
        "role": myself["flags"][1],
        "primary_link": "up" if myself["primary_id"] else None,
        "config_epoch": index + 1,
        "state": "ok",
        "nodes": nodes,
    }
