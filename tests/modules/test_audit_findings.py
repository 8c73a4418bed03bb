"""Each finding, provoked on real servers. A test says exactly what is found, so it also shows what is not."""

import json
import re
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from ansible_collections.keyfleet.valkey.plugins.module_utils._node.record import RECORD_FILE, encode_record
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._audit.catalogue import CATALOGUE
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.results import Results
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._resources.login import login as login_of
from tests.support.audit import PASSWORDS, Lab, compared, issue, make_ca, report_on, stored
from tests.support.busy import loading, long_script, no_free_slot
from tests.support.modules import fail, run
from tests.support.pki import sha, sign
from tests.support.replication import ENDS
from tests.support.servers import VERSIONS, free_port, raw_client, wait_until
from tools.collection import ROOT

NO_LOGIN = {"server_login_user": None, "server_login_password": None}


@pytest.fixture
def lab():
    with Lab(VERSIONS[-1]) as made:
        yield made


@pytest.fixture(params=ENDS)
def each_lab(request):
    with Lab(request.param) as made:
        yield made


def expect(report, *wanted):
    """Assert the findings, each as "id on node node: words of its cause", and return them."""
    parsed = [re.fullmatch(r"([a-z-]+)(?: on ([^:]+))?(?:: (.*))?", text).groups("") for text in wanted]
    left = list(report["findings"])
    for name, nodes, words in parsed:
        found = [
            each for each in left if (each["id"], each["nodes"]) == (name, nodes.split()) and words in each["cause"]
        ]
        assert found, f"no {name} on {nodes} with '{words}' in {json.dumps(report['findings'], indent=1)}"
        left.remove(found[0])
    assert left == []
    return report["findings"]


def test_every_id_is_provoked_here_and_listed_in_the_manual():
    provoked = set(re.findall(r"""f?"([a-z-]+)(?: on [\w/ ]+)?[:"]""", Path(__file__).read_text()))
    for name in (
        f"test_{each}.py" for each in ("certificate_revocation", "delivery", "backup", "remove_node", "upgrade")
    ):
        provoked |= set(re.findall(r'\["id"\] == "([a-z-]+)"', Path(__file__).with_name(name).read_text()))
    assert set(CATALOGUE) <= provoked
    listed = dict(re.findall(r"^\| `([a-z-]+)` \| (error|warning|note)", (ROOT / "docs/audit.md").read_text(), re.M))
    assert listed == {name: kind.severity for name, kind in CATALOGUE.items()}


def test_standalone_servers_may_have_different_users(each_lab):
    each_lab.server("a")
    each_lab.server("b").set_user("other", "on", f">{PASSWORDS['other']}", "+ping")
    report = each_lab.report()
    expect(report)
    assert (report["format"], report["failed"]) == (1, False)


def test_sentinels_are_found_and_their_links_checked(each_lab):
    primary = each_lab.server("a")
    replica = each_lab.replica("b", primary)
    for server in (primary, replica):
        server.set_user("watcher", "+slaveof")
    expect(each_lab.report(), "user-can-escalate on a b: 'watcher' may run SLAVEOF.")
    sentinels = [each_lab.sentinel(name, primary) for name in "ab"]

    def settled(sentinel):
        rows = [row for kind in ("REPLICAS", "SENTINELS") for row in sentinel.admin("SENTINEL", kind, "cache")]
        return [row[row.index("flags") + 1] for row in rows] == ["slave", "sentinel"]

    wait_until(lambda: all(map(settled, sentinels)), "the Sentinels to find everyone")
    everyone = [primary, replica, *sentinels]
    report = each_lab.report()
    expect(report)
    assert [node["role"] for node in report["nodes"]] == ["primary", "sentinel", "replica", "sentinel"]

    replica.set_user("watcher", "off")
    sentinels[1].set_user("watcher", "resetpass", f">{PASSWORDS['other']}")
    primary.load(issue(each_lab.ca, ["elsewhere.test"]))
    expect(
        each_lab.report(),
        "link-fragile on a/sentinel b/sentinel: Monitoring of b: the user 'watcher' is switched off",
        "link-fragile on a/sentinel: The link to b/sentinel: the user 'watcher' does not have this link's password",
        "users-differ on b: 'watcher' is switched off",
        "users-differ on b/sentinel: 'watcher' has other passwords",
        "address-not-in-certificate on a: 127.0.0.1",
    )
    assert [each.admin("ACL", "LOG") for each in everyone] == [[]] * 4

    sentinels[1].stop()
    assert "b/sentinel" not in [node["name"] for node in each_lab.report()["nodes"]]


