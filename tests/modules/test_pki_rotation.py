"""The steps of a CA's rotation in the store, and its record of clients."""

import json
from datetime import timedelta

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._pki import authority_task, certificates
from tests.support.modules import fail, run
from tests.support.pki import CA_PASSPHRASE, NAMES, PASSPHRASE, authority, snapshot

PKI = "valkey_tls_pki"
WAY_TO = {None: [], "added": ["add"], "ready": ["add", "ready"], "switched": ["add", "ready", "switch"]}
# What each step does at the stages of WAY_TO: the stage that it leaves, or "!" and the step that its refusal names.
OUTCOMES = {
    "add": ["added", "added", "ready", "switched"],
    "ready": ["!add", "ready", "ready", "switched"],
    "switch": ["!add", "!ready", "switched", "switched"],
    "unswitch": [None, "added", "ready", "ready"],
    "remove": [None, "!ready", "!switch", None],
    "abort": [None, None, None, "!unswitch"],
}


@pytest.fixture
def store(work):
    run(PKI, path=work / "store", create=True)
    return work / "store"


def client(work, name="app", **entry):
    return {"name": name, "usage": "client", "dest": work / name, **entry}


def stage_of(result):
    return result["rotation"] and result["rotation"]["stage"]


def shift(monkeypatch, **time):
    monkeypatch.setattr(authority_task, "current_time", lambda: certificates.current_time() + timedelta(**time))


@pytest.mark.parametrize(
    ("step", "stage", "outcome"), [(step, *case) for step, row in OUTCOMES.items() for case in zip(WAY_TO, row)]
)
def test_each_step_at_each_stage(store, step, stage, outcome):
    for earlier in WAY_TO[stage]:
        run(PKI, path=store, step=earlier)
    before = snapshot(store)
    if outcome and outcome.startswith("!"):
        assert f"Run the step '{outcome[1:]}' first" in fail(PKI, path=store, step=step)["msg"]
        return
    for check in (True, False):
        assert snapshot(store) == before
        result = run(PKI, check=check, path=store, step=step)
        assert (stage_of(result), result["changed"]) == (outcome, outcome != stage)
    assert (store / "ca.crt").read_text() == result["trust"]
    assert not run(PKI, path=store, step=step)["changed"]


def test_clients_move_first_and_nodes_after_them(work, store):
    node = {"name": "node", "names": NAMES, "dest": work / "node"}
    run(PKI, path=store, certificates=[client(work), client(work, "idle"), node])
    rotation = run(PKI, path=store, step="add")["rotation"]
    old, new = rotation["old"], rotation["new"]
    early = run(PKI, path=store, certificates=[client(work, "early", authority="new")])
    assert {each["name"]: each["under"] for each in early["clients"]} == {"app": "old", "early": "new", "idle": "old"}
    for step, signers, issued in [
        ("add", (old, old), []),
        ("ready", (old, new), ["app"]),
        ("switch", (new, new), ["node"]),
    ]:
        result = run(PKI, path=store, step=step, certificates=[client(work), node])
        assert (result["ca"], result["client_ca"], result["declared"]) == (*signers, "new")
        assert [name for name, outcome in result["certificates"].items() if outcome["reason"]] == issued
        assert (work / "app" / "ca.crt").read_text() == old["certificate"] + new["certificate"]
    last = run(PKI, path=store, step="remove")
    assert (last["trust"], last["retired"]) == (new["certificate"], old["roots"])
    assert [each["under"] for each in last["clients"]] == ["current", "current", "retired"]
    assert (store / "ca.json").read_text().count("BEGIN PRIVATE KEY") == 1


def test_an_aborted_root_is_retired_until_it_is_added_again(store):
    ca, other = run(PKI, path=store)["ca"], authority("other")
    outside = {"path": store, "issuer": "outside", "issuer_chain": other.pem}
    run(PKI, **outside, step="add")
    result = run(PKI, **outside, step="abort")
    assert (result["ca"], result["retired"], result["declared"]) == (ca, [other.fingerprint], "other")
    assert run(PKI, **outside, step="add")["retired"] == []


