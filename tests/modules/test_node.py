"""The effect of each option of valkey_node but ``service``, which needs systemd. All paths are temporary."""

import json
import subprocess
from pathlib import Path

import pytest
import valkey

from tests.support.modules import run
from tests.support.node import MODULE, OPERATOR, Node
from tests.support.pki import mode, sha, write_certificate
from tests.support.servers import VERSIONS, free_port, wait_until

PEER = "keyfleet-replication"


def account(*passwords, **options):
    return [{"name": PEER, "rules": "+ping", "password_hashes": list(map(sha, passwords)), **options}]


@pytest.fixture
def make_node(make_server, work):
    def make(version=VERSIONS[-1], arguments=(), **options):
        """Return a stopped server that is to have an ACL file."""
        node = Node(make_server(version, arguments=arguments), work, **options)
        node.options["acl_file"] = node.acl
        node.server.conf.write_text(f"{node.server.conf.read_text()}aclfile {node.acl}\n")
        return node

    return make


@pytest.fixture
def node(make_node):
    """A running server that has been set up."""
    node = make_node()
    node.run()
    node.server.start()
    return node


def test_a_stopped_server_starts_with_an_operator_and_default_locked(make_node, version):
    node = make_node(version)
    result = node.converge()
    assert (result["running"], result["service"], result["operator"]) == (False, None, {"stage": None, "since": None})
    assert (result["login_user"], result["login_password_file"]) == (OPERATOR, str(node.home / "operator.password"))
    assert [mode(path) for path in (node.home, result["login_password_file"], node.acl)] == [0o700, 0o600, 0o640]
    with pytest.raises(valkey.AuthenticationError):
        node.server.start().call("PING")
    assert node.cli("ACL", "WHOAMI").stdout == f"{OPERATOR}\n"
    assert node.cli("NOSUCH").returncode == 1
    again = node.run()
    assert (again["changed"], again["running"]) == (False, True)


def test_first_contact_needs_the_old_password_once(make_server, work, version):
    node = Node(make_server(version, "requirepass first-contact\n").start(), work)
    assert "login_password" in node.refuse()
    node.converge(login_password="first-contact")
    assert node.server.restart().call("PING", password="first-contact") == "PONG"
    assert not node.run()["changed"]


def test_cli_keeps_the_password_out_of_the_process_list(node):
    with subprocess.Popen([node.options["cli"], "BLPOP", "queue", "20"], stdout=subprocess.DEVNULL) as cli:
        wait_until(lambda: "cmd=blpop" in node.call("CLIENT", "LIST"), "keyfleet-cli to log in")
        shown = Path(f"/proc/{cli.pid}/cmdline").read_text()
        node.call("LPUSH", "queue", "done")
    assert OPERATOR in shown
    assert node.password not in shown


def test_cli_tells_instances_and_kinds_apart(node, make_node):
    sentinel = make_node(arguments=["--sentinel"], instance="two", kind="sentinel")
    sentinel.converge()
    sentinel.server.start()
    assert node.cli("ROLE").stdout.startswith("master")
    assert node.cli("--instance", "two", "--sentinel", "ROLE").stdout.startswith("sentinel")
    assert "has no server" in node.cli("--instance", "two", "PING").stderr
    assert node.password != sentinel.password


@pytest.mark.parametrize("verified", [True, False])
def test_cli_takes_the_task_s_way_over_tls(make_server, work, verified):
    write_certificate(work)
    port, certificate, key = free_port(), work / "tls.crt", work / "tls.key"
    extra = f"tls-port {port}\ntls-cert-file {certificate}\ntls-key-file {key}\ntls-ca-cert-file {certificate}\n"
    trust = {"ca_cert": certificate} if verified else {"validate_certs": False}
    login = {"login_unix_socket": None, "login_host": "127.0.0.1", "login_port": port, **trust}
    node = Node(make_server(VERSIONS[-1], extra).start(), work, **login, client_cert=certificate, client_key=key)
    node.converge()
    assert node.cli("PING").stdout == "PONG\n"


def test_missing_paths_are_made_and_open_files_protected(make_node, work):
    node = make_node()
    paths = {"config_file": work / "etc" / "v.conf", "data_dir": work / "data", "log_file": work / "logs" / "v.log"}
    node.converge(**paths)
    assert [mode(work / name) for name in ("etc", "etc/v.conf", "data", "logs")] == [0o750, 0o640, 0o750, 0o750]
    assert "port 0" in paths["config_file"].read_text()
    node.acl.chmod(0o644)
    node.converge(**paths)
    assert mode(node.acl) == 0o640


def test_the_record_and_the_operator_s_stage_reach_valkey_info(node):
    node.converge(record={"mode": "cluster"}, operator_step="add")
    options = {**node.options, "record": {"mode": "cluster"}}
    rehearse = json.dumps({"node": {"module": MODULE, "options": options}}, default=str)
    survey = run("valkey_info", **node.server.login, node_dir=node.home, rehearse=rehearse)
    assert survey["record"] == {"mode": "cluster"}
    assert (survey["rehearsal"]["node"]["changed"], survey["rehearsal"]["node"]["operator"]["stage"]) == (
        False,
        "ready",
    )


def test_default_is_locked_only_on_request_and_when_stopped(make_node):
    node = make_node()
    node.acl.write_text("user default on nopass ~* &* +@all\n")
    node.converge()
    node.server.start()
    assert not node.run(lock_default=True)["changed"]
    assert node.server.call("PING") == "PONG"
    node.server.stop()
    node.converge(lock_default=True)
    with pytest.raises(valkey.AuthenticationError):
        node.server.start().call("PING")


