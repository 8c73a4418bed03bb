"""valkey_tls_node under somebody else's CAs: ready files, outside signers, staged certificates and clients."""

import json
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ed25519

from ansible_collections.keyfleet.valkey.plugins.module_utils._pki.manifest import installed
from tests.support.modules import fail, run
from tests.support.pki import CLIENT, NAMES, SERVER, authority, company, leaf, mode, openssl, pems, snapshot

NODE = "valkey_tls_node"
ROOT, MIDDLE, ISSUING = company()
OTHER = authority("other")


@pytest.fixture
def node(work):
    return {"path": work / "tls", "names": NAMES, "trust": pems(OTHER, ROOT), "chain": pems(MIDDLE, ISSUING)}


@pytest.fixture
def client(node):
    return {**node, "usage": "client", "names": None, "exact": False}


def ready(party, prefix=""):
    return {f"{prefix}certificate": party.pem, f"{prefix}key": party.key_pem()}


def issue(node, issuer=ISSUING, **options):
    return run(NODE, **node, certificate=leaf(issuer, csr=run(NODE, **node)["csr"], **options).pem)


def text(result, kind):
    return Path(result["files"][kind]).read_text()


def test_a_ready_pair_is_predicted_installed_in_order_and_kept(work, node):
    own = leaf(ISSUING, key=ed25519.Ed25519PrivateKey.generate(), days=(-1, 500))
    node.update(chain=MIDDLE.pem, certificate=pems(ROOT, ISSUING, own), key=own.key_pem("tls"), key_passphrase="tls")
    predicted = run(NODE, check=True, **node)
    assert not list(work.iterdir())
    result = run(NODE, **node)
    assert (result["files"], result["needs_certificate"]) == (predicted["files"], False)
    assert (text(result, "certificate"), text(result, "key")) == (pems(own, ISSUING, MIDDLE), own.key_pem())
    described = result["certificate"]
    assert [described[name] for name in ("subject", "issuer", "logins")] == ["CN=host", "CN=issuing", ["host"]]
    assert described["root"] == installed(node["path"])["root"]["fingerprint"] == ROOT.fingerprint
    assert described["chain_not_after"] < described["not_after"]
    assert not run(NODE, **node)["changed"]
    due = run(NODE, **node, renew_before_days=450)
    assert (due["changed"], "Give a new certificate" in str(due["warnings"])) == (False, True)


def test_an_archive_on_the_host_is_read_and_no_key_is_ever_shown(work, node):
    own = leaf(ISSUING)
    (work / "both").write_text(own.pem + own.key_pem())
    openssl("pkcs12", "-export", "-in", work / "both", "-out", work / "own.p12", "-passout", "pass:opens it")
    archive = {**node, "certificate": work / "own.p12", "remote_src": True}
    assert "no passphrase was given" in fail(NODE, **archive)["msg"]
    assert "there is no file" in fail(NODE, **archive, key=work / "none", key_passphrase="opens it")["msg"]
    results = [run(NODE, **archive, key_passphrase="opens it"), run(NODE, **node, certificate=own.pem + own.key_pem())]
    assert [(text(result, "key"), result["changed"]) for result in results] == [
        (own.key_pem(), x) for x in (True, False)
    ]
    body = "".join(own.key_pem().splitlines()[1:-1])
    results += [fail(NODE, **node, certificate=content, remote_src=True) for content in (own.key_pem(), body)]
    assert not any(secret in json.dumps(results) for secret in ("opens it", body[50:64]))


