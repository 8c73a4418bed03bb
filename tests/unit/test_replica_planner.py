"""Who is the primary, and who joins."""

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology.member import Member
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology.replication import (
    current_primary,
    plan_replication,
)
from tests.support.advice import says
from tests.support.cluster import successors


def at(name):
    return {"host": f"{name}.test", "port": 6379}


def host(name, *, data=False, set_up=True, replication=None, sentinel=None):
    running = replication is not None
    return Member(
        name, f"{name}.test", 6379, 16379, name, None, running, data, replication, None, None, sentinel, set_up
    )


def bare(name, data=False):
    return host(name, data=data, set_up=False)


def up(name, follows=None, replicas="", promoted=False, state="online", **more):
    listed = [{**at(one), "state": state, "offset": offset} for offset, one in enumerate(replicas)]
    return host(
        name, replication={"primary": follows and at(follows), "replicas": listed, "promoted": promoted}, **more
    )


def view(primary, known="", epoch=0):
    return {"cache": {"primary": at(primary), "epoch": epoch, "known_replicas": [at(one) for one in known]}}


def joins(members, first=None, whole=True):
    plan = plan_replication(members, first_primary=first, whole=whole)
    return {name: options["primary_host"].removesuffix(".test") for name, options in plan.items()}


PLANS = {
    "the first host": ([bare("a"), bare("b")], None, {"b": "a"}),
    "first_primary": ([up("a"), up("b"), up("c")], "b", {"a": "b", "c": "b"}),
    "the one with data": ([up("a"), up("b", data=True)], "a", {"a": "b"}),
    "a promoted node": ([up("a"), up("b", promoted=True)], "a", {"a": "b"}),
    "interrupted formation": ([up("a"), up("b"), up("c", "b")], "a", {"a": "b"}),
    "first_primary has left": ([up("b"), up("c", "b"), bare("d")], "a", {"d": "b"}),
    "a chain": ([up("a", "b", "c"), up("b", None, "a"), up("c", "a"), bare("d")], "a", {"d": "b"}),
    "another spelling": ([up("a", None, "b", data=True), up("b", "alias"), bare("c")], None, {"c": "a"}),
    "a stopped primary": ([host("a", data=True), up("b", "a"), bare("c")], None, {}),
    "a stopped replica": ([up("a", None, "b"), up("b", "a"), host("c", data=True), bare("d")], None, {"d": "a"}),
    "a chain through a stopped node": ([host("a"), up("b", data=True), up("c", "a")], None, {}),
    "all stopped": ([host("a", data=True), host("b", data=True), bare("c")], "c", {}),
    "left to Sentinel": ([up("a", data=True), up("b", data=True, sentinel=view("b", "a")), bare("c")], "a", {"c": "b"}),
    "a package's Sentinel": ([up("a", set_up=False, sentinel=view("z")), bare("b")], None, {"b": "a"}),
}


@pytest.mark.parametrize(("members", "first", "expected"), PLANS.values(), ids=PLANS)
def test_plans(members, first, expected):
    assert joins(members, first) == expected


@pytest.mark.parametrize(
    ("members", "first", "words"),
    [
        ([up("a", data=True), bare("b", data=True)], None, "data on b"),
        ([up("a", data=True), up("b"), up("c", "b")], None, "data on a"),
        ([up("a", sentinel=view("a")), up("b", data=True)], None, "data on b"),
        ([up("a", sentinel=view("a")), up("b", None, "c")], None, "Replicas follow b"),
        ([up("a"), up("b"), up("c", "a"), up("d", "b")], None, "different primaries: a, b"),
        ([up("a", "b"), up("b", "a")], None, "in a circle"),
        ([bare("alpha"), bare("beta")], "alpah", "Did you mean 'alpha'"),
    ],
)
def test_refusals(members, first, words):
    with pytest.raises(KeyfleetError, match=words):
        joins(members, first)


def test_a_primary_that_sentinel_does_not_know_joins_once_its_replicas_have_moved():
    primary = up("a", sentinel=view("a"))
    with pytest.raises(KeyfleetError) as error:
        joins([primary, up("b", None, "c"), up("c", "b")])
    leader = says(str(error.value), "the fleet's primary is VALUE. Send them REPLICAOF with its address")
    assert joins([primary, up("b"), up("c", leader)]) == {"b": "a"}


def test_a_partial_run_adds_but_does_not_form():
    assert joins([up("b", "a"), bare("c")], whole=False) == {"c": "a"}
    assert joins([up("a", None, "b"), bare("c")], whole=False) == {"c": "a"}
    assert joins([up("a", data=True)], whole=False) == {}
    with pytest.raises(KeyfleetError, match="whole fleet"):
        joins([bare("a"), bare("b")], whole=False)


def test_the_current_primary_needs_evidence():
    outvoted = [up("a", sentinel=view("a")), up("b", "a", sentinel=view("c", epoch=1)), up("c", sentinel=view("c"))]
    assert current_primary(outvoted) == current_primary(outvoted[:2]) == at("c")
    assert current_primary([up("a"), up("b", data=True)]) == at("b")
    assert current_primary([host("a"), up("b", data=True)]) is None
    assert current_primary([up("a")]) is None


def test_the_successor_is_the_most_advanced_online_member():
    running = successors([up("b", "a"), up("c", "a")])
    assert running.in_replication(up("a", None, "bcdz").replication) == "c"
    assert running.in_replication(up("a", None, "bc", state="wait_bgsave").replication) is None
    assert running.in_replication(host("a").replication) is None
