"""Who gets in under the fleet's own CA: by certificate, under another CA, and from another fleet."""

import json
from datetime import datetime, timedelta, timezone

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import pkcs12
from valkey.exceptions import AuthenticationError
from valkey.exceptions import ConnectionError as Refused

from tests.support import customer
from tests.support.certificates import assert_replicates, files_in
from tests.support.pki import CLIENT, openssl
from tests.support.servers import wait_until

APP = {
    "name": "app",
    "rules": "+@read +@write -@dangerous +wait +acl|whoami ~app:*",
    "passwords": ["canary-app-password"],
}
REGION = {"name": "region", "profile": "replica", "passwords": ["canary-region-password"]}
SPIFFE = "spiffe://example.com/reports"
NO_CERTIFICATE = {"ssl_certfile": None, "ssl_keyfile": None}


def declare(fleet, mapping, name):
    user = {"name": name, "rules": "+@read +acl|whoami ~*", "certificate_only": True}
    fleet.variables.update(valkey_tls_certificate_user=mapping, valkey_acl_users=[APP, REGION, user])


def whoami(fleet, node="node1", **files):
    return fleet.call(node, None, None, "ACL", "WHOAMI", **files)


def assert_only_its_certificate_logs_in(fleet, name, files, tmp_path):
    assert [whoami(fleet, node, **files) for node in ("node1", "node2")] == [name, name]
    for password in ("anything", "canary-app-password", name):
        with pytest.raises(AuthenticationError):
            fleet.call("node1", name, password, "PING")
    for kind in ("crt", "key"):
        (tmp_path / f"node.{kind}").write_text(fleet.shell("node2", f"cat /etc/keyfleet/default/tls/node.{kind}"))
    for other in ({}, files_in(tmp_path, "node"), files_in(fleet.directory / "app")):
        with pytest.raises(AuthenticationError):
            whoami(fleet, **other)
    assert_replicates(fleet)


def test_a_certificate_user_gets_in_by_cn_with_a_key_that_stayed_home(fleet, tmp_path):
    declare(fleet, "CN", "reports")
    fleet.play("site")
    fleet.play("issue_client", valkey_acl_username="app", valkey_output_dir="app")
    key, request = tmp_path / "own.key", tmp_path / "own.csr"
    claim = ("-subj", "/CN=keyfleet-operator", "-outform", "DER")
    openssl("req", "-newkey", "rsa:2048", "-nodes", "-keyout", key, *claim, "-out", request)
    inputs = {"valkey_acl_username": "reports", "valkey_client_csr": str(request), "valkey_client_hours": "8"}
    assert "logs in as 'reports'" in fleet.play("issue_client", valkey_output_dir="person", **inputs).text
    assert fleet.play("issue_client", valkey_output_dir="person", **inputs).changed == set()
    certificate = fleet.directory / "person" / "client.crt"
    assert not list(certificate.parent.glob("*.key"))
    left = x509.load_pem_x509_certificate(certificate.read_bytes()).not_valid_after_utc - datetime.now(timezone.utc)
    assert timedelta(hours=7) < left <= timedelta(hours=8)
    assert_only_its_certificate_logs_in(fleet, "reports", {"ssl_certfile": certificate, "ssl_keyfile": key}, tmp_path)


