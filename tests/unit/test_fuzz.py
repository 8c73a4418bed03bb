"""A fixed slice of the fuzzer's work, without its guidance, and the faults that it has found."""

import json
import random

import pytest

from tests.fuzz.mutation import mutate_json
from tests.fuzz.targets import TARGETS, quickly


@pytest.fixture(autouse=True)
def _quickly():
    with quickly():
        yield


@pytest.mark.parametrize("name", TARGETS)
def test_any_input_gives_a_result_or_a_clear_error(name, work):
    target, chance = TARGETS[name], random.Random(1)
    seeds = list(target.seeds(work))
    assert [target.run(seed, work) for seed in seeds].count(None) > 0
    outcomes = set()
    for _ in range(60 if target.mutate is mutate_json else 200):
        data = target.mutate(chance.choice(seeds), chance)
        outcomes.add(target.run(data, work))
    assert None in outcomes


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("ca", ["since"], {}),
        ("ca", ["retired"], ["\ud800"]),
        ("secrets", ["secrets", "app", "current"], "\ud800"),
        ("secrets", ["unknown"], json.loads("[" * 500 + "]" * 500)),
        ("clients", ["clients", 0, "login"], []),
        ("clients", ["clients", 0, "unknown"], float("nan")),
        ("manifest", ["authorities"], [[]]),
        ("manifest", ["root", "certificate"], None),
        ("node", ["declared", "plain_ports"], []),
        ("node", ["declared", "plain_ports", "server"], "x"),
        ("small-records", ["since"], {"app": "x"}),
    ],
)
def test_a_value_that_its_users_cannot_take_is_damage(name, path, value, work):
    holder = document = json.loads(next(iter(TARGETS[name].seeds(work))))
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    assert ".json is damaged" in TARGETS[name].run(json.dumps(document).encode(), work)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("configuration", b'include "a\\x00"', "NUL character"),
        ("configuration", b'include "a\\x00/*"', None),
        ("configuration", b"aclfile a\0", "NUL character"),
        ("sentinel-file", b"sentinel monitor a b " + b"9" * 5000 + b" 2", None),
        ("settings", b"latency-tracking-info-percentiles " + b"00 " * 200 + b"x", "numbers from 0 to 100"),
        ("settings", "appendonly ye\u017f".encode(), "yes or no"),
    ],
    ids=range(6),
)
def test_odd_text_is_read_or_refused(name, data, message, work):
    refusal = TARGETS[name].run(data, work)
    assert refusal is None if message is None else message in refusal
