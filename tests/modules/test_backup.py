"""backup and restore on standalone servers: the files, encryption, full disks, refusals and the audit."""

import contextlib
import hashlib
import json
import os
import pwd
import shutil
import subprocess
from datetime import timedelta
from pathlib import Path
from unittest import mock

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._pki.certificates import current_time
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._executor import variables
from tests.support.advice import advised, says
from tests.support.backups import (
    CONSENT,
    back_up,
    content,
    info,
    leftovers,
    make_fleet,
    make_identity,
    manifest_of,
    restore,
)
from tests.support.declare import PLANTED, refusal
from tests.support.formats import FORMATS
from tests.support.playbooks_in_process import passed, refused
from tests.support.servers import VERSIONS
from tests.torture.disks import Disk
from tools.builds import server_module
from tools.peers import AGE

DATA = {"one": "a-telling-value", "two": "2"}


@pytest.fixture(scope="module")
def shared():
    with contextlib.ExitStack() as stack:
        yield make_fleet(stack, "a", settings={"save": "", "rdbcompression": "no"})


@pytest.fixture
def fleet(shared):
    """One server without persistence, which holds DATA and has no backup yet."""
    shutil.rmtree(shared.backups, ignore_errors=True)
    for aside in shared.directory.glob("a/before-restore-*"):
        shutil.rmtree(aside)
    shared["a"].call("FLUSHALL")
    shared["a"].call("MSET", *(word for pair in DATA.items() for word in pair))
    yield shared
    assert leftovers(shared) == []


@pytest.fixture
def stack():
    with contextlib.ExitStack() as made:
        yield made


@pytest.fixture
def disk(fleet):
    small = Disk(fleet.directory / "small")
    small.mount()
    yield small
    small.unmount()


@pytest.fixture
def with_age(monkeypatch):
    monkeypatch.setenv("PATH", f"{AGE.parent}:{os.environ['PATH']}")


def later(**time):
    return mock.patch.object(variables, "current_time", return_value=current_time() + timedelta(**time))


def untouched(fleet, backup, **options):
    """Return the message of a restore that is refused while the same process keeps the same data."""
    before = info(fleet["a"])["run_id"], content(fleet["a"])
    message = refused(restore(fleet, backup, **{**CONSENT, **options}))
    assert (info(fleet["a"])["run_id"], content(fleet["a"])) == before
    assert leftovers(fleet) == list(fleet.directory.glob("a/before-restore-*")) == []
    return message


def test_a_backup_is_private_and_as_its_manifest_says_and_the_server_saves_nothing(fleet):
    saves = info(fleet["a"])["rdb_saves"]
    backup = back_up(fleet)
    (shard,) = manifest_of(backup)["shards"]
    stored = (backup / shard["file"]).read_bytes()
    assert (shard["size"], shard["sha256"]) == (len(stored), hashlib.sha256(stored).hexdigest())
    assert (shard["keys"], shard["host"], shard["version"]) == (2, "a", info(fleet["a"])["valkey_version"])
    assert {path.stat().st_mode & 0o777 for path in backup.iterdir()} == {0o600}
    assert (backup.stat().st_mode & 0o777, (fleet.backups / ".gitignore").read_text()) == (0o700, "*\n")
    assert info(fleet["a"])["rdb_saves"] == saves


def test_a_restore_over_keys_needs_consent_and_sets_them_aside_even_without_persistence(fleet, make_server):
    backup = back_up(fleet)
    fleet["a"].call("FLUSHALL")
    fleet["a"].call("SET", "newer", "x")
    consent = advised(untouched(fleet, backup, server_allow_data_loss=False), "run again with -e VARIABLE=VALUE")
    run = passed(restore(fleet, backup.name, **consent))
    assert content(fleet["a"]) == DATA
    assert "a: loaded 2 of the 2 keys in shard-1.rdb" in run.summary
    aside = fleet["a"].server.directory / says(" ".join(run.summary), "earlier data is in VALUE")
    reader = make_server(VERSIONS[-1])
    shutil.copy(aside / "dump.rdb", reader.directory)
    assert reader.start().call("KEYS", "*") == ["newer"]


def test_keys_that_arrive_during_the_transfer_need_consent_too(fleet):
    backup = back_up(fleet)
    fleet["a"].call("FLUSHALL")
    run = fleet.start("restore", backup_from=str(backup)).until("Show the plan")
    fleet["a"].call("SET", "newer", "x")
    assert "valkey_server_allow_data_loss" in refused(run.finish())
    assert content(fleet["a"]) == {"newer": "x"}