def test_a_cluster_and_its_bus(each_lab):
    first, second, _replica = nodes = each_lab.cluster("a", "b", "c")
    expect(each_lab.report())

    # This machine lacks that address, so the server still listens on loopback alone.
    first.configure("bind", "127.0.0.1 -192.0.2.1")
    expect(each_lab.report(), "bus-unrestricted on a: No rule here names its sources")
    first.configure("bind", "127.0.0.1")

    for node in nodes:
        node.set_user("app", "+migrate")
    second.load(issue(each_lab.ca, ["b.test"], days=-1))
    first.set_user("other", "off")
    expect(
        each_lab.report(),
        "user-can-migrate on a b c: 'app'",
        "certificate-expired on b",
        "address-not-in-certificate on b: 127.0.0.1",
        "link-fragile on b: Cluster bus to a, b, c: the certificate of this node expired",
        "users-differ on b c: 'other' is missing here, but exists on a",
    )

    second.admin("CONFIG", "SET", "port", free_port(), "tls-cluster", "no")
    causes = {(each["id"], each["cause"][:22]) for each in each_lab.report()["findings"] if each["nodes"] == ["b"]}
    assert {("link-plaintext", "tls-cluster is off, so"), ("link-fragile", "Cluster bus: tls-clust")} <= causes


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        (["resetpass", f">{PASSWORDS['other']}"], "does not have this link's password"),
        (["off"], "is switched off"),
        (["-psync", "-sync"], "may not run PSYNC"),
    ],
)
def test_a_login_that_an_open_link_has_outlived(lab, rules, cause):
    primary = lab.server("a")
    replica = lab.replica("b", primary)
    for node in (primary, replica):
        node.set_user("repl", *rules)
    expect(lab.report(), f"link-fragile on b: Replication from a: the user 'repl' {cause}")
    assert primary.admin("ACL", "LOG") == []

    replica.admin("CLIENT", "KILL", "TYPE", "master")
    wait_until(lambda: primary.admin("ACL", "LOG"), "the refusal")
    expect(lab.report(), f"link-down on b: {cause}")


def test_a_link_whose_flag_and_port_disagree(lab):
    plain = free_port()
    primary = lab.server("a", f"port {plain}")
    secure = lab.replica("b", primary)
    clear = lab.server("c", f"tls-replication no\nreplicaof 127.0.0.1 {plain}").await_link()
    (port,) = expect(lab.report(), "link-plaintext on c", f"plaintext-port on a: Port {plain}")[1:]
    assert port["severity"] == "warning"

    secure.configure("tls-replication", "no")
    clear.configure("tls-replication", "yes")
    seen = lab.inspect()
    seen.results["a"].outcomes[0].result["loopback_only"] = False
    findings = expect(
        report_on(seen),
        f"link-fragile on b: tls-replication is off, but port {primary.port} speaks TLS",
        f"link-fragile on c: tls-replication is on, but port {plain} speaks plaintext",
        "link-plaintext on b",
        "plaintext-port on a",
    )
    assert {finding["severity"] for finding in findings} == {"error"}


def test_a_primary_outside_the_inventory_is_tried_with_a_handshake(lab):
    primary = lab.server("outside")
    lab.replica("a", primary)
    del lab.hosts["outside"]
    expect(lab.report())
    primary.load(trust=[make_ca("Another CA")])
    expect(lab.report(), "link-fragile on a: a new connection fails: it rejected the client certificate")


def test_two_cas_with_one_name_and_trust_that_goes_one_way(lab):
    twin = make_ca("Example Valkey CA")
    primary = lab.server("a", trust=[lab.ca, twin])
    lab.replica("b", primary, leaf=issue(twin), trust=[lab.ca, twin])
    expect(lab.report(), "ca-differs on a", "ca-differs on b")

    primary.load(trust=[lab.ca])
    report = lab.report()
    expect(
        report,
        "ca-differs on a",
        "ca-differs on b",
        "trust-one-way on a: Accepted by b",
        "link-fragile on b: the certificate of this node is under a CA that the other side does not trust",
    )
    assert [(group["nodes"], group["accepts"]) for group in report["trust"]] == [(["a"], [1]), (["b"], [1, 2])]


