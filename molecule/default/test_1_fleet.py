"""What site leaves behind, and what a second run does."""

import json
import re
import subprocess

import pytest
from valkey.exceptions import AuthenticationError, NoPermissionError
from valkey.exceptions import ConnectionError as Refused

from tests.support.audit import audit
from tests.support.certificates import assert_under, served
from tests.support.modules import run

NODES = ("node1", "node2")
PASSWORD = "canary-app-first"


def test_every_certificate_chains_to_the_one_ca(fleet):
    for node in NODES:
        assert_under(fleet, node, fleet.store / "ca.crt")


def test_both_builds_and_both_client_libraries_are_in_use(fleet):
    assert [fleet.info(node)["valkey_version"][:3] for node in NODES] == ["8.1", "9.1"]
    libraries = "ls /usr/lib/python3/dist-packages | grep -x -e redis -e valkey"
    assert [fleet.shell(node, libraries) for node in NODES] == ["redis", "valkey"]


@pytest.mark.parametrize("node", NODES)
def test_strangers_are_refused(fleet, node, tmp_path):
    run(
        "valkey_tls_pki",
        path=tmp_path / "ca",
        create=True,
        certificates=[{"name": "x", "usage": "client", "dest": tmp_path / "x"}],
    )
    foreign = {"ssl_certfile": str(tmp_path / "x/client.crt"), "ssl_keyfile": str(tmp_path / "x/client.key")}
    for options in ({"ssl_certfile": None, "ssl_keyfile": None}, foreign, {"ssl": False}):
        with pytest.raises(Refused) as refusal:
            fleet.call(node, "app", PASSWORD, "GET", "app:1", **options)
        assert not isinstance(refusal.value, AuthenticationError)
    for login in ((None, None), ("default", "anything"), ("app", "wrong")):
        with pytest.raises(AuthenticationError):
            fleet.call(node, *login, "GET", "app:1")


@pytest.mark.parametrize("node", NODES)
def test_users_can_do_what_they_may_and_nothing_else(fleet, node):
    assert fleet.call(node, "app", PASSWORD, "SET", "app:1", "x") == "OK"
    assert fleet.call(node, "billing", fleet.password("billing"), "GET", "billing:1") is None
    for command in ("GET other:1", "FLUSHALL", "CONFIG GET dir", "ACL LIST", "KEYS *"):
        with pytest.raises(NoPermissionError):
            fleet.call(node, "app", PASSWORD, *command.split())


def test_paths_accounts_and_extra_settings_take_effect(fleet):
    assert [fleet.cli(node, "config get maxmemory").split()[1] for node in NODES] == ["104857600", "209715200"]
    files = "/srv/valkey/etc/main.conf /srv/valkey/acl/users.acl /srv/data/appendonlydir /srv/valkey/log/main.log"
    assert fleet.shell("node2", f"stat -c %U:%G {files} /run/cache/main.sock").split() == ["cache:caches"] * 5
    assert fleet.shell("node2", "systemctl is-enabled cache") == "enabled"


def test_only_root_and_the_server_can_read_secrets(fleet):
    assert fleet.operator_password("node1") != fleet.operator_password("node2")
    files = "/etc/keyfleet/default/server/operator.password /etc/keyfleet/default/tls/node.key /etc/valkey/users.acl"
    for file in files.split():
        assert fleet.shell("node1", f"test -f {file}; runuser -u deploy -- test -r {file} || echo no") == "no"
    assert "only root" in fleet.shell(
        "node1", "runuser -u deploy -- /usr/local/bin/keyfleet-cli ping 2>&1", check=False
    )
    assert (fleet.store / ".gitignore").exists()


def test_a_second_run_changes_nothing_within_the_budget(fleet):
    store = {path: path.stat().st_mtime_ns for path in fleet.store.iterdir()}
    result = fleet.play("site")
    assert result.changed == set()
    assert [result.executions(fleet.address(node)) for node in NODES] == [1, 1]
    # While the first host's process packs the module, the other logs in.
    assert re.findall(r"^<(\S+)> SSH: EXEC .*[ '\"]true\b", result.output, re.M) == [fleet.address("node2")]
    assert store == {path: path.stat().st_mtime_ns for path in fleet.store.iterdir()}
    fingerprint = subprocess.check_output(
        ["openssl", "x509", "-noout", "-fingerprint", "-sha256", "-in", fleet.store / "ca.crt"], text=True
    )
    assert fingerprint.split("=")[1].strip().replace(":", "").lower() in result.text
    assert f"Connect with TLS to {fleet.address('node1')}:6379" in result.text
    assert f"on {served(fleet, 'node1').not_valid_after_utc:%Y-%m-%d}" in result.text


