"""What valkey_info finds on a server that was set up by hand, and what it says stands in the way."""

import contextlib
import grp
import json
import os
import pwd
import shutil
import socket
import subprocess
import time

import pytest

from tests.support.declare import PLANTED
from tests.support.modules import run
from tests.support.node import Adopted
from tests.support.pki import write_certificate
from tests.support.servers import VERSIONS, free_port, wait_until

NEWEST = VERSIONS[-1]


@pytest.fixture
def foreign(make_server, work):
    def make(extra="", version=NEWEST, arguments=()):
        node = Adopted(make_server(version, extra, arguments), work)
        node.server.start()
        return node

    return make


def test_the_survey_is_complete_running_and_stopped(foreign, version, work):
    write_certificate(work)
    secure, bus, both = free_port(), free_port(), work / "both.pem"
    both.write_text((work / "tls.key").read_text() + (work / "tls.crt").read_text())
    extra = (
        f"requirepass {PLANTED}\nmasterauth {PLANTED}\ntls-port {secure}\ntls-cert-file ../both.pem\n"
        f"tls-key-file {both}\ntls-ca-cert-file {both}\ntls-auth-clients optional\ntls-replication yes\n"
        f"cluster-enabled yes\ncluster-port {bus}\ncluster-announce-ip 127.0.0.1\n"
    )
    node = foreign(extra, version)
    server = node.server
    seen = node.survey(bin_dir=work)
    assert (seen["logged_in"], seen["contact"], seen["obstacles"]) == (False, "requirepass", [])
    assert "operator.password" in seen["problem"]
    assert (seen["cluster"]["role"], seen["handshake"]["problem"], list(seen["users"])) == (
        "primary",
        None,
        ["default"],
    )
    assert seen["host"]["version"] == seen["server"]["version"]
    assert not any(secret in json.dumps(seen) for secret in (PLANTED, "PRIVATE KEY"))
    files = {"certificate": f"{server.directory}/../both.pem", "key": str(both), "trust": str(both)}
    expected = {
        "plain_port": server.port,
        "tls_port": secure,
        "bus_port": bus,
        "bind": "127.0.0.1",
        "tls_links": True,
        "tls_cluster": False,
        "tls_support": True,
        "client_auth": "optional",
        "dir": str(server.directory),
        "logfile": str(server.log),
        "aclfile": "",
        "unixsocket": "",
        "config_file": str(server.conf),
        "default_user": "password",
        "default_rules": "~* &* +@all",
        "announced": "127.0.0.1",
        "link_user": "default",
        "tls_files": {**files, "client_certificate": None, "client_key": None},
        "foreign_trust": (work / "tls.crt").read_text(),
    }
    account = pwd.getpwuid(os.geteuid()).pw_name, grp.getgrgid(os.getegid()).gr_name
    assert (seen["found"]["process_user"], seen["found"]["process_group"]) == account
    assert {key: seen["found"][key] for key in expected} == expected

    server.stop()
    stopped = node.survey(bin_dir=server.executable.parent)
    assert (stopped["running"], stopped["contact"]) == (False, None)
    assert stopped["host"]["version"] == seen["server"]["version"]
    assert {key: stopped["found"][key] for key in expected} == expected
    assert stopped["found"].keys() == seen["found"].keys()
    later = node.survey(bin_dir=work, tls_dir=work)
    assert (later["host"]["version"], later["found"]["foreign_trust"]) == (None, None)


def test_tls_support_is_told_by_the_program(foreign, version, work):
    node = foreign(version=version)
    found = node.survey()["found"]
    assert (found["tls_support"], found["default_user"]) == (True, "open")
    node.server.stop()
    for program, expected in ((found["executable"], True), (shutil.which("true"), False)):
        shutil.copy(program, work / "valkey-server")
        assert node.survey(bin_dir=work)["found"]["tls_support"] is expected


def test_the_bus_port_is_the_one_that_listens(make_server, work):
    node = Adopted(make_server(NEWEST, "cluster-enabled yes\n"), work)
    server, moved = node.server.start(), free_port()
    server.call("CONFIG", "SET", "port", moved)
    seen = run("valkey_info", login_host="127.0.0.1", login_port=moved)
    assert seen["found"]["bus_port"] == server.port + 10000


