"""Revoked passwords in valkey_acl_user, and what it reports about overlaps."""

import json

import pytest
import valkey

from tests.support.modules import fail, run
from tests.support.pki import sha
from tests.support.servers import VERSIONS

MODULE = "valkey_acl_user"


def declare(server, passwords, revoked=(), **options):
    user = {"name": "app", "rules": "+ping", "passwords": passwords, "revoked_hashes": list(map(sha, revoked))}
    return run(MODULE, **server.login, users=[user], **options)


def accepted(server):
    def logs_in(password):
        try:
            return server.call("PING", username="app", password=password)
        except valkey.AuthenticationError:
            return False

    return list(filter(logs_in, ["old", "new"]))


def connect(server, password):
    client = server.client("app", password)
    client.ping()
    return client


def is_connected(server):
    return " user=app " in server.call("CLIENT", "LIST")


@pytest.fixture
def newest(make_server):
    return make_server(VERSIONS[-1]).start()


@pytest.mark.parametrize("arguments", [[], ["--sentinel"]], ids=["server", "sentinel"])
def test_a_revoked_password_goes_with_its_connections_though_it_is_declared(make_server, version, arguments):
    server = make_server(version, arguments=arguments).start()
    declare(server, ["old", "new"])
    with connect(server, "old"):
        predicted = declare(server, ["old", "new"], ["old"], check=True)
        assert is_connected(server)
        assert declare(server, ["old", "new"], ["old"]) == predicted
        assert not is_connected(server)
    assert sha("old") not in json.dumps(predicted)
    with connect(server, "new"):
        assert not declare(server, ["old", "new"], ["old"])["changed"]
        assert is_connected(server)
    assert accepted(server.restart()) == ["new"]


@pytest.mark.parametrize("declared", [["old"], []])
def test_a_user_with_no_password_left_is_off_until_it_gets_another(newest, declared):
    declare(newest, ["old"])
    assert declare(newest, declared, ["old"])["users"]["app"]["enabled"] is False
    assert "user app off" in str(newest.call("ACL", "LIST"))
    declare(newest, ["old", "new"], ["old"])
    assert accepted(newest) == ["new"]


def test_only_revoked_passwords_are_exempt_from_the_cutover_guard(newest):
    declare(newest, ["old", "other"])
    user = {"name": "app", "passwords": ["new"], "revoked_hashes": [sha("old")]}
    assert "allow_cutover" in fail(MODULE, **newest.login, users=[user])["msg"]
    declare(newest, ["new"], ["old", "other"])
    assert accepted(newest) == ["new"]


def test_connections_are_closed_after_a_run_that_only_took_the_password(newest):
    declare(newest, ["old", "new"])
    with connect(newest, "old"):
        newest.call("ACL", "SETUSER", "app", "<old")
        assert declare(newest, ["new"], ["old"])["changed"]
        assert not is_connected(newest)


def test_a_revoked_hash_must_be_one(newest):
    assert "revoked_hashes" in fail(MODULE, **newest.login, name="app", revoked_hashes=["canary"])["msg"]


def test_the_users_that_open_or_end_an_overlap_are_named(newest):
    def moves(passwords, revoked=(), **options):
        result = declare(newest, passwords, revoked, check=True, **options)
        return result["adding_users"], result["retiring_users"]

    assert moves(["old"]) == (["app"], [])
    declare(newest, ["old", "new"])
    assert moves(["old", "new"]) == ([], [])
    assert moves(["new"]) == moves(["new"], save=False) == ([], ["app"])
    assert moves(["new", "third"]) == (["app"], ["app"])
    assert moves(["new"], ["old"]) == ([], [])
    newest.call("ACL", "SETUSER", "app", "<old", ">stray")
    assert moves(["new"]) == ([], [])
