#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_tls_pki
short_description: Keep a Valkey fleet's certificate authority and issue certificates
version_added: 0.1.0
description:
  - Keeps a fleet's certificate authority (CA) in a directory, the store, and issues certificates for servers and
    clients. Only O(step) ever replaces the CA, and during such a rotation there are two.
  - It signs requests, so that keys stay where they were made, or makes a key with its certificate in a directory.
  - Run it once for the fleet, on the host that holds the store. No private key is ever returned.
  - Certificates carry no common name (CN) or URI but O(certificates[].login), so Valkey logs no other in as a user.
    They start ten minutes in the past and never outlive a CA above them.
  - Certificates, keys and requests may be PEM (with any line ends, text around it, and blocks in any order), or DER,
    PKCS#7 or PKCS#12 in base64.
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
      - C(ca.crt) in it is a public copy of RV(trust), and C(clients.json) is the plain record behind RV(clients).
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
      - Once the key is under it, only runs that sign or add a key need it. Moving an encrypted key under it
        needs both.
    type: str
  previous_passphrase:
    description:
      - The old value of O(passphrase), to change it. Every file of the store that is still under this one is encrypted
        with the new one, the passwords too.
      - Each file is replaced in one step. If the task is interrupted, both options together open the store, and the
        same task finishes the change.
    type: str
    version_added: 0.2.0
  previous_ca_passphrase:
    description:
      - The old value of O(ca_passphrase), to change it.
      - Without a new one, and with O(allow_decrypt), the CA's key goes back under O(passphrase), if the store has that.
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
    description: The lifetime of a new CA of the fleet's own.
    type: int
    default: 3650
  issuer:
    description:
      - V(fleet) is a root of the fleet's own.
      - V(intermediate) is a CA under your root. It does not narrow trust, as Valkey accepts all that is under the root.
        Without O(issuer_cert), O(create) or O(step=add) makes its key and returns RV(request) for you to sign.
      - V(outside) signs elsewhere, and only its roots are kept. Without a store or O(create) nothing is written, and
        the result describes O(issuer_chain).
      - When omitted, it is the kind of the store's newest CA, or V(fleet) for a new store. See also RV(declared).
    type: str
    choices: [fleet, intermediate, outside]
  issuer_cert:
    description:
      - The intermediate's certificate. Without a key, it must be for that of RV(request) or of a stored CA.
      - Its key, dates, chain, right to sign and usages are checked. Name constraints are checked for the DNS names and
        IP addresses of each certificate, but not for URIs or subjects.
      - A new certificate for a stored intermediate's key, under the same root, is taken in without a rotation.
    type: str
  issuer_chain:
    description: The CAs above O(issuer_cert), or those of an outside issuer. The root must be among them.
    type: str
  issuer_key:
    description: The key of O(issuer_cert), unless that holds it. It is stored like the key of any CA.
    type: str
  issuer_key_file:
    description: A file on this host, instead of O(issuer_key).
    type: path
  issuer_key_passphrase:
    description: Opens an encrypted key or a PKCS#12 archive. It is not logged.
    type: str
  step:
    description:
      - Move the rotation of the CA in the store. It changes no server. A step that is already done changes nothing, and
        one out of order is refused.
      - V(add) stores the declared issuer as the new CA, and the stage is C(added). For V(fleet) that is a new root, for
        which check mode shows a stand-in.
      - V(ready) records that every node trusts both. From then on the new CA signs clients.
      - V(switch) has it sign nodes too, and V(unswitch) goes back to C(ready).
      - V(remove), from C(switched), drops the old CA and its key. V(abort), before that stage, drops the new one.
    type: str
    choices: [add, ready, switch, unswitch, remove, abort]
  previous:
    description:
      - The roots that the fleet trusts now, if its store was lost or it had none. Needs O(create) and O(step=add).
      - The new store starts in a rotation, with these as an old CA that has no key.
    type: str
  record:
    description: Record client certificates for RV(clients). A read-only store records none.
    type: bool
    default: true
  client_root:
    description:
      - V(present) gives each CA that has a key a second root, for O(certificates[].revocable). Its key is kept like
        the CA's, and it goes when a rotation drops that CA.
      - V(ready) also records that every node trusts that root. Nothing is signed under it before.
      - When omitted, an existing one stays.
    type: str
    choices: [present, ready]
    version_added: 0.2.0
  revoke:
    description:
      - Record client certificates as revoked, with any other for the same key. Give one of the suboptions.
      - It changes no server. Give the intermediates in RV(revoked) to M(keyfleet.valkey.valkey_tls_node) on each.
      - One that is not revocable is only listed in RV(named). This needs no passphrase, and cannot be undone.
    type: dict
    version_added: 0.2.0
    suboptions:
      serial:
        description: The serial number of a recorded certificate, in hexadecimal, with or without colons.
        type: str
      name:
        description: The O(certificates[].name) of recorded certificates, including those that were since renewed.
        type: str
      certificate:
        description: The text of a client's certificate file. It need not be recorded.
        type: str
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
      hours:
        description: Used instead of O(certificates[].days). One in O(certificates[].dest) with longer left is renewed.
        type: int
      authority:
        description: Sign under the rotation's new or old CA at any stage, instead of RV(ca) or RV(client_ca).
        type: str
        choices: [new, old]
      revocable:
        description:
          - Sign a client's O(certificates[].csr) under an intermediate CA of its own, below the O(client_root).
          - The client must send both certificates.
        type: bool
        default: false
        version_added: 0.2.0
      user:
        description: The user that the client logs in as. It is only recorded, so that its connections can be found.
        type: str
        version_added: 0.2.0
      login:
        description:
          - The user that Valkey may log this client in as, with no password.
          - It cannot be C(default) or start with C(keyfleet-). A CN holds up to 64 bytes.
        type: str
      login_kind:
        description: Where O(certificates[].login) stands in the certificate.
        type: str
        choices: [cn, uri]
        default: cn
      place:
        description:
          - Where a client's certificate is kept, for RV(clients). By default O(certificates[].dest), if there is one.
          - A certificate replaces the record of an earlier one with the same name and place.
        type: str
      record:
        description: By default O(record).
        type: bool
      csr:
        description:
          - A signing request. Only its public key is used.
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
          - By default a third of its lifetime, and at most 30.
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

