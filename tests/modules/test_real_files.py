"""Configuration, ACL and password files as people save them, with the server as the judge."""

import pytest

from tests.support.modules import fail, run
from tests.support.node import Adopted
from tests.support.servers import VERSIONS

NEWEST = VERSIONS[-1]
BY_HAND = (
    "# R\u00e9glages: it's \"ours\n".encode()
    + b"# Latin-1: \xe9\n\n"
    + b"\tREQUIREPASS\t'it\\'s #1'  \n"
    + b'MasterAuth "a\\x20b"\n'
    + b"slave-priority 7\nSlave-Priority 8\n"
    + b'USER app on ">pass word" ~app:* +GET "(~b +set)"\n'
    + b"hz 11\ninclude conf.d/*.conf\n"
    + b"maxmemory 64MB"
)


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"], ids=["LF", "CRLF"])
def test_a_hand_made_file_is_read_as_the_server_reads_it_and_kept(make_server, version, work, ending):
    node = Adopted(make_server(version), work)
    server, real = node.server, work / "real.conf"
    included = {server.directory / "conf.d" / name: text for name, text in (("a.conf", "hz 12\n"), ("b.conf", "HZ 13"))}
    for path, text in included.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    before = (server.conf.read_bytes() + BY_HAND).replace(b"\n", ending)
    real.write_bytes(before)
    server.conf.unlink()
    server.conf.symlink_to(real)
    server.start()

    node.converge()
    same = {"replica-priority": 8, "primaryauth": "a b", "hz": 13, "maxmemory": "64mb"}
    app = {"name": "app", "passwords": ["pass word"], "rules": "~app:* +get (~b +set)"}
    assert not node.configure(same)["changed"]
    assert not run("valkey_acl_user", **node.login, **app)["changed"]
    assert real.read_bytes().startswith(before + ending)

    changes = {"replica-priority": 9, "hz": 14}
    node.configure(changes)
    node.run(settle=True)
    touched = (b"hz", b"slave-priority", b"user", b"requirepass")
    kept = [line for line in before.split(ending) if not line.strip().lower().startswith(touched)]
    assert [line for line in real.read_bytes().split(ending) if line in kept][: len(kept)] == kept
    assert {path: path.read_text() for path in included} == included
    assert server.conf.is_symlink()
    for _ in ("as edited", "as Valkey rewrites it"):
        server.restart()
        assert server.call("CONFIG", "GET", "hz", password="it's #1") == ["hz", "14"]
        assert not node.configure({**same, **changes})["changed"]
        assert not run("valkey_acl_user", **node.login, **app)["changed"]
        node.call("CONFIG", "REWRITE")


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["LF", "CRLF"])
def test_a_hand_made_acl_file_keeps_its_other_lines_and_its_link(make_server, version, work, ending):
    server, real = make_server(version, "aclfile users.acl\n"), work / "real.acl"
    lines = ["  user caf\u00e9  ON >p\u00e4ss allkeys +GET ", "", "user app off", "user default on nopass +@all"]
    real.write_bytes(ending.join(lines).encode())
    (server.directory / "users.acl").symlink_to(real)
    server.start()
    users = [{"name": name, "passwords": ["canary"], "rules": "+ping"} for name in ("app", "new")]
    assert run("valkey_acl_user", **server.login, users=users)["changed_users"] == ["app", "new"]
    after = real.read_bytes().decode().split(ending)
    assert [after[index] for index in (0, 1, 3)] == [lines[index] for index in (0, 1, 3)]
    server.restart()
    assert [server.call("PING", username=name, password="canary") for name in ("app", "new")] == ["PONG"] * 2
    assert server.call("GET", "key", username="caf\u00e9", password="p\u00e4ss") is None


def test_password_files_and_encodings(make_server, work):
    server = make_server(NEWEST, 'requirepass " p\u00e4ss "\n').start()
    login = {**server.login, "login_password_file": work / "password"}
    for text in (" p\u00e4ss ", " p\u00e4ss \n", "\ufeff p\u00e4ss \r\n", " p\u00e4ss \n\n"):
        (work / "password").write_bytes(text.encode())
        assert run("valkey_info", **login)["logged_in"]
    (work / "password").write_bytes(b"other \n")
    assert "ends with a blank" in run("valkey_info", **login)["problem"]
    (work / "password").write_text(" p\u00e4ss \r\n", "utf-16")
    assert "Save it as UTF-8" in run("valkey_info", **login)["problem"]
    server.stop()
    server.conf.write_text(server.conf.read_text(), "utf-16")
    assert "plain UTF-8" in fail("valkey_config", **server.login, path=server.conf, settings={"hz": 20})["msg"]
