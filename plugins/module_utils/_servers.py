"""All that differs between the servers: their names, data formats, features and directives. Pure."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Literal

Product = Literal["Valkey", "Redis"]
Numbers = tuple[int, ...]

OLDEST_REDIS = (7, 0)
OLDEST_VALKEY = (7, 2)
"""Also the last Redis that the collection manages: Valkey began as that."""
NEWEST_VALKEY = (9, 1)
"""The last release that the collection was tested with."""
HOW_TO_UPGRADE = "Declare a later one in valkey_server_version or valkey_server_bin_dir, and run upgrade."

# Newest first. Valkey leaves the formats 12 to 79 to Redis, and loads none of them.
_RDB_FORMATS: Mapping[Product, Mapping[Numbers, int]] = {
    "Valkey": {(9, 0): 80, (): 11},
    "Redis": {(7, 4): 12, (7, 2): 11, (7, 0): 10, (): 9},
}
_LAST_SHARED_FORMAT = 11
OLDER_NAMES = {
    "primaryauth": "masterauth",
    "primaryuser": "masteruser",
    **{f"{work}-cpulist": f"{work}-cpulist".replace("-", "_") for work in ("aof-rewrite", "bgsave", "bio", "server")},
}
"""The directives that were renamed in Valkey 8.0. Every later release still takes the older name."""

LATER_CLIENT_COMMANDS = frozenset(
    {"client|setinfo", "client|capa", "sentinel|get-primary-addr-by-name", "sentinel|primary", "sentinel|primaries"}
)
"""What client libraries send, and the collection grants for that, although some server before Valkey 8 lacks it."""


class Feature(Enum):
    """Something that not every server has, with the release that brought it."""

    RULES_AS_WRITTEN = ("printing ACL rules as they were given", (7, 2))
    LISTENERS = ("listeners in INFO", (7, 2))
    SENTINEL_CONFIG_PAIRS = ("several settings in one SENTINEL CONFIG SET", (7, 2))
    SHARD_IDS = ("shard ids in a cluster", (7, 2))
    CLUSTER_PORT_BY_CLIENT = ("redirecting each client to the port of its own transport", (7, 2))
    PRIMARY_NAMES = ("primaryauth", (8, 0))
    CERTIFICATE_CN = ("logging in by a certificate's CN", (9, 0))
    SLOT_MIGRATION = ("CLUSTER MIGRATESLOTS", (9, 0))
    COORDINATED_FAILOVER = ("SENTINEL FAILOVER COORDINATED", (9, 0))
    SAFE_REWRITE = ("escaping of quotes by CONFIG REWRITE", (9, 0))
    CERTIFICATE_URI = ("logging in by a certificate's URI", (9, 1))
    DATABASE_RULES = ("db= in ACL rules", (9, 1))

    def __init__(self, label: str, since: Numbers) -> None:
        self.label = label
        self.since = since

    @property
    def needs(self) -> str:
        return f"{'Redis or ' * (self.since <= OLDEST_VALKEY)}Valkey {dotted(self.since)}"


CERTIFICATE_LOGINS = {"cn": Feature.CERTIFICATE_CN, "uri": Feature.CERTIFICATE_URI}
"""By the value of tls-auth-clients-user."""

CLUSTER_NOTE = (
    "redirects all clients of a cluster to the same ports, so it cannot serve plaintext and TLS side by side. That "
    "needs Redis 7.2 or Valkey: run upgrade first."
)
"""Why a server without CLUSTER_PORT_BY_CLIENT cannot move a cluster to TLS."""

PRODUCT_SPEC = {"product": {"type": "str", "choices": ["valkey", "redis"], "default": "valkey"}}
"""The option of a module that says whose programs are in its bin_dir."""

DIRECTIVE_NOTES = {"tls-auth-clients-user": " Logging in by certificate needs Valkey 9.0 for CN, and 9.1 for URI."}
"""What to add to the message about a directive or value that a server refuses."""


@dataclass(frozen=True)
class Release:
    """A server's product and version. As text it reads "Valkey 8.1.1"."""

    product: Product
    version: str

    def __str__(self) -> str:
        return f"{self.product} {self.version}"

    @classmethod
    def from_info(cls, info: Mapping[str, str]) -> Release:
        """Valkey gives a redis_version too, which is always 7.2.4."""
        if "valkey_version" in info:
            return cls("Valkey", info["valkey_version"])
        return cls("Redis", info.get("redis_version", "0"))

    @classmethod
    def from_banner(cls, output: str) -> Release | None:
        """Read what a server's program prints for --version. The first releases of Valkey 7.2 name no product."""
        found = re.search(r"(Redis server)? v=([0-9]+(?:\.[0-9]+)*)", output)
        return cls("Redis" if found[1] else "Valkey", found[2]) if found else None

    @property
    def numbers(self) -> Numbers:
        return numbers(self.version)

    @property
    def is_untested(self) -> bool:
        """Whether it is a Valkey that came after this collection."""
        return self.product == "Valkey" and self.numbers[:2] > NEWEST_VALKEY

    @property
    def rdb_format(self) -> int:
        """The format of its snapshots, and of a full resync from it. For an untested release, the least it can be."""
        return next(number for since, number in _RDB_FORMATS[self.product].items() if self.numbers >= since)

    def loads_format(self, rdb_format: int) -> bool:
        """Whether it loads a snapshot with this number in its header."""
        foreign = self.product == "Valkey" and _LAST_SHARED_FORMAT < rdb_format < _RDB_FORMATS["Valkey"][9, 0]
        return rdb_format <= self.rdb_format and not foreign

    def loads_data_of(self, writer: Release) -> bool:
        """Whether it is known to load the other's snapshots, and so to be able to replicate it."""
        if writer.is_untested and self.numbers[:2] < writer.numbers[:2]:
            return False
        return self.loads_format(writer.rdb_format)

    def has(self, feature: Feature) -> bool:
        """What came after the two parted counts only for Valkey."""
        return self.numbers >= feature.since and (self.product == "Valkey" or feature.since <= OLDEST_VALKEY)

    def directive(self, name: str) -> str:
        """Return the name under which it knows a directive, given the current one."""
        return name if self.has(Feature.PRIMARY_NAMES) else OLDER_NAMES.get(name, name)

    def program(self, name: str) -> str:
        """Return the file name of its "server", "sentinel", "cli" or "check-rdb"."""
        return program(self.product, name)

    @property
    def obstacle(self) -> str | None:
        """Why it cannot be managed, and what to do."""
        if self.product == "Redis" and self.numbers[:2] > OLDEST_VALKEY:
            return (
                f"The server is {self}. Valkey can neither load the data of Redis 7.4 or later, nor replicate it. Set "
                "up a new fleet with site, and copy the keys into it with a tool that reads and writes them by "
                "ordinary commands."
            )
        if self.product == "Redis" and self.numbers < OLDEST_REDIS:
            return (
                f"The server is {self}, which lacks ACL DRYRUN and sets only one directive at a time. Upgrade it "
                "to Redis 7.0 or 7.2, or to Valkey, first: each of them starts on its configuration and data."
            )
        if self.product == "Valkey" and self.numbers < OLDEST_VALKEY:
            return (
                f"The server is {self}, and Valkey {dotted(OLDEST_VALKEY)} or later is needed. Upgrade it first, by "
                "hand: a later one starts on its configuration and data."
            )
        return None


