"""Connects as an application does: from the files in a directory, and from nothing else."""

import contextlib
import json
import socket
import ssl
import subprocess

from tests.support.playbooks_in_process import ACCOUNT
from tests.support.servers import raw_client, wait_until

RULES = "+@read +@write +@connection -@dangerous ~*"


def user(name="app", **options):
    return {"name": name, "rules": RULES, **(options or {"generate_password": True})}


def entry(path, name="app", **options):
    """Any file that can be read will do for its tasks, which the fleet's run_client_tasks stands in for."""
    return {
        "hosts": "web",
        "user": name,
        "path": str(path),
        "owner": ACCOUNT["server_user"],
        "tasks": __file__,
        **options,
    }


def connect(directory, node=0, **options):
    told = json.loads((directory / "valkey.json").read_text())
    tls = {"ssl_ca_certs": told["ca_cert"], "ssl_certfile": told["client_cert"], "ssl_keyfile": told["client_key"]}
    login = {"username": told["username"], "password": told["password"]}
    client = raw_client(**{**told["nodes"][node], **login, "ssl": True, **tls, **options})
    assert client.execute_command("PING") == "PONG"
    return client


def lets_in(port, directory, host="127.0.0.1", version=None):
    """Whether a port, the cluster bus too, keeps a connection with that client's certificate open."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.maximum_version = version or ssl.TLSVersion.MAXIMUM_SUPPORTED
    context.load_cert_chain(directory / "client.crt", directory / "client.key")
    try:
        with context.wrap_socket(socket.create_connection((host, port), 10)) as connection:
            # Under TLS 1.3 a refusal follows the handshake, and so do the tickets of a session that was accepted.
            connection.settimeout(0.05)
            wait_until(lambda: _has_session(connection), "an alert or a session")
    except ssl.SSLError as error:
        if "ALERT" not in str(error):
            raise
        return False
    return True


def _has_session(connection):
    with contextlib.suppress(TimeoutError):
        assert connection.recv(1), "closed without an alert"
    return connection.version() == "TLSv1.2" or connection.session.has_ticket


def serial(directory):
    command = ["openssl", "x509", "-noout", "-serial", "-in", directory / "client.crt"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
