"""The cluster grows to four shards and back. Its seven hosts are enough if not every shard needs a replica."""

from collections import Counter

import pytest
from valkey.cluster import ValkeyCluster

from tests.support.audit import audit
from tests.support.rebalancing import Data, Writer, moved, owners
from tests.support.rotation import assert_no_system_denial

NODES = [f"node{number}" for number in range(1, 8)]


def connect(fleet):
    login = {"username": "app", "password": fleet.password("app"), "lib_name": None, "lib_version": None}
    return ValkeyCluster(fleet.address("node6"), 6379, socket_timeout=30, **login, **fleet.tls())


def slot_owners(fleet):
    return owners(fleet.cli("node6", "cluster nodes"))


def rebalance(fleet, **variables):
    """Run it under a client that writes, and return each shard's number of slots."""
    with connect(fleet) as client:
        data = Data(client)
    with Writer(lambda: connect(fleet), pause=0.01) as writer:
        fleet.play("rebalance", **variables)
    writer.assert_nothing_lost()
    with connect(fleet) as client:
        data.assert_intact(client)
    assert not any("migration" in fleet.cli(node, "acl users") for node in NODES)
    return sorted(Counter(slot_owners(fleet).values()).values())


@pytest.fixture(scope="module", autouse=True)
def _seven_hosts(fleet):
    if "node7" not in fleet.members:
        fleet.members["node7"] = {"valkey_topology_zone": "east"}
        fleet.play("site")


def test_a_spare_replica_becomes_a_fourth_shard_and_no_acknowledged_write_is_lost(fleet):
    before = slot_owners(fleet)
    assert rebalance(fleet, valkey_topology_shards=4, valkey_topology_replicas_per_shard=0) == [4096] * 4
    assert moved(before, slot_owners(fleet)) == 4096
    assert sum(fleet.info(node).get("master_link_status") == "up" for node in NODES) == 3


@pytest.mark.long
def test_it_goes_back_to_three_shards(fleet):
    before = slot_owners(fleet)
    check = fleet.play("rebalance", "--check", valkey_topology_shards=3)
    assert len([step for step in check.steps if "slots to" in step]) == 3
    assert slot_owners(fleet) == before
    assert rebalance(fleet, valkey_topology_shards=3) == [5461, 5461, 5462]
    assert fleet.play("rebalance").changed == fleet.play("site").changed == set()
    assert_no_system_denial(fleet, NODES)
    assert audit(fleet) == set()
