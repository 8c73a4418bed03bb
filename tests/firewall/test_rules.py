"""Who gets through, as seen from other addresses."""

import json
import socket

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from ansible_collections.keyfleet.valkey.plugins.module_utils._firewall.installation import Installation
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.plan import ROLES
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._operations.shared.firewall_work import plan_leaving
from tests.support import networks
from tests.support.advice import REMOVED, advised, says
from tests.support.networks import CLIENT, CLIENT_6, CLIENTS, STRANGER, STRANGER_6, Machine, ip
from tests.support.playbooks_in_process import passed, refused
from tests.support.servers import wait_until
from tools.collection import ROOT
from tools.peers import NFT

BUS = 16379
EVERYBODY, DECLARED = {CLIENT, CLIENT_6, STRANGER, STRANGER_6}, {CLIENT, CLIENT_6}
ALONE = {"roles": ["firewall"]}
CLUSTER = {"topology_mode": "cluster", "topology_replicas_per_shard": 0, "topology_bus_port": BUS}


def port(fleet, name):
    return fleet[name].variables["tls_port"]


def addresses(fleet, names):
    return {each for name in names for each in (fleet.machines[name].address, fleet.machines[name].address_6)}


def stop(*_arguments):
    raise KeyfleetError("Stopped.")


def listen(number):
    return socket.create_server(("::", number), family=socket.AF_INET6, dualstack_ipv6=True)


def findings(fleet, name, **variables):
    files = fleet.play("audit", audit_fail_on="never", output_dir=str(fleet.directory), **variables).files
    report = json.loads(next(each["content"] for path, each in files.items() if path.endswith(".json")))
    return [each for each in report["findings"] if each["id"] == name]


def test_a_cluster_from_its_first_run_to_a_member_that_leaves(fleet):
    fleet.new("abc", **CLUSTER)
    run = fleet.start("site").until("Update the firewalls")
    assert not any(host.server.process for host in fleet.hosts.values())
    passed(run.finish())
    assert fleet.admitted("a", BUS, *"abc") == addresses(fleet, "abc")
    assert fleet.admitted("a", port(fleet, "a")) == EVERYBODY
    assert findings(fleet, "bus-unrestricted") == findings(fleet, "drift") == []

    fleet.new("d")
    message = refused(fleet.play("site", ["a", "b", "d"]))
    assert "d: Every member's firewall must admit this host before it joins" in message
    assert "d: Every member's firewall" in refused(fleet.play("site", ["a", "b", "d"], lost=["c"]))
    without = [role for role in ROLES if role != "firewall"]
    says(refused(fleet.play("site", roles=without)), "Run site with the tag valkey_firewall first")
    assert fleet.admitted("a", BUS, "d") == set()
    passed(fleet.play("site", **ALONE))
    assert all(fleet.admitted(name, BUS, "d") == addresses(fleet, "d") for name in "abc")
    passed(fleet.play("site", roles=without))
    assert "cluster_known_nodes:4" in fleet["c"].call("CLUSTER", "INFO")

    gone = fleet.hosts.pop("d")
    assert "d has left the inventory, but not the fleet" in refused(fleet.play("site", **ALONE))
    fleet.hosts["d"] = gone
    run = fleet.inspect(firewall_clients=[])
    for action in plan_leaving(run.fleet, ["d"]).actions * 2:
        run.apply(action)
    assert fleet.admitted("a", BUS, *"bd") == addresses(fleet, "b")
    assert fleet.admitted("a", port(fleet, "a")) == EVERYBODY
    assert fleet.machines["d"].nft("list ruleset") == ""

    (found,) = findings(fleet, "bus-unrestricted")
    assert (found["nodes"], found["severity"]) == (["d"], "warning")
    assert found["command"].endswith("keyfleet.valkey.site")
    rule = f"tcp dport {BUS} ip saddr != 192.0.2.0/25 drop"
    fleet.machines["d"].nft(f"table ip own {{ chain in {{ type filter hook input priority 0; {rule}; }}; }}")
    assert [each["severity"] for each in findings(fleet, "bus-unrestricted")] == ["note"]


