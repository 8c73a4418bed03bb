"""What a released playbook, inventory or AWX set-up can name is still there, unchanged."""

import shutil

import pytest

from tools.collection import ROOT
from tools.public_names import INTERNAL_MODULES, RECORD, find_breaks, list_names

RELEASED = RECORD.read_text().splitlines()
VAULT, USER = "plugins/modules/valkey_tls_vault.py", "roles/valkey_acl/meta/argument_specs.yml"
OPTION = "\n  extra:\n    type: dict\n"
REQUIRED = "    required: true\n"
SUBOPTION = "    suboptions: {inner: {type: str, required: true}}\n"


def test_every_released_name_is_kept():
    assert find_breaks(RELEASED, list_names(ROOT)) == []


def test_the_internal_modules_are_not_public():
    assert [line for line in list_names(ROOT) if INTERNAL_MODULES & set(line.split())] == []


def test_the_record_is_sorted_and_has_each_name_once():
    assert sorted(RELEASED) == RELEASED
    assert len({line.partition(": ")[0] for line in RELEASED}) == len(RELEASED)


@pytest.fixture
def tree(tmp_path):
    for part in ("awx", "docs", "meta", "playbooks", "plugins", "roles"):
        shutil.copytree(ROOT / part, tmp_path / part)
    shutil.copy(ROOT / "galaxy.yml", tmp_path)
    return tmp_path


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_each_kind_of_break_is_named(tree):
    (tree / "playbooks/restart.yml").unlink()
    replace(tree / VAULT, "default: pki", "default: other")
    replace(tree / VAULT, "choices: [cn, uri]", "choices: [cn]")
    replace(tree / VAULT, "\ncertificate:", "\nchain:")
    replace(tree / VAULT, "\noptions:\n", f"\noptions:{OPTION}{REQUIRED}")
    replace(tree / USER, " sentinel_discovery:", " discovery:")
    replace(tree / USER, "          profile:\n", "          team: {required: true}\n          profile:\n")
    replace(tree / "meta/runtime.yml", "    - valkey_info\n", "")
    replace(tree / "awx/settings.yml", "max_hours: 12", "max_hours: 1")
    for path in tree.glob("plugins/plugin_utils/**/*.py"):
        text = path.read_text().replace('"node-skipped"', '"skipped"').replace('"probe": "+ping"', '"ping": "+ping"')
        path.write_text(text.replace('"unmanaged"', '"left"'))

    assert set(find_breaks(RELEASED, list_names(tree))) == {
        "playbook restart is gone",
        """module valkey_tls_vault option mount changed from 'type=str default="pki"' to 'type=str default="other"'""",
        "module valkey_tls_vault option login_kind choice uri is gone",
        "module valkey_tls_vault return certificate is gone",
        "module valkey_tls_vault option extra is new and required",
        "role valkey_acl variable valkey_acl_users.sentinel_discovery is gone",
        "role valkey_acl variable valkey_acl_users.team is new and required",
        "role valkey_acl variable valkey_acl_default_user choice unmanaged is gone",
        "action_group valkey module valkey_info is gone",
        "awx setting keyfleet_login_max_hours changed from 'default=12' to 'default=1'",
        "audit finding node-skipped is gone",
        "profile probe grants +ping is gone",
    }


def test_additions_break_nothing(tree):
    shutil.copy(tree / VAULT, tree / "plugins/modules/valkey_new.py")
    replace(tree / VAULT, "choices: [cn, uri]", "choices: [cn, email, uri]")
    replace(tree / VAULT, "\noptions:\n", f"\noptions:{OPTION}{SUBOPTION}")
    names = list_names(tree)
    assert "module valkey_tls_vault option extra.inner: type=str required=true" in names
    assert "module valkey_new option url: type=str required=true" in names
    assert find_breaks(RELEASED, names) == []
