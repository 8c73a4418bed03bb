"""Which change of role a request means for a node as it is now, and which ones are refused. Pure."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._errors import KeyfleetError
from .address import Address, declared_primary, require_together
from .observe import online, upstream


class Step(enum.Enum):
    NONE = enum.auto()
    JOIN = enum.auto()
    STEP_DOWN = enum.auto()
    FOLLOW = enum.auto()
    PAUSE = enum.auto()
    UNPAUSE = enum.auto()


@dataclass(frozen=True)
class Request:
    """The options that concern the node's role."""

    primary: Address | None
    step_down: bool
    follow: bool
    pause: int | None
    repoint: bool = False

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Request:
        require_together(params, "primary_user", "primary_password")
        request = cls(
            declared_primary(params), params["step_down"], params["follow"], params["pause_writes"], params["repoint"]
        )
        if request.repoint and (request.step_down or request.follow or request.primary is None):
            raise KeyfleetError("repoint takes primary_host and primary_port, and neither step_down nor follow.")
        if request.step_down and request.follow:
            raise KeyfleetError("step_down and follow are both set. Use follow under Sentinel, otherwise step_down.")
        if (request.step_down or request.follow) and request.primary is None:
            raise KeyfleetError("step_down and follow need the new primary. Add primary_host and primary_port.")
        if request.pause is not None and request.primary:
            raise KeyfleetError("pause_writes and primary_host are both set. Give each a task of its own.")
        if request.pause is not None and request.pause < 0:
            raise KeyfleetError("pause_writes is negative. Give the seconds to pause for, or 0 to end a pause.")
        return request

    @property
    def acts(self) -> bool:
        return self.primary is not None or self.pause is not None


@dataclass(frozen=True)
class Node:
    """A running server. ``where`` is its name in messages, ``announced`` the address that it gives its peers."""

    where: str
    announced: Address
    clustered: bool
    has_data: bool
    replication: Mapping[str, Any]


def choose(request: Request, node: Node) -> Step:
    """Return the one step to take."""
    if not request.acts:
        return Step.NONE
    if node.clustered:
        raise KeyfleetError(
            f"The server at {node.where} is in cluster mode, where the cluster assigns roles. Give only primary_user "
            "and primary_password here, and use keyfleet.valkey.valkey_cluster."
        )
    if node.replication["failing_over"]:
        raise KeyfleetError(
            f"The server at {node.where} is in the middle of a failover. Run again when that has ended, or send it "
            "FAILOVER ABORT."
        )
    if request.primary is None:
        return _pause(request, node)
    if request.repoint:
        return _repoint(request.primary, node)
    if upstream(node.replication):
        return Step.UNPAUSE if request.follow and node.replication["paused"] else Step.NONE
    if request.primary == node.announced:
        raise KeyfleetError(f"{request.primary} is the server at {node.where} itself. Name another node as primary.")
    if request.step_down:
        return _step_down(request.primary, node)
    return _follow(request.primary, node) if request.follow else _join(request.primary, node)


def _join(primary: Address, node: Node) -> Step:
    if node.has_data:
        raise KeyfleetError(
            f"The server at {node.where} holds data, which it would lose as a replica of {primary}, so it was left "
            "alone. If the data is not needed, empty it with FLUSHALL and run again."
        )
    if node.replication["replicas"]:
        raise KeyfleetError(
            f"The server at {node.where} is a primary with replicas of its own, so it was not made a replica of "
            f"{primary}. Detach them first, or use step_down to switch over to one of them."
        )
    return Step.JOIN


def _repoint(primary: Address, node: Node) -> Step:
    followed = upstream(node.replication)
    if followed is None or primary == node.announced:
        raise KeyfleetError(
            f"The server at {node.where} is a primary, or is {primary} itself, so it was left alone. Use repoint only "
            "on the other replicas."
        )
    return Step.NONE if followed == primary else Step.JOIN


def _step_down(successor: Address, node: Node) -> Step:
    candidates = online(node.replication)
    if successor not in candidates:
        raise KeyfleetError(
            f"The server at {node.where} cannot switch over to {successor}, which is not among its online replicas "
            f"({', '.join(map(str, candidates)) or 'it has none'}). Name one as it is listed, or wait for its sync."
        )
    return Step.STEP_DOWN


def _follow(primary: Address, node: Node) -> Step:
    if node.replication["paused"] is False:
        raise KeyfleetError(
            f"The server at {node.where} is a primary that takes writes, which {primary} may lack, so it was left "
            "alone. follow must come before the time given to pause_writes runs out. If Sentinel has promoted another "
            "node already, it demotes this one by itself."
        )
    return Step.FOLLOW


def _pause(request: Request, node: Node) -> Step:
    if not request.pause:
        return Step.NONE if node.replication["paused"] is False else Step.UNPAUSE
    if primary := upstream(node.replication):
        raise KeyfleetError(f"The server at {node.where} is a replica of {primary}. Use pause_writes on the primary.")
    if not online(node.replication):
        raise KeyfleetError(
            f"The server at {node.where} has no online replica to take over, so its writes were not paused. Start a "
            "replica, and run again when it is in sync."
        )
    return Step.PAUSE