def test_each_fault_is_named_and_nothing_is_touched(work, node):
    good = ready(leaf(ISSUING))
    run(NODE, **node, **good)
    narrow = authority("narrow", ROOT, x509.ExtendedKeyUsage([CLIENT]))
    fenced = authority("fenced", ROOT, x509.NameConstraints([x509.DNSName("example.test")], None))
    before = snapshot(work)
    for words, options in [
        ("does not match the key.", {"key": ROOT.key_pem()}),
        ("another type", {"key": leaf(ROOT, key=ed25519.Ed25519PrivateKey.generate()).key_pem()}),
        ("expired at", ready(leaf(ISSUING, days=(-9, -1)))),
        ("not valid until", ready(leaf(ISSUING, days=(1, 9)))),
        ("lacks the certificate of 'CN=middle'", {"chain": ISSUING.pem}),
        ("valkey_tls_client_cert", ready(leaf(ISSUING, purposes=[SERVER]))),
        ("'CN=narrow' lacks serverAuth", {**ready(leaf(narrow)), "chain": narrow.pem}),
        ("do not allow the name localhost", {**ready(leaf(fenced)), "chain": fenced.pem}),
        ("not [localhost]", {"names": ["localhost"]}),
        ("do not cover [a.test]", {"names": ["localhost", "a.test"], "exact": False}),
        ("not under the declared issuer", {"issuer": OTHER.pem}),
        ("CN or URI 'host'", {"not_users": ["host"]}),
        ("CN or URI 'keyfleet-x'", {**ready(leaf(ISSUING, "keyfleet-x"), "client_"), "not_users": []}),
        ("lacks clientAuth", ready(leaf(ISSUING, purposes=[SERVER]), "client_")),
        ("Give client_key too", {"client_certificate": leaf(ISSUING).pem}),
        ("key is set without certificate", {"certificate": None}),
        ("only to the usage client", {"login": "app"}),
    ]:
        assert words in fail(NODE, **{**node, **good, **options})["msg"]
    assert snapshot(work) == before


def test_a_wildcard_covers_one_label(node):
    node.update(ready(leaf(ISSUING, names=["*.example.test"])), exact=False)
    assert run(NODE, **{**node, "names": ["a.example.test"]})["changed"]
    for name in ("example.test", "a.b.example.test"):
        assert "do not cover" in fail(NODE, **{**node, "names": [name]})["msg"]


def test_an_outbound_pair_comes_and_goes_beside_a_request(node):
    outbound = leaf(ISSUING, purposes=[CLIENT])
    both = {**node, **ready(outbound, "client_")}
    result = issue(both, purposes=[SERVER])
    assert (node["path"] / "outbound.crt").read_text() == pems(outbound, ISSUING, MIDDLE)
    assert mode(node["path"] / "outbound.key") == 0o600
    assert not run(NODE, **both)["changed"]
    assert not run(NODE, **node, renew=False)["changed"]
    without = run(NODE, **node, keep=[result["files"]["client_key"]])
    assert (without["files"]["client_key"], without["needs_certificate"]) == (None, True)
    assert not list(node["path"].glob("outbound.*"))
    issue({**node, "keep": [result["files"]["client_key"]]})
    assert list(map(str, node["path"].glob("outbound*"))) == [result["files"]["client_key"]]


def test_a_recertified_intermediate_is_served_without_a_new_key(node):
    first = issue({**node, "issuer": ISSUING.pem})
    again = authority("issuing", MIDDLE, key=ISSUING.key, days=(-1, 300))
    node.update(issuer=again.pem, chain=pems(again, MIDDLE))
    result = run(NODE, **node)
    assert (result["needs_certificate"], result["files"]["key"]) == (False, first["files"]["key"])
    assert text(result, "certificate").endswith(node["chain"])
    assert not any(run(NODE, **options)["changed"] for options in (node, {"path": node["path"]}))


def test_a_sound_certificate_is_held_back_but_a_broken_one_is_not(node):
    issue(node)
    moved = {**node, "issuer": OTHER.pem, "names": ["new.test"], "renew_before_days": 100, "renew": False}
    offered = {**ready(leaf(OTHER, names=["new.test"])), **ready(leaf(OTHER), "client_")}
    assert not any(run(NODE, **moved, **more)["changed"] for more in ({}, offered))
    assert run(NODE, **{**moved, "trust": OTHER.pem})["needs_certificate"]


def test_a_staged_certificate_is_taken_whenever_it_fits(work, node):
    issue(node)
    moved = {**node, "issuer": OTHER.pem, "successor": work / "next"}
    assert run(NODE, check=True, **moved)["needs_certificate"]
    staged = issue({**node, "path": work / "next"}, OTHER)
    assert run(NODE, check=True, **node, successor=work / "next")["changed"]
    assert run(NODE, check=True, **{**moved, "names": ["new.test"]})["needs_certificate"]
    for check in (True, False):
        result = run(NODE, check=check, **moved)
        assert (result["changed"], result["needs_certificate"]) == (True, False)
    assert (text(result, "key"), result["certificate"]["root"]) == (text(staged, "key"), OTHER.fingerprint)


