"""The advice of the modules that talk to a server is followed in tasks of one's own, and the data is still there."""

import json
import re
import signal

import pytest
from valkey.exceptions import AuthenticationError

from ansible_collections.keyfleet.valkey.plugins.module_utils._config.catalogue import CHOICES
from tests.support import replication, transport
from tests.support.advice import REMOVED, edited, mended, says
from tests.support.declare import PLANTED
from tests.support.modules import fail, run
from tests.support.node import Adopted, Node
from tests.support.pki import sha, write_certificate
from tests.support.replication import REPLICATION, WATCHING
from tests.support.servers import VERSIONS, closed_port, free_port, wait_until

NEWEST = VERSIONS[-1]
USER, CONFIG, ROTATION = "valkey_acl_user", "valkey_config", "valkey_acl_rotation"
APP = {"name": "app", "passwords": [PLANTED], "rules": "+@read ~*"}
ADMIN = {"login_user": "admin", "login_password": f"{PLANTED}-admin"}


@pytest.fixture
def server(make_server):
    server = make_server(NEWEST, f"user admin on >{ADMIN['login_password']} ~* &* +@all\n").start()
    server.call("SET", "key", "kept")
    return server


@pytest.fixture
def links(make_server, work):
    return replication.Fleet(make_server, work, NEWEST)


def follow(module, options, *ways):
    """Return the result of the run that comes after a refusal, with the options that it names."""
    return run(module, **mended(options, fail(module, **edited(options))["msg"], *ways))


def read(server, username="app", password=PLANTED):
    return server.call("GET", "key", username=username, password=password)


def editing(server, **options):
    return {**server.login, "path": server.conf, **options}


USERS = {
    "no user": ({"name": None}, ("Set VALUE for one user", REMOVED), ("or VALUE for a list", [APP])),
    "no name": ({**APP, "name": ""}, ("Set VALUE, in quotes", "app")),
    "no password": ({**APP, "passwords": REMOVED}, ("no way to log in. Set VALUE", [PLANTED])),
    "password among the rules": (
        {"name": "app", "passwords": ["another"], "rules": f"+@read ~* >{PLANTED}"},
        ("of VALUE is a password", APP["rules"]),
        ("Use VALUE or", [PLANTED]),
    ),
    "option beside users": (
        {"users": [{"name": "app", "passwords": [PLANTED]}], "rules": APP["rules"]},
        ("VALUE is set beside users", REMOVED),
        ("into the entries of VALUE", [APP]),
    ),
    "login without password": ({**APP, "login_user": "admin"}, ("Add VALUE or", ADMIN["login_password"])),
    "wrong login": (
        {**APP, **ADMIN, "login_password": "wrong"},
        ("Check login_user and VALUE", ADMIN["login_password"]),
    ),
    "TLS on a socket": ({**APP, "tls": True}, ("Remove login_unix_socket, or VALUE", REMOVED)),
}


@pytest.mark.parametrize("case", USERS)
def test_a_user_is_set_with_the_named_option(server, case):
    options, *ways = USERS[case]
    follow(USER, {**server.login, **options}, *ways)
    assert read(server) == "kept"


def test_purge_takes_a_list(server):
    says(fail(USER, **server.login, **APP, purge=True)["msg"], "List all users in users")
    run(USER, **server.login, users=[APP], purge=True)
    assert (read(server), server.call("ACL", "USERS")) == ("kept", ["app", "default"])


def test_default_is_locked_instead_of_deleted(server):
    options = {**server.login, **ADMIN, "name": "default"}
    message = fail(USER, **options, state="absent")["msg"]
    rules = message.partition("rules: '")[2].partition("'")[0]
    run(USER, **mended(options, message, ("Lock it with VALUE: false", False)), rules=rules)
    with pytest.raises(AuthenticationError):
        read(server, None, None)


def test_default_keeps_the_rights_that_replay_the_append_only_file(make_server):
    server = make_server(NEWEST, f"appendonly yes\nuser admin on >{ADMIN['login_password']} ~* &* +@all\n").start()
    server.call("SET", "key", "kept")
    options = {**server.login, **ADMIN, "name": "default"}
    message = fail(USER, **options, nopass=True, rules="+ping")["msg"]
    rules = message.partition("the rules '")[2].partition("'")[0]
    run(USER, **mended(options, message, ("lock it with VALUE: false", False)), rules=rules)
    assert read(server.restart(), *ADMIN.values()) == "kept"


def test_a_user_is_revoked_with_the_named_options(server, work):
    run(USER, **server.login, **APP)
    options = {**server.login, **APP, "revoke": True}
    options = mended(options, fail(USER, **options)["msg"], ("need VALUE. Add it", work / "revoked.json"))
    follow(USER, options, ("Set VALUE: false", False))
    with pytest.raises(AuthenticationError):
        read(server)


