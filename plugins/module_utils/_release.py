"""Which servers the collection can manage, by their INFO. Pure."""

from __future__ import annotations

from collections.abc import Mapping


def release_obstacles(info: Mapping[str, str]) -> list[str]:
    version = info.get("valkey_version")
    if version and int(version.partition(".")[0]) >= 8:
        return []
    found = f"Valkey {version}" if version else f"Redis {info.get('redis_version')}"
    return [f"The server is {found}, and Valkey 8.0 or later is needed. Upgrade it first."]
