"""Real playbook runs whose variables are checked before any host is contacted."""

import json
import socket
import sys
import textwrap

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory.reading import Reading
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.parsing import parse
from tests.support.advice import says
from tests.support.declare import PLANTED
from tests.support.pki import authority
from tests.support.playbook import run_playbook

SITE = "keyfleet.valkey.site"
INVENTORY = """
[valkey]
a
b
[sessions]
c valkey_fleet_name=sessions
[all:vars]
ansible_host=127.0.0.1
ansible_port={port}
"""
UNDEFINED = f"""
valkey_acl_users:
  - {{name: one, passwords: [{PLANTED}]}}
  - {{name: two, passwords: [{PLANTED}, "{{{{ vault_missing }}}}"]}}
"""
READ = """
- hosts: a
  gather_facts: false
  tasks:
    # A skipped import still loads every role's defaults.
    - import_role: {name: keyfleet.valkey.valkey_fleet, tasks_from: run}
      when: false
    - keyfleet.valkey.valkey_spec:
      register: reading
      no_log: true
    - copy: {content: "{{ reading | to_json }}", dest: "{{ inventory_dir }}/reading.json"}
      delegate_to: localhost
      no_log: true
"""


def read_spec(work):
    reading = parse(Reading, json.loads((work / "reading.json").read_text()))
    assert not reading.errors
    return reading.spec


@pytest.fixture
def play(work):
    """play(*arguments, variables="") returns the exit status and output of a run that contacted no host."""

    def run(*arguments, variables=""):
        (work / "group_vars").mkdir(exist_ok=True)
        (work / "group_vars" / "all.yml").write_text(variables)
        done = run_playbook(work, "-i", "hosts", "-vvv", "--diff", *arguments)
        output = done.stdout
        assert "SSH" not in output
        assert "UNREACHABLE" not in output
        assert PLANTED not in output
        assert not (work / ".valkey").exists()
        return done.returncode, output

    # Bound but not listening: the port is closed, and stays so.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        (work / "hosts").write_text(INVENTORY.format(port=closed.getsockname()[1]))
        yield run


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["-e", "valkey_target=valky"], "", "No host matches 'valky'"),
        (["--limit", "c"], "", "No host matches 'valkey'"),
        (["-e", "valkey_target=all"], "", "mixes the fleets sessions, valkey"),
        ([], f"valkey_acl_user: [{{name: app, passwords: [{PLANTED}]}}]", "Did you mean 'valkey_acl_users'?"),
        ([], UNDEFINED, "a, b: valkey_acl_users: 'vault_missing' is undefined"),
    ],
    ids=["no host", "no host within the limit", "mixed fleets", "misspelt", "undefined"],
)
def test_site_refuses(play, arguments, variables, message):
    status, output = play(SITE, *arguments, variables=variables)
    assert status == 2
    assert message in output


def test_a_refusal_ends_the_role_also_where_the_playbook_ignores_errors(play, work):
    tasks = [{"import_role": {"name": "keyfleet.valkey.valkey_server"}}, {"debug": {"msg": "the play goes on"}}]
    whole = {"hosts": "valkey", "gather_facts": False, "ignore_errors": True, "tasks": tasks}
    (work / "play.yml").write_text(json.dumps([whole]))
    status, output = play("play.yml", variables="valkey_tls_port: many")
    assert (status, output.count("...ignoring")) == (0, 1)
    assert "the play goes on" in output


def test_issue_client_fails_when_the_signers_tasks_do(play, work):
    (work / "sign.yml").write_text("- import_tasks: ask.yml")
    (work / "ask.yml").write_text(json.dumps([{"fail": {"msg": "the signer is down"}}]))
    signer = {"issuer": "csr", "chain": authority("outside").pem, "sign_tasks": str(work / "sign.yml")}
    variables = {f"valkey_tls_{name}": value for name, value in signer.items()}
    variables |= {"valkey_output_dir": str(work / "issued"), "ansible_python_interpreter": sys.executable}
    status, output = play("keyfleet.valkey.issue_client", variables=json.dumps(variables))
    assert status == 2
    assert "The signer's tasks failed, so there is no certificate" in output
    assert not list(work.glob("issued/**/client.crt"))


def test_a_role_used_alone_keeps_the_secret_too(play, work):
    """Ansible's own validation of the role's variables would print them."""
    tasks = [{"include_role": {"name": "keyfleet.valkey.valkey_acl"}}]
    (work / "play.yml").write_text(json.dumps([{"hosts": "valkey", "gather_facts": False, "tasks": tasks}]))
    status, output = play("play.yml", variables=UNDEFINED)
    assert status == 2
    assert "'vault_missing' is undefined" in output


