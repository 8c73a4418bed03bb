"""Plans for generated fleets: what they hold, and that their work grows only in step with the number of hosts."""

import json
import sys
from dataclasses import replace

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._cluster.compact import compact
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._executor import planning
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._executor.variables import Progress, Variables
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.parsing import to_json
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.plan import ROLES, Request
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.results import Outcome, Results
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._operations.shared import rolling
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._resources.config import TlsDirectives
from tests.support.declare import accepted
from tests.support.modules import run
from tools.bench import generated, scale

RUN = "run"
SMALL, LARGE = 30, 120


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("linear") / "store")
    run("valkey_tls_pki", path=path, create=True)
    return run("valkey_tls_pki", path=path)


class Fleet:
    """A settled fleet. Each case below changes it, and returns the planning to count."""

    def __init__(self, hosts, mode, store):
        self.specs = generated.specs(accepted(**generated.variables(mode)), hosts)
        self.states = generated.settled(self.specs, store)
        self.servers = [states["server"] for states in self.states]
        self.store, self.members, self.listings = store, generated.names(hosts), []

    def variables(self, operation="site", phase="nodes"):
        """Return the variables of a run_once task after the inspection."""
        hostvars = {
            spec.name: {
                "__valkey_spec": generated.registered_spec(spec),
                "__valkey_observed": generated.registered(RUN, "state", states),
            }
            for spec, states in zip(self.specs, self.states)
        }
        for name, listing in zip(self.members, self.listings):
            hostvars[name]["__valkey_results"] = generated.registered(RUN, "transport", {"server": listing})
        stored = [Outcome("ca", "server", self.store), Outcome("secrets", "server", {"changed": False})]
        return {
            **hostvars["a"],
            **dict.fromkeys(("ansible_play_batch", "ansible_play_hosts", "ansible_play_hosts_all"), self.members),
            "inventory_hostname": "a",
            "hostvars": hostvars,
            "groups": {"valkey": self.members},
            "__valkey_store": {"run": RUN, "outcomes": to_json(stored)},
            "__valkey_plan": {"progress": to_json(Progress(operation, RUN, "nonce", Request(phase=phase)))},
        }

    def planner(self, operation="site", phase="nodes", step=None):
        if step:
            self.specs = [replace(spec, inputs=replace(spec.inputs, step=step)) for spec in self.specs]
        variables = self.variables(operation, phase)
        return lambda: planning.next_plan(Variables(variables))

    def model(self):
        return Variables(self.variables()).fleet(self.members)


def actions(plan):
    """Return the actions of a plan that is no refusal."""
    assert [each["message"] for each in plan.get("actions", ()) if each["do"] == "refuse"] == []
    return plan.get("actions", [])


def refused(plan):
    (action,) = plan["actions"]
    return action["message"]


def first_run(fleet):
    fleet.states, fleet.store = generated.bare(fleet.specs), {"exists": False, "changed": False}
    variables, plan = fleet.variables(), fleet.planner()
    return lambda: actions(planning.first_plan(variables, "site", ROLES, False)) and actions(plan())


def settled(fleet):
    plan = fleet.planner()
    return lambda: not actions(plan())


def restart(fleet):
    plan = fleet.planner("restart", "restarts")
    return lambda: sum(len(each.get("turns", ())) for each in actions(plan())) >= len(fleet.specs)


def first_links(fleet):
    """The servers of a first run have started, and know nothing of each other."""
    recorded = json.loads(generated.RECORDING.read_text())
    for index, states in enumerate(fleet.states):
        server = states["server"]
        server["server"].update(keys=0)
        server["replication"] = {**recorded["primary"], "replicas": []}
        if server["cluster"]:
            alone = {**recorded["cluster"]["nodes"][0], "id": f"{index:040}"}
            server["cluster"] = compact({**recorded["cluster"], "id": alone["id"], "nodes": [alone]})
        if "sentinel" in states:
            states["sentinel"]["sentinel"] = {}
    plan = fleet.planner(phase="links")
    return lambda: actions(plan())


def chain_of_replicas(fleet):
    for server, ahead in zip(fleet.servers[1:], fleet.specs):
        server["replication"]["primary"]["host"] = ahead.address
    return settled(fleet)


def upstream_given_up(fleet):
    for server in fleet.servers:
        server["record"]["valkey_topology_upstream"] = True
    return chain_of_replicas(fleet)


def another_root(fleet):
    for server in fleet.servers:
        server["tls_files"]["authorities"].append("another")
        server["rehearsal"]["files"]["certificate"]["root"] = "another"
    return settled(fleet)


def first_contact(fleet):
    for server in fleet.servers:
        server["record"] = None
    plan = fleet.planner()
    return lambda: "valkey_topology_sentinels" in refused(plan())


def adoption(fleet):
    fleet.specs = generated.specs(
        accepted(**generated.variables("replication"), server_adopt=True, tls_port=6380), len(fleet.specs)
    )
    for spec, server in zip(fleet.specs, fleet.servers):
        server.update(record=None, logged_in=False)
        server["found"].update(announced=spec.address, plain_port=6379, tls_port=0, tls_links=False)
        server["found"]["unit"] = server["service"]["name"]
    assert all(node.server.adopting for node in fleet.model().nodes)
    plan = fleet.planner()
    return lambda: actions(plan()) is not None


def status_of(fleet, operation, phase):
    plan = fleet.planner(operation, phase, "status")
    return lambda: plan()["summary"]


def rotate_ca(fleet):
    return status_of(fleet, "rotate_ca", "sentinels")


