"""Rotation and revocation in valkey_secret."""

import json
import re

import pytest

from tests.support.modules import fail, run
from tests.support.pki import PASSPHRASE, run_in_processes, sha, snapshot

SECRET = "valkey_secret"
WAY_TO = {None: [], "added": ["add"], "ready": ["add", "ready"], "switched": ["add", "ready", "switch"]}
# What each step does at the stages of WAY_TO: the stage that it leaves, or "!" and the step that its refusal names.
OUTCOMES = {
    "add": ["added", "added", "ready", "switched"],
    "ready": ["!add", "ready", "ready", "switched"],
    "switch": ["!add", "!ready", "switched", "switched"],
    "unswitch": [None, "added", "ready", "ready"],
    "remove": [None, "!ready", None, None],
    "abort": [None, None, None, "!unswitch"],
}


def reach(work, stage, **options):
    result = run(SECRET, path=work, name="app", generate=True, **options)
    for step in WAY_TO[stage]:
        result = run(SECRET, path=work, name="app", step=step, **options)
    return result["rotations"]["app"]


@pytest.mark.parametrize(
    ("step", "stage", "outcome"), [(step, *case) for step, row in OUTCOMES.items() for case in zip(WAY_TO, row)]
)
def test_each_step_at_each_stage(work, step, stage, outcome):
    before, files = reach(work, stage), snapshot(work)
    options = {"path": work, "name": "app", "step": step}
    if str(outcome).startswith("!"):
        assert f"Run the step '{outcome[1:]}'" in fail(SECRET, **options)["msg"]
        assert snapshot(work) == files
        return
    predicted = run(SECRET, check=True, **options)
    assert snapshot(work) == files
    result = run(SECRET, **options)
    assert (result["changed"], result.get("diff")) == (outcome != stage, predicted.get("diff"))
    assert not re.search(r"[\w-]{43}", json.dumps(result.get("diff")))
    after = run(SECRET, path=work, name="app")["rotations"]["app"]
    assert (after, after["stage"]) == (result["rotations"]["app"], outcome)
    assert after["current"] == (before["next"] if step == "remove" and stage else before["current"])
    assert (after["next"] is None) == (outcome is None)
    assert (after["since"] is not None) == (outcome in ("ready", "switched"))
    assert result["password"] == after["next" if after["since"] else "current"]
    assert not run(SECRET, **options)["changed"]


