"""issue_client: a certificate for a client, made on valkey_output_host. No node is contacted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._acl.revocations import REVOKED_CERTIFICATES
from ...module_utils._errors import KeyfleetError, did_you_mean
from .._model.actions import Action, Call, ModuleCall, OnHost
from .._model.fleet import Fleet
from .._model.plan import Ending, Plan, Request
from .._model.spec import HostSpec, Options
from .._model.store import Store
from .._resources.certificates import (
    Order,
    TlsResult,
    signed_certificate,
    signer_of,
    trust_of,
    uses_sign_tasks,
    vault_call,
    vault_label,
)
from .._resources.store import ReadCa, ca_options, on_store, read_store, secret_options
from .._validation.store import require_declared_ca
from .shared.certificates import RunSignTasks

WITHOUT_FACTS = "omit"

_ARTIFACT = "this job's artifact valkey_result"


def plan(fleet: Fleet, request: Request) -> Plan:
    spec, login = fleet.spec, _login(fleet.specs)
    if request.phase is None:
        return Plan([read_store(fleet, [ReadCa(), *([ReadRevocations(login)] if login else [])])], then=["request"])
    if request.phase == "request":
        _require_issuable(fleet, login)
        return Plan([_on_output("Make a key and a request if one is due", fleet, ClientFiles(login))], then=["sign"])
    if request.phase == "install":
        outside = uses_sign_tasks(spec, signer_of(fleet.store.client_ca, spec, fleet.store))
        certificate = signed_certificate(spec.output.name, spec.name, fleet, outside)
        if certificate is None:
            raise KeyfleetError("The signer's tasks failed, so there is no certificate. Fix that, and run this again.")
        install = _on_output("Install the certificate", fleet, ClientFiles(login, certificate))
        return Plan([install], then=["report"], ending=Ending(published={"certificate": certificate}))
    result = fleet.answer.by_kind(ClientFiles.label, TlsResult)["server"]
    if request.phase == "sign" and result.csr:
        return Plan([_sign(fleet, _order(spec, login, result.csr))], then=["install"])
    published = {
        "trust": trust_of(spec, fleet.store),
        "certificate": request.ending.published.get("certificate"),
        "not_after": result.certificate and result.certificate.not_after,
    }
    return Plan(ending=Ending(_summary(fleet, login), published))


def _login(hosts: Sequence[HostSpec]) -> str | None:
    """Return the name that the certificate carries. It skips the password, so only a user without one gets it."""
    name, must_log_in = hosts[0].inputs.username, hosts[0].inputs.client.login
    users = [user for host in hosts for user in host.users if user.enabled]
    kinds = {user.certificate_only for user in users if user.name == name}
    if name is not None and not kinds:
        hint = "" if must_log_in else did_you_mean(name, {user.name for user in users})
        raise KeyfleetError(f"valkey_acl_username: '{name}' is not an enabled user of valkey_acl_users.{hint}")
    if len(kinds) > 1:
        raise KeyfleetError(f"'{name}' is certificate_only on some hosts and not on others. Declare it alike on all.")
    if must_log_in and kinds != {True}:
        raise KeyfleetError(f"'{name}' is not a certificate_only user, so no certificate logs in as it. Declare one.")
    return name if kinds == {True} else None


def _require_issuable(fleet: Fleet, login: str | None) -> None:
    require_declared_ca(fleet.spec, fleet.store)
    if login and REVOKED_CERTIFICATES in fleet.secrets.revoked.get(login, ()):
        raise KeyfleetError(
            f"'{login}' is revoked, so it gets no certificate. Give its clients a user of another name; or, once its "
            f"certificates have expired, run revoke with -e valkey_acl_username={login} -e valkey_step=abort."
        )
    if not _issues(fleet) and any(vars(fleet.spec.inputs.client).values()):
        raise KeyfleetError("This fleet's CA issues nothing through the collection. Ask it for the certificate.")


def _issues(fleet: Fleet) -> bool:
    return signer_of(fleet.store.client_ca, fleet.spec, fleet.store) in ("store", "csr")


def _hours(spec: HostSpec) -> int:
    return spec.inputs.client.hours or spec.tls.client_days * 24


def _order(spec: HostSpec, login: str | None, csr: str) -> Order:
    kind = spec.tls.certificate_user if login else None
    return Order(spec.output.name, csr, spec.tls.client_days, "client", [], _hours(spec), login, kind)


def _sign(fleet: Fleet, order: Order) -> Action:
    if signer_of(fleet.store.client_ca, fleet.spec, fleet.store) == "store":
        return on_store("Sign the request", fleet, SignOrder(order))
    if fleet.spec.tls.issuer.sign_tasks == "vault":
        return OnHost("Have Vault sign the request", "localhost", False, [SignOrderWithVault(order)])
    return RunSignTasksOnce(fleet.spec.name, order)


def _on_output(title: str, fleet: Fleet, call: Call) -> Action:
    return OnHost(title, fleet.spec.output.host, fleet.spec.output.become, [call])


def _place(spec: HostSpec) -> str:
    """The store knows a client by this text, so that a renewal replaces its record."""
    return f"{spec.output.path} on {spec.output.host}"


def _summary(fleet: Fleet, login: str | None) -> list[str]:
    if not _issues(fleet):
        place = f"{_ARTIFACT}, as trust" if fleet.spec.output.vanishes else _place(fleet.spec)
        return [f"ca.crt is in {place}. The client's certificate has to come from the fleet's CA itself."]
    return [
        _describe_files(fleet.spec),
        f"The certificate logs in as '{login}'." if login else "The client still logs in with its user's password.",
        *_during_rotation(fleet.store),
    ]


def _describe_files(spec: HostSpec) -> str:
    client = spec.inputs.client
    if spec.output.vanishes and client.csr:
        return f"From {_ARTIFACT}, save certificate as client.crt and trust as ca.crt."
    if spec.output.vanishes:
        return "The client's key vanishes with this AWX job. Give valkey_client_csr, or set valkey_output_host."
    written = ["ca.crt", "client.crt", *([] if client.csr else ["client.key"])]
    written += ["client.p12"] if client.pkcs12_passphrase else []
    return f"{', '.join(written[:-1])} and {written[-1]} are in {_place(spec)}."


def _during_rotation(store: Store) -> list[str]:
    if not store.rotation:
        return []
    if store.stage == "added":
        return ["The CA rotation has not reached every node, so this is under the old CA. Run this again once it has."]
    return ["It is under the new CA, and ca.crt trusts both. After the step remove, run this again to drop the old."]


@dataclass(frozen=True)
class ReadRevocations(Call):
    """Unlike reading the passwords, this needs the store's passphrase only if the user has revocations."""

    label = "secrets"
    name: str

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return ModuleCall("valkey_secret", {**secret_options(spec), "revocations_of": self.name})


