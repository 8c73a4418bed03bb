"""What holds for every rotation: a step needs a whole run, and site leaves one that is under way as it is."""

import pytest

from tests.support.modules import run
from tests.support.playbooks_in_process import Fleet, passed, refused


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        fleet.variables["acl_users"] = [{"name": "app", "rules": "+@read ~app:*", "generate_password": True}]
        yield fleet


def test_a_partial_run_neither_switches_nor_removes(fleet):
    assert fleet.running("ab", acl_username="app").rotate_password("add") == ""
    for step in ("switch", "remove"):
        assert fleet.rotate_ca("add" if step == "switch" else "switch") == ""
        for playbook in ("rotate_password", "rotate_ca"):
            assert "b did not take part" in refused(fleet.play(playbook, ["a"], step=step))
            assert passed(fleet.play(playbook, step=step, check=True)).changed


def test_site_leaves_a_rotation_of_the_ca_and_of_a_password_where_it_stands(fleet):
    fleet.running("a", acl_username="app")
    for step in ("add", "switch"):
        assert fleet.rotate_ca(step) == fleet.rotate_password(step) == ""
        # rotate_password records a switch only for an account that has links.
        recorded = {"step": step} if step == "switch" else {}
        passwords = run("valkey_secret", path=fleet.store, name="app", **recorded)["rotations"]["app"]
        done = passed(fleet.play("site"))
        assert (done.changed, done.summary[0]) == (False, "Nothing had to be changed.")
        for password in (passwords["current"], passwords["next"]):
            assert fleet["a"].server.call("EXISTS", "app:1", username="app", password=password) == 0
