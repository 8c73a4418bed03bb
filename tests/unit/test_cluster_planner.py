"""The planner's rules, on a model of what nodes report."""

import hashlib
import itertools
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.module_utils._cluster.compact import compact, readable
from ansible_collections.keyfleet.valkey.plugins.module_utils._cluster.slots import parse_range
from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from tests.support.cluster import STAGES, member, successors
from tests.support.cluster_model import after, attempt, fleets, formed, hosts, plan, primary_of


def assert_sound(members, replicas, steps):
    machine = {host.name: host.machine for host in members}
    ranges = {name: parse_range(step["slots"][0]) for name, step in steps.items() if "slots" in step}
    assert len(ranges) == len(members) // (replicas + 1)
    assert [slot for first, last in sorted(ranges.values()) for slot in range(first, last + 1)] == list(range(16384))
    assert {last - first + 1 - 16384 // len(ranges) for first, last in ranges.values()} <= {0, 1}
    assert len({steps[name]["config_epoch"] for name in ranges}) == len(ranges)
    pairs = {name: primary_of(steps[name]) for name in machine.keys() - ranges.keys()}
    assert all(primary in ranges and machine[name] != machine[primary] for name, primary in pairs.items())
    sizes = Counter(pairs.values())
    assert all(sizes[name] >= replicas for name in ranges)
    assert len(set(machine.values())) == 1 or 2 * max(Counter(map(machine.get, ranges)).values()) < len(ranges)
    assert plan(after(members, steps), replicas) == {}


@given(fleets())
def test_a_layout_is_sound_or_none_exists(fleet):
    members, replicas = fleet
    if steps := attempt(members, replicas):
        assert_sound(members, replicas, steps)
        return
    machines, shards = [host.machine for host in members], len(members) // (replicas + 1)
    for choice in set(itertools.combinations(sorted(machines), shards)):
        held, spare = Counter(choice), Counter(machines) - Counter(choice)
        assert any(2 * n >= shards or n * replicas > sum(spare.values()) - spare[m] for m, n in held.items())


@given(fleets())
def test_a_replica_shares_a_zone_only_where_no_exchange_would_help(fleet):
    members, replicas = fleet
    steps = attempt(members, replicas)
    assume(steps and members[0].zone)
    zone = {host.name: host.zone for host in members}
    pairs = [{zone[name], zone[primary_of(step)]} for name, step in steps.items() if primary_of(step)]
    assert all(shared <= pair for shared in pairs if len(shared) == 1 for pair in pairs)


@given(fleets(), st.integers(0, 2), st.randoms(use_true_random=False))
def test_a_formation_stopped_anywhere_is_finished(fleet, stage, random):
    members, replicas = fleet
    steps = attempt(members, replicas)
    assume(steps)
    done = {}
    for name, step in steps.items():
        keys = set(itertools.chain(*STAGES[: stage + random.randint(0, 1)]))
        done[name] = {key: value for key, value in step.items() if key in keys}
    rest = plan(after(members, done), replicas)
    assert not any(done.get(name, {}).keys() & step.keys() for name, step in rest.items())
    assert_sound(members, replicas, {h.name: {**done.get(h.name, {}), **rest.get(h.name, {})} for h in members})


def test_claims_survive_a_reordered_inventory():
    members = hosts(range(6))
    done = {"h1": {key: plan(members)["h1"][key] for key in STAGES[0]}}
    rest = plan(after(members, done)[::-1])
    assert_sound(members, 1, {**rest, "h1": {**done["h1"], **rest.get("h1", {})}})


def test_primaries_spread_over_zones_and_a_thousand_hosts_are_planned():
    members = hosts([n // 2 for n in range(1000)], [f"z{m * 4 // 500}" for m in range(500)])
    steps = plan(members)
    assert_sound(members, 1, steps)
    primaries = [host for host in members if "slots" in steps[host.name]]
    assert set(Counter(host.zone for host in primaries).values()) == {125}
    assert len({host.machine for host in primaries}) == 500


@pytest.mark.parametrize(
    ("members", "replicas", "words"),
    [
        (hosts(range(5)), 1, "takes 6 hosts, but there are 5"),
        (hosts(range(6)), -1, "0 or more"),
        (hosts("aaabbb"), 1, "2 of 3 primaries"),
        (hosts("aabc"), 0, "2 of 4 primaries"),
        (hosts("aaaaaa"), 1, "on one machine needs"),
        (hosts("aaaabc"), 1, "0 of 1 replicas"),
        ([*hosts("abc"), member("x", machine="a", zone="z")], 0, "the same zone"),
        ([*hosts("abc"), member("x", running=True, set_up=True, has_data=True)], 0, "x holds keys"),
        ([*hosts("abc"), member("x", set_up=True, has_data=True)], 0, "x is stopped and has data"),
        (after(hosts("abc"), {"h0": {"slots": ["0-9"]}}), 0, "moves no slots"),
        (after(hosts("abcd"), {"h0": {"slots": ["0-9"]}, "h1": {"meet": [{"host": "h0"}]}})[1:], 0, "not inspected"),
        (after(hosts("abc"), {"h0": {"slots": ["0-16383"]}}), 0, "owns every slot"),
        (formed(hosts("abc"), 0) + formed([member(name) for name in "xyz"], 0), 0, "two separate clusters"),
    ],
)
def test_refusals(members, replicas, words):
    with pytest.raises(KeyfleetError, match=words):
        plan(members, replicas)


def test_one_machine_is_enough_without_replicas():
    assert_sound(hosts("aaa"), 0, plan(hosts("aaa"), 0))


def test_a_partial_run_needs_a_member_and_a_primary_elsewhere():
    with pytest.raises(KeyfleetError, match=r"whole fleet.*include a member"):
        plan(hosts(range(6)), whole=False)
    cluster, late = formed(hosts(range(6))), member("late", machine="0")
    with pytest.raises(KeyfleetError, match="no primary in this run is on another machine"):
        plan([cluster[0], cluster[5], late], whole=False)
    assert primary_of(plan([*cluster[:2], late], whole=False)["late"]) == "h1"
    assert plan(cluster[5:], whole=False) == {}


def test_a_late_host_joins_the_shard_with_fewest_living_replicas():
    members = hosts(range(6))
    cluster = formed(members, failing=["h5"])[:5]
    steps = plan([*cluster, member("late")])
    assert steps.keys() == {"late"}
    assert steps["late"].keys() == {"meet", "replica_of"}
    assert primary_of(steps["late"]) == primary_of(plan(members)["h5"])


def test_the_members_forget_a_rebuilt_replicas_old_id_but_never_an_owner_of_slots():
    def rebuilt(name):
        new = after([member(name)], {})[0].cluster
        new = {**new, "id": "new", "nodes": [{**new["nodes"][0], "id": "new"}]}
        return [replace(h, cluster=new) if h.name == name else h for h in formed(hosts(range(6)), failing=[name])]

    steps = plan(rebuilt("h5"))
    assert steps.pop("h5").keys() == {"meet", "replica_of"}
    assert steps == {f"h{number}": {"forget": ["h5"]} for number in range(5)}
    assert not any("forget" in step for step in (attempt(rebuilt("h0"), 1) or {}).values())
    assert plan(formed(hosts(range(6)), failing=["h5"])[:5]) == {}


def test_stopped_members_wait_for_the_next_inspection():
    cluster = formed(hosts(range(6)))
    stopped = [replace(host, running=False, has_data=True, cluster=None) for host in cluster]
    assert plan(stopped) == plan(stopped[:1], whole=False) == plan(stopped[:2] + cluster[2:]) == {}


def test_the_successor_is_a_healthy_replica():
    members = hosts(range(6))
    heir = next(name for name, steps in plan(members).items() if primary_of(steps) == "h0")
    assert successors(members).in_cluster(formed(members)[0].cluster) == heir
    assert successors(members).in_cluster(formed(members, failing=[heir])[0].cluster) is None
    assert successors(members).in_cluster(formed(members)[5].cluster) is None
    assert successors(members).in_cluster(members[0].cluster) is None


@pytest.mark.parametrize("count", [0, 1, 1000])
def test_a_compact_list_of_nodes_reads_back_whole(count):
    nodes = [{"id": hashlib.sha256(b"%d" % number).hexdigest(), "primary_id": None} for number in range(count)]
    assert list(readable(compact({"nodes": nodes}))["nodes"]) == nodes
