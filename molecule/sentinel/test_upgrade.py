"""The set takes new packages and then Valkey 9.1, under a client that does not use WAIT."""

import pytest

from molecule.sentinel.test_shape import NODES, primary, writing
from tests.support.audit import audit
from tests.support.repacking import installed, offer

UNITS = ["valkey-sentinel", "valkey-server"]
ONLY_IN_A_TRIAL = """
    mkdir -p tools/usr/lib/valkey; mv tools/usr/bin/valkey-check-rdb tools/usr/lib/valkey/valkey-server
    printf '#!/bin/sh\\ncase $1 in /etc/*) exit 1 ;; esac\\nexec "${0%%/*}/../lib/valkey/valkey-server" "$@"\\n' \\
        >tools/usr/bin/valkey-check-rdb
    chmod 755 tools/usr/bin/valkey-check-rdb
"""


def count_starts(fleet):
    count = "; ".join(f"journalctl -q -u {unit} | grep -c 'Started {unit}' || true" for unit in UNITS)
    return [int(number) for node in NODES for number in fleet.shell(node, count).split()]


def test_a_package_upgrade_restarts_each_instance_once_in_its_turn_and_loses_no_write(fleet):
    version, _newest = offer(fleet, ".1"), offer(fleet, ".2")
    former, before = primary(fleet), count_starts(fleet)
    with writing(fleet):
        fleet.play("upgrade", valkey_server_version=version)
    assert installed(fleet) == {version}
    assert count_starts(fleet) == [count + 1 for count in before]
    assert fleet.order_of_restarts(NODES, "valkey-server")[-1] == former != primary(fleet)
    last_sentinel = fleet.order_of_restarts(NODES, "valkey-sentinel")[-1]
    assert all(fleet.downtime(last_sentinel, UNITS[0])[1] < fleet.downtime(node, UNITS[1])[0] for node in NODES)
    for node in NODES:
        assert fleet.info(node)["executable"] == "/usr/bin/valkey-server"
        assert fleet.shell(node, "ls -d /usr/lib/keyfleet/* /etc/systemd/system/*/zz-keyfleet*", check=False) == ""


@pytest.mark.long
def test_a_package_that_does_not_start_is_rolled_back_and_a_later_one_finishes(fleet):
    broken = offer(fleet, ".3", ONLY_IN_A_TRIAL)
    servers = [fleet.info(node)["run_id"] for node in NODES]
    with writing(fleet):
        assert "The sentinel is back on Valkey 8.1.1" in fleet.play("upgrade", code=2).text
        assert installed(fleet) == {broken}
        assert [fleet.info(node)["run_id"] for node in NODES] == servers
        assert "upgrade-pending" in audit(fleet)
        # A crash does not bring the broken program up either.
        replica = next(node for node in NODES if node != primary(fleet))
        fleet.shell(replica, "systemctl restart valkey-server")
        fleet.await_server(replica)
        mended = offer(fleet, ".4")
        fleet.play("upgrade")
    assert installed(fleet) == {mended}
    assert fleet.play("upgrade").changed == set()


@pytest.mark.long
def test_the_packages_units_are_taken_to_a_build_of_9_1(fleet):
    fleet.variables.update(valkey_server_install=False, valkey_server_bin_dir="/opt/valkey/bin")
    with writing(fleet):
        assert "The point of no return" in fleet.play("upgrade").text
    fleet.reboot(next(node for node in NODES if node != primary(fleet)))
    for node in NODES:
        fleet.await_server(node, "--sentinel")
        assert {fleet.info(node, kind)["valkey_version"] for kind in ("", "--sentinel")} == {"9.1.0"}
        assert fleet.shell(node, "head -c 9 /var/lib/valkey/before-upgrade-dump.rdb") == "REDIS0011"
    assert "Run upgrade" not in fleet.play("site").text
