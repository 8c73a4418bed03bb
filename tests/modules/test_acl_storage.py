"""Users on disk: what the next start finds."""

import os
import stat

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._acl import aclfile
from ansible_collections.keyfleet.valkey.plugins.module_utils._acl.declared import parse_user
from ansible_collections.keyfleet.valkey.plugins.module_utils._acl.locality import runs_here
from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import Login, parse_info
from tests.support.modules import fail, run
from tests.support.servers import VERSIONS

MODULE = "valkey_acl_user"
PASSWORD = "canary-app-1"
APP = {"name": "app", "rules": "+get ~app:* (+set ~caf\u00e9\\*)", "passwords": [PASSWORD]}


@pytest.fixture
def with_aclfile(make_server):
    def make(version=VERSIONS[-1], content=""):
        server = make_server(version, "aclfile acl/users.acl\n")
        server.aclfile = server.directory / "acl" / "users.acl"
        server.aclfile.parent.mkdir()
        server.aclfile.write_text(content)
        return server

    return make


def survives_restart(server):
    server.kill()
    server.start()
    assert server.call("GET", "app:1", username="app", password=PASSWORD) is None
    return not run(MODULE, **server.login, **APP)["changed"]


def access(path):
    status = path.stat()
    return stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid


@pytest.mark.parametrize("content", ["", "# damage\n"], ids=["edited", "saved by the server"])
def test_the_aclfile_keeps_its_mode_and_owner(with_aclfile, version, content):
    server = with_aclfile(version).start()
    server.aclfile.write_text(content)
    server.aclfile.chmod(0o600)
    if os.geteuid() == 0:
        os.chown(server.aclfile, 1234, 4321)
    before = access(server.aclfile)
    assert run(MODULE, **server.login, **APP)["saved_to"] == str(server.aclfile)
    assert access(server.aclfile) == before
    saved = server.aclfile.stat()
    assert survives_restart(server)
    assert (server.aclfile.stat().st_ino, server.aclfile.stat().st_mtime_ns) == (saved.st_ino, saved.st_mtime_ns)


@pytest.mark.parametrize(
    "tamper",
    [
        pytest.param(lambda text: text.replace("+get", "+@all"), id="rules"),
        pytest.param(lambda text: "", id="emptied"),
        pytest.param(lambda text: "# a comment\n" + text, id="comment"),
        pytest.param(lambda text: text + text, id="duplicates"),
        pytest.param(lambda text: text + "user other on +nosuch\n", id="unknown command"),
        pytest.param(lambda text: text + f"user other {PASSWORD}\n", id="unknown word"),
        pytest.param(None, id="deleted"),
    ],
)
def test_a_tampered_aclfile_is_repaired(with_aclfile, tamper):
    server = with_aclfile().start()
    run(MODULE, **server.login, **APP)
    sound = server.aclfile.read_text()
    if tamper:
        server.aclfile.write_text(tamper(sound))
    else:
        server.aclfile.unlink()
    predicted = run(MODULE, check=True, **server.login, **APP)
    assert predicted["changed"]
    assert (server.aclfile.read_text() == tamper(sound)) if tamper else not server.aclfile.exists()
    assert run(MODULE, **server.login, **APP) == predicted
    assert tamper or access(server.aclfile)[0] == 0o640
    users = server.call("ACL", "LIST")
    assert survives_restart(server)
    assert server.call("ACL", "LIST") == users


def test_a_file_that_would_open_default_is_repaired(with_aclfile):
    server = with_aclfile(content="user default on >canary-default +@all\n").start()
    server.aclfile.write_text("")
    assert run(MODULE, **server.login, login_password="canary-default", users=[])["changed"]
    assert "nopass" not in server.restart().call("ACL", "LIST", password="canary-default")[0]


def test_a_line_in_another_spelling_is_left_alone(with_aclfile):
    content = f"\r\n  user app  ON >x <x >{PASSWORD} +GET ~app:* ( ~caf\u00e9\\* +set )"
    server = with_aclfile(content=content).start()
    assert not run(MODULE, **server.login, **APP)["changed"]


def test_unsaved_users_are_saved_by_the_next_run(with_aclfile):
    server = with_aclfile().start()
    assert run(MODULE, **server.login, **APP, save=False)["saved_to"] is None
    assert server.aclfile.read_text() == ""
    assert f"user app in {server.aclfile}" in run(MODULE, **server.login, **APP)["diff"]["after"]
    assert survives_restart(server)


def test_a_failed_save_fails_the_task(with_aclfile, version):
    server = with_aclfile(version).start()
    server.aclfile.unlink()
    server.aclfile.parent.rmdir()
    result = fail(MODULE, **server.login, **APP)
    assert result["changed"]
    assert "would not survive a restart" in result["msg"]
    server.aclfile.parent.mkdir()
    assert run(MODULE, **server.login, **APP)["changed"]
    assert survives_restart(server)


