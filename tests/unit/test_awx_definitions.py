"""What awx/apply.yml sends, judged by awx.awx's argument specs, AWX's rules and the collection's parsers."""

import json
import re
import subprocess

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory.variables import (
    ROLE_VARIABLES,
    VARIABLES,
    find_misspelt,
)
from tests.support.awx import AWX, BIN, MODULES, RefusedError, accepts, apply, launch_variables, questions
from tests.support.declare import accepted
from tests.support.pki import openssl
from tools import peers
from tools.collection import ROOT
from tools.reference import PLAYBOOK_INPUTS

SETTINGS = {
    "keyfleet_fleet": "sessions",
    "keyfleet_execution_environment": "Valkey",
    "keyfleet_credentials": ["SSH", "Store"],
    "keyfleet_template_vars": {
        "audit": {"valkey_output_host": "reports"},
        "rotate_ca": {"valkey_tls_disconnect": True},
        "my_certificate": {"valkey_client_hours": "8"},
    },
    "keyfleet_approval_hours": "48",
    "keyfleet_renew_slices": "3",
    "keyfleet_renew_rrule": "DTSTART:20260101T010000Z RRULE:FREQ=WEEKLY;INTERVAL=1",
    "keyfleet_audit_rrule": "DTSTART:20260101T020000Z RRULE:FREQ=HOURLY;INTERVAL=6",
    "keyfleet_clients_rrule": "DTSTART:20260101T030000Z RRULE:FREQ=WEEKLY;INTERVAL=1",
    "keyfleet_rotate_due_rrule": "DTSTART:20260101T040000Z RRULE:FREQ=WEEKLY;INTERVAL=1",
}
# Prints the options that a module hands to Ansible, without running it.
READ_SPECS = """
import importlib, json, sys
from unittest import mock
specs = {}
for name in sys.argv[1:]:
    module = importlib.import_module(f"ansible_collections.awx.awx.plugins.modules.{name}")
    with mock.patch.object(module, "ControllerAPIModule", side_effect=StopIteration) as constructor:
        try:
            module.main()
        except StopIteration:
            specs[name] = constructor.call_args.kwargs
print(json.dumps(specs))
"""
MAY_BE_ASKED = {
    "valkey_firewall_disconnect",
    *("valkey_step", "valkey_acl_username", "valkey_acl_disconnect", "valkey_tls_disconnect", "valkey_fleet_timeout"),
    *("valkey_client_csr", "valkey_client_hours", "valkey_audit_fail_on", "valkey_audit_warn_days"),
    "valkey_client_serial",
    *("valkey_member", "valkey_successor"),
    "valkey_backup_from",
    "valkey_access_sample_seconds",
}
ANSWER_TYPES = {"text": str, "textarea": str, "multiplechoice": str, "integer": int}


@pytest.fixture(scope="module")
def awx():
    return apply(**SETTINGS)


@pytest.fixture(scope="module")
def specs():
    command = [BIN / "python", "-c", READ_SPECS, *MODULES]
    done = subprocess.run(command, env={"PYTHONPATH": str(peers.COLLECTIONS)}, capture_output=True, text=True)
    assert done.returncode == 0, f"run 'make setup'\n{done.stderr}"
    return json.loads(done.stdout)


def launchable(awx):
    return [options for module, options in awx.calls if module in ("job_template", "workflow_job_template")]


def playbook_of(template):
    """Return the collection's playbook that a template's wrapper ends in."""
    last = yaml.safe_load((AWX / "project" / template["playbook"]).read_text())[-1]
    return last["ansible.builtin.import_playbook"].removeprefix("keyfleet.valkey.")


def test_every_call_passes_the_argument_spec_of_awx_awx(awx, specs):
    assert {module for module, _options in awx.calls} == set(MODULES)
    for module, options in awx.calls:
        assert ArgumentSpecValidator(**specs[module]).validate(options).error_messages == [], options


def test_every_playbook_has_a_wrapper_and_a_template(awx):
    templates = awx.named("job_template").values()
    assert {playbook_of(each) for each in templates} == {path.stem for path in ROOT.glob("playbooks/[a-z]*.yml")}
    assert {AWX / "project" / each["playbook"] for each in templates} == set(AWX.glob("project/valkey/[a-z]*.yml"))