def test_intermediates_combined_files_and_self_signed_certificates(lab):
    middle = make_ca("Issuing CA", lab.ca, days=20)
    leaf = issue(middle)
    combined = lab.make("a", f"tls-key-file {lab.directory}/a/tls.crt", leaf=leaf)
    (combined.directory / "tls.crt").write_text(leaf.key_pem() + leaf.pem + middle.pem)
    lab.replica("b", combined.start())
    lab.replica("c", combined, leaf=issue(middle), trust=[lab.ca, middle])
    seen = lab.inspect()
    expect(report_on(seen), "ca-expiring on a c: Issuing CA")
    assert leaf.key_pem().splitlines()[1] not in str(seen.results)

    lab.hosts.clear()
    own = issue(None)
    lab.replica("e", lab.server("d", leaf=own, trust=[own]), leaf=own, trust=[own])
    expect(lab.report())


def test_expiry_follows_what_is_served(lab):
    primary = lab.server("a", leaf=issue(lab.ca, days=10))
    lab.replica("b", primary)
    expect(lab.report(), "certificate-expiring on a")
    expect(lab.report(audit_warn_days=9))

    primary.load(issue(lab.ca, days=-1))
    primary.install(issue(lab.ca))
    expect(
        lab.report(),
        "certificate-expired on a",
        "certificate-not-loaded on a",
        "link-fragile on b: the certificate of a expired",
    )


def test_cas_that_have_ended_and_bundles_of_them(lab):
    ended = make_ca("Ended CA", days=-1)
    server = lab.server("a", trust=[lab.ca, ended])
    assert expect(lab.report(), "ca-expired on a: No node's certificate depends")[0]["severity"] == "warning"
    server.load(issue(ended))
    assert expect(lab.report(), "ca-expired on a: Ended CA")[0]["severity"] == "error"
    server.load(issue(lab.ca), [lab.ca, ended, *(make_ca(f"Public CA {number}") for number in range(20))])
    expect(lab.report(), "trust-broad on a: 22 CAs")


def test_files_that_are_open_or_would_not_load(lab):
    server = lab.server("a", "replica-announce-ip a.example.test", leaf=issue(lab.ca, ["*.example.test"]))
    key = server.directory / "tls.key"
    for path in (key, server.conf):
        path.chmod(0o644)
    shielded = expect(lab.report(), "key-readable on a: a directory above", "passwords-readable on a: valkey.conf")
    for directory in (lab.directory, server.directory):
        directory.chmod(0o711)
    plain = expect(lab.report(), "key-readable on a: 0644.", "passwords-readable on a")
    assert [each["severity"] for each in (*shielded, *plain)] == ["warning", "warning", "error", "error"]
    assert plain[0]["command"] == f"chmod o= {key}"

    for path in (key, server.conf):
        path.chmod(0o640)
    key.write_text(issue(lab.ca).key_pem())
    expect(lab.report(), "tls-files-broken on a: KEY_VALUES_MISMATCH")


def test_settings_that_differ_from_the_file(each_lab):
    server = each_lab.server("a")
    server.admin("CONFIG", "SET", "tls-auth-clients", "optional", "maxmemory", "1gb")
    server.append("databases 4")
    found = ("settings-unsaved on a: on tls-auth-clients.", "restart-pending on a: databases")
    expect(each_lab.report(), "client-certificate-optional on a", *found)
    chosen = expect(each_lab.report(tls_client_auth="optional"), "client-certificate-optional on a", *found)
    assert chosen[-1]["severity"] == "note"


def test_users(each_lab):
    server = each_lab.server("a", "appendonly yes")
    server.set_user("default", "on", "nopass", "-@all", "+ping")
    server.set_user("app", f">{PASSWORDS['other']}")
    server.set_user("sly", "on", f">{PASSWORDS['other']}", "+get", "(+config|get)")
    server.set_user("idle", "off", "nopass", "+@all")
    server.admin("ACL", "SETUSER", "guest", "on", "nopass")
    found = [
        "default-open on a",
        "default-narrowed-aof on a",
        "user-nopass on a: 'guest'",
        "user-unsaved on a: 'guest'",
        "overlap-open on a: 'app' has 2 passwords",
    ]
    expect(each_lab.report(), *found, "user-can-escalate on a: 'sly' may run CONFIG GET. CONFIG GET shows it")

    names = ("app", "sly", "repl", "watcher", "guest")
    declared = [{"name": name, "generate_password": True, "rules": "+ping", "allow_admin": True} for name in names]
    expect(each_lab.report(acl_users=declared), *found, "user-undeclared on a: 'idle'")


