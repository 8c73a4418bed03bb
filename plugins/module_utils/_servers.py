"""All that differs between the servers: their names, data formats, features and directives. Pure."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Literal

Product = Literal["Valkey", "Redis"]
Numbers = tuple[int, ...]

OLDEST_VALKEY = (8, 0)
NEWEST_VALKEY = (9, 1)
"""The last release that the collection was tested with."""

# Newest first. Valkey leaves the formats 12 to 79 to Redis, and loads none of them.
_RDB_FORMATS: Mapping[Product, Mapping[Numbers, int]] = {
    "Valkey": {(9, 0): 80, (): 11},
    "Redis": {(7, 4): 12, (7, 2): 11, (7, 0): 10, (): 9},
}
_LAST_SHARED_FORMAT = 11
_OLDER_NAMES = {"primaryauth": "masterauth", "primaryuser": "masteruser"}


class Feature(Enum):
    """Something that not every server has, with the Valkey that brought it. No Redis counts as having one."""

    PRIMARY_NAMES = ("primaryauth", (8, 0))
    CERTIFICATE_CN = ("logging in by a certificate's CN", (9, 0))
    SLOT_MIGRATION = ("CLUSTER MIGRATESLOTS", (9, 0))
    SAFE_REWRITE = ("escaping of quotes by CONFIG REWRITE", (9, 0))
    CERTIFICATE_URI = ("logging in by a certificate's URI", (9, 1))
    DATABASE_RULES = ("db= in ACL rules", (9, 1))

    def __init__(self, label: str, since: Numbers) -> None:
        self.label = label
        self.since = since

    @property
    def needs(self) -> str:
        return f"Valkey {dotted(self.since)}"


CERTIFICATE_LOGINS = {"cn": Feature.CERTIFICATE_CN, "uri": Feature.CERTIFICATE_URI}
"""By the value of tls-auth-clients-user."""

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
        return self.product == "Valkey" and self.numbers >= feature.since

    def directive(self, name: str) -> str:
        """Return the name under which it knows a directive, given the current one."""
        return name if self.has(Feature.PRIMARY_NAMES) else _OLDER_NAMES.get(name, name)

    def program(self, name: str) -> str:
        """Return the file name of its "server", "sentinel", "cli" or "check-rdb"."""
        return f"{self.product.lower()}-{name}"

    @property
    def obstacle(self) -> str | None:
        """Why it cannot be managed, and what to do."""
        if self.product == "Valkey" and self.numbers >= OLDEST_VALKEY:
            return None
        return f"The server is {self}, and Valkey {dotted(OLDEST_VALKEY)} or later is needed. Upgrade it first."


def numbers(version: str) -> Numbers:
    """Return at least three numbers, so that "9" is not before (9, 0). What follows them, such as -rc1, is dropped."""
    leading = re.match(r"[0-9]{1,9}(\.[0-9]{1,9})*", version)
    found = [int(part) for part in leading[0].split(".")] if leading else []
    return (*found, *[0] * (3 - len(found)))


def dotted(version: Numbers) -> str:
    return ".".join(map(str, version))
