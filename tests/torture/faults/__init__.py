"""The faults by name, apart from the controller's death, which the campaign deals itself."""

from tests.torture.faults.outages import Failover, Lose, Partition, Pause, Reboot
from tests.torture.faults.processes import ClockAhead, ClockBehind, Module, Twice
from tests.torture.faults.storage import Full, ReadOnly, StoreFull, StoreReadOnly, Truncate

FAULTS = {
    "module": Module,
    "lose": Lose,
    "pause": Pause,
    "partition": Partition,
    "reboot": Reboot,
    "failover": Failover,
    "node_full": Full,
    "node_readonly": ReadOnly,
    "store_full": StoreFull,
    "store_readonly": StoreReadOnly,
    "twice": Twice,
    "clock_ahead": ClockAhead,
    "clock_behind": ClockBehind,
    "truncate": Truncate,
}
