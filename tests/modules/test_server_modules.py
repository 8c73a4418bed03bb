"""valkey_server_modules, with a real module of the tests' own."""

import shutil
import subprocess

import pytest
from valkey.exceptions import NoPermissionError

from ansible_collections.keyfleet.valkey.plugins.module_utils._waiting import log_reason, log_tail
from tests.support.advice import advised, says
from tests.support.declare import PLANTED, refusal
from tests.support.playbooks_in_process import Fleet, passed, refused
from tests.support.redis_fleet import RedisFleet
from tests.support.servers import BUILDS
from tools.builds import server_module

GREETER = {"name": "greeter", "rules": "+greeting.say", "passwords": ["canary-greeter"]}
LIVE = {"enable-module-command": "local"}


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        yield fleet


def module(fleet, *args, directory="modules"):
    path = fleet.directory / directory / "greeting.so"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        shutil.copy(server_module(), path)
    return [{"path": str(path), "args": list(args)}]


def greeting(host):
    return host.server.call("GREETING.SAY", username="greeter", password="canary-greeter")


def summary(fleet):
    return str(passed(fleet.play("site")).summary)


def test_a_new_server_starts_with_its_module_and_a_changed_one_waits_for_a_restart(fleet):
    """An argument may be a secret, and the run fails if it shows this one."""
    fleet.new("a", server_modules=module(fleet, PLANTED), acl_users=[GREETER], server_settings={"greeting.loud": True})
    host = fleet["a"]
    assert fleet.site() == ""
    assert (greeting(host), host.call("CONFIG", "GET", "greeting.loud")[1]) == (PLANTED, "yes")
    host.call("SET", "in", "service")
    host.call("CONFIG", "REWRITE")
    assert not passed(fleet.play("site")).changed

    fleet.edit(server_modules=module(fleet, 'good "day"', directory="later"))
    says(summary(fleet), "A restart is pending for the module greeting.so")
    assert greeting(host) == PLANTED
    assert fleet.restart() == ""
    assert greeting(host) == 'good "day"'
    assert "pending" not in summary(fleet)

    (fleet.directory / "later/greeting.so").unlink()
    module(fleet, directory="later")
    says(summary(fleet), "A restart is pending for the module greeting.so")


@pytest.mark.parametrize("product", ["Valkey", "Redis"])
def test_a_module_loads_live_before_the_users_and_settings_that_name_it(product):
    with Fleet() if product == "Valkey" else RedisFleet("redis-7.0") as fleet:
        if product == "Valkey":
            fleet.running("a", server_settings=LIVE)
        else:
            fleet.replicated("a", "enable-module-command local\n").adopted()
        host, started = fleet["a"], fleet["a"].server.process
        fleet.edit(server_modules=module(fleet, 7), acl_users=[GREETER], server_settings={"greeting.loud": True})
        before = host.server.conf.read_bytes()
        assert "greeting.so <arguments>" in str(passed(fleet.check()).diffs)
        says(fleet.site(acl_users=[{**GREETER, "rules": "+greeting.shout"}]), "does not know the rule")
        assert (host.server.conf.read_bytes(), "greeting" in str(host.call("MODULE", "LIST"))) == (before, False)

        assert fleet.site() == ""
        assert (greeting(host), host.server.process) == ("7", started)
        assert not passed(fleet.play("site")).changed
        host.server.restart()
        assert (greeting(host), host.call("CONFIG", "GET", "greeting.loud")[1]) == ("7", "yes")


@pytest.mark.parametrize("way", ["consent", pytest.param("restart", marks=pytest.mark.long)])
def test_rules_that_name_a_module_wait_for_the_restart_that_loads_it(fleet, way):
    fleet.running("ab", topology_mode="replication", acl_users=[{**GREETER, "rules": "+ping"}])
    fleet.edit(server_modules=module(fleet, "hello"), acl_users=[GREETER])
    message = refused(fleet.play("site"))
    says(message, "need the module greeting.so ... or run restart, and then site")
    if way == "restart":
        assert fleet.restart() == ""
    assert fleet.site(**advised(message, "Set VARIABLE: VALUE") if way == "consent" else {}) == ""
    for host in fleet.hosts.values():
        assert (greeting(host), host.call("CONFIG", "GET", "enable-module-command")[1]) == ("hello", "no")
        with pytest.raises(NoPermissionError):
            host.server.call("PING", username="greeter", password="canary-greeter")