def test_clients_consent_drift_and_turning_it_off(fleet):
    fleet.running("a")
    machine, tls = fleet.machines["a"], port(fleet, "a")
    machine.nft("table inet own { chain in { type filter hook input priority 0; tcp dport 9 drop; }; }")
    theirs = machine.nft("list ruleset")
    run = passed(fleet.play("site"))
    fleet.edit(advised(" ".join(run.summary), "restricts nothing ... Set VARIABLE", CLIENTS))

    with fleet.connect(STRANGER, "a", tls) as cut, fleet.connect(STRANGER_6, "a", tls), fleet.connect(CLIENT, "a", tls):
        message = refused(fleet.check())
        assert f"cut off {STRANGER}, {STRANGER_6}, connected to port {tls}" in message
        passed(fleet.check(**advised(message, "add it to VARIABLE", [*CLIENTS, STRANGER, STRANGER_6])))
        consent = advised(message, "with -e VARIABLE=VALUE")
        check = passed(fleet.check(**consent))
        assert check.changed
        assert machine.nft("list ruleset") == theirs
        assert passed(fleet.play("site", **consent)).diffs == check.diffs
        assert not passed(fleet.play("site")).changed
        cut.sendall(b"\x16")
        with pytest.raises(ConnectionResetError):
            cut.recv(1)
    # The server's ends of those connections would stay until its next keepalive.
    fleet["a"].call("CLIENT", "KILL", "TYPE", "normal")
    assert fleet.admitted("a", tls) == DECLARED
    with machine.entered():
        other = listen(2222)
    with other:
        assert fleet.admitted("a", 2222) == EVERYBODY

    table, home = "inet keyfleet-default", fleet["a"].server.directory / "keyfleet/default"
    whole = machine.nft("list ruleset")
    for damage in (
        lambda: machine.nft(f"delete table {table}"),
        lambda: machine.nft(f"insert rule {table} input accept"),
        lambda: machine.nft(f"add table {table} {{ flags dormant; }}"),
        lambda: machine.nft(f"add chain {table} more {{ type filter hook input priority 5; }}"),
        lambda: (home / "firewall.nft").write_text(""),
        lambda: (home / "firewall.json").write_text('{"format": 1, "policy": {"peers": ["}"]}}'),
        lambda: setattr(fleet["a"].systemctl, "enabled", False),
    ):
        damage()
        assert passed(fleet.check(**ALONE)).changed
        passed(fleet.play("site", **ALONE))
        assert machine.nft("list ruleset") == whole

    machine.nft(f"delete table {table}")
    assert ["load the firewall's rules" in each["cause"] for each in findings(fleet, "drift")] == [True]
    with fleet.connect(STRANGER, "a", tls):
        assert f"cut off {STRANGER}" in refused(fleet.play("site"))
    passed(fleet.play("site", firewall_clients=[], firewall_peers=[STRANGER], **consent))
    assert fleet.admitted("a", tls) == {STRANGER}

    assert passed(fleet.check(firewall_enabled=False)).changed
    assert fleet.admitted("a", tls) == {STRANGER}
    fleet.edit(firewall_enabled=REMOVED, firewall_clients=REMOVED)
    passed(fleet.play("site"))
    assert machine.nft("list ruleset") == theirs
    assert list(fleet["a"].server.directory.rglob("*firewall*")) == []