def test_local_certificates_are_trusted_but_not_counted_and_expired_cas_are_dropped(work, node):
    ended, operator = authority("ended", days=(-9, -1)), leaf(None)
    assert text(run(NODE, path=work / "ended", trust=ended.pem), "trust") == ended.pem
    node.update(trust=pems(ended, ROOT), also_trust=[work / "operator.crt"])
    assert text(issue(node), "trust") == ROOT.pem
    (work / "operator.crt").write_text(operator.key_pem() + operator.pem)
    assert text(run(NODE, **node), "trust") == pems(ROOT, operator)
    assert installed(node["path"])["authorities"] == [ROOT.fingerprint]
    assert not any(run(NODE, **options)["changed"] for options in (node, {"path": node["path"]}))
    (work / "operator.crt").write_text("damaged")
    result = run(NODE, **node)
    assert (text(result, "trust"), "not trusted" in str(result["warnings"])) == (ROOT.pem, True)


def test_a_clients_own_request_leaves_no_key_here(work, client):
    def request():
        (work / "key").write_text(leaf(ROOT).key_pem())
        return openssl("req", "-new", "-key", work / "key", "-subj", "/CN=app")

    csr = request()
    client["request"] = "My request\r\n" + csr.replace("\n", "\r\n")
    assert run(NODE, **client)["csr"] == csr
    assert text(issue(client), "certificate").endswith(pems(ISSUING, MIDDLE))
    assert sorted(path.name for path in client["path"].iterdir()) == [".gitignore", "ca.crt", "client.crt"]
    assert not run(NODE, **client)["changed"]
    assert "does not match" in run(NODE, **{**client, "request": request()})["reason"]
    assert "cannot be used together" in fail(NODE, **client, pkcs12_passphrase="secret")["msg"]


def test_a_clients_login_and_lifetime_are_as_asked(client):
    client["exact"] = True
    named = {**client, "login": "app", "login_kind": "cn"}
    assert issue(named, name=None, purposes=[CLIENT])["certificate"]["logins"] == ["app"]
    assert not run(NODE, **named, lifetime_hours=90 * 24, renew_before_days=99, renew_before_hours=1)["changed"]
    for words, options in [
        ("should carry none", client),
        ("not just the CN 'other'", {**named, "login": "other"}),
        ("longer than 8 hours", {**named, "lifetime_hours": 8}),
        ("within 100 days", {**named, "renew_before_hours": 2400}),
    ]:
        assert words in run(NODE, check=True, **options)["reason"]
    csr = x509.load_pem_x509_csr(run(NODE, **client, login="spiffe://x/app", login_kind="uri")["csr"].encode())
    assert csr.extensions[0].value.get_values_for_type(x509.UniformResourceIdentifier) == ["spiffe://x/app"]


def test_an_archive_follows_the_certificate_the_trust_and_its_passphrase(client):
    def unpack(passphrase):
        return openssl("pkcs12", "-in", client["path"] / "client.p12", "-nodes", "-passin", f"pass:{passphrase}")

    packed = {**client, "pkcs12_passphrase": "client"}
    result = issue(packed)
    assert all(part in unpack("client") for part in (text(result, "key"), ISSUING.pem, MIDDLE.pem, ROOT.pem, OTHER.pem))
    assert mode(result["files"]["pkcs12"]) == 0o600
    assert not run(NODE, **packed)["changed"]
    assert "out of date" in str(run(NODE, **{**client, "trust": ROOT.pem})["warnings"])
    for passphrase in ("client", "another"):
        assert run(NODE, **{**client, "trust": ROOT.pem}, pkcs12_passphrase=passphrase)["changed"]
        assert OTHER.pem not in unpack(passphrase)


def test_a_client_may_have_only_the_trust(client):
    results = [run(NODE, **client, trust_only=True) for _ in range(2)]
    assert [(result["changed"], result["needs_certificate"]) for result in results] == [(True, False), (False, False)]
    assert sorted(path.name for path in client["path"].iterdir()) == [".gitignore", "ca.crt"]
