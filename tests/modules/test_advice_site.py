"""The advice of site's and restart's refusals is followed on real servers, and the data is still there."""

import shutil

import pytest

from tests.support.advice import REMOVED, advised, says
from tests.support.declare import PLANTED, refusal
from tests.support.modules import run
from tests.support.playbooks_in_process import Fleet
from tests.support.servers import VERSIONS, free_port

OLD, NEW = f"{PLANTED}-old", f"{PLANTED}-new"


def app(*passwords, **options):
    return {"acl_users": [{"name": "app", "rules": "+@read +@write ~*", "passwords": list(passwords), **options}]}


def read(fleet, name="a", password=OLD):
    with fleet.client(name, "app", password) as client:
        return client.execute_command("GET", "key")


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        fleet.edit(app(OLD))
        yield fleet


@pytest.fixture
def host(fleet):
    """A server that site has set up, with a key."""
    fleet.running("a")["a"].call("SET", "key", "kept")
    return fleet["a"]


def test_a_new_host_is_set_up_after_each_refusal_is_followed(fleet, make_server):
    fleet.new("a")
    directory = fleet.variables["server_bin_dir"]
    message = fleet.site(server_bin_dir=str(fleet.directory))
    fleet.edit(advised(message, "Set VARIABLE", directory))

    message = fleet.site(server_settings={"maxmemroy": "1gb"})
    fleet.edit(server_settings={says(message, "Did you mean 'VALUE'"): "1gb"})

    fleet["a"].variables["tls_port"] = make_server(VERSIONS[-1]).start().port
    fleet["a"].variables.update(advised(fleet.site(), "Stop it, or set VARIABLE", free_port()))

    with fleet["a"].server.conf.open("a") as file:
        file.write(f"aclfile {fleet.directory}/theirs.acl\n")
    (fleet.directory / "theirs.acl").write_text(f"user theirs on >{NEW} +ping\n")
    fleet.edit(advised(fleet.site(), "The users in VALUE would be lost. Set VARIABLE to that path"))

    says(fleet.site(roles=["acl"]), "or the playbook site")
    says(fleet.restart(), "Run site")
    assert fleet.site() == ""
    assert fleet.site(roles=["acl"]) == fleet.restart() == ""
    assert fleet["a"].call("CONFIG", "GET", "maxmemory")[1] == str(2**30)
    with fleet.client("a", "theirs", NEW) as client:
        assert client.execute_command("PING") == "PONG"


def test_the_roles_are_applied_alone_in_the_order_that_they_name(fleet):
    fleet.new("a")
    for _missing in range(2):
        role = says(fleet.site(roles=["topology"]), "Apply the role valkey_VALUE first")
        assert fleet.site(roles=[role]) == ""
    assert fleet.site(roles=["topology"]) == ""


def test_users_in_the_configuration_file_are_moved_to_the_inventory(fleet):
    conf = fleet.new("a", acl_users=REMOVED)["a"].server.conf
    without = conf.read_text()
    conf.write_text(f"{without}user app on >{OLD} +@read ~*\n")
    fleet.edit(advised(fleet.site(), "Move those users to VARIABLE", app(OLD)["acl_users"]))
    conf.write_text(without)
    assert fleet.site() == ""
    assert read(fleet) is None


def test_the_data_directory_is_kept_or_its_files_are_moved(fleet, host):
    new = fleet.directory / "new"
    fleet.edit(server_data_dir=str(new))
    message = fleet.site()
    assert fleet.site(**advised(message, "The data is in VALUE ... Set VARIABLE to the first")) == ""
    assert read(fleet) == "kept"

    says(message, "stop the server and move the files")
    host.server.stop()
    new.mkdir()
    shutil.move(f"{says(message, 'The data is in VALUE')}/dump.rdb", says(message, "start empty in VALUE"))
    assert fleet.site() == ""
    assert read(fleet) == "kept"


def test_the_snapshot_is_renamed_by_hand(fleet, host):
    fleet.edit(server_settings={"dbfilename": "other.rdb"})
    directive = says(fleet.site(), "another 'VALUE' ... stop the server, and rename the files and edit that directive")
    host.server.stop()
    (host.server.directory / "dump.rdb").rename(host.server.directory / "other.rdb")
    with host.server.conf.open("a") as file:
        file.write(f"{directive} other.rdb\n")
    assert fleet.site() == ""
    assert read(fleet) == "kept"


