"""A node's key and certificate: calls of valkey_tls_node, and of the signers valkey_tls_pki and valkey_tls_vault.

During a CA rotation each node also holds a *staged* certificate under the new CA. It proves that the issuer works and
that the node trusts that CA, and the step ``switch`` puts it to use.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from ...module_utils._errors import KeyfleetError
from ...module_utils._node.record import CERTIFICATE_FILE
from .._model import state
from .._model.actions import Call, ModuleCall
from .._model.fleet import Fleet, Node
from .._model.results import Outcome
from .._model.spec import HostSpec, Options
from .._model.store import Authority, Store
from .store import ca_options

Signer = Literal["store", "files", "csr"]


@dataclass(frozen=True)
class TlsResult:
    """The result of valkey_tls_node."""

    csr: str | None = None
    certificate: state.Certificate | None = None


@dataclass(frozen=True)
class Order:
    """A request to sign, as valkey_tls_sign_tasks gets it in ``valkey_tls_request``."""

    name: str
    csr: str
    days: int
    usage: Literal["node", "client"] = "node"
    names: Sequence[str] = ()
    hours: int | None = None
    login: str | None = None
    login_kind: str | None = None


def signer_of(authority: Authority | None, spec: HostSpec, store: Store) -> Signer | None:
    """Return who signs under that CA; None for an outside CA that the variables no longer describe."""
    if authority is None or authority.issuer != "outside":
        return "store"
    described = (store.rotation.new if store.declared == "new" else store.rotation.old) if store.rotation else store.ca
    if store.declared == "other" or described is None or described.fingerprint != authority.fingerprint:
        return None
    return "files" if spec.tls.issuer.kind == "files" else "csr"


def authority_for_nodes(store: Store, staged: bool) -> Authority | None:
    return store.rotation.new if staged and store.rotation else store.ca


def trust_of(spec: HostSpec, store: Store) -> str | None:
    return store.trust + spec.tls.trusted_cas if store.trust else None


def node_order(spec: HostSpec, fleet: Fleet, outside: bool) -> Order | None:
    """Return a node's order, if it has just made a request. The names come from inventory, never from the request."""
    result = fleet.results_of(spec.name).first(Certificate.label, TlsResult)
    names = spec.tls.dialled_names if outside else spec.tls.names
    return Order(spec.name, result.csr, spec.tls.days, names=names) if result and result.csr else None


def signed_certificate(name: str, host: str, fleet: Fleet, outside_tasks: bool) -> str | None:
    """Return the certificate that the signer has just returned for the order with that name."""
    if outside_tasks:
        return fleet.signed_outside.get(host) or None
    return next(filter(None, (_certificate_in(each, name) for each in fleet.answer.outcomes)), None)


def _certificate_in(outcome: Outcome, name: str) -> str | None:
    if outcome.label == vault_label(name) and outcome.failure:
        raise KeyfleetError(outcome.failure)
    result = outcome.result if outcome.label == vault_label(name) else outcome.result.get("certificates", {}).get(name)
    return str(result["certificate"]) if result else None


def uses_sign_tasks(spec: HostSpec, signer: Signer | None) -> bool:
    return signer == "csr" and spec.tls.issuer.sign_tasks != "vault"


@dataclass(frozen=True)
class Certificate(Call):
    """Keep the node's TLS files. Where a certificate is due, make a key and a request; or ``install`` the answer."""

    label = "files"
    staged: bool = False
    install: bool = False
    spares_loaded_files: bool = True

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        tls, store = spec.tls, fleet.store
        authority, path = authority_for_nodes(store, self.staged), tls.next_dir if self.staged else tls.dir
        signer = signer_of(authority, spec, store)
        options: dict[str, object] = {
            "path": path,
            "names": tls.names,
            "group": spec.group,
            "trust": trust_of(spec, store),
            "client_roots": store.client_roots,
            # A store that was recovered does not know the root that the old CA's clients are under.
            "keep_client_roots": bool(store.rotation) or not store.ca,
            "revoked": store.marks or None,
            "key_type": tls.key_type,
            "renew_before_days": tls.renew_before_days,
            "issuer": authority and authority.certificate,
            "chain": (authority and authority.chain) or None,
            "keep": _files_in_use(fleet.by_name[spec.name], path) if self.spares_loaded_files else None,
            **({} if signer == "store" else _under_outside_ca(spec, signer)),
        }
        if spec.adopted and not self.staged:
            # The operator's way into an instance that has no unix socket.
            options["also_trust"] = [f"{each.node_dir}/{CERTIFICATE_FILE}" for each in spec.instances.values()]
        if store.stage == "switched" and not self.staged and signer != "files":
            options["successor"] = tls.next_dir
        if self.install and node_order(spec, fleet, outside=False):
            options["certificate"] = signed_certificate(spec.name, spec.name, fleet, uses_sign_tasks(spec, signer))
        return ModuleCall("valkey_tls_node", options)


def _under_outside_ca(spec: HostSpec, signer: Signer | None) -> Options:
    issuer = spec.tls.issuer
    logins = ["default", *(user.name for user in spec.users)] if spec.tls.certificate_user != "off" else None
    given = {**issuer.pair, **issuer.outbound} if signer else {"renew": False}
    return {"names": spec.tls.dialled_names, "exact": False, "not_users": logins, **given}


def _files_in_use(node: Node, directory: str) -> list[str]:
    """Return the files in a directory that a host's instances have loaded, or would start with."""
    sources = [values for each in node.instances.values() for values in (each.state.settings, each.stored)]
    named = {path for values in sources for name, path in values.items() if name.startswith("tls-")}
    return sorted(path for path in named if PurePosixPath(path).parent == PurePosixPath(directory))


@dataclass(frozen=True)
class SignRequests(Call):
    """Have the store sign the requests that the nodes have just made."""

    label = "sign"
    staged: bool = False

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall | None:
        orders = filter(None, (node_order(each, fleet, outside=False) for each in fleet.specs))
        authority = {"authority": "new"} if self.staged else {}
        entries = [
            {"name": one.name, "csr": one.csr, "names": one.names, "days": one.days, **authority} for one in orders
        ]
        return ModuleCall("valkey_tls_pki", {**ca_options(spec), "certificates": entries}) if entries else None


@dataclass(frozen=True)
class SignWithVault(Call):
    """Have Vault sign the request that a node has just made."""

    host: str

    @property
    def reported_as(self) -> str:
        return vault_label(self.host)

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall | None:
        own = fleet.by_name[self.host].spec if self.host in fleet.by_name else None
        order = own and node_order(own, fleet, outside=True)
        return vault_call(own, order) if own and order else None


def vault_label(name: str) -> str:
    return f"certificate for {name}"


def vault_call(spec: HostSpec, order: Order) -> ModuleCall:
    options: dict[str, object] = {name: value or None for name, value in spec.tls.vault.items()}
    client_role = options.pop("client_role")
    options.update(
        role=(order.usage == "client" and client_role) or options["role"],
        csr=order.csr,
        names=order.names,
        days=None if order.hours else order.days,
        hours=order.hours,
        login=order.login,
        login_kind=order.login_kind,
    )
    return ModuleCall("valkey_tls_vault", options)


@dataclass(frozen=True)
class RemoveStaged(Call):
    label = "staged certificate"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return ModuleCall("ansible.builtin.file", {"path": spec.tls.next_dir, "state": "absent"})
