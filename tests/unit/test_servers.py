"""The table of differences between servers. tests/modules/test_older_servers.py holds it against real ones."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.module_utils._servers import Feature, Release, numbers


def release(text):
    return Release(*text.split())


@pytest.mark.parametrize(
    ("banner", "expected"),
    [
        ("Valkey server v=9.1.0 sha=00000000:1 malloc=jemalloc-5.3.0 bits=64", "Valkey 9.1.0"),
        ("Server v=7.2.5 sha=00000000:0 malloc=jemalloc-5.3.0 bits=64", "Valkey 7.2.5"),
        ("Redis server v=7.0.15 sha=00000000:0 malloc=jemalloc-5.3.0 bits=64", "Redis 7.0.15"),
        ("error while loading shared libraries", "None"),
    ],
)
def test_a_banner_is_read(banner, expected):
    assert str(Release.from_banner(banner)) == expected


def test_valkey_is_not_taken_for_the_redis_that_it_also_names():
    assert str(Release.from_info({"redis_version": "7.2.4", "valkey_version": "8.1.1"})) == "Valkey 8.1.1"
    assert not Release.from_info({"redis_version": "9.9.0"}).has(Feature.CERTIFICATE_CN)


@pytest.mark.parametrize(
    ("reader", "writer", "loads"),
    [
        ("Valkey 8.0.1", "Valkey 8.1.1", True),
        ("Valkey 8.1.1", "Valkey 9.0.3", False),
        ("Valkey 9.0.3", "Valkey 9.1.0", True),
        ("Valkey 9.1.0", "Valkey 10.0.0", False),
        ("Valkey 10.0.0", "Valkey 10.0.1", True),
        ("Valkey 9.1.0", "Redis 7.2.4", True),
        ("Valkey 9.1.0", "Redis 7.4.0", False),
        ("Redis 7.0.15", "Valkey 8.0.1", False),
        ("Redis 7.2.4", "Valkey 8.1.1", True),
    ],
)
def test_who_loads_whose_data(reader, writer, loads):
    assert release(reader).loads_data_of(release(writer)) is loads


@given(st.text() | st.from_regex(r"[0-9.]*(-rc1)?", fullmatch=True))
def test_any_version_has_three_numbers_and_a_format(version):
    assert len(numbers(version)) >= 3
    assert Release("Valkey", version).loads_data_of(Release("Valkey", version))
