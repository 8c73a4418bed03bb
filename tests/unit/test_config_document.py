"""Files are read as the server reads them, and edits touch nothing else."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.module_utils._config.document import Edit, load, replace_entries
from ansible_collections.keyfleet.valkey.plugins.module_utils._config.syntax import (
    decode,
    join_arguments,
    split_arguments,
)
from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError


def named(name, *lines, overrides=False):
    return Edit(lambda entry: entry.name == name, [line.split() for line in lines], overrides)


@pytest.fixture
def conf(tmp_path):
    return tmp_path / "valkey.conf"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("  a\tb  c\r", ["a", "b", "c"]),
        ("a#b # c", ["a#b", "#", "c"]),
        (r'"\x41\n\"\\\xZ" ""', ['A\n"\\xZ', ""]),
        (r"'x\'y\n' a\b", ["x'y\\n", "a\\b"]),
        ('a"b c"', ["ab c"]),
        (r'"\xc3\xa9" é', ["é", "é"]),
    ],
)
def test_splitting(line, words):
    assert split_arguments(line) == words


@given(st.lists(st.binary().map(decode)))
def test_any_words_survive_quoting(words):
    line = join_arguments(words)
    assert line.isascii()
    assert split_arguments(line) == words


def test_untouched_lines_mode_and_symlink_are_kept(conf, tmp_path):
    real = tmp_path / "real.conf"
    real.write_bytes(b"# caf\xe9 it's\r\nHZ\t5\r\n\r\n  masterauth 'a b'\r\nhz 6\r\nport  1")
    real.chmod(0o604)
    conf.symlink_to(real)
    assert load(conf).last("primaryauth") == ["a b"]
    assert replace_entries(load(conf), [named("hz", "hz 7"), named("timeout", "timeout 1")], check_mode=False)
    assert real.read_bytes() == b"# caf\xe9 it's\r\n\r\n  masterauth 'a b'\r\nhz 7\r\nport  1\r\ntimeout 1\r\n"
    assert conf.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o604


def test_equal_words_and_check_mode_write_nothing(conf):
    conf.write_text('HZ  "5"\n')
    assert not replace_entries(load(conf), [named("hz", "hz 5")], check_mode=False)
    assert replace_entries(load(conf), [named("hz")], check_mode=True)
    assert conf.read_text() == 'HZ  "5"\n'


def test_a_file_that_changed_meanwhile_is_left_alone(conf):
    conf.write_text("hz 5\n")
    document = load(conf)
    conf.write_text("hz 6\n")
    with pytest.raises(KeyfleetError, match="changed while"):
        replace_entries(document, [named("hz", "hz 7")], check_mode=False)


def test_includes_are_read_in_order_and_overridden_only_on_request(conf, tmp_path):
    (tmp_path / "d").mkdir()
    for name, value in {"b.conf": 3, "B.conf": 2, ".hidden.conf": 9}.items():
        (tmp_path / "d" / name).write_text(f"hz {value}\n")
    conf.write_text(f"hz 1\ndir {tmp_path}/d\ninclude *.conf\ninclude /nowhere/*.conf\n")
    assert [entry.arguments for entry in load(conf).named("hz")] == [["1"], ["2"], ["3"]]
    for edit in (named("hz", "hz 4"), named("hz", overrides=True)):
        with pytest.raises(KeyfleetError, match=r"B\.conf, line 1.*included file"):
            replace_entries(load(conf), [edit], check_mode=True)
    replace_entries(load(conf), [named("hz", "hz 4", overrides=True)], check_mode=False)
    assert load(conf).last("hz") == ["4"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\ufeff# comment\n", "byte order mark"),
        ('hz 1\nrequirepass "canary\n', "line 2: A quote is never closed"),
        ("include missing.conf\n", "does not exist"),
        ("include *.conf\n", "and so itself"),
        ("include *.part\n", "no final newline"),
    ],
)
def test_unreadable_files_are_explained(conf, content, message):
    conf.with_name("a.part").write_text("hz 1")
    conf.with_name("b.part").write_text("hz 2")
    conf.write_text(content)
    with pytest.raises(KeyfleetError, match=message) as error:
        load(conf)
    assert "canary" not in str(error.value)
