"""Applications get their files, and rotations carry them along. They connect from those files alone."""

import json
import os
import subprocess
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from valkey.exceptions import ConnectionError as RefusedError

from ansible_collections.keyfleet.valkey.plugins.module_utils._delivery.connection import Connection
from ansible_collections.keyfleet.valkey.plugins.module_utils._delivery.files import NAMES, Place
from ansible_collections.keyfleet.valkey.plugins.module_utils._pki.directory import Access
from tests.support.advice import advised, says
from tests.support.declare import PLANTED, accepted, refusal
from tests.support.delivered import connect, entry, lets_in, user
from tests.support.faults import before_effect
from tests.support.modules import fail, run
from tests.support.pki import authority, leaf, mode, snapshot
from tests.support.playbooks_in_process import ACCOUNT, Fleet, passed
from tests.support.signers import Vault

AWKWARD = f"""{PLANTED} "a" 'b' $HOME `id` \\n # {{{{ 1 }}}} %s é\nsecond line"""


class Application:
    """Holds one connection, and makes a new one from its files whenever its tasks run."""

    def __init__(self, fleet):
        self.files, self.client, self.restarts = fleet.directory / "web", None, 0
        fleet.run_client_tasks = self.restart

    def restart(self, delivery):
        assert delivery == {"host": "web1", "user": "app", "path": str(self.files)}
        if self.client:
            self.client.close()
        self.client, self.restarts = connect(self.files), self.restarts + 1

    def read(self, name):
        return (self.files / name).read_text()


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        fleet.edit(acl_users=[user()], clients=[entry(fleet.directory / "web")], client_drain_seconds=1)
        yield fleet


@pytest.fixture
def application(fleet):
    return Application(fleet)


@pytest.fixture
def served(fleet, application):
    assert fleet.new("a").site() == ""
    return application


def failed_logins(fleet):
    return sum("acl_access_denied_auth:0" not in host.call("INFO", "stats") for host in fleet.hosts.values())


def test_site_delivers_once_and_repairs_and_check_mode_predicts_it(fleet, application):
    files = application.files
    fleet.new("ab", topology_mode="replication", topology_primary="b", acl_users=[user(passwords=[AWKWARD])])
    assert f"  deliver the files in {files}" in passed(fleet.check()).said["Show the plan for the applications"]
    assert not files.exists()

    assert f"  write in {files}: {', '.join(NAMES)}" in passed(fleet.play("site")).summary

    told = json.loads(application.read("valkey.json"))
    assert told["primary"] == told["nodes"][1] == {"host": "127.0.0.1", "port": fleet["b"].variables["tls_port"]}
    assert connect(files, node=1).execute_command("SET", "key", "x") == "OK"
    assert application.read("password") == told["password"] == AWKWARD
    assert [mode(files / name) for name in NAMES] == [0o644, 0o644, 0o600, 0o600, 0o600, 0o600]
    assert not list(files.rglob(".gitignore"))
    before = snapshot(files)
    assert not any(passed(each).changed for each in (fleet.play("site"), fleet.play("clients"), fleet.check()))
    assert (snapshot(files), application.restarts) == (before, 1)

    (files / "password").write_text("edited")
    assert passed(fleet.play("clients", check=True)).changed
    assert application.read("password") == "edited"
    assert passed(fleet.play("site", roles=["client"])).changed
    assert (application.read("password"), application.restarts) == (AWKWARD, 2)


def test_site_renews_a_certificate_and_a_group_may_read(fleet, served):
    key, entries = served.read("client.key"), [entry(served.files, group=ACCOUNT["server_group"])]
    assert fleet.site(clients=entries, tls_key_type="rsa-2048") == ""
    assert key not in [path.read_text() for path in served.files.rglob("*.key")]
    assert (served.read("client.key") != key, mode(served.files / "client.key"), served.restarts) == (True, 0o640, 2)


def test_a_certificate_user_gets_no_password(fleet, application):
    fleet.new("a", acl_users=[user(certificate_only=True)], tls_certificate_user="cn")
    assert fleet.site() == ""
    assert connect(application.files).execute_command("SET", "key", "x") == "OK"
    assert not os.path.lexists(application.files / "password")


def test_a_restart_that_a_killed_run_owed_is_made_by_the_next(fleet, served):
    (served.files / "valkey.env").unlink()
    fleet.start("clients").until("Deliver the applications' files")
    assert ((served.files / "valkey.env").exists(), served.restarts) == (True, 1)
    for _run in range(2):
        assert fleet.play("clients").error == ""
        assert served.restarts == 2


