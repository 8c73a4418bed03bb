"""valkey_tls_vault and the signer vault, against a real Vault. A web server plays the parts that one Vault cannot."""

import contextlib
import json
import re
import shlex
import shutil
import socket
import ssl
import sys
import time
from datetime import datetime, timedelta, timezone
from email.utils import formatdate
from http.client import HTTPSConnection
from http.server import BaseHTTPRequestHandler

import pytest
from cryptography import x509

from ansible_collections.keyfleet.valkey.plugins.module_utils import _apply_any
from ansible_collections.keyfleet.valkey.plugins.plugin_utils._resources.certificates import Order, vault_call
from tests.support.advice import mended, says
from tests.support.declare import accepted
from tests.support.modules import fail, run
from tests.support.pki import NAMES
from tests.support.playbook import run_playbook
from tests.support.playbooks_in_process import Fleet
from tests.support.servers import free_port
from tests.support.signers import Vault, serving
from tests.support.signing import make_request, ping
from tools.collection import ROOT

MODULE = "valkey_tls_vault"
URI = "spiffe://example.test/reports"
LENIENT = {"key_type": "any", "allow_any_name": True, "require_cn": False}


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    with Vault(tmp_path_factory.mktemp("vault")) as started:
        yield started


@pytest.fixture
def options(vault, work):
    """options(**changes) are those of a run that succeeds, with changes. None removes one."""
    usual = {"url": vault.url, "ca_cert": vault.ca_cert, "token": vault.token, "role": "node", "names": NAMES}
    usual |= {"csr": make_request(work, "node", names=NAMES)["csr"]}
    return lambda **changes: {name: value for name, value in {**usual, **changes}.items() if value is not None}


def chain(result):
    return x509.load_pem_x509_certificates(result["certificate"].encode())


def alternative_names(leaf):
    found = [each.value for each in leaf.extensions if isinstance(each.value, x509.SubjectAlternativeName)]
    return {str(entry.value) for entries in found for entry in entries}


def hours_left(leaf):
    return round((leaf.not_valid_after_utc - datetime.now(timezone.utc)) / timedelta(hours=1))


def listed(vault, path):
    return set(vault.call(path, "LIST")["keys"])


def refusal(**options):
    result = fail(MODULE, **options)
    assert "canary" not in json.dumps(result)
    return result["msg"]


@contextlib.contextmanager
def answering(status, body=b"", **headers):
    """Yield the URL of a server with one answer, and the headers of the requests that it gets."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(self.headers)
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            self.do_POST()

    with serving(Handler) as port:
        yield f"http://127.0.0.1:{port}", seen


def vault_error(status, text, **headers):
    return status, json.dumps({"errors": [text]}).encode(), headers


LOGIN, SIGN, REVOKE = "auth/approle/login", "pki/sign/node", "auth/token/revoke-self"
BEHIND = vault_error(412, "required index state not present")
LIMITED = vault_error(429, "rate limit quota exceeded")
ELECTING = vault_error(500, "local node not active but active cluster node not found")
NO_BACKEND, BAD_GATEWAY, GATEWAY_TIMEOUT = ((status, b"<html>", {}) for status in (503, 502, 504))
DROPPED = (None, b"", {})


@contextlib.contextmanager
def balancer(vault, answers):
    """Yield a URL that gives each path its ``answers`` and then Vault's, and the path and time of each request."""
    seen, left = [], {path: iter(each) for path, each in answers.items()}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            path, request = self.path.removeprefix("/v1/"), self.rfile.read(int(self.headers["Content-Length"]))
            seen.append((path, time.time()))
            status, body, headers = next(left.get(path, iter(())), None) or self.forward(request)
            if status:
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name.replace("_", "-"), value)
                self.end_headers()
                self.wfile.write(body)

        def forward(self, request):
            context = ssl.create_default_context(cafile=vault.ca_cert)
            with contextlib.closing(HTTPSConnection(vault.url.removeprefix("https://"), context=context)) as upstream:
                upstream.request("POST", self.path, request, dict(self.headers))
                response = upstream.getresponse()
                return response.status, response.read(), {}

    with serving(Handler) as port:
        yield f"http://127.0.0.1:{port}", seen


def paths(seen):
    return [path for path, _time in seen]