def test_the_settings_reach_the_definitions(awx):
    templates = awx.named("job_template")
    for name, template in templates.items():
        assert template["name"] == f"sessions: {name}"
        assert template["extra_vars"]["valkey_target"] == "sessions"
        assert (template["credentials"], template["execution_environment"]) == (["30", "31"], "Valkey")
        assert find_misspelt(template["extra_vars"]) == []
    assert [name for name, each in templates.items() if "valkey_output_host" in each["extra_vars"]] == ["audit"]
    rules = {name: each["rrule"] for name, each in awx.named("schedule").items()}
    assert rules == {name: SETTINGS[f"keyfleet_{name}_rrule"] for name in ("renew", "audit", "clients", "rotate_due")}


def test_a_setting_that_is_missing_or_names_no_template_is_refused():
    for settings in ({"keyfleet_project": None}, {"keyfleet_template_vars": {"audits": {}}}):
        with pytest.raises(RefusedError, match="Set keyfleet_organization"):
            apply(**settings)


def test_a_templates_variable_holds_unless_the_launch_answers_otherwise(awx):
    templates, workflows = awx.named("job_template"), awx.named("workflow_job_template")
    for each in (templates["rotate_ca"], workflows["rotate_ca with approval"]):
        assert launch_variables(each, {})["valkey_tls_disconnect"] == "yes"
        assert launch_variables(each, {"valkey_tls_disconnect": "no"})["valkey_tls_disconnect"] == "no"
    assert launch_variables(templates["enable_tls"], {})["valkey_tls_disconnect"] == "no"
    assert launch_variables(templates["my_certificate"], {"valkey_client_csr": "x"})["valkey_client_hours"] == "8"


def test_only_a_partial_run_is_sliced(awx):
    sliced = [each for each in awx.named("job_template").values() if each["job_slice_count"] != 1]
    assert [(each["job_slice_count"], each["extra_vars"]["valkey_fleet_partial"]) for each in sliced] == [(3, True)]


def test_a_launch_can_choose_check_mode_and_answer_the_survey_and_no_more(awx, specs):
    for module in ("job_template", "workflow_job_template"):
        prompts = {name for name in specs[module]["argument_spec"] if name.startswith("ask_")}
        for template in awx.named(module).values():
            assert {name for name in prompts if template[name]} <= {"ask_job_type_on_launch"}
            assert set(questions(template)) <= MAY_BE_ASKED
    assert set(questions(awx.named("job_template")["my_certificate"])) == {"valkey_client_csr", "valkey_client_hours"}


def test_every_survey_keeps_the_rules_of_awx(awx):
    for template in launchable(awx):
        survey = template["survey_spec"]
        assert {key: type(value) for key, value in survey.items()} == {"name": str, "description": str, "spec": list}
        assert len(questions(template)) == len(survey["spec"]) > 0
        for question in survey["spec"]:
            assert [type(question[key]) for key in ("question_name", "variable", "required")] == [str, str, bool]
            if question["type"] == "multiplechoice":
                assert {type(choice) for choice in question["choices"]} == {str}
            else:
                assert [type(question[key]) for key in ("min", "max")] == [int, int]
            if "default" in question:
                assert type(question["default"]) is ANSWER_TYPES[question["type"]]
                assert accepts(question, question["default"])


def test_every_answer_is_read_by_its_playbook_and_passes_the_parser(awx):
    for template in awx.named("job_template").values():
        for variable, question in questions(template).items():
            if variable not in ROLE_VARIABLES:
                assert playbook_of(template) in re.findall(r"`(\w+)`", PLAYBOOK_INPUTS[variable][0]), variable
            parse = VARIABLES[variable]
            if question["type"] == "multiplechoice":
                meant = [{"yes": True, "no": False}.get(choice, choice) for choice in question["choices"]]
                assert [parse(choice) for choice in question["choices"]] == meant
            elif question["type"] == "integer":
                assert [parse(str(question[key])) for key in ("min", "max")] == [question["min"], question["max"]]
            elif not question["required"]:
                assert parse("") is None


