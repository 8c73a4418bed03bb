import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from ansible_collections.keyfleet.valkey.plugins.module_utils._pki.names import is_valid_name, normalise_names


@pytest.mark.parametrize(
    ("given_name", "spelling"),
    [
        ("Cache1.Example.COM.", "cache1.example.com"),
        (" DNS: my_host ", "my_host"),
        ("*.example.com", "*.example.com"),
        ("IP:192.0.2.1", "192.0.2.1"),
        ("2001:DB8:0:0::1", "2001:db8::1"),
        ("ip:::1", "::1"),
    ],
)
def test_a_name_has_one_spelling(given_name, spelling):
    assert normalise_names([given_name, spelling]) == [spelling]


@pytest.mark.parametrize(
    "name",
    [
        *("", "a..b", "-a", "a-", "a b", "a\nb", "host:6379", "10.0.0.256", "DNS:10.0.0.1", "IP:host", "fe80::1%eth0"),
        *("*", "*.com", "a.*.com", "URI:spiffe://a/b", "b\u00fccher.example", "a" * 64, "a." * 127 + "a", None, 7),
    ],
)
def test_what_is_no_name_is_refused(name):
    assert not is_valid_name(name)
    with pytest.raises(KeyfleetError, match="cannot be a name"):
        normalise_names([name])


@given(st.lists(st.text("aZ09_-.*: %", max_size=8) | st.text() | st.ip_addresses().map(str)))
def test_normalising_twice_changes_nothing(texts):
    names = normalise_names(filter(is_valid_name, texts))
    assert normalise_names(names) == names
