"""Real TLS-only cluster nodes on loopback, driven by the planner and the module as the roles drive them."""

import json
import secrets

from ansible_collections.keyfleet.valkey.plugins.module_utils._cluster.observe import observe, obstacle
from ansible_collections.keyfleet.valkey.plugins.module_utils._connection import Client, Login
from ansible_collections.keyfleet.valkey.plugins.module_utils._replication.address import Address
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology.cluster import plan_cluster
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology.member import Member
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._topology.successors import Successors
from tests.support.modules import fail, run
from tests.support.servers import free_port, wait_until

STAGES = (("slots", "config_epoch"), ("meet",), ("replica_of",))


def member(name, **fields):
    """A bare host on a machine of its own, unless ``fields`` say otherwise."""
    place = {"address": f"{name}.test", "port": 6379, "bus_port": 16379, "machine": name, "zone": None}
    state = {"running": False, "has_data": False, "set_up": False, "cluster": None}
    unused = {"replication": None, "sentinel_port": None, "sentinel": None}
    return Member(name=name, **{**place, **state, **unused, **fields})


def successors(members):
    return Successors({each.name: Address(each.address, each.port) for each in members}, ids={})


class Node:
    """A running node with ``default`` locked and an administrator's password of its own."""

    def __init__(self, make_server, version, authority, name, machine, address="127.0.0.1"):
        self.name, self.machine, self.address = name, machine, address
        self.port, self.bus_port, self.password = free_port(), free_port(), secrets.token_hex(12)
        self.peer = {"host": address, "port": self.port}
        self.bus = {**self.peer, "bus_port": self.bus_port}
        hostname = "" if address == "127.0.0.1" else address
        self.server = make_server(
            version,
            f"""port 0
            tls-port {self.port}
            tls-cert-file {authority}/tls.crt
            tls-key-file {authority}/tls.key
            tls-ca-cert-file {authority}/tls.crt
            tls-cluster yes
            tls-replication yes
            cluster-enabled yes
            cluster-port {self.bus_port}
            cluster-announce-ip 127.0.0.1
            cluster-announce-hostname "{hostname}"
            cluster-announce-tls-port {self.port}
            cluster-announce-bus-port {self.bus_port}
            cluster-node-timeout 2000
            repl-diskless-sync-delay 0
            repl-ping-replica-period 1
            primaryuser keyfleet-replication
            primaryauth replication-secret
            user default off resetpass ~* &* +@all
            user admin on >{self.password} ~* &* +@all
            user app on >app-secret ~* +@read +@write +cluster|slots +command +ping
            user keyfleet-replication on >replication-secret +psync +sync +replconf +ping
            """,
        ).start()
        self.login = {**self.server.login, "login_user": "admin", "login_password": self.password}

    def call(self, *command):
        return self.server.call(*command, username="admin", password=self.password)

    def run(self, **options):
        return run("valkey_cluster", **self.login, **options)

    def fail(self, **options):
        return fail("valkey_cluster", **self.login, **options)

    def connect(self):
        return Client(Login(unix_socket=str(self.server.socket), user="admin", password=self.password))

    def obstacle(self, members=None):
        with self.connect() as client:
            return obstacle(client, members)

    def inspect(self):
        with self.connect() as client:
            view = json.loads(json.dumps(observe(client)))
        place = {"address": self.address, "port": self.port, "bus_port": self.bus_port, "machine": self.machine}
        return member(self.name, **place, running=True, set_up=True, has_data=self.call("DBSIZE") > 0, cluster=view)

    def primary_port(self):
        """The port that it replicates from, by ROLE; None on a primary."""
        role = self.call("ROLE")
        return role[2] if role[0] == "slave" else None


def plan(nodes, whole=True, replicas=1):
    return plan_cluster([node.inspect() for node in nodes], replicas_per_shard=replicas, whole=whole)


def tasks(nodes, steps):
    """Return a plan's module calls, in the order of lock-step tasks with one fork."""
    calls = [
        (node, {key: steps[node.name][key] for key in stage if key in steps.get(node.name, {})})
        for stage in (("forget",), *STAGES)
        for node in nodes
    ]
    return [(node, options) for node, options in calls if options]


def converge(nodes, **how):
    for node, options in tasks(nodes, plan(nodes, **how)):
        assert node.run(**options)["changed"]


def wait_healthy(nodes):
    for node in nodes:
        wait_until(lambda node=node: node.obstacle(len(nodes)) is None, f"{node.name} to be healthy")
    # Until the others know a replica's role they would not vote for it.
    replicas = sum(node.primary_port() is not None for node in nodes)
    wait_until(lambda: all(node.call("CLUSTER", "NODES").count("slave") == replicas for node in nodes), "gossip")
