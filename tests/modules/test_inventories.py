"""Real playbook runs with inventories and command lines as people write them: numbers, omit, facts and tags."""

import hashlib
import json
import os
import re
import socket

import pytest
from ansible import release
from ansible.parsing.vault import VaultLib, VaultSecret

from tests.support.bare import BareHosts
from tests.support.declare import PLANTED
from tests.support.playbook import BEFORE_2_19

MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20
OMIT = '"{{ nothing | default(omit) }}"'
APP = f"valkey_acl_users: [{{name: app, passwords: [{PLANTED}]}}]\n"
STEPS = {"server": "set up the server", "tls": "load the TLS set-up", "acl": "set the server's users"}
NOTHING = "The tags selected nothing"


@pytest.fixture
def hosts(work):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield BareHosts(work, closed.getsockname()[1])


def roles_in(run):
    return {role for role, step in STEPS.items() if step in str(run.steps)}


def revoked(hosts):
    return json.loads((hosts.work / ".valkey/valkey/secrets.json").read_text())["revoked"]


def with_store(hosts, playbook):
    path = str(hosts.work / ".valkey/valkey")
    task = {"keyfleet.valkey.valkey_tls_pki": {"path": path, "name": "valkey", "create": True}}
    play = {"hosts": "localhost", "gather_facts": False, "tasks": [task]}
    hosts.write("play.yml", f"- {json.dumps(play)}\n- import_playbook: keyfleet.valkey.{playbook}")
    return "play.yml"


def test_settings_are_as_typed_and_omit_leaves_unset(hosts):
    variables = f"""
idle: &idle 0100
valkey_server_settings:
  timeout: 0300  # five minutes
  tcp-keepalive: "{{{{ idle }}}}"
  repl-timeout: *idle
  maxclients: 1_000
  databases: 0x10
  hz: "{{{{ 4 * 5 }}}}"
  dbfilename: 1.10
  syslog-ident: 1:30
  appenddirname: 2024-01-01 10:00:00.50
  save: [3600, 010, {OMIT}]
  maxmemory: {OMIT}
valkey_fleet_name: {OMIT}
valkey_tls_client_auth: {OMIT}
valkey_tls_days: {OMIT}
valkey_tls_renew_before_days: "{{{{ valkey_tls_days - 1 }}}}"
valkey_topology_sentinel_port: {OMIT}
valkey_step: {OMIT}
valkey_acl_users: [{{name: 42, passwords: [{PLANTED}, {OMIT}], enabled: {OMIT}}}, {OMIT}]
"""
    hosts.write("play.yml", f"- import_playbook: keyfleet.valkey.site\n  vars: {{valkey_target: {OMIT}}}")
    text = "valkey_server_extra_settings='{repl-backlog-ttl: 0700, appendfilename: 007}'"
    run = hosts.play("play.yml", "--check", "-e", text, variables=variables)
    wanted = {
        "timeout": "300",
        "tcp-keepalive": "100",
        "repl-timeout": "100",
        "repl-backlog-ttl": "700",
        "maxclients": "1000",
        "databases": "16",
        "hz": "20",
        "save": "3600 10",
        "maxmemory": None,
        "dbfilename": "1.10",
        "syslog-ident": "1:30",
        "appendfilename": "007",
        "appenddirname": "2024-01-01 10:00:00.50",
    }
    assert {name: hosts.directives("a").get(name) for name in wanted} == wanted
    assert "client certificates: required" in run.text
    assert hosts.modules("a") == ["valkey_info"]


def test_names_and_passwords_are_as_typed_also_in_vaulted_and_ini_files(hosts):
    passwords = ["2024-01-01T10:00:00Z", "2024-1-1 1:00:00.10 +1", "012345670123", "1_000_000_000", "12345678.1000"]
    hosts.write("vault", "the vault password")
    vaulted = VaultLib().encrypt(f"vault_app: [{', '.join(passwords)}]", VaultSecret(b"the vault password"))
    hosts.write("group_vars/all.yml", vaulted.decode())
    # Older releases keep no positions in an INI file. There it takes quotes, as docs/platforms.md says.
    username = "\"'0x2A'\"" if BEFORE_2_19 else "0x2A"
    hosts.write("more", f"[valkey]\na valkey_acl_username={username}\n")
    variables = 'valkey_acl_users: [{name: 0x2A, passwords: "{{ vault_app }}"}]'
    run = hosts.play(
        with_store(hosts, "revoke"), "-i", "more", "--vault-password-file=vault", variables=variables, code=2
    )
    assert "'0x2A' is switched off" in run.text
    assert sorted(revoked(hosts)["0x2A"]) == sorted(hashlib.sha256(each.encode()).hexdigest() for each in passwords)


