#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_tls_vault
short_description: Have a certificate request signed by HashiCorp Vault or OpenBao
version_added: 0.1.0
description:
  - Sends a signing request to C(<mount>/sign/<role>) of the PKI engine, and returns the certificate with its chain.
  - It signs on every run, as a change. M(keyfleet.valkey.valkey_tls_node) returns a request only when one is due.
  - Vault's role decides the usages. The module fails unless the certificate has exactly O(names) and O(login).
  - It asks for no common name unless that is the login. A role with C(require_cn=true) gets the first DNS name or else
    the first address, with a warning, or C(keyfleet-client) if there are no names.
  - It follows no redirect, so credentials go to O(url) alone. Standby nodes forward requests by default, which works.
author: The keyfleet.valkey maintainers (@keyfleet)
requirements:
  - cryptography >= 36
attributes:
  check_mode:
    description: Checks the options, and neither contacts Vault nor signs.
    support: full
  diff_mode:
    description: There is no earlier state to compare with.
    support: none
options:
  url:
    description: Vault's address, such as V(https://vault.example.com:8200).
    type: str
    required: true
  mount:
    description: The path of the PKI engine.
    type: str
    default: pki
  role:
    description: The PKI role that signs.
    type: str
    required: true
  namespace:
    description: The namespace of the engine and the login.
    type: str
  token:
    description: A token with C(update) on C(<mount>/sign/<role>). Give this or O(role_id).
    type: str
  role_id:
    description: The role ID of an AppRole to log in as. The login's token is revoked afterwards.
    type: str
  secret_id:
    description: The AppRole's secret ID. Each run uses it once.
    type: str
  approle_mount:
    description: The path of the AppRole method, below C(auth/).
    type: str
    default: approle
  ca_cert:
    description: A PEM file with the CA of Vault's listener. By default the system's CAs are trusted.
    type: path
  validate_certs:
    description: Verify the certificate of Vault's listener. Without that, anyone on the way can take the credentials.
    type: bool
    default: true
  allow_http:
    description: Consent to an unencrypted O(url) other than loopback.
    type: bool
    default: false
  timeout:
    description: The seconds to wait for each answer.
    type: int
    default: 30
  retry_timeout:
    description:
      - The seconds for which each request is retried, with growing pauses and never before its C(Retry-After). V(0)
        turns retries off.
      - HTTP 412, 429 and 503 are retried, and so is a cluster without an active node. A sealed Vault is not.
      - After HTTP 502, 504 or a dropped connection, Vault may have acted. Signing is repeated, which can leave a
        spare certificate for the same key. A login is not, as it may have used up O(secret_id).
    type: int
    default: 60
    version_added: 0.2.0
  csr:
    description: The signing request as PEM text. One with a common name or a URI other than O(login) is refused.
    type: str
    required: true
  names:
    description: DNS names and IP addresses, optionally after C(DNS:) or C(IP:).
    type: list
    elements: str
    default: []
  days:
    description: The lifetime, by default the role's. Vault shortens it to the role's C(max_ttl), with a warning.
    type: int
  hours:
    description: The lifetime in hours, instead of O(days).
    type: int
  login:
    description: The Valkey user that the certificate logs in as.
    type: str
  login_kind:
    description: Whether O(login) becomes the common name or a URI among the alternative names.
    type: str
    choices: [cn, uri]
seealso:
  - module: keyfleet.valkey.valkey_tls_node
"""

EXAMPLES = r"""
- name: Sign a server's request
  keyfleet.valkey.valkey_tls_vault:
    url: https://vault.example.com:8200
    role: valkey-node
    token: "{{ lookup('ansible.builtin.env', 'VAULT_TOKEN') }}"
    csr: "{{ request.csr }}"
    names: [cache1.example.com, 192.0.2.11]
    days: 90
  delegate_to: localhost
  register: signed

- name: Sign a login for one working day, as an AppRole
  keyfleet.valkey.valkey_tls_vault:
    url: https://vault.example.com:8200
    role: valkey-client
    role_id: "{{ vault_role_id }}"
    secret_id: "{{ vault_secret_id }}"
    csr: "{{ request.csr }}"
    login: spiffe://example.com/reports
    login_kind: uri
    hours: 8
  delegate_to: localhost
  register: signed
"""

RETURN = r"""
certificate:
  description: The certificate and then its intermediate CAs, without the root, as PEM text. Null in check mode.
  returned: success
  type: str
"""

from ..module_utils._entry import run_module
from ..module_utils._vault.task import CONSTRAINTS, SPEC, run


def main() -> None:
    run_module(run, SPEC, withheld=["url"], **CONSTRAINTS)


if __name__ == "__main__":
    main()
