# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The roles' way into the pure rules of plugin_utils. These filters are internal and may change in any release."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ..module_utils._pki.certificates import current_time
from ..plugin_utils._declare.packing import on_plain_data, pack
from ..plugin_utils._fleet import (
    access,
    as_found,
    ca_status,
    certificates,
    client,
    inputs,
    restarts,
    revocation,
    rotation_status,
    trust,
    wanted,
)
from ..plugin_utils._fleet.ca_rotation import judge_ca_rotation
from ..plugin_utils._fleet.enable_tls import judge_enable_tls
from ..plugin_utils._fleet.judge import judge
from ..plugin_utils._fleet.node import Data, Node, Run
from ..plugin_utils._fleet.rotation import judge_rotation
from ..plugin_utils._fleet.tls_directives import tls_directives
from ..plugin_utils._transport.report import describe_flip


def _on_nodes(rule: Callable[..., Any]) -> Callable[..., Any]:
    """Return a filter that takes the hosts' declarations and their surveys, for a rule that takes nodes."""

    def apply(declarations: Iterable[Data], surveys: Iterable[list[Data]], **options: Any) -> Any:
        def pair(hosts: list[Data], **plain: Any) -> Any:
            return rule([Node.pair(host, _unwrapped(own)) for host, own in zip(hosts, surveys)], **plain)

        return on_plain_data(pair)(declarations, **options)

    return apply


def _unwrapped(results: Any) -> Any:
    """Return a module's results without Ansible's lazy container, which templates at every access.

    They are not copied, as each survey of a cluster lists every node, and few of those lists are read. Ansible has no
    public way to unwrap; without this one the rules are only slower.
    """
    return results._non_lazy_copy() if hasattr(results, "_non_lazy_copy") else results


def _packing(rule: Callable[..., Data]) -> Callable[..., Any]:
    """For a rule that returns a declaration."""
    return lambda *arguments: pack(rule(*arguments))


def _judge(nodes: list[Node], **run: Any) -> dict[str, Any]:
    return judge(nodes, Run(**run, today=current_time().date().isoformat()))


def _judge_rotation(nodes: list[Node], secrets: Data, **run: Any) -> dict[str, Any]:
    return judge_rotation(nodes, stages=access.stages(secrets), **run)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        rules: dict[str, Callable[..., Any]] = {
            "acl_options": wanted.acl_options,
            "as_found": _packing(as_found.as_found),
            "at_stage": _packing(as_found.at_stage),
            "config_options": wanted.config_options,
            "describe_flip": describe_flip,
            "evidence": access.evidence,
            "files_in_use": certificates.files_in_use,
            "fleet_peers": trust.fleet_peers,
            "hand_over": restarts.hand_over,
            "judge_client": client.judge_client,
            "judge_inputs": inputs.judge_inputs,
            "judge_revocation": revocation.judge_revocation,
            "judge_trust": trust.judge_trust,
            "node_options": wanted.node_options,
            "plan_certificate": certificates.plan_certificate,
            "primary_login": access.primary_login,
            "revocation_outcome": revocation.revocation_outcome,
            "secret_names": access.secret_names,
            "sentinel_left_stopped": restarts.sentinel_left_stopped,
            "sentinel_options": wanted.sentinel_options,
            "signing_orders": certificates.signing_orders,
            "switched_off": revocation.switched_off,
            "tls_directives": tls_directives,
            "visit_options": wanted.visit_options,
            "witnesses": rotation_status.witnesses,
        }
        judgements: dict[str, Callable[..., Any]] = {
            "ca_obstacles": ca_status.obstacles,
            "judge": _judge,
            "judge_ca_rotation": judge_ca_rotation,
            "judge_enable_tls": judge_enable_tls,
            "judge_rotation": _judge_rotation,
        }
        return {
            **{name: on_plain_data(rule) for name, rule in rules.items()},
            **{name: _on_nodes(rule) for name, rule in judgements.items()},
        }
