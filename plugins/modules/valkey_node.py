#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_node
short_description: Give a Valkey instance its directories, its service and an operator account
version_added: 0.1.0
author:
  - The keyfleet.valkey maintainers (@keyfleet)
description:
  - Creates the reserved account C(keyfleet-operator), with a password that is made on the node and stays there. Other
    modules log in with the returned RV(login_password_file), and root does with C(keyfleet-cli).
  - On a running server the account is set live, saved and tested by a new login. For a stopped one it is written to
    O(acl_file).
  - The module logs in as the operator if it can. The login options are for first contact, and say where the server is.
  - A running server without an ACL file needs no restart. The account becomes a C(user) line, and so does C(default),
    as it is live.
  - For a running server without a unix socket, a self-signed client certificate is made once, as C(operator.crt) and
    C(operator.key). Add RV(operator_certificate) to that server's trusted CAs before its plain port is closed.
  - Also creates the directories that the server writes in, and keeps its files from being readable by all.
  - Where SELinux confines C(valkey-server), it labels those directories, with C(semanage) if the policy does not.
extends_documentation_fragment:
  - keyfleet.valkey.connection
  - keyfleet.valkey.contact
  - keyfleet.valkey.attributes
options:
  config_file:
    description: The instance's configuration file. A missing one is created, opening no port.
    type: path
    required: true
  acl_file:
    description: The instance's ACL file. Required while the server is stopped. Only O(settle) sets the directive.
    type: path
  data_dir:
    description: The directory for its data, which is created for O(owner). One with other content is not taken over.
    type: path
  log_file:
    description: Its log file, whose directory is created for O(owner).
    type: path
  owner:
    description: The user that Valkey runs as. It must exist.
    type: str
    default: valkey
  group:
    description: The group that Valkey runs as. It must exist.
    type: str
    default: valkey
  bin_dir:
    description: The directory of C(valkey-server) and C(valkey-cli). Once a service is set up, only the playbook
      C(upgrade) gives it another program if the unit is not this module's, or if that has another data format.
    type: path
    default: /usr/bin
  product:
    description: With V(redis), the programs in O(bin_dir) are C(redis-server) and C(redis-cli).
    type: str
    choices: [valkey, redis]
    default: valkey
    version_added: 0.2.0
  service:
    description:
      - Names that the instance's systemd service may have. The first that exists is used; if none does, a hardened unit
        is written under the first. Drop-ins let it write in the directories above, and lift its start and stop
        timeouts. A second service for a O(config_file) that an active or enabled one runs is refused.
      - The service is neither started nor enabled. Without this option systemd is left alone.
    type: list
    elements: str
  root:
    description: The password and the record are kept in O(root)/O(instance)/O(kind).
    type: path
    default: /etc/keyfleet
  instance:
    description: Tells several instances on one machine apart, as in C(keyfleet-cli --instance NAME).
    type: str
    default: default
  kind:
    description: Whether this is the data server or the Sentinel beside it, as in C(keyfleet-cli --sentinel).
    type: str
    choices: [server, sentinel]
    default: server
  cli:
    description: Where C(keyfleet-cli) is installed.
    type: path
    default: /usr/local/bin/keyfleet-cli
  lock_default:
    description:
      - Lock C(default) in a stopped server's O(acl_file), whatever that says now. A running server's is not touched.
      - An ACL file that lacks C(default) always gets a locked one, since Valkey would otherwise let everybody in.
    type: bool
    default: false
  stop:
    description:
      - First stop the O(service), to set up anew an instance that holds nothing, like one that a package started.
      - The module does not check what it holds. If the service runs, check mode predicts only the stop.
    type: bool
    default: false
  settle:
    description:
      - Move the instance to an ACL file and a unix socket, and do nothing else. Write all users to O(acl_file); then,
        in one edit of O(config_file), replace the C(user) lines and C(requirepass) with C(aclfile), and add
        O(login_unix_socket) if the file names no socket.
      - Use it just before a restart, since a C(CONFIG REWRITE) undoes it. The next start has the same users either way.
      - A Sentinel must be stopped. It keeps C(requirepass) while it logs in to its peers with that.
    type: bool
    default: false
  only_passwords:
    description:
      - Set only the passwords of the operator and of O(accounts). Their rules, the directories, the service and the
        record stay as they are.
    type: bool
    default: false
    version_added: 0.2.0
  ports:
    description: Where C(keyfleet-cli) looks for a server that was adopted without a unix socket, while it has none.
    type: dict
    suboptions:
      tls:
        description: Its TLS port, which is tried first, with the operator's certificate.
        type: int
        default: 0
      plain:
        description: Its plain port.
        type: int
        default: 0
  revoked_hashes:
    description:
      - The SHA-256 hashes of passwords that a stopped server must not start with. They are taken from every user in
        O(acl_file) but the operator, and a user that is left with none is disabled.
      - On a running server they apply only to O(accounts); M(keyfleet.valkey.valkey_acl_user) serves the other users.
    type: list
    elements: str
  operator_step:
    description:
      - A step in rotating the operator's password. Without it, an open overlap is kept as it is.
      - V(add) makes a second password on the node and logs in with both. On a stopped server it is only
        written, and V(add) must be repeated when that runs.
      - V(switch) puts the new password in RV(login_password_file), and V(remove) then takes the old one away.
      - V(abort) goes back to the old password alone, even after V(switch).
      - Repeating a step changes nothing, and one out of order is refused. RV(login_password_file) logs in wherever a
        run is interrupted.
    type: str
    choices: [add, switch, remove, abort]
  record:
    description: Values without secrets to keep on the node, which M(keyfleet.valkey.valkey_info) returns.
    type: dict
    default: {}
  accounts:
    description: More reserved accounts, such as those of replicas and Sentinels. They are set only on a running server.
    type: list
    elements: dict
    default: []
    suboptions:
      name:
        description: A name that starts with C(keyfleet-).
        type: str
        required: true
      rules:
        description: What the account may do.
        type: str
        required: true
      rules_since:
        description: More rules, by the Valkey version from which they are added.
        type: dict
      password_hashes:
        description: The SHA-256 hashes of its passwords.
        type: list
        elements: str
        required: true
      revoked_hashes:
        description:
          - The hashes of passwords that it must never have. Taking one away closes its connections, and an account that
            is left with none is disabled.
        type: list
        elements: str
      allow_cutover:
        description: Allow replacing all of its passwords at once.
        type: bool
        default: false
