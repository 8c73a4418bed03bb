"""No order of runs skips a trial or undoes a revocation, and a change of passwords changes nothing else."""

import json

import pytest
from valkey.exceptions import AuthenticationError

from tests.support.advice import advised, says
from tests.support.busy import refusal
from tests.support.modules import fail, run
from tests.support.node import Node
from tests.support.pki import sha
from tests.support.playbooks_in_process import Fleet, passed
from tests.support.servers import VERSIONS

MODULE = "valkey_acl_user"
OLD, NEW, STRAY = (f"canary-password-{name}" for name in ("old", "new", "stray"))
RULES = "~* +ping +get +set"


def app(*passwords, **more):
    return {"name": "app", "rules": RULES, "passwords": list(passwords), **more}


def accepted(server, user="app"):
    return [each for each in (OLD, NEW, STRAY) if not refusal(server, "PING", username=user, password=each)]


def may_write(server, password):
    return not refusal(server, "SET", "key", "x", username="app", password=password)


@pytest.fixture
def make(make_server, work):
    """Return a server on which app has the old password."""

    def make(version=VERSIONS[-1], acl_file=True):
        (work / "users.acl").touch()
        server = make_server(version, f"aclfile {work}/users.acl\n" if acl_file else "").start()
        run(MODULE, **server.login, **app(OLD))
        return server

    return make


@pytest.fixture
def node_file(work):
    return {"revocations_file": work / "revoked.json"}


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        fleet.edit(acl_username="app")
        yield fleet


def test_a_host_that_never_had_the_old_password_does_not_waive_its_trial(fleet):
    fleet.running("a", acl_users=[app(OLD, NEW)])
    fleet.new("bc", acl_users=[app(NEW)])
    assert fleet.site(["b"]) == ""
    says(fleet.site(["a", "b"]), "Only a whole run may take a password away from 'app'")
    assert (accepted(fleet["a"].server), accepted(fleet["b"].server)) == ([OLD, NEW], [NEW])
    passed(fleet.start("site").until("Watch for failed logins without the password"))
    assert accepted(fleet["a"].server) == [OLD, NEW]


def test_a_revocation_beats_a_later_task_that_declares_the_password(make, version, node_file):
    server = make(version)
    server.call("ACL", "SETUSER", "app", f">{STRAY}")
    revoke = {**server.login, **node_file, **app(enabled=False), "revoke": True}
    assert run(MODULE, check=True, **revoke)["changed"]
    assert (accepted(server), node_file["revocations_file"].exists()) == ([OLD, STRAY], False)
    with server.client("app", OLD) as thief:
        thief.ping()
        result = run(MODULE, **revoke)
        assert " user=app " not in server.call("CLIENT", "LIST")
    assert sha(OLD) not in json.dumps(result)
    assert not run(MODULE, **revoke)["changed"]

    late = run(MODULE, **server.login, **node_file, **app(OLD, STRAY), prove_logins=True)
    says(str(late["warnings"]), "was revoked on this node, and stays so. Give the user a new password")
    assert accepted(server) == accepted(server.restart()) == []
    run(MODULE, **server.login, **node_file, **app(OLD, NEW), prove_logins=True)
    assert accepted(server) == [NEW]


def test_a_password_that_is_revoked_before_it_arrives_is_kept_out_for_that_user_only(make, node_file):
    server = make()
    run(MODULE, **server.login, **node_file, **app(enabled=False, revoked_hashes=[sha(NEW)]), revoke=True)
    run(MODULE, **server.login, **node_file, users=[app(NEW), app(NEW, name="other")])
    assert (accepted(server), accepted(server, "other")) == ([], [NEW])


def test_a_revocation_that_misses_a_stopped_server_still_keeps_later_runs_from_enabling_the_password(make, node_file):
    server = make()
    server.stop()
    fail(MODULE, **server.login, **node_file, **app(enabled=False, revoked_hashes=[sha(OLD)]), revoke=True)
    run(MODULE, **server.start().login, **node_file, **app(OLD, NEW))
    assert accepted(server) == [NEW]


def test_reinstate_lifts_only_the_named_revocation_and_needs_no_server(make, node_file):
    server = make()
    run(MODULE, **server.login, **node_file, **app(enabled=False, revoked_hashes=[sha(NEW)]), revoke=True)
    server.stop()
    lift = {**server.login, **node_file, **app(enabled=False, revoked_hashes=[sha(NEW)]), "reinstate": True}
    assert [run(MODULE, check=check, **lift)["changed"] for check in (True, False, False)] == [True, True, False]
    run(MODULE, **server.start().login, **node_file, **app(OLD, NEW))
    assert accepted(server) == [NEW]


def test_a_damaged_file_does_not_keep_a_thief_logged_in(make, node_file):
    server, path = make(), node_file["revocations_file"]
    path.write_text("{")
    revoke = {**server.login, **node_file, **app(enabled=False, revoked_hashes=[sha(OLD)]), "revoke": True}
    result = fail(MODULE, **revoke)
    assert (accepted(server), result["changed"]) == ([], True)
    says(result["msg"], f"{path} is damaged ... Delete it, and run revoke again")
    path.unlink()
    run(MODULE, **revoke)
    run(MODULE, **server.login, **node_file, **app(OLD))
    assert accepted(server) == []


