import grp
import json
import os
from pathlib import Path

import pytest
from cryptography import x509

from ansible_collections.keyfleet.valkey.plugins.module_utils._pki.manifest import installed
from tests.support.modules import fail, run
from tests.support.pki import NAMES, mode, sign, snapshot

NODE = "valkey_tls_node"


@pytest.fixture
def pki(work):
    return run("valkey_tls_pki", path=work / "store", create=True)


@pytest.fixture
def node(work, pki):
    return {"path": work / "tls", "names": NAMES, "trust": pki["trust"]}


def issue(node, **install):
    csr = run(NODE, **node)["csr"]
    certificate = sign(node["path"].parent / "store", csr, names=node["names"], usage=node.get("usage", "node"))
    return run(NODE, **{**node, **install}, certificate=certificate)


def paths(files):
    return list(filter(None, files.values()))


def public_key(csr):
    return x509.load_pem_x509_csr(csr.encode()).public_key().public_numbers()


def test_a_rehearsal_on_a_bare_host_reports_and_writes_nothing(work):
    result = run(NODE, check=True, path=work / "tls", names=NAMES, owner="no-such-user", group="no-such-group")
    assert (result["changed"], result["needs_certificate"], result["installed_authorities"]) == (True, True, [])
    assert "csr" not in result
    assert result["files"] == dict.fromkeys(("certificate", "key", "trust", "client_certificate", "client_key"))
    assert "no-such-group" in fail(NODE, path=work / "tls", group="no-such-group")["msg"]
    assert installed(work / "tls") is None
    assert not list(work.iterdir())


def test_a_request_is_for_the_same_key_until_it_is_installed(node, pki):
    first, second = run(NODE, **node), run(NODE, **node)
    assert (first["changed"], second["changed"]) == (True, False)
    assert (first["installed_authorities"], second["installed_authorities"]) == ([], [pki["ca"]["fingerprint"]])
    assert public_key(first["csr"]) == public_key(second["csr"])
    assert public_key(run(NODE, **node, key_type="rsa-2048")["csr"]).n.bit_length() == 2048


def test_installing_is_predicted_and_happens_once(work, node, pki):
    path = node["path"]
    certificate = sign(work / "store", run(NODE, **node)["csr"])
    before = snapshot(work)
    predicted = run(NODE, check=True, **node, certificate=certificate)
    assert snapshot(work) == before
    result = run(NODE, **node, certificate=certificate)
    assert result == predicted
    assert (result["changed"], result["rewritten"], result["certificate"]["names"]) == (True, False, NAMES)
    assert "PRIVATE" not in json.dumps(result)
    root = {name: pki["ca"][name] for name in ("fingerprint", "certificate")}
    trusted = {"authorities": [root["fingerprint"]], "trust": root["certificate"]}
    assert installed(path) == {**trusted, "files": result["files"], "root": root}
    assert {str((path / link).resolve()) for link in ("node.crt", "node.key", "ca.crt")} == {*paths(result["files"])}
    assert (mode(path), mode(path / "node.key"), len(list(path.iterdir()))) == (0o700, 0o600, 7)
    before = snapshot(work)
    for again in ({**node, "certificate": certificate}, node, {"path": path}):
        assert not run(NODE, **again)["changed"]
    assert snapshot(work) == before


def test_owner_and_group_are_applied_and_mended(node):
    uid, gid = (1, 1) if os.getuid() == 0 else (os.getuid(), os.getgid())
    node.update(owner=str(uid), group=grp.getgrgid(gid).gr_name)
    key = Path(issue(node)["files"]["key"])
    key.chmod(0o666)
    node["path"].chmod(0o777)
    result = run(NODE, **node)
    assert (result["changed"], result["needs_certificate"], result["rewritten"]) == (True, False, False)
    assert (mode(node["path"]), mode(key)) == (0o750, 0o640)
    assert {(path.stat().st_uid, path.stat().st_gid) for path in (key, node["path"])} == {(uid, gid)}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"names": ["new.test"]}, "names"),
        ({"key_type": "rsa-2048"}, "key type"),
        ({"renew_before_days": 90}, "within 90 days"),
    ],
)
def test_renewal_has_a_new_key_and_leaves_the_present_pair_in_place(node, change, words):
    files = issue(node)["files"]
    result = run(NODE, **{**node, **change})
    assert words in result["reason"]
    assert result["files"] == files
    assert issue({**node, **change})["files"]["key"] != files["key"]