@pytest.mark.parametrize("diskless", ["yes", "no"])
def test_functions_other_databases_and_the_newest_types_come_back(fleet, diskless):
    host, library = fleet["a"], "#!lua name=kept\nredis.register_function('answer', function() return 42 end)"
    newest = [["HSETEX", "hash", "EX", 9999, "FIELDS", 1, "field", "x"]] * (VERSIONS[-1] >= "9")
    for command in (*newest, ["FUNCTION", "LOAD", "REPLACE", library], ["MOVE", "one", 5]):
        host.call(*command)
    host.call("CONFIG", "SET", "repl-diskless-sync", diskless)
    backup, keys = back_up(fleet), host.call("DBSIZE")
    host.call("FLUSHALL")
    host.call("FUNCTION", "FLUSH")
    passed(restore(fleet, backup))
    assert (host.call("FCALL", "answer", 0), host.call("DBSIZE")) == (42, keys)
    assert info(host)["db5"].startswith("keys=1,")


def test_a_snapshot_that_takes_too_long_ends_with_the_advice_to_wait_longer(fleet):
    fleet["a"].call("CONFIG", "SET", "repl-diskless-sync-delay", 3)
    message = refused(fleet.play("backup", fleet_timeout=1))
    back_up(fleet, **advised(message, "gave no snapshot ... with a higher VARIABLE", 60))
    fleet["a"].call("CONFIG", "SET", "repl-diskless-sync-delay", 0)


def test_check_mode_shows_the_plans_and_writes_nothing(fleet):
    run = passed(fleet.play("backup", check=True))
    assert (run.said["Show the plan"], run.changed) == (["a:", "  take a snapshot of this server"], True)
    assert not fleet.backups.exists()
    backup, process = back_up(fleet), info(fleet["a"])["run_id"]
    run = passed(restore(fleet, backup, check=True, **CONSENT))
    assert "  start it on shard-1.rdb, with 2 keys" in run.said["Show the plan"]
    assert (run.changed, info(fleet["a"])["run_id"]) == (True, process)


def rewrite(backup, stored):
    """Replace the snapshot, and make the manifest agree."""
    (backup / "shard-1.rdb").write_bytes(stored)
    manifest = manifest_of(backup)
    manifest["shards"][0] |= {"size": len(stored), "sha256": hashlib.sha256(stored).hexdigest()}
    (backup / "backup.json").write_text(json.dumps(manifest))


DAMAGE = {
    "bytes instead of": lambda backup, stored: (backup / "shard-1.rdb").write_bytes(stored[:-9]),
    "does not have the checksum": lambda backup, stored: (backup / "shard-1.rdb").write_bytes(stored[::-1]),
    "shard-1.rdb is missing": lambda backup, _stored: (backup / "shard-1.rdb").unlink(),
    "backup.json is damaged": lambda backup, _stored: os.truncate(backup / "backup.json", 40),
    "The snapshot does not load": lambda backup, stored: rewrite(backup, stored[:-20]),
}


@pytest.mark.parametrize("words", DAMAGE)
def test_a_damaged_backup_is_refused_with_nothing_touched(fleet, words):
    backup = back_up(fleet)
    DAMAGE[words](backup, (backup / "shard-1.rdb").read_bytes())
    message = untouched(fleet, backup)
    assert words in message
    assert "Use another backup" in message


def test_without_a_backups_name_the_newest_are_listed(fleet):
    backup = back_up(fleet)
    for given in ({}, {"backup_from": "misspelt"}):
        assert says(refused(fleet.play("restore", **given)), "The newest there are VALUE") == backup.name


def test_only_this_fleets_oldest_backups_are_deleted(fleet):
    first = back_up(fleet)
    others = [shutil.copytree(first, first.with_name(name)) for name in (f"other-{first.name}", f"{first.name}.kept")]
    made = []
    for hours in (1, 2, 3):
        with later(hours=hours):
            made.append(back_up(fleet, backup_keep=1))
    assert sorted(fleet.backups.glob("[!.]*")) == sorted([*others, *made[1:]])


@pytest.mark.parametrize("title", ["Take the snapshots", "Fetch"])
def test_a_killed_backup_is_no_backup_and_the_next_one_clears_up(fleet, title):
    fleet.start("backup").until(title)
    assert leftovers(fleet)
    assert list(fleet.backups.glob("[!.]*")) == []
    assert [back_up(fleet)] == list(fleet.backups.glob("[!.]*"))


