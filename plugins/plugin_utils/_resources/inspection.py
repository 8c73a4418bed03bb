"""Calls of valkey_info: observing an instance, waiting for its health, and TLS handshakes with its peers."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from ...module_utils._acl.user import MIGRATION_PREFIX
from .._model.actions import Call, Inspect, ModuleCall
from .._model.fleet import Fleet
from .._model.spec import HostSpec, Kind, Options
from .._model.state import Label, PeerHandshake
from .._topology.health import Health
from .._topology.peers import Peer, upstream_peers
from .certificates import Certificate
from .config import Modules, Settings, TlsDirectives
from .links import Link
from .login import first_login, login, login_and_file, programs
from .node import SetUp
from .users import Users

_DIRECTIVES = [
    *("dir", "dbfilename", "append*", "save", "aclfile", "tls-*-file"),
    *("replicaof", "replica-priority", "min-replicas-to-write", "cluster-enabled"),
]
_KINDS: Sequence[Kind] = ("server", "sentinel")


def inspect(*, predict: bool = True, diff: bool = False, ca_peers: Sequence[Peer] | None = None) -> Inspect:
    return Inspect("Inspect the nodes", [Observe(kind, predict, diff, ca_peers) for kind in _KINDS])


def look_for_server(spec: HostSpec) -> list[Call]:
    """For an operation that inspects nothing, and so would not notice that a witness still runs a data server."""
    return [] if spec.has_server else [Observe("server", predict=False)]


@dataclass(frozen=True)
class Observe(Call):
    """Observe an instance, and ``predict`` in the same execution what the calls of site would change there.

    A CA rotation names the ``ca_peers``, to which the node then shows its certificates.
    """

    label = "state"
    kind: Kind = "server"
    predict: bool = True
    diff: bool = False
    ca_peers: Sequence[Peer] | None = None

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        peers = upstream_peers(spec) if self.ca_peers is None else self.ca_peers
        predicts = self.predict and self.kind in spec.instances and not spec.unmanaged and fleet.store_failure is None
        options = {
            **_instance(spec, self.kind),
            **first_login(spec),
            "kind": self.kind,
            "tls_dir": spec.tls.dir,
            "tls_name": spec.address,
            **programs(spec, spec.inspected[self.kind]),
            "valkey_bin_dir": spec.bin_dir if spec.inspected[self.kind].redis else None,
            "owner": spec.user,
            "group": spec.group,
            "settings": _DIRECTIVES,
            "users": ["*"] if spec.unmanaged else [f"{MIGRATION_PREFIX}*"],
            "connections": ["default"],
            "peers": [asdict(peer) for peer in peers if self.kind == spec.main.kind],
            "probe_dir": None if self.ca_peers is None else spec.tls.next_dir,
            "rehearse": json.dumps(self._predictions(spec, fleet)) if predicts else None,
        }
        return ModuleCall("valkey_info", options)

    def _predictions(self, spec: HostSpec, fleet: Fleet) -> dict[Label, Options]:
        kind, rotating = self.kind, self.ca_peers is not None
        calls: dict[Label, Call] = {"node": SetUp(kind)}
        if kind == "server" and spec.modules:
            calls["modules"] = Modules()
        calls["users"] = Users(kind)
        if spec.instances[kind].stage != "plain":
            calls["files"] = Certificate(spares_loaded_files=False)
            calls["tls"] = TlsDirectives(kind, only_files=rotating)
            if rotating and kind == "server":
                calls["tls_settings"] = TlsDirectives(kind)
        if kind == "server":
            calls["settings"] = Settings()
        calls["link"] = Link(kind)
        built = {label: call.build(spec, fleet) for label, call in calls.items()}
        return {label: self._entry(call) for label, call in built.items() if call}

    def _entry(self, call: ModuleCall) -> Options:
        files = {"files_from": "files"} if call.takes_tls_files else {}
        return {"module": call.module, "options": call.given, "diff": self.diff, **files}


@dataclass(frozen=True)
class Wait(Call):
    """Wait until an instance is in good health, and observe it then."""

    label = "state"
    health: Health
    kind: Kind = "server"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        wait = {name: value for name, value in asdict(self.health).items() if value is not None}
        return ModuleCall("valkey_info", {**_instance(spec, self.kind), "settings": [], "users": [], "wait": wait})


@dataclass(frozen=True)
class HandshakeResult:
    peers: Sequence[PeerHandshake]


@dataclass(frozen=True)
class Handshakes(Call):
    """Make a new TLS connection to each peer, as the data server or a witness's Sentinel would."""

    label = "handshakes"
    peers: Sequence[Peer]
    with_itself: bool = False

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        peers = [asdict(peer) for peer in self.peers if self.with_itself or peer.name != spec.name]
        options = {"peers": peers, "settings": [], "users": [], "compact": True}
        return ModuleCall("valkey_info", {**login(spec.main), **options})


@dataclass(frozen=True)
class UpstreamLogin(Call):
    """After ``Handshakes``: log in to the upstream, since an open link would go on working with a wrong password."""

    label = "upstream login"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall | None:
        upstream, files = spec.topology.upstream, fleet.by_name[spec.name].server.state.tls_files.files
        shaken = fleet.results_of(spec.name).first(Handshakes.label, HandshakeResult)
        if not (upstream and shaken):
            return None
        options = {
            "login_host": upstream.host,
            "login_port": upstream.port,
            "login_user": upstream.user,
            "login_password": upstream.password,
            "ca_cert": files["trust"],
            "client_cert": files["client_certificate"] or files["certificate"],
            "client_key": files["client_key"] or files["key"],
            "validate_certs": bool(shaken.peers[0].name_matches),
            "users": [],
        }
        return ModuleCall("valkey_acl_rotation", options)


def _instance(spec: HostSpec, kind: Kind) -> Options:
    instance = spec.inspected[kind]
    return {**login_and_file(instance), "service": instance.services, "node_dir": instance.node_dir, "compact": True}
