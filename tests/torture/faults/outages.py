"""Faults that take a node away, or move the primary."""

import contextlib
import threading
import time

from valkey.exceptions import ValkeyError

from tests.torture import checks
from tests.torture.clients import NODES, SET
from tests.torture.faults.base import Fault


class Outage(Fault):
    replicas = 2

    def __init__(self, campaign, job, chance):
        super().__init__(campaign, job, chance)
        if self.node == self.clients.primary(self.node):
            self.detail += ", the primary at first"

    def heal(self):
        """Wait as an operator would, for a failover to end. What the run has left broken is for the next to mend."""
        checks.eventually(lambda: checks.serves(self.clients), 25)


class Lose(Outage):
    def strike(self):
        self.clients.away.add(self.node)
        self.fleet.power_off(self.node)

    def heal(self):
        self.fleet.power_on(self.node)
        self.clients.away.clear()
        super().heal()


class Pause(Outage):
    """For longer than Sentinel waits, and not as long as SSH does: the run goes on with a node that was given up."""

    def strike(self):
        self.clients.away.add(self.node)
        self.fleet.control(self.node, "pause")
        self._thaw = threading.Timer(8, self.fleet.control, [self.node, "unpause"])
        self._thaw.start()

    def ended(self, result):
        self._thaw.join()
        self.clients.away.clear()
        return super().ended(result)

    def heal(self):
        self._thaw.join()
        super().heal()


class Partition(Outage):
    """The node and its peers drop each other's packets, while the controller still reaches all of them."""

    def strike(self):
        peers = ", ".join(self.fleet.address(node) for node in self.clients.nodes if node != self.node)
        chains = (
            f"chain {hook} {{ type filter hook {hook} priority 0; ip {end} {{ {peers} }} drop; }}"
            for hook, end in (("input", "saddr"), ("output", "daddr"))
        )
        self.clients.away.add(self.node)
        install = "command -v nft || { apt-get update; apt-get install -y nftables; }"
        self.fleet.shell(
            self.node, f"{install} </dev/null; nft -f -", stdin="\n".join(["table ip cut {", *chains, "}\n"])
        )

    def heal(self):
        self.fleet.shell(self.node, "nft delete table ip cut")
        self.clients.away.clear()
        super().heal()


class Reboot(Outage):
    """The run goes on as soon as SSH answers."""

    def strike(self):
        self.clients.away.add(self.node)
        self.fleet.control(self.node, "stop", "--time=60")
        self.fleet.control(self.node, "start")
        self.fleet.hosts.wait_for_ssh(self.node)
        self.clients.away.clear()


class Failover(Outage):
    """The run goes on as soon as a Sentinel names the new primary, while the old one still takes writes."""

    reach = 0.7

    def strike(self):
        for node in NODES * 3:
            with contextlib.suppress(ValkeyError):
                old = self.clients.primary(node)
                if self.fleet.shell(node, f"keyfleet-cli --sentinel sentinel failover {SET}", check=False) == "OK":
                    return self._await_successor(node, old)
        return False

    def _await_successor(self, asked, old):
        deadline = time.monotonic() + 15
        while (new := self.clients.primary(asked)) == old and time.monotonic() < deadline:
            time.sleep(0.1)
        self.detail = f"from {old} to {new}"
        return new != old
