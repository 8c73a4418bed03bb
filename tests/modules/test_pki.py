import hashlib
import json
import ssl
from datetime import timedelta

import pytest
from cryptography import x509

from ansible_collections.keyfleet.valkey.plugins.module_utils._pki import authority_task, certificates
from tests.support.modules import fail, run
from tests.support.pki import CA_PASSPHRASE, NAMES, PASSPHRASE, mode, openssl, run_in_processes, sign, snapshot

PKI = "valkey_tls_pki"


@pytest.fixture
def store(work):
    run(PKI, path=work / "store", create=True)
    return work / "store"


@pytest.fixture
def bundle(work):
    return {"name": "app", "usage": "client", "dest": work / "app"}


def request(work, *key):
    """A request that asks for more than it may have."""
    key = key or ("ec", "-pkeyopt", "ec_paramgen_curve:P-256")
    extras = ("-addext", "subjectAltName=URI:spiffe://x/admin,DNS:other", "-addext", "basicConstraints=CA:true")
    return openssl("req", "-new", "-newkey", *key, "-nodes", "-keyout", work / "key", "-subj", "/CN=admin", *extras)


def parse(pem):
    return x509.load_pem_x509_certificate(pem.encode())


def days(certificate):
    return (certificates.not_after(certificate) - certificates.not_before(certificate)).days


def test_a_ca_is_made_only_on_request(work):
    assert fail(PKI, path=work / "store")["exists"] is False
    predicted = run(PKI, check=True, path=work / "store", create=True)
    assert (predicted["changed"], predicted["exists"], predicted["ca"]) == (True, False, None)
    assert not list(work.iterdir())


def test_a_new_ca_is_private_and_as_declared(work):
    store = work / "deep" / "store"
    result = run(PKI, path=store, create=True, name="cache", key_type="rsa-2048", ca_days=400)
    ca = parse(result["ca"]["certificate"])
    assert (ca.public_key().key_size, days(ca)) == (2048, 400)
    assert "O=cache" in ca.subject.rfc4514_string()
    assert result["ca"]["fingerprint"] == hashlib.sha256(ssl.PEM_cert_to_DER_cert(result["trust"])).hexdigest()
    assert (result["changed"], result["encrypted"], result["can_sign"]) == (True, False, True)
    assert (mode(store), mode(store / "ca.json")) == (0o700, 0o600)
    assert (store / "ca.crt").read_text() == result["trust"]
    assert "*" in (store / ".gitignore").read_text().split()
    assert "PRIVATE" not in json.dumps(result)


def test_reading_and_signing_write_nothing_and_work_in_a_read_only_store(work, store):
    csr = request(work)
    store.chmod(0o500)
    before = snapshot(work)
    assert not run(PKI, path=store, create=True, key_type="rsa-2048")["changed"]
    assert sign(store, csr)
    assert snapshot(work) == before
    store.chmod(0o700)


def test_concurrent_creators_get_one_ca(work):
    results = run_in_processes(PKI, 4, path=work / "store", create=True, key_type="rsa-2048")
    assert {result["trust"] for result in results} == {(work / "store" / "ca.crt").read_text()}
    assert sum(result["changed"] for result in results) == 1


def test_an_exposed_store_is_mended(store):
    (store / ".gitignore").unlink()
    (store / "ca.crt").write_text("altered")
    (store / "ca.json").chmod(0o644)
    assert run(PKI, check=True, path=store)["changed"]
    assert run(PKI, path=store)["trust"] == (store / "ca.crt").read_text()
    assert (store / ".gitignore").exists()
    assert mode(store / "ca.json") == 0o600


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("{", "", "damaged"),
        ('"format": 1', '"format": 999', "Upgrade"),
        ('"fleet"', '"other"', "damaged"),
        ('"stage": null', '"stage": "added"', "damaged"),
        ("BEGIN CERTIFICATE", "", "damaged"),
        ("BEGIN PRIVATE KEY", "", "damaged"),
        ('"authorities"', '"other"', "damaged"),
        ('"encryption": null', '"encryption": {}', "damaged"),
    ],
)
def test_damage_never_yields_a_new_ca(store, old, new, words):
    (store / "ca.json").write_text((store / "ca.json").read_text().replace(old, new))
    before = snapshot(store)
    assert words in fail(PKI, path=store, create=True)["msg"]
    assert snapshot(store) == before


def test_a_lost_ca_is_not_replaced(store):
    (store / "ca.json").unlink()
    assert "a CA was lost" in fail(PKI, path=store, create=True)["msg"]