def test_connections_are_closed_and_a_password_is_tried_with_the_named_options(server):
    run(USER, **server.login, **APP)
    options = {**server.login, "users": [{"name": "app"}]}
    follow(ROTATION, {**options, "disconnect": "older"}, ("but VALUE is not set", "2020-01-01T00:00:00Z"))
    follow(ROTATION, {**options, "everyone": True}, ("but VALUE is not all. Set that", "all"))

    server.call("ACL", "SETUSER", "admin", f">{PLANTED}")
    trial = {"users": [{"name": "admin", "keep_hashes": [sha(PLANTED)]}], "watch_seconds": 1}
    says(fail(ROTATION, **server.login, **ADMIN, **trial)["msg"], "Log in with one of keep_hashes")
    run(ROTATION, **server.login, **{**ADMIN, "login_password": PLANTED}, **trial)
    assert read(server) == "kept"


def test_a_tls_port_is_reached_with_the_named_options(server, work):
    write_certificate(work)
    certificate, key = work / "tls.crt", work / "tls.key"
    files = {"tls-cert-file": certificate, "tls-key-file": key, "tls-ca-cert-file": certificate}
    message = fail(CONFIG, **editing(server, settings={"tls-port": server.port, **files}))["msg"]
    settings = {"tls-port": server.port, says(message, "Set 'VALUE' to 0"): 0}
    message = fail(CONFIG, **editing(server, settings=settings))["msg"]
    says(message, "Declare that in the same task")
    run(CONFIG, **editing(server, settings={**settings, **{name: files[name] for name in files if name in message}}))

    options = {"login_host": "127.0.0.1", "login_port": server.port, **APP}
    message = fail(USER, **options)["msg"]
    options = mended(options, message, ("speaks TLS, set VALUE", True), ("set tls and VALUE", certificate))
    options = mended(options, fail(USER, **options)["msg"], ("client_cert and VALUE", key))
    follow(USER, options, ("without VALUE. Add the certificate", certificate))
    assert read(server) == "kept"


def test_a_file_that_says_how_tls_is_used_is_left_to_say_it(server):
    follow(USER, {"login_config_file": server.conf, "tls": True, **APP}, ("Remove it, or VALUE", REMOVED))
    assert read(server) == "kept"


def test_a_first_login_gets_its_password(server):
    options = editing(server, first_login_user="admin")
    assert follow("valkey_info", options, ("without VALUE. Add it", ADMIN["login_password"]))["server"]["keys"] == 1


def test_a_rehearsal_is_given_as_json(server):
    rehearsal = {"one": {"module": CONFIG, "options": editing(server, path=str(server.conf), settings={"hz": 20})}}
    says(fail("valkey_info", **server.login, rehearse=str(rehearsal))["msg"], "Use to_json")
    run("valkey_info", **server.login, rehearse=json.dumps(rehearsal))


def test_settings_are_made_in_the_named_file_by_a_user_who_may(server, make_server):
    options = editing(server, path=make_server(NEWEST).conf, settings={"hz": 20})
    server.call("ACL", "SETUSER", "narrow", "on", f">{PLANTED}", "+@all", "-config|set")
    options |= {"login_user": "narrow", "login_password": PLANTED}
    message = fail(CONFIG, **options)["msg"]
    options = mended(options, message, ("Correct VALUE, or the login", says(message, "runs from VALUE")))
    command = says(fail(CONFIG, **options)["msg"], "Log in as a user who may run COMMAND")
    server.call("ACL", "SETUSER", "narrow", f"+{command.replace(' ', '|')}")
    run(CONFIG, **options)
    assert server.restart().call("CONFIG", "GET", "hz")[1] == "20"


def test_a_value_that_the_catalogue_lacks_is_put_to_the_named_program(make_server, monkeypatch):
    monkeypatch.setitem(CHOICES, "maxmemory-policy", {"noeviction"})
    server = make_server(NEWEST)
    options = editing(server, settings={"maxmemory-policy": "allkeys-lru"})
    follow(CONFIG, options, ("set VALUE so that it can be asked", server.executable))
    assert server.start().call("CONFIG", "GET", "maxmemory-policy")[1] == "allkeys-lru"


