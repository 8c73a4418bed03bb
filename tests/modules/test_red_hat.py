"""The decisions and the exact commands for the Red Hat family. The servers are real; SELinux and systemd are not."""

import re
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._inspection import host
from ansible_collections.keyfleet.valkey.plugins.module_utils._node import service
from ansible_collections.keyfleet.valkey.plugins.module_utils._selinux.policy import pattern_for
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model import platforms
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.actions import OnNode
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.sockets import place_sockets
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._resources import service as resources
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._resources.node import MoveSocket
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._resources.service import Start
from tests.support.advice import says
from tests.support.declare import accepted
from tests.support.modules import run
from tests.support.node import Node
from tests.support.platforms import pretend
from tests.support.playbooks_in_process import NEWEST, Fleet, Host, Run, passed
from tests.support.selinux import Selinux, label, type_of
from tests.support.servers import BUILDS, free_port

BUILD = BUILDS / NEWEST / "bin"
USERS = [{"name": "app", "rules": "+@read +@write ~*", "passwords": ["the-password-of-app"]}]


@pytest.fixture
def selinux(monkeypatch, work):
    return Selinux(monkeypatch, work)


@pytest.fixture
def fleet(monkeypatch, work):
    """Its directory stands for /run and /usr/bin. Its hosts run Debian until a test says otherwise."""
    start, execute = Host.start_service, Run._execute

    def start_as_systemd_does(self):
        for name in runtime_directories(self):
            (made.directory / name).mkdir(parents=True, exist_ok=True)
            if name.startswith("valkey/"):
                label(made.directory / name, "redis_var_run_t")
        self.server.socket = Path(re.findall(r'^unixsocket "?([^"\n]*)', self.server.conf.read_text(), re.M)[-1])
        start(self)

    def execute_links_too(self, module, options):
        if options.get("state") != "link":
            return execute(self, module, options)
        Path(options["path"]).symlink_to(options["src"])
        return {"changed": True}

    with Fleet() as made:
        debian, red_hat = platforms.PLATFORMS
        root = str(made.directory / "valkey")
        monkeypatch.setattr(platforms, "PLATFORMS", (debian, replace(red_hat, socket_root=root)))
        monkeypatch.setattr(service, "_RUN", [str(made.directory)])
        for module in (host, resources):
            monkeypatch.setattr(module, "CLI_LINK", str(made.directory / "keyfleet-cli"))
        monkeypatch.setattr(resources, "CLI", str(made.directory / "a/cli"))
        monkeypatch.setattr(Host, "start_service", start_as_systemd_does)
        monkeypatch.setattr(Run, "_execute", execute_links_too)
        monkeypatch.setattr(Host, "spec", spec_with_the_first_socket)
        pretend(monkeypatch, work, "Debian 13")
        yield made


def spec_with_the_first_socket(self, variables, spec=Host.spec):
    """The default that the inventory gives does not follow the server."""
    server = SimpleNamespace(socket=self.server.directory / "s.sock", directory=self.server.directory)
    return spec(replace(self, server=server), variables)


def runtime_directories(node):
    texts = (path.read_text() for path in node.server.directory.glob("units/*/keyfleet.conf"))
    return re.findall(r"^RuntimeDirectory=(.*)", "".join(texts), re.M)


def ping(program):
    return subprocess.run([program, "ping"], capture_output=True, text=True, timeout=20).stdout.strip()


def plan(fleet, **options):
    return "\n".join(passed(fleet.check(**options)).said["Show the plan"])


def sockets(os, **variables):
    spec = accepted(topology_mode="sentinel", **variables)
    state = SimpleNamespace(host=SimpleNamespace(os=os), record=None)
    return [each.settings["unixsocket"] for each in place_sockets(spec, {"server": state}).instances.values()]


def test_the_default_sockets_are_where_the_policy_allows_them():
    assert sockets(["rocky", "rhel"]) == ["/run/valkey/valkey.sock", "/run/valkey/sentinel/sentinel.sock"]
    named = ["/run/valkey/valkey-two/valkey.sock", "/run/valkey/sentinel-two/sentinel.sock"]
    assert sockets(["rhel"], server_instance="two") == named
    assert sockets(["rhel"], server_unix_socket="/run/own/s.sock")[0] == "/run/own/s.sock"
    usual = ["/run/valkey-two/valkey.sock", "/run/sentinel-two/sentinel.sock"]
    assert sockets(["debian"], server_instance="two") == usual


