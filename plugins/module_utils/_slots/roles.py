"""Taking a replica out of its shard. Its copy of the data goes, which the module valkey_cluster never lets happen."""

from __future__ import annotations

from .._cluster.actions import Actor
from .._cluster.observe import observe
from .._cluster.peers import Peer
from .._cluster.plan import Steps
from .._connection import Client
from .._errors import KeyfleetError


def follow(client: Client, primary: Peer, seconds: float) -> bool:
    """Replicate another primary. The server refuses if it has become one with slots or keys meanwhile."""
    view = observe(client)
    node = primary.find(view)
    if node and node["id"] == view["primary_id"]:
        return False
    Actor(client, seconds).take(Steps(replica_of=primary))
    return True


def reset(client: Client) -> None:
    """Make a replica an empty node that knows nobody. After a soft reset Valkey 8 would keep its shard's id."""
    view = observe(client)
    if view["role"] != "replica" or view["primary_link"] != "up":
        raise KeyfleetError(
            f"{client.login.address} is no longer a replica with a working link, so it keeps its data. Run again once "
            "the cluster is healthy."
        )
    # The reset empties the server, but not its append-only file.
    rewrite = [("BGREWRITEAOF",)] if client.config("appendonly")["appendonly"] == "yes" else []
    client.call_many([("CLUSTER", "RESET", "HARD"), *rewrite])