- name: Start to move the fleet under the company's root
  keyfleet.valkey.valkey_tls_pki:
    path: /srv/valkey-ca
    issuer: intermediate
    issuer_cert: "{{ lookup('ansible.builtin.file', 'valkey-ca.pem') }}"
    issuer_chain: "{{ lookup('ansible.builtin.file', 'company-chain.pem') }}"
    issuer_key_file: /root/valkey-ca.key
    step: add
  delegate_to: ca.example.com
  run_once: true
"""

RETURN = r"""
exists:
  description: Whether the store has a CA. It is false in check mode for one that would be created.
  returned: success, and on failure for want of a CA
  type: bool
ca:
  description: The CA that signs nodes, which is the old one until the stage C(switched). Null if there is none yet.
  returned: success
  type: dict
  contains:
    issuer:
      description: Its kind, as in O(issuer).
      type: str
    certificate:
      description: Its signing certificate, or an outside issuer's roots, as PEM text. For a node's C(issuer).
      type: str
    chain:
      description: Its certificates that are not roots, as PEM text, which may be empty. For a node's C(chain).
      type: str
    fingerprint:
      description: Its SHA-256 fingerprint in lower-case hex.
      type: str
    not_after:
      description: The earliest end along its chain, in UTC.
      type: str
      sample: "2036-01-31T12:00:00Z"
    expired:
      description: Whether that has passed.
      type: bool
    roots:
      description: The fingerprints of its roots.
      type: list
      elements: str
    can_sign:
      description: Whether it is in date, and has a key that could be opened with what was given.
      type: bool
    client_root:
      description: Its root of revocable client certificates, as PEM text, or null. For a node's C(client_roots).
      type: str
      version_added: 0.2.0
    client_root_ready:
      description: Whether certificates may be signed under that.
      type: bool
      version_added: 0.2.0
client_ca:
  description: The CA that signs clients, which is the new one from the stage C(ready) on. Like RV(ca).
  returned: success
  type: dict
trust:
  description: The roots of all the CAs as PEM text, without expired ones unless all are. Null when RV(ca) is.
  returned: success
  type: str
declared:
  description:
    - Which CA the issuer's options describe. It is V(current), in a rotation V(new) or V(old), or else V(other).
    - A kind without certificates describes the newest CA of that kind.
    - With V(other) nothing is signed, unless a rotation is open.
  returned: success
  type: str
rotation:
  description: Null, or the C(stage), the time C(since) it was reached, and the C(old) and C(new) CA, each like RV(ca).
  returned: success
  type: dict
retired:
  description: The fingerprints of the roots that a rotation has dropped.
  returned: success
  type: list
  elements: str
request:
  description:
    - Null, or the C(csr) and C(path) of an intermediate's request, until a CA is added. Check mode invents no C(csr).
  returned: success
  type: dict
replaced_clients:
  description: Like RV(clients), for those that a renewal has replaced. They are valid until they expire.
  returned: success
  type: list
  elements: dict
  version_added: 0.2.0
revoked:
  description: The revoked certificates that would otherwise be accepted. Like RV(clients), with each C(intermediate).
  returned: success
  type: list
  elements: dict
  version_added: 0.2.0
named:
  description: The certificates that O(revoke) has named, like RV(revoked). C(under) is null for a foreign one.
  returned: success
  type: list
  elements: dict
  version_added: 0.2.0
clients:
  description:
    - The recorded client certificates that have not expired.
    - Each has C(name), C(place), C(login), C(not_after), C(serial) in hex, and C(under), which is V(current), V(old),
      V(new) or V(retired). One under a retired intermediate is still accepted while its root is trusted.
    - Each also has C(user), C(revocable), C(revoked), and the SHA-256 C(fingerprint), which is null for one that
      release 0.1.0 recorded.
  returned: success
  type: list
  elements: dict
reencrypted:
  description: The files of the store whose passphrase or O(kdf) was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [ca.json, secrets.json]
  version_added: 0.2.0
encrypted:
  description: Whether the CA's key is encrypted, or in check mode would be.
  returned: success
  type: bool
can_sign:
  description: The same as RV(ca.can_sign), or false without a CA.
  returned: success
  type: bool
certificates:
  description:
    - The outcome of each entry of O(certificates), by name.
    - C(certificate) (PEM text, with its intermediates), C(serial), C(fingerprint), C(not_after), C(names), C(subject),
      C(issuer) and C(logins) are null where check mode skipped issuing.
    - C(changed) says whether it was issued or its files were fixed, and C(reason) why it was issued.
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
