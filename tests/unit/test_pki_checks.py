import base64
import ssl
from dataclasses import replace
from datetime import timedelta

import pytest
from cryptography import x509
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from ansible_collections.keyfleet.valkey.plugins.module_utils._pki import certificates, checks, issuing, keys
from ansible_collections.keyfleet.valkey.plugins.module_utils._pki.names import is_valid_name, normalise_names

NOW = certificates.current_time()
DAY = timedelta(days=1)
CA = issuing.create_authority("test", "ecdsa-p256", 1000, NOW - 500 * DAY)
KEY = keys.generate_key("ecdsa-p256")
PROFILE = issuing.Profile("test", "one", "node", ["one.test"], 90 * DAY)
WANTED = checks.Wanted("node", ["one.test"], "ecdsa-p256", 30 * DAY)


def leaf(at=NOW, signer=CA, **changes):
    return signer.sign(KEY.public_key(), replace(PROFILE, **changes), at)


def check_certificate(certificate, wanted=WANTED, now=NOW):
    return checks.check_certificate([certificate], KEY.public_key(), CA.chain, wanted, now)


def pem(*items):
    return certificates.encode_certificates(items)


def test_a_sound_pair_passes_with_its_chain_and_from_one_file():
    both = keys.encode_key(KEY) + pem(leaf(), *CA.chain)
    checks.check_pair(both, both, where="here")


@pytest.mark.parametrize(
    ("certificate", "key", "words"),
    [
        (pem(leaf()), keys.encode_key(keys.generate_key("rsa-2048")), "does not match"),
        (pem(leaf(NOW - 91 * DAY)), keys.encode_key(KEY), "expired at"),
        (pem(leaf(NOW + DAY)), keys.encode_key(KEY), "not valid until"),
        (b"", keys.encode_key(KEY), "no certificate"),
        (pem(leaf()), b"", "no PEM private key"),
    ],
    ids=["mismatch", "expired", "future", "no certificate", "no key"],
)
def test_a_pair_that_would_serve_nobody_is_refused(certificate, key, words):
    with pytest.raises(KeyfleetError, match=f"here.*{words}"):
        checks.check_pair(certificate, key, where="here")


def test_the_name_of_a_trusted_ca_is_not_its_signature():
    impostor = issuing.Signer(CA.chain, keys.generate_key("ecdsa-p256"))
    assert check_certificate(leaf()).fault is None
    assert "chain is broken" in check_certificate(leaf(signer=impostor)).fault


@pytest.mark.parametrize(("has", "needs"), [("node", "client"), ("client", "node")])
def test_usages_are_not_interchangeable(has, needs):
    assert "clientAuth" in check_certificate(leaf(usage=has), replace(WANTED, usage=needs)).fault


@pytest.mark.parametrize(("issued", "today", "due"), [(0, 59, False), (0, 60, True), (450, 499, False)])
def test_renewal_is_due_in_the_window_unless_the_ca_ends_as_soon(issued, today, due):
    reason = check_certificate(leaf(NOW + issued * DAY), now=NOW + today * DAY).reason
    assert bool(reason) == due


@pytest.mark.parametrize(("life", "today", "due"), [(6, 3, False), (6, 5, True), (30, 19, False), (90, 61, True)])
def test_a_short_life_from_an_outside_issuer_is_renewed_at_two_thirds(life, today, due):
    assert (
        bool(check_certificate(leaf(lifetime=life * DAY), replace(WANTED, exact=False), NOW + today * DAY).reason)
        == due
    )


def test_a_bundle_may_have_text_and_repeats_but_no_truncated_block():
    bundle = b"\xef\xbb\xbfa comment\n" + pem(*CA.chain, *CA.chain).replace(b"\n", b"\r\n")
    assert certificates.parse_certificates(bundle) == CA.chain
    assert certificates.parse_certificates(bundle[:-40]) == []


@pytest.mark.filterwarnings("ignore")
@given(st.integers(0, 10**4), st.integers(1, 255))
def test_a_certificate_with_an_altered_byte_is_never_found_sound(position, mask):
    der = bytearray(ssl.PEM_cert_to_DER_cert(pem(original := leaf()).decode()))
    der[der.index(original.tbs_certificate_bytes) + position % len(original.tbs_certificate_bytes)] ^= mask
    for altered in certificates.parse_certificates(ssl.DER_cert_to_PEM_cert(bytes(der)).encode()):
        assert check_certificate(altered).fault


@given(st.binary(max_size=300))
def test_noise_is_no_key_and_no_request(noise):
    def armoured(label):
        return f"-----BEGIN {label}-----\n{base64.b64encode(noise).decode()}\n-----END {label}-----\n"

    assert keys.parse_key(armoured("PRIVATE KEY").encode()) is None
    with pytest.raises(KeyfleetError):
        issuing.requested_key(armoured("CERTIFICATE REQUEST"), where="csr")


@given(st.lists(st.text("aZ09_-.", max_size=12) | st.ip_addresses().map(str)), st.text(min_size=1, max_size=90))
def test_names_survive_a_certificate_and_any_label_fits_its_subject(texts, label):
    names = normalise_names(filter(is_valid_name, texts))
    (parsed,) = certificates.parse_certificates(pem(leaf(names=names, name=label)))
    assert certificates.names_of(parsed) == names
    assert not parsed.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
