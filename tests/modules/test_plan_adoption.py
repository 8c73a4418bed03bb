"""What site says about servers that were set up by hand, and when it adopts them."""

import pytest

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.actions import OnNodes
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.plan import ROLES
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._operations.shared.site_work import Work
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._resources.node import SetUp
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology.links import former_link_users
from tests.support.by_hand import files_under, paste, tls_by_hand
from tests.support.declare import PLANTED
from tests.support.modules import run
from tests.support.pki import authority
from tests.support.playbooks_in_process import NEWEST, Fleet, passed, refused
from tests.support.servers import free_port, wait_until

THEIRS = authority("theirs")
ADOPT = {"server_adopt": True, "acl_default_user": "unmanaged"}
LINKED = {**ADOPT, "topology_mode": "replication"}
PASSWORD = {"acl_default_user": "password", "acl_default_passwords": [PLANTED]}


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        yield fleet


def in_service(fleet, extra="", name="a"):
    host = fleet.add(name, extra)
    host.server.call("SET", "key", "x", password=PLANTED if PLANTED in extra else None)
    return host


def with_tls(fleet, extra="", name="a"):
    port = free_port()
    host = in_service(fleet, tls_by_hand(fleet.directory, THEIRS, port) + extra, name)
    host.variables["tls_port"] = port
    return host


def replica_of(fleet, primary, extra=""):
    replica = fleet.add("b", f"replicaof 127.0.0.1 {primary.server.port}\n{extra}")
    wait_until(lambda: "master_link_status:up" in replica.server.call("INFO", "replication"), "the link")
    return replica


def create_accounts(fleet, names, **variables):
    """Make only the first call of an adoption."""
    fleet.inspect(names, **variables).apply(OnNodes.of("Adopt", {name: [SetUp()] for name in names}))


@pytest.mark.parametrize(
    ("extra", "obstacle"),
    [
        ('rename-command CONFIG ""\n', "The command CONFIG is renamed or removed"),
        ("user default on nopass ~* &* +@all -@admin\n", "The user 'default' may not run"),
        (f"user default on >{PLANTED} ~* &* +@all\n", "does not let the collection"),
    ],
    ids=["renamed", "no admin", "unknown password"],
)
def test_first_contact_names_the_obstacle(fleet, extra, obstacle):
    in_service(fleet, extra)
    message = refused(fleet.check())
    assert obstacle in message
    assert "Nothing was changed" in message
    assert "group_vars" not in message
    assert obstacle in refused(fleet.check(**ADOPT))


@pytest.mark.parametrize(
    ("extra", "mode"),
    [("", "unmanaged"), ("appendonly yes\n", "unmanaged"), (f"requirepass {PLANTED}\n", "password")],
    ids=["open", "append-only", "password"],
)
def test_the_printed_variables_adopt_a_plain_server(fleet, extra, mode):
    host = in_service(fleet, extra)
    host.unit = "cache"
    fleet.variables.update(server_user="valkey", server_group="valkey")
    assert paste(fleet)["acl_default_user"] == mode
    assert Work(passed(fleet.check()).fleet, ROLES).restarts == []


def test_the_printed_variables_keep_a_tls_servers_logins_and_protocols(fleet):
    with_tls(fleet, "tls-auth-clients optional\ntls-auth-clients-user CN\ntls-protocols TLSv1.3\n")
    message = refused(fleet.check(**ADOPT))
    for advice in ("Set valkey_tls_client_auth", "valkey_tls_certificate_user: cn", "only TLSv1.3", "CAs of its own"):
        assert advice in message
    pasted = paste(fleet)
    kept = [pasted[f"tls_{name}"] for name in ("client_auth", "certificate_user", "protocols", "chain")]
    assert kept == ["optional", "cn", ["TLSv1.3"], THEIRS.pem]
    assert Work(passed(fleet.check()).fleet, ROLES).restarts == []
    assert "It speaks TLS on port" in refused(fleet.check(tls_port=free_port()))


