"""Reaching a server by what its own file says, with and without a client library."""

import json

import pytest

from tests.support.modules import fail, run
from tests.support.pki import run_in_processes, write_certificate
from tests.support.servers import VERSIONS, free_port, raw_client

NEWEST = VERSIONS[-1]
NO_LIBRARY = "import sys; sys.modules['valkey'] = sys.modules['redis'] = None"


def login(server):
    return {"login_unix_socket": server.directory / "absent.sock", "login_config_file": server.conf}


def configure(server, settings, **options):
    return run("valkey_config", **login(server), path=server.conf, settings=settings, **options)


@pytest.fixture
def tls(work):
    write_certificate(work)
    return {"tls-cert-file": work / "tls.crt", "tls-key-file": work / "tls.key", "tls-ca-cert-file": work / "tls.crt"}


def test_the_file_s_own_socket_comes_first(make_server):
    server = make_server(NEWEST).start()
    server.call("CONFIG", "SET", "port", 0)
    assert configure(server, {"hz": 20})["running"]


def test_a_task_survives_moving_and_closing_the_port_that_it_came_in_by(make_server, version, tls):
    server = make_server(version).without_socket().start()
    moved, secure = free_port(), free_port()
    for settings in ({"port": moved}, {**tls, "port": 0, "tls-port": moved}, {"tls-port": secure}):
        results = [configure(server, settings) for _ in range(2)]
        assert [(one["running"], one["changed"]) for one in results] == [(True, True), (True, False)]
    seen = run("valkey_info", **login(server), tls_name="localhost", wait={"seconds": 5})
    assert (seen["server"]["ports"], seen["handshake"]["problem"]) == ([secure], None)
    user = {"name": "app", "passwords": ["canary"]}
    assert run("valkey_acl_user", **login(server), **user)["saved_to"] == str(server.conf)
    run("valkey_acl_rotation", **login(server), users=[user])


@pytest.mark.parametrize("same_number", [True, False])
def test_a_move_that_never_reached_the_file_is_finished(make_server, tls, same_number):
    server = make_server(NEWEST, "pidfile server.pid\n").without_socket().start()
    configure(server, tls)
    before = server.conf.read_text()
    settings = {"port": 0, "tls-port": server.port if same_number else free_port()}
    configure(server, settings)
    server.conf.write_text(before)
    result = configure(server, settings, timeout=2)
    assert (result["running"], result["changed_settings"]) == (True, ["port", "tls-port"])


@pytest.mark.parametrize("extra", ["", "requirepass canary\n"])
def test_another_server_on_the_port_is_not_taken_for_a_stopped_one(make_server, extra):
    stopped, other = make_server(NEWEST).without_socket(), make_server(NEWEST, extra).start()
    stopped.conf.write_text(f"{stopped.conf.read_text()}port {other.port}\n")
    seen = run("valkey_info", **login(stopped))
    assert (seen["running"], seen["server"]) == (False, None)
    assert "absent.sock" in fail("valkey_acl_user", **login(stopped), name="app", enabled=False)["msg"]


def test_a_file_cannot_go_with_tls_options(make_server):
    assert "Remove it" in fail("valkey_info", login_config_file=make_server(NEWEST).conf, tls=True)["msg"]


def test_reading_and_writing_work_without_a_client_library(make_server, tls):
    server = make_server(NEWEST, 'requirepass "caf\\xe9"\n').without_socket().start()
    secure = free_port()
    with raw_client(host="127.0.0.1", port=server.port, password=b"caf\xe9") as client:
        client.execute_command(
            "CONFIG", "SET", *(str(word) for pair in tls.items() for word in pair), "tls-port", secure
        )
        client.execute_command("CONFIG", "REWRITE")
    config = {**login(server), "path": server.conf}
    tasks = {
        "good": {"module": "valkey_config", "options": {**config, "settings": {"hz": 20, "databases": 2}}},
        "bad": {"module": "valkey_config", "options": {**config, "settings": {"maxmemory-policy": "none"}}},
        "user": {"module": "valkey_acl_user", "options": {**login(server), "name": "app", "enabled": False}},
    }
    options = {**config, "login_password": "wrong-canary", "rehearse": json.dumps(tasks, default=str)}
    expected = run("valkey_info", **options)
    (seen,) = run_in_processes("valkey_info", 1, prelude=NO_LIBRARY, **options)
    assert (seen["host"]["client_library"], seen["contact"]) == (None, "requirepass")
    assert seen["rehearsal"]["good"]["pending_restart"] == ["databases"]
    for key in ("problem", "found", "settings", "users", "replication", "handshake", "rehearsal"):
        assert seen[key] == expected[key]
    password = server.directory / "password"
    password.write_bytes(b"caf\xe9")
    change = {**config, "login_password_file": password, "settings": {"hz": 20}}
    (written,) = run_in_processes("valkey_config", 1, prelude=NO_LIBRARY, **change)
    assert (written["running"], written["changed_settings"]) == (True, ["hz"])
    assert run("valkey_info", **options)["settings"]["hz"] == "20"
