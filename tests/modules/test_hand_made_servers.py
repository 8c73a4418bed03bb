"""First contact names each real obstacle; once its advice is followed, what it prints adopts the server."""

import grp
import os
import re
import shlex
import shutil
import subprocess

import pytest
import valkey
from cryptography.hazmat.primitives.hashes import SHA256

from tests.support.advice import advised, says
from tests.support.busy import refusal
from tests.support.by_hand import paste, tls_by_hand
from tests.support.declare import PLANTED
from tests.support.modules import fail, run
from tests.support.pki import SERVER, authority, leaf, pems
from tests.support.playbooks_in_process import AS_A_SERVICE, NEWEST, Fleet, passed, refused
from tests.support.servers import free_port, raw_client, wait_until

THEIRS = authority("theirs")


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        yield fleet


def by_hand(fleet, extra="", name="a", password=None):
    host = fleet.add(name, extra)
    host.server.call("SET", "key", "kept", password=password)
    return host


def replica_of(fleet, primary, extra=None, name="b"):
    replica = fleet.add(name, extra or f"replicaof 127.0.0.1 {primary.server.port}\n")
    wait_until(lambda: "master_link_status:up" in replica.server.call("INFO", "replication"), "the link")
    return replica


def obstacles(fleet, limit=None):
    """Return the lines of first contact that say what stands in the way."""
    return obstacles_in(refused(fleet.check(limit)))


def obstacles_in(message):
    assert "Nothing was changed" in message
    return message.partition("in the way of adopting it:\n")[2].partition("Once they are")[0].splitlines()


def only_obstacle(fleet, phrase, limit=None):
    (obstacle,) = obstacles(fleet, limit)
    return says(obstacle, phrase)


def adopt(fleet, password=None):
    """Paste what is printed and run site. No server restarts for that, and each has its key after it has."""
    message = refused(fleet.check())
    assert obstacles_in(message) == []
    pasted, processes = paste(fleet, message), [host.server.process for host in fleet.hosts.values()]
    assert fleet.site() == ""
    assert [host.server.process for host in fleet.hosts.values()] == processes
    for host in fleet.hosts.values():
        assert host.server.restart().call("GET", "key", password=password) == "kept"
    return pasted


def move_here(server, included):
    """Move an included file's lines to the main one."""
    server.conf.write_text(server.conf.read_text() + included.read_text())
    included.write_text("")


def test_a_server_with_only_a_socket_is_offered_a_usual_port(fleet):
    host = by_hand(fleet, "port 0\n")
    del host.variables["tls_port"]
    message = refused(fleet.check())
    says(message, "It has only a unix socket, which stays")
    assert int(says(message, "valkey_tls_port: VALUE")) >= 6379
    assert says(message, "valkey_tls_plaintext_port: VALUE") == "0"
    message = fleet.site(server_adopt=True, acl_default_user="unmanaged")
    paste(fleet)
    host.variables.update(advised(message, "opens a TLS port. Set VARIABLE to agree", free_port()))
    assert fleet.site() == ""
    assert host.server.call("GET", "key") == "kept"
    with fleet.client("a", None, None) as client:
        assert client.execute_command("GET", "key") == "kept"


def test_a_bundle_of_public_roots_is_fetched_and_not_printed(fleet):
    public = [authority(f"Public root {number}", days=(-1, 20 + number)) for number in range(140)]
    port = free_port()
    directives = tls_by_hand(fleet.directory, THEIRS, port)
    (fleet.directory / f"{port}.ca").write_text(pems(*public[:70], THEIRS, *public[70:]))
    host = by_hand(fleet, directives)
    message = refused(fleet.check())
    assert len(message) < 4000
    (command,) = (shlex.split(line) for line in message.splitlines() if line.startswith("ansible a "))
    fetch = dict(word.split("=") for word in command[-1].split())
    pasted = paste(fleet, message)
    assert (pasted["tls_chain"], [f"/inventory/{each}" for each in pasted["tls_trusted_cas"]]) == (
        THEIRS.pem,
        [fetch["dest"]],
    )
    host.variables["tls_trusted_cas"] = [str(shutil.copy(fetch["src"], fleet.directory / "fetched.crt"))]
    assert fleet.site() == ""
    summary = "\n".join(passed(fleet.check()).summary)
    assert says(summary, "CA: SHA-256 VALUE") == THEIRS.certificate.fingerprint(SHA256()).hex()
    says(summary, "Next expiry: the certificate of a")
    assert len(summary) < 2000
    host.server.restart()
    for root in (THEIRS, public[-1]):
        own, file = leaf(root), fleet.directory / "client.pem"
        file.write_text(own.key_pem() + own.pem)
        with raw_client(host="127.0.0.1", port=port, ssl=True, ssl_ca_data=THEIRS.pem, ssl_certfile=file) as client:
            assert client.execute_command("GET", "key") == "kept"


