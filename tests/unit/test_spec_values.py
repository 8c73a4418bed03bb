"""The forms that each variable takes, and those that it refuses."""

import json

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from hypothesis import example, given
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory.variables import (
    ROLE_VARIABLES,
    VARIABLES,
    find_misspelt,
)
from tests.support.declare import PLANTED, refusal
from tools.reference import ROLES, read_spec

SPECS = {name: option for role in ROLES for name, option in read_spec(role)["options"].items()}
UNSET = [(None, None), ("", None)]
BOOLEAN = [(True, True), ("Yes", True), ("false", False), ("OFF", False), (0, False)]
PEM = "-----BEGIN CERTIFICATE-----\nAA, A\n-----END CERTIFICATE-----\n"
TEXT = [(" a ", "a"), (7, "7")]
NETWORKS = [
    (form, ["192.0.2.0/24", "192.0.2.7", "2001:db8::/32"])
    for form in (
        ["192.0.2.7/32", "2001:DB8:0::/32", "192.0.2.0/24"],
        "192.0.2.0/255.255.255.0, 192.0.2.7 2001:db8::/32",
    )
]
NO_NETWORKS = [["192.0.2.7/24"], ["web1"], [7], ["fe80::1%eth0"], ["::ffff:192.0.2.7"], ["192.0.2.7 }"], True]


def number(least, most):
    return [(least, least), (f" {most} ", most)], [least - 1, most + 1, True, 1.5, "1k"]


def choice(*words):
    return [(form, word) for word in words for form in (word, word.upper(), f" {word.title()}")], ["other", 2]


def optional(accepted, refused):
    return [*accepted, *UNSET], refused


def required(accepted, refused):
    return accepted, [*refused, None, ""]


