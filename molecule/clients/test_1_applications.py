"""Real applications on hosts of their own, served by the playbooks alone."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from valkey.exceptions import NoPermissionError

from tests.support import applications, worker_hosts
from tests.support.audit import audit
from tests.support.delivered import lets_in, serial
from tests.support.rotation import history
from tests.support.servers import wait_until
from tests.support.worker_hosts import PATH, SERVICES, await_jobs, starts
from tests.torture.runs import HeldRun

NODES, WORKERS = ["node1", "node2", "node3"], ["node4", "node5"]
SERVERS, WITNESS = NODES[:2], NODES[2]
INSTANCES = [*((node, "", 6379) for node in SERVERS), *((node, "--sentinel", 26379) for node in NODES)]
AWKWARD = """canary-awkward "a" 'b' $HOME `id` \\n # %s é\n second line"""
JOBS = {"name": "jobs", "profile": "celery", "client": True, "generate_password": True}
APP = {"name": "app", "rules": "+@read +@write -@dangerous ~app:*", "client": True, "passwords": [AWKWARD]}
WORKER = {"hosts": "workers", "user": "jobs", "path": PATH, "owner": "jobs", "services": list(SERVICES)}


@pytest.fixture(scope="module", autouse=True)
def declared(fleet):
    worker_hosts.install(fleet, WORKERS)
    fleet.variables.update(valkey_acl_users=[JOBS, APP], valkey_clients=[WORKER])
    yield
    for host in WORKERS:
        fleet.control(host, "stop", "--time=0")


def primary(fleet):
    return next(node for node in SERVERS if fleet.cli(node, "role").startswith("master"))


def denied(fleet):
    return set().union(*(fleet.denials(node, options) for node, options, _port in INSTANCES))


def test_site_alone_sets_up_the_fleet_and_the_workers(fleet):
    misspelt = [{**WORKER, "hosts": "wrokers"}]
    assert "no host matches 'wrokers'" in fleet.play("site", valkey_clients=misspelt, code=2).text
    assert not fleet.store.exists()

    fleet.play("site")

    await_jobs(fleet, WORKERS)
    assert len({fleet.shell(host, f"cat {PATH}/client.key") for host in WORKERS}) == 2
    listing = fleet.shell("node4", f"cd {PATH}; stat -L -c '%U %a' client.key password valkey.env valkey.json")
    assert set(listing.splitlines()) == {"jobs 600"}
    assert fleet.shell("node4", f"cat {PATH}/password") == fleet.password("jobs")
    before = starts(fleet, WORKERS)
    assert fleet.play("site").changed == set()
    assert (starts(fleet, WORKERS), denied(fleet)) == (before, set())
    assert fleet.shell(WITNESS, "ls /usr/bin/valkey-server /lib/systemd/system/valkey-server*", check=False) == ""


def test_a_password_and_the_ca_rotate_in_one_command_each_while_jobs_run(fleet):
    servers, old = history(fleet, SERVERS), (fleet.password("jobs"), fleet.shell("node4", f"cat {PATH}/ca.crt"))

    fleet.play("rotate_password", valkey_acl_username="jobs", valkey_step="all")
    await_jobs(fleet, WORKERS)
    assert fleet.order_of_restarts(WORKERS, "worker") == WORKERS
    assert denied(fleet) == set()
    fleet.play("rotate_ca", valkey_step="all")
    await_jobs(fleet, WORKERS)

    assert fleet.shell("node5", f"cat {PATH}/password") == fleet.password("jobs") != old[0]
    assert old[1] not in fleet.shell("node5", f"cat {PATH}/ca.crt")
    assert (history(fleet, SERVERS), denied(fleet)) == (servers, set())
    assert {fleet.info(node)["acl_access_denied_auth"] for node in SERVERS} == {"0"}
    logs = "".join(fleet.shell(host, "journalctl --unit worker --unit producer --output cat") for host in WORKERS)
    assert [word for word in ("SSL", "Authentication", "Traceback") if word in logs] == []


def test_a_revoked_certificate_is_refused_by_servers_and_sentinels_although_a_node_is_down(fleet):
    stolen, other = (fleet.directory / name for name in ("stolen", "other"))
    for each in (stolen, other):
        fleet.play("issue_client", valkey_acl_username="app", valkey_output_dir=str(each))
    down = next(node for node in SERVERS if node != primary(fleet))
    up = [node for node in NODES if node != down]
    before = history(fleet, [primary(fleet)])
    fleet.power_off(down)

    done = fleet.play("revoke", "-e", f"valkey_client_serial={serial(stolen).removeprefix('serial=')}", code=2)

    def answers(nodes):
        places = [(fleet.address(node), port) for node, _options, port in INSTANCES if node in nodes]
        return {(lets_in(port, stolen, host), lets_in(port, other, host)) for host, port in places}

    assert f"Missed, and it may still work there: {down}." in done.text
    assert (answers(up), history(fleet, before)) == ({(False, True)}, before)
    fleet.order_of_restarts(up, "valkey-sentinel")
    fleet.power_on(down)
    fleet.await_server(down, "--sentinel")
    assert answers([down]) == {(True, True)}
    assert "revoked-certificate-works" in audit(fleet)
    fleet.play("site")
    assert answers(NODES) == {(False, True)}
    await_jobs(fleet, WORKERS)


