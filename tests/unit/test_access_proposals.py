"""How samples become entries of valkey_acl_users, in the cases that need a large fleet to show."""

import yaml

from ansible_collections.keyfleet.valkey.plugins.module_utils._access import observed
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._access.instances import Instance
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._access.proposals import propose
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._access.texts import users_yaml
from tests.support.declare import accepted

WEB, BATCH = "2001:db8::1", "192.0.2.2"


def sent(user, address, command, access):
    grants = [observed.Grant("key", "app:*", access)]
    return observed.Traffic(user, address, 1, [command], grants, [], [], 0, [], [])


def instance(kind, connected, *traffic):
    connections = [observed.Connections(user, address, "", "tls", False, 1) for user, address in connected]
    users, sample = ["default", "client-2001-db8--1"], observed.Sample(1, traffic=traffic)
    return Instance("a", kind, observed.Observed("", "", True, None, users, users, connections, [], sample))


def test_servers_are_joined_and_traffic_without_a_user_is_not_given_to_one_of_several():
    instances = [
        instance(
            "server", [("jobs", BATCH), ("app", BATCH)], sent("default", WEB, "get", "R"), sent(None, BATCH, "del", "W")
        ),
        instance("server", [], sent(None, WEB, "set", "W")),
        instance("sentinel", [("default", WEB)]),
    ]
    lines = users_yaml(propose(instances, [accepted(topology_mode="sentinel")]))

    (entry,) = yaml.safe_load("\n".join(lines))["valkey_acl_users"]
    assert (entry["name"], entry["rules"]) == ("client-2001-db8--1.2", "~app:* +get +set")
    assert accepted(topology_mode="sentinel", acl_users=[entry]).users[0].discovery
    assert lines[-2:] == ["  # Add these to their user's:", "  #   rules: '%W~app:* +del'"]
