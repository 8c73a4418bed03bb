"""A node's files of format 1 open whole, and servers start from them."""

import contextlib
import json
import subprocess
from dataclasses import asdict
from pathlib import Path

import pytest

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.adoption import record_of
from tests.support.audit import Lab
from tests.support.declare import accepted
from tests.support.formats import FORMATS, Copy, from_the_future, losses
from tests.support.modules import fail, run
from tests.support.pki import mode, sha, snapshot
from tests.support.servers import VERSIONS, raw_client, wait_until

CHOICES = {"server": [], "sentinel": ["--sentinel"], "adopted": ["--instance", "legacy"]}
APP_PASSWORDS = ["throw-away password, the old one", "throw-away password, the new one"]
REVOKED = "throw-away password, revoked"


@pytest.fixture
def old(work):
    return Copy(work)


def cli(old, name, *command):
    program = old.node / "usr/local/bin/keyfleet-cli"
    return subprocess.run(
        [program, *CHOICES[name], *command], capture_output=True, text=True, timeout=20
    ).stdout.strip()


@contextlib.contextmanager
def running(old, name):
    """Start an instance by the command in its unit, and give the options that log in to it."""
    options = old.instances[name]["survey_options"]
    units = [path.read_text() for path in old.node.glob("etc/systemd/system/*.service")]
    (command,) = [line for unit in units for line in unit.splitlines() if options["path"] in line]
    with subprocess.Popen(command.removeprefix("ExecStart=").split()) as process:
        try:
            wait_until(lambda: cli(old, name, "ACL", "WHOAMI") == "keyfleet-operator", "the operator to get in")
            yield {key: value for key, value in options.items() if key.startswith("login_")}
        finally:
            process.kill()


def survey(old, name):
    return run("valkey_info", **old.instances[name]["survey_options"])


def keep_node(old, name, **options):
    return run("valkey_node", **old.instances[name]["node_options"], **options)


@pytest.mark.parametrize("name", CHOICES)
def test_an_instance_starts_lets_the_operator_in_and_is_found_as_it_was_left(work, version, name):
    old = Copy(work, version)
    with running(old, name):
        before = snapshot(old.node / "etc/keyfleet")
        assert losses(old.instances[name]["survey"], survey(old, name)) == []
        assert snapshot(old.node / "etc/keyfleet") == before
        assert losses(old.instances[name]["operator"], keep_node(old, name)["operator"]) == []
        assert losses(old.instances[name]["survey"], survey(old, name)) == []


def test_todays_declaration_is_compared_with_all_that_was_recorded(old):
    ports = {"tls_port": old.instances["server"]["port"], "topology_sentinel_port": old.instances["sentinel"]["port"]}
    declared = accepted(server_address="127.0.0.1", topology_mode="sentinel", **ports)
    assert losses(survey(old, "server")["record"], asdict(record_of(declared))) == []


def test_clients_get_in_with_the_stores_certificate_and_every_password(old):
    order = {"name": "app", "usage": "client", "dest": old.directory / "app"}
    files = old.pki("plain", certificates=[order])["certificates"]["app"]["files"]
    tls = {
        "ssl": True,
        "ssl_ca_certs": files["trust"],
        "ssl_certfile": files["certificate"],
        "ssl_keyfile": files["key"],
    }
    generated = old.secret("plain", name="ready")["rotations"]["ready"]
    with running(old, "server"):
        for user, passwords in {"app": APP_PASSWORDS, "ready": [generated["current"], generated["next"]]}.items():
            for password in passwords:
                login = {"username": user, "password": password}
                with raw_client(host="127.0.0.1", port=old.instances["server"]["port"], **tls, **login) as client:
                    assert client.execute_command("EXISTS", f"{user}:1") == 0


@pytest.mark.parametrize(
    ("name", "steps", "kept"), [("server", ["switch", "remove"], "new"), ("sentinel", ["abort"], "old")]
)
def test_the_operators_rotation_is_finished_or_taken_back(old, name, steps, kept):
    home = old.node / "etc/keyfleet/default" / name
    overlap = json.loads((home / "operator.overlap.json").read_text())
    with running(old, name):
        for step in steps:
            keep_node(old, name, operator_step=step)
        assert (home / "operator.password").read_text().strip() == overlap[kept]
        assert cli(old, name, "ACL", "WHOAMI") == "keyfleet-operator"


def test_certificates_are_kept_and_a_rewritten_manifest_loses_nothing(old):
    for place, certificate in old.certificates.items():
        path = old.node / place
        pair = {"client_certificate": "outbound.crt", "client_key": "outbound.key"} if "legacy" in place else {}
        options = {"path": path, "exact": False, **{key: (path / name).read_text() for key, name in pair.items()}}
        before, manifest = snapshot(path), json.loads((path / "manifest.json").read_text())
        assert losses(certificate, run("valkey_tls_node", **options)["certificate"]) == []
        assert snapshot(path) == before

        more = manifest["trust"] + old.stores["recovered"]["pki"]["ca"]["certificate"] + old.pki("sealed")["trust"]
        assert run("valkey_tls_node", **options, trust=more)["changed"]
        result = run("valkey_tls_node", **options, trust=manifest["trust"])
        assert losses(certificate, result["certificate"]) == []
        assert set(losses(manifest, json.loads((path / "manifest.json").read_text()))) <= {"/format"}


def test_the_staged_certificate_is_taken(old):
    home, new = old.node / "etc/keyfleet/default", old.stores["plain"]["pki"]["rotation"]["new"]
    result = run("valkey_tls_node", path=home / "tls", successor=home / "tls-next", issuer=new["certificate"])
    assert losses(old.certificates["etc/keyfleet/default/tls-next"], result["certificate"]) == []