def test_a_node_gets_its_names_no_common_name_and_the_intermediate(vault, options):
    result = run(MODULE, **options(names=["DNS:Node1", "10.0.0.1", "IP:fd00::1"], days=10, token=vault.token + "\n"))
    leaf, issuer = chain(result)
    assert (leaf.subject.rfc4514_string(), issuer.subject.rfc4514_string()) == ("OU=node", "CN=Vault issuer")
    assert (alternative_names(leaf), hours_left(leaf)) == ({"node1", "10.0.0.1", "fd00::1"}, 240)
    assert result["changed"]
    assert not result.get("warnings")


def test_another_mount_signs_and_a_shortened_lifetime_is_reported(vault, options):
    vault.call("pki-root/roles/short", **LENIENT, max_ttl="5h")
    result = run(MODULE, **options(url=f"{vault.url}/v1/", mount="/pki-root/", role="short", days=90))
    (leaf,) = chain(result)
    assert (leaf.issuer.rfc4514_string(), hours_left(leaf)) == ("CN=Vault root", 5)
    assert len(result["warnings"]) == 1
    assert "longer than permitted" in str(result["warnings"])


@pytest.mark.parametrize(
    ("kind", "login", "subject", "names"),
    [("cn", "reports", "CN=reports,OU=client", set()), ("uri", URI, "OU=client", {URI})],
)
def test_a_login_becomes_the_common_name_or_a_uri(options, work, kind, login, subject, names):
    csr = make_request(work, "app", "client")["csr"]
    leaf = chain(run(MODULE, **options(role="client", csr=csr, names=[], login=login, login_kind=kind, hours=8)))[0]
    assert (leaf.subject.rfc4514_string(), alternative_names(leaf), hours_left(leaf)) == (subject, names, 8)


def test_the_manuals_roles_sign_what_they_should(vault, options, work):
    manual = (ROOT / "docs/signers.md").read_text().replace("\\\n", "")
    for path, *settings in map(shlex.split, re.findall(r"^vault write (.*)", manual, re.M)):
        vault.call(path, **dict(setting.split("=") for setting in settings))
    assert not run(MODULE, **options(role="valkey-node", names=["a.example.com", *NAMES], days=90)).get("warnings")
    client = {"role": "valkey-client", "names": [], "csr": make_request(work, "app", "client")["csr"]}
    for kind, login in ((None, None), ("cn", "reports"), ("uri", "spiffe://example.com/reports")):
        leaf = chain(run(MODULE, **options(**client, login=login, login_kind=kind)))[0]
        assert list(leaf.extensions.get_extension_for_class(x509.ExtendedKeyUsage).value) == [x509.OID_CLIENT_AUTH]
    assert "not allowed" in refusal(**options(**client, login="admin", login_kind="cn"))


@pytest.mark.parametrize(
    ("names", "common_name"), [(["10.0.0.1", "node1"], "node1"), (["10.0.0.1"], "10.0.0.1"), ([], "keyfleet-client")]
)
def test_a_role_that_demands_a_common_name_gets_one(vault, options, work, names, common_name):
    vault.call("pki/roles/usual", key_type="any", allow_any_name=True)
    result = run(MODULE, **options(role="usual", names=names, csr=make_request(work, "one", names=names)["csr"]))
    leaf = chain(result)[0]
    assert (leaf.subject.rfc4514_string(), alternative_names(leaf)) == (f"CN={common_name}", set(names))
    assert ("require_cn=false" in str(result.get("warnings"))) == bool(names)


@pytest.mark.parametrize(
    ("role", "changes", "advice"),
    [
        ({}, {"role": "absent"}, "Name one of the mount's roles"),
        ({}, {"mount": "absent"}, "no PKI engine is there"),
        ({}, {"mount": "not/granted"}, 'grants "update" on "not/granted/sign/tried"'),
        ({}, {"token": "canary-expired"}, "token is still valid"),
        ({}, {"token": None, "role_id": "canary-a", "secret_id": "canary-b"}, "get a new secret_id"),
        ({}, {"token": None, "role_id": "canary-a", "secret_id": "canary-b", "approle_mount": "x"}, "approle_mount"),
        ({}, {"days": 2000}, "Ask for a shorter lifetime"),
        ({}, {"names": ["other"]}, "use_csr_sans=false"),
        ({"allowed_uri_sans": "*"}, {"login": URI, "login_kind": "uri"}, "use_csr_sans=false"),
        ({"use_csr_sans": False}, {"login": URI, "login_kind": "uri"}, "allowed_uri_sans"),
        ({"allow_any_name": False, "allow_localhost": False}, {}, "allow_subdomains"),
        ({"allow_any_name": False}, {"login": "reports", "login_kind": "cn"}, "Unless it is a login"),
        ({"allow_ip_sans": False}, {}, "allow_ip_sans=true"),
        ({"key_type": "rsa"}, {}, "key_type=any"),
        ({"key_type": "ec", "key_bits": 384}, {}, "key_type=any"),
        ({}, {"ca_cert": None}, "Name the CA of Vault's listener"),
    ],
)
def test_a_refusal_says_what_to_change(vault, options, role, changes, advice):
    vault.call("pki/roles/tried", **{**LENIENT, **role})
    assert advice in refusal(**options(**{"role": "tried", **changes}))


