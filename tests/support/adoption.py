"""What each fleet that was set up by hand has to show on its way to TLS."""

import contextlib
import re
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from valkey.exceptions import AuthenticationError

from tests.support.servers import raw_client, wait_until
from tests.support.traffic import Traffic

SHARED = "canary-shared-by-all"
APP = {
    "name": "app",
    "rules": "+@read +@write -@dangerous +ping +wait +command +readonly +asking +cluster|slots ~app:*",
    "passwords": ["canary-app-password"],
}
PLAIN, TLS = 6379, 6380


def begin(fleet, name, nodes, script):
    """Make these machines the fleet, with a store of its own, and set each up by a script."""
    fleet.store, fleet.bundle = fleet.directory / ".valkey" / name, fleet.directory / name
    fleet.variables, fleet.members = {"valkey_fleet_store": str(fleet.store)}, {node: {} for node in nodes}
    on_each(nodes, lambda node: fleet.shell(node, script))


def on_each(nodes, action):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(action, nodes))


def by_hand(fleet, node, *command, port=PLAIN, password=SHARED):
    with raw_client(host=fleet.address(node), port=port, password=password) as client:
        return client.execute_command(*command)


def login(fleet, moved, password=SHARED):
    """Options for valkey-py: as today's clients log in, or as they do once they have moved."""
    return {"username": "app", "password": APP["passwords"][0], **fleet.tls()} if moved else {"password": password}


def paste_first_contact(fleet):
    """Run site, see that it changes nothing, and declare exactly what it prints. Return its message."""

    def files():
        listing = (
            "find /etc/valkey /etc/redis /etc/keyfleet /etc/systemd/system /var/lib/dpkg/status -printf '%p %C@\\n'"
        )
        return on_each(fleet.members, lambda node: fleet.shell(node, listing, check=False))

    before = files()
    result = fleet.play("site", code=2)
    assert (result.changed, files(), fleet.store.exists()) == (set(), before, False)
    message = re.search(r"^\[ERROR\].*?(?=^Origin:)", result.output, re.M | re.S)[0]
    for kind, name, text in re.findall(
        r"^# (group|host)_vars/(\S+)\.yml\n(.*?)(?=^# \w+_vars/|\Z)", message, re.M | re.S
    ):
        (fleet.variables if kind == "group" else fleet.members[name]).update(yaml.safe_load(text))
    return message


def history(fleet, info):
    """What a restart, a full resync or a failover would change."""
    return {
        node: [seen[field] for field in ("run_id", "sync_full", "role")]
        for node in fleet.members
        if (seen := info(node))
    }


def info_by_hand(fleet, node):
    return dict(line.split(":", 1) for line in by_hand(fleet, node, "INFO").splitlines() if ":" in line)


@contextlib.contextmanager
def never_anonymous(fleet):
    """Keep trying every server without a password, over both transports."""
    admitted, refused = [], []

    def knock(_password, _key):
        for node in fleet.members:
            for port in (PLAIN, TLS):
                with contextlib.suppress(OSError), _connect(fleet, node, port) as connection:
                    connection.sendall(b"PING\r\n")
                    reply = connection.recv(64)
                    (admitted if reply.startswith(b"+") else refused).append((node, port, reply))

    with Traffic(knock, None):
        yield
    assert admitted == []
    assert {port for _node, port, reply in refused if reply.startswith(b"-NOAUTH")} == {PLAIN, TLS}


def _connect(fleet, node, port):
    connection = socket.create_connection((fleet.address(node), port), 5)
    if port == PLAIN:
        return connection
    with connection:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.load_cert_chain(fleet.bundle / "client.crt", fleet.bundle / "client.key")
        return context.wrap_socket(connection)


def enable_tls(fleet, step, **options):
    return fleet.play("enable_tls", valkey_step=step, **options)


def adopt(fleet, **user):
    """Adopt the fleet with a named user beside default, and give that user's client its files."""
    fleet.variables["valkey_acl_users"] = [{**APP, **user}]
    result = fleet.play("site")
    fleet.play("issue_client", valkey_output_dir=str(fleet.bundle))
    return result


def declare_locked(fleet):
    for variable in ("valkey_acl_default_passwords", "valkey_tls_plaintext_port"):
        fleet.variables.pop(variable, None)
    fleet.variables["valkey_acl_default_user"] = "locked"


def assert_tls_only_and_locked(fleet, plain=PLAIN, secure=TLS, nodes=None):
    for node in nodes or fleet.members:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((fleet.address(node), plain), 5)
        for password in (None, SHARED):
            with pytest.raises(AuthenticationError):
                fleet.call(node, None, password, "PING", port=secure)


def assert_a_reboot_changes_nothing(fleet, healthy):
    on_each(fleet.members, fleet.reboot)
    wait_until(healthy, "the fleet to come back", 90)
    assert fleet.play("site").changed == set()
