"""The application and the checks of ``Clients``, for a cluster."""

import contextlib

from valkey.crc import key_slot
from valkey.exceptions import AskError, ValkeyError

from tests.torture.clients import Clients


class ClusterClients(Clients):
    def shards(self, asked):
        """Return each range of slots with its hosts, of which the first is the primary."""
        rows = self._ask(asked, ["CLUSTER", "SLOTS"], seconds=2)
        return [(range(first, last + 1), [self.node_at(host[0]) for host in hosts]) for first, last, *hosts in rows]

    def primary(self, asked):
        """That of the first slot."""
        return min(self.shards(asked), key=lambda shard: shard[0].start)[1][0]

    def write(self, asked, key):
        """A write is acknowledged once each replica of its shard has it."""
        primary, *replicas = self._hosts_of(self.shards(asked), key)
        if primary in self.away:
            return False
        return self._ask(primary, ["SET", key, "x"], ["WAIT", len(replicas), 300], seconds=2) >= len(replicas)

    def write_patiently(self, _password, key):
        primary = self._hosts_of(self.shards(self.live[self._ticks % len(self.live)]), key)[0]
        return self._ask(primary, ["SET", key, "x"], seconds=90) == "OK"

    def missing(self, keys):
        """While a host is away, a cluster may be down, and cannot be asked."""
        lost = set()
        with contextlib.ExitStack() as stack, contextlib.suppress(*([ValkeyError] if self.away else [])):
            shards, login = self.shards(self.live[0]), self.login_for("server")
            reached = {hosts[0] for _slots, hosts in shards} - self.away
            connections = {node: stack.enter_context(self.connect(node, "server", login)) for node in reached}
            for connection in connections.values():
                connection.execute_command("AUTH", login.user, login.password)
            for key in keys:
                owner = connections.get(self._hosts_of(shards, key)[0])
                try:
                    if owner and owner.execute_command("GET", key) is None:
                        lost.add(key)
                except AskError as moving:
                    if (target := self.node_at(moving.host)) not in self.away and not self._ask(
                        target, ["ASKING"], ["GET", key]
                    ):
                        lost.add(key)
        return {"the cluster": lost}

    def faults(self):
        """All members agree on the shards, each is in one, and each shard takes a write."""
        views = [
            sorted((slots.start, slots.stop, hosts[0], *sorted(hosts[1:])) for slots, hosts in self.shards(node))
            for node in self.members
        ]
        if any(view != views[0] for view in views):
            yield "the members disagree on the shards"
        elif outside := set(self.members) - {host for shard in views[0] for host in shard[2:]}:
            yield f"{sorted(outside)} are in no shard"
        elif not all(self.write(self.members[0], f"app:{number}") for number in range(12)):
            yield "a write does not reach all replicas of its shard"

    def _hosts_of(self, shards, key):
        slot = key_slot(key.encode())
        hosts = next((hosts for slots, hosts in shards if slot in slots), None)
        if not hosts:
            raise ValkeyError(f"the slot {slot} has no owner")
        return hosts

    def _ask(self, node, *commands, seconds=10):
        return self.call(node, "server", self.login_for("server"), *commands, seconds=seconds)