def test_all_obstacles_are_named_at_first_contact(fleet):
    included = fleet.directory / "conf.d/auth.conf"
    included.parent.mkdir()
    included.write_text(f"requirepass {PLANTED}\n")
    needless = 'rename-command MULTI ""\nreplica-announce-port 7\n'
    host = by_hand(fleet, f"include {included.parent}/*.conf\n{needless}", password=PLANTED)
    host.unit = None
    found = obstacles(fleet)
    assert len(found) == 4
    for phrase in ("MULTI is renamed", "replica-announce-port is 7", "Put it under one first"):
        says("\n".join(found), phrase)
    host.unit = "cache"
    host.server.edit(needless).restart()
    phrase = f"{included}, line 1 sets requirepass in an included file ... Move the line there"
    only_obstacle(fleet, phrase)
    says(fleet.site(server_adopt=True, acl_default_user="password", acl_default_passwords=[PLANTED]), phrase)
    move_here(host.server, included)
    assert adopt(fleet, PLANTED)["acl_default_user"] == "password"
    assert refusal(host.server, "GET", "key")


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        (f"rename-command CONFIG {PLANTED}", "CONFIG is renamed ... Delete its rename-command line and restart"),
        ('rename-command INFO ""', "INFO is renamed ... Delete its rename-command line and restart"),
        ('rename-command CLIENT ""', "CLIENT is renamed ... Delete its rename-command line and restart"),
        ("replica-announce-port 7", "replica-announce-port is 7, not a port of this server ... remove it"),
        ('tls-protocols "TLSv1.1 TLSv1.2"', "allows versions before TLSv1.2 ... Take them out"),
    ],
    ids=["config", "info", "client", "announced", "protocols"],
)
def test_a_line_that_stands_in_the_way_is_taken_out(fleet, line, phrase):
    host = by_hand(fleet, f"{line}\n")
    only_obstacle(fleet, phrase)
    host.server.edit(line).restart()
    adopt(fleet)


@pytest.mark.parametrize(
    "lines",
    [
        'rename-command FLUSHALL ""\nrename-command REPLICAOF ""\n',
        "list-max-ziplist-entries 512\n",
        'save ""\nsave 9 9\n',
    ],
    ids=["renamed", "obsolete", "save"],
)
def test_other_lines_are_no_obstacle_and_stay(fleet, lines):
    host = by_hand(fleet, lines)
    adopt(fleet)
    assert lines in host.server.conf.read_text()


@pytest.mark.parametrize(
    ("line", "phrase", "instead"),
    [
        ("cluster-announce-port 7", "cluster-announce-port is 7 ... remove it", ""),
        ("cluster-announce-tls-port 7", "cluster-announce-tls-port is 7 ... remove it", ""),
        ("cluster-preferred-endpoint-type unknown-endpoint", "Set it to ip", "cluster-preferred-endpoint-type ip"),
        ("{tls}", "Replicas would lose their links here. Close tls-port", ""),
    ],
    ids=["port", "tls port", "endpoint", "half way to TLS"],
)
def test_a_line_that_stands_in_the_way_of_a_cluster_is_changed(fleet, line, phrase, instead):
    line = line.format(tls=tls_by_hand(fleet.directory, THEIRS, free_port()))
    server = fleet.add("a", f"cluster-enabled yes\ncluster-port {free_port()}\n{line}\n").server
    with server.client() as client:
        client.ping()
        only_obstacle(fleet, phrase)
    with server.edit(line, instead).restart().client() as client:
        client.ping()
        assert obstacles(fleet) == []


