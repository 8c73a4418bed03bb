"""valkey_info against real servers. Its option service needs systemd, so Molecule covers that."""

import grp
import hashlib
import json
import os
import pwd
import socket
import ssl
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._handshake import handshake
from ansible_collections.keyfleet.valkey.plugins.module_utils._node.record import RECORD_FILE, encode_record
from tests.support.declare import PLANTED
from tests.support.modules import fail, run
from tests.support.pki import CLIENT, NAMES, SERVER, authority, company, leaf, pems, run_in_processes, sign, snapshot
from tests.support.servers import VERSIONS, free_port
from tools.collection import COLLECTIONS

NEWEST = VERSIONS[-1]
HASH = hashlib.sha256(PLANTED.encode()).hexdigest()
BRIEFLY = {"seconds": 0.2}


def info(server, **options):
    return run("valkey_info", **server.login, **options)


def assert_no_secret(result):
    assert PLANTED not in json.dumps(result)
    assert HASH not in json.dumps(result)


@pytest.fixture
def make_tls(work, make_server):
    """make_tls(version, ca) starts a server that wants a client certificate, and returns it with a client's options."""

    def make(version=NEWEST, ca="ours"):
        store, app, port = work / ca, work / f"{ca}-app", free_port()
        client = {"name": "app", "usage": "client", "dest": app}
        trust = run("valkey_tls_pki", path=store, create=True, certificates=[client])["trust"]
        node = {"path": work / f"tls{port}", "names": NAMES, "trust": trust}
        files = run("valkey_tls_node", **node, certificate=sign(store, run("valkey_tls_node", **node)["csr"]))["files"]
        extra = f"tls-cert-file {files['certificate']}\ntls-key-file {files['key']}\ntls-ca-cert-file {files['trust']}"
        server = make_server(version, f"tls-port {port}\n{extra}\n").start()
        login = {"ca_cert": app / "ca.crt", "client_cert": app / "client.crt", "client_key": app / "client.key"}
        return server, {"login_host": "127.0.0.1", "login_port": port, **login}

    return make


def test_a_survey_tells_the_truth_changes_nothing_and_holds_no_secret(make_server, version):
    extra = f"requirepass {PLANTED}\nprimaryauth {PLANTED}\nmaxmemory 1mb\nuser app on #{HASH} ~app:* +get\n"
    server = make_server(version, extra).start()
    server.call("CONFIG", "SET", "maxmemory", "64mb", password=PLANTED)
    server.call("SET", "key", "value", password=PLANTED)
    before = snapshot(server.directory)
    seen = info(server, login_password=PLANTED, path=server.conf)

    assert (seen["changed"], seen["running"], seen["logged_in"], seen["problem"]) == (False, True, True, None)
    assert seen["server"]["version"].startswith(version)
    assert (seen["server"]["keys"], seen["server"]["ports"]) == (1, [server.port])
    assert seen["server"]["in_service"] == ["holds keys"]
    assert seen["settings"]["maxmemory"] == str(64 << 20)
    assert seen["file"]["settings"]["maxmemory"] == "1mb"
    assert seen["file"]["defines_users"]
    assert seen["users"]["app"]["password_count"] == 1
    assert "+get" in seen["users"]["app"]["rules"]
    assert seen["replication"]["role"] == "primary"
    assert server.port in seen["host"]["listening"]
    assert snapshot(server.directory) == before
    statistics = server.call("INFO", "commandstats", password=PLANTED).split()[2:]
    counts = {line.split(":")[0].removeprefix("cmdstat_"): line for line in statistics}
    assert set(counts) <= {"auth", "ping", "info", "config|get", "acl|list", "config|set", "set"}
    assert all(":calls=1," in counts[own] for own in ("set", "config|set"))

    # Without login_password, Ansible has nothing to mask: the module itself must hold the secrets back.
    (server.directory / "password").write_text(f"{PLANTED}\n")
    seen = info(server, login_user="default", login_password_file=server.directory / "password", path=server.conf)
    assert seen["settings"]["primaryauth"] == seen["file"]["settings"]["requirepass"] == "<secret>"
    assert_no_secret(seen)


