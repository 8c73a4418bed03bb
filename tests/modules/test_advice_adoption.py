"""The advice about servers that were set up by hand, and about their move to TLS, is followed on real servers."""

import shutil

import pytest

from tests.support import transport
from tests.support.advice import advised, says
from tests.support.by_hand import files_under, tls_by_hand
from tests.support.declare import PLANTED
from tests.support.pki import authority
from tests.support.playbooks_in_process import Fleet
from tests.support.servers import VERSIONS, free_port, raw_client, wait_until

THEIRS = authority("theirs")
APP = {"name": "app", "rules": "+@read ~*", "passwords": [PLANTED]}


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        fleet.edit(server_adopt=True, acl_default_user="unmanaged", acl_users=[APP])
        yield fleet


def by_hand(fleet, extra="", name="a", password=None):
    host = fleet.add(name, extra)
    host.server.call("SET", "key", "kept", password=password)
    return host


def read(host, password=None):
    with raw_client(host="127.0.0.1", port=host.server.port, password=password) as client:
        return client.execute_command("GET", "key")


def replica_of(fleet, primary, extra=""):
    replica = fleet.add("b", f"replicaof 127.0.0.1 {primary.server.port}\n{extra}")
    wait_until(lambda: replica.server.call("EXISTS", "key"), "the key")
    return replica


def test_the_named_service_account_program_and_port_adopt_a_server(fleet):
    host = by_hand(fleet)
    says(fleet.restart(), "Run site first")
    wrong = {"server_service": "other", "server_user": "valkey", "server_group": "valkey"}
    fleet.edit(wrong, server_bin_dir=str(fleet.directory), tls_plaintext_port=free_port())
    message = fleet.site()
    for phrase in (
        "run by the service VALUE. If that is its own, set VARIABLE to it",
        "runs as the user VALUE. Set VARIABLE to it",
        "runs as the group VALUE. Set VARIABLE to it",
        "runs from VALUE. Set VARIABLE to that",
        "to that, and VARIABLE: VALUE",
        "only enable_tls closes that. Set VARIABLE: VALUE",
    ):
        fleet.edit(advised(message, phrase))
    assert fleet.site() == ""
    assert fleet.restart() == ""
    assert read(host) == "kept"


def test_a_stopped_server_is_started_and_then_adopted(fleet):
    host = by_hand(fleet)
    host.server.stop()
    says(fleet.site(), "Start it, to have it adopted")
    host.server.start()
    assert fleet.site() == ""
    assert read(host) == "kept"


@pytest.mark.parametrize("rules", ["+@all", "+@all -flushall"])
def test_the_named_mode_keeps_the_clients_of_default_working(fleet, rules):
    host = by_hand(fleet, f"user default on >{PLANTED} ~* &* {rules}\n", password=PLANTED)
    del fleet.variables["acl_default_user"]
    fleet.edit(server_login_password=PLANTED)
    message = fleet.site()
    variables = {**advised(message, "Set VARIABLE: VALUE"), **advised(message, "today's in VARIABLE", PLANTED)}
    if rules != "+@all":
        variables = advised(fleet.site(**variables), "and VARIABLE: password ... Set VALUE")
    assert fleet.site(**variables) == ""
    assert read(host, PLANTED) == "kept"


def test_the_named_values_keep_a_tls_port_as_it_is(fleet):
    port = free_port()
    own = "tls-auth-clients optional\ntls-protocols TLSv1.3\n"
    host = by_hand(fleet, tls_by_hand(fleet.directory, THEIRS, port) + own)
    message = fleet.site()
    host.variables.update(advised(message, "TLS on port VALUE. Set VARIABLE to that"))
    fleet.edit(
        files_under(THEIRS),
        advised(message, "certificates are VALUE here. Set VARIABLE, to that"),
        advised(message, "It takes only VALUE ... Set VARIABLE"),
        advised(message, "Declare its files with VARIABLE: VALUE"),
        advised(message, "its CAs in VARIABLE", THEIRS.pem),
    )
    assert fleet.site() == ""
    with raw_client(host="127.0.0.1", port=port, ssl=True, ssl_ca_data=THEIRS.pem) as client:
        assert client.execute_command("GET", "key") == "kept"


def test_the_named_mode_and_addresses_adopt_a_primary_and_its_replica(fleet):
    primary = by_hand(fleet)
    replica = replica_of(fleet, primary, "replica-announce-ip localhost\n")
    fleet.edit(advised(fleet.site(), "Set VARIABLE: VALUE"))
    says(fleet.site(["a"]), "Run on all")
    primary.variables["server_address"] = "localhost"
    message = fleet.site()
    primary.variables.update(advised(message, "b: Its primary VALUE is ... set its VARIABLE to this", "127.0.0.1"))
    replica.variables.update(advised(message, "b: Peers know this node as VALUE. Set VARIABLE to that"))
    assert fleet.site() == ""
    assert read(replica) == "kept"