def test_a_login_with_all_rights_gets_past_a_narrow_default(fleet):
    by_hand(fleet, f"user default on nopass ~* &* +@all -@admin\nuser admin on >{PLANTED} ~* &* +@all\n")
    only_obstacle(fleet, "may not run ... give the login of a user that may run all commands")
    fleet.edit(server_login_user="admin", server_login_password=PLANTED)
    adopt(fleet)


def test_a_user_in_an_included_file_is_moved(fleet):
    included = fleet.directory / "users.conf"
    included.write_text(f"user app on >{PLANTED} ~* +get\n")
    server = by_hand(fleet, f"include {included}\n").server
    only_obstacle(fleet, f"{included}, line 1 defines a user ... Move the line there")
    move_here(server, included)
    adopt(fleet)
    assert server.call("GET", "key", username="app", password=PLANTED) == "kept"


@pytest.mark.parametrize("which", ["configuration", "users"])
def test_a_directory_is_made_writable(fleet, which):
    users = fleet.directory / "shared/users.acl"
    users.parent.mkdir()
    users.touch()
    server = by_hand(fleet, f"aclfile {users}\n").server
    directory = users.parent if which == "users" else server.directory
    directory.chmod(0o500)
    try:
        only_obstacle(fleet, f"{directory} ... ")
    finally:
        directory.chmod(0o700)
    adopt(fleet)


def test_a_relative_socket_in_a_relative_dir_is_found_once_dir_is_absolute(fleet):
    server = by_hand(fleet, "port 0\n").server
    server.stop()
    server.edit(f"dir {server.directory}\n", "dir ./\n").edit(str(server.socket), "hidden.sock")
    declared, server.socket = server.socket, server.directory / "hidden.sock"
    server.start(cwd=server.directory)
    look = {"login_unix_socket": declared, "login_config_file": server.conf, "path": server.conf}
    (obstacle,) = run("valkey_info", **look)["obstacles"]
    says(obstacle, "Make dir the absolute path in use")
    server.edit("dir ./\n", f"dir {server.directory}\n")
    seen = run("valkey_info", **look)
    assert (seen["obstacles"], seen["server"]["keys"]) == ([], 1)


def test_a_stopped_server_with_a_relative_dir_gets_it_written_in_full(fleet):
    server = fleet.running("a")["a"].server
    fleet["a"].call("SET", "key", "kept")
    server.stop()
    server.conf.write_text(re.sub(r"(?m)^dir .*$", "dir ./", server.conf.read_text()))
    unit, fleet["a"].unit = fleet["a"].unit, None
    says(fleet.site(), "has no absolute 'dir' ... or write 'dir' in full there")
    fleet["a"].unit = unit
    server.edit("dir ./", f"dir {server.directory}")
    assert fleet.site() == ""
    assert fleet["a"].call("GET", "key") == "kept"


def test_settings_move_from_the_command_line_to_the_file(fleet):
    server = by_hand(fleet).server
    server.arguments = ["--protected-mode", "no"]
    server.restart()
    only_obstacle(fleet, "command line (--protected-mode) overrules ... Move these settings into the file")
    server.arguments = []
    server.edit("# A test server", "protected-mode no").restart()
    adopt(fleet)


def test_a_server_without_a_file_is_started_from_one(fleet):
    server = by_hand(fleet).server
    server.stop()
    options = ["--port", str(server.port), "--bind", "127.0.0.1", "--dir", server.directory]
    server.process = subprocess.Popen(
        [server.executable, *options, "--unixsocket", server.socket], stdout=subprocess.DEVNULL
    )
    wait_until(lambda: not refusal(server, "PING"), "the server to start")
    only_obstacle(fleet, "without a configuration file")
    server.restart()
    adopt(fleet)


def test_a_directory_of_cas_becomes_one_file(fleet):
    line = f"tls-ca-cert-dir {fleet.directory}/cas\n"
    (fleet.directory / "cas").mkdir()
    (fleet.directory / "cas/theirs.pem").write_text(THEIRS.pem)
    host = by_hand(fleet, tls_by_hand(fleet.directory, THEIRS, free_port()) + line)
    only_obstacle(fleet, "name that in tls-ca-cert-file, and remove tls-ca-cert-dir")
    host.server.edit(line).restart()
    adopt(fleet)


