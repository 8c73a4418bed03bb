"""A primary, two replicas and three Sentinels, through their life. The tests build on each other."""

import pytest
from valkey.exceptions import AuthenticationError, NoPermissionError
from valkey.sentinel import Sentinel

from tests.support.audit import audit
from tests.support.ca_rotation import rotate_under_traffic
from tests.support.certificates import assert_under, served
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

NODES = ["node1", "node2", "node3"]
PORT = 26380


def connect(fleet, password):
    login = {"username": "app", "password": password, "socket_timeout": 3, **fleet.tls()}
    sentinel = Sentinel([(fleet.address(node), PORT) for node in NODES], sentinel_kwargs=login, **login)
    return sentinel, sentinel.master_for("orders", lib_name=None, lib_version=None)


def writer(fleet):
    """A write is acknowledged once a replica has it."""

    def write(password, key):
        sentinel, primary = connect(fleet, password)
        try:
            return primary.pipeline(transaction=False).set(key, "x").wait(1, 1000).execute()[1] > 0
        finally:
            for client in (primary, *sentinel.sentinels):
                client.connection_pool.disconnect()

    return write


def primary(fleet, asked="node1"):
    address = fleet.cli(asked, "--sentinel sentinel get-master-addr-by-name orders").split()[0]
    return next(node for node in NODES if f"{node}.test" == address)


def processes(fleet, options=""):
    return [fleet.info(node, options)["run_id"] for node in NODES]


def test_the_declared_primary_leads_and_a_sentinel_client_works(fleet):
    assert [fleet.info(node)["role"] for node in NODES] == ["slave", "master", "slave"]
    assert writer(fleet)(fleet.password("app"), "app:1")
    replica = connect(fleet, fleet.password("app"))[0].slave_for("orders")
    assert wait_until(lambda: replica.get("app:1"), "the key on a replica") == b"x"
    for node in NODES:
        assert_under(fleet, node, fleet.store / "ca.crt", port=PORT)
        seen = fleet.cli(node, "--sentinel sentinel master orders").split("\n")
        fields = dict(zip(seen[::2], seen[1::2]))
        assert [fields[name] for name in ("num-other-sentinels", "quorum", "failover-timeout")] == ["2", "2", "15000"]


def test_sentinels_name_hosts_by_dns_and_one_host_has_no_client_library(fleet):
    sentinel, _primary = connect(fleet, fleet.password("app"))
    assert sentinel.discover_master("orders") == ("node2.test", 6379)
    assert sorted(sentinel.discover_slaves("orders")) == [("node1.test", 6379), ("node3.test", 6379)]
    find = "python3 -c \"from importlib.util import find_spec as f; print(bool(f('redis') or f('valkey')))\""
    assert [fleet.shell(node, find) for node in NODES] == ["True", "True", "False"]


def test_sentinels_admit_only_discovery_and_the_exporter(fleet):
    with pytest.raises(AuthenticationError):
        fleet.call("node1", None, None, "SENTINEL", "MASTERS", port=PORT)
    for login in (("app", fleet.password("app")), ("metrics", "canary-metrics-password")):
        assert fleet.call("node1", *login, "SENTINEL", "MASTERS", port=PORT)
        with pytest.raises(NoPermissionError):
            fleet.call("node1", *login, "SENTINEL", "FAILOVER", "orders", port=PORT)


def test_the_exporter_scrapes_over_mutual_tls(fleet):
    fleet.play("issue_client", valkey_output_host="node1", valkey_output_dir="exporter", valkey_acl_username="metrics")
    script = f"""
        mkdir /opt/x; dpkg -x /srv/packages/prometheus-redis-exporter_*.deb /opt/x; cd /home/deploy/exporter
        REDIS_USER=metrics REDIS_PASSWORD=canary-metrics-password timeout 20 /opt/x/usr/bin/prometheus-redis-exporter \\
            -redis.addr rediss://{fleet.address("node1")}:6379 -config-command - -web.listen-address 127.0.0.1:9121 \\
            -tls-ca-cert-file ca.crt -tls-client-cert-file client.crt -tls-client-key-file client.key >/dev/null 2>&1 &
        # Until it listens, on 9121 in hexadecimal.
        for _ in $(seq 150); do grep -q :23A1 /proc/net/tcp && break; sleep 0.1; done
        python3 -c "import urllib.request as u; print(u.urlopen('http://127.0.0.1:9121/metrics').read().decode())"
        kill $!
    """
    metrics = fleet.shell("node1", script).splitlines()
    assert "redis_up 1" in metrics
    assert 'redis_db_keys{db="db0"} 1' in metrics
    assert "metrics" not in fleet.denials("node1")


def test_a_second_run_is_within_the_budget_and_bad_layouts_are_refused(fleet):
    result = fleet.play("site")
    assert (result.changed, result.executions(fleet.address("node1"))) == (set(), 1)
    assert audit(fleet) == set()
    assert "Restore the store" in fleet.play("site", code=2, valkey_fleet_store="elsewhere").failure
    assert "must be from 1 to 2" in fleet.play("site", code=2, valkey_topology_sentinel_quorum=3).text
    assert (
        "needs Valkey 9.0, and this is Valkey 8.1" in fleet.play("site", code=2, valkey_tls_certificate_user="CN").text
    )
    assert "no longer declared" in fleet.play("site", code=2, valkey_topology_sentinels="node1,node2").text


