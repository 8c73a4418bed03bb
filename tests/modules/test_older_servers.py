"""Redis 7.0 and 7.2 under the playbooks, and the refusal of every other Redis."""

import random

import pytest
from valkey.exceptions import AuthenticationError, NoPermissionError

from ansible_collections.keyfleet.valkey.plugins.module_utils._processes import installed_release
from tests.support.advice import says
from tests.support.declare import PLANTED
from tests.support.modules import run
from tests.support.pki import sha
from tests.support.playbooks_in_process import NEWEST, Fleet, passed, refused
from tests.support.redis_fleet import RedisFleet
from tests.support.servers import BUILDS, wait_until
from tests.support.shapes import APP
from tests.support.traffic import Traffic
from tests.support.upgrading import findings

OLDEST = "redis-7.0"
MANAGED = [OLDEST, "redis-7.2"]


def run_ids(fleet):
    return [host.server.process.pid for host in fleet.hosts.values()]


@pytest.mark.parametrize("version", ["redis-6.2", *MANAGED, "redis-7.4", "8.0", NEWEST])
def test_the_table_agrees_with_each_server(make_server, version):
    server = make_server(version).start()
    release = installed_release(server.executable)
    assert str(release).startswith(version.replace("redis-", "Redis ") if "redis" in version else f"Valkey {version}")
    server.call("SAVE")
    header = (server.directory / "dump.rdb").read_bytes()[:9]
    assert int(header.lstrip(b"REDISVALKEY")) == release.rdb_format
    assert server.call("CONFIG", "GET", release.directive("primaryauth"))


@pytest.mark.parametrize(
    ("version", "advice"),
    [("redis-6.2", "is Redis 6.2 ... Upgrade it to Redis 7.0"), ("redis-7.4", "is Redis 7.4 ... Set up a new fleet")],
)
def test_any_other_redis_is_refused_untouched_and_the_way_forward_works(version, advice):
    with RedisFleet(version).replicated("a") as fleet:
        host = fleet["a"]
        before = host.server.conf.read_bytes(), host.server.call("ACL", "LIST", password=PLANTED)
        says(fleet.site(), advice)
        says(fleet.site(server_adopt=True, acl_default_user="unmanaged"), advice)
        assert (host.server.conf.read_bytes(), host.server.call("ACL", "LIST", password=PLANTED)) == before
        assert not fleet.store.exists()

        host.server.stop()
        if version == "redis-7.4":
            host.server.executable = BUILDS / NEWEST / "bin/valkey-server"
            with pytest.raises(AssertionError, match="Can't handle RDB format version 12"):
                host.server.start()
            return
        host.server.executable = host.redis = BUILDS / OLDEST / "bin/redis-server"
        host.unit_file("redis-server").unlink()
        host.server.start()
        assert fleet.adopted()["a"].call("GET", "app:old") == "kept"


@pytest.mark.parametrize("version", [OLDEST, pytest.param("redis-7.2", marks=pytest.mark.long)])
def test_a_primary_and_its_replica_reach_mutual_tls_and_rotate_without_a_restart(version):
    with RedisFleet(version).replicated("ab") as fleet:
        started = run_ids(fleet)
        says(refused(fleet.check()), f"Redis {version[-3:]} ... a primary with 1 replica")
        fleet.adopted()
        assert fleet.enable_tls("all") == ""
        says(str(fleet.lock_default().summary), "It runs Redis ... upgrade takes it to Valkey")
        first = fleet.password("app")
        for user, step in (("app", "add"), ("app", "remove"), ("keyfleet-replication", "all")):
            assert fleet.rotate_password(step, acl_username=user) == ""
        assert fleet.rotate_ca("all", tls_disconnect=True) == ""
        assert run_ids(fleet) == started
        assert not passed(fleet.play("site")).changed

        for user, password in (("app", first), ("default", PLANTED)):
            with pytest.raises(AuthenticationError):
                fleet.client("a", user, password).ping()
        with fleet.client("a", "app", fleet.password("app")) as client:
            client.set("app:new", "kept")
            with pytest.raises(NoPermissionError):
                client.flushall()
        says(str(passed(fleet.play("access")).summary), "app")
        assert fleet.restart() == ""
        wait_until(lambda: fleet["b"].call("MGET", "app:old", "app:new") == ["kept"] * 2, "the replica")
        assert not passed(fleet.play("site")).changed
        # The host has a Valkey in valkey_server_bin_dir.
        assert {each["id"] for each in findings(fleet) if each["severity"] != "info"} == {"upgrade-pending"}


@pytest.mark.long
@pytest.mark.parametrize("version", MANAGED)
def test_a_sentinel_set_reaches_mutual_tls_and_rotates(version):
    with RedisFleet(version).replicated("abc").watched() as fleet:
        fleet.adopted()
        assert fleet.enable_tls("all") == ""
        fleet.lock_default()
        assert fleet.rotate_password("all", acl_username="keyfleet-sentinel") == ""
        assert fleet.restart() == ""
        assert not passed(fleet.play("site")).changed
        assert [host.call("GET", "app:old") for host in fleet.hosts.values()] == ["kept"] * 3