def test_a_host_that_is_down_is_reported_and_holds_up_neither_servers_nor_other_applications(fleet, served):
    fleet.groups["batch"], fleet.down = ["batch1"], {"batch1"}
    other = fleet.directory / "batch"
    fleet.edit(clients=[entry(other, hosts="batch", tasks=None), entry(served.files)], server_settings={"hz": 20})
    (served.files / "password").unlink()

    done = passed(fleet.play("site"))

    says(done.summary[-1], f"WARNING, not delivered: {other} on batch1: The host cannot be reached ... Run clients")
    assert list(done.result["clients_missed"]) == [f"{other} on batch1"]
    assert (fleet["a"].call("CONFIG", "GET", "hz")[1], served.restarts) == ("20", 2)
    says(fleet.play("clients").error, "cannot be reached")
    fleet.down.clear()
    assert fleet.play("clients").error == ""
    connect(other).close()


def test_a_limit_leaves_applications_out_and_a_lost_node_stays_among_the_endpoints(fleet, application):
    assert fleet.new("ab").site() == ""
    (application.files / "password").unlink()
    says(passed(fleet.play("site", ["a"])).summary[-1], "has not read the variables of b. Run clients on the whole")
    fleet.extra_variables["ansible_limit"] = "valkey"
    says(passed(fleet.play("clients")).summary[-1], "left out by --limit. Add its host there")
    assert application.restarts == 1

    fleet.extra_variables["ansible_limit"] = "valkey,web1"
    started = fleet.start("clients").until("Inspect the nodes")
    started.lose("b")
    fleet["b"].server.stop()

    assert started.finish().error == ""
    assert (application.restarts, len(json.loads(application.read("valkey.json"))["nodes"])) == (2, 2)
    fleet["a"].server.stop()
    says(fleet.play("clients").error, "No data server answers this host")


def test_files_that_cannot_log_in_never_replace_those_that_can(fleet, application):
    assert fleet.new("a", acl_users=[user(passwords=[PLANTED])]).site() == ""
    fleet.edit(acl_users=[user(passwords=[PLANTED, f"{PLANTED}-new"])])

    says(fleet.play("clients").error, "The test login ... failed ... Run site on the whole fleet")

    assert (application.read("password"), application.restarts) == (PLANTED, 1)
    assert fleet.site() == ""
    assert (application.read("password"), application.restarts) == (f"{PLANTED}-new", 2)
    assert fleet.revoke(acl_username="app") == ""
    says(fleet.site(), "'app' is revoked. Give it a new password")
    assert fleet.site(acl_users=[user(passwords=[f"{PLANTED}-third"])]) == ""
    assert application.restarts == 3


def test_a_missing_owner_and_a_foreign_entry_are_refused_on_the_host(fleet, application):
    fleet.new("a")
    says(fleet.site(clients=[entry(application.files, owner="nobody-here")]), "owner: this host has no 'nobody-here'")
    assert not application.files.exists()
    application.files.mkdir()
    (application.files / ".keyfleet").symlink_to(fleet.directory)
    says(fleet.play("clients").error, "is a link, or belongs to another account. Delete it")
    (application.files / ".keyfleet").unlink()
    (application.files / "current").mkdir()
    says(fleet.play("clients").error, "current is in the way")
    (application.files / "current").rmdir()
    (application.files / "password").write_text("another program's")
    says(fleet.play("clients").error, "password would be replaced. Move it away")
    (application.files / "password").unlink()
    assert fleet.issue_client(output_dir=str(application.files)) == ""
    assert fleet.play("clients").error == ""


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        ({"user": "apps"}, "Did you mean 'app'"),
        ({"service": "app"}, "Did you mean 'services'"),
        ({"path": "etc/app"}, "path is not valid"),
        ({"path": "/etc/../root"}, "without . or .."),
        ({"hosts": None}, "hosts is not valid"),
        ({"services": ["app; reboot"]}, "services is not valid"),
        ({"tasks": "missing.yml"}, "tasks: cannot read"),
        ({"user": "hashed"}, "only password_hashes"),
        ({"user": "binary"}, "holds a NUL"),
        ({"revocable": True}, "Set valkey_tls_revocable_clients: true"),
    ],
)
def test_a_bad_entry_is_refused(change, phrase):
    users = [user(), user("hashed", password_hashes=["a" * 64]), user("binary", passwords=[f"{PLANTED}\0"])]
    says(refusal(acl_users=users, clients=[entry("/etc/app"), {**entry("/etc/b"), **change}]), f"entry 2: ... {phrase}")


