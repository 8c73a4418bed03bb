"""A run that stops half way, or at a fault of the fleet, is finished as its message says, and no data is lost."""

import json
import threading
from pathlib import Path
from unittest import mock

import pytest
from valkey.exceptions import AuthenticationError

from tests.support import playbooks_in_process
from tests.support.advice import REMOVED, advised, says
from tests.support.by_hand import files_under
from tests.support.declare import PLANTED
from tests.support.modules import fail, run
from tests.support.pki import authority
from tests.support.playbooks_in_process import AS_A_SERVICE, Fleet, passed, refused
from tests.support.servers import closed_port, free_port, wait_until

APP = {"name": "app", "rules": "+@read ~*", "generate_password": True}
DECLARED = {"name": "app", "rules": "+@read ~*", "passwords": [PLANTED]}
ROBOT = {"name": "robot", "rules": "+@read ~*", "certificate_only": True}
ROOT = authority("root")


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        fleet.edit(acl_users=[APP], server_settings={"repl-diskless-sync": "no"})
        yield fleet


def with_key(fleet, names, **variables):
    for host in fleet.running(names, **variables).hosts.values():
        if "role:master" in host.call("INFO", "replication"):
            host.call("SET", "key", "kept")
    return fleet


def assert_serves(fleet, password=None, name="a"):
    with fleet.client(name, "app", password or fleet.password("app")) as client:
        wait_until(lambda: client.execute_command("GET", "key") == "kept", "the key")


def test_a_rotation_that_lost_a_host_goes_on_without_it_or_with_it(fleet):
    with_key(fleet, "ab", acl_username="app")
    rotation = fleet.start("rotate_password", step="add").until("Record the step add")
    rotation.lose("b")
    message = refused(rotation.finish())
    absent = advised(
        message, "Run the same command when the whole fleet answers, or list dead hosts in VARIABLE", ["b"]
    )
    assert fleet.rotate_password("add", ["a"], **absent) == ""
    assert fleet.rotate_password("add") == ""
    assert_serves(fleet, name="b")


@pytest.mark.parametrize("leak", [False, True])
def test_a_client_with_the_old_password_is_moved_or_revoked(fleet, leak):
    host = with_key(fleet, "a", acl_username="app")["a"]
    old = fleet.password("app")
    assert fleet.rotate_password("add") == ""

    def log_in_and_watch(*arguments, watch=playbooks_in_process._watch_briefly):
        with pytest.raises(AuthenticationError):
            host.server.call("PING", username="app", password=old)
        return watch(*arguments)

    with mock.patch.object(playbooks_in_process, "_watch_briefly", log_in_and_watch):
        message = fleet.rotate_password("remove")
    assert_serves(fleet, old)
    if leak:
        passed(fleet.play(says(message, "for a leak, run VALUE")))
    else:
        says(message, "Move these clients, then run again")
        assert fleet.rotate_password("remove") == ""
        assert_serves(fleet)
    with pytest.raises(AuthenticationError):
        assert_serves(fleet, old)


def test_a_revocation_and_its_lifting_reach_a_host_that_was_missed(fleet):
    with_key(fleet, "ab", acl_users=[APP, ROBOT], tls_certificate_user="cn", acl_username="robot")
    host = fleet["b"]
    for step, phrase, flag in (
        ({}, "still work there: b. Run this again", "off"),
        ({"step": "abort"}, "It stays off on b. Fix the cause that follows, and run this again", "on"),
    ):
        password = host.password_file.read_text()
        host.password_file.write_text(f"{PLANTED}\n")
        says(fleet.revoke(**step), phrase)
        host.password_file.write_text(password)
        assert fleet.revoke(**step) == ""
        assert flag in host.call("ACL", "GETUSER", "robot")[1]
    assert_serves(fleet, name="b")


def test_a_revocation_that_a_job_cannot_record_is_recorded_on_the_named_host(fleet):
    leaked = with_key(fleet, "a", acl_username="app").password("app")
    lasting = advised(fleet.revoke(in_awx=True), "It is not recorded ... Set VARIABLE ... Then run this again", "vault")
    assert fleet.revoke(in_awx=True, **lasting) == fleet.site() == ""
    with pytest.raises(AuthenticationError):
        assert_serves(fleet, leaked)


