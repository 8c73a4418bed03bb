"""Servers under units that were written by hand. What first contact prints must adopt them, and hold."""

import re
import shlex
import subprocess

import pytest

from tests.support import adoption, pki
from tests.support.adoption import SHARED, by_hand, enable_tls
from tests.support.fleet import BIN
from tests.support.servers import raw_client, wait_until

pytestmark = pytest.mark.long

ACCOUNT = "useradd --system cache; install -d -o cache -g cache /etc/valkey /etc/valkey/conf.d /srv/cache"
SET = ["node13", "node14", "node15"]
WATCH = 26379


def begin(fleet, name, nodes):
    adoption.begin(fleet, name, nodes, ACCOUNT)
    adoption.on_each(nodes, fleet.install_libraries)


def write(fleet, node, path, *lines):
    fleet.shell(node, f"cat >{path}; chown cache: {path}", stdin="\n".join([*lines, ""]))


def start(fleet, node, name, arguments, *lines):
    """The unit has no UMask, no timeouts and no [Install] section."""
    unit = ["[Service]", "User=cache", f"ExecStart=/opt/valkey/bin/valkey-server {arguments}", *lines, ""]
    script = f"cat >/etc/systemd/system/{name}.service; systemctl daemon-reload; systemctl restart {name}"
    fleet.shell(node, script, stdin="\n".join(unit))


def test_a_server_with_only_a_socket_and_its_data_in_a_relative_directory(fleet):
    def cli(command):
        client = f"/opt/valkey/bin/valkey-cli -s /srv/cache/cache.sock -a {SHARED} --no-auth-warning"
        return fleet.shell("node11", f"{client} {command}", check=False)

    begin(fleet, "socket", ["node11"])
    lines = ["port 0", "unixsocket /srv/cache/cache.sock", "dir ./", "include /etc/valkey/conf.d/*.conf"]
    write(fleet, "node11", "/etc/valkey/valkey.conf", *lines, "list-max-ziplist-entries 512")
    write(fleet, "node11", "/etc/valkey/conf.d/auth.conf", f"requirepass {SHARED}")
    start(fleet, "node11", "cache", "/etc/valkey/valkey.conf --appendonly no", "WorkingDirectory=/srv/cache")
    wait_until(lambda: cli("mset " + " ".join(f"app:{key} x" for key in range(100))) == "OK", "the server")

    assert "auth.conf, line 1 sets requirepass in an included file" in adoption.paste_first_contact(fleet)
    assert fleet.variables["valkey_tls_port"] == 6379
    fleet.shell("node11", "cd /etc/valkey; cat conf.d/auth.conf >>valkey.conf; : >conf.d/auth.conf")
    adoption.adopt(fleet)
    assert fleet.play("site").changed == set()
    assert fleet.call("node11", "app", adoption.APP["passwords"][0], "GET", "app:1") == cli("get app:1") == "x"

    # A final save that outlasts systemd's timeout.
    fleet.set_systemd_timeouts("node11", 2)
    assert [cli("config set rdb-key-save-delay 50000"), cli("set app:last x")] == ["OK", "OK"]
    fleet.play("restart")
    assert cli("dbsize") == "101"

    fleet.variables["valkey_server_settings"] = {"appendonly": True}
    assert "gives --appendonly on its command line" in fleet.play("site", code=2).failure
    fleet.shell("node11", "systemctl stop cache; sed -i 's/ --appendonly no//' /etc/systemd/system/cache.service")
    fleet.shell("node11", "systemctl daemon-reload; sed -i 's,^dir .*,dir ./,' /etc/valkey/valkey.conf")
    fleet.play("site")
    adoption.assert_a_reboot_changes_nothing(fleet, lambda: cli("dbsize") == "101")
    assert "aof_enabled:1" in cli("info persistence")
    fleet.power_off("node11")


