"""Edits to the inventory of a fleet in service."""

import hashlib
import ssl
from datetime import timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa
from valkey.exceptions import AuthenticationError, NoPermissionError
from valkey.exceptions import ConnectionError as Refused

from tests.support.certificates import served
from tests.support.traffic import Traffic

NODES = ("node1", "node2")
OLD, NEW = "canary-app-first", "canary-app-second"
NO_CERTIFICATE = {"ssl_certfile": None, "ssl_keyfile": None}


def test_a_password_rotates_through_an_overlap_and_never_at_once(fleet):
    def write(password, key):
        return all(fleet.call(node, "app", password, "SET", key, "x") for node in NODES)

    with Traffic(write, OLD) as traffic:
        traffic.await_writes()
        assert "allow_cutover" in fleet.play("site", code=2, app_passwords=[NEW]).text
        with fleet.client("node2", "app", OLD) as pooled:
            pooled.get("app:1")
            fleet.play("site", app_passwords=[OLD, NEW])
            traffic.password = NEW
            assert "since before the overlap" in fleet.play("site", code=2, app_passwords=[NEW]).text
            with Traffic(write, OLD, pause=0.1):
                refusal = fleet.play("site", code=2, app_passwords=[NEW], valkey_acl_disconnect=True)
        assert "failed login(s) of 'app' from" in refusal.text
        assert write(OLD, "app:back")
        assert "Only a whole run" in fleet.play("site", "--limit=node1", code=2, app_passwords=[NEW]).text
        fleet.variables["app_passwords"] = [NEW]
        fleet.play("site")
        traffic.await_writes()
    assert traffic.errors == []
    for node in NODES:
        with pytest.raises(AuthenticationError):
            fleet.call(node, "app", OLD, "GET", "app:1")


def test_certificates_are_reissued_with_new_keys_and_no_restart(fleet):
    processes = [fleet.info(node)["run_id"] for node in NODES]
    before = [served(fleet, node) for node in NODES]
    hosts = {
        "node1": {"valkey_tls_days": 200, "valkey_tls_renew_before_days": 100, "valkey_tls_protocols": "tlsv1.3"},
        "node2": {"valkey_tls_sans": "cache.example.com, 192.0.2.7", "valkey_tls_key_type": "RSA-2048"},
    }
    fleet.members.update(hosts)
    with fleet.client("node1", "app", NEW) as connection:
        connection.get("app:1")
        fleet.play("site")
        assert connection.get("app:1") == "x"
    renewed, renamed = after = [served(fleet, node) for node in NODES]
    assert all(old.public_key() != new.public_key() for old, new in zip(before, after))
    assert renewed.not_valid_after_utc - before[0].not_valid_after_utc > timedelta(days=109)
    names = renamed.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert "cache.example.com" in names.get_values_for_type(x509.DNSName)
    assert isinstance(renamed.public_key(), rsa.RSAPublicKey)
    assert [fleet.info(node)["run_id"] for node in NODES] == processes
    served(fleet, "node2", version=ssl.TLSVersion.TLSv1_2)
    with pytest.raises(ssl.SSLError):
        served(fleet, "node1", version=ssl.TLSVersion.TLSv1_2)


