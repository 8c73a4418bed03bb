#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_replica
short_description: Join a Valkey server to its primary, and make a switchover that loses no write
version_added: 0.1.0
author:
  - The keyfleet.valkey maintainers (@keyfleet)
description:
  - Sets the login with which a server replicates, live and in its file. Set it on primaries and cluster nodes too, so
    that every node is ready to be a replica.
  - Makes an empty server the replica of a primary, and waits for the link. A server that holds keys or has replicas is
    refused. One that is already a replica, of any node, is left alone, so no run undoes a failover.
  - Outside cluster mode, every run makes the file's C(replicaof) line agree with the live role, so that no restart
    undoes a failover either.
  - Before a primary restarts, use O(step_down) for a switchover. Under Sentinel, use O(pause_writes) and O(follow).
  - If the server is stopped, only the login is written to the file, and the other options are refused.
extends_documentation_fragment:
  - keyfleet.valkey.connection
  - keyfleet.valkey.attributes
options:
  path:
    description: The server's main configuration file. It must exist, and a running server must have started from it.
    type: path
    required: true
  primary_user:
    description: The ACL user as which this server logs in to its primary. Requires O(primary_password).
    type: str
  primary_password:
    description: The password of O(primary_user). An open link is kept, so a change shows at the next reconnect.
    type: str
  primary_host:
    description: The host name or IP address of the primary to join or switch over to. Requires O(primary_port).
    type: str
  primary_port:
    description: That node's port; its TLS port if C(tls-replication) is on.
    type: int
  step_down:
    description:
      - Change places with the replica at O(primary_host) and O(primary_port), by C(FAILOVER). Writes wait until
        that replica has them all. If it does not take over in time, this server stays the primary.
      - Give the address as the replica announces it. Run the module on that replica next, to store its new role.
      - Other replicas keep following this server, now as a chain. Not for a set that Sentinel manages.
    type: bool
    default: false
  pause_writes:
    description:
      - Hold this primary's writes back for so many seconds, and wait until every connected replica has caught up. If
        one does not within O(wait_timeout), or half of these seconds, the pause is ended and the task fails. V(0) ends
        a pause.
      - Allow enough time for the failover and for the task with O(follow).
      - If no task ends the pause in that time, a process that stays on the host drops the server's clients and ends
        it. Their waiting writes fail, instead of being acknowledged by a primary that Sentinel has replaced.
      - If a replica has left during the pause, Sentinel may have promoted it. Then a task that ends the pause drops the
        clients too, and both first allow 10 seconds for all Sentinels to learn of that.
      - If the process is killed or cannot reach the server, the pause runs out 15 seconds late, and drops nobody.
    type: int
  follow:
    description:
      - Make this paused primary a replica of the node at O(primary_host) and O(primary_port), which Sentinel has just
        promoted; then drop its clients and end the pause.
      - A primary whose pause has run out is refused. On Valkey 8.0, telling that takes C(PFCOUNT).
    type: bool
    default: false
  repoint:
    description:
      - Make a replica follow the node at O(primary_host) and O(primary_port) even if it follows another, as after a
        switchover. It then has that node's data in place of its own.
      - A node that is a primary is refused.
    type: bool
    default: false
    version_added: 0.2.0
  wait_for_link:
    description:
      - Whether to wait until the node replicates the one at O(primary_host) and O(primary_port).
      - Turn it off for a node that is about to be upgraded, since it may not be able to load a newer primary's data.
    type: bool
    default: true
    version_added: 0.2.0
  wait_timeout:
    description: Seconds to wait for each of the link, the switchover and the replicas.
    type: float
    default: 60.0
notes:
  - Run the module on the server's own host. It logs in to no other node.
  - Check mode never waits, so it cannot tell whether the other node will accept the link.
  - A server whose link does not come up stays a replica and keeps trying. If the address was wrong, send it
    C(REPLICAOF NO ONE) before the next run.
  - A paused primary does not answer Sentinel. Keep C(down-after-milliseconds) well above the time from the pause to the
    end of the failover. Otherwise the Sentinels start a failover of their own, which may race the requested one.
seealso:
  - module: keyfleet.valkey.valkey_sentinel
  - name: Valkey replication
    description: How replicas follow a primary.
    link: https://valkey.io/topics/replication/
"""

EXAMPLES = r"""
- name: Join the primary
  keyfleet.valkey.valkey_replica:
    path: /etc/valkey/valkey.conf
    login_unix_socket: /run/valkey/valkey.sock
    primary_user: replication
    primary_password: "{{ vault_replication_password }}"
    primary_host: cache1.example.com
    primary_port: 6379

- name: Switch over to a replica before a restart
  keyfleet.valkey.valkey_replica:
    path: /etc/valkey/valkey.conf
    login_unix_socket: /run/valkey/valkey.sock
    step_down: true
    primary_host: cache2.example.com
    primary_port: 6379

- name: Under Sentinel, hold writes back until the replicas have them all
  keyfleet.valkey.valkey_replica:
    path: /etc/valkey/valkey.conf
    login_unix_socket: /run/valkey/valkey.sock
    pause_writes: 60

- name: Have Sentinel promote a replica
  keyfleet.valkey.valkey_sentinel:
    path: /etc/valkey/sentinel.conf
    login_port: 26379
    name: cache
    fail_over_from: {host: cache1.example.com, port: 6379}
  register: valkey_failover

- name: Follow the promoted node
  keyfleet.valkey.valkey_replica:
    path: /etc/valkey/valkey.conf
    login_unix_socket: /run/valkey/valkey.sock
    follow: true
    primary_host: "{{ valkey_failover.primary.host }}"
    primary_port: "{{ valkey_failover.primary.port }}"
"""

RETURN = r"""
role_changed:
  description: Whether the file's C(replicaof) line had to change.
  returned: success
  type: bool
login_changed:
  description: Whether the password with which it logs in to its peers changed, live or in the file.
  returned: success
  type: bool
running:
  description: Whether the server was running. If not, only the file was looked at.
  returned: success
  type: bool
role:
  description: V(primary) or V(replica), after the task. Null if the server is stopped.
  returned: success
  type: str
  sample: replica
primary:
  description: The C(host) and C(port) of the node that this server follows after the task. Null if there is none.
  returned: success
  type: dict
  sample: {host: cache1.example.com, port: 6379}
"""

from ..module_utils._entry import run_module
from ..module_utils._replication.task import SPEC, run


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
