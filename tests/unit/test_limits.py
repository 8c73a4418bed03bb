"""Input at each limit works, and one step past it is refused, in a process whose memory and time are capped."""

import dataclasses
import functools
import json
import os
import re
import types
from pathlib import Path

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from ansible_collections.keyfleet.valkey.plugins.module_utils import _limits as limits
from ansible_collections.keyfleet.valkey.plugins.module_utils._acl import aclfile, lines
from ansible_collections.keyfleet.valkey.plugins.module_utils._acl.declared import parse_user, parse_users
from ansible_collections.keyfleet.valkey.plugins.module_utils._config import declared, document, stored, values
from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from ansible_collections.keyfleet.valkey.plugins.module_utils._login import Login
from ansible_collections.keyfleet.valkey.plugins.module_utils._node.record import read_record
from ansible_collections.keyfleet.valkey.plugins.module_utils._pki.authorities import Authority, State
from ansible_collections.keyfleet.valkey.plugins.module_utils._pki.certificates import current_time
from ansible_collections.keyfleet.valkey.plugins.module_utils._pki.clients import Entry
from ansible_collections.keyfleet.valkey.plugins.module_utils._pki.material import read_certificates, read_key
from ansible_collections.keyfleet.valkey.plugins.module_utils._pki.revoking import read_revoked, record_revoked
from ansible_collections.keyfleet.valkey.plugins.module_utils._pki.rounds import rounds_in
from ansible_collections.keyfleet.valkey.plugins.module_utils._store.ledger import Ledger
from ansible_collections.keyfleet.valkey.plugins.module_utils._store.passphrases import Passphrases
from ansible_collections.keyfleet.valkey.plugins.module_utils._store.rotation import Secret
from ansible_collections.keyfleet.valkey.plugins.module_utils._store.store import Store
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory.host import VariablesError
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory.reading import Reader
from tests.support.capped import MEMORY, capped
from tests.support.declare import accepted
from tests.support.modules import fail
from tests.support.pki import authority
from tools.collection import ROOT

AT_SECONDS, PAST_SECONDS = 20, 5
LIMITS = {name: value for name, value in vars(limits).items() if isinstance(value, limits.Limit)}
CA = authority("root")
CASES = {}


def case(limit):
    """Registers a function that uses an input of the amount that it is given."""
    return lambda function: CASES.setdefault(function.__name__, (limit, function))[1]


def role(**variables):
    try:
        accepted(**variables)
    except VariablesError as error:
        raise KeyfleetError(str(error)) from None


def role_user(**options):
    role(acl_users=[{"name": "app", "passwords": ["p" * 32], **options}])


def filled(size, pieces):
    """Return a text of exactly this size, of as many of the pieces as fit."""
    return "".join(pieces)[:size].rpartition(" ")[0].ljust(size)


def users(count):
    return [{"name": f"u{n}", "passwords": [f"{n:032}"], "rules": f"~u{n}:* +@read -@admin"} for n in range(count)]


def load(work, text):
    (work / "main.conf").write_text(text)
    return document.load(work / "main.conf")


@case("USERS")
def users_in_a_role(count, work):
    role(acl_users=users(count - 1))


@case("USERS")
def users_as_lines_of_both_files(count, work):
    parsed = parse_users(users(count))
    assert len(aclfile.edit_file(work / "acl", parsed, owner=None, check_mode=False)) == count
    edits = [lines.edit_for(user.name, user.wanted.words()) for user in parsed]
    found = load(work, "".join(f"user {user.name} off\n" for user in parsed))
    assert document.render(found, edits).count(b" on ") == count


@case("USER_LINES")
def all_lines(size, work):
    shell = len("user u000 on nopass ~ resetchannels -@all\n")
    sizes = [min(2**15, size - start) for start in range(0, size - 1, 2**15)]
    sizes[-1] += size - sum(sizes)
    entries = [{"name": f"u{n:03}", "nopass": True, "rules": "~" + "k" * (one - shell)} for n, one in enumerate(sizes)]
    aclfile.edit_file(work / "acl", parse_users(entries), owner=None, check_mode=False)
    assert (work / "acl").stat().st_size == size


@case("USER_NAME")
def name(size, work):
    role_user(name="n" * size)


@case("RULES")
def commands(size, work):
    role_user(rules=filled(size, (f"+c{n:x}|a " for n in range(size))))


@case("RULES")
def one_selector(size, work):
    role_user(rules="(" + filled(size - 2, (f"~{n:x} " for n in range(size))) + ")")


@case("RULES")
def proofs(size, work):
    role_user(can=["GET " + "k" * (size - 4)])


@case("SELECTORS")
def selectors(count, work):
    role_user(rules=[f"(~{n} +get)" for n in range(count)])


@case("PASSWORDS")
def hashes(count, work):
    parse_user({"name": "app", "password_hashes": [f"{n:064}" for n in range(count)]})


@case("PASSWORD")
def password(size, work):
    parse_user({"name": "app", "passwords": "p" * size})


@case("PASSWORD")
def password_of_a_system_account(size, work):
    role(topology_mode="replication", acl_replication_passwords="p" * size)


