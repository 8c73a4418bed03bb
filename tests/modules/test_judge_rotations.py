"""What holds for every rotation: a step needs a whole run, and site leaves one that is under way as it is."""

import pytest

from tests.support.judging import Fleet, filters, passed, refused
from tests.support.modules import run


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        fleet.variables["acl_users"] = [{"name": "app", "rules": "+@read ~app:*", "generate_password": True}]
        yield fleet


def secret(fleet, **options):
    return run("valkey_secret", path=fleet.store, name="app", **options)["rotations"]["app"]


def keep_users(fleet):
    """Set the users as site would."""
    play = fleet.gather()
    for declared in play.declarations:
        run("valkey_acl_user", **filters.acl_options(declared, play.secrets, "server"))


def test_a_partial_run_neither_switches_nor_removes(fleet):
    fleet.set_up("ab")
    secret(fleet, generate=True)
    for step in ("add", "ready"):
        secret(fleet, step=step)
    keep_users(fleet)

    def judge_password(limit, step):
        play = fleet.gather(limit, step=step, acl_username="app")
        options = {"members": play.members, "secrets": play.secrets, "check_mode": False}
        return filters.judge_rotation(play.declarations, play.surveys, **options)

    def judge_ca(limit, step):
        play = fleet.gather(limit, rotating="fresh", step=step)
        options = {"members": play.members, "store": play.store, "check_mode": False}
        return filters.judge_ca_rotation(play.declarations, play.surveys, **options)

    for step in ("switch", "remove"):
        passed(fleet.rotate("add" if step == "switch" else "switch"))
        for judge in (judge_password, judge_ca):
            assert "b did not take part" in refused(judge(["a"], step))
            assert passed(judge(None, step))["actions"]


def test_site_leaves_a_rotation_of_the_ca_and_of_a_password_where_it_stands(fleet):
    fleet.set_up("a")
    secret(fleet, generate=True)
    for step, records in {"add": ["add", "ready"], "switch": ["switch"]}.items():
        passed(fleet.rotate(step))
        for record in records:
            passwords = secret(fleet, step=record)
        keep_users(fleet)
        plan = passed(fleet.judge(roles=["tls", "acl"]))
        assert plan["hosts"]["a"]["steps"] == []
        assert plan["store"] == {"ca": False, "secrets": False}
        for password in (passwords["current"], passwords["next"]):
            assert fleet.hosts["a"].server.call("EXISTS", "app:1", username="app", password=password) == 0