@pytest.mark.parametrize("kind", ["certificate", "key"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_text(path.read_text() + "# altered\n")])
def test_a_lost_or_altered_file_is_replaced(node, kind, harm):
    harm(Path(issue(node)["files"][kind]))
    assert f"the {kind} is missing, damaged or altered" == run(NODE, check=True, **node)["reason"]
    issue(node)
    assert not run(NODE, **node)["changed"]


def test_trust_and_links_are_mended_even_without_trust(node):
    path = node["path"]
    trust = Path(issue(node)["files"]["trust"])
    trust.write_text("altered")
    (path / "node.crt").unlink()
    (path / "node.crt").write_text("no link")
    for check in (True, False):
        result = run(NODE, check=check, path=path)
        assert (result["changed"], result["rewritten"], result["needs_certificate"]) == (True, True, False)
    assert trust.read_text() == node["trust"]
    assert (path / "node.crt").is_symlink()


def test_new_trust_has_a_new_name_and_needs_a_certificate_only_without_the_issuer(work, node, pki):
    before = issue(node)["files"]
    other = run("valkey_tls_pki", path=work / "other", create=True)["trust"]
    both = run(NODE, **{**node, "trust": node["trust"] + other})
    assert (both["needs_certificate"], both["rewritten"]) == (False, False)
    assert both["installed_authorities"] == [pki["ca"]["fingerprint"]]
    assert both["files"]["trust"] != before["trust"]
    assert Path(before["trust"]).exists()
    assert "not issued by a trusted CA" in run(NODE, **{**node, "trust": other})["reason"]


def test_an_install_prunes_older_files_but_not_the_kept_or_the_foreign(node):
    first = issue(node)["files"]
    (node["path"] / "notes.crt").touch()
    second = issue({**node, "names": ["two.test"]}, keep=[first["certificate"], node["path"] / "node.key"])["files"]
    assert all(Path(path).exists() for path in paths(first))
    issue({**node, "names": ["three.test"]}, keep=paths(second))
    assert [Path(files["key"]).exists() for files in (first, second)] == [False, True]
    assert (node["path"] / "notes.crt").exists()


def test_a_key_left_pending_after_its_install_is_not_used_again(node):
    key = Path(issue(node)["files"]["key"])
    (node["path"] / "node.pending.key").write_bytes(key.read_bytes())
    assert issue({**node, "names": ["new.test"]})["files"]["key"] != str(key)


def test_an_unfit_certificate_is_refused_and_nothing_is_touched(work, node):
    store = work / "store"
    run("valkey_tls_pki", path=work / "other", create=True)
    csr = run(NODE, **node)["csr"]
    unfit = {
        "does not match a key": sign(store, run(NODE, path=work / "elsewhere")["csr"]),
        "not issued by a trusted CA": sign(work / "other", csr),
        "a node needs both": sign(store, csr, usage="client"),
        "names are [other.test]": sign(store, csr, names=["other.test"]),
        "several keys": sign(store, csr) + sign(store, run(NODE, path=work / "elsewhere")["csr"]),
        "no certificate": "node.crt",
    }
    before = snapshot(work)
    for words, certificate in unfit.items():
        assert words in fail(NODE, **node, certificate=certificate)["msg"]
    assert "Give trust" in fail(NODE, path=work / "elsewhere", certificate=sign(store, csr))["msg"]
    assert "trust holds no certificate" in fail(NODE, path=work / "new", trust="")["msg"]
    assert snapshot(work) == before


@pytest.mark.parametrize(("old", "new"), [("{", ""), ('"node-', '"../node-'), ("BEGIN", "")])
def test_a_damaged_manifest_is_not_taken_for_a_host_without_a_ca(node, old, new):
    issue(node)
    manifest = node["path"] / "manifest.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    assert "damaged" in fail(NODE, **node)["msg"]


def test_a_client_has_plain_files(node, pki):
    node.update(usage="client", names=[])
    path = node["path"]
    issue(node)
    assert sorted(each.name for each in path.iterdir()) == [".gitignore", "ca.crt", "client.crt", "client.key"]
    assert mode(path / "client.key") == 0o600
    again = run(NODE, **node)
    assert (again["changed"], again["installed_authorities"]) == (False, [pki["ca"]["fingerprint"]])
    assert issue({**node, "renew_before_days": 90})["rewritten"]
    assert "Remove keep" in fail(NODE, **node, keep=[path / "ca.crt"])["msg"]


def test_a_client_leaves_an_existing_directory_as_it_was_and_stays_out_of_a_servers(work, node):
    work.chmod(0o755)
    run(NODE, path=work, usage="client")
    assert (mode(work), (work / ".gitignore").exists()) == (0o755, False)
    issue(node)
    assert "its own directory" in fail(NODE, **node, usage="client")["msg"]
