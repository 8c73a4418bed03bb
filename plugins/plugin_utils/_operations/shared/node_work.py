"""What the roles valkey_server, valkey_tls and valkey_acl have to do on one node. Pure."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ..._model.actions import Call
from ..._model.fleet import Instance, Node
from ..._model.plan import Role
from ..._model.spec import Directives
from ..._resources.certificates import Certificate
from ..._resources.config import Modules, Settings, TlsDirectives
from ..._resources.connections import ProveLogins
from ..._resources.node import SetUp
from ..._resources.service import Start
from ..._resources.users import Users
from ..._validation.passwords import gaining
from ..._wording import name_some


@dataclass
class NodeWork:
    """The calls for one node, before and after the signing of its certificate, and the same in words."""

    steps: list[str] = field(default_factory=list)
    before_signing: list[Call] = field(default_factory=list)
    after_signing: list[Call] = field(default_factory=list)
    needs_certificate: bool = False


def plan_node(node: Node, roles: Collection[Role], spared: Sequence[str] = (), new_root: bool = False) -> NodeWork:
    """The ``spared`` users are left for later, as links still log in as them.

    With ``new_root``, the store is about to make a client root, which no prediction could know of.
    """
    work = NodeWork()
    tls = "tls" in roles and node.has_tls and _plan_certificate(node, work, new_root)
    # A stopped server's directives are written with those for TLS, in one edit.
    together = tls and "server" in roles and not node.main.serving
    if "server" in roles:
        _plan_set_up(node, work, with_settings=not together)
    if tls:
        work.after_signing.append(Certificate(install=work.needs_certificate))
    # A Sentinel gets its directives when it is started or restarted.
    if tls and node.has_server:
        work.after_signing.append(TlsDirectives(overrides=_until_started(node) if together else None))
        work.steps.append(_with_details("load the TLS set-up", node.server.predicted("tls").changed_settings))
    if "server" in roles and node.has_server:
        _plan_start(node, work)
    if "acl" in roles:
        for instance in node.instances.values():
            _plan_users(node, instance, work, roles, spared)
    return work


def _plan_certificate(node: Node, work: NodeWork, new_root: bool) -> bool:
    """Return whether anything about TLS has to be done."""
    files = node.main.predicted("files")
    work.needs_certificate = files.needs_certificate is not False
    if work.needs_certificate:
        work.steps.append(f"issue a certificate: {files.reason or 'there is none yet'}")
    elif new_root:
        work.steps.append("trust the root of revocable certificates")
    elif files.changed:
        work.steps.append("fix the TLS files")
    directives = node.has_server and node.server.predicted("tls").changed
    return work.needs_certificate or new_root or files.changed or directives


def _stays_up(node: Node, instance: Instance) -> bool:
    return instance.serving and not (instance.kind == "server" and node.becomes_cluster)


def _plan_set_up(node: Node, work: NodeWork, with_settings: bool) -> None:
    steps = []
    for kind, instance in node.instances.items():
        prediction, stop = instance.predicted("node"), instance.running and not _stays_up(node, instance)
        steps += [f"stop the {kind}, which is not in service"] if stop else []
        if prediction.changed or stop:
            work.before_signing.append(SetUp(kind, stop=stop))
            steps.append(_with_details(f"{'adopt' if instance.adopting else 'set up'} the {kind}", prediction.changes))
    if node.has_server and node.spec.modules and (modules := node.server.predicted("modules")).changed:
        work.before_signing.append(Modules())
        steps.append(_with_details("load modules", modules.changes))
    if node.has_server:
        settings = node.server.predicted("settings")
        if settings.changed:
            steps.append(_with_details("set directives", settings.changed_settings))
        if with_settings and (settings.changed or not node.server.serving):
            work.before_signing.append(Settings(_until_started(node)))
    work.steps[:0] = steps


def _plan_start(node: Node, work: NodeWork) -> None:
    if _stays_up(node, node.server):
        if not node.server.state.service.enabled:
            work.after_signing.append(Start())
            work.steps.append("enable the service")
        return
    # Only a running server can be given the accounts of its peers, or turn its append-only file on or off.
    work.after_signing += [Start(), *([SetUp()] if node.spec.accounts else [])]
    work.after_signing += [Settings()] if "appendonly" in _until_started(node) else []
    work.steps.append("start the service")


def _until_started(node: Node) -> Directives:
    """Return the directives that differ from the declared ones until a stopped server has started."""
    server, file = node.server, node.server.state.file
    overrides = {} if server.serving or server.spec.stage else {"port": str(node.spec.tls.plaintext_port)}
    declared = (server.spec.settings.get("appendonly") or "").lower()
    if declared and file and server.has_data and not server.running:
        # A server loads only the file that appendonly selects. Changed live, the data is carried over.
        in_use = server.stored.get("appendonly", "").lower() == "yes" and file.append_only
        loads = "yes" if in_use or (declared == "yes" and file.newest == "append_only") else "no"
        overrides.update({"appendonly": loads} if loads != declared else {})
    return overrides


def _plan_users(node: Node, instance: Instance, work: NodeWork, roles: Collection[Role], spared: Sequence[str]) -> None:
    kind, prediction, accounts = instance.kind, instance.predicted("users"), node.spec.accounts
    proved = [name for name in gaining(instance) if "server" in roles or name not in accounts]
    purged = prediction.undeclared if node.spec.purge else ()
    # A Sentinel that is not running yet gets its users from valkey_topology, once that has started it.
    if prediction.changed and (instance.serving or kind == "server"):
        only_some = _stays_up(node, instance) and not (purged or instance.predicted("node").changed)
        work.after_signing.append(Users(kind, prediction.changed_users if only_some else None, spared, proved))
        work.steps.append(_with_details(f"set the {kind}'s users", prediction.changed_users))
    if purged:
        work.steps.append(f"delete the {kind}'s undeclared users: {name_some(purged)}")
    if proved:
        work.steps.append(f"test the {kind}'s new passwords")
    if new_accounts := [name for name in proved if name in accounts]:
        work.after_signing.append(ProveLogins(new_accounts, kind))


def _with_details(step: str, details: Sequence[str] | None) -> str:
    return f"{step}: {name_some(details)}" if details else step
