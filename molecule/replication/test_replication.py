"""Plain replication, several instances on a machine, and passwords from inventory. The tests build on each other."""

import re

import pytest
from valkey.exceptions import AuthenticationError

from tests.support.audit import audit
from tests.support.servers import wait_until
from tests.support.traffic import Traffic

PLACES = {"first": ("node1", "--instance first", 7001), "second": ("node1", "--instance second", 7002)}
PLACES["node2"] = ("node2", "", 6379)
APP = "canary \"app\" 'x' #$\\ é"
OLD, NEW = "canary first 'replication' #$ é", 'canary "second" \\ replication'


def cli(fleet, name, command):
    machine, options, _port = PLACES[name]
    return fleet.cli(machine, f"{options} {command}")


def info(fleet, name):
    return fleet.info(*PLACES[name][:2])


def call(fleet, name, *login_and_command):
    return fleet.call(PLACES[name][0], *login_and_command, port=PLACES[name][2])


def writer(fleet):
    def write(password, key):
        with fleet.client("node1", "app", password, port=7001) as client:
            return client.pipeline(transaction=False).set(key, "x").wait(1, 1000).execute()[1] > 0

    return write


def test_instances_replicate_and_the_stock_service_is_off(fleet):
    assert [info(fleet, name)["role"] for name in PLACES] == ["master", "slave", "slave"]
    assert writer(fleet)(APP, "app:1")
    for name in PLACES:
        wait_until(lambda name=name: call(fleet, name, "app", APP, "GET", "app:1") == "x", "the key")
    assert fleet.shell("node1", "systemctl is-enabled valkey-server valkey-server@first", check=False).split() == [
        "disabled",
        "enabled",
    ]


def test_the_hosts_have_only_ipv6_and_one_has_debian_12_with_its_backport(fleet):
    for machine in ("node1", "node2"):
        assert "." not in fleet.shell(machine, "hostname --all-ip-addresses")
    assert f"addr=[{fleet.address('node2')}]:" in cli(fleet, "first", "client list type replica")
    assert fleet.shell("node2", "cat /etc/debian_version").startswith("12.")
    assert [info(fleet, name)["valkey_version"][:3] for name in PLACES] == ["8.1", "8.1", "8.0"]
    assert audit(fleet) == {"versions-differ"}


def test_colliding_ports_and_paths_are_refused(fleet):
    result = fleet.play("site", code=2, hosts={"second": {"valkey_tls_port": 7001}})
    assert "first, second: On one machine, port 7001 would be used twice" in result.text
    result = fleet.play("site", "--limit=second", code=2, hosts={"second": {"valkey_server_instance": "first"}})
    assert "This instance belongs to first" in result.text


def test_a_declared_system_password_rotates_in_order_inside_site(fleet):
    def site(passwords, *arguments, **options):
        return fleet.play("site", *arguments, valkey_acl_replication_passwords=passwords, **options)

    def history():
        return [
            [info(fleet, name)[field] for field in ("run_id", "sync_full", "acl_access_denied_auth")] for name in PLACES
        ]

    before, link = history(), cli(fleet, "first", "client list type replica").split()[0]
    assert "Run site on the whole fleet to change that" in site([OLD, NEW], "--limit=second").text
    assert cli(fleet, "second", "config get primaryauth").split("\n")[1] == OLD
    assert "allow_cutover" in site([NEW], code=2).text
    site([NEW, OLD])
    assert "Some links may still log in" in site([NEW], code=2).text
    site([OLD, NEW])
    assert link not in cli(fleet, "first", "client list type replica").split()
    fleet.variables["valkey_acl_replication_passwords"] = [NEW]
    fleet.play("site")
    assert history() == before
    assert call(fleet, "first", "keyfleet-replication", NEW, "PING") == "PONG"
    with pytest.raises(AuthenticationError):
        call(fleet, "first", "keyfleet-replication", OLD, "PING")


@pytest.mark.long
def test_a_play_with_serial_adds_a_password_everywhere_and_retires_none(fleet, tmp_path):
    playbook = tmp_path / "serial.yml"
    playbook.write_text("- {hosts: valkey, gather_facts: false, serial: 1, roles: [keyfleet.valkey.valkey_acl]}")

    def declaring(*passwords):
        app = {"name": "app", "rules": "+@read +@write -@dangerous +wait ~app:*", "passwords": [APP]}
        return {"valkey_acl_users": [app, {"name": "batch", "rules": "+ping", "passwords": list(passwords)}]}

    result = fleet.play(playbook, **declaring("canary-batch-1", "canary-batch-2"))
    assert result.changed == set(PLACES)
    left_out = set(re.findall(r"This was a partial run: ([\w, ]+) did not take part", result.text))
    assert len(left_out) == len(PLACES), "Each batch names the hosts that it left out."
    assert "Only a whole run" in fleet.play(playbook, code=2, **declaring("canary-batch-2")).text
    for name in PLACES:
        assert call(fleet, name, "batch", "canary-batch-1", "PING") == "PONG"
    fleet.play("site", valkey_acl_users=[*declaring()["valkey_acl_users"][:1], {"name": "batch", "state": "absent"}])