def test_a_client_gets_the_certificate_of_a_user_that_is_declared_for_it(fleet):
    with_key(fleet, "a", acl_username="app", client_login=True)
    says(fleet.issue_client(), "not a certificate_only user ... Declare one")
    fleet.edit(acl_users=[APP, ROBOT], tls_certificate_user="cn", acl_username="robot")
    assert fleet.site() == ""
    with fleet.client("a", None, None) as client:
        assert client.execute_command("GET", "key") == "kept"


def test_an_intermediate_is_signed_and_declared_in_the_named_variables(fleet):
    message = fleet.new("a", tls_issuer="intermediate").site()
    signed = authority("own", ROOT, csr=Path(says(message, "sign the request VALUE")).read_text())
    fleet.edit(advised(message, "Then set VARIABLE", signed.pem), advised(message, " and VARIABLE", ROOT.pem))
    assert fleet.site() == ""


def test_a_ca_that_has_ended_is_replaced_by_the_named_playbook(fleet):
    old, new = authority("old", ROOT), authority("new", ROOT)
    fleet.edit(tls_issuer="intermediate", tls_issuer_chain=ROOT.pem)
    with_key(fleet, "a", tls_issuer_cert=old.pem, tls_issuer_key=old.key_pem())
    ended, stored = authority("old", ROOT, key=old.key, days=(-9, -1)), fleet.store / "ca.json"
    stored.write_text(stored.read_text().replace(json.dumps(old.pem)[1:-1], json.dumps(ended.pem)[1:-1]))
    fleet.edit(tls_issuer_cert=ended.pem, tls_sans=["cache.example.com"])
    playbook = says(fleet.site(), "the CA ended on ... Replace it with VALUE")
    order = {"path": fleet.store, "certificates": [{"name": "one", "usage": "client", "dest": fleet.directory / "one"}]}
    says(fail("valkey_tls_pki", **order)["msg"], f"Rotate it (keyfleet.valkey.{playbook}) if it has ended")
    fleet.edit(tls_issuer_cert=new.pem, tls_issuer_key=new.key_pem())
    for step in ("add", "remove"):
        passed(fleet.play(playbook, step=step))
    assert run("valkey_tls_pki", **order)["changed"]
    assert fleet.site() == ""
    assert_serves(fleet)


def test_a_host_that_is_new_in_a_rotation_waits_for_the_named_step(fleet):
    old = files_under(ROOT)
    with_key(fleet, "a", **old).edit(dict.fromkeys(old, REMOVED))
    assert fleet.rotate_ca("add") == ""
    message = fleet.new("b").site()
    absent = advised(message, "list any new host in VARIABLE", ["b"])
    passed(fleet.play(says(message, "Go on with VALUE"), step=says(message, "until its step VALUE"), **absent))
    assert fleet.site() == ""
    assert_serves(fleet)


def test_enable_tls_is_run_again_after_a_host_has_failed(fleet):
    for name in "ab":
        fleet.add(name).server.call("SET", "key", "kept")
    fleet.edit(server_adopt=True, acl_default_user="unmanaged")
    assert fleet.site() == ""
    enabling = fleet.start("enable_tls", step="add").until("Give each node a key")
    enabling.lose("b")
    says(refused(enabling.finish()), "b failed, so no port was opened. Fix that, and run the step again")
    assert fleet.enable_tls("add") == ""
    assert_serves(fleet, name="b")


def test_site_gives_a_server_without_any_port_its_tls_port(fleet):
    host = with_key(fleet, "a")["a"]
    host.call("CONFIG", "SET", "tls-port", 0)
    passed(fleet.play(says(fleet.enable_tls("add"), "has no TLS port, and none to move from. Run VALUE")))
    assert_serves(fleet)


