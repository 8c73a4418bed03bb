"""What a playbook is asked to do, and where it writes its files."""

from __future__ import annotations

import re
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...module_utils._errors import KeyfleetError
from ...module_utils._pki.certificates import encode_certificates
from ...module_utils._pki.material import read_certificates, read_request
from .._model.spec import CertificateChoice, ClientRequest, Inputs, OutputSpec
from .clients import is_revocable
from .context import Context


def build_inputs(variables: Mapping[str, Any], output_host: str, context: Context) -> Inputs:
    metrics, warn_days = variables["valkey_audit_metrics_file"], variables["valkey_audit_warn_days"]
    return Inputs(
        step=variables["valkey_step"] or "status",
        username=variables["valkey_acl_username"],
        disconnect=bool(variables["valkey_acl_disconnect"]),
        tls_disconnect=bool(variables["valkey_tls_disconnect"]),
        new_store=bool(variables["valkey_fleet_new_store"]),
        client=_client(variables, context),
        revocable=is_revocable(variables["valkey_client_revocable"], "valkey_client_revocable", variables),
        chosen=_chosen(variables, context),
        only_due=bool(variables["valkey_acl_only_due"]),
        fail_on=variables["valkey_audit_fail_on"] or "error",
        metrics_file=metrics and context.locate(metrics, output_host),
        warn_days=30 if warn_days is None else warn_days,
        sample_seconds=variables["valkey_access_sample_seconds"] or 0,
        members=_hosts(variables["valkey_member"], context),
        successors=_hosts(variables["valkey_successor"], context),
        readmitted=_hosts(variables["valkey_fleet_readmit"], context),
    )


def _hosts(words: list[str] | None, context: Context) -> list[str]:
    return list(dict.fromkeys(str(host) for word in words or () for host in context.groups.get(word, [word])))


def build_output(variables: Mapping[str, Any], host: str, context: Context) -> OutputSpec:
    user, given = variables["valkey_acl_username"], variables["valkey_output_dir"]
    name = _file_name(user or "client")
    directory = _file_name(variables["valkey_client_name"] or user or "client")
    home = f".valkey/{variables['valkey_fleet_name']}"
    return OutputSpec(
        host=host,
        become=bool(variables["valkey_output_become"]),
        given=bool(given),
        vanishes=context.in_awx and host == "localhost" and not (given or "").startswith("/"),
        path=context.locate(given or f"{home}.clients/{directory}", host),
        audit_path=context.locate(given or f"{home}.audit", host),
        name=name,
        owner=variables["valkey_output_owner"],
        group=variables["valkey_output_group"],
    )


def _file_name(user: str) -> str:
    """A name that has to be altered gets a mark of its own, so that two users never share their files."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", user)[:40]
    return name if name == user else f"{name[:31]}-{zlib.crc32(user.encode(errors='replace')):08x}"


def _client(variables: Mapping[str, Any], context: Context) -> ClientRequest:
    where = "valkey_client_csr"
    csr, passphrase = variables[where], variables["valkey_client_pkcs12_passphrase"]
    if csr and passphrase:
        raise KeyfleetError(
            "A PKCS#12 file holds the key, which valkey_client_csr keeps elsewhere. Remove that, or "
            "valkey_client_pkcs12_passphrase."
        )
    request = read_request(context.content(where, csr), where=where) if csr else None
    return ClientRequest(request, variables["valkey_client_hours"], passphrase, variables["valkey_client_login"])


def _chosen(variables: Mapping[str, Any], context: Context) -> CertificateChoice:
    """Only the certificates are taken from the file, which may hold the key too."""
    where, choice = (
        "valkey_client_cert",
        CertificateChoice(variables["valkey_client_serial"], variables["valkey_client_name"]),
    )
    if not variables[where]:
        return choice
    try:
        content = context.content(where, variables[where])
        found = read_certificates(content, where=where, passphrase=variables["valkey_client_pkcs12_passphrase"])
    except KeyfleetError as error:
        return replace(choice, unreadable=str(error))
    return replace(choice, certificate=encode_certificates(found).decode())
