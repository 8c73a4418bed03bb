"""What an operator does by hand: TLS files from another CA, and pasting the variables that site prints."""

import yaml

from tests.support.declare import PLANTED
from tests.support.pki import leaf, pems
from tests.support.playbooks_in_process import refused


def files_under(root, *other_roots):
    """Return the variables of the issuer files, with a new certificate under the first root."""
    own = leaf(root)
    return {"tls_issuer": "files", "tls_chain": pems(root, *other_roots), "tls_cert": own.pem, "tls_key": own.key_pem()}


def tls_by_hand(directory, root, port):
    """Return the directives of a TLS port that somebody else set up. The last line names the CA file."""
    own, stem = leaf(root), directory / str(port)
    for suffix, text in {".crt": own.pem, ".key": own.key_pem(), ".ca": root.pem}.items():
        stem.with_suffix(suffix).write_text(text)
    return f"tls-port {port}\ntls-cert-file {stem}.crt\ntls-key-file {stem}.key\ntls-ca-cert-file {stem}.ca\n"


def paste(fleet, message=None):
    """Take the variables that a first contact prints into the inventory, and return them all."""
    text = (message or refused(fleet.check())).replace("{{ vault_default_password }}", PLANTED)
    shared, *own = text.partition("# group_vars/valkey.yml\n")[2].split("# host_vars/")
    pasted = {}
    for names, part in [(fleet.hosts, shared), *((each[0], each.partition("\n")[2]) for each in own)]:
        found = {name.removeprefix("valkey_"): value for name, value in yaml.safe_load(part).items()}
        pasted.update(found)
        for name in names:
            fleet.hosts[name].variables.update(found)
    return pasted
