"""Judgements of generated fleets: their plans, and that their work grows only in step with the number of hosts."""

import sys

import pytest

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._declare.packing import pack
from tests.support.declare import accepted, role_file
from tests.support.judging import filters, passed, refused
from tests.support.modules import run
from tools.bench import generated, scale

SMALL, LARGE = 30, 120


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("linear") / "store")
    run("valkey_tls_pki", path=path, create=True)
    return run("valkey_tls_pki", path=path)


class Fleet:
    """A settled fleet. Each case below changes it, and returns the judgement to count."""

    def __init__(self, hosts, mode, store):
        self.hosts = generated.declarations(accepted(**generated.variables(mode)), hosts)
        self.surveys = generated.settled(self.hosts, store)
        self.servers = [surveys[0] for surveys in self.surveys]
        self.store, self.members = store, generated.names(hosts)

    def judge(self, restart=None):
        return filters.judge(
            self.hosts,
            self.surveys,
            members=self.members,
            lost=[],
            store=self.store,
            secrets={"missing": [], "changed": False},
            platforms=role_file("valkey_server", "vars")["__valkey_server_platforms"],
            roles=["server", "tls", "acl", "topology"],
            check_mode=False,
            restart=restart,
        )

    def ask(self, rule, step, **options):
        self.hosts[0]["inputs"]["step"] = step
        return lambda: passed(rule(self.hosts, self.surveys, members=self.members, check_mode=False, **options))


def first_run(fleet):
    fleet.surveys, fleet.store = generated.bare(fleet.hosts), {"exists": False, "changed": False}
    return lambda: passed(fleet.judge())["phases"] and not filters.judge_inputs(fleet.hosts)


def settled(fleet):
    return lambda: not passed(fleet.judge())["unproved"]


def restart(fleet):
    return lambda: len(passed(fleet.judge(restart="all"))["restarts"]) >= len(fleet.hosts)


def chain_of_replicas(fleet):
    for server, ahead in zip(fleet.servers[1:], fleet.hosts):
        server["replication"]["primary"]["host"] = ahead["address"]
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
    for host in fleet.hosts:
        host["only_looks"] = True
    return lambda: "valkey_topology_sentinels" in refused(fleet.judge())


def adoption(fleet):
    for host, server in zip(fleet.hosts, fleet.servers):
        host["instances"]["server"]["adopting"] = True
        server["found"].update(announced=host["address"], tls_port=0, unit=server["service"]["name"])
    return lambda: passed(fleet.judge())


def rotate_ca(fleet):
    return fleet.ask(filters.judge_ca_rotation, "status", store=fleet.store)


def rotate_password(fleet):
    return fleet.ask(filters.judge_rotation, "status", secrets={"rotations": {}})


def enable_tls(fleet):
    """A port number alone does not tell which of the two it is."""
    idle = {"connections": {"plain": [], "tls": []}, "connection_counts": {"plain": 0, "tls": 0}}
    listing = {**idle, "running": True, "path": "", "stage": "added", "agree": True, "monitored": [], "cluster": None}
    listings = []
    for index, host in enumerate(fleet.hosts):
        ports = {"plain": 7000 + index % 2, "tls": 7001 + index % 2}
        host["instances"]["server"].update(stage="added", plain_port=ports["plain"], tls_port=ports["tls"])
        primary = {"host": fleet.hosts[0]["address"], "port": 7000} if index else None
        listings.append([{**listing, "ports": ports, "primary": primary, "role": "replica" if index else "primary"}])
    judgement = fleet.ask(filters.judge_enable_tls, "switch", listings=listings, store=fleet.store, token="token")
    return lambda: judgement()["actions"]


def calls_of(case, fleet):
    judgement = case(fleet)
    fleet.hosts = [pack(host) for host in fleet.hosts]
    calls = 0

    def count(_frame, event, _argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    sys.setprofile(count)
    try:
        assert judgement()
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize(
    ("case", "mode"),
    [
        *((case, mode) for case in (first_run, settled, restart) for mode in generated.MODES),
        *((case, "replication") for case in (chain_of_replicas, upstream_given_up, adoption, enable_tls)),
        *((case, "sentinel") for case in (another_root, first_contact, rotate_ca, rotate_password)),
    ],
)
def test_four_times_the_hosts_take_four_times_the_calls(store, case, mode):
    small, large = (calls_of(case, Fleet(hosts, mode, store)) for hosts in (SMALL, LARGE))
    assert large / small < 1.1 * LARGE / SMALL


@pytest.mark.parametrize(("mode", "replica"), [("replication", 1), ("cluster", 3)])
def test_a_primary_hands_over_to_its_replica_and_is_found_by_it(store, mode, replica):
    fleet = Fleet(6, mode, store)
    plan = {"way": mode, "successor": fleet.members[replica], "hand_back": mode == "replication"}
    assert filters.hand_over(fleet.servers[0], fleet.hosts) == plan
    owed = {**fleet.servers[replica], "hand_back": True}
    assert filters.hand_over(owed, fleet.hosts) == {"way": None, "successor": "a", "hand_back": True}


def test_the_benchmark_gets_real_plans_and_certificates_through_ansibles_templar():
    """It raises on a refusal, on a host that is left out, and on a settled fleet with something to do."""
    assert scale.measure(6, "cluster").seconds > 0


def test_a_restart_is_not_done_while_a_file_names_a_former_primary(store):
    fleet = Fleet(6, "sentinel", store)
    assert passed(fleet.judge(restart="done"))["unproved"] == []
    fleet.servers[1]["rehearsal"]["link"].update(changed=True, role_changed=True)
    (reason,) = passed(fleet.judge(restart="done"))["unproved"]
    assert reason.startswith("b: Its file names another primary")


def test_a_first_run_writes_a_stopped_servers_directives_once_and_in_order(store):
    fleet = Fleet(6, "standalone", store)
    assert passed(fleet.judge())["phases"] == []
    first_run(fleet)
    plan = passed(fleet.judge())
    phases = [f"{phase['role'].rpartition('_')[2]} {phase['tasks']}" for phase in plan["phases"]]
    assert phases == ["fleet write_store", "server apply", "tls apply", "server start", "acl set_up", "fleet again"]
    assert [plan["hosts"]["a"]["settings"][key] for key in ("needed", "with_tls")] == [False, True]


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
    declared, (server, sentinel) = fleet.hosts[0], fleet.surveys[0]
    declared["instances"]["sentinel"]["stage"] = stage
    stopped = {**sentinel, "running": False, "logged_in": False, **seen}
    assert filters.sentinel_left_stopped(declared, [server, stopped]) is woken
