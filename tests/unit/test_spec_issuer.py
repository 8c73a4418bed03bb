"""The variables of issuers, certificate logins, upstreams and outputs."""

from dataclasses import replace

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from ansible_collections.keyfleet.valkey.plugins.module_utils._replication.address import Address
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory.context import Context
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory.reading import is_slice
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.actions import ModuleCall
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.spec import Upstream
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._resources.store import ca_options
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology.member import Member
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology.upstream import plan_upstream
from tests.support.declare import PLANTED, accepted, refusal
from tests.support.modules import run
from tests.support.pki import company, leaf, pems

ROOT, MIDDLE, ISSUING = company()
OWN = leaf(ISSUING)
KEY_LINES = OWN.key_pem().splitlines()[1:-1]
CHAIN = pems(ISSUING, MIDDLE, ROOT)
FILES = {"tls_issuer": "files", "tls_chain": CHAIN, "tls_cert": OWN.pem, "tls_key": OWN.key_pem()}
CSR = {"tls_issuer": "csr", "tls_chain": CHAIN, "tls_sign_tasks": __file__}
VAULT = {**CSR, "tls_sign_tasks": "vault", "tls_vault_url": "https://vault.invalid", "tls_vault_role": "node"}
INTERMEDIATE = {"tls_issuer": "intermediate", "tls_issuer_cert": ISSUING.pem, "tls_issuer_key": ISSUING.key_pem()}
ISSUERS = {"fleet": {}, "intermediate": INTERMEDIATE, "files": FILES, "csr": CSR}
UPSTREAM = {"host": "primary.invalid", "user": "copy", "password": PLANTED}
TAKEN_BY = {
    **dict.fromkeys(("issuer_cert", "issuer_key", "issuer_chain", "issuer_key_passphrase"), ("intermediate",)),
    **dict.fromkeys(("cert", "key"), ("files",)),
    **dict.fromkeys(("chain", "client_cert", "client_key", "key_passphrase"), ("files", "csr")),
    **dict.fromkeys(("sign_tasks", "vault_url", "vault_token", "vault_secret_id"), ("csr",)),
}


@pytest.mark.parametrize("issuer", ISSUERS)
def test_another_issuers_variable_is_refused(issuer):
    assert accepted(**ISSUERS[issuer]).tls.issuer.kind == issuer
    for name in (name for name, issuers in TAKEN_BY.items() if issuer not in issuers):
        assert f"valkey_tls_{name} has no effect" in refusal(**ISSUERS[issuer], **{f"tls_{name}": PLANTED})


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"tls_remote_src": True}, "valkey_tls_remote_src has no effect"),
        ({**FILES, "tls_chain": []}, "files needs valkey_tls_chain"),
        ({**FILES, "tls_cert": None}, "files needs valkey_tls_cert"),
        ({**FILES, "tls_key": None}, "valkey_tls_cert"),
        ({**FILES, "tls_chain": ISSUING.pem}, "valkey_tls_chain holds no root CA"),
        ({**FILES, "tls_client_key": OWN.key_pem()}, "without valkey_tls_client_cert"),
        ({**FILES, "tls_key": OWN.key_pem("another"), "tls_key_passphrase": PLANTED}, "valkey_tls_key"),
        ({**FILES, "tls_remote_src": True}, "valkey_tls_cert must be an absolute path"),
        ({**FILES, "tls_remote_src": True, "tls_cert": "/a.crt"}, "valkey_tls_key must be an absolute path"),
        ({**CSR, "tls_chain": []}, "csr needs valkey_tls_chain"),
        ({**CSR, "tls_sign_tasks": None}, "csr needs valkey_tls_sign_tasks"),
        ({**CSR, "tls_sign_tasks": "sign.yml"}, "cannot read /inventory/sign.yml"),
        ({**CSR, "tls_vault_token": PLANTED}, "valkey_tls_vault_token has no effect"),
        (VAULT, "The signer vault needs"),
        ({**VAULT, "tls_vault_secret_id": PLANTED}, "The signer vault needs"),
        ({**VAULT, "tls_vault_token": PLANTED, "tls_vault_role": None}, "The signer vault needs"),
        ({**INTERMEDIATE, "tls_issuer_cert": None}, "without valkey_tls_issuer_cert"),
        ({"tls_trusted_cas": [ROOT.pem, MIDDLE.pem]}, "entry 2 holds no root CA"),
        ({**FILES, "tls_key": "tls/a.key"}, "valkey_tls_key: cannot read /inventory/tls/a.key"),
        ({"client_csr": "a.csr", "client_pkcs12_passphrase": PLANTED}, "A PKCS#12 file holds the key"),
        ({"client_csr": OWN.key_pem()}, "valkey_client_csr"),
    ],
)
def test_what_is_missing_or_unusable_is_named(given, problem):
    message = refusal(**given)
    assert problem in message
    assert not any(line in message for line in KEY_LINES)


