"""Hosts with a Sentinel and no data server, under every playbook."""

import json
import shlex

import pytest
from valkey.exceptions import AuthenticationError

from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import pairs
from tests.support import delivered
from tests.support.advice import advised, says
from tests.support.by_hand import paste
from tests.support.playbooks_in_process import AS_A_SERVICE, NEWEST, Fleet, passed, refused
from tests.support.servers import BUILDS, free_port, raw_client, wait_until

APP = delivered.user(client=True, generate_password=True)
WITNESS = "topology_sentinel_only"


@pytest.fixture(scope="module")
def fleet():
    """The witness is the play's first host, whose spec stands for the fleet."""
    with Fleet() as fleet:
        fleet.sentinel_set("", witnesses="w").sentinel_set("ab", acl_users=[APP], acl_watch_seconds=0)
        fleet.edit(tls_revocable_clients=True)
        assert "  set up the sentinel" in passed(fleet.check()).said["Show the plan"]
        passed(fleet.play("site"))
        primary(fleet).call("SET", "key", "kept")
        yield fleet


@pytest.fixture
def new():
    with Fleet() as fleet:
        yield fleet


def runs(process):
    return bool(process.process) and process.process.poll() is None


def primary(fleet):
    (host,) = (each for each in fleet.hosts.values() if runs(each.server) and each.call("ROLE")[0] == "master")
    return host


def replica(fleet):
    return next(each for each in fleet.hosts.values() if runs(each.server) and each is not primary(fleet))


def await_set(fleet, servers, sentinels=3):
    counts = f"status=ok,address=127.0.0.1:{primary(fleet).variables['tls_port']},slaves={servers - 1},{sentinels=}"
    for host in (each for each in fleet.hosts.values() if runs(each.sentinel)):
        wait_until(lambda host=host: counts in host.ask_sentinel("INFO"), f"{counts} on {host.name}", 60)


def processes(fleet, kind):
    return {name: getattr(host, kind).process for name, host in fleet.hosts.items()}


def ask_witness(fleet, files, password):
    tls = {"ssl_ca_certs": files / "ca.crt", "ssl_certfile": files / "client.crt", "ssl_keyfile": files / "client.key"}
    place = {"host": "127.0.0.1", "port": fleet["w"].variables["topology_sentinel_port"]}
    with raw_client(**place, username="app", password=password, ssl=True, **tls) as client:
        return int(client.execute_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "valkey")[1])


def follow(host, message):
    host.systemctl(*shlex.split(message.partition("'systemctl ")[2].partition("'")[0]))


def test_site_gives_a_witness_only_a_sentinel_and_applications_its_address(fleet):
    files = fleet.directory / "app"
    assert not passed(fleet.play("site")).changed
    run = passed(fleet.play("site", clients=[delivered.entry(files)]))

    told = json.loads((files / "valkey.json").read_text())
    assert [each["port"] for each in told["nodes"]] == [fleet[name].variables["tls_port"] for name in "ab"]
    assert [each["port"] for each in told["sentinels"]] == [fleet[n].variables["topology_sentinel_port"] for n in "wab"]
    assert ask_witness(fleet, files, told["password"]) == primary(fleet).variables["tls_port"]
    assert f":{fleet['w'].variables['tls_port']}" not in "".join(run.summary)
    assert (fleet["w"].server.process, fleet["w"].password_file.exists()) == (None, False)
    assert not passed(fleet.play("site", ["w"])).changed


def test_audit_and_access_read_its_sentinel_and_miss_no_server(fleet):
    def audit(**options):
        (text,) = (file["content"] for path, file in fleet.play("audit", **options).files.items() if ".json" in path)
        return json.loads(text)

    report = wait_until(lambda: not (report := audit())["findings"] and report, "an audit without findings", 60)
    assert [each["name"] for each in report["nodes"]] == ["w/sentinel", "a", "a/sentinel", "b", "b/sentinel"]
    drifted = audit(topology_sentinel_settings={"parallel-syncs": 2})["findings"]
    assert [each["nodes"] for each in drifted] == [["w/sentinel", "a/sentinel", "b/sentinel"]]
    assert audit(limit=["a", "b"])["nodes"][0]["kind"] == "sentinel"
    result = passed(fleet.play("access")).result
    assert (len(result["read"]), result["unread"]) == (5, {})