def test_own_tasks_run_on_the_host_until_they_succeed_and_systemd_reads_any_password(fleet):
    tasks = fleet.directory / "reload.yml"
    copy = {"src": "{{ valkey_delivery.path }}/ca.crt", "dest": "/srv/reloaded/", "remote_src": True, "mode": "0644"}
    entry = {"hosts": "node4", "user": "app", "path": "/etc/app", "tasks": str(tasks)}
    tasks.write_text(yaml.safe_dump([{"ansible.builtin.fail": {"msg": "Not yet"}}]))
    assert "Not yet" in fleet.play("clients", valkey_clients=[entry], code=2).text
    tasks.write_text(yaml.safe_dump([{"ansible.builtin.copy": copy}]))

    fleet.play("site", "--tags", "valkey_client", valkey_clients=[entry])

    assert fleet.shell("node4", "ls /srv/reloaded") == "ca.crt"
    printed = "systemd-run --quiet --pipe --wait -p EnvironmentFile=/etc/app/valkey.env printenv VALKEY_PASSWORD"
    assert fleet.shell("node4", printed) == AWKWARD


@pytest.mark.long
def test_a_host_that_is_down_a_killed_run_and_a_service_that_fails(fleet):
    fleet.shell("node4", f"rm {PATH}/valkey.json")
    fleet.power_off("node5")
    before = starts(fleet, ["node4"])
    killed = HeldRun(fleet, fleet.directory / "killed.log", "clients", {})
    try:
        next(boundary for boundary in killed if fleet.shell("node4", f"ls {PATH}/valkey.json", check=False))
    finally:
        killed.kill()
    assert starts(fleet, ["node4"]) == before

    assert f"not delivered: {PATH} on node5: The host cannot be reached" in fleet.play("site").text

    assert starts(fleet, ["node4"]) != before
    fleet.control("node5", "start")
    fleet.hosts.wait_for_ssh("node5")
    fleet.shell("node4", "cd /opt/jobs/celery; mv __main__.py /root/; echo 'raise SystemExit(1)' >__main__.py")
    for host in WORKERS:
        fleet.shell(host, f"rm {PATH}/valkey.json")
    before = starts(fleet, ["node5"])
    assert "The service worker did not stay up" in fleet.play("clients", code=2).text
    assert starts(fleet, ["node5"]) == before
    fleet.shell("node4", "mv /root/__main__.py /opt/jobs/celery/")
    misspelt = [{**WORKER, "services": "wroker"}]
    assert "services: wroker is missing" in fleet.play("clients", valkey_clients=misspelt, code=2).text
    fleet.play("clients")
    await_jobs(fleet, WORKERS)


@pytest.mark.long
def test_rules_that_are_proposed_from_the_workers_traffic_run_them_and_no_more(fleet):
    main = primary(fleet)
    shutil.copytree(fleet.directory / "other", fleet.bundle)

    def plant_and_restart():
        wait_until(lambda: fleet.cli(main, "pubsub channels keyfleet-access"), "the sample", 90)
        fleet.call(main, "app", AWKWARD, "SET", "app:canary-key", "canary-value")
        fleet.shell("node4", "systemctl restart producer worker")

    with ThreadPoolExecutor() as pool:
        meanwhile = pool.submit(plant_and_restart)
        done = fleet.play("access", valkey_access_sample_seconds=15)
    meanwhile.result()

    assert f"from {fleet.address('node4')} (redis-py" in done.text
    text = (fleet.store.with_name("valkey.audit") / "proposed-users.yml").read_text()
    assert "canary" not in text
    fleet.variables["valkey_acl_users"] = [*yaml.safe_load(text)["valkey_acl_users"], APP]
    assert fleet.play("site").changed
    fleet.cli(main, "acl log reset")
    for host in WORKERS:
        fleet.shell(host, "systemctl restart producer worker")
    try:
        await_jobs(fleet, WORKERS)
    finally:
        assert fleet.cli(main, "acl log") == "", text
    with pytest.raises(NoPermissionError):
        fleet.call(main, "jobs", fleet.password("jobs"), "GET", "app:1")


def test_libraries_connect_from_the_delivered_files_and_follow_a_failover(fleet):
    here = {"hosts": "localhost", "user": "app", "path": str(fleet.directory / "app")}
    done = fleet.play("clients", "--limit", "valkey,localhost", valkey_clients=[WORKER, here])
    assert "It was left out by --limit" in done.text
    old = primary(fleet)
    with applications.keep_writing(fleet.directory / "app/valkey.json") as writers:
        wait_until(lambda: fleet.cli(old, "--sentinel sentinel failover valkey") == "OK", "a failover", 60)
        wait_until(
            lambda: "slave" in fleet.shell(old, "keyfleet-cli role", check=False).split()[:1],
            "the old primary to follow",
            60,
        )
        new = primary(fleet)
        writers.write_to(lambda *command: fleet.cli(new, " ".join(command)).splitlines()[:1])