def test_a_socket_in_tmp_is_left_out_of_the_printed_variables_and_stays(fleet, work):
    server = in_service(fleet).server
    server.stop()
    server.conf.write_text(server.conf.read_text().replace(str(server.socket), str(work / "s.sock")))
    declared, server.socket = server.socket, work / "s.sock"
    server.start()
    server.socket = declared
    assert "server_unix_socket" not in paste(fleet)
    assert passed(fleet.check()).fleet.spec.server.unix_socket == str(work / "s.sock")


def test_the_printed_variables_adopt_a_primary_and_its_replica(fleet):
    replica_of(fleet, in_service(fleet))
    assert "Set valkey_topology_mode: replication" in refused(fleet.check(**ADOPT))
    assert "Its primary 127.0.0.1" in refused(fleet.check(**LINKED, server_address="localhost"))
    assert "Linked servers are adopted together" in refused(fleet.check(["a"], **LINKED))
    assert paste(fleet)["topology_mode"] == "replication"
    assert former_link_users(passed(fleet.check()).fleet) == ["default"]


def test_a_tls_server_without_a_ca_file_is_not_given_the_fleets_certificate(fleet):
    port = free_port()
    directives = tls_by_hand(fleet.directory, THEIRS, port).partition("tls-ca-cert-file")[0]
    in_service(fleet, f"{directives}tls-auth-clients no\n")
    variables = {**ADOPT, "tls_port": port, "tls_client_auth": "disabled"}
    assert "It speaks TLS under CAs of its own" in refused(fleet.check(**variables))
    passed(fleet.check(**variables, **files_under(THEIRS)))


def test_a_stopped_server_with_data_is_not_set_up_like_a_new_one(fleet):
    server = in_service(fleet).server
    server.stop()
    assert "Start it, to have it adopted" in refused(fleet.check(**ADOPT))
    (server.directory / "dump.rdb").unlink()
    passed(fleet.check(**ADOPT))


@pytest.mark.parametrize("user", ["default", "copy"])
def test_links_keep_their_login_while_a_host_is_lost(fleet, user):
    users = "user copy on >copy ~* &* +@all\n"
    login = "primaryuser copy\nprimaryauth copy\n" if user == "copy" else ""
    replica_of(fleet, in_service(fleet, users), users + login)
    fleet.variables.update(LINKED, acl_replication_passwords=[PLANTED])
    run("valkey_tls_pki", path=fleet.store, create=True, name="valkey")
    create_accounts(fleet, "ab")
    assert "only when every node has its account" in refused(fleet.check(["b"], lost=["a"]))
    assert former_link_users(passed(fleet.check()).fleet) == [user]
    if user == "default":
        assert "Links still log in as 'default'" in refused(fleet.check(roles=["acl"], acl_default_user="locked"))


def test_a_cluster_that_is_half_way_to_tls_is_refused(fleet):
    port = free_port()
    host = fleet.add("a", f"{tls_by_hand(fleet.directory, THEIRS, port)}cluster-enabled yes\n")
    variables = {**ADOPT, **files_under(THEIRS), "topology_mode": "cluster", "tls_port": port}
    with host.server.client() as client:
        client.execute_command("PING")
        assert "Replicas would lose their links here" in refused(fleet.check(**variables))
        message = refused(fleet.check(**variables, topology_bus_port=free_port()))
    assert f"The cluster bus is on port {host.server.port + 10000}" in message


def test_linked_servers_at_different_stages_are_refused(fleet):
    replica_of(fleet, with_tls(fleet))
    message = refused(fleet.check(**LINKED, **files_under(THEIRS)))
    assert "a: The server has a TLS port and plaintext links, unlike others" in message
    assert "b: The server has no TLS port, unlike others" in message


