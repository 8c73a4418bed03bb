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
  - Without O(certificate) it fixes the trusted CAs, links and permissions, and returns RV(csr) if a certificate is
    needed. That is so when the present one is missing, damaged, altered, due, not under the trust or not as declared.
    Every renewal has a new key, and the present pair stays until its successor is installed.
  - With O(certificate) it checks the key, dates, chain, usages and names, and only then installs. With O(key) too, it
    installs that ready pair and never makes a request.
  - Certificates, keys and requests may be PEM (with any line ends, text around it, and blocks in any order), DER,
    PKCS#7 or PKCS#12, up to 4 MiB. Give a binary form in base64, or use O(remote_src).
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
        C(outbound.crt) and C(outbound.key) link to the pair of O(client_certificate).
      - V(client) keeps plain C(client.crt), C(client.key) and C(ca.crt). A directory that is created for them has a
        C(.gitignore), and one that was there keeps its permissions.
    type: str
    choices: [node, client]
    default: node
  names:
    description:
      - The DNS names and IP addresses that the certificate must have, optionally after C(DNS:) or C(IP:).
      - When omitted, any will do, and a request repeats those of the installed certificate.
    type: list
    elements: str
  exact:
    description:
      - The certificate must have O(names) and no others. A client's must be for clientAuth alone, and carry no common
        name (CN) or URI but O(login).
      - Turn it off for an outside issuer. The certificate must then only cover O(names), wildcards included. One that
        lives less than the time for renewal, or up to a tenth more, is renewed after two thirds of its life.
    type: bool
    default: true
  not_users:
    description:
      - Refuse or replace a certificate whose CN or URI is one of these names or starts with C(keyfleet-), as Valkey
        could log it in as that user. This covers O(client_certificate), but not O(login).
      - When omitted, nothing is checked.
    type: list
    elements: str
  trust:
    description:
      - The trusted CAs, which must include the certificate's root. When omitted, the installed ones stay.
      - Those that have expired are not written, unless all have.
    type: str
  also_trust:
    description:
      - Files on this host whose certificates are added to a node's trust file, but not counted among its CAs.
      - A missing file is skipped, and so is a damaged one, with a warning. When omitted, the installed ones stay.
    type: list
    elements: path
  client_roots:
    description:
      - The roots of revocable client certificates. A node trusts them, but does not count them among its CAs. A
        client's certificate may be under one, and its C(ca.crt) does not get them.
      - When omitted, a node's installed ones stay. An empty text removes them.
    type: str
    version_added: 0.2.0
  keep_client_roots:
    description: Add O(client_roots) to a node's installed ones, instead of replacing those.
    type: bool
    default: false
    version_added: 0.2.0
  revoked:
    description:
      - The intermediate CAs of revoked client certificates. A client's certificate under one needs to be replaced.
      - On a node each is marked as rejected in every trust file, in place. A mark stays until it has expired, also if
        a later task leaves it out.
    type: str
    version_added: 0.2.0
  gitignore:
    description: Whether a client's new directory gets a C(.gitignore). When off, one that this module wrote is removed.
    type: bool
    default: true
    version_added: 0.2.0
  issuer:
    description: One or more CAs, of which the certificate's chain must hold one, by subject and key.
    type: str
  certificate:
    description:
      - The certificate signed from RV(csr), or a ready one, with any intermediates. It is not logged.
      - It is a ready one if O(key) is given, or if it holds its key itself.
      - The installed file has the certificate and its intermediates in order, without the root.
    type: str
  chain:
    description:
      - More intermediates, for O(certificate) and O(client_certificate).
      - If they lead to a trusted root they replace the installed ones, without a new key.
    type: str
  key:
    description:
      - The key of a ready O(certificate). ECDSA (P-256, P-384, P-521), Ed25519 and RSA from 2048 bits are taken.
      - It is stored decrypted. When the certificate is due, there is a warning.
    type: str
  key_passphrase:
    description: Opens encrypted keys and PKCS#12 archives, of both pairs. It is not logged.
    type: str
  client_certificate:
    description:
      - A ready certificate for a node's outbound links, which needs clientAuth. The node's own then needs only
        serverAuth. It is not logged.
      - When omitted, an installed one is removed.
    type: str
  client_key:
    description: The key of O(client_certificate), unless that holds it.
    type: str
  remote_src:
    description: O(certificate), O(key), O(client_certificate) and O(client_key) are paths on this host.
    type: bool
    default: false
  successor:
    description:
      - Another node's directory on this host that this module keeps, where the next certificate was staged.
      - Whenever the one there fits, it is taken with its key, and no request is made.
    type: path
  request:
    description:
      - A client's own signing request, so that its key stays elsewhere. It is RV(csr) when a certificate is needed.
      - A C(client.key) in O(path) is neither read nor changed.
    type: str
  login:
    description: The user that a client's certificate must name, as its one CN or URI.
    type: str
  login_kind:
    description: Where O(login) must stand. A request made here then carries it too. When omitted, either will do.
    type: str
    choices: [cn, uri]
  pkcs12_passphrase:
    description:
      - Also keep a client's key, chain and trust in C(client.p12), encrypted with this. It is not logged.
      - When omitted, an existing archive is left alone, with a warning by the run that makes it out of date.
    type: str
  trust_only:
    description: Keep only a client's C(ca.crt).
    type: bool
    default: false
  renew:
    description:
      - When off, an installed certificate and outbound pair stay for as long as they are sound, whatever is given for
        them and whatever O(issuer), O(names), O(key_type), O(login) and the time for renewal say.
    type: bool
    default: true
  key_type:
    description: The type of a key that is made here.
    type: str
    choices: [ecdsa-p256, rsa-2048, rsa-3072, rsa-4096]
    default: ecdsa-p256
  renew_before_days:
    description: Ask for a new certificate this long before the present one ends, unless it ends with its CA.
    type: int
    default: 30
  renew_before_hours:
    description: Used instead of O(renew_before_days).
    type: int
  lifetime_hours:
    description: Ask for a new certificate if the present one has longer than this to live.
    type: int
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
      - A change of a node's certificates deletes the older files, apart from those that it replaces and these.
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

- name: Install ready files that are on the host, with a second pair for outbound links
  keyfleet.valkey.valkey_tls_node:
    path: /etc/valkey/tls
    names: ["{{ inventory_hostname }}"]
    exact: false
    trust: "{{ lookup('ansible.builtin.file', 'company-root.pem') }}"
    remote_src: true
    certificate: /etc/pki/host/server.pem
    key: /etc/pki/host/server.key
    client_certificate: /etc/pki/host/client.p12
    key_passphrase: "{{ vault_key_passphrase }}"
    group: valkey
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
    subject:
      description: Its subject, as in RFC 4514.
      type: str
    issuer:
      description: Its issuer's name, likewise.
      type: str
    logins:
      description: Its CNs and URIs.
      type: list
      elements: str
    root:
      description: The fingerprint of the trusted root above it, or null.
      type: str
    chain_not_after:
      description: The earliest end along its chain, in UTC.
      type: str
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
    client_certificate:
      description: For C(tls-client-cert-file).
      type: str
    client_key:
      description: For C(tls-client-key-file).
      type: str
    pkcs12:
      description: The archive of O(pkcs12_passphrase).
      returned: for a client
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
