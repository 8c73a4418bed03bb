"""A customer's own PKI, made with the openssl command rather than with the collection's code."""

import uuid
from datetime import datetime, timedelta, timezone
from pathlib import Path

from tests.support.pki import openssl

_CONFIGURATION = """
[ca]
default_ca = own
[own]
database = {directory}/index
new_certs_dir = {directory}
rand_serial = yes
default_md = sha256
unique_subject = no
policy = any
[any]
commonName = optional
organizationName = optional
[extensions]
subjectKeyIdentifier = hash
{extensions}
"""
_AUTHORITY = "basicConstraints = critical,CA:true\nkeyUsage = critical,keyCertSign"
_NEW_KEY = {"ec": ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"), "rsa": ("-newkey", "rsa:2048")}


class Issued:
    """A ``cert`` and its ``key``, as paths. A CA can issue more."""

    def __init__(
        self, directory, subject, extensions, issuer=None, request=None, key="ec", seconds=(-600, 400 * 86400)
    ):
        self.directory = Path(directory, uuid.uuid4().hex[:8])
        self.directory.mkdir(parents=True)
        self.cert, self.key = self.directory / "cert.pem", self.directory / "key.pem"
        if request is None:
            request = self.directory / "request.pem"
            openssl("req", "-new", *_NEW_KEY[key], "-nodes", "-keyout", self.key, "-subj", subject, "-out", request)
        configuration = self.directory / "ca.cnf"
        configuration.write_text(_CONFIGURATION.format(directory=self.directory, extensions=extensions))
        (self.directory / "index").touch()
        start, end = (f"{datetime.now(timezone.utc) + timedelta(seconds=each):%y%m%d%H%M%SZ}" for each in seconds)
        signer = ("-cert", issuer.cert, "-keyfile", issuer.key) if issuer else ("-selfsign", "-keyfile", self.key)
        options = ("-batch", "-notext", "-config", configuration, "-extensions", "extensions", "-subj", subject)
        openssl("ca", *options, *signer, "-startdate", start, "-enddate", end, "-in", request, "-out", self.cert)

    @property
    def pem(self):
        return self.cert.read_text()

    def authority(self, name, **options):
        return Issued(self.directory, f"/CN={name}", _AUTHORITY, self, **options)

    def leaf(self, address=None, usage="serverAuth,clientAuth", subject="/O=customer", **options):
        names = f"\nsubjectAltName = IP:{address}" if address else ""
        return Issued(self.directory, subject, f"extendedKeyUsage = {usage}{names}", self, **options)


def root(directory, name, **options):
    return Issued(directory, f"/CN={name}", _AUTHORITY, **options)
