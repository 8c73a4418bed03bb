"""What follows from a host's variables taken together."""

import pytest

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._resources.login import login
from tests.support.declare import PLANTED, accepted, refusal

SENTINEL = {"topology_mode": "sentinel"}


def test_the_defaults_are_mutual_tls_alone_and_known_to_be_defaults():
    spec = accepted()
    assert spec.server.ports == {"valkey_tls_port": 6379}
    assert spec.server.lock_default
    assert spec.tls.client_auth == "required"
    assert set(spec.unset) - set(accepted(tls_port=6379).unset) == {"valkey_tls_port"}


@pytest.mark.parametrize(
    ("variables", "path"),
    [
        ({}, "/inventory/.valkey/valkey"),
        ({"fleet_store": "../ca"}, "/ca"),
        ({"fleet_store": "/srv/ca/"}, "/srv/ca"),
        ({"fleet_store": "ca", "fleet_store_host": "vault"}, "~/ca"),
    ],
)
def test_where_the_store_is(variables, path):
    assert accepted(**variables).store.path == path


def test_only_a_store_on_the_controller_vanishes_with_an_awx_job():
    assert accepted(in_awx=True).store.vanishes
    assert not accepted(in_awx=True, fleet_store_host="vault").store.vanishes


def test_a_named_instance_shares_no_path():
    plain, named = (accepted(**SENTINEL, server_instance=name).instances for name in (None, "two"))
    keys = ("config_file", "acl_file", "data_dir", "log_file", "unix_socket", "node_dir")
    paths = [getattr(instance, key) for instance in (*plain.values(), *named.values()) for key in keys]
    assert len(set(paths)) == 4 * len(keys)
    assert named["server"].services == ["valkey-server@two"]


def test_the_certificate_names_the_address_and_the_host():
    names = accepted(server_address="192.0.2.1", tls_sans="B.example.com,a").tls.names
    assert sorted(names) == ["192.0.2.1", "a", "b.example.com"]


def test_sentinels_are_hosts_or_groups_and_need_a_majority():
    assert accepted(**SENTINEL).topology.quorum == 2
    assert accepted(**SENTINEL, topology_sentinels="pair,b").topology.sentinel_count == 2
    assert list(accepted(**SENTINEL, topology_sentinels="b,c").instances) == ["server"]


def test_extra_settings_win():
    spec = accepted(server_settings={"hz": 20, "appendonly": True}, server_extra_settings="hz: 30")
    assert {"hz": "30", "appendonly": "yes"}.items() <= spec.server.settings.items()


@pytest.mark.parametrize("variable", ["server_settings", "server_extra_settings"])
@pytest.mark.parametrize(
    ("directive", "owner"),
    [
        ("port", "valkey_tls_plaintext_port"),
        ("TLS-Port", "valkey_tls_port"),
        ("tls-key-file-pass", "valkey_tls_issuer"),
        ("unixsocketperm", "Remove it here"),
        ("aclfile", "valkey_server_acl_file"),
        ("requirepass", "valkey_acl_default_passwords"),
        ("masterauth", "valkey_acl_replication_passwords"),
        ("slaveof", "valkey_topology_mode"),
        ("cluster-announce-ip", "valkey_server_address"),
    ],
)
def test_a_directive_that_the_roles_own_is_refused_under_any_name(variable, directive, owner):
    assert owner in refusal(**{variable: {directive: PLANTED}})


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({"fleet_name": "other"}, "not in the group 'other'"),
        ({"fleet_absent": "vault"}, "valkey_fleet_absent: 'vault'"),
        ({"fleet_store_host": "nowhere"}, "not in the inventory"),
        ({"output_host": "nowhere"}, "not in the inventory"),
        ({"server_address": "*.example.com"}, "valkey_server_address"),
        ({"server_bind": "example.com"}, "valkey_server_bind"),
        ({"server_bind": []}, "valkey_server_bind"),
        ({"server_instance": "default"}, "Choose another"),
        ({"server_bin_dir": "/opt/bin"}, "valkey_server_install: false"),
        ({"server_data_dir": "/home/valkey"}, "kept out of /home"),
        ({"tls_plaintext_port": 6379}, "its own port"),
        ({"tls_days": 30}, "every run would renew"),
        ({"tls_protocols": "TLSv1.1"}, "valkey_tls_protocols"),
        ({"tls_sans": ["a b"]}, "valkey_tls_sans"),
        ({"topology_replicas_per_shard": 1}, "has no effect"),
        ({"acl_replication_passwords": PLANTED}, "has no effect"),
        ({"topology_mode": "cluster", "tls_port": 60000}, "Set valkey_topology_bus_port"),
        ({"topology_mode": "replication", "topology_primary": "vault"}, "not in the fleet"),
        ({**SENTINEL, "topology_sentinels": "vault"}, "not in the fleet"),
        ({"topology_sentinel_only": True}, "set the mode to sentinel"),
        ({**SENTINEL, "topology_sentinel_only": True, "topology_sentinels": "b c"}, "would run nothing"),
        ({**SENTINEL, "topology_sentinel_only": True, "topology_primary": "a"}, "is valkey_topology_primary"),
        ({**SENTINEL, "topology_sentinel_settings": {"parallel-sync": 2}}, "Did you mean 'parallel-syncs'?"),
    ],
)
def test_refusals(variables, advice):
    assert advice in refusal(**variables)


def test_a_sentinels_file_and_service_can_be_named():
    given = {"topology_sentinel_config_file": "/srv/watch.conf", "topology_sentinel_service": "watch.service"}
    sentinel = accepted(topology_mode="sentinel", **given).instances["sentinel"]
    assert (sentinel.config_file, sentinel.services) == ("/srv/watch.conf", ["watch"])
    assert login(sentinel)["login_config_file"] == "/srv/watch.conf"