def test_a_replica_takes_the_address_that_its_primary_knows(fleet):
    replica = replica_of(fleet, by_hand(fleet))
    replica.variables["server_address"] = "localhost"
    fleet.edit(topology_mode="replication")
    ((variable, known),) = advised(fleet.site(), "as one of VALUE. Set VARIABLE to its own").items()
    replica.variables[variable] = known.rpartition(":")[0]
    assert fleet.site() == ""
    assert read(replica) == "kept"


def test_site_moves_the_links_before_it_locks_default(fleet):
    replica_of(fleet, by_hand(fleet))
    fleet.edit(topology_mode="replication")
    assert fleet.site(roles=["server"]) == ""
    fleet.edit(acl_default_user="locked")
    says(fleet.site(roles=["acl"]), "Run site, which moves them")
    assert fleet.site() == ""
    fleet["a"].call("SET", "later", "x")
    wait_until(lambda: fleet["b"].server.call("GET", "later", username="app", password=PLANTED), "the later key")


def test_a_cluster_node_keeps_the_named_bus_port(fleet):
    host = fleet.add("a", f"cluster-enabled yes\ncluster-port {free_port()}\n")
    fleet.edit(topology_mode="cluster", topology_bus_port=free_port())
    with host.server.client() as client:
        client.execute_command("PING")
        fleet.edit(advised(fleet.site(), "bus is on port VALUE. Set VARIABLE to that"))
        says(fleet.site(), "A cluster needs 3 shards")


def test_enable_tls_reaches_its_end_after_each_refusal_is_followed(fleet):
    primary = by_hand(fleet)
    replica = replica_of(fleet, primary)
    fleet.edit(topology_mode="replication")
    says(fleet.enable_tls("add"), "Run site first")
    assert fleet.site() == ""
    says(fleet.enable_tls("add", ["a"]), "without --limit")

    replica.variables["tls_port"] = primary.server.port
    replica.variables.update(advised(fleet.enable_tls("add"), "Set VARIABLE to a free one", free_port()))
    assert fleet.enable_tls(says(fleet.enable_tls("switch"), "The step VALUE is not finished ... Run that first")) == ""

    replica.variables["tls_port"] = free_port()
    replica.variables.update(advised(fleet.site(), "b: enable_tls has opened port VALUE. Set VARIABLE to that"))
    says(fleet.new("c").site(), "c: ... Add it after enable_tls")
    late = fleet.hosts.pop("c")
    assert fleet.enable_tls(says(fleet.enable_tls("remove"), "The step VALUE is not finished ... Run that first")) == ""

    with raw_client(host="127.0.0.1", port=primary.server.port) as client:
        client.execute_command("PING")
        assert fleet.enable_tls("remove", **advised(fleet.enable_tls("remove"), "-e VARIABLE=VALUE")) == ""
    assert fleet.enable_tls(says(fleet.enable_tls("abort"), "Run the step VALUE to finish")) == ""
    fleet.hosts["c"] = late
    assert fleet.site() == ""
    with fleet.client("c", "app", PLANTED) as client:
        assert client.execute_command("GET", "key") == "kept"


def test_enable_tls_goes_on_without_a_host_that_is_listed_as_dead(fleet):
    primary = by_hand(fleet)
    replica = replica_of(fleet, primary)
    fleet.edit(topology_mode="replication")
    assert fleet.site() == ""
    says(fleet.rotate_ca("add"), "Run site or enable_tls first")
    replica.server.kill()
    absent = advised(fleet.enable_tls("all", ["a"]), "list dead hosts in VARIABLE", ["b"])
    assert fleet.enable_tls("all", **absent) == fleet.rotate_ca("add", **absent) == ""

    replica.server.start()
    says(fleet.site(), "b: ... stop its services, delete its configuration files, its data and its directory under")
    replica.server.kill()
    shutil.rmtree(replica.server.directory)
    assert fleet.new("b").site() == ""
    with fleet.client("b", "app", PLANTED) as client:
        assert client.execute_command("GET", "key") == "kept"


def test_site_closes_a_plain_port_that_it_opened(fleet):
    fleet.running("a", tls_plaintext_port=free_port())
    assert fleet.site(**advised(fleet.enable_tls("remove"), "so VARIABLE decides. Set it, and run site", 0)) == ""
    assert fleet["a"].call("CONFIG", "GET", "port")[1] == "0"


def test_a_server_that_was_left_behind_catches_up_by_the_named_module(make_server, work):
    fleet = transport.Fleet(make_server, work, VERSIONS[-1], "replication")
    opening = {"content": fleet.content, "peers": [one.ports for one in fleet.servers]}
    for one in fleet.servers[:2]:
        one.run(stage="added", **opening, **one.ports)
    fleet.servers[0].run(stage="switched", **fleet.servers[0].ports)
    (message,) = fleet.refusal("all")
    (behind,) = (one for one in fleet.servers if one.host == says(message, "which VALUE has not reached"))
    stage = says(message, "beyond the stage 'VALUE' ... the module keyfleet.valkey.valkey_transport")
    behind.run(stage=stage, **opening, **behind.ports)
    fleet.take("all")
    fleet.assert_links(secure=True)
