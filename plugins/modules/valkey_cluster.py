#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_cluster
short_description: Give a node its place in a Valkey Cluster
version_added: 0.1.0
author:
  - The keyfleet.valkey maintainers (@keyfleet)
description:
  - Claims slots, joins a cluster, becomes a replica, or takes over from a primary. It logs in to one node only, so
    each node can have an administrator's password of its own.
  - To form a cluster, run three tasks on all its hosts, with O(slots) and O(config_epoch), then O(meet), then
    O(replica_of). None waits for what another host does in the same task, so any number of forks will do.
  - Slots are never moved and a failover is never undone. A node that holds keys and is not yet a member is refused,
    and keeps its data.
extends_documentation_fragment:
  - keyfleet.valkey.connection
  - keyfleet.valkey.attributes
options:
  forget:
    description:
      - The ids of nodes that are gone for good, such as the earlier id of a rebuilt host. Unknown ids are passed over.
      - A node that owns slots or is in good health is refused.
      - A replica without keys that is to forget its own primary first joins the shard that has fewest replicas.
    type: list
    elements: str
    version_added: 0.2.0
  slots:
    description:
      - Slots to claim, as ranges such as V(0-5460) or as single numbers. Those with an owner are passed over.
      - A node knows only the owners that it has heard of. To add a node to a cluster that exists, give it no slots.
      - It cannot be combined with O(meet) or O(replica_of).
    type: list
    elements: str
  config_epoch:
    description:
      - The node's first configuration epoch, from 1. A different one on each primary spares a new cluster from
        resolving their collisions by itself.
      - It is set only on a node that has none and knows no other node. After that it belongs to the cluster.
    type: int
  meet:
    description:
      - Nodes to join, unless they are known already. One member is enough, as gossip brings the rest.
      - The module waits for the handshake with each.
    type: list
    elements: dict
    suboptions:
      host:
        description: The address that the other node announces, or a DNS name for it, which is resolved on this host.
        type: str
        required: true
      port:
        description: Its port for clients.
        type: int
        default: 6379
      bus_port:
        description: Its port for the cluster bus. By default O(meet[].port) plus 10000.
        type: int
  replica_of:
    description:
      - The primary to replicate. The module waits until this node has heard of it, and then until replication starts.
      - A node that owns slots, or replicates another primary, is left as it is, with a warning.
    type: dict
    suboptions:
      host:
        description: The address or host name that the primary announces, or a DNS name for that address.
        type: str
        required: true
      port:
        description: Its port for clients.
        type: int
        default: 6379
  promote:
    description:
      - Make a replica the primary of its shard with a graceful C(CLUSTER FAILOVER), which loses no write, and wait
        until the former primary has stepped down. A primary is not changed.
      - The failover is never forced, so the primary must be running. It cannot be combined with O(replica_of).
    type: bool
    default: false
  wait_timeout:
    description: The seconds that each wait may take.
    type: float
    default: 40
notes:
  - The server must run with C(cluster-enabled yes). A replica needs C(primaryuser) and C(primaryauth) beforehand.
  - The login needs C(INFO) and C(CLUSTER). To quote the server's log when a wait fails, the module must run on the
    server's host, with C(CONFIG GET) and a C(logfile).
  - The server logs why a bus connection failed only at C(loglevel verbose). When O(meet) has timed out, the module
    sets that level for half a second, if the login may use C(CONFIG SET), and then restores the former one.
  - Check mode does not contact other nodes, so it cannot foresee that one is unreachable or distrusts this one.
  - The bus has no login and accepts any certificate under a trusted CA. Keep its port behind a firewall.
seealso:
  - module: keyfleet.valkey.valkey_config
  - name: Valkey Cluster
    description: Slots, gossip and failover.
    link: https://valkey.io/topics/cluster-tutorial/
"""

EXAMPLES = r"""
- name: Claim slots on each primary
  keyfleet.valkey.valkey_cluster:
    login_unix_socket: /run/valkey/valkey.sock
    slots: ["{{ shard_slots }}"]  # 0-5460, 5461-10921, 10922-16383
    config_epoch: "{{ shard_number }}"
  when: shard_slots is defined

- name: Join the first node
  keyfleet.valkey.valkey_cluster:
    login_unix_socket: /run/valkey/valkey.sock
    meet:
      - host: valkey1.example.com

- name: Attach each replica
  keyfleet.valkey.valkey_cluster:
    login_unix_socket: /run/valkey/valkey.sock
    replica_of:
      host: "{{ shard_primary }}"
  when: shard_primary is defined

- name: Switch over to the replica before maintenance
  keyfleet.valkey.valkey_cluster:
    login_unix_socket: /run/valkey/valkey.sock
    promote: true
  delegate_to: valkey4.example.com
"""

RETURN = r"""
changes:
  description: What was done, or in check mode would be, in order.
  returned: success
  type: list
  elements: str
  sample: ["meet 192.0.2.1:6379", "replicate 192.0.2.2:6379"]
cluster:
  description: The node's view after the steps; in check mode, before them.
  returned: success
  type: dict
  contains:
    id:
      description: The node's id.
      type: str
    role:
      description: V(primary) or V(replica).
      type: str
    primary_id:
      description: The id of a replica's primary; null on a primary.
      type: str
    primary_link:
      description: V(up) or V(down) on a replica; null on a primary.
      type: str
    slots:
      description: The first and last slot of each range that the node owns.
      type: list
      elements: list
      sample: [[0, 5460]]
    open_slots:
      description: Each C(slot) that is on the move with MIGRATE, with its C(state), V(migrating) or V(importing), and
        the id of the C(peer).
      type: list
      elements: dict
      version_added: 0.2.0
    unmigratable_modules:
      description: The loaded server modules that do not support the atomic slot migration of Valkey 9.
      type: list
      elements: str
      version_added: 0.2.0
    config_epoch:
      description: The configuration epoch of the node's shard.
      type: int
    state:
      description: V(ok) or V(fail).
      type: str
    nodes:
      description:
        - Each known node, this one included, with C(id), C(address), C(hostname), C(port), C(plaintext_port),
          C(bus_port), C(flags), C(primary_id), C(link) and C(slots). C(port) is the TLS port if there is one.
      type: list
      elements: dict
"""

from ..module_utils._entry import run_module
from ..module_utils._cluster.task import SPEC, run


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