@pytest.mark.parametrize("joint", ["", " ", "\n", "\\n"])
@pytest.mark.parametrize(("issuer", "name"), [(FILES, "tls_key"), (INTERMEDIATE, "tls_issuer_key")])
def test_a_key_that_lost_its_armour_is_not_echoed_as_a_path(issuer, name, joint):
    message = refusal(**{**issuer, name: joint.join(KEY_LINES[:2])})
    assert f"valkey_{name}: cannot read the file it names" in message
    assert KEY_LINES[0] not in message


def test_a_path_and_its_text_give_the_same_spec(tmp_path):
    (tmp_path / "both.pem").write_text(OWN.key_pem(PLANTED) + OWN.pem)
    by_path = {**FILES, "tls_cert": str(tmp_path / "both.pem"), "tls_key": None, "tls_key_passphrase": PLANTED}
    issuer = accepted(**by_path).tls.issuer
    assert issuer == accepted(**FILES).tls.issuer
    assert issuer.store == {"issuer": "outside", "issuer_chain": ROOT.pem}


@pytest.mark.parametrize("login", [{"token": PLANTED}, {"role_id": "id", "secret_id": PLANTED}])
def test_vault_takes_a_token_or_an_approle(login):
    tls = accepted(**VAULT, tls_vault_ca_cert="ca.pem", **{f"tls_vault_{key}": login[key] for key in login}).tls
    assert (tls.issuer.sign_tasks, tls.vault["ca_cert"]) == ("vault", "/inventory/ca.pem")


@pytest.mark.parametrize("foreign", [FILES, CSR, INTERMEDIATE, {"tls_trusted_cas": [ROOT.pem]}])
def test_certificate_logins_under_a_foreign_ca_need_consent(foreign):
    assert "valkey_tls_allow_foreign_users: true" in refusal(**foreign, tls_certificate_user="cn")
    accepted(**foreign, tls_certificate_user="cn", tls_allow_foreign_users=True)


def test_certificate_logins_need_client_certificates():
    assert "no client is asked" in refusal(tls_certificate_user="cn", tls_client_auth="disabled")


@pytest.mark.parametrize(
    ("mapping", "user", "problem"),
    [
        ("off", {}, "needs valkey_tls_certificate_user"),
        ("cn", {"generate_password": True}, "contradict"),
        ("cn", {"passwords": [PLANTED]}, "certificate_only"),
        ("cn", {"name": "x" * 65}, "at most 64 characters"),
        ("uri", {}, "the name is the URI"),
        ("cn", {"name": "x" * 64}, None),
        ("uri", {"name": "spiffe://example.com/app"}, None),
    ],
)
def test_a_certificate_only_user_has_a_name_that_a_certificate_can_carry(mapping, user, problem):
    given = {"tls_certificate_user": mapping, "acl_users": [{"name": "app", "certificate_only": True, **user}]}
    assert problem in refusal(**given) if problem else accepted(**given).users[0].certificate_only


def test_an_upstream_implies_replication_and_the_usual_port():
    topology = accepted(topology_upstream=UPSTREAM).topology
    assert (topology.mode, topology.upstream) == ("replication", Upstream(**UPSTREAM, port=6379))
    assert accepted(topology_upstream={**UPSTREAM, "port": "7000"}).topology.upstream.port == 7000


