"""The profiles for job queues, each with its real library over mutual TLS."""

import json
import re
import sys

import pytest
from valkey.exceptions import NoPermissionError

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory.profiles import PROFILES
from tests.support.applications import EXAMPLES, Program
from tests.support.deployments import Deployment
from tests.support.servers import wait_until
from tools import peers
from tools.collection import ROOT

WORKERS = ROOT / "tests" / "support" / "workers"
NEVER = "GET other:1; DEL other:celery; PUBLISH other:news a; PSUBSCRIBE *; SCAN 0; KEYS *; FLUSHDB; CLIENT LIST"
OWN_KEYS = {"celery": "celery", "rq": "rq:queue:default", "bullmq": "bull:mail:wait"}


def advised(change):
    """Return the rules that the manual adds for a setting."""
    page = (ROOT / "docs/users.md").read_text()
    return re.search(rf"^\|[^|]*`{re.escape(change)}`[^|]*\| `([^`]+)`", page, re.M)[1]


def python(fleet, *arguments, **variables):
    environment = {**fleet.environment, "PYTHONPATH": f"{EXAMPLES}:{WORKERS}", **variables}
    return Program(sys.executable, *arguments, environment=environment)


def run_celery(fleet, database=0, **settings):
    variables = {"DATABASE": str(database), "SETTINGS": json.dumps(settings)}
    celery = ("-m", "celery", "--app", "celery_jobs", "worker", "--concurrency=1", "--task-events", "--loglevel=info")
    with python(fleet, *celery, **variables) as worker:
        worker.wait_for(lambda: " ready." in worker.output or fleet.denials(), "the worker")
        with python(fleet, WORKERS / "celery_jobs.py", **variables) as jobs:
            finish(fleet, jobs, worker)
        assert re.search(r"Restoring \d unacknowledged", worker.output)


def run_rq(fleet, *queues, **variables):
    program = WORKERS / "rq_jobs.py"
    with python(fleet, program, "work", *queues, **variables) as worker, python(fleet, program, **variables) as jobs:
        finish(fleet, jobs)
        # This is its last step. To end, it may then wait a minute for the thread that listened.
        worker.wait_for(lambda: "unsubscribing" in worker.output, "the worker to stop")
        wait_until(lambda: not fleet.nodes[0].call("PUBSUB", "CHANNELS") or fleet.denials(), "it to unsubscribe")
        assert fleet.denials() == set()


def run_bullmq(fleet, *arguments):
    with Program(peers.NODE, WORKERS / "bullmq_jobs.js", *arguments) as program:
        finish(fleet, program)


def finish(fleet, *programs):
    for program in programs:
        program.wait_for(lambda program=program: program.process.poll() is not None or fleet.denials(), "the jobs")
        assert fleet.denials() == set()
        program.finish()


def test_each_profile_parses_and_reaches_only_its_own_keys(make_server, work, version):
    fleet = Deployment(make_server, work, "standalone", version)
    (node,) = fleet.nodes
    dangerous = set(node.call("ACL", "CAT", "dangerous")) - {"info"}
    for profile, own in OWN_KEYS.items():
        assert not dangerous & {rule[1:] for rule in PROFILES[profile].split()}
        fleet.declare(profile=profile, client=True)
        with fleet.client(node) as client:
            assert client.execute_command("LPUSH", own, "job")
            for command in [*NEVER.split(";"), *(f"LPUSH {key} job" for key in OWN_KEYS.values() if key != own)]:
                with pytest.raises(NoPermissionError):
                    client.execute_command(*command.split())


def test_celery_works_through_sentinel(make_server, work):
    fleet = Deployment(make_server, work, "sentinel", host="localhost")
    fleet.declare(profile="celery", client=True)
    run_celery(fleet)


def test_celery_works_with_the_advised_rules_for_a_queue_and_a_database(make_server, work):
    fleet = Deployment(make_server, work, "standalone")
    fleet.declare(profile="celery", client=True, rules=[advised("mail"), advised("1")])
    run_celery(fleet, database=1, task_default_queue="mail")


def test_celery_works_with_the_advised_rules_for_a_prefix(make_server, work):
    fleet = Deployment(make_server, work, "replication", replicas=1)
    fleet.declare(profile="celery", client=True, rules=advised("global_keyprefix"))
    prefix = {"global_keyprefix": "shop:"}
    run_celery(fleet, broker_transport_options=prefix, result_backend_transport_options=prefix)


def test_rq_works_and_another_prefix_needs_the_advised_rules(make_server, work):
    fleet = Deployment(make_server, work, "standalone")
    fleet.declare(profile="rq", client=True)
    run_rq(fleet, "default")
    with pytest.raises(AssertionError, match="shop:"):
        run_rq(fleet, "default", RQ_KEY_PREFIX="shop")
    # A worker takes jobs from several queues with other commands than from one.
    fleet.declare(profile="rq", client=True, rules=advised("RQ_KEY_PREFIX"))
    run_rq(fleet, "default", "mail", RQ_KEY_PREFIX="shop")


@pytest.mark.parametrize("mode", ["standalone", "cluster"])
def test_bullmq_works_and_another_prefix_needs_the_advised_rules(make_server, work, mode):
    fleet = Deployment(make_server, work, mode)
    path = fleet.declare(profile="bullmq", client=True)
    run_bullmq(fleet, path)
    with pytest.raises(AssertionError, match="shop:"):
        run_bullmq(fleet, path, "shop")
    fleet.declare(profile="bullmq", client=True, rules=advised("prefix"))
    run_bullmq(fleet, path, "shop")
