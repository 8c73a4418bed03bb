"""The certificates that a fleet's nodes really serve."""

import socket
import ssl
import subprocess

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding


def served(fleet, node, port=6379, version=ssl.TLSVersion.MAXIMUM_SUPPORTED):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode, context.maximum_version = False, ssl.CERT_NONE, version
    context.load_cert_chain(fleet.tls()["ssl_certfile"], fleet.tls()["ssl_keyfile"])
    with context.wrap_socket(socket.create_connection((fleet.address(node), port), 5)) as connection:
        return x509.load_der_x509_certificate(connection.getpeercert(binary_form=True))


def assert_under(fleet, node, ca_file, port=6379):
    """The node's certificate passes OpenSSL's strict check against this CA alone, by name and by address."""
    options = ["-x509_strict", "-no-CApath", "-no-CAstore", "-CAfile", ca_file, "-purpose", "sslserver"]
    names = ["-verify_hostname", node, "-verify_ip", fleet.address(node)]
    pem = served(fleet, node, port).public_bytes(Encoding.PEM)
    done = subprocess.run(["openssl", "verify", *options, *names], input=pem, capture_output=True)
    assert done.returncode == 0, done.stderr
