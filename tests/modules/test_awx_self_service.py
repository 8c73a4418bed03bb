"""The templates my_certificate and issue_client, under ansible-runner. No node is contacted."""

import shutil
from datetime import datetime, timedelta, timezone

import pytest
from cryptography import x509

from ansible_collections.keyfleet.valkey.plugins.module_utils._acl.revocations import REVOKED_CERTIFICATES
from tests.support.awx import apply
from tests.support.modules import run
from tests.support.pki import openssl
from tests.support.runner import Controller
from tests.support.servers import free_port, raw_client

PREFIX = "spiffe://example.com/people/"
PASSPHRASE = "canary-passphrase-of-the-store"
CSR = "valkey_client_csr"


@pytest.fixture(scope="module")
def definitions():
    names = {"alice": "alice", "Bob@example.com": "bob", "carol": "carol"}
    return apply(keyfleet_login_prefix=PREFIX, keyfleet_login_names=names, keyfleet_login_max_hours=4)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("store")
    run("valkey_tls_pki", path=path, passphrase=PASSPHRASE, create=True)
    return path


@pytest.fixture
def awx(definitions, store):
    users = [{"name": PREFIX + name, "rules": "+ping", "certificate_only": True} for name in ("alice", "bob", "dave")]
    variables = {
        "keyfleet_project_store": "inventory/store",
        "valkey_tls_certificate_user": "uri",
        "valkey_acl_users": [*users, {"name": f"{PREFIX}carol", "rules": "+ping", "passwords": ["canary-of-carol"]}],
    }
    controller = Controller(definitions, {"node": {"ansible_connection": "local"}}, ["node"], variables)
    controller.committed = {"inventory/store": store}
    controller.credentials = {"Valkey store passphrase": {"passphrase": PASSPHRASE}}
    return controller


@pytest.fixture
def csr(work):
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", work / "own.key")
    return openssl("req", "-new", *key, "-subj", "/CN=dave", "-addext", f"subjectAltName=URI:{PREFIX}dave")


def refusal(awx, answers, **launch):
    job = awx.launch("my_certificate", answers, fails=True, **launch)
    assert "BEGIN CERTIFICATE-" not in str(job.artifacts)
    return job.text


def test_a_person_gets_a_short_login_as_their_own_user(awx, csr, store, work, make_server):
    answers = {CSR: csr.replace("\n", "\r\n"), "valkey_client_hours": 3}
    result = awx.launch("my_certificate", answers, user="Bob@example.com").result

    left = x509.load_pem_x509_certificate(result["certificate"].encode()).not_valid_after_utc - datetime.now(
        timezone.utc
    )
    assert timedelta(hours=2) < left <= timedelta(hours=3)
    assert "artifact valkey_result, save certificate as client.crt and trust as ca.crt" in result["summary"][0]
    (work / "own.crt").write_text(result["certificate"])
    order = {"name": "node", "names": ["127.0.0.1"], "dest": work}
    run("valkey_tls_pki", path=store, passphrase=PASSPHRASE, certificates=[order])
    port = free_port()
    files = f"tls-cert-file {work}/node.crt\ntls-key-file {work}/node.key\ntls-ca-cert-file {store}/ca.crt\n"
    users = "".join(f"user {PREFIX}{name} on +@all\n" for name in ("bob", "dave"))
    make_server("9.1", f"tls-port {port}\ntls-auth-clients-user uri\n{files}{users}").start()
    own = {"ssl_certfile": str(work / "own.crt"), "ssl_keyfile": str(work / "own.key")}
    with raw_client(host="127.0.0.1", port=port, ssl=True, ssl_ca_data=result["trust"], **own) as client:
        assert client.execute_command("ACL", "WHOAMI") == f"{PREFIX}bob"


def test_an_artifact_that_a_workflow_hands_down_is_neither_refused_nor_published_again(awx, csr):
    earlier = {"playbook": "rotate_ca", "step": "add", "summary": ["{{ earlier }}"], "certificate": "earlier"}
    result = awx.launch("issue_client", {CSR: csr, "valkey_acl_username": ""}, forced={"valkey_result": earlier}).result
    assert result["playbook"] == "issue_client"
    assert "earlier" not in str(result)


def test_a_user_with_a_password_gets_nothing(awx, csr):
    assert "certificate_only" in refusal(awx, {CSR: csr}, user="carol").split("[ERROR]")[1]


def test_without_a_list_the_name_is_that_of_the_login_and_must_be_declared(awx, csr):
    text = refusal(awx, {CSR: csr}, user="erin", forced={"keyfleet_login_names": {}})
    assert f"'{PREFIX}erin' is not" in text


@pytest.mark.parametrize(
    ("launch", "message"),
    [
        ({"user": "dave"}, "'dave' is not in keyfleet_login_names"),
        ({"user": None, "forced": {"awx_user_name": "alice"}}, "Launch this template yourself"),
        ({"forced": {"awx_job_launch_type": "workflow"}}, "Launch this template yourself"),
        ({"forced": {"valkey_acl_username": f"{PREFIX}dave"}}, "takes the user from AWX's login"),
        ({"forced": {"valkey_client_login": ""}}, "takes the user from AWX's login"),
        ({"forced": {"valkey_client_hours": "5"}}, "from 1 to 4"),
        ({"forced": {"valkey_client_hours": ""}}, "from 1 to 4"),
    ],
    ids=["unlisted", "scheduled", "workflow", "another user", "no login", "too long", "no hours"],
)
def test_a_launch_is_refused(awx, csr, launch, message):
    assert message in refusal(awx, {CSR: csr}, **launch)


@pytest.mark.parametrize("template", ["my_certificate", "issue_client"])
def test_a_path_is_not_read(awx, csr, work, template):
    (work / "own.csr").write_text(csr)
    job = awx.launch(template, {CSR: str(work / "own.csr")}, fails=True)
    assert "is not the PEM text of one certificate request" in job.text


def test_a_pasted_key_is_refused_and_not_repeated(awx, csr, work):
    assert "make a new one" in refusal(awx, {CSR: csr + (work / "own.key").read_text()})


def test_a_secret_in_a_job_is_noticed(awx, csr):
    with pytest.raises(AssertionError, match="secrets in job 1"):
        refusal(awx, {CSR: csr}, user="canary")


def test_a_job_names_its_template_and_no_path_that_vanishes(awx, csr, store, tmp_path):
    revoked = shutil.copytree(store, tmp_path / "store")
    hashes = [REVOKED_CERTIFICATES]
    run(
        "valkey_secret", path=revoked, passphrase=PASSPHRASE, name=f"{PREFIX}alice", revoke=True, password_hashes=hashes
    )
    awx.committed = {"inventory/store": revoked}
    assert f"run the template 'valkey: readmit' with the answer {PREFIX}alice to 'User'" in refusal(awx, {CSR: csr})
    awx.variables |= {"valkey_tls_trusted_cas": ["pki/other.crt"], "valkey_tls_allow_foreign_users": True}
    assert "cannot read <the job's temporary directory>/pki/other.crt" in refusal(awx, {CSR: csr})


def test_a_group_without_hosts_names_the_setting_of_the_group(awx):
    assert "name theirs with keyfleet_fleet in" in awx.launch("site", fails=True, forced={"valkey_target": "none"}).text
