"""The judgements of rotate_ca and of the store, on real servers."""

import shutil

import pytest

from tests.support.declare import PLANTED
from tests.support.judging import NEWEST, Fleet, files_under, passed, refused, tls_by_hand
from tests.support.modules import run
from tests.support.pki import authority, pems, snapshot
from tests.support.servers import free_port

OLD, NEW, THIRD = authority("old"), authority("new"), authority("third")
UNDER_OLD, UNDER_NEW = files_under(OLD), files_under(NEW)
NEW_STORE = {"fleet_new_store": True}


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        yield fleet


def installed(fleet, **variables):
    return fleet.gather(["a"], **variables).surveys[0][0]["tls_files"]


def steps(plan):
    return [action["options"]["step"] if action["do"] == "record" else action["do"] for action in plan["actions"]]


def written(fleet):
    return {path: state for path, state in snapshot(fleet.directory).items() if path.suffix != ".log"}


def test_switch_and_remove_need_the_new_issuers_variables(fleet):
    fleet.set_up("a")
    assert "Run the step add first" in refused(fleet.rotate("switch", **UNDER_NEW))
    passed(fleet.rotate("add", **UNDER_NEW))
    assert "Run the step switch first" in refused(fleet.rotate("remove", **UNDER_NEW))
    for step in ("switch", "remove"):
        assert "do not describe the rotation's new issuer" in refused(fleet.rotate(step))
        passed(fleet.rotate(step, **UNDER_NEW))
    assert installed(fleet, **UNDER_NEW)["authorities"] == [NEW.fingerprint]
    assert "describe another CA than the fleet's" in refused(fleet.judge(roles=["tls"]))


def test_a_node_under_another_root_than_the_signers_is_behind(fleet):
    fleet.set_up("a", **UNDER_OLD)
    passed(fleet.rotate("add", **UNDER_NEW))
    passed(fleet.rotate("switch", stop_after=1, **UNDER_NEW))
    # With these variables the node keeps its certificate, and takes up the trust in the store's new order.
    play = fleet.gather(rotating="fresh", **UNDER_OLD)
    assert "under another CA than the one that signs now" in play.take({"do": "apply", "staged": False})[0]
    assert "a: It is behind" in refused(fleet.rotate("remove", **UNDER_NEW))


def test_certificate_logins_need_consent_while_an_outside_ca_is_trusted(fleet):
    fleet.set_up("a", **UNDER_OLD)
    logins, problem = {"tls_certificate_user": "cn"}, "it can name any account"
    assert problem in refused(fleet.rotate("add", **NEW_STORE, **logins))
    assert not fleet.store.exists()
    passed(fleet.rotate("add", **NEW_STORE))
    for step in ("switch", "remove"):
        assert problem in refused(fleet.judge(roles=["tls"], **logins))
        passed(fleet.judge(roles=["tls"], tls_allow_foreign_users=True, **logins))
        passed(fleet.rotate(step))
    passed(fleet.judge(roles=["tls"], **logins))


def test_all_needs_consent_and_resumes_after_the_store_dropped_the_old_ca(fleet):
    before = installed(fleet.set_up("a"))["authorities"]
    assert "-e valkey_tls_disconnect=true" in refused(fleet.rotate("all"))
    whole = steps(passed(fleet.rotate("all", stop_after=0, tls_disconnect=True)))
    passed(fleet.rotate("all", stop_after=whole.index("remove") + 1, tls_disconnect=True))
    midway = installed(fleet)
    assert set(before) < set(midway["authorities"])
    assert steps(passed(fleet.rotate("all", tls_disconnect=True))) == ["remove", "apply", "disconnect", "unstage"]
    assert installed(fleet)["authorities"] == [midway["root"]["fingerprint"]] != before
    assert steps(fleet.rotate("all", stop_after=0, tls_disconnect=True)) == whole


def test_all_does_not_take_what_an_interrupted_abort_left_for_a_new_ca(fleet):
    before = installed(fleet.set_up("a"))["root"]
    passed(fleet.rotate("add"))
    passed(fleet.rotate("abort", stop_after=1))
    summary = " ".join(passed(fleet.rotate("all", stop_after=0, tls_disconnect=True))["summary"])
    assert "is under the new CA" not in summary
    assert before["fingerprint"] in summary
    passed(fleet.rotate("abort", stop_after=2))
    passed(fleet.rotate("all", tls_disconnect=True))
    assert before["fingerprint"] not in installed(fleet)["authorities"]


def test_a_name_mismatch_is_not_taken_for_expiry(fleet):
    fleet.set_up("a")
    shutil.rmtree(fleet.store)
    assert "valkey_fleet_new_store=true" in refused(fleet.rotate("add"))
    assert "mismatch" in fleet.gather(server_address="localhost").surveys[0][0]["handshake"]["problem"]
    plan = passed(fleet.rotate("add", server_address="localhost", stop_after=0, **NEW_STORE))
    assert steps(plan) == ["add", "stage", "apply", "ready"]


