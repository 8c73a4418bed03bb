"""revoke: switch a user off everywhere, or refuse one certificate.

It inspects nothing, so that no other fault of the fleet can delay it.
"""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._acl.revocations import REVOKED_CERTIFICATES
from ...module_utils._acl.user import SYSTEM_PREFIX
from ...module_utils._errors import KeyfleetError, did_you_mean
from .._model.actions import Call, ModuleCall, OnNodes, ReadStore
from .._model.fleet import Fleet
from .._model.plan import Ending, Plan, Request
from .._model.spec import HostSpec, Kind, UserSpec
from .._model.state import Prediction
from .._model.store import Secrets
from .._resources.inspection import look_for_server
from .._resources.store import RemovedHosts, secret_options
from .._resources.users import Revoke, Users, declared_hashes
from .._validation.store import why_unwritten
from .._validation.witnesses import servers_left_out
from .._wording import by_message
from .shared import certificate_revocation

WITHOUT_FACTS = "omit"


def plan(fleet: Fleet, request: Request) -> Plan:
    if fleet.spec.inputs.chosen.given:
        return certificate_revocation.plan(fleet, request)
    lifts = fleet.spec.inputs.step == "abort"
    if request.phase is None:
        _require_revocable(fleet)
        store = fleet.spec.store
        before = [ReadCommitted()] if lifts and store.vanishes else []
        record = ReadStore(
            "Record the revocation in the store",
            store.host,
            store.become,
            [*before, RecordRevocation(), RemovedHosts()],
        )
        title = "Let the user in again" if lifts else "Switch the user off, and close its connections"
        # Check mode leaves each node's revocation in place, so it cannot try what follows.
        steps = (Revoke, SwitchOn) if lifts and not request.check_mode else (Revoke,)
        calls = {
            spec.name: [*(step(kind) for step in steps for kind in spec.instances), *look_for_server(spec)]
            for spec in fleet.specs
        }
        return Plan([record, OnNodes.of(title, calls, keep_going=True)], then=["report"])
    left_out = servers_left_out(fleet)
    reached = {host for host, results in fleet.results.items() if not results.failures and host not in left_out}
    missed = [host for host in fleet.members if host not in reached and host not in fleet.spec.fleet.absent]
    causes = by_message((host, " ".join(each.split())) for host in missed for each in fleet.results_of(host).failures)
    causes += by_message(left_out.items())
    unrecorded = _why_unrecorded(fleet)
    if lifts:
        summary = [*_describe_lifting(fleet, missed, unrecorded, request.check_mode), *causes]
    else:
        summary = [*_describe_reach(fleet, reached, missed), *causes, *_describe_rest(fleet, reached, unrecorded)]
    return Plan(ending=Ending(summary, failure=" ".join(summary) if missed or unrecorded else None))


@dataclass(frozen=True)
class RecordRevocation(Call):
    """So that no later run gives the user these passwords again."""

    label = "secrets"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        name, action = spec.inputs.username or "", "reinstate" if spec.inputs.step == "abort" else "revoke"
        change = {"name": name, action: True, "password_hashes": declared_hashes(name, fleet.specs)}
        return ModuleCall("valkey_secret", {**secret_options(spec), **change})


@dataclass(frozen=True)
class ReadCommitted(Call):
    """The user's revocations as later AWX jobs will find them, whatever this one writes to its copy of the store."""

    label = "committed"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return ModuleCall("valkey_secret", {**secret_options(spec), "revocations_of": spec.inputs.username})


@dataclass(frozen=True)
class SwitchOn(Call):
    """Only once the store has forgotten the revocation, or the next site would switch the user off again."""

    label = Users.label
    kind: Kind = "server"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall | None:
        user = _readmitted(spec)
        if user is None or _why_unrecorded(fleet) or (self.kind == "sentinel" and not user.discovery):
            return None
        return Users(self.kind, [user.name]).build(spec, fleet)


def _readmitted(spec: HostSpec) -> UserSpec | None:
    users = (user for user in spec.users if user.present and user.enabled and user.certificate_only)
    return next((user for user in users if user.name == spec.inputs.username), None)


