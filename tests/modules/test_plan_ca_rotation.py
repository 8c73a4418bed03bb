"""What rotate_ca plans and refuses, and which store site accepts, on real servers."""

import shutil
from dataclasses import replace

import pytest

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._operations.shared import ca_steps
from tests.support.by_hand import files_under, tls_by_hand
from tests.support.declare import PLANTED
from tests.support.modules import run
from tests.support.pki import authority, leaf, pems, snapshot
from tests.support.playbooks_in_process import NEWEST, Fleet, passed, refused
from tests.support.servers import free_port

OLD, NEW, THIRD = authority("old"), authority("new"), authority("third")
UNDER_OLD, UNDER_NEW = files_under(OLD), files_under(NEW)
NEW_STORE = {"fleet_new_store": True}
FOLLOW = ["renew", "restart", "prove"]
OVERLAP = ["add", "stage", "renew", "restart", "prove staged", "ready"]


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        yield fleet


def set_up(fleet, names, **variables):
    """The variables hold for this run only. No links are made."""
    assert fleet.new(names).site(roles=["server", "tls", "acl"], **variables) == ""
    return fleet


def rotate(fleet, step, **variables):
    return fleet.play("rotate_ca", step=step, **variables)


def interrupt(fleet, step, after, **variables):
    passed(fleet.start("rotate_ca", step=step, **variables).until(after))


def observed(fleet, **variables):
    return fleet.inspect(["a"], **variables).fleet.nodes[0].server.state


def installed(fleet, **variables):
    return observed(fleet, **variables).tls_files


def planned(fleet, step, **variables):
    """Return a step's phases and its summary."""
    return ca_steps.plan_step(passed(rotate(fleet, step, check=True, **variables)).fleet)


def steps(fleet, step, **variables):
    return planned(fleet, step, **variables)[0]


def written(fleet):
    return {path: state for path, state in snapshot(fleet.directory).items() if path.suffix != ".log"}


def test_switch_and_remove_need_the_new_issuers_variables(fleet):
    set_up(fleet, "a")
    assert "Run the step add first" in refused(rotate(fleet, "switch", **UNDER_NEW))
    passed(rotate(fleet, "add", **UNDER_NEW))
    assert "Run the step switch first" in refused(rotate(fleet, "remove", **UNDER_NEW))
    for step in ("switch", "remove"):
        assert "do not describe the rotation's new issuer" in refused(rotate(fleet, step))
        passed(rotate(fleet, step, **UNDER_NEW))
    assert installed(fleet, **UNDER_NEW).authorities == [NEW.fingerprint]
    assert "describe another CA than the fleet's" in refused(fleet.check(roles=["tls"]))


def test_a_node_under_another_root_than_the_signers_is_behind(fleet):
    set_up(fleet, "a", **UNDER_OLD)
    passed(rotate(fleet, "add", **UNDER_NEW))
    interrupt(fleet, "switch", "Record the step switch", **UNDER_NEW)
    # With these variables the node keeps its certificate, and takes up the trust in the store's new order.
    assert fleet.site(roles=["tls"], **UNDER_OLD) == ""
    assert "under another CA than the one that signs now" in str(passed(rotate(fleet, "status", **UNDER_OLD)).summary)
    assert "a: It is behind" in refused(rotate(fleet, "remove", **UNDER_NEW))


def test_certificate_logins_need_consent_while_an_outside_ca_is_trusted(fleet):
    set_up(fleet, "a", **UNDER_OLD)
    logins, problem = {"tls_certificate_user": "cn"}, "it can name any account"
    assert problem in refused(rotate(fleet, "add", **NEW_STORE, **logins))
    assert not fleet.store.exists()
    passed(rotate(fleet, "add", **NEW_STORE))
    for step in ("switch", "remove"):
        assert problem in refused(fleet.check(roles=["tls"], **logins))
        passed(fleet.check(roles=["tls"], tls_allow_foreign_users=True, **logins))
        passed(rotate(fleet, step))
    passed(fleet.check(roles=["tls"], **logins))


def test_all_needs_consent_and_resumes_after_the_store_dropped_the_old_ca(fleet):
    before = installed(set_up(fleet, "a")).authorities
    assert "-e valkey_tls_disconnect=true" in refused(rotate(fleet, "all"))
    whole = steps(fleet, "all", tls_disconnect=True)
    interrupt(fleet, "all", "Record the step remove", tls_disconnect=True)
    midway = installed(fleet)
    assert set(before) < set(midway.authorities)
    assert steps(fleet, "all", tls_disconnect=True) == ["remove", *FOLLOW, "disconnect", "unstage"]
    passed(rotate(fleet, "all", tls_disconnect=True))
    assert installed(fleet).authorities == [midway.root.fingerprint] != before
    assert steps(fleet, "all", tls_disconnect=True) == whole


def test_all_does_not_take_what_an_interrupted_abort_left_for_a_new_ca(fleet):
    before = installed(set_up(fleet, "a")).root
    passed(rotate(fleet, "add"))
    interrupt(fleet, "abort", "Record the step abort")
    summary = " ".join(planned(fleet, "all", tls_disconnect=True)[1])
    assert "is under the new CA" not in summary
    assert before.fingerprint in summary
    interrupt(fleet, "abort", "Load the certificates")
    passed(rotate(fleet, "all", tls_disconnect=True))
    assert before.fingerprint not in installed(fleet).authorities


def test_a_name_mismatch_is_not_taken_for_expiry(fleet):
    set_up(fleet, "a")
    shutil.rmtree(fleet.store)
    assert "valkey_fleet_new_store=true" in refused(rotate(fleet, "add"))
    handshake = observed(fleet, server_address="localhost").handshake
    assert ("mismatch" in handshake.problem, handshake.expired) == (True, False)
    assert steps(fleet, "add", server_address="localhost", **NEW_STORE) == OVERLAP


