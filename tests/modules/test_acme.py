"""The ACME example, against Pebble."""

import re

import pytest
import yaml

from tests.support.signers import Pebble
from tests.support.signing import make_request, ping, run_signer
from tools.collection import ROOT


@pytest.mark.long
def test_hosts_that_share_an_account_prove_their_names_and_serve_the_certificates(work, make_server):
    with Pebble(work / "pebble") as pebble:
        requests = [
            make_request(work, "one", names=["one.test", "127.0.0.1"]),
            make_request(work, "two", names=["two.test"]),
            make_request(work, "unserved", names=["unserved.test"]),
            make_request(work, "app", "client"),
        ]
        hosts = {request["name"]: {**pebble.variables, "valkey_tls_request": request} for request in requests}
        hosts["unserved"]["acme_webroot"] = str(work / "elsewhere")
        output = run_signer(work, pebble.variables["valkey_tls_sign_tasks"], hosts)

    assert {path.stem for path in work.glob("*.crt")} == {"one", "two"}, output[-6000:]
    assert re.search(r"ERROR.*dns:unserved\.test", output)
    assert "Get client certificates from another CA" in output
    assert [line for line in pebble.variables["acme_account_key"].splitlines()[1:-1] if line in output] == []
    assert list(work.glob("**/acme-challenge/*")) == []
    assert ping(make_server, work, pebble.root, "one", "two") == "PONG"

    example = yaml.safe_load((ROOT / "examples/acme/group_vars/valkey.yml").read_text())
    assert set(example) == set(pebble.variables)
