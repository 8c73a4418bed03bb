"""The client certificates that the store has issued or revoked, and the age of its passwords. Pure."""

from __future__ import annotations

from collections.abc import Iterator

from .._resources.passwords import overdue
from .._resources.revocation import Refusal, TryRevokedCertificates
from .._topology.accounts import LINK_ACCOUNT
from .document import ClientRow
from .model import Audit, Finding


def describe_clients(audit: Audit) -> list[ClientRow]:
    store = audit.store
    revoked, replaced = ({each.serial for each in listed} for listed in (store.revoked, store.replaced_clients))
    return [
        {
            "name": each.name,
            "place": each.place,
            "user": each.user or each.login,
            "serial": each.serial,
            "fingerprint": each.fingerprint,
            "not_after": each.not_after,
            "revocable": each.revocable,
            "revoked": each.serial in revoked,
            "replaced": each.serial in replaced,
        }
        for each in {each.serial: each for each in (*store.clients, *store.replaced_clients, *store.revoked)}.values()
    ]


def find_accepted(audit: Audit) -> Iterator[Finding]:
    for subject in audit.serving:
        results = audit.fleet.results_of(subject.spec.name).by_kind(TryRevokedCertificates.label, Refusal)
        if ports := results.get(subject.kind, Refusal()).accepting:
            cause = f"A test handshake shows that on port {' and '.join(map(str, ports))}."
            yield Finding("revoked-certificate-works", [subject.name], cause)


def find_old_passwords(audit: Audit) -> Iterator[Finding]:
    in_one_step = {*LINK_ACCOUNT.values(), *(client.user for client in audit.spec.clients)}
    for name, created in overdue(audit.fleet.specs, audit.secrets, audit.now).items():
        age = f"dates from {created[:10]}" if created else "is from before the store recorded ages"
        cause = f"The password of '{name}' {age}, and valkey_acl_max_password_days is {audit.spec.max_password_days}."
        step = "all" if name in in_one_step else "add"
        yield Finding("password-old", [], cause, inputs=[f"valkey_acl_username={name}", f"valkey_step={step}"])
