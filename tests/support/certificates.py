"""The certificates that a fleet's nodes really serve."""

import socket
import ssl
import subprocess
import uuid

from cryptography import x509

from tests.support.servers import wait_until


def served(fleet, node, port=6379, version=ssl.TLSVersion.MAXIMUM_SUPPORTED):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode, context.maximum_version = False, ssl.CERT_NONE, version
    context.load_cert_chain(fleet.tls()["ssl_certfile"], fleet.tls()["ssl_keyfile"])
    with context.wrap_socket(socket.create_connection((fleet.address(node), port), 5)) as connection:
        return x509.load_der_x509_certificate(connection.getpeercert(binary_form=True))


def assert_under(fleet, node, ca_file, port=6379, by_name=True):
    """The node's certificate passes OpenSSL's strict check against this CA alone, by name and by address."""
    options = ["-x509_strict", "-no-CApath", "-no-CAstore", "-CAfile", ca_file, "-purpose", "sslserver"]
    names = [*(["-verify_hostname", node] if by_name else []), "-verify_ip", fleet.address(node)]
    own = [
        "-cert",
        fleet.tls()["ssl_certfile"],
        "-cert_chain",
        fleet.tls()["ssl_certfile"],
        "-key",
        fleet.tls()["ssl_keyfile"],
    ]
    command = ["openssl", "s_client", "-connect", f"{fleet.address(node)}:{port}", "-verify_return_error"]
    done = subprocess.run([*command, *options, *names, *own], input=b"", capture_output=True, timeout=20)
    assert b"Verification: OK" in done.stdout, done.stderr


def files_in(directory, name="client"):
    """Options for valkey-py."""
    return {"ssl_certfile": str(directory / f"{name}.crt"), "ssl_keyfile": str(directory / f"{name}.key")}


def assert_replicates(fleet):
    """A client's write on node1 reaches node2 over a link that has had to shake hands again."""
    key, login = f"app:{uuid.uuid4().hex}", ("app", "canary-app-password")
    fleet.cli("node2", "client kill type master")
    fleet.call("node1", *login, "SET", key, "x")
    wait_until(lambda: fleet.call("node2", *login, "GET", key), "the replica")
