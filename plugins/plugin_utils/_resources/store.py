"""The fleet's store: calls of valkey_tls_pki and valkey_secret, on the store's host."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._model.actions import Call, ModuleCall, OnHost, ReadStore
from .._model.fleet import Fleet
from .._model.spec import HostSpec, Options
from .._model.store import REMOVED_HOSTS
from .passwords import generated_names

SCHEDULE = "valkey_acl_only_due"
"""Marks the rotations of passwords that a scheduled run has opened, and so may finish."""


def read_store(fleet: Fleet, calls: Sequence[Call] = (), removed: RemovedHosts | None = None) -> ReadStore:
    store, calls = fleet.spec.store, [*(calls or [ReadCa(), ReadSecrets()]), removed or RemovedHosts()]
    return ReadStore("Read the store", store.host, store.become, calls)


def read_removed(fleet: Fleet) -> ReadStore:
    """For a playbook that needs no store: it goes on without one, and needs no passphrase."""
    return ReadStore("Read which hosts were removed", fleet.spec.store.host, fleet.spec.store.become, [RemovedHosts()])


def on_store(title: str, fleet: Fleet, *calls: Call) -> OnHost:
    return OnHost(title, fleet.spec.store.host, fleet.spec.store.become, calls)


def ca_options(spec: HostSpec) -> Options:
    new_ca = {"name": spec.fleet.name, "key_type": spec.tls.key_type, "ca_days": spec.tls.ca_days}
    own = {"ca_passphrase": spec.store.ca_passphrase, "previous_ca_passphrase": spec.store.previous_ca_passphrase}
    client_root = {"client_root": "present" if spec.tls.revocable_clients else None}
    return {**secret_options(spec), **own, **new_ca, **client_root, **spec.tls.issuer.store}


def secret_options(spec: HostSpec) -> Options:
    store = spec.store
    change = {"previous_passphrase": store.previous_passphrase, "allow_decrypt": store.allow_decrypt, "kdf": store.kdf}
    return {"path": store.path, "passphrase": store.passphrase, **change}


@dataclass(frozen=True)
class ReadCa(Call):
    label = "ca"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return ModuleCall("valkey_tls_pki", ca_options(spec), only_reads=True)


@dataclass(frozen=True)
class WriteCa(Call):
    """Create or encrypt the fleet's CA, or record a ``step`` of its rotation."""

    label = "ca"
    create: bool = False
    step: str | None = None
    previous: str | None = None
    """The roots that the nodes trust, as PEM text, where a rotation has no store to start from."""

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        change = {"create": self.create, "step": self.step, "previous": self.previous}
        return ModuleCall("valkey_tls_pki", {**ca_options(spec), **change})


@dataclass(frozen=True)
class RecordClientRootReady(Call):
    """From now on, client certificates may be issued under it."""

    label = "ca"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return ModuleCall("valkey_tls_pki", {**ca_options(spec), "client_root": "ready"})


@dataclass(frozen=True)
class ReadSecrets(Call):
    label = "secrets"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        options = {**secret_options(spec), "names": generated_names(fleet.specs), "required": False}
        return ModuleCall("valkey_secret", options, only_reads=True)


@dataclass(frozen=True)
class GenerateSecrets(Call):
    """Generate the passwords that are missing, and encrypt all if there is a passphrase."""

    label = "secrets"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        options = {**secret_options(spec), "names": generated_names(fleet.specs), "required": False}
        return ModuleCall("valkey_secret", {**options, "generate": True})


@dataclass(frozen=True)
class RemovedHosts(Call):
    """Read or change the list of the hosts that are left out. Without ``write``, a change holds only for this run."""

    label = REMOVED_HOSTS
    add: Sequence[str] = ()
    drop: Sequence[str] = ()
    write: bool = False

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        options = {"path": spec.store.path, "add": self.add, "drop": self.drop}
        return ModuleCall("removed_hosts", options, only_reads=not self.write)


@dataclass(frozen=True)
class RecordPasswordStep(Call):
    label = "secrets"
    name: str
    step: str

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        change = {"name": self.name, "step": self.step, "required": False}
        change["opened_by"] = SCHEDULE if spec.inputs.only_due and self.step == "add" else None
        return ModuleCall("valkey_secret", {**secret_options(spec), **change})