def test_an_entry_that_the_fleet_cannot_serve_is_accepted_once_the_advice_is_followed():
    declared = {"acl_users": [user()], "clients": [entry("/etc/app/", services="app.service, app")]}
    assert [(each.path, each.services) for each in accepted(**declared).clients] == [("/etc/app", ["app"])]
    says(refusal(**declared, topology_mode="sentinel"), "Give that user client: true")
    root = authority("root")
    own = leaf(root)
    declared |= {"tls_issuer": "files", "tls_chain": root.pem, "tls_cert": own.pem, "tls_key": own.key_pem()}
    assert accepted(**declared, **advised(refusal(**declared), "or set VARIABLE: VALUE")).clients


def test_hosts_that_match_nothing_or_twice_are_refused_before_any_change(fleet):
    fleet.new("a").groups["empty"] = []
    path = fleet.directory / "web"
    assert says(fleet.site(clients=[entry(path, hosts="webb1")]), "Did you mean 'VALUE'") == "web1"
    says(fleet.site(clients=[entry(path), entry(path, hosts="web*")]), "Give each its own path")
    says(fleet.site(clients=[entry(path, hosts=["web1", "nothing"])]), "no host matches 'nothing'")
    assert not fleet.store.exists()
    assert fleet.site(clients=[entry(path, hosts="empty")]) == ""


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from("\"'\\$`\n!#"), min_size=1))
def test_a_shell_reads_any_value_back_from_valkey_env(password):
    connection = Connection("standalone", [], None, [], None, "app", password, "/ca.crt", None, None)
    script = f'{connection.as_environment()}printf %s "$VALKEY_PASSWORD"'
    assert subprocess.run(["sh", "-c", script], capture_output=True, check=True).stdout.decode() == password


def test_at_every_step_of_a_change_the_files_are_all_old_or_all_new_and_the_restart_is_owed(work):
    def whole(text):
        return dict.fromkeys(("ca.crt", "client.crt", "client.key"), text)

    for number in range(1, 200):
        place = Place(work / str(number))
        place.home.mkdir(parents=True)
        for name, content in whole(b"old").items():
            (place.path / name).write_bytes(content)
        publish = partial(place.publish, whole(b"new"), Access(), 0o600, restarts=True)
        if not (child := os.fork()):
            before_effect(number, lambda _path: os._exit(9))
            publish()
            os._exit(0)
        killed = os.waitpid(child, 0)[1]
        found = {name: (place.path / name).read_bytes() for name in whole(None)}
        assert found == whole(b"old") or (found == whole(b"new") and place.restart_mark.exists()), number
        publish()
        assert place.differences(whole(b"new"), Access(), 0o600) == []
        if not killed:
            break
    assert 10 < number < 199


def test_one_command_rotates_a_password(fleet, served):
    old = served.read("password")
    assert fleet.rotate_password("all", acl_username="app") == ""
    assert served.read("password") == fleet.password("app") != old
    assert (served.restarts, failed_logins(fleet)) == (2, 0)
    with pytest.raises(RefusedError):
        connect(served.files, password=old)


def test_a_rotation_stops_at_a_host_that_is_down_and_at_a_client_that_is_not_declared(fleet, served):
    old, stranger = served.read("password"), connect(served.files, client_name="stranger")
    fleet.down.add("web1")
    says(
        fleet.rotate_password("all", acl_username="app"), "on web1: The host cannot be reached ... Run the same command"
    )
    fleet.down.clear()

    message = fleet.rotate_password("all", acl_username="app")

    assert message.count("has been connected") == 1
    says(message, "'app' from 127.0.0.1: ... (name: stranger) has been connected")
    connect(served.files, password=old).close()
    stranger.close()
    assert fleet.rotate_password("all", acl_username="app") == ""
    assert (served.read("password") != old, served.restarts) == (True, 2)


def test_an_abort_takes_the_application_back_first(fleet, served):
    before = served.read("password"), served.read("ca.crt")
    for playbook in (partial(fleet.rotate_password, acl_username="app"), fleet.rotate_ca):
        assert playbook("add") == ""
        assert (served.read("password"), served.read("ca.crt")) != before
        assert playbook("abort") == ""
        assert (served.read("password"), served.read("ca.crt")) == before
    assert failed_logins(fleet) == 0


def test_an_abort_of_the_ca_never_leaves_the_application_with_files_that_are_refused(fleet, served):
    assert fleet.rotate_ca("add") == ""
    fleet.start("rotate_ca", step="abort").until("Record the step abort").until("Inspect")
    connect(served.files).close()


