"""Requests to the HTTP API of Vault or OpenBao."""

from __future__ import annotations

import json
import ssl
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPException, IncompleteRead
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit

from ansible.module_utils.urls import open_url

from .._errors import KeyfleetError, ReplyError
from .._pki.names import as_address, is_valid_name
from .advice import advise
from .retry import Backoff, TransientError, parse_retry_after, transient_advice

_LONGEST_REPLY = 1 << 20


def check_url(url: str, *, allow_http: bool) -> str:
    """Return the address without a trailing slash or /v1. A bad one is not quoted, as it may hold a password."""
    url = url.strip().rstrip("/").removesuffix("/v1")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and is_valid_name(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not is_word(url) or set(url) & set("@?#"):
        raise KeyfleetError("url is not Vault's address. Give it as https://vault.example.com:8200, with no login.")
    if parts.scheme == "http" and not allow_http and not _is_loopback(url):
        raise KeyfleetError(
            f"{url} would carry the credentials unencrypted. Use https; or call the module in a task of your own, "
            "with allow_http."
        )
    return url


def is_word(text: str) -> bool:
    """Return whether a text can stand in a URL or a header."""
    return bool(text) and all("!" <= character <= "~" for character in text)


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    address = as_address(host)
    return host == "localhost" if address is None else address.is_loopback


@dataclass(frozen=True)
class Api:
    url: str
    namespace: str | None
    ca_cert: str | None
    validate_certs: bool
    timeout: int
    retry_timeout: int

    def post(
        self, path: str, body: dict[str, Any], token: str | None = None, *, is_login: bool = False
    ) -> dict[str, Any]:
        """Return Vault's answer, after any retries. A refusal is a ReplyError that says what to change."""
        backoff = Backoff(self.retry_timeout)
        while True:
            try:
                return self._attempt(path, body, token)
            except TransientError as error:
                if error.ambiguous and is_login:
                    raise KeyfleetError(
                        f"{error} The login is not repeated, as it may have used up the secret ID. Run again, with a "
                        "new secret_id if it was good for one use."
                    ) from None
                backoff.wait(error)

    def _attempt(self, path: str, body: dict[str, Any], token: str | None) -> dict[str, Any]:
        try:
            status, headers, content = self._exchange(path, body, token)
        except (OSError, HTTPException) as error:
            raise self._unreachable(error) from None
        if 300 <= status < 400:
            target = headers.get("Location", "").partition("/v1/")[0]
            raise KeyfleetError(
                f"{self.url} redirects to {target!r}, and credentials never follow a redirect. "
                "If that is Vault's active node, give its address or the load balancer's as url, or let standbys "
                "forward requests."
            )
        try:
            answer = {} if status == 204 else json.loads(content)
        except ValueError:
            answer = None
        errors = answer.get("errors") if isinstance(answer, dict) else None
        reply = " ".join(" ".join(map(str, errors or [])).split()).rstrip(".")
        reply = reply.replace(token, "********") if token else reply
        if advice := transient_advice(status, reply):
            detail = f": {reply}" if reply else "" if isinstance(answer, dict) else ", but not as Vault does"
            raise TransientError(
                f"{self.url} answered {path} with HTTP {status}{detail}. {advice}",
                ambiguous=status in (502, 504),
                retry_after=parse_retry_after(headers.get("Retry-After", "")),
            )
        if not isinstance(answer, dict):
            raise KeyfleetError(
                f"{self.url} answered {path} with HTTP {status}, but not as Vault does. Check url, its scheme, and "
                "any proxy on the way."
            )
        if status >= 400:
            reply = reply or f"HTTP {status}"
            raise ReplyError(f"Vault at {self.url} refused {path}: {reply}. {advise(path, reply)}", reply)
        return answer

    def _exchange(self, path: str, body: dict[str, Any], token: str | None) -> tuple[int, Message, bytes]:
        headers = {
            "Content-Type": "application/json",
            "X-Vault-Request": "true",
            "X-Vault-Token": token,
            "X-Vault-Namespace": self.namespace,
        }
        try:
            response = open_url(
                f"{self.url}/v1/{quote(path)}",
                method="POST",
                data=json.dumps(body),
                headers={name: value for name, value in headers.items() if value},
                ca_path=self.ca_cert,
                validate_certs=self.validate_certs,
                timeout=self.timeout,
                follow_redirects="none",
                use_netrc=False,
                # A proxy would carry a plain request for loopback off this host.
                use_proxy=not _is_loopback(self.url),
            )
        except HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.headers, response.read(_LONGEST_REPLY)

    def _unreachable(self, error: Exception) -> KeyfleetError:
        cause = error if isinstance(error, ssl.SSLError) else getattr(error, "reason", error)
        if isinstance(cause, ssl.SSLCertVerificationError):
            return KeyfleetError(
                f"The certificate of {self.url} is not trusted: {cause.verify_message.rstrip('.')}. Name the CA of "
                "Vault's listener in ca_cert, and use a name from that certificate in url."
            )
        if isinstance(cause, (ConnectionResetError, BrokenPipeError, IncompleteRead, ssl.SSLEOFError)):
            return TransientError(
                f"{self.url} closed the connection before it had answered. Check url, its scheme, and any proxy on "
                "the way.",
                ambiguous=True,
            )
        reason = cause if isinstance(cause, OSError) else "its reply is not HTTP"
        return KeyfleetError(
            f"Vault at {self.url} cannot be reached: {reason}. Check url and that Vault runs, or raise timeout."
        )
