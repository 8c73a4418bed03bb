#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_acl_rotation
short_description: Check a Valkey node's logins and connections during a password rotation
version_added: 0.1.0
author:
  - The keyfleet.valkey maintainers (@keyfleet)
description:
  - Tests passwords by logging in, lists and closes the connections that were opened before a new password was added,
    and tries out the removal of a password. Works on servers and Sentinels.
  - Valkey does not show which password a client used. The only test is to take the old one away and watch for failed
    logins, which this module does for a set time. It then puts the password back, and saves nothing.
  - Remove the password for good with M(keyfleet.valkey.valkey_acl_user), once the trial is clean on every node.
extends_documentation_fragment:
  - keyfleet.valkey.connection
  - keyfleet.valkey.attributes
options:
  users:
    description: The users whose passwords are being rotated.
    type: list
    elements: dict
    required: true
    suboptions:
      name:
        description: The user's name.
        type: str
        required: true
      passwords:
        description:
          - A list of passwords, each of which must log the user in at the task's own address. A string is one password.
          - They are tested before any trial. The task fails at the first that is refused.
        type: raw
      keep_hashes:
        description:
          - The SHA-256 hashes of the passwords that stay during the trial of O(watch_seconds). All others are taken
            away for that time. The trial is refused unless the server has at least one of these.
        type: list
        elements: str
  everyone:
    description: With O(disconnect=all), also close the connections of every other user, apart from C(keyfleet-*).
    type: bool
    default: false
  links_of:
    description: With O(disconnect=all), also close the connections of replicas and Sentinels that are these users.
    type: list
    elements: str
    default: []
  since:
    description:
      - When the new password was added, such as V(2026-01-31T12:00:00Z). Connections from that second or before, by the
        server's clock, are listed in RV(connections).
    type: str
  overlaps_file:
    description:
      - A file in which M(keyfleet.valkey.valkey_acl_user) noted each user's own O(since), by this host's clock.
        Of the two times, the later counts. With neither, a user has no older connections.
    type: path
  disconnect:
    description:
      - Which of the users' connections to close. V(older) needs O(since) or O(overlaps_file).
        The task's own is never closed.
      - In a trial they are closed after the passwords are taken away, so their clients must log in again.
    type: str
    choices: [none, older, all]
    default: none
  watch_seconds:
    description:
      - How long to watch for failed logins of O(users), while those with O(users[].keep_hashes) have no other password.
        The first failure ends the trial. With V(0) there is none.
      - The passwords are put back after an error too, and on C(SIGTERM), C(SIGHUP) and C(SIGINT).
    type: float
    default: 0.0
  drain_seconds:
    description: First wait up to this long for the connections of O(users) from before the overlap to end.
    type: float
    default: 0.0
    version_added: 0.2.0
notes:
  - A client that does not log in during the trial is not seen. One with the old password fails until it ends.
  - If the task is killed outright, a process that it left for this purpose puts the passwords back. If that is killed
    too, or the server cannot be reached, they stay away until the users are declared again or the server restarts.
  - Let nothing else change or save users during a trial. A user that loses all of its kept passwords meanwhile, as by
    a revocation, gets none back.
  - Check mode tests the logins, lists the connections, and predicts RV(closed). It closes nothing and makes no trial.
  - Connections that have not logged in are listed under C(default).
  - The login needs C(INFO), C(CLIENT ID), C(CLIENT LIST) and C(CLIENT KILL), and for a trial the C(ACL) command.
seealso:
  - module: keyfleet.valkey.valkey_acl_user
  - module: keyfleet.valkey.valkey_secret
"""

EXAMPLES = r"""
- name: Prove that both passwords log in
  keyfleet.valkey.valkey_acl_rotation:
    login_user: admin
    login_password: "{{ vault_admin }}"
    users:
      - name: app
        passwords: ["{{ vault_app }}", "{{ vault_app_next }}"]

- name: See for half a minute whether anybody still needs the old password
  keyfleet.valkey.valkey_acl_rotation:
    login_user: admin
    login_password: "{{ vault_admin }}"
    users:
      - name: app
        keep_hashes: ["{{ vault_app_next | hash('sha256') }}"]
    since: "2026-01-31T12:00:00Z"
    disconnect: older
    watch_seconds: 30
  register: trial
  failed_when: trial is failed or trial.failures | length > 0
"""

RETURN = r"""
connections:
  description: The users' connections that were opened before O(since), including those that were then closed.
  returned: success
  type: list
  elements: dict
  contains:
    user:
      description: The user that it is logged in as.
      type: str
    address:
      description: The client's address and port, or the unix socket.
      type: str
    name:
      description: The name that the client gave itself, which may be empty.
      type: str
    age:
      description: The seconds since it was opened.
      type: int
closed:
  description: How many connections were closed. The task is changed only if there were any.
  returned: success
  type: int
failures:
  description:
    - The failed logins that ended the trial. They do not fail the task.
    - Those that the server counted but C(ACL LOG) does not explain are one entry in which only the count is not null.
  returned: success
  type: list
  elements: dict
  contains:
    user:
      description: The user that the client asked for.
      type: str
    address:
      description: The address of the latest such client, since the server merges repeats.
      type: str
    name:
      description: That client's name. Most give one only after logging in, so it is often empty.
      type: str
    count:
      description: How many logins failed.
      type: int
"""

from ..module_utils._entry import run_module
from ..module_utils._rotation.task import SPEC, run


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
