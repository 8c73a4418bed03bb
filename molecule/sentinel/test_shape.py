"""The primary moves, and hosts come and go, under a client that writes without WAIT."""

import contextlib

import pytest
from valkey.sentinel import Sentinel

from tests.support.audit import audit
from tests.support.rebalancing import Writer

NODES = ["node1", "node2", "node3"]
PORT = 26380


@contextlib.contextmanager
def writing(fleet):
    login = {"username": "app", "password": fleet.password("app"), "socket_timeout": 30, **fleet.tls()}
    sentinel = Sentinel([(fleet.address(node), PORT) for node in NODES], sentinel_kwargs=login, **login)
    with Writer(lambda: sentinel.master_for("orders", lib_name=None, lib_version=None), pause=0.02) as writer:
        yield
    writer.assert_nothing_lost()


def primary(fleet):
    (named,) = {fleet.cli(node, "--sentinel sentinel get-master-addr-by-name orders").split()[0] for node in NODES}
    return named.removesuffix(".test")


def test_a_switchover_loses_no_acknowledged_write(fleet):
    before = primary(fleet)
    with writing(fleet):
        fleet.play("switchover", valkey_member=before)
    assert primary(fleet) != before
    assert fleet.info(before)["master_host"] == f"{primary(fleet)}.test"


@pytest.mark.long
def test_the_manuals_rolling_update_loses_no_acknowledged_write(fleet):
    with writing(fleet):
        for node in NODES:
            fleet.play("switchover", valkey_member=node)
            assert primary(fleet) != node
            fleet.reboot(node)


@pytest.mark.long
def test_a_rebuilt_host_is_replaced_by_site_and_a_live_and_a_dead_one_are_removed(fleet):
    fleet.members.update(node4={}, node5={})
    fleet.variables["valkey_topology_sentinel_quorum"] = None
    fleet.play("site")
    with writing(fleet):
        fleet.hosts.rebuild("node5")
        fleet.play("site")
        assert "slaves=4,sentinels=5" in fleet.cli("node1", "--sentinel info sentinel")
        fleet.play("switchover", valkey_member=primary(fleet), valkey_successor="node4")
        assert primary(fleet) == "node4"
        fleet.power_off("node5")
        done = fleet.play("remove_node", valkey_member="node4,node5")
    assert "node5 could not be reached. It still holds its TLS key" in done.text
    for node in NODES:
        assert "slaves=2,sentinels=3" in fleet.cli(node, "--sentinel info sentinel")
    states = "for unit in valkey-server valkey-sentinel; do systemctl is-active $unit; systemctl is-enabled $unit; done"
    assert fleet.shell("node4", f"set +e; {states}", check=False).split() == ["inactive", "disabled"] * 2
    secrets = "grep -rlF -e 'PRIVATE KEY' -f - /etc/keyfleet /etc/valkey; ls /var/lib/valkey/dump.rdb"
    passwords = "\n".join(fleet.password(f"keyfleet-{account}") for account in ("replication", "sentinel"))
    assert fleet.shell("node4", f"set +e; {secrets}", stdin=passwords) == "/var/lib/valkey/dump.rdb"

    # Both are still listed, and one is off.
    again = fleet.play("site")
    assert (again.changed, "remove_node has removed node4, node5" in again.text) == (set(), True)
    # An earlier test has declared two passwords for the links.
    assert audit(fleet) - {"overlap-open"} == {"node-skipped"}
    fleet.members.clear()
    assert fleet.play("site").changed == set()
    assert audit(fleet) <= {"overlap-open"}
