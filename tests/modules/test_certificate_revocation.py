"""Revoking single client certificates, judged by handshakes with the real certificate and key."""

import json
import shutil
import ssl

import pytest
from valkey.exceptions import ConnectionError as ClosedError

from ansible_collections.keyfleet.valkey.plugins.module_utils._pki.marks import read_marks
from tests.support.advice import advised, says
from tests.support.declare import PLANTED, refusal
from tests.support.delivered import connect, entry, lets_in, serial, user
from tests.support.modules import fail, run
from tests.support.pki import authority, leaf, openssl
from tests.support.playbooks_in_process import Fleet, passed
from tests.support.servers import free_port, raw_client


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        fleet.edit(acl_users=[user(passwords=[PLANTED])], tls_revocable_clients=True)
        yield fleet


def set_up(fleet, names="a", **variables):
    assert fleet.new(names, **variables).site() == ""
    return fleet


def issue(fleet, name, **variables):
    directory = fleet.directory / name
    variables = {"acl_username": "app", "client_name": name, "output_dir": str(directory), **variables}
    assert fleet.issue_client(**variables) == ""
    return directory


def port(fleet, name="a"):
    return fleet[name].variables["tls_port"]


def log_in(fleet, directory, username="app", password=PLANTED):
    files = {"ssl_ca_certs": "ca.crt", "ssl_certfile": "client.crt", "ssl_keyfile": "client.key"}
    tls = {option: directory / name for option, name in files.items()}
    client = raw_client(host="127.0.0.1", port=port(fleet), username=username, password=password, ssl=True, **tls)
    connection = client.connection_pool.make_connection()
    connection.connect()
    return connection


def findings(fleet):
    files = fleet.play("audit", audit_fail_on="never").files
    return json.loads(next(file["content"] for path, file in files.items() if path.endswith("audit.json")))


def test_a_fleet_turns_it_on_and_refuses_one_certificate_without_a_restart(fleet):
    set_up(fleet, tls_revocable_clients=False)
    older, process = issue(fleet, "older"), fleet["a"].server.process
    fleet.edit(tls_revocable_clients=True)
    says(fleet.issue_client(), "Run site on the whole fleet")
    assert "trust the root of revocable certificates" in str(fleet.check().said)
    assert fleet.site() == ""
    assert not fleet.play("site").changed
    stolen, other = issue(fleet, "stolen"), issue(fleet, "other")
    ordinary = issue(fleet, "ordinary", client_revocable=False)
    connection, waiting = log_in(fleet, stolen), log_in(fleet, stolen, None, None)

    assert passed(fleet.play("revoke", check=True, client_serial=serial(stolen))).changed
    assert lets_in(port(fleet), stolen)
    done = passed(fleet.play("revoke", client_serial=serial(stolen)))

    assert "Test handshakes are refused on 1 ports, on 1 of 1 nodes." in done.summary
    assert not lets_in(port(fleet), stolen)
    assert not lets_in(port(fleet), stolen, version=ssl.TLSVersion.TLSv1_2)
    for each in (connection, waiting):
        with pytest.raises(ClosedError):
            each.read_response()
    assert not fleet.play("revoke", client_serial=serial(stolen)).changed
    assert not fleet.play("site").changed
    for each in (older, other, ordinary):
        log_in(fleet, each).disconnect()
    assert fleet["a"].server.process is process
    fleet["a"].server.restart()
    assert (lets_in(port(fleet), stolen), lets_in(port(fleet), other)) == (False, True)


def test_the_mark_is_what_openssl_writes(fleet):
    stolen = issue(set_up(fleet), "stolen")
    assert fleet.revoke(client_name="stolen") == ""
    intermediate = fleet.directory / "intermediate.crt"
    intermediate.write_text("-----BEGIN" + (stolen / "client.crt").read_text().split("-----BEGIN")[2])
    trust = (fleet["a"].server.directory / "keyfleet/default/tls/ca.crt").read_text()
    assert trust.endswith(openssl("x509", "-in", intermediate, "-addreject", "clientAuth", "-trustout"))


def test_a_cluster_refuses_it_on_the_bus_even_where_clients_need_no_certificate(fleet):
    fleet.new("abc", topology_mode="cluster", topology_replicas_per_shard=0, tls_client_auth="disabled")
    buses = [host.variables.setdefault("topology_bus_port", free_port()) for host in fleet.hosts.values()]
    assert fleet.site() == ""
    stolen, other = issue(fleet, "stolen"), issue(fleet, "other")
    assert all(lets_in(bus, stolen) for bus in buses)

    done = passed(fleet.play("revoke", client_cert=str(stolen / "client.crt")))

    assert [(lets_in(bus, stolen), lets_in(bus, other)) for bus in buses] == [(False, True)] * 3
    assert f"a: WARNING: Port {port(fleet)} lets clients in without a certificate." in done.summary


