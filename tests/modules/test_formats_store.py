"""A store of format 1 opens whole."""

import pytest

from tests.support.formats import Copy, from_the_future, losses
from tests.support.modules import fail
from tests.support.pki import NAMES, authority, openssl, snapshot

WITH_PASSWORDS = ["plain", "sealed", "two-passphrases"]


@pytest.fixture
def old(work):
    return Copy(work)


def read(old, store):
    known = old.stores[store]["secret"]
    return {
        "pki": old.pki(store),
        "secret": old.secret(store, names=[*known["rotations"], *known["missing"]], required=False),
    }


def assert_signs(old, store, root):
    """The key is the one that was stored if OpenSSL finds its signature good."""
    bundle = old.directory / "bundle"
    old.pki(store, certificates=[{"name": "new", "names": NAMES, "dest": bundle}])
    (bundle / "root.crt").write_text(root)
    openssl("verify", "-CAfile", bundle / "root.crt", "-untrusted", bundle / "node.crt", bundle / "node.crt")


@pytest.mark.parametrize("store", [*WITH_PASSWORDS, "pending", "recovered"])
def test_a_read_gives_all_that_was_stored_and_rewrites_nothing(old, store):
    before = snapshot(old.directory)
    found = read(old, store)
    assert losses(old.stores[store], found) == []
    assert "PRIVATE KEY" not in str(found)
    assert not found["pki"]["changed"]
    assert not found["secret"]["changed"]
    assert snapshot(old.directory) == before


@pytest.mark.parametrize("store", WITH_PASSWORDS)
def test_a_new_password_loses_no_other_and_no_stage_or_revocation(old, store):
    assert old.secret(store, name="new", generate=True)["changed"]
    assert losses(old.stores[store]["secret"], read(old, store)["secret"]) == []


@pytest.mark.parametrize(
    ("store", "there", "back"), [("plain", "switch", "unswitch"), ("sealed", "unswitch", "switch")]
)
def test_a_step_and_its_reverse_lose_nothing_and_both_keys_still_sign(old, store, there, back):
    known = old.stores[store]["pki"]
    for step in (there, back):
        result = old.pki(store, step=step)
        signer = known["rotation"]["new" if step == "switch" else "old"]
        assert result["changed"]
        assert result["ca"]["fingerprint"] == signer["fingerprint"]
        assert_signs(old, store, known["trust"])
    assert set(losses(known, old.pki(store))) <= {"/rotation/since"}


def test_sealing_a_plain_store_loses_nothing(old):
    old.passphrases["plain"] = old.passphrases["sealed"]
    read(old, "plain")
    assert losses(old.stores["plain"], read(old, "plain")) == ["/pki/encrypted", "/secret/encrypted"]
    assert not (old.directory / "stores/plain/.gitignore").exists()


@pytest.mark.parametrize("store", ["plain", "sealed"])
def test_a_new_client_loses_no_other(old, store):
    old.pki(store, certificates=[{"name": "new", "usage": "client", "dest": old.directory / "new"}])
    clients = {client["name"]: client for client in old.pki(store)["clients"]}
    assert clients.pop("new")
    assert losses(old.stores[store]["pki"]["clients"], list(clients.values())) == []


@pytest.mark.parametrize(("store", "steps"), [("pending", []), ("two-passphrases", ["add", "ready", "switch"])])
def test_a_pending_intermediate_is_finished_with_the_key_that_waited(old, store, steps):
    root = authority("root")
    signed = authority("Valkey", root, csr=old.stores[store]["pki"]["request"]["csr"])
    for step in [{"step": step} for step in steps] or [{"create": True}]:
        old.pki(store, issuer="intermediate", issuer_cert=signed.pem, issuer_chain=root.pem, **step)
    assert_signs(old, store, root.pem)


def test_a_recovery_is_finished(old):
    for step in ("ready", "switch", "remove"):
        result = old.pki("recovered", step=step)
    rotation = old.stores["recovered"]["pki"]["rotation"]
    assert result["retired"] == rotation["old"]["roots"]
    assert_signs(old, "recovered", rotation["new"]["certificate"])


@pytest.mark.parametrize("store", ["plain", "sealed"])
@pytest.mark.parametrize("name", ["ca.json", "clients.json", "secrets.json"])
def test_a_later_format_is_refused_untouched(old, store, name):
    path = old.directory / "stores" / store / name
    from_the_future(path)
    before = snapshot(old.directory)
    if name == "secrets.json":
        result = fail("valkey_secret", **old.secret_options(store), name="new", generate=True)
    else:
        order = {"name": "new", "usage": "client", "dest": old.directory / "new"}
        step = "switch" if store == "plain" else "remove"
        result = fail("valkey_tls_pki", **old.pki_options(store), create=True, step=step, certificates=[order])
    assert f"{path} has format 999" in result["msg"]
    assert snapshot(old.directory) == before