@case("SETTINGS")
def settings_in_a_long_file(count, work):
    settings = declared.parse_settings({f"module.s{n}": "1" for n in range(count)})
    found = load(work, "hz 10\n" * 50_000)
    assert document.render(found, [stored.edit_for(found, *each) for each in settings.items()]).count(b".s") == count


@case("VALUE")
def value(size, work):
    text = ("00 " * size)[: size - 1] + "0"
    assert values.expectation("latency-tracking-info-percentiles", text[:-1] + "x")
    role(server_settings={"latency-tracking-info-percentiles": text})


@case("VARIABLE_TEXT")
def variable_as_text(size, work):
    role(acl_users=json.dumps(users(1000)).ljust(size))


@case("FILE")
def configuration_with_an_include(size, work):
    line = "save " + "1 1 " * 30 + "\n"
    (work / "more").write_text(line * (size // len(line) - 1))
    found = load(work, "include more\n".ljust(size - (work / "more").stat().st_size))
    assert not values.satisfies("save", stored.effective(found.entries)["save"], "1 1")


@case("FILE")
def acl_file(size, work):
    text = "".join(f"user u{n:05} on #{n:064} ~{'k' * 150} &c +@read (~b +set)\n" for n in range(size // 256))
    (work / "acl").write_text(text.ljust(size))
    assert all(user.readable for user in aclfile.read_users(work / "acl").values())


@case("FILE")
def record_of_empty_lists(size, work):
    (work / "node.json").write_text(('{"format":1,"a":[' + "[]," * (size // 3 - 10) + "0]}").ljust(size))
    assert read_record(work) == {}


@case("FILE")
def store_as_it_would_be_written(size, work):
    store = Store(work, Passphrases({"kdf": None}))
    Ledger(store).save({"a": Secret("p")}, {})
    Ledger(store).save({"a": Secret("p" * (size - (work / "secrets.json").stat().st_size + 1))}, {})
    assert Ledger(store).entries


@case("LINES")
def directories(count, work):
    load(work, "dir .\n" * count)


@case("LINES")
def acl_file_as_it_would_be_written(count, work):
    (work / "acl").write_text("\n" * (count - 1))
    aclfile.edit_file(work / "acl", parse_users(users(1)), owner=None, check_mode=False)


@case("LINE")
def quoted_word(size, work):
    assert len(load(work, 'a "' + "b" * (size - 4) + '"').last("a")[0]) == size - 4


@case("LINE")
def word_of_many_pieces(size, work):
    load(work, ("a " + "b''" * (size // 3 - 1)).ljust(size))


@case("INCLUDES")
def matches(count, work):
    for number in range(count):
        (work / f"{number}.part").write_text("hz 1\n")
    assert len(load(work, "include *.part").named("hz")) == count


@case("INCLUDE_DEPTH")
def chain(depth, work):
    for number in range(1, depth + 1):
        (work / str(number)).write_text(f"include {number + 1}\n" if number < depth else "")
    load(work, "include 1")


@case("GLOB_NAMES")
def names(count, work):
    for number in range(98):
        (work / str(number)).touch()
    # The first kind of line counts the directory and its 99 files, and the second only one name.
    load(work, "include *.none\n" * (count // 100) + "include none/*\n" * (count % 100))


@case("PATH")
def path(size, work):
    load(work, "include " + ("*a" * size)[:size])


@case("CERTIFICATES")
def certificates(count, work):
    role(tls_trusted_cas=["".join(authority(f"ca{number}").pem for number in range(count))])


@case("BUNDLE")
def bundle(size, work):
    assert read_certificates(CA.pem.ljust(size).encode(), where="it") == [CA.certificate]


@case("BUNDLE")
def signing_request(size, work):
    with pytest.raises(KeyfleetError) as refusal:
        role(client_csr="-----BEGIN ".ljust(size, "A"), acl_username="app")
    if "holds no signing request" not in str(refusal.value):
        raise refusal.value


@case("REVOCATIONS")
def revocations(count, work):
    state = State((Authority("outside", (CA.certificate,)),))
    entry = Entry.of("laptop", "here", [CA.certificate] * 2, state.authorities[0])
    entries = [dataclasses.replace(entry, serial=str(number)) for number in range(count)]
    record_revoked(types.SimpleNamespace(path=work), entries, state, current_time())
    assert len(read_revoked(types.SimpleNamespace(path=work), current_time())) == count


@case("KEYS")
def keys(count, work):
    read_key((CA.key_pem() * count).encode(), where="it")


@case("ROUNDS")
def key_derivation(count, work):
    """The count of a sound key is changed, so that all the work is done and the passphrase then fails."""
    cipher = serialization.PrivateFormat.PKCS12.encryption_builder().kdf_rounds(2**16)
    cipher = cipher.key_cert_algorithm(pkcs12.PBES.PBESv2SHA256AndAES256CBC).build(b"pass")
    archive = pkcs12.serialize_key_and_certificates(b"a", CA.key, None, None, cipher)
    others = rounds_in(archive) - 2**16
    assert others in (1, 2048, 2**16)
    changed = archive.replace(b"\x02\x03\x01\x00\x00", b"\x02\x03" + (count - others).to_bytes(3, "big"), 1)
    with pytest.raises(KeyfleetError) as refusal:
        read_key(changed, where="it", passphrase="pass")
    if "does not open" not in str(refusal.value):
        raise refusal.value


@pytest.fixture(scope="module", autouse=True)
def _templates_compiled_once():
    accepted()


@pytest.mark.parametrize("name", CASES)
def test_input_at_the_limit_works(name, work):
    limit, use = CASES[name]
    assert capped(lambda: use(LIMITS[limit].most, work), AT_SECONDS) == ("result", None)


@pytest.mark.parametrize("name", CASES)
def test_input_past_the_limit_is_refused(name, work):
    limit, use = CASES[name]
    outcome, message = capped(lambda: use(LIMITS[limit].most + 1, work), PAST_SECONDS)
    assert outcome == "refused"
    assert str(LIMITS[limit]) in message
    assert len(message) < 400


def test_json_may_be_nested_up_to_the_limit(work):
    def read(depth):
        (work / "node.json").write_text('{"format":1,"a":' + "[" * (depth - 1) + "]" * (depth - 1) + "}")
        return capped(lambda: read_record(work), PAST_SECONDS)

    assert read(limits.JSON_DEPTH.most) == ("result", {})
    assert all("is damaged" in read(depth)[1] for depth in (limits.JSON_DEPTH.most + 1, 1_000_000))


def module(name, /, **options):
    raise KeyfleetError(fail(name, **options)["msg"])


def read_on_the_controller(path):
    return Reader(Templar(DataLoader()), DataLoader(), {"inventory_hostname": "a"}).read_file(str(path))


READERS = {
    "main.conf": document.load,
    "included": lambda path: load(path.parent, "include inc*"),
    "users.acl": aclfile.read_users,
    "node.json": lambda path: read_record(path.parent),
    "password": lambda path: Login(password_file=str(path)).read_password(),
    "on-the-controller.pem": read_on_the_controller,
    "ca.json": lambda path: module("valkey_tls_pki", path=path.parent, create=True),
    "secrets.json": lambda path: module("valkey_secret", path=path.parent, name="a", generate=True),
    "manifest.json": lambda path: module("valkey_tls_node", path=path.parent, trust=CA.pem, names=["a"]),
}


def endless(path):
    path.symlink_to("/dev/zero")


def sparse(path):
    path.touch()
    os.truncate(path, 64 * MEMORY)


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize(
    ("make", "fault"),
    [
        (sparse, "is larger than"),
        (os.mkfifo, "is a device"),
        (endless, "is a device"),
    ],
    ids=["huge", "pipe", "endless"],
)
def test_a_huge_or_endless_file_is_refused_unread(name, make, fault, work):
    make(work / name)
    outcome, message = capped(functools.partial(READERS[name], work / name), PAST_SECONDS)
    assert outcome == "refused"
    assert f"{work / name} {fault}" in message


def doubling_includes(work):
    for number in range(15):
        (work / str(number)).write_text(f"include {number + 1}\n" * 8 if number < 14 else "")
    load(work, "include 0")


def doubling_pattern(work):
    for number in range(8):
        (work / str(number)).symlink_to(".")
    load(work, "include " + "*/" * 30 + "none")


def doubling_aliases(work):
    levels = [f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}" for n in range(1, 60)]
    role(server_settings="\n".join(["a0: &a0 {hz: 1}", *levels]))


@pytest.mark.parametrize(
    ("use", "fault"),
    [
        (doubling_includes, str(limits.INCLUDES)),
        (doubling_pattern, str(limits.GLOB_NAMES)),
        (doubling_aliases, str(limits.VARIABLE_TEXT)),
        (lambda work: load(work, "include *.conf"), "and so itself"),
        (lambda work: load(work, "dir a\n" * 50_000), str(limits.PATH)),
    ],
)
def test_small_input_that_stands_for_much_is_refused(use, fault, work):
    outcome, message = capped(lambda: use(work), PAST_SECONDS)
    assert outcome == "refused"
    assert fault in message


def test_the_module_refuses_too_many_users_before_it_connects(work):
    options = {"login_unix_socket": work / "none", "users": [{"name": "a"}] * (limits.USERS.most + 1)}
    assert str(limits.USERS) in capped(lambda: module("valkey_acl_user", **options), AT_SECONDS)[1]


def test_the_manual_states_every_limit_and_each_is_tried():
    page = Path(ROOT, "docs/limits.md").read_text()
    rows = re.findall(r"^\| [^|]+ \| ([^|]+) \| `(\w+)` \|$", page, re.M)
    assert {name: amount for amount, name in rows} == {name: str(limit) for name, limit in LIMITS.items()}
    assert {"JSON_DEPTH", *(limit for limit, _use in CASES.values())} == set(LIMITS)
    assert all(each in page for each in (f"{MEMORY // 2**20} MiB", f"{AT_SECONDS} s", f"{PAST_SECONDS} s"))
