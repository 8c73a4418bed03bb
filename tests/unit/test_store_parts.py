import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.module_utils._acl.user import generate_password
from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from ansible_collections.keyfleet.valkey.plugins.module_utils._lock import locked
from ansible_collections.keyfleet.valkey.plugins.module_utils._store import sealing


@pytest.fixture(scope="module")
def seal():
    return sealing.new_seal("a long enough passphrase", "passphrase")


def test_the_wait_for_a_lock_ends_and_leaves_no_file(work):
    with locked(work), pytest.raises(KeyfleetError, match="still locked"), ThreadPoolExecutor() as other:
        other.submit(locked(work, seconds=0.1).__enter__).result()
    with locked(work, seconds=0):
        assert not list(work.iterdir())


@given(st.text())
def test_sealed_text_comes_back_and_other_text_is_no_token(seal, text):
    assert seal.decrypt(seal.encrypt(text)) == text
    assert seal.decrypt(text) is None


def test_a_header_cannot_choose_its_own_cost(seal):
    assert sealing.is_header(seal.header)
    assert not sealing.is_header({**seal.header, "scheme": "scrypt-n30-r8-p1+fernet"})


def test_passwords_are_safe_in_urls_and_on_command_lines():
    passwords = {generate_password() for _ in range(1000)}
    assert len(passwords) == 1000
    assert all(re.fullmatch(r"\w[\w-]{42}", password, re.ASCII) for password in passwords)
