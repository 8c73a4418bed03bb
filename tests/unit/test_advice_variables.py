"""The advice of each refusal that needs no server is followed, and the variables are then accepted."""

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory.agreement import find_disagreements
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory.variables import find_misspelt
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology.cluster import plan_cluster
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology.sentinel import check_sentinels
from tests.support.advice import REMOVED, advised, edited, says
from tests.support.cluster import member
from tests.support.declare import PLANTED, accepted, refusal
from tests.support.pki import authority, leaf, openssl

ROOT = authority("root")
ISSUING = authority("issuing", ROOT)
OWN = leaf(ROOT)
FILES = {"tls_issuer": "files", "tls_chain": ROOT.pem, "tls_cert": OWN.pem, "tls_key": OWN.key_pem()}
CSR = {"tls_issuer": "csr", "tls_chain": ROOT.pem, "tls_sign_tasks": __file__}
VAULT = {"tls_vault_url": "https://vault.invalid", "tls_vault_role": "node"}
UPSTREAM = {"host": "primary.invalid", "user": "copy", "password": PLANTED}
APP = {"name": "app", "passwords": [PLANTED]}
ROBOT = {"name": "robot", "certificate_only": True}


def way(phrase, *value, **also):
    """Change the variable that the phrase names. ``also`` is what the advice asks for in other words."""
    return lambda message: {**advised(message, phrase, *value), **also}


def by_hand(phrase, **changes):
    """For advice that the test cannot read a variable's name from."""
    return lambda message: says(message, phrase) or changes


def setting(name, value):
    return {"server_settings": {name: value}}


def moved(name, value, phrase="Set VARIABLE", **also):
    """The directive's value goes into the variable that the message names."""
    return setting(name, value), way(phrase, value, server_settings=REMOVED, **also)


