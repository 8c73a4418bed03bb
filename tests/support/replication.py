"""TLS-only data nodes and Sentinels with the system accounts, and a client that writes through failovers."""

import contextlib
import threading
import time

import valkey

from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import Client, Login, parse_info
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology import accounts
from tests.support.modules import fail, run
from tests.support.pki import write_certificate
from tests.support.servers import VERSIONS, raw_client, wait_until

ENDS = sorted({VERSIONS[0], VERSIONS[-1]})
"""The oldest and the newest version, for slow flows."""

NAME = "cache"
REPLICATION = {"primary_user": "repl", "primary_password": "repl-secret"}
WATCHING = {"auth_user": "watcher", "auth_password": "watcher-secret"}
PEERING = {"sentinel_user": "peer", "sentinel_password": "peer-secret"}


class Node:
    """A server that is managed over its socket, by an admin whose password no other node knows."""

    def __init__(self, server, module, host, users, **fixed):
        self.server, self.module, self.host, self.port = server, module, host, server.port
        self.password = f"admin-of-{server.directory.name}"
        self.options = {"path": server.conf, **server.login, "login_user": "admin", "login_password": self.password}
        self.options.update(fixed)
        lines = ["default off", f"admin on >{self.password} ~* &* +@all", *users]
        (server.directory / "users.acl").write_text("".join(f"user {line}\n" for line in lines))

    @property
    def address(self):
        return {"host": self.host, "port": self.port}

    @property
    def as_primary(self):
        return {"primary_host": self.host, "primary_port": self.port}

    def call(self, *command):
        return self.server.call(*command, username="admin", password=self.password)

    def info(self, section="replication"):
        return parse_info(self.call("INFO", section))

    def ask(self, function, *arguments, **options):
        """Call one of the collection's observers."""
        with Client(Login(unix_socket=str(self.server.socket), user="admin", password=self.password)) as client:
            return function(client, *arguments, **options)

    def run(self, **options):
        return run(self.module, **{**self.options, **options})

    def fail(self, **options):
        return fail(self.module, **{**self.options, **options})

    def converge(self, **options):
        """Return the result of a run that check mode predicted without writing, and that leaves nothing to do."""
        before = self.server.conf.read_bytes()
        predicted = self.run(check=True, **options)
        assert self.server.conf.read_bytes() == before
        assert self.run(**options) == predicted
        assert not self.run(**options)["changed"]
        return predicted

    def refuse(self, **options):
        """Return the message of a refusal that check mode raises too."""
        message = self.fail(check=True, **options)["msg"]
        assert self.fail(**options)["msg"] == message
        return message

    def follows(self, other):
        info = self.info()
        return (info.get("master_port"), info.get("master_link_status")) == (str(other.port), "up")


class Fleet:
    """Makes nodes that trust one certificate and announce one host."""

    def __init__(self, make_server, directory, version, host="127.0.0.1"):
        self.make_server, self.directory, self.version, self.host = make_server, directory, version, host
        write_certificate(directory)
        self.certificate, self.key = directory / "tls.crt", directory / "tls.key"
        self.tls = {"ssl": True, "ssl_ca_certs": self.certificate, "ssl_certfile": self.certificate}
        self.tls["ssl_keyfile"] = self.key

    def settings(self, server):
        return {
            "bind": "127.0.0.1 -::1",
            "port": 0,
            "tls-port": server.port,
            "tls-replication": "yes",
            "tls-cert-file": self.certificate,
            "tls-key-file": self.key,
            "tls-ca-cert-file": self.certificate,
            "aclfile": server.directory / "users.acl",
        }

    def node(self, extra="", rules=""):
        """Return a running data node."""
        server = self.make_server(self.version)
        settings = {**self.settings(server), "replica-announce-ip": self.host, "repl-diskless-sync-delay": 0}
        with server.conf.open("a") as file:
            file.write("".join(f"{name} {value}\n" for name, value in settings.items()) + extra)
        users = [
            f"repl on >repl-secret {accounts.REPLICATION_RULES} {rules}",
            f"watcher on >watcher-secret {accounts.SENTINEL_RULES}",
            "app on >app-secret ~* +@all",
        ]
        node = Node(server, "valkey_replica", self.host, users)
        server.start()
        return node

    def replicated(self, count, extra=""):
        """Return a primary and its replicas, all in sync."""
        primary, *replicas = nodes = [self.node(extra) for _ in range(count)]
        primary.run(**REPLICATION)
        for replica in replicas:
            replica.run(**REPLICATION, **primary.as_primary)
        wait_until(lambda: str(primary.info()).count("state=online") == len(replicas), "the replicas")
        return nodes

    def bare_sentinel(self, extra=""):
        """Return a Sentinel that is neither prepared nor started."""
        users = [f"peer on >peer-secret {accounts.SENTINEL_PEER_RULES}"]
        users.append(f"app on >app-secret {accounts.DISCOVERY_RULES}")
        server = self.make_server(self.version, extra, ["--sentinel"])
        return Node(server, "valkey_sentinel", self.host, users, name=NAME)

    def sentinel(self):
        """Return a running Sentinel that monitors nothing yet."""
        node = self.bare_sentinel()
        announced = {"announce_host": self.host, "announce_port": node.port, "hostnames": self.host == "localhost"}
        node.run(settings=self.settings(node.server), **announced, **PEERING)
        node.server.start()
        return node

    def client(self, node):
        return raw_client(host=node.host, port=node.port, username="app", password="app-secret", **self.tls)

    def discovery(self, sentinels):
        """Return valkey-py's Sentinel client, as an application would set it up."""
        login = {"username": "app", "password": "app-secret", "socket_timeout": 10, **self.tls}
        return valkey.Sentinel([(one.host, one.port) for one in sentinels], sentinel_kwargs=login, **login)


class Writer:
    """Adds numbers to a set on whichever node takes them, and remembers those that a replica acknowledged."""

    def __init__(self, clients):
        self.clients = clients
        self.acknowledged = set()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._write)

    def __enter__(self):
        self._thread.start()
        self.make_progress()
        return self

    def __exit__(self, *details):
        self._done.set()
        self._thread.join()
        for client in self.clients:
            client.close()

    def make_progress(self):
        goal = len(self.acknowledged) + 10
        wait_until(lambda: len(self.acknowledged) >= goal, "more acknowledged writes")

    def lost_on(self, node):
        return self.acknowledged - set(map(int, node.call("SMEMBERS", "numbers")))

    def _write(self):
        number = 0
        while not self._done.is_set():
            for client in self.clients:
                number += 1
                with contextlib.suppress(valkey.ValkeyError, OSError):
                    # One pipeline, because WAIT speaks only for the writes of its own connection.
                    pipeline = client.pipeline(transaction=False).sadd("numbers", number)
                    if pipeline.execute_command("WAIT", 1, 500).execute()[1]:
                        self.acknowledged.add(number)
            time.sleep(0.005)
