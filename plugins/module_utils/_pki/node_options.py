"""The options of valkey_tls_node: which go together, and what they hold."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._crypto import x509
from .._errors import KeyfleetError
from .chains import pick_leaf
from .checks import USAGES, Wanted, check_days, check_hours
from .directory import read_file
from .keys import KEY_TYPES
from .material import find_key, read_certificates, read_key
from .names import LOGIN_KINDS, check_login, normalise_names

if TYPE_CHECKING:
    from .keys import PrivateKey

SPEC: dict[str, Any] = {
    "path": {"type": "path", "required": True},
    "usage": {"type": "str", "choices": list(USAGES), "default": "node"},
    "names": {"type": "list", "elements": "str"},
    "trust": {"type": "str"},
    "also_trust": {"type": "list", "elements": "path"},
    "client_roots": {"type": "str"},
    "keep_client_roots": {"type": "bool", "default": False},
    "revoked": {"type": "str"},
    "issuer": {"type": "str"},
    "certificate": {"type": "str"},
    "chain": {"type": "str"},
    "key": {"type": "str", "no_log": True},
    "key_passphrase": {"type": "str", "no_log": False},
    "client_certificate": {"type": "str"},
    "client_key": {"type": "str", "no_log": True},
    "remote_src": {"type": "bool", "default": False},
    "exact": {"type": "bool", "default": True},
    "not_users": {"type": "list", "elements": "str"},
    "successor": {"type": "path"},
    "key_type": {"type": "str", "choices": list(KEY_TYPES), "default": "ecdsa-p256", "no_log": False},
    "renew": {"type": "bool", "default": True},
    "renew_before_days": {"type": "int", "default": 30},
    "renew_before_hours": {"type": "int"},
    "lifetime_hours": {"type": "int"},
    "request": {"type": "str"},
    "login": {"type": "str"},
    "login_kind": {"type": "str", "choices": list(LOGIN_KINDS)},
    "pkcs12_passphrase": {"type": "str", "no_log": False},
    "trust_only": {"type": "bool", "default": False},
    "gitignore": {"type": "bool", "default": True},
    "owner": {"type": "str"},
    "group": {"type": "str"},
    "keep": {"type": "list", "elements": "path", "default": []},
}
# With no_log, a short passphrase would be blanked wherever it occurs in a returned path or request.
WITHHELD = ("certificate", "client_certificate", "chain", "request", "key_passphrase", "pkcs12_passphrase")

_ONLY_FOR = {
    "node": ("keep", "also_trust", "keep_client_roots", "successor", "client_certificate", "client_key"),
    "client": ("request", "login", "pkcs12_passphrase", "trust_only"),
}
_EXCLUDES = {
    "request": ("key", "pkcs12_passphrase"),
    "trust_only": ("certificate", "request", "login", "pkcs12_passphrase"),
}
_NEEDS = {"key": "certificate", "client_key": "client_certificate", "trust_only": "trust"}


@dataclass(frozen=True)
class Offer:
    """A certificate that was given, followed by what came with it. With a key, it is a ready pair."""

    certificates: list[x509.Certificate]
    key: PrivateKey | None = field(repr=False)


def read_wanted(params: dict[str, Any]) -> Wanted:
    _check_combinations(params)
    for option in ("pkcs12_passphrase", "request"):
        if params[option] == "":
            raise KeyfleetError(f"{option} is empty. Give one, or leave the option out.")
    window = timedelta(days=check_days(params["renew_before_days"], where="renew_before_days", least=0))
    if params["renew_before_hours"] is not None:
        window = check_hours(params["renew_before_hours"], where="renew_before_hours", least=0)
    if params["login"] is not None:
        check_login(params["login"], params["login_kind"], where="login")
    hours = params["lifetime_hours"]
    return Wanted(
        usage=params["usage"],
        names=None if params["names"] is None else normalise_names(params["names"]),
        key_type=None if params["request"] else params["key_type"],
        renew_before=window,
        exact=params["exact"],
        issuers=() if params["issuer"] is None else certificates_in(params, "issuer"),
        intermediates=any_certificates_in(params, "chain"),
        login=params["login"],
        login_kind=params["login_kind"],
        lifetime=None if hours is None else check_hours(hours, where="lifetime_hours"),
        not_users=params["not_users"],
        revoked=any_certificates_in(params, "revoked"),
    )


def certificates_in(params: dict[str, Any], option: str) -> list[x509.Certificate]:
    return read_certificates(params[option].encode(errors="replace"), where=option)


def any_certificates_in(params: dict[str, Any], option: str) -> list[x509.Certificate]:
    return certificates_in(params, option) if (params[option] or "").strip() else []


def read_offer(params: dict[str, Any], prefix: str = "") -> Offer | None:
    """Return what ``certificate`` and ``key`` hold, or the two options with this prefix."""
    if params[f"{prefix}certificate"] is None:
        return None
    passphrase = params["key_passphrase"]
    data, where = _content(params, f"{prefix}certificate")
    certificates = read_certificates(data, where=where, passphrase=passphrase)
    if params[f"{prefix}key"] is None:
        key = find_key(data, where=where, passphrase=passphrase)
    else:
        key_data, key_where = _content(params, f"{prefix}key")
        key = read_key(key_data, where=key_where, passphrase=passphrase)
    try:
        leaf = pick_leaf(certificates, key)
    except KeyfleetError as error:
        raise KeyfleetError(f"{where}: {error}") from None
    return Offer(list(dict.fromkeys([leaf, *certificates])), key)


def _content(params: dict[str, Any], option: str) -> tuple[bytes, str]:
    # A certificate that comes back from a signer is text, even beside an outbound pair that lies on this host.
    if not params["remote_src"] or "-----BEGIN" in params[option]:
        return params[option].encode(errors="replace"), option
    return read_file(params[option], where=option), f"{option} ({Path(params[option])})"


def _check_combinations(params: dict[str, Any]) -> None:
    for usage, options in _ONLY_FOR.items():
        for option in options:
            if params[option] and params["usage"] != usage:
                raise KeyfleetError(f"{option} is set, but applies only to the usage {usage}. Remove {option}.")
    for option, others in _EXCLUDES.items():
        for other in others:
            if params[option] and params[other]:
                raise KeyfleetError(f"{option} and {other} cannot be used together. Remove one of them.")
    for option, other in _NEEDS.items():
        if params[option] and params[other] is None:
            raise KeyfleetError(f"{option} is set without {other}. Give both.")
