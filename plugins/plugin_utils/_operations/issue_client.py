"""issue_client: a certificate for a client, made on valkey_output_host. No node is contacted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._acl.revocations import REVOKED_CERTIFICATES
from ...module_utils._errors import KeyfleetError, did_you_mean
from .._model.actions import Action, Call, ModuleCall, OnHost
from .._model.fleet import Fleet
from .._model.plan import Ending, Plan, Request
from .._model.spec import HostSpec
from .._model.store import Store
from .._resources.certificates import TlsResult, trust_of
from .._resources.client_certificates import NO_CLIENT_ROOT, Holder, SignClient, file_options, signed_for
from .._resources.store import ReadCa, read_store, secret_options
from .._validation.store import require_declared_ca
from .shared.certificates import sign_clients

WITHOUT_FACTS = "omit"

_ARTIFACT = "this job's artifact valkey_result"


def plan(fleet: Fleet, request: Request) -> Plan:
    spec, inputs, login = fleet.spec, fleet.spec.inputs, _login(fleet.specs)
    name = inputs.chosen.name or spec.output.name
    holder = Holder(name, _place(spec), inputs.username, login, inputs.revocable, inputs.client.hours)
    if request.phase is None:
        return Plan([read_store(fleet, [ReadCa(), *([ReadRevocations(login)] if login else [])])], then=["request"])
    if request.phase == "request":
        _require_issuable(fleet, holder)
        return Plan([_on_output("Make a key and a request if one is due", fleet, ClientFiles(holder))], then=["sign"])
    if request.phase == "install":
        certificate = signed_for(holder, fleet)
        install = _on_output("Install the certificate", fleet, ClientFiles(holder, certificate))
        return Plan([install], then=["report"], memo=certificate)
    result = fleet.answer.by_kind(ClientFiles.label, TlsResult)["server"]
    if request.phase == "sign" and result.csr:
        return Plan([sign_clients(fleet, [SignClient(holder, result.csr)])], then=["install"])
    published = {
        "trust": trust_of(spec, fleet.store),
        "certificate": request.recall(str) if request.memo else None,
        "not_after": result.certificate and result.certificate.not_after,
    }
    return Plan(ending=Ending(_summary(fleet, holder), published))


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


def _require_issuable(fleet: Fleet, holder: Holder) -> None:
    require_declared_ca(fleet.spec, fleet.store)
    if (login := holder.login) and REVOKED_CERTIFICATES in fleet.secrets.revoked.get(login, ()):
        raise KeyfleetError(
            f"'{login}' is revoked, so it gets no certificate. Give its clients a user of another name; or, once its "
            f"certificates have expired, run revoke with -e valkey_acl_username={login} -e valkey_step=abort."
        )
    if not holder.gets_certificate(fleet) and any(vars(fleet.spec.inputs.client).values()):
        raise KeyfleetError("This fleet's CA issues nothing through the collection. Ask it for the certificate.")
    if holder.lacks_root(fleet):
        raise KeyfleetError(NO_CLIENT_ROOT)


def _on_output(title: str, fleet: Fleet, call: Call) -> Action:
    return OnHost(title, fleet.spec.output.host, fleet.spec.output.become, [call])


def _place(spec: HostSpec) -> str:
    return f"{spec.output.path} on {spec.output.host}"


def _summary(fleet: Fleet, holder: Holder) -> list[str]:
    if not holder.gets_certificate(fleet):
        place = f"{_ARTIFACT}, as trust" if fleet.spec.output.vanishes else holder.place
        return [f"ca.crt is in {place}. The client's certificate has to come from the fleet's CA itself."]
    login = holder.login
    revocable = (
        f"It can be revoked, and is named '{holder.name}'. The client must send both certificates in client.crt."
    )
    return [
        _describe_files(fleet.spec),
        f"The certificate logs in as '{login}'." if login else "The client still logs in with its user's password.",
        *([revocable] if holder.is_revocable(fleet) else []),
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
    holder: Holder
    certificate: str | None = None

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        output, client = spec.output, spec.inputs.client
        options = {
            "path": output.path,
            "owner": output.owner,
            "group": output.group,
            "usage": "client",
            "request": client.csr,
            "pkcs12_passphrase": client.pkcs12_passphrase,
            "certificate": self.certificate,
            # Only the controller's directory may be in a repository.
            "gitignore": output.host == "localhost",
            **file_options(self.holder, fleet),
        }
        return ModuleCall("valkey_tls_node", options)
