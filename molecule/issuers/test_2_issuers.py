"""One fleet moves through every issuer, and comes back from a lost store and an ended CA."""

import json
import shutil
import ssl
import time

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from valkey.exceptions import ConnectionError as Refused

from tests.support import customer
from tests.support.ca_rotation import rotate_ca
from tests.support.certificates import assert_replicates, assert_under, served
from tests.support.pki import CLIENT, SERVER, openssl
from tests.support.signers import Pebble, Vault
from tools.collection import COLLECTIONS

NODES = ("node1", "node2")
CONSENT = {"valkey_tls_disconnect": True}
ENDED = (-0.01, -0.001)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return customer.root(tmp_path_factory.mktemp("customer"), "Customer root")


@pytest.fixture(autouse=True)
def without_a_restart(fleet):
    processes = [fleet.info(node)["run_id"] for node in NODES]
    yield
    assert [fleet.info(node)["run_id"] for node in NODES] == processes


def use(fleet, hosts=None, **variables):
    """Declare another issuer in place of the present one."""
    kept = {name: value for name, value in fleet.variables.items() if not name.startswith(("valkey_tls_", "acme_"))}
    fleet.variables, fleet.members = {**kept, **variables}, hosts or {}


def give_client(fleet, directory, trust, *chain):
    fleet.bundle = directory
    (directory / "ca.crt").write_text(trust)
    (directory / "client.crt").write_text("".join(each.pem for each in chain))
    shutil.copy(chain[0].key, directory / "client.key")


def assert_works_under(fleet, pem):
    (fleet.directory / "root.crt").write_text(pem)
    for node in NODES:
        assert_under(fleet, node, fleet.directory / "root.crt", by_name=False)
    assert_replicates(fleet)


@pytest.mark.long
def test_steps_keep_their_order_site_respects_them_and_abort_goes_back(fleet):
    before, old = served(fleet, "node1").issuer, fleet.tls()
    assert "Run the step add first" in rotate_ca(fleet, "switch", code=2).text
    assert "Clients have to move" in rotate_ca(fleet, "all", code=2).text
    rotate_ca(fleet, "add")
    assert "Run the step switch first" in rotate_ca(fleet, "remove", code=2).text
    fleet.move_client()
    assert (fleet.bundle / "ca.crt").read_text().count("BEGIN") == 2
    rotate_ca(fleet, "switch")
    assert served(fleet, "node1").issuer != before
    assert fleet.play("site").changed == set()
    status = rotate_ca(fleet, "status").text
    assert "Next is the step remove" in status
    assert "Still under the old CA: 'app'" in status

    assert f"Still under the new CA: 'client' in {fleet.bundle}" in rotate_ca(fleet, "abort").text
    with pytest.raises(Refused):
        assert_replicates(fleet)
    fleet.bundle = fleet.directory / "client"
    assert fleet.tls() == old
    assert served(fleet, "node1").issuer == before
    assert_replicates(fleet)


def test_an_intermediate_whose_key_the_store_made_is_served_with_its_whole_chain(fleet, root):
    use(fleet, valkey_tls_issuer="intermediate")
    assert "Move to it with rotate_ca" in fleet.play("site", code=2).text
    assert "Have your CA sign the request" in rotate_ca(fleet, "add", code=2).text
    division = root.authority("Division")
    issuer = division.authority("Valkey", csr=(fleet.store / "intermediate.csr").read_text(), days=(-1, 50))
    fleet.variables.update(valkey_tls_issuer_cert=str(issuer.cert), valkey_tls_issuer_chain=root.pem + division.pem)
    with fleet.client("node1", "app", "canary-app-password") as thief:
        thief.get("app:1")
        rotate_ca(fleet, "all", **CONSENT)
        assert "user=app" not in fleet.cli("node1", "client list")
    fleet.move_client()
    assert (fleet.bundle / "ca.crt").read_text() == root.pem
    assert_works_under(fleet, root.pem)
    result = fleet.play("site")
    assert result.changed == set()
    assert "WARNING: The CA ends in 50 days" in result.text
    assert (served(fleet, "node1").not_valid_after_utc.timestamp() - time.time()) / 86400 <= 50


