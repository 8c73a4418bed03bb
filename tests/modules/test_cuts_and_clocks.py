"""Files that were cut short, and hosts whose clocks are wrong."""

import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from cryptography import x509

from ansible_collections.keyfleet.valkey.plugins.module_utils._config import material
from ansible_collections.keyfleet.valkey.plugins.module_utils._node.certificate import keep_certificate
from ansible_collections.keyfleet.valkey.plugins.module_utils._node.footprint import Footprint
from ansible_collections.keyfleet.valkey.plugins.module_utils._pki import certificates, node_task
from tests.support import fault_cases as cases
from tests.support.faults import scene_of
from tests.support.modules import fail, run
from tests.support.pki import snapshot


def cuts(path, count=4):
    """Leave the file at several lengths in turn, from none to all but its last two bytes."""
    whole = path.read_bytes()
    for length in [*range(0, len(whole) - 2, len(whole) // count), len(whole) - 2]:
        path.write_bytes(whole[:length])
        yield whole


@pytest.mark.parametrize("name", ["ca.json", "secrets.json", "clients.json"])
def test_a_cut_store_file_is_refused_and_never_replaced(name):
    with scene_of(cases.store_created) as scene:
        store = scene.options["path"]
        secret = {"path": store, "name": "app", "generate": True}
        run(scene.module, **scene.options)
        run("valkey_secret", **secret)
        for _ in cuts(store / name, 25):
            before = snapshot(scene.work)
            assert "Restore it" in fail(scene.module, **scene.options)["msg"]
            if name != "clients.json":
                assert f"{store / name} is damaged" in fail("valkey_secret", **secret)["msg"]
            assert snapshot(scene.work) == before


def test_cut_copies_and_bundles_are_repaired():
    with scene_of(cases.store_created) as scene:
        run(scene.module, **scene.options)
        for name in ("store/ca.crt", "bundle/ca.crt", "bundle/client.crt", "bundle/client.key"):
            for whole in cuts(scene.work / name):
                assert run(scene.module, **scene.options)["changed"]
                assert "client" in name or (scene.work / name).read_bytes() == whole
                scene.done()


def test_a_node_s_cut_tls_files_are_repaired_or_issued_again():
    with scene_of(cases.make_store) as scene:
        trust = (scene.work / "store/ca.crt").read_text()
        options = cases.request(scene, trust)
        files = run("valkey_tls_node", **options)["files"]
        for whole in cuts(Path(files["trust"])):
            assert run("valkey_tls_node", **options)["rewritten"]
            assert Path(files["trust"]).read_bytes() == whole
        for kind in ("certificate", "key"):
            Path(files[kind]).write_bytes(Path(files[kind]).read_bytes()[:100])
            files = run("valkey_tls_node", **cases.request(scene, trust))["files"]
            cases.is_pair(files["certificate"], files["key"])


def test_a_cut_password_never_becomes_the_operator_s():
    with scene_of(lambda _: None) as scene:
        node = cases.make_node(scene)
        node.run()
        for name in ("operator.password", "cli", "node.json"):
            for whole in cuts(node.home / name):
                assert node.run()["changed"]
                assert len((node.home / name).read_bytes()) == len(whole)
        node.server.start()
        assert node.call("PING") == "PONG"


def test_the_operator_s_certificate_is_made_again_if_cut_and_outlasts_a_clock_that_was_ahead(work, monkeypatch):
    now = datetime.now(timezone.utc)
    monkeypatch.setattr(certificates, "current_time", lambda: now + timedelta(days=365))
    keep_certificate(Footprint((0, 0), check_mode=False), work)
    for name in ("operator.crt", "operator.key"):
        for _ in cuts(work / name):
            keep_certificate(Footprint((0, 0), check_mode=False), work)
            cases.is_pair(work / "operator.crt", work / "operator.key")
    assert certificates.date_fault(x509.load_pem_x509_certificate((work / "operator.crt").read_bytes()), now) is None


@pytest.mark.parametrize(
    ("minutes", "works"),
    [(-5, True), (5, True), (3 * 1440, True), *((each, False) for each in (-15, -4320, -525600, 70 * 1440, 525600))],
)
def test_a_node_s_wrong_clock_does_no_harm_or_is_named(monkeypatch, minutes, works):
    with scene_of(cases.make_store) as scene:
        trust = (scene.work / "store/ca.crt").read_text()
        options = cases.request(scene, trust)
        files = run("valkey_tls_node", **options)["files"]
        wrong = certificates.current_time() + timedelta(minutes=minutes)
        monkeypatch.setattr(node_task, "current_time", lambda: wrong)
        assert run("valkey_tls_node", **{**options, "certificate": None})["needs_certificate"] != works
        if not works:
            message = fail("valkey_tls_node", **cases.request(scene, trust))["msg"]
            assert f"this host's clock, which reads {certificates.format_time(wrong)}" in message
        assert str((scene.work / "tls/node.crt").resolve()) == files["certificate"]


def test_files_from_a_clock_that_was_ahead_do_not_restart_a_sentinel_for_ever(monkeypatch):
    with scene_of(lambda _: None) as scene:
        server = scene.server(extra=f"{cases.tls_lines(scene)}tls-replication yes\n", arguments=["--sentinel"]).start()
        monkeypatch.setattr(material, "last_change", lambda _: time.time() + 86400)
        assert not run("valkey_sentinel", **server.login, path=server.conf, name="cache")["restart_required"]