def test_only_adding_a_key_needs_the_passphrase(work, store):
    run(PKI, path=store, ca_passphrase=CA_PASSPHRASE)
    assert "Give ca_passphrase" in fail(PKI, path=store, step="add")["msg"]
    run(PKI, path=store, step="add", ca_passphrase=CA_PASSPHRASE)
    for step in ("ready", "switch", "remove"):
        assert "PRIVATE" not in (store / "ca.json").read_text()
        assert run(PKI, path=store, step=step)["encrypted"]
    assert run(PKI, path=store, ca_passphrase=CA_PASSPHRASE, certificates=[client(work)])["clients"]
    assert sorted(path.name for path in store.iterdir()) == ["ca.crt", "ca.json", "clients.json"]


def test_a_lost_store_starts_again_from_the_roots_that_the_fleet_trusts(work, store):
    lost = run(PKI, path=store, certificates=[client(work)])
    (store / "ca.json").unlink()
    run("valkey_secret", path=store, passphrase=PASSPHRASE, name="app", generate=True)
    recover = {"path": store, "create": True, "step": "add", "previous": lost["trust"]}
    assert "Give passphrase" in fail(PKI, **recover)["msg"]
    result = run(PKI, **recover, passphrase=PASSPHRASE)
    old, new = result["rotation"]["old"], result["rotation"]["new"]
    assert (old["roots"], old["can_sign"], new["can_sign"]) == (lost["ca"]["roots"], False, True)
    assert result["clients"][0]["under"] == "old"
    assert not run(PKI, **recover)["changed"]
    assert "does not know" in fail(PKI, **{**recover, "previous": authority("other").pem})["msg"]


def test_an_expired_ca_is_rotated_out_of_the_trust_at_once(work, store, monkeypatch):
    shift(monkeypatch, days=4000)
    result = run(PKI, path=store, step="add", certificates=[client(work, authority="new")])
    assert (result["ca"]["expired"], result["trust"]) == (True, result["rotation"]["new"]["certificate"])


def test_clients_are_recorded_by_name_and_place_until_they_expire(work, store, monkeypatch):
    csr = run("valkey_tls_node", path=work / "laptop", usage="client")["csr"]

    def sign(record=True, **entry):
        return run(
            PKI, path=store, record=record, certificates=[{"name": "ann", "usage": "client", "csr": csr, **entry}]
        )

    sign(place="desk")
    sign(place="laptop")
    result = sign(place="laptop", hours=8, login="ann")
    signed = result["certificates"]["ann"]
    details = {"not_after": signed["not_after"], "serial": signed["serial"], "under": "current"}
    details |= {"fingerprint": signed["fingerprint"], "user": "ann", "revocable": False, "revoked": False}
    assert result["clients"][1:] == [{"name": "ann", "place": "laptop", "login": "ann", **details}]
    assert [each["place"] for each in result["replaced_clients"]] == ["laptop"]
    assert sign(record=False)["clients"] == result["clients"]
    assert run(PKI, path=store, certificates=[client(work, record=False)])["clients"] == result["clients"]
    shift(monkeypatch, hours=9)
    assert [each["place"] for each in run(PKI, path=store)["clients"]] == ["desk"]
    assert run(PKI, path=store, certificates=[client(work)])["changed"]
    stored = json.loads((store / "clients.json").read_text())["clients"]
    assert [each["place"] for each in stored if not each["replaced"]] == ["desk", str(work / "app")]
    (store / "clients.json").write_text('{"format": 1, "clients": [1]}')
    assert "damaged" in fail(PKI, path=store)["msg"]


def test_a_read_only_store_signs_without_recording(work, store, monkeypatch):
    # Permissions do not bind root.
    monkeypatch.setattr(authority_task.Store, "is_writable", lambda self: False)
    before = snapshot(store)
    assert run(PKI, path=store, certificates=[client(work)])["certificates"]["app"]["certificate"]
    assert snapshot(store) == before


def test_a_bundle_follows_its_login_and_a_shorter_life(work, store):
    run(PKI, path=store, certificates=[client(work)])
    for entry, words in [
        ({"login": "app"}, "logins are []"),
        ({}, "carry none"),
        ({"hours": 8}, "longer than 8 hours"),
    ]:
        first, second = (run(PKI, path=store, certificates=[client(work, **entry)]) for _ in range(2))
        assert words in first["certificates"]["app"]["reason"]
        assert not second["changed"]
