"""The campaign's hosts, and the fleets that it makes on them."""

import json
import shutil
from pathlib import Path

from tests.support import adoption
from tests.support.adoption import SHARED, by_hand, on_each
from tests.support.fleet import Fleet
from tests.support.servers import wait_until
from tests.torture.clients import FLEETS, HOSTS, NODES, PLAIN_PORTS, SET
from tests.torture.disks import Disk
from tools.hosts import Hosts

UNITS = "valkey-server valkey-sentinel"
KEPT = "etc/valkey etc/keyfleet etc/systemd/system usr/local"
WIPE = f"""
    for how in 'stop --no-block' 'kill --signal=KILL' stop reset-failed; do systemctl $how {UNITS} || true; done
    for unit in {UNITS}; do systemctl disable $unit || true; done
    rm -rf /var/lib/valkey/*.rdb /var/lib/valkey/appendonlydir /var/lib/valkey/nodes.conf
    rm -rf /var/lib/valkey/appendonly.aof /var/lib/valkey/before-restore-*
    rm -rf /etc/systemd/system/valkey-*.d /usr/local/bin/keyfleet-cli
    rm -f /usr/lib/python3/dist-packages/fault.pth
    nft delete table ip cut || true
    find /etc/valkey /etc/keyfleet -mindepth 1 -delete
"""
STOCK_FILES = f"""
    for package in {UNITS}; do dpkg --fsys-tarfile /srv/packages/${{package}}_*.deb | tar x -C / ./etc/valkey; done
    chown -R valkey:valkey /etc/valkey; chmod 640 /etc/valkey/*; systemctl daemon-reload
"""
INSTALL = f"""
    printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d
    apt-get update; apt-get install -y {UNITS}; rm /usr/sbin/policy-rc.d
"""
BY_HAND = f"""
    cd /etc/valkey
    printf '%s\\n' 'bind 0.0.0.0' 'requirepass {SHARED}' 'masterauth {SHARED}' 'appendonly yes' \\
        'repl-diskless-sync-delay 0' >>valkey.conf
    [ $(hostname) = node1 ] || echo 'replicaof PRIMARY 6379' >>valkey.conf
    sed -i '/^sentinel .* mymaster /Id' sentinel.conf
    printf 'sentinel %s\\n' 'monitor {SET} PRIMARY 6379 2' 'auth-pass {SET} {SHARED}' \\
        'down-after-milliseconds {SET} 5000' 'failover-timeout {SET} 10000' >>sentinel.conf
    systemctl enable {UNITS}; systemctl start valkey-server
"""


class Rig:
    """A fleet is made once. After that it is put back from a snapshot of its files, without its data."""

    def __init__(self):
        self.hosts = Hosts("torture")
        self.disks = {name: Disk(self.hosts.directory / "disks" / name) for name in (*HOSTS, "store")}

    def up(self):
        volumes = {}
        for name, disk in self.disks.items():
            disk.mount()
            if name in HOSTS:
                volumes[name] = {disk.path / part: f"/etc/{part}" for part in ("valkey", "keyfleet")}
                for directory in volumes[name]:
                    directory.mkdir(exist_ok=True)
        self.hosts.up(len(HOSTS), volumes)
        self.fleet = Fleet("torture")
        self.fleet.store = self.disks["store"].path / "valkey"

    def down(self):
        for disk in self.disks.values():
            disk.unmount()
        self.hosts.down()

    def provide(self, name):
        """Replace whatever runs on the hosts by this fleet, even after a fault that was not healed."""
        fleet, snapshot = self.fleet, self._snapshot(name)
        self.nodes = FLEETS[name]
        fleet.inventory = Path(__file__).with_name(f"{name if name in ('adopted', 'cluster') else 'built'}.yml")
        fleet.variables, fleet.members = {"valkey_fleet_store": str(fleet.store)}, {node: {} for node in self.nodes}
        fleet.bundle = snapshot / "client"
        for disk in self.disks.values():
            disk.remount("rw")
            disk.free()
        on_each(HOSTS, lambda node: fleet.shell(node, WIPE))
        shutil.rmtree(fleet.store, ignore_errors=True)
        if (snapshot / "variables.json").exists():
            self._restore(name)
            return
        self._everywhere(f"if [ -e /usr/bin/valkey-server ]; then {STOCK_FILES} fi")
        if name != "bare":
            self._adopt() if name == "adopted" else fleet.play("site")
            self.keep(name)

    def keep(self, name):
        """Take the snapshot of a fleet that is at rest, and give its client its files."""
        fleet, snapshot = self.fleet, self._snapshot(name)
        fleet.bundle = snapshot / "client"
        fleet.play("issue_client", valkey_output_dir=str(fleet.bundle))
        # tar ends with 1 if a Sentinel saves its file meanwhile, which it replaces whole.
        self._everywhere(
            f"tar cf /var/tmp/{name}.tar -C / {KEPT}{' var/lib/valkey/nodes.conf' * (name == 'cluster')} || [ $? = 1 ]"
        )
        shutil.rmtree(snapshot / "store", ignore_errors=True)
        shutil.copytree(fleet.store, snapshot / "store")
        (snapshot / "variables.json").write_text(json.dumps([fleet.variables, fleet.members]))

    def _snapshot(self, name):
        return self.hosts.directory / "snapshots" / name

    def _restore(self, name):
        fleet, snapshot = self.fleet, self._snapshot(name)
        fleet.variables, fleet.members = json.loads((snapshot / "variables.json").read_text())
        shutil.copytree(snapshot / "store", fleet.store)
        self._everywhere(f"tar xf /var/tmp/{name}.tar -C /; systemctl daemon-reload; systemctl start valkey-server")
        if name != "cluster":
            self._everywhere("systemctl start valkey-sentinel")
        if name != "adopted":
            # The TLS files have new inodes, which costs one reload.
            fleet.play("site")

    def _adopt(self):
        fleet = self.fleet
        self._everywhere(f"if [ ! -e /usr/bin/valkey-server ]; then {INSTALL} fi")
        self._everywhere(BY_HAND.replace("PRIMARY", fleet.address("node1")))
        wait_until(lambda: by_hand(fleet, "node1", "INFO", "replication").count("online") == 2, "the replicas", 60)
        self._everywhere("systemctl start valkey-sentinel")

        def acquainted(node):
            return "slaves=2,sentinels=3" in by_hand(fleet, node, "INFO", port=PLAIN_PORTS["sentinel"], password=None)

        wait_until(lambda: all(map(acquainted, NODES)), "the Sentinels", 60)
        adoption.paste_first_contact(fleet)
        fleet.variables["valkey_acl_users"] = [{**adoption.APP, "sentinel_discovery": True}]
        fleet.play("site")

    def _everywhere(self, script):
        on_each(self.nodes, lambda node: self.fleet.shell(node, script))