@pytest.mark.parametrize(
    ("upstream", "others", "problem"),
    [
        (f"valkeys://copy:{PLANTED}@primary.invalid", {}, "valkey_topology_upstream"),
        ({**UPSTREAM, "host": f"copy:{PLANTED}@primary.invalid"}, {}, "valkey_topology_upstream: host"),
        ({**UPSTREAM, PLANTED: None}, {}, "has an unknown key"),
        ({**UPSTREAM, "port": 0}, {}, "port is not valid"),
        ({**UPSTREAM, "user": None}, {}, "user is not valid"),
        ({**UPSTREAM, "password": ""}, {}, "password is not valid"),
        (UPSTREAM, {"topology_primary": "a"}, "both name the primary"),
        (UPSTREAM, {"topology_mode": "sentinel"}, "has no effect"),
        (UPSTREAM, {"topology_mode": "cluster"}, "has no effect"),
    ],
)
def test_an_unusable_upstream_is_refused(upstream, others, problem):
    assert problem in refusal(topology_upstream=upstream, **others)


def test_only_an_empty_server_that_follows_nobody_joins_the_upstream():
    upstream = Address("primary.invalid", 6379)
    unknown = dict.fromkeys(("zone", "replication", "cluster", "sentinel_port", "sentinel"))
    empty = Member("a", "a", 6379, bus_port=0, machine="a", running=True, has_data=False, set_up=True, **unknown)

    def following(host):
        return replace(empty, has_data=True, replication={"primary": {"host": host, "port": 6379}})

    assert plan_upstream([empty], upstream) == {"a": {"primary_host": upstream.host, "primary_port": 6379}}
    assert plan_upstream([following(upstream.host), replace(empty, running=False, has_data=True)], upstream) == {}
    with pytest.raises(KeyfleetError, match="would be lost by joining"):
        plan_upstream([replace(empty, has_data=True)], upstream)
    with pytest.raises(KeyfleetError, match="not the upstream"):
        plan_upstream([following("other.invalid")], upstream)


@pytest.mark.parametrize(("workflow", "partial"), [("Site", True), ("Nightly", False), (None, False)])
def test_a_slice_is_a_partial_run(monkeypatch, workflow, partial):
    sliced = is_slice({"awx_job_template_name": workflow and "Site", "awx_workflow_job_name": workflow})
    monkeypatch.setattr("tests.support.declare.Context", lambda *facts: replace(Context(*facts), sliced=sliced))
    assert accepted(in_awx=True).fleet.partial is partial


def test_no_two_users_share_their_output_files():
    users = ["a_b", "a.b", "a/b", "../a", "ä_b", "x" * 40, "x" * 41, "x" * 42]
    outputs = [accepted(acl_username=user).output for user in users]
    assert outputs[0].name == "a_b"
    assert len({each.name for each in outputs}) == len(users)
    for each in outputs:
        assert each.path.rpartition("/") == ("/inventory/.valkey/valkey.clients", "/", each.name)
        assert len(each.name) <= 40


@pytest.mark.parametrize("remote", [False, True])
def test_an_encrypted_issuer_key_is_opened_here_or_on_the_stores_host(tmp_path, remote):
    (tmp_path / "issuer.key").write_text(ISSUING.key_pem(PLANTED))
    given = {"tls_issuer_key": str(tmp_path / "issuer.key"), "tls_issuer_key_passphrase": PLANTED}
    variables = {**INTERMEDIATE, **given, "tls_issuer_chain": CHAIN, "fleet_store": str(tmp_path / "store")}
    options = ca_options(accepted(**variables, tls_remote_src=remote))
    assert ("PRIVATE KEY" in str(options)) != remote
    options = ModuleCall("valkey_tls_pki", options).given
    assert run("valkey_tls_pki", create=True, **options)["ca"]["fingerprint"] == ISSUING.fingerprint


def test_vaults_variables_become_its_signers_options():
    given = {"namespace": "team", "mount": "certificates", "role_id": "fleet", "secret_id": PLANTED}
    vault = accepted(**VAULT, **{f"tls_vault_{name}": value for name, value in given.items()}).tls.vault
    assert given.items() <= vault.items()
