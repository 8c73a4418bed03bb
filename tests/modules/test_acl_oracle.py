"""The model of rules, with real servers as the oracle."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest
import valkey
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.module_utils._acl import commands
from ansible_collections.keyfleet.valkey.plugins.module_utils._acl.rules import RuleError, parse_rights
from ansible_collections.keyfleet.valkey.plugins.module_utils._acl.server import read_server
from ansible_collections.keyfleet.valkey.plugins.module_utils._acl.user import parse_words
from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import Client, Login
from tests.support.servers import Server

CASES = json.loads((Path(__file__).parents[1] / "cases" / "acl_rules.json").read_text())
PROBES = ["get k", "flushall", "config set a b", "acl setuser x", "debug sleep 0", "debug x", "sync", "select 0"]

NAMES = "get SET config config|set acl acl|setuser debug debug|sleep select select|0 sync nosuch config|nosuch"
CATEGORIES = "@all @admin @slow @dangerous @read @write @connection @nosuch"
COMMAND_RULES = [sign + name for sign in "+-" for name in f"{NAMES} {CATEGORIES}".split()]
OTHER_RULES = "~a ~B %R~a %W~a %r~c %R~* ~* allkeys resetkeys &a &b &* resetchannels db=1,0 db=2 alldbs resetdbs"
rule = st.sampled_from(COMMAND_RULES) | st.sampled_from(OTHER_RULES.split())
selector = st.lists(rule, max_size=4).map(lambda rules: f"({' '.join(rules)})")
rule_lists = st.lists(st.one_of(rule, rule, selector, st.just("clearselectors")), max_size=7).map(" ".join)


class Oracle:
    def __init__(self, server):
        self.call = server.client().execute_command
        with Client(Login(unix_socket=str(server.socket))) as client:
            self.survey = read_server(client)

    def print_user(self, arguments):
        """Return the words that the server prints for these rules, or None if it refuses them."""
        try:
            self.call("ACL", "SETUSER", "u", "reset", *arguments)
        except valkey.ResponseError:
            return None
        return next(line for line in self.call("ACL", "LIST") if line.startswith("user u ")).split(" ")[2:]

    def accepts(self, user):
        return user.readable and not self.survey.catalog.find_unknown(user.rights)


@pytest.fixture(scope="module")
def oracle(version):
    directory = tempfile.mkdtemp(prefix="kf-")
    server = Server(version, directory)
    yield Oracle(server.start())
    server.kill()
    shutil.rmtree(directory)


def test_recorded_cases_mean_what_the_server_makes_of_them(oracle):
    for case in CASES:
        words = case["rules"].split()
        user = parse_words(words, oracle.survey.dialect)
        printed = oracle.print_user(words)
        if printed is None:
            assert not oracle.accepts(user), case["rules"]
        elif case["rules"] == "%R~* %W~* ~a":
            assert not user.readable
            assert oracle.print_user(printed) is None, "the server can now load what it prints here"
        else:
            assert oracle.accepts(user), case["rules"]
            assert user == parse_words(printed), case["rules"]
            assert user == parse_words(case["canonical"]["9.1.0"].split()), case["rules"]


@given(rules=rule_lists)
def test_canonical_rules_give_the_server_the_same_user(oracle, rules):
    printed = oracle.print_user(rules.split())
    try:
        rights = parse_rights(rules.split(), oracle.survey.dialect)
    except RuleError:
        assert printed is None
        return
    if oracle.survey.catalog.find_unknown(rights):
        assert printed is None
        return
    canonical = oracle.print_user(rights.arguments())
    assert parse_words(canonical).rights == rights
    # The server also rejects a bad rule that a later one cancels; the canonical form no longer holds it.
    if printed is not None:
        assert sorted(map(unwrap, canonical)) == sorted(map(unwrap, printed))
        assert command_rules(canonical) == command_rules(printed)


def unwrap(word):
    return word.strip("()")


def command_rules(words):
    return [word for word in words if word[0] in "+-"]


valid_commands = st.lists(
    st.sampled_from(
        [rule for rule in COMMAND_RULES if "nosuch" not in rule and rule not in ("-select|0", "-debug|sleep")]
    ),
    max_size=6,
).map(" ".join)


@given(root=valid_commands, other=valid_commands)
def test_allowed_commands_are_those_that_dryrun_allows(oracle, root, other):
    words = f"~* {root} (~* {other})".split()
    assert oracle.print_user(words)
    rights = parse_rights(words)
    catalog = oracle.survey.catalog
    for probe in map(str.split, PROBES):
        name = catalog.name_of(probe)
        allowed = oracle.call("ACL", "DRYRUN", "u", *probe) == "OK"
        first = "".join(probe[1:2])
        assert any(catalog.selector_allows(one, name, first) for one in rights.selectors) == allowed, probe
        if name in commands.ADMIN_COMMANDS:
            assert commands.BUILT_IN.allows(rights, name) == catalog.allows(rights, name) >= allowed, probe


def test_the_built_in_categories_of_admin_commands_are_the_servers(oracle, version, make_server):
    sentinel = Oracle(make_server(version, arguments=["--sentinel"]).start())
    for command in commands.ADMIN_COMMANDS:
        catalog = (sentinel if command.startswith("sentinel") else oracle).survey.catalog
        names = {command, command.partition("|")[0]}
        found = {category for category, members in catalog.categories.items() if names & members}
        assert command in catalog.commands
        assert found == set(commands.ADMIN_CATEGORIES), command