def test_what_yaml_has_destroyed_is_refused(hosts):
    hosts.members = ["a", "b", "dead"]
    # Each kind of release has another way to lose how a time was written.
    time = "\"{{ '2024-01-01 10:11:12' | to_datetime }}\"" if BEFORE_2_19 else "2024-01-01\n  10:11:12"
    hosts.write("host_vars/a.yml", "valkey_topology_zone: no\nvalkey_fleet_timeout: 1:30")
    hosts.write("host_vars/b.yml", f"valkey_acl_users: [{{name: 0042, passwords: [{PLANTED}], rule: +get}}]")
    hosts.write("host_vars/dead.yml", f"valkey_server_login_password: {time}")
    run = hosts.play("site", "--check", code=2)
    assert "valkey_topology_zone is not valid. Give it a text that is not empty, in quotes" in run.text
    assert "valkey_fleet_timeout is not valid. Give it a whole number" in run.text
    assert "User '0042'" in run.text
    assert "valkey_server_login_password: YAML read a value as a time" in run.text
    assert "10:11:12" not in run.text


def test_facts_are_gathered_for_those_who_use_them_and_never_of_an_absent_host(hosts):
    hosts.members = ["dead", "a", "b"]
    hosts.write(
        "host_vars/b.yml", "valkey_server_settings: {hz: '{{ sizes.hz }}', timeout: '{{ ansible_port | d(1) }}'}"
    )
    variables = """
valkey_fleet_absent: [dead]
valkey_fleet_partial: true
sizes: {hz: 20, memory: "{{ ansible_memtotal_mb }}"}
valkey_server_settings:
  maxmemory: "{{ sizes.memory }}"
  maxclients: "{{ ansible_facts['memtotal_mb'] | default(1) }}"
"""
    run = hosts.play("site", "--check", "--tags=valkey_server", variables=variables)
    assert hosts.directives("a")["maxmemory"] == hosts.directives("a")["maxclients"] == str(MEMORY)
    assert hosts.modules("a") == ["setup", "valkey_info"]
    # Older releases evaluate all of a dictionary to get at one of its values.
    assert hosts.modules("b") == (["setup", "valkey_info"] if BEFORE_2_19 else ["valkey_info"])
    assert "UNREACHABLE" not in run.output


def test_a_role_alone_gets_the_facts_of_a_peer_outside_the_limit(hosts):
    hosts.members = ["a", "b", "dead"]
    hosts.write("host_vars/b.yml", "size: '{{ ansible_memtotal_mb }}'")
    role = "{name: keyfleet.valkey.valkey_server}"
    hosts.write("play.yml", f"- {{hosts: valkey, gather_facts: false, tasks: [import_role: {role}]}}")
    variables = "peer: b\nvalkey_server_settings: {maxmemory: '{{ hostvars[peer].size }}'}"
    run = hosts.play("play.yml", "--check", "--limit=a", "--tags=valkey_server", variables=variables)
    assert hosts.directives("a")["maxmemory"] == str(MEMORY)
    assert hosts.modules("b") == ["setup"]
    assert "UNREACHABLE" not in run.output


def test_a_peers_undefined_variable_never_becomes_a_password(hosts):
    hosts.members = ["a", "b"]
    hosts.write("host_vars/b.yml", "shared: '{{ vault_missing_password }}'")
    variables = "valkey_acl_users: [{name: app, passwords: ['{{ hostvars.b.shared }}']}]"
    run = hosts.play("site", "--check", variables=variables, code=2)
    assert re.search(r"valkey_acl_users: .* undefined\. Define it\.", run.text)
    assert hosts.modules("a") == []


def test_an_undefined_variable_beside_a_fact_contacts_no_host(hosts):
    variables = "valkey_server_settings: {maxmemory: '{{ ansible_memtotal_mb }}', hz: '{{ nothing }}'}"
    run = hosts.play("site", "--check", variables=variables, code=2)
    assert "a: valkey_server_settings: 'nothing' is undefined. Define it." in run.text
    assert "'ansible_memtotal_mb' is undefined" not in run.text
    assert hosts.modules("a") == []


