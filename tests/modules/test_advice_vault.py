"""What valkey_tls_vault advises is done, to its options or to a real Vault's role, and Vault then signs."""

import pytest

from tests.support.advice import edited, mended, says
from tests.support.modules import fail, run
from tests.support.pki import NAMES
from tests.support.servers import closed_port
from tests.support.signers import Vault
from tests.support.signing import make_request

MODULE = "valkey_tls_vault"
URI = "spiffe://example.test/reports"
LENIENT = {"key_type": "any", "allow_any_name": True, "require_cn": False, "use_csr_sans": False}


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    with Vault(tmp_path_factory.mktemp("vault")) as started:
        yield started


@pytest.fixture
def options(vault, work):
    request = {"names": NAMES, "csr": make_request(work, "node", names=NAMES)["csr"]}
    return {"url": vault.url, "ca_cert": vault.ca_cert, "token": vault.token, "role": "node", **request}


def setting(message, phrase):
    name, _, value = says(message, phrase).partition("=")
    return {name: value}


ROLES = {
    "key": ({"key_type": "rsa"}, {}, lambda message: setting(message, "Set VALUE on the role")),
    "addresses": ({"allow_ip_sans": False}, {}, lambda message: setting(message, "Set VALUE on the role")),
    "request's names": (
        {"use_csr_sans": True},
        {"names": ["other"]},
        lambda message: setting(message, "Set VALUE on the role"),
    ),
    "URI": ({}, {"login": URI, "login_kind": "uri"}, lambda message: {says(message, "the role's VALUE"): URI}),
    "common name": (
        {"allow_any_name": False},
        {"login": "reports", "login_kind": "cn"},
        lambda message: {says(message, "the role's VALUE"): "reports", **setting(message, "domains, with VALUE")},
    ),
    "name": (
        {"allow_any_name": False, "allow_localhost": False},
        {},
        lambda message: {says(message, "the role's VALUE"): "localhost", says(message, "domains, with VALUE"): True},
    ),
}


@pytest.mark.parametrize("case", ROLES)
def test_a_role_signs_with_the_named_setting(vault, options, case):
    role, changes, advice = ROLES[case]
    options |= {"role": "tried", **changes}
    vault.call("pki/roles/tried", **edited(LENIENT, role))
    vault.call("pki/roles/tried", **edited(LENIENT, role, advice(fail(MODULE, **options)["msg"])))
    assert run(MODULE, **options)["certificate"]


def test_vault_signs_with_the_named_option(vault, options):
    approle = {"token": None, **vault.approle}
    for changes, way in (
        ({"mount": "absent"}, ("Check VALUE and namespace", "pki")),
        ({**approle, "secret_id": "canary-spent"}, ("get a new VALUE", vault.approle["secret_id"])),
        ({**approle, "approle_mount": "absent"}, ("Check VALUE and namespace", "approle")),
        ({"ca_cert": None}, ("Vault's listener in VALUE", vault.ca_cert)),
    ):
        wrong = {name: value for name, value in {**options, **changes}.items() if value is not None}
        assert run(MODULE, **mended(wrong, fail(MODULE, **wrong)["msg"], way))["certificate"]


def test_vault_is_reached_at_its_own_url(vault, options):
    with closed_port() as port:
        message = fail(MODULE, **{**options, "url": f"https://127.0.0.1:{port}"}, retry_timeout=0)["msg"]
    assert run(MODULE, **mended(options, message, ("Check VALUE and that Vault runs", vault.url)))["certificate"]


def test_a_request_with_a_login_is_made_again_with_the_named_subject(options, work):
    options |= {"role": "client", "names": [], "csr": make_request(work, "app", subject="CN=admin")["csr"]}
    subject = says(fail(MODULE, **options)["msg"], "with the subject /VALUE")
    assert run(MODULE, **{**options, "csr": make_request(work, "app", subject=subject)["csr"]})["certificate"]


def test_a_lifetime_beyond_the_cas_is_cut_by_the_named_setting(vault, options):
    message = fail(MODULE, **options, days=2000)["msg"]
    vault.call("pki/issuer/default", **setting(message, "or set VALUE on its issuer"))
    assert run(MODULE, **options, days=2000)["certificate"]