def test_one_command_rotates_the_ca_unless_another_client_depends_on_the_old_one(fleet, served):
    old, port = served.read("ca.crt"), fleet["a"].variables["tls_port"]
    stranger = fleet.client("a", "app", fleet.password("app"))
    stranger.execute_command("PING")
    fleet.down.add("web1")
    says(fleet.rotate_ca("all"), "on web1: The host cannot be reached ... Both CAs are still trusted")
    fleet.down.clear()

    says(fleet.rotate_ca("all"), f"Still under the old CA: 'client' in {fleet.directory}/client ... Run issue_client")
    assert lets_in(port, fleet.directory / "client")
    fleet.client("a", "app", fleet.password("app"))
    says(fleet.rotate_ca("all"), "'app' from 127.0.0.1: ... have them reconnect, and run the same command again")
    stranger.close()
    assert fleet.rotate_ca("all") == ""

    assert old not in served.read("ca.crt")
    assert (served.restarts, failed_logins(fleet)) == (3, 0)
    assert not fleet.play("site").changed


def test_after_a_leak_the_ca_is_replaced_although_a_host_is_down(fleet, served):
    fleet.down.add("web1")
    says(fleet.rotate_ca("all", tls_disconnect=True), "on web1: ... Run clients when it is back")
    assert not lets_in(fleet["a"].variables["tls_port"], served.files)
    fleet.down.clear()
    assert fleet.play("clients").error == ""
    connect(served.files).close()


def test_old_passwords_are_reported_and_those_that_need_no_person_are_rotated(fleet, application):
    def old_ones():
        files = fleet.play("audit").files
        report = json.loads(next(file["content"] for path, file in files.items() if path.endswith("audit.json")))
        return sorted(each["cause"].split("'")[1] for each in report["findings"] if each["id"] == "password-old")

    assert fleet.new("a", acl_users=[user(), user("reports"), user("fresh")], acl_max_password_days=30).site() == ""
    assert old_ones() == []
    assert not passed(fleet.play("rotate_password", step="all", acl_only_due=True)).changed
    document = json.loads((fleet.store / "secrets.json").read_text())
    document["secrets"]["app"]["created"] = "2020-01-01T00:00:00Z"
    del document["secrets"]["reports"]["created"]
    (fleet.store / "secrets.json").write_text(json.dumps(document))
    assert old_ones() == ["app", "reports"]

    step = advised(fleet.rotate_password("status", acl_only_due=True), "Add -e VARIABLE=VALUE")
    done = passed(fleet.play("rotate_password", acl_only_due=True, **step))

    says(" ".join(done.summary), "Also due, but with no clients in valkey_clients: reports.")
    assert old_ones() == ["reports"]
    assert application.read("password") == fleet.password("app") != document["secrets"]["app"]["current"]


def test_issue_client_gives_the_files_to_an_owner_and_takes_its_gitignore_off_another_host(fleet):
    fleet.running("a", clients=[])
    files = fleet.directory / "issued"
    assert fleet.issue_client() == ""
    assert (files / ".gitignore").exists()
    owner = {"output_owner": "nobody", "output_group": "daemon"} if os.geteuid() == 0 else {}
    assert fleet.issue_client(output_host="vault", **owner) == ""
    assert sorted(path.name for path in files.iterdir()) == ["ca.crt", "client.crt", "client.key"]
    expected = tuple(owner.values()) or tuple(ACCOUNT.values())
    assert {(path.owner(), path.group()) for path in (files, *files.iterdir())} == {expected}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to another account")
def test_an_owner_that_could_not_reach_its_files_is_refused(fleet):
    fleet.new("a", clients=[entry(fleet.directory / "web", owner="nobody", tasks=None)])
    fleet.directory.chmod(0o700)
    says(fleet.site(), f"'nobody' may not enter {fleet.directory} ... chmod o+x")
    fleet.directory.chmod(0o711)
    assert fleet.site() == ""
    subprocess.run(["cat", fleet.directory / "web/client.key"], user="nobody", capture_output=True, check=True)
    says(
        " ".join(passed(fleet.play("rotate_password", step="all", acl_username="app")).summary), "neither services nor"
    )


def test_a_declared_password_that_is_backed_out_leaves_the_application_before_the_servers(fleet, application):
    assert fleet.new("a", acl_users=[user(passwords=[PLANTED, f"{PLANTED}-new"])]).site() == ""
    fleet.start("site", acl_users=[user(passwords=[PLANTED])], acl_disconnect=True).until("Set up the nodes")
    assert (application.read("password"), application.restarts, failed_logins(fleet)) == (PLANTED, 2, 0)