def test_each_way_in_is_tried_once_and_only_when_needed(foreign):
    node = foreign(f"requirepass {PLANTED}\nuser admin on >canary-admin ~* &* +@all\n")

    def failures():
        return node.server.call("INFO", "stats", password=PLANTED).partition("acl_access_denied_auth:")[2].split()[0]

    admin = {"first_login_user": "admin", "first_login_password": "canary-admin"}
    assert (node.survey(**admin)["contact"], failures()) == ("first_login", "0")
    assert (node.survey(first_login_password="wrong")["contact"], failures()) == ("requirepass", "1")
    node.run()
    seen = node.survey(first_login_password="wrong")
    assert (seen["contact"], seen["logged_in"], failures()) == ("login", True, "1")

    node.server.call("ACL", "SETUSER", "default", "nopass", password=PLANTED)
    node.call("ACL", "DELUSER", "keyfleet-operator")
    node.server.conf.write_text(node.server.conf.read_text().replace("requirepass", "# requirepass"))
    assert node.survey()["contact"] == "anonymous"
    node.server.call("ACL", "SETUSER", "default", "off")
    seen = node.survey()
    assert (seen["running"], seen["contact"], seen["server"]) == (True, None, None)


@pytest.mark.parametrize(
    ("extra", "arguments", "words"),
    [
        (f"rename-command CONFIG {PLANTED}\n", [], "CONFIG is renamed"),
        ('rename-command acl ""\n', [], "ACL is renamed"),
        ("user default on nopass +@all -info\n", [], "may not run INFO"),
        ("user default on nopass +@all -@admin\n", [], "may not run ACL LIST, CONFIG GET"),
        ("user default on nopass +@all -acl|setuser\n", [], "may not run ACL SETUSER"),
        ("user default on nopass +@all -acl|dryrun\n", [], "may not run ACL DRYRUN"),
        ("include {work}/users.conf\n", [], "users.conf, line 1 defines a user in an included file"),
        ("", ["--protected-mode", "no", "--hz", "20"], "command line (--protected-mode) overrules"),
    ],
)
def test_obstacles_say_why(make_server, work, extra, arguments, words):
    (work / "users.conf").write_text("user app off\n")
    node = Adopted(make_server(NEWEST, extra.format(work=work), arguments), work)
    # A file from the clock tick of the start might be newer than the process.
    time.sleep(0.03)
    node.server.start()
    seen = node.survey()
    (obstacle,) = seen["obstacles"]
    assert words in obstacle
    assert (seen["running"], seen["contact"]) == (True, "anonymous")
    assert PLANTED not in json.dumps(seen)


def test_a_live_change_is_not_taken_for_the_command_line(foreign):
    node = foreign()
    node.server.call("CONFIG", "SET", "protected-mode", "no")
    assert node.survey()["obstacles"] == []


def test_a_directory_that_the_server_cannot_write_is_an_obstacle(foreign):
    node = foreign()
    node.server.directory.chmod(0o500)
    obstacles = node.survey()["obstacles"]
    node.server.directory.chmod(0o700)
    assert [str(node.server.directory) in obstacle for obstacle in obstacles] == [True]


def test_a_server_without_a_file_is_an_obstacle(make_server, work):
    node = Adopted(make_server(NEWEST), work)
    server = node.server
    command = [server.executable, "--port", str(server.port), "--bind", "127.0.0.1", "--dir", work]
    server.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    direct = run("valkey_info", login_host="127.0.0.1", login_port=server.port, wait={"seconds": 20})
    for seen in (direct, node.survey()):
        assert ["without a configuration file" in obstacle for obstacle in seen["obstacles"]] == [True]


def test_connections_that_have_not_logged_in_are_left_out(foreign, version):
    node = foreign(f"requirepass {PLANTED}\nuser app on >canary-app +@connection\n", version)
    server = node.server
    with contextlib.ExitStack() as stack:
        stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        refused = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        refused.sendall(b"PING\r\n")
        assert refused.recv(7) == b"-NOAUTH"
        stack.enter_context(server.client(password=PLANTED)).execute_command("CLIENT", "SETNAME", "legacy")
        for _ in range(201):
            stack.enter_context(server.client("app", "canary-app")).ping()
        (one,) = node.survey(connections=["default"])["connections"]
        assert (one["user"], one["name"], one["kind"], one["address"][:10]) == (
            "default",
            "legacy",
            "client",
            "127.0.0.1:",
        )
        seen = node.survey(connections=["default", "app"])
        assert (len(seen["connections"]), seen["connection_count"]) == (200, 202)


def test_a_silent_connection_to_an_open_default_counts_only_once_it_has_had_time_to_log_in(foreign):
    node = foreign("", NEWEST)

    def listed():
        return node.survey(connections=["default"])["connections"]

    with socket.create_connection(("127.0.0.1", node.server.port)):
        assert [one["age"] for one in listed() if one["age"] < 2] == []
        wait_until(listed, "the connection to count")