def test_names_that_change_or_vanish_and_members_that_are_away(fleet):
    fleet.running("ab", firewall_clients=[])
    tls = port(fleet, "a")
    fleet.publish_names(but="b")
    for options in ({}, {"limit": ["a"]}, {"fleet_absent": ["b"]}):
        assert not passed(fleet.play("site", **ALONE, **options)).changed
    assert fleet.admitted("a", tls, "b") == addresses(fleet, "b")

    fleet.new("c").publish_names(but="c")
    message = refused(fleet.play("site", **ALONE))
    says(message, "finds no IP address for c ... list a dead host in valkey_fleet_absent")
    summary = passed(fleet.play("site", fleet_absent=["c"], **ALONE)).summary
    assert "No IP address is known for c" in " ".join(summary)

    fleet.machines["old"], fleet.machines["c"] = fleet.machines["c"], Machine(9)
    fleet.publish_names()
    passed(fleet.play("site", **ALONE))
    assert fleet.admitted("a", tls, "c", "old") == addresses(fleet, "c")
    fleet.machines["old"], fleet.machines["c"] = fleet.machines["c"], fleet.machines["old"]
    fleet.publish_names()
    passed(fleet.play("site", **ALONE))
    assert fleet.admitted("a", tls, "c", "old") == addresses(fleet, "c")


def test_a_port_is_restricted_from_before_it_opens_until_it_has_closed(fleet):
    host = fleet.add("a", "bind * ::*\nprotected-mode no\n")
    host.server.call("SET", "key", "x")
    plain, tls, machine = host.server.port, port(fleet, "a"), fleet.machines["a"]
    fleet.edit(server_adopt=True, acl_default_user="unmanaged", firewall_clients=CLIENTS)

    def restricted():
        return {each for each in (plain, tls, 7000) if str(each) in machine.nft("list ruleset")}

    passed(fleet.play("site"))
    assert fleet.admitted("a", plain) == DECLARED
    assert restricted() == {plain}
    fleet.start("enable_tls", step="add").until("Restrict the TLS ports")
    assert (restricted(), fleet.admitted("a", tls)) == ({plain, tls}, set())
    assert fleet.enable_tls("add") == ""
    assert fleet.admitted("a", tls) == fleet.admitted("a", plain) == DECLARED
    assert not passed(fleet.check(**ALONE)).changed
    assert fleet.enable_tls("abort") == ""
    assert restricted() == {plain}
    assert fleet.enable_tls("all") == ""
    assert restricted() == {tls}
    assert not passed(fleet.check(**ALONE)).changed


def test_site_moves_a_port_and_leaves_no_gap(fleet):
    fleet.running("a", firewall_clients=CLIENTS, tls_plaintext_port=7000)
    run = fleet.start("site", tls_plaintext_port=7001).until("Update the firewalls")
    assert fleet.admitted("a", 7000) == DECLARED
    passed(run.finish())
    assert fleet.admitted("a", 7001) == DECLARED
    assert "7000" not in fleet.machines["a"].nft("list ruleset")


def test_a_replica_from_another_address_is_named_and_sentinels_are_restricted_too(fleet):
    fleet.edit(firewall_enabled=False, topology_mode="sentinel", topology_primary="a")
    for name in "abc":
        fleet.new(name)[name].add_sentinel("abc")
    fleet["b"].variables["server_address"] = "192.0.2.22"
    fleet["a"].variables["server_address"] = fleet.machines["a"].address
    with fleet.machines["b"].entered():
        ip("address add 192.0.2.22/24 dev eth0")
    passed(fleet.play("site"))
    fleet.edit(firewall_enabled=True, firewall_clients=CLIENTS)
    message = refused(fleet.play("site", **ALONE))
    source = says(message, "cut off VALUE")
    assert source == fleet.machines["b"].address
    fleet.edit(advised(message, "If it is a member's, to VARIABLE", [source, fleet.machines["b"].address_6]))
    passed(
        fleet.play("site", **ALONE, firewall_peers=[*fleet.variables["firewall_peers"], fleet.machines["a"].address_6])
    )
    assert fleet.admitted("a", fleet["a"].variables["topology_sentinel_port"], "c") == DECLARED | addresses(fleet, "c")
    fleet["a"].call("CLIENT", "KILL", "TYPE", "replica")
    wait_until(lambda: "connected_slaves:2" in fleet["a"].call("INFO", "replication"), "the replicas")


