"""A store's passphrases and key derivation are changed, and nothing in it is lost."""

import json
import os
import shutil
from functools import partial
from unittest import mock

import pytest
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from ansible_collections.keyfleet.valkey.plugins.module_utils._store import sealing
from tests.support.advice import REMOVED, advised, says
from tests.support.faults import Fork, before_effect
from tests.support.formats import FORMATS, Copy, losses
from tests.support.modules import fail, run
from tests.support.pki import CA_PASSPHRASE, NAMES, PASSPHRASE, authority, mode, snapshot
from tests.support.playbooks_in_process import Fleet, passed

PKI, SECRET = "valkey_tls_pki", "valkey_secret"
NEW, NEW_CA = "the passphrase from now on", "the CA's passphrase from now on"
BOTH = ["ca.json", "secrets.json"]
APP = {"name": "app", "rules": "+@read ~*", "generate_password": True}


@pytest.fixture
def old(work):
    return Copy(work)


@pytest.fixture
def cheap():
    """For tests that make all their own seals, and many of them."""
    with mock.patch.object(sealing.scrypt, "Scrypt", lambda **costs: Scrypt(**{**costs, "n": 2})):
        yield
    sealing._derive.cache_clear()


def without_scrypt():
    """The library refuses scrypt as it does in FIPS mode, which itself cannot be had in a test."""
    sealing._derive.cache_clear()
    return mock.patch.object(sealing.scrypt, "Scrypt", side_effect=UnsupportedAlgorithm("no scrypt"))


def lost(old, store, **passphrases):
    """Return what is missing or different when only these passphrases are given."""
    old.passphrases[store] = passphrases
    known = old.stores[store]
    names = [*known["secret"]["rotations"], *known["secret"]["missing"]]
    found = {"pki": old.pki(store), "secret": old.secret(store, names=names, required=False)}
    assert not any(each["changed"] for each in found.values())
    return losses(known, found)


def make_store(path, **options):
    run(PKI, path=path, create=True, **options)
    options.pop("ca_passphrase", None)
    return run(SECRET, path=path, name="app", generate=True, **options)["password"]


def stored(path, field):
    return [json.loads((path / name).read_text())[field] for name in BOTH]


@pytest.mark.parametrize(("module", "options"), [(PKI, {}), (SECRET, {"names": []})])
def test_either_module_changes_the_passphrase_of_the_whole_store(old, module, options):
    path, previous = old.pki_options("sealed").values()
    change = {"path": path, "passphrase": NEW, "previous_passphrase": previous, **options}
    before = snapshot(path)
    predicted = run(module, check=True, **change)
    assert (predicted["changed"], predicted["reencrypted"], snapshot(path)) == (True, BOTH, before)
    assert all(predicted["diff"]["before"][name] != predicted["diff"]["after"][name] for name in BOTH)
    assert run(module, **change)["reencrypted"] == BOTH
    after = snapshot(path)
    assert (run(module, **change)["changed"], snapshot(path)) == (False, after)
    assert lost(old, "sealed", passphrase=NEW) == []
    assert stored(path, "format") == [1, 1]
    assert "does not open" in fail(module, path=path, passphrase=previous, **options)["msg"]


def test_the_ca_s_passphrase_is_changed_alone_with_the_key_that_waits(old):
    store, path = "two-passphrases", old.directory / "stores/two-passphrases"
    given = old.passphrases[store]
    change = {"ca_passphrase": NEW_CA, "previous_ca_passphrase": given["ca_passphrase"]}
    assert run(PKI, path=path, **change)["reencrypted"] == ["ca.json"]
    assert lost(old, store, passphrase=given["passphrase"], ca_passphrase=NEW_CA) == []
    root = authority("root")
    signed = authority("Valkey", root, csr=old.stores[store]["pki"]["request"]["csr"])
    added = old.pki(store, issuer="intermediate", issuer_cert=signed.pem, issuer_chain=root.pem, step="add")
    assert added["rotation"]["new"]["can_sign"]


