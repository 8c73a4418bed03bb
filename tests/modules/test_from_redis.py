"""upgrade takes Redis to Valkey in place, and back if that does not come up."""

import itertools
import re

import pytest
from valkey.cluster import ValkeyCluster

from tests.support.advice import advised, says
from tests.support.declare import PLANTED
from tests.support.playbooks_in_process import passed, refused
from tests.support.rebalancing import Writer
from tests.support.redis_fleet import RedisFleet
from tests.support.servers import wait_until
from tests.support.shapes import leaders, writing
from tests.support.upgrading import EXITS, build, findings, info

CONSENT = {"server_allow_restart": True}
REWRITES_AND_CANNOT_LINK = 'set -- "$@" --primaryauth wrong --save "3600 1"; echo "primaryuser nobody" >>"$1"'


def declare(fleet, name, version, fault=""):
    fleet.edit(server_bin_dir=build(fleet, name, version, fault))


def runs(host):
    seen = info(host)
    return f"Valkey {seen['valkey_version'][:3]}" if "valkey_version" in seen else f"Redis {seen['redis_version'][:3]}"


def assert_moved(fleet, release):
    for name, host in fleet.hosts.items():
        assert runs(host) == release
        assert host.enabled_units == {
            f"valkey-{name}",
            "valkey-sentinel" if host.sentinel else "redis-sentinel",
        }
    assert not passed(fleet.play("upgrade")).changed
    assert not re.search("upgrade|Redis", " ".join(passed(fleet.play("site")).summary))
    assert not passed(fleet.play("site")).changed
    assert not list(fleet.directory.glob("*/keyfleet/*/*/upgrade"))


def test_a_replica_that_does_not_come_up_goes_back_to_redis_and_the_same_command_then_finishes():
    with RedisFleet("redis-7.0").replicated("ab", "appendonly yes\nuser old on >canary-old +get ~*\n") as fleet:
        fleet.adopted()
        declare(fleet, "broken", "9.1", REWRITES_AND_CANNOT_LINK)
        says(fleet.play("upgrade", fleet_timeout=3).error, "did not come up ... The server is back on Redis 7.0")
        replica = fleet["b"]
        assert (runs(replica), replica.running_units["server"]) == ("Redis 7.0", "redis-server")
        assert replica.enabled_units == {"redis-server", "redis-sentinel"}
        assert (replica.call("GET", "app:old"), info(replica)["master_link_status"]) == ("kept", "up")
        assert not passed(fleet.play("site")).changed
        assert "upgrade-pending" in [each["id"] for each in findings(fleet)]

        declare(fleet, "new", "9.1")
        shown = passed(fleet.play("upgrade", check=True)).said
        assert "  replace the service redis-server by valkey-a" in "\n".join(shown["Show the plan"])
        says(str(shown), "never purge them")
        passed(fleet.play("upgrade"))
        assert leaders(fleet) == ["a"]
        for host, login in itertools.product(fleet.hosts.values(), [("old", "canary-old"), (None, PLANTED)]):
            assert host.server.call("GET", "app:old", username=login[0], password=login[1]) == "kept"
        assert_moved(fleet, "Valkey 9.1")


@pytest.mark.long
@pytest.mark.parametrize(("redis", "valkey"), [("7.0", "9.1"), ("7.2", "8.1")])
def test_a_sentinel_set_on_tls_goes_to_valkey_and_loses_no_write(redis, valkey):
    with RedisFleet(f"redis-{redis}").replicated("abc").watched() as fleet:
        assert fleet.adopted().enable_tls("all") == ""
        fleet.lock_default()
        declare(fleet, "broken", valkey, EXITS)
        says(fleet.play("upgrade").error, f"The sentinel is back on Redis {redis}")
        declare(fleet, "new", valkey)
        with writing(fleet):
            passed(fleet.play("upgrade"))
        assert all(f"valkey_version:{valkey}" in host.ask_sentinel("INFO") for host in fleet.hosts.values())
        assert_moved(fleet, f"Valkey {valkey}")


