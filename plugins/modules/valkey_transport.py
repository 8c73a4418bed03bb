#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_transport
short_description: Move a running Valkey server from plaintext to TLS, one stage at a time
version_added: 0.1.0
author:
  - The keyfleet.valkey maintainers (@keyfleet)
description:
  - Brings a running data server to the next stage or back to the one before, live and in its file, without a restart
    or a full resynchronisation. The playbook C(keyfleet.valkey.enable_tls) does that for a fleet, in the right order.
  - Without O(stage) it changes nothing, and lists the stage and the connections of a server or a Sentinel.
  - If O(path) is the file of a stopped Sentinel, the stages V(added) and V(switched) edit it as O(sentinel_path) does.
    That is for a host without a data server.
extends_documentation_fragment:
  - keyfleet.valkey.connection
  - keyfleet.valkey.attributes
options:
  path:
    description: The instance's main configuration file. A running instance must have started from it.
    type: path
    required: true
  stage:
    description: The stage to reach. Bring the whole fleet to one stage before any server goes on to the next.
    type: str
    choices:
      plain: Only the plain port is open.
      added: The TLS port is open too. In a cluster, replication uses it, so take the replicas before the primaries.
      switched: Replication, the cluster bus and Sentinel use TLS.
      removed: The plain port is closed.
  plain_port:
    description: The plain port, open or not. Required with O(stage).
    type: int
  tls_port:
    description: The TLS port, open or not. Required with O(stage).
    type: int
  content:
    description:
      - The C(tls-*) directives for certificates, protocols and client authentication, as C(valkey.conf) text. They are
        set in the command that opens the port, and at the stage V(plain) removed from the file.
      - The stage has the last word on C(tls-port), C(tls-replication) and C(tls-cluster).
    type: str
  optional:
    description: Names in O(content) that are left out where the server's version does not have them.
    type: list
    elements: str
  peers:
    description: The ports of the fleet's servers and Sentinels. By default all are taken to have this server's.
    type: list
    elements: dict
    suboptions:
      host:
        description: The address by which its peers know it. Needed only where a port number alone is ambiguous.
        type: str
      plain_port:
        description: Its plain port.
        type: int
        required: true
      tls_port:
        description: Its TLS port.
        type: int
        required: true
  disconnect:
    description:
      - At V(removed) and V(plain), also close the connections on the port that is shut. Without it, a port that is in
        use is not closed. The task's own connection does not count.
    type: bool
  sentinel_path:
    description:
      - The file of this host's Sentinel, which is made to dial and announce the ports of the stage. It keeps its id,
        epochs, logins and tuning. Known replicas and Sentinels whose ports are not among O(peers) are dropped.
      - That Sentinel must have both ports already. Stop all Sentinels before this task, and start them after it.
    type: path
  cluster_step:
    description:
      - Cluster nodes that disagree on C(tls-cluster) send clients to the wrong ports. So go between V(added) and
        V(switched) in three tasks on all nodes, with V(arm), V(fire) and V(collect). Fire only if all are armed.
    type: str
    choices:
      arm: Change nothing, but leave a process that waits up to 15 minutes for O(token). It replaces an earlier one.
      fire: Publish O(token), on which every armed node switches C(tls-cluster). If this one does not, switch it
        directly.
      collect: End that process, and wait until all nodes are healthy and known by the ports of the stage, at any stage.
      reannounce: Make the replicas of this primary dial it anew, if they reached the stage only after it.
  token:
    description: A text that nobody can guess, the same on all nodes. Required with V(arm) and V(fire).
    type: str
  wait_timeout:
    description: Seconds to wait for each of the link to the primary, new bus links and the cluster's agreement.
    type: float
    default: 60.0
notes:
  - Run the module on the server's own host. It logs in to no other node.
  - A replica is without its link for a moment when it moves. With C(min-replicas-to-write), or with
    C(replica-serve-stale-data no), clients can notice that.
  - On a cluster node it stores C(cluster-port), which keeps the bus in place at the next start. A C(CONFIG REWRITE)
    before that start undoes it, and RV(agree) is then false until the task runs again.
  - For a fraction of a second after each change, a cluster node pings its peers more often.
seealso:
  - module: keyfleet.valkey.valkey_config
  - module: keyfleet.valkey.valkey_sentinel
"""

EXAMPLES = r"""
- name: Open the TLS port beside the plain one
  keyfleet.valkey.valkey_transport:
    path: /etc/valkey/valkey.conf
    login_unix_socket: /run/valkey/valkey.sock
    stage: added
    plain_port: 6379
    tls_port: 6380
    content: |
      tls-cert-file /etc/valkey/tls/node.crt
      tls-key-file /etc/valkey/tls/node.key
      tls-ca-cert-file /etc/valkey/tls/ca.crt

- name: See who still uses the plain port
  keyfleet.valkey.valkey_transport:
    path: /etc/valkey/valkey.conf
    login_unix_socket: /run/valkey/valkey.sock
  register: valkey_listing
"""

RETURN = r"""
stage:
  description: The live stage after the task. For a stopped instance, that of its file.
  returned: success
  type: str
  sample: added
closed:
  description: How many connections O(disconnect) found to close.
  returned: with O(stage)
  type: int
flipped_at:
  description: With O(cluster_step=collect), when the armed process switched C(tls-cluster) on this node, in seconds by
    its clock. Or null.
  returned: with O(stage)
  type: float
running:
  description: Whether the instance is running. If not, only its file was looked at.
  returned: without O(stage)
  type: bool
path:
  description: The file that was looked at.
  returned: without O(stage)
  type: str
stored_stage:
  description: The stage at which it would start.
  returned: without O(stage)
  type: str
agree:
  description: Whether both the instance and its file have all that belongs to RV(stage).
  returned: without O(stage)
  type: bool
ports:
  description: Its C(plain) and C(tls) port. A closed one is 0.
  returned: without O(stage)
  type: dict
role:
  description: V(primary), V(replica) or V(sentinel).
  returned: without O(stage)
  type: str
primary:
  description: The C(host) and C(port) of the primary that it follows or monitors. Null if there is none.
  returned: without O(stage)
  type: dict
monitored:
  description: The names of the sets that a Sentinel monitors.
  returned: without O(stage)
  type: list
  elements: str
cluster:
  description: A running cluster node's C(id), its C(primary_id), and how many C(members) it knows. Otherwise null.
  returned: without O(stage)
  type: dict
connections:
  description: Up to 50 connections on each port, clients first. C(kind) is V(client), V(replica) or V(sentinel).
  returned: without O(stage)
  type: dict
  sample: {plain: [{user: app, address: "192.0.2.7:51234", name: shop, age: 3600, kind: client}], tls: []}
connection_counts:
  description: How many connections there are on the C(plain) and the C(tls) port.
  returned: without O(stage)
  type: dict
"""

from ..module_utils._entry import run_module
from ..module_utils._transport.task import CONSTRAINTS, SPEC, run


def main() -> None:
    run_module(run, SPEC, **CONSTRAINTS)


if __name__ == "__main__":
    main()