def test_a_sealed_vault_is_named(vault, options):
    vault.call("sys/seal")
    try:
        assert "Unseal Vault" in refusal(**options())
    finally:
        vault.unseal()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"url": "127.0.0.1:8200"}, "not Vault's address"),
        ({"url": "https://127.0.0.1:port"}, "not Vault's address"),
        ({"url": "https://me:canary@127.0.0.1"}, "not Vault's address"),
        ({"url": "http://vault.invalid"}, "allow_http"),
        ({"role": "../issue/node"}, "no path in Vault"),
        ({"token": "canary one\ncanary two"}, "token is empty, or holds"),
        ({"token": ""}, "token is empty"),
        ({"token": None}, "one of the following is required"),
        ({"csr": "node.csr"}, "holds no signing request"),
        ({"names": ["a,b"]}, "cannot be a name"),
        ({"days": 0}, "days is 0"),
        ({"hours": 0}, "hours is 0"),
        ({"days": 1, "hours": 1}, "mutually exclusive"),
        ({"login": "", "login_kind": "cn"}, "Give both"),
        ({"timeout": 0}, "timeout is 0"),
        ({"retry_timeout": -1}, "retry_timeout is -1"),
        ({"ca_cert": __file__}, "holds no certificate"),
        ({"validate_certs": False}, "ca_cert has no effect"),
    ],
)
def test_bad_options_are_refused_without_contact(options, changes, message):
    assert message in refusal(check=True, **options(**changes))


def test_nothing_is_signed_in_check_mode_or_for_a_request_with_a_login_of_its_own(vault, options, work):
    run(MODULE, **options(ca_cert=None, validate_certs=False))
    before = listed(vault, "pki/certs")
    result = run(MODULE, check=True, **options())
    assert (result["changed"], result["certificate"]) == (True, None)
    run(MODULE, check=True, **options(url="http://vault.invalid", allow_http=True, ca_cert=None))
    assert "CN=admin" in refusal(**options(csr=make_request(work, "app", subject="CN=admin")["csr"]))
    assert f"URI={URI}" in refusal(**options(csr=make_request(work, "app", names=[URI])["csr"]))
    assert listed(vault, "pki/certs") == before


def test_an_approles_token_is_revoked_whether_or_not_it_signs(vault, options):
    before = listed(vault, "auth/token/accessors")
    assert not run(MODULE, **options(token=None, **vault.approle)).get("warnings")
    assert "unknown role" in refusal(**options(token=None, **vault.approle, role="absent"))
    assert listed(vault, "auth/token/accessors") == before


@pytest.mark.parametrize(
    ("setting", "warned"), [({"token_type": "batch"}, False), ({"token_no_default_policy": 1}, True)]
)
def test_a_token_that_cannot_be_revoked_still_signs(vault, options, setting, warned):
    mount = f"other-{warned}"
    vault.call(f"sys/auth/{mount}", type="approle")
    vault.call(f"auth/{mount}/role/one", token_policies=["sign"], **setting)
    login = vault.call(f"auth/{mount}/role/one/role-id", "GET")
    login["secret_id"] = vault.call(f"auth/{mount}/role/one/secret-id")["secret_id"]
    result = run(MODULE, **options(token=None, approle_mount=mount, **login))
    assert ("was not revoked" in str(result.get("warnings"))) == warned


@pytest.mark.parametrize("status", [302, 307])
def test_the_token_goes_to_the_url_alone(vault, options, monkeypatch, status):
    with answering(200) as (other, strays), answering(status, Location=f"{other}/v1/pki") as (url, seen):
        monkeypatch.setenv("http_proxy", other)
        monkeypatch.setenv("no_proxy", "")
        assert f"redirects to '{other}'" in refusal(**options(url=url, ca_cert=None, namespace="team/a"))
    assert [(each["X-Vault-Token"], each["X-Vault-Namespace"]) for each in seen] == [(vault.token, "team/a")]
    assert strays == []