def test_a_name_covers_renewed_certificates_and_a_revoked_key_is_not_signed_again(fleet):
    laptop = issue(set_up(fleet), "laptop")
    first = shutil.copytree(laptop, fleet.directory / "first")
    issue(fleet, "laptop", client_hours=8)
    second = shutil.copytree(laptop, fleet.directory / "second")
    assert serial(first) != serial(second)
    assert says(fleet.revoke(client_name="labtop"), "Did you mean 'VALUE'") == "laptop"

    says(fleet.revoke(client_name="laptop", acl_username="app"), "for the certificate, leave valkey_acl_username out")
    assert [each["replaced"] for each in findings(fleet)["clients"]] == [False, True]
    summary = " ".join(passed(fleet.play("revoke", client_serial=serial(second))).summary)
    assert lets_in(port(fleet), first)

    assert fleet.revoke(**advised(summary, "stays valid. To revoke them all, run revoke with -e VARIABLE=VALUE")) == ""

    assert (lets_in(port(fleet), first), lets_in(port(fleet), second)) == (False, False)
    request = openssl("req", "-new", "-key", second / "client.key", "-subj", "/O=again")
    says(fleet.issue_client(client_csr=request), "the key of a revoked certificate. Make a new key")
    assert lets_in(port(fleet), issue(fleet, "laptop", client_hours=8))


def test_a_run_in_flight_and_a_host_that_returns_do_not_bring_it_back(fleet):
    set_up(fleet, "ab")
    stolen, other = issue(fleet, "stolen"), issue(fleet, "other")
    in_flight = fleet.inspect(["a"], tls_trusted_cas=authority("another").pem)

    assert "Missed, and it may still work there: b. Run this again, or site" in fleet.revoke(
        limit=["a"], client_name="stolen"
    )
    passed(in_flight.finish())

    assert (lets_in(port(fleet), stolen), lets_in(port(fleet, "b"), stolen)) == (False, True)
    report = findings(fleet)
    assert [each["nodes"] for each in report["findings"] if each["id"] == "revoked-certificate-works"] == [["b"]]
    listed = {each["name"]: (f"serial={each['serial'].upper():0>40}", each["revoked"]) for each in report["clients"]}
    assert listed["stolen"] == (f"serial={serial(stolen)[7:]:0>40}", True)
    assert listed["other"][1] is False
    shown = openssl("x509", "-noout", "-fingerprint", "-sha256", "-in", other / "client.crt")
    assert shown.partition("=")[2].strip().replace(":", "").lower() in [
        each["fingerprint"] for each in report["clients"]
    ]
    assert fleet.site() == ""
    assert [(lets_in(port(fleet, name), stolen), lets_in(port(fleet, name), other)) for name in "ab"] == [
        (False, True)
    ] * 2
    assert findings(fleet)["findings"] == []


def test_a_stopped_server_starts_with_the_revocation(fleet):
    stolen = issue(set_up(fleet), "stolen")
    fleet["a"].server.stop()
    assert fleet.revoke(client_name="stolen") == ""
    fleet["a"].start_service()
    assert not lets_in(port(fleet), stolen)


def test_it_stays_refused_through_a_rotation_of_the_ca_which_replaces_the_root(fleet):
    set_up(fleet, fleet_passphrase=f"{PLANTED}-of-the-store")
    stolen, other = issue(fleet, "stolen"), issue(fleet, "other")
    assert "PRIVATE KEY" not in (fleet.store / "ca.json").read_text()
    assert fleet.revoke(client_name="stolen", fleet_passphrase=None) == ""
    for step in ("add", "switch"):
        assert fleet.rotate_ca(step) == ""
        assert (lets_in(port(fleet), stolen), lets_in(port(fleet), other)) == (False, True)
    moved, lost = issue(fleet, "moved"), issue(fleet, "lost")
    assert fleet.revoke(client_name="lost") == fleet.rotate_ca("remove") == ""
    assert [lets_in(port(fleet), each) for each in (stolen, other, lost, moved)] == [False, False, False, True]
    assert "under a CA that the fleet has left" in passed(fleet.play("revoke", client_name="other")).summary[0]
    assert not fleet.play("site").changed


def test_turning_it_off_or_losing_the_store_cuts_no_client_off(fleet):
    client = issue(set_up(fleet), "client")
    assert not fleet.play("site", tls_revocable_clients=False).changed
    shutil.rmtree(fleet.store)
    assert fleet.rotate_ca("add", fleet_new_store=True) == ""
    assert lets_in(port(fleet), client)


def test_one_that_cannot_be_revoked_is_named_and_the_advice_stops_it(fleet):
    ordinary = issue(set_up(fleet), "ordinary", client_revocable=False)
    foreign = leaf(authority("foreign")).pem
    says(fleet.revoke(client_cert=foreign), "cannot be revoked: it is not one of this store's")

    message = fleet.revoke(client_name="ordinary")

    assert fleet.revoke(**advised(message, "run revoke with -e VARIABLE=VALUE alone")) == ""
    with pytest.raises(ClosedError, match="invalid username-password"):
        log_in(fleet, ordinary)
    says(message, "replace its CA: with rotate_ca")
    assert fleet.rotate_ca("all", tls_disconnect=True) == ""
    assert not lets_in(port(fleet), ordinary)


