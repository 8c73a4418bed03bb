"""Runs a signer's task file as the role does, and tries what it signed on a real server."""

import ipaddress
import json
import sys

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.playbook import run_playbook
from tests.support.servers import VERSIONS, free_port, raw_client
from tools import peers
from tools.collection import COLLECTIONS


def make_request(directory, name, usage="node", names=(), subject=None, **more):
    """Return a valkey_tls_request, whose key is <name>.key in the directory."""
    key = ec.generate_private_key(ec.SECP256R1())
    encoding = serialization.Encoding.PEM
    pem = key.private_bytes(encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (directory / f"{name}.key").write_bytes(pem)
    builder = x509.CertificateSigningRequestBuilder(x509.Name.from_rfc4514_string(subject or f"OU={usage}"))
    if names:
        builder = builder.add_extension(x509.SubjectAlternativeName(map(_entry, names)), critical=False)
    csr = builder.sign(key, hashes.SHA256()).public_bytes(encoding).decode()
    unset = dict.fromkeys(("hours", "login", "login_kind"))
    return {"name": name, "usage": usage, "names": list(names), "days": 90, "csr": csr, **unset, **more}


def _entry(name):
    if "://" in name:
        return x509.UniformResourceIdentifier(name)
    return x509.DNSName(name) if name[0].isalpha() else x509.IPAddress(ipaddress.ip_address(name))


def run_signer(directory, tasks, hosts):
    """Return the output at -vvv. Each host that gets a certificate leaves <host>.crt in the directory."""
    keep = {"content": "{{ valkey_tls_signed }}", "dest": f"{directory}/{{{{ inventory_hostname }}}}.crt"}
    play = {"hosts": "all", "gather_facts": False, "tasks": [{"include_tasks": str(tasks)}, {"copy": keep}]}
    local = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable, "ansible_pipelining": True}
    (directory / "hosts.json").write_text(json.dumps({"all": {"hosts": hosts, "vars": local}}))
    (directory / "play.json").write_text(json.dumps([play]))
    environment = {"ANSIBLE_COLLECTIONS_PATH": f"{COLLECTIONS}:{peers.COLLECTIONS}", "no_proxy": "127.0.0.1"}
    environment.update(ANSIBLE_DISPLAY_ARGS_TO_STDOUT="true", ANSIBLE_DISPLAY_SKIPPED_HOSTS="false")
    return run_playbook(directory, "-vvv", "--diff", "-i", "hosts.json", "play.json", **environment).stdout


def ping(make_server, directory, root, server, client):
    """Return the reply over mutual TLS between two holders of certificates, who both trust only the root."""
    port, trust = free_port(), directory / "root.crt"
    trust.write_text(root)
    files = f"tls-cert-file {directory / server}.crt\ntls-key-file {directory / server}.key\ntls-ca-cert-file {trust}"
    make_server(VERSIONS[-1], f"tls-port {port}\n{files}\n").start()
    own = {"ssl_certfile": directory / f"{client}.crt", "ssl_keyfile": directory / f"{client}.key"}
    with raw_client(host="127.0.0.1", port=port, ssl=True, ssl_ca_certs=trust, ssl_check_hostname=True, **own) as link:
        return link.execute_command("PING")