def test_the_commands_mend_what_they_are_given_for(lab):
    server = lab.server("a", f"appendonly yes\nport {free_port()}\ntls-auth-clients no")
    server.set_user("default", "on", "nopass", "-@all", "+ping")
    # Switching default off could cut off the only login, so that is left to site.
    assert {each["command"] for each in lab.report()["findings"] if each["id"].startswith("default-")} == {
        "ansible-playbook -i inventory keyfleet.valkey.site"
    }
    server.set_user("default", "off", "resetpass")
    server.set_user("o'clock;$(id)", "on", f">{PASSWORDS['other']}", "+@all", "(+@slow)")
    server.set_user("guest", "on", "nopass")
    findings = lab.report()["findings"]
    assert len(findings) == 5
    program = shlex.join(map(str, [server.executable.with_name("valkey-cli"), "-e", "-s", server.socket]))
    login = f"""valkey-cli() {{ {program} --user admin --pass {PASSWORDS["admin"]} "$@"; }}\n"""
    scripts = [["bash", "-c", login + finding["command"]] for finding in findings]
    unfilled = [script for script in scripts if subprocess.run(script, env={}, check=False).returncode]
    expect(lab.report(), "user-nopass on a")
    subprocess.run(*unfilled, env={"PASSWORD": PASSWORDS["other"]}, check=True)
    expect(lab.report())


def test_an_acl_file_that_would_open_the_server(lab):
    server = lab.server("a")
    server.acl.write_text(server.acl.read_text().partition("\n")[2])
    expect(lab.report(), "users-file-broken on a: would let anyone in")


def test_a_stock_server_with_requirepass_needs_no_variable_and_logs_no_failure(each_lab):
    server = each_lab.make("a")
    lines = [f"port {server.port}", "bind 127.0.0.1", f"unixsocket {server.socket}", f"dir {server.directory}"]
    server.conf.write_text("\n".join([*lines, f"requirepass {PASSWORDS['other']}\n"]))
    server.start().socket.unlink()
    for variables in (NO_LOGIN, {}):
        expect(each_lab.report(**variables), "plaintext-port on a", "user-can-escalate on a: 'default'")
    with raw_client(host="127.0.0.1", port=server.port, password=PASSWORDS["other"]) as client:
        assert client.execute_command("ACL", "LOG") == []


def test_what_cannot_be_seen_is_a_finding(lab):
    lab.server("a")
    lab.make("b", leaf=issue(lab.ca, days=-1))
    lab.make("c").append('requirepass "planted')
    lab.make("d")
    seen = lab.inspect(**NO_LOGIN)
    seen.results["d"] = Results(task_failure="No route\nto host")
    report = report_on(seen, members=[*"abcde"])
    assert "planted" not in json.dumps(report)
    report["findings"] = [each for each in report["findings"] if each["id"] != "user-can-escalate"]
    expect(
        report,
        "login-refused on a",
        "server-stopped on b",
        "certificate-expired on b",
        "config-unreadable on c: A quote is never closed",
        "node-unreachable on d: No route to host",
        "node-skipped on e",
    )


def test_a_server_that_is_busy_or_turns_clients_away(lab):
    server, login = lab.server("a", "maxclients 10"), {"username": "admin", "password": PASSWORDS["admin"]}
    with long_script(server, **login):
        expect(lab.report(), "server-busy on a: busy with a script")
    with no_free_slot(server, **login) as clients:
        expect(lab.report(), "server-busy on a: has reached maxclients")
        for client in clients[:2]:
            client.close()
        expect(lab.report(), "clients-near-limit on a: of the 10 connections")
    with loading(server, **login):
        expect(lab.report(), "server-loading on a")
    expect(lab.report())
    server.admin("CONFIG", "SET", "min-replicas-to-write", 1)
    expect(lab.report(), "writes-refused on a: NOREPLICAS")


