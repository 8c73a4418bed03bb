"""Primaries move, and a live and a dead host leave, under a client that writes without WAIT."""

import re
from ipaddress import ip_address, ip_network

from valkey.cluster import ValkeyCluster

from tests.support.audit import audit
from tests.support.rebalancing import Writer


def shards(fleet, asked):
    """Return each primary's replicas."""
    rows = [line.split() for line in fleet.cli(asked, "cluster nodes").splitlines()]
    names = {row[0]: row[1].split(",")[1].removesuffix(".test") for row in rows}
    return {names[row[0]]: [names[each[0]] for each in rows if each[3] == row[0]] for row in rows if row[8:]}


def admitted(fleet, asked):
    """Return the hosts that a firewall lets in. nft lists neighbouring addresses as a range or a prefix."""
    entries = [each.split("-") for each in re.findall(r"\d+\.\d+\.[\d./-]+", fleet.shell(asked, "nft list ruleset"))]
    ranges = [(ip_network(ends[0])[0], ip_network(ends[-1])[-1]) for ends in entries]
    addresses = {host: ip_address(fleet.address(host)) for host in fleet.hosts.containers}
    return {host for host, address in addresses.items() if any(first <= address <= last for first, last in ranges)}


def test_a_switchover_and_a_removal_lose_no_acknowledged_write(fleet):
    paired = [(primary, replicas[0]) for primary, replicas in sorted(shards(fleet, "node1").items()) if replicas]
    (staying, dead), (former, leaving) = paired[:2]
    # Which host leaves differs from run to run, and an earlier test gave one host a table of its own.
    tables = fleet.shell(leaving, "nft add table inet own; nft list tables").splitlines()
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
    members = {*after, *(replica for replicas in after.values() for replica in replicas)}
    for node in members:
        assert not {f"{leaving}.test", f"{dead}.test"} & set(fleet.cli(node, "cluster nodes").replace(",", " ").split())
    assert admitted(fleet, staying) == members
    assert set(tables) ^ set(fleet.shell(leaving, "nft list tables").splitlines()) == {"table inet keyfleet-default"}
    left = "set +e; systemctl is-active valkey-server; systemctl is-enabled valkey-server"
    assert fleet.shell(leaving, f"{left}; find /etc/keyfleet -type f").split() == ["inactive", "disabled"]

    assert fleet.play("site").changed == set()
    assert audit(fleet) - {"primaries-uneven"} == {"node-skipped"}
