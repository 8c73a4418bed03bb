"""Two calls at once: the second starts while the first stands before one of its effects."""

import os
import select
import signal
import time
from functools import partial

import pytest

from tests.support import fault_cases as cases
from tests.support.faults import Fork, before_effect, sample, scene_of
from tests.support.modules import _run, run
from tests.support.pki import sha
from tests.support.servers import wait_until


def overtake(scene, number, rival):
    """Return whether the first call had that many effects. It goes on once the rival has ended or waits for a lock."""
    (stands, say_stands), (goes, say_go) = os.pipe(), os.pipe()

    def stand(_):
        os.write(say_stands, b".")
        select.select([goes], [], [], 20)

    def report_waits():
        sleep = time.sleep
        time.sleep = lambda _: (os.write(say_go, b"."), sleep(0.002))

    first = Fork(scene.module, scene.options, partial(before_effect, number, stand))
    os.close(say_stands)
    reached = bool(os.read(stands, 1))
    results = [Fork(scene.module, rival, report_waits).result()]
    os.write(say_go, b".")
    results.append(first.result())
    for descriptor in (stands, goes, say_go):
        os.close(descriptor)
    assert [result["msg"] for result in results if result.get("failed")] == []
    return reached


@pytest.mark.parametrize(
    ("case", "rival"),
    [
        (cases.users_in_an_acl_file, {"users": [{"name": "other", "rules": "+ping", "passwords": ["other"]}]}),
        (cases.settings_with_tls, {"content": None, "settings": {"maxmemory": "1gb"}}),
        (cases.node_first_run, {}),
        (cases.operator_add, {}),
        (cases.store_created, {}),
        (cases.password_added, {"name": "other", "step": None, "generate": True}),
    ],
)
def test_both_calls_succeed_and_neither_s_change_is_lost(case, rival):
    for number in sample(2, 7):
        with scene_of(case) as scene:
            second = {name: value for name, value in {**scene.options, **rival}.items() if value is not None}
            reached = overtake(scene, number, second)
            for options in (scene.options, second):
                assert not run(scene.module, check=True, **options)["changed"], number
            scene.usable()
            scene.done()
        if not reached:
            break


def test_an_install_spares_the_files_that_a_rival_has_just_installed():
    with scene_of(cases.make_store) as scene:
        trust = (scene.work / "store/ca.crt").read_text()
        first, second = (cases.request(scene, trust) for _ in range(2))
        used = run("valkey_tls_node", **first)["files"]
        assert run("valkey_tls_node", **second)["files"] != used
        cases.is_pair(used["certificate"], used["key"])


def test_a_trial_does_not_bring_back_a_password_that_was_revoked_meanwhile():
    with scene_of(cases.trial) as scene:
        (server,) = scene.servers

        def revoke(_):
            cases.as_admin(server, "ACL", "SETUSER", "app", "resetpass")

        def revoke_while_watching():
            time.sleep = revoke

        Fork(scene.module, {**scene.options, "watch_seconds": 0.2}, revoke_while_watching).result()
        cases.shut_out(server, "app", "old")


@pytest.mark.parametrize(
    ("module", "rival", "refused"),
    [
        ("valkey_acl_user", {"name": "app", "rules": "+ping", "passwords": ["new"]}, True),
        ("valkey_acl_user", {"name": "app", "rules": "+ping", "passwords": ["old", "new"]}, True),
        ("valkey_acl_rotation", {"users": [{"name": "app", "keep_hashes": [sha("new")]}], "watch_seconds": 1}, True),
        ("valkey_acl_user", {"name": "app", "enabled": False}, False),
    ],
    ids=["remove", "restore", "second trial", "lock out"],
)
def test_during_a_trial_a_rival_may_only_lock_the_user_out(module, rival, refused):
    with scene_of(cases.trial) as scene:
        (server,) = scene.servers
        trial = Fork(scene.module, {**scene.options, "watch_seconds": 20})
        try:
            wait_until(lambda: len(cases.as_admin(server, "ACL", "GETUSER", "app")[3]) == 1, "the trial")
            result = _run(module, {**server.login, **cases.ADMIN, **rival}, False)
        finally:
            os.kill(trial.pid, signal.SIGTERM)
            trial.result()
        assert ("Another run is testing" in result.get("msg", "")) is refused, result
        scene.usable() if refused else cases.shut_out(server, "app", "new")
