"""A stopped cluster node's own file, nodes.conf, between Redis 7.0 and the servers that have shard ids. Pure."""

from __future__ import annotations

import re

# The node's id; its address; its host name and further fields, after commas; its flags; its primary's id.
_NODE = re.compile(r"^([0-9a-f]{40}) ([^ ,\n]+)(,[^ ,\n]*)?(,[^ \n]*)? (\S+) (\S+)", re.MULTILINE)


def with_shard_ids(text: str) -> str:
    """Valkey leaves a node that it has loaded without one out of CLUSTER SHARDS. Any id that a shard shares will do."""

    def line(node: re.Match[str]) -> str:
        own, address, hostname, fields, flags, primary = node.groups("")
        if "shard-id=" not in fields:
            fields += f",shard-id={own if primary == '-' else primary}"
        return f"{own} {address}{hostname or ','}{fields} {flags} {primary}"

    return _NODE.sub(line, text)


def without_later_fields(text: str) -> str:
    """Redis 7.0 knows no field after the host name."""
    return _NODE.sub(lambda node: f"{node[1]} {node[2]}{(node[3] or '').rstrip(',')} {node[5]} {node[6]}", text)
