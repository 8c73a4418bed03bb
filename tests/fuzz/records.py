"""Targets for the stored JSON documents. Each goes on to what uses the values, and has a maker of seeds."""

import contextlib
import functools
import json
import shutil
from dataclasses import asdict

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ansible_collections.keyfleet.valkey.plugins.module_utils._acl import overlaps, revocations
from ansible_collections.keyfleet.valkey.plugins.module_utils._clock import parse_since
from ansible_collections.keyfleet.valkey.plugins.module_utils._config import material
from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from ansible_collections.keyfleet.valkey.plugins.module_utils._node import operator, record
from ansible_collections.keyfleet.valkey.plugins.module_utils._pki import authority_task, manifest, node_task
from ansible_collections.keyfleet.valkey.plugins.module_utils._store import secret_task
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.adoption import fit, record_of
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.state import InstanceState
from tests.support.declare import accepted
from tests.support.pki import NAMES, PASSPHRASE, authority, sha
from tools.bench.generated import RECORDING

SINCE = "2026-01-31T12:00:00Z"


def call(task, path, **options):
    """Return a module's result, which must be fit to send to the controller."""
    params = {**_defaults(task), "path": str(path), **options}
    if "certificates" in options:
        params = ArgumentSpecValidator(task.SPEC).validate({"path": str(path), **options}).validated_parameters
    return sendable(task.run(params, False))


@functools.cache
def _defaults(task):
    return ArgumentSpecValidator(task.SPEC).validate({"path": "/"}).validated_parameters


def sendable(result):
    json.dumps(result, ensure_ascii=False, allow_nan=False).encode()
    return result


def _only(work, name, data):
    store = work / "store"
    shutil.rmtree(store, ignore_errors=True)
    store.mkdir()
    (store / name).write_bytes(data)
    return store


def _client(work):
    return [{"name": "app", "usage": "client", "dest": str(work / "app")}]


def _is_text(value):
    return value is None or isinstance(value, str)


def authority_seeds(work):
    for number, sealing in enumerate([{}, {"passphrase": PASSPHRASE}]):
        for step in (None, "add", "ready"):
            call(authority_task, work / f"ca{number}", create=step is None, step=step, **sealing)
            yield (work / f"ca{number}/ca.json").read_bytes()
    for issuer, options in {"intermediate": {}, "outside": {"issuer_chain": authority("root").pem}}.items():
        call(authority_task, work / issuer, create=True, issuer=issuer, **options)
        yield (work / issuer / "ca.json").read_bytes()


def authorities(data, work):
    store = _only(work, "ca.json", data)
    assert _is_text((call(authority_task, store)["rotation"] or {}).get("since"))
    first = call(authority_task, store, passphrase=PASSPHRASE)
    for options in ({"certificates": _client(store)}, {"step": "switch"}, {"step": "remove"}):
        with contextlib.suppress(KeyfleetError):
            call(authority_task, store, passphrase=PASSPHRASE, **options)
    with _must_open():
        assert call(authority_task, store, passphrase=PASSPHRASE)["exists"] == first["exists"]


def secret_seeds(work):
    for number, sealing in enumerate([{}, {"passphrase": PASSPHRASE}]):
        store = work / f"secrets{number}"
        store.mkdir()
        call(secret_task, store, names=["app", "b"], generate=True, **sealing)
        for options in ({"name": "b", "revoke": True}, {"step": "add"}, {"step": "ready"}):
            call(secret_task, store, **{"name": "app", **options}, **sealing)
            yield (store / "secrets.json").read_bytes()


def secrets(data, work):
    """Sealing a store, and adding to it, changes no password."""
    store = _only(work, "secrets.json", data)
    with contextlib.suppress(KeyfleetError):
        call(secret_task, store, name="app")
    given = {"passphrase": PASSPHRASE, "name": "app"}
    before = call(secret_task, store, **given)
    call(secret_task, store, passphrase=PASSPHRASE, name="new", generate=True)
    with _must_open():
        assert call(secret_task, store, **given)["rotations"] == before["rotations"]
    for options in ({"step": "switch"}, {"revoke": True}):
        call(secret_task, store, **given, **options)


