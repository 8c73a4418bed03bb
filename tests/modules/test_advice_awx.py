"""The advice that an AWX job gives is followed with the templates that it names, on real servers."""

import re
import shutil

import pytest
from valkey.exceptions import AuthenticationError

from tests.support.advice import advised, says
from tests.support.awx import apply, launch_variables, questions
from tests.support.modules import run
from tests.support.pki import sha
from tests.support.playbooks_in_process import Fleet, passed
from tests.support.servers import raw_client

APP = {"name": "app", "rules": "+@read ~*", "generate_password": True}
PERSON = {"name": "alice", "rules": "+ping +acl|whoami", "certificate_only": True}
ALICE = {"valkey_acl_username": "alice"}


@pytest.fixture(scope="module")
def templates():
    return {each["name"]: each for each in apply(keyfleet_name_prefix="eu").named("job_template").values()}


@pytest.fixture
def fleet():
    with Fleet() as fleet:
        yield fleet.running("a", acl_users=[APP, PERSON], tls_certificate_user="cn")


@pytest.fixture
def launch(fleet, templates):
    def launch(name, answers=None, **inventory):
        """The store's host is 'vault', unless ``inventory`` says otherwise."""
        template = templates[name]
        given = {key.removeprefix("valkey_"): value for key, value in launch_variables(template, answers or {}).items()}
        fleet.extra_variables = {"awx_job_id": 1, "awx_job_template_name": name, "inventory_dir": "/inventory"}
        playbook = template["playbook"].removeprefix("valkey/").removesuffix(".yml")
        run = fleet.play(playbook, in_awx=True, **{"fleet_store_host": "vault", **inventory, **given})
        fleet.extra_variables = {}
        assert not re.search(r"-e valkey_|/inventory/", f"{run.error} {run.summary}")
        return run

    return launch


@pytest.fixture
def logs_in(fleet):
    files = fleet.directory / "alice"
    assert fleet.issue_client(acl_username="alice", output_dir=str(files)) == ""
    tls = {"ssl_ca_certs": files / "ca.crt", "ssl_certfile": files / "client.crt", "ssl_keyfile": files / "client.key"}

    def logs_in():
        try:
            with raw_client(host="127.0.0.1", port=fleet["a"].variables["tls_port"], ssl=True, **tls) as client:
                return client.execute_command("ACL", "WHOAMI") == "alice"
        except AuthenticationError:
            return False

    assert logs_in()
    return logs_in


def follow(advice, templates):
    """Return the template that the advice names, and its answer."""
    name = re.search(r"the template '(.*?)'", advice)[1]
    answer, question = re.search(r"the answer (\S+) to '(.*?)'", advice).groups()
    return name, {key: answer for key, each in questions(templates[name]).items() if each["question_name"] == question}


def test_the_named_template_lets_a_revoked_user_in_with_one_job(fleet, templates, launch, logs_in):
    advice = passed(launch("eu: revoke", ALICE)).summary[-1]
    name, answers = follow(advice, templates)
    assert (
        "would be switched on"
        in passed(fleet.play("revoke", check=True, acl_username="alice", step="abort")).summary[0]
    )
    assert not logs_in()
    assert passed(launch(name, answers)).summary == ["'alice' is switched on, on 1 of 1 nodes."]
    assert logs_in()
    assert not passed(launch(name, answers)).changed
    assert not passed(fleet.play("site")).changed


def test_a_user_that_the_inventory_disables_is_not_let_in(fleet, launch, logs_in):
    passed(launch("eu: revoke", ALICE))
    run = passed(launch("eu: readmit", ALICE, acl_users=[APP, {**PERSON, "enabled": False}]))
    says(run.summary[0], "Enable it there, and run site")
    assert not logs_in()
    assert fleet.site() == ""
    assert logs_in()


def test_a_job_does_not_let_in_a_user_that_the_committed_store_keeps_out(fleet, launch, logs_in):
    def checkout(name):
        return {
            "fleet_store_host": "localhost",
            "fleet_store": str(shutil.copytree(fleet.store, fleet.directory / name)),
        }

    assert "It is not recorded" in launch("eu: revoke", ALICE, **checkout("job1")).error
    passed(launch("eu: readmit", ALICE, **checkout("job2")))
    assert logs_in()

    assert fleet.revoke(acl_username="alice") == ""
    says(launch("eu: readmit", ALICE, **checkout("job3")).error, "was not switched on ... run revoke from a shell")
    assert not logs_in()
    assert fleet.revoke(acl_username="alice", step="abort") == ""
    assert logs_in()


def test_a_password_that_was_once_revoked_does_not_keep_a_job_from_letting_the_user_in(fleet, launch, logs_in):
    run("valkey_secret", path=fleet.store, name="alice", revoke=True, password_hashes=[sha("her former password")])
    first, second = (str(shutil.copytree(fleet.store, fleet.directory / job)) for job in ("job1", "job2"))
    launch("eu: revoke", ALICE, fleet_store_host="localhost", fleet_store=first)
    assert not logs_in()
    passed(launch("eu: readmit", ALICE, fleet_store_host="localhost", fleet_store=second))
    assert logs_in()


def test_every_job_without_a_store_is_told_to_name_its_host(fleet, launch):
    nowhere = {"fleet_store_host": "localhost", "fleet_store": ".valkey/valkey"}
    step = {"valkey_step": "add"}
    jobs = {"site": {}, "renew": {}, "readmit": ALICE, "revoke": ALICE, "rotate_ca": step, "audit": {}}
    jobs["rotate_password"] = {**step, "valkey_acl_username": "app"}
    messages = {name: launch(f"eu: {name}", answers, **nowhere).error for name, answers in jobs.items()}
    messages["issue_client"] = fleet.issue_client(in_awx=True, **nowhere)
    assert {name: text for name, text in messages.items() if "Set valkey_fleet_store_host" not in text} == {}
    assert {name: text for name, text in messages.items() if re.search("recover|[Rr]estore", text)} == {}
    passed(
        launch(
            "eu: site",
            **{**nowhere, **advised(messages["site"], "Set VARIABLE and", "vault"), "fleet_store": str(fleet.store)},
        )
    )


def test_an_audit_names_the_artifact_until_its_report_has_a_host(launch):
    advice = launch("eu: audit").summary[-1]
    says(advice, "artifact valkey_result. To keep the full report, set valkey_output_host and valkey_output_dir")
    run = launch("eu: audit", output_host="vault", output_dir="/srv/audit")
    assert run.summary[-1] == "The report: /srv/audit/audit.html on vault"
    assert "/srv/audit/audit.html" in run.files


def test_no_password_is_said_to_be_in_a_file_that_vanishes(launch):
    run = passed(launch("eu: rotate_password", {"valkey_step": "add", "valkey_acl_username": "app"}, output_dir="out"))
    assert (run.files, run.summary[1]) == ({}, "The module keyfleet.valkey.valkey_secret returns it.")


def test_consent_is_given_by_the_named_answer_or_the_named_setting(fleet, templates, launch):
    shutil.rmtree(fleet.store)
    fleet.edit(tls_allow_foreign_users=True)
    step = {"valkey_step": "all"}
    setting = "add VARIABLE: VALUE in keyfleet_template_vars for the template 'eu: rotate_ca'"
    new_store = advised(launch("eu: rotate_ca", step).error, setting)
    name, answers = follow(launch("eu: rotate_ca", step, **new_store).error, templates)
    passed(launch(name, step | answers, **new_store))
    assert (fleet.store / "ca.crt").exists()
