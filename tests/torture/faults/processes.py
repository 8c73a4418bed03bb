"""A rival run, and faults inside a node's modules."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.torture.faults.base import Fault

ON_HOST = Path(__file__).parent.with_name("on_host")
PACKAGES = "/usr/lib/python3/dist-packages"


class Twice(Fault):
    """The second run inspects what the first has half done. Then both go on."""

    reach = 0.5

    def strike(self):
        second = self.campaign.start(self.job.playbook, **self.job.variables)
        next((boundary for boundary in second if boundary.point >= 0), None)
        self._pool = ThreadPoolExecutor(1)
        self._second = self._pool.submit(second.finish)

    def ended(self, result):
        second = self._second.result()
        self.detail = f"the second ended with {second.code}"
        return result.code == second.code == 0

    def heal(self):
        self._pool.shutdown()


class Planted(Fault):
    """A file of on_host, which the node's Python imports at each start."""

    hook = None

    def strike(self):
        script = f"cd {PACKAGES}; cat >{self.hook}.py; echo 'import {self.hook}' >fault.pth"
        self.fleet.shell(self.node, script, stdin=(ON_HOST / f"{self.hook}.py").read_text())

    def heal(self):
        self.fleet.shell(self.node, f"rm {PACKAGES}/fault.pth {PACKAGES}/{self.hook}.py")


class Module(Planted):
    hook, reach = "die_before_saving", 0

    def __init__(self, campaign, job, chance):
        super().__init__(campaign, job, chance)
        if job.playbook == "restart":
            # No other node has a live change in that playbook.
            self.node = self.clients.primary(self.node)

    def ended(self, result):
        evidence = self.fleet.shell(self.node, "cat /run/died-before-saving; rm /run/died-before-saving", check=False)
        self.detail = f"{self.node}, {evidence}"
        if not evidence:
            self.campaign.complain("no module came between a live change and its save, so nothing was tested")
        return super().ended(result)


class ClockAhead(Planted):
    hook, reach, seconds = "skew_clock", 0, 86400

    def strike(self):
        setup = f"dpkg -x /srv/packages/libfaketime_*.deb /opt/faketime; echo {self.seconds:+} >/opt/faketime/offset"
        self.fleet.shell(self.node, setup)
        super().strike()
        skew = float(self.fleet.shell(self.node, "python3 -c 'import time; print(time.time())'")) - time.time()
        self.detail = f"{self.node}, by {skew / 3600:+.1f} h"
        assert abs(skew - self.seconds) < 60, self.detail


class ClockBehind(ClockAhead):
    seconds = -3600
