"""Profiles, the password policy and the default user."""

import hashlib
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory.host import VariablesError
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory.profiles import PROFILES, client_rules
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.store import Secrets
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._resources.users import Users
from tests.support.declare import PLANTED, accepted, refusal
from tools.reference import read_spec

APP = {"name": "app", "passwords": [PLANTED]}
HASH = hashlib.sha256(PLANTED.encode()).hexdigest()
KEYS = list(read_spec("valkey_acl")["options"]["valkey_acl_users"]["options"])


def user(entry, **variables):
    return accepted(acl_users=[entry], **variables).users[0]


@pytest.mark.parametrize("way", [{"passwords": PLANTED}, {"passwords": [PLANTED]}, {"password_hashes": HASH.upper()}])
def test_a_node_is_sent_hashes_only(way):
    spec = accepted(acl_users=[{"name": "app", **way}])
    options = Users().build(spec, SimpleNamespace(secrets=Secrets())).given
    assert options["users"][0]["password_hashes"] == [HASH]
    assert PLANTED not in str(options)


def test_a_generated_password_is_left_to_the_store():
    assert user({"name": "app", "generate_password": "yes"}).generated
    assert not user({"name": "app", "generate_password": True, "state": "Absent"}).generated


@pytest.mark.parametrize("entry", [{"enabled": "no"}, {"state": "absent"}])
def test_a_user_that_cannot_log_in_needs_no_password(entry):
    assert not user({"name": "app", **entry}).enabled


@pytest.mark.parametrize("profile", PROFILES)
def test_a_profile_comes_before_the_rules_and_is_no_consent_to_more(profile):
    spec = user({**APP, "profile": profile.upper(), "rules": "+get"})
    assert spec.rules == [PROFILES[profile], "+get"]
    assert spec.allow_admin == (profile == "replica")
    assert "allow_admin" in refusal(acl_users=[{**APP, "profile": profile, "rules": "+config|set"}])


def test_client_comes_after_the_profile_and_the_rules_and_fits_the_topology():
    entry = {**APP, "profile": "probe", "rules": ["+get", "-info"], "client": True}
    assert user(entry).rules == ["+ping", "+get", "-info", client_rules("standalone")]
    assert "+cluster|slots" in user(entry, topology_mode="cluster").rules[-1]
    assert "+cluster" not in user(entry).rules[-1]
    assert user({**APP, "rules": "+get", "client": False}).rules == "+get"


@pytest.mark.parametrize(
    ("keys", "granted"),
    [
        ({}, set()),
        ({"profile": "celery"}, set()),
        ({"sentinel_discovery": True}, {"+subscribe"}),
        ({"client": True}, {"+subscribe"}),
        ({"client": True, "sentinel_discovery": False}, set()),
        ({"client": True, "state": "absent"}, set()),
        ({"profile": "exporter"}, {"+sentinel|ckquorum"}),
        ({"profile": "exporter", "sentinel_discovery": True}, {"+subscribe", "+sentinel|ckquorum"}),
        ({"profile": "exporter", "sentinel_discovery": False}, set()),
    ],
)
def test_who_exists_on_the_sentinels(keys, granted):
    spec = accepted(acl_users=[{**APP, **keys}], topology_mode="sentinel")
    there = Users("sentinel").build(spec, SimpleNamespace(secrets=Secrets())).given["users"][0]
    assert {"+subscribe", "+sentinel|ckquorum"}.intersection(there.get("rules", "").split()) == granted
    assert spec.users[0].discovery == bool(granted) == (there.get("state") != "absent")


@pytest.mark.parametrize("mode", ["standalone", "replication", "cluster"])
def test_without_sentinels_nothing_implies_discovery(mode):
    assert not user({**APP, "client": True, "profile": "exporter"}, topology_mode=mode).discovery


@pytest.mark.parametrize(
    ("own", "expected"), [({}, True), ({"allow_cutover": None}, True), ({"allow_cutover": 0}, False)]
)
def test_a_users_own_consent_to_a_cutover_wins(own, expected):
    assert user({**APP, **own}, acl_allow_cutover=True).allow_cutover is expected


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"name": None}, "has no name"),
        ({"name": "default"}, "Set valkey_acl_default_user"),
        ({"name": "keyfleet-operator"}, "reserved"),
        ({"name": "a" * 129}, "larger than 128 bytes"),
        ({"passwords": None}, "has no password"),
        ({"passwords": [PLANTED, 123456789012]}, "each in quotes"),
        ({"generate_password": True}, "contradict"),
        ({"password": PLANTED}, "Did you mean 'passwords'?"),
        ({"profil": "probe"}, "Did you mean 'profile'?"),
        ({PLANTED: None}, "not an option"),
        ({"profile": "admin"}, "exporter, probe, replica"),
        ({"client": "celery"}, "client is not valid"),
        ({"client": True, "rules": "+@all"}, "allow_admin"),
        ({"nopass": True}, "do not take nopass"),
        ({"rules": f">{PLANTED}"}, "is a password"),
        ({"rules": "+@all"}, "allow_admin"),
        ({"sentinel_discovery": True}, "valkey_topology_mode: sentinel"),
    ],
)
def test_a_bad_user_is_refused(change, advice):
    assert advice in refusal(acl_users=[{**APP, **change}])


def test_a_user_is_declared_once():
    assert "2 times" in refusal(acl_users=[APP, APP])


@given(st.dictionaries(st.sampled_from(KEYS), st.sampled_from([None, True, 7, "", "probe", [], [7], {"a": PLANTED}])))
def test_any_entry_is_declared_or_refused_without_its_secret(change):
    try:
        accepted(acl_users=[{**APP, **change}])
    except VariablesError as error:
        message = str(error)
    else:
        message = ""
    assert PLANTED not in message


@pytest.mark.parametrize(
    "variables",
    [
        {"acl_users": [APP]},
        {"acl_default_user": "password", "acl_default_passwords": PLANTED},
        {"topology_mode": "cluster", "acl_replication_passwords": PLANTED},
        {"topology_mode": "sentinel", "acl_sentinel_passwords": PLANTED},
    ],
)
def test_every_declared_password_has_a_least_length(variables):
    accepted(**variables, acl_min_password_length=len(PLANTED))
    assert "shorter than" in refusal(**variables, acl_min_password_length=len(PLANTED) + 1)


def test_the_modes_of_default():
    assert accepted().users[0].enabled is False
    assert accepted(acl_default_user="open").users[0].nopass
    assert accepted(acl_default_user="unmanaged").users == []
    assert "go together" in refusal(acl_default_user="password")
    assert "go together" in refusal(acl_default_passwords=PLANTED)
    assert "appendonly" in refusal(acl_default_user="open", server_settings={"appendonly": True})
