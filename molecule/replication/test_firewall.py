"""The firewall on machines with only IPv6, of which one has two instances and the other Debian 12."""

import socket

import pytest

from tests.support.servers import wait_until

pytestmark = pytest.mark.long

PLACES = {"first": ("node1", 7001), "second": ("node1", 7002), "node2": ("node2", 6379)}


def reached(fleet):
    def reaches(machine, port):
        try:
            socket.create_connection((fleet.address(machine), port), 20).close()
        except ConnectionRefusedError:
            return False
        return True

    return {name for name, place in PLACES.items() if reaches(*place)}


def test_each_instance_has_its_own_rules_and_replication_goes_on(fleet):
    closed = {"valkey_firewall_enabled": True, "valkey_firewall_clients": []}
    fleet.play("site", **closed)
    assert reached(fleet) == set()
    for machine in ("node1", "node2"):
        fleet.shell(machine, "nft flush ruleset")
    wait_until(lambda: reached(fleet) == set(), "the rules to come back")
    fleet.cli("node1", "--instance first client kill type replica")
    wait_until(lambda: fleet.info("node1", "--instance first")["connected_slaves"] == "2", "the replicas")

    assert fleet.play("site", hosts={"second": {"valkey_firewall_enabled": False}}, **closed).changed == {"second"}
    assert reached(fleet) == {"second"}
    fleet.play("site")
    assert reached(fleet) == set(PLACES)