REMOVE_IT = way("VARIABLE has no effect ... Remove it", REMOVED)
CASES = {
    "login without password": ({"server_login_user": "admin"}, way("without VARIABLE. Add it", PLANTED)),
    "not in the group": ({"fleet_name": "cache"}, way("set VARIABLE to the group", "valkey")),
    "absent host": ({"fleet_absent": ["d"]}, *(way("VARIABLE: ... Correct or remove", to) for to in ("c", REMOVED))),
    "unknown host": ({"fleet_store_host": "valut"}, way("VARIABLE: ... correct the name", "vault")),
    "address": ({"server_address": "*.example.com"}, way("VARIABLE: ... Set it to one", "a.example.com")),
    "archive beside a request": (
        {"client_csr": "a.csr", "client_pkcs12_passphrase": PLANTED},
        way("which VARIABLE keeps elsewhere. Remove that", REMOVED),
    ),
    "instance": ({"server_instance": "default"}, way("VARIABLE: ... Choose another", "cache")),
    "own build": ({"server_bin_dir": "/opt/valkey/bin"}, way("Set VARIABLE: VALUE")),
    "open with appendonly": (
        {"acl_default_user": "open", **setting("appendonly", True)},
        way("VARIABLE: open ... Choose another mode", "unmanaged"),
        by_hand("or snapshots", **setting("save", "60 1")),
    ),
    "bind": ({"server_bind": "localhost"}, way("VARIABLE is not valid ... addresses, 'VALUE'", "*")),
    "port": moved("port", 6380),
    "tls-port": moved("tls-port", 6380),
    "tls-auth-clients": moved("tls-auth-clients", "no"),
    "tls-auth-clients-user": moved("tls-auth-clients-user", "CN"),
    "bind directive": moved("bind", "127.0.0.1 -::1"),
    "dir": moved("dir", "/srv/data"),
    "logfile": moved("logfile", "/srv/server.log"),
    "unixsocket": moved("unixsocket", "/run/cache/server.sock"),
    "aclfile": moved("aclfile", "/srv/users.acl"),
    "tls-protocols": moved("tls-protocols", "TLSv1.3"),
    "tls-ca-cert-file": (
        setting("tls-ca-cert-file", "/etc/ca.crt"),
        way("another CA, set VARIABLE", ROOT.pem, server_settings=REMOVED),
    ),
    **{
        name: (setting(name, value), way("VARIABLE: ... Remove it here", REMOVED))
        for name, value in {"tls-key-file": "/etc/a.key", "tls-cluster": "no", "unixsocketperm": "770"}.items()
    },
    "protected-mode": (
        setting("protected-mode", "no"),
        way("It follows VARIABLE", "open", server_settings=REMOVED),
    ),
    "primaryauth": (
        setting("primaryauth", PLANTED),
        lambda message: {
            **advised(message, "It follows VARIABLE", "replication"),
            **advised(message, " and VARIABLE", [PLANTED]),
            "server_settings": REMOVED,
        },
    ),
    "cluster-enabled": (
        setting("cluster-enabled", "yes"),
        way("It follows VARIABLE", "cluster", server_settings=REMOVED),
    ),
    "user": (setting("user", "app on"), way("Set VARIABLE", [APP], server_settings=REMOVED)),
    "requirepass": (
        setting("requirepass", PLANTED),
        lambda message: {
            **advised(message, "Set VARIABLE: VALUE"),
            **advised(message, ", and VARIABLE", PLANTED),
            "server_settings": REMOVED,
        },
    ),
    "one port for both": ({"tls_plaintext_port": 6379}, way("VARIABLE and ... its own port", 6380)),
    "renewal at every run": ({"tls_days": 30}, way("VARIABLE is not below ... Lower it", 10)),
    "protocols": ({"tls_protocols": "TLSv1.1"}, way("VARIABLE is not valid. Give it VALUE")),
    "logins without certificates": (
        {"tls_certificate_user": "cn", "tls_client_auth": "disabled"},
        way("with VARIABLE: ... Set that to VALUE"),
        way("with VARIABLE: ... Set that to ... or VALUE"),
    ),
    "logins under another CA": ({"tls_certificate_user": "cn", **FILES}, way("set VARIABLE: VALUE")),
    "another issuer's variable": (
        {"tls_issuer_cert": ISSUING.pem, "tls_issuer_chain": ROOT.pem},
        way("while VARIABLE is ... set the issuer to VALUE"),
    ),
    "a variable of two issuers": (
        {"tls_chain": ROOT.pem},
        REMOVE_IT,
        way("while VARIABLE is ... set the issuer to VALUE", tls_cert=OWN.pem, tls_key=OWN.key_pem()),
        way("while VARIABLE is ... set the issuer to ... or VALUE", tls_sign_tasks=__file__),
    ),
    "trust without a root": (
        {"tls_trusted_cas": ISSUING.pem},
        way("VARIABLE ... Add the root", ISSUING.pem + ROOT.pem),
    ),
    "chain without a root": (
        {**CSR, "tls_chain": ISSUING.pem},
        way("VARIABLE ... Add the root", ISSUING.pem + ROOT.pem),
    ),
    "Vault's variable": (
        {**CSR, "tls_vault_token": PLANTED},
        REMOVE_IT,
        way("set VARIABLE: VALUE", **VAULT),
    ),
    "Vault's login": (
        {**CSR, **VAULT, "tls_sign_tasks": "vault"},
        way(", and VARIABLE or both", PLANTED),
        lambda message: {**advised(message, "both VARIABLE", "id"), **advised(message, "and VARIABLE. Set", PLANTED)},
    ),
    "issuer's key alone": (
        {"tls_issuer": "intermediate", "tls_issuer_key": ISSUING.key_pem()},
        way("without VARIABLE. Add the certificate", ISSUING.pem + ROOT.pem),
    ),
    "client's key alone": ({**FILES, "tls_client_key": OWN.key_pem()}, way("without VARIABLE. Add the", OWN.pem)),
    "no chain": ({**FILES, "tls_chain": []}, way("needs VARIABLE. Set it", ROOT.pem)),
    "no signer": ({**CSR, "tls_sign_tasks": None}, way("needs VARIABLE. Set it", __file__)),
    "missing signer": (
        {**CSR, "tls_sign_tasks": "sign.yml"},
        way("VARIABLE: ... Name a task file", __file__),
        way("VARIABLE: ... controller, or VALUE", **VAULT, tls_vault_token=PLANTED),
    ),
    "missing file": ({**FILES, "tls_key": "a.key"}, way("VARIABLE: ... or PEM text", OWN.key_pem())),
    "text on the node": (
        {**FILES, "tls_remote_src": True, "tls_key": "/srv/a.key"},
        way("VARIABLE must be an absolute path", "/srv/a.crt"),
    ),
    "encrypted key": (
        {**FILES, "tls_key": OWN.key_pem(PLANTED)},
        by_hand("valkey_tls_key is encrypted ... Give its passphrase", tls_key_passphrase=PLANTED),
    ),
    "another mode's variable": (
        {"topology_primary": "b"},
        REMOVE_IT,
        way("while VARIABLE is ... set the mode to VALUE"),
        way("while VARIABLE is ... set the mode to ... or VALUE"),
    ),
    "bus port": ({"topology_mode": "cluster", "tls_port": 60000}, way("Set VARIABLE", 60001)),
    "two primaries": (
        {"topology_primary": "b", "topology_upstream": UPSTREAM, "topology_mode": "replication"},
        way("VARIABLE and ... Keep one", REMOVED),
        way("and VARIABLE both ... Keep one", REMOVED),
    ),
    "upstream's port": (
        {"topology_upstream": {**UPSTREAM, "port": "tls"}},
        lambda message: {"topology_upstream": {**UPSTREAM, "port": says(message, "port is not valid ... from VALUE")}},
    ),
    "upstream's key": (
        {"topology_upstream": {**UPSTREAM, "username": "copy"}},
        way("VARIABLE has an unknown key. Use only host, port, user, password", {**UPSTREAM, "port": 6380}),
    ),
    "default among the users": (
        {"acl_users": [{**APP, "name": "default"}]},
        way("Set VARIABLE", "password", acl_users=REMOVED, acl_default_passwords=[PLANTED]),
    ),
    "no password": (
        {"acl_users": [{"name": "app"}]},
        by_hand("Set passwords", acl_users=[APP]),
        by_hand("password_hashes", acl_users=[{"name": "app", "password_hashes": ["0" * 64]}]),
        by_hand("generate_password", acl_users=[{"name": "app", "generate_password": True}]),
    ),
    "a user's option": (
        {"acl_users": [{**APP, "sentinel_discovery": "maybe"}], "topology_mode": "sentinel"},
        lambda message: {"acl_users": [{**APP, "sentinel_discovery": says(message, "not valid. Give it VALUE")}]},
    ),
    "certificate user": (
        {"acl_users": [ROBOT]},
        way("needs VARIABLE: VALUE"),
    ),
    "name that is no URI": (
        {"acl_users": [ROBOT], "tls_certificate_user": "uri"},
        lambda message: {"acl_users": [{**ROBOT, "name": says(message, "Write it like VALUE")}]},
    ),
    "discovery without Sentinel": (
        {"acl_users": [{**APP, "sentinel_discovery": True}]},
        way("needs VARIABLE: VALUE"),
        by_hand("Remove it", acl_users=[APP]),
    ),
    "short password": ({"acl_users": [{**APP, "passwords": ["short"]}]}, way("or lower VARIABLE", 5)),
    "mode without passwords": (
        {"acl_default_user": "password"},
        way("and VARIABLE go together. Set both", PLANTED),
        way("VARIABLE: password ... or neither", REMOVED),
    ),
    "rights of an administrator": (
        {"acl_users": [{**APP, "rules": "+@all ~*"}]},
        lambda message: {"acl_users": [{**APP, "rules": f"+@all ~* {says(message, 'each selector, with VALUE')}"}]},
        lambda message: {"acl_users": [{**APP, "rules": "+@all ~*", says(message, "or set VALUE: true"): True}]},
    ),
    "a word": ({"topology_mode": "ha"}, way("VARIABLE is not valid. Give it one of VALUE")),
    "a number": (
        {"fleet_timeout": "5m"},
        way("VARIABLE is not valid ... number from VALUE"),
        way("VARIABLE is not valid ... number from ... to VALUE"),
    ),
    "a boolean": ({"acl_purge": "all"}, way("VARIABLE is not valid. Give it VALUE")),
}


