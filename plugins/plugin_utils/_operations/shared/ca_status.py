"""Where a CA rotation stands, by the store and by new handshakes, in words. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._model.fleet import Fleet, Node
from ..._model.store import Authority, Store
from ..._validation.coverage import missed_members
from ..._wording import by_message, first_lines, name_some
from . import applications
from .summary import distrust, failed_handshakes

_NEXT = {"added": "add", "ready": "switch", "switched": "remove"}


def obstacles(nodes: Sequence[Node], store: Store, *, staged: bool) -> list[str]:
    """Return why the fleet is not proved to be as the store says. ``staged`` also asks for trust in the new CA."""
    return by_message((node.name, reason) for node in nodes for reason in _behind(node, store, staged)) or distrust(
        nodes
    )


def is_behind(node: Node) -> bool:
    """Whether an instance has yet to load the files that the store asks for."""
    predictions = [instance.predicted("tls") for instance in node.instances.values()]
    return any(each.changed or each.restart_required for each in predictions)


def _behind(node: Node, store: Store, staged: bool) -> Iterator[str]:
    files = node.main.predicted("files")
    if files.changed or files.needs_certificate:
        yield f"It is behind: {files.reason or 'its TLS files are not the current ones'}."
    elif store.ca and not (node.root and node.root.fingerprint in store.ca.roots):
        yield "It is behind: its certificate is under another CA than the one that signs now."
    elif is_behind(node):
        yield "It is behind: it has not loaded its TLS files."
    else:
        yield from failed_handshakes(node)
        yield from _probes(node) if staged else ()


def _probes(node: Node) -> Iterator[str]:
    if node.main.state.probe is None:
        yield "It is behind: it has no certificate under the new CA yet."
        return
    probes = {f"The {kind}": instance.state.probe for kind, instance in node.instances.items()}
    probes.update({f"Its peer {peer.host}:{peer.port}": peer.probe for peer in node.main.state.peers})
    for who, probe in probes.items():
        if probe and probe.problem:
            yield f"{who} does not accept a certificate under the new CA, and must trust it first: {probe.problem}."


def clients_under(fleet: Fleet, which: str, before: str | None = None) -> list[str]:
    """Name the unexpired certificates from issue_client that are under the ``old`` or the ``new`` CA.

    ``before`` is what that CA is called while no rotation is open yet.
    """
    store, delivered = fleet.store, {each.place for each in applications.declared(fleet)}
    lines = [
        f"Still under the {which} CA: '{client.name}' in {client.place}, until {client.not_after[:10]}."
        for client in store.clients
        if client.under == (which if store.rotation else before)
        and not client.revoked
        and client.place not in delivered
    ]
    return [*first_lines(lines), "Run issue_client for each that is in use."] if lines else []


def describe_status(fleet: Fleet) -> list[str]:
    store = fleet.store
    if rotation := store.rotation:
        lines = [
            f"A rotation is open since {rotation.since}. Next is the step {_NEXT[rotation.stage]}.",
            f"The old CA: {_describe(rotation.old)}",
            f"The new CA: {_describe(rotation.new)}",
        ]
    else:
        lines = ["No rotation is open.", f"The CA: {_describe(store.ca)}" if store.ca else "There is no store."]
    if missed := missed_members(fleet):
        lines.append(f"{name_some(missed)}: Down, or not inspected.")
    down = set(missed)
    serving = [node for node in fleet.nodes if node.name not in down]
    problems = obstacles(serving, store, staged=store.stage in ("added", "ready"))
    ready = [] if problems or not serving else [f"{name_some([node.name for node in serving])}: Up to date, checked."]
    return [*lines, *problems, *ready, *clients_under(fleet, "old")]


def _describe(authority: Authority) -> str:
    return f"{authority.issuer}, SHA-256 {authority.fingerprint}, until {authority.not_after[:10]}."
