"""A plaintext Sentinel set on Debian 12's Redis 7.0 follows docs/from-redis.md, under a client without WAIT."""

import re

import pytest
import yaml
from valkey.exceptions import ValkeyError

from tests.support import adoption
from tests.support.adoption import SHARED, TLS, by_hand
from tests.support.servers import raw_client, wait_until
from tests.support.traffic import Traffic
from tools.builds import server_module
from tools.collection import ROOT

NODES = ["node1", "node2", "node3"]
WATCH, WATCH_TLS = 26379, 26380
PAGE = (ROOT / "docs" / "from-redis.md").read_text()
SETUP = """
    printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d
    apt-get update; apt-get install -y redis-server redis-sentinel; rm /usr/sbin/policy-rc.d; cd /etc/redis
    printf 'bind 0.0.0.0\\nrequirepass {password}\\nmasterauth {password}\\nrepl-diskless-sync-delay 0\\n' >>redis.conf
    echo 'user report on >canary-report +@read ~*' >>redis.conf
    [ $(hostname) = node1 ] || echo 'slaveof {primary} 6379' >>redis.conf
    sed -i 's/^sentinel monitor.*/sentinel monitor mymaster {primary} 6379 2/' sentinel.conf
    echo 'sentinel auth-pass mymaster {password}' >>sentinel.conf
    systemctl start redis-server
"""
UNITS = "redis-server redis-sentinel valkey-server valkey-sentinel"
ON_VALKEY = "disabled disabled enabled enabled inactive inactive active active"


@pytest.fixture(scope="module", autouse=True)
def servers(fleet):
    adoption.begin(fleet, "redis", NODES, SETUP.format(password=SHARED, primary=fleet.address("node1")))
    by_hand(fleet, "node1", "SET", "app:before", "x")
    wait_until(lambda: by_hand(fleet, "node1", "INFO", "replication").count("online") == 2, "the replicas", 60)
    adoption.on_each(NODES, lambda node: fleet.shell(node, "systemctl start redis-sentinel"))

    def knows_all(node):
        return "slaves=2,sentinels=3" in by_hand(fleet, node, "INFO", port=WATCH, password=None)

    wait_until(lambda: all(map(knows_all, NODES)), "the Sentinels to meet", 60)


def commands(section):
    """Return the arguments of each playbook run that a numbered section of the page shows."""
    text = re.search(rf"^## {section}\. .*?(?=^## )", PAGE, re.M | re.S)[0]
    return [line.split() for line in re.findall(r"^ansible-playbook -i inventory keyfleet\.valkey\.(.*)", text, re.M)]


def follow(fleet, runs, **options):
    for arguments in runs:
        fleet.play(*arguments, **options)


def units(fleet, node):
    script = f"systemctl is-enabled {UNITS} || true; systemctl is-active {UNITS} || true"
    return " ".join(fleet.shell(node, script).split())


class Application:
    """It asks the Sentinels before each write, and takes the transport of the port that it is handed."""

    def __init__(self, fleet):
        self._fleet = fleet

    def login(self):
        return {"username": "app", "password": self._fleet.password("app"), **self._fleet.tls()}

    def primary(self, moved):
        options = {"port": WATCH_TLS, **self.login()} if moved else {"port": WATCH}
        for node in NODES:
            try:
                with raw_client(host=self._fleet.address(node), **options) as sentinel:
                    host, port = sentinel.execute_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "mymaster")
            except ValkeyError as error:
                failure = error
            else:
                return raw_client(
                    host=host, port=int(port), **self.login() if int(port) == TLS else {"password": SHARED}
                )
        raise failure

    def write(self, moved, key):
        with self.primary(moved) as client:
            return client.set(key, "x")


def test_it_reaches_valkey_with_mutual_tls_and_loses_no_acknowledged_write(fleet):
    application = Application(fleet)
    fleet.variables.update(yaml.safe_load(re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1]))
    with Traffic(application.write, False, pause=0.05) as traffic:
        traffic.await_writes()
        assert "Redis 7.0.15, a Sentinel for mymaster" in adoption.paste_first_contact(fleet)
        follow(fleet, commands(1))
        assert traffic.errors == []

        fleet.put("node1", server_module(), "/usr/local/lib/greeting.so")
        module = {"valkey_server_modules": [{"path": "/usr/local/lib/greeting.so"}]}
        assert "may not execute" in fleet.play("site", "--check", "--limit=node1", code=2, **module).text

        # The trial runs outside the service, so it cannot see this.
        broken = "/etc/systemd/system/valkey-server.service.d/broken.conf"
        fleet.shell("node2", f"install -D /dev/stdin {broken}", stdin="[Service]\nExecStartPre=/bin/false\n")
        assert "The server is back on Redis 7.0.15" in fleet.play(*commands(2)[0], code=2).text
        assert re.fullmatch(
            "enabled disabled disabled enabled active inactive (inactive|failed) active", units(fleet, "node2")
        )
        assert units(fleet, "node3").startswith("enabled disabled disabled enabled active inactive inactive")
        assert fleet.info("node2")["master_link_status"] == "up"
        fleet.shell("node2", f"rm {broken}; systemctl daemon-reload")

        follow(fleet, commands(2))
        traffic.await_writes()
        for node in NODES:
            assert units(fleet, node) == ON_VALKEY
            assert [fleet.info(node, kind)["valkey_version"][:2] for kind in ("", "--sentinel")] == ["8."] * 2

        follow(fleet, commands(3)[:2], valkey_output_dir=str(fleet.bundle))
        traffic.password = True
        follow(fleet, commands(3)[2:])
        adoption.declare_locked(fleet)
        follow(fleet, commands(4))
        traffic.await_writes()

    with application.primary(moved=True) as client:
        assert None not in client.execute_command("MGET", "app:before", *traffic.acknowledged)
    print(f"{len(traffic.acknowledged)} writes were acknowledged, and {len(traffic.errors)} attempts failed")
    adoption.assert_tls_only_and_locked(fleet)
    adoption.assert_tls_only_and_locked(fleet, WATCH, WATCH_TLS)
    assert [fleet.call(node, "report", "canary-report", "GET", "app:before", port=TLS) for node in NODES] == ["x"] * 3


def test_it_outlasts_the_removal_of_redis_and_takes_a_module_in_its_pending_restart(fleet):
    adoption.on_each(NODES, lambda node: fleet.shell(node, "apt-get remove -y redis-tools"))
    for node in NODES:
        fleet.put(node, server_module(), "/usr/lib/greeting.so")
    fleet.variables["valkey_server_modules"] = [{"path": "/usr/lib/greeting.so", "args": ["hello"]}]
    fleet.play("site", valkey_server_allow_restart=True)
    fleet.reboot("node3")
    wait_until(lambda: fleet.shell("node3", "keyfleet-cli --sentinel ping", check=False) == "PONG", "the Sentinel", 60)
    assert fleet.play("site").changed == set()
    for node in NODES:
        assert [fleet.cli(node, each) for each in ("greeting.say", "get app:before")] == ["hello", "x"]
        assert fleet.cli(node, "config get aclfile").split()[1] == "/etc/redis/users.acl"
