"""The playbooks in this process, with each host in a network namespace of its own, and real nftables there.

The hosts hang on a bridge. This process stands for the rest of the network, and has the addresses below.
"""

import contextlib
import ctypes
import os
import socket
import subprocess
from pathlib import Path
from unittest import mock

from ansible_collections.keyfleet.valkey.plugins.module_utils._firewall import installation
from tests.support.playbooks_in_process import Fleet
from tools.peers import NFT

CLIENT, STRANGER = "192.0.2.130", "192.0.2.200"
CLIENT_6, STRANGER_6 = "2001:db8::1:1", "2001:db8::2:1"
CLIENTS = ["192.0.2.128/26", "2001:db8::1:0/112"]

_NETWORK = 0x40000000
_OWN = Path("/proc/thread-self/ns/net")
_libc = ctypes.CDLL(None, use_errno=True)


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def _add_addresses(device, *addresses):
    ip(*(f"address add {each}/{'64 nodad' if ':' in each else '24'} dev {device}" for each in addresses))


@contextlib.contextmanager
def _inside(namespace):
    """Without a namespace, it is a new one."""
    with _OWN.open() as before:
        assert (_libc.setns(namespace, _NETWORK) if namespace else _libc.unshare(_NETWORK)) == 0
        try:
            yield
        finally:
            assert _libc.setns(before.fileno(), _NETWORK) == 0


class Machine:
    def __init__(self, number):
        self.address, self.address_6 = f"192.0.2.{number}", f"2001:db8::{number}"
        with _OWN.open() as outside, _inside(None):
            self.namespace = os.open(_OWN, os.O_RDONLY)
            ip(f"link add eth0 type veth peer name port{number} netns /proc/{os.getpid()}/fd/{outside.fileno()}")
            _add_addresses("eth0", self.address, self.address_6)
            ip("link set lo up", "link set eth0 up")
        ip(f"link set port{number} master hub up")

    @contextlib.contextmanager
    def entered(self):
        with _inside(self.namespace), mock.patch.dict(os.environ, PATH=f"{NFT.parent}:{os.environ['PATH']}"):
            yield

    def nft(self, command):
        with self.entered():
            return subprocess.run(["nft", command], capture_output=True, text=True, check=True).stdout


class _Service:
    """Stands in for systemd's view of the firewall's service, which the scenario ``cluster`` runs."""

    def __init__(self, systemctl):
        self._systemctl, self.enabled, self.active = systemctl, False, False

    def __call__(self, verb, *arguments):
        if not (arguments and arguments[-1].startswith("keyfleet-firewall-")):
            return self._systemctl(verb, *arguments)
        self.enabled = {"enable": True, "disable": False}.get(verb, self.enabled)
        self.active = {"enable": True, "stop": False}.get(verb, self.active)
        return f"UnitFileState={'en' if self.enabled else 'dis'}abled\nActiveState={'' if self.active else 'in'}active"


class Network(Fleet):
    """Each host has an IPv4 and an IPv6 address, and the name <host>.test for both."""

    def __init__(self):
        super().__init__()
        self.machines = {}
        self.edit(server_bind="* ::*", firewall_enabled=True)
        self._stack = contextlib.ExitStack()
        self._stack.enter_context(_inside(None))
        # Without an address of its own, a bridge takes that of a new port, and the hosts go on sending to the old one.
        ip("link add hub address 02:00:00:00:01:00 type bridge", "link set hub up", "link set lo up")
        _add_addresses("hub", CLIENT, STRANGER, CLIENT_6, STRANGER_6)

    def __exit__(self, *error):
        super().__exit__(*error)
        for machine in set(self.machines.values()):
            os.close(machine.namespace)
        self._stack.close()

    def _install(self, name, extra=""):
        host = super()._install(name, extra)
        if name not in self.machines:
            self.machines[name] = Machine(len(self.machines) + 1)
        machine, as_this_machine = self.machines[name], host.as_this_machine
        self.publish_names()

        @contextlib.contextmanager
        def entered():
            units = host.server.directory / "units"
            units.mkdir(exist_ok=True)
            with machine.entered(), as_this_machine(), mock.patch.object(installation, "_UNITS", units):
                yield

        host.as_this_machine, host.systemctl = entered, _Service(host.systemctl)
        host.variables["server_address"] = f"{name}.test"
        return host

    def add(self, name, extra=""):
        host = self._install(name, extra)
        with host.as_this_machine():
            host.server.start()
        return host

    def publish_names(self, but=()):
        """/etc/hosts is a copy here: see tests/firewall/conftest.py."""
        named = [(name, each) for name, each in self.machines.items() if name not in but]
        lines = [f"{address} {name}.test\n" for name, each in named for address in (each.address, each.address_6)]
        Path("/etc/hosts").write_text("".join(["127.0.0.1 localhost\n", *lines]))

    def connect(self, source, name, port):
        """``source`` is an address of this process or of a machine."""
        target = self.machines[name].address_6 if ":" in source else self.machines[name].address
        owner = next((each for each in self.machines.values() if source in (each.address, each.address_6)), None)
        with owner.entered() if owner else contextlib.nullcontext():
            return socket.create_connection((target, port), 20, (source, 0))

    def admitted(self, name, port, *members):
        """Return the addresses of this process, and those of the ``members``, from which a port can be reached."""
        theirs = [each for one in members for each in (self.machines[one].address, self.machines[one].address_6)]
        found = set()
        for source in (CLIENT, CLIENT_6, STRANGER, STRANGER_6, *theirs):
            with contextlib.suppress(ConnectionRefusedError), self.connect(source, name, port):
                found.add(source)
        return found
