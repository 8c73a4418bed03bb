"""Settings as people type them."""

import pytest
import yaml

from ansible_collections.keyfleet.valkey.plugins.module_utils._config.declared import parse_content, parse_settings
from ansible_collections.keyfleet.valkey.plugins.module_utils._errors import KeyfleetError


@pytest.mark.parametrize(
    ("typed", "name", "value"),
    [
        ("AppendOnly: true", "appendonly", "yes"),
        ("appendonly: 'False'", "appendonly", "no"),
        ("appendfsync: no", "appendfsync", "no"),
        ("tls_auth_clients_user: Off", "tls-auth-clients-user", "off"),
        ("repl-diskless-load: off", "repl-diskless-load", "disabled"),
        ("unixsocketperm: 0770", "unixsocketperm", "770"),
        ("unixsocketperm: 770", "unixsocketperm", "770"),
        ("save: ''", "save", ""),
        ("save: '\"\"'", "save", ""),
        ("save: []", "save", ""),
        ("save: off", "save", ""),
        ("save: [900 1, [300, 10]]", "save", "900 1 300 10"),
        ("tls-ciphers: [A, B]", "tls-ciphers", "A:B"),
        ("maxmemory: 1073741824.0", "maxmemory", "1073741824"),
        ("masterauth: ' Off '", "primaryauth", " Off "),
        ("min-slaves-to-write: 1", "min-replicas-to-write", "1"),
        ("search.Reader_threads: 2", "search.reader_threads", "2"),
        ("timeout:", "timeout", None),
    ],
)
def test_yaml_forms(typed, name, value):
    assert parse_settings(yaml.safe_load(typed)) == {name: value}


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("user: app on >canary", "valkey_acl_user"),
        ("slaveof: canary 6379", "failover"),
        ("include: canary", "lineinfile"),
        ("requirepass: ''", "everybody"),
        ("requirepass: 0123", "in quotes"),
        ("requirepass: yes", "in quotes"),
        ("requirepass: [canary]", "single value"),
        ('requirepass: "canary\\0"', "NUL"),
        ("{requirepass canary}", "missing colon"),
        ("{masterauth: canary, primaryauth: b}", "another spelling"),
        ("maxmemory: 1.5gb", "1536mb"),
        ("maxmemory-policy: no", "noeviction"),
        ("maxclients: 1000000000", "from 1 to"),
        ("port: 65536", "to 65535"),
        ("unixsocketperm: 0070", "octal or decimal"),
        ("save: 900", "pairs"),
        ("dir: ./", "absolute"),
        ("client-output-buffer-limit: {pubsub: 1 1 1}", "pubsub 32mb"),
    ],
)
def test_refusals_name_the_way_out_and_no_value(typed, message):
    with pytest.raises(KeyfleetError, match=message) as error:
        parse_settings(yaml.safe_load(typed))
    assert "canary" not in str(error.value)


def test_content_counts_repeated_lines_as_the_server_does():
    text = "\ufeff# it's\r\nsave 1 1\r\nsave ''\r\nsave 2 2\nSAVE 3 3\nhz 1\n\thz 2\nmasterauth 'a b'\nappendonly True"
    assert parse_content(text) == {"save": "2 2 3 3", "hz": "2", "primaryauth": "a b", "appendonly": "yes"}


@pytest.mark.parametrize(
    "line", ["canary", "requirepass canary # old", "requirepass 'canary", "user a >canary", "hz x"]
)
def test_bad_content_is_named_by_line(line):
    with pytest.raises(KeyfleetError, match="content, line 2") as error:
        parse_content(f"hz 1\n{line}\n")
    assert "canary" not in str(error.value)
