"""The pure parts of access, with real servers as the oracle."""

import contextlib
import re

import pytest
import valkey
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.module_utils._access.commands import Commands
from ansible_collections.keyfleet.valkey.plugins.module_utils._access.feed import Feed
from ansible_collections.keyfleet.valkey.plugins.module_utils._access.lines import SOCKET, Line, parse_line
from ansible_collections.keyfleet.valkey.plugins.module_utils._access.prefixes import Need, grant_for, prefix_of, spell
from ansible_collections.keyfleet.valkey.plugins.module_utils._access.validator import Validator
from ansible_collections.keyfleet.valkey.plugins.module_utils._acl.declared import parse_user
from ansible_collections.keyfleet.valkey.plugins.module_utils._acl.rules import parse_rights
from ansible_collections.keyfleet.valkey.plugins.module_utils._acl.server import read_server
from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import Client, Login, reading_only
from tests.support.access import read
from tests.support.servers import VERSIONS, raw_client, wait_until


def made_of(*pieces, most=6):
    return st.lists(st.sampled_from(pieces), max_size=most).map(pieces[0][:0].join)


def test_a_line_of_monitor_gives_back_the_words_that_were_sent(make_server, version):
    server = make_server(version).start()
    awkward = made_of(b'"', b"\\", b" ", b'" "', b'] "', b"\r\n", b"\\x22", b"x", b"n", b"\xff", b"\a", b"\0")
    client = server.client()
    client.execute_command("PING")

    @given(st.lists(awkward | st.binary(max_size=20), min_size=1, max_size=4))
    def check(words):
        client.execute_command("EXISTS", *words)
        lines = wait_until(lambda: [each for each in feed.read(0.002) if b'"EXISTS"' in each], "the line")
        (line,) = (parse_line(each, feed.escapes) for each in lines)
        if feed.escapes or not any(re.search(rb'" |\\[nrtabx]', b'"' + word + b'"') for word in words):
            assert line == Line(0, SOCKET, [b"EXISTS", *words])
        else:
            assert (line.words[0], len(line.words) > len(words)) == (b"EXISTS", True)

    with contextlib.closing(Feed(Login(unix_socket=str(server.socket)))) as feed:
        assert feed.escapes != ("valkey_version:8.1.1\r" in server.call("INFO"))
        check()


@pytest.mark.parametrize(
    ("name", "pattern"),
    {
        "app:session:17": "app:*",
        "billing-api:17": "billing-api:*",
        "{orders}:17": "{orders}*",
        "_kombu.binding.celery": "_kombu.*",
        "celery": "cel*",
        "orders:": "ord*",
        "x": "*",
        "user4711:cart": "user[0-9]*",
        "4711:cart": "[0-9]*",
        "4711471147114711": "[0-9]*",
        ":1:views": ":[0-9]*",
        "alice.smith@example.com:cart": "*@*",
        "cart:alice@example.com": "cart:*",
        "deadbeef-0a1b-4c2d-8e3f-0123456789ab.reply": "????????-????-*",
        "deadbeefcafe:x": "[0-9a-f]" * 8 + "*",
        "kXq9ZtR2mB7w": "*",
        "{{x}}:1": "{*",
    }.items(),
)
def test_a_prefix_shows_no_whole_name_and_no_data(name, pattern):
    assert prefix_of(name.encode()) == pattern


def test_the_rule_for_any_name_is_accepted_and_allows_it(make_server):
    ask = make_server(VERSIONS[-1]).start().client().execute_command
    names = made_of(
        b"app", b"Web", b"42", b"deadbeef", b"-0a1b-", b"\xff", *(bytes([each]) for each in b":._{}@*[\\' )")
    )

    @given(st.lists(st.tuples(names, st.sampled_from(["R", "W", "RW"])), min_size=1, max_size=4))
    def check(keys):
        rules = [*spell(grant_for(Need("key", *key)) for key in keys), "+get", "+del", "+getdel"]
        ask("ACL", "SETUSER", "u", "reset", *rules)
        parse_user({"name": "u", "rules": rules, "enabled": False})
        for name, access in keys:
            assert ask("ACL", "DRYRUN", "u", {"R": "GET", "W": "DEL", "RW": "GETDEL"}[access], name) == "OK"
            assert not name.strip(b"*") or prefix_of(name)[:-1].encode() != name

    check()


COMMANDS = [
    *("GET K", "SET K get", "SET K v GET", "EXISTS K", "MSET K 1 K 2", "COPY K K", "BLPOP K K 0", "OBJECT ENCODING K"),
    *("EVAL x 1 K K", "EVAL x 0 K", "XREAD COUNT 2 STREAMS K 0", "ZUNIONSTORE K 2 K K", "SORT K STORE K", "GET get"),
    *("BITFIELD K GET u8 0", "LMPOP 1 1 LEFT", "PUBLISH K K", "SUBSCRIBE K K", "PSUBSCRIBE K", "SPUBLISH K m"),
    *("UNSUBSCRIBE K", "SELECT 0", "CLIENT SETNAME K"),
]