@pytest.mark.parametrize(
    ("extra", "settings", "phrase"),
    [
        ("", {"user": "default on"}, "Manage users with"),
        ("", {"requirepass": ""}, "or manage the user 'default' with"),
        ("user default on nopass ~* &* +@all\n", {"requirepass": PLANTED}, "Set the password of 'default' with"),
        (f"requirepass {PLANTED}\n", {"requirepass": None}, "Define the user 'default' with"),
    ],
    ids=["user", "empty", "overruled", "removed"],
)
def test_default_gets_its_password_from_the_named_module(make_server, extra, settings, phrase):
    server = make_server(NEWEST, extra).start()
    password = PLANTED if "requirepass" in extra else None
    server.call("SET", "key", "kept", password=password)
    message = fail(CONFIG, **editing(server, settings=settings, login_password=password))["msg"]
    default = {"name": "default", "passwords": [PLANTED], "rules": "~* &* +@all", "allow_admin": True}
    run(says(message, f"{phrase} keyfleet.valkey.VALUE"), **server.login, login_password=PLANTED, **default)
    run(CONFIG, **editing(server, settings={"requirepass": None}, login_password=PLANTED))
    assert read(server.restart(), None) == "kept"
    with pytest.raises(AuthenticationError):
        read(server, None, None)


def test_directives_that_cannot_be_declared_are_set_as_the_messages_say(server, make_server, work):
    replica = make_server(NEWEST).start()
    message = fail(CONFIG, **editing(replica, settings={"replicaof": f"127.0.0.1 {server.port}"}))["msg"]
    replica.call(says(message, "Send COMMAND once"), "127.0.0.1", server.port)
    run(CONFIG, **editing(replica, settings={"hz": 20}))
    assert replica.call("ROLE")[:3] == ["slave", "127.0.0.1", server.port]

    (work / "more.conf").write_text("timeout 77\n")
    message = fail(CONFIG, **editing(server, settings={"include": work / "more.conf"}))["msg"]
    says(message, "Put the line in the file")
    server.edit("# A test server", f"include {work}/more.conf")
    run(CONFIG, **editing(server, settings={"hz": 20}))
    assert server.restart().call("CONFIG", "GET", "timeout")[1] == "77"


def test_a_server_is_put_into_cluster_mode(make_server):
    server = make_server(NEWEST, f"cluster-port {free_port()}\n").start()
    slots = {**server.login, "slots": ["0-16383"]}
    message = fail("valkey_cluster", **slots)["msg"]
    run(CONFIG, **editing(server, settings={says(message, "Set 'VALUE yes' and restart it"): "yes"}))
    server.restart()
    message = fail("valkey_replica", **editing(server, primary_host="127.0.0.1", primary_port=free_port()))["msg"]
    run("valkey_replica", **editing(server, **REPLICATION))
    assert run(
        says(message, "Give only primary_user and primary_password here, and use keyfleet.valkey.VALUE"), **slots
    )["changed"]


def test_a_node_is_set_up_with_the_named_options(make_server, work):
    node = Node(make_server(NEWEST), work)
    options = {**node.options, "owner": "no-such-user"}
    options = mended(options, fail("valkey_node", **options)["msg"], ("or correct VALUE and", node.options["owner"]))
    options = mended(options, fail("valkey_node", **options)["msg"], ("Start it, or give VALUE", node.acl))
    run("valkey_node", **options)
    node.server.edit("# A test server", f"aclfile {node.acl}").start()
    module = says(
        node.refuse(accounts=[{"name": "app", "rules": APP["rules"], "password_hashes": [sha(PLANTED)]}]),
        "Use VALUE for it",
    )
    run(module, **node.server.login, login_user="keyfleet-operator", login_password=node.password, **APP)
    assert read(node.server) is None


def test_an_adopted_server_settles_after_each_refusal_is_followed(make_server, work):
    node = Adopted(make_server(NEWEST, f"requirepass {PLANTED}\n"), work)
    node.server.start().call("SET", "key", "kept", password=PLANTED)
    node.options |= {"first_login_password": PLANTED, "login_unix_socket": work / "run/s.sock"}
    says(fail("valkey_node", **node.options, settle=True)["msg"], "Run this task without settle first")
    node.run()
    node.call("ACL", "SETUSER", "stray", "%RW~*", "~other")
    node.call(*says(node.refuse(settle=True), "or delete it with COMMAND").split(), "stray")
    node.call("ACL", "SETUSER", "default", "nopass")
    module = says(node.refuse(settle=True), "Declare that user with keyfleet.valkey.VALUE first")
    run(module, **node.login, name="default", passwords=[PLANTED], rules="~* &* +@all", allow_admin=True)
    node.run(settle=True)
    node.server.socket = work / "run/s.sock"
    assert read(node.server.restart(), None) == "kept"


def test_a_server_joins_a_primary_after_each_refusal_is_followed(links):
    primary, other = links.node(), links.node()
    primary.call("SET", "key", "kept")
    other.call("SET", "own", "x")
    options = {**other.options, **REPLICATION, **primary.as_primary, "primary_password": "wrong"}
    other.call(says(fail(other.module, **options)["msg"], "empty it with COMMAND"))
    message = fail(other.module, **options, wait_timeout=0.2)["msg"]
    run(other.module, **mended(options, message, ("user and VALUE are valid", REPLICATION["primary_password"])))
    wait_until(lambda: other.follows(primary), "the link")
    assert other.call("GET", "key") == "kept"