# By names without valkey_: pairs of a form and its value, then forms that are refused.
FORMS = {
    "fleet_name topology_sentinel_name": required([("cache-1.a", "cache-1.a"), (7, "7")], ["a b", True]),
    "fleet_store server_address": required(TEXT, [" ", True, ["a"]]),
    (
        "server_login_user client_csr client_cert audit_metrics_file tls_issuer_cert tls_issuer_key tls_cert tls_key "
        "tls_client_cert tls_client_key tls_sign_tasks tls_vault_url tls_vault_mount tls_vault_role "
        "tls_vault_client_role "
        "tls_vault_namespace tls_vault_token tls_vault_role_id tls_vault_secret_id tls_vault_ca_cert"
    ): optional(TEXT, [False, [PLANTED]]),
    "tls_issuer_key_passphrase tls_key_passphrase client_pkcs12_passphrase": optional([(" a ", " a ")], [1, [PLANTED]]),
    "server_login_password": optional([("[a]", "[a]"), ("a b\r\n", "a b")], [1, " ", [PLANTED]]),
    "tls_trusted_cas tls_issuer_chain tls_chain": (
        [
            *((form, ["a b", "c"]) for form in (["a b", "c"], "a b, c", '["a b", "c"]')),
            *((form, [PEM.strip()]) for form in (PEM, [PEM], json.dumps([PEM]))),
            *((form, []) for form in (None, "", [])),
        ],
        [True, {"a": PLANTED}, [None]],
    ),
    "tls_certificate_user": required([*choice("off", "cn", "uri")[0], (False, "off")], ["other", True]),
    "tls_issuer": required(*choice("fleet", "intermediate", "files", "csr")),
    "audit_fail_on": optional(*choice("error", "warning", "never")),
    "audit_warn_days": optional(*number(0, 36500)),
    "access_sample_seconds": optional(*number(0, 3600)),
    "acl_max_password_days": optional(*number(1, 36500)),
    "server_version": optional(
        [(9, "9"), ("8.10", "8.10"), ("1:8.1.1+dfsg1-3~b", "1:8.1.1+dfsg1-3~b")], ["v9", "8 1", True, 8.10]
    ),
    "client_name": optional([("app@web1", "app@web1"), ("a laptop", "a laptop")], ["a\nb", True]),
    "client_serial": optional(
        [(form, "a1b") for form in ("0A1B", "serial=0A1B\n", "0a:1b", " 0x0a1b")] + [(1234, "1234")], ["xyz", True]
    ),
    "output_owner output_group": optional([("www-data", "www-data")], ["a b", True]),
    "member successor fleet_readmit": optional([(form, ["a", "b"]) for form in (["a", "b"], "a,b")], [True, {"a": 1}]),
    "client_hours": optional(*number(1, 87600)),
    "topology_sentinel_config_file": optional([("/srv/a", "/srv/a")], ["a/b"]),
    "fleet_store_host topology_primary topology_zone acl_username output_dir output_host": optional(TEXT, [False, {}]),
    (
        "fleet_store_become fleet_partial server_install server_allow_restart server_allow_data_loss acl_purge "
        "acl_allow_cutover server_adopt tls_allow_foreign_users tls_remote_src fleet_allow_decrypt "
        "tls_revocable_clients topology_sentinel_only"
    ): required(BOOLEAN, ["maybe", 2, []]),
    "acl_disconnect output_become tls_disconnect fleet_new_store client_login client_revocable acl_only_due": optional(
        BOOLEAN, ["maybe"]
    ),
    "fleet_passphrase fleet_ca_passphrase fleet_previous_passphrase fleet_previous_ca_passphrase": (
        [(None, None), (" a b ", " a b ")],
        ["", 123456, True, [PLANTED]],
    ),
    "fleet_absent server_bind tls_protocols tls_sans topology_sentinels": (
        [
            *((form, ["a", "b"]) for form in (["a", "b"], "a,b", "a b", "a\nb\n", '["a", "b"]', "['a','b']")),
            *((form, []) for form in (None, "", "[]", [])),
            (7, ["7"]),
        ],
        [True, {"a": 1}, [["a"]], [None]],
    ),
    "server_settings server_extra_settings topology_sentinel_settings topology_upstream": (
        [*((form, {"a": 1}) for form in ({"a": 1}, '{"a": 1}', "a: 1")), (None, {}), ("", {})],
        [["a"], "a 1", "{a: ", False],
    ),
    "firewall_enabled firewall_disconnect": required(BOOLEAN, ["maybe", 2, []]),
    "firewall_clients": optional([*NETWORKS, ([], []), ("[]", [])], NO_NETWORKS),
    "firewall_peers": ([*NETWORKS, (None, []), ("", [])], NO_NETWORKS),
    "acl_users clients server_modules": (
        [*((form, [{"name": "a"}]) for form in ([{"name": "a"}], '[{"name": "a"}]', "- name: a")), (None, [])],
        [{"name": "a", "passwords": PLANTED}, [PLANTED], f"[{{passwords: {PLANTED}"],
    ),
    "acl_default_passwords acl_replication_passwords acl_sentinel_passwords": (
        [
            *((form, ["a", "b"]) for form in (["a", "b", "a"], '["a", "b"]', ["\ufeffa\r\n", "b\n"])),
            *((form, [form]) for form in ("a,b c", "[a", " a ", "123")),
            (None, []),
        ],
        ["", [""], [PLANTED, None], 123456, [123456], {PLANTED: 1}, "\ufeff\n"],
    ),
    "server_instance": optional([("a_1.b-c", "a_1.b-c"), (6380, "6380")], ["-a", "a/b", "a" * 41]),
    "server_bin_dir server_config_file server_acl_file server_data_dir server_log_file server_unix_socket": required(
        [("/srv/a", "/srv/a"), ("/srv/a/", "/srv/a")], ["/", "a/b", "/a b", "/a%i", "/$a", "/a'"]
    ),
    "server_service topology_sentinel_service": optional([("valkey@a.service", "valkey@a.service")], ["-a", "a b"]),
    "server_user server_group": required([("_valkey", "_valkey")], [999, "a b", True]),
    "tls_port topology_sentinel_port": required(*number(1, 65535)),
    "tls_plaintext_port": required(*number(0, 65535)),
    "topology_bus_port": optional(*number(1, 65535)),
    "fleet_timeout": required(*number(1, 86400)),
    "tls_days tls_client_days tls_ca_days": required(*number(1, 36500)),
    "tls_renew_before_days tls_ca_warn_days": required(*number(0, 36500)),
    "acl_min_password_length": required(*number(1, 1024)),
    "acl_watch_seconds client_drain_seconds": required(*number(0, 3600)),
    "topology_shards": optional(*number(3, 1000)),
    "topology_replicas_per_shard": required(*number(0, 100)),
    "topology_sentinel_quorum": optional(*number(1, 1000)),
    "tls_client_auth": required(
        [*choice("required", "optional", "disabled")[0], (True, "required"), (False, "disabled"), ("Off", "disabled")],
        ["other"],
    ),
    "fleet_store_kdf": optional(*choice("scrypt", "pbkdf2")),
    "tls_key_type": required(*choice("ecdsa-p256", "rsa-2048", "rsa-3072", "rsa-4096")),
    "acl_default_user": required(choice("locked", "password", "open", "unmanaged")[0], ["other", False]),
    "topology_mode": required(*choice("standalone", "replication", "sentinel", "cluster")),
    "step": optional(*choice("status", "add", "switch", "remove", "abort", "all")),
    "backup_from": optional(TEXT, [False, [PLANTED]]),
    "backup_identity": optional([(" a ", " a ")], [1, [PLANTED]]),
    "backup_keep": optional(*number(0, 100000)),
    "backup_max_age_hours": optional(*number(1, 87600)),
    "backup_recipients": optional([(f"age1{'q' * 58}", [f"age1{'q' * 58}"]), ([], [])], ["age1q", [PLANTED], True]),
    "backup_staging_dir": optional([("/srv/a/", "/srv/a")], ["a/b", "/a b"]),
    "target": optional([("a:&b", "a:&b"), (["a"], ["a"])], []),
}
CASES = {f"valkey_{name}": forms for names, forms in FORMS.items() for name in names.split()}