def test_a_new_node_gets_its_socket_labels_and_cli_once(fleet, selinux, monkeypatch, work):
    pretend(monkeypatch, work, "Rocky 9")
    selinux.rules.write_text(f"{fleet.directory}/valkey(/.*)? redis_var_run_t\n")
    fleet.new("a", server_bin_dir=str(selinux.confine(BUILD, fleet.directory / "bin")), acl_users=USERS)
    port, directory = fleet["a"].variables["tls_port"], fleet["a"].server.directory
    assert f"label ports for SELinux: {port}" in plan(fleet)
    assert selinux.changes() == []
    passed(fleet.play("site"))
    assert selinux.changes() == [
        f"semanage port --add --type redis_port_t --proto tcp {port}",
        f"semanage fcontext --add --type redis_var_lib_t {directory}(/.*)?",
        f"restorecon -R {directory}",
    ]
    assert fleet["a"].server.socket == fleet.directory / "valkey/a/s.sock"
    assert ping(fleet.directory / "keyfleet-cli") == "PONG"
    assert (passed(fleet.play("site")).changed, selinux.changes()) == (False, [])
    # It inspects nothing, so it knows only the inventory's socket.
    assert fleet.revoke(acl_username="app") == ""
    assert "off" in fleet["a"].call("ACL", "GETUSER", "app")[1]


def test_a_node_of_an_earlier_release_keeps_its_socket_until_a_restart(fleet, monkeypatch, work):
    node = fleet.running("a", server_settings={"save": "3600 1"})["a"]
    assert not (fleet.directory / "keyfleet-cli").exists()
    node.call("SET", "key", "kept")
    pretend(monkeypatch, work, "Rocky 9")
    process = node.server.process
    passed(fleet.play("site"))
    assert (node.server.process, runtime_directories(node)) == (process, ["a"])
    assert f"{fleet.directory}/a/s.sock" in node.server.conf.read_text()
    assert fleet.restart() == ""
    assert node.call("CONFIG", "GET", "unixsocket")[1] == f"{fleet.directory}/valkey/a/s.sock"
    assert (runtime_directories(node), node.call("GET", "key")) == (["valkey/a"], "kept")
    assert ping(fleet.directory / "keyfleet-cli") == "PONG"
    assert not passed(fleet.play("site")).changed


def test_a_rewrite_just_before_the_restart_only_puts_the_move_off(fleet, monkeypatch, work):
    node = fleet.running("a")["a"]
    pretend(monkeypatch, work, "Rocky 9")
    stop, during = node.server.stop, []

    def rewrite_and_stop():
        during.extend(runtime_directories(node))
        node.call("CONFIG", "REWRITE")
        stop()

    monkeypatch.setattr(node.server, "stop", rewrite_and_stop)
    assert fleet.restart() == ""
    assert (during, runtime_directories(node)) == (["a", "valkey/a"], ["a"])
    assert ping(node.server.directory / "cli") == "PONG"


def test_the_ports_of_peers_are_labelled_but_not_those_that_have_the_label(fleet, selinux):
    fleet.new("ab", server_bin_dir=str(selinux.confine(BUILD, fleet.directory / "bin")), topology_mode="replication")
    fleet["b"].variables.update(server_bin_dir=str(BUILD))
    own, peer = (fleet[name].variables["tls_port"] for name in "ab")
    selinux.ports.write_text(f"portcon tcp {own}-{own} system_u:object_r:redis_port_t:s0\n")
    assert f"label ports for SELinux: {peer}\n" in plan(fleet)
    assert "SELinux" not in plan(fleet, topology_mode="standalone")
    assert "SELinux" not in plan(fleet, server_bin_dir=str(BUILD))
    selinux.switch.unlink()
    assert "SELinux" not in plan(fleet)


def test_a_port_of_another_service(fleet, selinux):
    fleet.new("a", server_bin_dir=str(selinux.confine(BUILD, fleet.directory / "bin")))
    selinux.ports.write_text("portcon tcp 7000 system_u:object_r:http_port_t:s0\n")
    message = fleet.site(tls_port=7000)
    says(message, "Port 7000 was given the SELinux type http_port_t ... Choose another port")
    assert "SELinux" not in plan(fleet, tls_port=26379)
    subprocess.run(shlex.split(re.findall(r"run '(.*)'", message)[0]), check=True)
    selinux.changes()
    fleet.start("site", tls_port=7000).until("Label the ports")
    assert selinux.changes() == [
        f"semanage port --{verb} --type redis_port_t --proto tcp 7000" for verb in ("add", "modify")
    ]


def test_semanage_is_installed_where_it_is_missing(fleet, selinux, monkeypatch, work):
    pretend(monkeypatch, work, "Rocky 9")
    fleet.new("a", server_bin_dir=str(selinux.confine(BUILD, fleet.directory / "bin")))
    selinux.programs.add("rpm", "")
    selinux.programs.add("dnf", "print('policycoreutils-python-utils 3.6')")
    assert "install" not in plan(fleet)
    (selinux.programs.directory / "semanage").unlink()
    assert "install policycoreutils-python-utils" in plan(fleet)


