"""What an application needs to connect, and its text in valkey.json and valkey.env. Pure."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from .._replication.address import Address

FORMAT = 1


@dataclass(frozen=True)
class Connection:
    mode: str
    nodes: Sequence[Address]
    primary: Address | None
    """Only where clients know the primary by its address."""
    sentinels: Sequence[Address]
    sentinel_name: str | None
    username: str | None
    password: str | None = field(repr=False)
    ca_cert: str
    client_cert: str | None
    client_key: str | None

    def as_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n"

    def as_environment(self) -> str:
        values = {
            "MODE": self.mode,
            "HOST": self.primary and self.primary.host,
            "PORT": self.primary and str(self.primary.port),
            "NODES": ",".join(map(str, self.nodes)),
            "SENTINELS": ",".join(map(str, self.sentinels)),
            "SENTINEL_NAME": self.sentinel_name,
            "USERNAME": self.username,
            "PASSWORD": self.password,
            "CA_CERT": self.ca_cert,
            "CLIENT_CERT": self.client_cert,
            "CLIENT_KEY": self.client_key,
        }
        lines = [f"VALKEY_{name}={_quoted(value)}\n" for name, value in values.items() if value]
        return f"# keyfleet.valkey, format {FORMAT}. For systemd's EnvironmentFile, or a shell.\n" + "".join(lines)


def _quoted(value: str) -> str:
    """In double quotes, systemd and a POSIX shell both give a meaning to just these four characters."""
    return '"' + re.sub(r'(["\\$`])', r"\\\1", value) + '"'