@pytest.mark.parametrize("case", CASES)
def test_each_way_that_a_refusal_offers_is_accepted(case):
    given, *ways = CASES[case]
    message = refusal(**given)
    for follow in ways:
        accepted(**edited(given, follow(message)))


def test_a_trusted_certificate_is_converted_by_the_named_command(tmp_path):
    plain, trusted = tmp_path / "plain.crt", tmp_path / "trusted.crt"
    plain.write_text(ROOT.pem)
    openssl("x509", "-in", plain, "-addtrust", "serverAuth", "-out", trusted)
    command = says(refusal(tls_trusted_cas=str(trusted)), "convert it with 'openssl VALUE'")
    assert accepted(tls_trusted_cas=openssl(command, "-in", trusted)).tls.trusted_cas == ROOT.pem


@pytest.mark.parametrize("name", ["valkey_users", "valkey_acl_user", "valkey_tls_prot", "valkey_server_login"])
def test_the_name_that_is_suggested_for_a_misspelt_one_exists(name):
    (message,) = find_misspelt([name])
    assert find_misspelt([says(message, "Did you mean 'VALUE'")]) == []


def test_a_variable_that_differs_is_set_for_the_whole_group():
    own = {"tls_ca_days": 400}
    (message,) = find_disagreements([accepted(**own), accepted()])
    shared = advised(message, "VARIABLE differs ... Set it once", 400)
    assert find_disagreements([accepted(**own), accepted(**shared)]) == []


