"""Six cluster instances on three machines."""

import re

import pytest

from tests.support import adoption
from tests.support.audit import audit
from tests.support.servers import wait_until
from tests.torture.runs import HeldRun

pytestmark = pytest.mark.long

MACHINES = ["node3", "node4", "node5"]
PORTS = {"a": 7001, "b": 7002}
PLACES = {f"{machine}{instance}": (machine, instance) for machine in MACHINES for instance in PORTS}


@pytest.fixture(scope="module", autouse=True)
def cluster(fleet):
    adoption.begin(fleet, "shared", MACHINES, "true")
    fleet.members = {
        name: {
            "ansible_host": fleet.address(machine),
            "valkey_server_instance": instance,
            "valkey_tls_port": PORTS[instance],
        }
        for name, (machine, instance) in PLACES.items()
    }
    fleet.variables.update(
        valkey_server_install=False,
        valkey_server_bin_dir="/opt/valkey/bin",
        valkey_server_settings={"cluster-node-timeout": 4000, "repl-diskless-sync-delay": 0},
        valkey_topology_mode="cluster",
    )
    adoption.on_each(MACHINES, fleet.install_libraries)
    fleet.play("site")
    yield
    adoption.on_each(MACHINES[1:], fleet.power_off)


def cli(fleet, name, command):
    machine, instance = PLACES[name]
    return fleet.cli(machine, f"--instance {instance} {command}")


def primaries(fleet):
    return [name for name in PLACES if cli(fleet, name, "role").startswith("master")]


def machines_of_primaries(fleet):
    return sorted(PLACES[name][0] for name in primaries(fleet))


def known_ids(fleet, name):
    return {line.split()[0] for line in cli(fleet, name, "cluster nodes").splitlines()}


def test_a_restart_that_was_killed_after_a_promotion_ends_with_the_primaries_spread(fleet):
    assert machines_of_primaries(fleet) == MACHINES
    killed = HeldRun(fleet, fleet.directory / "killed.log", "restart", {})
    try:
        next(boundary for boundary in killed if boundary.name.startswith("Promote") and boundary.changed)
    finally:
        killed.kill()
    assert len(set(machines_of_primaries(fleet))) == 2
    warning = fleet.play("site").text
    fleet.play("restart")
    assert machines_of_primaries(fleet) == MACHINES
    assert "share a machine" in warning


def test_the_audit_reports_crowded_primaries_and_the_advised_command_spreads_them(fleet):
    replica = next(name for name in PLACES if name not in primaries(fleet))
    cli(fleet, replica, "cluster failover")
    wait_until(lambda: replica in primaries(fleet) and len(primaries(fleet)) == 3, "the failover")
    assert "primaries-uneven" in audit(fleet)
    for command, name in set(re.findall(r"'(sudo keyfleet-cli [^']+)' on (\w+)", fleet.play("site").text)):
        fleet.shell(PLACES[name][0], command)
    wait_until(lambda: machines_of_primaries(fleet) == MACHINES, "the failover")


def test_a_rebuilt_replica_joins_in_one_run(fleet):
    name = next(name for name in PLACES if name not in primaries(fleet))
    machine, instance = PLACES[name]
    files = f"/etc/keyfleet/{instance} /etc/valkey/*-{instance}.* /var/lib/valkey/server-{instance}"
    fleet.shell(machine, f"systemctl disable --now valkey-server@{instance}; rm -r {files}")
    assert "3 shards on 6 nodes." in fleet.play("site").text
    ids = {cli(fleet, each, "cluster myid") for each in PLACES}
    assert [known_ids(fleet, each) for each in PLACES] == [ids] * 6
    assert "master_link_status:up" in cli(fleet, name, "info replication")


def test_the_cluster_survives_the_loss_of_a_machine(fleet):
    survivors = [name for name in PLACES if PLACES[name][0] != MACHINES[0]]
    fleet.power_off(MACHINES[0])

    def healed():
        leaders = [name for name in survivors if cli(fleet, name, "role").startswith("master")]
        return len(leaders) == 3 and all("cluster_state:ok" in cli(fleet, name, "cluster info") for name in survivors)

    wait_until(healed, "the failover", 60)
