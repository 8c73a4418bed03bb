"""Taking over a running server that has neither a unix socket nor an ACL file, and moving it to both."""

import json
import re
from pathlib import Path

import pytest
import valkey
from cryptography import x509

from tests.support.modules import fail, run
from tests.support.node import OPERATOR, Adopted
from tests.support.pki import mode, write_certificate
from tests.support.servers import VERSIONS, free_port, raw_client, wait_until

NEWEST = VERSIONS[-1]
SHARED = "canary shared"
EXTRA = f'requirepass "{SHARED}"\nuser app on ">canary app" ~app:* +get (~b +set)\n'
DEFAULT = {"name": "default", "rules": "~* &* +@all", "allow_admin": True}


@pytest.fixture
def foreign(make_server, work):
    def make(version=NEWEST, extra=EXTRA, arguments=(), **options):
        node = Adopted(make_server(version, extra, arguments), work, **options)
        node.server.start()
        return node

    return make


def assert_closed(server):
    with pytest.raises(valkey.AuthenticationError):
        server.call("PING")


def assert_restarts_alike(node):
    users = node.call("ACL", "LIST")
    node.server.kill()
    node.server.start()
    assert [sorted(line.split()) for line in node.call("ACL", "LIST")] == [sorted(line.split()) for line in users]
    assert_closed(node.server)


def assert_settled(node):
    """A file that the server has rewritten has the mode of the tests' umask."""
    assert not node.run(settle=True)["changed"]
    assert set(node.run()["changes"]) <= {f"protect {node.server.conf}"}


def test_a_server_is_adopted_without_a_restart_and_its_password_rotated(foreign, version):
    node = foreign(version)
    server, before = node.server, node.server.conf.read_text()
    with server.client(password=SHARED) as client:
        own = client.execute_command("CLIENT", "ID")
        assert node.converge()["running"]
        assert re.fullmatch(f"user {OPERATOR} .*\nuser default on #.*\n", server.conf.read_text().removeprefix(before))
        assert not node.acl.exists()
        assert node.call("ACL", "LOG") == []

        run("valkey_acl_user", **node.login, **DEFAULT, passwords=[SHARED, "canary-new"])
        assert node.configure({"requirepass": None, "protected-mode": False})["changed"]
        assert SHARED not in server.conf.read_text()
        assert_closed(server)
        assert client.execute_command("CLIENT", "ID") == own
    assert_restarts_alike(node)
    assert [server.call("PING", password=password) for password in (SHARED, "canary-new")] == ["PONG"] * 2


def test_a_rewrite_does_not_bring_a_retired_password_back(foreign, version):
    node = foreign(version)
    node.run()
    for passwords in ([SHARED, "canary-new"], ["canary-new"]):
        run("valkey_acl_user", **node.login, **DEFAULT, passwords=passwords)
    node.configure({"requirepass": None})
    node.call("CONFIG", "REWRITE")
    assert SHARED not in node.server.conf.read_text()
    assert not node.configure({"requirepass": None}, check=True)["changed"]
    assert_restarts_alike(node)
    with pytest.raises(valkey.AuthenticationError):
        node.server.call("PING", password=SHARED)


def test_default_is_locked_over_a_port_without_losing_the_task_s_connection(foreign):
    node = foreign()
    node.run()
    assert run("valkey_acl_user", **node.login, **DEFAULT, enabled=False)["changed"]
    assert node.survey()["found"]["default_user"] == "locked"
    assert not node.run()["changed"]
    assert_restarts_alike(node)


def test_a_default_that_is_open_only_live_is_never_saved(foreign):
    node = foreign()
    node.server.call("CONFIG", "SET", "requirepass", "", password=SHARED)
    node.converge()
    assert "lets everybody in" in node.refuse(settle=True)
    assert_closed(node.server.restart())


def test_a_default_that_is_protected_only_live_is_saved(foreign):
    node = foreign(extra="user default on nopass ~* &* +@all\nuser admin on >canary-admin ~* &* +@all\n")
    node.server.call("CONFIG", "SET", "requirepass", SHARED)
    assert "first_login_password" in node.refuse(first_login_user="admin")
    node.converge(first_login_user="admin", first_login_password="canary-admin")
    assert_restarts_alike(node)


def test_a_linked_file_stays_a_link(foreign, work):
    node = foreign()
    real = node.server.conf.rename(work / "real.conf")
    node.server.conf.symlink_to(real)
    node.converge()
    node.converge(settle=True)
    assert (node.server.conf.readlink(), mode(real)) == (real, 0o640)
    assert "aclfile" in real.read_text()


