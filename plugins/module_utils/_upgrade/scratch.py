"""The configuration of a trial start: an instance's own, cut off from its files, its ports and its peers. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._config.names import TLS_PATHS, canonical

_REPLACED = {
    *("dir", "aclfile", "cluster-config-file", "include", "logfile", "pidfile"),
    *("bind", "port", "tls-port", "cluster-port", "rdma-port", "unixsocket", "unixsocketgroup", "unixsocketperm"),
    *("daemonize", "supervised", "syslog-enabled", "replicaof"),
}
_PEERS_AND_SCRIPTS = ("known-replica", "known-slave", "known-sentinel", "notification-script", "client-reconfig-script")


@dataclass(frozen=True)
class Scratch:
    """The ports are on loopback. Nothing listens at ``closed_port``, where a Sentinel is told that its primary is."""

    directory: Path
    tls_port: int
    bus_port: int
    closed_port: int

    @property
    def socket(self) -> Path:
        return self.directory / "trial.sock"

    @property
    def acl_file(self) -> Path:
        return self.directory / "users.acl"

    def lines(self, original: Iterable[Sequence[str]], real_dir: str) -> list[list[str]]:
        """``original`` has the words of each line, with included files expanded."""
        given = [(canonical(words[0]), list(words)) for words in original]
        last = {name: words[1:] for name, words in given}
        own = {"dir": str(self.directory), "bind": "127.0.0.1", "port": "0", "unixsocket": str(self.socket)}
        if last.get("tls-port", ["0"]) != ["0"]:
            own["tls-port"] = str(self.tls_port)
        if "cluster-enabled" in last:
            own["cluster-port"] = str(self.bus_port)
        if any(last.get("aclfile", ())):
            own["aclfile"] = str(self.acl_file)
        kept = [line for name, words in given if name not in _REPLACED for line in self._cut_off(name, words, real_dir)]
        return [*map(list, own.items()), *kept]

    def _cut_off(self, name: str, words: list[str], real_dir: str) -> Iterator[list[str]]:
        subject = "".join(words[1:2])
        if name == "sentinel" and subject.lower() == "monitor":
            yield [*words[:3], "127.0.0.1", str(self.closed_port), *words[5:]]
        elif subject and (name in TLS_PATHS or (name == "loadmodule" and "/" in subject)):
            yield [words[0], str(Path(real_dir, subject)), *words[2:]]
        elif name != "sentinel" or (subject and subject.lower() not in _PEERS_AND_SCRIPTS):
            yield words
