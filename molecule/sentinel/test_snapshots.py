"""backup and restore over SSH and sudo, on a Sentinel set. tests/modules has the other topologies and the refusals."""

import re
import subprocess
import sys

import pytest

from tests.support.backups import make_identity, manifest_of
from tests.support.servers import wait_until

NODES = ["node1", "node2", "node3"]
MIB = 2**20
USUAL_KEYS = 20_000
"""Of 1 KiB each."""
# Runs Python with its arguments, and notes the peak memory of the largest process below it, in KiB.
MEASURE = """#!{python}
import resource, subprocess, sys
code = subprocess.call([sys.executable, *sys.argv[1:]])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=open("{notes}", "a"))
sys.exit(code)
"""


@pytest.fixture(scope="module")
def encryption(fleet):
    """The variables with which a backup is encrypted, and opened again."""
    for node in NODES:
        fleet.shell(node, "apt-get update; apt-get install -y age")
    identity = fleet.directory / "identity"
    identity.unlink(missing_ok=True)
    recipient = make_identity(identity)
    fleet.secrets.add(re.search(r"AGE-SECRET-KEY-(\w+)", identity.read_text())[1])
    return {"valkey_backup_recipients": [recipient], "valkey_backup_identity": str(identity)}


def primary(fleet):
    (node,) = (node for node in NODES if fleet.info(node)["role"] == "master")
    return node


def assert_nothing_is_left(fleet):
    find = "find /var/tmp /var/lib/valkey -maxdepth 1 -name 'keyfleet-*' -o -name '.restore-*'"
    assert [fleet.shell(node, find) for node in NODES] == [""] * 3


def test_an_encrypted_backup_brings_the_set_back_after_flushall(fleet, encryption, tmp_path):
    leader = primary(fleet)
    fleet.cli(leader, "set kept canary-in-the-data")
    keys = fleet.cli(leader, "dbsize")
    fleet.play("backup", valkey_output_dir=str(tmp_path), **encryption)
    (backup,) = tmp_path.iterdir()
    (shard,) = manifest_of(backup)["shards"]
    assert (shard["host"] != leader, str(shard["keys"])) == (True, keys)
    assert (backup / shard["file"]).read_bytes().startswith(b"age-encryption.org/")

    fleet.cli(leader, "flushall")
    fleet.cli(leader, "set newer x")
    fleet.play("restore", valkey_backup_from=str(backup), valkey_server_allow_data_loss=True, **encryption)
    for node in NODES:
        assert (fleet.cli(node, "dbsize"), fleet.cli(node, "get kept")) == (keys, "canary-in-the-data")
        assert fleet.cli(node, "--sentinel sentinel get-master-addr-by-name orders").split()[0] == f"{leader}.test"
    assert primary(fleet) == leader
    assert fleet.shell(leader, "grep -l newer /var/lib/valkey/before-restore-*/dump.rdb")
    assert_nothing_is_left(fleet)


def fill(fleet, keys):
    script = "for i = ARGV[1], ARGV[1] + 9999 do redis.call('set', 'fill:' .. i, string.rep('x', 1024)) end"
    leader = primary(fleet)
    for first in range(0, keys, 10_000):
        fleet.cli(leader, f'eval "{script}" 0 {first}')
    for node in NODES:
        fleet.cli(node, "config set rdbcompression no")


@pytest.mark.long
def test_a_full_disk_on_another_host_leaves_no_half_backup(fleet):
    fill(fleet, USUAL_KEYS)
    mount = "mkdir -p /srv/small; mount -t tmpfs -o size=8m,mode=1777 tmpfs /srv/small"
    fleet.shell("node3", mount, privileged=True)
    run = fleet.play("backup", code=2, valkey_output_host="node3", valkey_output_dir="/srv/small")
    assert "There is no room in /srv/small" in run.failure
    assert fleet.shell("node3", "ls -A /srv/small") == ""
    assert_nothing_is_left(fleet)


def peaks(fleet, playbook, **variables):
    """Return the most memory that one process took on the controller, and on any host."""
    measure, notes = fleet.directory / "measure", fleet.directory / "peak"
    measure.write_text(MEASURE.format(python=sys.executable, notes=notes))
    for node in NODES:
        setup = "cat >/usr/local/bin/measure; chmod 755 /usr/local/bin/measure; install -m 666 /dev/null /srv/peak"
        fleet.shell(node, setup, stdin=MEASURE.format(python="/usr/bin/python3", notes="/srv/peak"))
    hosts = {node: {"ansible_python_interpreter": "/usr/local/bin/measure"} for node in NODES}
    command = fleet.command(playbook, hosts=hosts, **variables)
    command["args"][:0] = [sys.executable, measure]
    done = subprocess.run(**command, stdout=subprocess.PIPE, timeout=600)
    (fleet.directory / "last.log").write_text(done.stdout)
    assert done.returncode == 0, done.stdout[-3000:]
    on_hosts = [int(each) for node in NODES for each in fleet.shell(node, "cat /srv/peak").split()]
    return int(notes.read_text().split()[-1]) * 1024, max(on_hosts) * 1024


@pytest.mark.long
def test_memory_does_not_grow_with_ten_times_the_data_on_its_way_through_another_host(fleet, encryption):
    variables = {"valkey_output_host": "node3", "valkey_output_become": True, "valkey_backup_keep": 0, **encryption}
    measured = []
    for keys in (USUAL_KEYS, 10 * USUAL_KEYS):
        fill(fleet, keys)
        backing_up = peaks(fleet, "backup", **variables)
        size, path = fleet.shell("node3", "du -sb /root/.valkey/valkey.backups/*").split()
        assert int(size) > keys * 1024
        fleet.cli(primary(fleet), "flushall")
        wait_until(lambda: [fleet.cli(node, "dbsize") for node in NODES] == ["0"] * 3, "the replicas to be empty")
        measured.append(
            [*backing_up, *peaks(fleet, "restore", valkey_backup_from=path.rpartition("/")[2], **variables)]
        )
        assert all(int(fleet.cli(node, "dbsize")) >= keys for node in NODES)
        print(f"{int(size) // MIB} MiB of data: peaks of {[each // MIB for each in measured[-1]]} MiB")
    assert max(large - usual for usual, large in zip(*measured)) < 10 * MIB
    fleet.cli(primary(fleet), "flushall")
    assert_nothing_is_left(fleet)