def rotate_password(fleet):
    return status_of(fleet, "rotate_password", "step")


def enable_tls(fleet):
    """A port number alone does not tell which of the two it is."""
    idle = {"connections": {"plain": [], "tls": []}, "connection_counts": {"plain": 0, "tls": 0}}
    listing = {**idle, "running": True, "path": "", "stage": "added", "agree": True, "monitored": [], "cluster": None}
    for index, (spec, server) in enumerate(zip(fleet.specs, fleet.servers)):
        ports = {"plain": 7000 + index % 2, "tls": 7001 + index % 2}
        fleet.specs[index] = replace(spec, instances={"server": replace(spec.server, tls_port=ports["tls"])})
        server["record"].update(adopted=True, plain_ports={"server": ports["plain"]})
        server["found"].update(plain_port=ports["plain"], tls_port=ports["tls"], tls_links=False)
        primary = {"host": fleet.specs[0].address, "port": 7000} if index else None
        fleet.listings.append(
            {**listing, "ports": ports, "primary": primary, "role": "replica" if index else "primary"}
        )
    plan = fleet.planner("enable_tls", "step", "switch")
    return lambda: actions(plan())


def calls_of(case, fleet):
    plan = case(fleet)
    # The first time also imports the operation, and makes the parsers.
    assert plan()
    calls = 0

    def count(_frame, event, _argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    sys.setprofile(count)
    try:
        plan()
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize(
    ("case", "mode"),
    [
        *((case, mode) for case in (first_run, settled, restart) for mode in generated.MODES),
        *((first_links, mode) for mode in generated.MODES[1:]),
        *((case, "replication") for case in (chain_of_replicas, upstream_given_up, adoption, enable_tls)),
        *((case, "sentinel") for case in (another_root, first_contact, rotate_ca, rotate_password)),
    ],
)
def test_four_times_the_hosts_take_four_times_the_calls(store, case, mode):
    small, large = (calls_of(case, Fleet(hosts, mode, store)) for hosts in (SMALL, LARGE))
    assert large / small < 1.1 * LARGE / SMALL


@pytest.mark.parametrize(("mode", "replica"), [("replication", 1), ("cluster", 3)])
def test_a_primary_switches_over_to_its_replica_and_is_found_by_it(store, mode, replica):
    fleet = Fleet(6, mode, store)

    def turn(host, **observed):
        state = {**fleet.servers[fleet.members.index(host)], **observed}
        model = replace(fleet.model(), answer=Results([Outcome("state", "server", state)]))
        (restart,) = rolling.server_restarts(model, [model.by_name[host]])
        return [each.title for each in restart.decide(model) if each.title.startswith(("Switch over", "Promote"))]

    successor = fleet.members[replica]
    if mode == "cluster":
        assert turn("a") == [f"Promote the replica on {successor}"]
        assert turn(successor, hand_back=True) == []
    else:
        assert turn("a") == [f"Switch over to {successor}", "Switch over to a"]
        assert turn(successor, hand_back=True) == [f"Switch over to {successor}"]


def test_the_benchmark_gets_real_plans_and_certificates_through_ansibles_templar():
    """It raises on a refusal, on a host that is left out, and on a settled fleet with something to do."""
    assert scale.measure(6, "cluster").seconds > 0


def test_a_restart_is_not_done_while_a_file_names_a_former_primary(store):
    fleet = Fleet(6, "sentinel", store)
    assert fleet.planner("restart", "proof")()["next"] == "finish"
    fleet.servers[1]["rehearsal"]["link"].update(changed=True, role_changed=True)
    (reason,) = refused(fleet.planner("restart", "proof")()).splitlines()
    assert reason.startswith("b: Its file names another primary")


def test_a_first_run_writes_a_stopped_servers_directives_once_and_in_order(store):
    fleet = Fleet(6, "standalone", store)
    assert settled(fleet)()
    variables = Variables(fleet.variables())
    planned = [variables.action(each["data"]) for each in first_run(fleet)() if "data" in each]
    calls = [
        call
        for each in planned
        for part in filter(None, (getattr(each, "first", None), each))
        for call in (part.calls_for(fleet.specs[0]) if hasattr(part, "calls_for") else getattr(part, "calls", ()))
    ]
    assert [type(call).__name__ for call in calls if not type(call).__name__.startswith(("Read", "Removed"))] == [
        *(
            "WriteCa",
            "SetUp",
            "Certificate",
            "SignRequests",
            "Certificate",
            "TlsDirectives",
            "Start",
            "Users",
            "Observe",
        )
    ]
    assert next(call for call in calls if isinstance(call, TlsDirectives)).overrides is not None


@pytest.mark.parametrize(
    ("seen", "stage", "woken"),
    [
        ({}, None, True),
        ({}, "removed", True),
        ({}, "added", False),
        ({"running": True}, None, False),
        ({"record": None}, None, False),
        ({"service": {"enabled": False}}, None, False),
    ],
)
def test_only_a_sentinel_that_a_run_may_have_stopped_is_started(store, seen, stage, woken):
    fleet = Fleet(3, "sentinel", store)
    sentinel = fleet.states[0]["sentinel"]
    sentinel.update({"running": False, "logged_in": False, **seen})
    model = fleet.model()
    node = model.nodes[0]
    at_stage = replace(node.sentinel, spec=replace(node.sentinel.spec, stage=stage))
    node = replace(node, instances={**node.instances, "sentinel": at_stage})
    assert rolling.start_stopped_sentinels(replace(model, nodes=[node])).is_empty is not woken
