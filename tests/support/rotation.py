"""What the cluster and the Sentinel set both have to show about rotating passwords."""

import re

import pytest
from valkey.exceptions import AuthenticationError

from tests.support.traffic import Traffic


def rotate(fleet, name, step, *arguments, **options):
    return fleet.play("rotate_password", *arguments, valkey_acl_username=name, valkey_step=step, **options)


def history(fleet, nodes):
    """What a restart, a full resync or a failed login would change."""
    fields = ("run_id", "sync_full", "acl_access_denied_auth")
    return {node: [info[field] for field in fields] for node in nodes if (info := fleet.info(node))}


def assert_refused(fleet, nodes, name, password, **options):
    for node in nodes:
        with pytest.raises(AuthenticationError):
            fleet.call(node, name, password, "PING", **options)


def rotate_every_account(fleet, nodes, write, system_accounts):
    """Rotate app under a client that moves when told to, and then each system account. Return the old passwords."""
    old = {name: fleet.password(name) for name in ("app", *system_accounts)}
    operator = fleet.operator_password(nodes[0])
    before = history(fleet, nodes)
    with Traffic(write, old["app"]) as traffic:
        traffic.await_writes()
        assert "Clients may move now" in rotate(fleet, "app", "add", valkey_output_dir="out").text
        file = fleet.directory / "out" / "app.password"
        assert file.stat().st_mode & 0o777 == 0o600
        traffic.password = file.read_text()
        assert "idle" in rotate(fleet, "app", "remove").text
        for name in (*system_accounts, "keyfleet-operator"):
            rotate(fleet, name, "all")
        traffic.await_writes()
    assert traffic.errors == []
    assert history(fleet, nodes) == before
    assert fleet.operator_password(nodes[0]) != operator
    for name, password in old.items():
        assert_refused(fleet, nodes, name, password)
    assert_refused(fleet, nodes[:1], "keyfleet-operator", operator)
    for node in nodes:
        fleet.cli(node, "acl log reset")
    return old


def assert_no_system_denial(fleet, nodes, options=""):
    for node in nodes:
        assert not [name for name in fleet.denials(node, options) if name.startswith("keyfleet-")], node


def assert_remove_restores(fleet, nodes, old, **variables):
    """With one client left on the old password of app, remove names it and puts the password back."""

    def stale(password, key):
        return fleet.call(nodes[-1], "app", password, "PING")

    with Traffic(stale, old, pause=0.1) as traffic:
        refusal = rotate(fleet, "app", "remove", code=2, **variables).text
    assert traffic.failed_logins
    client = fleet.address(nodes[-1]).rsplit(".", 1)[0] + ".1"
    assert re.search(rf"{nodes[-1]}: \d+ failed login\(s\) of 'app' from {client}:", refusal)
    assert all(fleet.call(node, "app", old, "PING") == "PONG" for node in nodes)


def assert_rotation_waits_for(fleet, lost):
    result = rotate(fleet, "app", "add", code=4)
    assert f"{lost} did not take part" in result.text
    assert "Clients may move" not in result.text
    assert "needs the whole fleet" in rotate(fleet, "app", "remove", code=4).text
