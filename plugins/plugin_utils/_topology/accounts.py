"""The least that each system account needs, as ACL rules. They parse on every server, unless one says otherwise."""

from __future__ import annotations

REPLICATION = "keyfleet-replication"
SENTINEL = "keyfleet-sentinel"
LINK_ACCOUNT = {"server": REPLICATION, "sentinel": SENTINEL}
"""The account that each kind of instance logs in to its peers with."""

REPLICATION_RULES = "+psync +sync +replconf +ping"
"""A replica on its primary. Dual-channel replication fetches the snapshot with SYNC."""

SLOT_MIGRATION_RULES = "+cluster|syncslots +select +@write ~*"
"""What the replication account needs as well for CLUSTER MIGRATESLOTS, in which the source writes to the target.

``+cluster|syncslots`` parses from Valkey 9.0 on; the other words parse on 8.x too, but are of no use there.
"""

SENTINEL_RULES = (
    "&__sentinel__:hello +ping +info +role +subscribe +publish +multi +exec +slaveof +replicaof +config|rewrite "
    "+client|setname +client|kill +script|kill +failover +client|pause +client|unpause"
)
"""A Sentinel on the data nodes. The last three are for the coordinated failover of Valkey 9."""

SENTINEL_PEER_RULES = "&__sentinel__:hello +ping +publish +client|setname +sentinel|is-master-down-by-addr"
"""A Sentinel on the other Sentinels."""

DISCOVERY_RULES = (
    "&* +subscribe +unsubscribe +psubscribe +punsubscribe +ping +info +role +client|id +client|setname +client|setinfo "
    "+client|tracking +sentinel|get-master-addr-by-name +sentinel|get-primary-addr-by-name +sentinel|master "
    "+sentinel|masters +sentinel|primary +sentinel|primaries +sentinel|replicas +sentinel|slaves +sentinel|sentinels"
)
"""An application on a Sentinel: it finds the nodes and hears of failovers. These parse on a Sentinel only.

One forbidden channel fails a whole SUBSCRIBE, and only ``&*`` admits ``PSUBSCRIBE *``. valkey-go gives up a connection
on which CLIENT TRACKING is refused. PUBLISH must stay out: a Sentinel believes any hello message.
"""
