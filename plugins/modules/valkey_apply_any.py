#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_apply_any
short_description: Do as valkey_apply does, also with the modules that few runs need
version_added: 0.2.0
author:
  - The keyfleet.valkey maintainers (@keyfleet)
description:
  - Internal to the collection's roles and playbooks. Its options and its result may change in any release.
  - M(keyfleet.valkey.valkey_apply) executes it for the calls that it leaves out to stay small.
extends_documentation_fragment:
  - keyfleet.valkey.attributes
options:
  calls:
    description: The modules and their options, as a JSON list.
    type: str
    required: true
  keep_going:
    description: Whether the calls after one that has failed are made too.
    type: bool
    default: false
"""

EXAMPLES = r"""
# No task names this module. The action of keyfleet.valkey.valkey_apply executes it.
"""

RETURN = r""" # """

from ..module_utils._entry import run_module
from ..module_utils._apply_any import SPEC, run


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
