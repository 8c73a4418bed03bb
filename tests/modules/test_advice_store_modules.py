"""The advice of the modules for certificates and passwords is followed, in tasks of one's own."""

import pytest

from tests.support.advice import REMOVED, edited, mended, says
from tests.support.modules import fail, run
from tests.support.pki import CLIENT, NAMES, PASSPHRASE, authority, company, leaf, pems, sha

PKI, NODE, SECRET = "valkey_tls_pki", "valkey_tls_node", "valkey_secret"
ROOT, MIDDLE, ISSUING = company()
IMPORTED = {"issuer_cert": ISSUING.pem, "issuer_key": ISSUING.key_pem(), "issuer_chain": pems(MIDDLE, ROOT)}
INTERMEDIATE = {"create": True, "issuer": "intermediate", **IMPORTED}


@pytest.fixture
def store(work):
    run(PKI, path=work / "store", create=True)
    return work / "store"


def follow(module, options, *ways):
    """Return the result of the run that comes after a refusal, with the options that it names."""
    return run(module, **mended(options, fail(module, **edited(options))["msg"], *ways))


NEW_STORES = {
    "no CA": ({}, ("for a new fleet, set VALUE", True)),
    "previous alone": ({"previous": ROOT.pem, "step": "add"}, ("Set VALUE and the step 'add'", True)),
    "nothing to rotate": ({"create": True, "step": "add"}, ("trusts now in VALUE", ROOT.pem)),
    "no issuer": ({"create": True, **IMPORTED}, ("does not take it. Set VALUE", "intermediate")),
    "key alone": ({**INTERMEDIATE, "issuer_cert": REMOVED}, ("Give VALUE too", ISSUING.pem)),
    "certificate alone": ({**INTERMEDIATE, "issuer_key": REMOVED}, ("Give VALUE or", ISSUING.key_pem())),
    "short chain": ({**INTERMEDIATE, "issuer_chain": ROOT.pem}, ("and the root, in VALUE", pems(MIDDLE, ROOT))),
    "outside without roots": ({"create": True, "issuer": "outside"}, ("Give them in VALUE", ROOT.pem)),
}


@pytest.mark.parametrize("case", NEW_STORES)
def test_a_store_is_made_with_the_named_option(work, case):
    options, way = NEW_STORES[case]
    assert follow(PKI, {"path": work / "store", **options}, way)["ca"]["roots"]


def test_a_store_signs_once_its_own_request_is_signed(work):
    options = {"path": work / "store", "create": True, "issuer": "intermediate"}
    order = {"certificates": [{"name": "one", "names": NAMES, "dest": work / "one"}]}
    signed = authority("own", ROOT, csr=run(PKI, **options)["request"]["csr"])
    follow(PKI, {**options, **order}, ("give the result in VALUE, with create", pems(signed, ROOT)))
    assert (work / "one/node.crt").exists()


def test_a_key_joins_a_store_under_its_passphrase(work):
    run(SECRET, path=work, name="app", generate=True, passphrase=PASSPHRASE)
    assert follow(PKI, {"path": work, "create": True}, ("must be too. Give VALUE", PASSPHRASE))["encrypted"]


def test_a_store_signs_for_the_issuer_that_it_has(store, work):
    options = {"path": store, "certificates": [{"name": "one", "names": NAMES, "dest": work / "one"}]}
    says(fail(PKI, **options, **INTERMEDIATE)["msg"], "or declare the issuer that it has")
    assert run(PKI, **options, issuer="fleet")["changed"]


def test_a_ca_rotates_in_the_named_order(store, work):
    order = {"name": "one", "dest": work / "one", "authority": "new"}
    message = fail(PKI, path=store, certificates=[order])["msg"]
    order |= {says(message, "has no names ... or set VALUE"): says(message, "or set usage to VALUE")}
    run(PKI, path=store, step=says(fail(PKI, path=store, certificates=[order])["msg"], "Run the step 'VALUE' first"))
    assert run(PKI, path=store, certificates=[order])["changed"]
    for _missing in ("ready", "switch"):
        run(PKI, path=store, step=says(fail(PKI, path=store, step="remove")["msg"], "Run the step 'VALUE' first"))
    assert not run(PKI, path=store, step="remove")["rotation"]


def test_an_order_loses_the_option_that_does_not_apply(store, work):
    order = {"name": "one", "names": NAMES, "dest": work / "one", "login": "app"}
    message = fail(PKI, path=store, certificates=[order])["msg"]
    run(PKI, path=store, certificates=[mended(order, message, ("VALUE applies only ... Remove it", REMOVED))])


OWN, OUTBOUND = leaf(ROOT), leaf(ROOT, purposes=[CLIENT])
READY = {"certificate": OWN.pem, "key": OWN.key_pem(), "trust": ROOT.pem, "names": NAMES}
NODES = {
    "no trust": ({"trust": REMOVED}, ("Give VALUE.", ROOT.pem)),
    "no key": ({"key": REMOVED}, ("Give its VALUE, or run without", OWN.key_pem())),
    "no outbound key": ({"client_certificate": OUTBOUND.pem}, ("Give VALUE too", OUTBOUND.key_pem())),
    "a client's option": ({"login": "app"}, ("usage client. Remove VALUE", REMOVED)),
}


@pytest.mark.parametrize("case", NODES)
def test_a_certificate_is_installed_with_the_named_option(work, case):
    changes, way = NODES[case]
    follow(NODE, {"path": work / "tls", **READY, **changes}, way)
    assert (work / "tls/node.crt").read_text() == OWN.pem


def test_a_password_is_made_after_each_refusal_is_followed(work):
    place = {"path": work / "store"}
    message = fail(SECRET, **place)["msg"]
    options = mended(place, message, ("Give either VALUE or", "app"))
    message = fail(SECRET, **options)["msg"]
    run(says(message, "made by keyfleet.valkey.VALUE"), **mended(place, message, ("valkey_tls_pki with VALUE", True)))
    password = follow(SECRET, options, ("or set VALUE to make one", True))["password"]
    assert run(SECRET, **options)["password"] == password


def test_a_password_rotates_in_the_named_order(store):
    options = {"path": store, "name": "app"}
    old = run(SECRET, **options, generate=True)["password"]
    several = {"path": store, "names": ["app"], "step": "add"}
    follow(SECRET, several, ("Give VALUE instead", "app"), ("instead of VALUE", REMOVED))
    run(SECRET, **options, step=says(fail(SECRET, **options, step="remove")["msg"], "Run the step 'VALUE' first"))
    assert run(SECRET, **options, step="remove")["password"] != old


def test_a_revoked_password_is_replaced_by_the_named_steps(store):
    options = {"path": store, "name": "app"}
    old = run(SECRET, **options, generate=True)["password"]
    says(fail(SECRET, **options, revoke=True, step="add")["msg"], "Revoke first, then run the step 'add'")
    revoked = follow(SECRET, {**options, "password_hashes": [sha(old)]}, ("Set VALUE: true", True))["revoked"]
    assert revoked == {"app": [sha(old)]}
    message = fail(SECRET, **options)["msg"]
    for phrase in ("with the steps 'VALUE'", "with the steps ... and 'VALUE'"):
        run(SECRET, **options, step=says(message, phrase))
    assert run(SECRET, **options)["password"] not in (None, old)
