"""The server modules that a snapshot may depend on."""

from __future__ import annotations

import re

from .._connection import Client


def loaded_modules(client: Client) -> list[str]:
    """MODULE may be renamed, so INFO is asked. Valkey 9.1 lists its own Lua engine there too."""
    return sorted(set(re.findall(r"^module:name=([^,]+),", client.call("INFO", "modules"), re.MULTILINE)) - {"lua"})