def client_seeds(work):
    call(authority_task, work / "signer", create=True, certificates=_client(work))
    yield (work / "signer/clients.json").read_bytes()


def clients(data, work):
    (work / "signer/clients.json").write_bytes(data)
    found = call(authority_task, work / "signer", certificates=_client(work))["clients"]
    assert all(isinstance(value, bool) or _is_text(value) for entry in found for value in entry.values())


def manifest_seeds(work):
    trust = call(authority_task, work / "issuer", create=True)["trust"]
    csr = call(node_task, work / "tls", trust=trust, names=NAMES)["csr"]
    signed = call(authority_task, work / "issuer", certificates=[{"name": "a", "names": NAMES, "csr": csr}])
    call(node_task, work / "tls", trust=trust, names=NAMES, certificate=signed["certificates"]["a"]["certificate"])
    yield (work / "tls/manifest.json").read_bytes()


def manifests(data, work):
    directory = work / "copy"
    shutil.rmtree(directory, ignore_errors=True)
    shutil.copytree(work / "tls", directory, symlinks=True)
    (directory / manifest.MANIFEST).write_bytes(data)
    found = sendable(manifest.installed(directory))
    # The operations sort fingerprints and put them in sets.
    assert all(isinstance(each, str) for each in [*found["authorities"], *(found["root"] or {}).values()])
    call(node_task, directory, names=NAMES)


@functools.cache
def _spec():
    return accepted(server_adopt=True)


@functools.cache
def _observed():
    return json.loads(RECORDING.read_text())["settled"]


def node_seeds(work):
    yield record.encode_record({**asdict(record_of(_spec())), "plain_ports": {"server": 6379}})


def node(data, work):
    (work / record.RECORD_FILE).write_bytes(data)
    found = {**_observed()["found"], "plain_port": 6379, "tls_port": 6380, "tls_links": False}
    state = InstanceState.of({**_observed(), "record": sendable(record.read_record(work)), "found": found})
    server = fit(_spec(), {"server": state}).server
    assert 0 <= int(server.settings.get("port", 0)) <= 65535


def overlap_seeds(work):
    yield json.dumps({"format": 1, "old": "a", "new": "b", "since": SINCE}).encode()
    yield json.dumps({"format": 1, "since": {"app": SINCE}}).encode()
    yield json.dumps({"format": 1, "files": {"/a": [1, 2, 3]}}).encode()


def small_records(data, work):
    """operator.overlap.json, overlaps.json and the marker of loaded TLS files."""
    path, config = work / record.OVERLAP_FILE, work / "valkey.conf"
    for each in (path, work / ".valkey.conf.tls-loaded"):
        each.write_bytes(data)
    sendable(material._read_marker(config))
    with contextlib.suppress(KeyfleetError):
        found = operator.load(work)
        for step in operator.STEPS:
            after = operator.advance(found.proved(SINCE), step, "here")
            sendable([after.describe(), after.passwords])
    overlaps.open_overlaps(str(path), ["new"])
    with _must_open():
        assert list(map(parse_since, overlaps.read_overlaps(str(path)).values()))


def revocation_seeds(work):
    revocations.write_revocations(work / "revoked.json", {"app": {sha("old"), sha("older")}, "b": {sha("b")}})
    yield (work / "revoked.json").read_bytes()


def revoked(data, work):
    """Writing the file again loses no revocation."""
    path = work / "revoked.json"
    path.write_bytes(data)
    before = revocations.read_revocations(path)
    revocations.write_revocations(path, before)
    with _must_open():
        assert revocations.read_revocations(path) == {name: hashes for name, hashes in before.items() if hashes}


@contextlib.contextmanager
def _must_open():
    try:
        yield
    except KeyfleetError as error:
        raise AssertionError(f"What was just written cannot be used: {error}") from None
