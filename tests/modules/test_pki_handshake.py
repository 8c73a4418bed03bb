"""What is issued, judged by OpenSSL, a real server and the strictest common client."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.modules import run
from tests.support.pki import NAMES, openssl, sign
from tests.support.servers import free_port

# Python 3.13 sets these flags itself.
CLIENT = """
import socket, ssl, sys
port, *hosts = sys.argv[1:]
context = ssl.create_default_context(cafile="ca.crt")
if sys.version_info < (3, 13):
    context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
context.load_cert_chain("client.crt", "client.key")
for host in hosts:
    with context.wrap_socket(socket.create_connection(("127.0.0.1", int(port)), 10), server_hostname=host) as link:
        link.sendall(b"PING\\r\\n")
        print(link.recv(64).decode().strip())
"""


@pytest.fixture(scope="module")
def strict_python():
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    # A pyenv shim is on PATH even for a version that is not selected, and then fails.
    for python in (shutil.which("python3.13"), *pyenv.glob("versions/3.13*/bin/python")):
        if python and subprocess.run([python, "-c", "import ssl"], capture_output=True, check=False).returncode == 0:
            return python
    return sys.executable


@pytest.mark.parametrize("key_type", ["ecdsa-p256", "rsa-2048"])
def test_mutual_tls_works_by_name_and_by_address(work, make_server, version, strict_python, key_type):
    store, app = work / "store", work / "app"
    client = {"name": "app", "usage": "client", "dest": app}
    trust = run("valkey_tls_pki", path=store, create=True, key_type=key_type, certificates=[client])["trust"]
    node = {"path": work / "tls", "names": NAMES, "trust": trust, "key_type": key_type}
    files = run("valkey_tls_node", **node, certificate=sign(store, run("valkey_tls_node", **node)["csr"]))["files"]

    verify = ("verify", "-x509_strict", "-CAfile", files["trust"], "-purpose")
    openssl(*verify, "sslserver", "-verify_hostname", "localhost", files["certificate"])
    openssl(*verify, "sslserver", "-verify_ip", "127.0.0.1", files["certificate"])
    openssl(*verify, "sslclient", files["certificate"])
    openssl(*verify, "sslclient", app / "client.crt")
    with pytest.raises(AssertionError, match="purpose"):
        openssl(*verify, "sslserver", app / "client.crt")

    port = free_port()
    settings = "tls-cert-file {certificate}\ntls-key-file {key}\ntls-ca-cert-file {trust}\n".format(**files)
    make_server(version, f"tls-port {port}\n{settings}").start()
    replies = subprocess.check_output([strict_python, "-c", CLIENT, str(port), *NAMES], cwd=app, text=True)
    assert replies.split() == ["+PONG", "+PONG"]
