"""upgrade, from one real build to another, under a client that believes every OK."""

import re
import shutil
from pathlib import Path

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils import _waiting
from ansible_collections.keyfleet.valkey.plugins.module_utils._sentinel import observe
from ansible_collections.keyfleet.valkey.plugins.module_utils._upgrade import data
from tests.support.advice import advised, says
from tests.support.declare import PLANTED, refusal
from tests.support.pki import snapshot
from tests.support.playbooks_in_process import passed, refused
from tests.support.servers import BUILDS, wait_until
from tests.support.shapes import leaders, writing
from tests.support.upgrading import CANNOT_LINK, EXITS, build, findings, info, keys_in, running, versions
from tools.builds import server_module

CONSENT = {"server_allow_restart": True}


def declare(fleet, name, version, fault=""):
    fleet.edit(server_bin_dir=build(fleet, name, version, fault))


def starts(fleet):
    return {name: len(host.systemctl.starts) for name, host in fleet.hosts.items()}


def kept_snapshot(host):
    return Path(host.call("CONFIG", "GET", "dir")[1], "before-upgrade-dump.rdb")


def assert_settled(fleet):
    """Nothing is left for upgrade, and site has no more to say of versions."""
    assert not passed(fleet.play("upgrade")).changed
    assert not re.search("upgrade|pending", " ".join(passed(fleet.play("site")).summary))
    assert not list(fleet.directory.glob("*/keyfleet/*/*/upgrade"))


def test_a_sentinel_set_goes_from_8_1_to_9_1_in_order_and_loses_no_write():
    with running("ab", "sentinel", witnesses="c") as fleet:
        declare(fleet, "new", "9.1")
        before = starts(fleet)
        shown = passed(fleet.play("upgrade", check=True))
        says(shown.said["Name the point of no return"][0], "a: The point of no return is this primary's switchover")
        assert "  take the sentinel from Valkey 8.1.1 to Valkey 9.1.0" in shown.said["Show the plan"]
        assert (shown.changed, starts(fleet), list(fleet.directory.glob("*/units/*/zz*"))) == (True, before, [])
        with writing(fleet):
            done = passed(fleet.play("upgrade"))
        assert done.result["versions"] == dict.fromkeys("abc", "9.1.0")
        assert all("valkey_version:9.1.0" in host.ask_sentinel("INFO") for host in fleet.hosts.values())
        assert info(fleet["b"])["role"] == "master"
        assert starts(fleet) == {name: count + 1 + (name != "c") for name, count in before.items()}
        order = sorted(each for host in fleet.hosts.values() for each in host.systemctl.starts)
        assert [unit for _when, unit in order[-5:]] == [*["valkey-sentinel"] * 3, "valkey-b", "valkey-a"]
        assert keys_in(kept_snapshot(fleet["a"])) > 0
        # The trials were heard by no Sentinel.
        assert "num-other-sentinels\n2\n" in fleet["a"].ask_sentinel("SENTINEL", "MASTER", "valkey")
        assert_settled(fleet)


@pytest.mark.long
def test_a_cluster_goes_from_8_1_to_9_1_and_loses_no_write():
    with running("abcdef", "cluster", packaged=False, settings={"appendonly": True}) as fleet:
        declare(fleet, "new", "9.1")
        with writing(fleet):
            passed(fleet.play("upgrade", [next(name for name in fleet.hosts if name not in leaders(fleet))]))
            says(fleet.play("rebalance").error, "The older cannot take the newer's data. Run upgrade first")
            passed(fleet.play("upgrade"))
        assert versions(fleet) == dict.fromkeys("abcdef", "9.1")
        assert "cluster_known_nodes:6" in fleet["a"].call("CLUSTER", "INFO")
        assert not list(fleet.directory.glob("*/units/*/zz*"))
        assert_settled(fleet)


