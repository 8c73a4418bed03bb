"""Fleets on loopback that are backed up and restored, and what a client sees of their data."""

import json
import subprocess
from pathlib import Path

from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import parse_info
from tests.support.playbooks_in_process import Fleet
from tests.support.servers import BUILDS, free_port, wait_until
from tools.peers import AGE

CONSENT = {"server_allow_data_loss": True}
AT_ONCE = {"repl-diskless-sync": "yes", "repl-diskless-sync-delay": 0}


def make_fleet(stack, names, version=None, settings=None, **variables):
    """Return a running fleet, whose backups are in its ``backups`` and whose files wait in its ``staging``."""
    fleet = stack.enter_context(Fleet())
    fleet.backups, fleet.staging = fleet.directory / "backups", fleet.directory / "staging"
    fleet.staging.mkdir()
    mode = variables.get("topology_mode")
    fleet.sentinel_set(names[:-1], witnesses=names[-1]) if mode == "sentinel" else fleet.new(names)
    fleet.edit(variables, server_settings={**AT_ONCE, **(settings or {})})
    fleet.edit(output_dir=str(fleet.backups), backup_staging_dir=str(fleet.staging))
    for host in fleet.hosts.values():
        host.machine = host.name
        host.variables |= {"topology_bus_port": free_port()} if mode == "cluster" else {}
        if version:
            host.variables["server_bin_dir"] = str(BUILDS / version / "bin")
            host.server.executable = BUILDS / version / "bin/valkey-server"
    error = fleet.site()
    assert not error, error
    return fleet


def back_up(fleet, **options):
    """Return the new backup's directory."""
    run = fleet.play("backup", **options)
    assert not run.error, run.error
    return Path(run.result["path"])


def restore(fleet, backup, **options):
    return fleet.play("restore", backup_from=str(backup), **options)


def manifest_of(backup):
    return json.loads((backup / "backup.json").read_text())


def info(host):
    return parse_info(host.call("INFO"))


def content(host):
    """Return all keys and values that a server has."""
    with host.server.client("keyfleet-operator", host.password_file.read_text().strip()) as client:
        if info(host)["cluster_enabled"] == "1":
            client.execute_command("READONLY")
        return {key: client.execute_command("GET", key) for key in client.execute_command("KEYS", "*")}


def await_content(hosts, wanted):
    for host in hosts:
        wait_until(lambda host=host: content(host) == wanted, f"the data on {host.name}")


def leftovers(fleet):
    """Return what a run may have on disk only while it works."""
    patterns = ("staging/*", "backups/.*.partial", "*/.restore-*", "*/keyfleet/default/server/restore.json")
    return [path for pattern in patterns for path in fleet.directory.glob(pattern)]


def make_identity(path):
    """Write a new identity of age, and return its recipient."""
    keygen = AGE.with_name("age-keygen")
    subprocess.run([keygen, "-o", path], check=True, capture_output=True)
    return subprocess.run([keygen, "-y", path], check=True, capture_output=True, text=True).stdout.strip()