def test_another_overlap_keeps_the_time_of_the_first(old):
    path = old.node / "etc/keyfleet/default/server/overlaps.json"
    before = json.loads(path.read_text())["since"]
    with running(old, "server") as login:
        run("valkey_acl_user", **login, overlaps_file=path, name="later", passwords=["first", "second"])
    after = json.loads(path.read_text())["since"]
    assert after.pop("later")
    assert after == before


def declare_leaked(old, name, login):
    """Return the options that declare the users which the instance ``legacy`` has revoked, and the node's file."""
    path = Path(old.instances[name]["survey_options"]["node_dir"], "revoked.json")
    users = [
        {"name": "leaked", "rules": "+ping", "passwords": [REVOKED, "another"]},
        {"name": "stolen", "rules": "+ping", "passwords": ["another"]},
    ]
    return {**login, "users": users, "revocations_file": path}, path


def logs_in(old, name, user, password):
    return cli(old, name, "AUTH", user, password) == "OK"


def test_revocations_hold_and_another_loses_none(old):
    with running(old, "adopted") as login:
        options, path = declare_leaked(old, "adopted", login)
        before = json.loads(path.read_text())
        run("valkey_acl_user", **options)
        logins = [("leaked", "another"), ("leaked", REVOKED), ("stolen", "another")]
        assert [logs_in(old, "adopted", *each) for each in logins] == [True, False, False]
        later = {"name": "later", "enabled": False, "revoked_hashes": [sha("later")]}
        run("valkey_acl_user", **{**options, "users": [later]}, revoke=True)
    assert json.loads(path.read_text()) == {**before, "revoked": {**before["revoked"], "later": [sha("later")]}}


def test_a_node_of_the_first_release_has_no_revocations_until_its_first(old):
    with running(old, "server") as login:
        options, path = declare_leaked(old, "server", login)
        run("valkey_acl_user", **options)
        assert (path.exists(), logs_in(old, "server", "leaked", REVOKED)) == (False, True)
        run("valkey_acl_user", **login, revocations_file=path, name="leaked", enabled=False, revoke=True)
        run("valkey_acl_user", **options)
        assert (mode(path), logs_in(old, "server", "leaked", REVOKED)) == (0o600, False)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"format": 999, "revoked": {}}', "has format 999"),
        ('{"format": 1, "revo', "is damaged"),
        ('{"format": 1}', "is damaged"),
        ('{"format": 1, "revoked": {"leaked": ["short"]}}', "is damaged"),
    ],
    ids=["later", "cut", "empty", "no hash"],
)
def test_revocations_that_cannot_be_read_let_no_password_in(old, content, words):
    with running(old, "adopted") as login:
        options, path = declare_leaked(old, "adopted", login)
        path.write_text(content)
        assert f"{path} {words}" in fail("valkey_acl_user", **options)["msg"]
        assert (path.read_text(), logs_in(old, "adopted", "leaked", REVOKED)) == (content, False)


@pytest.mark.parametrize("known", [True, False])
def test_the_record_of_a_reload_spares_the_next_unless_its_format_is_later(old, known):
    marker, config = old.node / "etc/valkey/.valkey.conf.tls-loaded", old.node / "etc/valkey/valkey.conf"
    record = json.loads(marker.read_text())
    with running(old, "server") as login:
        # Git keeps neither inodes nor times, so the record gets those of the copy.
        for path in map(old.node.joinpath, record["files"]):
            path.touch()
            record["files"][str(path)] = [path.stat().st_ino, path.stat().st_size, path.stat().st_ctime_ns]
        marker.write_text(json.dumps(record))
        if not known:
            from_the_future(marker)
        settings = {"tls-cert-file": old.instances["server"]["survey"]["tls_files"]["files"]["certificate"]}
        assert run("valkey_config", **login, path=config, settings=settings)["reloaded"] is not known


@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("server/node.json", "valkey_info"),
        ("server/node.json", "valkey_node"),
        ("server/hand-back.json", "valkey_info"),
        ("server/operator.overlap.json", "valkey_node"),
        ("server/overlaps.json", "valkey_acl_rotation"),
        ("tls/manifest.json", "valkey_info"),
        ("tls/manifest.json", "valkey_tls_node"),
    ],
)
def test_a_later_format_is_refused_untouched(old, name, module):
    path, instance = old.node / "etc/keyfleet/default" / name, old.instances["server"]
    from_the_future(path)
    before = snapshot(old.directory)
    options = {
        "valkey_info": instance["survey_options"],
        "valkey_node": instance["node_options"],
        "valkey_tls_node": {"path": path.parent, "trust": old.stores["sealed"]["pki"]["trust"]},
        "valkey_acl_rotation": {
            "login_unix_socket": instance["survey_options"]["login_unix_socket"],
            "overlaps_file": path,
            "users": [{"name": "app"}],
        },
    }
    assert f"{path} has format 999" in fail(module, **options[module])["msg"]
    assert snapshot(old.directory) == before


def fields(value, place=""):
    if isinstance(value, dict):
        return {field for key, each in value.items() for field in fields(each, f"{place}/{key}")}
    if isinstance(value, list):
        return {place, *(field for each in value for field in fields(each, f"{place}/*"))}
    return {f"{place}: {type(value).__name__}"}


def test_a_report_keeps_the_fields_of_its_format():
    with Lab(VERSIONS[-1]) as lab:
        lab.server("a").set_user("careless", "on", "nopass", "+@all", "~*")
        report = lab.report()
    assert fields(json.loads((FORMATS / str(report["format"]) / "audit.json").read_text())) <= fields(report)
