"""Plaintext fleets as people set them up, taken to TLS by the planner and the module as the role does it."""

import secrets
import threading
import time

import pytest
import valkey

from ansible_collections.keyfleet.valkey.plugins.module_utils._cluster import observe as cluster
from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import Client, Login, pairs, parse_info
from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError
from ansible_collections.keyfleet.valkey.plugins.module_utils._replication import observe as replication
from ansible_collections.keyfleet.valkey.plugins.module_utils._sentinel import observe as sentinel
from ansible_collections.keyfleet.valkey.plugins.module_utils._transport.stages import directives
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._transport.plan import plan_step
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._transport.report import describe_switch
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._transport.seen import Seen
from tests.support.modules import fail, run
from tests.support.pki import write_certificate
from tests.support.replication import NAME
from tests.support.servers import free_port, raw_client, wait_until

PASSWORD = "shared-secret"
HOST = "127.0.0.1"
_DATA = f"masterauth {PASSWORD}\nrepl-diskless-sync-delay 0\nrepl-ping-replica-period 1\nsave 3600 1\n"


class Instance:
    """A server with ``requirepass``, and an operator whose password no other instance knows."""

    def __init__(self, make_server, version, host, kind, extra):
        self.host, self.kind, self.password = host, kind, secrets.token_hex(12)
        users = f"requirepass {PASSWORD}\nuser operator on >{self.password} ~* &* +@all\n"
        self.server = make_server(version, users + extra, ["--sentinel"] if kind == "sentinel" else [])
        self.plain_port, self.tls_port = self.server.port, free_port()
        self.ports = {"plain_port": self.plain_port, "tls_port": self.tls_port}
        self.login = {"login_user": "operator", "login_password": self.password, "path": self.server.conf}

    def call(self, *command):
        return self.server.call(*command, username="operator", password=self.password)

    def info(self, *sections):
        return parse_info(self.call("INFO", *sections))

    def ask(self, function, *arguments, **options):
        with Client(Login(unix_socket=str(self.server.socket), user="operator", password=self.password)) as client:
            return function(client, *arguments, **options)

    def run(self, **options):
        return run("valkey_transport", **self.server.login, **self.login, **options)

    def fail(self, **options):
        return fail("valkey_transport", **self.server.login, **self.login, **options)

    def refuse(self, **options):
        before = self.server.conf.read_bytes()
        message = self.fail(**options)["msg"]
        assert self.server.conf.read_bytes() == before
        return message