def test_a_primary_steps_down_after_each_refusal_is_followed(links):
    primary, replica = links.replicated(2)
    options = mended(primary.options, primary.refuse(**replica.as_primary), ("or use VALUE to switch over", True))
    ways = ("Add VALUE and", replica.host), ("Add primary_host and VALUE", replica.port)
    options = mended(options, fail(primary.module, **options)["msg"], *ways)

    replica.server.process.send_signal(signal.SIGSTOP)
    primary.call("SET", "key", "kept")
    primary.call("FAILOVER")
    primary.call(*says(fail(primary.module, **options)["msg"], "or send it COMMAND").split())
    replica.server.process.send_signal(signal.SIGCONT)

    follow(primary.module, {**options, "follow": True}, ("Use VALUE under Sentinel, otherwise step_down", REMOVED))
    assert primary.follows(replica)
    assert replica.call("GET", "key") == "kept"


def test_the_primary_is_paused_by_a_user_with_the_named_commands(links):
    primary, replica = links.replicated(2)
    options = mended(
        {"login_user": "narrow", "login_password": PLANTED},
        replica.refuse(pause_writes=5),
        ("Use VALUE on the primary", 5),
    )
    primary.call("ACL", "SETUSER", "narrow", "on", f">{PLANTED}", "~*", "+@all", "-client|setname")
    named = primary.fail(**options)["msg"].partition("may use CLIENT ")[2].partition(", and check")[0]
    primary.call("ACL", "SETUSER", "narrow", "-client", *(f"+client|{each}" for each in re.findall("[A-Z]+", named)))
    assert primary.run(**options)["changed"]
    assert primary.run(**{**options, "pause_writes": 0})["changed"]


@pytest.fixture
def wrong_port():
    with closed_port() as port:
        yield port


def test_a_sentinel_watches_after_each_refusal_is_followed(links, wrong_port):
    primary, sentinel = links.node(), links.sentinel()
    options = {**sentinel.options, **WATCHING, "primary_host": "localhost", "primary_port": wrong_port}
    options |= {"path": primary.server.conf, "wait_timeout": 0.3}
    for way in (
        ("without VALUE. Add it: 2 suits", 2),
        ("Correct VALUE, or the login options", sentinel.server.conf),
        ("Set 'VALUE: true'", True),
    ):
        options = mended(options, fail(sentinel.module, **options)["msg"], way)
    message = fail(sentinel.module, **options)["msg"]
    sentinel.call(*says(message, "If the address is wrong, send COMMAND").split(), says(message, "REMOVE VALUE"))
    run(sentinel.module, **edited(options, {"primary_port": primary.port, "wait_timeout": REMOVED}))

    message = fail(CONFIG, **edited(sentinel.options, {"name": REMOVED}), settings={"sentinel": "quorum 1"})["msg"]
    sentinel.call(says(message, "Use its COMMAND commands"), "SET", replication.NAME, "quorum", 1)
    assert f"localhost {primary.port} 1" in sentinel.server.conf.read_text()


def test_a_server_reaches_tls_after_each_refusal_is_followed(make_server, work):
    fleet = transport.Fleet(make_server, work, NEWEST, "standalone")
    (one,) = fleet.servers
    one.call("SET", "key", "kept")
    options = {"stage": "switched", "content": fleet.content, **one.ports}
    module = says(one.refuse(**{**options, "content": "hz 20"}), "Set it with VALUE")
    run(module, **one.server.login, **one.login, settings={"hz": 20})
    message = one.refuse(**{**options, "plain_port": 1})
    options = mended(options, message, ("Correct VALUE", int(says(message, "listens on VALUE"))))
    added = {**options, "stage": says(one.refuse(**options), "Bring the whole fleet to 'VALUE' first")}
    one.run(**mended(added, one.refuse(**added, cluster_step="collect"), ("Remove VALUE", REMOVED)))
    one.run(**options)
    assert (fleet.stages(), one.call("GET", "key")) == ({"switched"}, "kept")


def test_a_replica_switches_once_its_primary_is_among_the_peers(make_server, work):
    fleet = transport.Fleet(make_server, work, NEWEST, "replication")
    primary, replica, _other = fleet.servers
    primary.call("SET", "key", "kept")
    for one in (primary, replica):
        one.run(stage="added", content=fleet.content, peers=[primary.ports], **one.ports)
    options = {"stage": "switched", **replica.ports}
    way = ("VALUE does not tell the two ports ... Add it, with its host", [{"host": transport.HOST, **primary.ports}])
    replica.run(**mended(options, replica.refuse(**options), way))
    assert replica.call("GET", "key") == "kept"