def test_another_fleets_store_is_refused_before_anything_is_written(fleet):
    fleet.set_up("a")
    other = fleet.directory / "other"
    run("valkey_tls_pki", path=other, create=True, name="valkey")
    before = written(fleet)
    for step in ("add", "switch", "remove", "abort", "all"):
        plan = fleet.rotate(step, fleet_store=str(other), tls_disconnect=True)
        assert f"under another CA than the one in {other}" in refused(plan)
    assert "under another CA" in refused(fleet.judge(roles=["tls"], fleet_store=str(other)))
    assert written(fleet) == before


def test_a_new_store_keeps_every_root_that_the_nodes_trust(fleet):
    fleet.variables["tls_trusted_cas"] = [THIRD.pem]
    fleet.set_up("a", **files_under(OLD, NEW))
    passed(fleet.rotate("add", **NEW_STORE))
    assert set(fleet.gather().store["rotation"]["old"]["roots"]) == {OLD.fingerprint, NEW.fingerprint}
    assert {OLD.fingerprint, NEW.fingerprint, THIRD.fingerprint} < set(installed(fleet)["authorities"])


def test_an_interrupted_abort_moves_the_nodes_back_before_it_drops_the_new_ca(fleet):
    before = installed(fleet.set_up("a"))
    passed(fleet.rotate("add"))
    assert "unswitch" not in steps(fleet.rotate("abort", stop_after=0))
    passed(fleet.rotate("switch"))
    whole = steps(passed(fleet.rotate("abort", stop_after=1)))
    assert steps(passed(fleet.rotate("abort"))) == whole == ["unswitch", "apply", "abort", "apply", "unstage"]
    after = installed(fleet)
    assert (after["root"], after["authorities"]) == (before["root"], before["authorities"])


def test_an_upstream_must_accept_the_staged_certificate(fleet, make_server, work):
    port = free_port()
    upstream = make_server(NEWEST, tls_by_hand(work, OLD, port)).start()
    fleet.variables["topology_upstream"] = {"host": "127.0.0.1", "port": port, "user": "copy", "password": PLANTED}
    fleet.set_up("a", **UNDER_OLD)
    assert f"Its peer 127.0.0.1:{port} does not accept" in refused(fleet.rotate("add", **UNDER_NEW))
    assert "Run the step add first" in refused(fleet.rotate("switch", **UNDER_NEW))
    (work / "both").write_text(pems(OLD, NEW))
    upstream.call("CONFIG", "SET", "tls-ca-cert-file", str(work / "both"))
    passed(fleet.rotate("add", **UNDER_NEW))


def test_switch_needs_every_peer_to_take_part_and_to_accept_the_staged_certificate(fleet, work):
    fleet.variables.update(topology_mode="replication", acl_replication_passwords=[PLANTED])
    fleet.set_up("ab", **UNDER_OLD)
    passed(fleet.rotate("add", **UNDER_NEW))
    peer = fleet.hosts["b"]
    (work / "old").write_text(OLD.pem)
    peer.call("CONFIG", "SET", "tls-ca-cert-file", str(work / "old"))
    message = refused(fleet.rotate("switch", **UNDER_NEW))
    assert f"a: Its peer 127.0.0.1:{peer.variables['tls_port']} does not accept" in message
    assert "b: It is behind" in message
    peer.server.kill()
    assert "b did not take part" in refused(fleet.rotate("switch", **UNDER_NEW))


def test_without_a_store_only_a_whole_run_moves_a_node_to_a_second_root(fleet):
    fleet.set_up("ab", **files_under(OLD, NEW))
    passed(fleet.judge(["a"], roles=["tls"], **files_under(OLD, NEW)))
    problem = "not every node is known to trust"
    assert problem in refused(fleet.judge(["a"], roles=["tls"], **files_under(NEW, OLD)))
    passed(fleet.judge(roles=["tls"], **files_under(NEW, OLD)))
    assert problem in refused(fleet.judge(roles=["tls"], **files_under(THIRD, OLD, NEW)))
    assert "another CA than valkey_tls_chain" in refused(fleet.judge(roles=["tls"], **files_under(THIRD)))


def test_site_warns_as_far_ahead_of_the_cas_end_as_it_is_asked_to(fleet):
    fleet.set_up("a", tls_ca_days=200)
    assert "WARNING" not in str(passed(fleet.judge(roles=["tls"]))["summary"])
    assert "WARNING: The CA ends in" in str(passed(fleet.judge(roles=["tls"], tls_ca_warn_days=201))["summary"])
