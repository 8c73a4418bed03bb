"""Who signs the fleet's certificates, and which other CAs it trusts, with all material read and in one form."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils._errors import KeyfleetError
from ...module_utils._limits import BUNDLE, CERTIFICATES
from ...module_utils._pki.certificates import encode_certificates, fingerprint
from ...module_utils._pki.chains import roots_of
from ...module_utils._pki.keys import encode_key
from ...module_utils._pki.material import read_certificates, read_key
from .._model.spec import IssuerSpec
from .context import Context, is_text

ISSUERS = ("fleet", "intermediate", "files", "csr")
VAULT = ("url", "mount", "role", "client_role", "namespace", "token", "role_id", "secret_id", "ca_cert")

_OUTSIDE = ("files", "csr")
_ISSUERS_OF = {
    **dict.fromkeys(("issuer_cert", "issuer_key", "issuer_chain", "issuer_key_passphrase"), ("intermediate",)),
    **dict.fromkeys(("cert", "key"), ("files",)),
    **dict.fromkeys(("chain", "client_cert", "client_key", "key_passphrase"), _OUTSIDE),
    **dict.fromkeys(("sign_tasks", *(f"vault_{key}" for key in VAULT)), ("csr",)),
    "remote_src": ("intermediate", *_OUTSIDE),
}


def build_issuer(tls: Mapping[str, Any], context: Context) -> IssuerSpec:
    """``tls`` has the variables without their prefix."""
    kind = tls["issuer"]
    for name, kinds in _ISSUERS_OF.items():
        if kind not in kinds and tls[name]:
            raise KeyfleetError(
                f"valkey_tls_{name} has no effect while valkey_tls_issuer is {kind}. Remove it, or set the issuer to "
                f"{' or '.join(kinds)}."
            )
    if kind in _OUTSIDE:
        return _outside(tls, context)
    return IssuerSpec(kind, {"issuer": kind, **(_intermediate(tls, context) if kind == "intermediate" else {})})


def build_trusted_cas(tls: Mapping[str, Any], context: Context) -> str:
    """Return the other CAs as PEM text."""
    pem = ""
    for number, value in enumerate(tls["trusted_cas"], 1):
        where = f"valkey_tls_trusted_cas, entry {number}"
        certificates = read_certificates(context.content(where, value), where=where)
        if not roots_of(certificates):
            raise KeyfleetError(f"{where} holds no root CA, and Valkey verifies nobody without one. Add the root.")
        pem += encode_certificates(certificates).decode()
        _check_together(pem, "valkey_tls_trusted_cas")
    return pem


def build_vault(tls: Mapping[str, Any], context: Context) -> dict[str, Any]:
    vault = {key: tls[f"vault_{key}"] for key in VAULT}
    if tls["sign_tasks"] != "vault":
        if given := next(filter(vault.get, VAULT), None):
            raise KeyfleetError(
                f"valkey_tls_vault_{given} has no effect. Remove it, or set valkey_tls_sign_tasks: vault."
            )
        return vault
    if not (vault["url"] and vault["role"] and (vault["token"] or (vault["role_id"] and vault["secret_id"]))):
        raise KeyfleetError(
            "The signer vault needs valkey_tls_vault_url, valkey_tls_vault_role, and valkey_tls_vault_token or both "
            "valkey_tls_vault_role_id and valkey_tls_vault_secret_id. Set what is missing."
        )
    return {**vault, "ca_cert": vault["ca_cert"] and context.locate(vault["ca_cert"])}


def _intermediate(tls: Mapping[str, Any], context: Context) -> dict[str, Any]:
    passphrase = tls["issuer_key_passphrase"]
    if not tls["issuer_cert"]:
        if tls["issuer_key"]:
            raise KeyfleetError("valkey_tls_issuer_key is set without valkey_tls_issuer_cert. Add the certificate.")
        return {}
    options = {"issuer_cert": _certificates("issuer_cert", [tls["issuer_cert"]], passphrase, context)}
    if tls["issuer_chain"]:
        options["issuer_chain"] = _certificates("issuer_chain", tls["issuer_chain"], passphrase, context)
    if tls["issuer_key"] and tls["remote_src"]:
        return {**options, "issuer_key_file": _remote("issuer_key", tls), "issuer_key_passphrase": passphrase}
    return {**options, "issuer_key": _key("issuer_key", tls, passphrase, context)} if tls["issuer_key"] else options


def _outside(tls: Mapping[str, Any], context: Context) -> IssuerSpec:
    kind = tls["issuer"]
    for name in ("chain", "cert" if kind == "files" else "sign_tasks"):
        if not tls[name]:
            raise KeyfleetError(f"valkey_tls_issuer: {kind} needs valkey_tls_{name}. Set it.")
    chain = _certificates("chain", tls["chain"], tls["key_passphrase"], context)
    roots = sorted(roots_of(read_certificates(chain.encode(), where="valkey_tls_chain")), key=fingerprint)
    if not roots:
        raise KeyfleetError("valkey_tls_chain holds no root CA, and Valkey verifies nobody without one. Add the root.")
    remote = {"remote_src": True, "key_passphrase": tls["key_passphrase"]} if tls["remote_src"] else {}
    return IssuerSpec(
        kind=kind,
        store={"issuer": "outside", "issuer_chain": encode_certificates(roots).decode()},
        pair={"chain": chain, **_pair("", tls, context), **(remote if tls["cert"] else {})},
        outbound={**pair, **remote} if (pair := _pair("client_", tls, context)) else {},
        sign_tasks=_sign_tasks(tls["sign_tasks"], context),
    )


def _pair(prefix: str, tls: Mapping[str, Any], context: Context) -> dict[str, str]:
    """Without a key of its own, the certificate's file holds it, as PKCS#12 does."""
    certificate, key, passphrase = f"{prefix}cert", f"{prefix}key", tls["key_passphrase"]
    if not tls[certificate]:
        if tls[key]:
            raise KeyfleetError(f"valkey_tls_{key} is set without valkey_tls_{certificate}. Add the certificate.")
        return {}
    source = key if tls[key] else certificate
    if tls["remote_src"]:
        return {f"{prefix}certificate": _remote(certificate, tls), key: _remote(source, tls)}
    return {
        f"{prefix}certificate": _certificates(certificate, [tls[certificate]], passphrase, context),
        key: _key(source, tls, passphrase, context),
    }


