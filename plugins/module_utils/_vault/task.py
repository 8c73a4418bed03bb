"""The work of valkey_tls_vault."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._crypto import require_cryptography
from .._entry import Params, Result
from .._errors import KeyfleetError, ReplyError
from .._limits import BUNDLE
from .._pki.certificates import encode_certificates, require_certificates
from .._pki.checks import MOST_DAYS, check_days
from .._pki.issuing import requested_key
from .._pki.names import normalise_names
from .._reading import read_bounded
from .advice import NEEDS_COMMON_NAME
from .api import Api, check_url, is_word
from .order import Order

SPEC: Params = {
    "url": {"type": "str", "required": True},
    "mount": {"type": "str", "default": "pki"},
    "role": {"type": "str", "required": True},
    "namespace": {"type": "str"},
    "token": {"type": "str", "no_log": True},
    "role_id": {"type": "str", "no_log": True},
    "secret_id": {"type": "str", "no_log": True},
    "approle_mount": {"type": "str", "default": "approle"},
    "ca_cert": {"type": "path"},
    "validate_certs": {"type": "bool", "default": True},
    "allow_http": {"type": "bool", "default": False},
    "timeout": {"type": "int", "default": 30},
    "retry_timeout": {"type": "int", "default": 60},
    "csr": {"type": "str", "required": True},
    "names": {"type": "list", "elements": "str", "default": []},
    "days": {"type": "int"},
    "hours": {"type": "int"},
    "login": {"type": "str"},
    "login_kind": {"type": "str", "choices": ["cn", "uri"]},
}
CONSTRAINTS: Params = {
    "required_one_of": [("token", "role_id")],
    "required_together": [("role_id", "secret_id"), ("login", "login_kind")],
    "mutually_exclusive": [("token", "role_id"), ("days", "hours")],
}


def run(params: Params, check_mode: bool) -> Result:
    require_cryptography()
    api, order = _api(params), _order(params)
    path = f"{_path(params, 'mount')}/sign/{_path(params, 'role')}"
    login_path = f"auth/{_path(params, 'approle_mount')}/login"
    wanted = ("token",) if params["role_id"] is None else ("role_id", "secret_id")
    credentials = {name: _word(params, name) for name in wanted}
    if check_mode:
        return {"changed": True, "certificate": None}

    warnings: list[str] = []
    with _token(api, login_path, credentials, warnings) as token:
        try:
            answer = api.post(path, order.body(), token)
        except ReplyError as error:
            if NEEDS_COMMON_NAME not in error.reply:
                raise
            order = replace(order, common_name=order.stand_in)
            answer = api.post(path, order.body(), token)
            if order.names:
                warnings.append(
                    f"{path} demands a common name and got {order.common_name}. Where Valkey logs in by common name, "
                    "the certificate is a login for a user of that name. Set require_cn=false on the role."
                )
    # Vault remarks on names that are both in the request and beside it, which the certificate's check covers.
    warnings += [f"Vault: {warning}" for warning in answer.get("warnings") or [] if "use_csr_" not in warning]
    return {"changed": True, "certificate": _chain(answer, order, f"The answer of {api.url}"), "warnings": warnings}


def _word(params: Params, name: str) -> str:
    word: str = (params[name] or "").strip()
    if not is_word(word):
        raise KeyfleetError(f"{name} is empty, or holds a space or an unusual character. Give it as Vault shows it.")
    return word


def _path(params: Params, name: str) -> str:
    path = _word(params, name).strip("/")
    if set(path.split("/")) & {"", ".", ".."}:
        raise KeyfleetError(f"{name} is {params[name]!r}, which is no path in Vault. Give it as Vault shows it.")
    return path


def _api(params: Params) -> Api:
    url, ca_cert = check_url(params["url"], allow_http=params["allow_http"]), params["ca_cert"]
    if params["timeout"] < 1:
        raise KeyfleetError(f"timeout is {params['timeout']}. Give at least 1 second.")
    if params["retry_timeout"] < 0:
        raise KeyfleetError(f"retry_timeout is {params['retry_timeout']}. Give a number of seconds, or 0 for no retry.")
    if ca_cert:
        if not (params["validate_certs"] and url.lower().startswith("https:")):
            raise KeyfleetError("ca_cert has no effect without https and validate_certs. Use both, or leave it out.")
        require_certificates(read_bounded(Path(ca_cert), BUNDLE), where=f"The file {ca_cert} (ca_cert)")
    namespace = _path(params, "namespace") if params["namespace"] else None
    return Api(url, namespace, ca_cert or None, params["validate_certs"], params["timeout"], params["retry_timeout"])


def _order(params: Params) -> Order:
    requested_key(params["csr"], where="csr")
    hours = params["hours"] if params["days"] is None else 24 * check_days(params["days"], where="days")
    if hours is not None and not 1 <= hours <= 24 * MOST_DAYS:
        raise KeyfleetError(f"hours is {hours}. Give a number of hours from 1 to {24 * MOST_DAYS}.")
    if bool(params["login"]) != bool(params["login_kind"]):
        raise KeyfleetError("One of login and login_kind is empty. Give both, or neither.")
    login = {params["login_kind"]: params["login"]}
    order = Order(params["csr"], normalise_names(params["names"]), hours, login.get("cn"), login.get("uri"))
    order.check_request()
    return order


@contextlib.contextmanager
def _token(api: Api, login_path: str, credentials: dict[str, str], warnings: list[str]) -> Iterator[str]:
    """Yield the given token, or one from an AppRole login that is revoked afterwards."""
    if "token" in credentials:
        yield credentials["token"]
        return
    login = api.post(login_path, credentials, is_login=True).get("auth") or {}
    if not login.get("client_token"):
        raise KeyfleetError(f"{api.url} answered {login_path} with no token. Use an AppRole without MFA, or a token.")
    try:
        yield login["client_token"]
    finally:
        try:
            # A batch token cannot be revoked.
            if login.get("token_type") != "batch":
                api.post("auth/token/revoke-self", {}, login["client_token"])
        except KeyfleetError as error:
            warnings.append(f"The AppRole's token was not revoked, and lasts until it expires. {error}")


def _chain(answer: dict[str, Any], order: Order, where: str) -> str:
    data = answer.get("data") or {}
    texts = [data.get("certificate") or "", *(data.get("ca_chain") or [data.get("issuing_ca") or ""])]
    leaf, *authorities = require_certificates("\n".join(texts).encode(), where=where)
    order.check_certificate(leaf)
    return encode_certificates([leaf, *(each for each in authorities if each.subject != each.issuer)]).decode()
