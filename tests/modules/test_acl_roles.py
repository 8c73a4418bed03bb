"""Valkey 9.2's ACL roles. There is no build of it to run, so ``with_roles`` adds them to a real server's replies.

The files, and all that needs no running 9.2, are real.
"""

import contextlib
from unittest import mock

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils import _servers
from ansible_collections.keyfleet.valkey.plugins.module_utils._acl.declared import parse_user
from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import Client
from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from tests.support.advice import says
from tests.support.audit import Lab
from tests.support.modules import fail, run
from tests.support.node import Adopted
from tests.support.playbooks_in_process import Fleet, passed
from tests.support.servers import VERSIONS

NEWEST, USER = VERSIONS[-1], "valkey_acl_user"
READER, ROOT = "role reader ~app:* resetchannels -@all +@read", "role root ~* &* +@all"
OPEN = "user default on nopass ~* &* +@all\n"
APP = {"name": "app", "passwords": ["the password of app"]}


@contextlib.contextmanager
def with_roles(*roles, **held):
    """``held`` gives users their ``role=``."""
    added = ["acl|setrole", "acl|delrole", "acl|getrole", "acl|roles"]

    def amend(command, reply):
        if command == ("ACL", "LIST"):
            return [*roles, *(f"{line} role={held[n]}" if (n := line.split()[1]) in held else line for line in reply)]
        return [*reply, *added] if command[:2] == ("ACL", "CAT") and command[-1] in ("admin", "dangerous") else reply

    def try_many(client, commands, secrets=(), real=Client.try_many):
        commands = list(map(tuple, commands))
        return list(map(amend, commands, real(client, commands, secrets)))

    with mock.patch.object(Client, "try_many", try_many):
        yield


@pytest.fixture
def server(make_server, work):
    (work / "users.acl").write_text(f"{OPEN}user old on >secret\n")
    made = make_server(NEWEST, f"aclfile {work}/users.acl\n").start()
    made.acl = work / "users.acl"
    return made


def rules_of(text):
    return str(parse_user({**APP, "rules": text}).wanted.rights)


def test_a_role_rule_replaces_the_earlier_ones_and_is_spelt_one_way():
    assert rules_of("role=x ROLE=b,a=1,B,b (+get ~a)").endswith(") role=B,a=1,b")
    assert rules_of("role=a resetroles") == rules_of("")


@pytest.mark.parametrize("rules", ["role=", "role=a,", "role=a,,b", "role=a\\b", "role=é", "(role=a)"])
def test_a_role_rule_that_the_server_would_not_load_is_refused(rules):
    with pytest.raises(KeyfleetError, match="word 1"):
        rules_of(rules)


def test_the_commands_of_roles_need_consent_only_where_they_exist(server):
    for command in ("setrole", "delrole"):
        with pytest.raises(KeyfleetError, match=f"ACL {command.upper()}"):
            rules_of(f"+acl|{command}")
    rest = "+acl -acl|setuser -acl|deluser -acl|load -acl|save -acl|list -acl|getuser"
    assert run(USER, **server.login, **APP, rules=rest)["changed"]
    with with_roles():
        says(fail(USER, **server.login, **APP, rules=rest)["msg"], "grant ACL DELROLE, ACL SETROLE, with")
        assert run(USER, check=True, **server.login, **APP, rules="+acl|getrole +acl|roles")["changed"]


def test_a_server_without_roles_refuses_them_before_any_change(server):
    says(fail(USER, **server.login, **APP, rules="role=reader")["msg"], "role= needs Valkey 9.2")
    assert server.call("ACL", "GETUSER", "app") is None


def test_a_declared_role_must_exist_be_saved_and_grant_no_admin_rights(server):
    def refusal(rules, **more):
        return fail(USER, check=True, **server.login, **APP, rules=rules, **more)["msg"]

    with with_roles(READER, ROOT, "role odd later-rule"):
        says(refusal("role=writer"), "has no role 'writer'")
        says(refusal("role=reader,root -@admin"), "role 'root' grants ACL SETUSER ... allow_admin")
        says(refusal("role=odd"), "not understood")
        for saved in ("", "role reader ~* +@all\n"):
            server.acl.write_text(saved + OPEN)
            says(refusal("role=reader"), "Put that role's line from ACL LIST into the file")
        server.acl.write_text(f"{READER}\n{ROOT}\n{OPEN}")
        says(refusal("role=reader", can=["SET app:1 x"]), "deny 'SET app:1 x'")
        for more in ({"rules": "role=reader", "can": ["GET app:1"]}, {"rules": "role=root", "allow_admin": True}):
            assert more["rules"] in run(USER, check=True, **server.login, **APP, **more)["diff"]["after"]