@pytest.mark.parametrize(
    ("playbook", "phrase", "value"),
    [("site", "or 'VALUE'", "yes"), ("restart", "Turn on 'VALUE'", "60 1")],
)
def test_persistence_is_turned_on_before_a_restart(fleet, playbook, phrase, value):
    fleet.running("a", server_settings={"save": ""})["a"].call("SET", "key", "kept")
    process = fleet["a"].server.process
    if playbook == "site":
        fleet.edit(server_allow_restart=True, server_extra_settings={"databases": 20})
    message = getattr(fleet, playbook)()
    fleet.edit(advised(message, "in VARIABLE and run site", {"save": "", says(message, phrase): value}))
    assert fleet.site() == getattr(fleet, playbook)() == ""
    assert fleet["a"].server.process is not process
    assert read(fleet) == "kept"


def test_a_variable_that_was_removed_gets_its_earlier_value_back(fleet):
    relaxed = {"tls_client_auth": "optional", "tls_plaintext_port": free_port()}
    fleet.running("a", **relaxed)["a"].call("SET", "key", "kept")
    fleet.edit(dict.fromkeys(relaxed, REMOVED))
    for line in fleet.site().splitlines():
        fleet.edit(advised(line, "VARIABLE was VALUE ... Set it to one of the two"))
    assert fleet.site() == ""
    assert fleet["a"].call("CONFIG", "GET", "port")[1] == str(relaxed["tls_plaintext_port"])


def test_a_password_is_replaced_at_once_with_the_named_option(fleet, host):
    option = says(fleet.site(**app(NEW)), "or set VALUE: true")
    fleet.edit(app(NEW, **{option: True}))
    assert fleet.site() == ""
    assert read(fleet, password=NEW) == "kept"


def test_clients_of_default_are_cut_off_by_the_named_variable(fleet):
    fleet.running("a", acl_default_user="open")
    with fleet["a"].server.client() as client:
        client.execute_command("SET", "key", "kept")
        fleet.edit(acl_default_user="locked")
        assert fleet.site(**advised(fleet.site(), "-e VARIABLE=VALUE")) == ""
        assert "user=default" not in fleet["a"].call("CLIENT", "LIST")
    assert read(fleet) == "kept"


def test_a_password_goes_while_a_host_is_dead_and_that_host_catches_up(fleet):
    fleet.running("ab")["b"].call("SET", "key", "kept")
    fleet["b"].server.stop()
    assert fleet.site(["a"], **app(OLD, NEW)) == ""
    fleet.edit(app(NEW))
    assert fleet.site(**advised(fleet.site(["a"]), "list dead hosts in VARIABLE", ["b"])) == ""

    fleet["b"].server.start()
    message = fleet.site()
    assert fleet.site([says(message, "VALUE: ")], **advised(message, "--limit on it and -e VARIABLE=VALUE")) == ""
    assert fleet.site() == ""
    assert read(fleet, "b", NEW) == "kept"


def test_a_restart_goes_ahead_when_a_dead_host_is_listed(fleet):
    fleet.running("ab").edit(server_settings={"databases": 20})
    fleet["b"].server.kill()
    assert fleet.site(**advised(fleet.site(["a"], lost=["b"]), "hosts that are dead in VARIABLE", ["b"])) == ""
    assert fleet["a"].call("CONFIG", "GET", "databases")[1] == "20"


def test_two_instances_on_one_machine_get_their_own_ports(fleet):
    port = fleet.new("ab")["a"].variables["tls_port"]
    fleet["b"].variables["tls_port"] = port
    says(fleet.site(), f"port {port} would be used twice ... its own ... ports")
    fleet["b"].variables["tls_port"] = free_port()
    assert fleet.site() == ""


def test_a_tls_directive_without_a_variable_is_set_by_the_module_and_site_keeps_it(fleet, host):
    settings = {"tls-ciphers": "ECDHE+AESGCM"}
    module = says(refusal(server_settings=settings), "set it with the module keyfleet.valkey.VALUE")

    run(module, **fleet.login("a"), path=str(host.server.conf), settings=settings)

    assert not fleet.play("site").changed
    assert fleet.restart(server_allow_restart=True, server_allow_data_loss=True) == ""
    assert host.call("CONFIG", "GET", "tls-ciphers")[1] == "ECDHE+AESGCM"