def test_patterns_and_host_options(make_server, work):
    server = make_server(NEWEST, "user app off\nuser other off\n").start()
    (work / RECORD_FILE).write_bytes(encode_record({"host": "a"}))
    account = {"owner": pwd.getpwuid(os.getuid()).pw_name, "group": grp.getgrgid(os.getgid()).gr_name}
    options = {"settings": ["maxmemory-p*"], "users": ["a*"], "node_dir": work, "bin_dir": server.executable.parent}
    seen = info(server, check=True, **options, **account)
    assert (list(seen["settings"]), list(seen["users"])) == (["maxmemory-policy"], ["app"])
    assert seen["record"] == {"host": "a"}
    assert (seen["host"]["installed"], seen["host"]["account"]) == (True, True)

    seen = info(server, settings=[], users=[], node_dir=work / "none", tls_dir=work, bin_dir=work, owner="no-such-user")
    assert (seen["settings"], seen["users"], seen["record"], seen["tls_files"]) == ({}, {}, None, None)
    assert (seen["host"]["installed"], seen["host"]["account"]) == (False, False)


def test_a_refused_login_and_a_stopped_server_are_findings(make_server):
    server = make_server(NEWEST, f"requirepass {PLANTED}\n").start()
    server.call("SAVE", password=PLANTED)
    seen = info(server, path=server.conf)
    assert (seen["running"], seen["logged_in"]) == (True, False)
    assert "refused the login" in seen["problem"]
    assert seen["server"]["ports"] == [server.port]
    assert_no_secret(seen)

    server.stop()
    seen = info(server, path=server.conf)
    assert (seen["running"], seen["server"]) == (False, None)
    assert (seen["file"]["snapshot"], seen["file"]["append_only"]) == (True, False)


def test_the_handshake_shows_the_certificate_that_is_served(make_tls, version, work):
    server, login = make_tls(version)
    directory = work / f"tls{login['login_port']}"
    seen = info(server, tls_dir=directory, tls_name="localhost")
    certificate = ssl.PEM_cert_to_DER_cert(Path(seen["tls_files"]["files"]["certificate"]).read_text())
    expected = {"served": hashlib.sha256(certificate).hexdigest(), "problem": None, "distrust": None, "expired": False}
    assert seen["handshake"] == run("valkey_info", **login)["handshake"] == expected
    assert info(server, tls_name="other.test")["handshake"]["distrust"] == "server"


def test_a_handshake_tells_an_expired_certificate_from_an_untrusted_one(work):
    root = authority("root")
    (work / "ca.crt").write_text(root.pem)

    def shake(party):
        party.save(work / "tls.crt", work / "tls.key")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(work / "tls.crt", work / "tls.key")
        with context.wrap_socket(socket.create_server(("127.0.0.1", 0)), server_side=True) as listener:
            listener.settimeout(10)
            with ThreadPoolExecutor(1) as pool:
                pool.submit(listener.accept)
                return handshake(*listener.getsockname(), ca_file=str(work / "ca.crt")).describe()

    seen = [shake(leaf(root, days=(-9, -1))), shake(leaf(authority("other")))]
    assert [(each["distrust"], each["expired"]) for each in seen] == [("server", True), ("server", False)]


def test_trust_is_judged_for_the_login_and_for_peers(make_tls):
    (server, ours), (_stranger, theirs) = make_tls(), make_tls(ca="theirs")
    assert not run("valkey_info", **{**ours, "client_cert": None, "client_key": None})["logged_in"]
    assert not run("valkey_info", **{**ours, "ca_cert": theirs["ca_cert"]})["logged_in"]
    assert run("valkey_info", **{**ours, "ca_cert": None}, tls=True, validate_certs=False)["logged_in"]

    ports = {"ours": ours["login_port"], "theirs": theirs["login_port"], "closed": free_port()}
    peers = [{"name": name, "host": "127.0.0.1", "port": port} for name, port in ports.items()]
    seen = {peer["name"]: (bool(peer["problem"]), peer["distrust"]) for peer in info(server, peers=peers)["peers"]}
    assert seen == {"ours": (False, None), "theirs": (True, "server"), "closed": (True, None)}