def test_the_operator_s_certificate_gets_in_when_nothing_else_does(foreign, version, work):
    secure = free_port()
    node = foreign(version)
    node.options["ports"] = {"tls": secure, "plain": node.server.port}
    pem = node.converge()["operator_certificate"]
    certificate = x509.load_pem_x509_certificate(pem.encode())
    assert not certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    assert not certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    assert (certificate.not_valid_after_utc - certificate.not_valid_before_utc).days > 36500
    assert mode(node.home / "operator.key") == 0o600
    assert node.survey(node_dir=node.home)["operator_certificate"] == pem
    assert node.cli("ACL", "WHOAMI").stdout == f"{OPERATOR}\n"

    write_certificate(work)
    (work / "trust.crt").write_text(pem)
    files = {
        "tls-cert-file": work / "tls.crt",
        "tls-key-file": work / "tls.key",
        "tls-ca-cert-file": work / "trust.crt",
    }
    node.configure({**files, "tls-port": secure})
    node.configure({"port": 0})
    assert node.survey()["found"]["plain_port"] == 0
    assert f"laddr=127.0.0.1:{secure} " in node.cli("CLIENT", "INFO").stdout
    assert node.converge(operator_step="add")["operator_certificate"] == pem

    node.run(settle=True)
    node.server.restart()
    assert "flags=U" in node.cli("CLIENT", "INFO").stdout
    assert not node.run()["changed"]
    node.server.stop()
    assert node.cli("PING").returncode == 1


@pytest.mark.parametrize("event", ["nothing", "rewrite", "killed between the files"])
def test_settling_keeps_the_users_whatever_happens(foreign, version, event):
    node = foreign(version)
    node.run()
    node.call("ACL", "SETUSER", "unsaved", "on", ">canary", "+ping")
    before = node.server.conf.read_text()
    node.converge(settle=True)
    if event == "rewrite":
        node.call("CONFIG", "REWRITE")
        node.converge(settle=True)
        node.call("CONFIG", "REWRITE")
    elif event != "nothing":
        node.server.conf.write_text(before)
        node.call("ACL", "DELUSER", "unsaved")
    if event != "nothing":
        assert_restarts_alike(node)
        node.converge(settle=True)
    run("valkey_acl_user", **node.login, name="late", passwords=["canary-late"])
    assert not re.search("^(user|requirepass) ", node.server.conf.read_text(), re.MULTILINE)
    assert_restarts_alike(node)
    assert (mode(node.server.socket), mode(node.acl)) == (0o700, 0o640)
    assert node.call("CONFIG", "GET", "aclfile") == ["aclfile", str(node.acl)]
    assert_settled(node)


def test_a_stopped_server_keeps_its_user_lines_until_it_is_settled(foreign):
    node = foreign()
    node.run()
    node.server.stop()
    node.converge(
        operator_step="add", revoked_hashes=[re.findall("default on #(\\w+)", node.server.conf.read_text())[0]]
    )
    assert not node.acl.exists()
    assert "operator_step" in node.refuse(settle=True, operator_step="add")
    node.converge(settle=True)
    node.server.start()
    assert (len(node.hashes()), node.hashes("default")) == (2, set())
    assert node.server.call("GET", "app:1", username="app", password="canary app") is None


def test_ports_are_needed_where_there_is_no_socket_to_name(foreign):
    node = foreign(login_unix_socket=None)
    assert "Add ports" in node.refuse()
    assert "65535" in node.refuse(ports={"plain": 70000})
    node.converge(ports={"plain": node.server.port})
    assert node.cli("PING").stdout == "PONG\n"


