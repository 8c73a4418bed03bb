"""Records tools/bench/inspections.json on loopback, from which the benchmark generates its fleets.

Run it when valkey_info's result changes: PYTHONPATH=.collections python -m tests.support.record_inspections
"""

import json

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._resources.inspection import Observe
from tests.support.modules import run
from tests.support.playbooks_in_process import ACCOUNT, NEWEST, Fleet
from tests.support.servers import BUILDS, Server, free_port, wait_until
from tools.bench.generated import RECORDING, USERS

VARIABLES = {
    "topology_mode": "replication",
    "acl_users": USERS,
    "acl_replication_passwords": ["throw-away-" * 3],
}


def observe(fleet):
    """Return the result of valkey_info in an inspection of the host 'a'."""
    model = fleet.inspect().fleet
    with fleet["a"].as_this_machine():
        return run("valkey_info", **Observe().build(model.spec, model).given)


def settled_and_bare(fleet):
    """Return a host's state as site leaves it, and once nothing but Valkey's programs is left of it."""
    host = fleet.running(["a"], **VARIABLES)["a"]
    host.call("SET", "key", "x")
    settled = observe(fleet)
    host.server.kill()
    host.server.directory.rename(fleet.directory / "gone")
    bare = observe(fleet)
    bare["service"].update(exists=False, enabled=False)
    return {"settled": settled, "bare": bare}


def views(fleet):
    """Return what a primary, its replica, its Sentinel and a cluster node see."""

    def see(server, key):
        return run("valkey_info", **server.login)[key]

    primary = fleet.add("primary").server
    replica = fleet.add("replica", f"replicaof 127.0.0.1 {primary.port}\n").server
    wait_until(lambda: "master_link_status:up" in replica.call("INFO", "replication"), "the link")
    (fleet.directory / "sentinel").mkdir()
    monitor = f"sentinel monitor set 127.0.0.1 {primary.port} 2\n"
    sentinel = Server(NEWEST, fleet.directory / "sentinel", monitor, ["--sentinel"])
    try:
        sentinel.start()
        wait_until(lambda: see(sentinel, "sentinel")["set"]["known_replicas"], "the Sentinel to find the replica")
        watched = see(sentinel, "sentinel")["set"]
    finally:
        sentinel.kill()
    node = fleet.add("node", f"cluster-enabled yes\ncluster-port {free_port()}\n").server
    links = {"primary": see(primary, "replication"), "replica": see(replica, "replication")}
    return {**links, "sentinel": watched, "cluster": see(node, "cluster")}


def main():
    with Fleet() as fleet:
        recorded = {**settled_and_bare(fleet), **views(fleet)}
    for state in (recorded["settled"], recorded["bare"]):
        state.pop("invocation", None)
        state["host"].update(machine="", os=["debian"], listening=[22])
    text = json.dumps(recorded, indent=1, sort_keys=True)
    local = {
        f"{fleet.directory}/a": "/var/lib/valkey",
        str(BUILDS.resolve() / NEWEST): "/usr",
        str(BUILDS / NEWEST): "/usr",
        **{f'": "{name}"': '": "valkey"' for name in ACCOUNT.values()},
    }
    for here, anywhere in local.items():
        text = text.replace(here, anywhere)
    RECORDING.write_text(text + "\n")


if __name__ == "__main__":
    main()
