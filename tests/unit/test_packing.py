"""A declaration survives its way through Ansible, and nothing else is taken for one."""

import json

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._declare.packing import on_plain_data, pack
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._fleet.as_found import as_found
from tests.support.declare import accepted

USERS = [{"name": "packed", "rules": "+get ~only-here:*", "generate_password": True}]


def test_a_filter_gets_the_whole_declaration_and_other_data_as_it_is():
    declared = json.loads(json.dumps(accepted(acl_users=USERS)))
    by_name = {"packed": "a user's password", "packed_users": None}
    assert on_plain_data(lambda hosts, other: (hosts, other))([pack(declared)], other=by_name) == ([declared], by_name)


def test_the_users_travel_once_also_for_a_server_that_is_not_ours():
    survey = {"record": None, "running": True, "server": None}
    fitted = as_found(accepted(acl_users=USERS), [survey])
    assert fitted["only_looks"]
    assert json.dumps(pack(fitted)).count("only-here") == 1