@pytest.mark.long
def test_a_cluster_goes_back_to_redis_7_0_and_then_to_valkey_and_tls():
    with RedisFleet("redis-7.0").clustered("abcdef") as fleet:
        fleet.adopted()
        with Writer(lambda: ValkeyCluster("127.0.0.1", fleet["a"].server.port, password=PLANTED), pause=0.01) as writer:
            declare(fleet, "broken", "9.1", REWRITES_AND_CANNOT_LINK)
            says(fleet.play("upgrade", fleet_timeout=10).error, "The server is back on Redis 7.0")
            assert "tls-port" not in fleet["a"].call("CLUSTER", "NODES") + fleet["d"].call("CLUSTER", "NODES")
            declare(fleet, "new", "9.1")
            passed(fleet.play("upgrade"))
        writer.assert_nothing_lost()
        assert_moved(fleet, "Valkey 9.1")
        for host in fleet.hosts.values():
            assert [len(shard[3]) for shard in host.call("CLUSTER", "SHARDS")] == [2] * 3
        assert fleet.enable_tls("all", tls_disconnect=True) == ""


@pytest.mark.parametrize(
    "done", [pytest.param(verb, marks=pytest.mark.long) for verb in ("stop", "enable")] + ["disable"]
)
def test_a_run_that_is_killed_between_the_services_is_finished(done):
    with RedisFleet("redis-7.0").replicated("a") as fleet:
        host = fleet.adopted()["a"]
        declare(fleet, "new", "8.1")

        def killed(verb, *arguments, systemctl=host.systemctl):
            answer = systemctl(verb, *arguments)
            if verb == done:
                raise KeyboardInterrupt
            return answer

        host.systemctl = killed
        with pytest.raises(KeyboardInterrupt):
            fleet.play("upgrade", **CONSENT)
        del host.systemctl
        assert not {"redis-server", "valkey-a"} <= host.enabled_units
        passed(fleet.play("upgrade", **CONSENT))
        assert host.call("GET", "app:old") == "kept"
        assert_moved(fleet, "Valkey 8.1")


def test_what_a_new_service_would_break_is_refused_and_the_advice_works():
    with RedisFleet("redis-7.2").replicated("a") as fleet:
        host = fleet.adopted(**CONSENT)["a"]
        started, unit = host.server.process, host.unit_file("redis-server")
        says(fleet.play("upgrade", server_bin_dir="/opt/none").error, "There is no /opt/none/valkey-server")
        declare(fleet, "new", "8.1")
        message = refused(fleet.play("upgrade", server_service="redis-server"))
        free = advised(message, "is Redis's own ... Set VARIABLE to a name that is free", "cache")

        text = unit.read_text()
        unit.write_text(f"{text.rstrip()} --maxmemory 1gb --supervised no\n")
        says(fleet.play("upgrade").error, "gives --maxmemory on its command line")
        unit.write_text(text)
        host.wanted_by = "shop.service"
        says(fleet.play("upgrade").error, "shop.service would stop with the service redis-server")
        host.wanted_by = ""
        assert host.server.process is started

        (host.server.directory / "units/redis-server.service.d/limits.conf").write_text("[Service]\nNice=1\n")
        run = passed(fleet.play("upgrade", **free))
        says(str(run.warnings), "The service cache will not have ... limits.conf")
        assert (runs(host), host.running_units["server"]) == ("Valkey 8.1", "cache")
        wait_until(lambda: host.call("GET", "app:old") == "kept", "the data")


@pytest.mark.long
def test_a_former_primary_that_cannot_resync_is_upgraded_in_the_same_run(monkeypatch):
    with RedisFleet("redis-7.0").replicated("abc").watched() as fleet:
        fleet.adopted()["a"].call("SET", "key", "kept")
        declare(fleet, "new", "9.1")
        run = fleet.start("upgrade", fleet_timeout=30)

        def outrun_the_backlog(action, *where, make=run._apply):
            if action["title"] == "Follow the new primary":
                (promoted,) = (fleet[name] for name in "bc" if info(fleet[name])["role"] == "master")
                promoted.call("CONFIG", "SET", "repl-backlog-size", "16kb")
                for _ in range(100):
                    promoted.call("SET", "filler", "x" * 20_000)
            return make(action, *where)

        monkeypatch.setattr(run, "_apply", outrun_the_backlog)
        passed(run.finish())
        assert (info(fleet["a"])["valkey_version"], fleet["a"].call("GET", "key")) == ("9.1.0", "kept")
