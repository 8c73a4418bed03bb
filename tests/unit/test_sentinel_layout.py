"""Layouts of Sentinels, with one letter for each one's machine."""

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology.sentinel import check_sentinels


@pytest.mark.parametrize(("count", "machines", "quorum"), [(3, "abc", 2), (3, "a", 1), (4, "abcd", 3), (5, "aabbc", 3)])
def test_sound_layouts(count, machines, quorum):
    check_sentinels(count, list(machines), quorum)


@pytest.mark.parametrize(
    ("count", "machines", "quorum", "words"),
    [
        (2, "ab", 1, "at least three"),
        (3, "abc", 3, "from 1 to 2"),
        (3, "abc", 0, "from 1 to 2"),
        (3, "abb", 1, "on the machine b"),
        (5, "aabcd", 4, "on the machine a"),
    ],
)
def test_refused_layouts(count, machines, quorum, words):
    with pytest.raises(KeyfleetError, match=words):
        check_sentinels(count, list(machines), quorum)