@pytest.mark.parametrize("side", ["backup_staging_dir", "output_dir"])
def test_a_full_disk_leaves_no_half_backup_and_the_server_takes_writes(fleet, disk, side):
    place = {side: str(disk.path), "backup_keep": 0}
    earlier = back_up(fleet, **place)
    before = sorted(disk.path.rglob("*"))
    fleet["a"].call("SET", "large", os.urandom(5 * 2**20))
    message = refused(fleet.play("backup", **place))
    assert f"There is no room in {disk.path}" in message
    assert (sorted(disk.path.rglob("*")), list(earlier.parent.glob("[!.]*"))) == (before, [earlier])
    assert fleet["a"].call("DEL", "large") == 1
    back_up(fleet, **place)


def test_a_node_without_room_for_the_snapshot_is_not_stopped(fleet, disk):
    backup = back_up(fleet)
    disk.fill()
    assert "Free some space" in untouched(fleet, backup, backup_staging_dir=str(disk.path))
    disk.free()
    passed(restore(fleet, backup, backup_staging_dir=str(disk.path), **CONSENT))


def test_under_become_files_pass_through_the_staging_directory_and_get_their_owner(fleet):
    account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    assert "valkey_output_owner" in refused(fleet.play("backup", output_become=True, output_owner="nobody_here"))
    backup = back_up(fleet, output_become=True, output_owner=account.pw_name)
    assert {path.owner() for path in (fleet.backups, backup, *backup.iterdir())} == {account.pw_name}
    fleet["a"].call("FLUSHALL")
    passed(restore(fleet, backup, output_become=True))
    assert content(fleet["a"]) == DATA


@pytest.mark.usefixtures("with_age")
def test_an_encrypted_backup_opens_with_either_identity_and_no_other(fleet, work):
    recipients = [make_identity(work / name) for name in ("first", "second", "other")][:2]
    run = fleet.start("backup", backup_recipients=recipients).until("Take the snapshots")
    (waiting,) = fleet.staging.glob("*/*")
    assert DATA["one"].encode() not in waiting.read_bytes()
    backup = Path(passed(run.finish()).result["path"])
    by_hand = subprocess.run([AGE, "-d", "-i", work / "first", backup / "shard-1.rdb.age"], capture_output=True)
    assert DATA["one"].encode() in by_hand.stdout

    fleet["a"].call("FLUSHALL")
    assert recipients[0] in untouched(fleet, backup)
    message = untouched(fleet, backup, backup_identity=str(work / "other"))
    for identity in (str(work / "first"), (work / "second").read_text()):
        passed(restore(fleet, backup, **advised(message, "Set VARIABLE to the identity", identity), **CONSENT))
        assert content(fleet["a"]) == DATA


def test_a_missing_age_and_a_mangled_identity_are_named(fleet, work, monkeypatch):
    recipient = make_identity(work / "identity")
    monkeypatch.setenv("PATH", str(work))
    assert "Install the package age" in refused(fleet.play("backup", check=True, backup_recipients=recipient))
    assert "valkey_backup_identity is neither" in refusal(backup_from="any", backup_identity=PLANTED)


def test_a_job_does_not_make_a_backup_that_would_vanish(fleet):
    assert "would vanish" in refused(fleet.play("backup", in_awx=True, output_dir=None))


def audited(fleet, **options):
    run = passed(fleet.play("audit", audit_fail_on="never", audit_metrics_file="/metrics", **options))
    report = json.loads(run.files[f"{fleet.backups}/audit.json"]["content"])
    return run, report, [each["cause"] for each in report["findings"] if each["id"] == "backup-old"]


def test_audit_gives_the_age_of_the_last_backup(fleet):
    (fleet["a"].password_file.parent / "last-backup.json").unlink(missing_ok=True)
    assert audited(fleet)[2] == []
    assert "No node knows of one" in audited(fleet, backup_max_age_hours=24)[2][0]
    backup = back_up(fleet)
    with later(hours=23):
        run, report, causes = audited(fleet, backup_max_age_hours=24)
    assert (report["last_backup"]["time"], causes) == (manifest_of(backup)["time"], [])
    assert f"The last backup is 23 hours old: {backup}" in run.summary
    assert "23 hours ago" in run.files[f"{fleet.backups}/audit.html"]["content"]
    assert 'last_backup_timestamp_seconds{fleet="valkey"} 1' in run.files["/metrics"]["content"]
    with later(hours=24):
        assert manifest_of(backup)["time"] in audited(fleet, backup_max_age_hours=24)[2][0]


