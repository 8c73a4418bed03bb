"""The parsers of backup and restore, how a file crosses SSH, and what an AWX job may name."""

import io
import json

import pytest
from ansible.errors import AnsibleError
from ansible.playbook.play_context import PlayContext
from ansible.plugins.loader import connection_loader
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.module_utils._backup import cluster_file
from ansible_collections.keyfleet.valkey.plugins.module_utils._backup.manifest import Manifest
from ansible_collections.keyfleet.valkey.plugins.module_utils._backup.sync import SyncError, read_snapshot
from ansible_collections.keyfleet.valkey.plugins.module_utils._cluster.slots import split
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._executor.transfers import streaming
from tests.support.formats import FORMATS
from tests.support.playbook import run_playbook
from tools.collection import ROOT

DOCUMENT = json.loads((FORMATS / "1/backup/backup.json").read_text())
SHARD = DOCUMENT["shards"][0]
VALUES = st.recursive(st.none() | st.booleans() | st.integers() | st.text(max_size=5), st.lists, max_leaves=4)
NODES = """\
aa 10.0.0.1:0@16379,,tls-port=6379 master - 0 0 1 connected 0-99 101 [100-<-bb]
bb 10.0.0.2:0@16379,,tls-port=6379 master - 0 0 2 connected 100 102-16383
cc 10.0.0.3:0@16379,,tls-port=6379 myself,slave aa 0 0 1 connected
vars currentEpoch 2 lastVoteEpoch 0
"""


def of_a_cluster(*slots):
    shards = [{**SHARD, "file": f"shard-{number}.rdb", "slots": each} for number, each in enumerate(slots)]
    return {**DOCUMENT, "mode": "cluster", "shards": shards}


@given(st.sampled_from([*DOCUMENT, *SHARD, "databases", "modules"]), VALUES)
def test_a_manifest_with_any_value_is_refused_by_a_fields_name_or_can_be_stored_again(name, value):
    document = {**DOCUMENT, name: value} if name in DOCUMENT else {**DOCUMENT, "shards": [{**SHARD, name: value}]}
    try:
        manifest = Manifest.of(document)
    except ValueError as error:
        refused = str(error)
    else:
        refused = name
        assert Manifest.of(json.loads(manifest.encode())) == manifest
    assert refused == name


@pytest.mark.parametrize("file", ["../shard-1.rdb", "/etc/shadow", "shard-1.rdb\n", ""])
def test_a_manifest_names_no_file_outside_its_directory(file):
    with pytest.raises(ValueError, match="file"):
        Manifest.of({**DOCUMENT, "shards": [{**SHARD, "file": file}]})


@given(st.integers(2, 20), st.data())
def test_a_clusters_manifest_has_every_slot_once(shards, data):
    slots = [[each] for each in split(shards)]
    assert len(Manifest.of(of_a_cluster(*slots)).shards) == shards
    slots[data.draw(st.integers(0, shards - 1))][0][data.draw(st.integers(0, 1))] += data.draw(st.sampled_from([-1, 1]))
    with pytest.raises(ValueError, match="slots"):
        Manifest.of(of_a_cluster(*slots))


def test_only_a_shards_primary_is_given_its_slots():
    assert cluster_file.membership(NODES) == cluster_file.Membership("cc", "aa", [], ["aa", "bb"])
    edited = cluster_file.with_slots(NODES, {"aa": [[0, 4], [9, 9]], "cc": [[0, 4], [9, 9]], "bb": [[5, 8]]})
    assert edited == NODES.replace("0-99 101 [100-<-bb]", "0-4 9").replace("100 102-16383", "5-8")


@given(st.lists(st.sampled_from([*NODES.split(), "\n", "99999", "["]), max_size=30).map(" ".join))
def test_any_cluster_file_describes_a_node_or_none(text):
    found = cluster_file.membership(text)
    assert found is None or (found.id in found.owners or not found.slots)


class Trickle(io.BytesIO):
    def __init__(self, content, most):
        super().__init__(content)
        self.most = most

    def read1(self, size):
        return super().read1(min(size, self.most))


@given(st.binary(min_size=1, max_size=200), st.integers(1, 90), st.booleans(), st.data())
def test_a_snapshot_arrives_whole_in_pieces_of_any_size_or_not_at_all(snapshot, most, marked, data):
    mark = b"0123456789" * 4
    sent = b"\n\n" + (
        b"$EOF:%s\r\n%s%s" % (mark, snapshot, mark) if marked else b"$%d\r\n%s" % (len(snapshot), snapshot)
    )
    assert b"".join(read_snapshot(Trickle(sent, most))) == snapshot
    with pytest.raises(SyncError):
        list(read_snapshot(Trickle(sent[: data.draw(st.integers(0, len(sent) - 1))], most)))


@pytest.mark.parametrize(("method", "tried"), [("smart", "sftp scp"), ("piped", "sftp scp"), ("scp", "scp")])
def test_a_transfer_that_fails_never_falls_back_on_a_pipe(work, method, tried):
    """Each of the three programs only notes that it was run."""
    programs = {f"ansible_{name}_executable": work / name for name in ("ssh", "sftp", "scp")}
    for path in programs.values():
        path.write_text(f"#!/bin/sh\necho {path.name} >>{work}/tried\nexit 1\n")
        path.chmod(0o755)
    ssh = connection_loader.get("ssh", PlayContext())
    options = {"ansible_host": "127.0.0.1", "ansible_ssh_transfer_method": method, "ansible_ssh_args": ""}
    ssh.set_options(var_options={**options, **{name: str(path) for name, path in programs.items()}})
    with pytest.raises(AnsibleError):
        streaming(ssh, ssh.fetch_file)("/remote", str(work / "local"))
    assert (work / "tried").read_text().split() == tried.split()
    assert ssh.get_option("ssh_transfer_method") == method


@pytest.mark.parametrize(("answer", "passes"), [(DOCUMENT["name"], True), ("../other/backup", False)])
def test_a_jobs_answer_is_a_name_and_no_path(work, answer, passes):
    wrapper = ROOT / "awx/project/valkey/restore.yml"
    done = run_playbook(work, "-i", "localhost,", wrapper, "-e", f"valkey_backup_from={answer}")
    assert ("is not a backup's name" not in done.stdout, "PLAY [Check the target]" in done.stdout) == (passes, passes)
