"""The tests' own maker of certificates, and what the tests of the certificate and password modules share."""

import hashlib
import ipaddress
import json
import os
import stat
import subprocess
import sys
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from tests.support.modules import run
from tools.collection import COLLECTIONS

PASSPHRASE = "the passphrase of the store"
CA_PASSPHRASE = "the passphrase of the CA alone"
NAMES = ["localhost", "127.0.0.1"]
SERVER, CLIENT = x509.ExtendedKeyUsageOID.SERVER_AUTH, x509.ExtendedKeyUsageOID.CLIENT_AUTH


@dataclass
class Party:
    """A certificate from somebody else's PKI, with its key unless it was made from a request."""

    certificate: x509.Certificate
    key: object

    @property
    def pem(self):
        return self.certificate.public_bytes(serialization.Encoding.PEM).decode()

    @property
    def fingerprint(self):
        return self.certificate.fingerprint(hashes.SHA256()).hex()

    def key_pem(self, passphrase=None):
        cipher = (
            serialization.BestAvailableEncryption(passphrase.encode()) if passphrase else serialization.NoEncryption()
        )
        return self.key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, cipher).decode()

    def save(self, certificate, key):
        certificate.parent.mkdir(parents=True, exist_ok=True)
        certificate.write_text(self.pem)
        if self.key:
            key.touch(0o600)
            key.write_text(self.key_pem())


def named(text, attribute=x509.NameOID.ORGANIZATION_NAME):
    """A subject. By default it has no CN, which a server could take for a user."""
    return x509.Name([x509.NameAttribute(attribute, text)])


def certify(name, issuer, *extensions, key=None, csr=None, days=(-1, 400), **signing):
    """Self-signed without an issuer. The key identifier is not the usual hash, as with some real CAs."""
    key = None if csr else key or ec.generate_private_key(ec.SECP256R1())
    request = csr and x509.load_pem_x509_csr(csr.encode())
    subject = named(name, x509.NameOID.COMMON_NAME) if isinstance(name, str) else name or request.subject
    start, end = (datetime.now(timezone.utc) + timedelta(days=each) for each in days)
    public_key = (request or key).public_key()
    own = x509.SubjectKeyIdentifier(x509.SubjectKeyIdentifier.from_public_key(public_key).digest[:8])
    above = issuer.certificate.subject if issuer else subject
    builder = x509.CertificateBuilder(above, subject, public_key, x509.random_serial_number(), start, end)
    parent = issuer.certificate.extensions[0].value if issuer else own
    for extension in (own, x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(parent), *extensions):
        builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
    signer = issuer.key if issuer else key
    digest = None if isinstance(signer, ed25519.Ed25519PrivateKey) else hashes.SHA256()
    return Party(builder.sign(signer, digest, **signing), key)


def authority(name, issuer=None, *extensions, depth=None, signs=True, **options):
    usage = x509.KeyUsage(False, False, False, False, False, signs, True, False, False)
    return certify(name, issuer, x509.BasicConstraints(True, depth), usage, *extensions, **options)


def leaf(issuer, name="host", names=NAMES, purposes=(SERVER, CLIENT), days=(-1, 90), **options):
    return certify(name, issuer, *_alternative(names), x509.ExtendedKeyUsage(purposes), days=days, **options)


def _alternative(names):
    entries = [
        x509.IPAddress(ipaddress.ip_address(each)) if each[0].isdigit() else x509.DNSName(each) for each in names
    ]
    return [x509.SubjectAlternativeName(entries)] if entries else []


def write_certificate(directory, name="test"):
    """Write tls.key and a self-signed tls.crt, which serves as CA, server and client alike. Return the directory."""
    usage = x509.KeyUsage(True, False, False, False, False, True, False, False, False)
    party = certify(named(name), None, x509.BasicConstraints(True, None), usage, *_alternative(NAMES))
    party.save(directory / "tls.crt", directory / "tls.key")
    return directory


def company():
    """Return a root, the CA under it, and the issuing CA under that."""
    root = authority("root")
    middle = authority("middle", root)
    return root, middle, authority("issuing", middle)


def pems(*parties):
    return "".join(party.pem for party in parties)


def sha(password):
    return hashlib.sha256(password.encode()).hexdigest()


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def snapshot(directory):
    """Differs after any write below a directory, even of the same content."""
    return {path: (path.lstat().st_ino, path.lstat().st_ctime_ns) for path in directory.rglob("*")}


def openssl(*arguments):
    done = subprocess.run(["openssl", *map(str, arguments)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sign(store, csr, **entry):
    order = {"name": "one", "names": NAMES, "csr": csr, **entry}
    return run("valkey_tls_pki", path=store, certificates=[order])["certificates"]["one"]["certificate"]


def run_in_processes(module, count, *, prelude="", **arguments):
    """Return the results of a module in several processes, which are given their arguments at the same moment."""
    name = f"ansible_collections.keyfleet.valkey.plugins.modules.{module}"
    command = [sys.executable, "-c", f"{prelude}\nimport {name} as module\nprint(flush=True)\nmodule.main()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = {**os.environ, "PYTHONPATH": str(COLLECTIONS)}
    processes = [subprocess.Popen(command, env=environment, **pipes) for _ in range(count)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        with process.stdin:
            json.dump({"ANSIBLE_MODULE_ARGS": arguments}, process.stdin, default=str)
    results = []
    for process in processes:
        with process:
            results.append(json.load(process.stdout))
    return results