@pytest.mark.parametrize("step", ["store", "load", "keep"])
def test_a_change_that_stops_half_way_is_finished(fleet, monkeypatch, step):
    fleet.new("a", firewall_clients=CLIENTS)
    with monkeypatch.context() as patch:
        patch.setattr(Installation, step, stop)
        assert "Stopped." in refused(fleet.play("site"))
    assert fleet["a"].server.process is None
    passed(fleet.play("site"))
    assert fleet.admitted("a", port(fleet, "a")) == DECLARED


def test_instances_on_one_machine_keep_their_own_rules(fleet):
    fleet.new("a")
    machine = fleet.machines["b"] = fleet.machines["a"]
    fleet.new("b", firewall_clients=CLIENTS)
    fleet["b"].variables.update(server_instance="other.2", firewall_clients=[STRANGER])

    def admitted(name):
        with machine.entered():
            listener = listen(port(fleet, name))
        with listener:
            return fleet.admitted(name, port(fleet, name))

    passed(fleet.play("site", **ALONE))
    assert (admitted("a"), admitted("b")) == (DECLARED, {STRANGER})
    passed(fleet.play("site", ["a"], **ALONE, firewall_enabled=False))
    assert (admitted("a"), admitted("b")) == (EVERYBODY, {STRANGER})
    assert not fleet.store.exists()


def test_a_port_that_ufw_closes_is_named_before_any_change_and_in_the_summary(fleet, monkeypatch, tmp_path):
    recorded = json.loads((ROOT / "tests/cases/host_firewalls.json").read_text())["ufw-ssh"]
    (tmp_path / "ufw").write_text("\n".join(["#!/bin/sh", "cat <<END", *recorded, "END"]))
    (tmp_path / "ufw").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    run = fleet.new("a", firewall_clients=CLIENTS).start("site", **ALONE).until("Warn of ports")
    warning = f"a: WARNING: ufw closes port {port(fleet, 'a')}. Open it with 'ufw allow {port(fleet, 'a')}/tcp'."
    assert ([warning] in run.said.values(), run.changed) == (True, False)
    assert warning in passed(run.finish()).summary


def test_shutting_a_host_out_is_finished_after_a_stop_and_needs_the_record(fleet, monkeypatch):
    def leave():
        run = fleet.inspect()
        for action in plan_leaving(run.fleet, ["b"]).actions:
            run.apply(action)

    fleet.running("ab", firewall_clients=[])
    record = fleet["a"].server.directory / "keyfleet/default/firewall.json"
    record.write_text("{")
    with pytest.raises(Exception, match="Run site first"):
        leave()
    passed(fleet.play("site"))
    with monkeypatch.context() as patch:
        patch.setattr(Installation, "load", stop)
        with pytest.raises(Exception, match="Stopped"):
            leave()
    assert fleet.admitted("a", port(fleet, "a"), "b") == addresses(fleet, "b")
    leave()
    assert fleet.admitted("a", port(fleet, "a"), "b") == set()


def test_a_host_that_may_not_use_nftables_is_refused_and_the_other_roles_still_run(fleet, monkeypatch, tmp_path):
    (tmp_path / "nft").write_text(f'#!/bin/sh\nexec setpriv --bounding-set=-net_admin {NFT} "$@"\n')
    (tmp_path / "nft").chmod(0o755)
    fleet.new("a", firewall_clients=CLIENTS)
    with monkeypatch.context() as patch:
        patch.setattr(networks, "NFT", tmp_path / "nft")
        says(refused(fleet.play("site")), "a: The firewall cannot be managed here ... the capability NET_ADMIN")
        assert not fleet.store.exists()
        passed(fleet.play("site", roles=["server", "tls", "acl"]))
    passed(fleet.play("site"))
    assert fleet.admitted("a", port(fleet, "a")) == DECLARED