@pytest.mark.parametrize("name", ["rotate_password", "rotate_ca"])
def test_a_rotation_waits_for_an_approval_before_it_removes(awx, name):
    workflow, template = awx.named("workflow_job_template")[f"{name} with approval"], awx.named("job_template")[name]
    nodes = awx.nodes(f"{name} with approval")
    jobs = [node for node in nodes if "approval_node" not in node]
    assert {node["unified_job_template"] for node in jobs} == {template["name"]}
    assert [launch_variables(template, node["extra_data"])["valkey_step"] for node in jobs] == [
        "add",
        "switch",
        "remove",
    ]
    assert "approval_node" in nodes[-2]
    assert {node["approval_node"]["timeout"] for node in nodes if "approval_node" in node} == {48 * 3600}
    assert not any(node["failure_nodes"] or node["always_nodes"] for node in nodes)
    assert set(questions(workflow)) <= set(questions(template)) - {"valkey_step"}


def test_a_schedule_needs_no_answer(awx):
    templates = {each["name"]: each for each in launchable(awx)}
    for schedule in awx.named("schedule").values():
        assert not any(each["required"] for each in questions(templates[schedule["unified_job_template"]]).values())


def declared_with(awx, credentials, **variables):
    for name, inputs in credentials.items():
        variables |= {key.removeprefix("valkey_"): value for key, value in awx.inject(name, inputs).items()}
    return accepted(**variables)


def test_every_field_of_a_credential_is_injected_and_hidden_unless_it_is_public(awx):
    for name, definition in awx.named("credential_type").items():
        fields = definition["inputs"]["fields"]
        injected = awx.inject(name, {field["id"]: field["id"] for field in fields})
        assert sorted(injected.values()) == sorted(field["id"] for field in fields)
        assert set(injected) <= set(VARIABLES)
        assert {field["id"] for field in fields if not field.get("secret")} <= {"certificate", "chain", "url"}


def test_each_passphrase_works_alone_and_arrives_as_it_was_typed(awx):
    typed = {"passphrase": "canary {{ 1 }} <&> 'long enough'"}
    store = declared_with(awx, {"Valkey store passphrase": typed}).store
    assert (store.passphrase, store.ca_passphrase) == (typed["passphrase"], None)
    store = declared_with(awx, {"Valkey CA passphrase": typed}).store
    assert (store.passphrase, store.ca_passphrase) == (None, typed["passphrase"])


@pytest.mark.parametrize("passphrase", [None, "canary-of-the-key"])
def test_an_intermediate_arrives_as_text_with_or_without_its_optional_fields(awx, tmp_path, passphrase):
    protection = ("-passout", f"pass:{passphrase}") if passphrase else ("-nodes",)
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", tmp_path / "key", *protection)
    certificate = openssl("req", "-x509", *key, "-subj", "/CN=issuer")
    inputs = {"certificate": certificate, "key": (tmp_path / "key").read_text()}
    inputs |= {"key_passphrase": passphrase, "chain": certificate} if passphrase else {}
    store = declared_with(awx, {"Valkey intermediate issuer": inputs}, tls_issuer="intermediate").tls.issuer.store
    assert store["issuer_cert"] == certificate
    assert store["issuer_key"].startswith("-----BEGIN PRIVATE KEY")
    assert store.get("issuer_chain") == inputs.get("chain")


@pytest.mark.parametrize("login", [{"token": "canary-token"}, {"role_id": "canary-role", "secret_id": "canary-id"}])
def test_vault_takes_a_token_or_an_approle(awx, tmp_path, login):
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", tmp_path / "key", "-nodes")
    signer = {"tls_issuer": "csr", "tls_sign_tasks": "vault", "tls_vault_role": "node"}
    inputs = {"url": "https://vault.example.com", **login}
    root = openssl("req", "-x509", *key, "-subj", "/CN=root")
    vault = declared_with(awx, {"Valkey Vault issuer": inputs}, tls_chain=root, **signer).tls.vault
    assert {name: vault[name] for name in ("url", "token", "role_id", "secret_id") if vault[name]} == inputs