def test_a_member_whose_plain_port_is_closed_is_named_beside_one_that_is_not_adopted(fleet):
    replica_of(fleet, with_tls(fleet))
    create_accounts(fleet, "a", **LINKED, **files_under(THEIRS), acl_replication_passwords=[PLANTED])
    fleet.hosts["a"].call("CONFIG", "SET", "port", "0")
    message = refused(fleet.check(**LINKED, **files_under(THEIRS)))
    assert "a: The server speaks only TLS, unlike others" in message
    assert "b: The server has no TLS port, unlike others" in message


def test_sentinels_on_other_hosts_are_noticed(fleet, make_server):
    server = in_service(fleet).server
    make_server(NEWEST, f"sentinel monitor theirs 127.0.0.1 {server.port} 1\n", ["--sentinel"]).start()
    wait_until(lambda: "name=sentinel-" in server.call("CLIENT", "LIST"), "the Sentinel")
    message = refused(fleet.check())
    assert "none was found beside these servers" in message
    assert "group_vars" not in message
    assert "part of a sentinel set-up" in refused(fleet.check(**LINKED))
    assert "none was found beside these servers" in refused(fleet.check(**ADOPT, topology_mode="sentinel"))


def test_a_wrong_address_account_or_service_is_named(fleet):
    host = in_service(fleet, "replica-announce-ip localhost\n")
    passed(fleet.check(**LINKED, server_address="localhost"))
    assert "Peers know this node as localhost" in refused(fleet.check(**LINKED))
    for key in ("user", "group"):
        assert f"Set valkey_server_{key} to it" in refused(fleet.check(**ADOPT, **{f"server_{key}": "valkey"}))
    assert "Set valkey_server_bin_dir" in refused(fleet.check(**ADOPT, server_bin_dir=str(fleet.directory)))
    assert "run by the service valkey-a" in refused(fleet.check(**ADOPT, server_service="other"))
    host.unit = None
    assert "not run by a systemd service" in refused(fleet.check(**ADOPT))


def test_default_is_neither_widened_nor_locked_unasked(fleet):
    server = in_service(fleet, f"user default on >{PLANTED} ~* &* +@all -flushall\n").server
    fleet.variables.update(server_login_password=PLANTED)
    assert "'default' has narrow rights" in refused(fleet.check(server_adopt=True, **PASSWORD))
    assert "is not locked unless you ask for that" in refused(fleet.check(server_adopt=True))
    assert paste(fleet)["acl_default_user"] == "unmanaged"
    with server.client(password=PLANTED) as client:
        client.execute_command("CLIENT", "SETNAME", "shop")
        assert "shop" in refused(fleet.check(acl_default_user="locked"))
        passed(fleet.check(acl_default_user="locked", acl_disconnect=True))


def test_enable_tls_waits_for_adoption_a_ca_the_whole_fleet_and_a_free_port(fleet):
    def enable(limit=None, **variables):
        return fleet.enable_tls("add", limit, **variables)

    replica = replica_of(fleet, in_service(fleet))
    fleet.variables.update(LINKED)
    assert "does not manage this server yet" in enable()
    create_accounts(fleet, "ab")
    assert "b did not take part" in enable(["a"])
    assert "There is no CA in" in enable()
    run("valkey_tls_pki", path=fleet.store, create=True, name="valkey")
    assert "describe another CA" in enable(**files_under(THEIRS))
    assert f"Port {replica.server.port} is in use" in enable(tls_port=replica.server.port)
    assert "Run site or enable_tls first" in fleet.rotate_ca("add")


def test_enable_tls_opens_no_port_when_a_node_drops_out_after_getting_its_certificate(fleet):
    hosts = [in_service(fleet, name=name) for name in "ab"]
    fleet.edit(ADOPT)
    assert fleet.site() == ""
    enabling = fleet.start("enable_tls", step="add").until("Install the certificates")
    enabling.lose("b")
    assert "b failed, so no port was opened" in refused(enabling.finish())
    assert [host.call("CONFIG", "GET", "tls-port")[1] for host in hosts] == ["0", "0"]
