"""Growing a cluster from three shards to four: by rebalance, and by valkey-cli on a like cluster without security."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from tools.bench.sides import Side, users
from tools.engine import engine, run
from tools.hosts import Hosts

HOSTS = 8
KEYS = 1_000_000
BIN_DIRS = {"8.1": "/usr/bin", "9.1": "/opt/valkey/bin"}
"""Debian's package, and the build that every test host has."""

_UNSECURED = (
    "--daemonize yes --dir /var/lib/valkey --logfile /var/lib/valkey/log --protected-mode no --cluster-enabled yes"
)
# Each primary is sent all keys, and keeps those in its slots.
_FILL = r"""
awk 'BEGIN {{ for (n = 0; n < {keys}; n++) printf "SET app0:%d %0100d\r\n", n, n }}' |
    {cli} --pipe >/dev/null 2>&1 || true
"""


@dataclass(frozen=True)
class _Cluster:
    hosts: Hosts
    names: Sequence[str]
    cli: str

    def shell(self, name: str, script: str) -> str:
        return run(*engine(), "exec", self.hosts.containers[name], "sh", "-ec", script)

    def primaries(self) -> list[str]:
        return [name for name in self.names if self.shell(name, f"{self.cli} role").startswith("master")]

    def fill(self, keys: int) -> None:
        for name in self.primaries():
            self.shell(name, _FILL.format(keys=keys, cli=self.cli))

    def wait(self, condition: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + 120
        while not condition():
            if time.monotonic() > deadline:
                sys.exit(f"Still waiting for {what} on {', '.join(self.names)}.")
            time.sleep(0.5)

    def is_linked(self, count: int) -> bool:
        """Whether that many of its hosts know each other and their roles, and half of them replicate."""
        script = f"{self.cli} cluster info; {self.cli} cluster nodes; {self.cli} info replication"
        views = [self.shell(name, script) for name in self.names[:count]]
        agreed = all("cluster_state:ok" in view and view.count("slave ") == count // 2 for view in views)
        return agreed and sum("master_link_status:up" in view for view in views) == count // 2

    def require_four_shards(self, keys: int) -> None:
        sizes = [int(self.shell(name, f"{self.cli} dbsize")) for name in self.primaries()]
        if len(sizes) != 4 or sum(sizes) != keys or min(sizes) < keys / 5:
            sys.exit(f"The primaries of {', '.join(self.names)} hold {sizes} keys, and not a quarter of {keys} each.")


def _ours(hosts: Hosts, names: Sequence[str], bin_dir: str, keys: int) -> float:
    cluster, declared, site = _Cluster(hosts, names, "keyfleet-cli"), users(1), Side.ours(hosts, names)
    rebalance = replace(site, playbook="keyfleet.valkey.rebalance")
    variables = {"valkey_topology_mode": "cluster", "valkey_server_install": "false", "valkey_server_bin_dir": bin_dir}
    for name in names if bin_dir != BIN_DIRS["8.1"] else ():
        # The package's service would run the package's program.
        cluster.shell(name, "apt-get purge -y valkey-server valkey-tools")
    replace(site, names=names[:-2]).time(declared, **variables)
    replace(cluster, names=names[:-2]).fill(keys)
    site.time(declared, valkey_topology_shards="4", **variables)
    seconds, _output = rebalance.time(declared, valkey_topology_shards="4", **variables)
    cluster.require_four_shards(keys)
    return seconds


def _stock(hosts: Hosts, names: Sequence[str], bin_dir: str, keys: int) -> float:
    cluster, first = _Cluster(hosts, names, f"{bin_dir}/valkey-cli"), names[0]
    manage, addresses = f"{cluster.cli} --cluster", [f"{hosts.address(name)}:6379" for name in names]
    for name in names:
        cluster.shell(name, f"systemctl stop valkey-server; {bin_dir}/valkey-server {_UNSECURED}")
    ping = f"{cluster.cli} ping 2>&1 || true"
    cluster.wait(lambda: all(cluster.shell(name, ping) == "PONG" for name in names), "the servers")
    cluster.shell(first, f"{manage} create {' '.join(addresses[:-2])} --cluster-replicas 1 --cluster-yes")
    cluster.wait(lambda: cluster.is_linked(HOSTS - 2), "three shards")
    replace(cluster, names=names[:-2]).fill(keys)
    for name in names[-2:]:
        cluster.shell(name, f"{cluster.cli} cluster meet {hosts.address(first)} 6379")
    replicate = f"{cluster.cli} cluster replicate {cluster.shell(names[-2], f'{cluster.cli} cluster myid')} || true"
    cluster.wait(lambda: cluster.shell(names[-1], replicate) == "OK", "the new primary")
    cluster.wait(lambda: cluster.is_linked(HOSTS), "the new shard")
    started = time.monotonic()
    cluster.shell(first, f"{manage} rebalance {addresses[0]} --cluster-use-empty-primaries")
    seconds = time.monotonic() - started
    cluster.require_four_shards(keys)
    return seconds


def beside_valkey_cli(
    start: Callable[[int], list[str]], hosts: Hosts, rounds: int, keys: int
) -> Iterator[tuple[str, float]]:
    """Each side has new hosts and the machine to itself, and they take turns at going first."""
    for number in range(rounds):
        for version, bin_dir in BIN_DIRS.items():
            for suffix, side in [("", _ours), (", valkey-cli", _stock)][:: -1 if number % 2 else 1]:
                yield f"rebalance on {version}{suffix}", side(hosts, start(HOSTS), bin_dir, keys)
