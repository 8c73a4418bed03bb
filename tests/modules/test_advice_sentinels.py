"""The advice about a set's Sentinels is followed on real ones, and the data is still there."""

import contextlib
import copy
import subprocess
from unittest import mock

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._inspection import host as inspected
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory.context import Context
from tests.support import declare
from tests.support.advice import says
from tests.support.playbooks_in_process import AS_A_SERVICE, Fleet, passed
from tests.support.servers import free_port


def give_a_sentinel(host):
    """Make the host a machine of its own, whose stand-in for systemd also runs a Sentinel. Return that."""
    sentinel, of_server, as_this_machine = copy.copy(host.server), host.systemctl, host.as_this_machine
    sentinel.conf, sentinel.socket = (sentinel.directory / f"sentinel.{suffix}" for suffix in ("conf", "sock"))
    sentinel.arguments = ["--sentinel"]

    def systemctl(verb, *arguments):
        if not arguments or "sentinel" not in arguments[-1]:
            return of_server(verb, *arguments)
        if verb in ("stop", "restart"):
            sentinel.stop()
        if verb in ("start", "restart"):
            sentinel.start(**AS_A_SERVICE)
        active = sentinel.process and sentinel.process.poll() is None
        return f"UnitFileState=enabled\nActiveState={'active' if active else 'inactive'}"

    @contextlib.contextmanager
    def as_its_own_machine():
        with as_this_machine(), mock.patch.object(inspected, "machine_id", return_value=host.name):
            yield

    def own_spec(variables, spec=host.spec):
        """Other specs are all read as those of 'a', and would have a Sentinel only if that has one."""
        with mock.patch.object(declare, "Context", lambda _name, *rest: Context(host.name, *rest)):
            return spec(variables)

    host.systemctl, host.as_this_machine, host.spec = systemctl, as_its_own_machine, own_spec
    host.variables["topology_sentinel_port"] = free_port()
    return sentinel


@pytest.fixture
def fleet(monkeypatch):
    monkeypatch.setattr(declare, "GROUPS", {"all": list("abcd"), "valkey": list("abcd")})
    with Fleet() as fleet, contextlib.ExitStack() as cleanup:
        fleet.new("abcd", topology_mode="sentinel", server_settings={"repl-diskless-sync": "no"})
        fleet.sentinels = {name: give_a_sentinel(host) for name, host in fleet.hosts.items()}
        for sentinel in fleet.sentinels.values():
            cleanup.callback(sentinel.kill)
        yield fleet


def test_sentinels_are_moved_and_restarted_as_the_refusals_say(fleet):
    fleet.edit(topology_sentinels=list("abcd"), topology_sentinel_quorum=2)
    assert fleet.site() == ""
    fleet["a"].call("SET", "key", "kept")

    fleet.edit(topology_sentinels=list("bcd"))
    command = says(
        fleet.site(), "a: A Sentinel runs here ... stop and disable its service, and send COMMAND to the others"
    )
    fleet.sentinels["a"].stop()
    for name in "bcd":
        assert ask(fleet[name], *command.split(), "*") == "1"
    assert fleet.site() == ""

    says(fleet.restart(["a"]), "Include a host with a Sentinel in the run")
    passed(fleet.play("restart", ["a", "b"], check=True))

    fleet.sentinels["d"].stop()
    fleet.edit(fleet_absent=["d"])
    message = fleet.restart()
    sentinel = fleet.sentinels[says(message, "stop the Sentinel on VALUE and run site")]
    before = sentinel.process
    sentinel.stop()
    assert fleet.site() == ""
    assert sentinel.process is not before
    assert fleet["b"].call("GET", "key") == "kept"


def ask(host, *command):
    cli = host.server.directory / "keyfleet/default/sentinel/cli"
    return subprocess.run([cli, *command], capture_output=True, text=True, check=True).stdout.strip()
