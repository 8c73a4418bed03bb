"""In an AWX job, a message names what can be done in AWX."""

import ast
import re

import pytest

from ansible_collections.keyfleet.valkey.plugins.plugin_utils._executor.awx_wording import Job
from tools.collection import ROOT


@pytest.mark.parametrize(
    ("template", "message", "expected"),
    [
        (
            "eu: prod: rotate_ca",
            "Or add -e valkey_tls_disconnect=true.",
            "Or add the answer yes to 'Cut off clients that have not moved?' for the template 'eu: prod: rotate_ca'.",
        ),
        (
            "valkey: renew",
            "with -e valkey_acl_disconnect=true",
            "with the answer yes to 'Close connections that may have logged in with the old password?' for the "
            "template 'valkey: site'",
        ),
        (
            "valkey: renew",
            "Run once with --limit on it and -e valkey_acl_allow_cutover=true. Then",
            "Run once with the template's limit on it and valkey_acl_allow_cutover: true in keyfleet_template_vars for "
            "the template 'valkey: renew'. Then",
        ),
        (
            "valkey: my_certificate",
            "Or run revoke with -e valkey_acl_username=spiffe://a.b/c -e valkey_step=abort.",
            "Or run the template 'valkey: readmit' with the answer spiffe://a.b/c to 'User'.",
        ),
        ("valkey: site", "run revoke with -e valkey_step=abort.", "run the template 'valkey: readmit'."),
        ("Our own", "run revoke with -e valkey_step=abort.", "run revoke with the extra variable valkey_step: abort."),
        (
            None,
            "/runner/project/store, /runner/inventory/a.crt, /srv/runner/project, /runner/projects",
            "<project>/store, <the job's temporary directory>/a.crt, /srv/runner/project, /runner/projects",
        ),
    ],
)
def test_flags_and_paths_are_reworded(template, message, expected):
    assert Job(template, "/runner/inventory").reword(message) == expected


def test_only_messages_are_reworded():
    path, job = "/runner/project/a", Job(None, "/runner/inventory")
    result = {"directory": path, "warnings": [path], "actions": [{"data": path, "lines": [path]}], "failure": None}
    assert job.reword_result(result) == {
        **result,
        "warnings": ["<project>/a"],
        "actions": [{"data": path, "lines": ["<project>/a"]}],
    }


def texts_in(node):
    """Yield each text of the code, with X for what is put into it."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values)
    elif isinstance(node, ast.Constant):
        yield str(node.value)
    else:
        for child in ast.iter_child_nodes(node):
            yield from texts_in(child)


def test_no_message_of_the_collection_keeps_a_flag():
    flag = re.compile(r"(?<!\S)(-e \w+=|--(limit|extra-vars))")
    files = [path for path in ROOT.glob("plugins/*_utils/**/*.py") if path.name != "awx_wording.py"]
    advice = [text for path in files for text in texts_in(ast.parse(path.read_text())) if flag.search(text)]
    assert len(advice) > 10
    assert [text for text in advice if flag.search(Job("valkey: site", None).reword(text))] == []