def test_restart_fails_over_through_the_witness_and_goes_on_without_it(fleet):
    former, sentinels = primary(fleet), processes(fleet, "sentinel")
    assert fleet.restart() == ""
    assert primary(fleet) is not former
    assert set(processes(fleet, "sentinel").values()).isdisjoint(sentinels.values())

    fleet["w"].sentinel.stop()
    servers, sentinels = processes(fleet, "server"), processes(fleet, "sentinel")
    run = passed(fleet.play("restart", fleet_absent=["w"]))
    says("\n".join(run.summary), "The Sentinels are left as they are ... leave 1 where a failover takes 2")
    assert processes(fleet, "sentinel") == sentinels
    assert [name for name, process in processes(fleet, "server").items() if process is not servers[name]] == ["a", "b"]
    assert primary(fleet).call("GET", "key") == "kept"
    says(fleet.restart(fleet_absent=["w", "b"]), "leave 0 where a failover takes 2")
    assert fleet.site() == ""


def test_a_limit_that_leaves_the_witness_out_expects_no_server_there(fleet):
    host = replica(fleet)
    before = host.server.process
    assert fleet.restart(["a", "b"], fleet_timeout=60) == ""
    assert host.server.process is not before


@pytest.mark.long
def test_rotations_and_revocations_reach_it(fleet):
    old, stolen, kept = (fleet.directory / name for name in ("old", "stolen", "kept"))
    port = fleet["w"].variables["topology_sentinel_port"]
    assert fleet.issue_client(output_dir=str(old)) == ""
    assert fleet.rotate_password("all", acl_username="keyfleet-sentinel") == ""
    assert fleet.password("keyfleet-sentinel") in fleet["w"].sentinel.conf.read_text()
    assert fleet.rotate_ca("all", tls_disconnect=True) == ""
    assert fleet.site() == ""
    for each in (stolen, kept):
        assert fleet.issue_client(output_dir=str(each), client_name=each.name, acl_username="app") == ""
    assert fleet.revoke(client_name="stolen") == ""
    assert [delivered.lets_in(port, each) for each in (old, stolen, kept)] == [False, False, True]

    leaked = fleet.password("app")
    assert ask_witness(fleet, kept, leaked)
    assert fleet.revoke(acl_username="app") == ""
    assert fleet.rotate_password("all", acl_username="app") == ""
    with pytest.raises(AuthenticationError):
        ask_witness(fleet, kept, leaked)
    assert ask_witness(fleet, kept, fleet.password("app"))
    assert not passed(fleet.play("site")).changed


def test_a_witness_gets_a_data_server_and_is_rid_of_it_only_as_advised(fleet):
    witness = fleet["w"]
    witness.variables[WITNESS] = False
    assert fleet.site() == ""
    assert (witness.call("ROLE")[0], witness.call("GET", "key")) == ("slave", "kept")

    leader = primary(fleet)
    leader.variables[WITNESS] = True
    choice = advised(fleet.site(), "It is a primary. Remove that variable, run switchover with -e VARIABLE=VALUE")
    del leader.variables[WITNESS]
    passed(fleet.play("switchover", **choice, successor=next(name for name in "ab" if name != leader.name)))
    assert leader.call("ROLE")[0] == "slave"

    witness.variables[WITNESS] = True
    message = fleet.site()
    command = says(message, "w: A data server runs here ... send COMMAND to each Sentinel")
    for error in (fleet.restart(), fleet.rotate_ca("add"), fleet.rotate_password("add", acl_username="app")):
        assert error == message
    assert fleet.issue_client(client_name="lost") == ""
    for choice in ({"client_name": "lost"}, {"acl_username": "app"}):
        says(fleet.revoke(check=True, **choice), "w: A data server runs here, and was left out")
    witness.server.stop()
    says(fleet.site(), "w: A data server would start here at the next boot")

    follow(witness, message)
    for host in fleet.hosts.values():
        host.ask_sentinel(*command.split(), "*")
    await_set(fleet, servers=2)
    assert fleet.site() == ""
    assert not runs(witness.server)
    assert (witness.server.directory / "dump.rdb").exists()


