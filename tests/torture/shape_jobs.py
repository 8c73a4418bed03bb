"""The commands that change a fleet's shape. Each fails the case unless it has had its effect."""

import contextlib

from tests.torture.jobs import Job


class Switchover(Job):
    """Under Sentinel it names a successor, so that a priority has to be restored."""

    playbook = "switchover"

    @contextlib.contextmanager
    def around(self, clients, taken):
        fleet, former = clients.fleet, clients.primary(clients.live[0])
        successor = next(node for node in clients.members if node != former) if self.fleet != "cluster" else None
        fleet.variables.update(valkey_member=former, valkey_successor=successor)
        yield
        assert fleet.info(former)["role"] == "slave"
        assert {fleet.cli(node, "config get replica-priority").split()[1] for node in clients.members} == {"100"}


class Rebalance(Job):
    """Goes from three shards to four, or back."""

    playbook = "rebalance"

    @contextlib.contextmanager
    def around(self, clients, taken):
        fleet, shards = clients.fleet, 7 - taken.get(self.playbook, 3)
        fleet.variables.update(valkey_topology_shards=shards, valkey_topology_replicas_per_shard=0)
        yield
        taken[self.playbook] = shards
        owned = {}
        for slots, hosts in clients.shards(clients.live[0]):
            owned[hosts[0]] = owned.get(hosts[0], 0) + len(slots)
        assert (len(owned), max(owned.values()) - min(owned.values()) <= 1) == (shards, True), owned
        for node in clients.members:
            assert "migration" not in fleet.cli(node, "acl users")
            assert "[" not in fleet.cli(node, "cluster nodes")


class RemoveNode(Job):
    """Takes a primary out. In a cluster of four shards, that is one without a replica."""

    playbook, repeats = "remove_node", True

    def is_past(self, taken):
        return self.playbook in taken

    @contextlib.contextmanager
    def around(self, clients, taken):
        fleet, asked = clients.fleet, clients.live[0]
        leaver = clients.primary(asked)
        if taken.get("rebalance") == 4:
            leaver = next(hosts[0] for _slots, hosts in clients.shards(asked) if len(hosts) == 1)
            fleet.variables["valkey_topology_shards"] = 3
        fleet.variables.update(valkey_member=leaver, valkey_successor=None)
        clients.leaving.add(leaver)
        taken[self.playbook] = leaver
        yield
        assert fleet.shell(leaver, "find /etc/keyfleet -type f; ! systemctl -q is-active valkey-server") == ""
        count = len(clients.members)
        for node in clients.members:
            if self.fleet == "cluster":
                assert len(fleet.cli(node, "cluster nodes").splitlines()) == count
            else:
                assert f"slaves={count - 1},sentinels={count}" in fleet.cli(node, "--sentinel info sentinel")
