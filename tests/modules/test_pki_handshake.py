"""What is issued, judged by OpenSSL, a real server and the strictest common client."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.modules import run
from tests.support.pki import CLIENT as CLIENT_AUTH
from tests.support.pki import NAMES, SERVER, company, leaf, openssl, pems, sign
from tests.support.servers import free_port, raw_client, wait_until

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


def serve(make_server, version, files, extra=""):
    port = free_port()
    directives = {"certificate": "cert", "key": "key", "trust": "ca-cert"}
    directives.update(client_certificate="client-cert", client_key="client-key")
    settings = "".join(f"tls-{name}-file {files[kind]}\n" for kind, name in directives.items() if files[kind])
    return make_server(version, f"tls-port {port}\n{settings}{extra}").start(), port


def test_a_deep_chain_is_served_whole_to_a_client_that_has_only_the_root(work, make_server, version, strict_python):
    root, middle, issuing = company()
    store, app = work / "store", work / "app"
    imported = {"issuer": "intermediate", "issuer_cert": issuing.pem, "issuer_key": issuing.key_pem()}
    client = {"name": "app", "usage": "client", "dest": app}
    pki = run(
        "valkey_tls_pki", path=store, create=True, **imported, issuer_chain=pems(root, middle), certificates=[client]
    )
    node = {"path": work / "tls", "names": NAMES, "trust": pki["trust"], "issuer": pki["ca"]["certificate"]}
    files = run("valkey_tls_node", **node, certificate=sign(store, run("valkey_tls_node", **node)["csr"]))["files"]
    assert (app / "ca.crt").read_text() == Path(files["trust"]).read_text() == root.pem
    _, port = serve(make_server, version, files)
    replies = subprocess.check_output([strict_python, "-c", CLIENT, str(port), *NAMES], cwd=app, text=True)
    assert replies.split() == ["+PONG", "+PONG"]


def test_a_server_only_certificate_replicates_with_an_outbound_pair(work, make_server, version):
    root, middle, issuing = company()
    own, outbound = leaf(issuing, purposes=[SERVER]), leaf(issuing, purposes=[CLIENT_AUTH])
    pairs = {
        "certificate": own.pem + own.key_pem(),
        "client_certificate": outbound.pem,
        "client_key": outbound.key_pem(),
    }
    files = run("valkey_tls_node", path=work / "tls", trust=root.pem, chain=pems(middle, issuing), **pairs)["files"]
    primary, port = serve(make_server, version, files, "repl-diskless-sync-delay 0\n")
    primary.call("SET", "key", "value")
    replica, _ = serve(make_server, version, files, f"tls-replication yes\nreplicaof 127.0.0.1 {port}\n")
    wait_until(lambda: "master_link_status:up" in replica.call("INFO", "replication"), "the link")
    assert replica.call("GET", "key") == "value"


@pytest.mark.parametrize(("kind", "user"), [("cn", "reports"), ("uri", "spiffe://example.test/reports")])
def test_only_a_certificate_with_a_login_becomes_a_user(work, make_server, kind, user):
    orders = [
        {"name": "node", "names": NAMES, "dest": work / "node"},
        {"name": user, "usage": "client", "dest": work / "plain"},
        {"name": "mapped", "usage": "client", "dest": work / "mapped", "login": user, "login_kind": kind},
    ]
    made = run("valkey_tls_pki", path=work / "store", create=True, certificates=orders)["certificates"]
    files = {**made["node"]["files"], "client_certificate": None, "client_key": None}
    _, port = serve(make_server, "9.1", files, f"tls-auth-clients-user {kind}\nuser {user} on +@all\n")
    for name, expected in [("node", "default"), (user, "default"), ("mapped", user)]:
        own = made[name]["files"]
        tls = {"ssl_certfile": own["certificate"], "ssl_keyfile": own["key"], "ssl_ca_certs": own["trust"]}
        with raw_client(host="127.0.0.1", port=port, ssl=True, **tls) as client:
            assert client.execute_command("ACL", "WHOAMI") == expected