def test_each_direction_of_trust_is_told_apart(make_tls, work):
    (server, _ours), (stranger, theirs) = make_tls(), make_tls(ca="theirs")
    both = work / "both.crt"
    both.write_text((work / "ours" / "ca.crt").read_text() + (work / "theirs" / "ca.crt").read_text())
    stranger.call("CONFIG", "SET", "bind", "127.0.0.1 127.0.0.2")

    def look(host="127.0.0.1", port=theirs["login_port"]):
        (peer,) = info(server, peers=[{"host": host, "port": port}])["peers"]
        return peer

    def trust(**place):
        return tuple(map(look(**place).get, ("trusts_peer", "trusted_by_peer", "name_matches")))

    assert "fleet CA" in look()["peer_issuer"] != look()["own_issuer"]
    assert (trust(), trust(host="127.0.0.2")) == ((False, False, True), (False, False, False))
    stranger.call("CONFIG", "SET", "tls-ca-cert-file", str(both))
    assert trust() == (False, True, True)
    server.call("CONFIG", "SET", "tls-ca-cert-file", str(both))
    assert (trust(), trust(host="127.0.0.2")) == ((True, True, True), (True, True, False))
    stranger.call("CONFIG", "SET", "tls-ca-cert-file", str(work / "theirs" / "ca.crt"))
    assert (trust(), trust(port=free_port())) == ((True, False, True), (None, None, None))


def test_a_probe_shows_another_directory_s_certificate(make_tls, work):
    (server, ours), (_stranger, theirs) = make_tls(), make_tls(ca="theirs")
    own, other = (info(server, probe_dir=work / f"tls{login['login_port']}")["probe"] for login in (ours, theirs))
    assert (own["problem"], other["distrust"], other["served"]) == (None, "client", own["served"])
    assert info(server, probe_dir=work)["probe"] is None

    root, middle, issuing = company()
    serving, outbound = leaf(issuing, purposes=[SERVER]), leaf(issuing, purposes=[CLIENT])
    pairs = {"certificate": serving.pem + serving.key_pem(), "client_certificate": outbound.pem}
    node = {"path": work / "split", "trust": root.pem, "chain": pems(middle, issuing), "client_key": outbound.key_pem()}
    server.call("CONFIG", "SET", "tls-ca-cert-file", run("valkey_tls_node", **node, **pairs)["files"]["trust"])
    assert info(server, probe_dir=work / "split")["probe"]["problem"] is None


@pytest.mark.parametrize("library", ["valkey", "redis"])
def test_either_client_library_takes_the_connection_options(make_tls, library):
    server, login = make_tls()
    server.call("ACL", "SETUSER", "admin", "on", f">{PLANTED}", "+@all")
    prelude = "import sys; sys.modules['valkey'] = None" if library == "redis" else ""
    admin = {"name": "admin", "passwords": [PLANTED]}
    for way in (login, server.login, {"login_host": "127.0.0.1", "login_port": server.port}):
        options = {**way, "login_user": "admin", "login_password": PLANTED, "timeout": 20}
        (seen,) = run_in_processes("valkey_info", 1, prelude=prelude, **options)
        assert (seen["host"]["client_library"], seen["problem"]) == (library, None)
        (proved,) = run_in_processes("valkey_acl_rotation", 1, prelude=prelude, users=[admin], **options)
        assert proved["failures"] == []


def test_a_sentinel(make_server, version):
    primary = make_server(version, f"requirepass {PLANTED}\n").start()
    extra = f"sentinel monitor cache 127.0.0.1 {primary.port} 1\nsentinel auth-pass cache {PLANTED}\n"
    sentinel = make_server(version, extra, ["--sentinel"]).start()
    seen = info(sentinel, path=sentinel.conf, wait={"healthy": True, "sentinel": {"name": "cache"}})
    assert (seen["server"]["mode"], seen["replication"]) == ("sentinel", None)
    assert seen["sentinel"]["cache"]["primary"] == {"host": "127.0.0.1", "port": primary.port}
    assert seen["settings"]["port"] == str(sentinel.port)
    assert_no_secret(seen)
    for wanted, reason in (({"peers": 2}, "0 of 2 other Sentinels"), ({"replicas": 1}, "0 of 1 replicas")):
        gate = {"seconds": 0, "healthy": True, "sentinel": {"name": "cache", **wanted}}
        assert reason in fail("valkey_info", **sentinel.login, wait=gate)["msg"]


