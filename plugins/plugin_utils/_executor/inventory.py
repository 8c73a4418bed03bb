"""Host patterns, and the specs of members that have left the play."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleError
from ansible.inventory.manager import InventoryManager, split_host_pattern
from ansible.parsing.dataloader import DataLoader

from ...module_utils._errors import KeyfleetError
from ...module_utils._pki.names import is_valid_name
from .._inventory.reading import Reading, is_witness
from .._model.parsing import parse
from .._model.spec import HostSpec

ADDRESS_VARIABLES = ("valkey_server_address", "ansible_host", "inventory_hostname")
"""The first of these that a host has gives its address."""


class TaskInventory:
    """The inventory as a task's variables show it."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self._variables = variables

    def match(self, pattern: str, within_limit: bool = False) -> list[str]:
        try:
            return [str(host.name) for host in self._manager.get_hosts(pattern, ignore_limits=not within_limit)]
        except AnsibleError:
            raise KeyfleetError(f"valkey_clients: '{pattern}' is not a valid host pattern. Correct it.") from None

    def unmatched(self, pattern: str) -> list[str]:
        terms = [str(term).lstrip("!&") for term in split_host_pattern(pattern)]
        return [term for term in terms if term not in self._variables["groups"] and not self.match(term)]

    def address_of(self, member: str) -> str | None:
        if spec := self.spec_of(member):
            return spec.address
        variables = self._variables["hostvars"][member]
        name = next(each for each in ADDRESS_VARIABLES if each in variables)
        # It may depend on facts that nobody has gathered.
        try:
            address = variables[name]
        except AnsibleError:
            return None
        return str(address) if isinstance(address, str) and is_valid_name(address) else None

    def spec_of(self, member: str) -> HostSpec | None:
        registered = self._variables["hostvars"][member].get("__valkey_spec") or {}
        return parse(Reading, dict(registered)).spec if registered.get("spec_json") else None

    def has_server(self, member: str) -> bool:
        spec = self.spec_of(member)
        return spec.has_server if spec else not is_witness(self._variables["hostvars"][member])

    @functools.cached_property
    def _manager(self) -> InventoryManager:
        """A task cannot reach the real one. The lookup inventory_hostnames rebuilds it from the groups too."""
        manager = InventoryManager(DataLoader(), parse=False)
        for group, hosts in self._variables["groups"].items():
            manager.add_group(str(group))
            for host in hosts:
                manager.add_host(str(host), group=str(group))
        limit = self._variables.get("ansible_limit")
        manager.subset(str(limit) if limit else None)
        return manager