notes:
  - Run the module on the server's own host, as root.
seealso:
  - module: keyfleet.valkey.valkey_info
"""

EXAMPLES = r"""
- name: Give a running server an operator account
  keyfleet.valkey.valkey_node:
    config_file: /etc/valkey/valkey.conf
    login_password: "{{ vault_requirepass }}"
  become: true
  register: node

- name: Manage it without that password from then on
  keyfleet.valkey.valkey_config:
    path: /etc/valkey/valkey.conf
    settings:
      maxmemory: 1gb
    login_user: "{{ node.login_user }}"
    login_password_file: "{{ node.login_password_file }}"
  become: true
"""

RETURN = r"""
changes:
  description: What was done, or would be.
  returned: success
  type: list
  elements: str
  sample: [create /var/lib/valkey, set the user keyfleet-operator]
running:
  description: Whether the server answered.
  returned: success
  type: bool
service:
  description: The name of the service, or null without O(service).
  returned: success
  type: str
adding_users:
  description: The O(accounts) that gain a password on the running server. Never the operator.
  returned: success
  type: list
  elements: str
changed_users:
  description:
    - The reserved accounts that changed, live or on disk, on a running server.
    - It also names C(default) if that user was saved as a C(user) line.
  returned: success
  type: list
  elements: str
changed_rules:
  description: The reserved accounts whose live rules were not the declared ones.
  returned: success
  type: list
  elements: str
  version_added: 0.2.0
retiring_users:
  description:
    - The enabled O(accounts) that keep a live password and lose another, which ends an overlap. Never the operator.
    - A password that is revoked, only live or only on disk does not count.
  returned: success
  type: list
  elements: str
operator:
  description: The rotation of the operator's password, as it is after the run.
  returned: success
  type: dict
  contains:
    stage:
      description: V(added) until a login with the new password has been tested, V(ready), V(switched), or null if none
        is open.
      type: str
    since:
      description: When logins with both passwords first succeeded, in ISO 8601 and UTC, or null.
      type: str
operator_certificate:
  description: The operator's certificate in PEM. Null if it has none, and in check mode until it has been made.
  returned: success
  type: str
login_user:
  description: The operator account's name.
  returned: success
  type: str
  sample: keyfleet-operator
login_password_file:
  description: The file on the node that holds its password.
  returned: success
  type: str
  sample: /etc/keyfleet/default/server/operator.password
"""

from ..module_utils._entry import run_module
from ..module_utils._contact import CONTACT_WITHHELD
from ..module_utils._node.task import SPEC, run


def main() -> None:
    run_module(run, SPEC, withheld=CONTACT_WITHHELD)


if __name__ == "__main__":
    main()
