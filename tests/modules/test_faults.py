"""Each writing module killed at each of its effects, and with each of its writes failing."""

import errno
import os
from functools import partial

import pytest

from tests.support import fault_cases as cases
from tests.support.faults import Fork, before_effect, fail_everywhere, fail_saves, kill_everywhere, scene_of
from tests.support.modules import run

WRITING = [
    cases.users_in_an_acl_file,
    cases.users_in_lines,
    cases.overlap,
    cases.settings_with_tls,
    cases.transport_added,
    cases.transport_removed,
    cases.replica_joins,
    cases.sentinel_stopped,
    cases.node_first_run,
    cases.operator_add,
    cases.operator_abort,
    cases.node_settles,
    cases.certificate_renewed,
    cases.store_created,
    cases.ca_added,
    cases.password_added,
]


@pytest.mark.parametrize("case", [*WRITING, cases.users_of_a_sentinel, cases.sentinel_running, cases.trial])
def test_a_call_killed_at_any_effect_locks_nobody_out_and_is_finished_by_the_next(case):
    kill_everywhere(case)


@pytest.mark.parametrize("case", WRITING)
def test_any_failed_write_is_explained_and_finished_by_the_next_call(case):
    fail_everywhere(case)


@pytest.mark.parametrize(
    "case",
    [cases.users_with_a_lost_acl_file, cases.users_of_a_sentinel, cases.sentinel_running, cases.stock_monitor_dropped],
)
def test_a_save_that_fails_in_the_server_is_explained_and_finished_by_the_next_call(case):
    with scene_of(case) as scene:
        result = Fork(scene.module, scene.options, partial(fail_saves, scene.servers[0])).result()
        assert result["changed"]
        assert f"cannot write {scene.work}" in result["msg"]
        assert "Its log has the cause" in result["msg"]
        scene.usable()
        scene.finish()


@pytest.mark.parametrize("case", [cases.users_in_lines, cases.settings_with_tls])
def test_a_read_only_file_system_is_named_before_the_live_change(case):
    def read_only():
        real = os.access
        os.access = lambda path, wanted: not wanted & os.W_OK and real(path, wanted)
        os.statvfs = lambda _: os.statvfs_result((1,) * 8 + (os.ST_RDONLY, 255))

    with scene_of(case) as scene:
        result = Fork(scene.module, scene.options, read_only).result()
        assert "valkey.conf: Read-only file system. Mount" in result["msg"]
        assert not result.get("changed")


def test_a_follow_killed_after_its_change_of_role_still_drops_the_old_clients():
    with scene_of(cases.replica_joins) as scene:
        server = scene.servers[-1]
        run(scene.module, **scene.options)
        with server.client() as client:
            number = client.execute_command("CLIENT", "ID")
            server.call("CLIENT", "PAUSE", 60000, "WRITE")
            assert run(scene.module, **scene.options, follow=True)["changed"]
            assert not server.call("CLIENT", "LIST", "ID", number)


def test_a_full_disk_leaves_a_client_s_key_with_its_certificate():
    def full(path):
        assert path.name.startswith(".client.crt")
        raise OSError(errno.ENOSPC, "No space left on device")

    with scene_of(cases.bundle_renewed) as scene:
        result = Fork(scene.module, scene.options, partial(before_effect, 2, full)).result()
        assert "client.crt: No space" in result["msg"]
        scene.done()
        scene.finish()