def test_a_sentinel_and_a_replica_with_old_names_are_adopted(foreign, make_server, version):
    primary = make_server(
        version, "requirepass canary\nrepl-diskless-sync-delay 0\nuser link on >canary-link &* +@all\n"
    )
    port = primary.start().port
    replica = foreign(version, f"requirepass canary\nSLAVEOF 127.0.0.1 {port}\nmasterauth 'canary'\n")
    wait_until(lambda: "state=online" in primary.call("INFO", "replication", password="canary"), "the replica")
    wait_until(lambda: "link_status:up" in replica.server.call("INFO", password="canary"), "its snapshot to be loaded")
    lines = f"sentinel monitor mymaster 127.0.0.1 {port} 1\nsentinel auth-pass mymaster canary\nrequirepass canary\n"
    sentinel = foreign(version, lines, ["--sentinel"], kind="sentinel")
    wait_until(lambda: "known-replica" in sentinel.server.conf.read_text(), "the Sentinel to save what it has found")
    for node in (replica, sentinel):
        seen = node.survey()
        assert (seen["contact"], seen["found"]["link_user"], seen["obstacles"]) == ("requirepass", "default", [])
        node.converge()

    def kinds():
        seen = run("valkey_info", **primary.login, login_password="canary", connections=["default"])
        return {one["kind"] for one in seen["connections"]}

    wait_until(lambda: kinds() == {"replica", "sentinel"}, "both kinds of peer")

    link = {"path": replica.server.conf, "primary_user": "link", "primary_password": "canary-link"}
    assert [run("valkey_replica", **replica.login, **link)["changed"] for _ in range(2)] == [True, False]
    assert f"SLAVEOF 127.0.0.1 {port}\nprimaryauth canary-link\n" in replica.server.conf.read_text()
    watch = {**sentinel.login, "path": sentinel.server.conf, "name": "mymaster", "quorum": 1}
    assert not run("valkey_sentinel", **watch)["changed"]
    run("valkey_sentinel", **watch, auth_user="link", auth_password="canary-link", announce_host="127.0.0.1")
    found = [node.survey()["found"] for node in (replica, sentinel)]
    assert [(one["link_user"], one["announced"]) for one in found] == [("link", None), ("link", "127.0.0.1")]

    assert "Stop it" in sentinel.refuse(settle=True)
    sentinel.server.stop()
    sentinel.converge(settle=True)
    assert "requirepass" in sentinel.server.conf.read_text()
    run("valkey_sentinel", **watch, sentinel_user="peer", sentinel_password="canary-peer")
    sentinel.converge(settle=True)
    assert "requirepass" not in sentinel.server.conf.read_text()
    assert sentinel.server.start().call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "mymaster", password="canary")
    assert_restarts_alike(sentinel)
    assert_settled(sentinel)


def test_rehearsals_run_at_first_contact(foreign):
    node = foreign()
    config = {**node.login, "path": node.server.conf}
    tasks = {
        "node": ("valkey_node", node.options),
        "lock": ("valkey_acl_user", {**node.login, **DEFAULT, "enabled": False}),
        "cutover": ("valkey_acl_user", {**node.login, "name": "app", "passwords": ["canary-other"]}),
        "settings": ("valkey_config", {**config, "settings": {"requirepass": None}}),
        "bad": ("valkey_config", {**config, "settings": {"maxmemory-policy": "none"}}),
    }
    text = json.dumps({label: {"module": one[0], "options": one[1]} for label, one in tasks.items()}, default=str)
    before = node.server.conf.read_text()
    seen = node.survey(rehearse=text)["rehearsal"]
    assert [seen[label]["changed"] for label in ("node", "lock", "settings")] == [True] * 3
    assert "allow_cutover" in seen["cutover"]["refusal"]
    assert "maxmemory-policy" in seen["bad"]["refusal"]
    assert (node.server.conf.read_text(), Path(node.options["root"]).exists()) == (before, False)
    assert node.server.call("ACL", "LOG", password=SHARED) == []
    assert "login_password_file" in fail("valkey_config", **config, settings={"hz": 20})["msg"]


@pytest.mark.parametrize("mapping", ["CN", "URI"])
def test_the_operator_s_certificate_logs_in_as_nobody(foreign, work, mapping):
    secure, node = free_port(), foreign("9.1")
    node.options["ports"] = {"tls": secure, "plain": node.server.port}
    (work / "trust.crt").write_text(node.converge()["operator_certificate"])
    write_certificate(work)
    files = {
        "tls-cert-file": work / "tls.crt",
        "tls-key-file": work / "tls.key",
        "tls-ca-cert-file": work / "trust.crt",
    }
    node.configure({**files, "tls-port": secure, "tls-auth-clients-user": mapping})
    own = {"ssl_certfile": node.home / "operator.crt", "ssl_keyfile": node.home / "operator.key"}
    client = raw_client(host="127.0.0.1", port=secure, ssl=True, ssl_cert_reqs="none", **own)
    with client, pytest.raises(valkey.AuthenticationError):
        client.execute_command("ACL", "WHOAMI")