def test_a_passphrase_seals_a_plain_store_and_is_then_needed_only_to_sign(store, bundle):
    ca = run(PKI, path=store)["ca"]
    (store / ".ca.json.keyfleet.tmp").write_text("PRIVATE")
    assert run(PKI, check=True, path=store, passphrase=PASSPHRASE)["changed"]
    sealed = run(PKI, path=store, passphrase=PASSPHRASE)
    assert (sealed["changed"], sealed["encrypted"], sealed["ca"]) == (True, True, ca)
    assert sorted(path.name for path in store.iterdir()) == ["ca.crt", "ca.json"]
    assert "PRIVATE" not in (store / "ca.json").read_text()
    assert not run(PKI, path=store, passphrase=PASSPHRASE)["changed"]
    assert "does not open" in fail(PKI, path=store, passphrase=CA_PASSPHRASE)["msg"]
    assert "Give passphrase" in fail(PKI, path=store, certificates=[bundle])["msg"]
    assert run(PKI, path=store, passphrase=PASSPHRASE, certificates=[bundle])["changed"]
    locked_out = run(PKI, path=store, certificates=[bundle])
    assert (locked_out["changed"], locked_out["encrypted"], locked_out["can_sign"]) == (False, True, False)


def test_ca_passphrase_takes_signing_away_from_passphrase(store, bundle):
    run(PKI, path=store, passphrase=PASSPHRASE)
    run("valkey_secret", path=store, passphrase=PASSPHRASE, name="app", generate=True)
    assert "Give that too" in fail(PKI, path=store, ca_passphrase=CA_PASSPHRASE)["msg"]
    assert run(PKI, path=store, passphrase=PASSPHRASE, ca_passphrase=CA_PASSPHRASE)["changed"]
    reader = run(PKI, path=store, passphrase=PASSPHRASE)
    assert (reader["changed"], reader["can_sign"]) == (False, False)
    assert "Give ca_passphrase" in fail(PKI, path=store, passphrase=PASSPHRASE, certificates=[bundle])["msg"]
    assert "does not open" in fail(PKI, path=store, passphrase=CA_PASSPHRASE)["msg"]
    assert run(PKI, path=store, ca_passphrase=CA_PASSPHRASE, certificates=[bundle])["can_sign"]


@pytest.mark.parametrize(("usage", "purposes"), [("node", ["serverAuth", "clientAuth"]), ("client", ["clientAuth"])])
def test_only_the_key_is_taken_from_a_request(work, store, usage, purposes):
    leaf = parse(sign(store, request(work), usage=usage, days=7))
    value = {type(extension.value): extension.value for extension in leaf.extensions}
    assert leaf.subject.rfc4514_string() == f"OU={usage} one,O=valkey"
    assert [str(name.value) for name in value[x509.SubjectAlternativeName]] == NAMES
    assert [purpose._name for purpose in value[x509.ExtendedKeyUsage]] == purposes
    assert not value[x509.BasicConstraints].ca
    assert days(leaf) == 7
    assert certificates.not_before(leaf) < certificates.current_time() - timedelta(minutes=5)


def test_a_weak_or_forged_request_is_refused(work, store):
    label = "CERTIFICATE REQUEST"
    der = ssl.PEM_cert_to_DER_cert(request(work).replace(label, "CERTIFICATE")).replace(b"admin", b"other")
    forged = ssl.DER_cert_to_PEM_cert(der).replace("CERTIFICATE", label)
    for csr, words in [(request(work, "rsa:1024"), "weak"), (forged, "signature")]:
        assert words in fail(PKI, path=store, certificates=[{"name": "a", "usage": "client", "csr": csr}])["msg"]


def test_a_large_batch_is_signed_in_one_call(work, store):
    csr = request(work)
    orders = [{"name": f"n{number}", "names": [f"n{number}.test"], "csr": csr} for number in range(1000)]
    signed = run(PKI, path=store, certificates=orders)["certificates"]
    assert [signed[order["name"]]["names"] for order in orders] == [order["names"] for order in orders]


def test_a_bundle_is_made_once_and_mended_without_a_new_key(work, store, bundle):
    dest = bundle["dest"]
    assert run(PKI, check=True, path=store, certificates=[bundle])["certificates"]["app"]["certificate"] is None
    assert not dest.exists()
    first = run(PKI, path=store, certificates=[bundle])
    assert sorted(path.name for path in dest.iterdir()) == [".gitignore", "ca.crt", "client.crt", "client.key"]
    assert "PRIVATE" not in json.dumps(first)
    before = snapshot(work)
    assert not run(PKI, path=store, certificates=[bundle])["changed"]
    assert snapshot(work) == before
    (dest / "ca.crt").unlink()
    (dest / "client.key").chmod(0o644)
    assert run(PKI, path=store, certificates=[bundle])["changed"]
    assert (dest / "client.crt").read_text() == first["certificates"]["app"]["certificate"]
    assert ((dest / "ca.crt").read_text(), mode(dest), mode(dest / "client.key")) == (first["trust"], 0o700, 0o600)


