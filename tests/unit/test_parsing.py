"""Specs and actions survive their way through Ansible, which is as JSON text."""

import dataclasses
import functools
import json
import types
import typing
from collections.abc import Mapping, Sequence

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._executor.variables import Progress
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory.reading import Reading
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.actions import Action, Call, Check, Report, Turn
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.parsing import Tagged, parse, to_json
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.spec import FirstLogin, HostSpec, UserSpec
from tests.support.declare import accepted
from tests.support.tagged import tagged_classes

BASES = (Action, Call, Check, Report, Turn)
CLASSES = [cls for cls in tagged_classes() if cls not in BASES]
USERS = [{"name": "app", "rules": "+get ~only-here:*", "generate_password": True}]
TEXT = st.text('a{"\\\n\u00e9', max_size=3)
SCALARS = {str: TEXT, int: st.integers(), bool: st.booleans(), float: st.floats(0, 9), type(None): st.none()}


@functools.cache
def values_of(hint):
    """Return a strategy for any value that a field with this type may hold."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return st.sampled_from(arguments)
    if origin in (typing.Union, types.UnionType):
        return st.one_of(*map(values_of, arguments))
    if origin is Sequence:
        return st.lists(values_of(arguments[0]), max_size=2)
    if origin is Mapping:
        return st.dictionaries(*map(values_of, arguments), max_size=2)
    if hint in BASES:
        return st.one_of(*(values_of(cls) for cls in CLASSES if issubclass(cls, hint)))
    if hint is object:
        return st.one_of(*SCALARS.values(), st.lists(TEXT, max_size=2))
    if hint in SCALARS:
        return SCALARS[hint]
    hints = typing.get_type_hints(hint)
    return st.builds(hint, **{field.name: values_of(hints[field.name]) for field in dataclasses.fields(hint)})


def through_json(cls, value):
    return parse(cls, json.loads(to_json(value)))


@pytest.mark.parametrize("cls", [HostSpec, Progress, *CLASSES], ids=lambda cls: cls.__name__)
@settings(max_examples=15)
@given(data=st.data())
def test_any_value_comes_back_equal_and_as_its_own_class(cls, data):
    value = data.draw(values_of(cls))
    assert through_json(next((base for base in (Action, Call) if issubclass(cls, base)), cls), value) == value


def test_no_two_classes_share_a_tag():
    assert set(Tagged.classes.values()) == set(tagged_classes())


@pytest.mark.parametrize("adopt", [False, True])
@pytest.mark.parametrize("mode", ["standalone", "replication", "sentinel", "cluster"])
def test_a_real_spec_comes_back_whole_and_its_users_travel_once(mode, adopt):
    spec = accepted(acl_users=USERS, topology_mode=mode, server_adopt=adopt)
    registered = json.dumps(dataclasses.asdict(Reading.of(spec)))
    assert to_json(parse(Reading, json.loads(registered)).spec) == to_json(spec)
    assert registered.count("only-here") == 1


def test_unknown_keys_are_left_out_and_null_means_the_default():
    assert parse(UserSpec, {"name": "app", "present": None, "failed": False}) == UserSpec("app", present=True)
    assert parse(FirstLogin, {"user": None}) == FirstLogin(None, None)