@pytest.mark.long
def test_a_set_is_formed_from_nothing_on_7_2():
    """No registry has Valkey 7.2, so the Redis that it began as runs under its name."""
    with Fleet() as fleet:
        programs = fleet.directory / "bin"
        programs.mkdir()
        for name in ("server", "cli"):
            (programs / f"valkey-{name}").symlink_to(BUILDS / f"redis-7.2/bin/redis-{name}")
        for host in fleet.sentinel_set("abc", server_bin_dir=str(programs), acl_users=[APP]).hosts.values():
            host.server.executable = host.sentinel.executable = programs / "valkey-server"
        passed(fleet.play("site"))
        assert not passed(fleet.play("site")).changed
        with fleet.client("a", "app", fleet.password("app")) as client:
            assert client.set("app:new", "kept")
        wait_until(lambda: fleet["c"].call("GET", "app:new"), "the replica")
        assert fleet["a"].ask_sentinel("ACL", "DRYRUN", "app", "SENTINEL", "MASTERS") == "OK"


@pytest.fixture(scope="module")
def oldest():
    with RedisFleet(OLDEST).replicated("a") as fleet:
        yield fleet.adopted()


@pytest.mark.parametrize(
    ("variables", "refusal"),
    [
        ({"tls_certificate_user": "cn"}, "valkey_tls_certificate_user: cn needs Valkey 9.0, and this is Redis 7.0"),
        ({"acl_users": [{**APP, "rules": "+get ~* db=1"}]}, "db= and resetdbs need Valkey 9.1"),
        ({"acl_users": [{**APP, "rules": "+waitaof"}]}, "(version 7.0. ... does not know the rule '+waitaof'"),
        ({"server_settings": {"availability-zone": "a"}}, "has no directive 'availability-zone'"),
    ],
)
def test_what_needs_a_later_server_is_refused_by_name(oldest, variables, refusal):
    says(oldest.site(**variables), refusal)


def test_a_renamed_directive_is_written_as_the_server_knows_it(oldest):
    variables = {"server_settings": {"bgsave-cpulist": "0"}, "server_allow_restart": True}
    assert oldest.site(**variables) == ""
    assert oldest["a"].call("CONFIG", "GET", "bgsave_cpulist")[1] == "0"


def test_rules_that_redis_7_0_prints_in_its_own_words_converge_and_drift_still_shows(make_server):
    server, chance = make_server(OLDEST).start(), random.Random(7)
    names = "get set config config|set acl client client|id command debug @all @admin @slow @dangerous @read @write"
    rules = [sign + name for sign in "+-" for name in names.split()] + ["+select|0", "+select|1"]

    def some():
        return " ".join(chance.sample(rules, chance.randint(1, 6)))

    users = [
        {"name": f"u{n}", "rules": f"~a {some()} (~b {some()})", "passwords": [PLANTED], "allow_admin": True}
        for n in range(60)
    ]
    assert run("valkey_acl_user", **server.login, users=users)["changed"]
    server.call("CONFIG", "REWRITE")
    assert run("valkey_acl_user", **server.restart().login, users=users)["changed_users"] == []

    probes = {"lpush": "lpush a x", "select|2": "select 2", "client|list": "client list"}
    for user, (name, probe) in zip(users, list(probes.items()) * 20, strict=True):
        allowed = server.call("ACL", "DRYRUN", user["name"], *probe.split()) == "OK"
        before = server.call("ACL", "GETUSER", user["name"])
        server.call("ACL", "SETUSER", user["name"], f"-{name.removesuffix('|2')}" if allowed else f"+{name}")
        user["drifted"] = server.call("ACL", "GETUSER", user["name"]) != before
    drifted = [user["name"] for user in users if user.pop("drifted")]
    assert len(drifted) > 40
    assert run("valkey_acl_user", **server.login, users=users)["changed_users"] == drifted


@pytest.mark.parametrize("kind", ["server", "sentinel"])
def test_a_trial_on_redis_7_0_notices_a_client_of_the_old_password_although_the_log_is_full(make_server, kind):
    server = make_server(OLDEST, "acllog-max-len 1\n", ["--sentinel"] * (kind == "sentinel")).start()
    server.call("ACL", "SETUSER", "app", "on", ">canary-old", ">canary-new", "+ping")
    trial = {**server.login, "users": [{"name": "app", "keep_hashes": [sha("canary-new")]}]}
    with pytest.raises(AuthenticationError):
        server.call("PING", username="app", password="canary-typo")
    assert run("valkey_acl_rotation", **trial, watch_seconds=0.1)["failures"] == []
    with Traffic(lambda password, _key: server.call("PING", username="app", password=password), "canary-old", 0.02):
        assert run("valkey_acl_rotation", **trial, watch_seconds=30)["failures"][0]["user"] == "app"


def test_a_cluster_on_redis_7_0_is_adopted_and_waits_for_upgrade_to_reach_tls():
    with RedisFleet(OLDEST).clustered("abc") as fleet:
        fleet.adopted(topology_replicas_per_shard=0)
        assert not passed(fleet.play("site")).changed
        assert fleet.enable_tls("status") == ""
        says(fleet.enable_tls("add"), "Redis 7.0 ... needs Redis 7.2 or Valkey: run upgrade first")
