"""The advice about the store, rotations and revocations is followed on real servers, and clients still get in."""

import shutil
import time

import pytest
from valkey.exceptions import AuthenticationError

from tests.support.advice import REMOVED, advised, says
from tests.support.by_hand import files_under
from tests.support.declare import PLANTED
from tests.support.modules import fail, run
from tests.support.pki import CA_PASSPHRASE, CLIENT, PASSPHRASE, SERVER, authority, leaf
from tests.support.playbook import run_playbook
from tests.support.playbooks_in_process import Fleet, passed

APP = {"name": "app", "rules": "+@read ~*", "generate_password": True}
DECLARED = {"name": "app", "rules": "+@read ~*", "passwords": [PLANTED]}
OLD, NEW = authority("old"), authority("new")
WHOLE_SECONDS = 2
"""A connection's age is in whole seconds, so one from just after the start of an overlap counts as older."""


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        fleet.edit(acl_users=[APP], server_settings={"repl-diskless-sync": "no"})
        yield fleet


def assert_serves(fleet, password=None, name="a"):
    with fleet.client(name, "app", password or fleet.password("app")) as client:
        assert client.execute_command("EXISTS", "key") == 0


def move_ca(fleet, **variables):
    for step in ("add", "switch", "remove"):
        assert fleet.rotate_ca(step, **variables) == ""


def test_a_store_is_created_by_site_when_dead_hosts_are_listed(fleet):
    says(fleet.new("ab").issue_client(), "Run site first")
    fleet.edit(advised(fleet.site(["a"]), "For a new fleet ... list dead hosts in VARIABLE", ["b"]))
    assert fleet.site() == ""
    assert_serves(fleet)


def test_every_playbook_names_the_variable_that_finds_the_store(fleet):
    fleet.running("a")
    right, wrong = str(fleet.store), {"fleet_store": str(fleet.directory / "wrong")}
    for play in (
        fleet.site,
        fleet.issue_client,
        lambda **variables: fleet.rotate_password("add", acl_username="app", **variables),
        lambda **variables: fleet.rotate_ca("add", **variables),
        lambda **variables: fleet.rotate_ca("switch", **variables),
    ):
        assert play(**advised(play(**wrong), "orrect VARIABLE", right)) == ""
    with Fleet() as other:
        message = fleet.site(fleet_store=str(other.running("a").store))
    assert fleet.site(**advised(message, "Set VARIABLE to this fleet's store", right)) == ""
    assert_serves(fleet)


def test_a_store_without_its_ca_starts_again_when_the_named_file_is_deleted(fleet):
    store = {"path": fleet.store, "create": True, "name": "valkey"}
    run("valkey_tls_pki", **store)
    (fleet.store / "ca.json").unlink()
    (fleet.store / says(fail("valkey_tls_pki", **store)["msg"], "with a new fleet, delete VALUE")).unlink()
    assert fleet.new("a").site() == ""
    assert_serves(fleet)


def test_a_fleet_recovers_from_a_lost_store(fleet):
    password = fleet.running("a").password("app")
    shutil.rmtree(fleet.store)
    says(fleet.site(), "if it is lost for good, recover with rotate_ca")
    assert fleet.rotate_ca("add", **advised(fleet.rotate_ca("add"), "add -e VARIABLE=VALUE")) == ""
    for step in ("switch", "remove"):
        assert fleet.rotate_ca(step) == ""
    says(fleet.site(), "After a lost store, declare the passwords that are in use")
    assert fleet.site(acl_users=[{**DECLARED, "passwords": [password]}]) == ""
    assert_serves(fleet, password)


def test_an_awx_job_gets_a_store_that_lasts(fleet):
    fleet.new("a", in_awx=True)
    message = fleet.site()
    fleet.edit(advised(message, "run once elsewhere with VARIABLE", PASSPHRASE))
    assert fleet.site(in_awx=False) == ""
    assert fleet.site() == ""
    for play in (fleet.rotate_ca, fleet.rotate_password):
        lasting = advised(play("add", acl_username="app"), "would vanish ... Set VARIABLE", "vault")
        assert play("add", acl_username="app", **lasting) == ""


def test_the_named_passphrases_open_the_store(fleet):
    fleet.running("a", fleet_passphrase=PASSPHRASE).edit(fleet_passphrase=REMOVED)
    for more in ({}, {"fleet_ca_passphrase": CA_PASSPHRASE}):
        opening = advised(fleet.site(**more), "(the variable VARIABLE)", PASSPHRASE)
        assert fleet.site(**more, **opening) == ""
    fleet.edit(opening, tls_sans=["cache.example.com"])
    assert fleet.site(**advised(fleet.site(), "or VARIABLE if it is under that", CA_PASSPHRASE)) == ""


