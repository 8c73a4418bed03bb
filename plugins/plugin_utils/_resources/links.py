"""Replication, Sentinel and the cluster: calls of valkey_replica, valkey_sentinel and valkey_cluster."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._replication.address import Address
from .._model.actions import Call, ModuleCall
from .._model.fleet import Fleet
from .._model.spec import HostSpec, Kind, Options
from .._topology.accounts import REPLICATION, SENTINEL
from .login import login, login_and_file
from .passwords import link_password


@dataclass(frozen=True)
class Link(Call):
    """Set the login with which an instance reaches its peers, and a Sentinel's view of its set."""

    label = "link"
    kind: Kind = "server"
    monitor: Address | None = None
    """The primary of a set that the Sentinel has yet to monitor."""
    only_passwords: bool = False

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall | None:
        if self.kind == "sentinel":
            return ModuleCall("valkey_sentinel", self._sentinel(spec, fleet))
        if upstream := spec.topology.upstream:
            user, password = upstream.user, upstream.password
        elif REPLICATION in spec.accounts:
            user, password = REPLICATION, link_password(REPLICATION, spec, fleet.secrets)
        else:
            return None
        return _replica(spec, primary_user=user, primary_password=password)

    def _sentinel(self, spec: HostSpec, fleet: Fleet) -> Options:
        topology, instance = spec.topology, spec.instances["sentinel"]
        password = link_password(SENTINEL, spec, fleet.secrets)
        logins = {
            **login_and_file(instance),
            "name": topology.sentinel_name,
            "auth_user": SENTINEL,
            "auth_password": password,
            "sentinel_user": SENTINEL,
            "sentinel_password": password,
        }
        if self.only_passwords:
            return logins
        return {
            **logins,
            **(_primary(self.monitor) if self.monitor else {}),
            "quorum": topology.given_quorum if spec.adopted and not self.monitor else topology.quorum,
            "options": topology.sentinel_settings,
            "announce_host": spec.address,
            "announce_port": instance.link_port,
            "hostnames": True,
        }


@dataclass(frozen=True)
class Replicate(Call):
    label = "replication"
    primary: Address

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return _replica(spec, **_primary(self.primary), wait_timeout=spec.fleet.timeout)


@dataclass(frozen=True)
class Repoint(Call):
    """Have a replica follow another server."""

    label = "replication"
    primary: Address

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return _replica(spec, **_primary(self.primary), repoint=True, wait_timeout=spec.fleet.timeout)


@dataclass(frozen=True)
class StepDown(Call):
    """Have a primary change places with one of its replicas, losing no write."""

    label = "switchover"
    successor: Address

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return _replica(spec, **_primary(self.successor), step_down=True)


@dataclass(frozen=True)
class SaveRole(Call):
    label = "role"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return _replica(spec)


@dataclass(frozen=True)
class PauseWrites(Call):
    """Sentinel alone would lose the writes that arrive during its failover. The pause ends by itself after a minute."""

    label = "pause"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return _replica(spec, pause_writes=60, wait_timeout=5)


@dataclass(frozen=True)
class SentinelFailover(Call):
    label = "failover"
    primary: Address
    coordinated: bool = False
    kind: Kind = "sentinel"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        options = {"name": spec.topology.sentinel_name, "fail_over_from": self.primary.as_dict(), "wait_timeout": 30}
        options["coordinated"] = self.coordinated
        return ModuleCall("valkey_sentinel", {**login_and_file(spec.instances["sentinel"]), **options})


@dataclass(frozen=True)
class _Promoted:
    primary: Address


@dataclass(frozen=True)
class FollowNewPrimary(Call):
    """After ``SentinelFailover``: replicate the server that it promoted, and end the pause."""

    label = "replication"
    wait_for_link: bool = True

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        promoted = fleet.answer.by_kind(SentinelFailover.label, _Promoted)["sentinel"]
        waiting = {"wait_for_link": self.wait_for_link, "wait_timeout": spec.fleet.timeout}
        return _replica(spec, **_primary(promoted.primary), follow=True, **waiting)


@dataclass(frozen=True)
class ClusterStep(Call):
    label = "cluster"
    options: Options

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        return ModuleCall("valkey_cluster", {**login(spec.server), **self.options})


def _primary(address: Address) -> dict[str, object]:
    return {"primary_host": address.host, "primary_port": address.port}


def _replica(spec: HostSpec, **options: object) -> ModuleCall:
    return ModuleCall("valkey_replica", {**login_and_file(spec.server), **options})
