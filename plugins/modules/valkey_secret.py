#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_secret
short_description: Generate, read, rotate and revoke passwords in a Valkey fleet's store
version_added: 0.1.0
description:
  - Reads passwords from the fleet's store by name, and on request generates missing ones.
  - Records how far a password's rotation has come, and which passwords are revoked. It changes no server.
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
      - Encrypts the passwords and the revoked hashes, but not names, stages or times. At least 16 characters.
      - An encrypted store that has revoked hashes cannot be read without it, whatever names are asked for.
      - Unencrypted passwords are encrypted by the first run that gives it.
    type: str
  previous_passphrase:
    description:
      - The old value of O(passphrase), to change it. Every file of the store that is still under this one is encrypted
        with the new one, the CA's key too.
      - Each file is replaced in one step. If the task is interrupted, both options together open the store, and the
        same task finishes the change.
    type: str
    version_added: 0.2.0
  allow_decrypt:
    description:
      - Take a passphrase off the store if only its previous value is given. Otherwise that is an error.
      - Git goes on tracking files that were committed, so take the store out of version control first.
    type: bool
    default: false
    version_added: 0.2.0
  kdf:
    description:
      - How a passphrase becomes a key. A host in FIPS mode has only V(pbkdf2).
      - A file that uses the other one is encrypted anew, if its passphrase is given.
      - By default a store keeps what it uses, and a new one gets V(scrypt) if this host has that.
    type: str
    choices: [scrypt, pbkdf2]
    version_added: 0.2.0
  name:
    description: The name of one password. Give either this or O(names).
    type: str
  names:
    description: The names of several passwords. An empty list reads only RV(revoked).
    type: list
    elements: str
  generate:
    description:
      - Make the passwords that are missing, each of 43 URL-safe characters, the first of which is not C(-).
      - A revoked password is not missing. Only O(step=add) replaces it.
      - Check mode invents none, and assumes that an earlier task would have created a missing store.
    type: bool
    default: false
  required:
    description:
      - Fail for a missing password or store. Otherwise the names are listed in RV(missing).
      - Without O(step), O(revoke) or O(reinstate), also fail if the password that a client should use is revoked.
    type: bool
    default: true
  step:
    description:
      - Move the rotation of O(name). Repeating a step changes nothing, and one out of order is refused.
      - V(add) generates the next password, and the stage is C(added).
      - V(ready) records that logins with both passwords work on every node, and when. From then on clients get the next
        one.
      - V(switch) records that the fleet's replicas and Sentinels are to use it, and V(unswitch) goes back to C(ready).
      - V(remove), from C(ready) or C(switched), makes it the current password. V(abort) drops it, unless C(switched).
        With no rotation open, these two and V(unswitch) change nothing.
    type: str
    choices: [add, ready, switch, unswitch, remove, abort]
  opened_by:
    description: With O(step=add), a text that is kept in clear while the rotation is open, to tell whose it is.
    type: str
    version_added: 0.2.0
  revoke:
    description:
      - Record that the generated passwords of O(name), current and next, and those of O(password_hashes) are
        revoked, and end its rotation. The name need not have a generated password, but the store must exist.
    type: bool
    default: false
  reinstate:
    description:
      - Take O(password_hashes) off the revocations of O(name). A name that is left with none is no longer revoked.
      - It is for a user who logs in by certificate, whose revocation is a marker. A leaked password stays leaked.
    type: bool
    default: false
  password_hashes:
    description:
      - With O(revoke), the SHA-256 hashes of more passwords. With O(reinstate), the hashes to take off.
      - They are not logged, but revoked ones are in RV(revoked).
    type: list
    elements: str
  revocations_of:
    description:
      - Return RV(revoked) for this one name, and do nothing else.
      - An encrypted store then needs its O(passphrase) only if something of that name was revoked.
    type: str
    version_added: 0.2.0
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

- name: Make the password that will follow the present one
  keyfleet.valkey.valkey_secret:
    path: /srv/valkey-ca
    name: billing
    step: add
  delegate_to: ca.example.com
  run_once: true
  register: rotation
  no_log: true
"""

RETURN = r"""
passwords:
  description:
    - What a client should use now, by name. That is the next password from the stage C(ready) on, else the current one.
    - A revoked password is left out.
  returned: success
  type: dict
password:
  description: The password of O(name), or null if there is none.
  returned: with O(name)
  type: str
rotations:
  description: The state of each name that was asked for and has a generated password.
  returned: success
  type: dict
  contains:
    current:
      description: The current password, even if it is revoked.
      type: str
    next:
      description: The password that will follow it, or null. Check mode invents none.
      type: str
    stage:
      description: V(added), V(ready), V(switched), or null if no rotation is open.
      type: str
    opened_by:
      description: The O(opened_by) of the open rotation, or null.
      type: str
      version_added: 0.2.0
    created:
      description: When the current password was made, or became the only one, in UTC. Null for one of release 0.1.0.
      type: str
      version_added: 0.2.0
    since:
      description: When the rotation first became ready, in ISO 8601 and UTC, or null.
      type: str
revoked:
  description:
    - The hashes of revoked passwords by name, for the whole store, unless O(revocations_of) is given.
    - A name that was revoked without any password has an empty list.
  returned: success
  type: dict
generated:
  description: The names whose passwords this run made, or in check mode would make.
  returned: success
  type: list
  elements: str
missing:
  description: The names that were asked for and have no generated password.
  returned: success
  type: list
  elements: str
exists:
  description: Whether the store has its file of passwords, C(secrets.json).
  returned: success
  type: bool
reencrypted:
  description: The files of the store whose passphrase or O(kdf) was changed, or in check mode would be.
  returned: unless O(revocations_of) is given
  type: list
  elements: str
  sample: [ca.json, secrets.json]
  version_added: 0.2.0
encrypted:
  description: Whether the passwords are encrypted, or in check mode would be.
  returned: success
  type: bool
"""

from ..module_utils._entry import run_module
from ..module_utils._store.secret_task import SPEC, WITHHELD, run


def main() -> None:
    run_module(run, SPEC, withheld=WITHHELD)


if __name__ == "__main__":
    main()
