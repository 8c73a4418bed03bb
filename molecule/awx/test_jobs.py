"""The templates and workflows of awx/, each job in a directory and a home that are deleted after it."""

import json
import shutil

import pytest
import valkey
import yaml

from tests.support.awx import apply
from tests.support.certificates import assert_under, served
from tests.support.fleet import Fleet
from tests.support.modules import run
from tests.support.pki import openssl
from tests.support.runner import Controller
from tools.collection import ROOT
from tools.hosts import Hosts

ON_NODE2 = {"valkey_fleet_store_host": "node2", "valkey_fleet_store": "/srv/store", "valkey_fleet_store_become": True}
PASSPHRASES = {"passphrase": "canary-store-passphrase", "ca_passphrase": "canary-the-ca-passphrase"}
GROUP = yaml.safe_load((ROOT / "molecule/awx/inventory.yml").read_text())["valkey"]


class Outside(Fleet):
    """Judges the hosts, and runs no playbook."""

    def __init__(self):
        self.hosts = Hosts("awx")
        self.store, self.bundle = self.hosts.directory / "store", self.hosts.directory / "client"
        self.secrets = set()

    def copy_store(self):
        self.store.mkdir(exist_ok=True)
        for name in self.shell("node2", "ls -A /srv/store").split():
            (self.store / name).write_text(self.shell("node2", f"cat /srv/store/{name}") + "\n")

    def app_password(self):
        self.copy_store()
        return run("valkey_secret", path=self.store, passphrase=PASSPHRASES["passphrase"], name="app")["password"]

    def works(self, password, **options):
        return self.call("node1", "app", password, "SET", "app:1", "x", **options) == "OK"


@pytest.fixture(scope="module")
def fleet():
    """This scenario runs with neither of the tests' caches: its jobs pack every module, and its hosts compile them."""
    outside = Outside()
    for host in outside.hosts.containers:
        outside.shell(host, "rm -f /usr/lib/python3/dist-packages/keep_bytecode.pth")
    return outside


@pytest.fixture(scope="module")
def awx(fleet):
    machines = yaml.safe_load(fleet.hosts.inventory.read_text())["all"]
    hosts = {name: {**machines["vars"], **own} for name, own in machines["hosts"].items()}
    reports = {"valkey_output_host": "node2", "valkey_output_dir": "/srv/audit", "valkey_output_become": True}
    controller = Controller(apply(keyfleet_template_vars={"audit": reports}), hosts, GROUP["hosts"], GROUP["vars"])
    controller.credentials = {
        "Valkey store passphrase": {"passphrase": PASSPHRASES["passphrase"]},
        "Valkey CA passphrase": {"passphrase": PASSPHRASES["ca_passphrase"]},
    }
    return controller


def test_a_job_refuses_to_write_a_store_that_would_vanish(awx, fleet):
    assert "would vanish" in awx.launch("site", fails=True).text
    assert fleet.shell("node1", "ls -d /etc/valkey /etc/keyfleet", check=False) == ""


def test_a_slice_is_a_partial_run_although_it_sees_a_whole_group(awx):
    assert "only a whole run may create one" in awx.launch("site", fails=True, part=(1, 2)).text


def test_site_keeps_the_store_on_another_host(awx, fleet):
    fleet.shell("node2", "apt-get update; apt-get install -y python3-cryptography")
    awx.variables = {**GROUP["vars"], **ON_NODE2}
    result = awx.launch("site").result
    assert (result["playbook"], result["fleet"]) == ("site", "valkey")
    password = fleet.app_password()
    awx.forbid(password, fleet.operator_password("node1"))
    order = {"name": "app", "usage": "client", "dest": fleet.bundle}
    run("valkey_tls_pki", path=fleet.store, certificates=[order], **PASSPHRASES)
    assert_under(fleet, "node1", fleet.store / "ca.crt")
    assert fleet.works(password)


@pytest.mark.long
def test_a_password_rotates_in_three_jobs(awx, fleet):
    old = fleet.app_password()
    for node in awx.follow("rotate_password with approval", {"valkey_acl_username": "app"}):
        if node == "moved":
            new = fleet.app_password()
            awx.forbid(new)
            assert new != old
            assert fleet.works(old)
            assert fleet.works(new)
    assert fleet.works(new)
    with pytest.raises(valkey.AuthenticationError):
        fleet.works(old)


@pytest.mark.long
def test_the_ca_rotates_in_three_jobs_and_a_client_moves_by_an_artifact(awx, fleet, tmp_path):
    password, old = fleet.app_password(), shutil.copytree(fleet.bundle, tmp_path / "old")
    for node in awx.follow("rotate_ca with approval"):
        if node == "trusted":
            request = openssl("req", "-new", "-key", fleet.bundle / "client.key", "-subj", "/O=app")
            result = awx.launch("issue_client", {"valkey_client_csr": request, "valkey_client_hours": 2}).result
            (fleet.bundle / "client.crt").write_text(result["certificate"])
            (fleet.bundle / "ca.crt").write_text(result["trust"])
        assert fleet.works(password), node
    fleet.copy_store()
    assert_under(fleet, "node1", fleet.store / "ca.crt")
    assert (old / "ca.crt").read_text().strip() not in (fleet.store / "ca.crt").read_text()
    with pytest.raises(valkey.ConnectionError):
        fleet.works(password, ssl_certfile=str(old / "client.crt"))


def test_a_scheduled_audit_passes_and_leaves_its_reports_on_a_host(awx, fleet):
    assert awx.launch("audit", user=None).result["counts"]["error"] == 0
    reports = [fleet.shell("node2", f"cat /srv/audit/audit.{kind}") for kind in ("json", "html")]
    assert "node1" in json.dumps(json.loads(reports[0]))
    assert awx.secrets_in("".join(reports)) == []


def test_a_committed_store_serves_a_scheduled_renewal(awx, fleet):
    password, before = fleet.app_password(), served(fleet, "node1")
    fleet.shell("node2", "mv /srv/store /srv/gone")
    awx.committed = {"inventory/store": fleet.store}
    renewal = {"valkey_tls_days": 200, "valkey_tls_renew_before_days": 100}
    awx.variables = {**GROUP["vars"], **renewal, "keyfleet_project_store": "inventory/store"}
    awx.launch("renew", user=None)
    assert served(fleet, "node1").not_valid_after_utc > before.not_valid_after_utc
    assert_under(fleet, "node1", fleet.store / "ca.crt")
    assert fleet.works(password)
