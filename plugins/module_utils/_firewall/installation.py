"""An instance's firewall on its host: a record, a file of rules, a service, and a table in the kernel."""

from __future__ import annotations

import contextlib
import hashlib
import ipaddress
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from .. import _systemd
from .._errors import FormatError, KeyfleetError
from .._files import encode_document, read_bytes, read_document, write_atomically
from .._node.record import FIREWALL_FILE
from .._programs import run_program
from .policy import Policy, rules, service_of, table_of, unit

_FORMAT = 1
_UNITS = Path("/etc/systemd/system")
_NEEDS = "It needs root, and a kernel with nftables; in a container, the capability NET_ADMIN too."


def has_nft() -> bool:
    return run_program("nft", "--version").failure is None


class Installation:
    """``home`` is /etc/keyfleet/<instance>. The record is written first and deleted last, as it marks all the rest."""

    def __init__(self, home: Path) -> None:
        self._home, self._instance = home, home.name
        self._record, self._rules = home / FIREWALL_FILE, home / "firewall.nft"
        self._table, self._service = table_of(home.name), service_of(home.name)
        self._unit = _UNITS / f"{self._service}.service"
        self.policy, self._digest = self._read_record()

    def _read_record(self) -> tuple[Policy | None, str | None]:
        """A damaged record counts as none, since the inventory has all that it takes to write it again."""
        try:
            if not (document := read_document(self._record, _FORMAT, "")):
                return None, None
            policy = Policy(**document["policy"])
            list(map(ipaddress.ip_network, policy.sources(with_clients=True)))
            valid = all(type(port) is int and 0 < port < 65536 for port in policy.ports)
        except FormatError:
            raise
        except (KeyfleetError, AttributeError, KeyError, TypeError, ValueError):
            return None, None
        return (policy, document.get("digest")) if valid else (None, None)

    @property
    def rules_text(self) -> str:
        return (read_bytes(self._rules) or b"").decode(errors="replace")

    def is_loaded(self) -> bool:
        """Raises if the kernel cannot be asked."""
        return f"table inet {self._table}" in _nft("list", "tables").splitlines()

    def is_in_force(self) -> bool:
        return self.is_loaded() and self._digest == self._digest_of_table()

    def is_unfinished(self) -> bool:
        """Whether the policy has not been loaded since it was stored."""
        return self._digest is None

    def _digest_of_table(self) -> str:
        """Each release of nft prints rules in its own way, so the table is compared with how it looked when new."""
        listing = run_program("nft", "--stateless", "--numeric", "list", "table", "inet", self._table).output
        return hashlib.sha256(listing.encode()).hexdigest()

    def is_lasting(self, services: Sequence[str]) -> bool:
        return bool(self.policy and self.rules_text == rules(self._instance, self.policy)) and self._is_kept(services)

    def _is_kept(self, services: Sequence[str]) -> bool:
        service = _systemd.find_service([self._service])
        current = read_bytes(self._unit) == unit(self._instance, self._rules, services).encode()
        return current and service.enabled and service.is_running and not service.needs_reload

    def store(self, policy: Policy) -> None:
        self._write_record(policy, None)
        write_atomically(self._rules, rules(self._instance, policy).encode(), mode=0o644)

    def load(self) -> None:
        """Replace the whole table in one transaction. The file alone would leave a chain that somebody has added."""
        table = f"inet {self._table}"
        _nft(f'add table {table}; delete table {table}; include "{self._rules}"')
        if self.policy:
            self._write_record(self.policy, self._digest_of_table())

    def _write_record(self, policy: Policy, digest: str | None) -> None:
        content = encode_document({"policy": asdict(policy), "digest": digest}, _FORMAT)
        write_atomically(self._record, content, mode=0o644)
        self.policy, self._digest = policy, digest

    def keep(self, services: Sequence[str]) -> None:
        """Have the rules loaded before these services start, and again whenever they are gone."""
        if self._is_kept(services):
            return
        # Stopped first, so that no kill leaves an old service running beside a new unit. The rules stay meanwhile.
        self._stop()
        write_atomically(self._unit, unit(self._instance, self._rules, services).encode(), mode=0o644)
        _systemd.reload_units()
        _systemd.enable_now(self._service)

    def _stop(self) -> None:
        if _systemd.find_service([self._service]).state not in ("inactive", "failed"):
            _systemd.stop(self._service)

    def exists(self) -> bool:
        return any(path.exists() for path in (self._record, self._rules, self._unit))

    def remove(self) -> None:
        self._stop()
        if self._unit.exists():
            _systemd.disable(self._service)
            self._unit.unlink()
        _systemd.reload_units()
        if has_nft() and self.is_loaded():
            _nft("delete", "table", "inet", self._table)
        self._rules.unlink(missing_ok=True)
        self._record.unlink(missing_ok=True)
        # keyfleet-cli takes each directory for an instance.
        with contextlib.suppress(OSError):
            self._home.rmdir()


def _nft(*arguments: str) -> str:
    answer = run_program("nft", *arguments, timeout=60)
    if answer.failure:
        raise KeyfleetError(f"{answer.failure} {_NEEDS}")
    return answer.output