def test_what_is_not_a_vault_is_named(options):
    with answering(502, b"<html>") as (url, _):
        assert "HTTP 502, but not as Vault does" in refusal(**options(url=url, ca_cert=None, retry_timeout=0))
    with answering(200, b"{}") as (url, _):
        assert "no certificate" in refusal(**options(url=url, ca_cert=None))
    assert "Connection refused" in refusal(**options(url=f"https://127.0.0.1:{free_port()}"))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "timed out" in refusal(**options(url=f"https://127.0.0.1:{silent.getsockname()[1]}", timeout=1))


@pytest.mark.parametrize("answer", [BEHIND, LIMITED, ELECTING, NO_BACKEND], ids=lambda answer: answer[0])
def test_every_request_that_vault_turns_away_for_now_is_retried(vault, options, answer):
    before = listed(vault, "auth/token/accessors")
    with balancer(vault, dict.fromkeys((LOGIN, SIGN, REVOKE), (answer,))) as (url, seen):
        result = run(MODULE, **options(url=url, ca_cert=None, token=None, **vault.approle))
    assert (alternative_names(chain(result)[0]), result.get("warnings")) == (set(NAMES), None)
    assert paths(seen) == [LOGIN, LOGIN, SIGN, SIGN, REVOKE, REVOKE]
    assert listed(vault, "auth/token/accessors") == before


@pytest.mark.parametrize("answer", [BAD_GATEWAY, GATEWAY_TIMEOUT, DROPPED], ids=lambda answer: answer[0])
def test_a_lost_answer_repeats_the_signing_but_never_spends_a_secret_id_twice(vault, options, answer):
    with balancer(vault, {LOGIN: [answer], SIGN: [answer]}) as (url, seen):
        assert "may have used up" in refusal(**options(url=url, ca_cert=None, token=None, **vault.approle))
        assert chain(run(MODULE, **options(url=url, ca_cert=None)))
    assert paths(seen) == [LOGIN, SIGN, SIGN]


def test_a_login_whose_answer_was_lost_is_made_again_with_a_new_secret_id(vault, options):
    with balancer(vault, {LOGIN: [DROPPED]}) as (url, _seen):
        login = options(url=url, ca_cert=None, token=None, **vault.approle)
        new = vault.call("auth/approle/role/fleet/secret-id")["secret_id"]
        assert chain(run(MODULE, **mended(login, refusal(**login), ("Run again, with a new VALUE", new))))


def test_the_active_node_is_asked_in_place_of_a_standby(vault, options):
    with balancer(vault, {SIGN: [BEHIND]}) as (url, _seen):
        message = refusal(**options(url=url, ca_cert=None, retry_timeout=0))
    assert chain(run(MODULE, **mended(options(url=url), message, ("give the active node as VALUE", vault.url))))

    with answering(307, Location=f"{vault.url}/v1/{SIGN}") as (url, _seen):
        message = refusal(**options(url=url, ca_cert=None))
    active = says(message, "redirects to 'VALUE'")
    assert chain(run(MODULE, **mended(options(), message, ("or the load balancer's as VALUE", active))))


@pytest.mark.parametrize(
    "answer", [vault_error(403, "permission denied"), vault_error(500, "no key"), vault_error(503, "Vault is sealed")]
)
def test_a_refusal_that_waiting_cannot_end_is_not_retried(vault, options, answer):
    with balancer(vault, {SIGN: [answer]}) as (url, seen):
        assert "retry_timeout" not in refusal(**options(url=url, ca_cert=None))
    assert paths(seen) == [SIGN]


@pytest.mark.parametrize(
    ("answer", "cause"), [(BEHIND, "standby"), (LIMITED, "Raise the quota"), (ELECTING, "no active node")]
)
def test_retries_end_with_the_cause(vault, options, answer, cause):
    with balancer(vault, {SIGN: [answer] * 20}) as (url, seen):
        message = refusal(**options(url=url, ca_cert=None, retry_timeout=1))
    assert len(seen) > 1
    for words in (url, SIGN, f"HTTP {answer[0]}", json.loads(answer[1])["errors"][0], cause, "retry_timeout"):
        assert words in message


@pytest.mark.parametrize("form", ["seconds", "date", "nonsense"])
def test_no_retry_comes_before_retry_after(vault, options, form):
    now = time.time()
    header, earliest = {
        "seconds": ("1", now + 1),
        "date": (formatdate(int(now) + 2, usegmt=True), int(now) + 2),
        "nonsense": ("nan", now),
    }[form]
    with balancer(vault, {SIGN: [vault_error(429, "wait", Retry_After=header)]}) as (url, seen):
        run(MODULE, **options(url=url, ca_cert=None))
    assert seen[1][1] >= earliest


