"""The playbook access, on real servers and with real applications."""

import contextlib
import json
import socket
import sys
import time

import pytest
import redis
import yaml

from tests.support.access import during, end_sample, run_celery
from tests.support.audit import PASSWORDS, Lab
from tests.support.pki import snapshot
from tests.support.playbook import run_playbook
from tests.support.playbooks_in_process import Fleet, passed, refused
from tests.support.servers import VERSIONS, wait_until

SHARED = "the-shared-password-of-everybody"
APP = {"name": "app", "rules": "+@read +@connection ~app:*", "generate_password": True}


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        yield fleet


def sampled(fleet, ask, traffic):
    """Return the run, and the users that it proposes."""
    run = during(lambda: fleet.play("access", access_sample_seconds=90), ask, lambda: (traffic(), end_sample(ask)))
    (text,) = (file["content"] for file in passed(run).files.values())
    assert "planted" not in json.dumps([run.said, run.summary, text])
    return run, (yaml.safe_load(text) or {}).get("valkey_acl_users")


def use_redis_py(url):
    with redis.Redis.from_url(url) as client:
        client.set("cart:planted", "planted", ex=60)
        client.pipeline().hset("user7:planted", "planted", 1).hgetall("user7:planted").execute()
        assert client.get("price:planted") is None
        with client.lock("lock:planted", timeout=5):
            client.publish("news:planted", "planted")


@pytest.mark.parametrize("application", ["celery", "redis-py"])
def test_an_application_leaves_the_shared_password_with_the_proposed_rules(fleet, work, application):
    host = fleet.add("a", f"requirepass {SHARED}\n")

    def use(user, password):
        url = f"redis://{user}:{password}@127.0.0.1:{host.server.port}/0"
        run_celery(work, url) if application == "celery" else use_redis_py(url)

    with host.server.client(password=SHARED) as admin:
        _run, (entry,) = sampled(fleet, admin.execute_command, lambda: use("", SHARED))
    assert fleet.site(server_adopt=True, acl_default_user="unmanaged", acl_users=[entry]) == ""
    host.call("FLUSHALL")
    host.call("SCRIPT", "FLUSH")
    host.call("ACL", "LOG", "RESET")

    use(entry["name"], fleet.password(entry["name"]))

    assert host.call("ACL", "LOG") == []
    assert not [name for name in ("celery", "unacked") if f"~{name}*" in entry["rules"]]
    for command in ("GET other:1", "SET other:1 x", "PUBLISH other:1 x", "SET price:1 x", "FLUSHALL"):
        assert host.call("ACL", "DRYRUN", entry["name"], *command.split()) != "OK"


def test_a_brief_connection_counts_for_the_only_user_at_its_address(fleet):
    server = fleet.add("a", "user jobs on >pw ~* +@all\n").server

    def traffic():
        with redis.Redis("127.0.0.1", server.port, username="jobs", password="pw", driver_info=None) as client:
            client.get("app:planted")
            time.sleep(0.5)
        with socket.create_connection(("127.0.0.1", server.port)) as brief:
            brief.sendall(b"AUTH jobs pw\r\nDEL mail@planted\r\nQUIT\r\n")
            brief.recv(99)

    run, users = sampled(fleet, server.call, traffic)
    proposed = "\n".join(run.said["Show the proposed rules"])
    assert users is None
    for text in ("# jobs: ", "rules: '%W~*@* %R~app:* +del +get'", "1 are known only by their address", "holds an @"):
        assert text in proposed


def test_a_managed_fleet_shows_its_users_and_what_the_declared_rules_would_deny(fleet):
    own = {"name": "own", "rules": "+@all ~*", "passwords": [SHARED], "allow_admin": True}
    fleet.running("a", acl_users=[APP, own, {**APP, "name": "idle"}])
    app, admin = fleet.client("a", "app", fleet.password("app")), fleet.client("a", "own", SHARED)
    app.execute_command("CLIENT", "SETINFO", "lib-name", "shop")
    admin.execute_command("CONFIG", "GET", "port")
    fleet.edit(acl_users=[{**APP, "rules": "+get ~app:*"}, own])

    def traffic():
        app.execute_command("GET", "app:planted")
        app.execute_command("STRLEN", "app:planted")
        with pytest.raises(Exception, match="No permissions"):
            app.execute_command("GET", "other:planted")
        admin.execute_command("KEYS", "planted*")

    run, users = sampled(fleet, fleet["a"].call, traffic)

    assert not run.changed
    assert run.said["Show the connections"][0] == "app: 1 from 127.0.0.1 (shop, TLS) on a"
    assert run.said["Show the recent denials"][0].endswith("GET was denied a key. It lacks %R~other:*")
    assert run.said["Show what the declared rules would deny"] == ["app: STRLEN, 1 time, lacks +strlen"]
    assert "Nobody is using these users now: idle." in run.summary
    assert users == [{**APP, "rules": "%R~app:* +get +strlen"}]
    proposed = "\n".join(run.said["Show the proposed rules"])
    for text in (
        "#   rules: '+keys'",
        "admin commands: CONFIG GET",
        "@dangerous: KEYS",
        "It has denials",
        "Restart it",
    ):
        assert text in proposed


