"""What awx/apply.yml does about the objects that AWX has already, and about settings that AWX would ignore."""

import pytest
import yaml
from ansible.errors import AnsibleActionFail

from awx.action_plugins.keyfleet_objects import Found, find, refuse_takeover
from awx.action_plugins.keyfleet_surveys import Question, survey
from tests.support.advice import says
from tests.support.awx import AWX, RefusedError, apply
from tests.support.awx_api import OTHER, PLATFORM, Api

QUESTIONS = yaml.safe_load((AWX / "definitions/questions.yml").read_text())["__keyfleet_questions"]


def inventories(api):
    return {(each["name"].split(": ")[0], each["inventory"]) for each in api.objects["job_templates"]}


def test_a_second_inventory_gets_names_of_its_own_or_takes_over_with_consent():
    api = Api()
    api.keep([{"name": "valkey: site", "inventory": 11, "extra_vars": {"valkey_target": "valkey"}}])
    with pytest.raises(RefusedError, match="'valkey: site' exists already, with the inventory 'Production'") as refusal:
        apply(api, keyfleet_inventory="Staging")
    message = str(refusal.value)

    staging = apply(api, keyfleet_inventory="Staging", **{says(message, "set VALUE to a name of their own"): "stage"})
    assert inventories(api) == {("valkey", 11), ("stage", 12)}
    keys = ("name", "workflow_job_template", "unified_job_template")
    names = [each[key] for module, each in staging.calls if module != "credential_type" for key in keys if key in each]
    assert {name.split(": ")[0] for name in names} == {"stage"}
    assert {each["extra_vars"]["valkey_target"] for each in staging.named("job_template").values()} == {"valkey"}

    consent = dict([says(message, "apply once with -e VALUE").rstrip('."}').split("=")])
    apply(api, keyfleet_inventory="Staging", **consent)
    assert inventories(api) == {("valkey", 12), ("stage", 12)}


def test_applying_again_keeps_the_names_and_minds_no_other_template():
    api = Api()
    ours = {"name": "valkey: site", "inventory": 11, "extra_vars": {"valkey_target": "valkey"}}
    api.keep([ours, {"name": "valkey: patch", "inventory": 12, "extra_vars": {}}])
    api.objects["job_templates"].append({"id": 99, "name": "valkey: audit", "organization": OTHER, "inventory": 10})
    defined = apply(api)
    assert (defined.named("job_template")["site"]["name"], defined.named("job_template")["site"]["inventory"]) == (
        "valkey: site",
        "11",
    )
    assert defined.nodes("rotate_ca with approval")[1]["approval_node"]["timeout"] == 7 * 24 * 3600


@pytest.mark.parametrize(
    ("inventory", "extra_vars", "refusal"),
    [
        (11, "# edited\nvalkey_target: valkey\ntoken: !unsafe x", None),
        (None, '{"valkey_target": "valkey"}', None),
        (11, '{"valkey_target": "sessions"}', "the group 'sessions'"),
        (11, "", "no valkey_target"),
        (11, "{", "no valkey_target"),
    ],
    ids=["edited by hand", "inventory deleted", "another group", "somebody else's", "unreadable"],
)
def test_a_template_is_ours_by_its_inventory_and_its_group(inventory, extra_vars, refusal):
    template = Found.of({"id": 1, "name": "a: site", "inventory": inventory, "extra_vars": extra_vars})
    arguments = [template], Found.of({"id": 11, "name": "Production"}), "valkey"
    if refusal:
        with pytest.raises(AnsibleActionFail, match=refusal):
            refuse_takeover(*arguments)
    else:
        refuse_takeover(*arguments)


def credential(name):
    api = Api(credentials=["SSH"])
    owners = {40: ("Personal", None), 41: ("Twice", PLATFORM), 42: ("Twice", PLATFORM), 43: ("20", PLATFORM)}
    api.objects["credentials"] += [{"id": key, "name": one[0], "organization": one[1]} for key, one in owners.items()]

    def search(endpoint, filters):
        answer = api.get(endpoint, filters)
        return [Found.of(each) for each in answer.get("results", [answer])]

    return find(search, "credentials", "keyfleet_credentials", name, Found.of({"id": PLATFORM, "name": "Platform"})).id


def test_a_name_means_the_organisations_own_object_and_else_the_only_one():
    assert [credential(name) for name in ("SSH", "Personal", "20", "SSH++Other")] == [30, 40, 20, 20]
    with pytest.raises(AnsibleActionFail, match="keyfleet_credentials: 'None' is not among the credentials"):
        credential("None")
    with pytest.raises(AnsibleActionFail) as refusal:
        credential("Twice")
    assert credential(says(str(refusal.value), "Give the id of one instead: VALUE")) == 41


def default_of(question, value):
    entry = QUESTIONS[question]
    return survey([Question.of(entry)], {entry["variable"]: value}, "site")["spec"][0].get("default")


def test_a_variable_becomes_the_default_in_the_form_that_awx_takes():
    assert [default_of("disconnect", each) for each in (True, "True", "on", 0, None)] == ["yes"] * 3 + ["no"] * 2
    assert [default_of("fail_on", "Never"), default_of("timeout", "90"), default_of("user", "app")] == [
        "never",
        90,
        "app",
    ]
    assert default_of("timeout", 10**6) is None, "without a default, the template's variable holds"
    with pytest.raises(AnsibleActionFail, match=r"keyfleet_template_vars\.site\.valkey_step") as refusal:
        default_of("step", "ad")
    assert default_of("step", says(str(refusal.value), "Give it one of: status, VALUE")) == "add"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"keyfleet_template_vars": {"renew": {"valkey_fleet_partial": False}}}, "renew.valkey_fleet_partial would be"),
        ({"keyfleet_approval_hours": "2 days"}, "keyfleet_approval_hours a whole number"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(settings, message):
    with pytest.raises(RefusedError, match=message):
        apply(**settings)
