"""A fleet and a store that the latest release made, with both rotations left open, under today's code."""

import subprocess

import pytest

from tests.support.audit import audit
from tests.support.ca_rotation import rotate_ca
from tests.support.certificates import assert_under
from tests.support.delivered import lets_in
from tests.support.rotation import assert_refused, history, rotate
from tests.support.traffic import Traffic
from tools.collection import ROOT

RELEASE = "8e223ae"
NODES = ["node1", "node2", "node3"]


@pytest.fixture(scope="module")
def release(fleet, tmp_path_factory):
    """Run a playbook of the release, which is taken from the repository's history."""
    collections = tmp_path_factory.mktemp("release")
    home = collections / "ansible_collections" / "keyfleet" / "valkey"
    home.mkdir(parents=True)
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    subprocess.run(["tar", "-x", "-C", home], input=archive, check=True)

    def play(playbook, **variables):
        command = fleet.command(playbook, collections=collections, **variables)
        done = subprocess.run(**command, stdout=subprocess.PIPE, timeout=600)
        assert done.returncode == 0, done.stdout[-3000:]

    return play


def test_open_rotations_are_finished_with_no_restart_of_a_data_server(fleet, release):
    release("site")
    release("revoke", valkey_acl_username="guest")
    release("rotate_password", valkey_acl_username="app", valkey_step="add")
    release("rotate_ca", valkey_step="add")
    release("issue_client", valkey_output_dir=str(fleet.bundle))
    old, new = fleet.password("app"), fleet.password("app", "next")
    before = history(fleet, NODES)

    with Traffic(lambda password, key: fleet.call("node1", "app", password, "SET", key, "x"), old) as traffic:
        traffic.await_writes()
        fleet.play("site")
        assert fleet.play("site").changed == set()
        traffic.password = new
        rotate(fleet, "app", "remove")
        rotate_ca(fleet, "switch")
        fleet.move_client()
        rotate_ca(fleet, "remove")
        traffic.await_writes()

    assert traffic.errors == []
    assert history(fleet, NODES) == before
    assert None not in fleet.call("node1", "app", new, "MGET", *traffic.acknowledged)
    assert_refused(fleet, NODES, "app", old)
    assert_refused(fleet, NODES, "guest", "canary-guest-password")
    for node in NODES:
        assert_under(fleet, node, fleet.store / "ca.crt")
    assert fleet.play("site").changed == set()
    assert audit(fleet) == set()


def test_revocation_is_turned_on_under_traffic_and_the_releases_certificate_carries_on(fleet, release):
    older, stolen, before = fleet.directory / "older", fleet.directory / "stolen", history(fleet, NODES)
    release("issue_client", valkey_output_dir=str(older))
    fleet.variables["valkey_tls_revocable_clients"] = True

    def write(password, key):
        return fleet.call("node1", "app", password, "SET", key, "x")

    with Traffic(write, fleet.password("app")) as traffic:
        fleet.play("site")
        fleet.play("issue_client", valkey_client_name="stolen", valkey_output_dir=str(stolen))
        fleet.play("revoke", valkey_client_name="stolen")
        traffic.await_writes()

    assert (traffic.errors, history(fleet, NODES)) == ([], before)
    places = [(fleet.address(node), port) for node in NODES for port in (6379, 26379)]
    assert {(lets_in(port, stolen, host), lets_in(port, older, host)) for host, port in places} == {(False, True)}
    assert "cannot be revoked" in fleet.play("revoke", valkey_client_cert=str(older / "client.crt"), code=2).text
    assert fleet.play("site").changed == set()
    assert audit(fleet) == set()