def test_it_fails_only_if_nothing_can_be_read(fleet):
    fleet.add("a").server.stop()
    fleet.add("b", f"user default off\nuser admin on >{SHARED} ~* &* +@all\n")
    error = refused(fleet.play("access"))
    assert "a: Nothing listens" in error
    assert "b: The server accepts none of the logins" in error
    run = passed(fleet.play("access", server_login_user="admin", server_login_password=SHARED))
    assert run.summary[0].startswith("Read 1 instance:")


def test_the_real_playbook_reads_a_hand_made_fleet_in_check_mode_although_a_host_is_down():
    with Lab(VERSIONS[-1]) as lab, socket.socket() as closed, contextlib.ExitStack() as stack:
        primary = lab.server("one")
        lab.replica("two", primary)
        lab.sentinel("one", primary)
        closed.bind(("127.0.0.1", 0))
        down = {"ansible_connection": "ssh", "ansible_host": "127.0.0.1", "ansible_port": closed.getsockname()[1]}
        hosts = {name: {f"valkey_{key}": value for key, value in lab.variables(name).items()} for name in lab.hosts}
        local = {"ansible_connection": "local", "ansible_become": False, "ansible_python_interpreter": sys.executable}
        group = {"hosts": {"down": down, **hosts}, "vars": {**local, "ansible_pipelining": True}}
        (lab.directory / "hosts.yml").write_text(yaml.safe_dump({"valkey": group}, sort_keys=False))
        primary.set_user("app", "+client|setinfo")
        files = {"ssl_certfile": primary.directory / "tls.crt", "ssl_keyfile": primary.directory / "tls.key"}
        login = {"username": "app", "password": PASSWORDS["app"], "ssl": True, "ssl_cert_reqs": "none", **files}
        app = stack.enter_context(redis.Redis("127.0.0.1", primary.port, **login))
        app.execute_command("CLIENT", "SETINFO", "lib-name", "{{7*191}}")
        wait_until(lambda: "name=sentinel-" in primary.admin("CLIENT", "LIST"), "the Sentinel to connect")
        before = snapshot(primary.directory)[primary.acl], primary.admin("ACL", "LIST")

        def play():
            arguments = ("-i", "hosts.yml", "keyfleet.valkey.access", "-vvv", "--check")
            sample = ("-e", "valkey_access_sample_seconds=2")
            return run_playbook(lab.directory, *arguments, *sample, ANSIBLE_SHOW_CUSTOM_STATS="1")

        done = during(play, primary.admin, lambda: app.set("app:planted-key", "planted-value"))

        assert done.returncode == 0, done.stdout[-3000:]
        assert "planted" not in done.stdout
        assert (snapshot(primary.directory)[primary.acl], primary.admin("ACL", "LIST")) == before
        result = json.loads(done.stdout.partition("RUN: ")[2].splitlines()[0])["valkey_result"]
        assert (result["read"], list(result["unread"])) == (["one", "one (Sentinel)", "two"], ["down"])
        connected = {(each["user"], each["transport"], each["peer"]) for each in result["connections"]}
        assert connected >= {("app", "tls", False), ("repl", "tls", True), ("watcher", "tls", True)}
        assert any(each["library"].startswith("{{7*191}}") for each in result["connections"])
        assert [(each["user"], each["rules"]) for each in result["proposals"]] == [("app", "%W~app:* +set")]
        assert [each["stopped"] for each in result["samples"]] == [None, None]
        assert (lab.directory / ".valkey/valkey.audit/proposed-users.yml").read_text() == result["proposed_yaml"]