def test_a_playbook_runs_on_the_group_that_the_named_variable_gives(work):
    (work / "hosts").write_text("[cache]\na ansible_connection=local valkey_fleet_name=cache valkey_output_dir=out\n")
    run("valkey_tls_pki", path=work / ".valkey/cache", create=True, name="cache")
    command = ("-i", "hosts", "keyfleet.valkey.issue_client")
    variable = says(run_playbook(work, *command).stdout, "name theirs with -e VALUE;").removesuffix("=GROUP")
    done = run_playbook(work, *command, "-e", f"{variable}=cache")
    assert done.returncode == 0, done.stdout
    assert (work / "out/client.crt").exists()


def test_an_outside_ca_is_replaced_by_rotate_ca(fleet):
    fleet.running("a", acl_users=[DECLARED], **files_under(OLD))
    says(fleet.rotate_ca("add"), "Declare the new issuer, then run this again")
    new = files_under(NEW)
    says(fleet.site(**new), "Move to that with rotate_ca")
    assert fleet.rotate_ca("add", **new) == ""
    assert fleet.rotate_ca("switch", **new) == ""

    says(fleet.rotate_ca("abort", **new), "Declare the earlier issuer")
    assert fleet.rotate_ca("abort") == ""
    move_ca(fleet, **new)
    assert fleet.site(**new) == ""


def test_a_certificate_under_a_further_root_comes_with_rotate_ca(fleet):
    fleet.running("a", acl_users=[DECLARED], **files_under(OLD)).edit(files_under(NEW, OLD))
    fleet.edit(advised(fleet.site(), "Leave only that root in VARIABLE, and run rotate_ca", NEW.pem))
    move_ca(fleet)
    assert fleet.site() == ""


def test_a_certificate_under_a_root_that_all_trust_comes_with_a_whole_run(fleet):
    fleet.running("ab", acl_users=[DECLARED], **files_under(OLD, NEW)).edit(files_under(NEW, OLD))
    says(fleet.site(["a"]), "Run on the whole fleet")
    assert fleet.site() == ""


def test_a_certificate_for_servers_only_gets_a_second_pair(fleet):
    fleet.running("a", acl_users=[DECLARED], **files_under(OLD))
    server, client = leaf(OLD, purposes=[SERVER]), leaf(OLD, purposes=[CLIENT])
    fleet.edit(tls_cert=server.pem, tls_key=server.key_pem())
    message = fleet.site()
    fleet.edit(
        advised(message, "the variables VARIABLE", client.pem), advised(message, "and VARIABLE)", client.key_pem())
    )
    assert fleet.site() == ""


def test_all_nodes_switch_at_once_when_a_certificate_has_expired(fleet):
    host = fleet.running("ab", acl_users=[DECLARED], **files_under(OLD))["b"]
    files = [fleet.directory / name for name in ("expired.crt", "expired.key")]
    leaf(OLD, days=(-9, -1)).save(*files)
    host.call("CONFIG", "SET", "tls-cert-file", str(files[0]), "tls-key-file", str(files[1]))
    fleet.edit(dict.fromkeys(files_under(OLD), REMOVED), fleet_new_store=True)
    assert fleet.rotate_ca("add", **advised(fleet.rotate_ca("add"), "add -e VARIABLE=VALUE")) == ""
    assert_serves(fleet, PLANTED, "b")


def test_a_node_that_is_behind_catches_up_by_the_named_step(fleet):
    assert fleet.running("a").rotate_ca("add") == ""
    for step in ("switch", "remove"):
        fleet.edit(tls_sans=[f"{step}.example.com"])
        assert fleet.rotate_ca(says(fleet.rotate_ca(step), "Run the step VALUE again")) == ""
        assert fleet.rotate_ca(step) == ""
    assert_serves(fleet)


def test_rotations_go_on_when_a_stopped_server_is_started_or_listed_as_dead(fleet):
    fleet.running("ab")["b"].server.stop()
    says(fleet.rotate_ca("add"), "that is stopped, run site first")
    assert fleet.site() == ""
    assert fleet.rotate_ca("add") == ""
    assert fleet.rotate_password("add", acl_username="app") == ""
    fleet["b"].server.stop()
    absent = advised(fleet.rotate_ca("switch"), "list dead hosts in VARIABLE", ["b"])
    assert fleet.rotate_ca("switch", **absent) == ""
    assert fleet.rotate_password("remove", acl_username="app", **absent) == ""
    assert_serves(fleet)


