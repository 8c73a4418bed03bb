"""A six-node cluster, through its life. The tests build on each other."""

from collections import Counter

import pytest
from valkey.cluster import ValkeyCluster

from tests.support.audit import audit
from tests.support.ca_rotation import rotate_ca, rotate_under_traffic
from tests.support.certificates import assert_under
from tests.support.rotation import (
    assert_no_system_denial,
    assert_refused,
    assert_remove_restores,
    assert_rotation_waits_for,
    rotate,
    rotate_every_account,
)
from tests.support.servers import wait_until
from tests.support.traffic import Traffic

NODES = [f"node{number}" for number in range(1, 7)]
LATE = {"node7": {"valkey_topology_zone": "east"}}


def connect(fleet, password, seed="node6"):
    options = {"username": "app", "password": password, "socket_timeout": 5, "lib_name": None, "lib_version": None}
    return ValkeyCluster(fleet.address(seed), 6379, **options, **fleet.tls())


def writer(fleet, seed="node6"):
    """A write is acknowledged once a replica has it."""

    def write(password, key):
        with connect(fleet, password, seed) as cluster:
            node = cluster.get_valkey_connection(cluster.get_node_from_key(key))
            return node.pipeline(transaction=False).set(key, "x").wait(1, 1000).execute()[1] > 0

    return write


def layout(fleet, node="node6"):
    """Each host's primary, or its slots, as one node sees them."""
    hosts = {fleet.address(host): host for host in fleet.hosts.containers}
    rows = [line.split() for line in fleet.cli(node, "cluster nodes").splitlines()]
    names = {row[0]: hosts[row[1].split(":")[0]] for row in rows}
    return {names[row[0]]: names.get(row[3]) or " ".join(row[8:]) for row in rows}


def primaries(fleet, node="node6"):
    return sorted(host for host, value in layout(fleet, node).items() if value[:1].isdigit())


def assert_all_there(fleet, keys):
    with connect(fleet, fleet.password("app")) as cluster:
        assert None not in cluster.mget_nonatomic(keys)


def test_slots_are_even_and_replicas_are_in_the_other_zone(fleet):
    seen = layout(fleet)
    ranges = [seen[host].split("-") for host in primaries(fleet)]
    assert sorted(int(last) - int(first) + 1 for first, last in ranges) == [5461, 5461, 5462]
    pairs = [(host, seen[host]) for host in NODES if seen[host] in NODES]
    assert sorted(primary for _replica, primary in pairs) == primaries(fleet)
    assert all((replica <= "node3") != (primary <= "node3") for replica, primary in pairs)


def test_every_link_is_mutual_tls_and_a_cluster_client_works(fleet):
    for node in NODES:
        assert_under(fleet, node, fleet.store / "ca.crt")
        assert fleet.cli(node, "config get port").split()[1] == "0"
    keys = [f"app:{number}" for number in range(30)]
    assert all(writer(fleet)(fleet.password("app"), key) for key in keys)
    assert_all_there(fleet, keys)
    with connect(fleet, fleet.password("app")) as cluster:
        assert {node.host for node in cluster.get_nodes()} == {f"{node}.test" for node in NODES}
    assert "user=keyfleet-replication" in fleet.cli(primaries(fleet)[0], "client list type replica")


def test_a_second_run_is_within_the_budget(fleet):
    result = fleet.play("site")
    assert result.changed == set()
    assert result.executions(fleet.address("node1")) == 1
    assert "3 shards on 6 nodes" in result.text
    assert audit(fleet) == set()


def test_layouts_that_cannot_work_are_refused(fleet):
    assert (
        "Set valkey_topology_mode: cluster"
        in fleet.play(
            "site",
            "--limit=node1",
            code=2,
            valkey_topology_mode="standalone",
            hosts={"node1": {"valkey_topology_zone": None, "valkey_topology_bus_port": None}},
        ).text
    )
    assert "Peers know this node" in fleet.play("site", "--limit=node1", code=2, valkey_topology_bus_port=17000).text


@pytest.mark.long
def test_every_account_rotates_without_a_failed_login(fleet):
    rotate_every_account(fleet, NODES, writer(fleet), ["keyfleet-replication"])


@pytest.mark.long
def test_the_ca_rotates_without_a_failed_request_and_not_past_a_node_that_is_behind(fleet):
    def between():
        trust = fleet.cli("node2", "config get tls-ca-cert-file").split()[1]
        fleet.shell("node2", f"cp {trust} /etc/copy.crt; keyfleet-cli config set tls-ca-cert-file /etc/copy.crt")
        assert "node2: It is behind" in rotate_ca(fleet, "remove", code=2).text
        assert fleet.play("site", "--limit=node2").changed == {"node2"}

    rotate_under_traffic(fleet, NODES, writer(fleet), [6379], between)