def test_by_uri_too_and_a_revocation_keeps_the_user_off(fleet, tmp_path):
    declare(fleet, "uri", SPIFFE)
    fleet.play("site")
    inputs = {
        "valkey_acl_username": SPIFFE,
        "valkey_client_pkcs12_passphrase": "canary-archive",
        "valkey_client_login": True,
    }
    fleet.play("issue_client", valkey_output_dir="workload", **inputs)
    directory = fleet.directory / "workload"
    certificate = pkcs12.load_key_and_certificates((directory / "client.p12").read_bytes(), b"canary-archive")[1]
    assert certificate == x509.load_pem_x509_certificate((directory / "client.crt").read_bytes())
    assert_only_its_certificate_logs_in(fleet, SPIFFE, files_in(directory), tmp_path)

    assert "it stays off" in fleet.play("revoke", valkey_acl_username=SPIFFE).text
    assert fleet.play("site").changed == set()
    with pytest.raises(AuthenticationError):
        whoami(fleet, **files_in(directory))
    refusal = fleet.play("issue_client", code=2, valkey_output_dir="renewed", **inputs).failure
    assert "is revoked, so it gets no certificate" in refusal
    assert not (fleet.directory / "renewed").exists()
    fleet.play("revoke", valkey_acl_username=SPIFFE, valkey_step="abort")
    assert whoami(fleet, **files_in(directory)) == SPIFFE
    fleet.variables.update(valkey_tls_certificate_user=False, valkey_acl_users=[APP, REGION], valkey_acl_purge=True)


def test_no_client_auth_mode_cuts_off_the_collection_or_a_peer_and_another_ca_can_be_trusted(fleet, tmp_path):
    stranger = customer.root(tmp_path, "Applications").leaf(purposes=[CLIENT])
    foreign = {"ssl_certfile": stranger.cert, "ssl_keyfile": stranger.key}

    def admits(files):
        try:
            return fleet.call("node1", "app", "canary-app-password", "ACL", "WHOAMI", **files) == "app"
        except Refused:
            return False

    trusted = {"valkey_tls_trusted_cas": str(stranger.directory.parent / "cert.pem")}
    for mode, more, admitted in (
        ("disabled", {}, [True, True]),
        ("optional", {}, [True, False]),
        ("required", trusted, [False, True]),
    ):
        fleet.play("site", valkey_tls_client_auth=mode, **more)
        assert [admits(NO_CERTIFICATE), admits(foreign)] == admitted
        assert_replicates(fleet)


@pytest.mark.long
def test_a_fleet_with_ready_files_and_no_store_replicates_this_one_once_trust_goes_both_ways(fleet, tmp_path):
    root = customer.root(tmp_path, "Far region")
    pair = root.leaf(fleet.address("node3"))
    variables = {
        "valkey_fleet_name": "far",
        "valkey_tls_issuer": "files",
        "valkey_tls_cert": pair.pem,
        "valkey_tls_key": str(pair.key),
        "valkey_tls_chain": str(root.cert),
        "valkey_tls_trusted_cas": [str(fleet.store / "ca.crt")],
        "valkey_acl_replication_passwords": ["canary-far-replication"],
        "valkey_topology_upstream": {
            "host": fleet.address("node1"),
            "user": "region",
            "password": "canary-region-password",
        },
    }

    def site(code=0, **more):
        (tmp_path / "far.yml").write_text(json.dumps({"far": {"hosts": {"node3": {}}, "vars": {**variables, **more}}}))
        return fleet.play("site", f"--inventory={tmp_path}/far.yml", "--extra-vars=valkey_target=far", code=code).text

    doubter = f"the upstream {fleet.address('node1')}:6379"
    assert f"{doubter} distrusts the certificate of node3: it lacks the CA 'CN=Far region'" in site(2)
    assert fleet.info("node3")["role"] == "master"
    fleet.play("site", valkey_tls_trusted_cas=root.pem)
    site()
    fleet.cli("node1", "set app:far x")
    wait_until(lambda: fleet.cli("node3", "get app:far") == "x", "the key")
    assert not (fleet.store.parent / "far").exists()
    wrong = {**variables["valkey_topology_upstream"], "password": "canary-mistyped"}
    assert "refused the login of 'region'" in site(2, valkey_topology_upstream=wrong)
    assert fleet.cli("node3", "config get primaryauth").split()[1] == "canary-region-password"
    assert "still replicates its upstream" in site(2, valkey_topology_upstream={}, valkey_topology_mode="replication")
    fleet.shell("node3", "systemctl stop valkey-server")
