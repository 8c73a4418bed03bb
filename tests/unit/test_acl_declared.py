"""What is refused before any server is asked."""

import hashlib

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._acl.declared import parse_user
from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError

SECRET = "Canary7secret"


def parse(**options):
    return parse_user({"name": "app", "passwords": [SECRET], **options})


def refusal(**options):
    with pytest.raises(KeyfleetError) as caught:
        parse(**options)
    assert SECRET.lower() not in str(caught.value).lower()
    return str(caught.value)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"name": ""}, "no name"),
        ({"name": None}, "no name"),
        ({"name": False}, "not text"),
        ({"name": f"app >{SECRET}"}, "holds a space"),
        ({"name": "it's"}, "a quote"),
        ({"name": "a\0"}, "control character"),
        ({"name": "keyfleet-operator"}, "reserved"),
        ({"name": "default", "state": "absent"}, "cannot be deleted"),
        ({"state": "gone"}, "neither present nor absent"),
        ({"enabled": "perhaps"}, "enabled is not a boolean"),
        ({"pasword": SECRET}, "Did you mean 'passwords'?"),
        ({SECRET: None}, "not an option"),
        ({"passwords": []}, "no way to log in"),
        ({"passwords": [SECRET, ""]}, "password is empty"),
        ({"passwords": ""}, "password is empty"),
        ({"passwords": [504]}, "in quotes"),
        ({"passwords": {SECRET: 1}}, "in quotes"),
        ({"password_hashes": [hashlib.sha256(b"").hexdigest()]}, "password is empty"),
        ({"password_hashes": [SECRET]}, "not a SHA-256 hash"),
        ({"nopass": True}, "contradict"),
        ({"certificate_only": True}, "contradict"),
        ({"can": ["GET 'a"]}, "entry 1 of can"),
        ({"cannot": ["PING", " "]}, "entry 2 of cannot"),
        ({"can": [f"AUTH app {SECRET}"]}, "no rule restricts"),
        ({"rules": "+get on"}, "rules hold 'on'"),
        ({"rules": "NOPASS"}, "rules hold 'nopass'"),
        ({"rules": f"+get {SECRET}"}, "word 2 is not a rule"),
        ({"rules": f"(+get >{SECRET})"}, "word 2 of rules is a password"),
        *(({"rules": sign + SECRET}, "is a password") for sign in "><#!"),
    ],
)
def test_bad_options_are_refused_without_showing_a_secret(options, reason):
    assert reason in refusal(**options)


@pytest.mark.parametrize(
    "rules",
    ["+select|a'b", '+select|a"b', "%", "%R", "%R~* %W~* ~a", "%RW~* ~a", "%R~* ~a %W~*", "(+get ~a))", "(~a) +get)"],
)
def test_rules_that_crash_a_server_or_stop_its_start_are_refused(rules):
    assert "word" in refusal(rules=rules)


@pytest.mark.parametrize(
    "rules",
    [
        *("+@all", "allcommands", "+@admin", "+@dangerous", "+@SLOW", "+acl", "+config|set", "+config|get", "+psync"),
        *("+@all -@admin +@slow", "+@all -acl", "+get (+acl|setuser)", "+debug|sleep", "+slaveof", "db=1 +@all"),
    ],
)
def test_admin_rights_need_consent_unless_the_user_is_disabled(rules):
    assert "allow_admin" in refusal(rules=rules)
    assert parse(rules=rules, allow_admin=True).wanted.rights == parse(rules=rules, enabled=False).wanted.rights


@pytest.mark.parametrize("rules", ["+@all -@admin", "+@all -@dangerous +info", "+acl|whoami", "+debug|x -debug"])
def test_rights_short_of_admin_need_no_consent(rules):
    assert parse(rules=rules).wanted.enabled


def test_a_string_is_one_password_whatever_it_holds():
    assert parse(passwords="a, b").wanted.hashes == {hashlib.sha256(b"a, b").hexdigest()}


def test_spellings_of_one_user_are_equal():
    digest = hashlib.sha256(SECRET.encode()).hexdigest().upper()
    other = parse(passwords=None, password_hashes=[digest], enabled="yes", state="Present", rules=["~b ~a", "+GET\n"])
    assert other == parse(rules="+get ~a ~b")


def test_system_accounts_are_for_the_collection():
    assert parse_user({"name": "keyfleet-operator", "enabled": False}, system=True).name == "keyfleet-operator"


def test_no_hash_shows_in_a_traceback():
    assert hashlib.sha256(SECRET.encode()).hexdigest() not in repr(parse())
