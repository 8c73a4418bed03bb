"""The playbook on servers that the collection never touched, and what its reports may and may not hold."""

import base64
import hashlib
import json
import re
import socket
import sys
from dataclasses import replace
from html.parser import HTMLParser

import pytest
import yaml

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._audit.page import page
from tests.support.audit import PASSWORDS, Lab, ids, make_ca, render, report_on
from tests.support.modules import fail, run
from tests.support.pki import mode, run_in_processes, snapshot
from tests.support.playbook import run_playbook
from tests.support.servers import VERSIONS

NAMES = ["<script>alert(1)</script>", "{{6*7}}{%raw%}", '"><img/src=x>', "__ansible_unsafe"]
RULE = "~</code><svg/onload=alert(1)>{{6*7}}"
SUBJECT = '</td>"{{6*7}}\\\n<b>'
SECRETS = [*PASSWORDS.values(), *(hashlib.sha256(each.encode()).hexdigest()[:24] for each in PASSWORDS.values())]
TAGS = """html head meta title style body header main footer section article nav div span h1 h2 h3 p a b i code dl dt dd
table thead tbody tr th td svg text line circle"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def lab():
    with Lab(VERSIONS[-1]) as made:
        primary = made.server("a", trust=[made.ca, make_ca(SUBJECT, days=5)])
        made.replica("b", primary)
        for name in (*NAMES, b"\xff\x1b[2J", "\u202eevil"):
            primary.set_user(name, "on", "nopass", RULE)
        primary.set_user("app", f">{PASSWORDS['other']}")
        yield made


def play(lab, *arguments, first=None, **variables):
    hosts = {name: {f"valkey_{key}": value for key, value in lab.variables(name).items()} for name in lab.hosts}
    local = {"ansible_connection": "local", "ansible_become": False, "ansible_python_interpreter": sys.executable}
    group = {"hosts": {**(first or {}), **hosts}, "vars": {**local, "ansible_pipelining": True, **variables}}
    inventory = lab.directory / "hosts.yml"
    inventory.write_text(yaml.safe_dump({"valkey": group}, sort_keys=False))
    return run_playbook(
        lab.directory, "-i", inventory, "keyfleet.valkey.audit", *arguments, ANSIBLE_SHOW_CUSTOM_STATS="1"
    )


def test_the_playbook_writes_and_then_fails_although_its_first_host_and_its_store_are_broken(lab):
    (lab.directory / "store").mkdir()
    (lab.directory / "store" / "ca.json").write_text("{")
    metrics = lab.directory / "audit.prom"
    before = [snapshot(server.directory) for server in lab.hosts.values()]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = {"ansible_connection": "ssh", "ansible_host": "127.0.0.1", "ansible_port": closed.getsockname()[1]}
        variables = {"valkey_fleet_store": "store", "valkey_audit_metrics_file": str(metrics)}
        done = play(lab, "-vvv", "--diff", "--check", first={"down": down}, **variables)

    assert done.returncode == 2, done.stdout[-3000:]
    directory = lab.directory / ".valkey" / "valkey.audit"
    written = [path.read_text() for path in (directory / "audit.json", directory / "audit.html", metrics)]
    report = json.loads(written[0])
    assert {"node-unreachable", "store-unreadable", "user-nopass", "users-differ"} <= ids(report)
    assert [node["state"] for node in report["nodes"]] == ["unreachable", "serving", "serving"]
    assert set(NAMES) <= {user["name"] for user in report["users"]}
    assert all(name in Page(written[1]).text for name in NAMES)
    assert mode(metrics) == 0o644

    assert re.search(r"error +user-nopass +a +A user accepts any password", done.stdout)
    assert re.search(r"CUSTOM STATS.*user-nopass", done.stdout, re.S)
    assert set(re.findall(r"changed=(\d+)", done.stdout)) == {"0"}
    assert [secret for secret in (*SECRETS, "PRIVATE KEY", "\x1b[2J") if secret in done.stdout + "".join(written)] == []
    assert [snapshot(server.directory) for server in lab.hosts.values()] == before
    assert [server.admin("ACL", "LOG") for server in lab.hosts.values()] == [[], []]


def test_the_playbook_passes_a_sound_node_and_says_what_it_left_out(lab):
    done = play(lab, "--limit=b", valkey_output_dir="out", valkey_audit_fail_on="warning")
    assert done.returncode == 0, done.stdout[-3000:]
    assert ids(json.loads((lab.directory / "out" / "audit.json").read_text())) == {"node-skipped"}


def test_what_servers_say_stays_text(lab):
    files = render(lab.inspect(audit_metrics_file="/audit.prom"))
    shown = Page(files["audit.html"])
    assert shown.tags <= set(TAGS.split())
    assert [name for name, _value in shown.attributes if name.startswith(("on", "src", "style"))] == []
    assert all(value.startswith("#") for name, value in shown.attributes if name == "href")
    assert all(text in shown.text for text in (*NAMES, RULE, r"\xff\x1b[2J", r"\u202eevil"))
    style = re.search(r"<style>(.*?)</style>", files["audit.html"], re.S)[1]
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    assert f"default-src 'none'; style-src 'sha256-{digest}';" in files["audit.html"]

    samples = [line for line in files["audit.prom"].splitlines() if not line.startswith("# ")]
    assert all(re.fullmatch(r'keyfleet_audit_\w+\{(\w+="([^"\\]|\\[\\"n])*",?)+\} \d+', line) for line in samples)
    assert len({line.rpartition(" ")[0] for line in samples}) == len(samples)
    assert 'keyfleet_audit_finding{fleet="valkey",id="user-nopass",severity="error",node="a"} 1' in samples
    assert "{{6*7}}" in files["audit.prom"]


def test_digests_change_with_each_audit_and_reach_no_report(lab):
    first, second = lab.inspect(audit_metrics_file="/audit.prom"), lab.inspect()
    digests = [
        {
            each
            for read in seen.results.values()
            for user in read.outcomes[0].result["users"]
            for each in user["passwords"]
        }
        for seen in (first, second)
    ]
    assert len(digests[0]) == 5
    assert digests[0].isdisjoint(digests[1])
    assert [secret for secret in SECRETS if secret in str(first.results)] == []
    assert [secret for secret in (*SECRETS, *digests[0]) if secret in "".join(render(first).values())] == []


@pytest.mark.parametrize(
    ("fail_on", "failed"), [(None, [True, False]), ("warning", [True, True]), ("never", [False, False])]
)
def test_it_fails_at_fail_on(lab, fail_on, failed):
    seen = lab.inspect(audit_fail_on=fail_on)
    alone = {"specs": [lab.spec("b", audit_fail_on=fail_on, audit_warn_days=100)], "members": ["b"]}
    assert [report_on(seen)["failed"], report_on(seen, **alone)["failed"]] == failed


def test_a_large_fleet_gives_a_report_of_the_same_shape(lab):
    seen = lab.inspect()
    names = [f"copy{number}" for number in range(200)]
    specs = [*seen.specs, *(replace(seen.specs[1], name=name) for name in names)]
    results = {**seen.results, **dict.fromkeys(names, seen.results["b"])}
    small, large = report_on(seen), report_on(seen, specs=specs, results=results, members=list(results))
    assert [len(large[key]) for key in ("findings", "trust", "users")] == [
        len(small[key]) for key in ("findings", "trust", "users")
    ]
    assert [len(group["nodes"]) for group in large["trust"]] == [201, 1]
    assert Page(page(large)).text.count("copy199") <= 4


def test_the_module_needs_no_library_and_takes_the_first_file_that_exists(lab):
    options = {
        "login_config_file": lab.directory / "none.conf",
        "other_config_files": [lab.hosts["b"].conf, lab.hosts["a"].conf],
        "first_login_user": "admin",
        "first_login_password": PASSWORDS["admin"],
        "digest_key": "k" * 32,
    }
    hidden = "import sys\nsys.modules.update(dict.fromkeys(['valkey', 'redis', 'cryptography']))"
    (bare,) = run_in_processes("valkey_audit_info", 1, prelude=hidden, **options)
    bare.pop("_ansible_new_secrets", None)
    assert bare["role"] == "replica"
    assert bare == run("valkey_audit_info", **options)
    assert "too short" in fail("valkey_audit_info", **{**options, "digest_key": "k" * 31})["msg"]
