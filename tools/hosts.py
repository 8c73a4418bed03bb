"""Test hosts: systemd containers on a private network, reached over SSH as an ordinary user with sudo.

python -m tools.hosts up FLEET COUNT    starts node1..nodeCOUNT and writes .cache/hosts/FLEET/hosts.yml
    --ipv6                              gives them IPv6 addresses, and no others
    --debian-12 HOST...                 boots those from Debian 12
python -m tools.hosts down FLEET        removes them, and everything in that directory
"""

from __future__ import annotations

import argparse
import json
import shutil
import socket
import sys
import time
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path

import yaml

from tools.builds import build
from tools.collection import link_collection
from tools.engine import CACHE, engine, image, install, limits, run, succeeds

SSH_OPTIONS = "-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=ERROR -o ServerAliveInterval=4"


class Hosts:
    """The hosts of one fleet. Only containers whose ids it recorded are ever removed."""

    def __init__(self, fleet: str) -> None:
        self.directory = CACHE / "hosts" / fleet
        self.inventory = self.directory / "hosts.yml"
        self.key = self.directory / "ssh" / "key"
        self._state = self.directory / "containers.json"
        # Each checkout and fleet has its own network, so that none meets another's hosts.
        digest = zlib.crc32(str(self.directory).encode())
        self.network = f"keyfleet-{fleet}-{digest:08x}"
        self._subnet = f"10.{200 + digest % 40}.{digest // 40 % 250}"
        self._ipv6_subnet = f"fd4b:{digest >> 16 | 1:x}:{digest & 0xFFFF | 1:x}:"
        self._ipv6_marker = self.directory / "ipv6"

    @property
    def containers(self) -> dict[str, str]:
        """Container ids by host name."""
        return dict(json.loads(self._state.read_text())) if self._state.exists() else {}

    def address(self, name: str) -> str:
        return self._address(10 + int(name.removeprefix("node")))

    def _address(self, number: int) -> str:
        return f"{self._ipv6_subnet}:{number or ''}" if self._ipv6_marker.exists() else f"{self._subnet}.{number}"

    def up(
        self,
        count: int,
        volumes: Mapping[str, Mapping[Path, str]] | None = None,
        ipv6: bool = False,
        debian_12: Collection[str] = (),
    ) -> None:
        """Start the hosts that are missing or stopped, and write the inventory.

        ``volumes`` has, by host, directories of this machine and where that host may write in them.
        """
        link_collection()
        self._make_key()
        if ipv6:
            self._ipv6_marker.touch()
        if not succeeds(*engine(), "network", "inspect", self.network):
            addresses = [f"--subnet={self._address(0)}/{64 if ipv6 else 24}", f"--gateway={self._address(1)}"]
            run(*engine(), "network", "create", "--internal", *addresses, self.network)
        names = [f"node{number}" for number in range(1, count + 1)]
        for name in names:
            if name not in self.containers or not succeeds(*engine(), "start", self.containers[name]):
                container = self._create(name, image(name in debian_12), (volumes or {}).get(name, {}))
                self._state.write_text(json.dumps({**self.containers, name: container}))
                run(*engine(), "start", self.containers[name])
        for name in names:
            self.wait_for_ssh(name)
        connection = {
            "ansible_user": "deploy",
            "ansible_ssh_private_key_file": str(self.key),
            "ansible_ssh_common_args": SSH_OPTIONS,
            "ansible_pipelining": True,
            "ansible_python_interpreter": "/usr/bin/python3",
        }
        hosts = {name: {"ansible_host": self.address(name)} for name in names}
        self.inventory.write_text(yaml.safe_dump({"all": {"hosts": hosts, "vars": connection}}))

    def rebuild(self, name: str) -> None:
        """Replace a Debian 13 host by a bare one with the same name and address."""
        run(*engine(), "kill", self.containers[name])
        run(*engine(), "rm", "--force", self.containers[name])
        self._state.write_text(json.dumps({**self.containers, name: self._create(name, image(False), {})}))
        run(*engine(), "start", self.containers[name])
        self.wait_for_ssh(name)

    def down(self) -> None:
        for container in self.containers.values():
            succeeds(*engine(), "kill", container)
            succeeds(*engine(), "rm", "--force", container)
        succeeds(*engine(), "network", "rm", self.network)
        shutil.rmtree(self.directory, ignore_errors=True)

    def wait_for_ssh(self, name: str) -> None:
        self.require_bridge()
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            try:
                with socket.create_connection((self.address(name), 22), 2) as connection:
                    if connection.recv(3) == b"SSH":
                        return
            except OSError:
                pass
            time.sleep(0.2)
        sys.exit(f"{name} does not answer on SSH. See: {' '.join(engine())} logs {self.containers[name]}")

    def require_bridge(self) -> None:
        """Stop unless this machine is on the hosts' network: their addresses would otherwise lead somewhere else."""
        # A new IPv6 address cannot be used until the kernel has looked for duplicates.
        for _attempt in range(50):
            with socket.socket(socket.AF_INET6 if self._ipv6_marker.exists() else socket.AF_INET) as probe:
                try:
                    probe.bind((self._address(1), 0))
                except OSError:
                    time.sleep(0.2)
                else:
                    return
        sys.exit(f"This machine has no address on the network {self.network}. Run the engine on it, as root.")

    def _make_key(self) -> None:
        if not shutil.which("ssh-keygen"):
            install("openssh-client")
        if not self.key.exists():
            authorized = self.key.parent / "authorized"
            authorized.mkdir(parents=True, exist_ok=True)
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.key)
            shutil.copy(f"{self.key}.pub", authorized / "deploy")
            authorized.chmod(0o755)
            (authorized / "deploy").chmod(0o644)

    def _create(self, name: str, host_image: str, volumes: Mapping[Path, str]) -> str:
        if "podman" in engine():
            systemd = ["--systemd=always", "--cap-add=NET_ADMIN"]
        else:
            systemd = ["--privileged", "--cgroupns=private", "--tmpfs=/run", "--tmpfs=/run/lock"]
        mounts: dict[Path, str] = {self.key.parent / "authorized": "/etc/ssh/test-keys", build("9.1"): "/opt/valkey"}
        return run(
            *engine(),
            "create",
            *systemd,
            *limits(),
            *(f"--volume={source}:{target}:ro" for source, target in mounts.items()),
            *(f"--volume={source}:{target}" for source, target in volumes.items()),
            *(f"--add-host=node{number}.test:{self.address(f'node{number}')}" for number in range(1, 10)),
            f"--name={self.network}-{name}",
            f"--hostname={name}",
            f"--network={self.network}",
            f"--ip{'6' if self._ipv6_marker.exists() else ''}={self.address(name)}",
            host_image,
            "/sbin/init",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["up", "down"])
    parser.add_argument("fleet")
    parser.add_argument("count", type=int, nargs="?", default=3)
    parser.add_argument("--ipv6", action="store_true")
    parser.add_argument("--debian-12", nargs="*", default=[])
    arguments = parser.parse_args()
    if arguments.action == "up":
        Hosts(arguments.fleet).up(arguments.count, ipv6=arguments.ipv6, debian_12=arguments.debian_12)
    else:
        Hosts(arguments.fleet).down()


if __name__ == "__main__":
    main()
