"""The options of valkey_transport, on single servers."""

import pytest
import valkey
import yaml

from tests.support.advice import mended, says
from tests.support.modules import run
from tests.support.playbook import run_playbook
from tests.support.servers import VERSIONS, wait_until
from tests.support.transport import Fleet, Instance


@pytest.fixture
def fleet(make_server, work):
    return Fleet(make_server, work, VERSIONS[-1], "standalone")


def test_each_stage_is_predicted_reached_once_and_survives_a_rewrite(make_server, work, version):
    fleet = Fleet(make_server, work, version, "standalone")
    (one,) = fleet.servers
    content = fleet.content + "tls-auth-clients-user off\n"
    for stage in ("added", "switched", "removed", "switched", "added", "plain"):
        options = {"stage": stage, "content": content, "optional": ["tls-auth-clients-user"], **one.ports}
        before = one.server.conf.read_bytes()
        predicted = one.run(check=True, **options)
        assert one.server.conf.read_bytes() == before
        assert predicted["diff"]["before"] != predicted["diff"]["after"]
        assert one.run(**options) == predicted
        assert not one.run(**options)["changed"]
        one.call("CONFIG", "REWRITE")
        assert fleet.stages() == {stage}


def test_bad_requests_are_refused_before_anything_changes(fleet):
    (one,) = fleet.servers
    good = {"stage": "added", "content": fleet.content, **one.ports}
    for options, words in [
        ({"stage": "switched"}, "Bring the whole fleet to 'added' first"),
        ({"plain_port": 1}, "Correct plain_port"),
        ({"tls_port": one.plain_port}, "a port of its own"),
        ({"tls_port": 70000}, "not a port"),
        ({"content": ""}, "without tls-cert-file"),
        ({"content": fleet.content.replace("tls.key", "lost.key")}, "lost.key, which does not exist"),
        ({"content": "maxmemory 1gb"}, "not a TLS directive"),
        ({"cluster_step": "collect"}, "not the file of a cluster node"),
        ({"sentinel_path": one.server.conf}, "not the file of a Sentinel"),
    ]:
        assert words in one.refuse(**{**good, **options})
    assert fleet.stages() == {"plain"}


def test_connections_are_listed_and_closed_only_with_consent(fleet):
    (one,) = fleet.servers
    fleet.take("add")
    fleet.take("switch")
    with fleet.client(one, False, client_name="old") as old, fleet.client(one, True, client_name="new") as new:
        numbers = [client.execute_command("CLIENT", "ID") for client in (old, new)]
        through_plain = {**one.login, "login_host": "127.0.0.1", "login_port": one.plain_port}
        listed = run("valkey_transport", **through_plain)["connections"]
        assert {port: [(each["name"], each["kind"]) for each in listed[port]] for port in listed} == {
            "plain": [("old", "client")],
            "tls": [("new", "client")],
        }
        assert "(old)" in one.refuse(stage="removed", **one.ports)
        assert run("valkey_transport", **through_plain, stage="removed", disconnect=True, **one.ports)["closed"] == 1
        assert new.execute_command("CLIENT", "ID") == numbers[1]
        with pytest.raises(valkey.ConnectionError):
            old.execute_command("PING")
    one.server.stop()
    assert [one.run()[name] for name in ("running", "stage", "agree")] == [False, "removed", True]


def test_a_change_that_is_only_live_is_seen_and_stored(fleet):
    (one,) = fleet.servers
    fleet.take("add")
    one.call("CONFIG", "SET", "tls-replication", "yes")
    assert [one.run()[name] for name in ("stage", "stored_stage", "agree")] == ["switched", "added", False]
    fleet.take("switch")
    one.server.restart()
    assert fleet.stages() == {"switched"}