def test_client_auth_modes_ports_and_the_default_user(fleet):
    relaxed = {
        "node1": {
            "valkey_tls_client_auth": "Optional",
            "valkey_tls_plaintext_port": 6380,
            "valkey_acl_default_user": "password",
            "valkey_acl_default_passwords": "canary-shared-default",
        },
        "node2": {"valkey_tls_client_auth": False, "valkey_tls_port": "7000", "valkey_acl_default_user": "unmanaged"},
    }
    fleet.cli("node2", "acl setuser default on '>canary-set-by-hand'")
    fleet.play("site", hosts={node: {**fleet.members[node], **relaxed[node]} for node in NODES})
    assert fleet.cli("node1", "config get tls-auth-clients").split()[1] == "optional"
    assert fleet.cli("node2", "config get tls-auth-clients").split()[1] == "no"
    assert fleet.call("node1", "app", NEW, "GET", "app:1", **NO_CERTIFICATE) == "x"
    assert fleet.call("node1", None, "canary-shared-default", "GET", "app:1", port=6380, ssl=False) == "x"
    assert fleet.call("node2", None, "canary-set-by-hand", "GET", "app:1", port=7000, **NO_CERTIFICATE) == "x"

    refusal = fleet.play("site", code=2)
    for variable in ("tls_client_auth", "tls_plaintext_port", "tls_port", "acl_default_user"):
        assert f"valkey_{variable} was " in refusal.text
    assert refusal.changed == set()

    strict = {"tls_client_auth": "required", "tls_plaintext_port": 0, "tls_port": 6379, "acl_default_user": "locked"}
    with fleet.client("node1", None, "canary-shared-default") as lingering:
        lingering.ping()
        fleet.play("site", valkey_acl_disconnect=True, **{f"valkey_{name}": value for name, value in strict.items()})
        assert "user=default" not in fleet.cli("node1", "client list")
    for node in NODES:
        with pytest.raises(Refused):
            fleet.call(node, "app", NEW, "GET", "app:1", **NO_CERTIFICATE)
    assert fleet.cli("node1", "config get port").split()[1] == "0"


def test_users_are_disabled_removed_and_purged_with_their_connections(fleet):
    fleet.cli("node1", "acl setuser stray on '>canary-stray-user' +ping")
    fleet.cli("node1", "acl setuser gone on '>canary-gone-user' +ping")
    users = [
        {"name": "app", "rules": "+@read +@write ~app:*", "passwords": ["canary-at-once"]},
        {"name": "billing", "rules": "+@read ~billing:*", "generate_password": True, "enabled": False},
        {"name": "gone", "state": "absent"},
        {"name": "probe", "profile": "probe", "passwords": "short"},
    ]
    fleet.variables.update(valkey_acl_users=users, valkey_acl_min_password_length=5)
    logins = {"stray": "canary-stray-user", "gone": "canary-gone-user", "billing": fleet.password("billing")}
    clients = [fleet.client("node1", *login) for login in logins.items()]
    for client in clients:
        client.connection_pool.get_connection("PING")

    assert "not declared: stray" in fleet.play("site", valkey_acl_allow_cutover=True).text
    connected = fleet.cli("node1", "client list")
    assert [name for name in logins if f"user={name}" in connected] == ["stray"]
    assert fleet.call("node1", "probe", "short", "PING") == "PONG"
    with pytest.raises(NoPermissionError):
        fleet.call("node1", "probe", "short", "GET", "app:1")
    assert fleet.call("node1", "app", "canary-at-once", "GET", "app:1") == "x"

    result = fleet.play("site", "--limit=node1", "--extra-vars=valkey_acl_purge=yes")
    assert "delete the server's undeclared users: stray" in result.text
    assert "user=stray" not in fleet.cli("node1", "client list")
    assert fleet.cli("node1", "acl users").split() == ["app", "billing", "default", "keyfleet-operator", "probe"]


def test_a_restart_needs_consent_and_so_does_losing_data(fleet):
    process = fleet.info("node1")["run_id"]
    settings = {"databases": 20, "appendonly": False, "save": ""}
    result = fleet.play(
        "site", "--limit=node1", valkey_server_settings=settings, valkey_server_bind=fleet.address("node1")
    )
    assert "A restart is pending for databases" in result.text
    assert fleet.cli("node1", "config get bind").split()[1:] == [fleet.address("node1")]
    fleet.variables.update(valkey_server_settings=settings, valkey_server_allow_restart=True)
    assert "valkey_server_allow_data_loss" in fleet.play("site", "--limit=node1", code=2).text
    assert fleet.info("node1")["run_id"] == process

    fleet.play("site", "--limit=node1", valkey_server_allow_data_loss=True, valkey_acl_default_user="open")
    assert fleet.cli("node1", "config get databases").split()[1] == "20"
    assert fleet.call("node1", None, None, "SET", "anyone", "x") == "OK"
    with pytest.raises(NoPermissionError):
        fleet.call("node1", None, None, "FLUSHALL")
    fleet.variables.update(valkey_server_settings={"appendonly": True}, valkey_acl_default_user="locked")
    del fleet.variables["valkey_server_allow_restart"]