def test_the_audit_finds_nothing(fleet):
    assert audit(fleet, valkey_audit_fail_on="warning") == set()


def test_drift_is_predicted_and_then_repaired(fleet):
    fleet.cli("node1", "acl setuser app +@all allkeys")
    fleet.cli("node1", "acl setuser default on nopass")
    fleet.cli("node1", "config set maxmemory 1gb tls-auth-clients no")
    fleet.shell("node1", "systemctl disable valkey-server; echo '# mine' >>/etc/keyfleet/default/tls/ca.crt")
    fleet.shell("node2", "sed -i '/^user billing/d' /srv/valkey/acl/users.acl")
    fleet.shell("node2", "sed -i 's/^maxmemory .*/maxmemory 5gb/' /srv/valkey/etc/main.conf")
    fleet.shell(
        "node2",
        "cd /etc/keyfleet/default/tls; /opt/valkey/bin/openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 "
        "-config /dev/null -nodes -subj /CN=forged -keyout node.key -out node.crt 2>/dev/null; "
        "keyfleet-cli config set tls-cert-file $(readlink -f node.crt)",
    )
    state = "find /etc/keyfleet /etc/valkey /srv/valkey/etc /srv/valkey/acl -printf '%p %C@\\n'; keyfleet-cli acl list"

    def snapshot():
        return [(fleet.shell(node, state, check=False), fleet.cli(node, "config get maxmemory")) for node in NODES]

    before = snapshot()
    assert {"drift", "default-open", "user-can-escalate", "user-unsaved", "ca-differs"} <= audit(fleet)
    prediction = fleet.play("site", "--check")
    assert prediction.changed == set(NODES)
    assert snapshot() == before
    for step in ("set the server's users: app, default", "users: billing", "issue a certificate", '+ "maxmemory"'):
        assert step in prediction.text

    fleet.play("site")
    with pytest.raises(NoPermissionError):
        fleet.call("node1", "app", PASSWORD, "GET", "other:1")
    with pytest.raises(AuthenticationError):
        fleet.call("node1", None, None, "PING")
    assert fleet.cli("node1", "config get maxmemory").split()[1] == "104857600"
    assert fleet.cli("node1", "config get tls-auth-clients").split()[1] == "yes"
    assert fleet.shell("node1", "systemctl is-enabled valkey-server") == "enabled"
    assert fleet.shell("node2", "grep -c -e '^user billing' /srv/valkey/acl/users.acl") == "1"
    assert fleet.shell("node2", "grep '^maxmemory ' /srv/valkey/etc/main.conf").split()[1].strip('"') == "200mb"
    assert_under(fleet, "node2", fleet.store / "ca.crt")


def test_a_rewrite_and_a_restart_change_nothing_and_lose_nothing(fleet):
    for node, service in zip(NODES, ("valkey-server", "cache")):
        with fleet.client(node, "app", PASSWORD) as client:
            client.pipeline().set("app:a", 1).set("app:b", 2).execute()
        fleet.shell(node, f"keyfleet-cli config rewrite; systemctl restart {service}")
        fleet.await_server(node)
        assert fleet.call(node, "app", PASSWORD, "MGET", "app:1", "app:a", "app:b") == ["x", "1", "2"]
    assert fleet.play("site").changed == set()


def test_a_lost_operator_is_refused_and_the_advice_mends_it(fleet):
    fleet.shell(
        "node1", "keyfleet-cli acl deluser keyfleet-operator; sed -i /keyfleet-operator/d /etc/valkey/users.acl"
    )
    assert "systemctl stop valkey-server" in fleet.play("site", code=2).text
    fleet.shell("node1", "systemctl stop valkey-server")
    fleet.play("site")
    assert fleet.cli("node1", "get app:a") == "1"


def test_nothing_is_changed_when_one_node_refuses(fleet):
    hosts = {"node2": {"valkey_server_extra_settings": {"maxmemroy": "1gb"}}}
    result = fleet.play("site", code=2, hosts=hosts, valkey_server_settings={"maxmemory": "1mb"})
    assert "Did you mean 'maxmemory'?" in result.text
    assert result.changed == set()
    assert json.loads(fleet.cli("node1", "--json config get maxmemory")) == {"maxmemory": "104857600"}