def test_a_damaged_acl_file_is_mended(node):
    node.acl.write_text(f"{node.acl.read_text()}# A comment stops the start.\n")
    node.converge()
    node.server.restart()


def test_accounts_get_the_rules_of_their_version_and_report_overlaps(node):
    rules = {"rules_since": {"8.0": "+echo", "99": "+nosuch"}}
    assert node.converge(accounts=account("old", "new", **rules))["adding_users"] == [PEER]
    assert node.server.call("ECHO", "x", username=PEER, password="old") == "x"
    assert node.converge(accounts=account("new"))["retiring_users"] == [PEER]
    assert "allow_cutover" in node.refuse(accounts=account("third"))
    node.converge(accounts=account("third", allow_cutover=True))
    assert node.hashes(PEER) == {sha("third")}


def test_an_account_loses_revoked_passwords_and_its_connections(node):
    accounts = account("old", "new", revoked_hashes=[sha("old")])
    node.run(accounts=account("old", "new"))
    with node.server.client(PEER, "old") as client:
        client.ping()
        assert node.converge(accounts=accounts)["retiring_users"] == []
        assert PEER not in node.call("CLIENT", "LIST")
    assert node.hashes(PEER) == {sha("new")}
    node.converge(accounts=accounts, revoked_hashes=[sha("new")])
    assert f"user {PEER} off" in str(node.call("ACL", "LIST"))


def test_a_stopped_server_never_starts_with_a_revoked_password(make_node):
    node = make_node()
    lines = [f"both on #{sha('leak')} >fine +ping", "only on >leak +ping", "certified on resetpass  +ping"]
    node.acl.write_text("".join(f"user {line}\n" for line in lines))
    node.converge(revoked_hashes=[sha("leak")])
    assert lines[2] in node.acl.read_text()
    node.server.start()
    assert (node.hashes("both"), node.hashes("only")) == ({sha("fine")}, set())
    assert "user only off" in str(node.call("ACL", "LIST"))


@pytest.mark.parametrize("arguments", [[], ["--sentinel"]], ids=["server", "sentinel"])
def test_the_operator_s_password_is_rotated(make_node, version, arguments):
    node = make_node(version, arguments)
    node.run()
    node.server.start()
    old = node.password
    assert "Run 'add'" in node.refuse(operator_step="switch")
    added = node.converge(operator_step="add")
    assert (added["operator"]["stage"], added["adding_users"], node.password) == ("ready", [], old)
    assert "Run 'switch'" in node.refuse(operator_step="remove")
    assert node.converge(operator_step="switch")["operator"] == {**added["operator"], "stage": "switched"}
    assert not any(node.run(**options)["changed"] for options in ({}, {"operator_step": "add"}))
    assert node.hashes() == {sha(old), sha(node.password)}
    assert mode(node.home / "operator.overlap.json") == 0o600
    removed = node.converge(operator_step="remove")
    assert (removed["operator"]["stage"], removed["retiring_users"]) == (None, [])
    node.server.restart()
    assert node.hashes() == {sha(node.password)} != {sha(old)}
    assert node.cli("PING").stdout == "PONG\n"
    assert not any(old in path.read_text() for path in node.home.iterdir())


@pytest.mark.parametrize("steps", [["add"], ["add", "switch"]])
def test_abort_goes_back_to_the_old_password(node, steps):
    old = node.password
    for step in steps:
        node.run(operator_step=step)
    assert node.converge(operator_step="abort")["operator"]["stage"] is None
    assert (node.password, node.hashes()) == (old, {sha(old)})


def test_a_password_added_while_stopped_must_be_proved(node):
    node.server.stop()
    assert node.converge(operator_step="add")["operator"] == {"stage": "added", "since": None}
    node.server.start()
    assert node.run()["operator"]["stage"] == "added"
    assert "Run 'add'" in node.refuse(operator_step="switch")
    assert node.converge(operator_step="add")["operator"]["stage"] == "ready"


@pytest.mark.parametrize("steps", [["add"], ["add", "switch", "remove"], ["add", "switch", "abort"]])
def test_a_step_that_ends_half_way_locks_nobody_out_and_can_be_finished(node, steps):
    for step in steps[:-1]:
        node.run(operator_step=step)
    saved = node.acl.read_bytes()
    node.run(operator_step=steps[-1])
    # The server as it would be had the run ended before telling it.
    node.server.stop()
    node.acl.write_bytes(saved)
    node.server.start()
    assert node.cli("PING").stdout == "PONG\n"
    node.converge(operator_step=steps[-1])
    assert len(node.hashes()) == (2 if steps == ["add"] else 1)


def test_switch_first_restores_a_new_password_that_the_server_lost(node):
    node.run(operator_step="add")
    node.call("ACL", "SETUSER", OPERATOR, "resetpass", f">{node.password}")
    node.converge(operator_step="switch")
    assert len(node.hashes()) == 2


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"instance": "../x"}, "not a name"),
        ({"owner": "no-such-user"}, "correct owner and group"),
        ({"group": "no-such-group"}, "correct owner and group"),
        ({"accounts": account("x", name="app")}, "valkey_acl_user"),
        ({"accounts": account("x", rules_since={"v9": "+echo"})}, "not a version"),
        ({"revoked_hashes": ["canary"]}, "64 hexadecimal"),
        ({"stop": True}, "stop is set without service"),
    ],
)
def test_bad_options_are_refused_before_any_write(make_server, work, options, advice):
    assert advice in Node(make_server(VERSIONS[-1]).start(), work).refuse(**options)


def test_a_stopped_server_needs_an_acl_file(make_node):
    assert "give acl_file" in make_node().refuse(acl_file=None)
