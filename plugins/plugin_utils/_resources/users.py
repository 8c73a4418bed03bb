"""Calls of valkey_acl_user."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._acl.revocations import REVOKED_CERTIFICATES
from .._model.actions import Call, ModuleCall
from .._model.fleet import Fleet
from .._model.spec import HostSpec, InstanceSpec, Kind, Options, UserSpec
from .._model.store import Secrets
from .login import login
from .passwords import users_on


@dataclass(frozen=True)
class Users(Call):
    """Set an instance's users: all, or those with these ``names``. The ``proved`` ones then log in."""

    label = "users"
    kind: Kind = "server"
    names: Sequence[str] | None = None
    spared: Sequence[str] = ()
    proved: Sequence[str] = ()
    only_passwords: bool = False

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        instance, users = spec.instances[self.kind], users_on(self.kind, spec, fleet.secrets)
        chosen = set((user.name for user in users) if self.names is None else self.names).difference(self.spared)
        proved = set(self.proved)
        options = {
            **login(instance),
            "users": [_options(user, fleet.secrets, user.name in proved) for user in users if user.name in chosen],
            "purge": spec.purge and self.names is None and not self.spared,
            "prove_logins": True,
            "only_passwords": self.only_passwords,
            "overlaps_file": overlaps_file(instance),
            "revocations_file": _revocations_file(instance),
        }
        return ModuleCall("valkey_acl_user", options)


@dataclass(frozen=True)
class Revoke(Call):
    """Switch valkey_acl_username off and close its connections; with the step abort, lift the node's revocation."""

    label = "revoke"
    kind: Kind = "server"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        instance, name, lifts = spec.instances[self.kind], spec.inputs.username or "", spec.inputs.step == "abort"
        # A store that cannot be written must not keep the user logged in.
        recorded = fleet.stored.first("secrets", Secrets) or Secrets()
        hashes = {*declared_hashes(name, [spec]), *(() if lifts else recorded.revoked.get(name, ()))}
        users = [
            {
                "name": name,
                "enabled": False,
                "rules": user.rules if self.kind == "server" else user.sentinel_rules,
                "revoked_hashes": sorted(hashes),
            }
            for user in spec.users
            if user.name == name and user.present and (self.kind == "server" or user.discovery)
        ]
        options = {**login(instance), "users": users, "only_passwords": True}
        options.update({"revocations_file": _revocations_file(instance), "reinstate" if lifts else "revoke": True})
        return ModuleCall("valkey_acl_user", options)


def declared_hashes(name: str, hosts: Sequence[HostSpec]) -> list[str]:
    """Return what revoking a user records: the hashes of its declared passwords, or a mark for its certificates."""
    users = [user for host in hosts for user in host.users if user.name == name]
    if any(user.certificate_only for user in users):
        return [REVOKED_CERTIFICATES]
    return sorted({each for user in users if not user.generated for each in user.password_hashes})


def overlaps_file(instance: InstanceSpec) -> str:
    return f"{instance.node_dir}/overlaps.json"


def _revocations_file(instance: InstanceSpec) -> str:
    return f"{instance.node_dir}/revoked.json"


def _options(user: UserSpec, secrets: Secrets, proved: bool) -> Options:
    """A password travels as its hash, unless it is to be proved by a login."""
    if not user.present:
        return {"name": user.name, "state": "absent"}
    given = {
        "rules": user.rules,
        "password_hashes": list(user.password_hashes),
        "passwords": list(user.passwords) if proved and user.enabled else None,
        "revoked_hashes": list(secrets.revoked.get(user.name, ())),
        "nopass": user.nopass,
        "certificate_only": user.certificate_only,
        "allow_admin": user.allow_admin,
        "allow_cutover": user.allow_cutover,
        "can": list(user.can),
        "cannot": list(user.cannot),
    }
    always = {"name": user.name, "enabled": user.enabled, "disconnect": user.disconnect}
    return {**always, **{name: value for name, value in given.items() if value}}
