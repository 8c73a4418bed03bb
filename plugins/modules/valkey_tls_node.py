#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_tls_node
short_description: Keep a Valkey host's TLS key, certificate and trusted CAs
version_added: 0.1.0
description:
  - Makes a key that never leaves the host, returns a signing request for it, and installs the signed certificate.
  - Without O(certificate) it mends the trust, links and permissions, and returns RV(csr) if a certificate is needed.
    That is so when the present one is missing, damaged, altered, due, not under the trust or not as declared. Every
    renewal has a new key, and the present pair stays until its successor is installed.
  - With O(certificate) it checks the key, dates, issuer, usages and names, and only then installs.
  - It handles files only. Give RV(files) to M(keyfleet.valkey.valkey_config) to have a server load them.
author: The keyfleet.valkey maintainers (@keyfleet)
requirements:
  - cryptography >= 36
extends_documentation_fragment:
  - keyfleet.valkey.attributes
options:
  path:
    description: A directory for this certificate alone. It is created if it is missing.
    type: path
    required: true
  usage:
    description:
      - V(node) is a server's certificate. Each file is named by a hash of its content, so a server's settings show what
        it has loaded. C(node.crt), C(node.key) and C(ca.crt) link to the current ones, which C(manifest.json) records.
      - V(client) keeps plain C(client.crt), C(client.key) and C(ca.crt). A directory that is created for them has a
        C(.gitignore), and one that was there keeps its permissions.
    type: str
    choices: [node, client]
    default: node
  names:
    description:
      - Exactly the DNS names and IP addresses that the certificate must have, optionally after C(DNS:) or C(IP:).
      - When omitted, any will do, and a request repeats those of the installed certificate.
    type: list
    elements: str
  trust:
    description: The trusted CAs as PEM text. When omitted, the installed ones stay.
    type: str
  certificate:
    description: The certificate signed from RV(csr), as PEM text. A CA in the trust must have issued it directly.
    type: str
  key_type:
    description: The type of the key.
    type: str
    choices: [ecdsa-p256, rsa-2048, rsa-3072, rsa-4096]
    default: ecdsa-p256
  renew_before_days:
    description: Ask for a new certificate this long before the present one ends, unless it ends with its CA.
    type: int
    default: 30
  owner:
    description: The name or id of the files' owner. By default new files belong to the account that runs the task.
    type: str
  group:
    description:
      - The name or id of the files' group. It may enter the directory and read a node's key; nobody else may.
      - A client's key is always for its owner alone.
    type: str
  keep:
    description:
      - Installing a node's certificate deletes the older files, apart from these.
      - List the paths that the server's settings still name, or it could not restart before they are changed.
    type: list
    elements: path
    default: []
seealso:
  - module: keyfleet.valkey.valkey_tls_pki
"""

EXAMPLES = r"""
- name: Read the fleet's CA
  keyfleet.valkey.valkey_tls_pki:
    path: /srv/valkey-ca
  delegate_to: localhost
  register: pki

- name: Ask for a certificate if one is due
  keyfleet.valkey.valkey_tls_node:
    path: /etc/valkey/tls
    names: ["{{ inventory_hostname }}"]
    trust: "{{ pki.trust }}"
    group: valkey
  register: request

- name: Renew it
  when: request.csr is defined
  block:
    - name: Sign the request
      keyfleet.valkey.valkey_tls_pki:
        path: /srv/valkey-ca
        certificates:
          - name: "{{ inventory_hostname }}"
            names: ["{{ inventory_hostname }}"]
            csr: "{{ request.csr }}"
      delegate_to: localhost
      register: signed

    - name: Install the certificate beside the one in use
      keyfleet.valkey.valkey_tls_node:
        path: /etc/valkey/tls
        names: ["{{ inventory_hostname }}"]
        certificate: "{{ signed.certificates[inventory_hostname].certificate }}"
        group: valkey
        keep: "{{ request.files.values() | select }}"
"""

RETURN = r"""
needs_certificate:
  description: Whether a new certificate must be signed and installed.
  returned: success
  type: bool
reason:
  description: Why one is needed, or null.
  returned: success
  type: str
  sample: the certificate expires at 2027-01-31T12:00:00Z, within 30 days
csr:
  description: A signing request as PEM text. Until its certificate is installed, every request is for the same key.
  returned: when a certificate is needed, except in check mode
  type: str
installed_authorities:
  description: The SHA-256 fingerprints of the CAs that were installed before this run.
  returned: success
  type: list
  elements: str
certificate:
  description: The installed certificate, or null if there is no intact one.
  returned: success
  type: dict
  contains:
    fingerprint:
      description: Its SHA-256 fingerprint in lower-case hex.
      type: str
    not_after:
      description: Its end, in UTC.
      type: str
    names:
      description: Its DNS names and IP addresses.
      type: list
      elements: str
files:
  description: The real paths of the current files. Each is null while there is no intact one.
  returned: success
  type: dict
  contains:
    certificate:
      description: For C(tls-cert-file).
      type: str
    key:
      description: For C(tls-key-file).
      type: str
    trust:
      description: For C(tls-ca-cert-file).
      type: str
rewritten:
  description: Whether a file has new content under its old name, so that whatever uses it must reload.
  returned: success
  type: bool
"""

from ..module_utils._entry import run_module
from ..module_utils._pki.node_task import SPEC, WITHHELD, run


def main() -> None:
    run_module(run, SPEC, withheld=WITHHELD)


if __name__ == "__main__":
    main()
