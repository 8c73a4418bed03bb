"""The libraries on the files that a cluster, a replicated pair and a standalone server deliver; and an outside CA."""

import shutil
import sys

import pytest
import yaml

from tests.support import applications
from tests.support.delivered import connect, lets_in
from tests.support.modules import run
from tests.support.servers import wait_until

pytestmark = pytest.mark.long

APP = {"name": "app", "rules": "+@read +@write -@dangerous ~app:*", "client": True, "generate_password": True}


class Beside:
    """Another fleet on the same machines, from Valkey 9.1."""

    def __init__(self, fleet, name, places, **variables):
        self.fleet, self.places, self.files = fleet, places, fleet.directory / name
        hosts = {
            host: {"ansible_host": fleet.address(machine), "valkey_server_instance": host, "valkey_tls_port": port}
            for host, (machine, port) in places.items()
        }
        variables = {
            "valkey_fleet_name": name,
            "valkey_fleet_store": str(fleet.store.with_name(name)),
            "valkey_server_install": False,
            "valkey_server_bin_dir": "/opt/valkey/bin",
            "valkey_server_service": "beside-{{ inventory_hostname }}",
            "valkey_server_settings": {"cluster-node-timeout": 4000, "repl-diskless-sync-delay": 0},
            "valkey_tls_revocable_clients": True,
            "valkey_acl_users": [APP],
            "valkey_clients": [{"hosts": "localhost", "user": "app", "path": str(self.files)}],
            **variables,
        }
        self.inventory = fleet.directory / f"{name}.yml"
        self.inventory.write_text(yaml.safe_dump({name: {"hosts": hosts, "vars": variables}}))
        self.play("site")

    def play(self, playbook, *arguments):
        return self.fleet.play(playbook, "-i", self.inventory, "-e", f"valkey_target={self.files.name}", *arguments)

    def cli(self, host, *command):
        return self.fleet.cli(self.places[host][0], f"--instance {host} {' '.join(command)}").splitlines()

    def run_ids(self):
        return [line for host in self.places for line in self.cli(host, "info server") if line.startswith("run_id")]


@pytest.mark.parametrize(("mode", "count"), [("standalone", 1), ("replication", 2)])
def test_each_library_writes_to_the_primary(fleet, mode, count):
    places = {f"{mode}{number}": (f"node{number}", 7100 + count) for number in range(1, count + 1)}
    other = Beside(fleet, mode, places, valkey_topology_mode=mode)
    assert applications.run_once(other.files / "valkey.json") == dict.fromkeys(applications.PROGRAMS, 1)


def test_each_library_follows_a_clusters_failover_and_the_bus_refuses_a_revoked_certificate(fleet):
    places = {f"shard{number}{port}": (f"node{number}", port) for number in (1, 2, 3) for port in (7001, 7002)}
    cluster = Beside(fleet, "shards", places, valkey_topology_mode="cluster")

    def holders():
        return [host for host in places if cluster.cli(host, "dbsize") != ["0"]]

    with applications.keep_writing(cluster.files / "valkey.json") as writers:
        wait_until(lambda: len(holders()) == 2, "a replica of the keys")
        replica = next(host for host in holders() if cluster.cli(host, "role")[0] != "master")
        cluster.cli(replica, "cluster failover")
        wait_until(lambda: cluster.cli(replica, "role")[0] == "master", "the failover", 60)
        writers.write_to(lambda *command: cluster.cli(replica, *command)[:1])

    stolen, before = shutil.copytree(cluster.files, fleet.directory / "stolen-shards"), cluster.run_ids()
    cluster.play("revoke", "-e", "valkey_client_name=app@localhost")
    cluster.play("clients")

    ports = [(fleet.address(machine), each) for machine, port in places.values() for each in (port, port + 10000)]
    answers = {(lets_in(port, stolen, host), lets_in(port, cluster.files, host)) for host, port in ports}
    assert (answers, cluster.run_ids()) == ({(False, True)}, before)


def test_the_users_own_tasks_sign_for_each_application(fleet, tmp_path):
    root = run("valkey_tls_pki", path=tmp_path / "ca", create=True)["trust"]
    order = {key: f"{{{{ valkey_tls_request.{key} }}}}" for key in ("name", "csr", "names", "usage")}
    signing = {"keyfleet.valkey.valkey_tls_pki": {"path": str(tmp_path / "ca"), "certificates": [order]}}
    answer = {"valkey_tls_signed": "{{ signed.certificates[valkey_tls_request.name].certificate }}"}
    local = {"delegate_to": "localhost", "register": "signed", "vars": {"ansible_python_interpreter": sys.executable}}
    (tmp_path / "sign.yml").write_text(yaml.safe_dump([{**signing, **local}, {"ansible.builtin.set_fact": answer}]))
    paths = [tmp_path / name for name in ("first", "second")]

    other = Beside(
        fleet,
        "outside",
        {"outside1": ("node1", 7200)},
        valkey_tls_issuer="csr",
        valkey_tls_chain=root,
        valkey_tls_sign_tasks=str(tmp_path / "sign.yml"),
        valkey_tls_revocable_clients=False,
        valkey_clients=[{"hosts": "localhost", "user": "app", "path": str(path)} for path in paths],
    )

    for path in paths:
        connect(path).close()
    assert other.play("site").changed == set()