def test_the_cutover_rests_on_the_handshakes_field_and_not_on_its_words(fleet):
    def phases(**handshake):
        (node,) = inspected.nodes
        state = replace(node.server.state, handshake=replace(node.server.state.handshake, **handshake))
        node = replace(node, instances={"server": replace(node.server, state=state)})
        return ca_steps.plan_step(replace(inspected, nodes=[node]))[0]

    files = [fleet.directory / name for name in ("expired.crt", "expired.key")]
    leaf(OLD, days=(-9, -1)).save(*files)
    set_up(fleet, "a", **UNDER_OLD)["a"].call(
        "CONFIG", "SET", "tls-cert-file", str(files[0]), "tls-key-file", str(files[1])
    )
    inspected = passed(rotate(fleet, "add", check=True, **NEW_STORE)).fleet
    assert inspected.nodes[0].server.state.handshake.expired
    assert phases() == phases(problem="in other words") == ["add", "stage", "ready", "switch", *FOLLOW]
    assert phases(problem="certificate has expired", expired=False) == OVERLAP


def test_another_fleets_store_is_refused_before_anything_is_written(fleet):
    set_up(fleet, "a")
    other = fleet.directory / "other"
    run("valkey_tls_pki", path=other, create=True, name="valkey")
    before = written(fleet)
    for step in ("add", "switch", "remove", "abort", "all"):
        plan = rotate(fleet, step, fleet_store=str(other), tls_disconnect=True)
        assert f"under another CA than the one in {other}" in refused(plan)
    assert "under another CA" in refused(fleet.check(roles=["tls"], fleet_store=str(other)))
    assert written(fleet) == before


def test_a_new_store_keeps_every_root_that_the_nodes_trust(fleet):
    fleet.variables["tls_trusted_cas"] = [THIRD.pem]
    set_up(fleet, "a", **files_under(OLD, NEW))
    passed(rotate(fleet, "add", **NEW_STORE))
    assert set(fleet.inspect().fleet.store.rotation.old.roots) == {OLD.fingerprint, NEW.fingerprint}
    assert {OLD.fingerprint, NEW.fingerprint, THIRD.fingerprint} < set(installed(fleet).authorities)


def test_an_interrupted_abort_moves_the_nodes_back_before_it_drops_the_new_ca(fleet):
    before = installed(set_up(fleet, "a"))
    passed(rotate(fleet, "add"))
    assert "unswitch" not in steps(fleet, "abort")
    passed(rotate(fleet, "switch"))
    whole = steps(fleet, "abort")
    interrupt(fleet, "abort", "Record the step unswitch")
    assert steps(fleet, "abort") == whole == ["unswitch", *FOLLOW, "abort", *FOLLOW, "unstage"]
    passed(rotate(fleet, "abort"))
    after = installed(fleet)
    assert (after.root, after.authorities) == (before.root, before.authorities)


def test_an_upstream_must_accept_the_staged_certificate(fleet, make_server, work):
    port = free_port()
    upstream = make_server(NEWEST, tls_by_hand(work, OLD, port)).start()
    fleet.variables["topology_upstream"] = {"host": "127.0.0.1", "port": port, "user": "copy", "password": PLANTED}
    set_up(fleet, "a", **UNDER_OLD)
    assert f"Its peer 127.0.0.1:{port} does not accept" in refused(rotate(fleet, "add", **UNDER_NEW))
    assert "Run the step add first" in refused(rotate(fleet, "switch", **UNDER_NEW))
    (work / "both").write_text(pems(OLD, NEW))
    upstream.call("CONFIG", "SET", "tls-ca-cert-file", str(work / "both"))
    passed(rotate(fleet, "add", **UNDER_NEW))


def test_switch_needs_every_peer_to_take_part_and_to_accept_the_staged_certificate(fleet, work):
    fleet.variables.update(topology_mode="replication", acl_replication_passwords=[PLANTED])
    set_up(fleet, "ab", **UNDER_OLD)
    passed(rotate(fleet, "add", **UNDER_NEW))
    peer = fleet.hosts["b"]
    (work / "old").write_text(OLD.pem)
    peer.call("CONFIG", "SET", "tls-ca-cert-file", str(work / "old"))
    message = refused(rotate(fleet, "switch", **UNDER_NEW))
    assert f"a: Its peer 127.0.0.1:{peer.variables['tls_port']} does not accept" in message
    assert "b: It is behind" in message
    peer.server.kill()
    assert "b did not take part" in refused(rotate(fleet, "switch", **UNDER_NEW))


def test_without_a_store_only_a_whole_run_moves_a_node_to_a_second_root(fleet):
    set_up(fleet, "ab", **files_under(OLD, NEW))
    passed(fleet.check(["a"], roles=["tls"], **files_under(OLD, NEW)))
    problem = "not every node is known to trust"
    assert problem in refused(fleet.check(["a"], roles=["tls"], **files_under(NEW, OLD)))
    passed(fleet.check(roles=["tls"], **files_under(NEW, OLD)))
    assert problem in refused(fleet.check(roles=["tls"], **files_under(THIRD, OLD, NEW)))
    assert "another CA than valkey_tls_chain" in refused(fleet.check(roles=["tls"], **files_under(THIRD)))


def test_site_warns_as_far_ahead_of_the_cas_end_as_it_is_asked_to(fleet):
    set_up(fleet, "a", tls_ca_days=200)
    assert "WARNING" not in str(passed(fleet.check(roles=["tls"])).summary)
    assert "WARNING: The CA ends in" in str(passed(fleet.check(roles=["tls"], tls_ca_warn_days=201)).summary)
