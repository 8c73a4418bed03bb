"""Measures site beside stock.yml over SSH, in turn on like hosts, and fails if it misses a bar."""

from __future__ import annotations

import argparse
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from tools.bench import resharding, scale
from tools.bench.sides import Side, prepare, users
from tools.hosts import Hosts

HOSTS, MANY_HOSTS = 6, 24
USERS, MANY_USERS = 20, 1000
# By case: the case that it is compared with, and the most that their ratio may be.
BARS = {
    "nothing to change": ("nothing to change, stock", 0.25),
    "first run": ("first run, stock", 0.7),
    "a password added": ("a password added, stock", 0.4),
    f"{MANY_USERS} users": (f"{USERS} users", 1.3),
    f"{MANY_HOSTS} hosts": (f"{HOSTS} hosts", 4.5),
    **{f"rebalance on {each}": (f"rebalance on {each}, valkey-cli", 1.0) for each in resharding.BIN_DIRS},
}
# By case: the playbook, whether it changes the hosts, and its variables.
OPERATIONS: dict[str, tuple[str, bool, dict[str, str]]] = {
    "rotate_ca all, cluster": ("rotate_ca", True, {"valkey_step": "all", "valkey_tls_disconnect": "true"}),
    "restart, cluster": ("restart", True, {}),
    "audit, cluster": ("audit", False, {}),
}

Timings = Iterator[tuple[str, float]]


def _start(hosts: Hosts, count: int) -> list[str]:
    hosts.down()
    hosts.up(count)
    names = list(hosts.containers)
    prepare(hosts, names)
    return names


def beside_stock(hosts: Hosts, rounds: int) -> Timings:
    """Each round has new hosts, and the sides take turns at going first."""
    for number in range(rounds):
        names = _start(hosts, 2 * HOSTS)
        sides = [("", Side.ours(hosts, names[:HOSTS])), (", stock", Side.stock(hosts, names[HOSTS:]))]
        cases = (
            ("first run", users(USERS), True),
            ("nothing to change", users(USERS), False),
            ("a password added", users(USERS, ["bench-password-new"]), True),
        )
        for case, declared, changes in cases:
            for suffix, side in sides[:: -1 if number % 2 else 1]:
                yield case + suffix, side.play(declared, changes)


def growth(hosts: Hosts, rounds: int) -> Timings:
    """Three fleets with nothing to change: the usual one, one with many users, and one with many hosts."""
    names = _start(hosts, 2 * HOSTS + MANY_HOSTS)
    usual = Side.ours(hosts, names[:HOSTS]), users(USERS)
    crowded = Side.ours(hosts, names[HOSTS : 2 * HOSTS]), users(MANY_USERS)
    wide = Side.ours(hosts, names[2 * HOSTS :]), users(USERS)
    for side, declared in (usual, crowded, wide):
        side.play(declared, changes=True)
    cases = {
        f"{USERS} users": usual,
        f"{MANY_USERS} users": crowded,
        f"{HOSTS} hosts": usual,
        f"{MANY_HOSTS} hosts": wide,
    }
    for _round in range(rounds):
        yield from ((case, side.play(declared, changes=False)) for case, (side, declared) in cases.items())


def operations(hosts: Hosts, rounds: int) -> Timings:
    """The other playbooks, on a cluster of three shards. They have no bar, as there is nothing to compare them with."""
    cluster, declared = Side.ours(hosts, _start(hosts, HOSTS)), users(USERS)
    cluster.play(declared, changes=True, valkey_topology_mode="cluster")
    for _round in range(rounds):
        for case, (playbook, changes, variables) in OPERATIONS.items():
            side = replace(cluster, playbook=f"keyfleet.valkey.{playbook}")
            yield case, side.play(declared, changes, valkey_topology_mode="cluster", **variables)


def report(seconds: dict[str, list[float]]) -> bool:
    """Print the medians and their ratios, and return whether each is within its bar."""
    medians = {case: statistics.median(each) for case, each in seconds.items()}
    met = True
    for case in filter(medians.get, OPERATIONS):
        print(f"{case}: {medians[case]:.1f} s")
    for case, (other, bar) in BARS.items():
        if case in medians:
            ratio = medians[case] / medians[other]
            met &= ratio <= bar
            verdict = "met" if ratio <= bar else "MISSED"
            print(f"{case}: {medians[case]:.1f} s; {other}: {medians[other]:.1f} s; {ratio:.2f}, bar {bar}, {verdict}")
    return met


def main() -> None:
    def rebalance(hosts: Hosts, rounds: int) -> Timings:
        return resharding.beside_valkey_cli(lambda count: _start(hosts, count), hosts, rounds, arguments.keys)

    parts = {"stock": beside_stock, "growth": growth, "operations": operations, "rebalance": rebalance}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=[*parts, "scale"])
    parser.add_argument("--keys", type=int, default=resharding.KEYS, help="how many the part rebalance starts with")
    arguments = parser.parse_args()
    hosts, seconds = Hosts("bench"), defaultdict(list)
    try:
        for part in (part for name, part in parts.items() if arguments.only in (None, name)):
            for case, taken in part(hosts, arguments.rounds):
                print(f"{taken:6.1f} s  {case}", flush=True)
                seconds[case].append(taken)
    finally:
        hosts.down()
    scales = arguments.only not in (None, "scale") or scale.report()
    sys.exit(0 if report(seconds) and scales else "A bar was missed.")


if __name__ == "__main__":
    main()