def _why_unrecorded(fleet: Fleet) -> str | None:
    """Return why later runs will not find in the store what this one has done."""
    if (failure := why_unwritten(fleet)) or not fleet.spec.store.vanishes:
        return failure
    committed = fleet.stored.first(ReadCommitted.label, Secrets)
    # Revoked passwords stay in the store for good, and do not keep a certificate user off.
    if committed and not any(REVOKED_CERTIFICATES in hashes for hashes in committed.revoked.values()):
        return None
    return (
        "The change to the store would vanish with this AWX job. Set valkey_fleet_store_host; or run revoke from a "
        "shell, and commit the store."
    )


def _require_revocable(fleet: Fleet) -> None:
    name = fleet.spec.inputs.username
    known = [user for spec in fleet.specs for user in spec.users if user.present]
    users = [user for user in known if user.name == name]
    if name is None:
        raise KeyfleetError("Name the user whose passwords have leaked, with -e valkey_acl_username=NAME.")
    if name.startswith(SYSTEM_PREFIX):
        raise KeyfleetError(
            f"Revoking '{name}' would break the fleet. Replace its password instead: rotate_password, step all."
        )
    if not users:
        raise KeyfleetError(
            f"valkey_acl_username: '{name}' is not a declared user.{did_you_mean(name, {each.name for each in known})}"
            " To be rid of an undeclared one, declare it with state: absent and run site."
        )
    if any(user.nopass for user in users):
        raise KeyfleetError(f"'{name}' has no password to revoke. Set valkey_acl_default_user: locked, and run site.")
    if fleet.spec.inputs.step == "abort" and not any(user.certificate_only for user in users):
        raise KeyfleetError(
            f"A revoked password never comes back. Give '{name}' a new one: declare it, or run rotate_password."
        )


def _describe_lifting(fleet: Fleet, missed: list[str], unrecorded: str | None, check_mode: bool) -> list[str]:
    name = fleet.spec.inputs.username
    if unrecorded:
        return [f"'{name}' was not switched on. {unrecorded}"]
    hosts = [spec.name for spec in fleet.specs if spec.name not in missed and _readmitted(spec)]
    lines = [
        f"'{name}' {'would be' if check_mode else 'is'} switched on, on {len(hosts)} of {len(fleet.members)} nodes."
    ]
    if not any(map(_readmitted, fleet.specs)):
        lines = [f"'{name}' is no longer revoked, but the inventory disables it. Enable it there, and run site."]
    if fleet.spec.fleet.absent:
        lines.append(f"It stays off on {', '.join(fleet.spec.fleet.absent)}. Run this again when they return.")
    if missed:
        lines.append(f"It stays off on {', '.join(missed)}. Fix the cause that follows, and run this again.")
    return lines


def _describe_reach(fleet: Fleet, reached: set[str], missed: list[str]) -> list[str]:
    name, count = fleet.spec.inputs.username, f"{len(reached)} of {len(fleet.members)}"
    lines = [f"'{name}' is switched off and its connections are closed on {count} nodes."]
    if missed:
        lines.append(f"Missed, and its passwords still work there: {', '.join(missed)}. Run this again, or site.")
    return lines


def _describe_rest(fleet: Fleet, reached: set[str], unrecorded: str | None) -> list[str]:
    spec, lines = fleet.spec, []
    results = {host: fleet.results[host].by_kind(Revoke.label, Prediction).values() for host in sorted(reached)}
    if drifted := [host for host, each in results.items() if any(one.changed_rules for one in each)]:
        lines.append(f"Its rules differ from the inventory on {', '.join(drifted)}, and were left as they are.")
    if spec.fleet.absent:
        lines.append(f"Absent: {', '.join(spec.fleet.absent)}. Run site as soon as one returns.")
    if unrecorded:
        lines.append(
            f"It is not recorded, so site would give the passwords to other nodes. {unrecorded} Then run this again."
        )
    elif any(user.name == spec.inputs.username and user.certificate_only for user in spec.users):
        lines.append(
            "Its certificates stay valid, so it stays off. Give its clients a user of another name; or, once those "
            f"certificates have expired, run revoke with -e valkey_acl_username={spec.inputs.username} "
            "-e valkey_step=abort."
        )
    else:
        lines.append("It comes back with a new password: declare one and run site, or run rotate_password.")
    return lines