def test_roles_and_their_users_stay_as_they_were_written(server):
    by_hand = f"user old on >secret role=reader\nrole reader +@read ~app:*\n{OPEN}"
    server.acl.write_text(by_hand)
    with with_roles(READER, old="reader"):
        assert not run(USER, **server.login, name="old", passwords=["secret"], rules="role=reader")["changed"]
        assert run(USER, **server.login, **APP)["changed_users"] == ["app"]
    assert server.acl.read_text().startswith(by_hand + "user app on")


@pytest.mark.parametrize("roles", ["", f"{READER}\n{READER}\n", "role reader >password\n"])
def test_a_file_that_would_not_load_for_its_roles_is_saved_anew(server, roles):
    server.acl.write_text(f"{roles}{OPEN}user old on >secret role=reader\n")
    with with_roles(READER, old="reader"):
        assert "would stop the server's start" in run(USER, check=True, **server.login, **APP)["diff"]["before"]


def test_a_login_whose_rights_come_from_a_role_may_work(server):
    server.call("ACL", "SETUSER", "old", "+acl", "+info", "+config", "-acl|setuser")
    options = {**server.login, "login_user": "old", "login_password": "secret", **APP, "save": False}
    says(fail(USER, check=True, **options)["msg"], "may not run ACL SETUSER")
    with with_roles(ROOT, old="root"):
        assert run(USER, check=True, **options)["changed"]


def test_an_unsaved_role_does_not_hold_up_a_revocation(server, work):
    server.acl.write_text(OPEN)
    revocation = {"revoke": True, "only_passwords": True, "revocations_file": work / "revoked.json"}
    with with_roles(READER):
        run(USER, **server.login, name="old", enabled=False, rules="role=reader", **revocation)
    server.call("ACL", "LOAD")
    assert "user old off" in str(server.call("ACL", "LIST"))


@pytest.mark.parametrize("running", [True, False])
def test_roles_move_to_the_acl_file_with_the_users(make_server, work, running):
    node = Adopted(make_server(NEWEST, 'requirepass "canary shared"\nuser old on >secret\n'), work)
    node.server.start()
    node.run()
    if not running:
        node.server.stop()
    text = node.server.conf.read_text().replace(">secret", ">secret role=reader")
    node.server.conf.write_text(f"{text}{READER}\n")
    with with_roles(READER, old="reader") if running else contextlib.nullcontext():
        assert node.run(settle=True)["changed"]
        assert not node.run(settle=True)["changed"]
    assert "role" not in node.server.conf.read_text()
    says(node.acl.read_text(), f"{READER}\n ... user old on ...  role=reader\n")


def test_the_audit_counts_a_role_s_rights_as_its_users():
    def findings():
        return {(each["id"], each["cause"]): each for each in lab.report()["findings"]}

    with Lab(NEWEST) as lab:
        node = lab.server("a")
        plain = node.acl.read_text()
        node.acl.write_text(f"{READER}\n{ROOT}\n{plain}".replace("-@dangerous", "-@dangerous role=reader", 1))
        with with_roles(READER, ROOT, app="reader"):
            assert findings() == {}
        with with_roles("role reader ~* +@read", ROOT, app="reader"):
            assert [name for name, _cause in findings()] == ["user-unsaved"]
        node.stop()
        assert "app" not in str(list(findings()))
        node.acl.write_text(node.acl.read_text().replace("role=reader", "role=root"))
        says(str(list(findings())), "'app' may run ACL SETUSER ... only ACL SETROLE narrows")
        assert "-@admin" not in str(findings())
        node.acl.write_text(node.acl.read_text().replace("role=root", "role=gone"))
        says(str(list(findings())), "rules of 'app' are not understood")


def test_the_passphrase_of_any_key_file_is_hidden(work):
    (work / "valkey.conf").write_text(f"port 0\nunixsocket {work}/s\ntls-alt-key-file-pass canary\n{READER}\n")
    seen = run("valkey_info", path=work / "valkey.conf", settings=["tls-alt-*", "role"])
    assert seen["file"]["settings"] == {"tls-alt-key-file-pass": "<secret>"}


def test_a_value_of_a_later_version_is_left_to_the_server(server):
    options = {**server.login, "path": server.conf, "settings": {"rdbcompression": "lz4"}}
    says(fail("valkey_config", **options)["msg"], "does not accept the value of 'rdbcompression'")
    server.stop()
    says(fail("valkey_config", **options)["msg"], "set executable so that it can be asked")


def test_a_server_newer_than_the_catalogue_is_managed_with_a_notice():
    with Fleet() as fleet:
        assert "is newer than" not in str(passed(fleet.new("a").play("site")).summary)
        with mock.patch.object(_servers, "NEWEST_VALKEY", (7, 2)):
            done = passed(fleet.play("site", server_settings={"maxmemory": "64mb"}))
        says(str(done.summary), f"Valkey {NEWEST} ... is newer than")
        assert fleet["a"].call("CONFIG", "GET", "maxmemory") == ["maxmemory", str(64 << 20)]
