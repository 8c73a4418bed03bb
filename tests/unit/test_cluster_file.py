"""nodes.conf on the way from Redis 7.0 and back. tests/modules/test_from_redis.py has real servers load it."""

from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.module_utils._upgrade.cluster_file import (
    with_shard_ids,
    without_later_fields,
)

PRIMARY, REPLICA = "a" * 40, "b" * 40


@given(st.sampled_from(["127.0.0.1", "::1", ""]), st.sampled_from(["", ",node1.test"]))
def test_a_shard_gets_one_id_once_and_loses_it_again(address, hostname):
    text = (
        f"{REPLICA} {address}:1@2{hostname} myself,slave {PRIMARY} 0 0 1 connected\n"
        f"{PRIMARY} {address}:3@4 master - 0 0 1 connected 0-5 [6->-{REPLICA}]\nvars currentEpoch 1 lastVoteEpoch 0\n"
    )
    later = with_shard_ids(text)
    assert f"@2{hostname or ','},shard-id={PRIMARY} myself" in later
    assert f"@4,,shard-id={PRIMARY} master" in later
    assert with_shard_ids(later) == later
    assert without_later_fields(later) == without_later_fields(text) == text