def test_a_link_that_does_not_come_up_fails_in_time_and_abort_mends_it(make_server, work):
    fleet = Fleet(make_server, work, VERSIONS[-1], "replication")
    history, (primary, replica, _) = fleet.history(), fleet.servers
    fleet.take("add")
    assert "peers does not tell" in replica.refuse(stage="switched", **replica.ports)
    primary.call("CONFIG", "SET", "tls-port", 0)
    message = replica.fail(stage="switched", peers=[primary.ports], wait_timeout=0.2, **replica.ports)["msg"]
    assert "waited 0.2 s for replication" in message
    primary.call("CONFIG", "SET", "tls-port", primary.tls_port)
    fleet.take("abort")
    fleet.assert_links(secure=False)
    assert fleet.history() == history


def test_a_stopped_sentinel_keeps_what_it_learnt_and_loses_only_ghosts(fleet, make_server):
    (one,) = fleet.servers
    fleet.take("add")
    kept = ["sentinel auth-pass cache secret", "sentinel config-epoch cache 7", f"sentinel myid {'a' * 40}"]
    lines = [
        f"sentinel monitor cache 127.0.0.1 {one.plain_port} 2",
        *kept,
        f"sentinel known-replica cache 127.0.0.2 {one.plain_port}",
        f"sentinel known-replica cache 127.0.0.2 {one.tls_port}",
        f"sentinel known-replica cache 127.0.0.1 {one.tls_port}",
    ]
    sentinel = Instance(make_server, VERSIONS[-1], one.host, "sentinel", "")
    lines += [
        f"sentinel known-sentinel cache 127.0.0.2 {sentinel.plain_port} {'b' * 40}",
        f"tls-port {sentinel.tls_port}",
    ]
    with sentinel.server.conf.open("a") as file:
        file.write(fleet.content + "".join(f"{line}\n" for line in lines))
    options = {"stage": "switched", "sentinel_path": one.server.conf, **one.ports}
    options = mended(options, one.refuse(**options), ("a TLS port. Correct VALUE", sentinel.server.conf))
    one.run(**options)
    assert not one.run(**options)["changed"]
    assert [line for line in sentinel.server.conf.read_text().splitlines() if line.startswith("sentinel")] == [
        f"sentinel monitor cache 127.0.0.1 {one.tls_port} 2",
        *kept,
        f"sentinel known-replica cache 127.0.0.2 {one.tls_port}",
        f"sentinel announce-port {sentinel.tls_port}",
    ]
    sentinel.server.start()
    assert "Stop every Sentinel first" in one.refuse(**options)
    module = says(sentinel.refuse(stage="removed", **sentinel.ports), "is a Sentinel ... Use VALUE for that")
    sentinel.server.stop()
    run(module, **sentinel.server.login, **sentinel.login, name="cache", settings={"port": 0})
    sentinel.server.start()
    assert sentinel.run()["ports"] == {"plain": 0, "tls": sentinel.tls_port}


def test_an_armed_process_outlives_its_ansible_task_and_heeds_only_its_token(fleet, make_server, work):
    one = Instance(make_server, VERSIONS[-1], "node", "server", "cluster-enabled yes\ntimeout 1\n")
    one.server.start()
    one.run(stage="added", content=fleet.content, **one.ports)
    arm = {"stage": "switched", "cluster_step": "arm", **one.ports}
    one.run(token="the-first-token", **arm)
    options = {**arm, **one.server.login, **one.login, "path": str(one.server.conf), "token": "the-second-token"}
    play = {"hosts": "localhost", "gather_facts": False, "tasks": [{"keyfleet.valkey.valkey_transport": options}]}
    (work / "arm.yml").write_text(yaml.safe_dump([play]))
    done = run_playbook(work, "arm.yml")
    assert done.returncode == 0, done.stdout

    assert one.call("PUBLISH", "__keyfleet__:flip", "the-first-token") == 1
    assert one.run()["stage"] == "added"
    one.call("PUBLISH", "__keyfleet__:flip", "the-second-token")
    wait_until(lambda: one.run()["stored_stage"] == "switched", "the flip to be stored")
    wait_until(lambda: one.run()["agree"], "the process to finish")
