#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_sentinel
short_description: Configure a Valkey Sentinel, and have it fail a primary over
version_added: 0.1.0
author:
  - The keyfleet.valkey maintainers (@keyfleet)
description:
  - Sentinel rewrites its own file and reads plain directives only at start. So run the module while it is stopped, to
    prepare the file, and again when it runs, to set up monitoring.
  - While Sentinel is stopped, O(settings), O(content), the login to its peers and what it announces are written to the
    file. What it has learnt is kept.
  - While it runs, all but the plain directives are compared live and in the file, and set by C(SENTINEL) commands. A
    plain directive that differs, or a replaced certificate, is reported in RV(restart_required).
  - The primary's address is used once. From then on it belongs to Sentinel, so no run undoes a failover.
  - The example monitor that packages ship, C(mymaster) at 127.0.0.1:6379, is removed if it has no password, replica or
    peer. So is the open C(user default) line that Sentinel writes by itself, if there is an C(aclfile).
extends_documentation_fragment:
  - keyfleet.valkey.connection
  - keyfleet.valkey.attributes
options:
  path:
    description: The Sentinel's configuration file. It must exist, and a running Sentinel must have started from it.
    type: path
    required: true
  settings:
    description:
      - Plain directives such as C(port), C(bind), C(tls-port) and C(aclfile), in the forms that
        M(keyfleet.valkey.valkey_config) takes. They are compared by meaning. This option is never logged.
      - Leave out what the service's command line sets, such as C(daemonize). Sentinel stores that value instead.
    type: dict
  content:
    description: Plain directives as the text of a file, merged in by key. O(settings) is merged over it.
    type: str
  optional:
    description: Plain directives that are written only if the file has them already, as a release may lack them.
    type: list
    elements: str
  name:
    description:
      - The name of the monitored set, which clients ask for.
      - A Sentinel that monitors only other names is refused. To rename a set, first send C(SENTINEL REMOVE) to all.
    type: str
    required: true
  primary_host:
    description:
      - The primary's IP address, or with O(hostnames) its name. Requires O(primary_port) and O(quorum).
      - Used only if a running Sentinel does not monitor O(name) yet. The task then waits until it has logged in there.
    type: str
  primary_port:
    description: The primary's port; its TLS port if C(tls-replication) is on.
    type: int
  quorum:
    description: How many Sentinels must agree that the primary is down. Applied while RV(running) and RV(monitoring).
    type: int
  options:
    description: Any of C(down-after-milliseconds), C(failover-timeout) and C(parallel-syncs). Applied as O(quorum) is.
    type: dict
  auth_user:
    description: The ACL user as which Sentinel logs in to the data nodes. Applied as O(quorum) is.
    type: str
  auth_password:
    description: The password of O(auth_user). Give both or neither.
    type: str
  sentinel_user:
    description: The ACL user as which Sentinel logs in to the other Sentinels.
    type: str
  sentinel_password:
    description: The password of O(sentinel_user). Give both or neither.
    type: str
  announce_host:
    description: The IP address, or with O(hostnames) the name, at which peers and clients reach this Sentinel.
    type: str
  announce_port:
    description: The port at which they reach it.
    type: int
  hostnames:
    description:
      - Whether Sentinel accepts host names and gives them to clients (C(resolve-hostnames) and C(announce-hostnames)).
      - Use the same value on every Sentinel. Without this option, both are left as they are.
    type: bool
  fail_over_from:
    description:
      - If this node is still the primary, have Sentinel promote a replica, and wait until it announces the new primary.
      - To lose no write, use it between the options C(pause_writes) and C(follow) of M(keyfleet.valkey.valkey_replica).
      - Run it on one Sentinel only.
    type: dict
    suboptions:
      host:
        description: The node's host, as Sentinel announces it.
        type: str
        required: true
      port:
        description: The node's port.
        type: int
        required: true
  coordinated:
    description:
      - With O(fail_over_from), send C(SENTINEL FAILOVER COORDINATED). The primary then holds its writes back until the
        replica has them all, so none is lost and no other task is needed.
      - It needs Valkey 9.0, the votes of most Sentinels, and C(FAILOVER), C(CLIENT PAUSE) and C(CLIENT UNPAUSE) for
        O(auth_user).
    type: bool
    default: false
    version_added: 0.2.0
  wait_timeout:
    description: Seconds to wait for a newly monitored primary, or for a failover.
    type: float
    default: 60.0
notes:
  - Run the module on the Sentinel's own host, with the login options pointing at the Sentinel, not at a data server.
  - Users and passwords cannot hold spaces, quotes, backslashes or control characters, as Sentinel stores them
    unquoted. It keeps passwords in its file in clear text, and sets the file's mode by its umask.
  - Sentinel does not report O(auth_user) and O(auth_password), so they are compared with the file alone.
  - Check mode cannot know which replica a failover would promote, so RV(primary) is then the present one.
seealso:
  - module: keyfleet.valkey.valkey_replica
  - name: Valkey Sentinel
    description: Monitoring and automatic failover.
    link: https://valkey.io/topics/sentinel/
"""

EXAMPLES = r"""
- name: Prepare the file of a stopped Sentinel
  keyfleet.valkey.valkey_sentinel:
    path: /etc/valkey/sentinel.conf
    login_unix_socket: /run/sentinel/sentinel.sock
    name: cache
    settings:
      port: 0
      tls-port: 26379
      tls-replication: true
      tls-cert-file: /etc/valkey/tls/server.crt
      tls-key-file: /etc/valkey/tls/server.key
      tls-ca-cert-file: /etc/valkey/tls/ca.crt
      unixsocket: /run/sentinel/sentinel.sock
    hostnames: true
    announce_host: "{{ inventory_hostname }}"
    sentinel_user: peer
    sentinel_password: "{{ vault_peer_password }}"

- name: Monitor the set, once Sentinel runs
  keyfleet.valkey.valkey_sentinel:
    path: /etc/valkey/sentinel.conf
    login_unix_socket: /run/sentinel/sentinel.sock
    name: cache
    primary_host: cache1.example.com
    primary_port: 6379
    quorum: 2
    options:
      down-after-milliseconds: 10000
    auth_user: sentinel
    auth_password: "{{ vault_sentinel_password }}"
"""

RETURN = r"""
login_changed:
  description: Whether the password with which it logs in to its peers changed, live or in the file.
  returned: success
  type: bool
running:
  description: Whether Sentinel was running. If not, only the file was looked at.
  returned: success
  type: bool
monitoring:
  description: Whether Sentinel monitors O(name) after the task or, if it is stopped, will when it starts.
  returned: success
  type: bool
primary:
  description: The C(host) and C(port) of the set's primary after the task. Null unless RV(monitoring).
  returned: success
  type: dict
  sample: {host: cache1.example.com, port: 6379}
restart_required:
  description: Whether RV(pending_restart) names any directive. If so, stop Sentinel, run the task again, and start it.
  returned: success
  type: bool
pending_restart:
  description:
    - The plain directives that a running Sentinel's file lacks. They do not make the task changed.
    - C(tls-cert-file) also stands for any TLS file that was replaced at the same path since Sentinel started.
  returned: success
  type: list
  elements: str
  sample: [tls-cert-file, tls-key-file]
"""

from ..module_utils._entry import run_module
from ..module_utils._sentinel.task import SPEC, WITHHELD, run


def main() -> None:
    run_module(run, SPEC, withheld=WITHHELD)


if __name__ == "__main__":
    main()