def test_a_half_upgraded_fleet_is_reported_not_switched_over_taken_back_and_finished():
    with running("ab", "replication") as fleet:
        fleet["a"].call("SET", "key", "kept")
        old = {"server_bin_dir": fleet.variables["server_bin_dir"]}
        declare(fleet, "new", "9.1")
        says(fleet.play("upgrade", ["a"]).error, "only after all its replicas ... without --limit")
        assert "Running on the hosts of this partial run: Valkey 9.1.0." in passed(fleet.play("upgrade", ["b"])).summary
        assert versions(fleet) == {"a": "8.1", "b": "9.1"}

        summary = "\n".join(passed(fleet.play("site")).summary)
        says(summary, "different versions: Valkey 8.1.1 on a; Valkey 9.1.0 on b ... could not resync")
        says(summary, "a: Valkey 9.1.0 is installed in ... still runs Valkey 8.1.1. Run upgrade")
        found = findings(fleet)
        assert [each["nodes"] for each in found if each["id"] == "upgrade-pending"] == [["a"]]
        assert [each["severity"] for each in found if each["id"] == "versions-differ"] == ["warning"]
        for run in (fleet.play("restart"), fleet.play("switchover", member="a")):
            says(refused(run), "a: This primary is not switched over ... Run upgrade to finish")
        assert leaders(fleet) == ["a"]

        # Before the point of no return, a replica can go back although it has saved in the new format.
        fleet["b"].call("SAVE")
        passed(fleet.play("upgrade", **old))
        assert (versions(fleet), fleet["b"].call("GET", "key")) == ({"a": "8.1", "b": "8.1"}, "kept")

        fleet["b"].variables.update(old)
        says(fleet.play("upgrade").error, "a: Its shard would end with ... Declare one version")
        del fleet["b"].variables["server_bin_dir"]
        with writing(fleet):
            passed(fleet.play("upgrade"))
        assert (versions(fleet), leaders(fleet)) == ({"a": "9.1", "b": "9.1"}, ["a"])
        assert_settled(fleet)

        before = starts(fleet)
        says(fleet.play("upgrade", **old).error, "Valkey 8.1.1 cannot load the data of Valkey 9.1.0")
        assert starts(fleet) == before


def test_a_replica_that_does_not_come_up_goes_back_and_the_run_stops():
    with running("ab", "replication", packaged=False) as fleet:
        primary = fleet["a"].server.process
        with writing(fleet):
            declare(fleet, "new", "9.1", EXITS)
            says(fleet.play("upgrade").error, "Valkey 9.1.0 did not come up ... is back on Valkey 8.1.1")
            assert (versions(fleet), info(fleet["b"])["master_link_status"]) == ({"a": "8.1", "b": "8.1"}, "up")

            # This one serves, and saves in its own format, but never replicates.
            declare(fleet, "new", "9.1", CANNOT_LINK)
            says(fleet.play("upgrade", fleet_timeout=8).error, "its link to ... is down ... is back on Valkey 8.1.1")
            assert (versions(fleet), info(fleet["b"])["master_link_status"]) == ({"a": "8.1", "b": "8.1"}, "up")
        assert fleet["a"].server.process is primary
        wait_until(lambda: fleet["b"].call("DBSIZE") == fleet["a"].call("DBSIZE"), "the replica to have all keys")

        # site leaves it on the program that works.
        passed(fleet.play("site"))
        fleet["b"].systemctl("restart", "valkey-b")
        assert "builds/old" in str(fleet["b"].server.executable)


