"""Finds the objects that the settings name, and refuses to take over another fleet's templates. It only reads."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import yaml
from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import lookup_loader


@dataclass(frozen=True)
class Found:
    """An object of AWX. Only a job template has an inventory and a fleet."""

    id: int
    name: str
    organization: int | None
    inventory: int | None
    inventory_name: str | None
    fleet: str | None

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> Found:
        inventory = entry.get("summary_fields", {}).get("inventory", {}).get("name")
        fleet = _fleet_in(entry.get("extra_vars") or "")
        return cls(entry["id"], entry["name"], entry.get("organization"), entry.get("inventory"), inventory, fleet)


def _fleet_in(extra_vars: str) -> str | None:
    """A template's variables are JSON, or YAML once somebody has edited them."""
    try:
        variables = json.loads(extra_vars)
    except ValueError:
        try:
            variables = yaml.load(extra_vars, yaml.BaseLoader)
        except yaml.YAMLError:
            return None
    return str(variables["valkey_target"]) if isinstance(variables, dict) and "valkey_target" in variables else None


Search = Callable[[str, Mapping[str, object]], list[Found]]
"""Takes an endpoint of AWX's API, and its filters."""


def find(search: Search, endpoint: str, setting: str, name: str, organization: Found | None = None) -> Found:
    """Like awx.awx, take a name, an id or a named URL. Unlike it, prefer the organisation's own object."""
    if "++" in name:
        return search(f"{endpoint}/{quote(name, safe='+')}", {})[0]
    found = search(endpoint, {"or__id": name, "or__name": name} if name.isdecimal() else {"name": name})
    own = [each for each in found if organization and each.organization == organization.id]
    chosen = [each for each in found if str(each.id) == name] or own or found
    if not chosen:
        raise AnsibleActionFail(
            f"{setting}: '{name}' is not among the {endpoint} that this login to AWX can see. Correct the name, "
            "create it, or ask for the role Use on it."
        )
    if len(chosen) > 1:
        ids = ", ".join(str(each.id) for each in chosen)
        raise AnsibleActionFail(f"{setting}: several {endpoint} are named '{name}'. Give the id of one instead: {ids}.")
    return chosen[0]


def refuse_takeover(templates: Sequence[Found], inventory: Found, fleet: str) -> None:
    """A template whose inventory was deleted serves no other fleet. Workflows and schedules follow their templates."""
    foreign = [each for each in templates if each.inventory not in (None, inventory.id) or each.fleet != fleet]
    if not foreign:
        return
    first = foreign[0]
    group = f"the group '{first.fleet}'" if first.fleet else "no valkey_target"
    place = f"the inventory '{first.inventory_name}' (id {first.inventory})" if first.inventory else "no inventory"
    raise AnsibleActionFail(
        f"The template '{first.name}' exists already, with {place} and {group}. No template was changed. To add "
        f"templates for the group '{fleet}' of '{inventory.name}' (id {inventory.id}), set keyfleet_name_prefix to a "
        "name of their own. To move the existing ones and their schedules there, apply once with "
        "-e keyfleet_take_over=true."
    )


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: Any = None, task_vars: Any = None) -> dict[str, Any]:
        try:
            return self._run()
        except AnsibleActionFail as refusal:
            # If it is raised, ansible-core 2.16 also reports an exception.
            return {"failed": True, "msg": refusal.message}

    def _run(self) -> dict[str, Any]:
        options, search = self._task.args, self._search
        organization = find(search, "organizations", "keyfleet_organization", str(options["organization"]))
        inventory = find(search, "inventories", "keyfleet_inventory", str(options["inventory"]), organization)
        names = options["credentials"]
        credentials = [
            find(search, "credentials", "keyfleet_credentials", str(name), organization)
            for name in (names.split(",") if isinstance(names, str) else names or ())
        ]
        if not options["take_over"]:
            prefix = f"{options['prefix']}: "
            existing = search("job_templates", {"organization": organization.id, "name__startswith": prefix})
            same = [each for each in existing if each.name.removeprefix(prefix) in options["templates"]]
            refuse_takeover(same, inventory, str(options["fleet"]))
        return {"changed": False, "inventory": inventory.id, "credentials": [each.id for each in credentials]}

    def _search(self, endpoint: str, filters: Mapping[str, object]) -> list[Found]:
        lookup = lookup_loader.get("awx.awx.controller_api", loader=self._loader, templar=self._templar)
        return [Found.of(each) for each in lookup.run([endpoint], query_params=dict(filters), return_all=True)]