FRAGMENTS = [PLANTED, *"[]{}'\",:-*&/ \n\0\ufeff", "!!bool ", "!!int ", "!!timestamp ", "2026-13-45", "1", "on"]
TEXTS = st.text(max_size=8) | st.lists(st.sampled_from(FRAGMENTS), max_size=6).map("".join)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=5,
)


def ansible_objects(name, value):
    return name in SPECS and ArgumentSpecValidator({name: SPECS[name]}).validate({name: value}).error_messages


@pytest.mark.parametrize("name", VARIABLES)
def test_forms(name):
    good, bad = CASES[name]
    for form, value in good:
        assert repr(VARIABLES[name](form)) == repr(value)
        assert not ansible_objects(name, form)
    for form in bad:
        with pytest.raises(ValueError, match=r"\w"):
            VARIABLES[name](form)


@given(ANYTHING)
@example(f"!!bool {PLANTED}")
@example(f"!!timestamp {PLANTED}")
@example("!!int ''")
@example("[" * 1100)
def test_anything_is_a_value_that_ansible_admits_or_a_refusal_that_does_not_echo_it(value):
    for name, parser in ROLE_VARIABLES.items():
        try:
            parser(value)
        except ValueError as error:
            complaint = str(error)
        else:
            complaint = ""
            assert not ansible_objects(name, value)
        assert PLANTED not in complaint


@given(ANYTHING)
def test_ansible_never_validates_a_variable_that_may_hold_a_secret(value):
    for name in filter(
        lambda name: name.endswith(
            ("passphrase", "passwords", "password", "acl_users", "settings", "_key", "token", "_id", "upstream")
        ),
        SPECS,
    ):
        assert not ansible_objects(name, value)
        assert not ansible_objects(name, [{"name": value, "enabled": value, PLANTED: value}])


def test_all_bad_values_are_reported_together():
    message = refusal(tls_port="http", fleet_passphrase=[PLANTED])
    assert "valkey_tls_port is not valid. Give it a whole number from 1 to 65535." in message
    assert "valkey_fleet_passphrase is not valid" in message


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("valkey_acl_user", "valkey_acl_users"),
        ("valkey_users", "valkey_acl_users"),
        ("valkey_tls_prot", "valkey_tls_port"),
        ("VALKEY_TLS_PORT", "valkey_tls_port"),
        ("valkey_topology", "valkey_topology_mode"),
        ("valkey_sever_settings", "valkey_server_settings"),
    ],
)
def test_a_misspelt_name_gets_a_suggestion(typed, meant):
    assert find_misspelt([typed]) == [f"There is no variable {typed}. Did you mean '{meant}'?"]


def test_only_the_roles_prefixes_are_reserved():
    assert find_misspelt([*VARIABLES, "valkey_exporter_version", "vault_valkey_tls_port", "__valkey_plan"]) == []
    assert "There is no variable valkey_tls_zzzzzzzzzzzzzz." in find_misspelt(["valkey_tls_zzzzzzzzzzzzzz"])[0]


def test_names_of_an_inventorys_own_beside_later_variables_are_still_accepted():
    assert find_misspelt(["valkey_client", "valkey_client_certs", "valkey_client_names", "valkey_output_groups"]) == []
