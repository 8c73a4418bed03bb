# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: declaration
short_description: Read and validate the current host's valkey_* variables
version_added: 0.1.0
author:
  - The keyfleet.valkey maintainers (@keyfleet)
description:
  - Internal to the collection's roles. Its result may change in any release.
  - The result holds secrets, so the task needs C(no_log).
"""

EXAMPLES = r"""
- name: Declare this host
  ansible.builtin.set_fact:
    __valkey_declared: "{{ lookup('keyfleet.valkey.declaration') }}"
  no_log: true
"""

RETURN = r"""
_raw:
  description: The host's declaration, or the C(errors) that its variables have.
  type: list
  elements: dict
"""

import contextlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from ansible.errors import AnsibleError, AnsibleUndefinedVariable
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.lookup import LookupBase
from ansible.template import Templar
from jinja2 import UndefinedError

from ..module_utils._reading import read_bounded
from ..plugin_utils._declare.context import Context
from ..plugin_utils._declare.host import declare_host
from ..plugin_utils._declare.packing import pack
from ..plugin_utils._declare.variables import VARIABLES, find_misspelt

_TEMPLATE = re.compile(r"\{[{%#]|#jinja2:")


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: Any = None, **options: Any) -> list[dict[str, Any]]:
        name = str(variables["inventory_hostname"])
        errors = find_misspelt(variables)
        given = {}
        for variable in filter(variables.__contains__, VARIABLES):
            # Ansible's own report would print the lines around the template, and those may hold a password.
            try:
                given[variable] = self._resolve(variable, variables)
            except (AnsibleUndefinedVariable, UndefinedError) as error:
                missing = re.search(r"'\w+' is undefined", str(error))
                errors.append(f"{variable}: {missing.group() if missing else 'a value is undefined'}. Define it.")
            except AnsibleError:
                errors.append(
                    f"{variable} cannot be evaluated. Check its templates, lookups and vault password; mark a text "
                    "that holds '{{', '{%' or '{#' with !unsafe."
                )
        if errors:
            return [{"name": name, "errors": errors}]
        context = Context(
            name=name,
            inventory_dir=str(variables.get("inventory_dir") or Path.cwd()),
            groups=variables["groups"],
            unset=[variable for variable in given if _is_unset(variables[variable])],
            platforms=self._resolve("__valkey_server_platforms", variables),
            in_awx="AWX_PRIVATE_DATA_DIR" in os.environ or "awx_job_id" in variables,
            sliced=_is_slice(variables),
            read=self._read,
        )
        return [pack(declare_host(given, context))]

    def _read(self, path: str) -> bytes | None:
        loader = cast(DataLoader, self._loader)
        try:
            # Ansible would read a vaulted file whole, whatever its size.
            read_bounded(Path(path).expanduser())
            real = loader.get_real_file(str(Path(path).expanduser()))
        except (AnsibleError, OSError, RuntimeError, ValueError):
            return None
        try:
            return read_bounded(Path(real))
        finally:
            loader.cleanup_tmp_file(real)

    def _resolve(self, variable: str, variables: Mapping[str, Any]) -> Any:
        """Return a variable as plain data, with every template in it evaluated."""
        # Most values hold neither a template nor a vaulted text, and the templar is slow to find that out.
        with contextlib.suppress(TypeError, ValueError):
            if not _TEMPLATE.search(text := json.dumps(variables[variable])):
                return json.loads(text)
        templar = cast(Templar, self._templar)
        return json.loads(json.dumps(templar.resolve_variable_expression(variable), default=_plain))


def _is_slice(variables: Mapping[str, Any]) -> bool:
    """No variable says so. AWX runs the slices as a workflow that has the job template's name."""
    workflow = variables.get("awx_workflow_job_name")
    return workflow is not None and workflow == variables.get("awx_job_template_name")


def _is_unset(template: object) -> bool:
    return isinstance(template, str) and "__valkey_unset" in template


def _plain(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else str(value)
