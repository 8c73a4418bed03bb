"""Whatever the collection stores has a fixture in tests/formats, and no fixture changes."""

import ast
import hashlib
import itertools
import json
import re

import pytest

from tests.support.formats import FORMATS
from tools.collection import ROOT

SOURCES = {
    str(path.relative_to(ROOT)): path.read_text()
    for pattern in ("plugins/**/*.py", "roles/**/*.yml", "roles/**/*.j2", "playbooks/*.yml")
    for path in ROOT.glob(pattern)
}
WRITERS = {
    "plugins/module_utils/_backup/manifest.py": ["backup.json"],
    "plugins/module_utils/_backup/marks.py": ["last-backup.json", "restore.json"],
    "plugins/module_utils/_config/material.py": [".tls-loaded"],
    "plugins/module_utils/_membership/priority.py": ["priority.json"],
    "plugins/module_utils/_store/removed.py": ["removed-hosts.json"],
    "plugins/module_utils/_node/operator.py": ["operator.overlap.json"],
    "plugins/module_utils/_node/record.py": ["node.json"],
    "plugins/module_utils/_pki/clients.py": ["clients.json", "revoked-clients.json"],
    "plugins/module_utils/_delivery/connection.py": ["valkey.json"],
    "plugins/module_utils/_delivery/files.py": ["restart.json"],
    "plugins/module_utils/_firewall/installation.py": ["firewall.json"],
    "plugins/module_utils/_pki/manifest.py": ["manifest.json"],
    "plugins/module_utils/_acl/overlaps.py": ["overlaps.json"],
    "plugins/module_utils/_acl/revocations.py": ["revoked.json"],
    "plugins/module_utils/_store/store.py": ["ca.json", "secrets.json"],
    "plugins/plugin_utils/_audit/report.py": ["audit.json"],
    "plugins/plugin_utils/_resources/service.py": ["hand-back.json"],
}
NAMES = {name for names in WRITERS.values() for name in names}
NEVER_WRITTEN = {(3, "secrets.json")}


def formats_written(source):
    """Return the number in each call of encode_document, and in each object that is given a format by hand."""
    text = SOURCES[source]
    words = re.findall(r"""\bformat["']: (\d+|_?[A-Z_]+)\b""", text)
    if source.endswith(".py"):
        calls = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)]
        given = [call.args[1] for call in calls if ast.unparse(call.func).endswith("encode_document")]
        given = [one for each in given for one in ([each.body, each.orelse] if isinstance(each, ast.IfExp) else [each])]
        words += re.findall(r"^(\w+) = \d+$", text, re.M) if "_format_of(" in text else []
        # A number that is looked up in a stored document is not a new one.
        words += [ast.unparse(each) for each in given if not isinstance(each, ast.Call)]
    return [int(word if word.isdigit() else re.search(rf"^{word} = (\d+)$", text, re.M)[1]) for word in words]


def test_every_file_and_format_that_is_written_has_a_fixture():
    written = {source: numbers for source in SOURCES if (numbers := formats_written(source))}
    assert set(written) == set(WRITERS), "add the file to tests/formats, to its tests and to WRITERS"
    for source, numbers in written.items():
        for number, name in set(itertools.product(numbers, WRITERS[source])) - NEVER_WRITTEN:
            kept = {json.loads(path.read_text())["format"] for path in FORMATS.glob(f"{number}/**/*{name}")}
            assert kept == {number}, f"tests/formats/{number} needs a {name}"


def test_the_code_and_the_manual_name_no_other_file():
    table = re.search(r"^## Stored formats$(.*?)^## ", (ROOT / "docs/architecture.md").read_text(), re.M | re.S)[1]
    assert set(re.findall(r"^\| `(?:\.<config file>)?([^`]+)`", table, re.M)) == NAMES
    assert {name for text in SOURCES.values() for name in re.findall(r"""["/](\w[\w.-]*\.json)["']""", text)} <= NAMES


@pytest.mark.parametrize("directory", sorted(FORMATS.glob("[0-9]*")), ids=lambda directory: directory.name)
def test_no_fixture_was_edited_or_lost(directory):
    files = [path for path in directory.rglob("*") if path.is_file() and path.name != "SHA256SUMS"]
    found = {f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(directory)}" for path in files}
    assert found == set((directory / "SHA256SUMS").read_text().splitlines())