def test_site_mends_a_link_with_the_wrong_password_and_a_role_that_is_not_saved(fleet):
    with_key(fleet, "ab", topology_mode="replication")
    links = {"acl_username": "keyfleet-replication"}
    assert fleet.rotate_password("add", **links) == ""
    rotation = fleet.start("rotate_password", step="switch", **links).until("Set the login that each instance uses")
    fleet["b"].call("CONFIG", "SET", "primaryauth", "wrong")
    passed(fleet.play(says(refused(rotation.finish()), "A link has the wrong password. Run VALUE on the whole fleet")))

    restart = fleet.start("restart").until("Restart one instance at a time")
    replica = next(host for host in fleet.hosts.values() if "role:slave" in host.call("INFO", "replication"))
    line = next(each for each in replica.server.conf.read_text().splitlines() if each.startswith("replicaof"))
    replica.server.edit(line, f"replicaof 127.0.0.1 {free_port()}")
    passed(fleet.play(says(refused(restart.finish()), "Its file names another primary ... run VALUE")))
    assert line in replica.server.conf.read_text()
    assert_serves(fleet, name=replica.name)


def test_an_upstream_that_cannot_be_reached_is_corrected(fleet):
    copy = {"name": "copy", "profile": "replica", "passwords": [PLANTED]}
    with Fleet() as other:
        other.edit(fleet_store=str(fleet.store), server_settings=fleet.variables["server_settings"])
        with_key(other, "a", acl_users=[copy])
        upstream = {"host": "127.0.0.1", "port": other["a"].variables["tls_port"], "user": "copy", "password": PLANTED}
        with closed_port() as port:
            message = fleet.new("a").site(topology_upstream={**upstream, "port": port})
        assert fleet.site(**advised(message, "a cannot reach ... Check VARIABLE", upstream)) == ""
    assert_serves(fleet)


def test_a_set_is_formed_with_the_named_primary_and_address(fleet):
    fleet.new("abc", topology_mode="replication", topology_primary="c", fleet_absent=["c"])
    fleet.edit(advised(fleet.site(), "VARIABLE is 'c' ... set that variable to VALUE"))
    fleet["a"].variables["server_address"] = "127.0.0.2"
    with closed_port("127.0.0.2", fleet["a"].variables["tls_port"]):
        fleet["a"].variables |= advised(fleet.site(), "cannot reach a ... Check VARIABLE", "127.0.0.1")
    assert fleet.site() == ""


def test_a_cluster_gets_its_missing_member_back_and_forgets_one_that_is_gone(fleet):
    fleet.new("abcd", topology_mode="cluster", topology_replicas_per_shard=0)
    assert fleet.site(roles=["server", "tls", "acl"]) == ""
    first = fleet["a"].variables["tls_port"]
    fleet["a"].call("CLUSTER", "ADDSLOTSRANGE", 0, 4095)
    run("valkey_cluster", **fleet.login("b"), meet=[{"host": "127.0.0.1", "port": first}])
    wait_until(lambda: "0-4095" in fleet["b"].call("CLUSTER", "NODES"), "gossip")
    says(fleet.site(fleet_absent=["a"]), "has not inspected. Bring that node back into the run")
    assert fleet.site() == ""

    fleet["a"].server.stop()
    known = fleet["a"].server.directory / "nodes.conf"
    known.write_text(f"{'0' * 40} :0@0 master,fail,noaddr - 0 0 0 disconnected\n{known.read_text()}")
    fleet["a"].start_service()
    message = fleet.restart(check=True)
    assert fleet.play("remove_node", member=says(message, "remove_node with -e valkey_member=VALUE")).error == ""
    assert fleet.restart(check=True) == ""


def test_a_start_that_outlasts_its_wait_is_given_more_time(fleet, monkeypatch):
    host = with_key(fleet, "a")["a"]
    host.server.stop()
    monkeypatch.setattr(host, "start_service", lambda: None)
    patient = advised(fleet.site(fleet_timeout=1), "allow more time; the playbooks wait for VARIABLE", 30)
    late = threading.Timer(1.2, host.server.launch, kwargs=AS_A_SERVICE)
    monkeypatch.setattr(host, "start_service", late.start)
    assert fleet.site(**patient) == ""
    assert_serves(fleet)