@pytest.mark.parametrize("flaw", [{"names": []}, {"purposes": [SERVER]}], ids=["no names", "only for servers"])
def test_a_certificate_that_cannot_be_kept_is_replaced(fleet, flaw):
    port, flawed = free_port(), leaf(THEIRS, **flaw)
    directives = tls_by_hand(fleet.directory, THEIRS, port)
    (fleet.directory / f"{port}.crt").write_text(flawed.pem)
    (fleet.directory / f"{port}.key").write_text(flawed.key_pem())
    host = by_hand(fleet, directives)
    only_obstacle(fleet, "Its certificate cannot be kept: ... Give it a new one from the same CA")
    tls_by_hand(fleet.directory, THEIRS, port)
    host.server.restart()
    adopt(fleet)


def test_a_replica_is_adopted_once_its_file_can_follow_a_failover(fleet):
    primary, included = by_hand(fleet), fleet.directory / "primary.conf"
    included.write_text(f"replicaof 127.0.0.1 {primary.server.port}\n")
    needless = 'rename-command REPLICAOF ""\nport 0\n'
    server = replica_of(fleet, primary, f"include {included}\n{needless}").server
    found = "\n".join(obstacles(fleet))
    for phrase in (
        "REPLICAOF is renamed",
        "has no port ... Set port",
        f"primary in an included file ... {server.conf}",
    ):
        says(found, phrase)
    move_here(server.edit(needless), included)
    server.restart()
    wait_until(lambda: "master_link_status:up" in server.call("INFO", "replication"), "the link")
    assert adopt(fleet)["topology_mode"] == "replication"


def test_linked_servers_are_made_alike(fleet):
    directives = tls_by_hand(fleet.directory, THEIRS, free_port())
    primary = by_hand(fleet, directives)
    replica = replica_of(fleet, primary)
    first, second = obstacles(fleet)
    says(first, "a: The server has a plain and a TLS port ... alike on all")
    says(second, "b: The server has a plain port")
    primary.server.edit(directives).restart()
    wait_until(lambda: "state=online" in primary.server.call("INFO", "replication"), "the link")
    wait_until(lambda: "master_link_status:up" in replica.server.call("INFO", "replication"), "the link")
    adopt(fleet)


def test_a_primary_that_is_left_out_is_included(fleet):
    primary = by_hand(fleet)
    replica_of(fleet, primary, f"replicaof localhost {primary.server.port}\n")
    only_obstacle(fleet, f"b: Its primary localhost:{primary.server.port} is no host of this run. Include it", ["b"])
    assert obstacles(fleet) == []
    paste(fleet)
    assert primary.variables["server_address"] == "localhost"
    passed(fleet.check())


@pytest.fixture
def watched(fleet, make_server):
    """Return a maker of Sentinels for a primary with a replica. One with a host has its file beside that server's."""
    primary = by_hand(fleet)
    replica_of(fleet, primary)

    def make(host=None, **process_options):
        sentinel = make_server(NEWEST, f"sentinel monitor theirs 127.0.0.1 {primary.server.port} 1\n", ["--sentinel"])
        if host:
            sentinel.conf = shutil.move(sentinel.conf, fleet[host].server.directory / "sentinel.conf")
        sentinel.start(**process_options).call("SENTINEL", "DEBUG", "info-period", 100, "publish-period", 100)
        wait_until(lambda: sentinel.call("SENTINEL", "REPLICAS", "theirs"), "the Sentinel to find the replica")
        return sentinel

    return make


def test_a_sentinel_elsewhere_is_retired_and_the_service_of_the_other_is_printed(fleet, watched):
    beside, elsewhere = watched("a"), watched()
    wait_until(lambda: beside.call("SENTINEL", "SENTINELS", "theirs"), "the Sentinels to meet")
    command = only_obstacle(fleet, "2 Sentinels watch this set, and 1 were found ... send COMMAND if they are gone")
    elsewhere.kill()
    beside.call(*command.split(), "theirs")
    wait_until(lambda: beside.call("SENTINEL", "REPLICAS", "theirs"), "the Sentinel to find the replica")
    assert obstacles(fleet) == []
    pasted = paste(fleet)
    assert (pasted["topology_sentinel_service"], pasted["topology_sentinels"]) == (fleet["a"].unit, ["a"])