@pytest.mark.parametrize("rules", [["%RW~*", "~a"], ["(+get ~a))"]])
def test_someone_elses_unloadable_user_is_never_saved(with_aclfile, rules):
    server = with_aclfile().start()
    server.call("ACL", "SETUSER", "other", *rules)
    assert run(MODULE, **server.login, **APP)["changed"]
    assert "other" not in server.aclfile.read_text()
    server.aclfile.write_text("# Only the server can mend this file.\n")
    assert "its user 'other'" in fail(MODULE, check=True, **server.login, **APP)["msg"]
    run(MODULE, **server.login, users=[APP], purge=True)
    assert survives_restart(server)


def test_user_lines_are_edited_and_nothing_else(make_server, version):
    server = make_server(version, "# Ours\nuser app off\nuser other on nopass\nmaxmemory 1gb\n").start()
    server.call("CONFIG", "SET", "maxmemory", "2gb")
    before = server.conf.read_text().splitlines()
    assert run(MODULE, **server.login, **APP)["saved_to"] == str(server.conf)
    after = server.conf.read_text().splitlines()
    assert [old for old, new in zip(before, after) if old != new] == ["user app off"]
    assert len(after) == len(before)
    server.call("CONFIG", "REWRITE")
    assert survives_restart(server)


def test_a_user_line_in_an_included_file_is_refused_up_front(make_server, work):
    (work / "more.conf").write_text("user app off\n")
    server = make_server(VERSIONS[-1], f"include {work}/more.conf\n").start()
    assert "more.conf, line 1" in fail(MODULE, **server.login, **APP)["msg"]
    assert "off" in server.call("ACL", "GETUSER", "app")[1]


def test_an_aclfile_that_waits_for_a_restart_gets_the_users(make_server):
    server = make_server(VERSIONS[-1]).start()
    server.conf.write_text(server.conf.read_text() + "aclfile users.acl\n")
    assert run(MODULE, **server.login, **APP)["saved_to"] == str(server.directory / "users.acl")
    assert survives_restart(server)


def test_a_server_without_any_file_needs_save_false(make_server):
    server = make_server(VERSIONS[-1])
    server.arguments = ["--unixsocket", server.socket, "--dir", server.directory]
    server.conf = "--port 0"
    server.start()
    assert "save: false" in fail(MODULE, check=True, **server.login, **APP)["msg"]
    assert run(MODULE, **server.login, **APP, save=False)["changed"]


def test_a_file_that_cannot_be_seen_is_saved_by_the_server_on_every_run(make_server, version):
    server = make_server(version).start()
    content = server.conf.read_text()
    run(MODULE, **server.login, **APP, save=False)
    server.conf.unlink()
    assert not run(MODULE, check=True, **server.login, **APP)["changed"]
    assert not server.conf.exists()
    assert not run(MODULE, **server.login, **APP)["changed"]
    lines = server.conf.read_text().splitlines(keepends=True)
    server.conf.write_text(content + "".join(line for line in lines if line.startswith("user ")))
    assert survives_restart(server)


def test_a_server_is_local_only_if_its_process_is(make_server, version):
    server = make_server(version).start()
    info = parse_info(server.call("INFO", "server"))
    login = Login(host="127.0.0.1", port=server.port)
    assert runs_here(login, info)
    assert not runs_here(login, info | {"process_id": str(os.getpid())})


def test_a_stopped_servers_file_is_edited_by_name(with_aclfile, version):
    server = with_aclfile(version, "user app off\nuser other  on nopass\nuser gone off\nuser app on")
    users = [parse_user(APP), parse_user({"name": "gone", "state": "absent"})]
    for check_mode in (True, False):
        assert aclfile.edit_file(server.aclfile, users, owner=None, check_mode=check_mode) == ["app", "gone"]
    assert aclfile.edit_file(server.aclfile, users, owner=None, check_mode=False) == []
    assert server.aclfile.read_text().endswith("\nuser other  on nopass\n")
    assert list(aclfile.read_users(server.aclfile)) == ["app", "other"]
    assert survives_restart(server)


def test_a_missing_file_is_created_for_its_owner_and_group_only(work):
    path = work / "users.acl"
    owner = (os.getuid(), os.getgid())
    assert aclfile.edit_file(path, [parse_user(APP)], owner=owner, check_mode=True) == ["app"]
    assert not path.exists()
    aclfile.edit_file(path, [parse_user(APP)], owner=owner, check_mode=False)
    assert access(path) == (0o640, *owner)
