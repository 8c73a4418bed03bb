"""valkey_sentinel on one Sentinel, stopped and running."""

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import pairs
from ansible_collections.keyfleet.valkey.plugins.module_utils._sentinel.observe import obstacle
from tests.support.pki import write_certificate
from tests.support.replication import NAME, PEERING, WATCHING, Fleet
from tests.support.servers import VERSIONS, free_port

STOCK = "sentinel monitor mymaster 127.0.0.1 6379 2\nsentinel down-after-milliseconds mymaster 30000\n"
AFTER_ONE_START = (
    f"user default on nopass sanitize-payload ~* &* +@all\nsentinel myid {'a' * 40}\n"
    "sentinel config-epoch mymaster 0\nsentinel leader-epoch mymaster 0\nsentinel current-epoch 0\n"
)


@pytest.fixture
def fleet(make_server, work, version):
    return Fleet(make_server, work, version)


@pytest.fixture
def newest(make_server, work):
    return Fleet(make_server, work, VERSIONS[-1])


def watched(sentinel):
    return pairs(sentinel.call("SENTINEL", "MASTER", NAME))


def own(sentinel):
    return pairs(sentinel.call("SENTINEL", "CONFIG", "GET", "*"))


def test_from_a_packages_file_to_monitoring_and_through_a_restart(fleet):
    primary, sentinel = fleet.node(), fleet.bare_sentinel(STOCK + AFTER_ONE_START)
    options = {
        "settings": fleet.settings(sentinel.server),
        "content": "tls-auth-clients YES\nunixsocketperm 0700\ntls-protocols 'TLSv1.2 TLSv1.3'\n",
        "announce_host": "localhost",
        "announce_port": sentinel.port,
        "hostnames": True,
        "quorum": 1,
        "options": {"down-after-milliseconds": 30000, "failover_timeout": "7000", "parallel-syncs": 2},
        **primary.as_primary,
        **PEERING,
        **WATCHING,
    }
    result = sentinel.converge(**options)
    assert (result["changed"], result["running"], result["monitoring"]) == (True, False, False)
    assert result["diff"]["after"]["sentinel-pass"] == "<new secret>"
    sentinel.server.start()
    assert sentinel.call("SENTINEL", "MASTERS") == []
    assert sentinel.call("SENTINEL", "MYID") != "a" * 40
    expected = {"announce-ip": "localhost", "announce-port": str(sentinel.port), "announce-hostnames": "yes"}
    assert {**expected, "sentinel-user": "peer", "sentinel-pass": "peer-secret"}.items() <= own(sentinel).items()

    result = sentinel.converge(**options)
    assert (result["primary"], result["restart_required"]) == (primary.address, False)
    assert {"quorum": "1", "failover-timeout": "7000", "parallel-syncs": "2"}.items() <= watched(sentinel).items()
    assert sentinel.ask(obstacle, NAME, peers=0, replicas=0) is None
    assert "0 of 2 other" in sentinel.ask(obstacle, NAME, peers=2, replicas=0)
    assert "0 of 1 replicas" in sentinel.ask(obstacle, NAME, peers=0, replicas=1)
    assert primary.call("ACL", "LOG") == []

    identity = sentinel.call("SENTINEL", "MYID")
    sentinel.server.stop()
    result = sentinel.converge(**options)
    assert (result["changed"], result["monitoring"]) == (False, True)
    sentinel.server.start()
    result = sentinel.converge(**{**options, "primary_port": free_port()})
    assert (result["changed"], result["restart_required"], result["primary"]) == (False, False, primary.address)
    assert sentinel.call("SENTINEL", "MYID") == identity


def test_drift_is_repaired_live_and_in_the_file(fleet):
    primary, sentinel = fleet.node(), fleet.sentinel()
    assert not sentinel.converge(quorum=1, **WATCHING)["monitoring"]
    options = {"quorum": 1, **primary.as_primary, **WATCHING, **PEERING}
    sentinel.run(**options)
    sentinel.call("SENTINEL", "SET", NAME, "quorum", 2)
    assert "NOQUORUM" in sentinel.ask(obstacle, NAME, peers=0, replicas=0)
    sentinel.call("SENTINEL", "SET", NAME, "auth-pass", "stale-one")
    sentinel.call("SENTINEL", "CONFIG", "SET", "sentinel-pass", "stale-two")
    result = sentinel.converge(**options)
    assert result["diff"]["before"] == {"quorum": "2", "auth-pass": "<old secret>", "sentinel-pass": "<old secret>"}
    assert (watched(sentinel)["quorum"], own(sentinel)["sentinel-pass"]) == ("1", "peer-secret")
    conf = sentinel.server.conf
    conf.write_text(conf.read_text().replace("peer-secret", "edited"))
    assert sentinel.converge(**options)["changed"]
    assert "peer-secret" in conf.read_text()