def break_start(fleet, name):
    """Let a service stop, but not start again, until the returned function is called."""
    directory = f"/etc/systemd/system/valkey-server@{name}.service.d"
    drop_in = "[Service]\\nExecStartPre=/usr/bin/valkey-server --no-such-option\\n"
    fleet.shell("node1", f"printf '{drop_in}' >{directory}/broken.conf; systemctl daemon-reload")
    return lambda: fleet.shell("node1", f"rm {directory}/broken.conf; systemctl daemon-reload; systemctl reset-failed")


def test_a_restart_stops_at_the_first_node_that_fails(fleet):
    untouched = [info(fleet, name)["run_id"] for name in ("first", "node2")]
    mend = break_start(fleet, "second")
    assert "valkey-server@second does not start" in fleet.play("restart", code=2).text
    assert [info(fleet, name)["run_id"] for name in ("first", "node2")] == untouched
    mend()
    fleet.shell("node1", "systemctl start valkey-server@second")


def test_an_interrupted_restart_is_finished_and_loses_nothing_without_persistence(fleet):
    processes = [info(fleet, name)["run_id"] for name in PLACES]
    for name in PLACES:
        cli(fleet, name, "config rewrite")
    with Traffic(writer(fleet), APP) as traffic:
        traffic.await_writes()
        mend = break_start(fleet, "first")
        fleet.play("restart", code=2)
        assert "master" in [info(fleet, name)["role"] for name in ("second", "node2")]
        mend()
        fleet.play("site", valkey_server_allow_restart=True)
        traffic.await_writes()
    assert not {info(fleet, name)["run_id"] for name in PLACES} & set(processes)
    assert [info(fleet, name)["role"] for name in PLACES] == ["master", "slave", "slave"]
    assert None not in call(fleet, "first", "app", APP, "MGET", "app:1", *traffic.acknowledged)


def test_a_node_with_data_is_not_made_a_replica(fleet):
    cli(fleet, "node2", "replicaof no one")
    cli(fleet, "node2", "set precious data")
    assert "There is data on node2" in fleet.play("site", code=2).text
    assert cli(fleet, "node2", "get precious") == "data"
    cli(fleet, "node2", "flushall")
    fleet.play("site")
    assert cli(fleet, "node2", "get app:1") == "x"


def test_an_application_is_served_over_ipv6_on_debian_12_while_another_is_down(fleet):
    tasks, others = fleet.directory / "reload.yml", fleet.directory / "others.yml"
    tasks.write_text("- ansible.builtin.file: {path: '{{ valkey_delivery.path }}.reloaded', state: directory}")
    others.write_text(f"all: {{hosts: {{down: {{ansible_host: '{fleet.address('node2')}', ansible_port: 1}}}}}}")
    entries = [{"hosts": "down,node2", "user": "app", "path": "/etc/app", "tasks": str(tasks), "services": "ssh"}]

    result = fleet.play("site", "-i", others, valkey_clients=entries)

    assert "not delivered: /etc/app on down: The host cannot be reached" in result.text
    tls = '--tls --cacert "$VALKEY_CA_CERT" --cert "$VALKEY_CLIENT_CERT" --key "$VALKEY_CLIENT_KEY"'
    write = f'valkey-cli -h "$VALKEY_HOST" -p "$VALKEY_PORT" --user "$VALKEY_USERNAME" {tls} set app:2 x'
    script = f'test -d /etc/app.reloaded; . /etc/app/valkey.env; REDISCLI_AUTH="$VALKEY_PASSWORD" {write}'
    assert fleet.shell("node2", script) == "OK"


def test_a_revoked_password_stays_revoked_although_it_is_declared(fleet):
    fleet.shell("node2", "systemctl stop valkey-server")
    assert "still work there: node2" in fleet.play("revoke", code=2, valkey_acl_username="app").text
    result = fleet.play("site")
    assert result.changed == {"node2"}
    assert '+ "take revoked passwords from the user app' in result.text
    assert result.text.index('"valkey_node (node): changed"') < result.text.index('"valkey_service (')
    users = [{"name": "app", "rules": "+get ~*", "passwords": [APP, "canary-after-the-leak"]}]
    fleet.variables["valkey_acl_users"] = users
    fleet.play("site")
    for name in PLACES:
        assert call(fleet, name, "app", "canary-after-the-leak", "GET", "app:1") == "x"
        with pytest.raises(AuthenticationError):
            call(fleet, name, "app", APP, "GET", "app:1")


def test_a_primary_that_has_lost_its_data_is_not_started(fleet):
    fleet.shell("node1", "systemctl stop valkey-server@first")
    assert "Run on the whole fleet" in fleet.play("site", "--limit=first", code=2).text
    fleet.shell("node1", "rm -r /etc/keyfleet/first /etc/valkey/*-first.* /var/lib/valkey/server-first")
    assert "would empty its replicas" in fleet.play("site", code=2).text
    assert cli(fleet, "node2", "get app:1") == "x"