def test_waiting_for_replicas_and_for_a_restart(make_server):
    primary = make_server(NEWEST, "repl-diskless-sync-delay 0\n").start()
    gate = {"healthy": True, "replicas": 1}
    assert "only 0 of 1 replicas" in fail("valkey_info", **primary.login, wait={**gate, **BRIEFLY})["msg"]
    replica = make_server(NEWEST, f"replicaof 127.0.0.1 {primary.port}\n").start()
    assert "has peers" in info(primary, wait=gate)["server"]["in_service"]
    seen = info(replica, wait={"healthy": True})
    assert seen["replication"]["link_up"]

    gate = {"replaces": seen["server"]["run_id"]}
    assert "before the restart" in fail("valkey_info", **replica.login, wait={**gate, **BRIEFLY})["msg"]
    assert info(replica.restart(), wait=gate)["server"]["run_id"] != gate["replaces"]


def test_waiting_for_a_cluster(make_server):
    bus = free_port()
    server = make_server(NEWEST, f"cluster-enabled yes\ncluster-port {bus}\n").start()
    fail("valkey_info", **server.login, wait={"healthy": True, **BRIEFLY})
    server.call("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    seen = info(server, wait={"healthy": True, "members": 1, "missing": 0})
    assert (seen["cluster"]["state"], seen["server"]["ports"]) == ("ok", sorted([server.port, bus]))
    fail("valkey_info", **server.login, wait={"healthy": True, "members": 3, **BRIEFLY})


@pytest.mark.parametrize("rule", [f"#{HASH}0", f"<{PLANTED}", PLANTED])
def test_a_wait_ends_with_the_reason_from_the_log_and_no_secret(make_server, version, work, rule):
    (work / "users.acl").write_text(f"user app on {rule}\n")
    server = make_server(version, f"aclfile {work}/users.acl\n")
    subprocess.run([server.executable, server.conf], capture_output=True, timeout=30, check=False)
    result = fail("valkey_info", **server.login, path=server.conf, wait={"seconds": 0})
    assert result["msg"].startswith(f"The server at {server.socket}: waited 0 s for it to serve")
    assert "users.acl:1" in result["msg"].partition("Its log says:")[2]
    assert_no_secret(result)


def test_a_rehearsal_predicts_and_writes_nothing(make_server):
    server = make_server(NEWEST).start()
    config = {**server.login, "path": str(server.conf)}
    user = {**server.login, "name": "app", "passwords": [PLANTED]}
    tasks = {
        "drift": {"module": "valkey_config", "options": {**config, "settings": {"primaryauth": PLANTED}}},
        "same": {"module": "valkey_config", "options": {**config, "settings": {"port": server.port}}},
        "new": {"module": "valkey_acl_user", "options": user},
        "bad": {"module": "valkey_acl_user", "options": {**user, "rules": "+@all"}},
    }
    before = snapshot(server.directory)
    seen = info(server, rehearse=json.dumps(tasks))
    assert [seen["rehearsal"][label]["changed"] for label in ("drift", "same", "new")] == [True, False, True]
    assert "allow_admin" in seen["rehearsal"]["bad"]["refusal"]
    assert_no_secret(seen)
    assert snapshot(server.directory) == before
    assert server.call("ACL", "USERS") == ["default"]
    unknown = json.dumps({"one": {"module": "valkey_confg", "options": {}}})
    assert "Did you mean 'valkey_config'?" in fail("valkey_info", **server.login, rehearse=unknown)["msg"]


def test_the_standard_library_is_enough(make_server, work):
    server = make_server(NEWEST, f"requirepass {PLANTED}\n").start()
    venv.create(work / "bare", symlinks=True)
    options = json.dumps({**server.login, "path": str(server.conf)})
    command = [Path(sys.executable).with_name("ansible"), "localhost", "-m", "keyfleet.valkey.valkey_info", "-a"]
    environment = {"ANSIBLE_COLLECTIONS_PATH": COLLECTIONS, "ANSIBLE_HOME": work, "ANSIBLE_REMOTE_TMP": work}
    done = subprocess.run(
        [*command, options, "-e", f"ansible_python_interpreter={work}/bare/bin/python"],
        env={**os.environ, **environment},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    seen = json.loads(done.stdout.partition("=>")[2])
    assert (seen["host"]["client_library"], seen["host"]["cryptography"]) == (None, False)
    assert seen["running"]
    assert seen["server"]["version"].startswith(NEWEST)
    assert_no_secret(seen)
