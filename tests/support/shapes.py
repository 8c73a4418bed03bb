"""Fleets of each topology on loopback, and an application that writes to them without WAIT."""

import contextlib

from valkey import Valkey
from valkey.cluster import ValkeyCluster
from valkey.exceptions import ConnectionError as Disconnected
from valkey.exceptions import ReadOnlyError
from valkey.sentinel import Sentinel

from tests.support import servers
from tests.support.playbooks_in_process import NEWEST, Fleet, passed
from tests.support.rebalancing import Writer
from tests.support.servers import BUILDS

VERSIONS = servers.VERSIONS[-2:]
"""One with Sentinel's coordinated failover, and one without."""
APP = {
    "name": "app",
    "rules": "+@read +@write +@transaction -@dangerous ~app:*",
    "client": True,
    "generate_password": True,
}


@contextlib.contextmanager
def replicated(names):
    with Fleet() as fleet:
        yield fleet.running(names, topology_mode="replication", acl_users=[APP], fleet_timeout=60)


@contextlib.contextmanager
def sentinel_set(names, version=NEWEST):
    with Fleet() as fleet:
        fleet.sentinel_set(names, acl_users=[APP], server_bin_dir=str(BUILDS / version / "bin"), fleet_timeout=60)
        for host in fleet.hosts.values():
            host.server.executable = host.sentinel.executable = BUILDS / version / "bin" / "valkey-server"
        passed(fleet.play("site"))
        yield fleet


@contextlib.contextmanager
def cluster(names, **variables):
    """Each host is a machine of its own, and half of them are replicas."""
    with Fleet() as fleet:
        settings = {"cluster-node-timeout": 5000, "repl-diskless-sync": "no"}
        fleet.new(names, topology_mode="cluster", acl_users=[APP], server_settings=settings, fleet_timeout=60)
        fleet.edit(variables)
        for name, host in fleet.hosts.items():
            host.machine = name
        passed(fleet.play("site"))
        yield fleet


def leaders(fleet):
    """Return the hosts whose running server is a primary."""
    running = (host for host in fleet.hosts.values() if host.server.process.poll() is None)
    return [host.name for host in running if host.call("ROLE")[0] == "master"]


class _AnyPrimary(contextlib.ExitStack):
    """Without Sentinel, an application stays with a server until that refuses it, and then tries the next."""

    def __init__(self, ports, options):
        super().__init__()
        self._clients = [self.enter_context(Valkey("127.0.0.1", port, **options)) for port in ports]

    def rpush(self, *arguments):
        try:
            return self._clients[0].rpush(*arguments)
        except (ReadOnlyError, Disconnected):
            self._clients.append(self._clients.pop(0))
            raise

    def pipeline(self):
        for client in self._clients:
            with contextlib.suppress(ReadOnlyError, Disconnected):
                client.delete("app:nothing")
                return client.pipeline(transaction=False)
        raise AssertionError("no server takes writes")


@contextlib.contextmanager
def writing(fleet):
    """Fail unless every write that was answered meanwhile is there at the end."""
    files = fleet.directory / "writer"
    assert fleet.issue_client(output_dir=str(files)) == ""
    pair = {"ssl_certfile": files / "client.crt", "ssl_keyfile": files / "client.key"}
    options = {"username": "app", "password": fleet.password("app"), "socket_timeout": 30, **pair}
    options.update(ssl=True, ssl_ca_certs=files / "ca.crt")

    def connect():
        mode, hosts = fleet.variables["topology_mode"], [each.variables for each in fleet.hosts.values()]
        if mode == "cluster":
            return ValkeyCluster("127.0.0.1", fleet[leaders(fleet)[0]].variables["tls_port"], **options)
        if mode == "replication":
            return _AnyPrimary([each["tls_port"] for each in hosts], options)
        sentinels = [("127.0.0.1", each["topology_sentinel_port"]) for each in hosts]
        return Sentinel(sentinels, sentinel_kwargs=options, **options).master_for("valkey")

    with Writer(connect, pause=0.01) as writer:
        yield writer
    writer.assert_nothing_lost()