@pytest.mark.long
def test_a_sentinel_set_takes_a_module_through_its_failover(fleet):
    passed(fleet.sentinel_set("abc").play("site"))
    assert fleet.site(server_modules=module(fleet, "hi"), acl_users=[GREETER], server_allow_restart=True) == ""
    assert [greeting(host) for host in fleet.hosts.values()] == ["hi"] * 3
    changes = {"server_modules": module(fleet, "bye"), "server_extra_settings": {"databases": 4}}
    assert fleet.site(**changes, acl_users=[GREETER], server_allow_restart=True) == ""
    for host in fleet.hosts.values():
        assert (greeting(host), host.call("CONFIG", "GET", "databases")[1]) == ("bye", "4")


@pytest.mark.long
def test_restart_keeps_what_waits_through_a_failover_and_applies_no_variable(fleet):
    passed(fleet.sentinel_set("ab", witnesses="c").play("site"))
    fleet.edit(server_modules=module(fleet, "hi"), server_extra_settings={"databases": 4})
    fleet["a"].call("SET", "in", "service")
    says(summary(fleet), "A restart is pending for ... databases")
    assert fleet.restart(server_extra_settings={"databases": 4, "tcp-backlog": 99, "maxclients": 99}) == ""
    for host in (fleet["a"], fleet["b"]):
        live = [host.call("CONFIG", "GET", name)[1] for name in ("databases", "tcp-backlog", "maxclients")]
        assert (live[0], "99" in live, host.call("GREETING.SAY")) == ("4", False, "hi")


def test_a_module_that_would_stop_the_next_start_is_refused_and_the_advice_works(fleet, monkeypatch):
    host = fleet.running("a", server_settings=LIVE)["a"]
    before, sound = host.server.conf.read_bytes(), module(fleet, "hello")
    says(fleet.site(server_modules=[{"path": "/usr/lib/none.so"}]), "valkey_server_modules: There is no module")
    says(fleet.site(server_modules=module(fleet, "a", PLANTED)), "did not start ... and got <argument> ... its args")

    systemctl, unit = host.systemctl, {}
    monkeypatch.setattr(host, "systemctl", lambda *words: "\n".join([systemctl(*words), *map("=".join, unit.items())]))
    unit.update(ExecStart="{ argv[]=valkey-server --loadmodule /usr/lib/other.so ; }")
    says(fleet.site(server_modules=sound), "gives --loadmodule on its command line")
    unit.update(ExecStart="", NoExecPaths="/", ExecPaths="/usr/bin/valkey-server /usr/lib")
    says(fleet.site(server_modules=sound), "may not execute ... add its directory to the unit's ExecPaths")
    assert host.server.conf.read_bytes() == before
    unit["ExecPaths"] += f" -{fleet.directory}/modules"
    assert fleet.site(server_modules=sound) == ""
    assert host.call("GREETING.SAY") == "hello"


def test_a_wait_does_not_quote_a_modules_message(tmp_path):
    log = tmp_path / "log"
    options = ["--port", "0", "--unixsocket", "socket", "--logfile", log, "--loadmodule", server_module(), "a", PLANTED]
    subprocess.run([BUILDS / "9.1/bin/valkey-server", *options], cwd=tmp_path, timeout=60, check=False)
    assert PLANTED in log.read_text()
    reason = log_reason(log_tail(str(log)))
    assert "a message of the module greeting" in reason
    assert PLANTED not in reason


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([{"paths": "/a.so"}], "entry 1: there is no key 'paths'. Did you mean 'path'?"),
        ([{"args": []}], "path is missing"),
        ([{"path": "/home/me/a.so"}], "outside /home"),
        ([{"path": "/a.so", "args": f"key {PLANTED}"}], "Give it a list"),
        ([{"path": "/a.so", "args": [True]}], "put yes or no in quotes"),
        ([{"path": "/a.so"}, {"path": "/b/a.so"}], "entry 2: an earlier entry has a file of the same name"),
    ],
)
def test_a_bad_entry_is_refused(entries, message):
    assert message in refusal(server_modules=entries)
