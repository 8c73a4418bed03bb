"""Builds a host's spec from the roles' real defaults, without a play."""

import functools
from pathlib import Path

import pytest
import yaml
from jinja2.nativetypes import NativeEnvironment

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory.context import Context
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory.host import VariablesError, build_host
from tools.collection import ROOT
from tools.reference import ROLES

GROUPS = {"all": ["a", "b", "c", "vault"], "valkey": ["a", "b", "c"], "pair": ["a", "b"]}
PLANTED = "planted-secret-4711"

_compile = functools.cache(NativeEnvironment().from_string)


@functools.cache
def role_file(role, directory):
    return yaml.safe_load((ROOT / "roles" / role / directory / "main.yml").read_text())


def accepted(in_awx=False, host="a", groups=GROUPS, **given):
    """Return a host's spec. The variables are named without valkey_."""
    given = {f"valkey_{name}": value for name, value in given.items()}
    private = role_file("valkey_server", "vars")
    templates = {name: value for role in ROLES for name, value in role_file(role, "defaults").items()}
    scope = {"inventory_hostname": host, **templates, **given}
    for name, value in {**private, **templates}.items():
        if name not in given:
            scope[name] = _compile(value).render(scope) if "{{" in str(value) else value
    unset = [name for name, value in templates.items() if name not in given and "__valkey_unset" in str(value)]
    return build_host(scope, Context(host, "/inventory", groups, unset, in_awx, False, _read))


def _read(path):
    return Path(path).read_bytes() if Path(path).is_file() else None


def refusal(**given):
    """Return the messages for variables that must be refused without showing a secret."""
    with pytest.raises(VariablesError) as caught:
        accepted(**given)
    assert caught.value.messages
    assert PLANTED not in str(caught.value)
    return str(caught.value)
