"""Redis as somebody set it up by hand, for the playbooks in this process."""

import contextlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from ansible_collections.keyfleet.valkey.plugins.module_utils._inspection import found
from tests.support.by_hand import paste
from tests.support.declare import PLANTED
from tests.support.playbooks_in_process import AS_A_SERVICE, Fleet, Host, passed
from tests.support.servers import Server, free_port, wait_until
from tests.support.shapes import APP

SHARED = f"requirepass {PLANTED}\nmasterauth {PLANTED}\n"


@dataclass
class RedisHost(Host):
    """It has the services redis-server and redis-sentinel, and any other only once its unit file is written."""

    redis: Path | None = None
    wanted_by: str = ""
    enabled_units: set = field(default_factory=lambda: {"redis-server", "redis-sentinel"})
    running_units: dict = field(default_factory=lambda: {"server": "redis-server", "sentinel": "redis-sentinel"})

    def unit_file(self, unit):
        """Return the file of a service, whether or not it exists. A test may edit Redis's."""
        path = self.server.directory / ("packaged" if unit.startswith("redis") else "units") / f"{unit}.service"
        if unit in ("redis-server", "redis-sentinel") and not path.exists():
            server = self.sentinel if "sentinel" in unit else self.server
            path.parent.mkdir(exist_ok=True)
            if server:
                path.write_text(f"[Service]\nExecStart={self.redis} {server.conf} {' '.join(server.arguments)}\n")
        return path

    def systemctl(self, verb, *arguments):
        unit = arguments[-1].removesuffix(".service") if arguments else ""
        kind = "sentinel" if "sentinel" in unit else "server"
        server, file = getattr(self, kind), self.unit_file(unit)
        if not (server and file.exists()):
            return "LoadState=not-found"
        drop_ins = sorted(self.server.directory.glob(f"units/{file.name}.d/*.conf"))
        command = re.findall(r"^ExecStart=(.*)", "".join(path.read_text() for path in (file, *drop_ins)), re.M)[-1]
        if verb in ("enable", "disable"):
            (self.enabled_units.add if verb == "enable" else self.enabled_units.discard)(unit)
        if verb in ("stop", "restart") and self._is_active(kind, unit):
            server.stop()
        if verb in ("start", "restart") and not self._is_active(kind, unit):
            assert server.process.poll() is not None, f"{unit} is started beside {self.running_units[kind]}"
            server.executable, _conf, *server.arguments = command.split()
            self.running_units[kind] = unit
            server.launch(**AS_A_SERVICE)
        failed = self.running_units[kind] == unit and server.process.poll()
        state = "active" if self._is_active(kind, unit) else "failed" if failed else "inactive"
        return (
            f"UnitFileState={'enabled' if unit in self.enabled_units else 'disabled'}\nActiveState={state}\n"
            f"ExecStart={{ argv[]={command} ; }}\nFragmentPath={file}\nDropInPaths={' '.join(map(str, drop_ins))}\n"
            f"WantedBy=multi-user.target {self.wanted_by}"
        )

    def _is_active(self, kind, unit):
        return self.running_units[kind] == unit and getattr(self, kind).process.poll() is None

    @contextlib.contextmanager
    def as_this_machine(self):
        def with_unit(values, pid, *more, describe=found.describe_process):
            unit = self.running_units["sentinel" if "sentinel" in values else "server"]
            return {**describe(values, pid, *more), "unit": unit if pid else None}

        with super().as_this_machine(), mock.patch.object(found, "describe_process", with_unit):
            yield


class RedisFleet(Fleet):
    """Its valkey_server_bin_dir is that of the newest Valkey."""

    def __init__(self, version):
        super().__init__()
        self.version = version
        self.edit(acl_watch_seconds=0, fleet_timeout=60)

    def _install(self, name, extra=""):
        (self.directory / name).mkdir()
        server = Server(self.version, self.directory / name, f"repl-diskless-sync no\n{extra}")
        self.hosts[name] = RedisHost(name, server, "redis-server", {}, machine=name, redis=server.executable)
        return self.hosts[name]

    def replicated(self, names, extra=""):
        """Start a primary that has a key, and its replicas, all with the same password."""
        primary = self.add(names[0], SHARED + extra).server
        primary.call("SET", "app:old", "kept", password=PLANTED)
        replicas = [self.add(name, f"{SHARED}{extra}replicaof 127.0.0.1 {primary.port}\n").server for name in names[1:]]
        wait_until(lambda: all(each.call("EXISTS", "app:old", password=PLANTED) for each in replicas), "the replicas")
        return self

    def clustered(self, names):
        """Start three shards. Further nodes are their replicas."""
        settings = f"{SHARED}cluster-enabled yes\ncluster-node-timeout 5000\n"
        buses = {name: free_port() for name in names}
        nodes = [
            self.add(name, f"{settings}cluster-port {bus}\n").server.client(None, PLANTED)
            for name, bus in buses.items()
        ]
        for node, slots in zip(nodes, ((0, 5000), (5001, 10000), (10001, 16383)), strict=False):
            node.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
        for name, bus in buses.items():
            nodes[0].execute_command("CLUSTER", "MEET", "127.0.0.1", self[name].server.port, bus)

        def all_see(word, count):
            return all(node.execute_command("CLUSTER", "NODES").count(word) == count for node in nodes)

        wait_until(lambda: all_see("master - ", len(nodes)), "the nodes to meet", 60)
        for replica, primary in zip(nodes[3:], nodes, strict=False):
            replica.execute_command("CLUSTER", "REPLICATE", primary.execute_command("CLUSTER", "MYID"))
        wait_until(lambda: all_see("slave ", len(nodes) - 3), "the replicas", 60)
        wait_until(
            lambda: all("state:ok" in node.execute_command("CLUSTER", "INFO") for node in nodes), "the slots", 60
        )
        for node in nodes:
            node.close()
        return self

    def watched(self):
        """Start a Sentinel on each host."""
        port = next(iter(self.hosts.values())).server.port
        for host in self.hosts.values():
            host.add_sentinel(self.hosts.keys())
            sentinel = host.sentinel
            sentinel.port = host.variables.pop("topology_sentinel_port")
            sentinel.conf.write_text(
                f"bind 127.0.0.1\nport {sentinel.port}\nunixsocket {sentinel.socket}\ndir {sentinel.directory}\n"
                f"sentinel monitor valkey 127.0.0.1 {port} 2\nsentinel auth-pass valkey {PLANTED}\n"
            )
            sentinel.start(**AS_A_SERVICE)

        def knows_all(host):
            reply = host.sentinel.call("SENTINEL", "MASTER", "valkey")
            fields = dict(zip(reply[::2], reply[1::2], strict=True))
            return fields["num-other-sentinels"] == fields["num-slaves"] == str(len(self.hosts) - 1)

        wait_until(lambda: all(map(knows_all, self.hosts.values())), "the Sentinels to meet", 60)
        return self

    def declared(self):
        """Paste what first contact prints. The hosts are one machine, so each needs other TLS ports than those."""
        pasted = paste(self)
        for host in self.hosts.values():
            host.variables["tls_port"] = free_port()
            if host.sentinel:
                host.variables["topology_sentinel_port"] = free_port()
        return pasted

    def adopted(self, **variables):
        mode = self.declared()["topology_mode"]
        self.edit({"acl_users": [APP], "topology_mode": mode, **variables})
        passed(self.play("site"))
        return self

    def lock_default(self):
        for host in self.hosts.values():
            del host.variables["acl_default_passwords"], host.variables["tls_plaintext_port"]
            host.variables["acl_default_user"] = "locked"
        return passed(self.play("site"))