def _sign_tasks(value: str | None, context: Context) -> str | None:
    if value in (None, "vault"):
        return value
    path = context.locate(str(value))
    if context.read(path) is None:
        raise KeyfleetError(f"valkey_tls_sign_tasks: cannot read {path}. Name a task file on the controller, or vault.")
    return path


def _certificates(name: str, values: Iterable[str], passphrase: str | None, context: Context) -> str:
    where = f"valkey_tls_{name}"
    found = (read_certificates(context.content(where, value), where=where, passphrase=passphrase) for value in values)
    pem = encode_certificates(dict.fromkeys(each for some in found for each in some)).decode()
    _check_together(pem, where)
    return pem


def _check_together(pem: str, where: str) -> None:
    """A list's entries reach the modules as one bundle."""
    BUNDLE.check(len(pem), where)
    CERTIFICATES.check(pem.count("-----BEGIN"), where)


def _key(name: str, tls: Mapping[str, Any], passphrase: str | None, context: Context) -> str:
    where = f"valkey_tls_{name}"
    return encode_key(read_key(context.content(where, tls[name]), where=where, passphrase=passphrase)).decode()


def _remote(name: str, tls: Mapping[str, Any]) -> str:
    if is_text(tls[name]) or not tls[name].startswith("/"):
        raise KeyfleetError(f"valkey_tls_{name} must be an absolute path while valkey_tls_remote_src is set. Give one.")
    return str(tls[name])