@pytest.mark.long
def test_ready_files_in_odd_forms_with_a_pair_for_outbound_links(fleet, tmp_path):
    root = customer.root(tmp_path, "Ready root")
    issuer = root.authority("Ready issuer")
    keys = {node: rsa.generate_private_key(65537, 2048) for node in NODES}
    first, second = (issuer.leaf(fleet.address(node), purposes=[SERVER], key=keys[node]) for node in NODES)
    outbound = issuer.leaf(purposes=[CLIENT])
    (tmp_path / "windows.crt").write_text(f"\ufeffBag Attributes\n{issuer.pem}and\n{first.pem}", newline="\r\n")
    openssl("pkcs8", "-topk8", "-in", first.key, "-passout", "pass:canary-files", "-out", tmp_path / "locked.key")
    archive = ("-in", second.cert, "-inkey", second.key, "-passout", "pass:canary-files")
    openssl("pkcs12", "-export", *archive, "-out", tmp_path / "second.p12")
    (tmp_path / "root.der").write_bytes(ssl.PEM_cert_to_DER_cert(root.pem))
    for name, source in (
        ("second.p12", tmp_path / "second.p12"),
        ("out.crt", outbound.cert),
        ("out.key", outbound.key),
    ):
        fleet.put("node2", source, f"/root/{name}")
    hosts = {
        "node1": {
            "valkey_tls_cert": str(tmp_path / "windows.crt"),
            "valkey_tls_key": str(tmp_path / "locked.key"),
            "valkey_tls_client_cert": outbound.pem,
            "valkey_tls_client_key": str(outbound.key),
        },
        "node2": {
            "valkey_tls_remote_src": True,
            "valkey_tls_cert": "/root/second.p12",
            "valkey_tls_client_cert": "/root/out.crt",
            "valkey_tls_client_key": "/root/out.key",
        },
    }
    chain = [str(tmp_path / "root.der"), issuer.pem]
    use(fleet, hosts, valkey_tls_issuer="files", valkey_tls_chain=chain, valkey_tls_key_passphrase="canary-files")
    rotate_ca(fleet, "all", **CONSENT)
    assert "has to come from the fleet's CA" in fleet.play("issue_client", valkey_output_dir=str(tmp_path)).text
    give_client(fleet, tmp_path, (tmp_path / "ca.crt").read_text(), issuer.leaf(purposes=[CLIENT]), issuer)
    assert_works_under(fleet, root.pem)

    address, before = fleet.address("node1"), served(fleet, "node1")
    faults = {
        "expired at": (issuer.leaf(address, days=ENDED), None),
        "not valid until": (issuer.leaf(address, days=(1, 2)), None),
        "does not match the key": (first, outbound),
        "Stranger": (customer.root(tmp_path, "Stranger").leaf(address), None),
        "serverAuth": (issuer.leaf(address, purposes=[CLIENT]), None),
        "192.0.2.1": (issuer.leaf("192.0.2.1"), None),
    }
    for fault, (certificate, other) in faults.items():
        own = {**hosts["node1"], "valkey_tls_cert": certificate.pem, "valkey_tls_key": str((other or certificate).key)}
        result = fleet.play("site", "--limit=node1", code=2, hosts={"node1": own})
        assert fault in result.failure
        assert result.changed == set()
    assert served(fleet, "node1") == before
    assert_replicates(fleet)


@pytest.mark.long
def test_vault_signs_for_nodes_and_clients(fleet, tmp_path):
    with Vault(tmp_path) as vault:
        use(fleet, **vault.variables)
        rotate_ca(fleet, "all", **CONSENT)
        fleet.move_client()
        assert_works_under(fleet, vault.root)
        before = served(fleet, "node2")
        approle = {f"valkey_tls_vault_{key}": value for key, value in vault.approle.items()}
        fleet.play(
            "site",
            valkey_tls_sans="new.example.com",
            valkey_tls_vault_token="",
            valkey_tls_vault_mount="pki",
            **approle,
        )
        assert served(fleet, "node2") != before


@pytest.mark.long
def test_an_acme_ca_signs_through_the_example(fleet, root, tmp_path):
    with Pebble(tmp_path / "pebble", validate=False) as pebble:
        use(fleet, **pebble.variables, ansible_become=True, valkey_tls_trusted_cas=[str(root.cert)])
        rotate_ca(fleet, "all", collections=f"{COLLECTIONS}:{pebble.collections}", **CONSENT)
    give_client(fleet, tmp_path, pebble.root, root.leaf(purposes=[CLIENT]))
    assert_works_under(fleet, pebble.root)


@pytest.mark.long
def test_a_lost_store_is_replaced_with_consent_and_an_imported_ca_that_has_ended_is_too(fleet, root):
    passwords = json.loads((fleet.store / "secrets.json").read_text())["secrets"]
    shutil.rmtree(fleet.store)
    doomed = root.authority("Doomed")
    use(fleet, valkey_tls_issuer="intermediate", valkey_tls_issuer_chain=root.pem)
    fleet.variables.update(valkey_tls_issuer_cert=doomed.pem, valkey_tls_issuer_key=str(doomed.key))
    fleet.variables["valkey_acl_replication_passwords"] = [passwords["keyfleet-replication"]["current"]]
    assert "valkey_fleet_new_store" in rotate_ca(fleet, "add", code=2).text
    rotate_ca(fleet, "all", valkey_fleet_new_store=True, **CONSENT)
    fleet.move_client()
    assert_works_under(fleet, root.pem)

    # Time passes: the same key, certified for the past, takes the place of the CA in the store and on the nodes.
    ended = root.authority("Doomed", key=doomed.party.key, days=ENDED)
    stored = fleet.store / "ca.json"
    stored.write_text(stored.read_text().replace(json.dumps(doomed.pem)[1:-1], json.dumps(ended.pem)[1:-1]))
    for node in NODES:
        leaf = ended.leaf(fleet.address(node), days=ENDED)
        files = f"echo '{leaf.pem}{ended.pem}' >node.crt; echo '{leaf.key.read_text()}' >node.key"
        reload = "keyfleet-cli config set tls-cert-file $(readlink -f node.crt)"
        fleet.shell(node, f"cd /etc/keyfleet/default/tls; {files}; {reload}")
    with pytest.raises(Refused, match="expired"):
        assert_replicates(fleet)
    use(fleet, valkey_tls_issuer="intermediate")
    assert "rotate_ca" in fleet.play("site", code=2).failure
    use(fleet)
    assert "switched to the new one at once" in rotate_ca(fleet, "add").text
    rotate_ca(fleet, "remove")
    fleet.move_client()
    assert_works_under(fleet, (fleet.store / "ca.crt").read_text())
    assert fleet.play("site").changed == set()
