"""The ports that SELinux must let a machine's instances listen on and dial. No label is ever taken away. Pure."""

from __future__ import annotations

from collections.abc import Iterable

from ....module_utils._selinux.policy import PORT_TYPE, PORTS
from ..._model.actions import Call, OnNodes
from ..._model.fleet import Fleet
from ..._model.plan import Change
from ..._model.spec import HostSpec
from ..._resources.service import LabelPorts
from ..._wording import name_some, refuse


def plan_port_labels(fleet: Fleet) -> tuple[OnNodes, list[Change]]:
    """Raises if the host's administrator has given one of them to another service."""
    # After a failover, any node may have to dial any other.
    peers = _ports(fleet.specs) if fleet.spec.topology.mode != "standalone" else set()
    calls: dict[str, list[Call]] = {}
    changes, refusals = [], []
    for nodes in fleet.machines:
        host, selinux = nodes[0].name, nodes[0].host.selinux
        confined = [node.spec for node in nodes if node.confined]
        if not (selinux and confined):
            continue
        needed = _ports(confined) | peers
        labelled = [range(rule.low, rule.high + 1) for rule in selinux.ports if rule.type == PORT_TYPE]
        refusals += [
            (host, _taken(rule.low, rule.type))
            for rule in selinux.ports
            if rule.low == rule.high and rule.low in needed and rule.type != PORT_TYPE
        ]
        if ports := sorted(port for port in needed if not any(port in each for each in labelled)):
            calls[host] = [LabelPorts(ports)]
            changes.append(Change(host, f"label ports for SELinux: {name_some(list(map(str, ports)))}"))
    refuse(refusals)
    return OnNodes.of("Label the ports for SELinux", calls), changes


def _ports(specs: Iterable[HostSpec]) -> set[int]:
    ports: set[int | None] = set()
    for spec in specs:
        ports.add(spec.topology.upstream.port if spec.topology.upstream else None)
        for instance in spec.instances.values():
            ports.update([*instance.ports.values(), instance.tls_port, instance.plain_port])
    return {port for port in ports if port and port not in PORTS}


def _taken(port: int, name: str) -> str:
    return (
        f"Port {port} was given the SELinux type {name} here, so Valkey may not use it. Choose another port; or, if "
        f"nothing needs that label, run 'semanage port --delete --proto tcp {port}'."
    )
