#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_secret
short_description: Generate and read passwords in a Valkey fleet's store
version_added: 0.1.0
description:
  - Reads passwords from the fleet's store by name, and on request generates missing ones. It never replaces one.
  - Run it on the host that holds the store. It is also how an application's play gets its password.
  - B(Set) C(no_log=true) B(on the task), and on any that handles its result. Ansible prints results when it is verbose.
author: The keyfleet.valkey maintainers (@keyfleet)
requirements:
  - cryptography >= 36, for an encrypted store
extends_documentation_fragment:
  - keyfleet.valkey.attributes
options:
  path:
    description:
      - The store's directory. This module never creates it, so that a wrong path cannot yield new passwords.
      - M(keyfleet.valkey.valkey_tls_pki) creates one, and any existing directory will do.
    type: path
    required: true
  passphrase:
    description:
      - Encrypts the passwords, but not their names. At least 16 characters.
      - Unencrypted passwords are encrypted by the first run that gives it.
    type: str
  name:
    description: The name of one password. Give either this or O(names).
    type: str
  names:
    description: The names of several passwords.
    type: list
    elements: str
  generate:
    description:
      - Make the passwords that are missing, each of 43 URL-safe characters, the first of which is not C(-).
      - Check mode invents none, and assumes that an earlier task would have created a missing store.
    type: bool
    default: false
  required:
    description: Fail for a missing password or store. Otherwise the names are listed in RV(missing).
    type: bool
    default: true
seealso:
  - module: keyfleet.valkey.valkey_tls_pki
  - module: keyfleet.valkey.valkey_acl_user
"""

EXAMPLES = r"""
- name: Read the application's password
  keyfleet.valkey.valkey_secret:
    path: "{{ inventory_dir }}/.valkey/valkey"
    passphrase: "{{ vault_store_passphrase }}"
    name: billing
  delegate_to: localhost
  register: billing
  no_log: true

- name: Make sure that two passwords exist
  keyfleet.valkey.valkey_secret:
    path: /srv/valkey-ca
    names: [billing, metrics]
    generate: true
  delegate_to: ca.example.com
  run_once: true
  register: generated
  no_log: true
"""

RETURN = r"""
passwords:
  description: The passwords that were asked for and exist, by name.
  returned: success
  type: dict
password:
  description: The password of O(name), or null if there is none.
  returned: with O(name)
  type: str
generated:
  description: The names whose passwords this run made, or in check mode would make.
  returned: success
  type: list
  elements: str
missing:
  description: The names that were asked for and are not in RV(passwords).
  returned: success
  type: list
  elements: str
exists:
  description: Whether the store has its file of passwords, C(secrets.json).
  returned: success
  type: bool
encrypted:
  description: Whether the passwords are encrypted, or in check mode would be.
  returned: success
  type: bool
"""

from ..module_utils._entry import run_module
from ..module_utils._store.secret_task import SPEC, run


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