def program(product: str, name: str) -> str:
    return f"{product.lower()}-{name}"


def with_current_names(directives: Mapping[str, str]) -> dict[str, str]:
    """Return what CONFIG GET * gave, with the names that a later server gives too."""
    return {**{name: directives[older] for name, older in OLDER_NAMES.items() if older in directives}, **directives}


def open_ports(info: Mapping[str, str], directives: Mapping[str, str]) -> dict[str, str]:
    """Return port and tls-port by INFO. Where that lists no listeners, the live or stored directives stand in."""
    if not Release.from_info(info).has(Feature.LISTENERS):
        return {name: directives.get(name, "0") for name in ("port", "tls-port")}
    found = (re.fullmatch(r"name=(tcp|tls),.*,port=(\d+)", text) for name, text in info.items() if "listener" in name)
    ports = {match[1]: match[2] for match in found if match}
    return {"port": ports.get("tcp", "0"), "tls-port": ports.get("tls", "0")}


def numbers(version: str) -> Numbers:
    """Return at least three numbers, so that "9" is not before (9, 0). What follows them, such as -rc1, is dropped."""
    leading = re.match(r"[0-9]{1,9}(\.[0-9]{1,9})*", version)
    found = [int(part) for part in leading[0].split(".")] if leading else []
    return (*found, *[0] * (3 - len(found)))


def dotted(version: Numbers) -> str:
    return ".".join(map(str, version))
