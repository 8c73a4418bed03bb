"""Debian's server with requirepass and a file that was edited by hand, on its way to TLS."""

import pytest
from valkey.exceptions import AuthenticationError

from tests.support import adoption
from tests.support.adoption import PLAIN, SHARED, TLS, by_hand, enable_tls
from tests.support.audit import audit
from tests.support.servers import raw_client
from tests.support.traffic import Traffic

NEXT = "canary-shared-next"
CONF = "/etc/valkey/valkey.conf"
SETUP = f"""
    apt-get update; apt-get install -y valkey-server; systemctl stop valkey-server
    cd /etc/valkey; mkdir conf.d /var/lib/valkey/shop; chown valkey: /var/lib/valkey/shop
    printf '# R\\303\\251glages de la boutique\\r\\nBIND\\t0.0.0.0\\r\\nmaxmemory 50mb\\r\\n' >shop.conf
    printf "requirepass '{SHARED}'\\r\\ndir /var/lib/valkey/shop\\r\\nslave-read-only yes\\r\\n" >>shop.conf
    printf 'user legacy on >canary-legacy ~old:* +get\\r\\ninclude /etc/valkey/conf.d/*.conf\\r\\n' >>shop.conf
    printf 'maxmemory 64mb' >>shop.conf
    printf 'appendonly yes\\nhz 15\\n' >conf.d/1.conf
    ln -sf shop.conf valkey.conf; chown -R valkey: .; systemctl start valkey-server
"""
KEPT = ["# Réglages de la boutique", "BIND\t0.0.0.0", "maxmemory 50mb", "slave-read-only yes", "maxmemory 64mb"]


@pytest.fixture(scope="module", autouse=True)
def server(fleet):
    adoption.begin(fleet, "standalone", ["node1"], SETUP)
    by_hand(fleet, "node1", "SET", "app:before", "x")
    yield
    fleet.power_off("node1")


def test_the_audit_and_first_contact_change_nothing_and_say_how_it_is(fleet):
    assert {"plaintext-port"} <= audit(fleet, valkey_audit_fail_on="never")
    message = adoption.paste_first_contact(fleet)
    assert "a primary with 0 replica(s); plaintext on 6379; 'default' has a password; other users: legacy" in message
    assert fleet.variables["valkey_server_data_dir"] == "/var/lib/valkey/shop"


def test_no_unset_variable_locks_default_and_no_wrong_password_cuts_over(fleet):
    declared, fleet.variables = fleet.variables, {"valkey_fleet_store": str(fleet.store), "valkey_server_adopt": True}
    assert "it is not locked unless you ask for that" in fleet.play("site", code=2).failure
    fleet.variables = declared
    assert "allow_cutover" in fleet.play("site", code=2, vault_default_password=NEXT).failure
    assert fleet.shell("node1", "ls -d /etc/keyfleet", check=False) == ""
    # Found values need no variables.
    del fleet.variables["valkey_server_bind"], fleet.variables["valkey_server_data_dir"]


@pytest.mark.long
def test_it_reaches_tls_only_with_default_locked_under_a_client(fleet):
    def write(way, key):
        moved = way == "moved"
        with raw_client(
            host=fleet.address("node1"), port=TLS if moved else PLAIN, **adoption.login(fleet, moved, way)
        ) as client:
            return client.set(key, "x")

    before = adoption.history(fleet, lambda node: adoption.info_by_hand(fleet, node))
    with adoption.never_anonymous(fleet), Traffic(write, SHARED) as traffic:
        traffic.await_writes()
        assert "Run enable_tls, step add" in adoption.adopt(fleet).text
        fleet.play("site", valkey_acl_default_passwords=[SHARED, NEXT])
        traffic.password = NEXT
        fleet.variables["valkey_acl_default_passwords"] = [NEXT]
        fleet.play("site")
        with pytest.raises(AuthenticationError):
            by_hand(fleet, "node1", "PING")

        assert "step add is not finished" in enable_tls(fleet, "switch", code=2).failure
        enable_tls(fleet, "add")
        enable_tls(fleet, "abort")
        assert fleet.cli("node1", "config get tls-port").split()[1] == "0"
        enable_tls(fleet, "add")
        traffic.password = "moved"
        enable_tls(fleet, "switch")
        with raw_client(host=fleet.address("node1"), password=NEXT, client_name="cron") as straggler:
            straggler.ping()
            assert "(cron)" in enable_tls(fleet, "remove", code=2).failure
            enable_tls(fleet, "remove", valkey_tls_disconnect=True)
        assert "it stays closed" in fleet.play("site").text

        adoption.declare_locked(fleet)
        with fleet.client("node1", None, NEXT, port=TLS, client_name="report") as straggler:
            straggler.ping()
            assert "(report)" in fleet.play("site", code=2).failure
        assert "A restart is pending for a unix socket and an ACL file" in fleet.play("site").text
        traffic.await_writes()
    assert traffic.errors == []
    assert adoption.history(fleet, fleet.info) == before
    adoption.assert_tls_only_and_locked(fleet)
    assert None not in fleet.call(
        "node1", "app", "canary-app-password", "MGET", "app:before", *traffic.acknowledged, port=TLS
    )


@pytest.mark.long
def test_its_file_users_and_settings_have_stayed(fleet):
    content = fleet.shell("node1", f"test -L {CONF}; od -An -v -tx1 {CONF}")
    lines = bytes.fromhex(content).decode().split("\r\n")
    assert [line for line in lines if line in KEPT] == KEPT
    assert not [line for line in lines if SHARED in line]
    assert fleet.call("node1", "legacy", "canary-legacy", "GET", "old:1", port=TLS) is None
    assert fleet.cli("node1", "config get hz").split()[1] == "15"


@pytest.mark.long
def test_a_reboot_changes_nothing_and_an_allowed_restart_brings_the_socket_and_the_acl_file(fleet):
    adoption.assert_a_reboot_changes_nothing(fleet, lambda: fleet.cli("node1", "get app:before") == "x")
    assert "restart is pending" not in fleet.play("site", valkey_server_allow_restart=True).text.split("Summary")[-1]
    assert fleet.shell(
        "node1", f"test -S /run/valkey/valkey.sock; grep -c '^user' /etc/valkey/users.acl {CONF} || true"
    ).split() == [
        "/etc/valkey/users.acl:4",
        f"{CONF}:0",
    ]
    assert fleet.call("node1", "legacy", "canary-legacy", "GET", "old:1", port=TLS) is None
    assert fleet.cli("node1", "get app:before") == "x"
    del fleet.variables["valkey_server_adopt"]
    assert fleet.play("site").changed == set()
