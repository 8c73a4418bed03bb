#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_tls_pki
short_description: Keep a Valkey fleet's certificate authority and issue certificates
version_added: 0.1.0
description:
  - Keeps one certificate authority (CA) in a directory, the store, and issues certificates for servers and clients.
  - It signs requests, so that keys stay where they were made, or makes a key with its certificate in a directory.
  - Run it once for the fleet, on the host that holds the store. No private key is ever returned.
  - Certificates carry no common name and no URI, so Valkey never logs one in as a user. They start ten minutes in the
    past and never outlive the CA.
author: The keyfleet.valkey maintainers (@keyfleet)
requirements:
  - cryptography >= 36
extends_documentation_fragment:
  - keyfleet.valkey.attributes
options:
  path:
    description:
      - The store's directory. Back it up, since a lost CA cannot be made again.
      - While it holds an unencrypted secret it is kept private and has its own C(.gitignore). Once all are encrypted it
        can be committed. A read-only store can be read and can sign.
      - C(ca.crt) in it is a public copy of RV(trust).
    type: path
    required: true
  passphrase:
    description:
      - Encrypts the CA's key, unless O(ca_passphrase) does. At least 16 characters.
      - An unencrypted key is encrypted by the first run that gives it. A wrong one fails even if nothing is signed.
    type: str
  ca_passphrase:
    description:
      - Encrypts the CA's key instead of O(passphrase), so that those who may read passwords cannot sign. At least 16
        characters.
      - Once the key is under it, only runs that sign need it. Moving an encrypted key under it needs both.
    type: str
  create:
    description: Make a CA if the store has none. Otherwise that is an error, so that a wrong path never splits a fleet.
    type: bool
    default: false
  name:
    description: The fleet's name, which is the organisation in the subject of whatever this run makes.
    type: str
    default: valkey
  key_type:
    description: The key type of a new CA, and the default of O(certificates[].key_type). An existing CA stays.
    type: str
    choices: [ecdsa-p256, rsa-2048, rsa-3072, rsa-4096]
    default: ecdsa-p256
  ca_days:
    description: The lifetime of a new CA.
    type: int
    default: 3650
  certificates:
    description: The certificates to issue. Each needs either O(certificates[].csr) or O(certificates[].dest).
    type: list
    elements: dict
    default: []
    suboptions:
      name:
        description: The entry's key in RV(certificates). It is also a label in the subject, where it grants nothing.
        type: str
        required: true
      usage:
        description: V(node) allows serverAuth and clientAuth, as replication needs. V(client) allows only clientAuth.
        type: str
        choices: [node, client]
        default: node
      names:
        description: DNS names and IP addresses, optionally after C(DNS:) or C(IP:). A node needs at least one.
        type: list
        elements: str
        default: []
      days:
        description: The lifetime. A change does not itself replace a certificate in O(certificates[].dest).
        type: int
        default: 90
      csr:
        description:
          - A signing request as PEM text. Only its public key is used.
          - It is signed on every run, as a change. M(keyfleet.valkey.valkey_tls_node) returns one only when it is due.
        type: str
      dest:
        description:
          - A directory on this host for C(ca.crt), C(client.crt) and C(client.key), or C(node.crt) and C(node.key).
          - Key and certificate are replaced when they are missing, damaged, due, under another CA or not as declared.
          - A directory that the module creates is private and has a C(.gitignore).
        type: path
      key_type:
        description: The type of the key in O(certificates[].dest). By default O(key_type).
        type: str
        choices: [ecdsa-p256, rsa-2048, rsa-3072, rsa-4096]
      renew_before_days:
        description:
          - Renew the certificate in O(certificates[].dest) this long before it ends, unless it ends with the CA.
          - By default a third of O(certificates[].days), and at most 30.
        type: int
seealso:
  - module: keyfleet.valkey.valkey_tls_node
  - module: keyfleet.valkey.valkey_secret
"""

EXAMPLES = r"""
- name: Create an encrypted CA that can be committed
  keyfleet.valkey.valkey_tls_pki:
    path: "{{ inventory_dir }}/.valkey/cache"
    name: cache
    passphrase: "{{ vault_store_passphrase }}"
    create: true
  delegate_to: localhost
  run_once: true

- name: Keep an application's key and certificate fresh
  keyfleet.valkey.valkey_tls_pki:
    path: "{{ inventory_dir }}/.valkey/cache"
    name: cache
    passphrase: "{{ vault_store_passphrase }}"
    certificates:
      - name: billing
        usage: client
        dest: "{{ inventory_dir }}/clients/billing"
  delegate_to: localhost
  run_once: true

- name: Sign a server's request
  keyfleet.valkey.valkey_tls_pki:
    path: /srv/valkey-ca
    certificates:
      - name: cache1
        names: [cache1.example.com, 192.0.2.11]
        csr: "{{ request.csr }}"
  delegate_to: ca.example.com
  register: signed
"""

RETURN = r"""
exists:
  description: Whether the store has a CA. It is false in check mode for one that would be created.
  returned: success, and on failure for want of a CA
  type: bool
ca:
  description: The CA that signs, or null unless RV(exists).
  returned: success
  type: dict
  contains:
    certificate:
      description: Its certificate as PEM text.
      type: str
    fingerprint:
      description: Its SHA-256 fingerprint in lower-case hex.
      type: str
    not_after:
      description: Its end, in UTC.
      type: str
      sample: "2036-01-31T12:00:00Z"
trust:
  description: Every CA that the fleet trusts, as PEM text, or null unless RV(exists).
  returned: success
  type: str
encrypted:
  description: Whether the CA's key is encrypted, or in check mode would be.
  returned: success
  type: bool
can_sign:
  description: Whether the CA's key could be opened with what was given.
  returned: success
  type: bool
certificates:
  description:
    - The outcome of each entry of O(certificates), by name.
    - C(certificate) (PEM text), C(fingerprint), C(not_after) and C(names) are null where check mode skipped issuing.
    - C(changed) says whether it was issued or its files were mended, and C(reason) why it was issued.
    - With O(certificates[].dest), C(files) holds the paths C(certificate), C(key) and C(trust).
  returned: success
  type: dict
"""

from ..module_utils._entry import run_module
from ..module_utils._pki.authority_task import SPEC, WITHHELD, run


def main() -> None:
    run_module(run, SPEC, withheld=WITHHELD)


if __name__ == "__main__":
    main()
