"""The cases of a seed, in order. Pure."""

import os
import random
from dataclasses import dataclass

from tests.torture.data_jobs import Restore
from tests.torture.faults import FAULTS
from tests.torture.jobs import EnableTls, FirstSite, Job, Restart, RotateCa, RotatePassword, Site, Upgrade
from tests.torture.shape_jobs import Rebalance, RemoveNode, Switchover

SEED = os.environ.get("KEYFLEET_SEED", "1")
KILL = "kill"
_SHAPE_FAULTS = ["lose", "pause", "reboot", "twice", "node_full"]

APP = [RotatePassword(3, "add", "app"), RotatePassword(2, "remove", "app")]
REPLICATION, SENTINEL = (
    [RotatePassword(3, "add", user), RotatePassword(2, "switch", user), RotatePassword(2, "remove", user)]
    for user in ("keyfleet-replication", "keyfleet-sentinel")
)
CA = [RotateCa(12, "add"), RotateCa(9, "switch"), RotateCa(10, "remove")]
TLS = [EnableTls(10, "add"), EnableTls(4, "switch"), EnableTls(8, "remove")]


@dataclass(frozen=True)
class Case:
    job: Job
    fault: str

    def __str__(self):
        return f"{'cluster-' * (self.job.fleet == 'cluster')}{self.job}-{self.fault}"

    def chance(self):
        return random.Random(f"{SEED} {self}")


def site(number):
    renews = number % 3 == 0
    return Site(10 if renews else 3, number, renews)


def cases():
    """Each playbook is killed after every change, and then meets the other faults, in a seeded order of its steps."""
    playbooks = [
        ([FirstSite(0), site(0)], [site(number) for number in range(1, 13)]),
        ([*APP, *SENTINEL], [*APP, *REPLICATION, *APP, *SENTINEL, *APP]),
        (CA, CA * 4),
        ([Restart(9)], [Restart(9)] * 12),
        (TLS, TLS * 4),
    ]
    chance = random.Random(SEED)
    clocks = chance.sample(["clock_ahead", "clock_behind"], 2)
    for index, (killed, others) in enumerate(playbooks):
        faults = [name for name in FAULTS if name not in (clocks[index % 2], "partition")]
        chance.shuffle(faults)
        yield from (Case(job, KILL) for job in killed)
        yield from (Case(job, faults.pop()) for job in others)
        assert not faults
    yield from _shape_cases(chance)
    yield from (Case(Restore(8), fault) for fault in (KILL, "lose", "pause", "reboot", "twice", "node_full"))
    yield from (Case(Restore(6, fleet="cluster"), fault) for fault in (KILL, "reboot"))


def _shape_cases(chance):
    """These take longer, so each playbook meets a partition and a seeded choice of the other outages."""

    def meet(job, count):
        return [Case(job, fault) for fault in (KILL, "partition", *chance.sample(_SHAPE_FAULTS, count))]

    yield from meet(Switchover(4), 2)
    yield from meet(RemoveNode(6, fleet="wide"), 1)
    yield from meet(Switchover(1, fleet="cluster"), 1)
    yield from (
        Case(job, "partition") for job in (Restart(6, fleet="cluster"), Site(3, 3, renews=True, fleet="cluster"))
    )
    # An odd number of them leaves four shards, so that the first removal has one to drain.
    yield from meet(Rebalance(4, fleet="cluster"), 3)
    yield from meet(RemoveNode(4, fleet="cluster"), 2)
    yield from meet(Upgrade(10), 3)