def test_a_standalone_server_needs_consent_a_passed_trial_and_room(monkeypatch):
    with running("a", "standalone", packaged=False, settings={"save": ""}) as fleet:
        host = fleet["a"]
        host.call("SET", "key", "kept")
        fleet.edit(server_bin_dir=str(fleet.directory / "builds/new"))
        says(fleet.play("upgrade").error, "There is no ... Put the new build there")
        declare(fleet, "new", "9.1")
        fleet.edit(advised(fleet.play("upgrade").error, "Set VARIABLE: VALUE to accept"))
        says(fleet.play("upgrade").error, "A restart would empty this server ... Turn on 'save'")
        fleet.edit(server_settings={"save": "3600 1"})
        says(" ".join(passed(fleet.play("site")).summary), "still runs Valkey 8.1.1. Run upgrade")
        assert "builds/old" in (host.server.directory / "units/valkey-a.service").read_text()

        conf, users = host.server.conf, Path(fleet.spec("a").server.acl_file)
        faults = [
            (conf, "no-such-directive yes", "no-such-directive"),
            (conf, "loadmodule /nowhere/module.so", "module.so"),
            (users, "user odd on #planted +nothing", "ACL errors"),
        ]
        for path, line, reason in faults:
            sound = path.read_text()
            path.write_text(f"{sound}{line}\n")
            before = snapshot(host.server.directory / "units"), snapshot(host.server.directory / "keyfleet")
            says(fleet.play("upgrade").error, f"a: In a trial ... {reason} ... Nothing was upgraded")
            assert (snapshot(host.server.directory / "units"), snapshot(host.server.directory / "keyfleet")) == before
            path.write_text(sound)
        with monkeypatch.context() as full:
            full.setattr(data.shutil, "disk_usage", lambda path, real=shutil.disk_usage: real(path)._replace(free=1))
            says(fleet.play("upgrade").error, "has 0 MiB free ... Free some space")
        for name, message in {
            "zzz": "a name that sorts before",
            "override": "does not name the server's program",
        }.items():
            drop_in = host.server.directory / f"units/valkey-a.service.d/{name}.conf"
            drop_in.write_text(f"[Service]\nExecStart=\nExecStart=/usr/local/bin/start {conf}\n")
            host.systemctl("daemon-reload")
            says(fleet.play("upgrade").error, message)
            drop_in.unlink()
        host.systemctl("daemon-reload")
        assert starts(fleet) == {"a": 1}

        declare(fleet, "new", "9.1", f'echo "only-for-the-new-one yes" >>"$1"; {EXITS}')
        says(fleet.play("upgrade").error, "is back on Valkey 8.1.1")
        assert host.call("GET", "key") == "kept"
        fleet.edit(tls_certificate_user="CN")
        says(fleet.site(), "needs Valkey 9.0 ... or valkey_server_bin_dir, and run upgrade")
        declare(fleet, "new", "9.1")
        # Every wait is made in parts, as for a large data set.
        monkeypatch.setattr(_waiting, "PROGRESS_SECONDS", 0)
        assert passed(fleet.play("upgrade")).progress
        assert (versions(fleet), host.call("GET", "key"), keys_in(kept_snapshot(host))) == ({"a": "9.1"}, "kept", 1)
        assert "builds/new/valkey-cli" in (host.server.directory / "keyfleet/default/server/cli").read_text()
        assert not passed(fleet.play("site", tls_certificate_user="off")).changed
        passed(fleet.check())
        fleet.edit(tls_certificate_user="off")

        # The manual's way back.
        kept = kept_snapshot(host)
        host.call("SET", "later", "lost")
        host.systemctl("stop", "valkey-a")
        shutil.copy(kept, kept.with_name("dump.rdb"))
        passed(fleet.play("site", server_bin_dir=build(fleet, "old", "8.1")))
        assert (versions(fleet), host.call("MGET", "key", "later")) == ({"a": "8.1"}, ["kept", None])


def test_a_build_that_was_replaced_in_place_is_left_to_upgrade_which_can_still_go_back():
    with running("a", "standalone", "9.0", packaged=False, **CONSENT) as fleet:
        # A real file, as a package has it. The build finds its libraries beside its directory.
        place = fleet.directory / "opt"
        (place / "bin").mkdir(parents=True)
        (place / "lib").symlink_to(BUILDS / "9.0/lib")
        program = Path(shutil.copy(BUILDS / "9.0/bin/valkey-server", place / "bin"))
        (fleet["a"].server.directory / "copies").mkdir()
        (fleet["a"].server.directory / "copies/lib").symlink_to(BUILDS / "9.0/lib")
        fleet.edit(server_bin_dir=str(program.parent))
        passed(fleet.play("upgrade"))
        fleet["a"].call("SET", "key", "kept")

        def replace_by(source):
            program.unlink()
            shutil.copy(source, program)

        replace_by(BUILDS / "9.0/bin/valkey-server")
        says(" ".join(passed(fleet.play("site")).summary), "Another build of Valkey 9.0.3 is installed ... Run upgrade")
        replace_by(Path(build(fleet, "older", "8.1"), "valkey-server"))
        says(fleet.restart(), "A restart would take this server from Valkey 9.0.3 to Valkey 8.1.1")
        replace_by(Path(build(fleet, "new", "9.1", EXITS), "valkey-server"))
        says(fleet.play("upgrade").error, "is back on Valkey 9.0.3")
        assert fleet["a"].call("GET", "key") == "kept"
        replace_by(Path(build(fleet, "new", "9.1"), "valkey-server"))
        passed(fleet.play("upgrade"))
        assert (versions(fleet), fleet["a"].call("GET", "key")) == ({"a": "9.1"}, "kept")
        assert not list(fleet.directory.glob("a/copies/*/valkey-server"))


