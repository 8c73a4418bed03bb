"""Which replicas are promoted to spread a cluster's primaries, against a search of every layout."""

import itertools
import sys
from collections import Counter
from dataclasses import replace

from hypothesis import assume, given
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology.cluster_spread import (
    crowded_machine,
    plan_promotions,
)
from tests.support.cluster_model import after, attempt, fleets, formed, hosts


def shards_of(cluster):
    """Return each primary, followed by its replicas."""
    primaries = [host for host in cluster if host.cluster["slots"]]
    return [[each, *(host for host in cluster if host.cluster["primary_id"] == each.name)] for each in primaries]


def promoted(cluster, heirs):
    """Return the cluster after a failover to each of these hosts."""
    names, views = {host.name for host in heirs}, {}
    for shard in shards_of(cluster):
        (heir,) = [host for host in shard if host.name in names] or shard[:1]
        views |= {host.name: {"slots": [], "primary_id": heir.name, "primary_link": "up"} for host in shard}
        views[heir.name] = {"slots": shard[0].cluster["slots"], "primary_id": None, "primary_link": None}
    return [replace(host, cluster={**host.cluster, **views[host.name]}) for host in cluster]


def risk(primaries):
    """Whether one machine has the votes to stop a failover; then the most that go with a zone, and with a machine."""
    on_machine = max(Counter(host.machine for host in primaries).values())
    in_zone = max(Counter(host.zone or host.machine for host in primaries).values())
    return 2 * on_machine >= len(primaries), in_zone, on_machine


def risk_of(cluster):
    return risk([shard[0] for shard in shards_of(cluster)])


@st.composite
def new_clusters(draw):
    members, replicas = draw(fleets())
    steps = attempt(members, replicas)
    assume(steps)
    return after(members, steps)


@st.composite
def clusters_after_failovers(draw):
    cluster = draw(new_clusters())
    return promoted(cluster, [draw(st.sampled_from(shard)) for shard in shards_of(cluster)])


@given(new_clusters())
def test_a_new_cluster_needs_no_promotion(cluster):
    assert plan_promotions(cluster) == crowded_machine(cluster) == []


@given(clusters_after_failovers())
def test_promotions_reach_the_best_layout_and_then_end(cluster):
    heirs = plan_promotions(cluster)
    spread = promoted(cluster, heirs)
    assert not any(host.cluster["slots"] for host in heirs)
    # Among layouts with equally even zones, one machine may keep a primary more than it would have to.
    exact = 2 if cluster[0].zone else 3
    assert risk_of(spread)[:exact] == min(map(risk, itertools.product(*shards_of(cluster))))[:exact]
    assert bool(heirs) == (risk_of(spread) < risk_of(cluster))
    assert plan_promotions(spread) == []


def three_machines_after_one_failover():
    cluster = formed(hosts("aabbcc"))
    return promoted(cluster, shards_of(cluster)[0][1:])


def test_one_failover_on_three_machines_crowds_one_and_is_taken_back():
    cluster = three_machines_after_one_failover()
    first, second = crowded_machine(cluster)
    assert first.machine == second.machine
    assert [host.name for host in plan_promotions(cluster)] == ["h0"]


def test_a_zone_is_relieved_although_the_first_of_two_promotions_gains_nothing():
    members = hosts(range(6), "bcbcac")
    steps = {f"h{n}": {"slots": [slots]} for n, slots in enumerate(["0-9", "10-19", "20-16383"])}
    steps |= {f"h{n + 3}": {"replica_of": {"host": f"h{n}"}} for n in range(3)}
    cluster = after(members, steps)
    assert sorted(shard[0].zone for shard in shards_of(promoted(cluster, plan_promotions(cluster)))) == [*"abc"]


def test_four_times_the_hosts_in_zones_take_four_times_the_calls():
    def calls_for(count):
        cluster, events = formed(hosts([n // 2 for n in range(count)], "abc" * count)), Counter()
        sys.setprofile(lambda _frame, event, _argument: events.update([event]))
        try:
            assert plan_promotions(cluster) == []
        finally:
            sys.setprofile(None)
        return events["call"] + events["c_call"]

    assert calls_for(240) / calls_for(60) < 4.4


def test_a_replica_that_is_out_of_step_is_not_promoted():
    first, *others = three_machines_after_one_failover()
    cluster = [replace(first, cluster={**first.cluster, "primary_link": "down"}), *others]
    heirs = plan_promotions(cluster)
    assert "h0" not in [host.name for host in heirs]
    assert crowded_machine(promoted(cluster, heirs)) == []


def test_nothing_is_said_unless_every_primary_was_seen():
    cluster = three_machines_after_one_failover()
    for shard in shards_of(cluster):
        seen = [host for host in cluster if host is not shard[0]]
        assert plan_promotions(seen) == crowded_machine(seen) == []