def test_a_revoked_login_that_works_or_would_at_the_next_start(lab):
    def report(**revoked):
        hashes = {name: [sha(password)] for name, password in revoked.items()}
        return report_on(lab.inspect(), stored=stored(revoked=hashes))

    server = lab.server("a")
    expect(report(app=PASSWORDS["other"], repl=PASSWORDS["app"]))
    (found,) = expect(report(app=PASSWORDS["app"]), "revoked-login-works on a: 'app' has a password")
    assert found["severity"] == "error"
    expect(report(app="certificates"), "revoked-login-works on a: 'app' was revoked, and is switched on")
    server.stop()
    expect(report(app=PASSWORDS["app"]), "server-stopped on a", "revoked-login-works on a")
    server.start().set_user("app", "off")
    expect(report(app=PASSWORDS["app"]))


def test_primaries_that_share_a_machine(lab):
    nodes = lab.cluster(*"abcd", slots=[(0, 99), (100, 199), (200, 16383)])
    login = {"login_user": "admin", "login_password": PASSWORDS["admin"]}

    def report(machines):
        """On loopback there is one machine, so the inspections are told of others."""
        states = [run("valkey_info", **node.login, **login) for node in nodes]
        for state, machine in zip(states, machines):
            state["host"]["machine"] = machine
        return report_on(compared(lab.inspect(), states))

    expect(report("1234"))
    expect(report("1221"), "primaries-uneven: No failover can spread them")
    (found,) = expect(report("1123"), "primaries-uneven: a, b share a machine")
    assert "'sudo keyfleet-cli cluster failover' on d" in found["cause"]
    wait_until(lambda: all("slave" in node.admin("CLUSTER", "NODES") for node in nodes), "gossip")
    wait_until(lambda: all("cluster_state:ok" in node.admin("CLUSTER", "INFO") for node in nodes), "the voters")
    nodes[3].admin("CLUSTER", "FAILOVER")
    wait_until(lambda: nodes[0].info().get("master_link_status") == "up", "the failover")
    expect(report("1123"))


def test_a_managed_node_is_compared_with_its_store_and_spec(lab):
    server, store = lab.make("a"), lab.directory / "store"
    home = server.directory / "keyfleet"
    home.mkdir()
    (home / RECORD_FILE).write_bytes(encode_record({}))
    (home / "operator.password").write_text(PASSWORDS["other"])
    server.acl.write_text(
        f"user default off ~* &* +@all\nuser keyfleet-operator on >{PASSWORDS['other']} ~* &* +@all\n"
    )
    tls = {"path": home / "tls", "names": ["localhost", "127.0.0.1"]}
    tls["trust"] = run("valkey_tls_pki", path=store, create=True)["trust"]
    files = run("valkey_tls_node", **tls, certificate=sign(store, run("valkey_tls_node", **tls)["csr"]))["files"]
    server.append("tls-cert-file {certificate}\ntls-key-file {key}\ntls-ca-cert-file {trust}".format(**files))
    server.start()

    def inspect(path=store, **settings):
        seen = lab.inspect(**NO_LOGIN)
        login = login_of(seen.spec.server)
        task = {"module": "valkey_config", "options": {**login, "path": str(server.conf), "settings": settings}}
        state = run("valkey_info", **login, rehearse=json.dumps({"settings": task}))
        return replace(compared(seen, [state]), stored=stored(run("valkey_tls_pki", check=True, path=path)))

    expect(report_on(inspect(port=0)))
    drifted = inspect(maxmemory="1gb", databases=4)
    (drift,) = expect(report_on(drifted), "drift on a: settings (databases, maxmemory)")
    assert drift["command"] == "ansible-playbook -i inventory keyfleet.valkey.site"

    expect(
        report_on(drifted, stored=stored(fail("valkey_tls_pki", check=True, path=lab.directory / "none"))),
        "store-missing on a",
    )
    other = run("valkey_tls_pki", path=lab.directory / "other", create=True)
    expect(report_on(drifted, stored=stored(other)), "store-ca-untrusted on a")
    (lab.directory / "other" / "ca.json").write_text("{")
    expect(
        report_on(drifted, stored=stored(fail("valkey_tls_pki", path=lab.directory / "other"))),
        "store-unreadable: is damaged",
    )

    server.append("always-show-logo yes")
    expect(report_on(inspect(always_show_logo="yes")), "restart-pending on a: always-show-logo")

    order = {"name": "billing", "usage": "client", "days": 5, "dest": lab.directory / "billing"}
    run("valkey_tls_pki", path=store, certificates=[order])
    run("valkey_tls_pki", path=store, step="add")
    expect(report_on(inspect(port=0)), "client-certificate-expiring: billing", "ca-rotation-open")