def test_a_retry_after_beyond_the_bound_is_not_waited_for(vault, options):
    with balancer(vault, {SIGN: [vault_error(429, "wait", Retry_After="86400")]}) as (url, seen):
        assert "asks for a wait of 86400 s" in refusal(**options(url=url, ca_cert=None))
    assert paths(seen) == [SIGN]


def test_a_real_rate_limit_is_waited_out(vault, options):
    vault.call("sys/quotas/config", enable_rate_limit_response_headers=True)
    vault.call("sys/quotas/rate-limit/slow", path="pki/", rate=1, interval="1s")
    try:
        assert all(chain(run(MODULE, **options())) for _ in range(3))
    finally:
        vault.call("sys/quotas/rate-limit/slow", "DELETE")


def test_a_secret_that_the_server_quotes_is_masked_in_a_playbook_too(options):
    """valkey_apply calls the module's work itself, so Ansible does not know of its no_log options."""
    with answering(*vault_error(400, "canary-b is not valid")[:2]) as (url, _seen):
        given = options(url=url, ca_cert=None, token=None, role_id="canary-a", secret_id="canary-b")
        calls = json.dumps([{"module": MODULE, "options": given}])
        (outcome,) = _apply_any.run({"calls": calls, "keep_going": False}, check_mode=False)["outcomes"]
    assert "******** is not valid" in outcome["msg"]
    assert "canary" not in outcome["msg"]


def test_a_request_that_vault_refuses_fails_only_its_own_host(vault):
    vault.call("pki/roles/loopback", key_type="any", require_cn=False, allowed_domains=["localhost"])
    signer = {**vault.variables, "valkey_tls_issuer": "csr", "valkey_tls_sign_tasks": "vault"}
    with Fleet() as fleet:
        fleet.edit({name.removeprefix("valkey_"): value for name, value in signer.items()})
        fleet.new("ab", tls_chain=vault.root, tls_vault_role="loopback")
        fleet["b"].variables["tls_sans"] = ["elsewhere.example.test"]
        assert re.fullmatch(r"b: .*elsewhere.example.test.*", fleet.site(), re.S)
        assert fleet["a"].call("PING") == "PONG"
        assert fleet["b"].server.process is None


def test_the_signer_signs_for_mutual_tls_and_shows_no_secret(vault, work, make_server):
    signer = {
        **vault.variables,
        "valkey_tls_issuer": "csr",
        "valkey_tls_sign_tasks": "vault",
        "valkey_tls_chain": vault.root,
    }
    spec = accepted(**{name.removeprefix("valkey_"): value for name, value in signer.items()})
    order = Order("node", make_request(work, "node", names=NAMES)["csr"], spec.tls.days, names=NAMES)
    (work / "node.crt").write_text(run(MODULE, **vault_call(spec, order).given)["certificate"])

    def issue_client(name, **changes):
        variables = {
            **signer,
            "ansible_python_interpreter": sys.executable,
            "valkey_tls_certificate_user": "uri",
            "valkey_tls_allow_foreign_users": True,
            "valkey_acl_users": [{"name": URI, "certificate_only": True}],
            "valkey_acl_username": URI,
            "valkey_client_hours": 8,
            "valkey_output_dir": str(work / name),
            **{f"valkey_tls_vault_{key}": value for key, value in changes.items()},
        }
        (work / "hosts.json").write_text(json.dumps({"valkey": {"hosts": {"a": variables}}}))
        arguments = ("-vvv", "--diff", "-i", "hosts.json", "keyfleet.valkey.issue_client")
        return run_playbook(work, *arguments, no_proxy="127.0.0.1").stdout

    output = issue_client("app", token=None, **vault.approle) + issue_client("refused", client_role=None)

    for path in (*work.glob("app/**/client.*"), *work.glob("refused/**/client.crt")):
        shutil.copy(path, work / f"{path.relative_to(work).parts[0]}{path.suffix}")
    leaves = {path.stem: x509.load_pem_x509_certificate(path.read_bytes()) for path in work.glob("*.crt")}
    assert {name: hours_left(leaf) for name, leaf in leaves.items()} == {"node": 90 * 24, "app": 8}, output[-6000:]
    assert alternative_names(leaves["app"]) == {URI}
    assert "refused pki/sign/node" in output
    assert "canary" not in output
    assert "hvs." not in output
    assert ping(make_server, work, vault.root, "node", "app") == "PONG"