def test_a_change_killed_at_any_effect_leaves_a_store_that_opens_and_is_finished_by_the_same_task(work, cheap):
    password, halves = make_store(work / "start", passphrase=PASSPHRASE), []
    for number in range(1, 20):
        path = shutil.copytree(work / "start", work / str(number))
        change = {"path": path, "passphrase": NEW, "previous_passphrase": PASSPHRASE}
        if Fork(PKI, change, partial(before_effect, number, lambda _: os._exit(9))).result():
            break
        assert run(SECRET, check=True, name="app", **change)["password"] == password
        halves.append(run(PKI, check=True, **change)["reencrypted"])
        if len(halves[-1]) == 1:
            for one in (PASSPHRASE, NEW):
                says(fail(PKI, path=path, passphrase=one)["msg"], "to finish a change ... as previous_passphrase")
        run(PKI, **change)
        assert run(PKI, path=path, passphrase=NEW)["can_sign"]
        assert run(SECRET, path=path, passphrase=NEW, name="app")["password"] == password
        assert not list(path.glob(".*"))
    assert BOTH in halves
    assert ["secrets.json"] in halves


def test_a_write_loses_no_password_where_the_two_files_have_different_seals(work, cheap):
    """As after a change of kdf that was cut short, or once one file was restored from before such a change."""
    password = make_store(work, passphrase=PASSPHRASE)
    earlier = (work / "secrets.json").read_bytes()
    run(PKI, path=work, passphrase=PASSPHRASE, kdf="pbkdf2")
    (work / "secrets.json").write_bytes(earlier)
    added = run(SECRET, path=work, passphrase=PASSPHRASE, name="jobs", generate=True)["password"]
    found = run(SECRET, path=work, passphrase=PASSPHRASE, names=["app", "jobs"])["passwords"]
    assert found == {"app": password, "jobs": added}


def test_a_change_that_is_refused_writes_nothing(work, cheap):
    make_store(work, passphrase=PASSPHRASE, ca_passphrase=CA_PASSPHRASE)
    change = {"path": work, "passphrase": NEW, "previous_passphrase": PASSPHRASE, "ca_passphrase": NEW_CA}
    before = snapshot(work)
    assert "do not open" in fail(PKI, **change, previous_ca_passphrase=PASSPHRASE)["msg"]
    assert "previous_ca_passphrase is shorter" in fail(PKI, **change, previous_ca_passphrase="")["msg"]
    assert snapshot(work) == before
    (work / "secrets.json").write_text((work / "secrets.json").read_text().replace('"current": "g', '"current": "h'))
    before = snapshot(work)
    assert "altered" in fail(PKI, **change, previous_ca_passphrase=CA_PASSPHRASE)["msg"]
    assert snapshot(work) == before


def test_a_passphrase_is_taken_off_only_with_consent_and_the_store_is_private_again(old):
    path, previous = old.pki_options("sealed").values()
    path.chmod(0o755)
    says(fail(PKI, path=path, previous_passphrase=previous)["msg"], "set allow_decrypt")
    assert not run(PKI, check=True, path=path, previous_passphrase=previous, allow_decrypt=True)["encrypted"]
    assert all(stored(path, "encryption"))
    run(PKI, path=path, previous_passphrase=previous, allow_decrypt=True)
    assert (mode(path), (path / ".gitignore").read_text().split()[-1]) == (0o700, "*")
    assert lost(old, "sealed") == ["/pki/encrypted", "/secret/encrypted"]


def test_the_ca_s_key_is_never_plain_on_its_way_to_a_passphrase_of_its_own(work, cheap):
    make_store(work, passphrase=PASSPHRASE)
    removal = {"path": work, "previous_passphrase": PASSPHRASE, "allow_decrypt": True}
    assert run(SECRET, **removal, names=[])["reencrypted"] == ["secrets.json"]
    assert "PRIVATE KEY" not in (work / "ca.json").read_text()
    run(PKI, **removal, ca_passphrase=CA_PASSPHRASE)
    assert run(PKI, path=work, ca_passphrase=CA_PASSPHRASE)["can_sign"]


