"""The advice about a host's services, accounts and logins is followed on real servers, and the data is still there."""

import shlex

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._inspection import host as inspected
from tests.support.advice import advised, mended, says
from tests.support.by_hand import paste, tls_by_hand
from tests.support.declare import PLANTED
from tests.support.modules import fail, run
from tests.support.pki import authority
from tests.support.playbooks_in_process import Fleet, refused
from tests.support.servers import free_port

APP = {"name": "app", "rules": "+@read ~*", "passwords": [PLANTED]}
ADOPT = {"server_adopt": True, "acl_default_user": "unmanaged"}


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        fleet.edit(acl_users=[APP])
        yield fleet


def with_key(fleet, **variables):
    fleet.running("a", **variables)["a"].call("SET", "key", "kept")
    return fleet["a"]


def by_hand(fleet, extra="", password=None):
    host = fleet.add("a", extra)
    host.server.call("SET", "key", "kept", password=password)
    return host


def assert_set_up(fleet, **variables):
    assert fleet.site(**variables) == ""
    assert fleet["a"].call("GET", "key") == "kept"


class Units:
    """Gives a host's stand-in for systemctl these services, by name, each with its own properties."""

    def __init__(self, host, units):
        self.units, self._host, self._systemctl = units, host, host.systemctl
        host.systemctl = self.systemctl

    def systemctl(self, verb, *arguments):
        name = arguments[-1].removesuffix(".service") if arguments else None
        if verb == "show":
            return "\n\n".join(map(self._show, self.units if name == "*" else [name]))
        if verb == "unmask":
            del self.units[name]["LoadState"]
        elif verb == "disable":
            self.units[name] |= {"UnitFileState": "disabled", "ActiveState": "inactive"}
        return self._systemctl(verb, *arguments)

    def _show(self, name):
        if name not in self.units and not (self._host.server.directory / f"units/{name}.service").exists():
            return "LoadState=not-found"
        own = [f"{key}={value}" for key, value in {"Id": f"{name}.service", **self.units.get(name, {})}.items()]
        return "\n".join([self._systemctl("show", name), *own])

    def follow(self, message):
        self.systemctl(*shlex.split(message.partition("'systemctl ")[2].partition("'")[0]))


def runs(*command, ignore_errors="no"):
    return f"{{ argv[]={' '.join(map(str, command))} ; ignore_errors={ignore_errors} }}"


def stopped(fleet):
    """Return a host whose server was never set up, and has a key in its snapshot."""
    host = by_hand(fleet)
    host.server.stop()
    return host


def test_a_masked_service_is_unmasked(fleet):
    units = Units(stopped(fleet), {"valkey-a": {"LoadState": "masked"}})
    units.follow(fleet.site())
    assert_set_up(fleet)


@pytest.mark.parametrize("needed", [True, False])
def test_a_service_that_runs_another_program_is_declared_or_disabled(fleet, needed):
    host = stopped(fleet)
    program = fleet.directory / "bin/valkey-server"
    program.parent.mkdir()
    for each in host.server.executable.parent.iterdir():
        (program.parent / each.name).symlink_to(each)
    units = Units(host, {"valkey-a": {"ExecStart": runs(program, host.server.conf)}})
    message = fleet.site()
    if needed:
        directory = says(message, "runs 'VALUE ... Declare the paths that it uses").removesuffix("/valkey-server")
        assert_set_up(fleet, server_bin_dir=directory)
    else:
        says(message, "name a service that does not exist yet")
        units.follow(message)
        assert_set_up(fleet, server_service="own")
        assert str(host.server.executable) in (host.server.directory / "units/own.service").read_text()


@pytest.mark.parametrize("needed", [True, False])
def test_another_service_for_the_same_file_is_declared_or_disabled(fleet, needed):
    host = stopped(fleet)
    units = Units(host, {"theirs": {"ExecStart": runs(host.server.executable, host.server.conf)}})
    message = fleet.site()
    if needed:
        fleet.edit(server_service=says(message, "a second one for that file. Declare VALUE"))
    else:
        units.follow(message)
    assert_set_up(fleet)
    assert (host.server.directory / "units/valkey-a.service").exists() != needed


