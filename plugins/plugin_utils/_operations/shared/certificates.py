"""Giving nodes certificates: requests on the nodes, signatures from the issuer. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from ....module_utils._errors import KeyfleetError
from ..._model.actions import Action, Check, OnHost
from ..._model.fleet import Fleet
from ..._model.spec import Options
from ..._model.store import Store
from ..._resources.certificates import Order, SignRequests, SignWithVault, authority_for_nodes, node_order, signer_of
from ..._resources.client_certificates import SignClient
from ..._resources.store import WriteCa, on_store


def sign(fleet: Fleet, hosts: Sequence[str], staged: bool = False) -> list[Action]:
    """Return what signs the requests that these hosts have just made. Nothing, where certificates come as files."""
    signer = signer_of(authority_for_nodes(fleet.store, staged), fleet.spec, fleet.store) if hosts else None
    if signer == "store":
        return [on_store("Sign the certificate requests", fleet, SignRequests(staged))]
    if signer != "csr":
        return []
    with_vault = {spec.name for spec in fleet.specs if spec.tls.issuer.sign_tasks == "vault"}
    calls = [SignWithVault(host) for host in hosts if host in with_vault]
    own_tasks = [RunSignTasks()] if len(calls) < len(hosts) else []
    return [OnHost("Have Vault sign the requests", "localhost", False, calls, keep_going=True), *own_tasks]


@dataclass(frozen=True)
class RunSignTasks(Action):
    """Run the task file of valkey_tls_sign_tasks for each host that has a request."""

    do = "sign_outside"
    title = "Sign the requests with valkey_tls_sign_tasks"

    def order(self, fleet: Fleet) -> Order | None:
        return node_order(fleet.spec, fleet, outside=True)

    def evaluate(self, fleet: Fleet) -> Options:
        tasks = fleet.spec.tls.issuer.sign_tasks
        order = self.order(fleet) if tasks != "vault" else None
        return {"tasks": tasks, "request": asdict(order)} if order else {}


@dataclass(frozen=True)
class RunSignTasksOnce(RunSignTasks):
    host: str
    request: Order

    def order(self, fleet: Fleet) -> Order | None:
        return self.request if fleet.spec.name == self.host else None


def sign_clients(fleet: Fleet, calls: Sequence[SignClient], keep_going: bool = False) -> Action:
    """Return what signs clients' requests, all under one CA. valkey_tls_sign_tasks takes only one at a time."""
    spec, first = fleet.spec, calls[0]
    if first.holder.signer(fleet) == "store":
        return OnHost("Sign the clients' requests", spec.store.host, spec.store.become, calls, keep_going)
    if spec.tls.issuer.sign_tasks == "vault":
        return OnHost("Have Vault sign the clients' requests", "localhost", False, calls, keep_going)
    return RunSignTasksOnce(spec.name, first.holder.order(spec, first.csr))


@dataclass(frozen=True)
class IssuerIsSigned(Check):
    """After ``WriteCa``: an intermediate CA whose key the store has made cannot be used until it has a certificate."""

    in_rotation: bool = False
    title: str = "Check that the intermediate CA has its certificate"

    def verify(self, fleet: Fleet) -> None:
        store = fleet.answer.first(WriteCa.label, Store)
        if store and store.request and not (store.rotation if self.in_rotation else store.ca):
            raise KeyfleetError(
                "The store has made a key for the intermediate CA, and no node was changed. Have your CA sign the "
                f"request {store.request.path} on {fleet.spec.store.host} as a CA certificate. Then set "
                "valkey_tls_issuer_cert and valkey_tls_issuer_chain, and run this again."
            )


def write_ca(title: str, fleet: Fleet, call: WriteCa) -> list[Action]:
    may_wait = fleet.spec.tls.issuer.kind == "intermediate" and call.step in (None, "add")
    return [on_store(title, fleet, call), *([IssuerIsSigned(in_rotation=bool(call.step))] if may_wait else [])]