def test_since_is_set_once(work):
    since = reach(work, "ready")["since"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", since)
    (work / "secrets.json").write_text((work / "secrets.json").read_text().replace(since, "2001-01-01T00:00:00Z"))
    for step in ("ready", "switch", "unswitch", "ready"):
        assert run(SECRET, path=work, name="app", step=step)["rotations"]["app"]["since"] == "2001-01-01T00:00:00Z"


def test_check_mode_invents_no_next_password(work):
    reach(work, None)
    assert run(SECRET, check=True, path=work, name="app", step="add")["rotations"]["app"]["next"] is None


def test_concurrent_runs_add_one_password(work):
    reach(work, None)
    results = run_in_processes(SECRET, 3, path=work, name="app", step="add")
    assert len({result["rotations"]["app"]["next"] for result in results}) == 1


def test_a_revoked_password_is_never_handed_out_and_only_a_rotation_replaces_it(work):
    leaked = reach(work, "switched")
    app = {"path": work, "name": "app"}
    revocation = {**app, "revoke": True, "password_hashes": [sha("other").upper()]}
    hashes = sorted(map(sha, [leaked["current"], leaked["next"], "other"]))
    assert run(SECRET, check=True, **revocation)["changed"]
    result = run(SECRET, **revocation)
    assert (result["changed"], result["password"], result["revoked"]) == (True, None, {"app": hashes})
    assert result["rotations"]["app"] == {**leaked, "next": None, "stage": None, "since": None}
    assert not run(SECRET, **revocation)["changed"]

    assert "rotate_password" in fail(SECRET, **app, generate=True)["msg"]
    optional = run(SECRET, **app, generate=True, required=False)
    assert (optional["changed"], optional["passwords"], optional["missing"]) == (False, {}, [])
    assert run(SECRET, **app, step="add")["password"] is None
    new = run(SECRET, **app, step="ready")["password"]
    run(SECRET, **app, step="remove")
    result = run(SECRET, **app)
    assert (result["password"], result["revoked"]) == (new, {"app": hashes})


def test_any_name_can_be_revoked_and_every_run_learns_of_it(work):
    result = run(SECRET, path=work, name="declared", revoke=True, password_hashes=[sha("leak")])
    assert sha("leak") not in json.dumps([result["diff"], result.get("invocation")])
    assert result["missing"] == ["declared"]
    run(SECRET, path=work, name="certified", revoke=True)
    assert run(SECRET, path=work, names=[])["revoked"] == {"declared": [sha("leak")], "certified": []}


def test_rotations_and_revocations_are_sealed(work):
    rotation = reach(work, "added")
    run(SECRET, path=work, name="declared", revoke=True, password_hashes=[sha("first")])
    sealed = {"path": work, "passphrase": PASSPHRASE}
    run(SECRET, **sealed, names=[])
    tokens = re.findall(r"gAAAA[^\"]+", (work / "secrets.json").read_text())
    run(SECRET, **sealed, name="declared", revoke=True, password_hashes=[sha("second")])
    text = (work / "secrets.json").read_text()
    assert not any(secret in text for secret in (rotation["current"], rotation["next"], sha("first"), sha("second")))
    assert [token in text for token in tokens] == [True] * 4
    result = run(SECRET, **sealed, name="app")
    assert (result["rotations"]["app"], len(result["revoked"]["declared"])) == (rotation, 2)
    assert "Give passphrase" in fail(SECRET, path=work, names=[], required=False)["msg"]


@pytest.mark.parametrize(("old", "new"), [('"next"', '"other"'), ('"added"', '"x"'), ('"revoked": {}', '"revoked": 1')])
def test_damaged_state_is_refused(work, old, new):
    reach(work, "added")
    (work / "secrets.json").write_text((work / "secrets.json").read_text().replace(old, new))
    assert "damaged" in fail(SECRET, path=work, names=[])["msg"]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"names": ["app"], "step": "add"}, "Give name"),
        ({"name": "app", "step": "add"}, "no password named"),
        ({"name": "app", "step": "add", "revoke": True}, "Revoke first"),
        ({"name": "app", "password_hashes": [sha("x")]}, "Set revoke"),
        ({"name": "app", "revoke": True, "password_hashes": ["canary"]}, "64 hexadecimal"),
    ],
)
def test_bad_options_are_refused(work, options, advice):
    result = fail(SECRET, path=work, **options)
    assert advice in result["msg"]
    assert "canary" not in json.dumps(result)


def test_a_revocation_that_cannot_be_recorded_fails(work):
    assert "no store" in fail(SECRET, path=work / "none", name="app", revoke=True, required=False)["msg"]


def test_reinstating_lifts_only_the_named_hashes_of_one_name(work):
    for name in ("app", "other"):
        run(SECRET, path=work, name=name, revoke=True, password_hashes=[sha("marker"), sha("leaked")])
    lift = {"path": work, "name": "app", "reinstate": True, "password_hashes": [sha("marker")]}
    before = snapshot(work)
    assert run(SECRET, check=True, **lift)["changed"]
    assert "Give name and password_hashes" in fail(SECRET, **{**lift, "password_hashes": []})["msg"]
    assert "a task of its own" in fail(SECRET, **lift, revoke=True)["msg"]
    assert snapshot(work) == before
    assert run(SECRET, **lift)["revoked"] == {"app": [sha("leaked")], "other": sorted([sha("marker"), sha("leaked")])}
    assert not run(SECRET, **lift)["changed"]
    run(SECRET, **{**lift, "password_hashes": [sha("leaked")]})
    assert list(run(SECRET, path=work, names=[])["revoked"]) == ["other"]
