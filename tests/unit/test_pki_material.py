"""Files as people have them, and the chains in them."""

import base64
import contextlib
import textwrap

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from ansible_collections.keyfleet.valkey.plugins.module_utils._pki.chains import build_chain, pick_leaf, roots_of
from ansible_collections.keyfleet.valkey.plugins.module_utils._pki.material import (
    read_certificates,
    read_key,
    read_request,
)
from tests.support.pki import Party, authority, company, leaf, openssl, pems

ROOT, MIDDLE, ISSUING = company()
LEAF = leaf(ISSUING)
CHAIN = [party.certificate for party in (LEAF, ISSUING, MIDDLE, ROOT)]
RSA = rsa.generate_private_key(65537, 2048)
SAVED_AS = {
    "CRLF and a BOM": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16, big end first": lambda text: text.encode("utf-16-be"),
    "indented, amid text": lambda text: f"0 Schlüssel\n{textwrap.indent(text, '    ')}end".encode("latin-1"),
    "folded": lambda text: text.replace("\n", " ").encode(),
    "escaped": lambda text: text.replace("\n", "\\n").encode(),
    "base64": lambda text: base64.encodebytes(text.encode()),
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The content of the files that OpenSSL makes of the leaf."""
    home = tmp_path_factory.mktemp("forms")
    (home / "all").write_text(LEAF.key_pem() + pems(LEAF, ISSUING, MIDDLE, ROOT))
    commands = {
        "certificate.der": "x509 -in {} -outform DER",
        "trusted.pem": "x509 -in {} -addreject serverAuth -trustout",
        "chain.p7b": "crl2pkcs7 -nocrl -certfile {} -outform DER",
        "chain.p7c": "crl2pkcs7 -nocrl -certfile {}",
        "locked.p12": "pkcs12 -export -in {} -passout pass:secret",
        "open.p12": "pkcs12 -export -in {} -passout pass:",
        "key.der": "pkey -in {} -outform DER",
        "locked.der": "pkcs8 -topk8 -in {} -outform DER -passout pass:secret",
        "locked.pem": "pkcs8 -topk8 -in {} -passout pass:secret",
        "legacy.pem": "ec -in {} -aes256 -passout pass:secret",
        "request.der": "req -new -key {} -subj /CN=a -outform DER",
    }
    for name, command in commands.items():
        openssl(*command.format(home / "all").split(), "-out", home / name)
    return {path.name: path.read_bytes() for path in home.iterdir()}


def is_the_key(key):
    return key.public_key() == LEAF.key.public_key()


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_pem_is_read_however_it_was_saved(exported, save):
    data = save(exported["legacy.pem"].decode() + pems(LEAF, ISSUING, LEAF))
    assert read_certificates(data, where="here") == CHAIN[:2]
    assert is_the_key(read_key(data, where="here", passphrase="secret"))


@pytest.mark.parametrize("wrap", [bytes, base64.b64encode])
def test_binary_forms_are_read_as_they_are_and_in_base64(exported, wrap):
    assert read_certificates(wrap(exported["certificate.der"]), where="here") == CHAIN[:1]
    for name in ("chain.p7b", "chain.p7c", "locked.p12", "open.p12"):
        assert set(read_certificates(wrap(exported[name]), where="here", passphrase="secret")) == set(CHAIN)
    for name in ("key.der", "locked.der", "locked.pem", "locked.p12", "open.p12"):
        assert is_the_key(read_key(wrap(exported[name]), where="here", passphrase="secret"))
    request = read_request(wrap(exported["request.der"]), where="here")
    assert read_request(f"text\n{request}".replace("CERTIFICATE", "NEW CERTIFICATE").encode(), where="here") == request


@pytest.mark.parametrize("name", ["locked.p12", "locked.der", "locked.pem", "legacy.pem"])
def test_a_missing_passphrase_is_told_from_a_wrong_one(exported, name):
    for passphrase, words in [(None, "no passphrase was given"), ("wrong", "does not open here")]:
        with pytest.raises(KeyfleetError, match=words):
            read_key(exported[name], where="here", passphrase=passphrase)


def test_the_wrong_thing_is_named(exported):
    weak = Party(None, ec.generate_private_key(ec.SECP256K1())).key_pem()
    for read, data, words in [
        (read_certificates, exported["locked.pem"], "no certificate, but a private key"),
        (read_certificates, exported["key.der"], "no certificate, but a private key"),
        (read_certificates, exported["request.der"], "but a signing request"),
        (read_certificates, exported["trusted.pem"], "limits on trust"),
        (read_certificates, pems(LEAF, ROOT)[:-40].encode(), "cut short"),
        (read_certificates, pems(LEAF, ROOT)[:40].encode() + ROOT.pem.encode(), "cut short"),
        (read_certificates, b"/etc/ssl/node.crt", "not a file's name"),
        (read_certificates, bytes(4 * 2**20 + 1), "larger than 4 MiB"),
        (read_key, exported["certificate.der"], "no private key, but a certificate"),
        (read_key, (LEAF.key_pem() + ROOT.key_pem()).encode(), "several private keys"),
        (read_key, weak.encode(), "weak or unusual"),
        (read_request, LEAF.pem.encode(), "no signing request, but a certificate"),
    ]:
        with pytest.raises(KeyfleetError, match=f"^here.*{words}"):
            read(data, where="here")


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["all", "certificate.der", "chain.p7b", "open.p12", "key.der", "request.der"]), st.data())
def test_damage_gives_a_message_and_never_a_traceback(exported, name, data):
    content = bytearray(exported[name])
    content[data.draw(st.integers(0, 10**4)) % len(content)] ^= data.draw(st.integers(1, 255))
    for read in (read_certificates, read_key, read_request):
        with contextlib.suppress(KeyfleetError):
            assert read(bytes(content), where="here")


@given(st.permutations([*CHAIN, authority("unrelated").certificate]))
def test_a_chain_is_found_in_any_order(shuffled):
    assert pick_leaf(shuffled) == pick_leaf(shuffled, LEAF.key) == CHAIN[0]
    assert build_chain(CHAIN[0], shuffled, roots_of(shuffled)) == CHAIN


@pytest.mark.parametrize(
    ("key", "signing"),
    [
        (RSA, {}),
        (RSA, {"rsa_padding": padding.PSS(padding.MGF1(hashes.SHA256()), padding.PSS.MAX_LENGTH)}),
        (ed25519.Ed25519PrivateKey.generate(), {}),
        (ec.generate_private_key(ec.SECP521R1()), {}),
    ],
)
def test_every_kind_of_signature_is_verified(key, signing):
    root = authority("root", key=key, **signing)
    own = leaf(root, **signing).certificate
    assert build_chain(own, [], [root.certificate]) == [own, root.certificate]
    der = own.public_bytes(serialization.Encoding.DER).replace(b"localhost", b"otherhost")
    with pytest.raises(KeyfleetError, match="broken"):
        build_chain(read_certificates(der, where="here")[0], [], [root.certificate])


def test_each_fault_of_a_chain_is_named():
    def again(**options):
        return authority("middle", ROOT, key=MIDDLE.key, **options)

    for middles, trust, words in [
        ([], ROOT, "lacks the certificate of 'CN=middle'"),
        ([MIDDLE], MIDDLE, "lacks the certificate of 'CN=root'"),
        ([MIDDLE, ROOT], authority("other"), "ends at 'CN=root', which is not trusted"),
        ([authority("middle", ROOT)], ROOT, "did not sign 'CN=issuing'"),
        ([again(days=(-9, -1))], ROOT, "'CN=middle' expired"),
        ([again(days=(1, 9))], ROOT, "'CN=middle' is not valid until"),
        ([again(depth=0)], ROOT, "path length of 0"),
        ([again(signs=False)], ROOT, "keyCertSign"),
        ([leaf(ROOT, "middle", key=MIDDLE.key)], ROOT, "not marked as a CA"),
    ]:
        with pytest.raises(KeyfleetError, match=words):
            build_chain(CHAIN[0], [CHAIN[1], *(each.certificate for each in middles)], [trust.certificate])
    assert build_chain(CHAIN[0], [again(days=(-9, -1)).certificate, *CHAIN], CHAIN[-1:]) == CHAIN
