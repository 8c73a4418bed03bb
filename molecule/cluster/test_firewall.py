"""The firewall under systemd. The controller is no member, and holds a client certificate."""

import ipaddress

import pytest

from tests.support.audit import audit
from tests.support.certificates import assert_under, served
from tests.support.servers import wait_until

BUS = 17379
SERVICE = "keyfleet-firewall-default"


def reaches(fleet, node, port):
    try:
        served(fleet, node, port)
    except ConnectionRefusedError:
        return False
    return True


def controller(fleet):
    return str(ipaddress.ip_network(f"{fleet.address('node1')}/24", strict=False)[1])


def firewall(fleet, node, *arguments, **options):
    return fleet.play("site", "--tags=valkey_firewall", f"--limit={node}", *arguments, **options)


def test_a_client_certificate_opens_the_bus_only_from_a_members_address(fleet):
    for node in [f"node{number}" for number in range(1, 7)] + list(fleet.members):
        assert reaches(fleet, node, 6379)
        assert not reaches(fleet, node, BUS)
    assert firewall(fleet, "node1", valkey_firewall_peers=[controller(fleet)]).changed == {"node1"}
    assert_under(fleet, "node1", fleet.store / "ca.crt", port=BUS)
    firewall(fleet, "node1", valkey_firewall_disconnect=True)
    assert not reaches(fleet, "node1", BUS)


def test_it_outlasts_the_hosts_own_firewall_and_a_reboot(fleet):
    assert fleet.shell("node2", "systemctl is-enabled nftables", check=False) == "disabled"
    assert "flush ruleset" in fleet.shell("node2", "cat /etc/nftables.conf")
    commands = [f"systemctl {verb} nftables" for verb in ("enable --now", "reload", "restart")]
    for command in [*commands, "nft -f /etc/nftables.conf"]:
        fleet.shell("node2", command)
        wait_until(lambda: not reaches(fleet, "node2", BUS), f"the rules after '{command}'")
    fleet.reboot("node2")
    assert not reaches(fleet, "node2", BUS)
    starts = [fleet.downtime("node2", unit)[1] for unit in ("nftables", SERVICE, "valkey-server")]
    assert 0 < starts[0] < starts[1] < starts[2]
    assert fleet.shell("node2", "nft list tables").splitlines() == ["table inet filter", "table inet keyfleet-default"]
    wait_until(lambda: "cluster_state:ok" in fleet.cli("node2", "cluster info"), "node2 to rejoin", 60)


@pytest.mark.long
def test_the_manuals_way_to_lift_it_is_reported_and_undone_and_turning_it_off_leaves_nothing(fleet):
    fleet.shell("node3", f"systemctl stop {SERVICE}; nft delete table inet keyfleet-default")
    assert reaches(fleet, "node3", BUS)
    assert {"bus-unrestricted", "drift"} <= audit(fleet)
    assert firewall(fleet, "node3", "--check").changed == {"node3"}
    assert reaches(fleet, "node3", BUS)
    firewall(fleet, "node3")
    assert not reaches(fleet, "node3", BUS)

    firewall(fleet, "node3", valkey_firewall_enabled=False)
    assert reaches(fleet, "node3", BUS)
    assert (
        fleet.shell("node3", "nft list ruleset; find /etc -name '*firewall*'; systemctl -q list-units 'keyfleet*'")
        == ""
    )
    assert fleet.play("site").changed == {"node3"}
    assert not reaches(fleet, "node3", BUS)