def test_a_set_is_formed_only_where_it_can_fail_over(new):
    new.sentinel_set("a", witnesses="vw")
    says(new.site(), "1 data server(s) ... or add one without it")
    new.sentinel_set("b", topology_primary="b", fleet_absent=["b"])
    message = new.site()
    says(message, "valkey_topology_primary is 'b', which is in valkey_fleet_absent")
    assert not new.store.exists()

    new.edit(topology_primary=says(message, "set that variable to VALUE"))
    programs = new.directory / "bin"
    programs.mkdir()
    for name, target in {"valkey-sentinel": "valkey-server", "valkey-cli": "valkey-cli"}.items():
        (programs / name).symlink_to(BUILDS / NEWEST / "bin" / target)
    says(new.site(server_bin_dir=str(programs)), f"a: There is no {programs}/valkey-server")
    new["w"].variables["server_bin_dir"] = str(programs)
    assert new.site() == ""
    await_set(new, servers=1)

    new.sentinel_set("", witnesses="x", topology_sentinels=list("avwx"))
    says(new.site(["x"]), "covers only x ... Include the hosts with a data server")


@pytest.mark.long
def test_three_hosts_of_sentinels_replace_a_dead_primary_role_by_role(new):
    new.sentinel_set("ab", witnesses="xyz", topology_sentinels=list("xyz"))
    says(new.site(roles=["topology"]), "x ... Apply the role valkey_server first")
    for role in ("server", "tls", "acl", "topology"):
        assert new.site(roles=[role]) == ""
    assert not passed(new.play("site")).changed
    assert new.restart() == ""
    assert [name for name, host in new.hosts.items() if runs(host.sentinel)] == list("xyz")
    assert new.site(topology_sentinel_settings={"down-after-milliseconds": 2000}) == ""

    heir = replica(new)
    primary(new).server.kill()
    wait_until(lambda: heir.call("ROLE")[0] == "master", "the failover", 120)


def by_hand(fleet, watchers):
    """Two servers in plaintext, and a Sentinel on each of the watchers. Nothing is declared."""
    first = fleet.add("a")
    fleet.add("b", f"replicaof 127.0.0.1 {first.server.port}\n")
    first.server.call("SET", "key", "kept")
    wait_until(lambda: "online" in first.server.call("INFO", "replication"), "the replica")
    fleet.new([name for name in watchers if name not in "ab"])
    for name, host in fleet.hosts.items():
        host.add_sentinel(fleet.hosts.keys())
        host.enabled = name in "ab"
        del host.variables["topology_sentinel_port"]
    for sentinel in (fleet[name].sentinel for name in watchers):
        sentinel.conf.write_text(
            f"bind 127.0.0.1\nport {free_port()}\nunixsocket {sentinel.socket}\ndir {sentinel.directory}\n"
            f"sentinel monitor theirs 127.0.0.1 {first.server.port} 2\n"
        )
        sentinel.start(**AS_A_SERVICE)
    for sentinel in (fleet[name].sentinel for name in watchers):
        wait_until(lambda each=sentinel: "slaves=1,sentinels=3" in each.call("INFO"), "the Sentinels to meet", 60)


@pytest.mark.long
@pytest.mark.parametrize("watchers", ["abw", "xyz"])
def test_a_set_that_was_made_by_hand_is_adopted_and_moved_to_tls(new, watchers):
    by_hand(new, watchers)
    witnesses = [new[name] for name in watchers if name not in "ab"]
    assert advised(refused(new.check()), "with VARIABLE: VALUE") == {WITNESS: True}
    new.edit(topology_mode="sentinel")
    witnesses[0].server.start()
    witnesses[0].server.call("CONFIG", "SET", "save", "")
    message = refused(new.check())
    says(message, "A data server runs here ... If nothing needs it")
    follow(witnesses[0], message)
    paste(new)
    assert [host for host in new.hosts.values() if host.variables.get(WITNESS)] == witnesses
    for host in new.hosts.values():
        # The printed ports are free on a machine of its own.
        host.variables.update(tls_port=free_port(), topology_sentinel_port=free_port())
    unflagged = new.site(**{WITNESS: False})
    says(unflagged, f"{witnesses[-1].name}: A Sentinel runs here, and no data server")

    servers = processes(new, "server")
    assert new.site() == ""
    for step in ("add", "switch", "abort", "all"):
        assert new.enable_tls(step) == ""
    assert new.site(acl_default_user="locked", tls_plaintext_port=0) == ""

    await_set(new, servers=2)
    assert (processes(new, "server"), new["b"].call("GET", "key")) == (servers, "kept")
    for host in witnesses:
        peers = json.loads(host.ask_sentinel("-2", "--json", "SENTINEL", "SENTINELS", "theirs"))
        ports = {new[name].variables["topology_sentinel_port"] for name in watchers if name != host.name}
        assert {(int(each["port"]), each["flags"]) for each in map(pairs, peers)} == {(p, "sentinel") for p in ports}
        with pytest.raises(AuthenticationError):
            host.sentinel.call("PING")