@pytest.mark.long
def test_the_ca_rotates_and_sentinels_take_their_certificates_one_at_a_time(fleet):
    sentinels = processes(fleet, "--sentinel")
    rotate_under_traffic(fleet, NODES, writer(fleet), [6379, PORT])
    assert not set(processes(fleet, "--sentinel")) & set(sentinels)
    assert all(served(fleet, node, PORT) == served(fleet, node) for node in NODES)
    assert fleet.order_of_restarts(NODES, "valkey-sentinel") == NODES
    assert primary(fleet) == "node2"


@pytest.mark.long
def test_every_account_rotates_without_a_failed_login(fleet):
    def failed_logins():
        return [fleet.info(node, "--sentinel")["acl_access_denied_auth"] for node in NODES]

    before = failed_logins()
    old = rotate_every_account(fleet, NODES, writer(fleet), ["keyfleet-replication", "keyfleet-sentinel"])
    assert failed_logins() == before
    assert_refused(fleet, NODES, "keyfleet-sentinel", old["keyfleet-sentinel"], port=PORT)
    for node in NODES:
        fleet.cli(node, "--sentinel acl log reset")


@pytest.mark.long
def test_steps_keep_their_order_and_abort_goes_back(fleet):
    name = "keyfleet-sentinel"
    old = fleet.password(name)
    assert "Run the step add first" in rotate(fleet, name, "switch", code=2).text
    rotate(fleet, name, "add")
    assert "Run the step switch first" in rotate(fleet, name, "remove", code=2).text
    new = fleet.password(name, "next")
    rotate(fleet, name, "switch")
    assert new in fleet.shell("node1", "cat /etc/valkey/sentinel.conf")
    assert fleet.play("site").changed == set()
    assert f"{name}: overlap open since 20" in fleet.play("rotate_password").text
    rotate(fleet, name, "abort")
    assert fleet.password(name) == old
    assert old in fleet.shell("node1", "cat /etc/valkey/sentinel.conf")
    assert_refused(fleet, NODES, name, new)
    for node in NODES:
        fleet.cli(node, "acl log reset")


@pytest.mark.long
def test_remove_names_a_client_that_is_left_behind_and_restores_its_password(fleet):
    old = fleet.password("app")
    fleet.cli("node3", "acl setuser app '+client|setname'")
    with fleet.client("node3", "app", old, client_name="pooled") as pooled:
        pooled.ping()
        rotate(fleet, "app", "add")
        refusal = rotate(fleet, "app", "remove", code=2).text
        assert "node3: 'app' from" in refusal
        assert "(name: pooled)" in refusal
        assert_remove_restores(fleet, NODES, old, valkey_acl_disconnect=True)
        assert "name=pooled" not in fleet.cli("node3", "client list")
    rotate(fleet, "app", "remove")
    # The rotation has left the rule that was added by hand.
    assert fleet.play("site").steps == {"set the server's users: app"}


def test_a_failover_works_and_stays_and_a_revocation_reaches_the_lost_node(fleet):
    leaked = fleet.password("app")
    others = ["node1", "node3"]
    fleet.power_off("node2")
    with Traffic(writer(fleet), leaked) as traffic:
        wait_until(lambda: traffic.acknowledged, "a write to the new primary", 90)
    promoted = primary(fleet)
    assert promoted in others
    assert_no_system_denial(fleet, others)
    assert_no_system_denial(fleet, others, "--sentinel")
    assert fleet.play("site", valkey_fleet_absent=["node2"]).steps == set()
    assert_rotation_waits_for(fleet, "node2")
    assert "Nothing is restarted, because node2" in fleet.play("restart", code=4).text

    with fleet.client("node1", "app", leaked) as thief:
        thief.ping()
        assert "still work there: node2" in fleet.play("revoke", code=2, valkey_acl_username="app").text
        assert "user=app" not in fleet.cli("node1", "client list")
    assert_refused(fleet, others, "app", leaked)
    assert_refused(fleet, others, "app", leaked, port=PORT)

    fleet.power_on("node2")
    wait_until(lambda: fleet.info("node2").get("master_link_status") == "up", "the old primary to follow", 90)
    assert fleet.play("site").changed == {"node2"}
    assert primary(fleet) == promoted
    assert_refused(fleet, NODES, "app", leaked)
    assert_refused(fleet, NODES, "app", leaked, port=PORT)
    rotate(fleet, "app", "all")
    assert writer(fleet)(fleet.password("app"), "app:back")


def test_links_take_passwords_of_any_characters(fleet):
    odd = "canary \"odd\" 'one' #$\\ é"
    for account in ("replication", "sentinel"):
        fleet.variables[f"valkey_acl_{account}_passwords"] = [fleet.password(f"keyfleet-{account}"), odd]
    fleet.play("site", valkey_topology_sentinel_quorum=1)
    assert "quorum\n1" in fleet.cli("node1", "--sentinel sentinel master orders")
    assert fleet.password("keyfleet-sentinel") not in fleet.shell("node1", "cat /etc/valkey/sentinel.conf")
    assert fleet.call("node1", "keyfleet-sentinel", odd, "PING", port=PORT) == "PONG"
    assert fleet.call("node1", "keyfleet-replication", odd, "PING") == "PONG"


def test_a_rolling_restart_loses_no_acknowledged_write(fleet):
    before, servers = primary(fleet), processes(fleet)
    with Traffic(writer(fleet), fleet.password("app")) as traffic:
        traffic.await_writes()
        fleet.play("restart")
        traffic.await_writes()
    assert not set(processes(fleet)) & set(servers)
    assert primary(fleet) != before
    assert None not in connect(fleet, fleet.password("app"))[1].mget(traffic.acknowledged)