def test_a_warning_about_a_variable_does_not_quote_the_password_beside_it(hosts):
    variables = APP + "count: '{{ play_hosts | length }}'\nvalkey_server_settings: {hz: '{{ count }}'}"
    run = hosts.play("site", "--check", variables=variables)
    assert hosts.directives("a")["hz"] == "1"
    # Ansible deprecated that variable in 2.19.
    assert ("The `play_hosts` magic variable is deprecated" in run.text) is not BEFORE_2_19
    assert PLANTED not in run.text


OF_ALL = """valkey_tls_sans: "{{ groups.valkey | map('extract', hostvars, 'ansible_nodename') }}"\n"""
# Without its facts, the host 'dead' has no valid variables at all.
OF_ITSELF = """valkey_topology_upstream: {host: "{{ ansible_nodename }}", user: link, password: a-long-password}\n"""


@pytest.mark.parametrize(
    ("members", "variables"), [(["dead", "a"], OF_ALL + OF_ITSELF), (["dead"], OF_ALL)], ids=["one of two", "the only"]
)
@pytest.mark.long
def test_a_host_that_gives_no_facts_stops_neither_revoke_nor_audit(hosts, members, variables):
    hosts.members = members
    run = hosts.play(with_store(hosts, "revoke"), "-e", "valkey_acl_username=app", variables=APP + variables, code=2)
    assert hosts.modules("a") == (["setup", "valkey_acl_user"] if "a" in members else [])
    assert "valkey_tls_sans needs facts of dead" in run.text
    assert "still work there: dead" in run.text
    assert list(revoked(hosts)) == ["app"]

    hosts.play("audit", "-e", "valkey_audit_fail_on=never", variables=APP + variables)
    report = json.loads((hosts.work / ".valkey/valkey.audit/audit.json").read_text())
    assert ("valkey_audit_info" in hosts.modules("a")) == ("a" in members)
    assert "node-unreachable" in json.dumps(report["findings"])


def test_site_applies_no_value_that_lacks_a_peers_facts(hosts):
    hosts.members = ["dead", "a"]
    run = hosts.play("site", "--check", variables=OF_ALL, code=2 if release.__version__.startswith("2.16.") else 4)
    assert "a: valkey_tls_sans needs facts of dead, which gave none." in run.text
    assert hosts.modules("a") == ["setup"]


def test_site_works_with_private_role_variables(hosts):
    """Then the role that reads the variables does not see the other roles' defaults."""
    hosts.play("site", "--check", variables=APP)
    usual = hosts.directives("a")
    run = hosts.play("site", "--check", variables=APP, ANSIBLE_PRIVATE_ROLE_VARS="true")
    assert roles_in(run) == set(STEPS)
    assert hosts.directives("a") == usual
    assert "test-a" in usual["unixsocket"]


def test_skip_tags_leaves_a_role_out(hosts):
    assert roles_in(hosts.play("site", "--check", "--skip-tags=valkey_tls")) == {"server", "acl"}


def test_no_links_are_planned_without_certificates(hosts):
    hosts.members = ["a", "b"]
    run = hosts.play("site", "--check", "--skip-tags=valkey_tls", variables="valkey_topology_mode: replication", code=2)
    assert "Apply the role valkey_tls first" in run.text


def test_tags_select_roles_down_to_their_included_tasks(hosts):
    run = hosts.play("site", "--check", "--tags=valkey_server,valkey_tls")
    assert roles_in(run) == {"server", "tls"}
    assert re.search(r"Report what would change\] \*+ changed: \[a\]", run.text)
    assert "create the store" in run.text
    assert NOTHING not in run.text
    assert "No host matches" in hosts.play("site", "--tags=valkey_acl", "-e", "valkey_target=valky", code=2).text


@pytest.mark.parametrize(
    "arguments",
    [
        ["site", "--tags=valkey_acls"],
        ["site", "--skip-tags=valkey_server,valkey_tls,valkey_acl,valkey_topology,valkey_firewall,valkey_client"],
        ["revoke", "--tags=valkey_acl"],
    ],
)
def test_a_run_says_that_its_tags_select_nothing(hosts, arguments):
    assert NOTHING in hosts.play(*arguments, "--check").text
    assert hosts.modules("a") == []


def test_tags_of_ones_own_select_an_import_whole_or_not_at_all(hosts):
    imports = [{"import_playbook": f"keyfleet.valkey.{name}", "tags": [name]} for name in ("restart", "site")]
    hosts.write("play.yml", json.dumps(imports))
    run = hosts.play("play.yml", "--check", "--tags=site,valkey_acl")
    assert roles_in(run) == set(STEPS)
    assert hosts.modules("a") == ["valkey_info"]
