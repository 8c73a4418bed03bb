"""The steps of enable_tls, as planned from listings."""

import itertools

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from ansible_collections.keyfleet.valkey.plugins.module_utils._transport.stages import (
    STAGES,
    directives,
    links_use_tls,
    stage_of,
)
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._transport.plan import plan_step
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._transport.report import describe_switch
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._transport.seen import Seen

CLIENT = {"user": "app", "address": "192.0.2.9:5000", "name": "shop", "age": 5, "kind": "client"}
REPLICA = {**CLIENT, "name": "", "kind": "replica"}


def seen(host, stage, mode, kind="server", plain=(), tls=(), ports=None, **fields):
    """The host ``a`` is the primary."""
    ports = ports or ((26379, 26380) if kind == "sentinel" else (6379, 6380))
    values = directives(kind, mode == "cluster", stage, *ports)
    follows = host != "a" or kind == "sentinel"
    result = {
        "running": True,
        "path": f"/etc/{kind}.conf",
        "role": "sentinel" if kind == "sentinel" else "replica" if follows else "primary",
        "stage": stage,
        "agree": True,
        "ports": {"plain": int(values["port"]), "tls": int(values["tls-port"] or 0)},
        "primary": {"host": "a", "port": 6379 + links_use_tls(stage, mode == "cluster")} if follows else None,
        "monitored": ["cache"] if kind == "sentinel" else [],
        "cluster": {"id": host, "primary_id": "a" if follows else None, "members": 2} if mode == "cluster" else None,
        "connections": {"plain": list(plain), "tls": list(tls)},
        "connection_counts": {"plain": len(plain), "tls": len(tls)},
    }
    return Seen.of(host, kind, host, *ports, {**result, **fields})


def fleet(mode, first, second=None, **fields):
    stages = {"a": first, "b": second or first}
    servers = [seen("a", first, mode, **fields), seen("b", stages["b"], mode)]
    return servers + [seen(host, stage, mode, "sentinel") for host, stage in stages.items() if mode == "sentinel"]


def plan(step, mode, *stages, disconnect=False, **fields):
    return plan_step(step, mode, fleet(mode, *stages, **fields), disconnect, "token")


def outline(planned):
    options = [(action, next(iter(action.hosts.values()))) for action in planned.actions]
    return " ".join(
        one.get("cluster_step") or one.get("stage") or action.do.removesuffix("_check") for action, one in options
    )


def test_the_directives_of_a_stage_are_read_as_that_stage():
    for (kind, clustered), stage in itertools.product(
        [("server", False), ("server", True), ("sentinel", False)], STAGES
    ):
        values = {name: value for name, value in directives(kind, clustered, stage, 1, 2).items() if value}
        assert stage_of(values, clustered) == stage


@pytest.mark.parametrize(
    ("step", "mode", "stages", "expected"),
    [
        ("all", "replication", ["plain"], "added health handshakes switched health removed health"),
        (
            "all",
            "cluster",
            ["plain"],
            "added added collect health handshakes arm fire collect health removed collect health",
        ),
        ("switch", "sentinel", ["added"], "health handshakes stop_sentinels switched start_sentinels health"),
        ("switch", "sentinel", ["added", "switched"], "stop_sentinels switched start_sentinels health"),
        ("switch", "cluster", ["switched", "added"], "switched collect health"),
        ("add", "cluster", ["added", "plain"], "added reannounce collect health"),
        ("abort", "cluster", ["switched"], "arm fire collect plain plain collect"),
        ("abort", "cluster", ["switched", "added"], "added collect plain plain collect"),
        ("abort", "sentinel", ["switched"], "stop_sentinels added start_sentinels health plain plain"),
        ("switch", "sentinel", ["switched"], "health"),
        ("remove", "sentinel", ["switched"], "health removed removed health"),
        ("all", "cluster", ["removed"], ""),
        ("abort", "replication", ["plain"], ""),
        ("status", "cluster", ["added", "switched"], ""),
    ],
)
def test_a_step_takes_only_what_is_left(step, mode, stages, expected):
    assert outline(plan(step, mode, *stages)) == expected


@pytest.mark.parametrize(
    ("step", "mode", "stages", "fields", "words"),
    [
        ("switch", "replication", ["added", "plain"], {}, "add is not finished on b"),
        ("switch", "cluster", ["added"], {"agree": False}, "add is not finished on a"),
        ("remove", "sentinel", ["added"], {}, "switch is not finished"),
        ("add", "cluster", ["added", "switched"], {}, "half switched"),
        ("abort", "replication", ["switched", "removed"], {}, "closed already"),
        ("all", "replication", ["plain", "switched"], {}, "which a has not reached"),
        ("add", "replication", ["plain"], {"running": False}, "a: it is not running"),
        ("add", "cluster", ["plain"], {"cluster": {"id": "a", "primary_id": None, "members": 3}}, "has 3 nodes"),
        ("add", "replication", ["plain"], {"role": "replica"}, "No host is a primary"),
        ("add", "replication", ["plain"], {"primary": {"host": "x", "port": 1}}, "x:1 is not a host of this fleet"),
        ("add", "replication", ["plain"], {"monitored": ["one", "two"]}, "monitors one, two"),
        ("all", "replication", ["plain"], {"plain": [CLIENT]}, "a, plain port 6379: app from 192.0.2.9:5000 (shop)."),
        ("remove", "replication", ["switched"], {"plain": [REPLICA]}, "a replica as app"),
        ("abort", "cluster", ["switched"], {"tls": [CLIENT]}, "valkey_tls_disconnect"),
    ],
)
def test_a_step_is_refused(step, mode, stages, fields, words):
    with pytest.raises(KeyfleetError) as refusal:
        plan(step, mode, *stages, **fields)
    assert words in str(refusal.value)


def test_peers_do_not_hold_a_step_up_and_clients_do_not_with_consent():
    assert plan("all", "replication", "plain", plain=[REPLICA]).actions
    for stage in ("switched", "removed"):
        planned = plan("remove", "replication", stage, plain=[CLIENT], disconnect=True)
        assert planned.actions[-2].hosts["a"]["disconnect"]


def test_a_sentinel_that_stopped_alone_is_started_and_checked_before_the_switch():
    def steps(*running):
        sentinels = [seen(host, "added", "sentinel", "sentinel", running=up) for host, up in zip("ab", running)]
        return outline(plan_step("switch", "sentinel", fleet("sentinel", "added")[:2] + sentinels, False, "token"))

    assert steps(True, False).startswith("start_sentinels health handshakes stop_sentinels")
    assert steps(False, False).startswith("stop_sentinels")


def test_hosts_are_named_only_where_a_port_is_ambiguous():
    def peers(ports):
        instances = [seen("a", "plain", "replication"), seen("b", "plain", "replication", ports=ports)]
        return plan_step("add", "replication", instances, False, "token").actions[0].hosts["b"]["peers"]

    assert peers((6379, 6380)) == [{"plain_port": 6379, "tls_port": 6380}]
    assert [one["host"] for one in peers((6379, 7000))] == ["a", "b"]


def test_the_spread_is_told_only_after_a_switch():
    assert describe_switch([None]) == describe_switch([]) == []
    assert "2 nodes switched tls-cluster within 2.5 ms" in describe_switch([9.0025, 9.0])[0]
