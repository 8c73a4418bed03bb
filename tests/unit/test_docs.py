"""The manual's examples work, and what it names exists. No host is contacted."""

import importlib
import json
import re
import shutil
from unittest import mock

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._inventory.variables import EXCHANGED, VARIABLES
from tests.support import customer
from tests.support.pki import CLIENT, SERVER
from tests.support.playbook import run_playbook
from tools.collection import ROOT
from tools.public_names import INTERNAL_MODULES

PREFIX = "keyfleet.valkey."
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = {
    path.stem: importlib.import_module(f"ansible_collections.{PREFIX}plugins.modules.{path.stem}")
    for path in sorted(ROOT.glob("plugins/modules/valkey_*.py"))
}
ROLES = {path.name for path in ROOT.glob("roles/*")}
BLOCKS = {
    f"{page.stem}-{number}": yaml.safe_load(text)
    for page in PAGES
    for number, text in enumerate(re.findall(r"^```ya?ml\n(.*?)^```", page.read_text(), re.M | re.S), 1)
}
TASKS = {
    **{name: block for name, block in BLOCKS.items() if isinstance(block, list)},
    **{name: yaml.safe_load(module.EXAMPLES) for name, module in MODULES.items() if name not in INTERNAL_MODULES},
}
STAND_INS = {"int": 1, "float": 1, "bool": True, "list": [], "dict": {}}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def declared_hosts():
    """Yield a name and the variables of each host that an example describes."""
    for name, block in BLOCKS.items():
        if isinstance(block, dict) and "valkey" in block:
            for number, own in enumerate(block["valkey"]["hosts"].values()):
                yield f"{name}-{number}", {**block["valkey"].get("vars", {}), **(own or {})}
        elif isinstance(block, dict):
            yield name, block
    for path in ROOT.glob("examples/*/group_vars/*.yml"):
        yield f"example-{path.parent.parent.name}", yaml.safe_load(path.read_text())


def provide_files(inventory):
    """Put the certificates, keys and task files that the examples name beside the inventory."""
    root = customer.root(inventory / "made", "Root")
    issuer = root.authority("Valkey")
    pairs = {
        **dict.fromkeys(("root", "pki/root", "pki/applications-root", "pki/east-root", "pki/west-root"), root),
        "pki/valkey-ca": issuer,
        "pki/node1": issuer.leaf("192.0.2.11", purposes=[SERVER]),
        "pki/outbound": issuer.leaf(purposes=[CLIENT]),
    }
    (inventory / "pki").mkdir()
    for name, pair in pairs.items():
        shutil.copy(pair.cert, inventory / f"{name}.crt")
        shutil.copy(pair.key, inventory / f"{name}.key")
    shutil.copytree(ROOT / "examples/acme/tasks", inventory / "tasks")
    (inventory / "tasks/reload.yml").write_text("[]")


def test_every_block_of_variables_gives_a_spec(tmp_path):
    provide_files(tmp_path)
    examples = {**dict(declared_hosts()), "control": {"valkey_tls_port": "not a port"}}
    groups = {
        "examples": {"hosts": examples},
        "valkey": {"hosts": dict.fromkeys([*examples, "node1", "node2", "node3"])},
        "others": {"hosts": {"ca1": None}},
        "sentinels": {"hosts": dict.fromkeys(["node1", "node2", "node3"])},
    }
    for name, variables in examples.items():
        groups.setdefault(variables.get("valkey_fleet_name", "valkey"), {"hosts": {}})["hosts"][name] = None
    vaulted = {name: f"the long value of {name}" for name in re.findall(r"\bvault_\w+", json.dumps(examples))}
    tasks = [
        # A skipped import still loads every role's defaults. Run, it would take the examples for one fleet.
        {"import_role": {"name": f"{PREFIX}valkey_fleet", "tasks_from": "run"}, "when": False},
        {f"{PREFIX}valkey_spec": {}, "register": "reading"},
        {"debug": {"msg": "VERDICT {{ inventory_hostname }} {{ reading.errors | join(' ') }} END"}},
    ]
    play = {"hosts": "examples", "connection": "local", "gather_facts": False, "vars": vaulted, "tasks": tasks}
    (tmp_path / "hosts.yml").write_text(yaml.safe_dump(groups))
    (tmp_path / "play.yml").write_text(yaml.safe_dump([play]))

    done = run_playbook(tmp_path, "-i", "hosts.yml", "play.yml")

    assert done.returncode == 0, done.stdout
    verdicts = dict(re.findall(r"VERDICT (\S+) (.*) END", done.stdout))
    assert set(verdicts) == set(examples)
    assert "valkey_tls_port" in verdicts.pop("control")
    assert {name: errors for name, errors in verdicts.items() if errors} == {}


def calls(tasks):
    """Yield the name and options of each use of one of the collection's modules."""
    for task in tasks:
        yield from calls(task.get("block", []) + task.get("tasks", []))
        yield from ((key.removeprefix(PREFIX), options) for key, options in task.items() if key.startswith(PREFIX))


def without_templates(options, spec):
    """Return the options with a value of the right type in place of each template."""
    plain = {}
    for name, value in options.items():
        option = spec.get(name, {})
        if isinstance(value, str) and "{{" in value:
            plain[name] = STAND_INS.get(option.get("type"), value)
        elif "options" in option and isinstance(value, list):
            plain[name] = [without_templates(item, option["options"]) for item in value]
        else:
            plain[name] = without_templates(value, option["options"]) if "options" in option else value
    return plain


@pytest.mark.parametrize("source", TASKS)
def test_every_task_passes_its_modules_argument_spec(source):
    found = list(calls(TASKS[source]))
    assert found
    for name, options in found:
        with mock.patch.object(MODULES[name], "run_module") as run_module:
            MODULES[name].main()
        (_action, spec), constraints = run_module.call_args
        constraints.pop("withheld", None)
        result = ArgumentSpecValidator(spec, **constraints).validate(without_templates(options, spec))
        assert result.error_messages == [], name


@each_page
def test_every_name_exists(page):
    text = page.read_text()
    playbooks = {path.stem for path in ROOT.glob("playbooks/*.yml")}
    assert set(re.findall(r"keyfleet\.valkey\.(\w+)", text)) <= {*playbooks, *MODULES, *ROLES}
    assert set(re.findall(r"\bvalkey_\w+", text)) <= {*VARIABLES, *EXCHANGED, *MODULES, *ROLES}

    targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.M)
    assert set(re.findall(r"(?:^|`|; )make ([a-z-]+)(?=`| {2}| [A-Z]+=| removes|$)", text, re.M)) <= set(targets)

    sources = "".join(path.read_text() for top in ("tests", "molecule") for path in ROOT.glob(f"{top}/*/test_*.py"))
    assert set(re.findall(r"`(test_\w+)`", text)) <= set(re.findall(r"^def (test_\w+)", sources, re.M))

    paths = re.findall(r"`((?:examples|molecule|playbooks|plugins|roles|tests|tools)/[\w./*]*)`", text)
    assert [path for path in paths if not any(ROOT.glob(path))] == []


@each_page
def test_every_relative_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], path


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
