"""valkey_tls_pki with imported and outside issuers."""

import json

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa

from tests.support.modules import fail, run
from tests.support.pki import CA_PASSPHRASE, NAMES, SERVER, authority, company, leaf, openssl, pems, snapshot

PKI = "valkey_tls_pki"
ROOT, MIDDLE, ISSUING = company()


@pytest.fixture
def store(work):
    return {"path": work / "store", "issuer": "intermediate", "issuer_chain": pems(ROOT, MIDDLE)}


@pytest.fixture
def node(work):
    return [{"name": "node", "names": NAMES, "dest": work / "node"}]


def imported(party):
    return {"issuer_cert": party.pem, "issuer_key": party.key_pem()}


@pytest.mark.parametrize("key", [None, ed25519.Ed25519PrivateKey.generate(), rsa.generate_private_key(65537, 2048)])
def test_an_imported_ca_signs_within_the_life_of_its_whole_chain(work, store, node, key):
    brief = authority("middle", ROOT, days=(-1, 20))
    own = authority("own", brief, key=key, depth=0)
    (work / "key").write_text(own.key_pem("opens it"))
    store.update(issuer_cert=pems(brief, own), issuer_chain=ROOT.pem)
    store.update(issuer_key_file=work / "key", issuer_key_passphrase="opens it")
    result = run(PKI, **store, create=True, certificates=node)
    ca = result["ca"]
    assert (result["trust"], ca["certificate"], ca["chain"]) == (ROOT.pem, own.pem, pems(own, brief))
    assert (ca["issuer"], ca["roots"], result["declared"]) == ("intermediate", [ROOT.fingerprint], "current")
    assert result["certificates"]["node"]["not_after"] == ca["not_after"] < f"{own.certificate.not_valid_after_utc:%F}"
    assert "opens it" not in json.dumps(result)
    served = work / "node" / "node.crt"
    openssl("verify", "-CAfile", work / "node" / "ca.crt", "-untrusted", served, "-purpose", "sslserver", served)
    assert not any(run(PKI, **each, certificates=node)["changed"] for each in (store, {"path": store["path"]}))


def test_an_unfit_ca_is_refused_before_anything_is_made(work, store, node):
    closed = authority("closed", depth=0)
    for words, options in [
        ("does not match the key", {"issuer_key": ROOT.key_pem()}),
        ("does not match a key in the store", {"issuer_key": None}),
        ("without its certificate", {"issuer_cert": None}),
        ("both set", {"issuer_key_file": work / "key"}),
        ("not marked as a CA", imported(leaf(MIDDLE))),
        ("keyCertSign", imported(authority("own", MIDDLE, signs=False))),
        ("expired at", imported(authority("own", MIDDLE, days=(-9, -1)))),
        ("lacks the certificate of 'CN=root'", {"issuer_chain": MIDDLE.pem}),
        ("path length of 0", {**imported(authority("own", closed)), "issuer_chain": closed.pem}),
        ("break mutual TLS", imported(authority("own", MIDDLE, x509.ExtendedKeyUsage([SERVER])))),
        ("name localhost", imported(authority("own", MIDDLE, x509.NameConstraints(None, [x509.DNSName("localhost")])))),
    ]:
        assert words in fail(PKI, **{**store, **imported(ISSUING), **options}, create=True, certificates=node)["msg"]
    assert not list(work.iterdir())


def test_the_store_makes_a_key_whose_request_is_signed_elsewhere(work, store, node):
    sealed = {**store, "ca_passphrase": CA_PASSPHRASE}
    assert run(PKI, check=True, **store, create=True)["request"]["csr"] is None
    first = run(PKI, **sealed, create=True)
    request = first["request"]
    assert (first["exists"], first["ca"]) == (False, None)
    assert request["csr"] == (work / "store" / "intermediate.csr").read_text()
    assert "PRIVATE" not in (work / "store" / "ca.json").read_text()
    for again in (run(PKI, **store, create=True), run(PKI, path=store["path"])):
        assert (again["changed"], again["request"]) == (False, request)
    signed = authority(None, MIDDLE, csr=request["csr"], days=(-1, 100))
    result = run(PKI, **sealed, create=True, issuer_cert=signed.pem, certificates=node)
    assert (result["request"], result["can_sign"]) == (None, True)
    assert not (work / "store" / "intermediate.csr").exists()

    longer = authority(None, MIDDLE, csr=request["csr"])
    renewed = run(PKI, **store, issuer_cert=longer.pem, certificates=node)
    assert (renewed["changed"], renewed["declared"], renewed["ca"]["certificate"]) == (True, "current", longer.pem)
    assert renewed["certificates"]["node"]["reason"] is None
    assert longer.pem in (work / "node" / "node.crt").read_text()
    assert run(PKI, **sealed)["can_sign"]


def test_another_issuer_is_reported_and_never_takes_over(work, store, node):
    ca = run(PKI, path=store["path"], create=True)["ca"]
    before = snapshot(work)
    for options in (store, {**store, **imported(ISSUING)}, {**store, "issuer": "outside"}):
        result = run(PKI, **options, create=True)
        assert (result["declared"], result["ca"], result["request"]) == ("other", ca, None)
        assert "another issuer" in fail(PKI, **options, certificates=node)["msg"]
    assert snapshot(work) == before


def test_an_outside_issuer_needs_no_store_and_cannot_sign(work, store, node):
    store["issuer"] = "outside"
    for result in (run(PKI, **store), run(PKI, **store, step="abort")):
        assert (result["changed"], result["exists"], result["declared"]) == (False, False, "current")
        assert (result["trust"], result["ca"]["chain"], result["can_sign"]) == (ROOT.pem, MIDDLE.pem, False)
    assert "no root CA" in fail(PKI, **{**store, "issuer_chain": MIDDLE.pem})["msg"]
    assert "does not hold the key" in fail(PKI, **store, certificates=node)["msg"]
    assert not list(work.iterdir())
    assert run(PKI, **store, create=True)["exists"]
    assert run(PKI, path=store["path"])["client_ca"] == result["ca"]


def test_moving_between_intermediates_keeps_their_common_root(work, store):
    client = [{"name": "app", "usage": "client", "dest": work / "app"}]
    run(PKI, **store, **imported(ISSUING), create=True, certificates=client)
    assert "the present authority" in fail(PKI, **store, **imported(ISSUING), step="add")["msg"]
    asked = run(PKI, **store, step="add")
    assert asked["rotation"] is None
    new = {**store, "issuer_cert": authority(None, MIDDLE, csr=asked["request"]["csr"]).pem}
    assert [run(PKI, **new, step="add")["changed"] for _ in range(2)] == [True, False]
    old = run(PKI, **store, issuer_cert=ISSUING.pem)
    assert (old["declared"], old["trust"], old["clients"][0]["under"]) == ("old", ROOT.pem, "old")
    assert "neither of its" in fail(PKI, **store, **imported(authority("third", MIDDLE)), step="add")["msg"]
    *_, last = (run(PKI, **new, step=step) for step in ("ready", "switch", "remove"))
    assert (last["declared"], last["retired"], last["clients"][0]["under"]) == ("current", [], "retired")
