"""Hosts with a Sentinel and no data server, under every playbook."""

import pytest

from tests.support.playbooks_in_process import Fleet, passed

APP = {"name": "app", "rules": "+@read +@write ~*", "client": True, "generate_password": True}


@pytest.fixture(scope="module")
def fleet():
    """The witness is the play's first host, whose spec stands for the fleet."""
    with Fleet() as fleet:
        fleet.sentinel_set("", witnesses="w").sentinel_set("ab", acl_users=[APP], acl_watch_seconds=0)
        passed(fleet.play("site"))
        yield fleet


def test_two_servers_and_a_witness(fleet):
    assert fleet["w"].server.process is None
    assert not passed(fleet.play("site")).changed
    assert fleet.restart() == ""
    passed(fleet.play("access"))
    assert fleet.rotate_password("all", acl_username="keyfleet-sentinel") == ""
    assert fleet.rotate_ca("all", tls_disconnect=True) == ""
    assert not passed(fleet.play("site")).changed
