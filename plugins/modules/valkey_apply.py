#!/usr/bin/python
# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: valkey_apply
short_description: Make several calls of the collection's modules in one execution
version_added: 0.2.0
author:
  - The keyfleet.valkey maintainers (@keyfleet)
description:
  - Internal to the collection's roles and playbooks. Its options and its result may change in any release.
  - A task gives it an C(action) of a plan, from which the controller builds O(calls) for each host.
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
- name: Apply an action of the plan
  keyfleet.valkey.valkey_apply:
    action: "{{ __valkey_action.data | string }}"
  become: true
  register: __valkey_results
"""

RETURN = r""" # """

from ..module_utils._entry import run_module
from ..module_utils._apply import SPEC, run


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()