def test_directives_and_certificates_wait_for_a_restart(fleet):
    sentinel = fleet.sentinel()
    result = sentinel.converge(settings={"maxclients": 77})
    assert (result["changed"], result["restart_required"], result["pending_restart"]) == (False, True, ["maxclients"])
    write_certificate(fleet.directory)
    assert sentinel.converge()["pending_restart"] == ["tls-cert-file"]
    sentinel.server.stop()
    assert sentinel.converge(settings={"maxclients": 77})["changed"]
    sentinel.server.start()
    assert not sentinel.converge(settings={"maxclients": 77})["restart_required"]
    assert sentinel.info("clients")["maxclients"] == "77"


def test_a_refused_login_ends_the_wait(newest):
    primary, sentinel = newest.node(), newest.sentinel()
    result = sentinel.fail(quorum=1, auth_user="watcher", auth_password="bad-1", wait_timeout=0.5, **primary.as_primary)
    assert result["changed"]
    assert f"cannot reach or log in to 127.0.0.1:{primary.port}" in result["msg"]
    assert "cannot reach" in sentinel.ask(obstacle, NAME, peers=0, replicas=0)


def test_refusals_of_a_running_sentinel(newest):
    primary, sentinel = newest.node(), newest.sentinel()
    monitor = {"quorum": 1, **primary.as_primary, **WATCHING}
    assert "does not monitor" in sentinel.refuse(fail_over_from=primary.address)
    assert "hostnames: true" in sentinel.refuse(**{**monitor, "primary_host": "localhost"})
    assert "does not resolve" in sentinel.refuse(**{**monitor, "primary_host": "a..b"}, hostnames=True)
    assert "not a Sentinel" in sentinel.refuse(**primary.options)
    assert "runs from" in sentinel.refuse(path=primary.server.conf)
    assert "seems to be running" in sentinel.refuse(login_unix_socket=newest.directory / "none.sock")
    sentinel.run(**monitor)
    assert "knows no replica" in sentinel.refuse(fail_over_from=primary.address)
    assert f"SENTINEL REMOVE {NAME}" in sentinel.refuse(name="renamed", **monitor)
    assert len(sentinel.call("SENTINEL", "MASTERS")) == 1


@pytest.mark.parametrize(
    ("extra", "options", "words"),
    [
        ("", {"auth_user": "watcher", "auth_password": "two words"}, "unquoted"),
        ("", {"sentinel_user": "peer"}, "Give both"),
        ("", {"name": "a,b"}, "comma"),
        ("", {"quorum": 0}, "whole number"),
        ("", {"primary_host": "127.0.0.1", "primary_port": 1}, "without quorum"),
        ("", {"options": {"failover-timeot": 1}}, "Did you mean 'failover-timeout'"),
        ("", {"options": {"failover-timeout": "5s"}}, "without a unit"),
        ("", {"announce_host": "localhost"}, "hostnames: true"),
        ("", {"settings": {"tls-port": 1}}, "without tls-cert-file"),
        ("", {"fail_over_from": {"host": "127.0.0.1", "port": 1}}, "Start it"),
        ("user alice on >x\n", {"settings": {"aclfile": "/dev/null"}}, "defines a user"),
        (f"{STOCK}sentinel known-replica mymaster 127.0.0.1 6380\n", {}, "monitors 'mymaster'"),
    ],
)
def test_refusals_leave_a_stopped_sentinels_file_alone(newest, extra, options, words):
    sentinel = newest.bare_sentinel(extra)
    before = sentinel.server.conf.read_bytes()
    assert words in sentinel.refuse(**options)
    assert sentinel.server.conf.read_bytes() == before
