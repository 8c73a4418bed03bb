"""The stages on the way from plaintext to TLS, and the directives that make each of them. Pure."""

from __future__ import annotations

from collections.abc import Mapping

STAGES = ("plain", "added", "switched", "removed")

DEFAULTS = {
    "port": "6379",
    "tls-port": "0",
    "tls-replication": "no",
    "tls-cluster": "no",
    "replica-announce-port": "0",
    "cluster-announce-port": "0",
    "cluster-announce-tls-port": "0",
}
"""What a data server takes where its file has no line."""


def reaches(stage: str, other: str) -> bool:
    """Whether ``stage`` is ``other`` or a later one."""
    return STAGES.index(stage) >= STAGES.index(other)


def links_use_tls(stage: str, clustered: bool) -> bool:
    """A cluster's replicas move early, as only a change of their primary's ports makes them dial another one."""
    return reaches(stage, "added" if clustered else "switched")


def directives(kind: str, clustered: bool, stage: str, plain_port: int, tls_port: int) -> dict[str, str | None]:
    """Return the directives that a stage decides for a ``server`` or a ``sentinel``. None stands for no line."""
    secure = str(tls_port) if reaches(stage, "added") else None
    switched = reaches(stage, "switched")
    values = {
        "port": "0" if stage == "removed" else str(plain_port),
        "tls-port": secure,
        "tls-replication": "yes" if links_use_tls(stage, clustered and kind == "server") else None,
    }
    if kind == "sentinel":
        return values
    if not clustered:
        return {**values, "replica-announce-port": secure if switched else None}
    values.update({"tls-cluster": "yes" if switched else None, "cluster-announce-tls-port": secure})
    # Peers keep their plaintext bus links to a node for as long as it announces the same ports.
    return {**values, "cluster-announce-port": None} if stage == "removed" else values


def stage_of(values: Mapping[str, str], clustered: bool) -> str:
    """Return the stage that live or stored directives amount to."""
    given = {**DEFAULTS, **values}
    if given["tls-port"] == "0":
        return "plain"
    if given["port"] == "0":
        return "removed"
    return "switched" if given["tls-cluster" if clustered else "tls-replication"].lower() == "yes" else "added"
