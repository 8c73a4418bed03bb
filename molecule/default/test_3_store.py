"""One fleet, one CA: late hosts, a lost store, other places for the store, and installed copies of the collection."""

import json
import shutil
import subprocess
from datetime import datetime, timedelta, timezone

import pytest
from cryptography import x509

from tests.support.certificates import assert_under
from tests.support.fleet import BIN
from tools.collection import ROOT

LATE = {"node3": {}}


def test_check_mode_lists_the_steps_for_a_bare_host_and_a_slip_installs_nothing(fleet):
    result = fleet.play("site", "--check", "--limit=node3", hosts=LATE)
    assert "install python3-cryptography, python3-redis, valkey-server" in result.text
    slip = {"node3": {"valkey_server_extra_settings": {"maxmemroy": "1gb"}}}
    assert "Did you mean 'maxmemory'?" in fleet.play("site", "--limit=node3", code=2, hosts=slip).text
    assert fleet.shell("node3", "ls -d /etc/valkey /etc/keyfleet", check=False) == ""


def test_a_missing_store_never_becomes_a_second_ca(fleet, tmp_path):
    shutil.move(fleet.store, tmp_path / "store")
    try:
        assert "already have its CA" in fleet.play("site", code=2, hosts=LATE).text
        assert "only a whole run may create one" in fleet.play("site", "--limit=node3", code=2, hosts=LATE).text
        assert "There is no CA" in fleet.play("issue_client", code=2).text
        assert not fleet.store.exists()
    finally:
        shutil.move(tmp_path / "store", fleet.store)


def test_a_server_in_service_is_not_taken_over(fleet):
    fleet.shell("node3", "apt-get update; apt-get install -y valkey-server; valkey-cli set precious data")
    result = fleet.play("site", "--limit=node3", code=2, hosts=LATE)
    assert "did not set up is in service here (it holds keys)" in result.text
    assert fleet.shell("node3", "valkey-cli getdel precious") == "data"


def test_a_late_host_gets_the_same_ca_from_each_role_alone(fleet, tmp_path):
    playbook = tmp_path / "roles.yml"
    roles = [f"keyfleet.valkey.valkey_{name}" for name in ("server", "tls", "acl", "topology")]
    own_tasks = {"group/keyfleet.valkey.valkey": {"tls": True, "login_password": "for the play's own tasks"}}
    play = {"hosts": "valkey", "gather_facts": False, "module_defaults": own_tasks, "roles": roles}
    playbook.write_text(json.dumps([play]))
    fleet.play(playbook, "--limit=node3", hosts=LATE)
    assert_under(fleet, "node3", fleet.store / "ca.crt")
    assert fleet.call("node3", "app", "canary-at-once", "SET", "app:1", "x") == "OK"
    assert fleet.play("site", "--limit=node3", hosts=LATE).changed == set()


def test_issue_client_is_idempotent_and_can_write_on_another_host(fleet):
    assert fleet.play("issue_client", valkey_output_dir="client").changed == set()
    assert "Did you mean 'app'?" in fleet.play("issue_client", code=2, valkey_acl_username="apps").text
    inputs = {"valkey_output_host": "node3", "valkey_output_dir": "/etc/app", "valkey_output_become": True}
    fleet.play("issue_client", valkey_acl_username="app", valkey_tls_client_days=3, **inputs)
    assert fleet.shell("node3", "stat -c %U:%a /etc/app/client.key") == "root:600"
    certificate = x509.load_pem_x509_certificate(fleet.shell("node3", "cat /etc/app/client.crt").encode())
    assert certificate.not_valid_after_utc < datetime.now(timezone.utc) + timedelta(days=4)
    assert not certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    files = "--cacert /etc/app/ca.crt --cert /etc/app/client.crt --key /etc/app/client.key"
    assert fleet.shell("node3", f"valkey-cli --tls {files} -h {fleet.address('node1')} ping").startswith("NOAUTH")


@pytest.mark.long
def test_a_second_fleet_keeps_an_encrypted_store_on_another_host(fleet, tmp_path):
    inventory = tmp_path / "other.yml"
    variables = {
        "valkey_fleet_name": "other",
        "valkey_fleet_store": str(tmp_path / "store"),
        "valkey_fleet_absent": ["dead"],
        "valkey_server_instance": "other",
        "valkey_tls_port": 7001,
        "valkey_tls_ca_days": 400,
        "valkey_acl_users": [{"name": "app", "rules": "+ping", "generate_password": True}],
    }
    inventory.write_text(
        json.dumps(
            {
                "other": {
                    "hosts": {"node3": {}, "dead": {"ansible_host": "127.0.0.1", "ansible_port": 1}},
                    "vars": variables,
                }
            }
        )
    )
    remote = {"valkey_fleet_store_host": "node1", "valkey_fleet_store": "/srv/store", "valkey_fleet_store_become": True}
    secret = {
        "valkey_fleet_passphrase": "canary-store-passphrase",
        "valkey_fleet_ca_passphrase": "canary-the-ca-passphrase",
    }

    def site(code=0, **more):
        (tmp_path / "extra.json").write_text(json.dumps({"valkey_target": "other", **more}))
        return fleet.play("site", f"--inventory={inventory}", f"--extra-vars=@{tmp_path}/extra.json", code=code)

    assert "would vanish" in site(code=2, awx_job_id=7).text
    assert "valkey_fleet_partial is set" in site(code=2, valkey_fleet_partial=True).text
    site(**remote, **secret)
    assert fleet.shell("node1", "ls -A /srv/store").split() == ["ca.crt", "ca.json", "secrets.json"]
    assert fleet.shell("node1", "grep -c 'PRIVATE KEY' /srv/store/ca.json", check=False) == "0"
    (tmp_path / "ca.crt").write_text(fleet.shell("node1", "cat /srv/store/ca.crt"))
    assert_under(fleet, "node3", tmp_path / "ca.crt", port=7001)
    authority = x509.load_pem_x509_certificate((tmp_path / "ca.crt").read_bytes())
    assert authority.not_valid_after_utc < datetime.now(timezone.utc) + timedelta(days=401)
    without_ca_key = {**remote, "valkey_fleet_passphrase": secret["valkey_fleet_passphrase"]}
    assert "A certificate is due" in site(code=2, valkey_tls_sans=["new.example.com"], **without_ca_key).text
    assert "under another CA" in site(code=2, valkey_fleet_store=str(fleet.store), valkey_acl_users=[]).text


@pytest.mark.parametrize("source", ["tarball", "git"])
def test_site_runs_from_an_installed_collection(fleet, tmp_path, source):
    def galaxy(*arguments):
        command = [BIN / "ansible-galaxy", "collection", *arguments]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr

    location = f"git+file://{ROOT}"
    if source == "tarball":
        galaxy("build", ROOT)
        (location,) = tmp_path.glob("*.tar.gz")
    galaxy("install", "--force", "--offline", "-p", tmp_path / "collections", location)
    fleet.cli("node1", "config set appendonly no")
    result = fleet.play("site", "--limit=node1", collections=tmp_path / "collections")
    assert str(tmp_path / "collections") in result.output
    assert fleet.info("node1")["aof_enabled"] == "1"
