"""What docs/architecture.md says about the tree's shape and about the promises' tests."""

import ast
import importlib
import re

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.actions import Action
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._model.platforms import PLATFORMS
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._resources.service import Install
from tests.support.tagged import PACKAGE, tagged_classes
from tools.collection import ROOT

PLUGINS = ROOT / "plugins"
# From the bottom up. A package imports only from those before it.
ORDER = {
    "module_utils": """payload errors servers clock crypto limits reading lock detached throwaway files programs
        packages systemd processes selinux handshake login wire waiting entry route connection config contact acl
        rotation store pki vault revocation replication sentinel cluster slots transport node modules firewall
        membership calls inspection upgrade delivery backup audit access apply apply_any""",
    "plugin_utils": """action wording model topology inventory resources transport validation backup audit access
        operations executor""",
}
LAYERS = [f"{top}/_{name}" for top, names in ORDER.items() for name in names.split()]
# The files that lower packages import too.
SHARED = {
    *(f"module_utils/_config/{name}" for name in ("document", "stored")),
    "module_utils/_pki/checks",
    "module_utils/_node/record",
}


def imports():
    """Yield each file below module_utils and plugin_utils with each of the collection's files that it imports."""
    for path in PLUGINS.glob("*_utils/**/*.py"):
        parts = path.relative_to(PLUGINS).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = "/".join([*parts[: -node.level], *filter(None, (node.module or "").split("."))])
                targets = [f"{base}/{each.name}" for each in node.names] if (PLUGINS / base).is_dir() else [base]
                yield from (("/".join(parts), target) for target in targets)


def layer(name):
    package = "/".join(name.split("/")[:2])
    assert package in LAYERS, f"give {package} its place in ORDER"
    return LAYERS.index(package)


def test_imports_flow_one_way():
    upward = [(source, target) for source, target in imports() if layer(target) > layer(source)]
    assert [(source, target) for source, target in upward if target not in SHARED] == []
    assert {target for _source, target in upward} == SHARED
    assert [source for source, target in upward if source.split("/")[0] != target.split("/")[0]] == []


def test_only_the_entry_knows_ansible_module():
    knowing = [path for path in PLUGINS.glob("module*/**/*.py") if "ansible.module_utils.basic" in path.read_text()]
    assert knowing == [PLUGINS / "module_utils/_entry.py"]


def test_nothing_waits_for_a_handler():
    files = [*ROOT.glob("roles/**/*.yml"), *ROOT.glob("playbooks/*.yml")]
    assert [path for path in files if re.search(r"^[ -]*(notify|handlers):", path.read_text(), re.M)] == []


def test_every_kind_of_action_has_its_task_file_and_the_reverse():
    kinds = {cls.do for cls in tagged_classes() if issubclass(cls, Action) and cls not in (Action, Install)}
    kinds |= {Install((), each.manager, (), ()).item()["do"] for each in PLATFORMS}
    assert kinds == {path.stem for path in ROOT.glob("roles/valkey_fleet/tasks/do/*")}


def test_every_playbook_and_role_names_an_operation_and_the_reverse():
    named = {}
    for path in (*ROOT.glob("playbooks/[!_]*.yml"), *ROOT.glob("roles/*/tasks/main.yml")):
        (named[path],) = re.findall(r"__valkey_operation: (\w+)", path.read_text())
    assert [path for path, name in named.items() if path.parent.name == "playbooks" and name != path.stem] == []
    assert set(named.values()) == {path.stem for path in PLUGINS.glob("plugin_utils/_operations/*.py")}
    for name in set(named.values()):
        assert callable(importlib.import_module(f"{PACKAGE}._operations.{name}").plan)


def short_tests():
    """Yield the names of the tests that make test runs."""
    scenarios = re.search(r"^SCENARIO \?= (.*)", (ROOT / "Makefile").read_text(), re.M)[1].split()
    for directory in ("tests/unit", "tests/modules", *(f"molecule/{name}" for name in scenarios)):
        for path in ROOT.glob(f"{directory}/test_*.py"):
            text = path.read_text()
            if not re.search(r"^pytestmark = .*\blong\b", text, re.M):
                functions = [node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)]
                yield from (
                    each.name for each in functions if "pytest.mark.long" not in map(ast.unparse, each.decorator_list)
                )


def test_every_promise_names_tests_that_make_test_runs():
    rows = re.findall(r"^\| (\d+)\. .* \| (`test_.*) \|$", (ROOT / "docs/architecture.md").read_text(), re.M)
    assert {int(number) for number, _tests in rows} == set(range(1, 13))
    assert {name for _number, tests in rows for name in re.findall(r"test_\w+", tests)} - set(short_tests()) == set()
