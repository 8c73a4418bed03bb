"""A client's certificate: the options of valkey_tls_node for it, and the calls that have it signed."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._errors import KeyfleetError
from .._model.actions import Call, ModuleCall
from .._model.fleet import Fleet
from .._model.spec import HostSpec, Options
from .._model.store import Authority
from .certificates import Order, Signer, signer_of, trust_of, uses_sign_tasks, vault_call
from .store import ca_options


@dataclass(frozen=True)
class Holder:
    """Whoever gets a client certificate."""

    name: str
    place: str
    """The store knows a client by its name and this text, so that a renewal replaces its record."""
    user: str | None
    login: str | None
    """The name that the certificate carries. It skips the password, so only a user without one gets it."""
    revocable: bool
    hours: int | None = None
    under_old: bool = False
    """Whether it is to be under the old CA of a rotation that is being aborted."""

    def authority(self, fleet: Fleet) -> Authority | None:
        store = fleet.store
        return store.rotation.old if self.under_old and store.rotation else store.client_ca

    def signer(self, fleet: Fleet) -> Signer | None:
        return signer_of(self.authority(fleet), fleet.spec, fleet.store)

    def gets_certificate(self, fleet: Fleet) -> bool:
        return self.signer(fleet) in ("store", "csr")

    def lacks_root(self, fleet: Fleet) -> bool:
        authority = self.authority(fleet)
        return self.is_revocable(fleet) and not (authority and authority.client_root_ready)

    def is_revocable(self, fleet: Fleet) -> bool:
        """A fleet may be on its way from an outside CA, which has no client root."""
        authority = self.authority(fleet)
        return self.revocable and not (authority and authority.issuer == "outside")

    def lifetime(self, spec: HostSpec) -> int:
        return self.hours or spec.tls.client_days * 24

    def order(self, spec: HostSpec, csr: str) -> Order:
        kind = spec.tls.certificate_user if self.login else None
        return Order(self.name, csr, spec.tls.client_days, "client", [], self.lifetime(spec), self.login, kind)


NO_CLIENT_ROOT = (
    "valkey_tls_revocable_clients is set, but not every node is known to trust the root for that. Run site on the "
    "whole fleet."
)


def file_options(holder: Holder, fleet: Fleet) -> Options:
    """Return the options of valkey_tls_node that say what the holder's files are to be."""
    spec, store, authority = fleet.spec, fleet.store, holder.authority(fleet)
    if not (authority and holder.gets_certificate(fleet)):
        return {"trust": trust_of(spec, store), "trust_only": True}
    tls, hours, outside = spec.tls, holder.lifetime(spec), holder.signer(fleet) == "csr"
    users = {"default", *(user.name for host in fleet.specs for user in host.users)}
    issuer = {"issuer": authority.certificate, "chain": authority.chain or None}
    if holder.is_revocable(fleet):
        issuer = {"issuer": authority.client_root, "client_roots": authority.client_root, "revoked": store.marks}
    return {
        "trust": trust_of(spec, store),
        **issuer,
        "login": holder.login,
        "login_kind": tls.certificate_user if holder.login else None,
        "exact": not outside,
        "key_type": tls.key_type,
        "renew_before_hours": max(1, min(tls.renew_before_days * 24, hours // 3)) if hours > 1 else 0,
        "lifetime_hours": holder.hours,
        "not_users": sorted(users - {holder.login}) if outside and tls.certificate_user != "off" else None,
    }


@dataclass(frozen=True)
class SignClient(Call):
    """Have the store, or Vault, sign a holder's request."""

    holder: Holder
    csr: str

    @property
    def reported_as(self) -> str:
        return _label(self.holder)

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        holder, order = self.holder, self.holder.order(spec, self.csr)
        if holder.signer(fleet) != "store":
            return vault_call(spec, order)
        entry = {
            "name": holder.name,
            "place": holder.place,
            "user": holder.user,
            "usage": "client",
            "csr": order.csr,
            "hours": order.hours,
            "revocable": holder.is_revocable(fleet),
            **({"login": order.login, "login_kind": order.login_kind} if order.login else {}),
            **({"authority": "old"} if holder.under_old else {}),
        }
        options = {**ca_options(spec), "certificates": [entry], "record": not spec.store.vanishes}
        return ModuleCall("valkey_tls_pki", options)


def signed_for(holder: Holder, fleet: Fleet) -> str:
    """Return the certificate that the signer has just returned."""
    if uses_sign_tasks(fleet.spec, holder.signer(fleet)) and (pem := fleet.signed_outside.get(fleet.spec.name)):
        return pem
    for outcome in (each for each in fleet.answer.outcomes if each.label == _label(holder)):
        if outcome.failure:
            raise KeyfleetError(outcome.failure)
        return str(outcome.result.get("certificates", {}).get(holder.name, outcome.result)["certificate"])
    raise KeyfleetError("The signer's tasks failed, so there is no certificate. Fix that, and run this again.")


def _label(holder: Holder) -> str:
    return f"certificate for {holder.place}"