def test_enable_tls_labels_the_port_that_it_opens(fleet, selinux):
    fleet.add("a").server.call("SET", "key", "in service")
    directory = selinux.confine(BUILD, fleet.directory / "bin")
    fleet.edit(server_bin_dir=str(directory), server_adopt=True, acl_default_user="unmanaged")
    assert fleet.site() == ""
    # Its two ports, and none of the directories that somebody else chose.
    assert [each.split()[:2] for each in selinux.changes()] == [["semanage", "port"]] * 2
    assert fleet.enable_tls("add", tls_port=(port := free_port())) == ""
    assert selinux.changes() == [f"semanage port --add --type redis_port_t --proto tcp {port}"]


@pytest.fixture
def node(make_server, selinux, work):
    server = make_server(NEWEST)
    return Node(server, work, bin_dir=selinux.confine(BUILD, work / "build"), acl_file=work / "acl/users.acl")


def test_each_directory_gets_the_type_for_its_use_and_drift_is_repaired(node, selinux, work):
    paths = {"data_dir": work / "data.1", "log_file": work / "log/server.log"}
    run("valkey_node", **{**node.options, **paths})
    assert f"semanage fcontext --add --type redis_var_lib_t {work}/data\\.1(/.*)?" in selinux.changes()
    types = [type_of(work / name) for name in ("acl", "data.1", "log", "server0")]
    assert types == ["redis_conf_t", "redis_var_lib_t", "redis_log_t", "redis_var_run_t"]
    assert not node.run(**paths)["changed"]
    label(work / "log", "var_t")
    assert node.run(**paths, check=True)["changes"] == node.run(**paths)["changes"] == [f"label {work}/log"]
    assert selinux.changes() == [f"restorecon -R {work}/log"]


def test_a_directory_that_is_open_to_all_keeps_its_label(node, selinux):
    node.server.directory.chmod(0o1777)
    node.run()
    assert (type_of(node.server.directory), type_of(node.work / "acl")) == (None, "redis_conf_t")


def test_a_directory_of_other_programs_is_not_labelled(node, selinux, work):
    (work / "logs").mkdir()
    (work / "logs/secure").touch()
    says(node.refuse(log_file=work / "logs/server.log"), f"a directory of its own, such as {work}/logs/valkey")
    node.run(log_file=work / "logs/valkey/server.log")
    assert [type_of(work / name) for name in ("logs/secure", "logs/valkey")] == [None, "redis_log_t"]


def test_a_failure_to_label_comes_before_the_directory_is_made(node, selinux):
    program = selinux.programs.directory / "semanage"
    program.rename(away := program.with_name("away"))
    says(node.refuse(), "Cannot label ... semanage could not be run ... install policycoreutils-python-utils")
    away.rename(program)
    assert node.run()["changed"]


@pytest.mark.parametrize(
    ("aliases", "pattern"),
    [("/run /var/run\n/run/lock /var/lock\n", "/var/run/cache(/.*)?"), ("/var/run /run\n/ru /x\n", "/run/cache(/.*)?")],
)
def test_a_path_in_run_is_spelled_as_the_policy_wants_it(selinux, aliases, pattern):
    selinux.aliases.write_text(f"# A comment\n{aliases}")
    assert pattern_for(Path("/run/cache")) == pattern


def test_a_file_keeps_its_label_when_it_is_replaced(make_server, selinux):
    server = make_server(NEWEST).start()
    label(server.conf, "redis_conf_t")
    before = server.conf.stat().st_ino
    run("valkey_config", **server.login, path=server.conf, settings={"hz": 20})
    assert server.conf.stat().st_ino != before
    assert type_of(server.conf) == "redis_conf_t"


@pytest.mark.parametrize("confined", [True, False])
def test_a_written_unit_lets_the_server_enter_its_domain(fleet, selinux, confined):
    directory = selinux.confine(BUILD, fleet.directory / "bin") if confined else BUILD
    node = fleet.new("a", server_bin_dir=str(directory))["a"]
    node.unit = None
    fleet.start("site").until("Set up the nodes")
    unit = (node.server.directory / "units/valkey-a.service").read_text()
    assert "ProtectSystem=strict" in unit
    assert ("NoNewPrivileges" in unit, "PrivateDevices" in unit) == (not confined, not confined)


@pytest.mark.parametrize("restarted", [False, True])
def test_site_mends_a_move_that_was_interrupted(fleet, monkeypatch, work, restarted):
    node = fleet.running("a")["a"]
    pretend(monkeypatch, work, "Rocky 9")
    fleet.inspect().apply(OnNode("Move", "a", [MoveSocket(), *[Start(restart=True)] * restarted]))
    passed(fleet.play("site"))
    directory = "valkey/a" if restarted else "a"
    assert runtime_directories(node) == [directory]
    assert f"{fleet.directory}/{directory}/s.sock" in node.server.conf.read_text()
    assert ping(fleet.directory / "keyfleet-cli") == "PONG"