@pytest.mark.parametrize(
    ("change", "words"),
    [({"names": ["app.test"]}, "names"), ({"key_type": "rsa-2048"}, "key type"), ({"renew_before_days": 90}, "within")],
)
def test_a_bundle_is_reissued_with_a_new_key(store, bundle, change, words):
    run(PKI, path=store, certificates=[bundle])
    key = (bundle["dest"] / "client.key").read_text()
    assert words in run(PKI, path=store, certificates=[{**bundle, **change}])["certificates"]["app"]["reason"]
    assert (bundle["dest"] / "client.key").read_text() != key


def test_nothing_outlives_the_ca_or_renews_for_ever(work, bundle):
    result = run(PKI, path=work / "store", create=True, ca_days=10, certificates=[bundle])
    assert result["certificates"]["app"]["not_after"] == result["ca"]["not_after"]
    assert "cuts new certificates short" in str(result["warnings"])
    assert not run(PKI, path=work / "store", certificates=[bundle])["changed"]


def test_an_expired_ca_can_be_read_but_cannot_sign(work, bundle, monkeypatch):
    with monkeypatch.context() as past:
        past.setattr(authority_task, "current_time", lambda: certificates.current_time() - timedelta(days=2))
        run(PKI, path=work, create=True, ca_days=1)
    read = run(PKI, path=work)
    assert (read["exists"], read["ca"]["expired"], read["can_sign"]) == (True, True, False)
    assert "expired at" in fail(PKI, path=work, create=True, certificates=[bundle])["msg"]


@pytest.mark.parametrize(
    ("options", "entry", "words"),
    [
        ({"passphrase": "tiny"}, {}, "shorter than 16"),
        ({"ca_passphrase": ""}, {}, "shorter than 16"),
        ({"ca_days": 0}, {}, "ca_days is 0"),
        ({"name": "x" * 65}, {}, "does not fit"),
        ({}, {"days": 10**9}, "days is"),
        ({}, {"usage": "node"}, "no names"),
        ({}, {"hours": 0}, "hours is 0"),
        ({}, {"login": "default"}, "no certificate may log in"),
        ({}, {"login": "keyfleet-operator"}, "no certificate may log in"),
        ({}, {"login": "x" * 65}, "64 bytes"),
        ({}, {"login": "app", "login_kind": "uri"}, "not a URI"),
        ({}, {"login": "app", "usage": "node", "names": NAMES}, "only to the usage client"),
        ({}, {"authority": "new"}, "no rotation is open"),
        ({"issuer_chain": "text"}, {}, "does not take it"),
        ({"issuer": "outside"}, {}, "known by its roots"),
        ({"issuer": "intermediate"}, {}, "no CA yet"),
        ({"previous": "text"}, {}, "the step 'add'"),
        ({"step": "add"}, {}, "no CA to rotate"),
        ({}, {"names": ["a b"]}, "'app': 'a b' cannot be a name"),
        ({}, {"dest": None}, "either csr"),
        ({}, {"csr": "app.csr"}, "either csr"),
        ({}, {"csr": "app.csr", "dest": None}, "no signing request"),
        ({}, {"csr": "app.csr", "dest": None, "key_type": "rsa-2048"}, "applies to dest"),
    ],
)
def test_bad_input_is_refused_before_anything_is_made(work, bundle, options, entry, words):
    assert words in fail(PKI, path=work / "store", create=True, certificates=[{**bundle, **entry}], **options)["msg"]
    assert not list(work.iterdir())


def test_entries_cannot_overwrite_each_other_or_lie_in_the_store(store, bundle):
    assert "own name" in fail(PKI, path=store, certificates=[bundle, bundle])["msg"]
    assert "own dest" in fail(PKI, path=store, certificates=[bundle, {**bundle, "name": "other"}])["msg"]
    assert "is the store" in fail(PKI, path=store, certificates=[{**bundle, "dest": store}])["msg"]


@pytest.mark.parametrize("module", [PKI, "valkey_tls_node"])
def test_a_host_without_cryptography_is_told_what_to_install(work, module):
    (result,) = run_in_processes(module, 1, prelude="import sys; sys.modules['cryptography'] = None", path=work)
    assert "python3-cryptography" in result["msg"]
