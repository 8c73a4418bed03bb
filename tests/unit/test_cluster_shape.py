"""The planners of rebalance: which slots move, and which hosts change their roles."""

from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.module_utils._cluster.nodes import own_slots, parse_open_slots
from ansible_collections.keyfleet.valkey.plugins.module_utils._cluster.slots import SLOTS, expand
from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology import cluster_slots
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology.cluster import plan_cluster
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology.cluster_shape import plan_shape
from tests.support.cluster_model import after, attempt, fleets, formed, hosts, primary_of

few = settings(max_examples=40)


@st.composite
def holdings(draw):
    ends = [0, *sorted(draw(st.sets(st.integers(1, SLOTS - 1), min_size=2, max_size=7))), SLOTS]
    return {f"h{number}": set(range(*pair)) for number, pair in enumerate(zip(ends, ends[1:]))}


def applied(held, moves):
    held = {name: set(slots) for name, slots in held.items()}
    for move in moves:
        assert held[move.source] >= set(move.slots)
        held[move.source] -= set(move.slots)
        held.setdefault(move.target, set()).update(move.slots)
    return {name: slots for name, slots in held.items() if slots}


def holdings_of(members):
    return {host.name: expand(host.cluster["slots"]) for host in members if host.cluster["slots"]}


@few
@given(holdings(), st.integers(3, 9))
def test_slots_end_even_by_the_fewest_moves(held, shards):
    primaries = [f"h{number}" for number in range(shards)]
    moves = cluster_slots.even_out(held, primaries)
    result = applied(held, moves)
    assert sorted(result) == primaries
    assert {len(slots) for slots in result.values()} <= {SLOTS // shards, SLOTS // shards + 1}
    sizes = [len(held.get(name, ())) for name in primaries]
    can_stay = sum(min(size, SLOTS // shards) for size in sizes)
    can_stay += min(SLOTS % shards, sum(size > SLOTS // shards for size in sizes))
    assert sum(len(move.slots) for move in moves) == SLOTS - can_stay
    assert cluster_slots.even_out(result, primaries) == []


@few
@given(holdings())
def test_only_an_emptied_primary_gives_slots_and_to_those_that_have_fewest(held):
    moves = cluster_slots.empty(held, ["h0"], sorted(held)[1:])
    result = applied(held, moves)
    assert ({move.source for move in moves}, sorted(result)) == ({"h0"}, sorted(held)[1:])
    assert max(len(result[move.target]) for move in moves) <= min(map(len, result.values())) + 1


@given(st.dictionaries(st.integers(0, SLOTS - 1), st.sampled_from("<>"), max_size=5))
def test_open_slots_are_read_and_are_not_taken_for_owned_ones(marks):
    peer = "b" * 40
    brackets = "".join(f" [{slot}-{arrow}-{peer}]" for slot, arrow in marks.items())
    listing = (
        f"{'a' * 40} ::1:1@2 myself,master - 0 0 1 connected 3-4{brackets}\n{peer} :0@0 master - 0 0 2 connected 5\n"
    )
    states = {"<": "importing", ">": "migrating"}
    assert parse_open_slots(listing) == [{"slot": slot, "state": states[marks[slot]], "peer": peer} for slot in marks]
    assert own_slots(listing) == {3, 4}


@given(fleets(), st.integers(3, 6))
def test_a_shape_is_reached_in_one_round_and_then_stays(fleet, shards):
    bare, replicas = fleet
    steps = attempt(bare, replicas)
    assume(steps)
    members = after(bare, steps)
    try:
        shape = plan_shape(members, holdings_of(members), shards, replicas)
    except KeyfleetError as error:
        assume("takes" not in str(error) and "One machine would hold" not in str(error))
        raise
    follows = {name: primary_of(each) for name, each in steps.items()} | dict(shape.follows)
    follows |= dict.fromkeys(shape.primaries)
    for host in shape.promoted:
        former = follows[host]
        follows = {name: host if former in (name, primary) else primary for name, primary in follows.items()}
        follows[host] = None
    primaries = [name for name, primary in follows.items() if primary is None]
    assert len(primaries) == shards
    done = {name: {"replica_of": {"host": primary}} if primary else {} for name, primary in follows.items()}
    again = plan_shape(after(bare, done), dict.fromkeys(primaries, (0,)), shards, replicas)
    assert (again.emptied, again.detached, again.follows, again.promoted) == ([], [], [], [])


@pytest.mark.parametrize(
    ("machines", "zones", "replicas"),
    [(range(6), None, 1), (range(7), "eeewwwe", 1), ([0, 0, 1, 1, 2, 2], None, 1), (range(9), "abcabcabc", 2)],
)
def test_a_usual_cluster_that_site_has_formed_is_left_alone(machines, zones, replicas):
    members = formed(hosts(machines, zones), replicas)
    shape = plan_shape(members, holdings_of(members), 3, replicas)
    assert (shape.follows, shape.promoted) == ([], [])


def test_replicas_leave_the_zone_of_their_shard_and_primaries_a_crowded_one():
    members = formed(hosts(range(6)))
    leaders = list(holdings_of(members))
    first = next(host.name for host in members if host.cluster["primary_id"] == leaders[0])
    zoned = [replace(host, zone="e" if host.name in (*leaders[:2], first) else "w") for host in members]
    assert [primary for _host, primary in plan_shape(zoned, holdings_of(members), 3, 1).follows] == leaders[::2]
    zoned = [replace(host, zone="e" if host.name in leaders else "w") for host in members]
    shape = plan_shape(zoned, holdings_of(members), 3, 1)
    assert (shape.follows, len(shape.promoted)) == ([], 1)


def test_the_shard_that_was_being_emptied_is_the_one_that_goes():
    members = formed(hosts(range(8)))
    held = holdings_of(members)
    held["h1"].pop()
    assert plan_shape(members, held, 3, 1).emptied == ["h1"]


def test_four_shards_on_three_machines_are_refused():
    members = formed(hosts([0, 1, 2]), 0)
    members += [replace(host, name="h3", cluster={**host.cluster, "id": "h3", "slots": []}) for host in members[:1]]
    with pytest.raises(KeyfleetError, match="One machine would hold 2 of 4 primaries"):
        plan_shape(members, holdings_of(members), 4, 0)


def test_site_forms_the_declared_shards_or_refuses():
    steps = plan_cluster(hosts(range(9)), replicas_per_shard=1, whole=True, shards=3)
    assert sorted(Counter(filter(None, map(primary_of, steps.values()))).values()) == [2, 2, 2]
    with pytest.raises(KeyfleetError, match="takes 10 hosts, but there are 9"):
        plan_cluster(hosts(range(9)), replicas_per_shard=1, whole=True, shards=5)


def test_a_host_replaces_a_lost_replica_before_it_waits_for_a_new_shard():
    members, (late, later) = formed(hosts(range(6)), failing=["h5"])[:5], hosts(range(8))[6:]
    steps = plan_cluster([*members, late], replicas_per_shard=1, whole=True, shards=4)
    assert primary_of(steps["h6"])
    steps = plan_cluster([*members, late, later], replicas_per_shard=1, whole=True, shards=4)
    assert sorted(map(bool, map(primary_of, steps.values()))) == [False, True]