def test_turning_appendonly_on_for_a_stopped_server_keeps_its_snapshot(fleet):
    fleet.shell("node1", "keyfleet-cli save; systemctl stop valkey-server")
    assert fleet.shell("node1", "ls /var/lib/valkey/appendonlydir"), "the stale file from before it was turned off"
    renamed = {"valkey_server_extra_settings": {"dbfilename": "other.rdb"}}
    assert "another 'dbfilename'" in fleet.play("site", "--limit=node1", code=2, **renamed).text
    assert "would start empty" in fleet.play("site", "--limit=node1", code=2, valkey_server_data_dir="/srv/new").text
    fleet.play("site")
    assert fleet.cli("node1", "get anyone") == "x"
    assert fleet.info("node1")["aof_enabled"] == "1"


def test_a_server_that_was_started_by_hand_is_enabled_and_not_started_twice(fleet):
    start = "runuser -u cache -- /opt/valkey/bin/valkey-server /srv/valkey/etc/main.conf --daemonize yes"
    fleet.shell("node2", f"systemctl disable --now cache; install -d -o cache -g caches /run/cache; {start}")
    fleet.await_server("node2")
    assert fleet.play("site", "--limit=node2").changed == {"node2"}
    states = fleet.shell("node2", "systemctl is-enabled cache; systemctl is-active cache", check=False)
    assert (states.split(), fleet.cli("node2", "ping")) == (["enabled", "inactive"], "PONG")
    fleet.shell("node2", "keyfleet-cli shutdown; while test -S /run/cache/main.sock; do sleep 0.1; done")
    fleet.shell("node2", "systemctl start cache")
    fleet.await_server("node2")


def test_a_server_that_does_not_start_ends_the_run_with_its_reason(fleet):
    fleet.shell("node2", "systemctl stop cache; mv /srv/data/appendonlydir /srv/data/kept")
    fleet.shell("node2", "mkdir /srv/data/appendonlydir; echo junk >/srv/data/appendonlydir/appendonly.aof.manifest")
    result = fleet.play("site", "--limit=node2", code=2, valkey_fleet_timeout=5)
    assert "manifest" in result.text.split("Its log says:")[1][:400]
    fleet.shell(
        "node2",
        "cd /srv/data; rm -r appendonlydir; mv kept appendonlydir; systemctl reset-failed; systemctl start cache",
    )
    fleet.await_server("node2")


@pytest.mark.long
def test_a_server_takes_as_many_users_as_the_limit_allows(fleet):
    def user(number):
        digest = hashlib.sha256(f"password-{number}".encode()).hexdigest()
        return {"name": f"u{number}", "rules": f"+get ~u{number}:*", "password_hashes": [digest]}

    most = [user(number) for number in range(4999)]
    assert "more than 5,000 users" in fleet.play("site", code=2, valkey_acl_users=[*most, user(4999)]).text
    assert fleet.play("site", "--limit=node1", valkey_acl_users=most).changed == {"node1"}
    assert fleet.call("node1", "u4998", "password-4998", "GET", "u4998:key") is None
    assert fleet.play("site", "--limit=node1", valkey_acl_users=most).changed == set()
    fleet.play("site", valkey_acl_purge=True)
    with pytest.raises(AuthenticationError):
        fleet.call("node1", "u4998", "password-4998", "GET", "u4998:key")