def test_a_server_that_trusts_a_bundle_of_public_roots(fleet, tmp_path):
    begin(fleet, "bundle", ["node12"])
    own = pki.authority("own", days=(-1, 900))
    public = [pki.authority(f"public {number}", days=(-1, 200 + number)) for number in range(144)]
    served = pki.leaf(own, pki.named("server"), [fleet.address("node12")])
    files = {"cert": served.pem, "key": served.key_pem(), "ca-cert": pki.pems(*public[:70], own, *public[70:])}
    for name, text in files.items():
        write(fleet, "node12", f"/etc/valkey/{name}.pem", text)
    paths = [f"tls-{name}-file /etc/valkey/{name}.pem" for name in files]
    lines = ["port 0", "tls-port 6379", "dir /srv/cache", f"requirepass {SHARED}", *paths]
    write(fleet, "node12", "/etc/valkey/valkey.conf", *lines)
    start(fleet, "node12", "cache", "/etc/valkey/valkey.conf")
    wait_until(lambda: "Ready to accept" in fleet.shell("node12", "journalctl -u cache"), "the server")

    message = adoption.paste_first_contact(fleet)
    assert len(message) < 5000
    words = shlex.split(re.search(r"^ansible node12 .*", message, re.M)[0])
    words[words.index("inventory")] = fleet.hosts.inventory
    subprocess.run([BIN / words[0], *words[1:]], check=True, stdin=subprocess.DEVNULL, capture_output=True)
    assert f"CA: SHA-256 {own.fingerprint}," in fleet.play("site").text
    assert fleet.play("site").changed == set()
    fleet.play("restart")

    (tmp_path / "ca.crt").write_text(own.pem)
    for issuer in (own, public[100]):
        pki.leaf(issuer, pki.named("client")).save(tmp_path / "client.crt", tmp_path / "client.key")
        fleet.bundle = tmp_path
        assert fleet.call("node12", None, SHARED, "PING") == "PONG"
    fleet.power_off("node12")


def test_sentinels_under_a_unit_of_their_own_without_a_umask(fleet):
    def sees_all(node):
        return "slaves=2,sentinels=3" in fleet.shell(node, f"/opt/valkey/bin/valkey-cli -p {WATCH} info", check=False)

    def primary():
        with raw_client(host=fleet.address(SET[0]), port=WATCH) as sentinel:
            return sentinel.execute_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "shop")[0]

    begin(fleet, "units", SET)
    first = fleet.address(SET[0])
    for node in SET:
        lines = ["dir /srv/cache", f"requirepass {SHARED}", f"masterauth {SHARED}", "repl-diskless-sync-delay 0"]
        write(fleet, node, "/etc/valkey/valkey.conf", *lines, "" if node == SET[0] else f"replicaof {first} 6379")
        start(fleet, node, "cache", "/etc/valkey/valkey.conf")
    wait_until(lambda: "slave1" in fleet.shell(SET[0], f"/opt/valkey/bin/valkey-cli -a {SHARED} info"), "replicas")
    by_hand(fleet, SET[0], "SET", "app:before", "x")
    for node in SET:
        lines = [f"sentinel monitor shop {first} 6379 2", f"sentinel auth-pass shop {SHARED}", "dir /srv/cache"]
        write(fleet, node, "/etc/valkey/sentinel.conf", *lines, "sentinel down-after-milliseconds shop 3000")
        start(fleet, node, "watcher", "/etc/valkey/sentinel.conf --sentinel")
    wait_until(lambda: all(map(sees_all, SET)), "the Sentinels", 60)

    adoption.paste_first_contact(fleet)
    assert fleet.variables["valkey_topology_sentinel_service"] == "watcher"
    before = adoption.history(fleet, lambda node: adoption.info_by_hand(fleet, node))
    adoption.adopt(fleet, sentinel_discovery=True)
    assert adoption.history(fleet, fleet.info) == before
    assert fleet.play("site").changed == set()

    fleet.shell(SET[0], "systemctl stop cache")
    wait_until(lambda: primary() != first, "the failover", 60)
    fleet.shell(SET[0], "systemctl start cache")
    fleet.await_server(SET[0])
    wait_until(lambda: fleet.info(SET[0]).get("master_link_status") == "up", "the former primary", 60)
    # Until its restart, a server rewrites its file under the unit's old umask. Nothing else may differ.
    assert fleet.play("site").steps == {"set up the server: protect /etc/valkey/valkey.conf"}

    fleet.play("restart")
    assert fleet.play("site").changed == set()
    enable_tls(fleet, "add")
    assert [by_hand(fleet, node, "GET", "app:before") for node in SET] == ["x"] * 3
    assert [fleet.shell(node, "find /etc/valkey -type f -perm -o=r") for node in SET] == [""] * 3
    adoption.on_each(SET, fleet.power_off)