def test_rules_are_validated_as_by_dryrun_and_what_they_lack_is_enough(make_server, version):
    server = make_server(version).start()
    ask = server.client().execute_command
    glob = made_of("a", "b:", "*", "?", "[ab]", "[^a]", "[a-c]", "\\*", most=3).filter(lambda text: text != "*")
    patterns = st.lists(st.builds(str.__add__, st.sampled_from(["~", "%R~", "%W~", "&"]), glob), max_size=4)
    allowed = st.sampled_from(
        ["+@all", "+@read +@pubsub", "+@all -@write", "+set +select|0", "+@all -select +select|1"]
    )
    selector = st.builds(lambda some, more: " ".join([*some, more]), patterns, allowed)
    rules = st.builds(
        lambda root, more: " ".join([root, *map("({})".format, more)]), selector, st.lists(selector, max_size=1)
    )
    names = st.lists(made_of("a", "b:", "c", "*", most=3).filter(bool), min_size=3, max_size=3)

    @settings(max_examples=120)
    @given(rules, names)
    @example("%R~a* %W~*a &a* +@all", ["a", "a*", "ca"])
    def check(text, keys):
        validator = Validator(parse_rights(text.split()), catalog)
        for template in COMMANDS:
            rest = iter(keys)
            words = [(next(rest) if word == "K" else word).encode() for word in template.split()]
            lack = validator.lack(commands.use(commands.find(words), words, 0))
            ask("ACL", "SETUSER", "u", "reset", *text.split())
            assert (ask("ACL", "DRYRUN", "u", *words) == "OK") == (lack is None), words
            if lack:
                ask("ACL", "SETUSER", "u", *lack.rule(lambda grant: grant).split())
                assert ask("ACL", "DRYRUN", "u", *words) == "OK", words

    with reading_only(), Client(Login(unix_socket=str(server.socket))) as client:
        catalog, commands = read_server(client).catalog, Commands(client)
        commands.prepare()
        check()


DENIALS = [
    ("~app:* +get", "DEL app:planted", "+del"),
    ("~app:* +get", "CLIENT SETNAME planted", "+client|setname"),
    ("~app:* +get", "GET other:planted", "%R~other:*"),
    ("%R~app:* +del", "DEL app:planted", "%W~app:*"),
    ("~app:* +set", "SET planted planted GET", "~pla*"),
    ("~app:* +get (~b:* +lpush)", "LPUSH planted@example.com planted", "(+lpush %W~*@*)"),
    ("+publish", "PUBLISH news.planted planted", "&news.*"),
    ("+psubscribe", "PSUBSCRIBE news:*", "(+psubscribe &news:*)"),
    ("+psubscribe", "PSUBSCRIBE news:planted:*", "(+psubscribe &*)"),
    ("+eval +incr", "EVAL redis.call('incr','count:planted') 0", "~count:*"),
    ("+get", "CONFIG GET planted", "+config|get"),
]


def test_the_rule_for_each_denial_allows_the_command_and_names_no_key(make_server, version):
    server = make_server(version).start()
    cases = DENIALS + [("db=0,1 +select", "SELECT 3", "db=0,1,3")] * (version >= "9.1")
    for number, (rules, command, _rule) in enumerate(cases):
        server.call("ACL", "SETUSER", f"u{number}", "on", ">pw", *rules.split())
        with pytest.raises(valkey.ResponseError):
            server.call(*command.split(), username=f"u{number}", password="pw")
    with pytest.raises(valkey.AuthenticationError):
        raw_client(port=server.port, host="127.0.0.1", username="planted-password", password="x").ping()

    seen = read(server)

    assert "planted" not in str(seen)
    denials = {each["user"]: each for each in seen["denials"]}
    assert (denials[None]["reason"], denials[None]["address"]) == ("auth", "127.0.0.1")
    assert [each["command"] for each in denials.values() if each["admin"]] == ["config|get"]
    for number, (_rules, command, rule) in enumerate(cases):
        user, words = f"u{number}", ["INCR", "count:planted"] if "EVAL" in command else command.split()
        assert denials[user]["rule"] == rule
        assert server.call("ACL", "DRYRUN", user, *words) != "OK"
        server.call("ACL", "SETUSER", user, *rule.split())
        assert server.call("ACL", "DRYRUN", user, *words) == "OK"
    assert {each["rule"] for each in read(server)["denials"] if each["reason"] != "database"} == {None}