def test_variables_that_cannot_be_evaluated_are_written_as_advised(play, work):
    text, own = "this is {{ no template", work / "host_vars"
    own.mkdir()
    (own / "a.yml").write_text(f"valkey_fleet_passphrase: '{text}'")
    (own / "b.yml").write_text("valkey_fleet_absent: '{{ ansible_facts.dead }}'")
    _status, output = play(SITE)
    # Before ansible-core 2.19 the message is printed as JSON.
    tag = says(output.replace("\\n", "\n"), "valkey_fleet_passphrase cannot be evaluated ... with !VALUE.")
    says(output, "valkey_fleet_absent is read before facts are gathered. Set it without them")

    (own / "a.yml").write_text(f"valkey_fleet_passphrase: !{tag} '{text}'\nvalkey_fleet_absent: [b]")
    (work / "play.yml").write_text(READ)
    play("play.yml")
    spec = read_spec(work)
    assert (spec.store.passphrase, list(spec.fleet.absent)) == (text, ["b"])


def test_vaulted_unsafe_and_text_forms_are_read(play, work):
    (work / "vault").write_text("the vault password")
    vaulted = VaultLib().encrypt(f"{PLANTED}{{{{", VaultSecret(b"the vault password")).decode()
    variables = (
        f"vault_app: !vault |\n{textwrap.indent(vaulted, '  ')}"
        "valkey_tls_client_auth: Off\n"
        "valkey_acl_users:\n"
        "  - name: app\n"
        "    rules: !unsafe '+get ~{#a}:*'\n"
        "    passwords:\n"
        "      - '{{ vault_app }}'\n"
        f"      - !unsafe '{PLANTED}{{{{ 1 }}}}'\n"
        f"valkey_fleet_passphrase: !vault |\n{textwrap.indent(vaulted, '  ')}"
    )
    extra = "valkey_acl_purge=false valkey_tls_port=7000 valkey_tls_sans=x.test,y.test valkey_topology_mode=Cluster"
    (work / "play.yml").write_text(READ)
    status, output = play(
        "play.yml", "--vault-password-file=vault", "-e", f"{extra} valkey_server_settings='hz: 20'", variables=variables
    )
    assert status == 0, output

    spec = read_spec(work)
    assert spec.users[0].passwords == [PLANTED + "{{", PLANTED + "{{ 1 }}"]
    assert spec.users[0].rules == "+get ~{#a}:*"
    assert spec.store.passphrase == PLANTED + "{{"
    assert spec.store.path == str(work / ".valkey" / "valkey")
    assert spec.purge is False
    assert (spec.tls.port, spec.tls.client_auth) == (7000, "disabled")
    assert {"x.test", "y.test", "127.0.0.1"} <= set(spec.tls.names)
    assert spec.topology.mode == "cluster"
    assert spec.server.settings["hz"] == "20"
    assert {"valkey_tls_plaintext_port", "valkey_acl_default_user"} <= set(spec.unset)
    assert {"valkey_tls_port", "valkey_tls_client_auth"}.isdisjoint(spec.unset)


def test_a_template_keeps_null_and_texts_that_look_like_python(play, work):
    (work / "play.yml").write_text(READ)
    variables = """
tuning: {save: null}
odd: ['{}#a-long-password', !unsafe '["a-long-password"] # {{']
mine: [{name: 0042, passwords: ["{{ odd[0] }}", "{{ odd[1] }}", !unsafe "{{ a-long-password"]}]
valkey_acl_users: "{{ mine }}"
valkey_server_settings: {save: "{{ tuning.save }}", syslog-ident: "a{{ tuning.save }}b"}
valkey_fleet_passphrase: "{{ nothing | default(none) }}"
"""
    status, output = play("play.yml", variables=variables)
    assert status == 0, output
    spec = read_spec(work)
    assert (spec.server.settings["save"], spec.server.settings["syslog-ident"]) == (None, "ab")
    assert spec.store.passphrase is None
    assert spec.users[0].name == "0042"
    assert spec.users[0].passwords == ["{}#a-long-password", '["a-long-password"] # {{', "{{ a-long-password"]


def test_names_of_stored_things_stay_as_yaml_reads_them(play, work):
    (work / "play.yml").write_text(READ)
    status, output = play(
        "play.yml", variables="valkey_server_instance: 01\nvalkey_fleet_passphrase: 2024-03-01T10:00:00Z"
    )
    assert status == 0, output
    spec = read_spec(work)
    server = spec.server
    assert (server.node_dir, server.config_file) == ("/etc/keyfleet/1/server", "/etc/valkey/valkey-1.conf")
    assert spec.store.passphrase == "2024-03-01 10:00:00+00:00"
