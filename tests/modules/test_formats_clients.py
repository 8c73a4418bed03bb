"""What the collection stores about revocable certificates and applications opens whole."""

import json
import shutil
import subprocess

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._delivery.connection import Connection
from ansible_collections.keyfleet.valkey.plugins.module_utils._delivery.files import Place
from ansible_collections.keyfleet.valkey.plugins.module_utils._replication.address import Address
from tests.support.formats import FORMATS, from_the_future, losses
from tests.support.modules import fail, run
from tests.support.pki import snapshot

EXPECTED = json.loads((FORMATS / "3/expected.json").read_text())


@pytest.fixture
def store(work):
    shutil.copytree(FORMATS / "3/store", work / "store")
    shutil.copytree(FORMATS / "1/revocable", work / "store", dirs_exist_ok=True)
    return {"path": work / "store", "passphrase": EXPECTED["passphrase"]}


def is_accepted(trust, chain, work):
    (work / "chain.crt").write_text(chain)
    command = ["openssl", "verify", "-purpose", "sslclient", "-CAfile", trust, "-untrusted", *[work / "chain.crt"] * 2]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def test_a_store_with_a_client_root_gives_all_and_still_signs_under_another_passphrase(store, work):
    before = snapshot(work)
    assert losses(EXPECTED["pki"], run("valkey_tls_pki", **store)) == []
    assert snapshot(work) == before
    changed = {"path": store["path"], "passphrase": "another throw-away passphrase"}
    run("valkey_tls_pki", **changed, previous_passphrase=store["passphrase"])
    order = {"name": "new", "usage": "client", "revocable": True}
    order["csr"] = run("valkey_tls_node", path=work / "client", usage="client")["csr"]
    chain = run("valkey_tls_pki", **changed, certificates=[order])["certificates"]["new"]["certificate"]
    assert is_accepted(next(FORMATS.glob("2/tls/ca-*.crt")), chain, work)


def test_a_later_format_of_the_revocations_is_refused(store):
    from_the_future(store["path"] / "revoked-clients.json")
    assert "has format 999" in fail("valkey_tls_pki", **store)["msg"]


def test_a_node_keeps_its_client_root_and_its_mark(work):
    shutil.copytree(FORMATS / "2/tls", work / "tls")
    trust = run("valkey_tls_node", path=work / "tls")["files"]["trust"]
    accepted = {name: is_accepted(trust, chain, work) for name, chain in EXPECTED["certificates"].items()}
    assert accepted == {"kept": True, "stolen": False}


def test_an_application_is_told_the_same_in_the_same_words_and_a_due_restart_is_found(work):
    kept = FORMATS / "1/application"
    told = json.loads((kept / "valkey.json").read_text())
    fields = {name: list(map(Address.of, value)) if isinstance(value, list) else value for name, value in told.items()}
    del fields["format"]
    assert losses(told, json.loads(Connection(**fields).as_json())) == []
    assert set((kept / "valkey.env").read_text().splitlines()) <= set(
        Connection(**fields).as_environment().splitlines()
    )
    assert Place(work).restart_mark.name == "restart.json"