@pytest.mark.long
def test_a_former_primary_takes_its_place_back_after_a_failure_but_not_past_the_point_of_no_return():
    with running("ab", "replication", "8.0") as fleet:
        fleet["a"].call("SET", "key", "kept")
        only_on_a = f'[ "$1" != {fleet["a"].server.conf} ] || {{ {EXITS}; }}'
        declare(fleet, "minor", "8.1", only_on_a)
        says(fleet.play("upgrade").error, "is back on Valkey 8.0")
        assert (versions(fleet), leaders(fleet)) == ({"a": "8.0", "b": "8.1"}, ["a"])
        assert [each["severity"] for each in findings(fleet) if each["id"] == "versions-differ"] == ["note"]

        declare(fleet, "major", "9.1", only_on_a)
        says(fleet.play("upgrade").error, "not taken back to Valkey 8.0 ... could not follow ... Fix it, and run again")
        assert leaders(fleet) == ["b"]
        declare(fleet, "mended", "9.1")
        passed(fleet.play("upgrade"))
        assert (versions(fleet), leaders(fleet)) == ({"a": "9.1", "b": "9.1"}, ["a"])
        assert fleet["a"].call("GET", "key") == "kept"
        assert_settled(fleet)


@pytest.mark.long
def test_a_failover_to_a_newer_replica_stops_the_run_and_the_next_takes_the_stranded_one_first():
    with running("abc", "replication", settings={"appendonly": True}) as fleet:
        fleet["a"].call("SET", "key", "kept")
        declare(fleet, "new", "9.1")
        passed(fleet.play("upgrade", ["b"]))
        run = fleet.start("upgrade").until("Keep each instance's")
        fleet["b"].call("REPLICAOF", "NO", "ONE")
        for name in "ac":
            fleet[name].call("REPLICAOF", "127.0.0.1", fleet["b"].variables["tls_port"])
        says(run.finish().error, "c: a failover has changed the order ... Run again")

        # A backlog that no longer reaches back: a and c need the whole data, in a format that they cannot load.
        for name in "ac":
            fleet[name].call("REPLICAOF", "NO", "ONE")
            fleet[name].call("SET", "apart", name)
            fleet[name].call("REPLICAOF", "127.0.0.1", fleet["b"].variables["tls_port"])
        says(fleet.restart(["c", "b"]), "c: This replica is not restarted")
        passed(fleet.play("upgrade"))
        assert versions(fleet) == dict.fromkeys("abc", "9.1")
        assert [host.call("KEYS", "*") for host in fleet.hosts.values()] == [["key"]] * 3


@pytest.mark.long
def test_a_replica_with_an_append_only_file_goes_back_with_its_snapshot_and_not_empty():
    with running("ab", "replication", settings={"appendonly": True}) as fleet:
        fleet["a"].call("SET", "key", "kept")
        passed(fleet.play("upgrade", ["b"], server_bin_dir=build(fleet, "new", "9.1")))
        fleet["b"].call("BGREWRITEAOF")
        passed(fleet.play("upgrade"))
        assert (versions(fleet), fleet["b"].call("GET", "key")) == ({"a": "8.1", "b": "8.1"}, "kept")
        assert kept_snapshot(fleet["b"]).with_name("newer-format-appendonlydir").is_dir()
        last_start = Path(fleet.spec("b").server.log_file).read_text().rpartition("Valkey version=")[2]
        assert "keys loaded: 1," in last_start.partition("Ready to accept")[0]


@pytest.mark.long
def test_a_server_that_is_still_loading_is_left_to_it_and_finished_with_more_time():
    with running("a", "standalone", **CONSENT) as fleet:
        fleet["a"].call("EVAL", "for i = 1, 2000 do redis.call('SET', i, i) end", 0)
        slowly = 'set -- "$@" --key-load-delay 5000 --loading-process-events-interval-bytes 1024'
        declare(fleet, "new", "9.1", slowly)
        says(fleet.play("upgrade", fleet_timeout=4).error, "still loading ... allow more time")
        wait_until(lambda: info(fleet["a"])["loading"] == "0", "the load", 120)
        passed(fleet.play("upgrade"))
        assert (versions(fleet), fleet["a"].call("DBSIZE"), starts(fleet)) == ({"a": "9.1"}, 2000, {"a": 2})
        assert_settled(fleet)


@pytest.mark.long
@pytest.mark.parametrize("last", range(1, 11))
def test_a_run_that_is_killed_after_any_change_is_finished_by_the_same_command(monkeypatch, last):
    with running("ab", "replication", packaged=False, settings={"appendonly": True}) as fleet:
        declare(fleet, "new", "9.1")
        with writing(fleet):
            run = fleet.start("upgrade").until("Name the point of no return")
            made, make = [], run._apply

            def until_killed(action, *where):
                if len(made) == last:
                    raise KeyboardInterrupt
                made.extend([action] * (not action["title"].startswith("Wait")))
                return make(action, *where)

            monkeypatch.setattr(run, "_apply", until_killed)
            with pytest.raises(KeyboardInterrupt):
                run.finish()
            passed(fleet.play("upgrade"))
        assert (versions(fleet), leaders(fleet)) == ({"a": "9.1", "b": "9.1"}, ["a"])
        assert_settled(fleet)


