"""When a pause that no task ends is ended."""

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._replication.countdown import Countdown


@pytest.mark.parametrize(
    ("departures", "expected"),
    [
        ({}, 60),
        ({"a": 20}, 60),
        ({"a": 55}, 65),
        ({"a": 0, "b": 59}, 69),
        ({"a": 52, "b": 58}, 68),
        ({"a": 59, "b": 68}, 70),
    ],
)
def test_each_replica_that_leaves_gives_the_sentinels_time_but_not_past_the_servers_own_pause(departures, expected):
    countdown = Countdown(0, 60, {"a", "b"})
    end = next(now for now in range(99) if countdown.due(now, {one for one in "ab" if now < departures.get(one, 99)}))
    assert end == expected < countdown.expiry
