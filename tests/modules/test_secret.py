import json

import pytest

from tests.support.modules import fail, run
from tests.support.pki import CA_PASSPHRASE, PASSPHRASE, mode, run_in_processes, sha, snapshot

SECRET = "valkey_secret"


def test_a_password_is_made_once_and_kept_private(work):
    made = run(SECRET, path=work, names=["app", "metrics"], generate=True)
    assert (made["changed"], made["exists"], made["encrypted"], made["missing"]) == (True, True, False, [])
    assert made["passwords"]["app"] not in json.dumps(made["diff"])
    assert mode(work / "secrets.json") == 0o600
    assert (work / ".gitignore").exists()
    before = snapshot(work)
    again = run(SECRET, path=work, name="app", generate=True)
    assert (again["changed"], again["password"], list(again["passwords"])) == (False, made["passwords"]["app"], ["app"])
    assert snapshot(work) == before


def test_check_mode_invents_no_password(work):
    for path in (work, work / "not yet made"):
        result = run(SECRET, check=True, path=path, name="app", generate=True)
        assert (result["changed"], result["password"], result["generated"]) == (True, None, ["app"])
    assert not list(work.iterdir())


def test_a_missing_name_fails_with_a_suggestion_unless_it_is_optional(work):
    run(SECRET, path=work, name="billing", generate=True)
    assert "Did you mean 'billing'?" in fail(SECRET, path=work, name="biling")["msg"]
    assert run(SECRET, path=work, names=["billing", "other"], required=False)["missing"] == ["other"]


@pytest.mark.parametrize("generate", [False, True])
def test_a_missing_store_is_never_created(work, generate):
    options = {"path": work / "store", "name": "app", "generate": generate}
    assert "no store" in fail(SECRET, **options)["msg"]
    result = run(SECRET, **options, required=False)
    assert (result["changed"], result["exists"], result["missing"]) == (False, False, ["app"])
    assert not list(work.iterdir())


def test_git_may_have_the_store_only_when_all_of_it_is_sealed(work):
    (work / ".gitignore").write_text("mine")
    run("valkey_tls_pki", path=work, create=True)
    passwords = run(SECRET, path=work, names=["app", "other"], generate=True)["passwords"]
    run("valkey_tls_pki", path=work, passphrase=PASSPHRASE)
    assert "*" in (work / ".gitignore").read_text().split()
    sealed = run(SECRET, path=work, name="app", passphrase=PASSPHRASE)
    assert (sealed["changed"], sealed["encrypted"], sealed["password"]) == (True, True, passwords["app"])
    assert (work / ".gitignore").read_text() == "mine"
    assert not any(password in (work / "secrets.json").read_text() for password in passwords.values())

    (work / "secrets.json").chmod(0o644)
    checked_out = run(SECRET, path=work, names=list(passwords), passphrase=PASSPHRASE)
    assert (checked_out["changed"], checked_out["passwords"]) == (False, passwords)


def test_a_sealed_store_takes_and_gives_nothing_without_its_passphrase(work):
    run("valkey_tls_pki", path=work, create=True, passphrase=PASSPHRASE)
    assert "Give passphrase" in fail(SECRET, path=work, name="app", generate=True)["msg"]
    assert "does not open" in fail(SECRET, path=work, name="app", generate=True, passphrase=CA_PASSPHRASE)["msg"]
    first = run(SECRET, path=work, name="app", generate=True, passphrase=PASSPHRASE)["password"]
    assert run(SECRET, path=work, names=["app", "b"], generate=True, passphrase=PASSPHRASE)["passwords"]["app"] == first
    for name in ("app", "new"):
        assert "Give passphrase" in fail(SECRET, path=work, name=name, generate=True)["msg"]
    (work / "secrets.json").write_text((work / "secrets.json").read_text().replace('"current": "g', '"current": "h'))
    assert "altered" in fail(SECRET, path=work, name="app", generate=True, passphrase=PASSPHRASE)["msg"]


@pytest.mark.parametrize(("old", "new"), [("{", ""), ('"current"', '"other"'), ('"secrets"', '"other"')])
def test_damage_never_yields_a_new_password(work, old, new):
    run(SECRET, path=work, name="app", generate=True)
    (work / "secrets.json").write_text((work / "secrets.json").read_text().replace(old, new))
    assert "damaged" in fail(SECRET, path=work, name="app", generate=True)["msg"]


@pytest.mark.parametrize("options", [{}, {"name": "a", "names": ["a"]}, {"name": ""}, {"names": ["a\n"]}])
def test_names_must_be_given_one_way_and_be_printable(work, options):
    assert "name" in fail(SECRET, path=work, generate=True, **options)["msg"]


def test_concurrent_runs_get_one_password_and_need_no_cryptography(work):
    prelude = "import sys; sys.modules['cryptography'] = None"
    results = run_in_processes(SECRET, 3, prelude=prelude, path=work, name="app", generate=True)
    assert {result["password"] for result in results} == {run(SECRET, path=work, name="app")["password"]}


def test_the_revocations_of_one_name_need_the_passphrase_only_if_it_has_any(work):
    run("valkey_tls_pki", path=work, create=True, passphrase=PASSPHRASE)
    run(SECRET, path=work, name="app", revoke=True, password_hashes=[sha("leaked")], passphrase=PASSPHRASE)
    assert run(SECRET, path=work, revocations_of="other")["revoked"] == {}
    assert "Give passphrase" in fail(SECRET, path=work, revocations_of="app")["msg"]
    assert run(SECRET, path=work, revocations_of="app", passphrase=PASSPHRASE)["revoked"] == {"app": [sha("leaked")]}
    assert "beside generate" in fail(SECRET, path=work, revocations_of="app", generate=True)["msg"]