def test_one_without_a_record_is_revoked_by_its_whole_file(fleet):
    stolen = issue(set_up(fleet), "stolen")
    (fleet.store / "clients.json").unlink()
    message, whole = fleet.revoke(client_serial=serial(stolen)), (stolen / "client.crt").read_text()
    says(fleet.revoke(client_cert=whole[: whole.rindex("-----BEGIN")]), "Give the whole client.crt")
    connection = log_in(fleet, stolen)

    by_file = advised(message, "by its file (the variable VARIABLE", whole)
    summary = " ".join(passed(fleet.play("revoke", **by_file)).summary)

    assert not lets_in(port(fleet), stolen)
    assert fleet.revoke(**by_file, **advised(summary, "To close them, add -e VARIABLE", "app")) == ""
    with pytest.raises(ClosedError):
        connection.read_response()


def test_an_application_gets_a_new_key_once_its_certificate_is_revoked(fleet):
    files = fleet.directory / "web"
    set_up(fleet, clients=[entry(files)])
    stolen = shutil.copytree(files, fleet.directory / "stolen")

    says(" ".join(passed(fleet.play("revoke", client_name="app@web1")).summary), "gives web1 a new key")
    assert fleet.site() == ""

    connect(files).close()
    assert not lets_in(port(fleet), stolen)
    assert (files / "client.key").read_text() != (stolen / "client.key").read_text()


def test_a_request_that_cannot_be_met_changes_nothing(fleet):
    issue(set_up(fleet), "laptop")
    refusals = {
        "Give only one": {"client_name": "laptop", "client_serial": "0A"},
        "never comes back": {"client_name": "laptop", "step": "abort"},
        "Leave valkey_acl_username out": {"client_serial": "0A", "acl_username": "keyfleet-operator"},
        "valkey_client_cert: cannot read": {"client_cert": "missing.crt"},
    }
    for phrase, variables in refusals.items():
        says(fleet.revoke(**variables), phrase)
    assert not (fleet.store / "revoked-clients.json").exists()
    assert fleet.revoke(check=True, acl_username="app", client_name="", client_cert="") == ""
    assert fleet.site(client_cert="/etc/of/the/users/own.crt") == ""
    says(refusal(client_serial="xyz"), "valkey_client_serial is not valid")
    assert fleet.issue_client(**advised(refusal(client_revocable=True), "Set VARIABLE: VALUE")) == ""
    outside = {"tls_issuer": "csr", "tls_chain": authority("root").pem, "tls_sign_tasks": __file__}
    says(refusal(tls_revocable_clients=True, **outside), "Remove valkey_tls_revocable_clients")


def test_the_modules_sign_only_under_a_ready_root_and_keep_marks_that_a_later_task_leaves_out(work):
    store, client, node = work / "store", work / "client", work / "node"
    pki = run("valkey_tls_pki", path=store, create=True, client_root="present")
    roots = {"trust": pki["trust"], "client_roots": pki["ca"]["client_root"]}
    csr = run("valkey_tls_node", path=client, usage="client", **roots)["csr"]
    orders = [{"name": "a", "usage": "client", "csr": csr, "place": "here", "user": "app", "revocable": True}]
    says(fail("valkey_tls_pki", path=store, certificates=orders)["msg"], "set client_root: ready")
    signed = run("valkey_tls_pki", path=store, client_root="ready", certificates=orders)["certificates"]["a"]
    run("valkey_tls_node", path=client, usage="client", certificate=signed["certificate"], **roots)
    assert (client / "ca.crt").read_text() == pki["trust"]

    (revoked,) = run("valkey_tls_pki", path=store, revoke={"serial": serial(client)})["revoked"]

    assert (revoked["user"], revoked["fingerprint"]) == ("app", signed["fingerprint"])
    due = run("valkey_tls_node", path=client, usage="client", revoked=revoked["intermediate"], **roots)
    assert due["reason"] == "the certificate is revoked"
    run("valkey_tls_node", path=node, revoked=revoked["intermediate"], **roots)
    run("valkey_tls_node", path=node, client_roots="", keep_client_roots=True)
    assert roots["client_roots"] in (node / "ca.crt").read_text()
    run("valkey_tls_node", path=node, client_roots="")
    assert roots["client_roots"] not in (node / "ca.crt").read_text()
    assert [len(read_marks(path.read_bytes())) for path in node.glob("ca-*.crt")] == [1, 1]


def test_an_awx_job_with_a_committed_store_revokes_on_the_nodes_and_says_that_its_record_vanishes(fleet):
    set_up(fleet, tls_revocable_clients=False).edit(tls_revocable_clients=True)
    says(fleet.site(in_awx=True), "would vanish with it ... or run once elsewhere")
    assert fleet.site() == fleet.site(in_awx=True) == ""
    stolen = issue(fleet, "stolen")

    says(fleet.revoke(in_awx=True, client_serial=serial(stolen)), "would vanish ... or run revoke from a shell")

    (fleet.store / "revoked-clients.json").unlink()
    assert fleet.site(in_awx=True) == ""
    assert not lets_in(port(fleet), stolen)
    assert fleet.revoke(client_serial=serial(stolen)) == ""
