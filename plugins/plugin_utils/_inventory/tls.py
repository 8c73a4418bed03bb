"""The valkey_tls_* variables of one host."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._errors import KeyfleetError
from ...module_utils._pki.names import is_valid_name, normalise_names
from .._model.spec import TlsSpec
from .context import Context
from .instances import home_of
from .issuer import build_issuer, build_trusted_cas, build_vault

_PROTOCOLS = {"tlsv1.2": "TLSv1.2", "tlsv1.3": "TLSv1.3"}
_AS_GIVEN = (
    *("port", "plaintext_port", "client_auth", "certificate_user", "allow_foreign_users", "key_type"),
    *("days", "renew_before_days", "client_days", "ca_days", "ca_warn_days", "revocable_clients"),
)


def build_tls(variables: Mapping[str, Any], address: str, context: Context) -> TlsSpec:
    tls = {name.removeprefix("valkey_tls_"): value for name, value in variables.items() if "_tls_" in name}
    if tls["port"] == tls["plaintext_port"]:
        raise KeyfleetError("valkey_tls_port and valkey_tls_plaintext_port are the same. Give each its own port.")
    if tls["renew_before_days"] >= tls["days"]:
        raise KeyfleetError(
            "valkey_tls_renew_before_days is not below valkey_tls_days, so every run would renew. Lower it."
        )
    if not tls["protocols"] or any(word.lower() not in _PROTOCOLS for word in tls["protocols"]):
        raise KeyfleetError("valkey_tls_protocols is not valid. Give it TLSv1.2, TLSv1.3 or both.")
    try:
        extra = normalise_names(tls["sans"])
    except KeyfleetError as error:
        raise KeyfleetError(f"valkey_tls_sans: {error}") from None
    _check_logins(tls)
    if tls["revocable_clients"] and tls["issuer"] not in ("fleet", "intermediate"):
        raise KeyfleetError(
            f"With valkey_tls_issuer: {tls['issuer']}, an outside CA signs the clients' certificates, and those cannot "
            "be revoked in Valkey. Remove valkey_tls_revocable_clients, and keep valkey_tls_client_days short."
        )
    # An outside CA may refuse an inventory name, which nobody has to dial.
    own = [context.name] if is_valid_name(context.name) else []
    directory = f"{home_of(variables)}/tls"
    return TlsSpec(
        **{key: tls[key] for key in _AS_GIVEN},
        protocols=[_PROTOCOLS[word.lower()] for word in tls["protocols"]],
        names=normalise_names([address, *own, *extra]),
        dialled_names=normalise_names([address, *extra]),
        dir=directory,
        next_dir=f"{directory}-next",
        issuer=build_issuer(tls, context),
        vault=build_vault(tls, context),
        trusted_cas=build_trusted_cas(tls, context),
    )


def _check_logins(tls: Mapping[str, Any]) -> None:
    mapping = tls["certificate_user"]
    if mapping == "off":
        return
    if tls["client_auth"] == "disabled":
        raise KeyfleetError(
            f"valkey_tls_certificate_user is {mapping}, but with valkey_tls_client_auth: disabled no client is asked "
            "for a certificate. Set that to required or optional."
        )
    if (tls["trusted_cas"] or tls["issuer"] != "fleet") and not tls["allow_foreign_users"]:
        cause = "valkey_tls_trusted_cas" if tls["trusted_cas"] else f"valkey_tls_issuer: {tls['issuer']}"
        raise KeyfleetError(
            f"With valkey_tls_certificate_user: {mapping} and {cause}, whoever gets a certificate from that CA can "
            "name any account in it and needs no password. If its issuing is trusted that far, set "
            "valkey_tls_allow_foreign_users: true."
        )
