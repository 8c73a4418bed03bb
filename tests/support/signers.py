"""Outside signers: a real Vault and a real ACME CA on loopback."""

import contextlib
import functools
import json
import secrets
import ssl
import subprocess
import threading
import urllib.request
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.pki import openssl, write_certificate
from tests.support.servers import free_port, wait_until
from tools import peers
from tools.collection import ROOT


@contextlib.contextmanager
def serving(handler):
    """Yield the port of a web server on loopback."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


class _Signer(contextlib.ExitStack):
    """Once entered it has ``root``, the PEM text to trust, and ``variables``, which select it in an inventory."""

    def __init__(self, directory):
        super().__init__()
        self.directory = Path(directory)
        self.ca_cert, self._key = self.directory / "tls.crt", self.directory / "tls.key"

    def __enter__(self):
        write_certificate(self.directory, "listener")
        self._context = ssl.create_default_context(cafile=self.ca_cert)
        try:
            variables = self._start()
        except BaseException:
            self.close()
            raise
        self.variables = {"valkey_tls_issuer": "csr", "valkey_tls_chain": self.root, **variables}
        return self

    def _spawn(self, program, *arguments, ready=None, **environment):
        """Start a program with none of the caller's environment, and return the page at ``ready`` once it answers."""
        assert program.exists(), f"{program.name} is missing: run 'make setup'"
        log = self.directory / f"{program.name}.log"
        with log.open("wb") as output:
            environment["HOME"] = str(self.directory)
            process = subprocess.Popen([program, *arguments], env=environment, stdout=output, stderr=output)
        self.callback(process.wait, 30)
        self.callback(process.kill)

        def page():
            assert process.poll() is None, f"{program.name} exited:\n{log.read_text()[-2000:]}"
            with contextlib.suppress(OSError):
                return self._fetch(ready)

        return ready and wait_until(page, f"{program.name} to start", 60)

    def _fetch(self, request):
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self._context)
        with urllib.request.build_opener(*handlers).open(request, timeout=30) as response:
            return response.read().decode()

    def _configuration(self, **settings):
        path = self.directory / "configuration.json"
        path.write_text(json.dumps(settings, default=str))
        return path


class Vault(_Signer):
    """A root at pki-root and an intermediate at pki, whose roles node and client sign any name.

    ``token`` and ``approle`` (role_id and secret_id) may sign and nothing else.
    """

    def call(self, path, method="POST", /, **body):
        """Call the API as root."""
        data = json.dumps(body).encode() if method == "POST" else None
        request = urllib.request.Request(f"{self.url}/v1/{path}", data, self._headers, method=method)
        answer = json.loads(self._fetch(request) or "{}")
        return answer.get("data") or answer

    def unseal(self):
        self.call("sys/unseal", key=self._unseal_key)

    def _start(self):
        address = f"127.0.0.1:{free_port()}"
        self.url, self._headers = f"https://{address}", {}
        listener = {"tcp": {"address": address, "tls_cert_file": self.ca_cert, "tls_key_file": self._key}}
        path = self._configuration(listener=[listener], storage={"inmem": {}}, disable_mlock=True, api_addr=self.url)
        self._spawn(peers.VAULT, "server", f"-config={path}", ready=f"{self.url}/v1/sys/seal-status")
        keys = self.call("sys/init", secret_shares=1, secret_threshold=1)
        self._unseal_key, self._headers = keys["keys"][0], {"X-Vault-Token": keys["root_token"]}
        self.unseal()
        self._make_authorities()
        self._make_logins()
        return {
            "valkey_tls_sign_tasks": "vault",
            "valkey_tls_vault_url": self.url,
            "valkey_tls_vault_role": "node",
            "valkey_tls_vault_client_role": "client",
            "valkey_tls_vault_token": self.token,
            "valkey_tls_vault_ca_cert": str(self.ca_cert),
        }

    def _make_authorities(self):
        for mount in ("pki-root", "pki"):
            self.call(f"sys/mounts/{mount}", type="pki", config={"max_lease_ttl": "3650d"})
        root = self.call("pki-root/root/generate/internal", common_name="Vault root", key_type="ec", ttl="3650d")
        self.root = root["certificate"] + "\n"
        csr = self.call("pki/intermediate/generate/internal", common_name="Vault issuer", key_type="ec")["csr"]
        signed = self.call("pki-root/root/sign-intermediate", csr=csr, use_csr_values=True, ttl="1000d")
        self.call("pki/intermediate/set-signed", certificate=f"{signed['certificate']}\n{self.root}")
        role = {"key_type": "any", "allow_any_name": True, "require_cn": False, "use_csr_sans": False}
        self.call("pki/roles/node", **role, ou="node")
        role |= {"server_flag": False, "enforce_hostnames": False, "allowed_uri_sans": "*"}
        self.call("pki/roles/client", **role, ou="client")

    def _make_logins(self):
        self.token, role_id, secret_id = (f"canary-{secrets.token_hex(12)}" for _ in range(3))
        self.approle = {"role_id": role_id, "secret_id": secret_id}
        self.call("sys/policies/acl/sign", policy='path "+/sign/*" { capabilities = ["update"] }')
        self.call("auth/token/create", id=self.token, policies=["sign"])
        self.call("sys/auth/approle", type="approle")
        self.call("auth/approle/role/fleet", token_policies=["sign"])
        self.call("auth/approle/role/fleet/role-id", role_id=role_id)
        self.call("auth/approle/role/fleet/custom-secret-id", secret_id=secret_id)


class Pebble(_Signer):
    """An ACME CA for examples/acme, to which every name resolves to 127.0.0.1.

    It fetches the answers from a web server there, so give it no other address. With ``validate=False`` it connects to
    nothing and believes every claim.
    """

    collections = peers.COLLECTIONS

    def __init__(self, directory, validate=True):
        super().__init__(directory)
        self.validate = validate

    def _start(self):
        api, management, dns, dns_management = (f"127.0.0.1:{free_port()}" for _ in range(4))
        off = [f"-{option}=" for option in ("http01", "https01", "tlsalpn01", "defaultIPv6")]
        self._spawn(
            peers.PEBBLE.with_name("pebble-challtestsrv"), f"-dns01={dns}", f"-management={dns_management}", *off
        )
        webroot = self.directory / "www"
        settings = {
            "listenAddress": api,
            "managementListenAddress": management,
            "certificate": self.ca_cert,
            "privateKey": self._key,
            "httpPort": self.enter_context(serving(functools.partial(SimpleHTTPRequestHandler, directory=webroot))),
        }
        self.root = self._spawn(
            peers.PEBBLE,
            f"-config={self._configuration(pebble=settings)}",
            f"-dnsserver={dns}",
            ready=f"https://{management}/roots/0",
            PEBBLE_VA_NOSLEEP="1",
            PEBBLE_WFE_NONCEREJECT="0",
            PEBBLE_VA_ALWAYS_VALID="0" if self.validate else "1",
        )
        return {
            "valkey_tls_sign_tasks": str(ROOT / "examples/acme/tasks/sign.yml"),
            "acme_directory": f"https://{api}/dir",
            "acme_ca_cert": str(self.ca_cert),
            "acme_account_key": openssl("ecparam", "-name", "prime256v1", "-genkey", "-noout"),
            "acme_terms_agreed": True,
            "acme_webroot": str(webroot) if self.validate else "/var/www/html",
        }
