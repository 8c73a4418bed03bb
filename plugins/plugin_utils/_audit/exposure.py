"""Findings about what each node leaves open by itself: ports and files. Pure."""

from __future__ import annotations

import shlex
from collections.abc import Iterator

from .model import Audit, Finding, Subject, set_live


def find_exposure(audit: Audit) -> Iterator[Finding]:
    for subject in audit.subjects:
        if subject.settings:
            yield from _ports(subject)
        yield from _bus(subject)
        for file in subject.seen.exposed:
            shield = ", though a directory above it is closed" if file.shielded else ""
            cause = f"{file.path} has the mode {file.mode}{shield}."
            fix = shlex.join(["chmod", "o=", file.path])
            kind = "key-readable" if file.holds == "key" else "passwords-readable"
            yield Finding(kind, [subject.name], cause, fix, lesser=file.shielded)


def _bus(subject: Subject) -> Iterator[Finding]:
    cluster = subject.seen.cluster
    if not cluster or subject.seen.loopback_only or cluster.bus_firewall == "own":
        return
    other = cluster.bus_firewall == "other"
    rule = (
        "A firewall rule here names its sources, but was not evaluated" if other else "No rule here names its sources"
    )
    cause = f"Port {cluster.bus_port} takes no password, and any client's certificate. {rule}."
    inputs = [] if subject.spec.firewall.enabled else ["valkey_firewall_enabled=true"]
    yield Finding("bus-unrestricted", [subject.name], cause, inputs=inputs, lesser=other)


def _ports(subject: Subject) -> Iterator[Finding]:
    settings, tls = subject.settings, subject.spec.tls
    if settings["port"] != "0":
        local = subject.seen.loopback_only
        cause = f"Port {settings['port']} takes passwords and data in clear{', on loopback only' if local else ''}."
        fix = set_live(subject, "port", "0") if settings["tls-port"] != "0" else None
        lesser = local or settings["port"] == str(tls.plaintext_port)
        yield Finding("plaintext-port", [subject.name], cause, fix, ["valkey_tls_plaintext_port=0"], lesser=lesser)
    if settings["tls-port"] != "0" and settings["tls-auth-clients"] != "yes":
        yield Finding(
            "client-certificate-optional",
            [subject.name],
            f"tls-auth-clients is '{settings['tls-auth-clients']}', so a password alone gets a client in.",
            set_live(subject, "tls-auth-clients", "yes"),
            ["valkey_tls_client_auth=required"],
            lesser=tls.client_auth != "required",
        )
