"""A six-node cluster of Valkey 9.1 under somebody's own unit and account, on its way to TLS."""

import re

import pytest
from valkey.cluster import ValkeyCluster

from tests.support import adoption
from tests.support.adoption import PLAIN, SHARED, TLS, by_hand, enable_tls
from tests.support.servers import wait_until
from tests.support.traffic import Traffic

NODES = [f"node{number}" for number in range(5, 11)]
SETUP = f"""
    useradd --system shard; mkdir /etc/valkey /srv/shard; cd /etc/valkey
    printf 'dir /srv/shard\\ncluster-enabled yes\\nrepl-diskless-sync-delay 0\\n' >valkey.conf
    printf 'requirepass {SHARED}\\nmasterauth {SHARED}\\n' >>valkey.conf
    chown -R shard: . /srv/shard
    cd /etc/systemd/system
    printf '[Service]\\nUser=shard\\nExecStart=/opt/valkey/bin/valkey-server /etc/valkey/valkey.conf\\n' >shard.service
    printf '[Install]\\nWantedBy=multi-user.target\\n' >>shard.service
    systemctl enable --now shard
"""


def connect(fleet, moved):
    options = {"socket_timeout": 5, "lib_name": None, "lib_version": None, **adoption.login(fleet, moved)}
    return ValkeyCluster(fleet.address("node5"), TLS if moved else PLAIN, **options)


@pytest.fixture(scope="module", autouse=True)
def servers(fleet):
    adoption.begin(fleet, "cluster", NODES, SETUP)
    for node in NODES:
        wait_until(lambda node=node: by_hand(fleet, node, "PING"), node, 60)
    members = " ".join(f"{fleet.address(node)}:{PLAIN}" for node in NODES)
    create = f"--cluster create {members} --cluster-replicas 1 --cluster-yes"
    fleet.shell("node5", f"/opt/valkey/bin/valkey-cli -a {SHARED} {create}")
    for node in NODES:
        wait_until(lambda node=node: "state:ok" in by_hand(fleet, node, "CLUSTER", "INFO"), node, 60)
        wait_until(lambda node=node: "link_status:down" not in by_hand(fleet, node, "INFO"), node, 60)


def test_it_reaches_tls_only_with_default_locked_and_no_failed_request(fleet):
    def write(moved, key):
        with connect(fleet, moved) as cluster:
            return cluster.set(key, "x")

    keys = [f"app:{number}" for number in range(10)]
    assert all(write(False, key) for key in keys)
    assert "in a cluster of 6" in adoption.paste_first_contact(fleet)
    assert (fleet.variables["valkey_server_service"], fleet.variables["valkey_server_user"]) == ("shard", "shard")
    del fleet.variables["valkey_topology_bus_port"]
    before = adoption.history(fleet, lambda node: adoption.info_by_hand(fleet, node))
    with adoption.never_anonymous(fleet), Traffic(write, False) as traffic:
        traffic.await_writes()
        adoption.adopt(fleet)
        enable_tls(fleet, "add")
        traffic.password = True
        # With fewer forks than nodes, no single task reaches all at once.
        print(
            re.search(
                r"6 nodes switched tls-cluster within [\d.]+ ms",
                fleet.play("enable_tls", "--forks=2", valkey_step="switch").text,
            )[0]
        )
        enable_tls(fleet, "remove")
        adoption.declare_locked(fleet)
        fleet.play("site")
        traffic.await_writes()
    assert traffic.errors == []
    assert adoption.history(fleet, fleet.info) == before
    adoption.assert_tls_only_and_locked(fleet)
    with connect(fleet, True) as cluster:
        assert None not in cluster.mget_nonatomic([*keys, *traffic.acknowledged])


@pytest.mark.long
def test_a_reboot_changes_nothing(fleet):
    def healthy():
        views = [fleet.cli(node, "cluster info") + fleet.cli(node, "info replication") for node in NODES]
        return all("state:ok" in view and "link_status:down" not in view for view in views)

    adoption.assert_a_reboot_changes_nothing(fleet, healthy)
    with connect(fleet, True) as cluster:
        assert cluster.get("app:1") == b"x"
