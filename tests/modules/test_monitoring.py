"""The manual's exporter command against real servers, and the alert rules in promtool, on real metrics."""

import contextlib
import http.client
import os
import re
import time

import pytest
import yaml
from valkey.exceptions import AuthenticationError, NoPermissionError

from tests.support.applications import Program
from tests.support.audit import Lab, issue, render
from tests.support.deployments import PASSWORD, USER, Deployment
from tests.support.replication import NAME
from tests.support.servers import VERSIONS, free_port, wait_until
from tools import peers
from tools.collection import ROOT

RULES = ROOT / "examples/prometheus/alerts.yml"
MANUAL = (ROOT / "docs/monitoring.md").read_text()
GROUPS = {group["name"]: group["rules"] for group in yaml.safe_load(RULES.read_text())["groups"]}
FIRING = 'count by (alertname) (count by (alertname) (ALERTS{alertstate="firing"}))'


@contextlib.contextmanager
def exporter(fleet, node):
    """Yield a function that scrapes a node."""
    assert peers.EXPORTER.exists(), "the exporter is missing: run 'make setup'"
    port, (command,) = free_port(), re.findall(r"^```sh\n(.*?)^```", MANUAL, re.M | re.S)
    command = command.replace("=metrics", f"={USER}").replace("192.0.2.11", "127.0.0.1")
    command = command.replace(":6379", f":{node.port}").replace(":9121", f":{port}")

    def scrape():
        with (
            contextlib.suppress(ConnectionError),
            contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as web,
        ):
            web.request("GET", "/metrics")
            return web.getresponse().read().decode()

    path = {"PATH": f"{peers.EXPORTER.parent}:{os.environ['PATH']}"}
    with Program("/bin/sh", "-c", command, environment=path, cwd=fleet.directory) as program:
        yield lambda: samples(program.wait_for(scrape, "metrics"), f"node{node.port}")
        assert "NOPERM" not in program.output


def samples(text, instance):
    """Return the values of a scrape by series, with the labels that Prometheus adds."""
    found = re.findall(r"^((?:redis|keyfleet)_\w+)(?:\{(.*)\})? (\S+)$", text, re.M)
    return {f'{name}{{job="valkey",instance="{instance}",{labels}}}': float(value) for name, labels, value in found}


def assert_alerts(work, expected, now, before=None):
    """Have promtool show which alerts fire if these values last, and counters go on rising as they did since before."""
    steps = {name: value - (before or now).get(name, 0) if "_total{" in name else 0 for name, value in now.items()}
    series = [{"series": name, "values": f"{value:f}+{max(steps[name], 0):f}x70"} for name, value in now.items()]
    firing = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in expected]
    test = {"input_series": series, "promql_expr_test": [{"expr": FIRING, "eval_time": "65m", "exp_samples": firing}]}
    (work / "test.yml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": [{"interval": "1m", **test}]}))
    with Program(peers.PROMTOOL, "test", "rules", work / "test.yml") as promtool:
        assert "SUCCESS" in promtool.finish()


def names(*texts):
    return {name for text in texts for name in re.findall(r"\b(?:redis|keyfleet)_\w+", text)}


def of_group(group):
    """Return its alerts, and the metrics that they read."""
    return {rule["alert"] for rule in GROUPS[group]}, names(*(rule["expr"] for rule in GROUPS[group]))


def test_the_rules_are_valid_and_the_manual_lists_them():
    alerts = {rule["alert"] for rules in GROUPS.values() for rule in rules}
    with Program(peers.PROMTOOL, "check", "rules", RULES) as promtool:
        assert f"SUCCESS: {len(alerts)} rules found" in promtool.finish()
    assert set(re.findall(r"`(Valkey\w+)`", MANUAL)) == alerts


def test_the_exporter_is_denied_nothing_and_each_fault_fires_its_alert(make_server, work):
    (work / "cluster").mkdir()
    watched = Deployment(make_server, work, "sentinel", replicas=1)
    cluster = Deployment(make_server, work / "cluster", "cluster")
    (primary, replica), (sentinel,), shard = watched.nodes, watched.sentinels, cluster.nodes[0]
    for fleet in (watched, cluster):
        fleet.declare(profile="exporter")
        (fleet.directory / "password").write_text(PASSWORD)
    # Otherwise the Sentinel would mend what this test breaks.
    sentinel.call("SENTINEL", "SET", NAME, "down-after-milliseconds", 60000)

    with contextlib.ExitStack() as stack:
        places = [(watched, primary), (watched, replica), (watched, sentinel), (cluster, shard)]
        scrapers = [stack.enter_context(exporter(*place)) for place in places]

        def scrape():
            return {name: value for scraper in scrapers for name, value in scraper().items()}

        first, sound = scrape(), scrape()
        assert [value for name, value in sound.items() if name.startswith("redis_up{")] == [1] * 4
        assert watched.denials() | cluster.denials() == set()

        with pytest.raises(AuthenticationError):
            watched.client(replica, "wrong").ping()
        with pytest.raises(NoPermissionError):
            watched.client(replica).execute_command("CONFIG", "GET", "primaryauth")
        shard.call("CONFIG", "SET", "maxmemory", 1000)
        shard.call("CLUSTER", "DELSLOTS", shard.call("CLUSTER", "KEYSLOT", "b"))
        (shard.server.directory / "dump.rdb").mkdir()
        shard.call("BGSAVE")
        sentinel.call("SENTINEL", "SET", NAME, "quorum", 2, "down-after-milliseconds", 100)
        primary.server.kill()
        wait_until(lambda: "rdb_last_bgsave_status:err" in shard.call("INFO"), "the save to fail")
        wait_until(lambda: "cluster_state:fail" in shard.call("CLUSTER", "INFO"), "the cluster to fail")
        wait_until(lambda: "status=sdown" in sentinel.call("INFO"), "the Sentinel to miss the primary")
        wait_until(lambda: not replica.follows(primary), "the link to go down")
        broken = {**scrape(), 'up{job="valkey",instance="gone"}': 0}

    alerts, metrics = of_group("valkey")
    assert metrics <= names(*sound, *broken)
    assert_alerts(work, {"ValkeyAuditMissing"}, sound, first)
    assert_alerts(work, {"ValkeyAuditMissing", *alerts}, broken, sound)


def audited(lab, hours_ago=0):
    """promtool's clock starts at 0."""
    found = samples(render(lab.inspect(audit_metrics_file="/audit.prom"))["audit.prom"], "controller")
    start = time.time() + hours_ago * 3600
    return {name: value - start if "_timestamp_seconds{" in name else value for name, value in found.items()}


def test_an_old_audit_and_a_bad_one_fire_their_alerts(work):
    alerts, metrics = of_group("keyfleet-audit")
    with Lab(VERSIONS[-1]) as lab:
        lab.server("a")
        assert_alerts(work, set(), audited(lab, hours_ago=24))
        assert_alerts(work, {"ValkeyAuditStale"}, audited(lab, hours_ago=26))
        lab.server("b", leaf=issue(lab.ca, days=5))
        lab.make("c")
        bad = audited(lab)
    assert metrics <= names(*bad)
    assert_alerts(work, alerts - {"ValkeyAuditMissing", "ValkeyAuditStale"}, bad)