def test_without_its_own_passphrase_the_ca_s_key_goes_under_the_store_s(work, cheap):
    make_store(work, passphrase=PASSPHRASE, ca_passphrase=CA_PASSPHRASE)
    removal = {"path": work, "previous_ca_passphrase": CA_PASSPHRASE, "allow_decrypt": True}
    says(fail(PKI, **removal)["msg"], "Give passphrase")
    run(PKI, **removal, passphrase=PASSPHRASE)
    assert [run(PKI, path=work, passphrase=each)["can_sign"] for each in (PASSPHRASE, None)] == [True, False]


def test_a_store_that_is_sealed_without_scrypt_stays_usable_there(work):
    with without_scrypt():
        says(fail(PKI, path=work, create=True, passphrase=PASSPHRASE, kdf="scrypt")["msg"], "or leave it out")
        password = make_store(work, passphrase=PASSPHRASE)
    assert stored(work, "format") == [2, 2]
    run(SECRET, path=work, names=[], passphrase=NEW, previous_passphrase=PASSPHRASE)
    with without_scrypt():
        assert run(SECRET, path=work, name="app", passphrase=NEW)["password"] == password
    assert run(PKI, path=work, passphrase=NEW, kdf="scrypt")["can_sign"]
    assert stored(work, "format") == [1, 1]


def test_a_store_of_format_2_opens_and_signs(work):
    path = shutil.copytree(FORMATS / "2/store", work / "store")
    known = json.loads((FORMATS / "2/expected.json").read_text())
    order = {"name": "new", "names": NAMES, "dest": work / "bundle"}
    pki = run(PKI, path=path, passphrase=known["passphrase"], certificates=[order])
    names = list(known["secret"]["rotations"])
    secret = run(SECRET, path=path, passphrase=known["passphrase"], names=names, required=False)
    assert losses(known["pki"], pki) + losses(known["secret"], secret) == []
    assert (work / "bundle/node.crt").exists()
    assert stored(path, "encryption") == stored(FORMATS / "2/store", "encryption")


def test_site_changes_and_removes_the_passphrases_as_its_messages_say(cheap):
    with Fleet() as fleet:
        fleet.running("a", acl_users=[APP], fleet_passphrase=PASSPHRASE, fleet_ca_passphrase=CA_PASSPHRASE)
        password = run(SECRET, path=fleet.store, name="app", passphrase=PASSPHRASE)["password"]
        fleet.edit(fleet_passphrase=NEW, fleet_ca_passphrase=NEW_CA)
        for previous in (CA_PASSPHRASE, PASSPHRASE):
            fleet.edit(advised(fleet.site(), "the old one as ... (the variable VARIABLE)", previous))

        before = snapshot(fleet.store)
        predicted = passed(fleet.check())
        assert "change the encryption of ca.json and secrets.json" in str(predicted.said)
        assert (predicted.changed, "no longer needs" in str(predicted.summary)) == (True, False)
        says(str(passed(fleet.play("site", in_awx=True)).summary), "Run site once elsewhere")
        assert snapshot(fleet.store) == before

        summary = str(passed(fleet.play("site")).summary)
        fleet.edit(advised(summary, "no longer needs VARIABLE", REMOVED), advised(summary, " or VARIABLE.", REMOVED))
        assert not passed(fleet.play("site")).changed

        fleet.edit(fleet_passphrase=REMOVED, fleet_previous_passphrase=NEW)
        assert fleet.site(**advised(fleet.site(), "from now on, set ... (the variable VARIABLE) to true", True)) == ""
        fleet.edit(fleet_previous_passphrase=REMOVED)
        with fleet.client("a", "app", fleet.password("app")) as client:
            assert (client.execute_command("EXISTS", "key"), fleet.password("app")) == (0, password)


def test_a_scrypt_store_reaches_a_host_without_scrypt_as_the_message_says(cheap):
    with Fleet() as fleet:
        fleet.running("a", acl_users=[APP], fleet_passphrase=PASSPHRASE)
        with without_scrypt():
            message = fleet.site()
        says(message, "encrypted with scrypt ... FIPS mode")
        assert fleet.site(**advised(message, "(the variable VARIABLE) set to VALUE")) == ""
        with without_scrypt():
            assert fleet.site(tls_sans=["cache.example.com"]) == ""
