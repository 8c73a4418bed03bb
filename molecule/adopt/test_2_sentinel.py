"""A primary, a replica and a witness with three open Sentinels, from Debian's packages, on their way to TLS."""

import time

import pytest
from valkey.exceptions import ValkeyError

from tests.support import adoption
from tests.support.adoption import SHARED, TLS, by_hand, enable_tls
from tests.support.servers import raw_client, wait_until
from tests.support.traffic import Traffic

NODES = ["node2", "node3", "node4"]
SERVERS = NODES[:2]
WATCH, WATCH_TLS = 26379, 26380
SETUP = """
    printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d
    [ $(hostname) = node4 ] && server= || server=valkey-server
    apt-get update; apt-get install -y $server valkey-sentinel; rm /usr/sbin/policy-rc.d; cd /etc/valkey
    sed -i 's/^sentinel monitor.*/sentinel monitor mymaster {primary} 6379 2/' sentinel.conf
    sed -i 's/^sentinel down-after.*/sentinel down-after-milliseconds mymaster 20000/' sentinel.conf
    echo 'sentinel auth-pass mymaster {password}' >>sentinel.conf
    [ -n "$server" ] || exit 0
    printf 'bind 0.0.0.0\\nrequirepass {password}\\nmasterauth {password}\\nrepl-diskless-sync-delay 0\\n' >>valkey.conf
    [ $(hostname) = node3 ] || echo 'slaveof {primary} 6379' >>valkey.conf
    systemctl start valkey-server
"""


@pytest.fixture(scope="module", autouse=True)
def servers(fleet):
    adoption.begin(fleet, "sentinel", NODES, SETUP.format(password=SHARED, primary=fleet.address("node3")))
    by_hand(fleet, "node3", "SET", "app:before", "x")
    wait_until(lambda: "online" in by_hand(fleet, "node3", "INFO", "replication"), "the replica", 60)
    adoption.on_each(NODES, lambda node: fleet.shell(node, "systemctl start valkey-sentinel"))
    for node in NODES:
        wait_until(
            lambda node=node: "slaves=1,sentinels=3" in by_hand(fleet, node, "INFO", port=WATCH, password=None),
            node,
            60,
        )
    yield
    adoption.on_each(NODES, fleet.power_off)


def discover(fleet, moved):
    """Ask one Sentinel after another, as client libraries do."""
    options = {"port": WATCH_TLS, **adoption.login(fleet, True)} if moved else {"port": WATCH}
    for node in NODES:
        try:
            with raw_client(host=fleet.address(node), **options) as sentinel:
                return sentinel.execute_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "mymaster")
        except ValkeyError:
            if node == NODES[-1]:
                raise
    return None


def test_it_reaches_tls_only_with_default_locked_and_only_the_announced_gap(fleet):
    failures = []

    def write(moved, key):
        """The client takes the transport that belongs to the port which it is handed."""
        began = time.monotonic()
        try:
            host, port = discover(fleet, moved)
            with raw_client(host=host, port=int(port), **adoption.login(fleet, int(port) == TLS)) as client:
                return client.set(key, "x")
        except ValkeyError:
            failures.append(began)
            raise

    assert "a Sentinel for mymaster; plaintext on 26379; 'default' needs no password" in adoption.paste_first_contact(
        fleet
    )
    before = adoption.history(fleet, lambda node: node in SERVERS and adoption.info_by_hand(fleet, node))
    with adoption.never_anonymous(fleet), Traffic(write, False) as traffic:
        traffic.await_writes()
        adoption.adopt(fleet, sentinel_discovery=True)
        assert fleet.cli("node3", "client list type replica").count("user=keyfleet-replication") == 1
        enable_tls(fleet, "add")
        traffic.password = True
        assert failures == []
        result = enable_tls(fleet, "switch")
        ended = time.monotonic()
        assert result.text.index("All Sentinels will be stopped together") < result.text.index(" : Stop the Sentinels")
        enable_tls(fleet, "remove")
        adoption.declare_locked(fleet)
        fleet.play("site")
        traffic.await_writes()
    assert all(moment < ended for moment in failures)
    print(f"Discovery failed {len(failures)} times over {max(failures, default=0) - min(failures, default=0):.1f} s")
    assert adoption.history(fleet, lambda node: node in SERVERS and fleet.info(node)) == before
    adoption.assert_tls_only_and_locked(fleet, nodes=SERVERS)
    assert fleet.shell("node4", "ls /usr/bin/valkey-server", check=False) == ""
    adoption.assert_tls_only_and_locked(fleet, WATCH, WATCH_TLS)
    assert None not in fleet.call(
        "node3", "app", "canary-app-password", "MGET", "app:before", *traffic.acknowledged, port=TLS
    )
    for node in NODES:
        assert (
            f"address={fleet.address('node3')}:{TLS},slaves=1,sentinels=3" in fleet.info(node, "--sentinel")["master0"]
        )
        assert "down-after-milliseconds\n20000" in fleet.cli(node, "--sentinel sentinel master mymaster")


@pytest.mark.long
def test_a_reboot_changes_nothing(fleet):
    def healthy():
        views = [fleet.shell(node, "keyfleet-cli --sentinel sentinel master mymaster", check=False) for node in NODES]
        links = [fleet.info(node).get("master_link_status") for node in SERVERS]
        return all("flags\nmaster\n" in view and "runid\n\n" not in view for view in views) and links.count("up") == 1

    adoption.assert_a_reboot_changes_nothing(fleet, healthy)
    assert [fleet.cli(node, "get app:before") for node in SERVERS] == ["x"] * 2