def test_a_server_is_stopped_by_its_service_and_a_missing_one_is_written(fleet):
    host, spec = with_key(fleet), fleet.spec("a")
    node = {"config_file": host.server.conf, "acl_file": spec.server.acl_file, "bin_dir": spec.bin_dir}
    node |= {**host.server.login, "owner": spec.user, "group": spec.group}
    with host.as_this_machine():
        message = fail("valkey_node", **node, stop=True)["msg"]
        run("valkey_node", **mended(node, message, ("without VALUE. Name the service", [host.unit])), stop=True)
    assert host.server.process.poll() is not None

    Units(host, {})
    start = {**fleet.login("a"), "service": ["own"]}
    with host.as_this_machine():
        module = says(fail("valkey_service", **start)["msg"], "or let VALUE write a unit")
        run(module, **node, service=["own"])
        run("valkey_service", **start)
    assert host.call("GET", "key") == "kept"


def test_a_client_after_the_start_is_allowed_to_fail(fleet):
    service = {"ExecStartPost": runs("valkey-cli", "ping")}
    Units(by_hand(fleet), {"valkey-a": service})
    says(fleet.site(**ADOPT), "or write it as ExecStartPost=-")
    service["ExecStartPost"] = runs("valkey-cli", "ping", ignore_errors="yes")
    assert_set_up(fleet, **ADOPT)


def test_the_named_account_is_declared_again(fleet):
    with_key(fleet)
    fleet.edit(server_user="daemon", server_group="daemon")
    message = fleet.site()
    for key in ("user", "group"):
        fleet.edit(advised(message, f"runs as the {key} ... Set VARIABLE: VALUE"))
    assert_set_up(fleet)


def test_a_second_host_on_a_machine_gets_an_instance_of_its_own(fleet):
    first = with_key(fleet)
    second = fleet.new("b")["b"]
    (second.server.directory / "keyfleet").symlink_to(first.server.directory / "keyfleet")
    second.variables |= advised(fleet.site(), "belongs to a. Give hosts on one machine each a VARIABLE", "second")
    second.variables |= {
        "server_config_file": str(second.server.conf),
        "server_unix_socket": str(second.server.socket),
        "server_data_dir": str(second.server.directory),
    }
    assert_set_up(fleet)


def test_a_system_without_known_packages_gets_a_build_of_its_own(fleet, monkeypatch):
    stopped(fleet)
    (fleet.directory / "os-release").write_text('ID=other\nVERSION_ID="1"\n')
    monkeypatch.setattr(inspected, "_OS_RELEASE", [str(fleet.directory / "os-release")])
    message = fleet.site(server_bin_dir="/usr/bin", server_install=True)
    assert_set_up(fleet, **advised(message, "No packages are known ... yourself, and set VARIABLE: VALUE"))


@pytest.mark.parametrize(
    ("state", "phrase"),
    [
        ("inactive", "Another program listens ... to adopt, set VARIABLE to the file"),
        ("active", "does not let the collection log in ... another file than the declared one, set VARIABLE"),
    ],
)
def test_a_server_is_adopted_from_the_named_file(fleet, state, phrase):
    host = stopped(fleet)
    host.server.without_socket()
    host.server.conf = host.server.conf.rename(host.server.directory / "theirs.conf")
    host.server.start()
    Units(host, {"valkey-a": {"ActiveState": state}})
    fleet.edit(ADOPT, tls_plaintext_port=host.server.port)
    fleet.edit(advised(fleet.site(), phrase, str(host.server.conf)))
    assert_set_up(fleet)


@pytest.mark.parametrize("variables", [{}, ADOPT], ids=["first contact", "adoption"])
def test_the_named_login_gets_into_a_server(fleet, variables):
    by_hand(fleet, f"user default on >unknown ~* +@all\nuser admin on >{PLANTED} ~* &* +@all\n", "unknown")
    message = fleet.site(**variables)
    fleet.edit(advised(message, "with all rights in VARIABLE", "admin"), advised(message, " and VARIABLE", PLANTED))
    assert_set_up(fleet, **ADOPT)


def test_logins_by_certificate_are_kept_by_the_named_value(fleet):
    lines = tls_by_hand(fleet.directory, authority("theirs"), free_port())
    host = by_hand(fleet, f"{lines}tls-auth-clients-user CN\n")
    paste(fleet, refused(fleet.check()))
    del host.variables["tls_certificate_user"]
    host.variables.pop("tls_allow_foreign_users", None)
    fleet.edit(advised(fleet.site(), "Certificates log users in here. Set VARIABLE: VALUE"))
    assert_set_up(fleet, tls_allow_foreign_users=True)
    assert host.call("CONFIG", "GET", "tls-auth-clients-user")[1] == "CN"
