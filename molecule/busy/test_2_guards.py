"""Ways around the guards of passwords: a new host, a run in flight, and a rotation."""

import pytest

from tests.support import adoption
from tests.support.audit import audit
from tests.support.rotation import assert_refused, rotate
from tests.support.traffic import Traffic
from tests.torture.runs import HeldRun

OLD, NEW = "canary-app-first", "canary-app-second"
RULES = "+@read +@write -@dangerous +ping ~app:*"
BILLING = {"name": "billing", "rules": "+get +ping ~billing:*", "generate_password": True}
# A second instance on the same machine.
LATE = {"ansible_host": "{{ hostvars.node2.ansible_host }}", "valkey_server_instance": "late", "valkey_tls_port": 7001}


def users(*passwords, rules=RULES):
    return [{"name": "app", "rules": rules, "passwords": list(passwords)}, BILLING]


@pytest.fixture(scope="module", autouse=True)
def server(fleet):
    adoption.begin(fleet, "guards", ["node2"], "true")
    fleet.variables["valkey_acl_users"] = users(OLD, NEW)
    fleet.play("site")
    fleet.play("issue_client", valkey_output_dir=str(fleet.bundle))
    yield
    fleet.power_off("node2")


def test_a_rotation_leaves_a_hotfix_and_says_so(fleet):
    rotate(fleet, "billing", "add")
    fleet.cli("node2", "acl setuser billing '~hotfix:*'")
    result = rotate(fleet, "billing", "remove")
    assert fleet.call("node2", "billing", fleet.password("billing"), "GET", "hotfix:1") is None
    assert "left as it is: the rules of billing" in result.text


def test_a_host_that_never_had_a_password_does_not_spare_it_the_trial(fleet):
    fleet.variables["valkey_acl_users"] = users(NEW)
    fleet.members["late"] = LATE
    with Traffic(lambda password, key: fleet.call("node2", "app", password, "SET", key, "x"), OLD, pause=0.1):
        fleet.play("site", "--limit=late")
        assert "failed login(s) of 'app'" in fleet.play("site", code=2, valkey_acl_disconnect=True).text
    assert fleet.call("node2", "app", OLD, "PING") == "PONG"
    fleet.play("site")
    assert_refused(fleet, ["node2"], "app", OLD)


def test_a_revocation_beats_a_run_in_flight(fleet):
    fleet.variables["valkey_acl_users"] = users(NEW, rules=f"{RULES} ~more:*")
    frozen = HeldRun(fleet, fleet.directory / "frozen.log", "site", {})
    try:
        next(boundary for boundary in frozen if boundary.name == "Show the plan")
        fleet.play("revoke", valkey_acl_username="app")
        result = frozen.finish()
    finally:
        frozen.kill()
    for port in (6379, LATE["valkey_tls_port"]):
        assert_refused(fleet, ["node2"], "app", NEW, port=port)
    assert "was revoked on this node" in result.text
    fleet.shell("node2", "systemctl restart valkey-server")
    fleet.await_server("node2")
    assert_refused(fleet, ["node2"], "app", NEW)


def test_a_revoked_password_that_is_live_is_an_error_of_the_audit(fleet):
    fleet.cli("node2", f"acl setuser app on '>{NEW}'")
    assert "revoked-login-works" in audit(fleet, valkey_audit_fail_on="error", code=2)
    fleet.play("site")
    assert_refused(fleet, ["node2"], "app", NEW)
