"""What keeps a running server from serving its clients, although its set-up is right. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

_NEAR_MAXCLIENTS = 0.9
# Clients' buffers come and go, so a server that refuses writes can be just under the limit when it is asked.
_AT_MAXMEMORY = 0.98


class Condition(NamedTuple):
    """``id`` is that of the audit's finding."""

    id: str
    text: str


def describe_conditions(info: Mapping[str, str], directives: Mapping[str, str]) -> list[dict[str, str]]:
    return [each._asdict() for each in _find(info, directives)]


def _find(info: Mapping[str, str], directives: Mapping[str, str]) -> Iterator[Condition]:
    if info.get("loading") == "1":
        done = info.get("loading_loaded_perc", "0").partition(".")[0]
        yield Condition("server-loading", f"It is still loading its data ({done} %), and answers clients with LOADING.")
    elif info.get("role") == "master":
        yield from (Condition("writes-refused", text) for text in _refused_writes(info, directives))
    used = sum(int(info.get(name, 0)) for name in ("connected_clients", "connected_slaves", "cluster_connections"))
    most = int(info.get("maxclients", 0))
    if most and used >= most * _NEAR_MAXCLIENTS:
        yield Condition(
            "clients-near-limit",
            f"It has {used} of the {most} connections that maxclients allows. At that limit the playbooks and "
            "keyfleet-cli cannot get in either. Raise maxclients, or find the client that keeps too many open.",
        )


def _refused_writes(info: Mapping[str, str], directives: Mapping[str, str]) -> Iterator[str]:
    stops = directives.get("save") and directives.get("stop-writes-on-bgsave-error") == "yes"
    failed = {
        "snapshot": stops and info.get("rdb_last_bgsave_status") == "err",
        "write to its append-only file": info.get("aof_enabled") == "1" and info.get("aof_last_write_status") == "err",
    }
    for what in filter(failed.__getitem__, failed):
        yield (
            f"It refuses writes with MISCONF, because its last {what} failed. Its log says why; see that it can write "
            f"in {directives.get('dir', 'its directory')}, and that there is space."
        )
    most = int(info.get("maxmemory", 0))
    used = int(info.get("used_memory", 0)) - int(info.get("mem_not_counted_for_evict", 0))
    if most and used >= most * _AT_MAXMEMORY and not _can_evict(info):
        yield (
            f"It is out of memory and refuses writes with OOM: under maxmemory-policy {info['maxmemory_policy']} it "
            "has no key to evict. Raise maxmemory, delete keys, or choose another policy."
        )
    needed = int(directives.get("min-replicas-to-write", 0))
    if int(info.get("min_slaves_good_slaves", needed)) < needed:
        yield (
            f"It refuses writes with NOREPLICAS: min-replicas-to-write is {needed}, and "
            f"{info['min_slaves_good_slaves']} replicas keep up. Bring its replicas back, or lower that."
        )


def _can_evict(info: Mapping[str, str]) -> bool:
    policy = info.get("maxmemory_policy", "")
    counted = {"allkeys": "keys", "volatile": "expires"}.get(policy.partition("-")[0])
    databases = (value for name, value in info.items() if name.startswith("db"))
    return bool(counted) and any(re.search(rf"\b{counted}=[1-9]", value) for value in databases)
