"""Taking an instance from Redis's service to one for Valkey, and back. Its files and its account stay.

The node's record says which of the two services is in charge, and that changes only while the instance is stopped.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from .._config.syntax import decode, encode
from .._errors import KeyfleetError
from .._files import read_bytes, write_atomically
from .._node.footprint import Footprint
from .._node.record import RECORD_FILE, encode_record, read_record
from .._node.service import write_successor
from .._processes import installed_release
from .._servers import Feature
from .._systemd import Service, disable, enable, find_service
from .cluster_file import with_shard_ids, without_later_fields
from .switch import Switch


@dataclass(frozen=True)
class FromRedis(Switch):
    @property
    def _service(self) -> Service:
        return self._redis_service if self._runs_redis else find_service(self.params["valkey_service"])

    def _takes_over(self, live: Mapping[str, str]) -> bool:
        return not self._runs_redis and super()._takes_over(live)

    def _point(self, program: Path) -> None:
        if program.name.startswith("redis"):
            if (release := installed_release(program)) and not release.has(Feature.SHARD_IDS):
                self._edit_cluster_file(without_later_fields)
            self._change_service(self._redis_service, redis=self._kept["redis"])
            return
        if self._runs_redis:
            if self._service.state not in ("inactive", "failed"):
                return
            self._edit_cluster_file(with_shard_ids)
            self._change_service(self._write_service(program), redis=None)
        enable(self._service.name)
        super()._point(program)

    def _edit_cluster_file(self, edit: Callable[[str], str]) -> None:
        values = self.subject.directives()
        path = Path(values["dir"], values.get("cluster-config-file", "nodes.conf"))
        if values.get("cluster-enabled", "").lower() == "yes" and (content := read_bytes(path)):
            write_atomically(path, encode(edit(decode(content))))

    def _write_service(self, program: Path) -> Service:
        """A Sentinel's directory and log are not the collection's, but its sandbox has to allow them."""
        subject, values = self.subject, self.subject.directives()
        log = Path(values["dir"], values.get("logfile", ""))
        places = [Path(values["dir"]), *([log.parent] if log.is_file() else [])]
        writable = [path for path in places if path != Path("/")]
        name = self.params["valkey_service"][0]
        unit = {**self.params, "config_file": str(subject.config_file)}
        write_successor(self._footprint, self._redis_service, name, program, unit, writable)
        return find_service([name])

    def _change_service(self, service: Service, redis: object) -> None:
        """At no moment are both enabled, or would the one that the record does not name be started."""
        if (former := self._service).name != service.name:
            disable(former.name)
        others = {key: value for key, value in self._record.items() if key != "redis"}
        record = encode_record({**others, "redis": redis} if redis else others)
        self._footprint.own_file(self.subject.node_dir / RECORD_FILE, record.decode(), 0o600)
        enable(service.name)

    @property
    def _runs_redis(self) -> bool:
        return "redis" in self._record

    @property
    def _redis_service(self) -> Service:
        return find_service([self._kept["redis"]["service"]])

    @property
    def _record(self) -> dict[str, object]:
        if record := read_record(self.subject.node_dir):
            return record
        raise KeyfleetError(f"{self.subject.node_dir / RECORD_FILE} is missing. Run site, and then upgrade.")

    @property
    def _kept(self) -> dict[str, dict[str, str]]:
        return self._way_back.redis_record or {}

    @property
    def _footprint(self) -> Footprint:
        return Footprint(self.subject.account, check_mode=False)
