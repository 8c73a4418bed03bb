"""Debian's server when it is slow, full or busy."""

import contextlib
import subprocess
import threading

import pytest
from valkey.exceptions import ConnectionError as Refused
from valkey.exceptions import ResponseError

from tests.support import adoption
from tests.support.audit import audit
from tests.support.rotation import assert_refused
from tests.support.servers import wait_until
from tools.engine import SUDO, engine, run

PASSWORD = "canary-app-password"
APP = {"name": "app", "rules": "+@read +@write +@scripting +ping -@dangerous ~app:*", "passwords": [PASSWORD]}
GUEST = {"name": "guest", "profile": "probe", "passwords": ["canary-guest-password"]}
KEYS = 1000
PRESET = "/run/systemd/system-preset/00-keyfleet.preset"


@pytest.fixture(scope="module", autouse=True)
def server(fleet):
    adoption.begin(fleet, "busy", ["node1"], "mkdir /srv/valkey")
    fleet.shell("node1", "mount -t tmpfs -o size=2m tmpfs /srv/valkey", privileged=True)
    fleet.variables.update(valkey_acl_users=[APP, GUEST], valkey_server_data_dir="/srv/valkey")
    yield
    fleet.power_off("node1")


def count_keys(fleet):
    return int(fleet.call("node1", "app", PASSWORD, "DBSIZE"))


def crash(fleet):
    process = fleet.info("node1")["run_id"]
    fleet.shell("node1", "systemctl kill --signal=KILL valkey-server")
    wait_until(lambda: process not in fleet.shell("node1", "keyfleet-cli info", check=False), "its end")
    fleet.await_server("node1")


@contextlib.contextmanager
def full_disk(fleet):
    fleet.shell("node1", "! head -c 3m /dev/zero >/srv/valkey/filler")
    try:
        yield
    finally:
        fleet.shell("node1", "rm /srv/valkey/filler")


@contextlib.contextmanager
def every_slot_taken(fleet):
    """Yield the connections of app that fill maxclients."""
    fleet.cli("node1", "config set maxclients 20")
    clients = []
    try:
        with contextlib.suppress(Refused):
            while len(clients) <= 20:
                clients.append(fleet.client("node1", "app", PASSWORD))
                clients[-1].ping()
        yield clients
    finally:
        for client in clients:
            client.close()
        fleet.cli("node1", "config set maxclients 1000")


def test_a_failed_install_leaves_no_preset(fleet):
    fleet.shell("node1", """echo 'DPkg::Pre-Invoke {"false";};' >/etc/apt/apt.conf.d/broken""")
    fleet.play("site", code=2)
    left = fleet.shell("node1", f"ls {PRESET}", check=False)
    fleet.shell("node1", "rm /etc/apt/apt.conf.d/broken")
    fleet.play("site")
    fleet.play("issue_client", valkey_output_dir=str(fleet.bundle))
    fleet.call("node1", "app", PASSWORD, "MSET", *(word for key in range(KEYS) for word in (f"app:{key}", "x")))
    fleet.cli("node1", "save")
    assert left == ""


def test_another_program_is_left_to_upgrade_and_a_second_service_is_refused(fleet):
    moved = {"valkey_server_install": False, "valkey_server_bin_dir": "/opt/valkey/bin"}
    assert "is installed in /opt/valkey/bin, and the server still runs" in fleet.play("site", "--check", **moved).text
    result = fleet.play("site", code=2, **moved, valkey_server_service="other")
    assert "cannot move a server that it has set up" in result.failure
    assert result.changed == set()
    assert fleet.shell("node1", "systemctl cat other", check=False) == ""
    assert count_keys(fleet) == KEYS


def test_on_a_full_disk_appendonly_stays_off_and_site_says_that_writes_are_refused(fleet):
    with full_disk(fleet):
        assert "No space left" in fleet.play("site", code=2, valkey_server_settings={"appendonly": True}).failure
        fleet.cli("node1", "bgsave")
        wait_until(lambda: fleet.info("node1")["rdb_last_bgsave_status"] == "err", "the save to fail")
        assert "refuses writes with MISCONF" in fleet.play("site").text
        crash(fleet)
    assert count_keys(fleet) == KEYS


def test_a_crash_just_after_appendonly_was_turned_on_loses_nothing(fleet):
    fleet.cli("node1", "config set rdb-key-save-delay 8000")
    fleet.variables["valkey_server_settings"] = {"appendonly": True}
    fleet.play("site")
    crash(fleet)
    assert (count_keys(fleet), fleet.info("node1")["aof_enabled"]) == (KEYS, "1")


