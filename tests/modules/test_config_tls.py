"""Turning TLS on, moving ports and reloading, judged by fresh connections."""

import socket
import ssl
from datetime import datetime, timedelta, timezone

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tests.support.modules import fail, run
from tests.support.servers import VERSIONS, free_port, raw_client

PEM = serialization.Encoding.PEM
KINDS = {"cert": "crt", "key": "key", "ca-cert": "crt"}
MAPPING = "tls-auth-clients-user"


def write_pair(directory, name="server", days=(-1, 1), key=None, password=None):
    """Write a self-signed certificate and its key, and return the certificate as a server sends it."""
    key = key or ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.ORGANIZATION_NAME, name)])
    start, end = (datetime.now(timezone.utc) + timedelta(days=offset) for offset in days)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number(), start, end)
    certificate = builder.sign(key, hashes.SHA256())
    encryption = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
    (directory / f"{name}.crt").write_bytes(certificate.public_bytes(PEM))
    (directory / f"{name}.key").write_bytes(key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, encryption))
    return certificate.public_bytes(serialization.Encoding.DER)


def served(port, client=None):
    """Return the certificate of a server that answers PING over TLS."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if client:
        context.load_cert_chain(client.with_suffix(".crt"), client.with_suffix(".key"))
    with context.wrap_socket(socket.create_connection(("127.0.0.1", port), 10)) as connection:
        connection.sendall(b"PING\r\n")
        assert connection.recv(16) == b"+PONG\r\n"
        return connection.getpeercert(binary_form=True)


def configure(server, settings, **more):
    """Return the result of a run that check mode predicted and that leaves nothing to do."""
    options = {"path": server.conf, "settings": settings, **server.login, **more}
    predicted = run("valkey_config", check=True, **options)
    assert run("valkey_config", **options) == predicted
    assert not run("valkey_config", **options)["changed"]
    return predicted


@pytest.fixture
def tls(work):
    write_pair(work, "client")
    return {
        "tls-port": free_port(),
        "tls-cert-file": work / "server.crt",
        "tls-key-file": work / "server.key",
        "tls-ca-cert-file": work / "client.crt",
        "tls-auth-clients": "optional",
    }


def test_tls_is_turned_on_live_and_renewed_at_the_same_path(make_server, version, work, tls):
    server = make_server(version).start()
    first = write_pair(work)
    assert configure(server, tls)["reloaded"]
    assert served(tls["tls-port"]) == first
    second = write_pair(work)
    assert not configure(server, {"hz": 20})["reloaded"]
    result = configure(server, tls)
    assert (result["changed"], result["reloaded"], result["changed_settings"]) == (True, True, [])
    assert served(tls["tls-port"]) == second


def test_a_server_started_on_its_files_is_unchanged_until_its_trust_changes(make_server, version, work, tls):
    certificate = write_pair(work)
    server = make_server(version)
    configure(server, {**tls, "tls-auth-clients": True})
    assert not configure(server.start(), {**tls, "tls-auth-clients": True})["changed"]
    write_pair(work, "client")
    assert configure(server, tls)["reloaded"]
    assert served(tls["tls-port"], work / "client") == certificate


def test_reopening_the_port_does_not_revive_the_old_certificate(make_server, version, work, tls):
    write_pair(work)
    server = make_server(version).start()
    configure(server, tls)
    configure(server, {**tls, "tls-port": 0})
    renewed = write_pair(work)
    configure(server, tls)
    assert served(tls["tls-port"]) == renewed


def test_a_handshake_overrules_the_marker_and_a_damaged_marker_costs_one_reload(make_server, work, tls):
    server = make_server(VERSIONS[-1]).start()
    declared, other = write_pair(work), write_pair(work, "other")
    configure(server, tls)
    server.call("CONFIG", "SET", "tls-cert-file", str(work / "other.crt"), "tls-key-file", str(work / "other.key"))
    server.call("CONFIG", "SET", "tls-port", 0)
    server.call("CONFIG", "SET", "tls-cert-file", str(work / "server.crt"), "tls-key-file", str(work / "server.key"))
    server.call("CONFIG", "SET", "tls-port", tls["tls-port"])
    assert served(tls["tls-port"]) == other
    assert configure(server, tls)["reloaded"]
    assert served(tls["tls-port"]) == declared
    (server.directory / ".valkey.conf.tls-loaded").write_text("{")
    assert configure(server, tls)["reloaded"]


def test_ports_are_handed_over_and_exchanged(make_server, version, work, tls):
    certificate = write_pair(work)
    server = make_server(version).start()
    one, two = server.port, tls["tls-port"]
    for plain, secure in [(0, one), (one, 0), (one, two), (two, one)]:
        configure(server, {**tls, "port": plain, "tls-port": secure})
        assert not secure or served(secure) == certificate
        assert not plain or raw_client(host="127.0.0.1", port=plain).execute_command("PING") == "PONG"
    (work / "client.crt").write_text("no longer a certificate")
    fail("valkey_config", path=server.conf, settings={"port": one, "tls-port": two}, **server.login)
    assert raw_client(host="127.0.0.1", port=two).execute_command("PING") == "PONG"
    assert served(one) == certificate


@pytest.mark.parametrize("fault", ["expired", "not valid until", "does not match"])
def test_a_certificate_that_would_serve_nobody_is_not_loaded(make_server, work, tls, fault):
    good = write_pair(work)
    server = make_server(VERSIONS[-1]).start()
    configure(server, tls)
    if fault == "does not match":
        write_pair(work, "rsa", key=rsa.generate_private_key(65537, 2048))
        (work / "rsa.crt").replace(work / "server.crt")
    else:
        write_pair(work, days=(-2, -1) if fault == "expired" else (1, 2))
    for check in (True, False):
        assert fault in fail("valkey_config", check=check, path=server.conf, settings=tls, **server.login)["msg"]
    assert served(tls["tls-port"]) == good


def test_an_encrypted_key_is_loaded_with_its_password(make_server, work, tls):
    certificate = write_pair(work, password=b"canary")
    server = make_server(VERSIONS[-1]).start()
    assert "canary" not in str(configure(server, {**tls, "tls-key-file-pass": "canary"}))
    assert served(tls["tls-port"]) == certificate


def own_trust(work, name):
    """Directives with which a server trusts its own certificate."""
    write_pair(work, name)
    return {f"tls-{kind}-file": work / f"{name}.{suffix}" for kind, suffix in KINDS.items()}


def test_a_reload_after_which_nobody_could_connect_is_taken_back(make_server, version, work):
    server, port = make_server(version).start(), free_port()
    configure(server, {**own_trust(work, "old"), "tls-port": port})
    before, certificate = server.conf.read_bytes(), served(port, work / "old")
    untrusted = {**own_trust(work, "new"), "tls-ca-cert-file": work / "old.crt", "hz": 20}
    result = fail("valkey_config", **server.login, path=server.conf, settings=untrusted)
    assert "its certificate was rejected" in result["msg"]
    assert "old settings again" in result["msg"]
    assert (server.conf.read_bytes(), served(port, work / "old")) == (before, certificate)
    assert server.call("CONFIG", "GET", "hz") == ["hz", "10"]
    assert configure(server, own_trust(work, "new"))["reloaded"]


@pytest.mark.parametrize("arguments", [[], ["--sentinel"]], ids=["server", "sentinel"])
def test_an_empty_outgoing_pair_means_none(make_server, version, work, arguments):
    server, port = make_server(version, arguments=arguments), free_port()
    module, options = ("valkey_sentinel", {"name": "cache"}) if arguments else ("valkey_config", {})
    options.update(server.login, path=server.conf, settings={**own_trust(work, "node"), "tls-port": port})
    write_pair(work, "outbound")
    run(module, **options, content=f"tls-client-cert-file {work}/outbound.crt\ntls-client-key-file {work}/outbound.key")
    options["content"] = 'tls-client-cert-file ""\ntls-client-key-file ""'
    if not arguments:
        server.start()
    assert run(module, **options)["changed"]
    for _ in ("as edited", "as Valkey rewrites it"):
        server.restart()
        assert served(port, work / "node")
        server.call(*(["SENTINEL", "FLUSHCONFIG"] if arguments else ["CONFIG", "REWRITE"]))
        result = run(module, **options)
        assert (result["changed"], result["pending_restart"]) == (False, [])
    assert "outbound" not in server.conf.read_text()


@pytest.mark.parametrize(("version", "value"), [("8.0", "CN"), ("9.0", "URI")])
def test_logging_in_by_certificate_names_the_release_that_it_needs(make_server, version, value):
    server, sentinel = make_server(version), make_server(version, arguments=["--sentinel"]).start()
    options = {**server.login, "path": server.conf, "settings": {MAPPING: value}}
    messages = [fail("valkey_config", **options, executable=server.executable)["msg"]]
    server.start()
    messages.append(fail("valkey_config", **options)["msg"])
    messages.append(fail("valkey_sentinel", **{**options, **sentinel.login, "path": sentinel.conf}, name="a")["msg"])
    assert all("9.0 for CN, and 9.1 for URI" in message for message in messages)


def test_an_optional_directive_is_set_only_where_it_is_known_to_exist(make_server, version):
    server, exists = make_server(version), version >= "9"
    options = {**server.login, "path": server.conf, "settings": {MAPPING: "CN"}, "optional": [MAPPING]}
    assert not run("valkey_config", **options, executable=server.executable)["changed"]
    assert not run("valkey_sentinel", **options, name="cache")["changed"]
    server.start()
    assert run("valkey_config", **options)["changed"] == exists
    server.stop()
    options["settings"] = {MAPPING: False}
    assert run("valkey_sentinel", **options, name="cache", check=True)["changed"] == exists
    assert run("valkey_config", **options)["changed"] == exists
    assert server.start().call("CONFIG", "GET", MAPPING) == ([MAPPING, "off"] if exists else [])
