"""The parsers, the defaults, the argument specs and the documentation say the same."""

import re

import pytest
import yaml

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory import clients, users
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory.variables import (
    PLAYBOOK_VARIABLES,
    ROLE_VARIABLES,
)
from tests.support.declare import role_file
from tools.collection import ROOT
from tools.public_names import INTERNAL_MODULES
from tools.reference import COMPUTED, PAGE, PLAYBOOK_INPUTS, ROLES, paragraphs, read_spec, render


def test_the_page_is_current():
    assert PAGE.read_text() == render(), "run 'make docs'"


def test_every_role_and_input_is_on_the_page():
    assert set(ROLES) == {path.name for path in (ROOT / "roles").iterdir()}
    assert set(PLAYBOOK_INPUTS) == set(PLAYBOOK_VARIABLES)


@pytest.mark.parametrize("role", ROLES)
def test_a_role_has_a_parser_a_default_and_a_spec_for_the_same_variables(role):
    parsed = {name for name in ROLE_VARIABLES if name.startswith(role)}
    assert parsed == set(read_spec(role)["options"])
    assert parsed - {"valkey_clients"} == set(role_file(role, "defaults"))


@pytest.mark.parametrize("role", ROLES)
def test_a_spec_gives_the_real_default(role):
    for name, option in read_spec(role)["options"].items():
        default = role_file(role, "defaults").get(name)
        if marked := re.fullmatch(r"{{ __valkey_unset \| default\((\d+|false|'\w+'|\[.*\])\) }}", str(default)):
            default = yaml.safe_load(marked[1])
        if "{{" in str(default):
            assert "default" not in option, name
            assert paragraphs(option)[-1].startswith(COMPUTED), name
        else:
            assert option.get("default") == default, name
            ROLE_VARIABLES[name](default)


@pytest.mark.parametrize("role", ROLES)
def test_a_spec_names_every_choice(role):
    for name, option in read_spec(role)["options"].items():
        try:
            ROLE_VARIABLES[name]("?")
        except ValueError as error:
            choices = str(error).partition("one of ")[2]
        else:
            choices = ""
        for word in filter(None, choices.split(", ")):
            assert f"C({word})" in paragraphs(option)[0], name


@pytest.mark.parametrize("role", ROLES)
def test_only_main_has_a_spec_since_each_costs_a_task(role):
    specs = yaml.safe_load((ROOT / "roles" / role / "meta" / "argument_specs.yml").read_text())
    assert list(specs["argument_specs"]) == ["variables"]


def test_every_key_of_a_user_is_documented():
    documented = read_spec("valkey_acl")["options"]["valkey_acl_users"]["options"]
    assert set(documented) == {*users.USER_SPEC, *users._EXTRAS} - set(users._NOT_IN_ROLES)
    assert all(f"C({profile})" in documented["profile"]["description"] for profile in users.PROFILES)


def test_every_key_of_an_application_is_documented():
    assert set(read_spec("valkey_client")["options"]["valkey_clients"]["options"]) == set(clients.KEYS)


def test_exactly_the_internal_modules_say_that_they_are():
    saying = {
        path.stem for path in ROOT.glob("plugins/modules/*.py") if "description:\n  - Internal to" in path.read_text()
    }
    assert saying == INTERNAL_MODULES