def test_an_abort_that_no_issuer_could_follow_is_refused_until_the_earlier_one_is_declared(fleet, application):
    root = authority("root")
    own = leaf(root, names=["127.0.0.1"])
    files = {"tls_issuer": "files", "tls_chain": root.pem, "tls_cert": own.pem, "tls_key": own.key_pem()}
    assert fleet.new("a", tls_client_auth="optional").site(**files) == ""
    assert fleet.rotate_ca("add") == ""

    says(fleet.rotate_ca("abort"), "Declare the earlier issuer again, and run this again")

    connect(application.files).close()
    assert fleet.rotate_ca("abort", **files) == ""
    connect(application.files).close()
    assert application.read("ca.crt") == root.pem


def test_after_a_leak_no_application_is_touched_before_the_old_ca_is_gone(fleet, served):
    fleet.start("rotate_ca", step="all", tls_disconnect=True).until("Close the users' connections")
    assert (served.restarts, lets_in(fleet["a"].variables["tls_port"], served.files)) == (1, False)
    new = (fleet.store / "ca.crt").read_text()
    assert fleet.rotate_ca("all", tls_disconnect=True) == ""
    assert (served.restarts, served.read("ca.crt")) == (2, new)


def test_a_scheduled_rotation_finishes_its_own_and_leaves_those_that_a_person_opened(fleet, application):
    def make_due():
        document = json.loads((fleet.store / "secrets.json").read_text())
        for each in document["secrets"].values():
            each["created"] = "2020-01-01T00:00:00Z"
        (fleet.store / "secrets.json").write_text(json.dumps(document))

    fleet.groups["batch"], scheduled = ["batch1"], {"step": "all", "acl_only_due": True}
    entries = [entry(application.files), entry(fleet.directory / "batch", "jobs", hosts="batch", tasks=None)]
    assert fleet.new("a", acl_users=[user(), user("jobs")], clients=entries, acl_max_password_days=30).site() == ""
    make_due()
    fleet.down.add("batch1")
    says(fleet.play("rotate_password", **scheduled).error, "Both passwords of jobs still work")
    assert [len(fleet["a"].call("ACL", "GETUSER", name)[3]) for name in ("app", "jobs")] == [1, 2]
    fleet.down.clear()
    fleet.start("rotate_password", **scheduled).until("Record the step remove")
    assert passed(fleet.play("rotate_password", **scheduled)).changed
    assert len(fleet["a"].call("ACL", "GETUSER", "jobs")[3]) == 1

    assert fleet.rotate_password("add", acl_username="app") == ""
    make_due()
    says(" ".join(passed(fleet.play("rotate_password", **scheduled)).summary), "opened by hand: app. Finish that.")
    assert len(fleet["a"].call("ACL", "GETUSER", "app")[3]) == 2


def test_vault_signs_for_an_application(fleet, application, work):
    with Vault(work) as vault:
        fleet.new("a").edit({name.removeprefix("valkey_"): value for name, value in vault.variables.items()})
        assert fleet.site() == ""
        assert not fleet.play("site").changed
    assert (application.read("ca.crt").strip(), application.restarts) == (vault.root.strip(), 1)


def test_an_adopted_server_serves_applications_once_it_has_tls(fleet, application):
    fleet.add("a").server.call("SET", "key", "kept")
    fleet.edit(server_adopt=True, acl_default_user="unmanaged", tls_plaintext_port=fleet["a"].server.port)

    step = says(passed(fleet.play("site")).summary[-1], "Run enable_tls as far as the step VALUE, and then clients")

    assert fleet.enable_tls(step) == fleet.play("clients").error == ""
    assert application.client.execute_command("GET", "key") == "kept"


def test_options_that_would_be_ignored_are_refused(work):
    says(fail("valkey_secret", path=work, name="app", opened_by="me")["msg"], "step is not add. Remove it")
    says(fail("valkey_acl_rotation", users=[], drain_seconds=1)["msg"], "drain_seconds is set, but since is not")
    store = {"path": work / "store", "create": True}
    bundle = {"name": "a", "usage": "client", "dest": work / "a"}
    says(fail("valkey_tls_pki", **store, certificates=[{**bundle, "revocable": True}])["msg"], "only to a csr")
    assert run("valkey_tls_pki", **store, certificates=[bundle])["changed"]
    says(fail("valkey_tls_pki", **store, revoke={"name": "a", "serial": "1"})["msg"], "Give just one")
    assert run("valkey_tls_pki", **store, revoke={"name": "a"})["named"]
    outside = {"path": work / "other", "issuer": "outside", "issuer_chain": authority("root").pem}
    says(fail("valkey_tls_pki", **outside, client_root="present")["msg"], "under an outside issuer. Remove it")
    assert run("valkey_tls_pki", **outside)["ca"]["client_root"] is None
