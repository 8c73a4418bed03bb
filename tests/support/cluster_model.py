"""A model of what cluster nodes report, for the planners."""

from dataclasses import replace

from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.module_utils._cluster.slots import parse_range
from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology.cluster import plan_cluster
from tests.support.cluster import member


def hosts(machines, zones=None):
    """One host for each entry, which names its machine."""
    return [member(f"h{n}", machine=str(m), zone=zones and zones[m]) for n, m in enumerate(machines)]


def plan(members, replicas=1, whole=True):
    return plan_cluster(members, replicas_per_shard=replicas, whole=whole)


def primary_of(steps):
    return steps["replica_of"]["host"].removesuffix(".test") if "replica_of" in steps else None


def after(members, done, failing=()):
    """Return the members as observed once the steps in ``done`` are taken."""
    met = {name for name, steps in done.items() if "meet" in steps}
    met |= {done[name]["meet"][0]["host"].removesuffix(".test") for name in met}
    nodes = {}
    for host in members:
        steps = done.get(host.name, {})
        role = "replica" if primary_of(steps) else "primary"
        nodes[host.name] = {
            "id": host.name,
            "address": "",
            "hostname": host.address,
            "port": host.port,
            "plaintext_port": 0,
            "role": role,
            "flags": [role, *["fail"] * (host.name in failing)],
            "link": "connected",
            "primary_id": primary_of(steps),
            "primary_link": "up" if primary_of(steps) and host.name not in failing else None,
            "slots": list(map(parse_range, steps.get("slots", []))),
            "config_epoch": steps.get("config_epoch", 0),
        }
    together = [node for name, node in nodes.items() if name in met]
    views = {name: together if name in met else [{**node, "flags": ["myself"]}] for name, node in nodes.items()}
    return [replace(h, running=True, set_up=True, cluster={**nodes[h.name], "nodes": views[h.name]}) for h in members]


def formed(members, replicas=1, **how):
    return after(members, plan(members, replicas), **how)


@st.composite
def fleets(draw):
    replicas = draw(st.integers(0, 2))
    machines = draw(st.lists(st.integers(0, 6), min_size=3 * (replicas + 1), max_size=16))
    return hosts(machines, draw(st.none() | st.lists(st.sampled_from("abc"), min_size=7, max_size=7))), replicas


def attempt(members, replicas):
    try:
        return plan(members, replicas)
    except KeyfleetError:
        return None
