"""Revoking client certificates: calls on the store, and on each instance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._model.actions import Call, ModuleCall
from .._model.fleet import Fleet
from .._model.spec import HostSpec, Kind
from .._model.store import IssuedCertificate, Store
from .login import login_and_file

_FOUND = "certificates"


@dataclass(frozen=True)
class RecordRevokedCertificates(Call):
    """It needs no passphrase. With ``only_finds``, a store that cannot be written still tells what to refuse."""

    only_finds: bool = False

    @property
    def reported_as(self) -> str:
        return _FOUND if self.only_finds else "revocation"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        options = {"path": spec.store.path, "revoke": spec.inputs.chosen.given}
        return ModuleCall("valkey_tls_pki", options, only_reads=self.only_finds)


def named_certificates(fleet: Fleet) -> Sequence[IssuedCertificate]:
    found = fleet.stored.first(_FOUND, Store)
    return found.named if found else ()


def left_valid(fleet: Fleet) -> list[IssuedCertificate]:
    """Return the other certificates of the same clients, which the same thief may have."""
    found, named = fleet.stored.first(_FOUND, Store), named_certificates(fleet)
    places, serials = {(each.name, each.place) for each in named}, {each.serial for each in named}
    known = [*found.clients, *found.replaced_clients] if found else []
    valid = [each for each in known if not each.revoked and each.under != "retired" and each.serial not in serials]
    return [each for each in valid if (each.name, each.place) in places]


def to_revoke(fleet: Fleet) -> list[IssuedCertificate]:
    return [each for each in named_certificates(fleet) if each.revocable and each.under != "retired"]


def users_to_disconnect(fleet: Fleet) -> list[str]:
    """Valkey does not show a connection's certificate, so all of its user's are closed."""
    return sorted(filter(None, {fleet.spec.inputs.username, *(each.user for each in to_revoke(fleet))}))


@dataclass(frozen=True)
class Refusal:
    """The result of ``RefuseCertificates``. Each list holds ports."""

    accepting: Sequence[int] = ()
    refusing: Sequence[int] = ()
    needs_no_certificate: Sequence[int] = ()
    closed: int = 0


@dataclass(frozen=True)
class RefuseCertificates(Call):
    """Have an instance refuse the certificates that were just named, and close their users' connections."""

    label = "revoked certificates"
    kind: Kind = "server"
    disconnects: bool = True

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall | None:
        marks = "".join(each.intermediate or "" for each in to_revoke(fleet))
        return _call(spec, self.kind, marks, users_to_disconnect(fleet) if self.disconnects else None, only_reads=False)


@dataclass(frozen=True)
class TryRevokedCertificates(Call):
    """Only find out whether an instance refuses all that the store has revoked."""

    label = RefuseCertificates.label
    kind: Kind = "server"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall | None:
        store = fleet.stored.first("ca", Store)
        return _call(spec, self.kind, store.marks if store else "", None, only_reads=True)


def _call(spec: HostSpec, kind: Kind, marks: str, users: Sequence[str] | None, only_reads: bool) -> ModuleCall | None:
    options = {**login_and_file(spec.instances[kind]), "tls_dir": spec.tls.dir, "revoked": marks, "users": users}
    return ModuleCall("revoked_certificates", options, only_reads) if marks else None
