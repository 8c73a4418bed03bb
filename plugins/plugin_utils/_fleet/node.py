"""One host's declaration beside its survey, and the plain facts that follow from the two. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...module_utils._cluster.compact import readable
from ...module_utils._replication.address import Address

Data = Mapping[str, Any]


@dataclass(frozen=True)
class Instance:
    """A data server or a Sentinel."""

    declared: Data
    survey: Data

    @property
    def running(self) -> bool:
        return bool(self.survey["running"])

    @property
    def serving(self) -> bool:
        """Whether it runs and the operator gets in, or is about to."""
        return bool(self.survey["logged_in"]) or self.adopting

    @property
    def adopting(self) -> bool:
        """Whether this run may make the operator's account, by the login of a first contact."""
        return bool(self.declared["adopting"] and self.survey["contact"])

    @property
    def managed(self) -> bool:
        """Whether the collection has set it up, so that its rehearsals mean something."""
        ready = self.survey["host"]["installed"] and self.survey["host"]["account"] and self.survey["file"]
        return self.serving or bool(ready and not self.running and self.survey["record"] is not None)

    @property
    def in_service(self) -> list[str]:
        """The reasons for which it must not be disturbed. One that cannot be asked may well be in use."""
        if not self.running:
            return []
        return list(self.survey["server"]["in_service"]) if self.survey["server"] else ["cannot be asked"]

    @property
    def stored(self) -> Data:
        return self.survey["file"]["settings"] if self.survey["file"] else {}

    @property
    def has_data(self) -> bool:
        """Whether it holds keys; when stopped, whether it has data files."""
        if self.running:
            return not self.survey["server"] or self.survey["server"]["keys"] > 0
        file = self.survey["file"]
        return bool(file and (file["snapshot"] or file["append_only"]))

    @property
    def port_variable(self) -> str:
        """The variable that sets its TLS port."""
        return "valkey_tls_port" if self.declared["kind"] == "server" else "valkey_topology_sentinel_port"

    @property
    def is_linked(self) -> bool:
        """Whether it logs in to a peer."""
        return bool(self.survey["sentinel"] or (self.survey["replication"] or {}).get("primary"))

    def rehearsal(self, label: str) -> Data:
        """Return a predicted result. Where there is none to trust, the prediction is a change."""
        result: Data = self.survey["rehearsal"].get(label, {})
        return result if self.managed and "changed" in result else {"changed": True}

    def drifts(self, label: str) -> bool:
        return bool(self.rehearsal(label)["changed"])


@dataclass(frozen=True)
class Node:
    """One inventory host."""

    declared: Data
    instances: Mapping[str, Instance]

    @classmethod
    def pair(cls, declared: Data, surveys: list[Data]) -> Node:
        """Take the surveys in the order of the declared instances."""
        kinds = declared["instances"].items()
        seen = ({**each, "cluster": readable(each["cluster"])} if each.get("cluster") else each for each in surveys)
        return cls(declared, {kind: Instance(each, survey) for (kind, each), survey in zip(kinds, seen)})

    @property
    def name(self) -> str:
        return str(self.declared["name"])

    @property
    def server(self) -> Instance:
        return self.instances["server"]

    @property
    def host(self) -> Data:
        host: Data = self.server.survey["host"]
        return host

    @cached_property
    def users(self) -> dict[str, Data]:
        """The declared users by name."""
        return {user["name"]: user for user in self.declared["users"]}

    @property
    def link_address(self) -> Address:
        """Where its peers dial the data server."""
        return Address(self.declared["address"], self.server.declared["link_port"])

    @property
    def has_tls(self) -> bool:
        """False for an adopted host until enable_tls has opened its TLS port."""
        return bool(self.server.declared["stage"] != "plain")

    @property
    def becomes_cluster(self) -> bool:
        """Whether a server that runs in another mode has to start again, in cluster mode."""
        return (
            self.declared["topology"]["mode"] == "cluster" and self.server.serving and not self.server.survey["cluster"]
        )

    @property
    def authorities(self) -> list[str]:
        """The fingerprints of the CAs that the collection installed here."""
        files = self.server.survey["tls_files"]
        return list(files["authorities"]) if files else []

    @property
    def root(self) -> Data | None:
        """The ``fingerprint`` and ``certificate`` of the root that this node's certificate is under."""
        files = self.server.survey["tls_files"]
        return files["root"] if files else None


@dataclass(frozen=True)
class Run:
    """What is known about this run, apart from its nodes."""

    members: list[str]
    """The fleet's group."""
    lost: list[str]
    """Hosts of this play that have failed or could not be reached."""
    store: Data
    """The result of valkey_tls_pki."""
    secrets: Data
    """Of the result of valkey_secret, what is ``missing`` and whether it would have ``changed``."""
    platforms: Data
    roles: list[str]
    """The roles that will act on the plan, without their prefix."""
    check_mode: bool
    restart: str | None
    """In the playbook restart, which changes nothing else: ``all`` before the restarts, and then ``done``."""
    today: str
    """The date, as YYYY-MM-DD."""
    rotating: str | None = None
    """In rotate_ca: ``stale`` while the surveys are older than the store's last step, and then ``fresh``."""

    def platform_of(self, node: Node) -> Data | None:
        return next((each for each in self.platforms.values() if set(each["os"]) & set(node.host["os"])), None)