@pytest.mark.parametrize(("limit", "load"), [(3, 8), pytest.param(90, 110, marks=pytest.mark.long)])
def test_a_load_that_outlasts_systemds_timeout_is_finished(fleet, limit, load):
    fleet.set_systemd_timeouts("node1", limit)
    delay = f"key-load-delay {load * 1000}\\nloading-process-events-interval-bytes 1024"
    fleet.shell("node1", f"cp -p /etc/valkey/valkey.conf /root; printf '{delay}\\n' >>/etc/valkey/valkey.conf")
    try:
        failure = fleet.play("restart", code=2, valkey_fleet_timeout=1).failure
        assert "valkey_fleet_timeout" in failure
        wait_until(lambda: fleet.shell("node1", "keyfleet-cli ping", check=False) == "PONG", "the load", load + 20)
        assert count_keys(fleet) == KEYS
        fleet.play("restart", valkey_fleet_timeout=load + 60)
        assert count_keys(fleet) == KEYS
    finally:
        fleet.shell("node1", "cp -p /root/valkey.conf /etc/valkey; systemctl reset-failed")
        fleet.shell("node1", "systemctl restart valkey-server")


def test_a_server_that_refused_to_stop_is_named_and_restarts_once_it_can_save(fleet):
    fleet.cli("node1", "config set save '3600 1'")
    mode = fleet.shell("node1", "stat -c %a /srv/valkey")
    fleet.shell("node1", "chmod a-w /srv/valkey; systemctl restart --no-block valkey-server")
    try:
        wait_until(lambda: "can't exit" in fleet.shell("node1", "tail /var/log/valkey/valkey-server.log"), "a refusal")
    finally:
        fleet.shell("node1", f"chmod {mode} /srv/valkey")
    before = fleet.info("node1")["run_id"]
    fleet.cli("node1", "save")
    assert "refused to stop" in fleet.play("site").text
    fleet.play("restart")
    assert (count_keys(fleet), fleet.info("node1")["run_id"] != before) == (KEYS, True)


def test_a_long_script_is_named_and_the_advice_ends_it(fleet):
    def loop():
        with contextlib.suppress(ResponseError), fleet.client("node1", "app", PASSWORD) as client:
            client.connection_pool.connection_kwargs["socket_timeout"] = 120
            client.eval("while true do end", 0)

    fleet.cli("node1", "config set busy-reply-threshold 100")
    script = threading.Thread(target=loop)
    script.start()
    try:
        wait_until(lambda: "BUSY" in fleet.shell("node1", "keyfleet-cli ping 2>&1", check=False), "the script")
        failure = fleet.play("site", code=2).failure
    finally:
        fleet.shell("node1", "sudo keyfleet-cli script kill")
        script.join()
    assert "is busy with a script" in failure
    assert "'sudo keyfleet-cli script kill'" in failure
    assert fleet.play("site").changed == set()


def test_at_maxclients_revoke_takes_the_first_free_slot_and_site_warns_before(fleet):
    with every_slot_taken(fleet) as clients:
        assert "has reached maxclients" in fleet.play("revoke", code=2, valkey_acl_username="guest").text
        threading.Timer(1, clients[0].close).start()
        assert fleet.cli("node1", "ping") == "PONG"
        fleet.play("revoke", valkey_acl_username="guest")
        assert "clients-near-limit" in audit(fleet)
    assert_refused(fleet, ["node1"], "guest", GUEST["passwords"][0])


@pytest.mark.long
def test_at_maxclients_the_advised_command_cuts_an_application_off(fleet):
    process = run(*engine(), "inspect", "--format={{.State.Pid}}", fleet.hosts.containers["node1"])
    application = fleet.address("node1").rsplit(".", 1)[0] + ".1"
    with every_slot_taken(fleet):
        advice = "ss -K dst CLIENT_ADDRESS sport = :PORT"
        assert f"'sudo {advice}'" in fleet.play("site", code=2).failure
        # The hosts have no ss, and no right to end a connection.
        command = advice.replace("CLIENT_ADDRESS", application).replace("PORT", "6379").split()
        subprocess.run([*SUDO, "nsenter", "--target", process, "--net", *command], check=True, capture_output=True)
        assert fleet.play("site").changed == set()