def test_a_password_rotates_after_each_refusal_is_followed(fleet):
    fleet.running("a", acl_users=[{**APP, "enabled": False}])
    fleet.edit(advised(fleet.rotate_password("add"), "Add -e VARIABLE=NAME", "apps"))
    fleet.edit(advised(fleet.rotate_password("add"), "VARIABLE: ... Did you mean 'VALUE'"))
    says(fleet.rotate_password("add"), "Enable it and run site")
    fleet.edit(acl_users=[APP, {**APP, "name": "late"}])
    says(fleet.rotate_password("add", acl_username="late"), "Run site")
    assert fleet.site() == ""
    assert fleet.rotate_password("add", acl_username="late") == ""

    old, message = fleet.password("app"), fleet.rotate_password("all")
    assert says(fleet.rotate_password("switch"), "Run the step VALUE first") == says(message, "steps VALUE and")
    for phrase in ("between the steps VALUE", "between the steps ... and VALUE. Run those"):
        assert fleet.rotate_password(says(message, phrase)) == ""
    assert_serves(fleet)
    with pytest.raises(AuthenticationError):
        assert_serves(fleet, old)


def test_the_operators_password_rotates_in_the_named_order(fleet):
    fleet.running("a", acl_username="keyfleet-operator")
    for step in ("switch", "remove"):
        assert fleet.rotate_password(says(fleet.rotate_password(step), "Run 'VALUE' first")) == ""
    assert fleet.rotate_password("remove") == ""
    assert fleet["a"].call("PING") == "PONG"


def test_a_declared_password_rotates_by_site(fleet):
    fleet.running("a", acl_users=[DECLARED])
    says(fleet.rotate_password("add", acl_username="app"), "to the end of its list and run site ... run site again")
    for passwords in ([PLANTED, PASSPHRASE], [PASSPHRASE]):
        assert fleet.site(acl_users=[{**DECLARED, "passwords": passwords}]) == ""
    assert_serves(fleet, PASSPHRASE)


def test_a_certificate_user_is_renewed_by_issue_client(fleet):
    robot = {"name": "robot", "rules": "+@read ~*", "certificate_only": True}
    fleet.running("a", acl_users=[robot], tls_certificate_user="cn", acl_username="robot")
    says(fleet.rotate_password("add"), "Renew its certificates with issue_client")
    fleet.edit(advised(fleet.issue_client(acl_username="robott"), "VARIABLE: ... Did you mean 'VALUE'"))
    with fleet.client("a", None, None) as client:
        assert client.execute_command("EXISTS", "key") == 0


def test_the_password_of_the_links_is_replaced_and_not_revoked(fleet):
    fleet.running("ab", topology_mode="replication", acl_username="keyfleet-replication")
    old = fleet.password("keyfleet-replication")
    rotation = fleet.start("rotate_password", step=says(fleet.revoke(), "rotate_password, step VALUE"))
    rotation.until("Record the step ready")
    time.sleep(WHOLE_SECONDS)
    passed(rotation.finish())
    assert fleet.password("keyfleet-replication") != old
    assert fleet.rotate_password("add") == ""
    time.sleep(WHOLE_SECONDS)
    assert fleet.rotate_password(says(fleet.rotate_password("remove"), "Run the step VALUE first")) == ""
    assert fleet.rotate_password("remove") == ""
    assert fleet["b"].call("CONFIG", "GET", "primaryauth")[1] == fleet.password("keyfleet-replication")


def test_a_user_is_revoked_and_comes_back_with_a_new_password(fleet):
    leaked = fleet.running("a").password("app")
    fleet.edit(advised(fleet.revoke(), "with -e VARIABLE=NAME", "apps"))
    fleet.edit(advised(fleet.revoke(), "VARIABLE: ... Did you mean 'VALUE'"))
    assert fleet.revoke() == ""
    says(fleet.revoke(step="abort"), "or run rotate_password")
    assert fleet.rotate_password("all") == ""
    assert_serves(fleet)
    with pytest.raises(AuthenticationError):
        assert_serves(fleet, leaked)


def test_users_that_cannot_be_revoked_are_closed_by_site(fleet):
    host = fleet.running("a", acl_default_user="open")["a"]
    host.call("ACL", "SETUSER", "stray", "on", f">{PLANTED}", "+ping")
    state = says(fleet.revoke(acl_username="stray"), "declare it with state: VALUE and run site")
    fleet.edit(advised(fleet.revoke(acl_username="default"), "Set VARIABLE: VALUE, and run site"))
    assert fleet.site(acl_users=[APP, {"name": "stray", "state": state}]) == ""
    for login in ({}, {"username": "stray", "password": PLANTED}):
        with pytest.raises(AuthenticationError):
            host.server.call("PING", **login)