class Fleet:
    def __init__(self, make_server, directory, version, mode, node_timeout=3000):
        self.mode, self.switches, self.gaps = mode, [], []
        write_certificate(directory)
        certificate, key = directory / "tls.crt", directory / "tls.key"
        self.content = f"tls-cert-file {certificate}\ntls-key-file {key}\ntls-ca-cert-file {certificate}\n"
        self.tls = {"ssl": True, "ssl_ca_certs": certificate, "ssl_certfile": certificate, "ssl_keyfile": key}
        self.servers, self.sentinels = [], []
        clustering = f"cluster-enabled yes\ncluster-node-timeout {node_timeout}\ncluster-announce-ip {HOST}\n"
        for number in range({"standalone": 1, "cluster": 6}.get(mode, 3)):
            follows = f"slaveof {HOST} {self.servers[0].plain_port}\n" if number else ""
            extra = _DATA + (clustering if mode == "cluster" else follows)
            self.servers.append(Instance(make_server, version, f"node{number}", "server", extra))
            self.servers[-1].server.start()
        if mode == "cluster":
            self._form()
        elif mode != "standalone":
            wait_until(lambda: self.servers[0].ask(replication.obstacle, 2) is None, "the replicas")
        for one in self.servers if mode == "sentinel" else []:
            watch = [f"monitor {NAME} {HOST} {self.servers[0].plain_port} 2", f"auth-pass {NAME} {PASSWORD}"]
            watch += [f"down-after-milliseconds {NAME} 3000", f"failover-timeout {NAME} 4000"]
            extra = "".join(f"sentinel {line}\n" for line in watch)
            self.sentinels.append(Instance(make_server, version, one.host, "sentinel", extra))
            self.sentinels[-1].server.start()
        self.health_check()

    def _form(self):
        first = self.servers[0]
        for number, one in enumerate(self.servers):
            one.call("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
            one.call("CONFIG", "SET", "cluster-ping-interval", 100)
        for one, slots in zip(self.servers, ((0, 5000), (5001, 11000), (11001, 16383))):
            one.call("CLUSTER", "ADDSLOTSRANGE", *slots)
        for one in self.servers[1:]:
            one.call("CLUSTER", "MEET", HOST, first.plain_port)
        self.health_check()
        for primary, replica in zip(self.servers, self.servers[3:]):
            replica.call("CLUSTER", "REPLICATE", primary.call("CLUSTER", "MYID"))
        wait_until(lambda: all(one.call("CLUSTER", "NODES").count("slave") == 3 for one in self.servers), "gossip")
        for one in self.servers:
            one.call("CONFIG", "SET", "cluster-ping-interval", 0)

    @property
    def instances(self):
        return self.servers + self.sentinels

    def plan(self, step, disconnect=False):
        seen = [Seen.of(one.host, one.kind, HOST, one.plain_port, one.tls_port, one.run()) for one in self.instances]
        return plan_step(step, self.mode, seen, disconnect, secrets.token_hex(16))

    def refusal(self, step):
        """Return the lines with which a step is refused."""
        with pytest.raises(KeyfleetError) as error:
            self.plan(step)
        return str(error.value).splitlines()

    def take(self, step, calls=None, disconnect=False):
        """Take a step with one fork. With ``calls``, stop after that many changes on single hosts."""
        plan = self.plan(step, disconnect)
        self.carry_out(plan.actions, calls)
        return plan

    def carry_out(self, actions, calls=None):
        for action in actions:
            if action.do in ("health_check", "handshakes"):
                getattr(self, action.do)()
                continue
            if action.do == "stop_sentinels":
                self.gaps.append([time.monotonic(), float("inf")])
            results = []
            for one in self.servers if action.do == "servers" else self.sentinels:
                if one.host in action.hosts:
                    if calls == 0:
                        return
                    calls = calls and calls - 1
                    results.append(getattr(self, f"_{action.do}")(one, action.hosts[one.host]))
            if action.do == "start_sentinels" and self.gaps:
                self.gaps[-1][1] = min(self.gaps[-1][1], time.monotonic())
            if action.do == "servers":
                self.switches += describe_switch([each["flipped_at"] for each in results if "flipped_at" in each])

    def _servers(self, one, options):
        """The last server is reached by its ports, as the role does where there is no unix socket."""
        options = {**options, "content": self.content, "wait_timeout": 20}
        if one is not self.servers[-1]:
            return one.run(**options)
        hidden = one.server.socket.rename(one.server.socket.with_name("hidden.sock"))
        try:
            return run("valkey_transport", **one.login, login_config_file=one.server.conf, **options)
        finally:
            hidden.rename(one.server.socket)

    def _stop_sentinels(self, one, _):
        one.server.stop()

    def _start_sentinels(self, one, _):
        if one.server.process.poll() is not None:
            one.server.start()

    def _roll_sentinels(self, one, options):
        one.server.stop()
        settings = directives("sentinel", False, **options)
        run("valkey_sentinel", **one.server.login, **one.login, name=NAME, content=self.content, settings=settings)
        one.server.start()
        self.health_check()

    def health_check(self):
        for one in self.servers:
            question = (cluster.obstacle, 6) if self.mode == "cluster" else (replication.obstacle,)
            wait_until(lambda one=one, question=question: one.ask(*question) is None, f"{one.host} to be healthy")
        for one in self.sentinels:
            wait_until(lambda one=one: one.ask(sentinel.obstacle, NAME, peers=2, replicas=2) is None, "the Sentinels")

    def handshakes(self):
        for one in self.instances:
            with self.client(one, secure=True) as client:
                assert client.execute_command("PING") == "PONG"

    def client(self, one, secure, **options):
        transport = {"port": one.tls_port, **self.tls} if secure else {"port": one.plain_port}
        return raw_client(host=HOST, password=PASSWORD, **transport, **options)

    def stages(self):
        """Return the stages that instances are completely at."""
        listings = [one.run() for one in self.instances]
        return {seen["stage"] if seen["agree"] and seen["stored_stage"] == seen["stage"] else None for seen in listings}

    def history(self):
        """Return what a restart, a full resync or a failover would change."""
        facts = [(info["run_id"], info["sync_full"], info["role"]) for info in (one.info() for one in self.servers)]
        if self.mode == "cluster":
            facts += [parse_info(one.call("CLUSTER", "INFO"))["cluster_current_epoch"] for one in self.servers]
        for one in self.sentinels:
            facts.append((one.call("SENTINEL", "MYID"), pairs(one.call("SENTINEL", "MASTER", NAME))["config-epoch"]))
        return facts

    def assert_links(self, secure):
        """Every replica and Sentinel dials the ports of one transport, and knows nobody by another."""
        ports = [one.tls_port if secure else one.plain_port for one in self.instances]
        for info in (one.info("replication") for one in self.servers):
            assert info["role"] == "master" or (
                int(info["master_port"]) in ports and info["master_link_status"] == "up"
            )
        for one in self.sentinels:
            rows = [one.call("SENTINEL", "MASTER", NAME), *one.call("SENTINEL", "REPLICAS", NAME)]
            known = [int(pairs(row)["port"]) for row in rows + one.call("SENTINEL", "SENTINELS", NAME)]
            assert sorted([*known, one.tls_port if secure else one.plain_port]) == sorted(ports)


class Writer:
    """Writes all the time, finds the primary as a client of the topology does, and moves when told to.

    Under Sentinel it asks for each write, and speaks to the primary in the transport of the port that it is handed.
    A redirect to a port of the other transport counts as an error.
    """

    def __init__(self, fleet, secure=False):
        self.fleet, self.secure = fleet, secure
        self.written, self.errors = [], []
        self._clients = {}
        self._lock, self._done = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        self.move(self.secure)
        return self

    def __exit__(self, *details):
        self._done.set()
        self._thread.join()
        self._close()

    def move(self, secure):
        with self._lock:
            self._close()
            self.secure = secure
        goal = len(self.written) + 10
        wait_until(lambda: len(self.written) >= goal, "more writes")

    def assert_unharmed(self):
        """No key is lost, and no error came outside a time without Sentinels."""
        assert not [
            one for one in self.errors if not any(start <= one[0] <= end + 0.2 for start, end in self.fleet.gaps)
        ]
        primaries = [one for one in self.fleet.servers if one.info("replication")["role"] == "master"]
        assert set(self.written) <= {key for one in primaries for key in one.call("KEYS", "*")}

    def _close(self):
        while self._clients:
            self._clients.popitem()[1].close()

    def _call(self, one, secure, *command):
        if (one, secure) not in self._clients:
            self._clients[one, secure] = self.fleet.client(one, secure, client_name="writer")
        return self._clients[one, secure].execute_command(*command)

    def _primary(self):
        for one in self.fleet.sentinels:
            try:
                port = int(self._call(one, self.secure, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", NAME)[1])
            except valkey.ConnectionError:
                continue
            server = next(each for each in self.fleet.servers if port in each.ports.values())
            if stale := self._clients.pop((server, port != server.tls_port), None):
                stale.close()
            return server, port == server.tls_port
        raise valkey.ConnectionError("no Sentinel answers")

    def _write(self, number):
        servers, key = self.fleet.servers, f"key:{number}"
        if self.fleet.sentinels:
            self._call(*self._primary(), "SET", key, 1)
            return key
        try:
            self._call(servers[number % 6 if self.fleet.mode == "cluster" else 0], self.secure, "SET", key, 1)
        except valkey.ResponseError as error:
            port = int(str(error).rpartition(":")[2]) if str(error).startswith("MOVED") else None
            owners = [one for one in servers if port == (one.tls_port if self.secure else one.plain_port)]
            if not owners:
                raise
            self._call(owners[0], self.secure, "SET", key, 1)
        return key

    def _run(self):
        for number in range(10**5):
            if self._done.wait(0.004):
                return
            with self._lock:
                try:
                    self.written.append(self._write(number))
                except (valkey.ValkeyError, OSError) as error:
                    self.errors.append((time.monotonic(), repr(error)))