def test_the_suggested_target_holds_one_fleet():
    hosts = {"valkey": accepted(), "pair": accepted(fleet_name="pair")}
    (message,) = find_disagreements(list(hosts.values()))
    target = advised(message, "-e VARIABLE=VALUE")
    accepted(**target)
    assert find_disagreements([hosts[target["target"]]]) == []


def layout_error(machines, **variables):
    """Return why hosts on these machines cannot be laid out, or "". Servers on loopback all share one machine."""
    topology = accepted(**variables).topology
    hosts = [member(f"host{number}", machine=machine) for number, machine in enumerate(machines)]
    try:
        if topology.mode == "sentinel":
            check_sentinels(topology.sentinel_count, machines[: topology.sentinel_count], topology.quorum)
        elif topology.mode == "cluster":
            plan_cluster(hosts, replicas_per_shard=topology.replicas_per_shard, whole=True)
    except KeyfleetError as error:
        return str(error)
    return ""


SENTINEL, CLUSTER = {"topology_mode": "sentinel"}, {"topology_mode": "cluster"}
LAYOUTS = {
    "two Sentinels": (
        "xyz",
        {**SENTINEL, "topology_sentinels": "pair"},
        way("three hosts in VARIABLE", ["a", "b", "c"]),
        way("set VARIABLE to VALUE", topology_sentinels=REMOVED),
    ),
    "quorum of all": ("xyz", {**SENTINEL, "topology_sentinel_quorum": 3}, way("VARIABLE is 3 ... Set it to VALUE")),
    "few hosts": (
        "xyz",
        CLUSTER,
        way("with VARIABLE at ... fewer replicas", 0),
        lambda message: {"topology_mode": says(message, "use the mode VALUE")},
    ),
    "one machine": ("xxxxxx", CLUSTER, way("needs VARIABLE at VALUE")),
}


@pytest.mark.parametrize("case", LAYOUTS)
def test_each_way_out_of_a_bad_layout_is_accepted(case):
    machines, given, *ways = LAYOUTS[case]
    message = layout_error(machines, **given)
    for follow in ways:
        assert layout_error(machines, **edited(given, follow(message))) == ""


def test_sentinels_are_spread_over_more_machines():
    def check(topology_sentinels):
        check_sentinels(3, [machines[host] for host in topology_sentinels], 2)

    machines = {"a": "x", "b": "x", "c": "y", "d": "z"}
    with pytest.raises(KeyfleetError) as error:
        check("abc")
    check(**advised(str(error.value), "Spread VARIABLE over more machines", "acd"))


def test_hosts_of_one_machine_get_one_zone():
    def plan(*zones):
        hosts = [
            member(name, machine="x", zone=accepted(**CLUSTER, **zone).topology.zone)
            for name, zone in zip("abc", zones)
        ]
        return plan_cluster(hosts, replicas_per_shard=0, whole=True)

    east = {"topology_zone": "east"}
    with pytest.raises(KeyfleetError) as error:
        plan(east, east, {"topology_zone": "west"})
    assert set(plan(east, east, advised(str(error.value), "VARIABLE differs ... the same zone", "east"))) == set("abc")