def test_options_that_contradict_a_revocation_change_nothing(make, node_file):
    server = make()
    for options, words in [
        ({**node_file, "enabled": False, "revoke": True, "reinstate": True}, "Keep one"),
        ({"enabled": False, "revoke": True}, "need revocations_file"),
        ({"reinstate": True}, "need revocations_file"),
        ({**node_file, "revoke": True}, "Set enabled: false"),
    ]:
        assert words in fail(MODULE, **server.login, **app(OLD), **options)["msg"]
    assert (accepted(server), node_file["revocations_file"].exists()) == ([OLD], False)


def test_a_site_that_was_planned_before_revoke_does_not_undo_it(fleet):
    fleet.running("a", acl_users=[app(OLD)])
    frozen = fleet.start("site", acl_users=[app(OLD, rules=f"{RULES} +del")]).until("Show the plan")
    assert fleet.revoke() == ""
    passed(frozen.until("Set up the nodes"))
    assert accepted(fleet["a"].server) == []
    says(fleet.revoke(step="abort"), "A revoked password never comes back. Give 'app' a new one")
    assert fleet.site(acl_users=[app(NEW)]) == ""
    assert accepted(fleet["a"].server) == [NEW]


@pytest.mark.skipif(VERSIONS[-1].startswith("8."), reason="logins by certificate need Valkey 9")
def test_a_revoked_certificate_user_stays_off_and_gets_no_certificate_until_that_is_lifted(fleet):
    def is_let_in():
        with client:
            return client.execute_command("ACL", "WHOAMI") == "app"

    user = {"name": "app", "rules": "+acl|whoami", "certificate_only": True}
    fleet.running("a", acl_users=[user], tls_certificate_user="cn")
    frozen = fleet.start("site", acl_users=[{**user, "rules": "+acl|whoami +ping"}]).until("Show the plan")
    client = fleet.client("a", None, None)
    assert is_let_in()
    assert fleet.revoke() == ""
    message = fleet.issue_client()
    says(message, "'app' is revoked, so it gets no certificate")
    passed(frozen.until("Set up the nodes"))
    with pytest.raises(AuthenticationError):
        is_let_in()
    assert fleet.revoke(**advised(message, "=app -e VARIABLE=VALUE")) == fleet.site() == fleet.issue_client() == ""
    assert is_let_in()


@pytest.mark.parametrize("saved", [True, False], ids=["saved", "only live"])
@pytest.mark.parametrize("acl_file", [True, False], ids=["aclfile", "user lines"])
def test_only_passwords_leaves_a_hotfix_where_it_is(make, version, acl_file, saved):
    server = make(version, acl_file)
    server.call("ACL", "SETUSER", "app", "-set")
    if saved:
        server.call(*(("ACL", "SAVE") if acl_file else ("CONFIG", "REWRITE")))
    for passwords in ([OLD, NEW], [NEW]):
        options = {**server.login, **app(*passwords), "only_passwords": True}
        assert run(MODULE, check=True, **options)["changed_rules"] == ["app"]
        assert [run(MODULE, **options)["changed"] for _run in range(2)] == [True, False]
        assert (accepted(server), may_write(server, NEW)) == (passwords, False)
    assert (accepted(server.restart()), may_write(server, NEW)) == ([NEW], not saved)
    assert run(MODULE, **server.login, **app(NEW))["changed_rules"] == (["app"] if saved else [])
    assert may_write(server, NEW)


def test_only_passwords_leaves_a_user_off_and_gives_a_missing_one_its_rules(make):
    server = make()
    server.call("ACL", "SETUSER", "app", "off")
    result = run(MODULE, **server.login, users=[app(OLD, NEW), app(NEW, name="other")], only_passwords=True)
    assert (accepted(server), accepted(server, "other"), result["changed_rules"]) == ([], [NEW], [])
    server.call("ACL", "SETUSER", "app", "on")
    assert accepted(server) == [OLD, NEW]


def test_only_passwords_of_valkey_node_leaves_rules_and_files_as_they_are(make, work):
    def accounts(*passwords):
        return [{"name": name, "rules": "+ping", "password_hashes": list(map(sha, passwords))}]

    node, name = Node(make(), work), "keyfleet-replication"
    node.run(accounts=accounts(OLD))
    node.call("ACL", "SETUSER", name, "+echo")
    node.options["cli"].unlink()
    assert node.converge(accounts=accounts(OLD, NEW), only_passwords=True)["changed_rules"] == [name]
    assert node.server.call("ECHO", "kept", username=name, password=NEW) == "kept"
    assert not node.options["cli"].exists()
    node.converge(accounts=accounts(OLD, NEW))
    assert refusal(node.server, "ECHO", "reset", username=name, password=NEW)
    assert node.options["cli"].exists()


def test_a_rotation_reports_a_hotfix_and_keeps_it(fleet):
    host = fleet.running("a", acl_users=[{"name": "app", "rules": RULES, "generate_password": True}])["a"]
    old = fleet.password("app")
    host.call("ACL", "SETUSER", "app", "-set")
    summary = passed(fleet.play("rotate_password", step="add")).summary
    says("\n".join(summary), "a: Not as declared, and left as it is: the rules of app")
    assert fleet.rotate_password("remove") == ""
    new = fleet.password("app")
    assert [bool(refusal(host.server, "PING", username="app", password=each)) for each in (old, new)] == [True, False]
    assert not may_write(host.server, new)
