#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_audit_info
short_description: Collect what an audit needs from one Valkey instance
version_added: 0.1.0
author:
  - The keyfleet.valkey maintainers (@keyfleet)
description:
  - Reads the certificates, users, links and file modes of a data server or Sentinel on this host, for the playbook
    C(keyfleet.valkey.audit) to compare across nodes.
  - It changes nothing, needs only Python's standard library, and returns no key, password or password hash.
  - It opens one TLS connection to the instance's primary, and never logs in there.
  - An instance that is stopped or refuses the login is reported in RV(state) and described from its files.
extends_documentation_fragment:
  - keyfleet.valkey.connection
  - keyfleet.valkey.contact
  - keyfleet.valkey.attributes
options:
  login_config_file:
    description: The instance's configuration file, which also says where it listens.
    type: path
    required: true
  other_config_files:
    description: Files to take in turn if O(login_config_file) does not exist.
    type: list
    elements: path
    default: []
  digest_key:
    description:
      - At least 32 random characters, the same for all instances that are compared, and new for each audit.
      - Passwords are returned as HMACs under it, which nobody without it can test a guess against.
    type: str
    required: true
  node_dir:
    description: The directory that M(keyfleet.valkey.valkey_node) keeps for the instance, for RV(managed).
    type: path
  tls_dir:
    description: The directory that M(keyfleet.valkey.valkey_tls_node) keeps, for RV(authorities).
    type: path
"""

EXAMPLES = r"""
- name: Read a server that the collection never touched
  keyfleet.valkey.valkey_audit_info:
    login_config_file: /etc/valkey/valkey.conf
    digest_key: "{{ lookup('ansible.builtin.password', '/dev/null', length=40) }}"
  become: true
  register: observed
"""

RETURN = r"""
state:
  description:
    - V(serving), V(refused) if it could not be asked, V(stopped), or V(unconfigured) without a readable file.
    - V(busy) during a long script or command, and at C(maxclients).
  returned: success
  type: str
problem:
  description: Why RV(state) is not V(serving), or null.
  returned: success
  type: str
conditions:
  description: As M(keyfleet.valkey.valkey_info) returns them.
  returned: success
  type: list
  elements: dict
  version_added: 0.2.0
managed:
  description: Whether the collection has set this instance up.
  returned: success
  type: bool
last_backup:
  description: The C(time) and C(place) of the last backup that this instance was told of, or null.
  returned: success
  type: dict
  version_added: 0.2.0
authorities:
  description: The fingerprints of the CAs that the collection has installed.
  returned: success
  type: list
  elements: str
settings:
  description: The ports, the TLS switches and C(appendonly).
  returned: success
  type: dict
unsaved_settings:
  description: The directives that security rests on, and on which the server and its file disagree.
  returned: success
  type: list
  elements: str
pending_restart:
  description: The directives that were edited in the file, and that only a restart brings into force.
  returned: success
  type: list
  elements: str
tls:
  description:
    - As base64, the C(served) certificate and those of the files (C(chain), C(client_chain) and C(trust)), with the
      C(problems) of loading them. Null without TLS.
  returned: success
  type: dict
users:
  description: Each user's C(name), C(enabled), C(nopass), C(rules), C(admin) commands, and digests of its C(passwords).
  returned: success
  type: list
  elements: dict
unsaved_users:
  description: The users that a restart would change.
  returned: success
  type: list
  elements: str
links:
  description:
    - Each peer that it dials, with C(host), C(port), C(tls), C(user), a digest of the C(password), whether the link is
      C(up), and the C(problem) that a new handshake had.
  returned: success
  type: list
  elements: dict
exposed:
  description: The C(path) and C(mode) of each file with a key or passwords that is open to every account.
  returned: success
  type: list
  elements: dict
"""

from ..module_utils._entry import run_module
from ..module_utils._audit.task import SPEC, WITHHELD, run


def main() -> None:
    run_module(run, SPEC, withheld=WITHHELD)


if __name__ == "__main__":
    main()