def test_a_sentinel_with_its_file_elsewhere_is_found_by_the_named_variable(fleet, watched):
    sentinel = watched()
    sentinel.stop()
    sentinel.conf = shutil.move(sentinel.conf, fleet.directory / "elsewhere.conf")
    sentinel.start()
    wait_until(lambda: "none was found beside" in refused(fleet.check()), "the Sentinel to connect")
    fleet["a"].variables |= advised(refused(fleet.check()), "if they run here, set VARIABLE", str(sentinel.conf))
    assert obstacles(fleet) == []
    assert paste(fleet)["topology_sentinels"] == ["a"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a process in another group")
def test_a_sentinel_is_moved_to_the_servers_account(fleet, watched):
    sentinel = watched("a", group=next(each.gr_gid for each in grp.getgrall() if each.gr_gid != os.getegid()))
    only_obstacle(fleet, "The Sentinel runs as ... Run both under one account")
    sentinel.restart()
    assert obstacles(fleet) == []


def test_requirepass_is_no_drift_after_the_rewrite_of_a_failover(fleet):
    host = by_hand(fleet, f"requirepass {PLANTED}\n", password=PLANTED)
    host.server.restart(**AS_A_SERVICE)
    paste(fleet)
    assert fleet.site() == ""
    host.call("CONFIG", "REWRITE")
    assert not passed(fleet.check()).changed
    assert PLANTED not in host.server.conf.read_text()
    for _start in range(2):
        assert host.server.call("GET", "key", password=PLANTED) == "kept"
        with pytest.raises(valkey.AuthenticationError):
            host.server.call("GET", "key")
        host.server.restart()


@pytest.mark.parametrize("login", [f"on >{PLANTED} >second", "off resetpass", "on nopass"])
def test_removing_requirepass_leaves_default_as_it_is(make_server, version, login):
    users = f"user default {login} ~* &* +@all\nuser admin on >admin ~* &* +@all\n"
    server, admin = (
        make_server(version, f"requirepass former\n{users}").start(),
        {"username": "admin", "password": "admin"},
    )
    before = server.call("ACL", "GETUSER", "default", **admin)
    options = {**server.login, "login_user": "admin", "login_password": "admin", "path": server.conf}
    assert run("valkey_config", **options, settings={"requirepass": None})["changed"]
    assert server.call("ACL", "GETUSER", "default", **admin) == before
    server.call("CONFIG", "REWRITE", **admin)
    assert "former" not in server.conf.read_text()
    assert not run("valkey_config", **options, settings={"requirepass": None})["changed"]
    assert server.restart().call("ACL", "GETUSER", "default", **admin) == before


@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_an_obsolete_directive_is_left_out_with_its_successor_named(make_server, version, running):
    server = make_server(version, "list-max-ziplist-entries 512\n").start()
    if not running:
        server.stop()
    options = {**server.login, "path": server.conf}
    result = run("valkey_config", **options, settings={"list-max-ziplist-entries": 512, "hz": 20})
    assert result["changed_settings"] == ["hz"]
    successor = says(str(result["warnings"]), "ignores 'list-max-ziplist-entries' ... Remove it; VALUE has taken")
    run("valkey_config", **options, settings={"list-max-ziplist-entries": None, successor: 512})
    assert "ziplist" not in server.conf.read_text()
    assert server.restart().call("CONFIG", "GET", successor)[1] == "512"


def test_a_new_fleet_takes_an_obsolete_directive(fleet):
    assert fleet.new("a", server_settings={"list-max-ziplist-entries": 512}).site() == ""
    says("\n".join(passed(fleet.check()).summary), "Valkey ignores 'list-max-ziplist-entries'")


def test_valkey_config_names_a_renamed_command_and_no_secret(make_server, version):
    line = "rename-command CONFIG canary-name\n"
    server = make_server(version, line).start()
    options = {**server.login, "path": server.conf, "settings": {"primaryauth": PLANTED}}
    result = fail("valkey_config", **options)
    says(result["msg"], "has no command CONFIG ... a rename-command line hides it: delete that line, and restart")
    assert not re.search(f"canary|{PLANTED[:8]}", str(result))
    server.edit(line).restart()
    run("valkey_config", **options)
    assert server.call("CONFIG", "GET", "primaryauth")[1] == PLANTED
