# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import gc
from dataclasses import asdict
from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._inventory.reading import Reader
from ..plugin_utils._inventory.warnings import without_source_lines

# What is loaded by now stays until the run ends. Searching it for garbage, in every worker, only takes time.
gc.freeze()


class ActionModule(ActionBase):
    _requires_connection = False

    @without_source_lines()
    def run(self, tmp: Any = None, task_vars: Any = None) -> dict[str, Any]:
        reader = Reader(self._templar, self._loader, task_vars)
        return {"changed": False, **asdict(reader.read(self._task.args.get("without_facts")))}
