"""Writes docs/variables.md from the roles' argument specs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from tools.collection import ROOT

PAGE = ROOT / "docs" / "variables.md"
ROLES = (
    "valkey_fleet",
    "valkey_server",
    "valkey_tls",
    "valkey_acl",
    "valkey_topology",
    "valkey_firewall",
    "valkey_client",
)
COMPUTED = "Default: "
"""Starts the paragraph of a description that stands for a default which depends on other values."""

_WRITERS = "`issue_client`, `rotate_password`, `audit`, `access`, `backup`, `restore`"
PLAYBOOK_INPUTS = {
    "valkey_target": ("all", "`valkey`", "The hosts to run on, as a pattern. Matching no host is a failure."),
    "valkey_step": (
        "`rotate_password`, `rotate_ca`, `enable_tls`, `revoke`",
        "`status`",
        "One of `status`, `add`, `switch`, `remove`, `abort` and `all`. For `revoke`, only `abort`, which lets a "
        "certificate user in again.",
    ),
    "valkey_acl_username": (
        "`rotate_password`, `revoke`, `issue_client`",
        "none",
        "The user to act on. For `issue_client` it is optional, and names the certificate and its directory. "
        "Beside a certificate to revoke, it is the user whose connections are closed.",
    ),
    "valkey_acl_disconnect": (
        "`rotate_password`, `site`",
        "`false`",
        "Close the connections that may have logged in with a password that is being removed, or as a `default` that "
        "is being locked.",
    ),
    "valkey_acl_only_due": (
        "`rotate_password`",
        "`false`",
        "With the step `all`, rotate only the passwords that are past `valkey_acl_max_password_days`.",
    ),
    "valkey_tls_disconnect": (
        "`rotate_ca`, `enable_tls`",
        "`false`",
        "Consent to cutting off clients that have not moved, and close their connections.",
    ),
    "valkey_fleet_new_store": (
        "`rotate_ca`",
        "`false`",
        "Consent to making a new CA in a new store, for a fleet whose store is lost or that never had one.",
    ),
    "valkey_client_csr": (
        "`issue_client`",
        "none",
        "A signing request, as a path on the controller or as text. Only its key is used, and none is written.",
    ),
    "valkey_client_hours": ("`issue_client`", "`valkey_tls_client_days`", "The certificate's lifetime, in hours."),
    "valkey_client_pkcs12_passphrase": ("`issue_client`", "none", "Also write `client.p12`, under this passphrase."),
    "valkey_client_login": ("`issue_client`", "`false`", "Refuse unless the user is a `certificate_only` one."),
    "valkey_client_revocable": (
        "`issue_client`",
        "`valkey_tls_revocable_clients`",
        "With `false`, issue an ordinary certificate, for a library that sends only a file's first.",
    ),
    "valkey_client_name": (
        "`issue_client`, `revoke`",
        "none",
        "A name for the certificate and its directory, in place of the user's. `revoke` takes all that have the name.",
    ),
    "valkey_client_serial": ("`revoke`", "none", "The serial number of a certificate to revoke, in hexadecimal."),
    "valkey_client_cert": ("`revoke`", "none", "A certificate to revoke, as a path on the controller or as text."),
    "valkey_audit_fail_on": ("`audit`", "`error`", "The severity that fails the run: `error`, `warning` or `never`."),
    "valkey_audit_warn_days": ("`audit`", "`30`", "Warn of what expires within this many days."),
    "valkey_audit_metrics_file": ("`audit`", "none", "Also write metrics for Prometheus to this file."),
    "valkey_access_sample_seconds": ("`access`", "`0`", "Watch the traffic for this long, and propose rules for it."),
    "valkey_member": (
        "`switchover`, `remove_node`",
        "none",
        "The hosts or groups to act on. `remove_node` also takes the address or id by which members list a host.",
    ),
    "valkey_successor": ("`switchover`, `remove_node`", "any that is in sync", "The replicas that are to take over."),
    "valkey_fleet_readmit": ("`site`", "none", "Hosts that `remove_node` has removed, and that are to join again."),
    "valkey_backup_recipients": ("`backup`", "none", "Public keys of `age`, for which the nodes encrypt a backup."),
    "valkey_backup_keep": ("`backup`", "`7`", "How many earlier backups stay beside a new one."),
    "valkey_backup_from": ("`restore`", "none", "A backup's name in `valkey_output_dir`, or with a `/` its directory."),
    "valkey_backup_identity": (
        "`restore`",
        "none",
        "The private key of one recipient, as text or as a path on the controller. The file may be vaulted.",
    ),
    "valkey_backup_staging_dir": (
        "`backup`, `restore`",
        "`/var/tmp`",
        "Where a snapshot waits for its transfer, on the nodes and with `valkey_output_become` on that host.",
    ),
    "valkey_backup_max_age_hours": ("`audit`", "none", "Warn unless there is a backup that is younger."),
    "valkey_output_dir": (
        _WRITERS,
        "`.valkey/<fleet name>.clients/<user>`; for `audit` and `access`, `.valkey/<fleet name>.audit`; "
        "for `backup` and `restore`, `.valkey/<fleet name>.backups`",
        "Where `ca.crt`, `client.crt` and `client.key`, reports or backups go; if it is given, also a new password, as "
        "`<user>.password`. A relative path starts at the inventory's directory, or on another host at the home "
        "directory. Punctuation in a user's name is replaced in these paths.",
    ),
    "valkey_output_host": (_WRITERS, "the controller", "The inventory host on which those files are written."),
    "valkey_output_become": (_WRITERS, "`false`", "Use `become` to write there."),
    "valkey_output_owner": ("`issue_client`, `backup`", "the account that writes", "The owner of the files."),
    "valkey_output_group": (
        "`issue_client`, `backup`",
        "that account's",
        "Their group. Only the owner may read a key or a backup.",
    ),
}

_INTRODUCTION = """\
<!-- Generated by `make docs` from roles/*/meta/argument_specs.yml and tools/reference.py. -->
# Variables

Set these in the inventory, as in `group_vars/valkey.yml`. All are checked before any host is contacted, and a
misspelt name is refused with a suggestion.

Choices take any letter case. Booleans, numbers, lists and mappings also take their text form, as `-e` and AWX surveys
give it: `valkey_tls_sans=a.example.com,b.example.com`. A text given for a list of passwords is one password, unless it
is a JSON list. Mark a value that holds `{{`, `{%` or `{#` with `!unsafe`.

A value counts as you typed it, with or without quotes: `name: 0042` is the user `0042`, `timeout: 0300` is 300, and a
password may look like a date. Where a number is wanted, `1_000` and `0x10` are numbers and `1:30` is refused. Use
quotes for a text that YAML reads as a boolean (`no`), for a password of digits alone, and for a value like `0042` that
is in `-e '{...}'` or that a template computes with or joins to other text. The names of the fleet, its store, an
instance and a Sentinel set, and the store's passphrases, count as YAML reads them: without quotes,
`valkey_server_instance: 01` is the instance `1`. Before ansible-core 2.19,
[more values need quotes](platforms.md#before-ansible-core-219).

`"{{ x | default(omit) }}"` leaves a variable at its default, and drops a key or a list item.

A value may use facts, as in `maxmemory: "{{ ansible_memtotal_mb // 2 }}mb"`, also through other variables or
`hostvars`. The run then gathers them before it checks the variables, from every host whose facts the value may use,
even outside `--limit`. Any `ansible_*` name counts as a fact, except for Ansible's special and connection variables.

An absent or unreachable host has no facts, and a run goes on without that host. If another host's value needs them and
has no `default(...)`, the run is refused. But `revoke`, `audit` and `issue_client` take that value as not set and say
so, unless it is required, a playbook input, `valkey_server_instance` or a variable of the role `valkey_fleet`.

The roles check their variables themselves, because Ansible's own check can print a password when it fails. So
`ansible-doc -t role` lists the variables under the entry point `variables`, which is not meant to be run.
"""


def read_spec(role: str) -> dict[str, Any]:
    """Return the spec of a role's main entry point."""
    text = (ROOT / "roles" / role / "meta" / "argument_specs.yml").read_text()
    return dict(yaml.safe_load(text)["argument_specs"]["variables"])


def paragraphs(option: Mapping[str, Any]) -> list[str]:
    description = option["description"]
    return [description] if isinstance(description, str) else list(description)


def render() -> str:
    lines = [_INTRODUCTION]
    for role in ROLES:
        spec = read_spec(role)
        lines += [f"## {role}\n", f"{spec['short_description']}.\n", *_table("Variable", spec["options"])]
        for name, option in spec["options"].items():
            if "options" in option:
                lines += [f"### An entry of {name}\n", *_table("Key", option["options"])]
    lines += ["## Playbook inputs\n", "Give these with `-e`.\n", _row("Variable", "Playbooks", "Default", "Meaning")]
    lines += ["|---|---|---|---|", *(_row(f"`{name}`", *cells) for name, cells in PLAYBOOK_INPUTS.items())]
    return "\n".join(lines) + "\n"


def _table(heading: str, options: Mapping[str, Any]) -> Iterator[str]:
    yield from (_row(heading, "Default", "Meaning"), "|---|---|---|")
    for name, option in options.items():
        meaning = " ".join(text for text in paragraphs(option) if not text.startswith(COMPUTED))
        yield _row(f"`{name}`", _default(option), meaning)
    yield ""


def _default(option: Mapping[str, Any]) -> str:
    if "default" in option:
        value = option["default"]
        return f"`{value if isinstance(value, str) else json.dumps(value)}`"
    computed = (text.removeprefix(COMPUTED) for text in paragraphs(option) if text.startswith(COMPUTED))
    return next(computed, "required" if option.get("required") else "none")


def _row(*cells: str) -> str:
    texts = (re.sub(r"\bC\(([^)]*)\)", r"`\1`", cell).replace("|", r"\|") for cell in cells)
    return f"| {' | '.join(texts)} |"


if __name__ == "__main__":
    PAGE.write_text(render())