def test_the_files_of_format_1_are_read(fleet):
    kept, home = FORMATS / "1/backup", fleet["a"].password_file.parent
    for name in ("last-backup.json", "restore.json"):
        shutil.copy(kept / "node" / name, home)
    assert audited(fleet)[1]["last_backup"]["time"] == manifest_of(kept)["time"]
    assert "A restore was interrupted" in refused(fleet.play("backup"))
    passed(restore(fleet, kept, **CONSENT))
    assert content(fleet["a"]) == {"greeting": "hello"}


def test_a_server_that_does_not_start_on_its_append_only_file_is_restored(stack, version):
    fleet = make_fleet(stack, "a", version, {"appendonly": "yes"})
    host = fleet["a"]
    host.call("SET", "one", "1")
    backup = back_up(fleet)
    host.call("SET", "two", "2")
    host.server.stop()
    (log,) = host.server.directory.glob("appendonlydir/*.incr.aof")
    log.write_bytes(log.read_bytes().replace(b"$3", b"?3"))
    assert "valkey_server_allow_data_loss" in refused(restore(fleet, backup))
    assert "a: loaded 1 of the 1 keys in shard-1.rdb" in passed(restore(fleet, backup, **CONSENT)).summary
    host.call("SET", "three", "3")
    assert fleet.restart(server_allow_restart=True) == ""
    assert content(host) == {"one": "1", "three": "3"}


def test_standalone_servers_get_their_own_snapshots_back_and_new_hosts_get_one_each(stack):
    old = make_fleet(stack, "ab")
    for name in "ab":
        old[name].call("SET", "of", name)
    assert "cannot read b" in refused(old.play("backup", ["a"]))
    backup = back_up(old, output_become=True)
    assert len(manifest_of(back_up(old, fleet_absent=["b"], backup_keep=0))["shards"]) == 1
    for name in "ab":
        old[name].call("FLUSHALL")
    passed(restore(old, backup, limit=["b"]))
    assert [content(old[name]) for name in "ab"] == [{}, {"of": "b"}]

    new = make_fleet(stack, "xa")
    assert "needs the whole fleet" in refused(restore(new, backup, limit=["x"]))
    assert "2 shard(s), and this fleet has 1" in refused(restore(new, backup, fleet_absent=["a"]))
    passed(restore(new, backup, output_become=True))
    assert [content(new[name]) for name in "xa"] == [{"of": "b"}, {"of": "a"}]


@pytest.mark.long
def test_an_older_server_refuses_a_snapshot_that_a_newer_one_takes_from_it(stack):
    older, newer = (make_fleet(stack, "a", version) for version in ("8.1", "9.1"))
    older["a"].call("SET", "one", "1")
    passed(restore(newer, back_up(older)))
    assert content(newer["a"]) == {"one": "1"}
    says(untouched(older, back_up(newer)), "Valkey 8.1.1 cannot load a snapshot of Valkey 9.1 ... Run upgrade")


def test_a_fleet_without_the_backups_databases_or_modules_is_refused_before_anything_stops(stack):
    source, target = make_fleet(stack, "a"), make_fleet(stack, "a", settings={"databases": 5})
    modules = [{"path": str(shutil.copy(server_module(), source.directory)), "args": ["hi"]}]
    assert source.site(server_modules=modules, server_allow_restart=True, **CONSENT) == ""
    source["a"].call("SET", "one", "1")
    source["a"].call("MOVE", "one", 5)
    backup = back_up(source)
    message = untouched(target, backup)
    says(message, "needs 6 databases ... would start with 5. Raise 'databases' in valkey_server_settings, and run site")
    says(message, "had the module greeting, which this one lacks ... take it out of 'modules' in backup.json")
    consent = advised(message, "Add it to valkey_server_modules, and run site with -e VARIABLE=VALUE")

    target.edit(server_extra_settings={"databases": 6})
    assert target.site() == ""
    edited, manifest = shutil.copytree(backup, source.directory / "edited"), manifest_of(backup)
    manifest["shards"][0]["modules"].remove("greeting")
    (edited / "backup.json").write_text(json.dumps(manifest))
    passed(restore(target, edited, check=True))
    assert target.site(server_modules=modules, **consent, **CONSENT) == ""
    passed(restore(target, backup))
    assert info(target["a"])["db5"].startswith("keys=1,")