@dataclass(frozen=True)
class ClientFiles(Call):
    """Keep the client's files. Where a certificate is due, make a key and a request; or install the ``certificate``."""

    label = "files"
    login: str | None
    certificate: str | None = None

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        files = {"path": spec.output.path, "usage": "client", "trust": trust_of(spec, fleet.store)}
        own = self._own_certificate(spec, fleet) if _issues(fleet) else {"trust_only": True}
        return ModuleCall("valkey_tls_node", {**files, **own})

    def _own_certificate(self, spec: HostSpec, fleet: Fleet) -> Options:
        tls, client, hours, authority = spec.tls, spec.inputs.client, _hours(spec), fleet.store.client_ca
        outside = signer_of(authority, spec, fleet.store) == "csr"
        users = {"default", *(user.name for host in fleet.specs for user in host.users)}
        return {
            "login": self.login,
            "login_kind": tls.certificate_user if self.login else None,
            "issuer": authority and authority.certificate,
            "chain": (authority and authority.chain) or None,
            "exact": not outside,
            "key_type": tls.key_type,
            "renew_before_hours": max(1, min(tls.renew_before_days * 24, hours // 3)) if hours > 1 else 0,
            "lifetime_hours": client.hours,
            "request": client.csr,
            "pkcs12_passphrase": client.pkcs12_passphrase,
            "not_users": sorted(users - {self.login}) if outside and tls.certificate_user != "off" else None,
            "certificate": self.certificate,
        }


@dataclass(frozen=True)
class SignOrder(Call):
    label = "sign"
    order: Order

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        order = self.order
        entry = {"name": order.name, "usage": "client", "csr": order.csr, "hours": order.hours, "place": _place(spec)}
        entry.update({"login": order.login, "login_kind": order.login_kind} if order.login else {})
        return ModuleCall(
            "valkey_tls_pki", {**ca_options(spec), "certificates": [entry], "record": not spec.store.vanishes}
        )


@dataclass(frozen=True)
class SignOrderWithVault(Call):
    order: Order

    @property
    def reported_as(self) -> str:
        return vault_label(self.order.name)

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return vault_call(spec, self.order)


@dataclass(frozen=True)
class RunSignTasksOnce(RunSignTasks):
    host: str
    request: Order

    def order(self, fleet: Fleet) -> Order | None:
        return self.request if fleet.spec.name == self.host else None