def test_a_failover_works_and_stays_and_a_rotation_waits_for_the_lost_node(fleet):
    lost = primaries(fleet)[0]
    others = [node for node in NODES if node != lost]
    old = fleet.password("app")
    fleet.power_off(lost)
    with Traffic(writer(fleet), old):
        wait_until(lambda: lost not in primaries(fleet), "the failover", 60)
    promoted = primaries(fleet)
    wait_until(lambda: all("state:ok" in fleet.cli(node, "cluster info") for node in others), "the cluster")
    with connect(fleet, old) as cluster:
        assert all(cluster.set(f"app:{number}", "after") for number in range(30))
    assert_no_system_denial(fleet, others)

    assert fleet.play("site", valkey_fleet_absent=[lost]).changed == set()
    assert_rotation_waits_for(fleet, lost)
    assert f"{lost} did not take part" in rotate_ca(fleet, "remove", code=4).text
    assert f"still work there: {lost}" in fleet.play("revoke", code=2, valkey_acl_username="guest").text
    assert_refused(fleet, others, "guest", "canary-guest-password")

    fleet.power_on(lost)
    wait_until(lambda: fleet.info(lost).get("master_link_status") == "up", "the old primary to follow", 60)
    assert "Clients may move now" in rotate(fleet, "app", "add").text
    result = fleet.play("site")
    assert result.changed == {lost}
    assert result.steps == {"set the server's users: guest"}
    assert_refused(fleet, NODES, "guest", "canary-guest-password")
    assert primaries(fleet) == promoted
    assert_remove_restores(fleet, NODES, old)
    rotate(fleet, "app", "remove")
    assert_refused(fleet, NODES, "app", old)


def test_a_rolling_restart_loses_no_acknowledged_write(fleet):
    processes = {node: fleet.info(node)["run_id"] for node in NODES}
    before = primaries(fleet)
    with Traffic(writer(fleet), fleet.password("app")) as traffic:
        traffic.await_writes()
        fleet.play("site", valkey_server_allow_restart=True, valkey_server_extra_settings={"tcp-backlog": 300})
        traffic.await_writes()
    assert all(fleet.info(node)["run_id"] != processes[node] for node in NODES)
    assert sorted(fleet.order_of_restarts(NODES, "valkey-server")[3:]) == before
    assert not set(primaries(fleet)) & set(before)
    assert traffic.failed_logins == []
    assert_all_there(fleet, traffic.acknowledged)


def test_a_host_with_data_is_refused_and_keeps_it(fleet):
    standalone = {"node7": {"valkey_topology_mode": "standalone", "valkey_topology_bus_port": None}}
    fleet.play("site", "--limit=node7", hosts=standalone)
    fleet.cli("node7", "set precious data")
    result = fleet.play("site", code=2, hosts=LATE, valkey_server_allow_restart=True)
    assert "node7 holds keys" in result.text
    assert result.changed == set()
    assert fleet.cli("node7", "getdel precious") == "data"


def test_distrust_is_named_and_then_the_host_joins_the_smallest_shard(fleet):
    before = layout(fleet)
    doubter = next(node for node in NODES if before[node] in NODES)
    fleet.shell(
        doubter,
        "/opt/valkey/bin/openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -config /dev/null -nodes "
        "-subj /CN=other -keyout /dev/null -out /etc/other.crt; "
        "keyfleet-cli config set tls-ca-cert-file /etc/other.crt",
    )
    fleet.members.update(LATE)
    limit = f"--limit=node7,{','.join(primaries(fleet))}"
    # With the firewall, a partial run is refused before it comes to the handshakes.
    result = fleet.play("site", limit, code=2, valkey_server_allow_restart=True, valkey_firewall_enabled=False)
    assert f"{doubter} distrusts the certificate of node7" in result.text
    assert layout(fleet) == before

    fleet.play("site")
    after = layout(fleet)
    assert {node: after[node] for node in NODES} == before
    assert sorted(Counter(value for value in after.values() if value in NODES).values()) == [1, 1, 2]
    assert after["node7"] > "node3" or all(primary <= "node3" for primary in primaries(fleet))
    assert fleet.call("node7", "app", fleet.password("app"), "PING") == "PONG"
