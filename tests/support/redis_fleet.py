"""Redis as somebody set it up by hand, for the playbooks in this process."""

import contextlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from ansible_collections.keyfleet.valkey.plugins.module_utils._inspection import found
from ansible_collections.keyfleet.valkey.plugins.module_utils._inspection import host as inspected
from tests.support.by_hand import paste
from tests.support.declare import PLANTED
from tests.support.playbooks_in_process import AS_A_SERVICE, Fleet, Host, passed
from tests.support.servers import Server, free_port, wait_until

APP = {"name": "app", "rules": "+@read +@write -@dangerous ~app:*", "client": True, "generate_password": True}
SHARED = f"requirepass {PLANTED}\nmasterauth {PLANTED}\n"


@dataclass
class RedisHost(Host):
    """It has the services redis-server and redis-sentinel, and any other only once its unit file is written."""

    redis: Path | None = None
    enabled_units: set = field(default_factory=lambda: {"redis-server", "redis-sentinel"})
    running_units: dict = field(default_factory=lambda: {"server": "redis-server", "sentinel": "redis-sentinel"})

    def program_of(self, unit):
        if unit in ("redis-server", "redis-sentinel"):
            return self.redis
        path = self.server.directory / "units" / f"{unit}.service"
        return Path(re.search(r"^ExecStart=(\S+)", path.read_text(), re.M)[1]) if path.exists() else None

    def systemctl(self, verb, *arguments):
        unit = arguments[-1].removesuffix(".service") if arguments else ""
        kind = "sentinel" if "sentinel" in unit else "server"
        server, program = getattr(self, kind), self.program_of(unit)
        if not (server and program):
            return "LoadState=not-found"
        if verb in ("enable", "disable"):
            (self.enabled_units.add if verb == "enable" else self.enabled_units.discard)(unit)
        if verb in ("stop", "restart") and self._is_active(kind, unit):
            server.stop()
        if verb in ("start", "restart") and not self._is_active(kind, unit):
            assert server.process.poll() is not None, f"{unit} is started beside {self.running_units[kind]}"
            server.executable, self.running_units[kind] = program, unit
            with contextlib.suppress(AssertionError):
                server.start(**AS_A_SERVICE)
        failed = self.running_units[kind] == unit and server.process.poll()
        state = "active" if self._is_active(kind, unit) else "failed" if failed else "inactive"
        return (
            f"UnitFileState={'enabled' if unit in self.enabled_units else 'disabled'}\nActiveState={state}\n"
            f"ExecStart={{ argv[]={program} {server.conf} {' '.join(server.arguments)} ; }}"
        )

    def _is_active(self, kind, unit):
        return self.running_units[kind] == unit and getattr(self, kind).process.poll() is None

    @contextlib.contextmanager
    def as_this_machine(self):
        def with_unit(values, pid, *more, describe=found.describe_process):
            unit = self.running_units["sentinel" if "sentinel" in values else "server"]
            return {**describe(values, pid, *more), "unit": unit if pid else None}

        with (
            super().as_this_machine(),
            mock.patch.object(inspected, "machine_id", return_value=self.name),
            mock.patch.object(found, "describe_process", with_unit),
        ):
            yield


class RedisFleet(Fleet):
    """Its valkey_server_bin_dir is that of the newest Valkey."""

    def __init__(self, version):
        super().__init__()
        self.version = version
        self.edit(acl_watch_seconds=0)

    def _install(self, name, extra=""):
        (self.directory / name).mkdir()
        server = Server(self.version, self.directory / name, f"repl-diskless-sync no\n{extra}")
        self.hosts[name] = RedisHost(name, server, "redis-server", {}, redis=server.executable)
        return self.hosts[name]

    def replicated(self, names, extra=""):
        """Start a primary that has a key, and its replicas, all with the same password."""
        primary = self.add(names[0], SHARED + extra).server
        primary.call("SET", "app:old", "kept", password=PLANTED)
        replicas = [self.add(name, f"{SHARED}{extra}replicaof 127.0.0.1 {primary.port}\n").server for name in names[1:]]
        wait_until(lambda: all(each.call("EXISTS", "app:old", password=PLANTED) for each in replicas), "the replicas")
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
                f"sentinel monitor cache 127.0.0.1 {port} 2\nsentinel auth-pass cache {PLANTED}\n"
            )
            sentinel.start(**AS_A_SERVICE)

        def knows_all(host):
            reply = host.sentinel.call("SENTINEL", "MASTER", "cache")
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
        self.declared()
        self.edit(variables, acl_users=[APP])
        passed(self.play("site"))
        return self

    def lock_default(self):
        for host in self.hosts.values():
            del host.variables["acl_default_passwords"], host.variables["tls_plaintext_port"]
            host.variables["acl_default_user"] = "locked"
        return passed(self.play("site"))