@pytest.mark.long
def test_a_run_that_is_killed_after_sentinels_promotion_is_finished_without_consent(monkeypatch):
    with running("ab", "sentinel", witnesses="c") as fleet:
        fleet["a"].call("SET", "key", "kept")
        declare(fleet, "new", "9.1")
        run = fleet.start("upgrade")

        def until_promoted(action, *where, make=run._apply):
            if action["title"] == "Follow the new primary":
                raise KeyboardInterrupt
            return make(action, *where)

        monkeypatch.setattr(run, "_apply", until_promoted)
        with pytest.raises(KeyboardInterrupt):
            run.finish()
        wait_until(lambda: info(fleet["a"])["connected_slaves"] == "0", "the replica to leave")
        passed(fleet.play("upgrade", fleet_timeout=120))
        assert (info(fleet["a"])["valkey_version"], fleet["a"].call("GET", "key")) == ("9.1.0", "kept")


@pytest.mark.long
def test_a_primary_that_only_a_minority_of_sentinels_lists_as_a_replica_still_needs_consent(monkeypatch):
    with running("ab", "sentinel", witnesses="c") as fleet:
        declare(fleet, "new", "9.1")
        passed(fleet.play("upgrade", ["b", "c"]))
        # The primary loses its only replica, and no Sentinel can attach that again.
        fleet["b"].call("ACL", "SETUSER", "keyfleet-sentinel", "-slaveof", "-replicaof")
        fleet["b"].call("REPLICAOF", "NO", "ONE")
        mistaken = []

        # A real Sentinel with this view would make the primary a replica within seconds.
        def with_the_primary_as_a_replica(client, fields, describe=observe._describe):
            view = describe(client, fields)
            if client.call("SENTINEL", "MYID") in mistaken:
                view["known_replicas"].append(view["primary"])
            return view

        monkeypatch.setattr(observe, "_describe", with_the_primary_as_a_replica)
        mistaken.append(fleet["c"].ask_sentinel("SENTINEL", "MYID"))
        says(fleet.play("upgrade", check=True).error, "a: No replica can take over from this server")
        mistaken.append(fleet["b"].ask_sentinel("SENTINEL", "MYID"))
        assert passed(fleet.play("upgrade", check=True)).changed


def test_a_failed_trial_does_not_show_a_modules_arguments():
    with running("a", "standalone", **CONSENT) as fleet:
        with fleet["a"].server.conf.open("a") as conf:
            conf.write(f"loadmodule {server_module()} one {PLANTED}\n")
        declare(fleet, "new", "9.1")
        says(fleet.play("upgrade").error, "In a trial ... and got <argument> ... Nothing was upgraded")


def test_a_failed_trial_does_not_show_the_value_of_a_modules_directive():
    with running("a", "standalone", **CONSENT) as fleet:
        with fleet["a"].server.conf.open("a") as conf:
            conf.write(f"ldap.search_bind_passwd {PLANTED}\n")
        declare(fleet, "new", "9.1")
        program = Path(fleet.variables["server_bin_dir"], "valkey-server")
        quote_it = '*trial.conf) echo "FATAL: cannot use $(grep ^ldap "$1")"; exit 1;; -*)'
        program.write_text(program.read_text().replace("*trial.conf|-*)", quote_it))
        says(fleet.play("upgrade").error, "In a trial ... cannot use ldap.search_bind_passwd <argument>")


def test_the_snapshot_of_a_killed_run_is_not_left_for_a_server_without_persistence_to_load(monkeypatch):
    with running("a", "standalone", settings={"save": ""}, server_allow_data_loss=True, **CONSENT) as fleet:
        host = fleet["a"]
        host.call("SET", "key", "stale")
        declare(fleet, "new", "9.1")

        def killed(unfinished, **_options):
            wait_until(lambda: unfinished() is None, "the snapshot")
            raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(data, "wait_for", killed)
            with pytest.raises(KeyboardInterrupt):
                fleet.play("upgrade")
        dump = kept_snapshot(host).with_name("dump.rdb")
        assert dump.exists()
        passed(fleet.play("upgrade"))
        assert (dump.exists(), host.call("DBSIZE"), keys_in(kept_snapshot(host))) == (False, 0, 1)


def test_a_version_is_only_for_packages():
    says(refusal(server_version="8.1", server_install=False), "valkey_server_version chooses a package ... Remove it")
