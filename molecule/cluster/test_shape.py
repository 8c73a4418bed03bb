"""Primaries move, and a live and a dead host leave, under a client that writes without WAIT."""

from valkey.cluster import ValkeyCluster

from tests.support.audit import audit
from tests.support.rebalancing import Writer


def shards(fleet, asked):
    """Return each primary's replicas."""
    rows = [line.split() for line in fleet.cli(asked, "cluster nodes").splitlines()]
    names = {row[0]: row[1].split(",")[1].removesuffix(".test") for row in rows}
    return {names[row[0]]: [names[each[0]] for each in rows if each[3] == row[0]] for row in rows if row[8:]}


def test_a_switchover_and_a_removal_lose_no_acknowledged_write(fleet):
    paired = [(primary, replicas[0]) for primary, replicas in sorted(shards(fleet, "node1").items()) if replicas]
    (staying, dead), (former, leaving) = paired[:2]
    login = {"username": "app", "password": fleet.password("app"), "lib_name": None, "lib_version": None}
    options = {**login, "socket_timeout": 30, **fleet.tls()}
    with Writer(lambda: ValkeyCluster(fleet.address(staying), 6379, **options), pause=0.02) as writer:
        fleet.play("switchover", valkey_member=former, valkey_successor=leaving)
        assert former in shards(fleet, staying)[leaving]
        fleet.power_off(dead)
        done = fleet.play("remove_node", valkey_member=[leaving, dead], valkey_successor=former)
    writer.assert_nothing_lost()
    assert f"{dead} could not be reached. It still holds its TLS key" in done.text
    after = shards(fleet, staying)
    assert {staying, former} <= set(after)
    for node in [*after, *(replica for replicas in after.values() for replica in replicas)]:
        assert not {f"{leaving}.test", f"{dead}.test"} & set(fleet.cli(node, "cluster nodes").replace(",", " ").split())
    admitted = fleet.shell(staying, "nft list ruleset")
    assert [fleet.address(node) in admitted for node in (former, leaving, dead)] == [True, False, False]
    left = "set +e; systemctl is-active valkey-server; systemctl is-enabled valkey-server; nft list tables"
    assert fleet.shell(leaving, f"{left}; find /etc/keyfleet -type f").split() == ["inactive", "disabled"]

    assert fleet.play("site").changed == set()
    assert audit(fleet) - {"primaries-uneven"} == {"node-skipped"}
